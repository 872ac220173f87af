"""Faults of MUL alone."""

import numpy as np

from tosavec.audit.faults import changes, shifts
from tosavec.audit.faults.builders import (
    on_input,
    on_operand,
    on_result,
    on_second_input,
    replacing,
)
from tosavec.audit.faults.mistakes import in_bits, with_guard_bits
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.audit.faults.shifts import Shift
from tosavec.operators import Call
from tosavec.operators.families.binary import round_shift
from tosavec.operators.support import I8, I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import right, rounded

on_shift = on_operand(2)


def _shift(call: Call) -> int:
    return int(call.values("shift")[0])


@Builder
def shifting(shift_right: Shift, call: Call, a: Array, b: Array, shift: Array) -> Array:
    """The step shifts the product, where the shift is not 0."""
    return shift_right(a * b, shift.item()) if shift.item() else a * b


on_shift("mul_shift_limited_to_62", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "The shifter is that of RESCALE, which stops at 62.", lambda call, shift: np.minimum(shift, 62)
)
on_shift("mul_shift_in_6_signed_bits", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "The shift's six bits are read as signed, so from 32 it fails the test shift > 0.",
    lambda call, shift: np.maximum(in_bits(6, shift), 0),
)
shifting("mul_product_in_32_bits", Kind.ACCUMULATOR, "MUL", [I32]).does(
    "The product wraps to 32 bits before the shift.",
    lambda product, shift: round_shift(rounded(I32, product), shift),
)
shifting("mul_rounding_constant_in_32_bits", Kind.ACCUMULATOR, "MUL", [I32]).does(
    "The rounding constant is lost for shifts above 32.", shifts.unrounded_above_32
)
shifting("mul_narrows_before_last_rounding_step", Kind.ACCUMULATOR, "MUL", [I32]).does(
    "The product is shifted one place short and cast to int32, which wraps results from 2^30.",
    shifts.through_int32,
)
shifting("mul_shift_truncates", Kind.ROUNDING, "MUL", [I32]).does(
    "The shift adds no rounding constant.", np.right_shift
)
shifting("mul_ties_away_from_zero", Kind.ROUNDING, "MUL", [I32]).does(
    "Negative ties round down, not up.", shifts.ties_away
)
shifting("mul_q31_doubles_high_half", Kind.ROUNDING, "MUL", [I32]).does(
    "A shift of 31 takes the product's rounded high half and doubles it, which loses a bit.",
    lambda value, shift: 2 * round_shift(value, 32) if shift == 31 else round_shift(value, shift),
)
shifting("mul_ties_to_even", Kind.ROUNDING, "MUL", [I32]).does(
    "The shift sends ties to even, not up.", shifts.ties_to_even
)
shifting("mul_rounds_twice", Kind.ROUNDING, "MUL", [I32]).does(
    "A shift above 31 is a rounding Q31 multiply and then a rounding shift.",
    lambda product, shift: round_shift((product + 2**30) >> 31, shift - 31),
    only_if=lambda call: _shift(call) > 31,
)
shifting("mul_shift_by_one_not_rounded", Kind.ROUNDING, "MUL", [I32]).does(
    "The rounding constant is added only for shifts above 1.",
    lambda product, shift: product >> 1 if shift == 1 else round_shift(product, shift),
)
shifting("mul_rounding_constant_negative_at_32", Kind.ROUNDING, "MUL", [I32]).does(
    "The constant for a shift of 32 is formed in int32, and is negative when it is widened.",
    shifts.one_low_at_32,
)
shifting("mul_rounding_constant_one_short", Kind.ROUNDING, "MUL", [I32]).does(
    "The rounding constant is the mask of the bits below a half, so every tie goes down.",
    lambda product, shift: (product + (1 << shift - 1) - 1) >> shift,
)
shifting("mul_low_word_shifted_as_signed", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "A shift below 32 ORs the product's two words together, and sign-extends the low one.",
    lambda x, shift: round_shift(x, shift) | rounded(I32, x + (1 << shift - 1)) >> shift,
    only_if=lambda call: _shift(call) < 32,
)
shifting("mul_product_shifted_as_unsigned", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "The product is a uint64, so a shift above 32 brings zeros into a negative result.",
    lambda product, shift: round_shift(product, shift) % 2 ** (64 - shift),
    only_if=lambda call: _shift(call) > 32,
)

on_second_input("mul_second_operand_unsigned", Kind.SIGNEDNESS, "MUL", [I8, I16]).does(
    "The second operand is zero-extended.", changes.zero_extend
)
on_result("mul_of_two_minimums_overflows", Kind.ACCUMULATOR, "MUL", [I8, I16]).does(
    "The product has one bit too few for the minimum times the minimum.",
    lambda call, y: np.where(y == call.dtype.min**2, -y, y),
)
on_result("mul_widens_after_multiplying", Kind.ACCUMULATOR, "MUL", [I8, I16]).does(
    "The product is formed in the operands' type, and only then extended to int32.",
    lambda call, y: rounded(call.dtype, y),
)
on_result("multiplier_has_no_sticky_bit", Kind.ROUNDING, "MUL", FLOATS).does(
    "The product is cut to six bits below its last place before it is rounded.",
    lambda call, y: with_guard_bits(6, call.dtype, y),
)
on_result("mul_saturates", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "At shift 0 the product saturates in place of keeping its low 32 bits.",
    changes.saturate_to(I32),
)
on_result("mul_low_word_keeps_product_sign", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "At shift 0, the top bit is the whole product's sign, not its bit 31.",
    lambda call, y: y if _shift(call) else (y & I32.max) + np.where(y < 0, I32.min, 0),
)
on_result("mul_underflow_loses_sign", Kind.ZERO, "MUL", FLOATS).does(
    "A subnormal product is flushed to +0, whatever its sign.",
    lambda call, y: np.where(np.abs(y) < call.dtype.normal_min, 0.0, y),
)

replacing("zero_times_infinity_is_zero", Kind.INFINITY, "MUL", FLOATS).does(
    "A zero times an infinity is zero, not NaN.",
    lambda call, a, b, shift: (((a == 0) & np.isinf(b)) | (np.isinf(a) & (b == 0)), 0),
)
instead("mul_high_half_drops_low_product", Kind.ACCUMULATOR, "MUL", [I32]).does(
    "From a shift of 32, the product of the two low halfwords is left out, with its carry.",
    lambda call, a, b, shift: round_shift(a * b - (a & 0xFFFF) * (b & 0xFFFF), shift),
    only_if=lambda call: _shift(call) >= 32,
)
instead("mul_shift_modulo_32", Kind.SIGNEDNESS, "MUL", [I32]).does(
    "Only the shift's low five bits count.",
    lambda call, a, b, shift: round_shift(a * b, shift[0] % 32),
)
instead("mul_by_zeros_folded", Kind.STATE, "MUL", FLOATS).does(
    "An operand of all zeros is folded to a zero result, whatever the other holds.",
    lambda call, a, b, shift: a * b if a.any() and b.any() else np.zeros(call.output.shape),
)
instead("mul_by_ones_drops_shift", Kind.STATE, "MUL", [I32]).does(
    "A multiplication by all ones is removed, and its shift with it.",
    lambda call, a, b, shift: a * b if (b == 1).all() else right(call, a, b, shift),
)
instead("mul_through_fp64", Kind.THROUGH_FLOAT, "MUL", [I32]).does(
    "The product keeps the 53 bits of fp64.",
    lambda call, a, b, shift: round_shift((a * b).astype(np.float64).astype(np.int64), shift[0]),
)
on_input("mul_by_power_of_two_steps_zero_exponent", Kind.ZERO, "MUL", FLOATS).does(
    "A single factor of 2, 4, 8 and so on is added to the exponent field, even that of a zero.",
    lambda call, a: np.where(a == 0, np.copysign(call.dtype.normal_min / 2, a), a),
    only_where=lambda call, a, b, shift: b.size == 1 and b.item() > 1 and np.frexp(b)[0] == 0.5,
)


@fault(Kind.ZERO, "MUL", FLOATS)
def mul_underflow_judged_before_normalising(call: Call, a: Array, b: Array, shift: Array) -> Array:
    """The sum of the exponents decides the flush, before the fractions' product carries into it."""
    scale = np.exp2(np.frexp(a)[1] + np.frexp(b)[1] - 2.0)
    return a * b * np.where((scale < call.dtype.normal_min) & np.isfinite(a * b), 0, 1)


@fault(Kind.ACCUMULATOR, "MUL", [I32])
def mul_cross_products_wrap(call: Call, a: Array, b: Array, shift: Array) -> Array:
    """The product is built from halfwords, and the two middle terms are added in 32 bits."""
    middle = (a >> 16) * (b & 0xFFFF) + (a & 0xFFFF) * (b >> 16)
    product = a * b + ((rounded(I32, middle) - middle) << 16)
    return round_shift(product, shift[0]) if shift[0] else product
