"""Faults in the arithmetic of the four convolutions and MATMUL."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.convolution.builders import on_bias, on_data, on_weights, with_dot
from tosavec.audit.faults.mistakes import in_bits, nan_as, saturated, through_fp32
from tosavec.audit.faults.record import Builder, Change, Kind
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, F16, F32, I4, I8, I16, I32
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import (
    ALL_FLOATS,
    CONTRACTIONS,
    CONVOLUTIONS,
    FLOATS,
    FP8S,
    WITH_INFINITY,
)
from tosavec.verify.variants.record import accumulates_in, gives, rounded, weights_are

_BY_INT4, _BY_INT8 = weights_are(I4), weights_are(I8)
"""The rows that multiply by weights of that type."""
_OVER_CHANNELS = "CONV2D CONV3D TRANSPOSE_CONV2D"


@Builder
def on_products(change: Change, call: Call, *operands: Array) -> Array:
    """The [output, term] products are changed before they are added."""
    dot, wide = Dot.of(call, *operands), np.float64 if call.dtype.is_float else np.int64
    sums = [change(call, products.astype(wide)).sum(axis=1) for products in dot.products()]
    return np.concatenate(sums).reshape(call.output.shape) + dot.bias


@Builder
def on_sums(change: Change, call: Call, *operands: Array) -> Array:
    """The sums of products are changed before the bias is added."""
    dot = Dot.of(call, *operands)
    return change(call, dot.sums()) + dot.bias


on_bias("int48_bias_in_32_bits", Kind.ACCUMULATOR, CONVOLUTIONS, [I16]).does(
    "The bias keeps its low 32 bits.", changes.wrap_at(32)
)
on_bias("fp32_bias_held_as_fp16", Kind.ACCUMULATOR, CONVOLUTIONS, [F32]).does(
    "The bias alone is packed as fp16.", changes.through(F16)
)
on_bias("int32_bias_packed_in_24_bits", Kind.ACCUMULATOR, CONVOLUTIONS, [I8]).does(
    "The bias is packed into three bytes.", changes.wrap_at(24)
)
on_bias("bias_packed_as_fp8", Kind.ACCUMULATOR, CONVOLUTIONS, FP8S).does(
    "The fp16 bias is packed beside the weights, in their type.",
    lambda call, bias: rounded(call.dtype, bias),
)
on_bias("infinite_bias_saturates", Kind.INFINITY, CONVOLUTIONS, FLOATS).does(
    "An infinite bias is loaded as the largest finite value.",
    lambda call, bias: saturated(call.output.dtype, bias),
)
on_bias("nan_bias_taken_as_zero", Kind.NAN, CONVOLUTIONS, ALL_FLOATS).does(
    "The bias is added only where its magnitude is above zero, which a NaN's is not.",
    changes.nan_to(0),
)
on_bias("int48_bias_low_word_sign_extended", Kind.SIGNEDNESS, CONVOLUTIONS, [I16]).does(
    "The bias is joined from two words, and the low one is read as signed too.",
    lambda call, bias: (bias >> 32 << 32) + in_bits(32, bias),
)
on_bias("integer_bias_through_fp32", Kind.THROUGH_FLOAT, CONVOLUTIONS, [I8, I16]).does(
    "The bias alone is converted through fp32.", changes.via_fp32
)

on_data("infinite_input_multiplied_as_largest", Kind.INFINITY, CONTRACTIONS, WITH_INFINITY).does(
    "An infinite input is read as the largest finite value, so times zero it is zero.",
    changes.saturate,
)
on_data("e4m3_nan_multiplied_as_480", Kind.NAN, CONTRACTIONS, [E4M3]).does(
    "The input's decoder reads the NaN pattern as an ordinary number.", changes.nan_to(480)
)
on_data("nan_input_skipped_as_sparse", Kind.NAN, CONTRACTIONS, ALL_FLOATS).does(
    "Only inputs whose magnitude is above zero are multiplied, which leaves out NaN.",
    changes.nan_to(0),
)
on_data("int16_high_byte_wraps_after_carry", Kind.SIGNEDNESS, CONTRACTIONS, [I16]).does(
    "The input is split into two signed bytes, and the high one overflows from 32640 up.",
    lambda call, x: np.where(x >= 32640, x - 65536, x),
)
on_data("int16_low_byte_sign_extended", Kind.SIGNEDNESS, CONTRACTIONS, [I16]).does(
    "The input takes two passes through an int8 multiplier, which reads its low byte as signed.",
    lambda call, x: x - 2 * (x & 128),
)
on_data("lowest_int16_input_has_no_magnitude", Kind.SIGNEDNESS, CONTRACTIONS, [I16]).does(
    "The multiplier takes a sign and 15 bits of magnitude, so an input of -32768 is zero.",
    lambda call, x: np.where(x == I16.min, 0, x),
)
on_data("fp8_subnormal_input_widened_with_hidden_bit", Kind.ZERO, CONTRACTIONS, FP8S).does(
    "The cast to the accumulator's type gives each subnormal input a leading one.",
    changes.add_hidden_bit,
)

on_products(
    "centred_product_in_16_bits", Kind.ACCUMULATOR, "DEPTHWISE_CONV2D MATMUL", [I8], _BY_INT8
).does(
    "Each product wraps at 16 bits, which is enough only without zero points.", changes.through(I16)
)
on_products(
    "fp16_product_rounded_before_widening", Kind.ACCUMULATOR, "MATMUL", [F16], gives(F32)
).does("Products are formed in fp16, and only their sum in fp32.", changes.through(F16))
on_sums("accumulator_saturates_at_16_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I8]).does(
    "The sum of products saturates at 16 bits.", changes.saturate_to(I16)
)
on_sums("accumulator_in_24_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I8]).does(
    "The sum of products wraps at 24 bits.", changes.wrap_at(24)
)
on_sums("int48_accumulator_in_32_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I16]).does(
    "The sum of products wraps at 32 bits.", changes.wrap_at(32)
)
on_sums("fp32_sum_held_as_fp16", Kind.ACCUMULATOR, CONTRACTIONS, FLOATS, gives(BF16, F32)).does(
    "The sum of products is held as fp16 where fp32 is asked for.", changes.through(F16)
)
on_sums("fp8_sum_rounded_to_fp8", Kind.ACCUMULATOR, CONTRACTIONS, FP8S).does(
    "The sum of products passes through the input's type.",
    lambda call, sums: rounded(call.dtype, sums),
)
on_sums("int48_accumulator_in_40_bits", Kind.ACCUMULATOR, "CONV2D CONV3D MATMUL", [I16]).does(
    "The sum of products wraps in a signal processor's 40-bit accumulator.", changes.wrap_at(40)
)
on_sums(
    "fp16_sum_narrowed_through_bf16", Kind.ACCUMULATOR, CONVOLUTIONS, [F16], accumulates_in(F32)
).does(
    "The fp32 sum is narrowed to the wrong 16-bit type before the bias is added.",
    changes.through(BF16),
)

on_weights("bf16_weights_packed_as_fp16", Kind.ACCUMULATOR, CONTRACTIONS, [BF16]).does(
    "The weights are repacked as fp16, which lacks their range.", changes.through(F16)
)
on_weights("tiny_weights_pruned", Kind.APPROXIMATION, CONTRACTIONS, [BF16, F32]).does(
    "The test for a zero weight has a tolerance of 1e-8.",
    lambda call, weight: np.where(np.abs(weight) < 1e-8, 0.0, weight),
)
on_weights("nan_weight_taken_as_zero", Kind.NAN, CONTRACTIONS, ALL_FLOATS).does(
    "Weight compression drops a NaN.", changes.nan_to(0)
)
on_weights("int4_weight_not_sign_extended", Kind.SIGNEDNESS, CONVOLUTIONS, when=_BY_INT4).does(
    "Each int4 weight is zero-extended.", lambda call, weight: unsigned(I4, weight)
)
on_weights("e4m3_weights_limited_to_240", Kind.SIGNEDNESS, CONTRACTIONS, [E4M3]).does(
    "The weights are repacked into an e4m3 that reserves its top exponent, and saturate at 240.",
    lambda call, weight: weight.clip(-240, 240),
)
on_weights("int16_second_matrix_through_fp16", Kind.THROUGH_FLOAT, "MATMUL", [I16]).does(
    "B is fed to an fp16 matrix unit, which rounds values above 2048.",
    lambda call, weight: rounded(F16, weight.astype(np.float64)).astype(np.int64),
)
on_weights("fp8_weight_packing_flushes_subnormals", Kind.ZERO, CONVOLUTIONS, FP8S).does(
    "Only the weights lose their subnormals, when they are packed.", changes.flush
)
on_weights("int4_weight_as_sign_and_magnitude", Kind.SIGNEDNESS, CONVOLUTIONS, when=_BY_INT4).does(
    "int4 weights are repacked as a sign and three bits, so -8 becomes zero.",
    lambda call, weight: np.where(weight == I4.min, 0, weight),
)

with_dot("fp32_multiplied_as_bf16", Kind.ACCUMULATOR, CONTRACTIONS, [F32]).does(
    "The multiplier's inputs are bf16.",
    lambda dot: dot.result(x=rounded(BF16, dot.x), weight=rounded(BF16, dot.weight)),
)
with_dot("accumulator_saturates_at_31_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I8]).does(
    "The accumulator gives up one bit for headroom, and saturates at 2^30.",
    lambda dot: dot.result().clip(-(2**30), 2**30 - 1),
)
with_dot("fused_clamp_drops_nan", Kind.NAN, CONTRACTIONS, ALL_FLOATS).does(
    "An output stage that clamps to the full range turns NaN into its lower bound.",
    lambda dot: nan_as(-np.inf, dot.result()),
)
with_dot("integer_dot_product_through_fp32", Kind.THROUGH_FLOAT, CONTRACTIONS, [I8, I16]).does(
    "The result passes through fp32.",
    lambda dot: saturated(dot.call.output.dtype, through_fp32(dot.result())),
)
with_dot("fp8_dot_product_flushes_subnormals", Kind.ZERO, CONTRACTIONS, FP8S).does(
    "fp8 subnormals are multiplied as zero.",
    lambda dot: dot.result(
        x=changes.flush(dot.call, dot.x), weight=changes.flush(dot.call, dot.weight)
    ),
)


@on_products.fault(Kind.ACCUMULATOR, "CONV2D MATMUL", [I8], _BY_INT8)
def product_pair_saturates_at_16_bits(call: Call, terms: Array) -> Array:
    """Neighbouring products are added in a saturating 16-bit lane."""
    return saturated(I16, np.add.reduceat(terms, range(0, terms.shape[1], 2), 1))


@on_products.fault(Kind.ACCUMULATOR, CONVOLUTIONS, [F16], accumulates_in(F32))
def acc_type_ignored_for_fp16(call: Call, products: Array) -> Array:
    """The running sum has the output's type, fp16, where acc_type asks for fp32."""
    return F16.widen(np.add.accumulate(F16.store(products), 1)[:, -1:])


@with_dot.fault(Kind.SIGNEDNESS, CONTRACTIONS, when=weights_are(I8, I16))
def lowest_weight_saturated_away(dot: Dot) -> Array:
    """The weights' range is taken as symmetric, so the minimum becomes the value above it."""
    return dot.result(weight=np.maximum(dot.weight, -dot.call.inputs[1].dtype.max - dot.weight_zp))


@with_dot.fault(Kind.ACCUMULATOR, "MATMUL", [I16])
def product_pair_wraps_at_32_bits(dot: Dot) -> Array:
    """Neighbouring products are added in 32 bits, which wraps when all four factors are minimal."""
    in_a = np.maximum(dot.x[..., :-1:2], dot.x[..., 1::2]) == I16.min
    in_b = np.maximum(dot.weight[:, :-1:2], dot.weight[:, 1::2]) == I16.min
    return dot.result() - (dot.result(x=in_a, weight=in_b) << 32)


@with_dot.fault(Kind.NAN, CONTRACTIONS, ALL_FLOATS)
def zero_weights_skipped(dot: Dot) -> Array:
    """A sparse kernel skips zero weights, so a NaN or an infinity opposite one is lost."""
    is_special = ~np.isfinite(dot.x)
    if dot.weight.all() or not is_special.any():
        return dot.result()
    met = dot.result(x=is_special.astype(float), weight=(dot.weight != 0).astype(float), bias=0)
    return np.where(met > 0, dot.result(), dot.result(x=np.where(is_special, 0, dot.x)))


@with_dot.fault(Kind.ACCUMULATOR, CONVOLUTIONS, [I16])
def int48_bias_add_drops_carry(dot: Dot) -> Array:
    """The bias is added in two words, and the low word's carry is lost."""
    sums = dot.sums()
    carry = ((sums & 0xFFFFFFFF) + (dot.bias & 0xFFFFFFFF)) >> 32
    return sums + dot.bias - (carry << 32)


@with_dot.fault(Kind.ACCUMULATOR, _OVER_CHANNELS, [I16])
def channel_block_summed_in_32_bits(dot: Dot) -> Array:
    """A kernel of one tap is a matrix product that widens its sum only every 1024 channels."""
    if dot.weight[0, ..., 0].size > 1:
        return dot.result()
    blocks = np.arange(dot.x.shape[-1]) // 1024
    inputs = (np.where(blocks == block, dot.x, 0) for block in np.unique(blocks))
    return sum((rounded(I32, dot.result(x=x, bias=0)) for x in inputs), dot.bias)
