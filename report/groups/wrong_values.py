"""Groups the wrong outputs of single operators by the bug that they probably share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from tosavec.report.grid import column, columns_of
from tosavec.schemas.results import Result
from tosavec.schemas.results.hints import Hint, worth_saying
from tosavec.schemas.suite.manifest import folder_name

Group = tuple[str, list[Result]]
"""A title and its tests, the best example first."""

_RELATED = (
    "CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D MATMUL",
    "MAXIMUM MINIMUM",
    "AVG_POOL2D MAX_POOL2D",
    "ARGMAX REDUCE_MAX REDUCE_MIN",
    "GATHER SCATTER",
    "REDUCE_ALL REDUCE_ANY",
    "ADD SUB",
    "EQUAL GREATER GREATER_EQUAL",
    "LOGICAL_AND LOGICAL_OR LOGICAL_XOR",
    "BITWISE_AND BITWISE_OR BITWISE_XOR",
    "ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT",
    "CEIL FLOOR",
    "SIN COS",
    "FFT2D RFFT2D",
    "VARIABLE VARIABLE_READ VARIABLE_WRITE",
)
"""Operators that implementations tend to build from the same code."""
_FAMILY = {op: family for family in _RELATED for op in family.split()}
_ACROSS_OPERATORS = {
    Hint.ZERO_SIGN,
    Hint.ALL_ZERO,
    Hint.UNCHANGED,
    Hint.ONE_VALUE,
    Hint.NAN_SCALE_LOST,
    Hint.PACKING_ORDER,
    Hint.NAN_INPUTS,
    Hint.SUBNORMAL_INPUTS,
    Hint.ROUNDED_TO_FP32,
    Hint.BORDER,
    Hint.LAST_ELEMENTS,
    Hint.SHIFTED,
}
"""Patterns that point at shared machinery, and not at one operator's arithmetic."""
_FLOAT_BUGS = {
    Hint.ZERO_SIGN,
    Hint.NAN_INPUTS,
    Hint.INFINITE_INPUTS,
    Hint.NONFINITE_INPUTS,
    Hint.SUBNORMAL_INPUTS,
    Hint.JUST_OUTSIDE,
}
_END_RANKS = (0, 6)
_STATISTIC = "each error is within its bound, but together they are too large"
_SHAPE = re.compile(r"(?<=_)[0-9]{1,9}(?:x[0-9]{1,9}){0,5}(?=_)")


def alike_operators(failing: Iterable[Result], tests: Iterable[Result]) -> Iterator[Group]:
    by_family = defaultdict[str, list[Result]](list)
    for test in failing:
        by_family[_FAMILY.get(test.op, test.op)].append(test)
    for rank in _END_RANKS:
        families = [name for name, members in by_family.items() if _ranks(members) == {rank}]
        if len(families) >= 3:
            alike = [test for name in families for test in by_family.pop(name)]
            yield f"only outputs of rank {rank} are wrong", alike
    by_hint = defaultdict[tuple[Hint | None, object], list[Result]](list)
    for family, members in by_family.items():
        for hint, alike in chain.from_iterable(map(_by_hint, _by_arithmetic(members))):
            # Operators that agree in two ways are likely to share the bug too.
            pattern = tuple(_shared_hints(alike, by=0.7)[:2])
            scope = pattern if len(pattern) == 2 else family
            by_hint[hint, None if hint in _ACROSS_OPERATORS else scope] += alike
    yield from (_titled(hint, alike) for (hint, _), alike in by_hint.items() if hint)
    unexplained = [alike for (hint, _), alike in by_hint.items() if not hint]
    positives = Counter(test.op for test in tests if not test.negative)
    yield from (_titled(None, alike) for alike in _joined_by_shapes(unexplained, positives))


def _joined_by_shapes(groups: list[list[Result]], positives: Counter[str]) -> list[list[Result]]:
    """Operators that pass most tests, and fail on the same shapes, share a bug of indexing."""
    joined: list[list[Result]] = []
    kept = []
    for group in sorted(groups, key=len, reverse=True):
        if 2 * len(group) > sum(positives[op] for op in {test.op for test in group}):
            kept.append(group)
        elif twin := next((other for other in joined if _share_shapes(group, other)), None):
            twin += group
        else:
            joined.append(group)
    return joined + kept


def _share_shapes(group: list[Result], other: list[Result]) -> bool:
    ours, theirs = ({test.failures[0].shape for test in tests} for tests in (group, other))
    return 2 * len(ours & theirs) > len(ours) and all(len(shape) > 1 for shape in ours | theirs)


def _ranks(tests: Iterable[Result]) -> set[int]:
    return {len(test.failures[0].shape) for test in tests}


def _count_hints(tests: Sequence[Result]) -> Counter[Hint]:
    return Counter(hint for test in tests for hint in _hints(test))


def _shared_hints(tests: Sequence[Result], by: float = 1, wrong: int | None = None) -> list[Hint]:
    """The hints that at least that share of the tests show."""
    shared = [hint for hint, count in _count_hints(tests).items() if count >= by * len(tests)]
    return worth_saying(shared, wrong)


def _hints(test: Result) -> tuple[Hint, ...]:
    return test.failures[0].hints


def _by_arithmetic(tests: list[Result]) -> list[list[Result]]:
    """Integers and floats run different code, so a pattern of only one kind is its own bug."""
    floats = [test for test in tests if column(test).startswith(("fp", "bf"))]
    others = [test for test in tests if not column(test).startswith(("fp", "bf"))]
    hint = _usual_hint(floats)
    is_apart = hint in _FLOAT_BUGS and len(floats) >= 3 and len(others) >= 3
    return [floats, others] if is_apart else [tests]


def _by_hint(tests: list[Result]) -> Iterable[tuple[Hint | None, list[Result]]]:
    """One family's failures are one group, unless a second pattern is clear in the rest.

    One bug shows differently on different data, so stray tests stay with the main group.
    """
    main = _usual_hint(tests)
    if not main:
        return [(None, tests)]
    rest = [test for test in tests if main not in _hints(test)]
    groups: dict[Hint | None, list[Result]] = {main: [t for t in tests if main in _hints(t)]}
    while hint := _usual_hint(rest):
        alike = [test for test in rest if hint in _hints(test)]
        if len(alike) < 3 or not _stands_apart(hint, alike, groups[main]):
            break
        groups[hint], rest = alike, [test for test in rest if hint not in _hints(test)]
    if len(rest) >= 3 and not columns_of(rest) & columns_of(groups[main]):
        groups[None], rest = rest, []
    groups[main] += rest
    return groups.items()


def _usual_hint(tests: Sequence[Result], share: float = 0.5) -> Hint | None:
    """The most telling of the hints that about as many of the tests show as any."""
    counts = _count_hints(tests)
    enough = max(0.8 * max(counts.values(), default=0), share * len(tests), 1)
    return next((hint for hint in Hint if counts[hint] >= enough), None)


def _stands_apart(hint: Hint, alike: list[Result], main: list[Result]) -> bool:
    is_foreign = sum(hint in _hints(test) for test in main) * 10 <= len(main)
    is_large = len(alike) * 3 >= len(main) and hint in _ACROSS_OPERATORS
    return is_foreign and (is_large or not columns_of(alike) & columns_of(main))


def _titled(hint: Hint | None, tests: list[Result]) -> Group:
    """The example is the smallest test that shows the pattern."""
    if not hint and len(tests) >= 9:
        hint = _usual_hint(tests, share=1 / 3)
    tests.sort(key=lambda test: (bool(hint) and hint not in _hints(test), _size(test)))
    showing = [test for test in tests if hint in _hints(test)]
    wrong = sum(test.failures[0].wrong * test.count for test in showing)
    if not hint or not worth_saying([hint], wrong):
        is_statistical = all(test.failures[0].statistic for test in tests)
        return _STATISTIC if is_statistical else "wrong values", tests
    if len(showing) < len(tests):
        return f"{hint.text} (in {len(showing)} of them)", tests
    return "; ".join(hint.text for hint in _shared_hints(tests, wrong=wrong)[:2]), tests


def _size(test: Result) -> int:
    """A small output may come from a huge input, whose shape only the test's name tells."""
    shapes = (word.split("x") for word in _SHAPE.findall(folder_name(test.name)))
    return max([test.failures[0].size, *(math.prod(map(int, shape)) for shape in shapes)])
