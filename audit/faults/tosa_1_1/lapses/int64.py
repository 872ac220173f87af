"""Faults in int64, most of them on a machine with words of 32 bits."""

import numpy as np

from tosavec.audit.faults.mistakes import by_direction, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I32, I64
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import gives, right

_WIDE = [I64]
_LOW = (1 << 32) - 1


def _is_column(call: Call) -> bool:
    """Whether the second operand, which is no scalar, is broadcast along the last axis."""
    second = call.inputs[1]
    return second.size > 1 and second.shape[-1] < call.output.shape[-1]


instead("int64_high_words_decide_equality", Kind.ACCUMULATOR, "GREATER_EQUAL", _WIDE).does(
    "The test of the high words is also >=, so the low ones are never reached.",
    lambda call, a, b: a >> 32 >= b >> 32,
)
instead("int64_to_bool_adds_the_words", Kind.ACCUMULATOR, "CAST", _WIDE, gives(BOOL)).does(
    "The two words are added, and not ORed, before the test for zero.",
    lambda call, x: ((x >> 32) + x) & _LOW != 0,
)
on_input("int64_clz_skips_a_negative_high_word", Kind.SIGNEDNESS, "CLZ", _WIDE).does(
    "The high word is counted only if it is above zero, as a signed value.",
    lambda call, x: np.where(x < 0, x & _LOW, x),
)
instead("int64_long_division_compares_strictly", Kind.ROUNDING, "INTDIV", _WIDE).does(
    "The loop for a wide dividend subtracts only a smaller divisor, so exact quotients fall short.",
    lambda call, a, b: right(call, a, b) - np.sign(a) * np.sign(b),
    only_where=lambda call, a, b: (I32.held(a) != a) & (a % b == 0),
)
on_second_input(
    "int64_column_is_broadcast_by_words",
    Kind.GEOMETRY,
    "ADD SUB MAXIMUM MINIMUM BITWISE_XOR",
    _WIDE,
).does(
    "A value for a whole row is spread by the 32-bit instruction, so both words are its low one.",
    lambda call, b: (b << 32) | (b & _LOW),
    only_if=_is_column,
)
instead("int64_mask_of_one_word_is_removed", Kind.STATE, "BITWISE_AND", _WIDE).does(
    "The test for a scalar of all ones reads only its low word.",
    lambda call, a, b: a,
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: b & _LOW == _LOW,
)
on_input("int64_index_search_starts_at_an_int32_limit", Kind.INFINITY, "ARGMAX ARGMIN", _WIDE).does(
    "Only a value that beats the limit of int32 can win.",
    lambda call, x: by_direction(call, np.maximum(x, I32.min), np.minimum(x, I32.max)),
)
on_result("int64_row_has_a_16_bit_count_of_bytes", Kind.SIZE, "SLICE PAD CONCAT", _WIDE).does(
    "Rows are split by their count of values, so one of 8,192 overflows the count of bytes.",
    lambda call, x: zero_from(x.shape[-1] % 8192, x, -1),
)


@on_result.fault(Kind.THROUGH_FLOAT, "GATHER ROW_GATHER SCATTER", _WIDE)
def int64_rows_are_copied_as_numbers(call: Call, x: Array) -> Array:
    """The generic copy reads each value into a double."""
    return x.astype(np.float64).clip(max=np.nextafter(2.0**63, 0)).astype(np.int64)


@fault(Kind.ACCUMULATOR, "MUL", _WIDE)
def int64_mul_loses_the_middle_carry(call: Call, a: Array, b: Array, _: Array) -> Array:
    """The low words are multiplied in halves, and their two middle products added in 32 bits."""
    middle = (a >> 16 & 0xFFFF) * (b & 0xFFFF) + (a & 0xFFFF) * (b >> 16 & 0xFFFF)
    return a * b - (middle >> 32 << 48)


@fault(Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", _WIDE)
def int64_crossing_bits_are_sign_extended(call: Call, a: Array, b: Array) -> Array:
    """The bits that pass into the high word are shifted down from a signed low one."""
    crossing = I32.held(a) << b & ~_LOW
    return np.where((b > 0) & (b < 32), crossing, 0) | right(call, a, b)


@fault(Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", _WIDE)
def int64_shift_rounds_the_magnitude(call: Call, a: Array, b: Array) -> Array:
    """The rounding is a library's, which sends a negative tie away from zero."""
    is_tie = (b > 0) & (a << (64 - b) % 64 == I64.min)
    return right(call, a, b) - (is_tie & (a < 0) & call.attributes.round)
