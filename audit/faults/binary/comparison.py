"""Faults of the comparisons, MAXIMUM and MINIMUM."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_inputs, on_nan_mode, on_second_input, replacing
from tosavec.audit.faults.mistakes import by_direction, ignores_nan, nan_as, on_bits, through_fp32
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import COMPARISONS, FLOATS
from tosavec.verify.variants.record import right, rounded

_ORDERINGS = "GREATER GREATER_EQUAL"


on_nan_mode("single_bound_path_ignores_nan", Kind.NAN, "MAXIMUM MINIMUM", FLOATS).does(
    "The path for one value against a whole tensor has no PROPAGATE mode.",
    lambda call, mode: NanMode.IGNORE,
    only_if=lambda call: min(tensor.size for tensor in call.inputs) == 1 < call.output.size,
)
replacing("equal_infinities_give_nan", Kind.INFINITY, "MAXIMUM MINIMUM", FLOATS).does(
    "The difference both orders the operands and detects NaN, which equal infinities give.",
    lambda call, a, b: (np.isinf(a) & (a == b), np.nan),
)
replacing("nan_lost_from_first_operand", Kind.NAN, "MAXIMUM MINIMUM", FLOATS).does(
    "A compare and select gives the second operand when the first is NaN.",
    lambda call, a, b: (np.isnan(a), b),
)
replacing("nan_lost_from_second_operand", Kind.NAN, "MAXIMUM MINIMUM", FLOATS).does(
    "A compare and select gives the first operand when the second is NaN.",
    lambda call, a, b: (np.isnan(b), a),
)
replacing("two_ignored_nans_give_zero", Kind.NAN, "MAXIMUM MINIMUM", FLOATS).does(
    "When NaNs are ignored, two of them give zero.",
    lambda call, a, b: (np.isnan(a) & np.isnan(b) & ignores_nan(call), 0),
)
replacing("single_bound_compared_as_integer", Kind.SIGNEDNESS, "MAXIMUM MINIMUM", FLOATS).does(
    "Against a single value the bits are compared, as for a ReLU, which misorders negatives.",
    lambda call, a, b: ((a < 0) & (b < 0) & (b.size == 1), -right(call, -a, -b)),
)
replacing("neutral_infinity_folded", Kind.STATE, "MAXIMUM MINIMUM", FLOATS).does(
    "A second operand of only the losing infinity is removed, so an ignored NaN survives.",
    lambda call, a, b: ((b == by_direction(call, -np.inf, np.inf)).all(), a),
)
replacing("extreme_chosen_by_fp32_comparison", Kind.THROUGH_FLOAT, "MAXIMUM MINIMUM", [I32]).does(
    "The chosen operand comes out whole, but the choice compares fp32 copies, which may tie.",
    lambda call, a, b: (through_fp32(a) == through_fp32(b), by_direction(call, a, b)),
)

instead("extreme_by_wrapping_difference", Kind.ACCUMULATOR, "MAXIMUM MINIMUM", [I32]).does(
    "The sign of a 32-bit difference chooses the operand.",
    lambda call, a, b: np.where(rounded(I32, a - b) >= 0, *by_direction(call, (a, b), (b, a))),
)

on_second_input("comparison_tests_only_left_for_nan", Kind.NAN, "EQUAL GREATER_EQUAL", FLOATS).does(
    "Only the left operand is tested for NaN, and one on the right is ordered as +inf.",
    changes.nan_to(np.inf),
)
on_inputs("comparison_through_fp16", Kind.ACCUMULATOR, COMPARISONS, [BF16, F32]).does(
    "The operands are compared as fp16, where close, huge and tiny values tie.",
    changes.through(F16),
)
on_inputs("comparison_saturates_infinity", Kind.INFINITY, COMPARISONS, FLOATS).does(
    "The operands are clipped to the finite range, so an infinity ties with the largest value.",
    changes.saturate,
)
on_inputs("negative_nan_not_recognised", Kind.NAN, f"MAXIMUM MINIMUM {COMPARISONS}", [F32]).does(
    "The test for NaN does not mask the sign bit, so a NaN with it set is ordered as -inf.",
    lambda call, x: np.where(np.isnan(x) & np.signbit(x), -np.inf, x),
)
on_inputs("comparison_drops_lowest_bit", Kind.ROUNDING, COMPARISONS).does(
    "The operands are shifted down one place to keep their difference from overflowing.",
    lambda call, x: on_bits(call.dtype, lambda bits: bits >> 1 << 1, x),
)
on_inputs(
    "comparison_unsigned", Kind.SIGNEDNESS, "GREATER GREATER_EQUAL MAXIMUM MINIMUM", [I32]
).does("Integers are ordered as unsigned.", changes.zero_extend)
on_inputs("comparison_low_halves_signed", Kind.SIGNEDNESS, _ORDERINGS, [I32]).does(
    "When the high halves are equal, the low halves are compared as signed.",
    lambda call, x: x ^ 0x8000,
)
on_inputs("equal_masks_every_sign", Kind.SIGNEDNESS, "EQUAL", FLOATS).does(
    "The sign bits are masked to make the two zeros equal, and so x equals -x.",
    lambda call, x: np.abs(x),
)
on_inputs("comparison_saturates_minimum", Kind.SIGNEDNESS, COMPARISONS, [I32]).does(
    "Signs and saturated magnitudes are compared, so the minimum ties with its neighbour.",
    changes.raise_minimum,
)
on_inputs("comparison_through_fp32", Kind.THROUGH_FLOAT, COMPARISONS, [I32]).does(
    "Integers are compared as fp32.", changes.via_fp32
)
on_inputs("int32_bits_compared_as_fp32", Kind.THROUGH_FLOAT, "EQUAL", [I32]).does(
    "The bits go to the fp32 comparator, where small negative integers are NaN and so unequal.",
    lambda call, x: I32.store(x).view(np.float32),
)
on_inputs("comparison_orders_zeros", Kind.ZERO, COMPARISONS, FLOATS).does(
    "-0 is less than +0.", changes.order_zeros
)
on_inputs("lone_ignored_nan_becomes_finite_limit", Kind.NAN, "MAXIMUM MINIMUM", FLOATS).does(
    "One ignored NaN is replaced by the losing finite limit, which beats the losing infinity.",
    lambda call, x: nan_as(by_direction(call, call.dtype.min, call.dtype.max), x),
    only_where=lambda call, a, b: (np.isnan(a) != np.isnan(b)) & ignores_nan(call),
)

replacing("infinity_compared_as_unordered", Kind.INFINITY, COMPARISONS, FLOATS).does(
    "The test for NaN reads only the exponent, so any comparison with an infinity is false.",
    lambda call, a, b: (np.isinf(a) | np.isinf(b), False),
)
replacing("comparison_negates_its_opposite", Kind.NAN, _ORDERINGS, FLOATS).does(
    "The opposite comparison is negated, so a NaN gives true.",
    lambda call, a, b: (np.isnan(a) | np.isnan(b), True),
)
replacing("nan_equals_nan", Kind.NAN, "EQUAL GREATER_EQUAL", FLOATS).does(
    "Two NaNs compare as equal.", lambda call, a, b: (np.isnan(a) & np.isnan(b), True)
)
replacing("nan_ordered_above_infinity", Kind.NAN, _ORDERINGS, FLOATS).does(
    "A NaN on the left beats every number, as its bits do.",
    lambda call, a, b: (np.isnan(a) & ~np.isnan(b), True),
)
replacing("comparison_with_itself_folded", Kind.STATE, "EQUAL GREATER_EQUAL", FLOATS).does(
    "Two identical operands are folded to true, though they may hold NaN.",
    lambda call, a, b: (np.array_equal(a, b, equal_nan=True), True),
)

instead("comparison_by_wrapping_difference", Kind.ACCUMULATOR, _ORDERINGS, [I32]).does(
    "The sign of a 32-bit difference decides.",
    lambda call, a, b: right(call, rounded(I32, a - b), 0),
)
instead("equal_tests_low_half_of_difference", Kind.ACCUMULATOR, "EQUAL", [I32]).does(
    "The difference is narrowed to 16 bits before it is compared with zero.",
    lambda call, a, b: right(call, (a - b) % 65536, 0),
)
instead("comparison_by_float_difference", Kind.INFINITY, "EQUAL GREATER_EQUAL", FLOATS).does(
    "The difference is compared with zero, so equal infinities are unequal.",
    lambda call, a, b: right(call, a - b, 0),
)
instead("equal_when_unordered", Kind.NAN, "EQUAL", FLOATS).does(
    "Equal is neither less nor greater, with no test for NaN, which so equals everything.",
    lambda call, a, b: ~((a < b) | (a > b)),
)
instead("equal_within_one_ulp", Kind.ROUNDING, "EQUAL", FLOATS).does(
    "Neighbouring values compare as equal.",
    lambda call, a, b: (a == b) | (np.abs(a - b) <= call.dtype.spacing(a)),
)
instead("comparison_wrong_on_equal", Kind.STATE, _ORDERINGS).does(
    "Greater and greater-or-equal are confused.", lambda call, a, b: right(call, a, b) ^ (a == b)
)
instead("single_bound_made_strict_wraps", Kind.STATE, "GREATER_EQUAL", [I32]).does(
    "Against one value, a >= b is rewritten as a > b - 1, which wraps for the minimum integer.",
    lambda call, a, b: a > rounded(I32, b - 1) if b.size == 1 else right(call, a, b),
)
instead("single_left_operand_flips_strictness", Kind.STATE, _ORDERINGS).does(
    "One value on the left is moved to the right, under the opposite test, not the mirrored.",
    lambda call, a, b: right(call, a, b) ^ ((a == b) & (a.size == 1 < b.size)),
)
instead("greater_equal_by_adding_one", Kind.STATE, "GREATER_EQUAL").does(
    "a >= b is a + 1 > b, which suits neither floats nor the maximum integer.",
    lambda call, a, b: np.greater(rounded(call.dtype, a + 1), b),
)
instead("comparison_flushes_difference", Kind.ZERO, COMPARISONS, FLOATS).does(
    "The difference decides and is flushed, so close and tiny normal values are equal.",
    lambda call, a, b: right(call, np.where(np.abs(a - b) < call.dtype.normal_min, b, a), b),
)
instead("comparison_with_single_zero_reads_sign_bit", Kind.ZERO, "GREATER_EQUAL", FLOATS).does(
    "Against one zero only the sign bit is tested, which is wrong for -0 and for NaN.",
    lambda call, a, b: ~np.signbit(a) if b.size == 1 and b.item() == 0 else right(call, a, b),
)


@fault(Kind.ROUNDING, "MAXIMUM MINIMUM", FLOATS)
def extreme_as_relu_of_difference(call: Call, a: Array, b: Array) -> Array:
    """A finite first operand that wins is rebuilt as b + (a - b), whose difference rounds."""
    result, rebuilt = right(call, a, b), b + rounded(call.dtype, a - b)
    return np.where((result == a) & np.isfinite(rebuilt), rebuilt, result)
