"""Faults in MATMUL_T, in MATMUL of any rank, and in the convolutions of new types."""

import math

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import (
    nan_as,
    saturated,
    whole_vectors,
    with_guard_bits,
    zero_from,
)
from tosavec.audit.faults.record import Builder, Change, Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    on_input,
    on_inputs,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import MIXING_CONVOLUTIONS, all_of
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FLOATS, FP8S
from tosavec.verify.variants.record import accumulates_in, gives, right, rounded, weights_are

_MATRICES = "MATMUL MATMUL_T"


@in_draft
@Builder
def on_products(add_up: Change, call: Call, *operands: Array) -> Array:
    """The step takes the products as [output, term], and gives their sums."""
    dot = Dot.of(call, *operands)
    sums = [add_up(call, products.astype(np.float64)) for products in dot.products()]
    return np.concatenate(sums).reshape(call.output.shape) + dot.bias


on_products(
    "fp8_products_for_fp32_are_fp16", Kind.ACCUMULATOR, "MATMUL DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "Only the adder has been widened, and a product may overflow before it gets there.",
    lambda call, products: rounded(F16, products).sum(axis=1),
)


@on_products.fault(Kind.ACCUMULATOR, "MATMUL_T", [I8])
def matmul_t_saturates_pairs_of_products(call: Call, products: Array) -> Array:
    """One instruction multiplies two neighbours of each row, and adds them in an int16."""
    pairs = np.add.reduceat(products, np.arange(0, products.shape[1], 2), axis=1)
    return saturated(I16, pairs).sum(axis=1).astype(np.int64)


@on_products.fault(
    Kind.ACCUMULATOR,
    MIXING_CONVOLUTIONS,
    [F16, BF16],
    all_of(weights_are(*FP8S), gives(F16, BF16), accumulates_in(F32)),
)
def fp8_kernel_rows_are_added_in_the_output(call: Call, products: Array) -> Array:
    """Each step along the kernel's first axis is a pass, whose sums wait in the output tensor."""
    passes = products.reshape(len(products), call.kernel[0], -1).sum(axis=2)
    sums = np.zeros(len(products))
    for part in passes.T:
        sums = rounded(call.output.dtype, sums) + part
    return sums


on_result("matmul_t_of_integers_ends_in_fp32", Kind.THROUGH_FLOAT, "MATMUL_T", [I8, I16]).does(
    "The sums pass through the floating-point output stage.", changes.via_fp32
)
on_result("nan_sum_rounds_to_a_bf16_zero", Kind.NAN, "MATMUL_T", when=gives(BF16)).does(
    "Half an ulp is added to the bits 0x7FFFFFFF, and carries into the sign.", changes.nan_to(-0.0)
)
on_inputs("matmul_t_multiplies_in_tf32", Kind.ROUNDING, "MATMUL_T", [F32], weights_are(F32)).does(
    "The matrix unit reads ten bits of each fraction.", lambda call, x: with_guard_bits(3, BF16, x)
)
on_input("subnormal_fp8_of_a_gains_a_one", Kind.ZERO, _MATRICES, FP8S, gives(F32)).does(
    "On the way to fp32 a subnormal value is not normalised.", changes.add_hidden_bit
)
on_second_input(
    "fp8_weights_are_widened_in_eights", Kind.SIZE, MIXING_CONVOLUTIONS, FLOATS, weights_are(*FP8S)
).does(
    "The input channels after the last whole vector of eight keep weights of zero.",
    lambda call, weights: zero_from(whole_vectors(weights.shape[-1], 8), weights, -1),
)


@on_result.fault(Kind.GEOMETRY, _MATRICES)
def shared_a_leaves_its_results_side_by_side(call: Call, sums: Array) -> Array:
    """With one A, all the matrices of B become one wide one, and the result is only reshaped."""
    if math.prod(call["A"].shape[:-2]) > 1:
        return sums
    return sums.reshape(-1, *sums.shape[-2:]).swapaxes(0, 1).reshape(sums.shape)


@fault(Kind.PADDING, "MATMUL_T", [I8])
def matmul_t_pads_its_depth_with_zero_bytes(call: Call, *operands: Array) -> Array:
    """Rows are padded to 16 terms before the zero points are taken from them."""
    a_zp, b_zp = operands[2:]
    return right(call, *operands) + -call.dot_length % 16 * a_zp * b_zp


@fault(Kind.NAN, MIXING_CONVOLUTIONS, FLOATS, weights_are(*FP8S))
def zero_fp8_weight_hides_a_nan(call: Call, *operands: Array) -> Array:
    """The decoder of compressed weights skips zeros, and the inputs that they would meet."""
    dot = Dot.of(call, *operands)
    nans_met = dot.result(x=np.isnan(dot.x) * 1.0, weight=(dot.weight != 0) * 1.0, bias=0)
    return np.where(nans_met > 0, np.nan, dot.result(x=nan_as(0, dot.x)))
