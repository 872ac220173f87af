"""Faults in the widths, channels, zero points and signedness of RESCALE."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_operand, on_result, replacing
from tosavec.audit.faults.mistakes import saturated, whole_vectors
from tosavec.audit.faults.record import Builder, Change, Kind, fault, instead
from tosavec.audit.faults.shifts import second_constant
from tosavec.operators import Call
from tosavec.operators.families.binary import round_shift
from tosavec.operators.families.conversion import as_read, centred_input, rounds_twice
from tosavec.operators.support import I8, I16, I32, I48
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.formulas import rescale_output
from tosavec.verify.variants.groups import INTS
from tosavec.verify.variants.record import converts, gives, rounded

_NARROW = (I8, I16)
_UNSIGNED = converts(lambda in_t, out_t: in_t in _NARROW and out_t in _NARROW)
"""The rows where the input or the output may be unsigned."""
_PAST_INT16 = converts(lambda in_t, out_t: out_t is I32 or (out_t is I16 and in_t in _NARROW))
"""The output can be larger than an int16: it is int32, or may be unsigned."""
_TO_MINIMUM = converts(lambda in_t, out_t: out_t in _NARROW or in_t not in _NARROW)
"""An int8 or int16 input cannot be scaled as far as the int32 minimum."""
Scale = Callable[[Array, Array, Array], Array]
"""Takes the input less its zero point, the multiplier and the shift."""


def scaling(call: Call, value: Array, multiplier: Array, shift: Array) -> Array:
    """The specification's scaling, with none of its REQUIREs."""
    second = second_constant(value, shift) if rounds_twice(call) else 0
    return round_shift(value * multiplier + second, shift)


def rescaled(call: Call, *operands: Array, scale: Scale | None = None) -> Array:
    x, multiplier, shift, input_zp, output_zp = operands
    terms = centred_input(call, x, input_zp), multiplier, shift
    return rescale_output(call, scale(*terms) if scale else scaling(call, *terms), output_zp)


on_value = on_operand(0, rescaled)
on_multiplier = on_operand(1, rescaled)
on_shift = on_operand(2, rescaled)
on_output_zp = on_operand(4, rescaled)


@Builder
def with_scale(scale: Callable[..., Array], call: Call, *operands: Array) -> Array:
    """The step takes the place of `scaling`."""
    return rescaled(call, *operands, scale=partial(scale, call))


@Builder
def on_scaled(change: Change, call: Call, *operands: Array) -> Array:
    """The scaled value is changed, before the output's zero point is added."""
    return rescaled(call, *operands, scale=lambda *terms: change(call, scaling(call, *terms)))


@Builder
def on_channel(
    channels: Callable[[Array, int], Array], call: Call, x: Array, *rest: Array
) -> Array:
    """The step takes the input and the number of scales, and gives each element's channel."""
    multiplier, shift, *zero_points = rest
    index = channels(x, shift.size)
    return rescaled(call, x, multiplier[index], shift[index], *zero_points)


def _zero_point(call: Call, side: str) -> Array:
    """That of the "input" or the "output", as the specification reads it."""
    name, is_unsigned = f"{side}_zp", getattr(call.attributes, f"{side}_unsigned")
    return as_read(call[name].dtype, is_unsigned, np.array(call.values(name)))


_in_zp = partial(_zero_point, side="input")
_out_zp = partial(_zero_point, side="output")

on_channel("rescale_channel_restarts_with_each_block", Kind.GEOMETRY, "RESCALE").does(
    "The tensor is walked in flat blocks of 1024, and the channel count restarts in each.",
    lambda x, count: (np.arange(x.size) % 1024 % count).reshape(x.shape),
)
on_channel("rescale_channel_axis_found_by_size", Kind.GEOMETRY, "RESCALE").does(
    "The channel axis is taken to be the first that is as long as the list of multipliers.",
    lambda x, count: np.indices(x.shape, sparse=True)[x.shape.index(count)] if count > 1 else 0,
)
on_channel("rescale_channel_axis_stops_at_3", Kind.GEOMETRY, "RESCALE").does(
    "Above rank 4, the channel is still the index along axis 3.",
    lambda x, count: np.indices(x.shape, sparse=True)[3] % count,
    only_if=lambda call: call.output.rank > 4,
)
on_channel("rescale_channel_in_8_bits", Kind.SIZE, "RESCALE").does(
    "The index of a channel's multiplier and shift wraps at 256.",
    lambda x, count: np.arange(count) % 256,
)

on_multiplier("rescale_multiplier_keeps_16_bits", Kind.ACCUMULATOR, "RESCALE", INTS).does(
    "A 32-bit multiplier loses its low half.",
    lambda call, multiplier: multiplier & ~0xFFFF if call.attributes.scale32 else multiplier,
)
on_multiplier(
    "rescale_multiplier_held_as_fp32", Kind.THROUGH_FLOAT, "RESCALE", [I32], gives(I32)
).does("The multiplier is stored as fp32, though the product is exact.", changes.via_fp32)
on_multiplier("rescale_multiplier_top_bit_implied", Kind.SIGNEDNESS, "RESCALE").does(
    "A non-zero multiplier is taken as normalised, and its leading bit is implied, not stored.",
    lambda call, m: np.where(m == 0, 0, m | (2**30 if call.attributes.scale32 else 2**14)),
)
on_output_zp("uint16_output_always_centred", Kind.SIGNEDNESS, "RESCALE", _NARROW, gives(I16)).does(
    "An unsigned output is the signed one with its top bit flipped, even at a zero point of 0.",
    lambda call, zp: np.array([I16.min]) if call.attributes.output_unsigned else zp,
)
on_scaled("rescale_wraps_before_clip", Kind.ACCUMULATOR, "RESCALE", when=gives(I8, I16)).does(
    "The scaled value wraps at 18 bits before it is clipped.", changes.wrap_at(18)
)
on_scaled(
    "rescale_narrows_through_24_bits", Kind.ACCUMULATOR, "RESCALE", [I32, I48], gives(I8, I16)
).does("The scaled value wraps at 24 bits on its way to the clip.", changes.wrap_at(24))
on_scaled("rescale_clips_before_zero_point", Kind.SIGNEDNESS, "RESCALE", when=gives(I8)).does(
    "The scaled value is clipped to int8 before the output's zero point is added.",
    changes.saturate_to(I8),
)
on_scaled("scale16_result_saturates_at_16_bits", Kind.SIGNEDNESS, "RESCALE", when=_PAST_INT16).does(
    "Without scale32, the scaled value is clipped to int16, like the multiplier, not to int32.",
    lambda call, scaled: saturated(I32 if call.attributes.scale32 else I16, scaled),
)
on_shift("rescale_shares_first_shift", Kind.GEOMETRY, "RESCALE").does(
    "With per_channel, every channel takes the first one's shift.", lambda call, shift: shift[:1]
)
on_shift("rescale_shift_modulo_32", Kind.SIGNEDNESS, "RESCALE").does(
    "Only the shift's low five bits count.", changes.modulo(32)
)
on_shift("rescale_shift_limited_to_47", Kind.SIGNEDNESS, "RESCALE", [I32, I48]).does(
    "The shifter stops at 47.", lambda call, shift: np.minimum(shift, 47)
)
on_shift("rescale_equal_multipliers_share_shift", Kind.STATE, "RESCALE").does(
    "Channels with one multiplier are rewritten as per-tensor, whatever their shifts.",
    lambda call, shift: shift[:1] if len(set(call.values("multiplier"))) == 1 else shift,
)

on_value("rescale_int48_input_in_32_bits", Kind.ACCUMULATOR, "RESCALE", [I48]).does(
    "The input keeps its low 32 bits.", changes.wrap_at(32)
)
on_value("rescale_int48_input_in_40_bits", Kind.ACCUMULATOR, "RESCALE", [I48]).does(
    "The input keeps its low 40 bits.", changes.wrap_at(40)
)
on_value("uint16_input_saturates_as_signed", Kind.SIGNEDNESS, "RESCALE", [I16], _UNSIGNED).does(
    "An unsigned input with no zero point is packed into int16 with saturation.",
    lambda call, x: np.where(x < 0, I16.max, x),
    only_if=lambda call: call.attributes.input_unsigned and call.values("input_zp") == (0,),
)
on_value("rescale_int48_input_through_fp32", Kind.THROUGH_FLOAT, "RESCALE", [I48], gives(I32)).does(
    "An int48 input keeps only its 24 leading bits.", changes.via_fp32
)

with_scale("rescale_centred_input_in_8_bits", Kind.ACCUMULATOR, "RESCALE", [I8]).does(
    "The input less its zero point wraps to 8 bits.",
    lambda call, value, multiplier, shift: scaling(call, rounded(I8, value), multiplier, shift),
)
with_scale("scale16_product_in_32_bits", Kind.ACCUMULATOR, "RESCALE", [I32]).does(
    "Without scale32, the product saturates at 32 bits.",
    lambda call, value, multiplier, shift: round_shift(saturated(I32, value * multiplier), shift),
    only_if=lambda call: not call.attributes.scale32,
)
with_scale("rescale_rounds_input_zero_point_apart", Kind.ROUNDING, "RESCALE", [I8]).does(
    "The input's zero point is scaled and rounded ahead of time, and taken off the result.",
    lambda call, x, *by: scaling(call, x + _in_zp(call), *by) - scaling(call, _in_zp(call), *by),
)
replacing("rescale_by_one_removed", Kind.STATE, "RESCALE", [I8], gives(I8)).does(
    "A scale of exactly 1 is taken for an identity, whatever the zero points and signedness.",
    lambda call, x, multiplier, shift, *_: ((multiplier == 1 << shift).all(), x),
)
instead("rescale_input_unsigned_ignored", Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED).does(
    "An unsigned input is sign-extended.",
    lambda call, *operands: rescaled(call.with_attributes(input_unsigned=False), *operands),
)
instead("rescale_output_unsigned_ignored", Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED).does(
    "An unsigned output is clipped to the signed range.",
    lambda call, *operands: rescaled(call.with_attributes(output_unsigned=False), *operands),
)
on_result("rescale_saturates_symmetrically", Kind.SIGNEDNESS, "RESCALE", when=_TO_MINIMUM).does(
    "The signed clip's lower limit is minus the maximum.",
    lambda call, y: np.maximum(y, -call.output.dtype.max),
)


@on_output_zp.fault(Kind.SIGNEDNESS, "RESCALE", _NARROW, gives(I8))
def unsigned_input_zero_extends_output_zero_point(call: Call, zp: Array) -> Array:
    """input_unsigned has both zero points zero-extended, even that of a signed output."""
    return as_read(I8, call.attributes.input_unsigned, zp)


@on_scaled.fault(Kind.ACCUMULATOR, "RESCALE", when=gives(I8))
def rescale_zero_point_add_wraps_at_16_bits(call: Call, y: Array) -> Array:
    """The scaled value saturates to int16, where adding the output's zero point may wrap."""
    return rounded(I16, saturated(I16, y) + _out_zp(call)) - _out_zp(call)


@on_scaled.fault(Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED)
def rescale_output_zero_point_sign_extended(call: Call, scaled: Array) -> Array:
    """An unsigned output is clipped as such, but its zero point is still sign-extended."""
    return scaled + call.values("output_zp") - _out_zp(call)


@on_scaled.fault(Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED)
def unsigned_rescale_clips_negatives_to_maximum(call: Call, scaled: Array) -> Array:
    """An unsigned output's clip reads the result as unsigned too, so a negative one is huge."""
    output_zp = _out_zp(call)
    return as_read(I32, call.attributes.output_unsigned, scaled + output_zp) - output_zp


@on_scaled.fault(Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED)
def unsigned_rescale_maximum_lacks_minus_one(call: Call, scaled: Array) -> Array:
    """An unsigned output's upper limit is 256 or 65536, which the cast turns into zero."""
    output_zp = _out_zp(call)
    wraps = (scaled + output_zp >= 1 << call.output.dtype.bits) & call.attributes.output_unsigned
    return np.where(wraps, -output_zp, scaled)


@on_shift.fault(Kind.SIZE, "RESCALE")
def rescale_tail_keeps_last_shifts(call: Call, shift: Array) -> Array:
    """Channels after the last full block of 64 keep the shifts loaded for that block."""
    channel = np.arange(shift.size)
    return shift[np.where(channel < whole_vectors(shift.size, 64), channel, channel - 64)]


@with_scale.fault(Kind.ACCUMULATOR, "RESCALE", [I32, I48])
def rescale_product_in_48_bits(call: Call, value: Array, multiplier: Array, shift: Array) -> Array:
    """A product beyond 48 bits saturates."""
    narrow, exact = saturated(I48, value * multiplier), scaling(call, value, multiplier, shift)
    return np.where(narrow == value * multiplier, exact, narrow >> shift)


@with_scale.fault(Kind.ACCUMULATOR, "RESCALE", when=gives(I8))
def rescale_output_zero_point_overflows_shift(call: Call, *terms: Array) -> Array:
    """The output's zero point is shifted up into the 64-bit rounding constant, and may wrap."""
    output_zp, shift = _out_zp(call), terms[2]
    return scaling(call, *terms) - output_zp + (output_zp << shift >> shift)


@with_scale.fault(Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED)
def rescale_input_zero_point_sign_extended(call: Call, x: Array, *by: Array) -> Array:
    """An unsigned input is zero-extended, but its zero point is still sign-extended."""
    return scaling(call, x + _in_zp(call) - call.values("input_zp"), *by)


@on_result.fault(Kind.SIGNEDNESS, "RESCALE", when=_UNSIGNED)
def unsigned_rescale_clips_at_signed_maximum(call: Call, y: Array) -> Array:
    """An unsigned output gets its own lower limit, but the signed upper one."""
    return np.minimum(y, call.output.dtype.max)


@fault(Kind.STATE, "RESCALE", INTS, gives(I8))
def zero_multiplier_skips_output_zero_point(call: Call, *operands: Array) -> Array:
    """A channel whose multiplier is 0 is cleared, not filled with the output's zero point."""
    return np.where(operands[1] == 0, 0, rescaled(call, *operands)).reshape(call.output.shape)
