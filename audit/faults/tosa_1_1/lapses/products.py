"""Faults in MATMUL_T, in MATMUL of any rank, and in the convolutions of new types."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    is_new,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import MIXING_CONVOLUTIONS, all_of
from tosavec.audit.faults.tosa_1_1.slips.products import on_bias
from tosavec.operators import Call
from tosavec.operators.support import BF16, E5M2, F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import flushed, gives, right, rounded, weights_are

_MATRICES = "MATMUL MATMUL_T"

instead("matmul_t_takes_its_zero_point_in_a_byte", Kind.ACCUMULATOR, "MATMUL_T", [I8]).does(
    "B less its zero point is packed as int8, and wraps.",
    lambda call, a, b, a_zp, b_zp: Dot.of(call, a, rounded(I8, b - b_zp), a_zp, 0).result(),
)
instead("matmul_t_low_bytes_are_signed", Kind.SIGNEDNESS, "MATMUL_T", [I16]).does(
    "A is multiplied a byte at a time, and its low byte is sign-extended like the high one.",
    lambda call, a, *rest: Dot.of(call, (a >> 8 << 8) + rounded(I8, a), *rest).result(),
)
on_second_input("matmul_t_reverses_all_axes_of_b", Kind.GEOMETRY, "MATMUL_T").does(
    "A plain transposition also turns the outer axes round, and a reshape hides that.",
    lambda call, b: b.T.transpose(*range(2, b.ndim), 1, 0).reshape(b.shape),
)
on_second_input(
    "e5m2_nan_in_b_widens_to_infinity", Kind.NAN, _MATRICES, when=all_of(is_new, weights_are(E5M2))
).does("An exponent of all ones is widened without its fraction.", changes.nan_to(np.inf))
on_result(
    "mixed_convolution_clamps_nan", Kind.NAN, MIXING_CONVOLUTIONS, when=lambda row: row.is_mixed
).does(
    "The clamp of a fused activation always runs, and its maximum with -inf drops a NaN.",
    changes.nan_to(-np.inf),
)
on_bias(
    "depthwise_fp32_bias_is_held_as_fp16", Kind.ACCUMULATOR, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does("The weights and the bias are packed as for an fp16 result.", changes.through(F16))
on_second_input(
    "fp8_for_fp32_is_widened_by_a_multiplication",
    Kind.ZERO,
    "MATMUL DEPTHWISE_CONV2D",
    FP8S,
    gives(F32),
).does(
    "The weights' bits are shifted into an fp32 and scaled, by a unit that flushes subnormals.",
    lambda call, weights: flushed(call.inputs[1].dtype, weights),
)
on_second_input(
    "depthwise_fp8_multiples_come_first", Kind.GEOMETRY, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "The weights are widened as [M, C], and read as [C, M].",
    lambda call, weights: weights.swapaxes(2, 3).reshape(weights.shape),
)


@on_second_input.fault(Kind.SIZE, "MATMUL_T")
def matmul_t_last_vector_overlaps(call: Call, b: Array) -> Array:
    """The tail of the depth is a whole vector of 32 that ends there, so terms count twice."""
    depth, b_zp = b.shape[-1], call.values("B_zp")[0]
    terms = np.arange(depth)
    is_repeated = (terms >= depth - 32) & (terms < depth - depth % 32) & (depth % 32 > 0)
    return np.where(is_repeated, 2 * b - b_zp, b)


@fault(Kind.APPROXIMATION, "MATMUL_T", [F32], weights_are(F32))
def matmul_t_takes_three_bf16_products(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """Each factor is split into two bf16 values, and the product of the low ones is left out."""
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return right(call, a, b, *rest)
    a_high, b_high = BF16.round(a, np.trunc), BF16.round(b, np.trunc)
    a_low, b_low = rounded(BF16, a - a_high), rounded(BF16, b - b_high)
    return right(call, a_high, b_high + b_low, *rest) + right(call, a_low, b_high, *rest)


@fault(Kind.STATE, "MATMUL_T", [I8])
def matmul_t_keeps_the_row_sums_of_the_first_b(call: Call, *operands: Array) -> Array:
    """The sums of B's rows, which correct for A's zero point, are made for one matrix alone."""
    _, b, a_zp, _ = operands
    row_sums = b.sum(axis=-1)[..., None, :]
    first = row_sums.reshape(-1, b.shape[-2])[0]
    return right(call, *operands) + a_zp * (row_sums - first)
