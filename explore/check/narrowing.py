"""Bisects a list of layers down to the few that a failure needs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

_MOST_REMOVALS = 40
"""Tries at leaving out inner layers."""

Fails = Callable[[Sequence[int]], bool]


def narrow(positions: Sequence[int], fails: Fails) -> Sequence[int]:
    """`positions` are in the model's order, and fail together. So does the result."""
    while len(positions) > 1:
        middle = len(positions) // 2
        half = next(filter(fails, (positions[:middle], positions[middle:])), None)
        if half is None:
            return _without_inner_layers(_with_short_ends(positions, middle, fails), fails)
        positions = half
    return positions


def _with_short_ends(positions: Sequence[int], middle: int, fails: Fails) -> Sequence[int]:
    """The failure needs layers on both sides of the middle, most often near it."""
    after = _least(len(positions) - middle, lambda count: fails(positions[: middle + count]))
    end = middle + after
    before = _least(middle, lambda count: fails(positions[middle - count : end]))
    return positions[middle - before : end]


def _least(most: int, is_enough: Callable[[int], bool]) -> int:
    """The least count from 1 that is enough, given that `most` is. It doubles, then bisects."""
    low, high = 0, 1
    while high < most and not is_enough(high):
        low, high = high, 2 * high
    return low + 1 + bisect_left(range(low + 1, min(high, most)), True, key=is_enough)


def _without_inner_layers(positions: Sequence[int], fails: Fails) -> Sequence[int]:
    length, start = max((len(positions) - 1) // 2, 1), 1
    for _ in range(_MOST_REMOVALS):
        if start >= len(positions) - 1:
            if length == 1 or len(positions) <= 2:
                break
            length, start = (length + 1) // 2, 1
        end = min(start + length, len(positions) - 1)
        fewer = [*positions[:start], *positions[end:]]
        if fails(fewer):
            positions = fewer
        else:
            start = end
    return positions
