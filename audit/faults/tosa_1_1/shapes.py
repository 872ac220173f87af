"""Faults in the shape operators."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.support import I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

_ARITHMETIC = "ADD_SHAPE SUB_SHAPE MUL_SHAPE"
_EXTREMES = "MAX_SHAPE MIN_SHAPE"
_LOGARITHMS = "LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE"


def _in_fp32(values: Array) -> Array:
    return values.astype(np.float32)


on_result("shapes_have_16_bits", Kind.ACCUMULATOR, f"{_ARITHMETIC} EXP2_SHAPE DIM").does(
    "A result is kept in an int16.", changes.through(I16)
)
on_result("shape_results_are_never_negative", Kind.SIGNEDNESS, f"{_ARITHMETIC} {_EXTREMES}").does(
    "A result is a size, and so at least 0.", lambda call, values: values.clip(min=0)
)
on_result("zero_in_a_shape_becomes_one", Kind.STATE, "SUB_SHAPE MOD_SHAPE DIV_FLOOR_SHAPE").does(
    "TOSA has no empty tensors, so 0 is raised to 1.", lambda call, x: np.where(x == 0, 1, x)
)
on_result("shapes_end_at_max_rank", Kind.SIZE, f"{_ARITHMETIC} CONCAT_SHAPE SLICE_SHAPE").does(
    "A shape has room for six values.", lambda call, x: np.where(np.arange(x.size) < 6, x, 0)
)
instead("minus_one_in_a_shape_is_unknown", Kind.STATE, f"{_ARITHMETIC} {_EXTREMES}").does(
    "-1 marks an unknown size, which any result inherits.",
    lambda call, a, b: np.full_like(a, -1),
    only_where=lambda call, a, b: (a == -1) | (b == -1),
)
instead("sub_shape_is_reversed", Kind.GEOMETRY, "SUB_SHAPE").does(
    "The first input is taken from the second.", lambda call, a, b: b - a
)
instead("shape_extremes_are_unsigned", Kind.SIGNEDNESS, _EXTREMES).does(
    "Values are compared as unsigned.",
    lambda call, a, b: a + b - right(call, a, b),
    only_where=lambda call, a, b: (a < 0) != (b < 0),
)
instead("shape_extreme_takes_one_whole_input", Kind.GEOMETRY, _EXTREMES).does(
    "The first values decide which input is the result.",
    lambda call, a, b: a if np.array_equal(right(call, a, b)[:1], a[:1]) else b,
)
instead("div_ceil_shape_always_adds_one", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "An exact quotient is rounded up too.", lambda call, a, b: a // b + 1
)
instead("div_ceil_shape_overflows", Kind.ACCUMULATOR, "DIV_CEIL_SHAPE").does(
    "It divides a + b - 1, which it adds in 32 bits.",
    lambda call, a, b: (a + b - 1).astype(np.int32) // b,
)
instead("div_ceil_shape_of_zero_is_one", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "It is (a - 1) / b + 1, with C's division.", lambda call, a, b: np.maximum(a - 1, 0) // b + 1
)
instead("div_floor_shape_in_fp32", Kind.THROUGH_FLOAT, "DIV_FLOOR_SHAPE").does(
    "It divides floats.", lambda call, a, b: (_in_fp32(a) / _in_fp32(b)).astype(np.int64)
)
instead("mod_shape_masks_even_divisors", Kind.ROUNDING, "MOD_SHAPE").does(
    "Any even divisor is taken for a power of two.",
    lambda call, a, b: a & (b - 1),
    only_where=lambda call, a, b: b % 2 == 0,
)
instead("mod_shape_subtracts_once", Kind.APPROXIMATION, "MOD_SHAPE").does(
    "The divisor is subtracted at most once.", lambda call, a, b: np.where(a >= b, a - b, a)
)
on_input("exp2_shape_has_a_short_table", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "The exponent stops at 24.", lambda call, x: x.clip(max=24)
)
on_input("shape_logarithm_in_fp32", Kind.THROUGH_FLOAT, _LOGARITHMS).does(
    "It reads the exponent of a float.", lambda call, x: _in_fp32(x).astype(np.int64)
)
instead("log2_ceil_shape_counts_bits", Kind.ROUNDING, "LOG2_CEIL_SHAPE").does(
    "A power of two is rounded up too.", lambda call, x: np.frexp(x)[1]
)
instead("log2_floor_shape_rounds_up", Kind.ROUNDING, "LOG2_FLOOR_SHAPE").does(
    "It runs the code of LOG2_CEIL_SHAPE, which the draft prints in its place.",
    lambda call, x: np.frexp(x - 1)[1],
)
instead("slice_shape_starts_at_zero", Kind.GEOMETRY, "SLICE_SHAPE").does(
    "A slice of one value always gives the first.",
    lambda call, x, start, size: x[:1],
    only_if=lambda call: call.output.size == 1,
)
instead("dim_counts_from_the_end", Kind.GEOMETRY, "DIM").does(
    "Axis 0 is the innermost.",
    lambda call, x: np.array([x.shape[-1 - call.attributes.axis]]),
    only_if=lambda call: call.inputs[0].rank > 1,
)
instead("dim_reads_a_squeezed_shape", Kind.GEOMETRY, "DIM").does(
    "Dimensions of 1 have been dropped.",
    lambda call, x: np.array([(*np.squeeze(x).shape, *[1] * x.ndim)[call.attributes.axis]]),
)


@fault(Kind.GEOMETRY, "CONCAT_SHAPE")
def concat_shape_assumes_equal_lengths(call: Call, *shapes: Array) -> Array:
    """Each input is placed as if all had the first one's length."""
    result = np.zeros(call.output.size + len(shapes) * shapes[0].size, np.int64)
    for position, shape in enumerate(shapes):
        start = position * shapes[0].size
        result[start : start + shape.size] = shape
    return result[: call.output.size]
