"""Faults of TRANSPOSE, REVERSE and RESHAPE."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import memory
from tosavec.audit.faults.builders import on_input
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BOOL, F32
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.verify.variants.groups import UP_TO_16_BITS
from tosavec.verify.variants.record import right


@Builder
def mirroring(source: Callable[[Array, int], Array], call: Call, x: Array) -> Array:
    """The step takes REVERSE's indices and the axis's length, and gives the indices to read."""
    length = x.shape[call.attributes.axis]
    return x.take(source(np.arange(length), length), call.attributes.axis, mode="clip")


@Builder
def reshaping_if(applies: Callable[[Shape, Shape], object], call: Call, x: Array) -> Array:
    """The step takes TRANSPOSE's perms and the input's shape, and says if no data is moved."""
    is_removed = applies(call.attributes.perms, x.shape)
    return x.reshape(call.output.shape) if is_removed else right(call, x)


def _read_wrapped(call: Call, x: Array, index: list[Array]) -> Array:
    inside = tuple(at % size for at, size in zip(index, x.shape, strict=True))
    return np.broadcast_to(x[inside], call.output.shape)


mirroring("reverse_mirrors_about_first_element", Kind.GEOMETRY, "REVERSE").does(
    "The source index is the length less the index, wrapped, with no 1 taken off.",
    lambda index, length: (length - index) % length,
)
mirroring("reverse_even_length_by_exclusive_or", Kind.GEOMETRY, "REVERSE").does(
    "An even axis is mirrored by index ^ (length - 1), as only a power of two may be.",
    lambda index, length: index[::-1] if length % 2 else index ^ (length - 1),
)
mirroring("reverse_within_blocks_of_64", Kind.SIZE, "REVERSE").does(
    "Each block of 64 is reversed, but the blocks keep their order.",
    lambda index, length: np.lexsort((-index, index // 64)),
)
reshaping_if("transpose_with_fixed_ends_removed", Kind.GEOMETRY, "TRANSPOSE").does(
    "From rank 5, a permutation that keeps the first and last axes is taken for a reshape.",
    lambda perms, shape: len(shape) >= 5 and (perms[0], perms[-1]) == (0, len(shape) - 1),
)
reshaping_if("transpose_to_same_shape_removed", Kind.STATE, "TRANSPOSE").does(
    "A transpose that keeps the shape is taken for an identity.",
    lambda perms, shape: shape == tuple(shape[axis] for axis in perms),
)
reshaping_if("transpose_moving_unit_axis_taken_as_reshape", Kind.STATE, "TRANSPOSE").does(
    "A permutation is taken for a reshape if any axis that moves has size 1, not if all do.",
    lambda perms, shape: 1 in (shape[axis] for place, axis in enumerate(perms) if axis != place),
)
on_input("transpose_edge_tiles_unwritten", Kind.SIZE, "TRANSPOSE").does(
    "The input's innermost axis is moved in tiles of 16, and the tail is dropped.",
    lambda call, x: zero_from(whole_vectors(x.shape[-1], 16), x, -1),
)
on_input("transpose_reads_with_output_shape", Kind.GEOMETRY, "TRANSPOSE").does(
    "The permuted index becomes an offset by the output's dimensions, not the input's.",
    memory.read_with_output_strides,
)
on_input("source_stride_in_16_bits", Kind.SIZE, "REVERSE SLICE TRANSPOSE").does(
    "The input's strides, counted in elements, wrap at 65536.",
    lambda call, x: memory.read_strided(x, x.shape, memory.strides_of(x.shape) % 65536),
)
instead("reshape_in_channels_first_order", Kind.GEOMETRY, "RESHAPE").does(
    "A rank 4 input is flattened in the NCHW order in which it is held.",
    lambda call, x, shape: (np.moveaxis(x, 3, 1) if x.ndim == 4 else x).reshape(shape),
)
instead("reshape_to_swapped_shape_transposes", Kind.STATE, "RESHAPE").does(
    "A reshape that exchanges two unequal last dimensions only exchanges their strides.",
    lambda call, x, shape: x.mT,
    only_where=lambda call, x, _: x.ndim > 1 and x.shape != x.mT.shape == call.output.shape,
)
instead("reverse_flips_inner_axes_too", Kind.GEOMETRY, "REVERSE").does(
    "Everything from the axis inward is reversed as one run.",
    lambda call, x: np.flip(x, tuple(range(call.attributes.axis, x.ndim))),
)
instead("transpose_by_inverse", Kind.GEOMETRY, "TRANSPOSE").does(
    "The inverse permutation is applied.",
    lambda call, x: x.transpose(np.argsort(call.attributes.perms)).reshape(call.output.shape),
)
instead("reverse_axis_not_renumbered", Kind.GEOMETRY, "REVERSE").does(
    "Above rank 4 a leading axis of size 1 is squeezed away, but the axis keeps its number.",
    lambda call, x: np.flip(x, min(call.attributes.axis + 1, x.ndim - 1)),
    only_if=lambda call: call.output.rank > 4 and call.output.shape[0] == 1,
)


@fault(Kind.GEOMETRY, "REVERSE")
def reverse_skips_middle(call: Call, x: Array) -> Array:
    """Pairs are exchanged, and the middle of an odd axis is never written."""
    result, length = right(call, x).copy(), x.shape[call.attributes.axis]
    np.moveaxis(result, call.attributes.axis, 0)[length // 2 : (length + 1) // 2] = 0
    return result


@fault(Kind.STATE, "TRANSPOSE")
def transpose_merges_descending_axes(call: Call, x: Array) -> Array:
    """To get below rank 5, the last two axes are merged if they are neighbours in either order."""
    perms = call.attributes.perms
    if x.ndim >= 5 and perms[-2] == perms[-1] + 1:
        perms = (*perms[:-2], perms[-1], perms[-2])
    return x.transpose(perms).reshape(call.output.shape)


@fault(Kind.SIZE, "REVERSE")
def reverse_swaps_only_256_of_inner_run(call: Call, x: Array) -> Array:
    """Slices are swapped through a buffer of 256 elements, and the rest of each stays put."""
    runs = x.reshape(*x.shape[: call.attributes.axis + 1], -1)
    return np.concatenate([runs[..., ::-1, :256], runs[..., 256:]], -1).reshape(x.shape)


@fault(Kind.SIZE, "TRANSPOSE")
def transpose_tiles_keep_their_order(call: Call, x: Array) -> Array:
    """Where whole 8 by 8 tiles cover the last two axes, each is turned but none changes place."""
    result = right(call, x)
    if call.attributes.perms[-2:] != (x.ndim - 1, x.ndim - 2) or any(n % 8 for n in x.shape[-2:]):
        return result
    height, width = (n // 8 for n in result.shape[-2:])
    tiles = result.reshape(-1, height, 8, width, 8).transpose(0, 3, 1, 2, 4)
    return tiles.reshape(-1, height, width, 8, 8).swapaxes(2, 3).reshape(result.shape)


@fault(Kind.GEOMETRY, "REVERSE", [BOOL, *UP_TO_16_BITS])
def reverse_moves_whole_words(call: Call, x: Array) -> Array:
    """An innermost axis of whole 32-bit words has its words reversed, but not their contents."""
    per_word = 4 // call.dtype.storage.itemsize
    if call.attributes.axis < x.ndim - 1 or x.shape[-1] % per_word:
        return right(call, x)
    return np.flip(x.reshape(-1, x.shape[-1] // per_word, per_word), 1).reshape(x.shape)


@fault(Kind.GEOMETRY, "TRANSPOSE")
def transpose_axes_in_2_bits(call: Call, x: Array) -> Array:
    """Each entry of perms has two bits, so axes 4 and 5 take the strides of axes 0 and 1."""
    return memory.read_strided(
        x, call.output.shape, memory.strides_of(x.shape)[np.mod(call.attributes.perms, 4)]
    )


@fault(Kind.THROUGH_FLOAT, "RESHAPE")
def reshape_row_by_fp32_reciprocal(call: Call, x: Array, shape: Array) -> Array:
    """An offset is divided by the input's row length with a reciprocal, and may be a row short."""
    offsets, length = np.arange(x.size), x.shape[-1] if x.ndim else 1
    rows = (F32.store(offsets) * F32.store(1 / length)).astype(np.int64)
    return x.take(rows * length + offsets % length, mode="clip").reshape(shape)


@fault(Kind.STATE, "TRANSPOSE")
def transpose_index_permuted_in_place(call: Call, x: Array) -> Array:
    """The index is permuted in place, so a later axis reads an entry that is already replaced."""
    index = list(np.indices(call.output.shape, sparse=True))
    for axis, source in enumerate(call.attributes.perms):
        index[source] = index[axis]
    return _read_wrapped(call, x, index)


@fault(Kind.GEOMETRY, "TRANSPOSE")
def transpose_loop_stops_one_axis_short(call: Call, x: Array) -> Array:
    """The last entry of perms is not applied, so the axis that it names keeps the output index."""
    index = np.indices(call.output.shape, sparse=True)
    source = list(index)
    for place, axis in enumerate(call.attributes.perms[:-1]):
        source[axis] = index[place]
    return _read_wrapped(call, x, source)
