"""Faults in RESHAPE, REVERSE and TRANSPOSE of block-scaled tensors."""

import numpy as np

from tosavec.audit.faults.memory import strides_of
from tosavec.audit.faults.mistakes import is_innermost, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import instead, writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    of_elements,
    padded_pitch,
    read_as_padded,
    reverse_packing,
    reversed_in_runs,
)
from tosavec.audit.faults.tosa_1_1.block_moves.builders import (
    RESHAPES,
    has_blocks,
    holding,
    on_scale_bytes,
    on_scales,
)
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, MXINT8, SCALE
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S

on_scales("reshape_keeps_scales_column_major", Kind.GEOMETRY, RESHAPES, when=has_blocks).does(
    "Scales lie with the first blocks of all rows together, and stay so when the rows change.",
    lambda call, x, _: (
        x.reshape(-1, x.shape[-1]).T.reshape(call.output.shape[-1] // BLOCK_SIZE, -1).T
    ),
)


@on_scales.fault(Kind.PADDING, RESHAPES, when=has_blocks)
def reshape_keeps_the_scales_padding(call: Call, x: Array, shape: Array) -> Array:
    """Rows of scales are padded to 4 bytes, and the output reads that memory with its own rows."""
    rows = x.reshape(-1, x.shape[-1])
    memory = np.full((len(rows), padded_pitch(x.shape[-1])), SCALE.min)
    memory[:, : x.shape[-1]] = rows
    return read_as_padded(memory, call.output.parts[1].shape)


on_scales("reverse_leaves_the_scales_of_a_row", Kind.GEOMETRY, "REVERSE").does(
    "Along the last axis, only the elements are reversed.", lambda call, x: x, only_if=is_innermost
)
writing("reverse_moves_whole_blocks", Kind.GEOMETRY, "REVERSE").does(
    "Along the last axis, the elements of a block keep their order.",
    of_elements(lambda element, x: reversed_in_runs(BLOCK_SIZE, x)),
    only_if=is_innermost,
)
writing("reverse_moves_whole_bytes", Kind.GEOMETRY, "REVERSE", when=holding(FP4, *FP6S)).does(
    "Along the last axis, the elements that share a byte, or three, keep their order.",
    reverse_packing,
    only_if=is_innermost,
)
on_scales("reverse_turns_the_inner_scales_too", Kind.GEOMETRY, "REVERSE").does(
    "The scales from that axis inwards are read backwards, as one run of bytes.",
    lambda call, x: np.flip(x, tuple(range(call.attributes.axis, x.ndim))),
)


@on_scale_bytes.fault(Kind.SIZE, "REVERSE")
def reverse_loses_the_middle_scales(call: Call, scales: Array, x: Array) -> Array:
    """Scales are exchanged in pairs from both ends, and an odd axis's middle is not written."""
    moved = scales.copy()
    rows = moved.swapaxes(0, call.attributes.axis)
    if len(rows) > 1 and len(rows) % 2:
        rows[len(rows) // 2] = 0
    return moved


on_scales("transpose_inverts_the_scales_perms", Kind.GEOMETRY, "TRANSPOSE").does(
    "The scales are permuted the other way round.",
    lambda call, x: x.transpose(np.argsort(call.attributes.perms)),
)


@on_scales.fault(Kind.GEOMETRY, "TRANSPOSE")
def scales_are_transposed_by_one_exchange(call: Call, scales: Array) -> Array:
    """Only the first axis that is out of place is fetched, which suits a swap but no cycle."""
    for axis, source in enumerate(call.attributes.perms):
        if axis != source:
            return scales.swapaxes(axis, source)
    return scales


on_scale_bytes("transpose_leaves_a_partial_tile_of_scales", Kind.SIZE, "TRANSPOSE").does(
    "Where the rows' own axis moves, scales go in tiles of 16 rows, and the rest are not written.",
    lambda call, scales, x: zero_from(whole_vectors(scales.shape[-2], 16), scales, -2),
    only_if=lambda call: call.output.rank > 2 and call.attributes.perms[-2] != call.output.rank - 2,
)
on_scales("transpose_to_the_same_shape_keeps_the_scales", Kind.STATE, "TRANSPOSE").does(
    "The output shares the input's scales if their shapes are equal.",
    lambda call, scales: scales,
    only_if=lambda call: call.inputs[0].shape == call.output.shape,
)


@on_scales.fault(Kind.GEOMETRY, "REVERSE")
def reversed_scales_are_one_place_off(call: Call, scales: Array) -> Array:
    """A scale comes from the length less its index, modulo the length, and not from one before."""
    axis = call.attributes.axis
    return scales.take(-np.arange(scales.shape[axis]), axis)


on_scales("single_scales_of_rows_are_not_transposed", Kind.STATE, "TRANSPOSE").does(
    "With one block in a row, the scales are taken for a vector, which no permutation changes.",
    lambda call, scales: scales,
    only_if=lambda call: call.output.shape[-1] == BLOCK_SIZE,
)
instead("reverse_of_one_block_is_removed", Kind.STATE, "REVERSE").does(
    "The folder for an axis of length 1 looks at the shape of the scales.",
    lambda call, x: x,
    only_if=lambda call: is_innermost(call) and call.output.shape[-1] == BLOCK_SIZE,
)
writing(
    "reverse_leaves_the_halves_of_a_block", Kind.GEOMETRY, "REVERSE", when=holding(MXINT8, *FP8S)
).does(
    "Along the last axis, a shuffle reverses each 16 bytes, and the two are not exchanged.",
    of_elements(lambda element, x: x.reshape(-1, 2, BLOCK_SIZE // 2)[:, ::-1].reshape(x.shape)),
    only_if=is_innermost,
)
on_scale_bytes("transpose_moves_eight_scales_of_a_row", Kind.SIZE, "TRANSPOSE").does(
    "A row's scales move as a single element, and the widest has eight bytes.",
    lambda call, scales, x: zero_from(8, scales, -1),
    only_if=lambda call: list(call.attributes.perms) != sorted(call.attributes.perms),
)
writing("reverse_of_rows_swaps_the_nibbles", Kind.GEOMETRY, "REVERSE", when=holding(FP4)).does(
    "The two elements of each byte change places, though only the last axis needs that.",
    reverse_packing,
    only_if=lambda call: not is_innermost(call),
)


@on_scales.fault(Kind.SIZE, "REVERSE")
def scales_are_reversed_within_each_vector(call: Call, scales: Array) -> Array:
    """Along the last axis each 16 scales are turned round, and the vectors keep their order."""
    vectors = np.split(scales, range(16, scales.shape[-1], 16), axis=-1)
    return np.concatenate([np.flip(x, call.attributes.axis) for x in vectors], axis=-1)


@on_scales.fault(Kind.GEOMETRY, RESHAPES, when=has_blocks)
def reshape_aliases_padded_scale_rows(call: Call, x: Array, shape: Array) -> Array:
    """Rows of over 16 scales are padded to 16 bytes, and other rows read that memory as dense."""
    rows = x.reshape(-1, x.shape[-1])
    if rows.shape[1] <= 16 or call.output.shape[-1] == call.inputs[0].shape[-1]:
        return x
    memory = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 16)], constant_values=SCALE.min)
    return memory.ravel()[: x.size]


on_scales("reverse_swaps_scales_within_words", Kind.SIZE, "REVERSE").does(
    "Where a row's scales fill words of 8 bytes, each is turned round, and they keep their order.",
    lambda call, scales: reversed_in_runs(8, scales),
    only_if=lambda call: is_innermost(call) and call.output.shape[-1] % (8 * BLOCK_SIZE) == 0,
)
on_scales("negative_scale_stride_has_nine_bits", Kind.SIZE, "REVERSE").does(
    "A backward stride of over 256 scales overflows its field, and the scales are only copied.",
    lambda call, scales: scales,
    only_if=lambda call: strides_of(call.output.parts[1].shape)[call.attributes.axis] > 256,
)
on_scales("flatten_keeps_planar_scales", Kind.GEOMETRY, RESHAPES, when=has_blocks).does(
    "Rank 4 keeps its scales in NCHW order, which a reshape to rank 2 does not undo.",
    lambda call, x, _: np.moveaxis(x, -1, 1),
    only_if=lambda call: (call.inputs[0].rank, call.output.rank) == (4, 2),
)


@on_scales.fault(Kind.GEOMETRY, RESHAPES, when=has_blocks)
def exchanged_sizes_transpose_scales(call: Call, x: Array, shape: Array) -> Array:
    """A reshape that exchanges two neighbouring outer sizes moves the scales as a transpose."""
    for axis in range(x.ndim - 2):
        moved = x.swapaxes(axis, axis + 1)
        if moved.shape == call.output.parts[1].shape != x.shape:
            return moved
    return x
