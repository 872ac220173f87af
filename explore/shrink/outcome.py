"""One shrink from start to end: see the failure, search, and confirm what was found."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from tosavec.explore.shrink.entry import Entry, GraphEntry, entry_of, with_every_nan
from tosavec.explore.shrink.fairness import Examiner
from tosavec.explore.shrink.fewer_operators import cut_operators
from tosavec.explore.shrink.search import Failing, OutOfRuns, Search
from tosavec.explore.shrink.single import Single
from tosavec.explore.shrink.specimen import specimen_of
from tosavec.explore.shrink.trials import InMemory, KeptWorker, Trials, fails_alike
from tosavec.explore.shrink.whole import Illegal
from tosavec.generator.limits.fit import misfit
from tosavec.operators import IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import trace
from tosavec.operators.execution.invocations import unrolled
from tosavec.runner.describe import describe
from tosavec.runner.run import Runner
from tosavec.runner.sources import Source
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.results import Result, Status
from tosavec.schemas.suite.bundles import failures_of, is_bundle, members_of
from tosavec.schemas.suite.testcase import EDITED_TAG, Test
from tosavec.verify import grade
from tosavec.verify.oracles.oracle import no_result

MAX_RUNS = 200
_SHOWN_WHOLE = 256
_CONFIRMATIONS = 2
"""Runs kept back for the result, and for the test that its entry regenerates."""

_STATISTICAL = (
    "no element is wrong by itself, and the limits on bias and variance hold only for Appendix A's"
    " data with at least 1000 results"
)
_STOPS = {
    OutOfRuns: "the runs were used up; shrink the result again, or raise --max-runs",
    KeyboardInterrupt: "interrupted; this is the smallest failing test so far",
}


class NotRun(Exception):
    """The implementation does not support a negative test."""


@dataclass(frozen=True)
class Shrunk:
    original: Failing
    smallest: Failing
    runs: int = 0
    entry: Entry | None = None
    """Given only if the test that it regenerates was seen to fail."""
    is_flaky: bool = False
    notes: tuple[str, ...] = ()

    @property
    def test(self) -> Test:
        return self.smallest.test

    @property
    def is_smaller(self) -> bool:
        return self.test is not self.original.test

    def described(self) -> list[str]:
        """The graph, its data and its expected outputs. Any value that is left may matter."""
        lines = list(describe(self.test, _SHOWN_WHOLE))
        return lines[lines.index("") + 1 :]

    def noting(self, note: str) -> "Shrunk":
        return replace(self, notes=(*self.notes, note))


def shrink(
    source: Source,
    runner: Runner,
    max_runs: int = MAX_RUNS,
    memory: int | None = None,
    on_progress: Callable[[Failing, int], None] = lambda best, runs: None,
    device: Device | None = None,
) -> Shrunk:
    """`on_progress` gets the best so far and the count of runs. Raises BadInput or NotRun."""
    test = source.load()
    if device and (why := misfit(device, test.graph, dynamic=True)):
        raise BadInput(f"{source.name} does not fit the limits: {why}")
    with closing(KeptWorker(memory)) as worker:
        trials = Trials(runner, worker)
        result = trials.run(source)
        with blaming(source.name):
            _check_failure(test, result, runner)
        original = Failing(specimen_of(test), test, result)
        on_progress(original, trials.runs)
        start = _failing_member(original, trials, max_runs - _CONFIRMATIONS)
        if start is not original:
            on_progress(start, trials.runs)
        test, is_single = start.test, isinstance(start.specimen, Single)
        given = test.descriptor.compliance(test.descriptor.ofm_name[0]) if is_single else None
        examiner = Examiner(test, given)
        search = Search(trials, examiner, start, max_runs - _CONFIRMATIONS, on_progress, device)
        notes: tuple[str, ...] = ()
        try:
            cut_operators(search)
            search.run()
            while cut_operators(search):  # once its shapes agree, a RESHAPE can be bypassed
                search.run()
        except (OutOfRuns, KeyboardInterrupt) as stop:
            notes = (_STOPS[type(stop)],)
            if isinstance(stop, KeyboardInterrupt):
                return Shrunk(original, search.best, trials.runs, notes=notes)
        shrunk = _confirmed(Shrunk(original, search.best, notes=notes), trials, examiner, max_runs)
        return replace(shrunk, runs=trials.runs)


def _failing_member(original: Failing, trials: Trials, limit: int) -> Failing:
    """Of a bundle, a call that fails alike by itself, if there is one."""
    if not is_bundle(original.test):
        return original
    members, failures = members_of(original.test), original.result.failures
    suspects = [member for member in members if failures_of(member, failures)] or members
    for member in suspects[: max(0, limit - trials.runs)]:
        result = trials.run(InMemory(member))
        if fails_alike(original.result, result):
            return Failing(specimen_of(member), member, result)
    return original


def _check_failure(test: Test, result: Result, runner: Runner) -> None:
    if result.status is Status.PASS:
        raise BadInput(f"it passes on {runner.backend}, so there is no failure to shrink")
    if result.status is Status.UNDECIDED:
        raise BadInput(f"it is undecided, so there is no failure to shrink: {result.message}")
    if result.status is Status.UNSUPPORTED and test.negative:
        raise NotRun(f"{runner.backend} does not support {result.name}: {result.message}")
    if not result.failures and not test.negative:  # the error may be the test's own
        try:
            test = unrolled(test)
            values = trace(test.graph, test.inputs, wanted=test.descriptor.ofm_name)
            grade(test, [value.array for value in values.values()])
        except (IllegalGraph, Unpredictable) as error:
            raise no_result(error) from None


def _confirmed(shrunk: Shrunk, trials: Trials, examiner: Examiner, max_runs: int) -> Shrunk:
    best = shrunk.smallest
    if not fails_alike(best.result, trials.run(InMemory(best.test))):
        note = "the result did not fail in the same way again: the failure is flaky"
        return replace(shrunk, is_flaky=True).noting(note)
    if isinstance(best.specimen, Illegal):
        if not shrunk.is_smaller and not shrunk.notes:
            why = best.specimen.obstacle or "no smaller graph breaks the same rules and fails alike"
            shrunk = shrunk.noting(f"kept whole: {why}")
        return shrunk.noting("no ops_info entry: a case is a valid graph")
    if best.is_statistical:
        return shrunk.noting(_statistical_note(shrunk, examiner))
    edited = examiner.given if EDITED_TAG in best.test.descriptor.tag else None
    entry = entry_of(best.specimen, best.test, edited)
    if not entry:
        return shrunk.noting(
            "no ops_info entry: none describes control flow, variables or ASSERT_EQUAL_SHAPE"
        )
    regenerated = trials.run(entry.regenerated())
    if fails_alike(best.result, regenerated):
        return replace(shrunk, entry=entry)
    if isinstance(entry, GraphEntry):
        gives = f"{regenerated.status} {regenerated.message}".partition("\n")[0].strip()
        return shrunk.noting(f"no ops_info entry: written as a pattern, the test gives: {gives}")
    tripled = with_every_nan(best.specimen)
    if tripled and trials.runs < max_runs and (test := examiner.test_of(tripled)):
        entry = entry_of(tripled, test, edited)
        if entry and fails_alike(best.result, trials.run(entry.regenerated())):
            note = "the failure needs a NaN's bits, so the entry has each of a case's three NaNs"
            return replace(shrunk, entry=entry).noting(note)
    return shrunk.noting(
        "no ops_info entry: the failure needs something that a case cannot say, such as"
        " a NaN's bits, one tensor as two operands, or this test's own tolerance"
    )


def _statistical_note(shrunk: Shrunk, examiner: Examiner) -> str:
    data_set = examiner.data_set
    if shrunk.test is not examiner.original:  # which may be one call of a bundle
        return f"{_STATISTICAL}. This is its data set {data_set} again, so there is no entry"
    if data_set < 0:
        return f"kept whole: {_STATISTICAL}, or for this test's own exact data"
    return f"kept whole: {_STATISTICAL}; no smaller test of its data set {data_set} fails"
