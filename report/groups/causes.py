"""Groups the tests that did not pass by their likely cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tosavec.report.grid import column, columns_of
from tosavec.report.groups.graphs import alike_graphs, in_common, typed_operators
from tosavec.report.groups.wrong_values import alike_operators
from tosavec.report.text import counted, listed, one_line, shortened
from tosavec.schemas.results import Result, Status
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.manifest import folder_name

_ORDER = (
    Status.FAIL, Status.FLAKY, Status.ERROR, Status.XPASS, Status.MISSING, Status.UNSUPPORTED,
    Status.UNDECIDED,
)  # fmt: skip
_TITLES = {
    Status.FLAKY: "the output changes from run to run",
    Status.MISSING: "no output was found",
    Status.XPASS: "listed as a failure, but passes",
    Status.UNDECIDED: "the allowed range is too wide to tell right from wrong",
}
_IN_COMPANY = "wrong only in company: each operator passes alone"
_NOT_SEEN_ALONE = "wrong values; not every operator was tested alone"


@dataclass(frozen=True)
class Cause:
    status: Status
    title: str
    tests: tuple[Result, ...]
    """The best example comes first."""

    @property
    def scope(self) -> str:
        """The operators or graphs, and their types."""
        alone = [test for test in self.tests if test.op != GRAPH]
        graphs = [test for test in self.tests if test.op == GRAPH]
        ops = sorted({test.op for test in alone if test.op})
        scope = listed(ops, 5) if alone else in_common(graphs)
        typed = [test for test in alone or graphs if test.dtypes and not test.negative]
        if types := columns_of(typed):
            scope += f" ({listed(sorted(types), 5)})"
        if alone and graphs:
            scope += f", alone and in {counted(len(graphs), 'graph')}"
        return one_line(scope)


def causes(tests: Iterable[Result]) -> list[Cause]:
    """By status, and the largest first. Expected failures need no explaining and are left out."""
    tests = list(tests)
    by_message = defaultdict[tuple[Status, str], list[Result]](list)
    wrong_alone, wrong_graphs = [], []
    for test in sorted(tests, key=lambda test: len(test.graph)):  # a small graph is a good example
        has_wrong_values = test.status is Status.FAIL and test.failures
        if has_wrong_values and test.op == GRAPH:
            wrong_graphs.append(test)
        elif has_wrong_values:
            wrong_alone.append(test)
        elif not test.status.is_good:
            by_message[test.status, _TITLES.get(test.status) or _gist(test)].append(test)
    groups = alike_operators(wrong_alone, tests)
    found = [Cause(Status.FAIL, title, tuple(alike)) for title, alike in groups]
    found = _with_graphs(found, wrong_graphs, tests)
    for (status, _), alike in by_message.items():
        found.append(Cause(status, _TITLES.get(status) or _title(alike), tuple(alike)))
    return sorted(found, key=lambda c: (_ORDER.index(c.status), -len(c.tests), c.scope))


def _with_graphs(found: list[Cause], graphs: list[Result], tests: list[Result]) -> list[Cause]:
    """A graph joins the cause of an operator that is wrong alone. Others make new causes."""
    wrong_alone = defaultdict[tuple[str, str], Counter[int]](Counter)
    for number, cause in enumerate(found):
        for test in cause.tests:
            wrong_alone[test.op, column(test)][number] += 1
    joining, rest = [list[Result]() for _ in found], []
    for graph in graphs:
        suspects = Counter[int]()
        for key in sorted(typed_operators(graph)):
            suspects += wrong_alone[key]
        if suspects:
            joining[suspects.most_common(1)[0][0]].append(graph)
        else:
            rest.append(graph)
    joined = [replace(c, tests=(*c.tests, *more)) for c, more in zip(found, joining, strict=True)]
    return joined + list(_of_graphs(rest, tests))


def _of_graphs(graphs: list[Result], tests: list[Result]) -> Iterator[Cause]:
    """An operator may still be wrong alone, where that is an expected failure or flaky."""
    alone = [test for test in tests if test.op != GRAPH]
    right = {(test.op, column(test)) for test in alone if test.status.is_right}
    known_wrong = {(test.op, column(test)) for test in alone if test.failures}
    by_culprit, rest = defaultdict[str, list[Result]](list), []
    for graph in graphs:
        if culprits := known_wrong & typed_operators(graph):
            by_culprit[min(culprits)[0]].append(graph)
        else:
            rest.append(graph)
    for op, group in by_culprit.items():
        yield Cause(Status.FAIL, f"they hold {op}, which is known to be wrong alone", tuple(group))
    for group in alike_graphs(rest, tests):
        is_company = any(typed_operators(graph) <= right for graph in group)
        yield Cause(Status.FAIL, _IN_COMPANY if is_company else _NOT_SEEN_ALONE, tuple(group))


_EXPECTATION = re.compile(rf"\Aexpected (?:{'|'.join(Status)})\b.*\n")
_PARTICULARS = re.compile(
    r"\S*[/\\]\S*[/\\]\S*"  # paths
    r"|\b0x[0-9a-f]+\b|\b(?:u?int|fp|bf|f|u?i)\d\w*|\bbool\b"
    r"|\b[a-z]\d+\b"  # the values of a lowered graph, such as v37
    r"|(?<!code )(?<!signal )(?<!status )\b\d[\w.]*",
    re.IGNORECASE,
)


def _title(alike: list[Result]) -> str:
    """The example's own words, as its masked ones are hard to read."""
    first, *others = map(_first_line, alike)
    return one_line(first if set(others) <= {first} else f"messages like: {first}")


def _first_line(test: Result) -> str:
    message = _EXPECTATION.sub("", test.message)
    line = shortened(message.strip().partition("\n")[0], 200)
    if test.negative and test.status is Status.FAIL:
        line = line.partition(":")[0]
    return line or "no reason was given"


def _gist(test: Result) -> str:
    """The message's first line, without what differs from test to test."""
    line = _first_line(test)
    for word in filter(None, (folder_name(test.name), *(test.operators or [test.op]))):
        line = re.sub(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", "*", line)
    return re.sub(r"\*(?:[, ]+\*)+", "*", _PARTICULARS.sub("*", line))
