"""Faults in the powers of two and the logarithms of shapes."""

import math

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import rounded

_LOGARITHMS = "LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE"

instead("exp2_shape_doubles_at_least_once", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "The loop tests its count at the end, so 0 gives 2.", lambda call, x: 1 << np.maximum(x, 1)
)
on_input("exp2_shape_has_a_short_table", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "The exponent stops at 24.", lambda call, x: x.clip(max=24)
)
instead("exp2_shape_is_a_natural_exponential", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "It truncates exp(n log 2) in fp64, which for 3 is just below 8.",
    lambda call, x: np.array([int(math.exp(n * math.log(2))) for n in x.tolist()], np.int64),
)
instead("log2_ceil_shape_counts_bits", Kind.ROUNDING, "LOG2_CEIL_SHAPE").does(
    "A power of two is rounded up too.", lambda call, x: np.frexp(x)[1]
)
instead("log2_ceil_shape_divides_logarithms", Kind.APPROXIMATION, "LOG2_CEIL_SHAPE").does(
    "It rounds up log(x) / log(2), which for 2^29 is just above 29.",
    lambda call, x: np.array([math.ceil(math.log(n) / math.log(2)) for n in x.tolist()], np.int64),
)
on_input("log2_ceil_shape_of_one_is_one", Kind.APPROXIMATION, "LOG2_CEIL_SHAPE").does(
    "It counts the bits of x - 1, whose lowest is set to keep zero from the instruction.",
    lambda call, x: np.maximum(x, 2),
)
on_input("shape_logarithm_in_fp32", Kind.THROUGH_FLOAT, _LOGARITHMS).does(
    "It reads the exponent of a float.", changes.via_fp32
)
instead("log2_floor_shape_rounds_up", Kind.ROUNDING, "LOG2_FLOOR_SHAPE").does(
    "It runs the code of LOG2_CEIL_SHAPE, which the draft prints in its place.",
    lambda call, x: np.frexp(x - 1)[1],
)
on_input("log2_floor_shape_counts_trailing_zeros", Kind.APPROXIMATION, "LOG2_FLOOR_SHAPE").does(
    "It finds the lowest set bit, which is right only for a power of two.", lambda call, x: x & -x
)
on_result("log2_floor_shape_searches_16_bits", Kind.APPROXIMATION, "LOG2_FLOOR_SHAPE").does(
    "The binary search for the leading bit lacks its step of 16.", lambda call, n: n.clip(max=15)
)
instead("log2_ceil_shape_has_no_sticky_bit", Kind.ROUNDING, "LOG2_CEIL_SHAPE").does(
    "Only the bit below the leading one rounds the count up, and the lower ones are not tested.",
    lambda call, x: np.frexp(x * 4 // 3)[1] - 1,
)


@fault(Kind.APPROXIMATION, "LOG2_CEIL_SHAPE")
def log2_ceil_shape_smears_16_bits(call: Call, x: Array) -> Array:
    """It spreads the leading bit of x - 1 downwards and counts the ones, but stops a step early."""
    bits = x - 1
    for shift in (1, 2, 4, 8):
        bits = bits | bits >> shift
    return np.array([value.bit_count() for value in bits.tolist()], np.int64)


@fault(Kind.THROUGH_FLOAT, "LOG2_FLOOR_SHAPE")
def log2_floor_shape_divides_fp32_logarithms(call: Call, x: Array) -> Array:
    """It truncates logf(x) / logf(2), which for 8,192 is just below 13."""
    quotients = rounded(F32, np.log(x)) / rounded(F32, math.log(2))
    return rounded(F32, quotients).astype(np.int64)


on_result("shape_logarithm_goes_on_from_the_last", Kind.STATE, _LOGARITHMS).does(
    "The exponent that is raised until it suits a value is not reset for the next one.",
    lambda call, exponents: np.maximum.accumulate(exponents),
)
