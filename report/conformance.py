"""What a run shows about each profile and extension."""

from collections.abc import Collection, Sequence

from tosavec.report.shards import ShardSet, shard_sets
from tosavec.report.text import counted, one_line
from tosavec.schemas.profiles import PRO_INT, PROFILES, extensions_of
from tosavec.schemas.results import Claim, Conformance, Result, Run, Status, level_of, summarise
from tosavec.schemas.spec import DEFAULT_SPEC, SPECS, Spec

_UNSOUND_RELEASES = ("0.1.0", "0.2.0")
"""Their suites have negative tests that an implementation passes without checking the rule."""
_WRONG = (Status.FAIL, Status.FLAKY)


def conformance(run: Run) -> dict[str, Conformance]:
    judge = _Judge(run)
    found = {profile: judge.profile(profile) for profile in PROFILES}
    conforming = [name for name in PROFILES if found[name].claim is Claim.CONFORMS]
    return found | {name: judge.extension(name, conforming) for name in extensions_of(_spec(run))}


def _spec(run: Run) -> Spec:
    return SPECS.get(run.spec_version, DEFAULT_SPEC)


class _Judge:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.shard_sets = shard_sets(run.parts)
        self.extensions = {name for test in run.tests for name in test.extensions} - set(PROFILES)
        own = {name: [t for t in run.tests if name in t.extensions] for name in self.extensions}
        for name in PROFILES:
            own[name] = [t for t in run.tests if t.profiles == (name,) and not t.extensions]
        self.lacking = {name for name, tests in own.items() if _all_unsupported(tests)}
        self.objection = _objection(run)

    def profile(self, name: str) -> Conformance:
        selecting = [shards for shards in self.shard_sets if shards.selects(name)]
        tests = [t for t in self.run.tests if name in t.profiles and not t.extensions]
        others = [t for t in self.run.tests if name not in t.profiles and not t.extensions]
        if others and all(test.status.is_right for test in others):
            # The other profile is there, so the graphs that need both count too.
            tests += [t for t in self.run.tests if t.extensions == (PRO_INT,)]
        # Tests that both profiles share say little about one that was not asked for.
        return self._judge(name, tests if selecting else [], _gap(selecting))

    def extension(self, name: str, conforming: Collection[str]) -> Conformance:
        """An extension is held to its tests in the profiles and extensions that are there."""
        tests = [t for t in self.run.tests if name in t.extensions and self._applies(t, name)]
        hosts = [host for host in conforming if any(host in test.profiles for test in tests)]
        gaps = [_gap([s for s in self.shard_sets if s.selects(h, self.extensions)]) for h in hosts]
        if not hosts:
            gaps = [_gap(self.shard_sets), "the profile is not shown to conform"]
        return self._judge(name, tests, next(filter(None, gaps), ""))

    def _applies(self, test: Result, extension: str) -> bool:
        lacking = self.lacking - {extension}
        is_beyond = lacking.intersection(test.extensions) or lacking.issuperset(test.profiles)
        return test.status is not Status.UNSUPPORTED or not is_beyond

    def _judge(self, name: str, tests: Sequence[Result], gap: str) -> Conformance:
        if wrong := list(filter(_disproves, tests)):
            return Conformance(Claim.DOES_NOT_CONFORM, tally(wrong))
        if name in self.lacking and not _gap(self.shard_sets):
            return Conformance(Claim.NOT_SUPPORTED)
        if not tests:
            return Conformance(Claim.NOT_TESTED)
        if rest := [test for test in tests if not test.status.is_right]:
            reason = tally(rest)
            if any(test.edited_tolerance for test in rest):
                reason += ", edited tolerances"
            return Conformance(Claim.UNDECIDED, reason)
        if why := self.objection or gap:
            return Conformance(Claim.UNDECIDED, f"the tests that ran passed, but {why}")
        return Conformance(Claim.CONFORMS)


def _disproves(test: Result) -> bool:
    """An expected failure's message starts with the status that it would otherwise have."""
    is_known = test.status is Status.XFAIL and test.message.startswith(_WRONG)
    return (test.status in _WRONG or is_known) and not test.edited_tolerance


def _all_unsupported(tests: Sequence[Result]) -> bool:
    return {test.status for test in tests if not test.negative} == {Status.UNSUPPORTED}


def _gap(selecting: Sequence[ShardSet]) -> str:
    return min(
        (shards.gap for shards in selecting), key=len, default="no one run selected them all"
    )


def _objection(run: Run) -> str:
    """What rules out every claim of conformance."""
    if any(test.compile_only for test in run.tests):
        return "the graphs were only compiled"
    if any(test.edited_tolerance for test in run.tests):
        return "tolerances were edited"
    if has_limits(run):
        return "limits were set"
    if not run.suite:
        return "this is not a whole tosavec suite"
    if not run.suite.builtin_ops_info:
        return "the suite is not the built-in one"
    if run.level != level_of(run.suite.selection):
        return f"the suite was made for level {level_of(run.suite.selection)}"
    if run.suite.tool_version in _UNSOUND_RELEASES and run.tool_version not in _UNSOUND_RELEASES:
        return f"the suite is from tosavec {run.suite.tool_version}: generate it again"
    if unplaced := [test for test in run.tests if not test.profiles]:
        return f"others are of unknown profile: {tally(unplaced)}"
    return ""


def has_limits(run: Run) -> bool:
    """Whether the tests were made or selected for a device that takes only part of TOSA."""
    return any("limits" in part.suite_selection | part.selection for part in run.parts)


def tally(tests: Sequence[Result]) -> str:
    return ", ".join(f"{count} {status}" for status, count in summarise(tests).items() if count)


def warnings(run: Run) -> list[str]:
    """What every report must say before its results can be trusted."""
    notes = []
    if edited := [test for test in run.tests if test.edited_tolerance]:
        ops = ", ".join(sorted({test.op for test in edited}))
        which = f"{counted(len(edited), 'test')} of {ops}"
        notes.append(f"EDITED TOLERANCES, not the specification's, graded {which}")
    return [*map(one_line, notes), *incomplete(run)]


def incomplete(run: Run) -> list[str]:
    notes = []
    if run.interrupted:
        notes.append("INTERRUPTED: the remaining tests did not run")
    if run.absent_shards:
        notes.append(f"ABSENT SHARDS: {', '.join(run.absent_shards)}")
    return notes
