"""Faults in the operators that hold, move or resize block-scaled tensors."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.mistakes import nan_as, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FP4,
    FP6S,
    MXINT8,
    SCALE,
    Blocks,
    of_elements,
    of_scales,
    writing,
)
from tosavec.audit.faults.tosa_1_1.block_moves import on_scales
from tosavec.audit.faults.tosa_1_1.oversights.block_moves import on_pixels
from tosavec.audit.faults.tosa_1_1.slips.block_moves import fault, on_result, on_scale_bytes
from tosavec.audit.faults.tosa_1_1.slips.pieces import scaled
from tosavec.operators import Call
from tosavec.operators.families.image import Sampling, samplings
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import right

_GATHERS = "GATHER ROW_GATHER ROW_GATHER_BLOCK_SCALED"

writing(
    "constant_scales_are_offsets_of_4_bits", Kind.ACCUMULATOR, "CONST", when=scaled("out_t")
).does(
    "The weight compressor holds each exponent as at most 15 below the largest.",
    of_scales(lambda scales: np.maximum(scales, nan_as(0, scales).max() / 2**15)),
)
writing("nan_elements_of_a_constant_are_zero", Kind.NAN, "CONST", when=scaled("out_t", *FP8S)).does(
    "The importer packs all elements alike, and fp4 and fp6 have no NaN.",
    of_elements(lambda element, x: nan_as(0, x)),
)
writing(
    "moved_mxint8_is_kept_symmetric",
    Kind.SIGNEDNESS,
    "CONCAT SLICE TRANSPOSE SCATTER",
    [MXINT8.in_blocks],
).does(
    "The output stage clips to 127 either way, as it does for a cast.",
    of_elements(lambda element, x: np.maximum(x, -element.max)),
)
on_scales("transpose_to_the_same_shape_keeps_the_scales", Kind.STATE, "TRANSPOSE").does(
    "The output shares the input's scales if their shapes are equal.",
    lambda call, scales: scales,
    only_if=lambda call: call.inputs[0].shape == call.output.shape,
)
on_scales("scattered_scales_are_not_sorted_along", Kind.STATE, "SCATTER").does(
    "The indices are sorted for the writes, with the updates' elements but not their scales.",
    lambda call, old, indices, new: right(call, old, np.sort(indices), new),
)
on_scale_bytes("gathered_row_has_16_scales", Kind.SIZE, _GATHERS, when=scaled("in_out_t")).does(
    "One vector copies a row's scales, which is too short past 512 channels.",
    lambda call, scales, *_: zero_from(16, scales, -1),
)


@writing.fault(Kind.ZERO, "IDENTITY CONCAT SLICE TILE")
def moved_block_of_zeros_loses_its_scale(blocks: Blocks) -> Blocks:
    """The compressed memory holds only a flag for it, even if its scale is NaN."""
    is_used = blocks.codes.reshape(*blocks.scales.shape, BLOCK_SIZE).any(axis=-1)
    return replace(blocks, scales=np.where(is_used, blocks.scales, SCALE.min))


@on_result.fault(Kind.PADDING, "CONST", [FP4, *FP6S])
def packed_rows_are_taken_to_start_a_byte(call: Call, values: Array) -> Array:
    """The reader skips padding after each row, where the stream of bits has none."""
    dtype, length = call.dtype, call.output.shape[-1] if call.output.rank else 1
    pitch, count = dtype.packed_size(length), values.size // length
    stream = dtype.pack(values).ljust(pitch * count, b"\0")
    rows = [dtype.unpack(stream[at * pitch : (at + 1) * pitch], length) for at in range(count)]
    return np.concatenate(rows).reshape(values.shape)


@fault(Kind.GEOMETRY, _GATHERS, when=scaled("in_out_t", FP4))
def gathered_fp4_outer_stride_is_in_elements(call: Call, values: Array, *rest: Array) -> Array:
    """The outermost stride is not halved, so the elements come from twice as far."""
    misread = values.copy()
    misread["element"] = values["element"].take(2 * np.arange(len(values)), axis=0, mode="wrap")
    return right(call, misread, *rest)


@on_scales.fault(Kind.GEOMETRY, "SLICE")
def sliced_scales_start_within_four_axes(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The descriptor of the scales has starts for the inner four axes alone."""
    first = np.append(start[:-1], start[-1] // BLOCK_SIZE)
    first[:-4] = 0
    return right(call, x, first, call.output.parts[1].shape)


@on_scale_bytes.fault(Kind.SIZE, "TILE")
def tiled_scales_end_at_a_power_of_two(
    call: Call, scales: Array, x: Array, multiples: Array
) -> Array:
    """Scales are repeated by doubling, and the copies that remain after that are not made."""
    for axis, multiple in enumerate(multiples.tolist()):
        made = 1 << multiple.bit_length() - 1
        scales = zero_from(scales.shape[axis] // multiple * made, scales, axis)
    return scales


@on_scales.fault(Kind.GEOMETRY, "RESIZE")
def resized_scales_take_one_offset(call: Call, scales: Array, *_: Array) -> Array:
    """The sampler of the scales has the rows' offset for the columns too."""
    rows, columns = samplings(call)
    places = np.arange(columns.outputs) * columns.d + rows.offset
    nearest = (2 * places + columns.n) // (2 * columns.n)
    return scales.take(rows.nearest(), 1).take(nearest, 2, mode="clip")


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_with_ties_to_even(sampling: Sampling) -> Array:
    """The place is rounded as a float is."""
    places = (np.arange(sampling.outputs) * sampling.d + sampling.offset) / sampling.n
    return np.rint(places).astype(np.int64).clip(0, sampling.size - 1)


@fault(Kind.PADDING, "RESIZE")
def blocks_past_the_edge_are_of_the_next_row(call: Call, x: Array, *_: Array) -> Array:
    """The column is not clamped at the right, and only the whole address is."""
    rows, columns = samplings(call)
    places = np.arange(columns.outputs) * columns.d + columns.offset
    nearest = np.maximum((2 * places + columns.n) // (2 * columns.n), 0)
    pixels = x.reshape(len(x), -1, x.shape[-1])
    return pixels.take(rows.nearest()[:, None] * columns.size + nearest, 1, mode="clip")
