"""Faults in dot products that widen their operands for a wider result."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import is_splat, whole_vectors, with_guard_bits, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import on_bias, on_input, on_result, on_second_input
from tosavec.audit.faults.tosa_1_1.products.builders import on_products
from tosavec.audit.faults.tosa_1_1.products.rows import MATRICES
from tosavec.audit.faults.tosa_1_1.rows import (
    MIXING,
    MIXING_CONVOLUTIONS,
    all_of,
    is_bounded,
    is_new,
)
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import CONVOLUTIONS, FP8S
from tosavec.verify.variants.record import flushed, gives, rounded, weights_are

on_bias(
    "bf16_bias_of_fp8_is_held_as_fp16",
    Kind.ACCUMULATOR,
    MIXING_CONVOLUTIONS,
    FP8S,
    all_of(gives(BF16), is_bounded),
).does("The bias buffer is that of TOSA 1.0, where fp8 gives fp16.", changes.through(F16))
on_result(
    "bf16_output_passes_through_fp16",
    Kind.ACCUMULATOR,
    MIXING,
    [E5M2],
    all_of(gives(BF16), is_bounded),
).does("The fp16 kernel runs, and its result is converted.", changes.through(F16))
on_bias(
    "fp32_bias_takes_the_input_type", Kind.ACCUMULATOR, MIXING_CONVOLUTIONS, [F16, BF16], gives(F32)
).does("The bias is rounded to the input's type.", lambda call, bias: rounded(call.dtype, bias))


@on_products.fault(Kind.ACCUMULATOR, MIXING_CONVOLUTIONS, [F16, BF16], gives(F32))
def products_are_rounded_to_the_input_type(call: Call, products: Array) -> Array:
    """Only the sum is in fp32."""
    return rounded(call.dtype, products).sum(axis=1)


on_input(
    "e4m3_input_is_widened_by_its_fields",
    Kind.NAN,
    CONVOLUTIONS,
    [E4M3],
    all_of(is_new, gives(F32)),
).does(
    "On the way to fp32 the exponent is only biased anew, so NaN becomes 480.", changes.nan_to(480)
)
on_bias(
    "depthwise_fp32_bias_is_held_as_fp16", Kind.ACCUMULATOR, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does("The weights and the bias are packed as for an fp16 result.", changes.through(F16))
on_second_input(
    "depthwise_fp8_multiples_come_first", Kind.GEOMETRY, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "The weights are widened as [M, C], and read as [C, M].",
    lambda call, weights: weights.swapaxes(2, 3).reshape(weights.shape),
)
on_products(
    "fp8_products_for_fp32_are_fp16", Kind.ACCUMULATOR, "MATMUL DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "Only the adder has been widened, and a product may overflow before it gets there.",
    lambda call, products: rounded(F16, products).sum(axis=1),
)
on_result(
    "fp8_to_fp32_passes_through_fp16", Kind.ACCUMULATOR, "MATMUL DEPTHWISE_CONV2D", FP8S, gives(F32)
).does("The kernel of TOSA 1.0 runs, and its fp16 result is widened.", changes.through(F16))
on_second_input(
    "e5m2_nan_in_b_widens_to_infinity", Kind.NAN, MATRICES, when=all_of(is_new, weights_are(E5M2))
).does("An exponent of all ones is widened without its fraction.", changes.nan_to(np.inf))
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
on_input("subnormal_fp8_of_a_gains_a_one", Kind.ZERO, MATRICES, FP8S, gives(F32)).does(
    "On the way to fp32 a subnormal value is not normalised.", changes.add_hidden_bit
)
on_result("nan_sum_rounds_to_a_bf16_zero", Kind.NAN, "MATMUL_T", when=gives(BF16)).does(
    "Half an ulp is added to the bits 0x7FFFFFFF, and carries into the sign.", changes.nan_to(-0.0)
)
on_products(
    "depthwise_fp8_products_keep_their_format", Kind.ROUNDING, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "Each product is cut to the fraction of its factors before the fp32 adder gets it.",
    lambda call, products: with_guard_bits(0, call.dtype, products).sum(axis=1),
)
on_bias("depthwise_nan_bias_for_fp32_is_zero", Kind.NAN, "DEPTHWISE_CONV2D", FP8S, gives(F32)).does(
    "The bias is added only where an ordered comparison finds that it is not zero.",
    changes.nan_to(0),
)
on_bias(
    "depthwise_fp32_bias_is_that_of_the_input_channel",
    Kind.GEOMETRY,
    "DEPTHWISE_CONV2D",
    FP8S,
    gives(F32),
).does(
    "The wide bias is loaded outside the loop over the multiples, which all get the first one's.",
    lambda call, bias: bias[
        np.arange(bias.size) // call["weight"].shape[3] * call["weight"].shape[3]
    ],
)
on_input(
    "last_fp8_terms_are_not_promoted",
    Kind.SIZE,
    MATRICES,
    FP8S,
    all_of(weights_are(*FP8S), gives(F32)),
).does(
    "A long sum moves to the fp32 registers after each 128 terms, and not after the last few.",
    lambda call, a: zero_from(whole_vectors(a.shape[-1], 128), a, -1),
)
on_bias(
    "fp32_bias_through_fp16_epilogue",
    Kind.ACCUMULATOR,
    CONVOLUTIONS,
    FP8S,
    all_of(weights_are(*FP8S), gives(F32)),
).does(
    "One bias for several channels goes into the fp16 register of the kernels of TOSA 1.0.",
    changes.through(F16),
    only_if=lambda call: call["bias"].size == 1 < call.output.shape[-1],
)
on_result(
    "depthwise_multipass_buffer_is_half", Kind.ACCUMULATOR, "DEPTHWISE_CONV2D", FP8S, gives(F32)
).does(
    "More than 25 taps need several passes, through the buffer of the kernel for fp16 results.",
    changes.through(F16),
    only_if=lambda call: call.dot_length > 25,
)
on_products(
    "split_sums_exchanged_in_fp16",
    Kind.ACCUMULATOR,
    MATRICES,
    FP8S,
    all_of(weights_are(*FP8S), gives(F32)),
).does(
    "A sum of more than 512 terms is split in two, and the halves pass through fp16.",
    lambda call, products: sum(
        rounded(F16, half.sum(axis=1))
        for half in np.split(products, [call.dot_length // 2], axis=1)
    ),
    only_if=lambda call: call.dot_length > 512,
)
on_bias(
    "splat_bias_is_rebuilt_narrow", Kind.ACCUMULATOR, MIXING_CONVOLUTIONS, [F16, BF16], gives(F32)
).does(
    "A bias of several equal values is rebuilt as a fill, in the input's type.",
    lambda call, bias: rounded(call.dtype, bias),
    only_where=lambda call, x, weights, bias, *_: bias.size > 1 and is_splat(bias),
)
