"""Faults in int64, most of them on a machine with words of 32 bits."""

import numpy as np

from tosavec.audit.faults.mistakes import by_direction, in_bits, is_innermost, is_splat
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.support import I32, I64
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

_WIDE = [I64]
_LOW = (1 << 32) - 1


def _joined(upper: Array, lower: Array) -> Array:
    """The high word of one, and the low word of the other."""
    return (upper & ~_LOW) | (lower & _LOW)


instead("int64_minimum_has_a_negative_magnitude", Kind.SIGNEDNESS, "INTDIV", _WIDE).does(
    "Magnitudes are divided as signed values, so the lowest dividend gives the wrong sign.",
    lambda call, a, b: -right(call, a, b),
    only_where=lambda call, a, b: a == I64.min,
)
instead("int64_reciprocal_is_corrected_by_bit_31", Kind.ROUNDING, "INTDIV", _WIDE).does(
    "One divisor becomes a multiplication, whose step toward zero reads the low word's sign.",
    lambda call, a, b: right(call, a, b) - (a < 0) + (a >> 31 & 1),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: (b > 0) & (b & (b - 1) != 0),
)
instead("int64_rounding_does_not_carry", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", _WIDE).does(
    "The rounding bit is added to the low word alone.",
    lambda call, a, b: _joined(a >> b, right(call, a, b)),
)
instead(
    "int64_long_shift_clears_the_high_word", Kind.SIGNEDNESS, "ARITHMETIC_RIGHT_SHIFT", _WIDE
).does(
    "For a count of 32 or more, the high word is zero and not the sign.",
    lambda call, a, b: right(call, a, b) & _LOW,
    only_where=lambda call, a, b: b >= 32,
)
instead("int64_differences_of_words_cancel", Kind.ACCUMULATOR, "EQUAL", _WIDE).does(
    "The differences of the two words are folded into one by XOR, and not by OR.",
    lambda call, a, b: ((a ^ b) ^ (a ^ b) >> 32) & _LOW == 0,
)
instead("int64_select_mask_has_one_word", Kind.SIGNEDNESS, "SELECT", _WIDE).does(
    "True becomes a mask of 32 ones, so the high word is always the last operand's.",
    lambda call, condition, a, b: _joined(b, right(call, condition, a, b)),
)
instead("int64_padding_is_cleared_for_a_zero_word", Kind.PADDING, "PAD", _WIDE).does(
    "The test for a plain fill with zeros reads only the value's low word.",
    lambda call, x, padding, value: right(call, x, padding, np.where(value & _LOW, value, 0)),
)
on_input("int64_search_key_holds_the_index", Kind.ACCUMULATOR, "ARGMAX ARGMIN", _WIDE).does(
    "A value is shifted up by 16 bits to make room for its index, and loses its top.",
    lambda call, x: x << 16,
)
on_result("int64_reverse_swaps_the_words", Kind.GEOMETRY, "REVERSE", _WIDE).does(
    "The last axis is reversed as twice as many int32 values.",
    lambda call, x: _joined(x << 32, x >> 32),
    only_if=is_innermost,
)


@on_result.fault(Kind.STATE, "CONST", _WIDE)
def int64_splat_is_judged_by_the_low_words(call: Call, values: Array) -> Array:
    """A constant whose values differ only in their high words keeps just the first."""
    values = np.asarray(values)
    return np.full_like(values, values.flat[0]) if is_splat(I32.held(values)) else values


@on_result.fault(Kind.NAN, "TRANSPOSE TILE", _WIDE)
def int64_is_moved_as_a_double(call: Call, x: Array) -> Array:
    """A floating-point load quietens the bits of a signalling NaN."""
    return np.where(np.isnan(np.asarray(x).view(np.float64)), x | 1 << 51, x)


@fault(Kind.SIGNEDNESS, "MUL", _WIDE)
def int64_low_words_are_multiplied_as_signed(call: Call, a: Array, b: Array, _: Array) -> Array:
    """The widening multiplication of the low words is the signed one."""
    cross_terms = (a >> 32) * b + a * (b >> 32)
    return I32.held(a) * I32.held(b) + (cross_terms << 32)


@fault(Kind.THROUGH_FLOAT, "MAXIMUM MINIMUM", _WIDE)
def int64_extreme_is_chosen_in_fp64(call: Call, a: Array, b: Array) -> Array:
    """Doubles are compared, and where those are equal the first operand wins."""
    beats = by_direction(call, np.greater, np.less)
    return np.where(beats(b.astype(np.float64), a.astype(np.float64)), b, a)


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", _WIDE)
def int64_partial_sums_have_48_bits(call: Call, x: Array) -> Array:
    """An axis of more than 256 is summed in parts, which wait in the int48 accumulators."""
    axis = call.attributes.axis
    parts = np.add.reduceat(x, np.arange(0, x.shape[axis], 256), axis)
    return parts if parts.shape[axis] == 1 else in_bits(48, parts).sum(axis, keepdims=True)
