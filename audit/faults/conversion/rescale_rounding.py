"""Faults in the rounding step of RESCALE."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tosavec.audit.faults import shifts
from tosavec.audit.faults.builders import on_attribute
from tosavec.audit.faults.conversion.rescale import Scale, rescaled, scaling, with_scale
from tosavec.audit.faults.mistakes import through_fp32
from tosavec.audit.faults.record import Builder, Kind, fault
from tosavec.audit.faults.shifts import Shift, second_constant
from tosavec.operators import Call
from tosavec.operators.families.binary import round_shift
from tosavec.operators.families.conversion import as_read
from tosavec.operators.support import I8, I32, I48
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import RoundingMode
from tosavec.verify.variants.groups import INTS

SINGLE, DOUBLE = RoundingMode.SINGLE_ROUND, RoundingMode.DOUBLE_ROUND

on_mode = on_attribute("rounding_mode", rescaled)


@Builder
def single_round(shift_right: Shift, call: Call, *operands: Array) -> Array:
    """The step shifts the product, in SINGLE_ROUND."""
    return _in_mode(SINGLE, call, operands, lambda x, factor, shift: shift_right(x * factor, shift))


@Builder
def double_round(second: Callable[[Array, Array], Array], call: Call, *operands: Array) -> Array:
    """The step takes the value and the shift, and gives DOUBLE_ROUND's second constant."""

    def scale(value: Array, multiplier: Array, shift: Array) -> Array:
        return round_shift(value * multiplier + second(value, shift), shift)

    return _in_mode(DOUBLE, call, operands, scale)


def _in_mode(mode: RoundingMode, call: Call, operands: tuple[Array, ...], scale: Scale) -> Array:
    return rescaled(call, *operands, scale=scale if call.attributes.rounding_mode is mode else None)


double_round("double_round_on_magnitude", Kind.ROUNDING, "RESCALE", INTS).does(
    "Both roundings act on the magnitude, so the first one's negative ties go down.",
    partial(second_constant, negative=-(2**30) - 1),
)
double_round("double_round_starts_at_33", Kind.ROUNDING, "RESCALE", INTS).does(
    "A shift of exactly 32 misses the second rounding.", partial(second_constant, start=33)
)
double_round("double_round_ignores_sign", Kind.ROUNDING, "RESCALE", INTS).does(
    "The second rounding constant is added for negative values too.",
    partial(second_constant, negative=2**30),
)
double_round("double_round_starts_at_31", Kind.ROUNDING, "RESCALE", INTS).does(
    "The second rounding applies from a shift of 31, not 32.", partial(second_constant, start=31)
)
double_round("double_round_constant_one_short", Kind.ROUNDING, "RESCALE", [I32]).does(
    "For negative values the second constant is 1 - 2^30, as in a doubling high multiply.",
    partial(second_constant, negative=1 - 2**30),
)
double_round("double_round_constant_grows_with_shift", Kind.ROUNDING, "RESCALE", INTS).does(
    "The second constant is half of the first, which is 2^30 only at a shift of 32.",
    lambda value, shift: second_constant(value, shift) << np.maximum(shift - 32, 0),
)
double_round("double_round_omits_negative_branch", Kind.ROUNDING, "RESCALE", INTS).does(
    "Negative values get no second rounding constant.", partial(second_constant, negative=0)
)
double_round("double_round_constant_halved", Kind.ROUNDING, "RESCALE", INTS).does(
    "The second rounding constant is 2^29, not 2^30.",
    partial(second_constant, positive=2**29, negative=-(2**29)),
)
double_round("double_round_negative_constant_doubled", Kind.ROUNDING, "RESCALE", INTS).does(
    "For negative values the second constant is the sign bit alone, -2^31, not -2^30.",
    partial(second_constant, negative=-(2**31)),
)

on_mode("rescale_rounds_once", Kind.ROUNDING, "RESCALE", INTS).does(
    "DOUBLE_ROUND acts as SINGLE_ROUND.", lambda call, mode: SINGLE
)
on_mode("rescale_always_rounds_twice", Kind.ROUNDING, "RESCALE", INTS).does(
    "With scale32, every mode acts as DOUBLE_ROUND.",
    lambda call, mode: DOUBLE if call.attributes.scale32 else SINGLE,
)
on_mode("double_round_skipped_per_channel", Kind.ROUNDING, "RESCALE", INTS).does(
    "The per-channel kernel has no second rounding.",
    lambda call, mode: SINGLE if call.attributes.per_channel else mode,
)
on_mode("double_round_decided_by_first_channel", Kind.ROUNDING, "RESCALE", INTS).does(
    "The first channel's shift decides whether any channel rounds twice.",
    lambda call, mode: SINGLE if call.values("shift")[0] <= 31 else mode,
)

single_round(
    "rescale_narrows_before_last_rounding_step", Kind.ACCUMULATOR, "RESCALE", [I32, I48]
).does(
    "SINGLE_ROUND shifts one place short and casts to int32, which wraps results from 2^30.",
    shifts.through_int32,
)
single_round("rescale_rounding_constant_negative_at_32", Kind.ACCUMULATOR, "RESCALE").does(
    "SINGLE_ROUND forms its constant for a shift of 32 in int32, where it is negative.",
    shifts.one_low_at_32,
)
single_round("rescale_ties_away_from_zero", Kind.ROUNDING, "RESCALE").does(
    "With SINGLE_ROUND, negative ties round down.", shifts.ties_away
)
single_round("rescale_ties_to_even", Kind.ROUNDING, "RESCALE").does(
    "SINGLE_ROUND sends ties to even, not up.", shifts.ties_to_even
)
single_round("rescale_shifts_left_after_multiplying", Kind.ROUNDING, "RESCALE", INTS).does(
    "With scale32, a shift below 31 is a rounding Q31 multiply and only then a left shift.",
    lambda product, shift: round_shift(product, np.maximum(shift, 31)) << np.maximum(31 - shift, 0),
    only_if=lambda call: call.attributes.scale32,
)
single_round("rescale_shift_as_division", Kind.ROUNDING, "RESCALE").does(
    "SINGLE_ROUND adds its constant and then divides toward zero, in place of shifting.",
    shifts.by_dividing,
)
single_round("rescale_by_power_of_two_not_rounded", Kind.STATE, "RESCALE").does(
    "With SINGLE_ROUND, multipliers that are all powers of two become a plain shift.",
    np.right_shift,
    only_if=lambda call: not any(factor & (factor - 1) for factor in call.values("multiplier")),
)
single_round("single_round_through_fp32", Kind.THROUGH_FLOAT, "RESCALE").does(
    "With SINGLE_ROUND, the product passes through fp32.",
    lambda product, shift: round_shift(through_fp32(product), shift),
)
single_round("single_round_through_fp64", Kind.THROUGH_FLOAT, "RESCALE", [I32, I48]).does(
    "With SINGLE_ROUND the product keeps 53 bits, so one just below a tie becomes the tie.",
    lambda product, shift: round_shift(product.astype(np.float64).astype(np.int64), shift),
)

with_scale("scale16_rounding_constant_in_32_bits", Kind.ROUNDING, "RESCALE", [I32, I48]).does(
    "Without scale32, the rounding constant is lost for shifts above 32.",
    lambda call, value, multiplier, shift: shifts.unrounded_above_32(value * multiplier, shift),
    only_if=lambda call: not call.attributes.scale32,
)
with_scale("inexact_round_truncates", Kind.ROUNDING, "RESCALE").does(
    "INEXACT_ROUND rounds down, which is further than it may stray.",
    lambda call, value, multiplier, shift: value * multiplier >> shift,
    only_if=lambda call: call.attributes.rounding_mode is RoundingMode.INEXACT_ROUND,
)


@single_round.fault(Kind.ACCUMULATOR, "RESCALE")
def rescale_rounding_add_drops_carry(product: Array, shift: Array) -> Array:
    """SINGLE_ROUND adds its constant to the product's two words with no carry between them."""
    half = 1 << (shift - 1)
    carry = ((product & 0xFFFFFFFF) + (half & 0xFFFFFFFF)) & 2**32
    return (product + half - carry) >> shift


@with_scale.fault(Kind.ROUNDING, "RESCALE")
def scale16_rounds_as_q15_multiply(call: Call, value: Array, factor: Array, shift: Array) -> Array:
    """Without scale32, a rounding Q15 multiply comes first, and then a rounding shift."""
    if call.attributes.scale32 or call.attributes.rounding_mode is not SINGLE:
        return scaling(call, value, factor, shift)
    first = np.where(shift > 15, 15, 0)
    return round_shift(round_shift(value * factor, first), shift - first)


@fault(Kind.ROUNDING, "RESCALE", [I8])
def double_round_sign_from_stored_input(call: Call, *operands: Array) -> Array:
    """The second rounding constant takes the input's sign before its zero point comes off."""
    input_zp = as_read(I8, call.attributes.input_unsigned, operands[3])

    def scale(value: Array, multiplier: Array, shift: Array) -> Array:
        return round_shift(value * multiplier + second_constant(value + input_zp, shift), shift)

    return _in_mode(DOUBLE, call, operands, scale)
