"""Faults in CONST of block-scaled and packed types."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.mistakes import is_splat, nan_as
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_result, writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    of_elements,
    of_scales,
    scale_read_as,
)
from tosavec.audit.faults.tosa_1_1.block_moves.builders import has_blocks, holding, on_scale_bytes
from tosavec.audit.faults.tosa_1_1.mistakes import last_refreshed
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, SCALE, scaled
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import right

writing(
    "constant_scales_are_offsets_of_4_bits", Kind.ACCUMULATOR, "CONST", when=scaled("out_t")
).does(
    "The weight compressor holds each exponent as at most 15 below the largest.",
    of_scales(lambda scales: np.maximum(scales, nan_as(0, scales).max() / 2**15)),
)


@fault(Kind.GEOMETRY, "CONST", when=lambda row: row.dtype.element in FP6S)
def fp6_constant_is_read_from_the_high_bits(call: Call) -> Array:
    """The stream of bits is taken to start at the top of each byte."""
    dtype, result = call.dtype.element, np.array(right(call))
    elements = result["element"] if call.has_blocks else result
    bits = np.unpackbits(np.frombuffer(dtype.pack(elements), np.uint8), count=6 * result.size)
    codes = np.packbits(bits.reshape(-1, 6), axis=1) >> 2
    elements[...] = codes.view(dtype.storage).reshape(result.shape)
    return result


@writing.fault(Kind.GEOMETRY, "CONST", when=holding(*FP6S))
def fp6_constant_loses_bits_across_bytes(blocks: Blocks) -> Blocks:
    """An element is read from the byte where it starts, and two of every four lie in two."""
    masks = np.resize([0b111111, 0b000011, 0b001111, 0b111111], blocks.elements.shape)
    return blocks.with_codes(blocks.codes & masks)


writing("nan_elements_of_a_constant_are_zero", Kind.NAN, "CONST", when=scaled("out_t", *FP8S)).does(
    "The importer packs all elements alike, and fp4 and fp6 have no NaN.",
    of_elements(lambda element, x: nan_as(0, x)),
)
writing(
    "constant_scale_bytes_saturate_as_int8", Kind.SIGNEDNESS, "CONST", when=scaled("out_t")
).does(
    "The importer holds them in a signed byte, so no scale is above 1.",
    of_scales(lambda scales: np.fmin(scales, 1)),
)


@on_result.fault(Kind.SIZE, "CONST", [FP4, *FP6S])
def packed_constant_loses_its_partial_byte(call: Call, values: Array) -> Array:
    """The count of bytes is rounded down."""
    packed = call.dtype.pack(values)
    whole = packed[: values.size * call.dtype.packed_bits // 8]
    return call.dtype.unpack(whole.ljust(len(packed), b"\0"), values.size).reshape(values.shape)


writing("least_scale_of_a_constant_is_raised", Kind.ZERO, "CONST", when=scaled("out_t")).does(
    "The importer holds scales as normal fp32 values, which end at 2^-126.",
    scale_read_as(SCALE.min, 2 * SCALE.min),
)


@writing.fault(Kind.ZERO, "CONST", when=scaled("out_t"))
def constant_scales_end_at_a_zero_byte(blocks: Blocks) -> Blocks:
    """They are copied as a string, which the least scale ends."""
    has_ended = np.logical_or.accumulate(blocks.scales.ravel() == SCALE.min)
    return replace(
        blocks, scales=np.where(has_ended.reshape(blocks.scales.shape), SCALE.min, blocks.scales)
    )


@on_result.fault(Kind.PADDING, "CONST", [FP4, *FP6S])
def packed_rows_are_taken_to_start_a_byte(call: Call, values: Array) -> Array:
    """The reader skips padding after each row, where the stream of bits has none."""
    dtype, length = call.dtype, call.output.shape[-1] if call.output.rank else 1
    pitch, count = dtype.packed_size(length), values.size // length
    stream = dtype.pack(values).ljust(pitch * count, b"\0")
    rows = [dtype.unpack(stream[at * pitch : (at + 1) * pitch], length) for at in range(count)]
    return np.concatenate(rows).reshape(values.shape)


@writing.fault(Kind.STATE, "CONST", when=has_blocks)
def splat_elements_make_a_splat_constant(blocks: Blocks) -> Blocks:
    """If all elements are equal, only the first scale is kept."""
    if not is_splat(blocks.elements):
        return blocks
    return replace(blocks, scales=np.full_like(blocks.scales, blocks.scales.flat[0]))


@writing.fault(Kind.APPROXIMATION, "CONST", when=has_blocks)
def constant_scales_are_printed_with_six_places(blocks: Blocks) -> Blocks:
    """The exporter writes them as decimals, in which any below 2^-20 is zero."""
    return replace(blocks, scales=np.where(blocks.scales < 2.0**-20, SCALE.min, blocks.scales))


@fault(Kind.SIZE, "CONST", when=lambda row: row.dtype.element in FP6S)
def fp6_constant_is_unpacked_in_pages(call: Call) -> Array:
    """The reader starts afresh on each page of 1,024 bytes, and loses an element on its edge."""
    result = np.array(right(call))
    elements = result["element"] if call.has_blocks else result
    first_bits = 6 * np.arange(result.size).reshape(result.shape)
    elements[first_bits // 8192 != (first_bits + 5) // 8192] = 0
    return result


@on_scale_bytes.fault(Kind.SIZE, "CONST", when=has_blocks)
def run_of_constant_scales_ends_at_255(call: Call, scales: Array) -> Array:
    """Equal scales are held as a count that saturates in a byte, and the rest stay zero bytes."""
    flat = scales.ravel()
    starts = last_refreshed(np.append(True, flat[1:] != flat[:-1]))
    return np.where(np.arange(flat.size) - starts < 255, flat, 0).reshape(scales.shape)


@fault(Kind.STATE, "CONST", when=lambda row: row.dtype.element is FP4)
def fp4_splat_fills_only_the_low_nibbles(call: Call) -> Array:
    """A repeated element is expanded by filling bytes with its code."""
    result = np.array(right(call))
    elements = result["element"] if call.has_blocks else result
    if is_splat(elements):
        elements.flat[1::2] = 0
    return result


@fault(Kind.STATE, "CONST", when=lambda row: row.dtype.element is FP4)
def equal_bytes_make_an_fp4_splat(call: Call) -> Array:
    """A constant whose bytes are all equal is read as a splat of its first nibble."""
    result = np.array(right(call))
    elements = result["element"] if call.has_blocks else result
    codes = elements.ravel().view(np.uint8)
    if codes.size % 2 == 0 and is_splat(codes[::2]) and is_splat(codes[1::2]):
        elements[...] = elements.flat[0]
    return result
