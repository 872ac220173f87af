// The grid, the causes and the list of tests. Only a page of the list is ever in the document.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 50;
const WORST_FIRST = [
  "fail", "flaky", "error", "xpass", "missing", "unsupported", "undecided", "xfail", "pass",
];
const severity = (test) => WORST_FIRST.indexOf(test.status);
const isRight = (test) => test.status === "pass" || test.status === "xpass";
const percent = (share) => `${Math.floor(share * 100)}%`;

// Each cause's example leads the failures, and the nearest misses lead the passes.
const tests = data.tests.sort((a, b) =>
  severity(a) - severity(b) || (a.rank ?? 0) - (b.rank ?? 0) || (a.cause ?? 0) - (b.cause ?? 0)
  || (b.used ?? 0) - (a.used ?? 0));

/** At most one filter of each kind: its button, its name, and which tests it keeps. */
const filters = new Map();
let matching = [];

function filterButton(kind, name, keeps, attributes, ...children) {
  const click = (event) => {
    const button = event.currentTarget;
    const wasOn = filters.get(kind)?.button === button;
    dropFilter(kind);
    if (!wasOn) {
      filters.set(kind, { button, name, keeps });
      button.setAttribute("aria-pressed", "true");
    }
    refresh();
    byId("filters").scrollIntoView({ block: "nearest" });
  };
  return h("button", { ...attributes, "aria-pressed": "false", click }, children);
}

function dropFilter(kind) {
  filters.get(kind)?.button.setAttribute("aria-pressed", "false");
  filters.delete(kind);
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

function usedClass(used) {
  return `used${used ? 1 + (used >= 0.5) + (used >= 0.9) : 0}`;
}

// In a run of `fuzz`, a test stands for others of its kind.
function total(some) {
  return some.reduce((sum, test) => sum + (test.count ?? 1), 0);
}

function gridCell(op, column, members) {
  if (!members) return h("td", {});
  const [worst] = members;
  const right = total(members.filter(isRight));
  const counts = [...groupBy(members, (test) => test.status)].map(([s, x]) => `${total(x)} ${s}`);
  const used = members.find((test) => test.status === "pass")?.used;
  const title = `${op} ${column}: ${counts.join(", ")}`
    + (used ? `; up to ${percent(used)} of the bound used` : "");
  const colour = worst.status === "pass" ? usedClass(used) : worst.status;
  const keeps = (test) => test.op === op && test.column === column;
  const text = members.every(isRight) ? `${right}` : `${right}/${total(members)}`;
  return h("td", {}, filterButton("place", `${op} ${column}`, keeps, { class: colour, title }, text));
}

function drawGrid() {
  const heading = (key, name) =>
    h("th", {}, filterButton("place", name, (test) => test[key] === name, {}, name.replace("fp8", "")));
  const byOp = groupBy(tests, (test) => test.op);
  const rows = data.rows.map((op) => {
    const byColumn = groupBy(byOp.get(op), (test) => test.column);
    return h("tr", {}, heading("op", op), data.columns.map((c) => gridCell(op, c, byColumn.get(c))));
  });
  const head = h("tr", {}, h("th", {}), data.columns.map((name) => heading("column", name)));
  byId("grid").append(h("thead", {}, head), h("tbody", {}, rows));
}

function drawCauses() {
  const members = groupBy(tests, (test) => test.cause);
  byId("causes-section").hidden = !data.causes.length;
  build(byId("causes"), {}, data.causes.map((cause, number) =>
    filterButton("place", cause.title, (test) => test.cause === number, { class: "cause" },
      h("span", { class: `badge ${cause.status}` }, `${total(members.get(number))} ${cause.status}`),
      h("span", {}, h("b", {}, cause.title), " ", h("span", { class: "quiet" }, cause.scope)))));
}

function drawStatuses() {
  const chips = [
    ...WORST_FIRST.map((status) => [status, status, (test) => test.status === status]),
    ["near the bound", "used3", (test) => test.used >= 0.9],
    ["edited tolerance", "used3", (test) => test.edited],
    ["newly failing", "change", (test) => test.before && !isRight(test)],
    ["newly passing", "change", (test) => test.before && isRight(test)],
  ];
  build(byId("statuses"), {}, chips.map(([name, colour, keeps]) => {
    const count = total(tests.filter(keeps));
    return count && filterButton("status", name, keeps, { class: `chip ${colour}` }, `${count} ${name}`);
  }));
}

function commandView(command) {
  const copy = () => navigator.clipboard.writeText(command);
  return h("div", { class: "rerun" },
    h("pre", {}, command), h("button", { class: "copy", click: copy }, "Copy"));
}

function testDetail(test) {
  return h("div", { class: "detail" },
    test.edited && h("p", { class: "warning" }, "Graded by an edited tolerance."),
    test.message && h("pre", {}, test.message),
    test.graph && h("pre", { class: "graph" }, test.graph),
    test.failures?.map(failureView),
    test.abridged && h("p", { class: "quiet" }, "To see its plots, run it again with --html."),
    [test.rerun, test.shrink].filter(Boolean).map(commandView),
    test.shrunk && [h("pre", { class: "graph" }, test.shrunk.graph), commandView(test.shrunk.rerun)],
    h("p", { class: "quiet" }, [test.operators ?? test.op, test.types, test.needs].filter(Boolean).join(" · ")));
}

function testRow(test) {
  const gist = test.failures ? headline(test.failures[0]) : test.message?.split("\n")[0];
  const notes = [
    test.before && `was: ${test.before}`,
    test.edited && "edited tolerance",
    gist || (test.used && `${percent(test.used)} of the bound`),
  ];
  const colour = test.status === "pass" ? usedClass(test.used) : test.status;
  const row = h("details", {}, h("summary", {},
    h("span", { class: `badge ${colour}` }, test.status),
    h("code", {}, test.name),
    h("span", { class: "quiet" }, notes.filter(Boolean).join(" · "))));
  row.addEventListener("toggle", () => row.append(testDetail(test)), { once: true });
  return row;
}

function searchText(test) {
  const failures = (test.failures ?? []).flatMap((failure) => [headline(failure), failure.hints]);
  const fields = [
    test.name, test.op, test.operators, test.status, test.types, test.needs, test.message, failures,
  ];
  return (test.searchText ??= fields.join(" ").toLowerCase());
}

function showMore() {
  const list = byId("tests");
  const shown = list.childElementCount;
  list.append(...matching.slice(shown, shown + (shown ? 4 : 1) * PAGE).map(testRow));
  byId("more").hidden = list.childElementCount === matching.length;
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const active = [...filters.values()];
  matching = tests.filter((test) =>
    active.every(({ keeps }) => keeps(test)) && words.every((w) => searchText(test).includes(w)));
  const names = active.map(({ name }) => name);
  byId("shown").textContent = [`${matching.length} of ${tests.length} tests`, ...names].join(" · ");
  byId("clear").hidden = !active.length && !words.length;
  byId("tests").replaceChildren();
  showMore();
  if (matching.length && !isRight(matching[0])) byId("tests").firstChild.open = true;
}

byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
byId("clear").addEventListener("click", () => {
  [...filters.keys()].forEach(dropFilter);
  byId("search").value = "";
  refresh();
});
drawGrid();
drawCauses();
drawStatuses();
refresh();
