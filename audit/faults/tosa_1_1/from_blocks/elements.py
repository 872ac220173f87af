"""Faults in decoding a block's elements."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import on_input_blocks, on_input_elements
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    binade,
    flush_elements,
    of_elements,
    spread_nan_to_scale,
)
from tosavec.audit.faults.tosa_1_1.from_blocks.rows import CASTS, keeps_subnormals, out_of
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP4, FP6S, MXINT8, all_of, scaled
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import gives

_E5M2_TO_E4M3 = all_of(scaled("in_t", E5M2), gives(E4M3))

on_input_elements(
    "element_takes_the_output_type_first", Kind.ACCUMULATOR, CASTS, when=_E5M2_TO_E4M3
).does(
    "An element leaves the range of fp8e4m3 before its scale can bring it back.",
    changes.through(E4M3),
)
on_input_blocks(
    "mxint8_magnitude_is_an_inversion",
    Kind.ROUNDING,
    CASTS,
    when=all_of(scaled("in_t", MXINT8), gives(*FLOATS)),
).does(
    "A negative element has its bits inverted, and so is a step too near to zero.",
    of_elements(lambda element, x: x + (x < 0) / 64),
)


@on_input_elements.fault(Kind.ROUNDING, CASTS, when=all_of(scaled("in_t", MXINT8), gives(*FP8S)))
def mxint8_is_rounded_before_it_is_normalised(call: Call, elements: Array) -> Array:
    """It keeps as many places as the output has, even where its leading bits are zeros."""
    return changes.fixed_point(call.output.dtype.fraction_bits)(call, elements)


@on_input_blocks.fault(Kind.NAN, CASTS, when=out_of(FP8S))
def fp8_elements_are_always_finite(blocks: Blocks) -> Blocks:
    """The decoder of fp4 and fp6 serves fp8 too, and takes NaN and infinity for numbers."""
    element, codes = blocks.element, blocks.codes
    one_binade_lower = blocks.with_codes(codes - (1 << element.fraction_bits)).elements
    is_finite = np.isfinite(blocks.elements)
    return replace(blocks, elements=np.where(is_finite, blocks.elements, 2 * one_binade_lower))


@on_input_elements.fault(Kind.NAN, CASTS, when=scaled("in_t", E4M3))
def nan_element_is_known_only_without_a_sign(call: Call, elements: Array) -> Array:
    """The byte is compared with 0x7F before its sign is masked, so 0xFF gives -480."""
    codes = np.asarray(call.inputs[0].parts[0].data).view(np.uint8)
    return np.where(codes == 0xFF, -480, elements)


@on_input_blocks.fault(Kind.NAN, CASTS, when=scaled("in_t", *FP8S))
def nan_element_spoils_its_block(blocks: Blocks) -> Blocks:
    """One flag serves a NaN scale and a NaN element."""
    return spread_nan_to_scale(blocks)


on_input_blocks(
    "fp4_pair_takes_the_sign_of_its_byte", Kind.SIGNEDNESS, CASTS, when=scaled("in_t", FP4)
).does(
    "The sign is read from bit 7 for both nibbles.",
    of_elements(lambda element, x: np.copysign(x, x[..., 1::2].repeat(2, axis=-1))),
)
on_input_blocks(
    "lowest_mxint8_is_raised", Kind.SIGNEDNESS, CASTS, when=out_of([MXINT8], [F16, F32])
).does(
    "The range is taken to be symmetric, so that -128 counts as -127.",
    of_elements(lambda element, x: np.maximum(x, -element.max)),
)
on_input_blocks("mxint8_is_loaded_as_unsigned", Kind.SIGNEDNESS, CASTS, when=out_of([MXINT8])).does(
    "The file's type is an unsigned byte, and it is read as one.",
    of_elements(lambda element, x: x % 4),
)
on_input_blocks("subnormal_elements_are_halved", Kind.ZERO, CASTS, when=keeps_subnormals).does(
    "The bias is taken from an exponent of 0, where that should count as 1.",
    of_elements(lambda element, x: np.where(np.abs(x) < element.normal_min, x / 2, x)),
)
on_input_blocks(
    "subnormal_elements_are_read_as_zero", Kind.ZERO, CASTS, when=keeps_subnormals
).does("An element with an exponent of 0 is zero, whatever its scale.", flush_elements)


@on_input_elements.fault(Kind.ZERO, CASTS, when=keeps_subnormals)
def subnormal_elements_gain_a_leading_one(call: Call, elements: Array) -> Array:
    """Only zero is told apart from the normal elements."""
    least = call.dtype.element.normal_min
    return np.where(np.abs(elements) < least, (elements + np.sign(elements) * least) / 2, elements)


on_input_blocks(
    "fp4_is_decoded_in_two_straight_pieces",
    Kind.APPROXIMATION,
    CASTS,
    when=all_of(scaled("in_t", FP4), gives(E4M3, *FLOATS)),
).does(
    "The step is a half up to 2 and then 1, so the last code gives 5 and not 6.",
    of_elements(lambda element, x: x.clip(-5, 5)),
)
on_input_blocks(
    "mxint8_is_read_as_a_normalised_byte",
    Kind.APPROXIMATION,
    CASTS,
    when=all_of(scaled("in_t", MXINT8), gives(F16, F32)),
).does(
    "A texture unit divides it by 127, and that is doubled.",
    of_elements(lambda element, x: np.maximum(x * 128 / 127, -2)),
)


@on_input_blocks.fault(Kind.APPROXIMATION, CASTS, when=scaled("in_t", *FP6S))
def fp6_is_decoded_in_the_other_format(blocks: Blocks) -> Blocks:
    """The tables of fp6e3m2 and fp6e2m3 are exchanged."""
    (other,) = set(FP6S) - {blocks.element}
    return replace(blocks, element=other).with_codes(blocks.codes)


on_input_blocks(
    "infinite_element_is_decoded_as_nan",
    Kind.INFINITY,
    CASTS,
    when=all_of(scaled("in_t", E5M2), gives(*WITH_INFINITY)),
).does(
    "As in fp8e4m3, whatever is not finite is NaN.",
    of_elements(lambda element, x: np.where(np.isinf(x), np.nan, x)),
)
on_input_blocks(
    "top_binade_of_elements_is_not_finite", Kind.INFINITY, CASTS, when=out_of([FP4, *FP6S, E4M3])
).does(
    "An exponent of all ones means infinity or NaN, as in IEEE 754.",
    of_elements(
        lambda element, x: np.select(
            [np.abs(x) == 2 ** binade(element.max), binade(x) == binade(element.max)],
            [x * np.inf, np.nan],
            x,
        )
    ),
)


@on_input_blocks.fault(Kind.INFINITY, CASTS, when=all_of(scaled("in_t", E5M2), gives(BF16, F32)))
def small_scale_makes_infinity_finite(blocks: Blocks) -> Blocks:
    """The scale is added to the widened element's exponent, even where that is all ones."""
    return replace(blocks, elements=blocks.elements.clip(-(2.0**128), 2.0**128))


@on_input_elements.fault(Kind.ACCUMULATOR, CASTS, when=out_of(FP8S, FLOATS))
def fp8_elements_are_decoded_to_int16(call: Call, elements: Array) -> Array:
    """The decoder's table holds 16-bit fixed point, which loses the small end of fp8."""
    step = 2 ** (binade(call.dtype.element.max) - 14)
    return np.trunc(elements / step) * step


@on_input_elements.fault(Kind.ROUNDING, CASTS, when=out_of([FP4, *FP6S, *FP8S], FLOATS))
def widened_element_repeats_its_fraction(call: Call, elements: Array) -> Array:
    """The new low bits are copies of the fraction, as where a colour is widened, and not zeros."""
    element = call.dtype.element
    leading = np.copysign(2 ** binade(elements), elements)
    repeated = leading + (elements - leading) / (1 - 2.0**-element.fraction_bits)
    return np.where(np.isfinite(elements) & (elements != 0), repeated, elements)


on_input_blocks(
    "unpacked_nibbles_are_not_interleaved", Kind.GEOMETRY, CASTS, when=scaled("in_t", FP4)
).does(
    "A block's sixteen low nibbles come out first, and then its high ones.",
    of_elements(lambda element, x: x.reshape(-1, 16, 2).swapaxes(1, 2).reshape(x.shape)),
)


@on_input_elements.fault(Kind.NAN, CASTS, when=out_of([E5M2], WITH_INFINITY))
def signalling_nan_element_is_infinite(call: Call, elements: Array) -> Array:
    """Only the upper bit of the fraction tells NaN from infinity."""
    codes = np.asarray(call.inputs[0].parts[0].data).view(np.uint8)
    return np.select([codes == 0x7D, codes == 0xFD], [np.inf, -np.inf], elements)


@on_input_blocks.fault(Kind.SIGNEDNESS, CASTS, when=out_of(FP6S))
def fp6_bytes_are_joined_as_signed(blocks: Blocks) -> Blocks:
    """Three signed bytes are ORed into a word, so a top bit sets all the bits above it."""
    shifts = 6 * np.arange(4)
    words = (blocks.codes.reshape(-1, 4).astype(np.int64) << shifts).sum(axis=1, keepdims=True)
    joined = words | -(words & 0x80) | -(words & 0x8000)
    return blocks.with_codes((joined >> shifts & 0x3F).reshape(blocks.elements.shape))


on_input_elements("fp4_minus_zero_is_the_lowest_value", Kind.ZERO, CASTS, when=out_of([FP4])).does(
    "The table is that of int4 with its other entries replaced, and the code 8 still gives -8.",
    lambda call, x: np.where((x == 0) & np.signbit(x), -8, x),
)
on_input_elements(
    "negative_mxint8_power_of_two_is_halved", Kind.SIGNEDNESS, CASTS, when=out_of([MXINT8])
).does(
    "The exponent comes from a count of sign bits, of which a negative power of two has one more.",
    lambda call, x: np.where(np.frexp(x)[0] == -0.5, x / 2, x),
)


@on_input_elements.fault(Kind.SIGNEDNESS, CASTS, when=out_of([FP4]))
def low_nibble_is_looked_up_without_a_mask(call: Call, elements: Array) -> Array:
    """The whole byte indexes a shuffle, which gives zero where the other element's sign is set."""
    decoded = elements.copy()
    decoded[..., ::2][np.signbit(elements[..., 1::2])] = 0
    return decoded


@on_input_blocks.fault(Kind.GEOMETRY, CASTS, when=out_of(FP6S))
def fp6_rows_are_taken_to_start_a_vector(blocks: Blocks) -> Blocks:
    """The pitch is rounded up to 16 bytes, which an odd count of blocks does not fill."""
    element, shape = blocks.element, blocks.elements.shape
    length, count = element.packed_size(shape[-1]), blocks.elements.size // shape[-1]
    pitch = length + -length % 16
    memory = element.pack(element.store(blocks.elements)).ljust(count * pitch, b"\0")
    rows = np.frombuffer(memory, np.uint8).reshape(count, pitch)[:, :length]
    misread = element.unpack(rows.tobytes(), blocks.elements.size)
    return replace(blocks, elements=element.widen(misread).reshape(shape))


on_input_elements(
    "fp8_elements_have_the_larger_bias", Kind.APPROXIMATION, CASTS, when=out_of(FP8S)
).does(
    "The decoder has the bias of the formats without -0, which is 1 more.", lambda call, x: x / 2
)
on_input_elements(
    "mxint8_is_ored_into_a_bf16", Kind.ACCUMULATOR, CASTS, when=out_of([MXINT8], [BF16])
).does(
    "As for fp16, the byte becomes the fraction of a constant, which here has room for 7 bits.",
    lambda call, x: in_bits(7, x * 64) / 64,
)


@on_input_elements.fault(Kind.ZERO, CASTS, when=all_of(keeps_subnormals, out_of([*FP6S, *FP8S])))
def subnormal_element_is_normalised_by_one_place(call: Call, elements: Array) -> Array:
    """One shift is enough for fp4, and after it the leading bit is taken to be set."""
    half = call.dtype.element.normal_min / 2
    return np.where(np.abs(elements) < half, elements + np.sign(elements) * half, elements)


@on_input_blocks.fault(Kind.ZERO, CASTS, when=out_of(FLOAT_ELEMENTS, FLOATS))
def all_subnormal_block_gated(blocks: Blocks) -> Blocks:
    """The test for an empty block reads only the exponents, and so drops one of subnormals."""
    is_used = any_in_block(flush_elements(blocks).elements)
    return blocks.cleared(~is_used.repeat(BLOCK_SIZE, axis=-1))
