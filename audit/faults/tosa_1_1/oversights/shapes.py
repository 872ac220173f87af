"""Faults in the shape operators."""

import math

import numpy as np

from tosavec.audit.faults.mistakes import through_fp32
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input
from tosavec.operators import Call
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import rounded

instead("div_ceil_shape_rounds_up_a_float", Kind.THROUGH_FLOAT, "DIV_CEIL_SHAPE").does(
    "It is the ceiling of an fp32 quotient.",
    lambda call, a, b: np.ceil(rounded(F32, through_fp32(a) / through_fp32(b))).astype(np.int64),
)
instead("mod_shape_is_the_remainder_of_floats", Kind.THROUGH_FLOAT, "MOD_SHAPE").does(
    "Both values become fp32 first.", lambda call, a, b: through_fp32(a) % through_fp32(b)
)
instead("div_ceil_shape_shifts_with_a_half", Kind.ROUNDING, "DIV_CEIL_SHAPE").does(
    "A power of two becomes a rounding shift, which goes to the nearest and not up.",
    lambda call, a, b: (a + b // 2) // b,
    only_where=lambda call, a, b: b & (b - 1) == 0,
)
on_input("log2_ceil_shape_of_one_is_one", Kind.APPROXIMATION, "LOG2_CEIL_SHAPE").does(
    "It counts the bits of x - 1, whose lowest is set to keep zero from the instruction.",
    lambda call, x: np.maximum(x, 2),
)
instead("exp2_shape_is_a_natural_exponential", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "It truncates exp(n log 2) in fp64, which for 3 is just below 8.",
    lambda call, x: np.array([int(math.exp(n * math.log(2))) for n in x.tolist()], np.int64),
)


@fault(Kind.GEOMETRY, "DIM")
def dim_reads_a_shape_folded_to_rank_4(call: Call, x: Array) -> Array:
    """The outer dimensions of a higher rank have been merged into one, with ones before it."""
    merged = max(x.ndim - 3, 1)
    shape = (*[1] * (merged - 1), math.prod(x.shape[:merged]), *x.shape[merged:])
    return np.array([shape[call.attributes.axis]])
