"""Faults in CONCAT, SLICE and TILE of block-scaled tensors."""

import math

import numpy as np

from tosavec.audit.faults.memory import read_strided, strides_of
from tosavec.audit.faults.mistakes import is_innermost, is_splat, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import Blocks, of_elements
from tosavec.audit.faults.tosa_1_1.block_moves.builders import (
    on_scale_bytes,
    on_scales,
    scale_bytes,
)
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, SCALE, scaled
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import right


def _counted_in_blocks(values: Array) -> Array:
    """A start or a size, for the scales."""
    return np.append(values[:-1], values[-1] // BLOCK_SIZE)


on_scales("concat_appends_the_scales", Kind.GEOMETRY, "CONCAT").does(
    "The inputs' scales follow each other in memory, whatever the axis.",
    lambda call, *scales: np.concatenate(scales, axis=None),
)


@on_scales.fault(Kind.GEOMETRY, "CONCAT")
def concat_does_not_sum_the_offsets_of_scales(call: Call, *inputs: Array) -> Array:
    """Each input's scales start at the length of the one before, and not of all before."""
    axis, start = call.attributes.axis, 0
    joined = np.full(call.output.parts[1].shape, SCALE.min)
    for scales in inputs:
        length = scales.shape[axis]
        joined.swapaxes(0, axis)[start : start + length] = scales.swapaxes(0, axis)
        start = length
    return joined


@on_scales.fault(Kind.GEOMETRY, "CONCAT")
def concat_spaces_the_scales_evenly(call: Call, *scales: Array) -> Array:
    """Each input's scales are placed as if all inputs had the first one's length."""
    axis = call.attributes.axis
    parts = [np.moveaxis(x, axis, 0) for x in scales]
    result = np.full_like(np.concatenate(parts), SCALE.min)
    for position, part in enumerate(parts):
        place = result[position * len(parts[0]) :][: len(part)]
        place[...] = part[: len(place)]
    return np.moveaxis(result, 0, axis)


@on_scale_bytes.fault(Kind.SIZE, "CONCAT")
def concat_joins_the_scales_of_eight_inputs(call: Call, scales: Array, *inputs: Array) -> Array:
    """A longer list is split, and the later passes move only elements."""
    axis = call.attributes.axis
    return zero_from(sum(t.parts[1].shape[axis] for t in call.inputs[:8]), scales, axis)


@on_scale_bytes.fault(Kind.PADDING, "CONCAT", when=scaled("in_out_t"))
def concat_keeps_the_padding_of_scale_rows(call: Call, scales: Array, *inputs: Array) -> Array:
    """Each row of scales is padded to four bytes, and rows are joined with that padding."""
    if not is_innermost(call):
        return scales
    outer = [(0, 0)] * (scales.ndim - 1)
    rows = [np.pad(row, [*outer, (0, -row.shape[-1] % 4)]) for row in map(scale_bytes, inputs)]
    return np.concatenate(rows, axis=-1)[..., : scales.shape[-1]]


@fault(Kind.ROUNDING, "SLICE", [dtype.in_blocks for dtype in (FP4, *FP6S)])
def packed_slice_starts_at_an_even_block(call: Call, x: Array, start: Array, size: Array) -> Array:
    """Elements are unpacked 64 at a time, from a start that is rounded down to that."""
    aligned = np.append(start[:-1], start[-1] - start[-1] % (2 * BLOCK_SIZE))
    result = np.array(right(call, x, start, size))
    result["element"] = right(call, x, aligned, size)["element"]
    return result


@fault(Kind.GEOMETRY, "SLICE", [FP4.in_blocks])
def fp4_slice_starts_at_a_byte_offset(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The last start is added to the elements' address without being halved."""
    shifted = x.copy()
    shifted["element"] = np.roll(x["element"], -start[-1])
    return right(call, shifted, start, size)


@on_scale_bytes.fault(Kind.GEOMETRY, "SLICE", when=scaled("in_out_t"))
def slice_of_scales_starts_at_the_element_index(
    call: Call, scales: Array, x: Array, start: Array, size: Array
) -> Array:
    """The last start is not divided by 32. It is clamped, so that the slice still fits."""
    source = scale_bytes(x)
    clamped = np.minimum(start, np.subtract(source.shape, scales.shape))
    return right(call, source, clamped, scales.shape)


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def slice_takes_the_first_scales_of_a_row(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The start along the last axis does not move the scales."""
    return right(call, x, np.append(start[:-1], 0), _counted_in_blocks(size))


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def sliced_scales_have_the_output_strides(call: Call, x: Array, start: Array, size: Array) -> Array:
    """From the right first scale, the others are read as if they were contiguous."""
    first, shape = _counted_in_blocks(start) @ strides_of(x.shape), tuple(_counted_in_blocks(size))
    return read_strided(x.ravel()[first:], shape, strides_of(shape))


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def sliced_scales_start_within_four_axes(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The descriptor of the scales has starts for the inner four axes alone."""
    first = _counted_in_blocks(start)
    first[:-4] = 0
    return right(call, x, first, call.output.parts[1].shape)


@on_scales.fault(Kind.SIZE, "SLICE")
def sliced_scales_have_8_bit_starts(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The descriptor of the scales has a byte for each start."""
    first = _counted_in_blocks(start)
    return right(call, x, first % 256, call.output.parts[1].shape)


on_scales("tile_repeats_each_scale", Kind.GEOMETRY, "TILE").does(
    "Along the last axis each scale is repeated in place, and not the row of them.",
    lambda call, x, multiples: np.tile(x.repeat(multiples[-1], -1), (*multiples[:-1], 1)),
)
on_scales("tile_repeats_the_whole_buffer_of_scales", Kind.GEOMETRY, "TILE").does(
    "The scales are copied end to end, as if only the first axis had a multiple.",
    lambda call, x, multiples: np.tile(x.ravel(), multiples.prod()),
)


@on_scale_bytes.fault(Kind.SIZE, "TILE")
def tiled_scales_end_at_a_power_of_two(
    call: Call, scales: Array, x: Array, multiples: Array
) -> Array:
    """Scales are repeated by doubling, and the copies that remain after that are not made."""
    for axis, multiple in enumerate(multiples.tolist()):
        made = 1 << multiple.bit_length() - 1
        scales = zero_from(scales.shape[axis] // multiple * made, scales, axis)
    return scales


on_scale_bytes("slice_copies_its_scales_in_pairs", Kind.SIZE, "SLICE").does(
    "A row's scales move as 16-bit words, and a last odd one is left behind.",
    lambda call, scales, *_: zero_from(whole_vectors(scales.shape[-1], 2), scales, -1),
)


@on_scale_bytes.fault(Kind.SIGNEDNESS, "CONCAT TILE")
def scale_is_sign_extended_into_its_neighbour(call: Call, scales: Array, *_: Array) -> Array:
    """Two scales of a row are ORed into one word, and the first is a signed byte."""
    joined = scales.copy()
    joined[..., 1::2] |= (scales[..., :-1:2] >> 7) * 0xFF
    return joined


@fault(Kind.STATE, "CONCAT")
def concat_merges_inputs_with_equal_elements(call: Call, *inputs: Array) -> Array:
    """Buffers are shared by a hash of their shape and elements, which leaves out the scales."""
    known: dict[tuple[Shape, bytes], Array] = {}
    return right(call, *(known.setdefault((x.shape, x["element"].tobytes()), x) for x in inputs))


@fault(Kind.ROUNDING, "CONCAT")
def concat_brings_its_inputs_to_one_scale(call: Call, *inputs: Array) -> Array:
    """As for quantized integers, inputs with one scale each are rescaled to the largest."""
    result = right(call, *inputs)
    if not all(is_splat(scale_bytes(x)) for x in inputs):
        return result
    blocks = Blocks.of(call.dtype, result)
    largest = np.full_like(blocks.elements, blocks.scales.max())
    return call.dtype.joined(blocks.values / largest, largest)


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def view_of_whole_rows_skips_one_scale_each(
    call: Call, x: Array, start: Array, size: Array
) -> Array:
    """A slice of only the first axis is a view, whose offset in the scales counts rows."""
    shape = call.output.parts[1].shape
    if x.ndim < 2 or shape[1:] != x.shape[1:]:
        return right(call, x, _counted_in_blocks(start), shape)
    first = start[0] * math.prod(shape[1:-1])
    return x.ravel()[first : first + math.prod(shape)]


on_scale_bytes("last_multiple_of_the_scales_counts_blocks", Kind.GEOMETRY, "TILE").does(
    "The last multiple is divided by 32 as a size is, and the other scales are not written.",
    lambda call, scales, x, multiples: zero_from(
        scale_bytes(x).shape[-1] * math.ceil(multiples[-1] / BLOCK_SIZE), scales, -1
    ),
)


@on_scales.fault(Kind.SIZE, "CONCAT")
def concat_sorts_its_scales_by_name(call: Call, *scales: Array) -> Array:
    """The inputs' scales are kept under their positions as text, where 10 comes before 2."""
    order = sorted(range(len(scales)), key=str)
    return np.concatenate([scales[position] for position in order], call.attributes.axis)


@on_scales.fault(Kind.SIZE, "SLICE")
def sliced_scales_have_a_stride_of_10_bits(
    call: Call, x: Array, start: Array, size: Array
) -> Array:
    """Each stride in the descriptor of the input's scales wraps at 1,024."""
    misread = read_strided(x, x.shape, strides_of(x.shape) % 1024)
    return right(call, misread, _counted_in_blocks(start), call.output.parts[1].shape)


writing("tile_of_one_block_is_a_broadcast", Kind.STATE, "TILE").does(
    "The test for a last axis of length 1 looks at the scales, so one element fills each row.",
    of_elements(lambda element, x: np.broadcast_to(x[..., :1], x.shape)),
    only_if=lambda call: call.inputs[0].shape[-1] == BLOCK_SIZE < call.output.shape[-1],
)


@on_scale_bytes.fault(Kind.GEOMETRY, "CONCAT")
def concat_strobe_covers_neighbour_scale(call: Call, scales: Array, *inputs: Array) -> Array:
    """Over four scales go to an odd column in 16-bit words, which clear the byte before."""
    if not is_innermost(call):
        return scales
    written, start = scales.copy(), 0
    for x in inputs:
        count = x.shape[-1] // BLOCK_SIZE
        if start % 2 and count > 4:
            written[..., start - 1] = 0
        start += count
    return written


on_scales("equal_ends_give_uniform_offsets", Kind.GEOMETRY, "CONCAT").does(
    "If the first and last inputs have one length, all the scales are placed as if each had it.",
    concat_spaces_the_scales_evenly,
    only_if=lambda call: call.inputs[0].shape == call.inputs[-1].shape,
)
on_scales("unit_batch_appends_scales", Kind.GEOMETRY, "CONCAT").does(
    "If the first axis is 1, the scales follow each other in memory, whatever the other axes.",
    lambda call, *scales: np.concatenate(scales, axis=None),
    only_if=lambda call: call.inputs[0].shape[0] == 1,
)
on_scales("whole_rows_make_scales_contiguous", Kind.GEOMETRY, "SLICE").does(
    "A slice that keeps the last two axes whole copies its scales as one contiguous run.",
    sliced_scales_have_the_output_strides,
    only_if=lambda call: call.inputs[0].shape[-2:] == call.output.shape[-2:],
)
