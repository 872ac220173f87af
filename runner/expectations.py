"""Holds a run to an expectation file, and brings the file up to date with a run."""

import glob
import platform
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import structs

from tosavec.schemas.graph.wire import OPS_1_0, OPS_1_1
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.results import Result, Run, Status, summarise
from tosavec.schemas.results.expectations import Expectations, Rule, entries
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.manifest import folder_name

PLATFORM = f"{sys.platform}-{platform.machine()}".lower()

_LONGEST_FIRST = sorted([*OPS_1_0.split(), *OPS_1_1.split(), GRAPH], key=len, reverse=True)
_OPERATOR = re.compile(f"({'|'.join(_LONGEST_FIRST)})_", re.I)
_TYPES = re.compile(r"(x?(b|i\d+|b?f\d+|f8e\dm\d))+")
_NEGATIVE = "ERRORIF"
"""The word after the operator in a negative test's name."""
_BUNDLE = re.compile(r"_\d+calls_[0-9a-f]{6}")
"""The words of a bundle's name that say nothing about its calls."""
_STATUS = "|".join(Status)
_NOTE = re.compile(rf"(?:({_STATUS}), as expected|expected (?:{_STATUS}))(?:: .*)?(?:\n|$)")
"""The line that an expectation puts before a result's message."""
_SCOPE = ("tier", "profile", "extension", "test_type")

Flags = Mapping[str, tuple[str, ...]]


def op_in_name(name: str) -> str:
    """The operator that a test's name, or a pattern, starts with, or GRAPH; if any."""
    match = _OPERATOR.match(folder_name(name))
    return match[1].upper() if match else ""


def _applies_here(rule: Rule) -> bool:
    wanted = rule.platform.lower() or "*"
    return any(fnmatchcase(name, wanted) for name in (PLATFORM, *PLATFORM.split("-", 1)))


def _matches(pattern: str, name: str) -> bool:
    """`*_f32_*` also takes a name that ends in the type."""
    if "/" not in pattern:
        name = folder_name(name)
    return fnmatchcase(name, pattern) or fnmatchcase(f"{name}_", pattern)


def _literal(pattern: str) -> str:
    """Text that every match holds. Looking for it is far quicker than matching."""
    return max(re.split(r"[*?]", pattern.partition("[")[0]), key=len)


class _Index:
    """Finds the most specific rule for a test on this platform."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        ordered = sorted(
            filter(_applies_here, rules), key=lambda r: (len(r.pattern), len(r.platform), r)
        )
        self.names = {rule.pattern: rule for rule in ordered}
        self.patterns: dict[str, list[tuple[str, Rule]]] = defaultdict(list)
        """By operator, so that `greater_*` leaves GREATER_EQUAL alone."""
        for rule in reversed(ordered):
            if glob.has_magic(rule.pattern):
                self.patterns[op_in_name(rule.pattern)].append((_literal(rule.pattern), rule))

    def find(self, name: str) -> Rule | None:
        exact, padded = glob.escape(name), f"{name}_"
        if named := self.names.get(exact) or self.names.get(folder_name(exact)):
            return named
        for op in (op_in_name(name), ""):
            for literal, rule in self.patterns[op]:
                if literal in padded and _matches(rule.pattern, name):
                    return rule
        return None


def _allows(rule: Rule | None, status: Status) -> bool:
    """A single run of a flaky test may give anything."""
    return rule.status in (status, Status.FLAKY) if rule else status is Status.PASS


def apply(expectations: Expectations, run: Run) -> Run:
    """The run with its listed failures as `xfail`, and those that passed as `xpass`."""
    index = _Index(expectations.rules)
    tests = tuple(_judged(test, index.find(test.name)) for test in map(_unjudged, run.tests))
    return structs.replace(run, tests=tests, summary=summarise(tests))


def _judged(test: Result, rule: Rule | None) -> Result:
    if not rule or rule.status is Status.PASS:
        return test
    if test.status is Status.PASS and rule.status is Status.FLAKY:
        return test
    if _allows(rule, test.status):
        status, note = Status.XFAIL, f"{test.status}, as expected"
    else:
        status = Status.XPASS if test.status is Status.PASS else test.status
        note = f"expected {rule.status}"
    reason = " ".join(rule.reason.split())
    lines = (f"{note}: {reason}" if reason else note, test.message)
    return structs.replace(test, status=status, message="\n".join(filter(None, lines)))


def _unjudged(test: Result) -> Result:
    """A result as it was before any expectation, for runs that are read back from a file."""
    note = _NOTE.match(test.message)
    if not note or (test.status is Status.XFAIL and not note[1]):
        return test
    original = {Status.XPASS: Status.PASS, Status.XFAIL: note[1]}.get(test.status, test.status)
    return structs.replace(test, status=Status(original), message=test.message[note.end() :])


def update(old: Expectations | None, run: Run) -> Expectations:
    """Expectations that the run meets, and that say of every other test what `old` said."""
    flags = _flags(run)
    scope = {key: flags[key] for key in _SCOPE if key in flags}
    is_whole = _is_whole(run, flags) and (not old or _includes(scope, old.selection))
    old = old or Expectations(format=1, selection=scope, expectations=())
    before = _Index(old.rules)
    tests = [test for test in map(_unjudged, run.tests) if test.status is not Status.XFAIL]
    wanted, to_keep = _wanted(tests, before)
    by_pattern = {rule.pattern: rule for rule in wanted.values()}
    used = {before.find(name) for name in wanted}
    covered = _covered(run, flags) if is_whole else set()

    def is_outdated(rule: Rule) -> bool:
        if rule in to_keep:
            return by_pattern.get(rule.pattern, rule) != rule
        return rule in used and (rule.pattern in by_pattern or op_in_name(rule.pattern) in covered)

    rules = [rule for rule in old.rules if not is_outdated(rule)]
    rules += _patterns(wanted, rules, covered)
    index = _Index(rules)
    rules += [rule for name, rule in wanted.items() if not _says(index.find(name), rule)]
    return structs.replace(
        old,
        selection=scope if is_whole else old.selection,
        expectations=entries(_explained(rules, tests)),
    )


def _wanted(tests: Iterable[Result], before: _Index) -> tuple[dict[str, Rule], set[Rule]]:
    """A rule for each test by its name, and the old rules that one run cannot work out again."""
    wanted, to_keep = {}, set()
    for test in tests:
        rule, name = before.find(test.name), glob.escape(test.name)
        if rule and _allows(rule, test.status):
            if rule.platform or rule.status is Status.FLAKY:
                to_keep.add(rule)
            wanted[test.name] = rule._replace(pattern=name)
        elif rule and Status.PASS not in (rule.status, test.status):
            wanted[test.name] = Rule(name, test.status, rule.reason)
        else:
            wanted[test.name] = Rule(name, test.status)
    return wanted, to_keep


def _covered(run: Run, flags: Flags) -> set[str]:
    """What a whole run's patterns may start with: operators, GRAPH, and "" for all of them."""
    covered = set(_LONGEST_FIRST)
    if "op" in flags:
        covered.remove(GRAPH)  # only the graphs of those operators ran
    elif "kind" not in flags and run.suite and run.suite.builtin_ops_info:
        covered.add("")
    return covered


def _flags(run: Run) -> dict[str, tuple[str, ...]]:
    flags = {**(run.suite.selection if run.suite else {}), **run.selection}
    return {"tier": (DEFAULT_TIER,)} | {k: v for k, v in flags.items() if v != ("all",)}


def _is_whole(run: Run, flags: Flags) -> bool:
    """Whether each operator that ran had all its tests, so that a pattern can speak for them."""
    one_folder = any(test.path == "." for test in run.tests)
    return not (run.interrupted or one_folder or flags.keys() & {"k", "shard", "dtype"})


def _includes(outer: Flags, inner: Flags) -> bool:
    def values(flags: Flags, key: str) -> set[str]:
        if key != "tier":
            return set(flags.get(key, ["all"])) - {"none"}
        named = [TIERS.index(tier) for tier in flags.get(key, ()) if tier in TIERS]
        return set(TIERS[: max(named, default=TIERS.index(DEFAULT_TIER)) + 1])

    return all(values(outer, key) >= values(inner, key) for key in outer)


def _says(rule: Rule | None, wanted: Rule) -> bool:
    if not rule:
        return wanted.status is Status.PASS
    return rule.status is wanted.status and wanted.reason in ("", rule.reason)


def _patterns(wanted: Mapping[str, Rule], kept: Sequence[Rule], covered: set[str]) -> list[Rule]:
    """Patterns whose tests all fail in one way, each standing for two or more names."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in wanted:
        for pattern in set(_candidates(folder_name(name))):
            if op_in_name(pattern) in covered:
                groups[pattern].append(name)
    index, taken = _Index(kept), {rule.pattern for rule in kept}
    left = {name for name, rule in wanted.items() if not _says(index.find(name), rule)}
    patterns = []
    for pattern in sorted(groups.keys() - taken, key=lambda p: (-len(groups[p]), len(p), p)):
        names = groups[pattern]
        status, *others = {wanted[name].status for name in names}
        reasons = Counter(wanted[name].reason for name in names if name in left)
        if others or status is Status.PASS or not reasons:
            continue
        rule = Rule(pattern, status, min(reasons, key=lambda r: (not r, -reasons[r], r)))
        gained = {name for name in names if name in left and _says(rule, wanted[name])}
        if len(gained) > 1:
            patterns.append(rule)
            left -= gained
    return patterns


def _candidates(name: str) -> Iterator[str]:
    """Patterns for a name's operator, each word with that operator, its types, and negativity."""
    op = name[: len(op_in_name(name))]
    if not op or glob.has_magic(name):
        return
    yield f"{op}_*"
    first, *later = _BUNDLE.sub("", name)[len(op) + 1 :].split("_")
    if first.isalpha():
        yield f"{op}_{first}_*"
    if first == _NEGATIVE:
        yield f"*_{first}_*"
    if _BUNDLE.search(name):  # it starts with its type
        yield from (f"{op}_{first}_*", f"*_{first}_*")
    for word in later:
        yield f"{op}_*_{word}_*"
        if _TYPES.fullmatch(word):
            yield f"*_{word}_*"
    if op.upper() == GRAPH:
        yield from _graph_candidates(name.split("_"))


def _graph_candidates(words: list[str]) -> Iterator[str]:
    """A pattern's name or a pair's is several words: each start of the name, and with its type."""
    for length in range(2, len(words) + 1):
        start = "_".join(words[:length])
        yield f"{start}_*"
        yield from (f"{start}_*_{word}_*" for word in words[length + 1 :] if _TYPES.fullmatch(word))


def _explained(rules: Sequence[Rule], tests: Iterable[Result]) -> Iterator[Rule]:
    """An unsupported test says why, which is a reason until someone writes a better one."""
    index = _Index(rules)
    said: dict[tuple[Rule | None, bool], Counter[str]] = defaultdict(Counter)
    for test in tests:
        if test.status is Status.UNSUPPORTED:
            said[index.find(test.name), test.negative][test.message.partition("\n")[0]] += 1
    for rule in rules:
        counts = said[rule, False] or said[rule, True]  # a valid graph's message says more
        commonest = min(counts, key=lambda text: (-counts[text], text), default="")
        yield rule._replace(reason=rule.reason or commonest)
