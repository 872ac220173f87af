"""Faults of the shifts and of the bitwise and logical operators."""

import numpy as np

from tosavec.audit.faults import shifts
from tosavec.audit.faults.builders import on_second_input, replacing
from tosavec.audit.faults.mistakes import saturated, through_fp32
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.audit.faults.shifts import Shift
from tosavec.operators import Call
from tosavec.operators.families.binary import round_shift
from tosavec.operators.support import I8, I16, I32
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import INTS, SHIFTS
from tosavec.verify.variants.record import right, rounded

_SIGNED_SHIFT = "ARITHMETIC_RIGHT_SHIFT"
_BITWISE = "BITWISE_AND BITWISE_OR BITWISE_XOR"
_UNSIGNED_SHIFT = "LOGICAL_RIGHT_SHIFT"
_LOGICAL = "LOGICAL_AND LOGICAL_OR LOGICAL_XOR"


@Builder
def rounding(shift_right: Shift, call: Call, a: Array, b: Array) -> Array:
    """The step is the arithmetic shift where `round` is set and the amount is not 0."""
    return np.where(b > 0, shift_right(a, np.maximum(b, 1)), a) if call.attributes.round else a >> b


def _half(call: Call, unit: Array) -> Array:
    """The rounding constant for a shift that divides by `unit`."""
    return unit >> 1 if call.attributes.round else 0


rounding("shift_round_ignored", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The round attribute is ignored.", np.right_shift
)
rounding("shift_ties_away_from_zero", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "With round set, negative ties round down.", shifts.ties_away
)
rounding("shift_ties_to_even", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "With round set, ties go to even, not up.", shifts.ties_to_even
)
rounding("shift_rounds_by_setting_low_bit", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The rounding bit is ORed into the result, so it never carries.",
    lambda a, b: (a >> b) | ((a >> b - 1) & 1),
)
rounding("shift_rounds_after_bytes_and_after_bits", Kind.ROUNDING, _SIGNED_SHIFT, [I16, I32]).does(
    "The shifter moves whole bytes and then bits, and with round set both stages round.",
    lambda a, b: round_shift(round_shift(a, b & ~7), b & 7),
)
rounding("shift_by_one_not_rounded", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The rounding bit is read only if its position, the shift less one, is above zero.",
    lambda a, b: np.where(b == 1, a >> 1, round_shift(a, b)),
)
rounding("shift_rounding_bit_read_from_result", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The rounding bit is read at the shift, not one place below it.",
    lambda a, b: (a >> b) + ((a >> b) & 1),
)
rounding("shift_rounding_bit_tested_by_remainder", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The rounding bit is tested with % 2 == 1, which in C holds for no negative value.",
    lambda a, b: np.where(a < 0, a >> b, round_shift(a, b)),
)
rounding("shift_rounding_never_changes_sign", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The guard against overflow refuses any step that changes the sign, even from -1 to 0.",
    lambda a, b: np.where(a < 0, np.minimum(round_shift(a, b), -1), round_shift(a, b)),
)

on_second_input("largest_shift_one_short", Kind.SIGNEDNESS, SHIFTS).does(
    "The shift is limited to the width less two.",
    lambda call, b: np.minimum(b, call.dtype.bits - 2),
)
on_second_input("immediate_mask_sign_extended", Kind.SIGNEDNESS, _BITWISE, [I32]).does(
    "A single mask that fits 16 unsigned bits becomes an immediate, which is sign-extended.",
    lambda call, b: rounded(I16, b) if b.size == 1 and 0 <= b.item() < 2**16 else b,
)
on_second_input("shift_by_16_taken_as_none", Kind.SIGNEDNESS, SHIFTS, [I32]).does(
    "A shifter made of two halves takes a shift of exactly 16 for none.",
    lambda call, b: np.where(b == 16, 0, b),
)
replacing("shift_by_zero_rounds", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "With round set, a shift of 0 takes the sign bit as its rounding bit.",
    lambda call, a, b: ((b == 0) & (a < 0) & call.attributes.round, a + 1),
)
replacing("shift_as_fp32_scaling", Kind.THROUGH_FLOAT, _SIGNED_SHIFT, [I32]).does(
    "A non-zero shift multiplies an fp32 copy of the value by a power of two.",
    lambda call, a, b: (b != 0, (through_fp32(a) + _half(call, 1 << b)) >> b),
)
instead("shift_rounding_add_wraps", Kind.ACCUMULATOR, _SIGNED_SHIFT).does(
    "The rounding constant is added first, in the operand's own width.",
    lambda call, a, b: rounded(call.dtype, a + _half(call, 1 << b)) >> b,
)
instead("shift_as_division", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "Without round, the shift is a division that rounds toward zero.",
    lambda call, a, b: np.sign(a) * (np.abs(a) >> b),
    only_if=lambda call: not call.attributes.round,
)
instead("shift_rounding_constant_turns_negative", Kind.ROUNDING, _SIGNED_SHIFT).does(
    "The rounding constant is half of a signed 1 << shift, which the largest shift negates.",
    lambda call, a, b: (a + _half(call, rounded(call.dtype, 1 << b))) >> b,
)
instead("logical_shift_extends_sign", Kind.SIGNEDNESS, _UNSIGNED_SHIFT).does(
    "The logical shift is an arithmetic one.", lambda call, a, b: a >> b
)
instead("left_shift_saturates", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT").does(
    "Bits shifted out of the top saturate the result.",
    lambda call, a, b: saturated(call.dtype, a << b),
)
instead("logical_xor_as_sum", Kind.SIGNEDNESS, "LOGICAL_XOR").does(
    "Exclusive or is a sum cast to bool, so two trues give true.", lambda call, a, b: a | b
)
instead("logical_or_as_low_bit_of_sum", Kind.SIGNEDNESS, "LOGICAL_OR").does(
    "Or is a sum cut to one bit, so two trues give false.", lambda call, a, b: a ^ b
)
instead("logical_and_as_equality", Kind.SIGNEDNESS, "LOGICAL_AND").does(
    "And is an equality test, so two falses give true.", lambda call, a, b: a == b
)
instead("left_shift_keeps_sign_bit", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT").does(
    "The shift is an arithmetic one that leaves the sign bit in place.",
    lambda call, a, b: ((a << b) & int(call.dtype.max)) | (a & int(call.dtype.min)),
)
instead("logical_shift_mask_from_first_amount", Kind.SIGNEDNESS, _UNSIGNED_SHIFT, [I8, I16]).does(
    "An arithmetic shift is masked afterwards, always for the first of the amounts.",
    lambda call, a, b: (a >> b) & ((2**call.dtype.bits - 1) >> int(b.flat[0])),
)
instead("single_left_shift_amount_rotates", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", INTS).does(
    "A shift by one shared amount uses a rotation, and forgets to mask it.",
    lambda call, a, b: (a << b) | (unsigned(call.dtype, a) >> (call.dtype.bits - b)),
    only_if=lambda call: call.inputs[1].size == 1,
)
instead("logical_shift_by_zero_masks_everything", Kind.SIGNEDNESS, _UNSIGNED_SHIFT, [I32]).does(
    "An arithmetic shift is masked with (1 << 32 - shift) - 1, whose own shift is modulo 32.",
    lambda call, a, b: (a >> b) & ((1 << (32 - b) % 32) - 1),
)
instead("left_shift_factor_saturates", Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT").does(
    "The shift multiplies by a signed power of two, and the largest power saturates.",
    lambda call, a, b: rounded(call.dtype, a * saturated(call.dtype, 1 << b)),
)
instead("single_logical_operand_taken_as_neutral", Kind.STATE, _LOGICAL).does(
    "One value against a whole tensor is folded away, without a look at which value it is.",
    lambda call, a, b: a if b.size == 1 < a.size else right(call, a, b),
)


@fault(Kind.SIGNEDNESS, "LOGICAL_LEFT_SHIFT", [I8])
def byte_shift_leaks_into_neighbour(call: Call, a: Array, b: Array) -> Array:
    """A single shift count runs on 16-bit lanes, so each even byte spills into the next."""
    if b.size > 1:
        return right(call, a, b)
    lanes = unsigned(I8, a).ravel() << b.item()
    lanes[1::2] |= lanes[:-1:2] >> 8
    return lanes.reshape(call.output.shape)
