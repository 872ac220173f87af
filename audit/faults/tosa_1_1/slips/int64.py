"""Faults in int64, most of them on a machine with words of 32 bits."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import by_direction
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.support import I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import COMPARISONS, EXTREMES, SHIFTS
from tosavec.verify.variants.record import gives, right

_WIDE = [I64]
_WITH_IMMEDIATE = f"ADD SUB MUL MAXIMUM MINIMUM BITWISE_AND BITWISE_OR BITWISE_XOR {COMPARISONS}"


def _low(values: Array) -> Array:
    return unsigned(I32, np.asarray(values))


def _joined(high: Array, low: Array) -> Array:
    return (high << 32) | _low(low)


on_second_input(
    "int64_scalar_is_a_32_bit_immediate", Kind.ACCUMULATOR, _WITH_IMMEDIATE, _WIDE
).does(
    "A second operand of one value goes into the instruction, which extends its low word.",
    changes.through(I32),
    only_if=lambda call: call.inputs[1].size == 1 < call.output.size,
)
on_input("int64_narrows_through_fp64", Kind.THROUGH_FLOAT, "CAST", _WIDE, gives(I32)).does(
    "Every cast goes by way of a double, which loses the low bits of a large value.",
    lambda call, x: np.fmod(x.astype(np.float64), 2.0**32).astype(np.int64),
)
instead(
    "int64_rounding_bit_is_in_the_low_word", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", _WIDE
).does(
    "For a count above 32, the last bit shifted out is read from the wrong word.",
    lambda call, a, b: (a >> b) + (a >> (b - 1) % 32 & 1),
    only_if=lambda call: call.attributes.round,
    only_where=lambda call, a, b: b > 32,
)
instead("int64_short_division_is_signed", Kind.SIGNEDNESS, "INTDIV", _WIDE).does(
    "Where both high words are zero, the signed 32-bit divider takes the low ones.",
    lambda call, a, b: np.trunc(I32.held(a) / I32.held(b)).astype(np.int64),
    only_where=lambda call, a, b: (a | b) >> 32 == 0,
)


@fault(Kind.ROUNDING, "INTDIV", _WIDE)
def int64_quotient_estimate_is_not_corrected(call: Call, a: Array, b: Array) -> Array:
    """A wide divisor is cut to its leading 32 bits, so the quotient may be too large."""
    dividend, divisor = (unsigned(I64, np.abs(x)) for x in (a, b))
    shift = np.frexp(divisor >> 32)[1].astype(np.uint64)
    quotient = ((dividend >> shift) // (divisor >> shift)).astype(np.int64)
    return np.where((a < 0) != (b < 0), -quotient, quotient)


@fault(Kind.SIGNEDNESS, "ADD", _WIDE)
def int64_carry_is_found_by_a_signed_test(call: Call, a: Array, b: Array) -> Array:
    """There is a carry if the low sum is below an addend, but the two are compared as signed."""
    low = _low(a) + _low(b)
    carry = I32.held(low) < I32.held(a)
    return _joined((a >> 32) + (b >> 32) + carry, low)


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", _WIDE)
def int64_sum_counts_carries_in_a_byte(call: Call, x: Array) -> Array:
    """The words are summed apart, and the count of the low ones' carries wraps at 256."""
    high, low = (word.sum(call.attributes.axis, keepdims=True) for word in (x >> 32, _low(x)))
    return _joined(high + (low >> 32) % 256, low)


@fault(Kind.SIGNEDNESS, SHIFTS, _WIDE)
def int64_shift_by_zero_merges_the_words(call: Call, a: Array, b: Array) -> Array:
    """The bits that cross between the words are shifted by 32 - count, which is taken modulo 32."""
    crossing = a << 32 if "LEFT" in call.operator.name else _low(a >> 32)
    return np.where(b == 0, a | crossing, right(call, a, b))


@on_input.fault(Kind.INFINITY, EXTREMES, _WIDE)
def int64_seed_has_an_int32_limit_in_each_word(call: Call, x: Array) -> Array:
    """The starting value is filled in by words, and so is short of int64's limit."""
    limit = np.int64(by_direction(call, I32.min, I32.max))
    return by_direction(call, np.maximum, np.minimum)(x, _joined(limit, limit))


@fault(Kind.PADDING, "PAD", _WIDE)
def int64_padding_is_filled_by_words(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The fill has a pattern of 32 bits, so both words get the value's low one."""
    return right(call, x, padding, _joined(value, value))


@on_result.fault(Kind.SIZE, "ABS NEGATE BITWISE_NOT SELECT", _WIDE)
def int64_odd_tail_stores_one_word(call: Call, result: Array) -> Array:
    """The loop for more than 64 values stores pairs, and only the low word of a last odd one."""
    result = np.array(result)
    if result.size > 64 and result.size % 2:
        result.flat[-1] = _low(result.flat[-1])
    return result
