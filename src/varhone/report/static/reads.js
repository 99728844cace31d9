// A somatic call: the tumour's reads beside the normal's.

const [REF, ALT, OTHER] = [0, 1, 2];
const [COLUMN, LINE, BAR, MARGIN] = [11, 12, 10, 72];
const FEWEST_COLUMNS = 41; // so that a site at the end of a contig is drawn no larger

function drawReads([[ref, alt, ...supports], fetched]) {
  const [first, leftOut, reference, site, ...piles] = fetched ?? [];
  const samples = ["Tumour", "Normal"].map((name, at) => {
    const parts = [supportLine(name, supports[at], piles[at]), shareBar(supports[at])];
    if (fetched) parts.push(pileUp({ first, leftOut, reference, site }, supports[at], piles[at][2], name));
    return html("div", { class: "pile" }, ...parts);
  });
  const notes = [];
  if (!fetched) notes.push("These are the counts in the VCF; the reads are not shown.");
  if (leftOut) notes.push(`${counted(leftOut, "base")} of the deletion are left out at the dashed line.`);
  if (Math.max(ref.length, alt.length) > 12) notes.push(`In full: ${ref} > ${alt}`);
  return [html("div", { class: "piles" }, ...samples), ...notes.map((note) => html("p", { class: "quiet" }, note))];
}

function supportLine(name, [, alts, depth], pile) {
  const share = depth && alts ? ` (${((100 * alts) / depth).toFixed(1)}%)` : "";
  const details = [];
  if (pile && alts) {
    const [forward, reverse] = pile[0];
    const both = forward + reverse - alts; // overlapping mates
    details.push(`${commas(forward - both)} forward, ${commas(reverse - both)} reverse${both ? `, ${commas(both)} both` : ""}`);
  }
  if (pile && pile[1]) details.push(`${commas(pile[1])} poorly mapped not counted`);
  const text = `: variant in ${commas(alts)} of ${counted(depth, "read")}${share} `;
  return html("p", {}, html("b", {}, name), text, html("span", { class: "quiet" }, details.join("; ")));
}

function shareBar([refs, alts, depth]) {
  const bar = svg("svg", { class: "share", viewBox: `0 0 ${depth || 1} 1`, preserveAspectRatio: "none", "aria-hidden": true });
  bar.append(box("alt", 0, 0, alts, 1), box("other", alts, 0, depth - refs - alts, 1), box("ref", depth - refs, 0, refs, 1));
  return bar;
}

function byStrandAndPlace([code, bases], [otherCode, otherBases]) {
  return code - otherCode || bases.search(/\S/) - otherBases.search(/\S/) || bases.length - otherBases.length;
}

function pileUp({ first, leftOut, reference, site }, [refs, alts, depth], reads, name) {
  const xOf = (column) => MARGIN + COLUMN * column;
  const width = xOf(Math.max(reference.length, FEWEST_COLUMNS)) + 8;
  const groups = [[ALT, "Variant", alts], [OTHER, "Unclear", depth - refs - alts], [REF, "Reference", refs]];
  const drawn = [label("label end", MARGIN - 8, 23, "Genome")];
  [...reference].forEach((base, column) => drawn.push(label("letters", xOf(column + 0.5), 23, base)));
  drawn.push(label("label middle", xOf(site[0] + 0.5), 9, commas(first + site[0])));
  let y = 30;
  for (const [verdict, title, total] of groups) {
    const own = reads.filter(([code]) => code >> 1 === verdict).sort(byStrandAndPlace);
    if (!own.length) continue;
    const titles = own.length < total ? [title, `${own.length} drawn`, `of ${commas(total)}`] : [title];
    titles.forEach((text, line) => drawn.push(label(line ? "label end" : "end", MARGIN - 8, y + 9 + LINE * line, text)));
    own.forEach((read, line) => drawn.push(drawRead(read, reference, xOf, y + LINE * line, title)));
    y += LINE * Math.max(own.length, titles.length) + 6;
  }
  drawn.unshift(box("site", xOf(site[0]), 12, COLUMN * (site[1] - site[0]), y - 12));
  if (leftOut) drawn.push(svg("path", { class: "cut", d: `M${xOf((site[0] + site[1]) / 2)} 12V${y}` }));
  return svg("svg", { viewBox: `0 0 ${width} ${y}`, role: "img", "aria-label": `${name} reads` }, ...drawn);
}

function drawRead([code, bases, insertions = [], from = 0, to = bases.length], reference, xOf, y, title) {
  const group = svg("g", { class: title.toLowerCase() });
  const [start, stop] = [bases.search(/\S/), bases.length];
  if (start < 0) return group;
  const [tip, reach] = code & 1 ? [xOf(start), -5] : [xOf(stop), 5];
  group.append(svg("path", { class: "read", d: `M${tip} ${y}l${reach} ${BAR / 2}l${-reach} ${BAR / 2}z` }));
  for (const run of bases.matchAll(/[A-Za-z]+|-+/g)) {
    const [x, width] = [xOf(run.index), COLUMN * run[0].length];
    group.append(run[0][0] === "-" ? svg("path", { class: "gap", d: `M${x} ${y + BAR / 2}h${width}` }) : box("read", x, y, width, BAR));
  }
  for (const { 0: letter, index: column } of bases.matchAll(/[A-Za-z]/g)) {
    const base = letter.toUpperCase();
    const isClipped = column < from || column >= to;
    if (!isClipped && base === reference[column]) continue;
    const poor = letter === base ? "" : " poor";
    group.append(
      box(isClipped ? "clipped" : base + poor, xOf(column), y, COLUMN, BAR),
      label("letters" + poor, xOf(column + 0.5), y + BAR - 1.3, letter),
    );
  }
  for (const [column, length, added] of insertions) {
    const [x, width] = [xOf(column + 1), 3 + 5 * String(length).length];
    const hint = svg("title", {}, `Inserted: ${added}${length > added.length ? "…" : ""}`);
    group.append(svg("g", {}, hint, box("inserted", x - width / 2, y, width, BAR), label("on-dark", x, y + 8, length)));
  }
  return group;
}
