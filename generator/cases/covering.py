"""Few combinations of values that still cover every value, or every pair of values."""

import itertools
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from tosavec.generator.draw import seed_of

Combination = dict[str, Any]
Allows = Callable[[Combination], bool]
"""Whether some values, one or two of them, can go together."""
STRENGTHS = ("all", "pairwise", "each", "cycle")

_Choice = tuple[int, int]
"""A factor and one of its values."""
_Pair = tuple[_Choice, _Choice]
"""Of two factors, the earlier one first."""


def combinations(
    factors: Mapping[str, Sequence[Any]],
    strength: str,
    allows: Allows | None,
    turn: int,
    free: Container[str] = (),
) -> list[Combination]:
    """`turn` rotates the values, and says which single combination `cycle` gives.

    The values of the `free` factors go with any other, so `allows` is not asked about their pairs.
    """
    names = list(factors)
    values = [[v for v in factors[name] if not allows or allows({name: v})] for name in names]
    if not all(values):
        return []
    values = [_rotated(one, name, strength, turn) for name, one in zip(names, values, strict=True)]
    sizes = tuple(map(len, values))
    conflicts = frozenset(_conflicts(names, values, allows, free) if allows else ())
    if strength == "all":
        every = itertools.product(*map(range, sizes))
        rows = [row for row in every if conflicts.isdisjoint(_pairs_in(row))]
    else:
        rows = _cover(sizes, conflicts, pairwise=strength == "pairwise")
    rows = rows[:1] if strength == "cycle" else rows
    return [{names[f]: values[f][i] for f, i in enumerate(row)} for row in rows]


def _conflicts(
    names: list[str], values: list[list[Any]], allows: Allows, free: Container[str]
) -> Iterator[_Pair]:
    bound = [(factor, name) for factor, name in enumerate(names) if name not in free]
    for (f, first), (g, second) in itertools.combinations(bound, 2):
        for i, one in enumerate(values[f]):
            for j, other in enumerate(values[g]):
                if not allows({first: one, second: other}):
                    yield (f, i), (g, j)


def _start(name: str, strength: str, turn: int) -> int:
    """With few rows each factor starts at its own value, or stride_y would equal stride_x."""
    if strength == "each":
        return seed_of(name, turn)
    return seed_of(name) + turn if strength == "cycle" else turn


def _rotated(values: list[Any], name: str, strength: str, turn: int) -> list[Any]:
    if len(values) == 1:
        return values
    start = _start(name, strength, turn) % len(values)
    return values[start:] + values[:start]


@cache
def _pairs(sizes: tuple[int, ...]) -> list[_Pair]:
    choices = [(factor, value) for factor, size in enumerate(sizes) for value in range(size)]
    return [(a, b) for a, b in itertools.combinations(choices, 2) if a[0] != b[0]]


def _pairs_in(row: Sequence[int]) -> Iterator[_Pair]:
    return itertools.combinations(enumerate(row), 2)


@cache
def _cover(
    sizes: tuple[int, ...], conflicts: frozenset[_Pair], pairwise: bool
) -> list[tuple[int, ...]]:
    """Greedy: start each row from something uncovered, and fill it to cover the most."""
    singles = [((factor, value),) for factor, size in enumerate(sizes) for value in range(size)]
    pairs = [pair for pair in _pairs(sizes) if pair not in conflicts] if pairwise else []
    wanted: dict[tuple[_Choice, ...], None] = dict.fromkeys([*pairs, *singles])
    rows: list[tuple[int, ...]] = []
    largest_first = sorted(range(len(sizes)), key=lambda factor: -sizes[factor])
    while wanted:
        start = next(iter(wanted))
        row = dict(start)
        for factor in [factor for factor in largest_first if factor not in row]:
            gains = {}
            for step in range(sizes[factor]):
                choice = factor, (step + len(rows)) % sizes[factor]
                new = [(one, choice) if one[0] < factor else (choice, one) for one in row.items()]
                if conflicts.isdisjoint(new):
                    gains[choice[1]] = len(wanted.keys() & new) + ((choice,) in wanted)
            if not gains:
                break  # the start has no legal completion
            row[factor] = max(gains, key=gains.__getitem__)
        del wanted[start]
        if len(row) == len(sizes):
            rows.append(tuple(row[factor] for factor in range(len(sizes))))
            for covered in (*_pairs_in(rows[-1]), *((choice,) for choice in row.items())):
                wanted.pop(covered, None)
    return rows if sizes else [()]
