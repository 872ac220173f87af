"""Faults in CAST's input_unsigned."""

import numpy as np

from tosavec.audit.faults.builders import on_attribute
from tosavec.audit.faults.mistakes import is_splat, through_fp32, whole_vectors, with_guard_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, in_draft, instead, on_input, on_result
from tosavec.audit.faults.tosa_1_1.rows import all_of
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16, I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import FLOATS, INTS
from tosavec.verify.variants.record import converts, gives, right, rounded

_MAY_ROUND = converts(lambda a, b: b.is_float and a.bits > b.fraction_bits + 1)
_TO_WIDER = converts(lambda a, b: b.is_int and b.bits > a.bits)
_KEEPS_THE_TOP_BIT = converts(lambda given, wanted: wanted.is_float or wanted.bits > given.bits)


def _is_unsigned(call: Call) -> bool:
    return call.attributes.input_unsigned


on_unsigned = in_draft(on_attribute("input_unsigned"))

instead("uint16_reaches_bf16_through_fp16", Kind.ROUNDING, "CAST", [I16], gives(BF16)).does(
    "The only unsigned conversion gives fp16, which is rounded again.",
    lambda call, x: rounded(F16, unsigned(I16, x)),
    only_if=_is_unsigned,
)
instead("uint32_reaches_bf16_through_fp32", Kind.ROUNDING, "CAST", [I32], gives(BF16)).does(
    "It is rounded twice, and the first step may make a tie.",
    lambda call, x: through_fp32(unsigned(I32, x)),
    only_if=_is_unsigned,
)
instead("uint32_to_float_drops_the_last_bit", Kind.ROUNDING, "CAST", [I32], gives(F32, BF16)).does(
    "A large value is halved with no sticky bit, converted, and doubled.",
    lambda call, x: np.where(x < 0, unsigned(I32, x) >> 1 << 1, x).astype(float),
    only_if=_is_unsigned,
)
instead("uint32_to_fp32_rounds_twice", Kind.ROUNDING, "CAST", [I32], gives(F32)).does(
    "The signed value is converted, and 2^32 is added if it is negative.",
    lambda call, x: rounded(F32, x.astype(float)) + (x < 0) * 2.0**32,
    only_if=_is_unsigned,
)
on_result("unsigned_cast_to_float_truncates", Kind.ROUNDING, "CAST", [I16, I32], _MAY_ROUND).does(
    "With no instruction for it, the bits are shifted into place, and the rest is dropped.",
    lambda call, x: with_guard_bits(0, call.output.dtype, np.asarray(x)),
    only_if=_is_unsigned,
)
instead("unsigned_halves_are_converted_apart", Kind.ROUNDING, "CAST", [I32], gives(BF16)).does(
    "Each half of the word is rounded to the output's type, and then they are added.",
    lambda call, x: (
        rounded(call.output.dtype, x & 0xFFFF0000) + rounded(call.output.dtype, x & 0xFFFF)
    ),
    only_if=_is_unsigned,
)
on_unsigned("cast_to_float_ignores_unsigned", Kind.SIGNEDNESS, "CAST", INTS, gives(*FLOATS)).does(
    "A conversion to floating point is always signed.", lambda call, flag: False
)
instead("uint32_is_clipped_to_int32", Kind.SIGNEDNESS, "CAST", [I32], gives(BF16, F32, I64)).does(
    "The converter takes signed words, so a larger value saturates on its way there.",
    lambda call, x: np.minimum(unsigned(I32, x), I32.max),
    only_if=_is_unsigned,
)
instead(
    "uint8_is_signed_in_its_first_step", Kind.SIGNEDNESS, "CAST", [I8], gives(I32, *FLOATS)
).does(
    "It widens by way of 16 bits, and only the second step knows that it is unsigned.",
    lambda call, x: unsigned(I16, x),
    only_if=_is_unsigned,
)
on_unsigned("unsigned_cast_extends_the_sign", Kind.SIGNEDNESS, "CAST", INTS, _TO_WIDER).does(
    "A widening is always signed.", lambda call, flag: False
)
instead(
    "unsigned_mask_is_the_signed_maximum", Kind.SIGNEDNESS, "CAST", INTS, _KEEPS_THE_TOP_BIT
).does(
    "The value is ANDed with its type's largest one, which lacks the top bit.",
    lambda call, x: x & call.dtype.magnitude_mask,
    only_if=_is_unsigned,
)
instead("unsigned_narrowing_saturates", Kind.SIGNEDNESS, "CAST", [I16, I32], gives(I8)).does(
    "An unsigned value is clipped to 255.",
    lambda call, x: unsigned(call.dtype, x).clip(max=255),
    only_if=_is_unsigned,
)


@fault(Kind.SIZE, "CAST", INTS, _KEEPS_THE_TOP_BIT)
def tail_of_an_unsigned_cast_is_signed(call: Call, x: Array) -> Array:
    """The scalar loop after the last whole vector of 32 does not read the attribute."""
    is_tail = np.arange(x.size).reshape(x.shape) >= whole_vectors(x.size, 32)
    signed = right(call.with_attributes(input_unsigned=False), x)
    return np.where(is_tail, signed, right(call, x))


on_unsigned("folded_cast_ignores_unsigned", Kind.STATE, "CAST", INTS, _TO_WIDER).does(
    "A constant is folded as signed.",
    lambda call, flag: False,
    only_if=lambda call: call.inputs[0].data is not None,
)
instead("uint16_to_fp16_saturates", Kind.INFINITY, "CAST", [I16], gives(F16)).does(
    "The values that round to infinity become 65504.",
    lambda call, x: unsigned(I16, x).clip(max=F16.max),
    only_if=_is_unsigned,
)
instead("uint32_to_fp16_never_overflows", Kind.INFINITY, "CAST", [I32], gives(F16)).does(
    "It is narrowed to the 16 bits that the converter takes, so a large value wraps.",
    lambda call, x: unsigned(I16, x),
    only_if=_is_unsigned,
)
instead("uint32_is_ored_into_a_float", Kind.APPROXIMATION, "CAST", [I32], gives(F32, BF16)).does(
    "As for the narrower types, it becomes the fraction of 2^23, which has room for 23 bits.",
    lambda call, x: x & (1 << 23) - 1,
    only_if=_is_unsigned,
)
instead(
    "unsigned_cast_takes_the_magnitude", Kind.SIGNEDNESS, "CAST", INTS, _KEEPS_THE_TOP_BIT
).does(
    "The converter splits off a sign and a magnitude, and the attribute only clears the sign.",
    lambda call, x: np.abs(x),
    only_if=_is_unsigned,
)
instead(
    "unsigned_cast_corrects_only_above_the_half", Kind.SIGNEDNESS, "CAST", INTS, _KEEPS_THE_TOP_BIT
).does(
    "The range is added to a signed value whose bits are above the sign bit, but not equal to it.",
    lambda call, x: np.where(x == call.dtype.min, x, unsigned(call.dtype, x)),
    only_if=_is_unsigned,
)
instead("low_half_of_a_uint32_is_signed", Kind.SIGNEDNESS, "CAST", [I32], gives(*FLOATS)).does(
    "The halves are converted apart and then added, and the low one is loaded as an int16.",
    lambda call, x: (x & 0xFFFF0000) + I16.held(x),
    only_if=_is_unsigned,
)


@fault(Kind.ROUNDING, "CAST", [I16, I32], all_of(_MAY_ROUND, gives(BF16, F32)))
def unsigned_value_rounds_past_its_top_bit(call: Call, x: Array) -> Array:
    """It is rounded as an integer of its own width, so the largest values wrap to zero."""
    values = right(call, x)
    return np.where(rounded(call.output.dtype, values) == 2.0**call.dtype.bits, 0, values)


on_unsigned(
    "unsigned_flag_lost_in_later_jobs", Kind.SIZE, "CAST", [I8, I16], gives(I32, *FLOATS)
).does(
    "The input is split into jobs of 16,384 bytes, and only the first has the attribute.",
    lambda call, flag: False,
    only_where=lambda call, x: np.arange(x.size).reshape(x.shape) >= 16384 * 8 // call.dtype.bits,
)
on_unsigned(
    "scalar_register_ignores_unsigned", Kind.SIGNEDNESS, "CAST", INTS, _KEEPS_THE_TOP_BIT
).does(
    "A tensor of one value goes through the scalar register, which always extends the sign.",
    lambda call, flag: False,
    only_if=lambda call: call.output.size == 1,
)
on_unsigned(
    "unsigned_cast_folded_splat_is_signed", Kind.SIGNEDNESS, "CAST", INTS, _KEEPS_THE_TOP_BIT
).does(
    "The folder for a splat of several values does not read the attribute.",
    lambda call, flag: False,
    only_where=lambda call, x: x.size > 1 and is_splat(x),
)
on_unsigned("collapsed_cast_loses_unsigned", Kind.SIGNEDNESS, "CAST", [I32], gives(I64)).does(
    "The pass that collapses ranks above 4 rebuilds the cast without the attribute.",
    lambda call, flag: False,
    only_if=lambda call: call.output.rank > 4,
)
on_input(
    "unsigned_cast_high_rank_mask_too_short", Kind.SIGNEDNESS, "CAST", [I8], gives(I32, F32)
).does(
    "Past rank 4, the generic kernel reads unsigned bytes through a mask of 7 bits.",
    lambda call, x: x & 0x7F,
    only_if=lambda call: _is_unsigned(call) and call.output.rank > 4,
)
