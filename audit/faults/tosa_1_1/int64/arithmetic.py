"""Faults in the sums, products, quotients and signs of int64."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result, on_second_input
from tosavec.audit.faults.tosa_1_1.int64.words import (
    LOW,
    WIDE,
    by_words,
    from_words,
    low_word,
    spliced,
    via_fp64,
)
from tosavec.operators import Call
from tosavec.operators.support import I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import COMPARISONS
from tosavec.verify.variants.record import right

_WITH_IMMEDIATE = f"ADD SUB MUL MAXIMUM MINIMUM BITWISE_AND BITWISE_OR BITWISE_XOR {COMPARISONS}"


def _is_column(call: Call) -> bool:
    """Whether the second operand, which is no scalar, is broadcast along the last axis."""
    second = call.inputs[1]
    return second.size > 1 and second.shape[-1] < call.output.shape[-1]


on_second_input("int64_scalar_is_a_32_bit_immediate", Kind.ACCUMULATOR, _WITH_IMMEDIATE, WIDE).does(
    "A second operand of one value goes into the instruction, which extends its low word.",
    changes.through(I32),
    only_if=lambda call: call.inputs[1].size == 1 < call.output.size,
)
on_second_input(
    "int64_column_is_broadcast_by_words", Kind.GEOMETRY, "ADD SUB MAXIMUM MINIMUM BITWISE_XOR", WIDE
).does(
    "A value for a whole row is spread by the 32-bit instruction, so both words are its low one.",
    lambda call, b: from_words(b, b),
    only_if=_is_column,
)


@on_result.fault(Kind.SIZE, "ABS NEGATE BITWISE_NOT SELECT", WIDE)
def int64_odd_tail_stores_one_word(call: Call, result: Array) -> Array:
    """The loop for more than 64 values stores pairs, and only the low word of a last odd one."""
    result = np.array(result)
    if result.size > 64 and result.size % 2:
        result.flat[-1] = low_word(result.flat[-1])
    return result


on_result("int64_result_through_fp64", Kind.THROUGH_FLOAT, "ADD SUB MUL ABS NEGATE", WIDE).does(
    "The result passes through a double.", via_fp64
)
instead("int64_abs_negates_each_word", Kind.ACCUMULATOR, "ABS", WIDE).does(
    "The two words of a negative value are negated apart, with no borrow.",
    lambda call, x: np.where(x < 0, -(x >> 32) << 32 | -x & LOW, x),
)
instead("int64_abs_by_low_sign", Kind.SIGNEDNESS, "ABS", WIDE).does(
    "The sign is read from bit 31.", lambda call, x: np.where(x >> 31 & 1, -x, x)
)
instead("int64_add_loses_carry", Kind.ACCUMULATOR, "ADD", WIDE).does(
    "No carry passes from the low word to the high one.", lambda c, a, b: by_words(np.add, a, b)
)


@fault(Kind.SIGNEDNESS, "ADD", WIDE)
def int64_carry_is_found_by_a_signed_test(call: Call, a: Array, b: Array) -> Array:
    """There is a carry if the low sum is below an addend, but the two are compared as signed."""
    low = low_word(a) + low_word(b)
    carry = I32.held(low) < I32.held(a)
    return from_words((a >> 32) + (b >> 32) + carry, low)


instead("int64_quotient_has_one_word", Kind.ACCUMULATOR, "INTDIV", WIDE).does(
    "A divisor that fits int32 goes to the instruction for 64 bits by 32, which gives 32.",
    lambda call, a, b: I32.held(right(call, a, b)),
    only_where=lambda call, a, b: I32.held(b) == b,
)
instead("int64_division_by_power_of_two_shifts", Kind.ROUNDING, "INTDIV", WIDE).does(
    "A divisor that is a power of two beyond 32 bits becomes a shift, which rounds down.",
    lambda call, a, b: a // b,
    only_where=lambda call, a, b: (b > LOW) & (b & (b - 1) == 0),
)
instead("int64_long_division_compares_strictly", Kind.ROUNDING, "INTDIV", WIDE).does(
    "The loop for a wide dividend subtracts only a smaller divisor, so exact quotients fall short.",
    lambda call, a, b: right(call, a, b) - np.sign(a) * np.sign(b),
    only_where=lambda call, a, b: (I32.held(a) != a) & (a % b == 0),
)
instead("int64_reciprocal_is_corrected_by_bit_31", Kind.ROUNDING, "INTDIV", WIDE).does(
    "One divisor becomes a multiplication, whose step toward zero reads the low word's sign.",
    lambda call, a, b: right(call, a, b) - (a < 0) + (a >> 31 & 1),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: (b > 0) & (b & (b - 1) != 0),
)


@fault(Kind.ROUNDING, "INTDIV", WIDE)
def int64_quotient_estimate_is_not_corrected(call: Call, a: Array, b: Array) -> Array:
    """A wide divisor is cut to its leading 32 bits, so the quotient may be too large."""
    dividend, divisor = (unsigned(I64, np.abs(x)) for x in (a, b))
    shift = np.frexp(divisor >> 32)[1].astype(np.uint64)
    quotient = ((dividend >> shift) // (divisor >> shift)).astype(np.int64)
    return np.where((a < 0) != (b < 0), -quotient, quotient)


instead("int64_minimum_has_a_negative_magnitude", Kind.SIGNEDNESS, "INTDIV", WIDE).does(
    "Magnitudes are divided as signed values, so the lowest dividend gives the wrong sign.",
    lambda call, a, b: -right(call, a, b),
    only_where=lambda call, a, b: a == I64.min,
)
instead("int64_short_division_is_signed", Kind.SIGNEDNESS, "INTDIV", WIDE).does(
    "Where both high words are zero, the signed 32-bit divider takes the low ones.",
    lambda call, a, b: np.trunc(I32.held(a) / I32.held(b)).astype(np.int64),
    only_where=lambda call, a, b: (a | b) >> 32 == 0,
)
instead("int64_quotient_in_fp64", Kind.THROUGH_FLOAT, "INTDIV", WIDE).does(
    "It divides doubles.", lambda call, a, b: via_fp64(call, np.trunc(a / b))
)
instead("int64_mul_drops_cross_term", Kind.ACCUMULATOR, "MUL", WIDE).does(
    "The first operand's high word is not multiplied.", lambda call, a, b, _: (a & LOW) * b
)
instead("int64_small_mul_in_32_bits", Kind.ACCUMULATOR, "MUL", WIDE).does(
    "Where both operands fit int32, so must their product.",
    lambda call, a, b, _: I32.held(a * b),
    only_where=lambda call, a, b, _: (I32.held(a) == a) & (I32.held(b) == b),
)


@fault(Kind.ACCUMULATOR, "MUL", WIDE)
def int64_mul_loses_the_middle_carry(call: Call, a: Array, b: Array, _: Array) -> Array:
    """The low words are multiplied in halves, and their two middle products added in 32 bits."""
    middle = (a >> 16 & 0xFFFF) * (b & 0xFFFF) + (a & 0xFFFF) * (b >> 16 & 0xFFFF)
    return a * b - (middle >> 32 << 48)


@fault(Kind.SIGNEDNESS, "MUL", WIDE)
def int64_low_words_are_multiplied_as_signed(call: Call, a: Array, b: Array, _: Array) -> Array:
    """The widening multiplication of the low words is the signed one."""
    cross_terms = (a >> 32) * b + a * (b >> 32)
    return I32.held(a) * I32.held(b) + (cross_terms << 32)


instead("int64_factor_with_a_low_word_of_one_is_removed", Kind.STATE, "MUL", WIDE).does(
    "The test for a scalar 1 reads only its low word.",
    lambda call, a, b, shift: a,
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b, shift: b & LOW == 1,
)
instead("int64_negate_loses_carry", Kind.ACCUMULATOR, "NEGATE", WIDE).does(
    "The high word is only inverted, which is wrong where the low one is zero.",
    lambda call, x, *_: (~(x >> 32) << 32) | (-x & LOW),
)
instead("int64_broadcast_sub_loses_borrow", Kind.ACCUMULATOR, "SUB", WIDE).does(
    "The kernel for a scalar second operand has no borrow between the words.",
    lambda call, a, b: by_words(np.subtract, a, b),
    only_if=lambda call: call.inputs[1].size == 1 < call.output.size,
)
instead("int64_equal_low_words_borrow", Kind.ACCUMULATOR, "SUB", WIDE).does(
    "There is a borrow unless the first low word is above the second.",
    lambda call, a, b: a - b - (1 << 32),
    only_where=lambda call, a, b: a & LOW == b & LOW,
)


@fault(Kind.ACCUMULATOR, "ADD", WIDE)
def int64_carry_passes_only_one_limb(call: Call, a: Array, b: Array) -> Array:
    """Four limbs of 16 bits are added at once, and then their carries, which make no new ones."""
    total: Array = 0
    carry: Array = 0
    for shift in range(0, 64, 16):
        limb = (a >> shift & 0xFFFF) + (b >> shift & 0xFFFF)
        total, carry = total | (limb + carry & 0xFFFF) << shift, limb >> 16
    return total


instead("int64_bias_toward_zero_does_not_carry", Kind.ROUNDING, "INTDIV", WIDE).does(
    "Before the shift for a power of two, only a negative dividend's low word gets the bias.",
    lambda call, a, b: spliced(a, a + b - 1) // b,
    only_where=lambda call, a, b: (a < 0) & (b > 0) & (b <= LOW) & (b & (b - 1) == 0),
)


@fault(Kind.SIGNEDNESS, "MUL", WIDE)
def int64_mul_saturates(call: Call, a: Array, b: Array, _: Array) -> Array:
    """A product that overflows is clipped, where it should keep its low 64 bits."""
    exact = np.asarray(I64.unbounded(a) * I64.unbounded(b), object)
    return np.asarray(exact.clip(int(I64.min), int(I64.max)), np.int64)


instead("int64_scalar_minuend_changes_sides", Kind.GEOMETRY, "SUB", WIDE).does(
    "Only the second operand can be a scalar, so the two are exchanged as they are for ADD.",
    lambda call, a, b: b - a,
    only_if=lambda call: call.inputs[0].size == 1 < call.output.size,
)
instead("int64_subtrahend_is_negated_without_a_carry", Kind.ACCUMULATOR, "SUB", WIDE).does(
    "It adds the complement, whose 1 goes into the low word alone and is lost if that was zero.",
    lambda call, a, b: a + spliced(~b, -b),
)


@fault(Kind.STATE, "ADD", WIDE)
def int64_carry_enters_the_next_value(call: Call, a: Array, b: Array) -> Array:
    """A vector of two values is one chain of words, which is not cut between them."""
    sums = np.ravel(a + b)
    addends = np.broadcast_to(a, call.output.shape).ravel()
    carries = unsigned(I64, sums) < unsigned(I64, addends)
    sums[1::2] += carries[:-1:2]
    return sums.reshape(call.output.shape)


instead("int64_divisor_has_the_sign_of_its_low_word", Kind.SIGNEDNESS, "INTDIV", WIDE).does(
    "The magnitudes are divided, and the divisor's share of the sign is read from bit 31.",
    lambda call, a, b: -right(call, a, b),
    only_where=lambda call, a, b: (I32.held(b) < 0) != (b < 0),
)
instead("int64_equal_high_words_divide_to_zero", Kind.ROUNDING, "INTDIV", WIDE).does(
    "For a wide divisor, the early exit for a smaller dividend compares only the high words.",
    lambda call, a, b: np.zeros(call.output.shape, np.int64),
    only_where=lambda call, a, b: (np.abs(a) >> 32 == np.abs(b) >> 32) & (np.abs(b) > LOW),
)
instead("int64_factor_with_one_low_bit_is_a_shift", Kind.STATE, "MUL", WIDE).does(
    "The test for a scalar power of two counts the bits of its low word, and ignores the other.",
    lambda call, a, b, _: a * low_word(b),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b, _: (low_word(b) > 1) & (low_word(b & (b - 1)) == 0),
)
instead("int64_factors_have_52_bits", Kind.ACCUMULATOR, "MUL", WIDE).does(
    "The wide multiplier is that of the fractions of doubles, and reads 52 bits of each factor.",
    lambda call, a, b, _: in_bits(52, a) * in_bits(52, b),
)
instead("int64_low_word_is_negated_with_saturation", Kind.SIGNEDNESS, "ABS NEGATE", WIDE).does(
    "The 32-bit negation saturates, so a low word of 0x80000000 comes out 1 short.",
    lambda call, x, *_: -x - 1,
    only_where=lambda call, x, *rest: (low_word(x) == 1 << 31) & (right(call, x, *rest) != x),
)
instead("int64_carry_needs_both_top_bits", Kind.ACCUMULATOR, "ADD", WIDE).does(
    "The carry is the AND of the low words' top bits, which misses one that comes from below.",
    lambda call, a, b: by_words(np.add, a, b) + (((a & b) >> 31 & 1) << 32),
)
instead("int64_narrow_tensors_are_added_as_int32", Kind.ACCUMULATOR, "ADD SUB", WIDE).does(
    "If all values of both operands fit int32, the node is narrowed, with no bit to spare.",
    lambda call, a, b: I32.held(right(call, a, b)),
    only_where=lambda call, a, b: np.all(I32.held(a) == a) and np.all(I32.held(b) == b),
)
instead("int64_square_has_one_cross_term", Kind.STATE, "MUL", WIDE).does(
    "Equal operands go to a kernel for squares, which does not double the high word times the low.",
    lambda call, a, b, _: a * low_word(a),
    only_where=lambda call, a, b, _: np.array_equal(a, b),
)
instead("int64_division_drops_the_high_remainder", Kind.ACCUMULATOR, "INTDIV", WIDE).does(
    "A divisor of 16 bits divides each word in turn, and the first remainder is not passed on.",
    lambda call, a, b: (
        np.sign(a) * np.sign(b) * by_words(lambda word: word // np.abs(b), np.abs(a))
    ),
    only_where=lambda call, a, b: (b > -(1 << 16)) & (b < 1 << 16) & (a != I64.min),
)
instead("int64_add_small_immediate_drops_carry", Kind.ACCUMULATOR, "ADD", WIDE).does(
    "A single addend of 0 to 65,535 is an immediate, which is added to the low word alone.",
    lambda call, a, b: spliced(a, a + b),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: b >> 16 == 0,
)
