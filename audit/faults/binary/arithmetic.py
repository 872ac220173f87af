"""Faults of ADD, SUB, INTDIV and POW, and those that several arithmetic operators share."""

import math
from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import (
    amending,
    on_input,
    on_inputs,
    on_result,
    on_second_input,
    replacing,
)
from tosavec.audit.faults.mistakes import in_bits, is_splat, saturated, through_fp32
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I16, I32
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import COMPARISONS, FLOATS
from tosavec.verify.variants.record import right, rounded

_FLOAT_UNIT = f"ADD SUB MUL MAXIMUM MINIMUM {COMPARISONS}"
_FP32_UNIT = f"ADD SUB MUL POW MAXIMUM MINIMUM {COMPARISONS}"


@Builder
def aligning(align: Callable[[Array, Array], Array], call: Call, a: Array, b: Array) -> Array:
    """The step takes each operand of the adder, and the value of the larger one's last place."""
    last_place = call.dtype.spacing(np.fmax(np.abs(a), np.abs(b)))
    return right(call, align(a, last_place), align(b, last_place))


aligning("adder_has_no_guard_bits", Kind.ROUNDING, "ADD SUB", FLOATS).does(
    "Aligning the smaller operand drops the bits that it shifts out.",
    lambda x, last_place: np.trunc(x / last_place) * last_place,
)
aligning("adder_drops_far_operand_one_place_early", Kind.ROUNDING, "ADD SUB", FLOATS).does(
    "An operand below half a unit of the other is dropped, though a power of two may step down.",
    lambda x, last_place: np.where(np.abs(x) < last_place / 2, x * 0, x),
)
on_second_input("single_operand_immediate_in_24_bits", Kind.ACCUMULATOR, "ADD SUB MUL", [I32]).does(
    "A second operand of one element is encoded as a 24-bit immediate.",
    lambda call, b: in_bits(24, b) if b.size == 1 else b,
)
on_inputs("fp32_operands_keep_10_bits", Kind.ACCUMULATOR, _FP32_UNIT, [F32]).does(
    "Operands are cut to the 10 fraction bits of a tensor core's format.", changes.drop_low_bits(13)
)
on_inputs("bf16_operands_through_fp16", Kind.ACCUMULATOR, _FLOAT_UNIT, [BF16]).does(
    "bf16 runs on the fp16 unit, which lacks its range.", changes.through(F16)
)
on_inputs("subnormal_has_hidden_bit", Kind.ZERO, "ADD SUB MUL", FLOATS).does(
    "A subnormal operand is decoded like a normal one, with a leading one.",
    lambda call, x: changes.add_hidden_bit(call, changes.drop_zero_sign(call, x)),
)
on_inputs("infinity_tested_before_nan", Kind.NAN, "ADD SUB MUL", FLOATS).does(
    "An infinite operand decides the result, even beside a NaN.",
    changes.nan_to(1),
    only_where=lambda call, a, b, *shift: np.isinf(a) | np.isinf(b),
)
on_result("overflow_saturates", Kind.INFINITY, "ADD SUB MUL", FLOATS).does(
    "A finite result beyond the range becomes the largest finite value.",
    lambda call, result: np.where(np.isfinite(result), saturated(call.dtype, result), result),
)
on_result("arithmetic_rounds_toward_zero", Kind.ROUNDING, "ADD SUB MUL", FLOATS).does(
    "The result is truncated, not rounded to nearest.",
    lambda call, y: call.dtype.round(y, np.trunc),
)
on_result("rounding_carry_misses_exponent", Kind.ROUNDING, "ADD SUB MUL", FLOATS).does(
    "A normal result that rounds up to a power of two keeps its old exponent, and so is halved.",
    changes.lose_rounding_carry,
)
on_result("int32_minimum_saturated_away", Kind.SIGNEDNESS, "ADD SUB MUL MINIMUM", [I32]).does(
    "Saturation is symmetric, so the result is never the minimum integer.",
    lambda call, y: np.maximum(rounded(I32, y), -I32.max),
)
on_result("int32_maximum_taken_as_overflow", Kind.SIGNEDNESS, "ADD SUB INTDIV", [I32]).does(
    "The range test is c < maximum, so saturation stops one below the largest integer.",
    lambda call, y: np.minimum(y, I32.max - 1),
)

replacing("opposite_infinities_cancel", Kind.INFINITY, "ADD SUB", FLOATS).does(
    "Infinity minus infinity is zero, not NaN.",
    lambda call, a, b: (np.isinf(a) & np.isinf(b) & np.isnan(right(call, a, b)), 0),
)
replacing("sub_of_equal_operands_folded", Kind.STATE, "SUB", FLOATS).does(
    "x - x is folded to zero, though x holds an infinity or a NaN.",
    lambda call, a, b: (np.array_equal(a, b, equal_nan=True), 0),
)
instead("sub_adds_saturated_negation", Kind.SIGNEDNESS, "SUB", [I32]).does(
    "a - b is a + (-b), and the negation of the minimum integer saturates.",
    lambda call, a, b: a + saturated(I32, -b),
)

replacing("intdiv_by_minimum_is_zero", Kind.SIGNEDNESS, "INTDIV").does(
    "The minimum integer, which has no magnitude, is taken to exceed every dividend.",
    lambda call, a, b: (b == I32.min, 0),
)
replacing("intdiv_overflow_guard_tests_divisor_alone", Kind.SIGNEDNESS, "INTDIV").does(
    "The guard that returns the minimum for minimum / -1 returns any dividend over -1.",
    lambda call, a, b: (b == -1, a),
)
replacing("intdiv_early_exit_takes_equal_magnitudes", Kind.STATE, "INTDIV").does(
    "The shortcut to zero for a small dividend tests |a| <= |b|, where it needs <.",
    lambda call, a, b: (np.abs(a) == np.abs(b), 0),
)
replacing("intdiv_short_path_wraps", Kind.ACCUMULATOR, "INTDIV").does(
    "Operands that fit 16 bits go to a 16-bit divider, where -32768 / -1 wraps.",
    lambda call, a, b: ((a == I16.min) & (b == -1), a),
)
instead("intdiv_sign_from_wrapping_product", Kind.ACCUMULATOR, "INTDIV").does(
    "Magnitudes are divided, and the sign is that of the operands' 32-bit product.",
    lambda call, a, b: np.abs(right(call, a, b)) * np.where(rounded(I32, a * b) < 0, -1, 1),
)
instead("intdiv_floors", Kind.ROUNDING, "INTDIV").does(
    "The quotient rounds down, not toward zero.", lambda call, a, b: a // b
)
instead("intdiv_corrects_exact_quotients", Kind.ROUNDING, "INTDIV").does(
    "A floor division adds one for unlike signs, even with no remainder.",
    lambda call, a, b: np.where(a * b < 0, a // b + 1, a // b),
)
instead("intdiv_is_euclidean", Kind.ROUNDING, "INTDIV").does(
    "The quotient is the one that leaves no negative remainder.",
    lambda call, a, b: np.sign(b) * (a // np.abs(b)),
)
instead("intdiv_rounds_to_16_places_first", Kind.ROUNDING, "INTDIV").does(
    "The quotient is rounded to 16 fraction bits, which may carry, before they are dropped.",
    lambda call, a, b: np.trunc(np.rint(a / b * 2**16) / 2**16).astype(np.int64),
)
instead("intdiv_magnitude_of_minimum", Kind.SIGNEDNESS, "INTDIV").does(
    "Magnitudes are divided, and that of the minimum integer saturates.",
    lambda call, a, b: np.sign(a * b) * (saturated(I32, np.abs(a)) // saturated(I32, np.abs(b))),
)
instead("intdiv_divisor_zero_extended", Kind.SIGNEDNESS, "INTDIV").does(
    "The divisor is widened as unsigned, so a negative one is huge.",
    lambda call, a, b: np.sign(a) * (np.abs(a) // unsigned(I32, b)),
)
instead("intdiv_through_fp32", Kind.THROUGH_FLOAT, "INTDIV").does(
    "The quotient is an fp32 division, truncated.",
    lambda call, a, b: saturated(I32, through_fp32(through_fp32(a) / through_fp32(b))),
)
instead("intdiv_by_fp64_reciprocal", Kind.THROUGH_FLOAT, "INTDIV").does(
    "Multiplying by an fp64 reciprocal leaves some exact quotients one short.",
    lambda call, a, b: (a * (1 / b)).astype(np.int64),
)
instead("intdiv_by_power_of_two_shifts", Kind.STATE, "INTDIV").does(
    "A divisor that is one power of two throughout becomes an arithmetic shift.",
    lambda call, a, b: a // b,
    only_where=lambda call, a, b: is_splat(b) and b.flat[0] > 0 and b.item(0).bit_count() == 1,
)
instead("intdiv_magic_number_too_short", Kind.ACCUMULATOR, "INTDIV").does(
    "A single divisor becomes a 32-bit reciprocal, which is one over for some large dividends.",
    lambda call, a, b: np.sign(a * b) * (np.abs(a) * math.ceil(2**32 / abs(b.item())) >> 32),
    only_where=lambda call, a, b: b.size == 1 and abs(b.item()) >= 2,
)

on_input("pow_base_floored", Kind.APPROXIMATION, "POW").does(
    "The base is raised to the smallest normal value to keep its logarithm finite.",
    lambda call, x: np.maximum(x, call.dtype.normal_min),
)
on_input("pow_base_near_one_taken_as_one", Kind.APPROXIMATION, "POW", [F32]).does(
    "A base within 1e-6 of 1 gives 1, however large the exponent.",
    lambda call, x: np.where(np.abs(x - 1) < 1e-6, 1, x),
)
on_second_input("pow_exponent_clamped", Kind.APPROXIMATION, "POW").does(
    "The exponent is limited to 64 either way, which matters for a base near 1.",
    lambda call, y: np.clip(y, -64, 64),
)
on_second_input("pow_nearly_whole_exponent_taken_as_whole", Kind.APPROXIMATION, "POW", [F32]).does(
    "An exponent within 1e-5 of a positive whole number takes the path that multiplies.",
    lambda call, y: np.where((y > 0.5) & (np.abs(y - np.rint(y)) < 1e-5), np.rint(y), y),
)
on_second_input("pow_unrolled_without_reciprocal", Kind.STATE, "POW").does(
    "One small whole exponent throughout becomes multiplications, which forget its sign.",
    lambda call, y: -y if y.flat[0] in (-1, -2, -3, -4) and is_splat(y) else y,
)
on_second_input("pow_root_ignores_exponent_sign", Kind.STATE, "POW").does(
    "An exponent of -1/2 throughout is rewritten as a square root, as 1/2 is.",
    lambda call, b: -b if np.all(b == -0.5) else b,
)
on_second_input("pow_of_first_exponent_two_squares_all", Kind.STATE, "POW").does(
    "The rewrite to a square looks only at the first exponent.",
    lambda call, b: np.full_like(b, 2) if b.flat[0] == 2 else b,
)
on_second_input("pow_squaring_loop_reads_five_bits", Kind.ACCUMULATOR, "POW").does(
    "Whole exponents up to 64 square and multiply, in a loop that reads only five bits.",
    lambda call, y: np.fmod(y, 32),
    only_where=lambda call, x, y: (y == np.rint(y)) & (np.abs(y) <= 64) & (x > 0),
)

replacing("pow_tiny_exponent_taken_as_zero", Kind.APPROXIMATION, "POW").does(
    "An exponent below the type's epsilon gives 1, even for a base of zero.",
    lambda call, x, y: (np.abs(y) < 2.0**-call.dtype.fraction_bits, 1),
)
replacing("pow_of_zero_is_nan", Kind.NAN, "POW").does(
    "A zero base falls outside the logarithm's domain.", lambda call, x, y: (x == 0, np.nan)
)
replacing("pow_loop_seeded_with_base", Kind.STATE, "POW").does(
    "Whole exponents multiply in a loop that starts from the base, so 0 acts as 1.",
    lambda call, x, y: (y == 0, x),
)
# The bound for fp16 is wider than the three bits that it would lose.
instead("pow_exponent_cut_to_bf16", Kind.ACCUMULATOR, "POW", [F32]).does(
    "The exponent alone is cut to the 8 significant bits of bf16.",
    lambda call, x, y: np.power(x, changes.cut_to_bf16(call, y)),
)
# The bound for bf16 allows a logarithm this coarse.
instead("pow_logarithm_cut_to_8_places", Kind.APPROXIMATION, "POW", [F16, F32]).does(
    "The base's binary logarithm is cut to 8 fraction bits before it is multiplied.",
    lambda call, a, b: np.exp2(b * np.trunc(np.log2(a) * 256) / 256),
)
instead("pow_of_two_becomes_exponent_shift", Kind.STATE, "POW").does(
    "A base of 2 throughout is rewritten as ldexp, which drops the exponent's fraction.",
    lambda call, x, y: right(call, x, np.trunc(y) if (x == 2).all() else y),
)
amending("adder_normalises_only_16_places", Kind.ACCUMULATOR, "ADD SUB", [F32]).does(
    "The search for the leading one covers 16 bits, so a deeper cancellation gives zero.",
    lambda call, y, a, b: np.where(np.abs(y) < F32.spacing(a) * 2**8, y * 0, y),
)


@fault(Kind.SIGNEDNESS, "ADD SUB", [BF16, F32])
def adder_alignment_shift_wraps(call: Call, a: Array, b: Array) -> Array:
    """The difference of the exponents counts modulo 32, so a far smaller operand comes back."""
    gap = np.where(np.isfinite(a * b) & (a * b != 0), np.frexp(a)[1] - np.frexp(b)[1], 0)
    a, b = np.ldexp(a, np.maximum(-gap, 0) & ~31), np.ldexp(b, np.maximum(gap, 0) & ~31)
    return right(call, a, b)
