"""Faults in the shape operators."""

import math

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import only_first
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

instead("div_floor_shape_by_reciprocal", Kind.THROUGH_FLOAT, "DIV_FLOOR_SHAPE").does(
    "It multiplies by a double's reciprocal, so 49 / 49 is 0.",
    lambda call, a, b: np.floor(a * (1 / b)).astype(np.int64),
)
on_result("mul_shape_in_fp32", Kind.THROUGH_FLOAT, "MUL_SHAPE").does(
    "Sizes are multiplied as floats, like the scales of a resize.", changes.via_fp32
)
instead("log2_ceil_shape_divides_logarithms", Kind.APPROXIMATION, "LOG2_CEIL_SHAPE").does(
    "It rounds up log(x) / log(2), which for 2^29 is just above 29.",
    lambda call, x: np.array([math.ceil(math.log(n) / math.log(2)) for n in x.tolist()], np.int64),
)
on_result("log2_floor_shape_searches_16_bits", Kind.APPROXIMATION, "LOG2_FLOOR_SHAPE").does(
    "The binary search for the leading bit lacks its step of 16.", lambda call, n: n.clip(max=15)
)
instead("mod_shape_keeps_an_equal_dividend", Kind.ROUNDING, "MOD_SHAPE").does(
    "The early exit for a small dividend also takes one that equals the divisor.",
    lambda call, a, b: np.where(a <= b, a, a % b),
)


@fault(Kind.GEOMETRY, "SLICE_SHAPE")
def slice_shape_takes_size_for_the_end(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The copy runs from start to size, and the rest of the result stays zero."""
    return only_first(max(size[0] - start[0], 0), right(call, x, start, size))
