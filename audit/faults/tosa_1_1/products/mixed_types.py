"""Faults in dot products whose input and weights differ in type."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import nan_as, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    on_bias,
    on_input,
    on_inputs,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.mistakes import output_rows
from tosavec.audit.faults.tosa_1_1.products.builders import on_products
from tosavec.audit.faults.tosa_1_1.products.rows import MATRICES, mixing
from tosavec.audit.faults.tosa_1_1.rows import (
    MIXING,
    MIXING_CONVOLUTIONS,
    all_of,
    is_bounded,
    is_new,
)
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S
from tosavec.verify.variants.record import (
    accumulates_in,
    flushed,
    gives,
    right,
    rounded,
    weights_are,
)

_MIXED = all_of(lambda row: row.is_mixed, is_bounded)


def _has_narrower_weights(row: TypeRow) -> bool:
    return row.dtype.is_float and row.types["weight_t"].bits < row.dtype.bits


def _in_the_input_format(call: Call, weights: Array) -> Array:
    return call.dtype.widen(call.inputs[1].dtype.store(weights).view(call.dtype.storage))


on_second_input(
    "bf16_weights_become_fp16", Kind.ACCUMULATOR, MIXING, [F16, *FP8S], mixing((BF16,))
).does("The multiplier takes fp16, whose range is smaller.", changes.through(F16))
on_input("fp16_inputs_become_bf16", Kind.ACCUMULATOR, MIXING, [F16], mixing((BF16,), (F32,))).does(
    "The multiplier takes bf16, whose precision is lower.", changes.through(BF16)
)
on_second_input(
    "fp32_weights_are_cut_to_bf16", Kind.ACCUMULATOR, MIXING, [F16, BF16], mixing((F32,))
).does("Beside a 16-bit input, weights keep their upper halves.", changes.cut_to_bf16)
on_input(
    "inputs_take_the_weights_type", Kind.ACCUMULATOR, MIXING, [F16, BF16, F32], mixing(tuple(FP8S))
).does(
    "The input is converted to the weights' fp8 type.",
    lambda call, x: rounded(call.inputs[1].dtype, x),
)
on_second_input(
    "weights_take_the_input_type", Kind.ACCUMULATOR, MIXING, FP8S, mixing((F16, BF16, F32))
).does("Weights are converted to the input's fp8 type.", lambda call, w: rounded(call.dtype, w))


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


on_second_input(
    "fp8_weights_are_read_in_the_input_format",
    Kind.GEOMETRY,
    f"{MIXING} MATMUL",
    FP8S,
    mixing(tuple(FP8S)),
).does(
    "One flag gives the format of both operands.",
    _in_the_input_format,
)


@on_second_input.fault(Kind.GEOMETRY, MIXING_CONVOLUTIONS, when=_has_narrower_weights)
def filter_stride_has_the_width_of_the_input(call: Call, weights: Array) -> Array:
    """A filter's offset in bytes is worked out with the size of the input's type."""
    ratio = call.dtype.bits // call.inputs[1].dtype.bits
    return weights.take(ratio * np.arange(len(weights)), axis=0, mode="wrap")


on_result(
    "mixed_convolution_clamps_nan", Kind.NAN, MIXING_CONVOLUTIONS, when=lambda row: row.is_mixed
).does(
    "The clamp of a fused activation always runs, and its maximum with -inf drops a NaN.",
    changes.nan_to(-np.inf),
)
on_bias("nan_bias_of_mixed_types_is_zero", Kind.NAN, MIXING_CONVOLUTIONS, when=_MIXED).does(
    "The packer keeps a channel's bias only if its magnitude is above zero.", changes.nan_to(0)
)
on_second_input(
    "nan_weights_of_another_type_count_as_zero", Kind.NAN, MIXING, (), mixing(ALL_FLOATS)
).does("The conversion of the weights has no NaN.", changes.nan_to(0))


@fault(Kind.NAN, MIXING_CONVOLUTIONS, FLOATS, weights_are(*FP8S))
def zero_fp8_weight_hides_a_nan(call: Call, *operands: Array) -> Array:
    """The decoder of compressed weights skips zeros, and the inputs that they would meet."""
    dot = Dot.of(call, *operands)
    nans_met = dot.result(x=np.isnan(dot.x) * 1.0, weight=(dot.weight != 0) * 1.0, bias=0)
    return np.where(nans_met > 0, np.nan, dot.result(x=nan_as(0, dot.x)))


on_second_input(
    "fp8_weights_are_widened_in_eights", Kind.SIZE, MIXING_CONVOLUTIONS, FLOATS, weights_are(*FP8S)
).does(
    "The input channels after the last whole vector of eight keep weights of zero.",
    lambda call, weights: zero_from(whole_vectors(weights.shape[-1], 8), weights, -1),
)
on_input(
    "e5m2_input_is_flushed_as_fp16",
    Kind.ZERO,
    MIXING_CONVOLUTIONS,
    [E5M2],
    all_of(weights_are(F16), is_bounded),
).does("Beside fp16 weights it is widened to fp16, whose subnormals are flushed.", changes.flush)
on_second_input(
    "subnormal_fp8_weights_are_flushed", Kind.ZERO, MIXING, [F16, F32], mixing((E4M3,), (F32,))
).does("Widening the weights loses their subnormal values.", lambda call, w: flushed(E4M3, w))
on_second_input(
    "e5m2_weights_saturate_at_448", Kind.INFINITY, MIXING, [E4M3], mixing((E5M2,), (F32,))
).does("Weights are clipped to the input type's range.", lambda call, w: w.clip(E4M3.min, E4M3.max))


@fault(Kind.PADDING, "CONV2D CONV3D", when=_MIXED)
def widened_row_has_no_padding_at_its_end(call: Call, x: Array, *rest: Array) -> Array:
    """The pass that converts a row for mixed types clamps its column, and so repeats the last."""
    after = windows(call)[-1].after
    longer = x.take(np.arange(x.shape[-2] + after), axis=-2, mode="clip")
    wider = replace(call.inputs[0].holding(None), shape=longer.shape)
    unpadded = call.with_attributes(pad=(*call.attributes.pad[:-1], 0))
    return right(replace(unpadded, inputs=(wider, *call.inputs[1:])), longer, *rest)


on_inputs(
    "mixed_fp8_meets_in_e5m2",
    Kind.ROUNDING,
    MATRICES,
    FP8S,
    all_of(weights_are(*FP8S), lambda row: row.is_mixed),
).does("The fp8e4m3 operand is rounded to the format with more range.", changes.through(E5M2))
on_bias(
    "mixed_convolution_does_not_spread_one_bias", Kind.GEOMETRY, MIXING_CONVOLUTIONS, when=_MIXED
).does(
    "The bias is copied into a buffer of zeros, so a single value serves only the first channel.",
    lambda call, bias: np.pad(bias, (0, call.output.shape[-1] - bias.size)),
)
on_second_input(
    "e4m3_weights_of_another_type_end_at_240", Kind.APPROXIMATION, MIXING, when=mixing((E4M3,))
).does(
    "The weights' converter saturates as for the format that keeps its top exponent for infinity.",
    lambda call, weights: weights.clip(-240, 240),
)
on_input(
    "e5m2_infinity_beside_e4m3_saturates",
    Kind.INFINITY,
    f"{MIXING} MATMUL",
    [E5M2],
    mixing((E4M3,)),
).does(
    "The common format of two fp8 types has no infinity, so one times zero is not NaN.",
    changes.saturate,
)


@fault(Kind.PADDING, "CONV2D CONV3D", when=_MIXED)
def widened_row_starts_with_the_end_of_the_last(call: Call, x: Array, *rest: Array) -> Array:
    """Converted rows follow each other with no gap, so the left padding is the row before."""
    *outer, before, after = call.attributes.pad
    width, channels = x.shape[-2:]
    pixels = np.pad(x.reshape(-1, channels), [(before, 0), (0, 0)])
    starts = np.arange(0, x.size // channels, width).reshape(*x.shape[:-2], 1)
    longer = pixels[starts + np.arange(before + width)]
    wider = replace(call.inputs[0].holding(None), shape=longer.shape)
    unpadded = call.with_attributes(pad=(*outer, 0, after))
    return right(replace(unpadded, inputs=(wider, *call.inputs[1:])), longer, *rest)


on_second_input(
    "half_weights_are_read_in_the_input_format",
    Kind.GEOMETRY,
    MIXING,
    [F16, BF16],
    mixing((F16, BF16)),
).does(
    "Weights are converted only if their width differs, so fp16 and bf16 pass for each other.",
    _in_the_input_format,
)


@fault(Kind.STATE, "TRANSPOSE_CONV2D", when=_MIXED)
def mixed_transposed_taps_each_add_the_bias(call: Call, *operands: Array) -> Array:
    """It runs as a matrix product with a bias, whose results are then added where they overlap."""
    dot = Dot.of(call, *operands)
    taps = dot.term_counts() / dot.x.shape[-1]
    return dot.result(bias=dot.bias * np.maximum(taps, 1))


@on_input.fault(Kind.SIZE, MIXING_CONVOLUTIONS, FP8S, all_of(weights_are(*FLOATS), is_bounded))
def widened_fp8_row_overflows_its_buffer(call: Call, x: Array) -> Array:
    """A row of up to 1,024 values is taken to fit a line of as many bytes, even once widened."""
    rows = x.reshape(*x.shape[:-2], -1)
    if rows.shape[-1] > 1024:
        return x
    return zero_from(1024 * 8 // call.inputs[1].dtype.bits, rows, -1).reshape(x.shape)


@on_second_input.fault(Kind.GEOMETRY, MIXING, [BF16], mixing((E5M2,)))
def e5m2_weights_become_the_top_of_a_bf16(call: Call, weights: Array) -> Array:
    """They are widened by a shift of 8 bits, which is right only beside fp16."""
    bits = E5M2.store(weights).view(np.uint8).astype(np.uint16) << 8
    return BF16.widen(bits.view(BF16.storage))


@on_input.fault(Kind.GEOMETRY, "CONV2D CONV3D", when=_MIXED)
def widened_input_lacks_its_last_rows(call: Call, x: Array) -> Array:
    """The pass that converts the input takes the output's height times the stride for its own."""
    rows = windows(call)[-2]
    return zero_from(rows.outputs * rows.stride, x, -3)


@on_second_input.fault(Kind.STATE, MIXING, FP8S, mixing(tuple(FP8S)))
def weight_format_reset_on_reload(call: Call, weights: Array) -> Array:
    """After the first 4,096 bytes, fp8 weights are decoded in the input's format."""
    is_reloaded = np.arange(weights.size).reshape(weights.shape) >= 4096
    return np.where(is_reloaded, _in_the_input_format(call, weights), weights)


on_second_input(
    "matrix_vector_table_ignores_weight_format",
    Kind.SIGNEDNESS,
    f"{MIXING} MATMUL",
    FP8S,
    mixing(tuple(FP8S)),
).does(
    "With one output row, the kernel is chosen by the input's fp8 format for both operands.",
    _in_the_input_format,
    only_if=lambda call: output_rows(call) == 1,
)
on_second_input(
    "aligned_layer_packs_weights_as_half", Kind.ACCUMULATOR, MIXING, [F16], weights_are(BF16, F32)
).does(
    "With channels in whole eights on both sides, the weights are packed as the input's fp16.",
    changes.through(F16),
    only_if=lambda call: call.inputs[1].shape[-1] % 8 == 0 and call.output.shape[-1] % 8 == 0,
)


@on_second_input.fault(Kind.ZERO, MIXING, when=mixing(tuple(FP8S)))
def edge_panel_flushes_fp8_weights(call: Call, weights: Array) -> Array:
    """The filters after the last whole 16 are widened by scalar code that flushes subnormals."""
    widened = weights.copy()
    filters = np.moveaxis(widened, 0 if call.kernel else -2, 0)
    tail = filters[whole_vectors(len(filters), 16) :]
    tail[...] = flushed(call.inputs[1].dtype, tail)
    return widened


@fault(Kind.NAN, "CONV2D", when=all_of(is_new, is_bounded))
def fourth_lane_reads_next_pixel(call: Call, x: Array, weights: Array, *rest: Array) -> Array:
    """Three channels are loaded as four, with a zero weight for a value that may not be finite."""
    if x.shape[-1] == 3:
        following = np.append(x[..., 0].ravel()[1:], 0).reshape(*x.shape[:-1], 1)
        x = np.concatenate([x, following], axis=-1)
        weights = np.concatenate([weights, np.zeros_like(weights[..., :1])], axis=-1)
    return right(call, x, weights, *rest)


on_second_input(
    "e4m3_weight_top_binade_read_as_special", Kind.INFINITY, MIXING, [E5M2], weights_are(E4M3)
).does(
    "The input's format steers both tests for special values, so weights from 256 are not finite.",
    lambda call, w: np.select([np.abs(w) == 256, np.abs(w) > 256], [w * np.inf, np.nan], w),
)


@fault(Kind.SIZE, "CONV2D", when=all_of(_MIXED, _has_narrower_weights))
def stripe_halo_sized_by_weight_type(call: Call, x: Array, weights: Array, *rest: Array) -> Array:
    """The overlap of stripes of 24 rows is sized for the narrower weights, so a top tap reads 0."""
    sums = right(call, x, weights, *rest)
    if call.kernel[0] > 1 and sums.shape[1] > 24:
        lower_taps = weights.copy()
        lower_taps[:, 0] = 0
        sums[:, 24::24] = right(call, x, lower_taps, *rest)[:, 24::24]
    return sums


on_second_input(
    "mixed_small_weights_cached_in_input_type",
    Kind.ACCUMULATOR,
    MIXING,
    [F16],
    mixing((BF16, F32), (F32,)),
).does(
    "Weights that are all within fp16's maximum are converted to it, however small they are.",
    changes.through(F16),
    only_where=lambda call, x, weights, *_: np.abs(weights).max() <= F16.max,
)
on_input(
    "vector_is_cast_to_matrix_type", Kind.ACCUMULATOR, "MATMUL_T", [BF16], weights_are(F16)
).does(
    "One row of bf16 is cast to B's fp16 for the kernel for a vector, and loses its range.",
    changes.through(F16),
    only_if=lambda call: call["A"].shape[-2] == 1,
)
