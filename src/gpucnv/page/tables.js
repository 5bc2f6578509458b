const PAGE = 12;

const records = ({ columns, rows }) => rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])));

function cellText(value) {
  if (typeof value !== "number") return value == null ? "" : String(value);
  if (Number.isInteger(value)) return value.toLocaleString("en");
  return Math.abs(value) < 0.001 ? value.toExponential(1) : String(value);
}

// A place finds what overlaps it, and anything else is looked for in the text.
function matcher(query) {
  const wanted = query.trim().toLowerCase(), place = /^(?:chr)?(.+):([\d,]+)-([\d,]+)$/.exec(wanted);
  if (!place) return (row) => Object.values(row).some((value) => typeof value === "string" && value.toLowerCase().includes(wanted));
  const [start, end] = place.slice(2).map((number) => +number.replaceAll(",", ""));
  return (row) => row.chrom?.toLowerCase().replace(/^chr/, "") === place[1] && row.start < end && row.end > start;
}

function byColumn(name, sign) {
  const order = new Intl.Collator("en", { numeric: true });
  return ({ [name]: a }, { [name]: b }) =>
    a == null || b == null ? (a == null) - (b == null) : sign * (typeof a === "string" ? order.compare(a, b) : a - b);
}

// `dress` may add to each row's element.
function showTable(holder, columns, rows, dress = () => {}) {
  const isNumber = (name) => rows.some((row) => typeof row[name] === "number");
  const styles = columns.map((name) => (isNumber(name) ? { class: "number" } : {}));
  const search = html("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
  const [back, on] = ["Previous", "Next"].map((label) => html("button", {}, label));
  const status = html("span"), body = html("tbody"), ordered = [...rows];
  let first = 0;

  function draw(from) {
    const found = ordered.filter(matcher(search.value)), page = found.slice((first = from), from + PAGE);
    body.replaceChildren(...page.map((row) => {
      const line = html("tr", {}, ...columns.map((name, at) => html("td", styles[at], cellText(row[name]))));
      dress(line, row);
      return line;
    }));
    status.textContent = page.length ? `${cellText(first + 1)}–${cellText(first + page.length)} of ${cellText(found.length)}` : "No match";
    [back.disabled, on.disabled] = [first === 0, first + PAGE >= found.length];
  }

  const headings = columns.map((name, at) => {
    const heading = html("th", styles[at], html("button", {}, name.replaceAll("_", " ")));
    heading.onclick = () => {
      const isAscending = heading.getAttribute("aria-sort") !== "ascending";
      for (const each of headings) each.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
      ordered.sort(byColumn(name, isAscending ? 1 : -1));
      draw(0);
    };
    return heading;
  });
  [search.oninput, back.onclick, on.onclick] = [() => draw(0), () => draw(first - PAGE), () => draw(first + PAGE)];
  if (rows.length > PAGE || holder.id === "loci-table") holder.append(html("div", { class: "controls" }, search, back, on, status));
  holder.append(html("div", { class: "rows" }, html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body)));
  draw(0);
}
