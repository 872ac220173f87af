"""Faults in the sums, products and extremes of shapes."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result, on_second_input
from tosavec.operators import Call
from tosavec.operators.support import I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

_ARITHMETIC = "ADD_SHAPE SUB_SHAPE MUL_SHAPE"
_EXTREMES = "MAX_SHAPE MIN_SHAPE"

on_result("shapes_have_16_bits", Kind.ACCUMULATOR, f"{_ARITHMETIC} EXP2_SHAPE DIM").does(
    "A result is kept in an int16.", changes.through(I16)
)
on_result("shape_results_are_never_negative", Kind.SIGNEDNESS, f"{_ARITHMETIC} {_EXTREMES}").does(
    "A result is a size, and so at least 0.", lambda call, values: values.clip(min=0)
)
on_result("shapes_end_at_max_rank", Kind.SIZE, f"{_ARITHMETIC} CONCAT_SHAPE SLICE_SHAPE").does(
    "A shape has room for six values.", lambda call, x: np.where(np.arange(x.size) < 6, x, 0)
)
instead("minus_one_in_a_shape_is_unknown", Kind.STATE, f"{_ARITHMETIC} {_EXTREMES}").does(
    "-1 marks an unknown size, which any result inherits.",
    lambda call, a, b: np.full_like(a, -1),
    only_where=lambda call, a, b: (a == -1) | (b == -1),
)
on_result("zero_in_a_shape_becomes_one", Kind.STATE, "SUB_SHAPE MOD_SHAPE DIV_FLOOR_SHAPE").does(
    "TOSA has no empty tensors, so 0 is raised to 1.", lambda call, x: np.where(x == 0, 1, x)
)
on_result("shape_sums_in_fp32", Kind.THROUGH_FLOAT, "ADD_SHAPE SUB_SHAPE").does(
    "The evaluator of sizes gives its result as a float.", changes.via_fp32
)
instead("shape_extreme_takes_one_whole_input", Kind.GEOMETRY, _EXTREMES).does(
    "The first values decide which input is the result.",
    lambda call, a, b: a if np.array_equal(right(call, a, b)[:1], a[:1]) else b,
)
instead("shape_extremes_are_unsigned", Kind.SIGNEDNESS, _EXTREMES).does(
    "Values are compared as unsigned.",
    lambda call, a, b: a + b - right(call, a, b),
    only_where=lambda call, a, b: (a < 0) != (b < 0),
)
on_result("shape_extremes_in_fp32", Kind.THROUGH_FLOAT, "MAX_SHAPE MIN_SHAPE").does(
    "It calls fmaxf or fminf.", changes.via_fp32
)
instead("min_shape_takes_zero_for_no_limit", Kind.ZERO, "MIN_SHAPE").does(
    "A 0 marks a size that is not set, so the other value is the result.",
    lambda call, a, b: np.where((a == 0) | (b == 0), a + b, np.minimum(a, b)),
)
on_result("mul_shape_in_fp32", Kind.THROUGH_FLOAT, "MUL_SHAPE").does(
    "Sizes are multiplied as floats, like the scales of a resize.", changes.via_fp32
)
instead("sub_shape_is_reversed", Kind.GEOMETRY, "SUB_SHAPE").does(
    "The first input is taken from the second.", lambda call, a, b: b - a
)
instead("mul_shape_multiplies_24_bits", Kind.ACCUMULATOR, "MUL_SHAPE").does(
    "It uses the fast multiplication for indices, which reads 24 bits of each factor.",
    lambda call, a, b: in_bits(24, a) * in_bits(24, b),
)
instead("shape_tail_keeps_the_first_input", Kind.SIZE, f"ADD_SHAPE {_EXTREMES}").does(
    "The result starts as a copy, and is updated only in whole vectors of four values.",
    lambda call, a, b: a,
    only_where=lambda call, a, b: np.arange(a.size) >= whole_vectors(a.size, 4),
)
on_second_input(
    "shape_with_equal_ends_is_a_splat",
    Kind.STATE,
    f"{_ARITHMETIC} {_EXTREMES} DIV_FLOOR_SHAPE DIV_CEIL_SHAPE MOD_SHAPE",
).does(
    "The test for a second input of one repeated value compares its first with its last.",
    lambda call, b: np.where(b[:1] == b[-1:], b[:1], b),
)
instead("mul_shape_takes_zero_for_unchanged", Kind.ZERO, "MUL_SHAPE").does(
    "As in the Reshape of ONNX, a 0 in the second input keeps the first one's size.",
    lambda call, a, b: np.where(b == 0, a, a * b),
)
instead("mul_shape_of_two_negatives_is_negative", Kind.SIGNEDNESS, "MUL_SHAPE").does(
    "The check for overflow multiplies magnitudes, and either sign then makes the result negative.",
    lambda call, a, b: -a * b,
    only_where=lambda call, a, b: (a < 0) & (b < 0),
)
instead("sub_shape_gives_a_distance", Kind.SIGNEDNESS, "SUB_SHAPE").does(
    "Sizes are unsigned, so the smaller one is taken from the larger.",
    lambda call, a, b: np.abs(a - b),
)


@fault(Kind.SIGNEDNESS, "ADD_SHAPE SUB_SHAPE")
def shape_values_share_a_word_of_64_bits(call: Call, a: Array, b: Array) -> Array:
    """Two int32 values are handled at once, and a carry or a borrow passes into the second."""
    combine = np.add if call.operator.name == "ADD_SHAPE" else np.subtract
    carries = combine(a & 0xFFFFFFFF, b & 0xFFFFFFFF) >> 32
    result = combine(a, b)
    result[1::2] += carries[:-1:2]
    return result


instead("shape_extreme_by_a_difference_of_32_bits", Kind.ACCUMULATOR, _EXTREMES).does(
    "The sign of an int32 difference decides, which overflows for values far apart.",
    lambda call, a, b: a + b - right(call, a, b),
    only_where=lambda call, a, b: I32.held(a - b) != a - b,
)
instead("mul_shape_shifts_by_a_negative_power", Kind.STATE, "MUL_SHAPE").does(
    "A factor whose magnitude is a power of two becomes a shift, and its sign is lost.",
    lambda call, a, b: a * np.abs(b),
    only_where=lambda call, a, b: (b < -1) & (-b & (-b - 1) == 0),
)
instead("sub_shape_zero_folds_on_either_side", Kind.STATE, "SUB_SHAPE").does(
    "The fold of x - 0 is shared with addition, so it also makes x of 0 - x.",
    lambda call, a, b: a - b if a.any() else b,
)
instead("maximum_with_zeros_is_folded", Kind.SIGNEDNESS, "MAX_SHAPE").does(
    "A second input of zeros is folded away, as if no value could be negative.",
    lambda call, a, b: a,
    only_where=lambda call, a, b: not b.any(),
)
instead("shape_extreme_of_same_ends_is_first", Kind.GEOMETRY, _EXTREMES).does(
    "Shapes that agree in their first four values count as equal, and the first is the result.",
    lambda call, a, b: a,
    only_where=lambda call, a, b: np.array_equal(a[:4], b[:4]),
)
