// A CNV call: the sample's depth ratio at each target, against the spread of its references'.

function drawDepth([kind, targets, usable, ploidy, ratio, zScore, references, exons, breakpoints, profile]) {
  const sentences = [];
  if (ploidy === 0) {
    sentences.push("This sample was taken as female, so no copy is expected here.");
  } else if (ratio === null) {
    sentences.push(targets ? "The depth here cannot confirm this call or rule it out." : "No target lies under this call.");
  } else {
    const distance = `${Math.abs(zScore).toFixed(1)} standard deviations ${zScore < 0 ? "below" : "above"} it`;
    const over = usable < targets ? `${commas(usable)} usable of ${counted(targets, "target")}` : counted(targets, "target");
    sentences.push(`Over ${over}, the depth is ${Math.round(100 * ratio)}% of what is expected from ${counted(references, "other sample")}: ${distance}.`);
  }
  const shown = profile ? profile[0][1] - profile[0][0] : targets;
  if (shown < targets) sentences.push(`${shown} of the targets are drawn, evenly spread.`);
  const parts = [html("p", {}, sentences.join(" "))];
  if (profile) parts.push(depthPlot(kind, ploidy, profile));
  if (exons) parts.push(html("p", {}, html("b", {}, "Exons: "), exons.replaceAll(",", ", ")));
  if (breakpoints) {
    const [startLow, startHigh, endLow, endHigh] = breakpoints.map((at, index) => commas(index < 2 ? at + 1 : at));
    parts.push(html("p", { class: "quiet" }, `It starts between ${startLow} and ${startHigh}, and ends between ${endLow} and ${endHigh}.`));
  }
  return parts;
}

function depthPlot(kind, ploidy, [[from, to], gaps, lengths, stored, steps, unknown]) {
  const [own, least, lower, upper, most] = stored.map((row) => row.map((value) => (value === unknown ? null : value / steps)));
  const highest = (unknown - 1) / steps;
  const [left, right, top, bottom] = [56, 1060, 10, 210];
  const ceiling = Math.max(ploidy === 1 ? 2.5 : 2, Math.ceil(2 * Math.max(...own) + 0.2) / 2);
  const step = Math.min((right - left) / own.length, 44);
  const xOf = (column) => (left + right) / 2 + step * (column - own.length / 2);
  const yOf = (value) => bottom - ((bottom - top) * Math.min(value, ceiling)) / ceiling;
  let reached = 0;
  const starts = gaps.map((gap) => (reached += gap));
  const endOf = (column) => starts[column] + lengths[column] - 1;

  const drawn = [box("site", xOf(from), top, step * (to - from), bottom - top + 20)];
  own.forEach((_, column) => {
    if (least[column] === null) return;
    for (const [band, low, high] of [["range", least, most], ["half", lower, upper]]) {
      const y = yOf(high[column]);
      drawn.push(box(band, xOf(column + 0.18), y, 0.64 * step, Math.max(yOf(low[column]) - y, 1)));
    }
  });
  for (let value = 0; value <= ceiling; value += ceiling > 3 ? 1 : 0.5) {
    const [y, copies] = [yOf(value), value * ploidy];
    drawn.push(svg("path", { class: value === 1 ? "guide normal" : "guide", d: `M${left} ${y}H${right}` }));
    drawn.push(label("label end", left - 6, y + 4, value.toFixed(1)));
    if (ploidy && Number.isInteger(copies)) drawn.push(label("label", right + 6, y + 4, `${copies} cop${copies === 1 ? "y" : "ies"}`));
  }
  drawn.push(svg("text", { class: "label middle", transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, "Depth ratio"));
  own.forEach((value, column) => {
    const [x, isInside] = [xOf(column + 0.5), column >= from && column < to];
    const mark = value === null ? label("middle", x, bottom + 15, "×")
      : svg("circle", { class: isInside ? `dot inside ${kind}` : "dot", cx: x, cy: yOf(value), r: isInside ? 5.5 : 4 });
    const figure = value === null ? "no usable depth" : value.toFixed(2) + (value === highest ? " or more" : "");
    mark.append(svg("title", {}, `${commas(starts[column])}-${commas(endOf(column))}: ${figure}`));
    drawn.push(mark);
    if (value === highest) drawn.push(label("middle", x, yOf(value) - 8, "↑"));
  });
  drawn.push(
    label("label", left, bottom + 36, `from ${commas(starts[0])}`),
    label("label middle", (left + right) / 2, bottom + 36, "Targets in order along the chromosome, not to scale"),
    label("label end", right, bottom + 36, `to ${commas(endOf(own.length - 1))}`),
  );
  return svg("svg", { class: "depth", viewBox: `0 0 1130 ${bottom + 42}`, role: "img", "aria-label": "Depth ratio by target" }, ...drawn);
}
