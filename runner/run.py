"""Runs tests on a backend and grades what comes back."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from dataclasses import dataclass
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from tosavec.runner import outcomes
from tosavec.runner.backends import BackendSpec, Rejected
from tosavec.runner.calls import Answer, call, writable
from tosavec.runner.implementation import SUSPECTS, Implementation
from tosavec.runner.outputs import clear_outputs
from tosavec.runner.receipts import keep
from tosavec.runner.refusals import Device, problem_with_twin
from tosavec.runner.repeats import Repeats, charged
from tosavec.runner.sources import Source
from tosavec.runner.workers.executor import Executor
from tosavec.runner.workers.work import Lost, Stopped
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import Unwritable
from tosavec.schemas.results import Result, Status
from tosavec.schemas.suite.testcase import Test

if TYPE_CHECKING:
    from tosavec.generator.dynamic_shapes import DynamicShapes

DEFAULT_TIMEOUT = 120.0
_BATCH_ELEMENTS = 1 << 22
"""A batch ends at this size, so that few large tests are in memory together."""


class _Attempt(NamedTuple):
    """One of a test's runs."""

    source: Source
    position: int = 0
    folder: Path | None = None
    """Where its outputs are kept, if anywhere."""


class _Report(NamedTuple):
    """A worker's answer to an attempt."""

    result: Result
    charges: list[tuple[int, Result]]
    """The crashes that came to light, each with the position of the test that it is charged to."""
    unkept: str = ""
    """Why its outputs could not be kept, which says nothing about the test."""


@dataclass(frozen=True)
class Runner:
    backend: BackendSpec
    results: Path | None = None
    """Where the outputs are kept, if anywhere. Of repeated runs, they are the first one's."""
    timeout: float = DEFAULT_TIMEOUT
    repeat: int = 1
    suspects: int = SUSPECTS
    """How many earlier tests may be run again, to find the cause of a crash."""
    dynamic: DynamicShapes | None = None

    def __post_init__(self) -> None:
        if self.results and self.backend.compile_only:
            raise BadInput("--results keeps outputs, and a run that only compiles has none")
        if self.dynamic and (self.results or self.backend.compile_only):
            other = "--results" if self.results else "a run that only compiles"
            raise BadInput(f"{self.dynamic.flag} runs several sizes, so it cannot go with {other}")

    def __str__(self) -> str:
        """What is tested, for the reports."""
        return f"{self.backend} ({self.dynamic})" if self.dynamic else str(self.backend)

    def run_all(self, sources: Iterable[Source], executor: Executor) -> Generator[Result]:
        """A result for each source, in any order. Raises BadInput if the backend cannot start.

        A test that is later found to have caused a crash gets a second result, which
        `repeats.charged` joins to its first. A run that cannot go on gives errors for the tests
        that are left, or raises Stopped if `sources` has no length. If outputs could not be kept,
        Unwritable follows the last result.
        """
        attempts = _Attempts(self, sources)
        try:
            with closing(executor.map(_Session(self), attempts, self.timeout)) as reports:
                for attempt, report in reports:
                    yield from attempts.record(attempt, report)
        except Stopped as error:
            if not isinstance(sources, Sized):
                raise
            yield from attempts.give_up(Lost(str(error)))
        except KeyboardInterrupt:
            yield from attempts.wrong_so_far()
            raise
        if attempts.unkept:
            count, first = len(attempts.unkept), min(attempts.unkept)
            raise Unwritable(f"--results lacks the outputs of {count} of the tests: {first}")

    def run_one(self, source: Source) -> Result:
        """One run in this process, which nothing guards against the backend. It keeps nothing."""
        device, attempt = _InThisProcess(self.backend), _Attempt(source)
        test = _load(attempt, self.dynamic)
        if isinstance(test, Result):
            return test
        return _judge(attempt, test, device.run(test), device, self.backend.compile_only)[0]


def _judge(
    attempt: _Attempt, test: Test, answer: Answer, device: Device, compile_only: bool
) -> tuple[Result, str]:
    """The result, and why the answer could not be kept, if it could not."""
    try:
        if isinstance(answer, Rejected) and test.negative:
            answer = problem_with_twin(test, device) or answer
        result = outcomes.of_answer(attempt.source, test, answer, compile_only)
    except Exception as error:  # whatever is wrong with one test, the others are graded
        return outcomes.raised(attempt.source, test, error), ""
    if attempt.folder and result.status is not Status.MISSING:
        try:
            keep(test, attempt.folder, answer, result)
        except BadInput as error:
            return result, str(error)
    return result, ""


def _load(attempt: _Attempt, dynamic: DynamicShapes | None) -> Test | Result:
    """The test, with no outputs left from earlier runs; or the result of failing at that."""
    test = None
    try:
        test = attempt.source.load()
        if attempt.folder:
            clear_outputs(test, attempt.folder)
        return dynamic.sized(test) if dynamic else test
    except Exception as error:
        return outcomes.raised(attempt.source, test, error)


@dataclass(frozen=True)
class _InThisProcess:
    backend: BackendSpec

    def run(self, test: Test) -> Answer:
        return call(self.backend.create(), writable(test))


class _Session:
    """A worker's part of a run: it makes each test, has the implementation run it, and judges."""

    def __init__(self, runner: Runner) -> None:
        self.implementation = Implementation[_Attempt](runner.backend, suspects=runner.suspects)
        self.compile_only, self.dynamic = runner.backend.compile_only, runner.dynamic

    def __call__(self, attempts: Sequence[_Attempt]) -> Iterator[_Report]:
        abilities = self.implementation.host.start()
        if self.dynamic and not abilities.runs_sizes:
            raise BadInput(
                f"{self.dynamic.flag}: this implementation cannot leave dimensions unknown. iree,"
                " onnxruntime and openvino can; so can a command or a server that takes {mlir} or"
                " {onnx}, and a class with run_sizes(test)"
            )
        elements = _BATCH_ELEMENTS if abilities.takes_batches else 0
        waiting = deque(attempts)
        while waiting:
            yield from self._run(_load_some(waiting, elements, self.dynamic))

    def _run(self, loaded: Sequence[tuple[Test | Result, _Attempt]]) -> Iterator[_Report]:
        tests = [(test, attempt) for test, attempt in loaded if isinstance(test, Test)]
        answers = iter(self.implementation.run_batch(tests))
        for test, attempt in loaded:
            if isinstance(test, Test):
                answer = next(answers)
                result, unkept = _judge(
                    attempt, test, answer, self.implementation, self.compile_only
                )
            else:
                result, unkept = test, ""
            yield _Report(result, list(self._charges(attempt)), unkept)

    def _charges(self, current: _Attempt) -> Iterator[tuple[int, Result]]:
        for owner, status, message in self.implementation.take_charges():
            source, position, _ = owner or current  # a control is no test of the run
            yield position, structs.replace(outcomes.found(source, Lost(message)), status=status)


def _load_some(
    waiting: deque[_Attempt], elements: int, dynamic: DynamicShapes | None
) -> list[tuple[Test | Result, _Attempt]]:
    """At least one, and more until their tensors have so many elements."""
    loaded: list[tuple[Test | Result, _Attempt]] = []
    while waiting and (elements > 0 or not loaded):
        attempt = waiting.popleft()
        test = _load(attempt, dynamic)
        loaded.append((test, attempt))
        if isinstance(test, Test):
            elements -= sum(abs(tensor.size) for tensor in test.graph.main.tensors.values())
    return loaded


class _Attempts:
    """The parent's part of a run. It holds only the tests that have begun and not ended."""

    def __init__(self, runner: Runner, sources: Iterable[Source]) -> None:
        self.runner, self.count, self.sources = runner, length_hint(sources), iter(sources)
        self.begun: dict[int, tuple[Source, Repeats]] = {}
        self.unkept: list[str] = []

    def __length_hint__(self) -> int:
        return min(self.count * self.runner.repeat, sys.maxsize) or NotImplemented

    def __iter__(self) -> Iterator[_Attempt]:
        for position, source in enumerate(self.sources):
            self.begun[position] = source, Repeats()
            folder = self.runner.results and self.runner.results / source.path
            for again in range(self.runner.repeat):
                yield _Attempt(source, position, None if again else folder)

    def record(self, attempt: _Attempt, report: _Report | Lost) -> Iterator[Result]:
        if isinstance(report, Lost):
            report = _Report(outcomes.found(attempt.source, report), [])
        if report.unkept:
            self.unkept.append(report.unkept)
        for position, charge in report.charges:
            if position in self.begun:
                self.begun[position][1].charge = charge
            else:
                yield charge
        _, repeats = self.begun[attempt.position]
        repeats.add(report.result)
        if repeats.counts.total() == self.runner.repeat and (result := repeats.result()):
            del self.begun[attempt.position]
            yield result

    def wrong_so_far(self) -> Iterator[Result]:
        """Tests whose repeats are unfinished, but which can no longer pass."""
        results = (repeats.result() for _, repeats in self.begun.values())
        return (result for result in results if result and result.status is not Status.PASS)

    def give_up(self, lost: Lost) -> Iterator[Result]:
        for source, repeats in self.begun.values():
            result, error = repeats.result(), outcomes.found(source, lost)
            yield charged(result, error) if result else error
        for source in self.sources:
            yield outcomes.found(source, lost)
