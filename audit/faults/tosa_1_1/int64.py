"""Faults in int64: pairs of 32-bit words that are joined wrongly, and trips through fp64."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_inputs,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import COMPARISONS, EXTREMES, LAYOUT, SHIFTS
from tosavec.verify.variants.record import gives, right

_WIDE = [I64]
_LOW = (1 << 32) - 1


def _via_fp64(call: Call, values: Array) -> Array:
    return np.clip(np.asarray(values, np.float64), -(2.0**63), 2.0**63 - 1024).astype(np.int64)


def _by_words(compute: Callable[..., Array], *operands: Array) -> Array:
    """The high words and the low words, each on their own."""
    high, low = compute(*(x >> 32 for x in operands)), compute(*(x & _LOW for x in operands))
    return (high << 32) | (low & _LOW)


def _signed_low(values: Array) -> Array:
    """In the order that a signed comparison of the low words gives."""
    return values ^ (1 << 31)


on_result("int64_result_through_fp64", Kind.THROUGH_FLOAT, "ADD SUB MUL ABS NEGATE", _WIDE).does(
    "The result passes through a double.", _via_fp64
)
on_inputs("int64_compared_in_fp64", Kind.THROUGH_FLOAT, COMPARISONS, _WIDE).does(
    "Both operands become doubles.", _via_fp64
)
on_input("int64_search_in_fp64", Kind.THROUGH_FLOAT, f"ARGMAX ARGMIN {EXTREMES}", _WIDE).does(
    "The values become doubles.", _via_fp64
)
on_result("int64_moves_keep_32_bits", Kind.ACCUMULATOR, f"{LAYOUT} SELECT IDENTITY", _WIDE).does(
    "int64 is stored as int32.", changes.through(I32)
)
on_result("int64_constants_through_json", Kind.THROUGH_FLOAT, "CONST", _WIDE).does(
    "A constant is parsed as a double.", _via_fp64
)
on_result("int64_bitwise_keeps_48_bits", Kind.ACCUMULATOR, "BITWISE_OR BITWISE_NOT", _WIDE).does(
    "It runs on the 48-bit datapath.", changes.wrap_at(48)
)
instead("int64_add_loses_carry", Kind.ACCUMULATOR, "ADD", _WIDE).does(
    "No carry passes from the low word to the high one.", lambda c, a, b: _by_words(np.add, a, b)
)
instead("int64_broadcast_sub_loses_borrow", Kind.ACCUMULATOR, "SUB", _WIDE).does(
    "The kernel for a scalar second operand has no borrow between the words.",
    lambda call, a, b: _by_words(np.subtract, a, b),
    only_if=lambda call: call.inputs[1].size == 1 < call.output.size,
)
instead("int64_negate_loses_carry", Kind.ACCUMULATOR, "NEGATE", _WIDE).does(
    "The high word is only inverted, which is wrong where the low one is zero.",
    lambda call, x, *_: (~(x >> 32) << 32) | (-x & _LOW),
)
instead("int64_abs_by_low_sign", Kind.SIGNEDNESS, "ABS", _WIDE).does(
    "The sign is read from bit 31.", lambda call, x: np.where(x >> 31 & 1, -x, x)
)
instead("int64_mul_drops_cross_term", Kind.ACCUMULATOR, "MUL", _WIDE).does(
    "The first operand's high word is not multiplied.", lambda call, a, b, _: (a & _LOW) * b
)
instead("int64_small_mul_in_32_bits", Kind.ACCUMULATOR, "MUL", _WIDE).does(
    "Where both operands fit int32, so must their product.",
    lambda call, a, b, _: I32.held(a * b),
    only_where=lambda call, a, b, _: (I32.held(a) == a) & (I32.held(b) == b),
)
on_inputs("int64_low_words_compared_signed", Kind.SIGNEDNESS, "GREATER GREATER_EQUAL", _WIDE).does(
    "Where the high words are equal, the low ones are compared as signed.",
    lambda call, values: _signed_low(values),
)
on_inputs("int64_equal_by_low_word", Kind.ACCUMULATOR, "EQUAL", _WIDE).does(
    "Only the low words are compared.", changes.through(I32)
)
instead("int64_extreme_by_words", Kind.ACCUMULATOR, "MAXIMUM MINIMUM", _WIDE).does(
    "Each word is the extreme of its own kind.",
    lambda call, a, b: _by_words(lambda *words: right(call, *words), a, b),
)
instead("int64_maximum_by_difference", Kind.SIGNEDNESS, "MAXIMUM", _WIDE).does(
    "The sign of a difference decides, and that may overflow.",
    lambda call, a, b: np.where(a - b >= 0, a, b),
)
instead("int64_reduction_low_words_signed", Kind.SIGNEDNESS, EXTREMES, _WIDE).does(
    "Where the high words are equal, the low ones are compared as signed.",
    lambda call, x: _signed_low(right(call, _signed_low(x))),
)
on_input("int64_reduce_max_starts_at_int32_min", Kind.INFINITY, "REDUCE_MAX", _WIDE).does(
    "The search starts from the lowest int32.", lambda call, x: np.maximum(x, I32.min)
)
instead("int64_sum_in_fp64", Kind.THROUGH_FLOAT, "REDUCE_SUM", _WIDE).does(
    "The accumulator is a double.",
    lambda call, x: _via_fp64(call, x.astype(float).sum(call.attributes.axis, keepdims=True)),
)
on_second_input("int64_shift_count_has_5_bits", Kind.SIGNEDNESS, SHIFTS, _WIDE).does(
    "The count is taken modulo 32.", changes.modulo(32)
)
on_second_input("int64_shift_by_32_does_nothing", Kind.SIGNEDNESS, SHIFTS, _WIDE).does(
    "Neither the path for counts below 32 nor that for counts above takes 32.",
    lambda call, count: np.where(count == 32, 0, count),
)
instead("int64_logical_shift_is_arithmetic", Kind.SIGNEDNESS, "LOGICAL_RIGHT_SHIFT", _WIDE).does(
    "The sign is shifted in.", lambda call, a, b: a >> b
)
instead("int64_rounding_shift_overflows", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", _WIDE).does(
    "Half a unit is added before the shift, in 64 bits.",
    lambda call, a, b: (a + ((1 << b) >> 1 & I64.max)) >> b,
    only_if=lambda call: call.attributes.round,
)
instead("int64_quotient_in_fp64", Kind.THROUGH_FLOAT, "INTDIV", _WIDE).does(
    "It divides doubles.", lambda call, a, b: _via_fp64(call, np.trunc(a / b))
)
instead("int64_division_by_power_of_two_shifts", Kind.ROUNDING, "INTDIV", _WIDE).does(
    "A divisor that is a power of two beyond 32 bits becomes a shift, which rounds down.",
    lambda call, a, b: a // b,
    only_where=lambda call, a, b: (b > _LOW) & (b & (b - 1) == 0),
)
on_input("int64_clz_through_fp64", Kind.THROUGH_FLOAT, "CLZ", _WIDE).does(
    "It reads a double's exponent, which rounding may raise.", _via_fp64
)
on_result("int64_clz_of_zero_is_32", Kind.INFINITY, "CLZ", _WIDE).does(
    "Zero gives what it does in int32.", lambda call, count: np.where(count == 64, 32, count)
)
on_result("int64_narrowing_saturates", Kind.SIGNEDNESS, "CAST", _WIDE, gives(I32)).does(
    "A cast to int32 saturates.", changes.saturate_to(I32)
)
on_input("int64_to_bool_by_low_word", Kind.ACCUMULATOR, "CAST", _WIDE, gives(BOOL)).does(
    "Only the low word is tested.", changes.through(I32)
)
instead("int64_widening_fills_with_zeros", Kind.SIGNEDNESS, "CAST", [I32], gives(I64)).does(
    "The high word is zero.", lambda call, x: unsigned(I32, x)
)


@fault(Kind.ACCUMULATOR, "PAD", _WIDE)
def int64_pad_value_has_32_bits(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The pad value passes through a 32-bit register."""
    return right(call, x, padding, I32.held(value))


@fault(Kind.SIZE, "TRANSPOSE REVERSE TILE CONCAT", _WIDE)
def int64_copy_tail_has_half_the_bytes(call: Call, *operands: Array) -> Array:
    """After the last whole vector of eight, the rest is copied as if it were int32."""
    result = np.array(right(call, *operands)).ravel()
    result[result.size - result.size % 8 // 2 :] = 0
    return result.reshape(call.output.shape)
