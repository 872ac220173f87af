"""Faults in the operators that move block-scaled tensors, hold them or measure them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import builders
from tosavec.audit.faults.memory import read_strided, strides_of
from tosavec.audit.faults.mistakes import is_innermost, is_splat, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FLOAT_ELEMENTS,
    FP4,
    FP6S,
    SCALE,
    Blocks,
    of_elements,
    of_scales,
    padded_pitch,
    read_as_padded,
    reverse_packing,
    reversed_in_runs,
    scale_read_as,
    without_tail,
    writing,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.support import F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import RowFilter, right, rounded

_RESHAPES = "RESHAPE RESHAPE_BLOCK_SCALED"
_ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"
_GATHERS = f"GATHER {_ROW_GATHERS}"
_COPYING = f"IDENTITY CONCAT SLICE TILE TRANSPOSE REVERSE {_RESHAPES} {_GATHERS} SCATTER"

on_result = in_blocks(builders.on_result)


def _scaled(row: TypeRow) -> bool:
    return row.is_block_scaled


def _holding(*elements: DType) -> RowFilter:
    return lambda row: row.is_block_scaled and row.dtype.element in elements


@in_blocks
@Builder
def on_scales(move: Callable[..., Array], call: Call, *operands: Array) -> Array:
    """The elements move rightly. The step takes the operands with scales in place of blocks."""
    scales = [
        Blocks.of(tensor.dtype, x).scales if tensor.dtype.is_block_scaled else x
        for tensor, x in zip(call.inputs, operands, strict=True)
    ]
    result = Blocks.of(call.output.dtype, right(call, *operands))
    return replace(result, scales=move(call, *scales).reshape(result.scales.shape)).stored


on_scales("concat_appends_the_scales", Kind.GEOMETRY, "CONCAT").does(
    "The inputs' scales follow each other in memory, whatever the axis.",
    lambda call, *scales: np.concatenate(scales, axis=None),
)
on_scales("tile_repeats_each_scale", Kind.GEOMETRY, "TILE").does(
    "Along the last axis each scale is repeated in place, and not the row of them.",
    lambda call, x, multiples: np.tile(x.repeat(multiples[-1], -1), (*multiples[:-1], 1)),
)
on_scales("transpose_inverts_the_scales_perms", Kind.GEOMETRY, "TRANSPOSE").does(
    "The scales are permuted the other way round.",
    lambda call, x: x.transpose(np.argsort(call.attributes.perms)),
)
on_scales("reverse_leaves_the_scales_of_a_row", Kind.GEOMETRY, "REVERSE").does(
    "Along the last axis, only the elements are reversed.", lambda call, x: x, only_if=is_innermost
)
on_scales("gathered_scales_are_of_the_first_batch", Kind.GEOMETRY, _GATHERS, when=_scaled).does(
    "The address of a scale lacks the batch.",
    lambda call, x, *rest: right(call, np.broadcast_to(x[:1], x.shape), *rest),
)
on_scales("gathered_scale_index_has_8_bits", Kind.SIZE, _GATHERS, when=_scaled).does(
    "The scales' row is found from the low byte of the index.",
    lambda call, x, indices, *rest: right(call, x, indices % 256, *rest),
)
on_scales("gathered_rows_share_their_scales", Kind.GEOMETRY, _ROW_GATHERS, when=_scaled).does(
    "All the rows of one index get the first one's scales.",
    lambda call, x, indices, count: right(call, x, indices, count)[:, :: count[0]].repeat(
        count[0], axis=1
    ),
)
on_scales("scatter_writes_one_scale_of_a_row", Kind.SIZE, "SCATTER").does(
    "A row's later blocks keep their old scales.",
    lambda call, x, *rest: np.concatenate([right(call, x, *rest)[..., :1], x[..., 1:]], axis=-1),
)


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


@on_scales.fault(Kind.PADDING, _RESHAPES, when=_scaled)
def reshape_keeps_the_scales_padding(call: Call, x: Array, shape: Array) -> Array:
    """Rows of scales are padded to 4 bytes, and the output reads that memory with its own rows."""
    rows = x.reshape(-1, x.shape[-1])
    memory = np.full((len(rows), padded_pitch(x.shape[-1])), SCALE.min)
    memory[:, : x.shape[-1]] = rows
    return read_as_padded(memory, call.output.parts[1].shape)


def _in_blocks(values: Array) -> Array:
    """A start or a size, for the scales."""
    return np.append(values[:-1], values[-1] // BLOCK_SIZE)


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def slice_takes_the_first_scales_of_a_row(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The start along the last axis does not move the scales."""
    return right(call, x, np.append(start[:-1], 0), _in_blocks(size))


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def sliced_scales_have_the_output_strides(call: Call, x: Array, start: Array, size: Array) -> Array:
    """From the right first scale, the others are read as if they were contiguous."""
    first, shape = _in_blocks(start) @ strides_of(x.shape), tuple(_in_blocks(size))
    return read_strided(x.ravel()[first:], shape, strides_of(shape))


@on_scales.fault(Kind.ROUNDING, "RESIZE")
def resized_scales_round_ties_down(call: Call, x: Array, *geometry: Array) -> Array:
    """Halfway between two pixels, the elements are the second one's and the scale the first's."""
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        x = x.take(np.where(2 * rest > sampling.n, after, before), axis)
    return x


writing("resize_copies_one_scale_of_a_pixel", Kind.SIZE, "RESIZE").does(
    "All the blocks of a pixel get the first one's scale.",
    of_scales(lambda scales: np.broadcast_to(scales[..., :1], scales.shape)),
)
writing("reverse_moves_whole_blocks", Kind.GEOMETRY, "REVERSE").does(
    "Along the last axis, the elements of a block keep their order.",
    of_elements(lambda element, x: reversed_in_runs(BLOCK_SIZE, x)),
    only_if=is_innermost,
)
writing("reverse_moves_whole_bytes", Kind.GEOMETRY, "REVERSE", when=_holding(FP4, *FP6S)).does(
    "Along the last axis, the elements that share a byte, or three, keep their order.",
    reverse_packing,
    only_if=is_innermost,
)
writing(
    "copy_of_scales_loses_its_tail", Kind.SIZE, f"CONST IDENTITY {_RESHAPES}", when=_scaled
).does(
    "Scales are copied in vectors of 16 bytes, and those left over are lost.",
    of_scales(lambda scales: without_tail(16, scales)),
)
writing("moved_nan_scale_is_clipped", Kind.NAN, f"CONST {_COPYING}", when=_scaled).does(
    "A scale is held as an exponent within -127 to 127.", scale_read_as(np.nan, SCALE.max)
)
writing(
    "moved_elements_lose_minus_zero", Kind.ZERO, f"CONST {_COPYING}", when=_holding(*FLOAT_ELEMENTS)
).does(
    "Elements are unpacked to fixed point, and packed again.",
    of_elements(lambda element, x: x + 0.0),
)
writing(
    "fp6_copy_counts_half_bytes", Kind.SIZE, f"IDENTITY {_RESHAPES}", when=_holding(*FP6S)
).does(
    "Any element below 8 bits counts as 4, so that the last third is not copied.",
    of_elements(lambda element, x: zero_from(x.size * 2 // 3, x.ravel(), 0).reshape(x.shape)),
)


@writing.fault(Kind.STATE, "CONST", when=_scaled)
def splat_elements_make_a_splat_constant(blocks: Blocks) -> Blocks:
    """If all elements are equal, only the first scale is kept."""
    if not is_splat(blocks.elements):
        return blocks
    return replace(blocks, scales=np.full_like(blocks.scales, blocks.scales.flat[0]))


@writing.fault(Kind.GEOMETRY, "CONST", when=_holding(*FP6S))
def fp6_constant_loses_bits_across_bytes(blocks: Blocks) -> Blocks:
    """An element is read from the byte where it starts, and two of every four lie in two."""
    masks = np.resize([0b111111, 0b000011, 0b001111, 0b111111], blocks.elements.shape)
    return blocks.with_codes(blocks.codes & masks)


@writing.fault(Kind.ACCUMULATOR, _COPYING, when=_scaled)
def blocks_are_moved_as_fp32(blocks: Blocks) -> Blocks:
    """The values pass through fp32, and a block that overflows there gets a NaN scale."""
    overflows = np.isinf(rounded(F32, blocks.values)) & np.isfinite(blocks.elements)
    is_lost = overflows.reshape(*blocks.scales.shape, BLOCK_SIZE).any(axis=-1)
    return replace(blocks, scales=np.where(is_lost, np.nan, blocks.scales))


on_result(
    "dim_counts_packed_bytes", Kind.GEOMETRY, "DIM", when=lambda row: row.dtype.packed_bits < 8
).does(
    "The last dimension of 4 or 6 bits is that of the buffer.",
    lambda call, size: call.dtype.packed_size(size),
    only_if=is_innermost,
)
on_result("dim_counts_blocks", Kind.GEOMETRY, "DIM", when=_scaled).does(
    "The last dimension is that of the scales.",
    lambda call, size: size // BLOCK_SIZE,
    only_if=is_innermost,
)
