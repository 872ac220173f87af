"""Several files of results as one run, and one run against an earlier one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path, PureWindowsPath

from msgspec import structs

from tosavec.report.shards import shard_sets, without_shard
from tosavec.report.text import one_line
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Flags, Result, Run, Status, summarise
from tosavec.schemas.results.fuzz import is_fuzzed, share_tests
from tosavec.schemas.suite.manifest import folder_name, names_apart

_OUTPUT_FILES = "the outputs in "
"""How `verify` names an implementation. Each shard's outputs may lie in a folder of their own."""


def merge(runs: Mapping[Path, Run]) -> Run:
    (first_path, first), *_ = runs.items()
    for path, run in runs.items():
        _check_shards(path, run)
        if difference := suite_difference(first, run):
            raise BadInput(f"{first_path} and {path} are of different suites: {difference}")
        if run.level != first.level:
            raise BadInput(f"{first_path} and {path} are at levels {first.level} and {run.level}")
        names = first.implementation, run.implementation
        if names[0] != names[1] and not all(name.startswith(_OUTPUT_FILES) for name in names):
            raise BadInput(
                f"{first_path} and {path} are of different implementations: {names[0]!r} and "
                f"{names[1]!r}; to compare them, give one as --baseline"
            )
    parts = tuple(part for run in runs.values() for part in run.parts)
    tests, suite = _each_once(runs), first.suite
    absent = tuple(shard for shards in shard_sets(parts) for shard in shards.absent_shards)
    if is_fuzzed(first):
        _check_apart(runs)
        absent = ()  # no part of an endless stream is the whole
    if suite:
        made_by = (run.suite.selection for run in runs.values() if run.suite)
        suite = structs.replace(suite, selection=_together(made_by, bool(absent)))
    return structs.replace(
        first,
        implementation=" and ".join(dict.fromkeys(run.implementation for run in runs.values())),
        suite=suite,
        selection=_together((run.selection for run in runs.values()), bool(absent)),
        spec_version=max(run.spec_version for run in runs.values()),
        interrupted=any(run.interrupted for run in runs.values()),
        merged=parts,
        absent_shards=absent,
        summary=summarise(tests),
        tests=tests,
    )


def _check_shards(path: Path, run: Run) -> None:
    for flags in (flags for part in run.parts for flags in (part.suite_selection, part.selection)):
        shard = ",".join(flags.get("shard", ["1/1"]))
        if not re.fullmatch(r"[1-9][0-9]{0,5}/[1-9][0-9]{0,5}", shard):
            raise BadInput(f"{path}: the shard {shard!r} is not I/N")


def _check_apart(runs: Mapping[Path, Run]) -> None:
    """Only their counts are kept, so tests that ran twice would count twice."""
    parts = [(path, part.selection) for path, run in runs.items() for part in run.parts]
    for (path, flags), (other_path, others) in combinations(parts, 2):
        if share_tests(flags, others):
            raise BadInput(f"{path} and {other_path} share tests; give each run its own --seed")


def suite_difference(a: Run, b: Run) -> str:
    """The first thing that tells the two runs' suites apart; empty if they are the same."""
    ours, theirs = _identity(a), _identity(b)
    differing = (key for key, value in ours.items() if theirs.get(key, value) != value)
    return next((f"{key} is {ours[key]!r} and {theirs[key]!r}" for key in differing), "")


def _identity(run: Run) -> dict[str, object]:
    if is_fuzzed(run):
        return {"the maker": f"tosavec {run.tool_version} fuzz"}
    if not run.suite:
        return {
            "the maker": "another tool",
            "the folder": PureWindowsPath(run.suite_path or "").name,
        }
    identity: dict[str, object] = {
        "the maker": f"tosavec {run.suite.tool_version}",
        "the source": "a folder" if run.suite_path else "made in memory",
        "the TOSA version": run.suite.spec_version,
        "the seed": run.suite.seed,
        "the ops_info digest": run.suite.ops_info_digest,
        "use of the built-in ops_info": run.suite.builtin_ops_info,
    }
    if run.suite_path:  # tests made in memory are a selection from the suite that holds them all
        identity["the selection that made it"] = without_shard(run.suite.selection)
    return identity


def _together(selections: Iterable[Flags], keep_shards: bool) -> Flags:
    """Every flag that any run had, so that the whole never looks wider than its parts."""
    together: Flags = {}
    for flags in selections:
        for name, values in flags.items():
            together[name] = tuple(dict.fromkeys(together.get(name, ()) + values))
    return together if keep_shards else without_shard(together)


def _each_once(runs: Mapping[Path, Run]) -> tuple[Result, ...]:
    """Selections may overlap, as the two profiles do, but they must agree where they do."""
    found: dict[tuple[str, str], tuple[Path, Result]] = {}
    for path, run in runs.items():
        for test in run.tests:
            key = folder_name(test.name), test.path
            other_path, other = found.setdefault(key, (path, test))
            if other.status is Status.MISSING:
                found[key] = path, test
            elif test.status not in (other.status, Status.MISSING):
                raise BadInput(
                    f"{one_line(test.name)} is {other.status} in {other_path} and {test.status} in "
                    f"{path}; to compare two runs, give the older as --baseline"
                )
    keys = sorted(found)
    tests = (found[key][1] for key in keys)
    # A path for a name stays, as the namesake may be in none of these files.
    return tuple(
        test if "/" in test.name else structs.replace(test, name=name)
        for test, name in zip(tests, names_apart(keys), strict=True)
    )


@dataclass(frozen=True)
class Change:
    test: Result
    before: Status | None
    """None for a test that the baseline lacks."""

    def __str__(self) -> str:
        return f"{one_line(self.test.name)}   {self.before or 'new test'} -> {self.test.status}"


@dataclass(frozen=True)
class Comparison:
    newly_failing: list[Change]
    newly_passing: list[Change]
    still_failing: int
    not_run: int
    """Tests that only the baseline has."""
    suite_difference: str

    def __str__(self) -> str:
        counts = {
            "newly failing": len(self.newly_failing),
            "newly passing": len(self.newly_passing),
            "still failing": self.still_failing,
        }
        if self.not_run:
            counts["no longer run"] = self.not_run
        text = ", ".join(f"{count} {what}" for what, count in counts.items())
        note = f" (the suites differ: {self.suite_difference})" if self.suite_difference else ""
        return one_line(f"Against the baseline: {text}{note}")


def compare(baseline: Run, run: Run) -> Comparison:
    earlier = list(_earlier(baseline.tests, run.tests))
    failing, passing, still = [], [], 0
    for test, old in zip(run.tests, earlier, strict=True):
        before = old.status if old else None
        was_right = before is None or before.is_right
        if was_right and not test.status.is_right:
            failing.append(Change(test, before))
        elif not was_right and test.status.is_right:
            passing.append(Change(test, before))
        elif not was_right:
            still += 1
    not_run = len(baseline.tests) - len({id(old) for old in earlier if old})
    return Comparison(failing, passing, still, not_run, suite_difference(baseline, run))


def _earlier(baseline: Sequence[Result], tests: Sequence[Result]) -> Iterator[Result | None]:
    """Tests go by name, as a path depends on the folder that was named. Namesakes go by path."""
    by_name = defaultdict(list)
    for old in baseline:
        by_name[one_line(folder_name(old.name))].append(old)
    for test in tests:
        alike = by_name[one_line(folder_name(test.name))]
        if len(alike) > 1 or any("/" in one.name for one in (test, *alike)):
            alike = [old for old in alike if one_line(old.path) == one_line(test.path)]
        yield alike[0] if alike else None
