"""A run's results, for a person at a terminal. click drops the colours anywhere else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from click import style

from tosavec.report import claims
from tosavec.report.conformance import tally, warnings
from tosavec.report.grid import grid
from tosavec.report.groups.causes import Cause, causes
from tosavec.report.merge import Comparison
from tosavec.report.shrinking import shrink_command
from tosavec.report.text import counted, one_line, shortened, visible
from tosavec.schemas.results import Result, Run, Status

_GROUPS = {Status.FAIL: 20, Status.ERROR: 5}
"""How many groups of a status are shown; 3 of any other."""
_CHANGES = 20
_MESSAGE = 800
_RED = (Status.FAIL, Status.ERROR, Status.FLAKY)
_MARKS = {"!": "has failures or errors", "?": "has unsupported, missing, undecided or xfail tests"}
_Cell = tuple[str, str | None]
"""A text and its colour."""


def lines(run: Run, comparison: Comparison | None = None) -> Iterator[str]:
    if len(run.tests) > 1:
        yield from _table(run.tests)
        yield ""
    yield from _causes(causes(run.tests))
    if comparison:
        yield from _changes(comparison)
    if rows := list(claims.table(run)):
        yield from (*rows, "")
    for warning in warnings(run):
        yield style(warning, "yellow", bold=True)
    total = f"{counted(_total(run.tests), 'test')}: {tally(run.tests) or 'nothing was graded'}"
    if _total(run.tests) == 1 and (used := run.tests[0].bound_used):
        total += f", using {used:.0%} of the error bound"
    yield style(total, "green" if run.passed else "red", bold=True)
    yield claims.closing_line(run)


def _total(tests: Iterable[Result]) -> int:
    return sum(test.count for test in tests)


def _table(tests: Sequence[Result]) -> Iterator[str]:
    columns, rows = grid(tests)
    table: list[list[_Cell]] = [[(name, None) for name in ("passed/run", *columns)]]
    table += [[(one_line(op), None), *map(_cell, cells)] for op, cells in rows.items()]
    widths = [max(len(text) for text, _ in cells) for cells in zip(*table, strict=True)]
    for cells in table:
        texts = [cells[0][0].ljust(widths[0])]
        for (text, colour), width in zip(cells[1:], widths[1:], strict=True):
            texts.append(style(text.rjust(width), colour))
        yield "  ".join(texts)
    marks = {text[0] for cells in table for text, _ in cells[1:]}
    if legend := [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks]:
        yield style("   ".join(legend), dim=True)


def _cell(tests: Sequence[Result]) -> _Cell:
    """A mark sets a failing cell apart where there is no colour."""
    if not tests:
        return ".", None
    right, total = _total(test for test in tests if test.status.is_right), _total(tests)
    if right == total:
        return f"{right}/{right}", "green"
    if any(test.status in _RED for test in tests):
        return f"!{right}/{total}", "red"
    return f"?{right}/{total}", "yellow"


def _causes(found: Sequence[Cause]) -> Iterator[str]:
    for status, count in Counter(cause.status for cause in found).items():
        same, most = [cause for cause in found if cause.status is status], _GROUPS.get(status, 3)
        for cause in same[:most]:
            if len(found) > 1 or len(cause.tests) > 1:
                yield style(one_line(_heading(cause)), bold=True)
            for example in [test.shrunk for test in cause.tests if test.shrunk] or cause.tests[:1]:
                yield from _example(example)
            if command := shrink_command(cause.tests[0], found.index(cause)):
                yield f"  shrink: {one_line(command)}"
            yield ""
        if count > most:
            tests = sum(_total(cause.tests) for cause in same[most:])
            yield f"... and {tests} {status} in {counted(count - most, 'more group')}; see --html"
            yield ""


def _heading(cause: Cause) -> str:
    heading = counted(_total(cause.tests), "test")
    if _total(cause.tests) > len(cause.tests):
        heading += f" ({len(cause.tests)} kept)"
    if cause.scope:
        heading += f" of {cause.scope}"
    repeats_the_example = len(cause.tests) == 1 and not cause.tests[0].failures
    return heading if repeats_the_example else f"{heading}: {cause.title}"


def message_of(test: Result) -> str:
    """A log may be of any length. Of wrong values, the first output's text is never cut."""
    room = _MESSAGE + 2 * sum(len(str(failure)) for failure in test.failures[:1])
    return shortened(test.message.strip(), room)


def _example(test: Result) -> Iterator[str]:
    head, *rest = visible(message_of(test)).split("\n")
    status = style(test.status.upper(), "red" if test.status in _RED else "yellow", bold=True)
    edited = "   (edited tolerance)" if test.edited_tolerance else ""
    yield f"{status} {one_line(test.name)}   {head}{edited}"
    # Indented, a message cannot pass for a line of the report.
    yield from (f"  {line.removeprefix('  ')}" for line in rest)
    yield from (f"  {one_line(line)}" for line in test.graph)
    if test.rerun:
        yield f"  again: {one_line(test.rerun)}"


def _changes(comparison: Comparison) -> Iterator[str]:
    yield style(str(comparison), bold=True)
    for title, changes, colour in (
        ("newly failing", comparison.newly_failing, "red"),
        ("newly passing", comparison.newly_passing, "green"),
    ):
        yield from (f"  {style(title, colour)}: {change}" for change in changes[:_CHANGES])
        if len(changes) > _CHANGES:
            yield f"  ... and {len(changes) - _CHANGES} more {title}; see --html"
    yield ""
