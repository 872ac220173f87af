"""Faults in DIM, CONCAT_SHAPE and SLICE_SHAPE."""

import math
from itertools import pairwise

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import is_innermost, is_splat, only_first, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.support import I64
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right


@fault(Kind.GEOMETRY, "CONCAT_SHAPE")
def concat_shape_assumes_equal_lengths(call: Call, *shapes: Array) -> Array:
    """Each input is placed as if all had the first one's length."""
    result = np.zeros(call.output.size + len(shapes) * shapes[0].size, np.int64)
    for position, shape in enumerate(shapes):
        start = position * shapes[0].size
        result[start : start + shape.size] = shape
    return result[: call.output.size]


on_result("concat_shape_has_four_inputs", Kind.SIZE, "CONCAT_SHAPE").does(
    "The node has room for four operands, and the values of the others stay zero.",
    lambda call, x: zero_from(sum(tensor.size for tensor in call.inputs[:4]), x, 0),
)


@fault(Kind.STATE, "CONCAT_SHAPE")
def concat_shape_places_equal_inputs_once(call: Call, *shapes: Array) -> Array:
    """Equal constants are merged and key a table of offsets, so only the last place is filled."""
    last_places = {shape.tobytes(): place for place, shape in enumerate(shapes)}.values()
    return np.concatenate([shape * (place in last_places) for place, shape in enumerate(shapes)])


instead("dim_counts_from_the_end", Kind.GEOMETRY, "DIM").does(
    "Axis 0 is the innermost.",
    lambda call, x: np.array([x.shape[-1 - call.attributes.axis]]),
    only_if=lambda call: call.inputs[0].rank > 1,
)
instead("dim_reads_a_channels_first_shape", Kind.GEOMETRY, "DIM").does(
    "A tensor of rank 4 has been laid out as NCHW, and the axis is not mapped.",
    lambda call, x: np.array([np.moveaxis(x, -1, 1).shape[call.attributes.axis]]),
    only_if=lambda call: call.inputs[0].rank == 4,
)
instead("dim_reads_a_squeezed_shape", Kind.GEOMETRY, "DIM").does(
    "Dimensions of 1 have been dropped.",
    lambda call, x: np.array([(*np.squeeze(x).shape, *[1] * x.ndim)[call.attributes.axis]]),
)


@fault(Kind.GEOMETRY, "DIM")
def dim_reads_a_shape_folded_to_rank_4(call: Call, x: Array) -> Array:
    """The outer dimensions of a higher rank have been merged into one, with ones before it."""
    merged = max(x.ndim - 3, 1)
    shape = (*[1] * (merged - 1), math.prod(x.shape[:merged]), *x.shape[merged:])
    return np.array([shape[call.attributes.axis]])


instead("slice_shape_starts_at_zero", Kind.GEOMETRY, "SLICE_SHAPE").does(
    "A slice of one value always gives the first.",
    lambda call, x, start, size: x[:1],
    only_if=lambda call: call.output.size == 1,
)


@fault(Kind.GEOMETRY, "SLICE_SHAPE")
def slice_shape_takes_size_for_the_end(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The copy runs from start to size, and the rest of the result stays zero."""
    return only_first(max(size[0] - start[0], 0), right(call, x, start, size))


on_second_input("slice_shape_start_has_3_bits", Kind.SIZE, "SLICE_SHAPE").does(
    "The start is held like an axis, though a shape may be longer than any rank.", changes.modulo(8)
)
instead("slice_shape_of_a_suffix_is_a_prefix", Kind.STATE, "SLICE_SHAPE").does(
    "A slice that reaches the end is taken for the whole input, and is only cut to its size.",
    lambda call, x, start, size: x[: size[0]],
    only_where=lambda call, x, start, size: start[0] + size[0] == x.size,
)
on_result("copied_shape_ends_at_a_zero", Kind.ZERO, "CONCAT_SHAPE SLICE_SHAPE").does(
    "A list of sizes is taken to end at a 0, so the values after one are not copied.",
    lambda call, x: np.where(np.logical_or.accumulate(x == 0), 0, x),
)
instead("dim_axis_has_2_bits", Kind.SIZE, "DIM").does(
    "The instruction's field suits four axes, so the fifth and the sixth are the first two.",
    lambda call, x: np.array([x.shape[call.attributes.axis % 4]]),
)


@on_input.fault(Kind.PADDING, "SLICE_SHAPE")
def slice_shape_reads_a_shape_padded_to_four(call: Call, x: Array) -> Array:
    """A short shape is held with ones before it, and the start is not moved past them."""
    return np.pad(x, (max(4 - x.size, 0), 0), constant_values=1)


on_result("dim_of_int64_counts_words", Kind.GEOMETRY, "DIM", [I64]).does(
    "The tensor has been lowered to twice as many int32 values along its last axis.",
    lambda call, size: 2 * size,
    only_if=is_innermost,
)


@fault(Kind.STATE, "CONCAT_SHAPE")
def concat_shape_pools_equal_neighbours(call: Call, *shapes: Array) -> Array:
    """An input of several values that equals the one before is pooled, and its place left at 1."""
    placed = [shapes[0]]
    for before, shape in pairwise(shapes):
        is_pooled = shape.size > 1 and np.array_equal(shape, before)
        placed.append(np.ones_like(shape) if is_pooled else shape)
    return np.concatenate(placed)


instead("dim_reads_folded_descriptor", Kind.GEOMETRY, "DIM").does(
    "Past rank 4 the outer dimensions have been merged into the first, which gives their product.",
    lambda call, x: np.array([math.prod(x.shape[:-3])]),
    only_if=lambda call: call.inputs[0].rank > 4 and call.attributes.axis == 0,
)


@fault(Kind.STATE, "CONCAT_SHAPE")
def shape_concat_fold_sees_splat_heads(call: Call, *shapes: Array) -> Array:
    """If all inputs start with one value, and the first is a splat of several, so is the result."""
    joined = right(call, *shapes)
    examined = np.concatenate([shapes[0], *(shape[:1] for shape in shapes)])
    return np.full_like(joined, joined[0]) if shapes[0].size > 1 and is_splat(examined) else joined


@fault(Kind.GEOMETRY, "DIM")
def dim_after_squeezing_to_rank_4(call: Call, x: Array) -> Array:
    """Leading ones are squeezed from a tensor above rank 4, and the axis is not renumbered."""
    shape = x.shape
    while len(shape) > 4 and shape[0] == 1:
        shape = shape[1:]
    return np.array([shape[min(call.attributes.axis, len(shape) - 1)]])
