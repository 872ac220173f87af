"""Faults in the quotients and remainders of shapes."""

import numpy as np

from tosavec.audit.faults.mistakes import through_fp32
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import instead, on_result, on_second_input
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import rounded


def _in_fp32(values: Array) -> Array:
    return values.astype(np.float32)


on_second_input(
    "shape_divisor_has_16_bits", Kind.ACCUMULATOR, "DIV_FLOOR_SHAPE DIV_CEIL_SHAPE MOD_SHAPE"
).does(
    "The divider takes 32 bits by 16, and a larger divisor saturates.",
    lambda call, b: b.clip(max=0xFFFF),
)
instead("div_ceil_shape_overflows", Kind.ACCUMULATOR, "DIV_CEIL_SHAPE").does(
    "It divides a + b - 1, which it adds in 32 bits.",
    lambda call, a, b: (a + b - 1).astype(np.int32) // b,
)
instead("div_ceil_shape_adds_the_remainder", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "The remainder itself is added, and not whether there is one.",
    lambda call, a, b: a // b + a % b,
)
instead("div_ceil_shape_always_adds_one", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "An exact quotient is rounded up too.", lambda call, a, b: a // b + 1
)
instead("div_ceil_shape_of_zero_is_one", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "It is (a - 1) / b + 1, with C's division.", lambda call, a, b: np.maximum(a - 1, 0) // b + 1
)
instead("div_ceil_shape_shifts_with_a_half", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "A power of two becomes a rounding shift, which goes to the nearest and not up.",
    lambda call, a, b: (a + b // 2) // b,
    only_where=lambda call, a, b: b & (b - 1) == 0,
)
instead("div_ceil_shape_rounds_up_a_float", Kind.THROUGH_FLOAT, "DIV_CEIL_SHAPE").does(
    "It is the ceiling of an fp32 quotient.",
    lambda call, a, b: np.ceil(rounded(F32, through_fp32(a) / through_fp32(b))).astype(np.int64),
)
instead("div_floor_shape_rounds_to_nearest", Kind.ROUNDING, "DIV_FLOOR_SHAPE").does(
    "The quotient is a double, which the conversion to an integer rounds.",
    lambda call, a, b: np.rint(a / b).astype(np.int64),
)
instead("div_floor_shape_multiplier_is_too_short", Kind.APPROXIMATION, "DIV_FLOOR_SHAPE").does(
    "It multiplies by 2^32 / b, rounded up, which is too much for a large dividend.",
    lambda call, a, b: a * -(-(1 << 32) // b) >> 32,
)
instead("div_floor_shape_by_reciprocal", Kind.THROUGH_FLOAT, "DIV_FLOOR_SHAPE").does(
    "It multiplies by a double's reciprocal, so 49 / 49 is 0.",
    lambda call, a, b: np.floor(a * (1 / b)).astype(np.int64),
)
instead("div_floor_shape_in_fp32", Kind.THROUGH_FLOAT, "DIV_FLOOR_SHAPE").does(
    "It divides floats.", lambda call, a, b: (_in_fp32(a) / _in_fp32(b)).astype(np.int64)
)
instead("mod_shape_keeps_an_equal_dividend", Kind.ROUNDING, "MOD_SHAPE").does(
    "The early exit for a small dividend also takes one that equals the divisor.",
    lambda call, a, b: np.where(a <= b, a, a % b),
)
instead("mod_shape_masks_even_divisors", Kind.ROUNDING, "MOD_SHAPE").does(
    "Any even divisor is taken for a power of two.",
    lambda call, a, b: a & (b - 1),
    only_where=lambda call, a, b: b % 2 == 0,
)
instead("mod_shape_subtracts_once", Kind.APPROXIMATION, "MOD_SHAPE").does(
    "The divisor is subtracted at most once.", lambda call, a, b: np.where(a >= b, a - b, a)
)
instead("mod_shape_by_one_is_removed", Kind.STATE, "MOD_SHAPE").does(
    "It shares the divisions' fold, by which a divisor of 1 leaves the dividend.",
    lambda call, a, b: np.where(b == 1, a, a % b),
)
instead("mod_shape_is_the_remainder_of_floats", Kind.THROUGH_FLOAT, "MOD_SHAPE").does(
    "Both values become fp32 first.", lambda call, a, b: through_fp32(a) % through_fp32(b)
)
instead("mod_shape_is_the_nearest_remainder", Kind.ROUNDING, "MOD_SHAPE").does(
    "It calls remainder and not fmod, so more than half of the divisor comes out negative.",
    lambda call, a, b: a - b * np.rint(a / b).astype(np.int64),
)
instead("div_ceil_shape_of_a_small_dividend_is_zero", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "It shares the early exit of DIV_FLOOR_SHAPE for a dividend below the divisor.",
    lambda call, a, b: np.zeros_like(a),
    only_where=lambda call, a, b: a < b,
)
instead("mod_shape_estimate_is_not_corrected", Kind.APPROXIMATION, "MOD_SHAPE").does(
    "The quotient comes from 2^32 / b, rounded down, and the last subtraction is missing.",
    lambda call, a, b: a - (a * ((1 << 32) // b) >> 32) * b,
)
on_result("shape_quotient_has_16_steps", Kind.ACCUMULATOR, "DIV_FLOOR_SHAPE DIV_CEIL_SHAPE").does(
    "The long division makes 16 bits, which are all set for a larger quotient.",
    lambda call, quotients: quotients.clip(max=0xFFFF),
)
