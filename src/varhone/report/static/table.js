// Sorting, searching and paging. Only one page of rows is ever in the document, and only opened pictures.

const DRAWERS = { reads: drawReads, depth: drawDepth };
const collator = new Intl.Collator("en", { numeric: true });
const textOf = (cell) => (Array.isArray(cell) ? cell[1] : cell);
const plain = (text) => text.toLowerCase().normalize("NFD").replace(/\p{M}|(?<=\d),(?=\d{3})/gu, "");
const contigKey = (name) => name.toLowerCase().replace(/^(chr)+/, "").replace(/^m$/, "mt");

class Browser {
  constructor(root, { views, rows }) {
    this.find = (selector) => root.querySelector(selector);
    this.views = views;
    this.rows = rows.map(([group, place, cells], number) => ({ group, place, cells, number }));
    this.contigs = new Set([...new Set(rows.map(([, place]) => place?.[0]))].filter(Boolean).map(contigKey));
    this.draw = DRAWERS[root.dataset.drawer];
    this.blockSize = Number(root.dataset.block);
    this.blocks = [...root.querySelectorAll("script.pictures")];
    this.headings = [...root.querySelectorAll("thead th")];
    this.headings.forEach((heading, column) => heading.addEventListener("click", () => this.sort(column)));
    this.find("[type=search]").addEventListener("input", () => this.filter());
    for (const control of [".view", ".size"]) this.find(control).addEventListener("change", () => this.filter());
    this.find(".open-all").addEventListener("change", () => this.show(this.first));
    this.find(".previous").addEventListener("click", () => this.show(this.first - this.pageSize));
    this.find(".next").addEventListener("click", () => this.show(this.first + this.pageSize));
    this.filter();
  }

  get pageSize() {
    return Number(this.find(".size").value);
  }

  sort(column) {
    const heading = this.headings[column];
    const was = heading.getAttribute("aria-sort");
    const descends = was ? was === "ascending" : heading.classList.contains("number");
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const sign = descends ? -1 : 1;
    this.rows.sort(({ cells: { [column]: one } }, { cells: { [column]: other } }) => {
      if (!Array.isArray(one)) return sign * collator.compare(one, other);
      if (one[0] === null || other[0] === null) return (one[0] === null) - (other[0] === null); // blanks go last
      return sign * (one[0] - other[0]);
    });
    this.filter();
  }

  // A chromosome, a position or a range finds the calls that touch it; any other word is looked for as text.
  test(word) {
    const [, contig, start, end] = word.match(/^(.+):(\d+)(?:-(\d+))?$/) ?? [word, word];
    const key = contigKey(contig);
    if (start ? this.contigs.has(key) : /^chr(\d+|[xym]|mt)$/.test(word) && this.contigs.size) {
      const [low, high] = start ? [Number(start), Number(end ?? start)] : [0, Infinity];
      return ({ place }) => place[1] <= high && place[2] >= low && contigKey(place[0]) === key;
    }
    return (row) => (row.text ??= plain(row.cells.map(textOf).join(" "))).includes(word);
  }

  filter() {
    this.query = this.find("[type=search]").value.trim();
    const tests = plain(this.query).split(/\s+/).filter(Boolean).map((word) => this.test(word));
    const found = this.rows.filter((row) => tests.every((test) => test(row)));
    const groups = this.views[this.find(".view").selectedIndex];
    this.shown = found.filter((row) => groups.includes(row.group));
    this.elsewhere = found.length - this.shown.length;
    this.show(0);
  }

  show(first) {
    this.first = first;
    const page = this.shown.slice(first, first + this.pageSize);
    const lines = page.map((row) => this.line(row));
    this.find("tbody").replaceChildren(...lines);
    if (this.draw) lines.slice(0, this.find(".open-all").checked ? undefined : 1).forEach((line) => line.click());
    const [total, last] = [this.shown.length, first + page.length];
    let status = total ? `Rows ${commas(first + 1)} to ${commas(last)} of ${commas(total)}` : "No rows";
    if (this.views.length > 1) status += ` in “${this.find(".view").value.replace(/ \(.*/, "")}”`;
    if (this.query) status += ` that match “${this.query}”`;
    this.find(".status").textContent = status + (this.elsewhere ? `; ${commas(this.elsewhere)} more under “All”.` : ".");
    this.find(".previous").disabled = !first;
    this.find(".next").disabled = last >= total;
  }

  line(row) {
    const cells = row.cells.map((cell, column) => {
      const [text, tone] = [textOf(cell), Array.isArray(cell) && cell[2]];
      const attributes = { class: this.headings[column].className, ...(text.length > 24 && { title: text }) };
      return html("td", attributes, tone ? html("span", { class: `badge ${tone}` }, text) : text);
    });
    if (!this.draw) return html("tr", { class: "row" }, ...cells);
    const line = html("tr", { class: "row", tabindex: 0, "aria-expanded": false }, ...cells);
    line.addEventListener("click", () => this.toggle(line, row));
    line.addEventListener("keydown", (event) => event.key === "Enter" && this.toggle(line, row));
    return line;
  }

  async toggle(line, { number }) {
    const opens = line.getAttribute("aria-expanded") === "false";
    line.setAttribute("aria-expanded", opens);
    if (!opens) return line.nextSibling.remove();
    const cell = html("td", { colspan: this.headings.length });
    line.after(html("tr", { class: "picture" }, cell));
    const block = this.blocks[Math.floor(number / this.blockSize)];
    const pictures = await (block.pictures ??= unpacked(block));
    cell.append(...this.draw(pictures[number % this.blockSize]));
  }
}

for (const root of document.querySelectorAll(".browser")) {
  unpacked(root.querySelector("script.rows")).then((table) => new Browser(root, table));
}
