"""Shrinks one example of each distinct failure, and keeps it as a test folder."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from tosavec.explore.fuzz.known import judged
from tosavec.explore.fuzz.tally import typed_operators
from tosavec.explore.shrink import Failing, Shrunk, claim, shrink, write_shrunk
from tosavec.explore.shrink.specimen import specimen_of
from tosavec.generator.bulk import subject_of
from tosavec.generator.cases.naming import call_words, name_of
from tosavec.generator.fuzz.stream import RandomCase, Stream, index_of
from tosavec.operators.rules import type_row
from tosavec.runner.run import Runner
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.results import Result, Status
from tosavec.schemas.results.expectations import Expectations
from tosavec.schemas.selection import GRAPH

MAX_FINDINGS = 100


@dataclass
class Findings:
    stream: Stream
    runner: Runner
    known: Expectations
    max_runs: int
    """For each test. With none, it is kept whole."""
    memory: int | None
    out: Path | None
    changed: dict[str, Result] = field(default_factory=dict)
    """By name: the results that have been shrunk, or set aside by a shrunk one."""
    _minimal: list[Result] = field(default_factory=list)
    _alone: list[Result] = field(default_factory=list)
    """The tests of one operator that went wrong."""

    def examine(self, groups: Iterable[Sequence[Result]]) -> Iterator[Result]:
        """Gives each test as it starts on it. A group has its best example first.

        A group of graphs says little of their causes, so each graph that no minimal test explains
        is shrunk, the smallest first.
        """
        for group in groups:
            self._alone += [result for result in group if result.op != GRAPH]
            for result in group if group[0].op == GRAPH else group[:1]:
                cause = next(filter(_explaining(result), self._minimal), None)
                if cause:
                    self.changed[result.name] = _set_aside(result, cause)
                elif _is_shrinkable(result) and len(self._minimal) < MAX_FINDINGS:
                    yield result
                    self._find(result)

    def judged_again(self, result: Result) -> Result:
        """For when `known` has grown."""
        if result.status.is_good:
            return result
        if result.op != GRAPH:
            return judged(self.known, result)
        causes = filter(_explaining(result), [*self._alone, *self._minimal])
        return next((_set_aside(result, judged(self.known, one)) for one in causes), result)

    def _find(self, result: Result) -> None:
        index = index_of(result.name)
        shrunk = self._shrunk(RandomCase(self.stream, index), result)
        name = _name(shrunk) + self.stream.suffix(index) if shrunk.is_smaller else result.name
        lines = shrunk.described() + [f"note: {note}" for note in shrunk.notes]
        minimal = structs.replace(
            shrunk.smallest.result, name=name, path="", count=1, graph=tuple(filter(None, lines))
        )
        if result.op == GRAPH:  # a test of one operator has been judged by its own name
            minimal = judged(self.known, minimal)
        is_news = not minimal.status.is_good and not any(
            one.status is minimal.status and typed_operators(one) == typed_operators(minimal)
            for one in self._minimal
            if result.op == GRAPH
        )
        self._minimal.append(minimal)
        self.changed[result.name] = _set_aside(result, minimal)
        if is_news:
            self.changed[result.name] = structs.replace(result, shrunk=minimal)
            if self.out:
                claim(self.out / name)
                write_shrunk(shrunk, self.out / name)
                kept = structs.replace(minimal, path=str(self.out / name))
                self.changed[result.name] = structs.replace(result, shrunk=kept)

    def _shrunk(self, case: RandomCase, result: Result) -> Shrunk:
        notes: tuple[str, ...] = ()
        if self.max_runs:
            try:
                device = self.stream.selection.limits
                shrunk = shrink(case, self.runner, self.max_runs, self.memory, device=device)
            except BadInput as error:  # it may be flaky, or need the tests before it
                notes = (f"kept whole: {error}",)
            except KeyboardInterrupt:
                self.max_runs = 0
            else:
                if any(note.startswith("interrupted") for note in shrunk.notes):
                    self.max_runs = 0
                return shrunk
        test = case.load()
        whole = Failing(specimen_of(test), test, result)
        return Shrunk(whole, whole, notes=notes)


def _set_aside(graph: Result, cause: Result) -> Result:
    """As `xfail`, if the minimal test that explains it is."""
    if cause.status is not Status.XFAIL:
        return graph
    note = cause.message.partition("\n")[0]
    message = f"{note}\nit holds {cause.name}\n{graph.message}"
    return structs.replace(graph, status=Status.XFAIL, message=message)


def _is_shrinkable(result: Result) -> bool:
    """One operator is seldom refused for its shapes or data."""
    if result.status is Status.UNSUPPORTED:
        return result.op == GRAPH
    return result.status in (Status.FAIL, Status.ERROR)


def _explaining(graph: Result) -> Callable[[Result], bool]:
    """A minimal test explains a graph that holds all of it, and that went wrong in its way."""

    def explains(minimal: Result) -> bool:
        is_alike = minimal.status is graph.status or minimal.message.startswith(f"{graph.status},")
        holds = typed_operators(minimal) <= typed_operators(graph)
        return graph.op == GRAPH and is_alike and holds and set(minimal.edges) <= set(graph.edges)

    return explains


def _name(shrunk: Shrunk) -> str:
    """As a generated test is named, so that the patterns of an expectation file apply to it."""
    call, result = subject_of(shrunk.test), shrunk.smallest.result
    if call and (row := type_row(call)):
        inputs = tuple(t if arg.constant else t.holding(None) for arg, t in call.arguments)
        return name_of(call.operator.name, call_words(replace(call, inputs=inputs), row))
    operators = [node.op.lower() for node in shrunk.test.graph.operations]
    words = operators[:6] if result.op == GRAPH else ["shrunk"]
    return name_of(result.op, [*words, DType(result.dtypes[0]).short])
