// One failure: its worst elements, its errors against the bound, and where they lie.

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

/** Each entry is a class of mark, or several, and what they mean. */
function keyView(...entries) {
  return h("p", { class: "quiet marks" }, entries.map(([kinds, meaning]) =>
    h("span", {}, kinds.split(" ").map((kind) => h("i", { class: kind })), meaning)));
}

function headline(failure) {
  const what = failure.statistic || `${failure.wrong} of ${failure.size} elements wrong`;
  return `${failure.mode} · ${what}`;
}

function failureView(failure) {
  const shape = `${failure.dtype ?? ""} [${(failure.shape ?? []).join(", ")}]`;
  return [
    h("h3", {}, headline(failure), h("span", { class: "quiet" }, ` in ${failure.output}, ${shape}`)),
    failure.hints.length > 0 && h("p", { class: "hint" }, `Hint: ${failure.hints.join("; ")}`),
    h("div", { class: "figures" }, errorPlot(failure), wrongMap(failure)),
    failure.worst && elementTable(failure.worst, "Worst at"),
  ];
}

function elementTable(elements, heading) {
  const number = (text, hex) => [text, hex && [" ", h("small", {}, hex)]];
  const hasRange = elements.some((element) => element.allowed);
  const titles = [heading, "Got", "Expected", hasRange && "Allowed"].filter(Boolean);
  const rows = elements.map((element) => {
    const operands = Object.entries(element.operands ?? {}).map(([name, value]) =>
      h("span", {}, `${name} = `, number(value, element.operands_hex?.[name]), " "));
    const result = h("tr", {},
      h("td", {}, `[${element.index.join(",")}]`),
      h("td", { class: "got" }, number(element.got, element.got_hex)),
      h("td", {}, number(element.expected, element.expected_hex)),
      hasRange && h("td", {}, element.allowed));
    const source = h("td", { colspan: titles.length - 1 }, "from ", operands);
    return [result, operands.length > 0 && h("tr", { class: "operands" }, h("td", {}), source)];
  });
  return h("table", { class: "elements" }, h("tr", {}, titles.map((t) => h("th", {}, t))), rows);
}

function short(value) {
  const isPlain = value === 0 || (Math.abs(value) >= 0.01 && Math.abs(value) < 1e5);
  return isPlain ? String(+value.toPrecision(3)) : value.toExponential(1).replace(/\+|\.0/g, "");
}

/** Maps values to pixels: linearly up to `knee`, and logarithmically beyond it. */
function scale(values, knee, from, to) {
  const bend = (value) => Math.asinh(value / knee);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const span = bend(high) - bend(low);
  const at = (value) => from + (to - from) * (span ? (bend(value) - bend(low)) / span : 0.5);
  const ticks = (wanted, gap) => {
    const kept = [];
    for (const value of [...wanted, low, high]) {
      const fits = low <= value && value <= high;
      if (fits && kept.every((other) => Math.abs(at(other) - at(value)) > gap)) kept.push(value);
    }
    return kept;
  };
  return { at, ticks };
}

function samplePoints(samples, kind) {
  return (samples?.error ?? []).map((error, i) =>
    ({ kind, error, expected: samples.expected[i], bound: samples.bound[i] }));
}

function errorPlot(failure) {
  const wrong = samplePoints(failure.wrong_samples, "wrong");
  // A NaN that is right has no error to draw.
  const right = samplePoints(failure.right_samples, "right").filter((p) => p.error !== null);
  const points = [...right, ...wrong];
  if (!points.length) return null;
  const isBounded = points.some((point) => point.bound > 0);
  for (const point of points) {
    const share = isBounded && point.error ? point.error / point.bound : point.error;
    point.y = Number.isFinite(share) ? share : null;
  }
  const known = (key) => points.map((point) => point[key]).filter((value) => value !== null);
  const sizes = known("expected").map(Math.abs).filter(Boolean).sort((a, b) => a - b);
  const [left, edge, lane, top, bottom] = [60, 298, 350, 30, 150];
  const x = scale(known("expected"), sizes[sizes.length >> 2] ?? 1, left + 8, edge - 8);
  const ySizes = known("y").map(Math.abs).filter(Boolean);
  const unit = isBounded || !ySizes.length ? 1 : Math.min(...ySizes);
  const y = scale([-unit, unit, ...known("y")], unit, bottom - 6, top);
  const limit = isBounded ? 1 : 0;
  const across = (at, kind) => svg("line", { x1: left, x2: lane + 10, y1: at, y2: at, class: kind });
  const plot = svg("svg", { viewBox: "0 0 370 185", role: "img", "aria-label": "Errors by expected value", class: "plot" },
    svg("rect", { class: "band", x: left, width: lane + 10 - left, y: y.at(limit),
                  height: y.at(-limit) - y.at(limit) }),
    y.ticks([limit, -limit, 0], 14).map((value) => [
      across(y.at(value), Math.abs(value) === limit ? "limit" : ""),
      label(left - 5, y.at(value) + 3, "end", short(value)),
    ]),
    x.ticks([0], 66).map((value) => label(x.at(value), bottom + 15, "middle", short(value))),
    points.some((p) => p.y === null) && [across(12, ""), label(left - 5, 15, "end", "NaN, ∞")],
    points.some((p) => p.expected === null) && label(lane, bottom + 15, "middle", "NaN, ∞"),
    label((left + edge) / 2, bottom + 30, "middle", "expected value"),
    points.map((p) => svg("circle",
      { class: p.kind, r: 2.6, cx: p.expected === null ? lane : x.at(p.expected),
        cy: p.y === null ? 12 : y.at(p.y) },
      svg("title", {}, `expected ${p.expected ?? "NaN or ∞"}, error ${p.error ?? "NaN or ∞"}, `
        + `bound ${p.bound ?? "none"}`))));
  const title = isBounded ? "Error ÷ bound" : "Error, where none is allowed";
  const note = h("span", { class: "quiet" }, ` ${points.length} sampled`);
  return h("figure", {}, h("figcaption", {}, title, note), plot,
    keyView(["dot-wrong", "wrong"], ["dot-right", "right"], ...(isBounded ? [["none", "allowed"]] : [])));
}

/** Rows of digits as cells in a box: the higher the digit, the more of the cell is wrong. */
function cells(rows, x, y, width, height) {
  const [w, tall] = [width / rows[0].length, height / rows.length];
  const marks = rows.flatMap((digits, r) => [...digits].map((digit, c) => digit > 0 && svg("rect",
    { class: "wrong", x: x + c * w, y: y + r * tall, width: w, height: tall,
      opacity: 0.35 + 0.072 * digit, "shape-rendering": "crispEdges" })));
  return [svg("rect", { class: "band", x, y, width, height }), marks];
}

function wrongMap({ wrong_map: map, shape }) {
  if (!map?.along_axes.length) return null;
  const [left, width] = [58, 250];
  const parts = [];
  let y = 6;
  if (map.plane) {
    const [down, along] = map.plane_axes;
    const height = Math.min(104, map.plane.length * 22);
    parts.push(
      cells(map.plane, left, y, width, height),
      label(left - 6, y + height / 2 + 3, "end", `axis ${down} ↓`),
      label(left + width / 2, y + height + 12, "middle", `axis ${along} →`));
    y += height + 24;
  }
  map.along_axes.forEach((digits, axis) => {
    if (shape[axis] === 1 && shape.some((size) => size > 1)) return;
    const height = map.plane ? 11 : 28;
    parts.push(
      cells([digits], left, y, width, height),
      label(left - 6, y + height / 2 + 3, "end", `axis ${axis}`),
      label(left + width + 5, y + height / 2 + 3, "start", String(shape[axis])));
    y += height + 5;
  });
  return h("figure", {},
    h("figcaption", {}, "Where the wrong elements lie"),
    svg("svg", { viewBox: `0 0 370 ${y}`, role: "img", "aria-label": "Map of wrong elements", class: "map" }, parts),
    keyView(["none", "none wrong"], ["few half every", "a few to all"]),
    h("p", { class: "quiet" }, "Each strip ends with the length of its axis."));
}
