"""Under limits, tells a fault that the suite misses from one that the device cannot have.

That the suite misses a fault never lets it off. It takes two other pieces of evidence: a test
beyond the limits catches it; and within them it changes no result of a search, which tries the
thorough tier and random tests.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from tosavec.audit.examination import Row, rows_in, tried_on
from tosavec.audit.faults import CATALOGUE
from tosavec.generator.case import Planned
from tosavec.generator.fuzz.stream import Stream
from tosavec.generator.limits.fit import misfits, with_constants
from tosavec.generator.planning import plan
from tosavec.schemas.errors import BadInput
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.results.audit import Note
from tosavec.schemas.selection import Selection

Survivor = tuple[str, Row]
"""A fault's name, and a row where no test catches it."""

RANDOM_TESTS = 300
"""For each type row of an operator that has a survivor."""
_LEAST_EVIDENCE = 50
"""Fewer tests within the limits show nothing."""


@dataclass
class Gaps:
    """What a suite misses of one operator."""

    op: str
    rows: int
    """How many type rows of it the device has."""
    survivors: set[Survivor] = field(default_factory=set)
    untested: set[Row] = field(default_factory=set)


@dataclass
class Reach:
    beyond: dict[Survivor | Row, Note] = field(default_factory=dict)
    """The survivors and the whole rows that the device cannot have, with the evidence."""
    witnesses: list[Note] = field(default_factory=list)
    """For a survivor that the device can have: a test that catches it."""


def reach_of(selection: Selection, batch: Sequence[Gaps]) -> Iterator[Reach]:
    whole = replace(selection, kind="operator", test_type="positive", k=(), shard=None, tier=None)
    for gaps in batch:
        yield _reach(replace(whole, op=(gaps.op,)), gaps)


def _reach(within: Selection, gaps: Gaps) -> Reach:
    found, left, empty_rows = Reach(), set(gaps.survivors), set(gaps.untested)
    tried, stirred = Counter[Survivor](), set[Survivor]()
    for case in chain(_thorough(within), _random(within, RANDOM_TESTS * gaps.rows)):
        if not (left or empty_rows):
            break
        empty_rows -= rows_in(case)
        for survivor, differs, fails in _trials(case, left):
            tried[survivor] += 1
            if differs:
                stirred.add(survivor)
            if fails:
                left.remove(survivor)
                found.witnesses.append(_note(survivor, case.name))
    left = {one for one in left - stirred if tried[one] >= _LEAST_EVIDENCE}
    for case, broken in _beyond_the_limits(within) if left or empty_rows else ():
        for row in empty_rows & rows_in(case):
            empty_rows.remove(row)
            found.beyond[row] = Note(row[0], f"{row[1]}: no test fits, as {broken[0]}")
        for survivor, _, fails in _trials(case, left):
            if fails:
                left.remove(survivor)
                inside = f"none of {tried[survivor]} tests within the limits"
                text = f"it shows where {' and '.join(broken)}, and in {inside}"
                found.beyond[survivor] = _note(survivor, text)
    return found


def _thorough(selection: Selection) -> Iterator[Planned]:
    """Small tests first."""
    with suppress(BadInput):  # the limits may leave none
        cases = plan(replace(selection, tier=TIERS[-1])).cases
        yield from sorted(cases, key=lambda case: case.facts.size)


def _random(selection: Selection, count: int) -> Iterator[Planned]:
    with suppress(BadInput):  # the limits may leave none
        for case in islice(Stream(selection).cases(), count):
            yield case.stream.drawn(case.index)


def _beyond_the_limits(within: Selection) -> Iterable[tuple[Planned, list[str]]]:
    """Tests with the limits that they break. Those that break fewest point best to the cause."""
    device, dynamic, found = within.limits, within.allows_dynamic, []
    assert device
    for case in _thorough(replace(within, limits=None)):
        # That an operand is no constant is seldom the reason why a fault shows.
        broken = misfits(device, with_constants(device, case.graph), dynamic=True)
        rank = len(broken) or float("inf")
        if broken := broken or misfits(device, case.graph, dynamic):
            found.append((rank, case, broken))
    return [(case, broken) for _, case, broken in sorted(found, key=lambda one: one[0])]


def _trials(case: Planned, survivors: Collection[Survivor]) -> list[tuple[Survivor, bool, bool]]:
    """For each that is planted in the test: whether it changes a result, and whether it fails."""
    wanted = [(CATALOGUE[name], row) for name, row in sorted(survivors)]
    trials = tried_on(case, wanted) if wanted else ()
    return [((fault.name, row), differs, fails) for fault, row, differs, fails in trials]


def _note(survivor: Survivor, text: str) -> Note:
    name, (op, types) = survivor
    return Note(name, f"{op} {types}: {text}")
