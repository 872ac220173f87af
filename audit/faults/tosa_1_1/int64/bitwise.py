"""Faults in the shifts, the bitwise operators and CLZ of int64."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.int64.words import (
    LOW,
    WIDE,
    from_words,
    low_word,
    spliced,
    via_fp64,
)
from tosavec.operators import Call
from tosavec.operators.support import I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import SHIFTS
from tosavec.verify.variants.record import right

on_second_input("int64_shift_by_32_does_nothing", Kind.SIGNEDNESS, SHIFTS, WIDE).does(
    "Neither the path for counts below 32 nor that for counts above takes 32.",
    lambda call, count: np.where(count == 32, 0, count),
)
on_second_input("int64_shift_count_has_5_bits", Kind.SIGNEDNESS, SHIFTS, WIDE).does(
    "The count is taken modulo 32.", changes.modulo(32)
)


@fault(Kind.SIGNEDNESS, SHIFTS, WIDE)
def int64_shift_by_zero_merges_the_words(call: Call, a: Array, b: Array) -> Array:
    """The bits that cross between the words are shifted by 32 - count, which is taken modulo 32."""
    crossing = a << 32 if "LEFT" in call.operator.name else low_word(a >> 32)
    return np.where(b == 0, a | crossing, right(call, a, b))


instead(
    "int64_rounding_bit_is_in_the_low_word", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", WIDE
).does(
    "For a count above 32, the last bit shifted out is read from the wrong word.",
    lambda call, a, b: (a >> b) + (a >> (b - 1) % 32 & 1),
    only_if=lambda call: call.attributes.round,
    only_where=lambda call, a, b: b > 32,
)
instead("int64_rounding_does_not_carry", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", WIDE).does(
    "The rounding bit is added to the low word alone.",
    lambda call, a, b: spliced(a >> b, right(call, a, b)),
)
instead("int64_rounding_shift_overflows", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", WIDE).does(
    "Half a unit is added before the shift, in 64 bits.",
    lambda call, a, b: (a + ((1 << b) >> 1 & I64.max)) >> b,
    only_if=lambda call: call.attributes.round,
)


@fault(Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", WIDE)
def int64_shift_rounds_the_magnitude(call: Call, a: Array, b: Array) -> Array:
    """The rounding is a library's, which sends a negative tie away from zero."""
    is_tie = (b > 0) & (a << (64 - b) % 64 == I64.min)
    return right(call, a, b) - (is_tie & (a < 0) & call.attributes.round)


instead(
    "int64_long_shift_clears_the_high_word", Kind.SIGNEDNESS, "ARITHMETIC_RIGHT_SHIFT", WIDE
).does(
    "For a count of 32 or more, the high word is zero and not the sign.",
    lambda call, a, b: right(call, a, b) & LOW,
    only_where=lambda call, a, b: b >= 32,
)


@fault(Kind.SIGNEDNESS, "ARITHMETIC_RIGHT_SHIFT", WIDE)
def int64_low_word_is_shifted_with_its_sign(call: Call, a: Array, b: Array) -> Array:
    """Both words take the arithmetic shift, so bit 31 covers the bits that cross from above."""
    copies = (I32.held(a) >> b ^ (a & LOW) >> b) & LOW
    return right(call, a, b) | np.where(b < 32, copies, 0)


instead("int64_mask_of_one_word_is_removed", Kind.STATE, "BITWISE_AND", WIDE).does(
    "The test for a scalar of all ones reads only its low word.",
    lambda call, a, b: a,
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: b & LOW == LOW,
)
on_result("int64_bitwise_keeps_48_bits", Kind.ACCUMULATOR, "BITWISE_OR BITWISE_NOT", WIDE).does(
    "It runs on the 48-bit datapath.", changes.wrap_at(48)
)
instead("int64_clz_adds_both_counts", Kind.ACCUMULATOR, "CLZ", WIDE).does(
    "The low word's count is added even where the high word is not zero.",
    lambda call, x: right(call, x >> 32 & LOW) + right(call, x & LOW) - 64,
)
on_input("int64_clz_skips_a_negative_high_word", Kind.SIGNEDNESS, "CLZ", WIDE).does(
    "The high word is counted only if it is above zero, as a signed value.",
    lambda call, x: np.where(x < 0, x & LOW, x),
)
on_result("int64_clz_of_zero_is_32", Kind.INFINITY, "CLZ", WIDE).does(
    "Zero gives what it does in int32.", lambda call, count: np.where(count == 64, 32, count)
)
on_input("int64_clz_through_fp64", Kind.THROUGH_FLOAT, "CLZ", WIDE).does(
    "It reads a double's exponent, which rounding may raise.", via_fp64
)


@fault(Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", WIDE)
def int64_crossing_bits_are_sign_extended(call: Call, a: Array, b: Array) -> Array:
    """The bits that pass into the high word are shifted down from a signed low one."""
    crossing = I32.held(a) << b & ~LOW
    return np.where((b > 0) & (b < 32), crossing, 0) | right(call, a, b)


instead("int64_logical_shift_is_arithmetic", Kind.SIGNEDNESS, "LOGICAL_RIGHT_SHIFT", WIDE).does(
    "The sign is shifted in.", lambda call, a, b: a >> b
)


@fault(Kind.THROUGH_FLOAT, "LOGICAL_RIGHT_SHIFT", WIDE)
def int64_logical_shift_divides_doubles(call: Call, a: Array, b: Array) -> Array:
    """With shifts for 32 bits alone, it takes the floor of a double over a power of two."""
    quotients = np.floor(unsigned(I64, a).astype(np.float64) / 2.0**b)
    return np.asarray(quotients.clip(max=np.nextafter(2.0**64, 0))).astype(np.uint64).view(np.int64)


instead(
    "int64_short_right_shift_keeps_the_words_apart", Kind.ACCUMULATOR, "LOGICAL_RIGHT_SHIFT", WIDE
).does(
    "The kernel for one count below 32 shifts 32-bit lanes, so no bits cross into the low word.",
    lambda call, a, b: spliced(right(call, a, b), low_word(a) >> b),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: b < 32,
)
instead(
    "int64_shift_by_zero_rounds_by_the_sign", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT", WIDE
).does(
    "The rounding bit's place is the count less 1, modulo 64, which for 0 is the sign.",
    lambda call, a, b: a + (a < 0),
    only_if=lambda call: call.attributes.round,
    only_where=lambda call, a, b: b == 0,
)
instead("int64_long_left_shift_keeps_the_low_word", Kind.STATE, "LOGICAL_LEFT_SHIFT", WIDE).does(
    "For a count of 32 or more, the low word moves up and is not cleared.",
    lambda call, a, b: spliced(right(call, a, b), a),
    only_where=lambda call, a, b: b >= 32,
)
on_second_input("int64_shift_count_ends_at_62", Kind.SIGNEDNESS, SHIFTS, WIDE).does(
    "It runs on the shifter of RESCALE, whose count saturates at 62.",
    lambda call, count: np.minimum(count, 62),
)
instead(
    "int64_left_shift_multiplies_by_an_int32", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", WIDE
).does(
    "A count below 32 becomes the factor 1 << count, which for 31 is negative.",
    lambda call, a, b: a * I32.held(1 << b),
    only_where=lambda call, a, b: b < 32,
)


@on_second_input.fault(Kind.GEOMETRY, SHIFTS, WIDE)
def int64_pair_is_shifted_by_one_count(call: Call, counts: Array) -> Array:
    """The instruction for a vector of two values reads only the first one's count."""
    spread = np.broadcast_to(counts, call.output.shape)
    return spread.take(np.arange(spread.size) & ~1).reshape(spread.shape)


instead("int64_clz_forgets_the_empty_high_word", Kind.ACCUMULATOR, "CLZ", WIDE).does(
    "Where only the low word has bits, its count lacks the 32 zeros above it.",
    lambda call, x: right(call, x) - 32,
    only_where=lambda call, x: (x > 0) & (x <= LOW),
)
instead("scalar_shift_by_word_keeps_low", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", WIDE).does(
    "One count of 32 becomes a move of the low word, which is not cleared.",
    lambda call, a, b: from_words(a, a),
    only_if=lambda call: call.inputs[1].size == 1,
    only_where=lambda call, a, b: b == 32,
)
instead("byte_shift_fills_with_sign", Kind.SIGNEDNESS, "LOGICAL_RIGHT_SHIFT", WIDE).does(
    "One count of whole bytes becomes a narrower load, which extends the sign.",
    lambda call, a, b: a >> b,
    only_if=lambda call: call.inputs[1].size == 1 < call.output.size,
    only_where=lambda call, a, b: b % 8 == 0,
)
instead("uniform_shift_by_32_is_a_shuffle", Kind.SIGNEDNESS, "ARITHMETIC_RIGHT_SHIFT", WIDE).does(
    "For eight or more values, one count of 32 becomes a shuffle of words, which fills with zeros.",
    lambda call, a, b: low_word(a >> 32),
    only_if=lambda call: call.inputs[1].size == 1 and call.output.size >= 8,
    only_where=lambda call, a, b: b == 32,
)
instead("shifted_one_is_an_int", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", WIDE).does(
    "A splat of 1 that is shifted left becomes a single bit, which is set in an int32.",
    lambda call, a, b: I32.held(a << b % 32),
    only_where=lambda call, a, b: np.all(a == 1),
)
