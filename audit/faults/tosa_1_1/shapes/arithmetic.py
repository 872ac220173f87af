"""Faults in the sums, products and extremes of shapes."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import instead, on_result
from tosavec.operators.support import I16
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
