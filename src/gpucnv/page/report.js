const byId = (id) => document.getElementById(id);
const { tables, evidence, names, steps, wave } = JSON.parse(byId("data").textContent);
const samples = records(tables.samples), calls = tables.calls ? records(tables.calls) : [];

function showEvidence(locus) {
  const own = calls.filter((call) => call.row === locus._row), signal = evidence[locus._row], holder = byId("evidence");
  holder.replaceChildren(html("h3", {}, `${locus.locus}: ${locus.type} in ${cellText(locus.carriers)} ${locus.carriers === 1 ? "person" : "people"}`));
  if (signal) holder.append(html("div", { class: "charts" }, heatmap(signal, names, steps), histogram(signal)));
  else if (wave) holder.append(html("p", {}, "This page has no signal for it. Try: gpucnv plot heatmap DIR --locus NAME"));
  if (own.length) {
    holder.append(html("p", { class: "note" }, "Its first calls. calls.tsv has all."));
    showTable(holder, tables.calls.columns.filter((name) => name !== "row"), own);
  }
  holder.scrollIntoView({ block: "nearest" });
}

function dressLocus(line, locus) {
  line.tabIndex = 0;
  line.classList.toggle("detailed", locus._row in evidence || calls.some((call) => call.row === locus._row));
  line.onclick = () => {
    for (const each of line.parentNode.children) each.classList.toggle("chosen", each === line);
    showEvidence(locus);
  };
  line.onkeydown = (event) => event.key === "Enter" && line.click();
}

byId("qc-charts").append(
  sampleScatter(samples, "noise", "calls", "Noise and the number of calls."),
  sampleScatter(samples, "noise", "waviness", "Noise and each sample's own wave."),
);
byId("wave-charts").append(
  sampleScatter(samples, "raw_waviness", "corrected_waviness", "Before and after correction.", true),
  wave ? waveLines(wave, names[wave.sample]) : "",
);
for (const [name, table] of Object.entries(tables)) {
  const holder = byId(`${name}-table`), columns = table.columns.filter((each) => each !== "_row");
  if (holder) showTable(holder, columns, records(table), name === "loci" ? dressLocus : undefined);
}
byId("genome-chart")?.append(alongGenome(records(tables.loci), showEvidence));
