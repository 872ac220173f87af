"""Faults of the unary operators with exact results: ABS, NEGATE, CEIL, FLOOR, CLZ and NOT."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import amending, on_input, on_result, replacing
from tosavec.audit.faults.mistakes import saturated, through_fp32
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16, I32
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import right, rounded


@Builder
def negating(negate: Callable[..., Array], call: Call, x: Array, *zero_points: Array) -> Array:
    """The step takes the input and both zero points, and gives the result before its clip."""
    return saturated(call.dtype, negate(x, *(zp.item() for zp in zero_points)))


on_input("clz_of_zero_is_31", Kind.SIGNEDNESS, "CLZ").does(
    "Zero is counted like one.", lambda call, x: x | 1
)
on_input("clz_of_magnitude", Kind.SIGNEDNESS, "CLZ").does(
    "A negative value is counted by its magnitude.", lambda call, x: np.abs(x)
)
on_input("clz_low_half_sign_extended", Kind.SIGNEDNESS, "CLZ").does(
    "Under a high half of zero, the low half is counted as a sign-extended int16.",
    lambda call, x: np.where(x >> 16 == 0, rounded(I16, x), x),
)
on_input("clz_mask_starts_below_sign_bit", Kind.SIGNEDNESS, "CLZ").does(
    "The scan starts at bit 30 with a count of 1, and never sees the sign bit.",
    lambda call, x: x & 0x7FFFFFFF,
)
on_input("clz_scans_only_positive_values", Kind.SIGNEDNESS, "CLZ").does(
    "The scan runs if a > 0, not if a != 0, so a negative value counts 32.",
    lambda call, x: np.maximum(x, 0),
)
on_input("clz_scan_never_tests_bit_0", Kind.SIGNEDNESS, "CLZ").does(
    "The scan runs while the mask is above 1, so the value 1 counts like zero.",
    lambda call, x: x & ~1,
)

instead("clz_through_fp32", Kind.THROUGH_FLOAT, "CLZ").does(
    "The count comes from an fp32 exponent, which rounds up below a power of two.",
    lambda call, x: np.maximum(32 - np.frexp(through_fp32(unsigned(I32, x)))[1], 0),
)

on_input("whole_part_of_tiny_value", Kind.ROUNDING, "CEIL FLOOR").does(
    "A value too small to change 1 is taken as zero.",
    lambda call, x: np.where(np.abs(x) < 2.0 ** -(call.dtype.fraction_bits + 1), x * 0, x),
)
# In fp16 only subnormals are changed enough, and those may be flushed.
on_input("whole_part_after_rounding_to_16_places", Kind.ROUNDING, "CEIL FLOOR", [BF16, F32]).does(
    "The value is first rounded to 16 fraction bits, which may carry it onto a whole number.",
    changes.fixed_point(16),
)
on_result("whole_part_masks_nan_to_infinity", Kind.NAN, "CEIL FLOOR", FLOATS).does(
    "Clearing the fraction's bits turns a NaN into an infinity.", changes.nan_to(np.inf)
)
replacing("whole_part_guard_one_binade_late", Kind.ROUNDING, "CEIL FLOOR", [F32]).does(
    "Rounding by adding 2^23 is used up to 2^24, where it moves odd numbers.",
    lambda call, x: ((np.abs(x) >= 2**23) & (np.abs(x) < 2**24), np.rint(x / 2) * 2),
)
replacing("ceil_as_floor_of_sum", Kind.ROUNDING, "CEIL", [F16, F32]).does(
    "CEIL adds 0.999 and takes the floor, so values just above a whole number go down.",
    lambda call, x: ((x > 0) & (x - np.floor(x) < 0.001), np.floor(x)),
)
replacing("whole_part_exit_one_binade_early", Kind.ROUNDING, "CEIL FLOOR").does(
    "Values are taken as whole from the last binade that still holds halves.",
    lambda call, x: (np.abs(x) >= 2.0 ** (call.dtype.fraction_bits - 1), x),
)
replacing("whole_part_misses_last_fraction_bit", Kind.ROUNDING, "CEIL FLOOR").does(
    "The test for a fraction leaves out the last bit, so a value with only that is truncated.",
    lambda call, x: (np.abs(x - np.trunc(x)) == call.dtype.spacing(x), np.trunc(x)),
)

instead("whole_part_through_int32", Kind.ACCUMULATOR, "CEIL FLOOR", [BF16, F32]).does(
    "Finite values pass through int32 and saturate.",
    lambda call, x: np.where(np.isfinite(x), saturated(I32, right(call, x)), x),
)
instead("fp16_whole_part_through_int16", Kind.ACCUMULATOR, "CEIL FLOOR", [F16]).does(
    "Finite values pass through an integer lane of their own width, and saturate at 2^15.",
    lambda call, x: np.where(np.isfinite(x), saturated(I16, right(call, x)), x),
)
instead("whole_part_truncated", Kind.ROUNDING, "CEIL FLOOR").does(
    "The value rounds toward zero.", lambda call, x: np.trunc(x)
)
instead("floor_as_rounding_of_difference", Kind.ROUNDING, "FLOOR", FLOATS).does(
    "FLOOR rounds x - 0.5 to even, so odd whole numbers drop by one.",
    lambda call, x: np.where(x == 0, x, np.rint(x - 0.5)),
)

negating("negate_clips_before_zero_point", Kind.ACCUMULATOR, "NEGATE", [I8]).does(
    "The negation is clipped to int8 before the output's zero point is added.",
    lambda x, in_zp, out_zp: saturated(I8, in_zp - x) + out_zp,
)
negating("negate_adds_input_zero_point", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "The input's zero point has the wrong sign.", lambda x, in_zp, out_zp: out_zp - (x + in_zp)
)
negating("negate_folds_zero_points_in_8_bits", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "The sum of the two zero points is an int8 constant, and saturates.",
    lambda x, in_zp, out_zp: saturated(I8, in_zp + out_zp) - x,
)
negating("negate_centred_input_saturates", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "The input less its zero point saturates at 8 bits before it is negated.",
    lambda x, in_zp, out_zp: out_zp - saturated(I8, x - in_zp),
)
negating("negate_takes_in_output_zero_point", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "The output's zero point is added before the negation, not after it.",
    lambda x, in_zp, out_zp: -(x - in_zp + out_zp),
)
negating("negate_clips_only_from_above", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "Only the overflow of -(-128) is foreseen, so a result below -128 wraps.",
    lambda x, in_zp, out_zp: rounded(I8, np.minimum(in_zp - x + out_zp, 127)),
)
negating("negate_cancels_equal_zero_points", Kind.STATE, "NEGATE", [I8]).does(
    "Equal zero points are dropped as if they cancelled, when they add up.",
    lambda x, in_zp, out_zp: -x if in_zp == out_zp else in_zp - x + out_zp,
)

on_result("negate_saturates_symmetrically", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "The result is clipped at -127, not -128.", changes.raise_minimum
)
replacing("abs_tests_sign_of_whole_part", Kind.SIGNEDNESS, "ABS", FLOATS).does(
    "The sign is tested after a cast to an integer, so values between -1 and 0 stay negative.",
    lambda call, x: ((x > -1) & (x < 0), x),
)
replacing("sign_change_through_fp32", Kind.THROUGH_FLOAT, "ABS NEGATE", [I32]).does(
    "Negative inputs are multiplied by -1.0 in fp32.",
    lambda call, x, *zero_points: (x < 0, saturated(I32, through_fp32(-x))),
)
instead("logical_not_inverts_byte", Kind.SIGNEDNESS, "LOGICAL_NOT").does(
    "The whole byte is inverted, so both values give true.", lambda call, x: np.ones_like(x)
)
instead("negate_wraps", Kind.SIGNEDNESS, "NEGATE", [I8, I16]).does(
    "The result wraps in place of being clipped.",
    lambda call, x, in_zp, out_zp: in_zp[0] - x + out_zp[0],
)
instead("abs_keeps_negative_zero", Kind.ZERO, "ABS", FLOATS).does(
    "Only values below zero are negated, so -0 stays.", lambda call, x: np.where(x < 0, -x, x)
)
amending("whole_part_step_misses_exponent", Kind.ROUNDING, "CEIL FLOOR").does(
    "The step away from zero is added to the fraction alone, so a new power of two is halved.",
    lambda call, y, x: np.where((np.abs(x) > 1) & (np.frexp(y)[1] > np.frexp(x)[1]), y / 2, y),
)
amending("negation_drops_carry_between_halves", Kind.ACCUMULATOR, "ABS NEGATE", [I32]).does(
    "The 1 added after inverting the bits does not carry into the high half.",
    lambda call, y, x, *zero_points: np.where((y != x) & (x % 65536 == 0), y - 65536, y),
)


@fault(Kind.SIGNEDNESS, "CLZ")
def clz_smear_one_step_short(call: Call, x: Array) -> Array:
    """The top bit is smeared over only 16 places before the ones are counted."""
    bits = unsigned(I32, x)
    for step in (1, 2, 4, 8):
        bits = bits | bits >> step
    return 32 - sum(bits >> place & 1 for place in range(32))


@fault(Kind.SIGNEDNESS, "CLZ")
def clz_search_compares_strictly(call: Call, x: Array) -> Array:
    """The binary search tests x < 0xFFFF where it needs <=, and so on at each step."""
    bits, count = unsigned(I32, x), np.zeros_like(x)
    for width in (16, 8, 4, 2, 1):
        step = np.where(bits < 0xFFFFFFFF >> width, width, 0)
        bits, count = bits << step, count + step
    return np.where(x == 0, 32, count)


@amending.fault(Kind.SIGNEDNESS, "CLZ")
def clz_counts_every_zero_byte(call: Call, count: Array, x: Array) -> Array:
    """The scan by bytes does not stop at the leading one, so each zero byte below it adds 8."""
    for low in (0, 8, 16):
        count = count + np.where(((x >> low) & 255 == 0) & (x >> (low + 8) != 0), 8, 0)
    return count


@fault(Kind.ROUNDING, "CEIL FLOOR")
def whole_number_stepped(call: Call, x: Array) -> Array:
    """Truncation is corrected by one on the far side of zero, even for a whole number."""
    direction = 1 if call.operator.name == "CEIL" else -1
    return np.where(x * direction > 0, np.trunc(x) + direction, np.trunc(x))
