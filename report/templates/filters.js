// The tests, and which of them are listed. That view lives in the address, so that it can be sent.

const data = JSON.parse(byId("data").textContent);
const WORST_FIRST = [
  "fail", "flaky", "error", "xpass", "missing", "unsupported", "undecided", "xfail", "pass",
];
const severity = (test) => WORST_FIRST.indexOf(test.status);
const isRight = (test) => test.status === "pass" || test.status === "xpass";
const percent = (share) => `${Math.floor(share * 100)}%`;
const idOf = (test) => test.path || test.name;

// Each cause's example leads the failures, and the nearest misses lead the passes.
const tests = data.tests.sort((a, b) =>
  severity(a) - severity(b) || (a.rank ?? 0) - (b.rank ?? 0) || (a.cause ?? 0) - (b.cause ?? 0)
  || Boolean(b.nearest) - Boolean(a.nearest) || (b.used ?? 0) - (a.used ?? 0));

// In a run of `fuzz`, a test stands for others of its kind.
function total(some) {
  return some.reduce((sum, test) => sum + (test.count ?? 1), 0);
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

/** The statuses, and other states that a test can be in: a colour, and which tests are in it. */
const STATES = new Map([
  ...WORST_FIRST.map((status) => [status, [status, (test) => test.status === status]]),
  ["near the bound", ["used3", (test) => test.used >= data.nearMiss]],
  ["edited tolerance", ["used3", (test) => test.edited]],
  ["newly failing", ["change", (test) => test.before && !isRight(test)]],
  ["newly passing", ["change", (test) => test.before && isRight(test)]],
]);

/** For each key of the address, what turns its value into a check of one test. All must hold. */
const FILTERS = {
  op: (op) => (test) => test.op === op,
  type: (type) => (test) => test.column === type,
  cause: (number) => (test) => test.cause === number - 1,
  status: (name) => STATES.get(name)?.[1] ?? (() => false),
  q: (query) => {
    const checks = searchTerms(query).map(finder);
    return (test) => checks.every((isIn) => isIn(searchText(test)));
  },
};

/** The tests that a view keeps. A count on a button leaves out the filters that the button sets. */
function testsOf(view, ...ignored) {
  const keys = Object.keys(FILTERS).filter((key) => view[key] && !ignored.includes(key));
  const checks = keys.map((key) => FILTERS[key](view[key]));
  return tests.filter((test) => checks.every((keeps) => keeps(test)));
}

const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");

function searchTerms(query) {
  const terms = plain(query).matchAll(/["“]([^"”]*)["”]?|\S+/g);
  return [...terms].map(([word, phrase]) => phrase ?? word);
}

/** A type matches only itself, in either spelling: f16 finds fp16 and not bf16, i4 not int48. */
function finder(term) {
  const [, letters, bits] = term.match(/^(i|int|f|fp)(4|8|16|32|48|64)$/) ?? [];
  if (!bits) return (text) => text.includes(term);
  const type = new RegExp(`(?<![a-z])${letters[0] === "i" ? "i(nt)?" : "fp?"}${bits}(?!\\d)`);
  return (text) => type.test(text);
}

function searchText(test) {
  return (test.searchText ??= plain([
    test.name, test.path, test.op, test.operators, test.status, test.types, test.needs, test.message,
    data.causes[test.cause]?.title,
    (test.failures ?? []).map(headline),
    (test.hints ?? []).map((code) => [code, data.hints[code]]),
  ].flat(2).join(" ")));
}

/** The filters, and `test`, which names the one that is open. */
function viewInAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function addressOf(view) {
  const address = new URL(location.href);
  address.hash = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  return address.href;
}
