"""Finds the facts that hold for all the wrong elements of an output.

A fact that could well hold by chance, such as one wrong element lying near the end, is left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tosavec.operators.access import ALONG_AXIS
from tosavec.operators.call import Call
from tosavec.operators.execution.step import Step
from tosavec.operators.families.conversion import value_range
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.results.hints import Hint
from tosavec.verify.checks.allowed import Allowed

CHANCE = 0.02
"""A pattern counts if wrong elements scattered at random would show it less often than this."""
FEW = 4
"""With fewer wrong elements, a likeness between their values says nothing."""
_FP32_INTEGERS = 1 << 24


@dataclass(frozen=True, eq=False)
class Wrong:
    """The wrong elements of a piece of the output."""

    allowed: Allowed
    got: Array
    is_unsigned: bool = False

    @cached_property
    def expected(self) -> Array:
        return self.allowed.reference

    @cached_property
    def error(self) -> Array:
        return self.allowed.error(self.got)

    @cached_property
    def is_small(self) -> Array:
        if self.allowed.dtype.is_float:
            share = self.allowed.share(self.got)
            return (share > 1) & (share <= 2)
        return (self.got == self.allowed.low - 1) | (self.got == self.allowed.high + 1)

    def at_limit(self, values: Array) -> Array:
        dtype = self.allowed.dtype
        low, high = value_range(dtype, True) if self.is_unsigned else (dtype.min, dtype.max)
        return (values == low) | (values == high)

    def are_rounded_to_fp32(self) -> Array:
        is_near = np.abs(self.error) * (_FP32_INTEGERS / 4) <= np.abs(self.expected)
        got = self.got
        fits_fp64 = (np.abs(got) < 2**53) | (got % 2**11 == 0)  # in which the two are compared
        return is_near.all() and fits_fp64 & (got.astype(np.float32) == got) | self.at_limit(got)

    def pass_negated(self) -> Array:
        return np.asarray(not self.allowed.wrong(-self.got).size)


_Tests = dict[Hint, Callable[[Wrong], Array]]
_NUMBERS: _Tests = {
    Hint.NEGATED: lambda w: (w.got != 0).any() and not w.is_small.all() and w.pass_negated(),
    Hint.TOWARD_ZERO: lambda w: w.is_small & (w.error * w.expected < 0),
    Hint.AWAY_FROM_ZERO: lambda w: w.is_small & (w.error * w.expected >= 0),
    Hint.GOT_ZERO: lambda w: w.got == 0,
    Hint.SATURATED: lambda w: w.at_limit(w.got),
}
_INTEGERS: _Tests = _NUMBERS | {
    Hint.ONE_TOO_LOW: lambda w: w.got == w.allowed.low - 1,
    Hint.ONE_TOO_HIGH: lambda w: w.got == w.allowed.high + 1,
    Hint.OFF_BY_ONE: lambda w: w.is_small,
    Hint.ROUNDED_TO_FP32: Wrong.are_rounded_to_fp32,
    Hint.NOT_SATURATED: lambda w: w.at_limit(w.expected),
}
_FLOATS: _Tests = _NUMBERS | {
    Hint.ZERO_SIGN: lambda w: not w.got.any() and w.pass_negated(),
    Hint.JUST_OUTSIDE: lambda w: w.is_small,
    Hint.NAN_LOST: lambda w: w.allowed.nan_required,
    Hint.GOT_NAN: lambda w: np.isnan(w.got),
    Hint.INFINITY_LOST: lambda w: np.isinf(w.expected) & np.isfinite(w.got),
    Hint.GOT_INFINITY: lambda w: np.isinf(w.got),
}
_NEED_SEVERAL = {Hint.TOWARD_ZERO, Hint.AWAY_FROM_ZERO, Hint.ROUNDED_TO_FP32}


class ValueHints:
    """The hints that come from the output's values, narrowed a piece at a time."""

    def __init__(self, dtype: DType) -> None:
        self.tests = _FLOATS if dtype.is_float else _INTEGERS if dtype.is_int else {}
        self.whole: set[Hint] | None = None
        self.value: Array = None
        self.seen = self.wrong = 0

    def add(self, piece: Step, allowed: Allowed, got: Array, wrong: Wrong) -> None:
        self.tests = {hint: test for hint, test in self.tests.items() if np.all(test(wrong))}
        self.seen += got.size
        self.wrong += wrong.got.size
        if self.whole is None:
            self.value = got[0]
            self.whole = set(self._of_whole(piece, allowed, got, wrong))
        elif self.whole:
            self.whole &= set(self._of_whole(piece, allowed, got, wrong))

    def found(self, size: int) -> set[Hint]:
        if self.wrong < FEW:
            return self.tests.keys() - _NEED_SEVERAL
        # An output that is mostly right resembles its input, or zero, only because it should.
        is_spoiled = self.seen == size and self.wrong * 4 >= size
        return self.tests.keys() | (self.whole if self.whole and is_spoiled else set())

    def _of_whole(self, piece: Step, allowed: Allowed, got: Array, wrong: Wrong) -> Iterator[Hint]:
        if wrong.got.size * 4 < got.size:
            return
        if not got.any():
            yield Hint.ALL_ZERO
        if _same(got, np.full_like(got, self.value)):
            yield Hint.ONE_VALUE
            return
        if any(x.size == got.size and _same(x.ravel(), got) for x in piece.wide):
            yield Hint.UNCHANGED
        # The slice spares the full check of what is plainly not shifted.
        head = allowed.take(np.arange(1, min(got.size - 1, 64)))
        for by in (1, -1):
            moved = np.roll(got, by)
            fits = head.low.size >= FEW and not head.wrong(moved[1 : 1 + head.low.size]).size
            if fits and allowed.wrong(moved).size <= 1:
                yield Hint.SHIFTED
        if allowed.dtype is not DType.BOOL:
            rounded = allowed.dtype.held(wrong.expected)
            if _same(np.sort(wrong.got), np.sort(rounded)) and not wrong.pass_negated():
                yield Hint.REORDERED


def _same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b, equal_nan=True)


_Kinds = dict[Hint, Callable[[DType, Array], Array]]
_FLOAT_INPUTS: _Kinds = {
    Hint.NAN_INPUTS: lambda dtype, x: np.isnan(x),
    Hint.INFINITE_INPUTS: lambda dtype, x: np.isinf(x),
    Hint.NONFINITE_INPUTS: lambda dtype, x: ~np.isfinite(x),
    Hint.SUBNORMAL_INPUTS: lambda dtype, x: dtype.subnormal(x),
}
_NUMBER_INPUTS: _Kinds = {
    Hint.ZERO_INPUTS: lambda dtype, x: x == 0,
    Hint.NEGATIVE_INPUTS: lambda dtype, x: x < 0,
}
_INT32_INPUTS: _Kinds = {
    Hint.LARGE_INPUTS: lambda dtype, x: (x > _FP32_INTEGERS) | (x < -_FP32_INTEGERS),
}
_RARE = {Hint.NAN_INPUTS, Hint.INFINITE_INPUTS, Hint.NONFINITE_INPUTS}


def input_hints(step: Step, output: int, wrong: Array) -> Iterator[Hint]:
    """The kinds of input that every wrong element reads. `wrong` is a mask of the output."""
    call, dtype, count = step.call, step.call.dtype, np.count_nonzero(wrong)
    if call.has_blocks or dtype.is_mx:
        return  # a value there depends on its whole block
    kinds = _FLOAT_INPUTS if dtype.is_float else {}
    if call.operator.elementwise and dtype is not DType.BOOL and not call.attributes.input_unsigned:
        kinds = kinds | _NUMBER_INPUTS | (_INT32_INPUTS if dtype is DType.INT32 else {})
    data = [position for position in call.data_positions if call.inputs[position].dtype is dtype]
    for hint, is_of_kind in kinds.items():
        marks = {i: np.asarray(is_of_kind(dtype, step.operands[i])) for i in data}
        if call.graphs or not any(mark.any() for mark in marks.values()):
            continue
        reached = np.broadcast_to(_reached(step, output, marks), wrong.shape)
        if not reached[wrong].all():
            continue
        share = np.count_nonzero(reached) / wrong.size
        # NaN and infinity are suspects in themselves, unless everything else fails with them.
        if share**count < CHANCE or (hint in _RARE and _is_special(step, output, wrong, share)):
            yield hint


def _is_special(step: Step, output: int, wrong: Array, share: float) -> bool:
    return share < 1 or not np.isfinite(step.exact[output][wrong]).any()


def _reached(step: Step, output: int, marks: dict[int, Array]) -> Array:
    """Which elements of the output read a marked input."""
    call = step.call
    if call.operator.elementwise:
        return np.logical_or.reduce(np.broadcast_arrays(*marks.values()))
    if call.operator.access is ALONG_AXIS:
        return marks[0].any(call.attributes.axis).reshape(call.output.shape)
    # Among ones, a dye spreads to just the results that read it. Only a maximum may skip NaN.
    dye = np.nan if "nan_mode" not in call.operator.attributes else call.dtype.max
    operands = list(step.operands)
    for i, tensor in enumerate(call.inputs):
        if i in marks:
            operands[i] = tensor.dtype.store(np.where(marks[i], dye, 1))
        elif tensor.dtype.is_float:  # a bias or a pad value must not dye anything itself
            operands[i] = np.zeros_like(operands[i])
    dyed = replace(step, operands=tuple(operands)).exact[output]
    return np.isnan(dyed) | (dyed == dye)


def spatial_axes(call: Call) -> tuple[int, ...]:
    """The height and width axes of an image output, and the depth before them if it has one."""
    dims = call.operator.outputs[0].dims.split(",")
    return tuple(axis for axis, name in enumerate(dims) if name in ("OD", "OH", "OW"))


def place_hints(call: Call, wrong: Array, along: list[Array]) -> Iterator[Hint]:
    """`along` counts the wrong elements at each index of each axis."""
    count = np.count_nonzero(wrong)
    for counts in (wrong.ravel(), *along):
        tail = counts[np.argmax(counts > 0) :]
        is_dense = np.count_nonzero(tail) * 2 >= tail.size
        share = tail.size / counts.size
        if is_dense and share <= 0.5 and counts.size >= 8 and share**count < CHANCE:
            yield Hint.LAST_ELEMENTS
            break
    access = call.operator.access
    if access and access.interior:
        inside = wrong[np.ix_(*access.interior(call))]
        if inside.size and not inside.any() and (1 - inside.size / wrong.size) ** count < CHANCE:
            yield Hint.BORDER
