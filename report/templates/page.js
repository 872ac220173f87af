// The causes, the statuses and the list of tests. Only a page of the list is drawn at first.

const PAGE = 50;
let view = {};
let matching = [];
let isTyping = false;

function drawCauses() {
  byId("causes-section").hidden = !data.causes.length;
  build(byId("causes"), {}, data.causes.map((cause, at) =>
    h("button", { class: "cause", click: () => choose({ cause: String(at + 1) }) },
      h("span", { class: `badge ${cause.status}` }),
      h("span", {}, h("b", {}, cause.title), " ", h("span", { class: "quiet" }, cause.scope)))));
  oneTabStop(byId("causes"), (button, direction) => {
    const shown = shownCauses();
    return shown[shown.indexOf(button) + (["Up", "Left"].includes(direction) ? -1 : 1)];
  });
}

const shownCauses = () => [...byId("causes").children].filter((button) => !button.hidden);

function countCauses() {
  const members = groupBy(testsOf(view, "cause"), (test) => test.cause);
  [...byId("causes").children].forEach((button, at) => {
    const [count, isChosen] = [total(members.get(at) ?? []), view.cause === String(at + 1)];
    button.firstChild.textContent = `${count} ${data.causes[at].status}`;
    button.setAttribute("aria-pressed", isChosen);
    button.hidden = !count && !isChosen;
  });
  setTabStop(byId("causes"), shownCauses()[0]);
}

function drawStatuses() {
  for (const [name, [colour, keeps]] of STATES) {
    const click = () => choose({ status: name }, { scroll: false });
    const chip = h("button", { class: `chip ${colour}`, "data-name": name, click });
    if (tests.some(keeps)) byId("statuses").append(chip);
  }
}

function countStatuses() {
  const others = testsOf(view, "status");
  for (const chip of byId("statuses").children) {
    const { name } = chip.dataset;
    const count = total(others.filter(FILTERS.status(name)));
    chip.textContent = `${count} ${name}`;
    chip.setAttribute("aria-pressed", view.status === name);
    chip.hidden = !count && view.status !== name;
  }
}

/** Each filter that is on, as a button that drops it. */
function drawActive() {
  const names = { ...view, cause: data.causes[view.cause - 1]?.title ?? view.cause };
  const keys = Object.keys(FILTERS).filter((key) => view[key]);
  byId("active").replaceChildren(...present(keys.map((key) => {
    const click = () => choose({ [key]: "" });
    return [h("button", { class: "chip active", title: "Drop this filter", click }, `${names[key]} ✕`), " "];
  })));
  byId("clear").hidden = !keys.length;
}

function commandView(command) {
  const text = h("pre", {}, command);
  return h("div", { class: "rerun" }, text, copyButton("Copy", () => command, text));
}

function passView({ used, nearest }) {
  if (!used) return h("p", {}, used === 0 ? "It passed with no error." : "It passed.");
  const note = "Where the bound is half an ulp, as for ADD, a correctly rounded result may use all of it.";
  return [
    h("p", {}, h("meter", { value: used }), ` It passed, using up to ${percent(used)} of its error bound.`),
    nearest && elementTable([nearest], "Nearest at"),
    !nearest && used >= data.nearMiss && h("p", { class: "quiet" }, note),
  ];
}

function testDetail(test) {
  const link = () => addressOf({ test: idOf(test) });
  const facts = [test.path, test.operators ?? test.op, test.types, test.needs];
  return h("div", { class: isRight(test) ? "detail" : "detail fails" },
    test.edited && h("p", { class: "warning" }, "Graded by an edited tolerance."),
    test.status === "pass" && passView(test),
    test.message && h("pre", {}, test.message),
    test.graph && h("pre", { class: "graph" }, test.graph),
    test.failures?.map(failureView),
    test.abridged && h("p", { class: "quiet" }, "To see its plots, run it again with --html."),
    [test.rerun, test.shrink].filter(Boolean).map(commandView),
    test.shrunk && [h("pre", { class: "graph" }, test.shrunk.graph), commandView(test.shrunk.rerun)],
    h("p", { class: "quiet" },
      h("span", { class: "link" }, copyButton("Copy link", link)), facts.filter(Boolean).join(" · ")));
}

function testRow(test) {
  const gist = test.failures ? headline(test.failures[0]) : test.message?.split("\n")[0];
  const notes = [
    test.before && `was: ${test.before}`,
    test.edited && "edited tolerance",
    gist || (test.used && `${percent(test.used)} of the bound`),
  ];
  const colour = test.status === "pass" ? usedClass(test.used) : test.status;
  const click = () => {
    fill(row, test);
    if (!row.open) change({ test: idOf(test) });
    else if (view.test === idOf(test)) change({ test: "" });
  };
  const row = h("details", { toggle: () => fill(row, test) }, h("summary", { click },
    h("span", { class: `badge ${colour}` }, test.status),
    h("code", {}, test.name),
    h("span", { class: "quiet" }, notes.filter(Boolean).join(" · "))));
  return row;
}

function fill(row, test) {
  if (row.childElementCount === 1) row.append(testDetail(test));
}

function showUpTo(count) {
  const list = byId("tests");
  for (const test of matching.slice(list.childElementCount, count)) list.append(testRow(test));
  byId("more").hidden = list.childElementCount === matching.length;
}

/** Returns the row of the test that the view names, if any. */
function draw() {
  matching = testsOf(view);
  if (!isTyping) byId("search").value = view.q ?? "";
  countStatuses();
  countCauses();
  markGrid(view);
  drawActive();
  const kept = total(matching) > matching.length ? ` (${matching.length} kept)` : "";
  byId("shown").textContent = `${total(matching)} of ${total(tests)} tests${kept}`;
  const named = view.test ? matching.findIndex((test) => idOf(test) === view.test) : -1;
  byId("lost").hidden = !view.test || named >= 0;
  byId("lost").textContent = `This list has no test called ${view.test}.`;
  byId("tests").replaceChildren();
  const at = Math.max(named, 0);
  showUpTo(at + PAGE);
  const row = byId("tests").children[at];
  if (named >= 0 || (row && !view.test && !isRight(matching[0]))) {
    fill(row, matching[at]);
    row.open = true;
  }
  return named >= 0 ? row : null;
}

/** A search that is being typed makes one step of the history, not one for each letter. */
function change(changes, { typed = false } = {}) {
  const isSameStep = typed && isTyping;
  isTyping = typed;
  view = { ...view, test: "", ...changes };
  try {
    history[isSameStep ? "replaceState" : "pushState"](null, "", addressOf(view));
  } catch {
    // A sandboxed frame may not change its address. The filters still work there.
  }
}

const unset = (keys) => Object.fromEntries(keys.map((key) => [key, ""]));

/** Sets those filters and keeps the others. Choosing what is already chosen drops it. */
function choose(changes, { scroll = true } = {}) {
  const keys = Object.keys(changes);
  const isOn = keys.every((key) => (view[key] ?? "") === changes[key]);
  change(isOn ? unset(keys) : changes);
  draw();
  const { top } = byId("list").getBoundingClientRect();
  if (scroll && (top < 0 || top > innerHeight * 0.75)) byId("list").scrollIntoView();
}

/** For a link, a reload, Back and Forward. */
function followAddress() {
  isTyping = false;
  view = viewInAddress();
  const row = draw();
  if (row) row.scrollIntoView();
  else if (location.hash && byId("list").getBoundingClientRect().top > innerHeight * 0.75) {
    byId("list").scrollIntoView();
  } else scrollTo(0, 0);
}

byId("search").addEventListener("input", ({ target }) => {
  change({ q: target.value }, { typed: true });
  draw();
});
byId("more").addEventListener("click", () => showUpTo(byId("tests").childElementCount + 4 * PAGE));
byId("clear").addEventListener("click", () => choose(unset(Object.keys(FILTERS))));
history.scrollRestoration = "manual";
addEventListener("popstate", followAddress);
drawGrid(choose);
drawCauses();
drawStatuses();
followAddress();
