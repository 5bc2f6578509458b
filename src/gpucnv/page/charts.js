// Text goes into the page only as text nodes, so no name can become markup.
const COLOURS = { loss: "#D55E00", gain: "#0072B2", mixed: "#CC79A7", neutral: "#8C8C8C" };
const BY_COPIES = ["#7F3800", COLOURS.loss, COLOURS.neutral, COLOURS.gain, "#00446B", "#002D47", "#000000"];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function figure(drawing, caption, legend = {}) {
  const keys = Object.entries(legend).map(([label, colour]) => html("span", {}, html("i", { style: `background:${colour}` }), label));
  return html("figure", {}, drawing, html("figcaption", {}, caption, ...keys));
}

function extent(values, ...included) {
  const known = [...values.filter(Number.isFinite), ...included];
  const low = Math.min(...known), high = Math.max(...known), margin = 0.04 * (high - low) || 0.5;
  return [low - margin, high + margin];
}

function ticks([low, high]) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (power * times) <= 6);
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, at) => +((first + at) * step).toPrecision(10)).map((at) => [at, at]);
}

// An axis has a range and a label, and may have its own ticks as pairs of a value and its text.
function frame(across, up, width = 520, height = 250) {
  const left = 56, bottom = height - 38, right = width - 10, top = 8;
  const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const x = scale(across.range, left, right), y = scale(up.range, bottom, top);
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "img" });
  const add = (...parts) => drawing.appendChild(svg(...parts));
  const centred = { "text-anchor": "middle" };
  for (const [at, text] of up.ticks ?? ticks(up.range)) {
    add("line", { x1: left, x2: right, y1: y(at), y2: y(at), stroke: "#e8e8e8" });
    add("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text);
  }
  for (const [at, text] of across.ticks ?? ticks(across.range)) add("text", { x: x(at), y: bottom + 15, ...centred }, text);
  add("line", { x1: left, x2: right, y1: bottom, y2: bottom, stroke: "#999" });
  add("text", { x: (left + right) / 2, y: height - 6, ...centred }, across.label);
  add("text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, ...centred }, up.label);
  return { drawing, add, x, y };
}

function sampleScatter(samples, across, up, caption, sameScale = false) {
  const known = samples.filter((each) => each[across] != null && each[up] != null);
  if (!known.length) return "";
  const axis = (name) => ({ range: extent(known.map((each) => each[name]), 0), label: name.replace("_", " ") });
  const { drawing, add, x, y } = frame(axis(across), { ...axis(up), ...(sameScale && { range: extent(axis(up).range, ...axis(across).range) }) });
  for (const each of known.reverse()) {
    const look = each.passed ? { fill: COLOURS.neutral, opacity: 0.55 } : { fill: "none", stroke: COLOURS.loss, "stroke-width": 1.5 };
    add("circle", { cx: x(each[across]), cy: y(each[up]), r: 3, ...look }, svg("title", {}, each.sample));
  }
  return figure(drawing, caption, { passed: COLOURS.neutral, failed: COLOURS.loss });
}

function waveLines(wave, name) {
  if (wave.mb.length < 2) return "";
  const up = { range: extent([...wave.before, ...wave.after], -0.2, 0.2), label: "log2 ratio" };
  const { drawing, add, x, y } = frame({ range: extent(wave.mb), label: `Mb on chromosome ${wave.chrom}` }, up);
  const legend = { before: COLOURS.neutral, after: COLOURS.gain };
  for (const [line, stroke] of Object.entries(legend)) {
    const pen = (at) => (at && x(wave.mb[at]) - x(wave.mb[at - 1]) < 30 ? "L" : "M"); // Lifted over a gap.
    add("path", { d: wave[line].map((value, at) => `${pen(at)}${x(wave.mb[at])} ${y(value)}`).join(""), fill: "none", stroke, "stroke-width": 1.5 });
  }
  return figure(drawing, `${name}, the waviest that passed, in means of ${wave.run} probes.`, legend);
}

function alongGenome(loci, choose) {
  const chromosomes = new Map();
  for (const { chrom, end } of loci) chromosomes.set(chrom, { length: Math.max(end, chromosomes.get(chrom)?.length ?? 0) });
  let total = 0;
  for (const each of chromosomes.values()) [each.origin, total] = [total, total + 1.05 * each.length];
  const named = [...chromosomes].filter(([name, each]) => each.length / total > 0.007 * name.replace(/^chr/, "").length);
  const across = { range: [0, total], label: "chromosome, up to its last locus", ticks: named.map(([name, each]) => [each.origin + each.length / 2, name.replace(/^chr/, "")]) };
  const up = { range: extent(loci.map((each) => each.carrier_frequency), 0, 0.01), label: "carrier frequency" };
  const { drawing, add, x, y } = frame(across, up, 1120, 220);
  for (const { origin } of chromosomes.values()) add("line", { x1: x(origin), x2: x(origin), y1: y(up.range[0]), y2: y(up.range[1]), stroke: "#e8e8e8" });
  for (const each of loci) {
    const place = { cx: x(chromosomes.get(each.chrom).origin + (each.start + each.end) / 2), cy: y(each.carrier_frequency ?? 0) };
    add("circle", { ...place, r: 3.5, fill: COLOURS[each.type], opacity: 0.75, cursor: "pointer" }, svg("title", {}, each.locus)).onclick = () => choose(each);
  }
  return figure(drawing, "The loci of the table.", { loss: COLOURS.loss, gain: COLOURS.gain, mixed: COLOURS.mixed });
}

function heatmap({ values, inside, samples, copies }, names, steps) {
  if (!samples.length) return "";
  const bytes = Int8Array.from(atob(values), (letter) => letter.charCodeAt(0)), probes = bytes.length / samples.length;
  const left = 150, cell = 370 / probes, row = 11, height = samples.length * row + 20;
  const drawing = svg("svg", { viewBox: `0 0 520 ${height}`, width: 520, height, role: "img", "shape-rendering": "crispEdges" });
  samples.forEach((sample, at) => {
    const label = `${[...names[sample]].slice(0, 18).join("")} · ${copies[at]}`;
    drawing.append(svg("text", { x: left - 6, y: 19 + at * row, "text-anchor": "end", "font-size": 10 }, label, svg("title", {}, names[sample])));
    bytes.subarray(at * probes, (at + 1) * probes).forEach((value, probe) => {
      const look = value === -128 ? { fill: "#ddd" } : { fill: value < 0 ? COLOURS.loss : COLOURS.gain, opacity: Math.min(Math.abs(value) / steps / 0.8, 1) };
      drawing.append(svg("rect", { x: left + probe * cell, y: 10 + at * row, width: cell, height: row, ...look }));
    });
  });
  drawing.append(svg("rect", { x: left + inside[0] * cell, y: 2, width: (inside[1] - inside[0]) * cell, height: 5, fill: "#222" }));
  const caption = "Some carriers and others, with their copies, at probes in the locus (bar) and beside it. Log2 ratio:";
  return figure(drawing, caption, { "−0.8": COLOURS.loss, "+0.8": COLOURS.gain, missing: "#ddd" });
}

function histogram({ range, bins, bars }) {
  const stacked = Array(bins).fill(0), width = (range[1] - range[0]) / bins, legend = {};
  const pieces = bars.map(([copies, bin, count]) => [copies, bin, stacked[bin], (stacked[bin] += count)]);
  // On a square-root scale, a lone carrier still shows beside thousands.
  const most = Math.sqrt(Math.max(...stacked, 1)), marks = ticks([0, most]).filter(([at]) => at % 1 === 0);
  const up = { range: [0, 1.04 * most], label: "samples", ticks: marks.map(([at]) => [at, at * at]) };
  const { drawing, add, x, y } = frame({ range, label: "mean log2 ratio" }, up);
  for (const [copies, bin, from, to] of pieces) {
    const start = range[0] + bin * width, [low, high] = [from, to].map((count) => y(Math.sqrt(count)));
    const fill = (legend[copies] = BY_COPIES[copies]);
    add("rect", { x: x(start), y: high, width: x(start + width) - x(start) - 1, height: low - high, fill });
  }
  return figure(drawing, "All genotyped samples that passed QC, by copies:", legend);
}
