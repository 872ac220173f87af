// The grid of operators by type, with totals for each.

function usedClass(used) {
  return `used${used ? 1 + (used >= 0.5) + (used >= data.nearMiss) : 0}`;
}

/** Worst first: a mark, the statuses that it counts, and its colour for that share of the tests. */
const MARKS = [
  ["✗", ["fail", "flaky"], (share) => `failing${(share >= 0.1) + (share >= 0.5)}`],
  ["!", ["error"], () => "error"],
  ["○", ["missing", "unsupported", "undecided"], () => "missing"],
  ["~", ["xfail", "xpass"], () => "xfail"],
];

/** The number in a cell counts the tests that its colour stands for. */
function cellLook(members) {
  for (const [mark, statuses, colour] of MARKS) {
    const count = total(members.filter((test) => statuses.includes(test.status)));
    if (count) return { mark, count, colour: colour(count / total(members)) };
  }
  return { count: total(members), colour: usedClass(mostUsed(members)) };
}

const mostUsed = (members) => members.reduce((most, test) => Math.max(most, test.used ?? 0), 0);

/** With no operator or no type, the cell is a total. */
function gridCell(op, type, members, choose) {
  if (!members) return h("td", {});
  const { mark, count, colour } = cellLook(members);
  const counts = [...groupBy(members, (test) => test.status)].map(([s, x]) => `${total(x)} ${s}`);
  const used = mostUsed(members);
  const title = `${[op, type].filter(Boolean).join(" ") || "All"}: ${counts.join(", ")}`
    + (used ? `; up to ${percent(used)} of the bound used` : "");
  const text = [mark, count, mark && !type && `of ${total(members)}`].filter(Boolean).join(" ");
  const attributes = {
    class: op && type ? colour : `${colour} total`, title, "aria-label": title,
    "data-op": op, "data-type": type, click: () => choose({ op, type }),
  };
  return h("td", {}, h("button", attributes, text));
}

function drawGrid(choose) {
  const row = (op, members) => {
    const byType = groupBy(members, (test) => test.column);
    return h("tr", {},
      h("th", { scope: "row" }, op || "All"),
      gridCell(op, "", members, choose),
      data.columns.map((type) => gridCell(op, type, byType.get(type), choose)));
  };
  const byOp = groupBy(tests, (test) => test.op);
  const titles = ["", "all", ...data.columns].map((name) => name.replace("fp8", ""));
  const grid = build(byId("grid"), {}, [
    h("thead", {}, h("tr", {}, titles.map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, tests.length > 0 && row("", tests), data.rows.map((op) => row(op, byOp.get(op)))),
  ]);
  oneTabStop(grid, nextCell);
  setTabStop(grid, grid.querySelector("button"));
}

/** Empty cells are skipped. */
function nextCell(button, direction) {
  const [down, right] = { Up: [-1, 0], Down: [1, 0], Left: [0, -1], Right: [0, 1] }[direction];
  let cell = button.closest("td");
  do {
    cell = byId("grid").rows[cell.parentNode.rowIndex + down]?.cells[cell.cellIndex + right];
  } while (cell && !cell.querySelector("button"));
  return cell?.querySelector("button");
}

/** Marks the chosen cell, and fades those with no test that the other filters keep. */
function markGrid(view) {
  const kept = new Set([" "]);
  for (const { op, column } of testsOf(view, "op", "type")) {
    kept.add(`${op} ${column}`).add(`${op} `).add(` ${column}`);
  }
  for (const button of byId("grid").querySelectorAll("button")) {
    const { op, type } = button.dataset;
    const isChosen = op === (view.op ?? "") && type === (view.type ?? "") && Boolean(op || type);
    button.setAttribute("aria-pressed", isChosen);
    button.classList.toggle("unmatched", !kept.has(`${op} ${type}`));
  }
}
