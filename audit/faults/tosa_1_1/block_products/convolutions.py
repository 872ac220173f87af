"""Faults that only convolutions of blocks have: in the kernel, the padding and the bias."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.memory import read_strided, strides_of
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    amending,
    fault,
    on_bias,
    on_input_blocks,
    on_input_scales,
    on_result,
    on_weight_blocks,
    on_weight_scales,
    on_weights,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    blocks_of,
    of_scales,
    scales_from,
    wide_parts,
)
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    ALL_CONVOLUTIONS,
    FORWARD,
    both_scaled,
    bounds_sums_of,
    native,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import MXINT8, all_of, is_bounded, scaled
from tosavec.operators import Call
from tosavec.operators.maths.windows import Window, windows
from tosavec.operators.support import F16, F32
from tosavec.schemas.formats.dtypes import Array, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.record import gives, right


@in_blocks
@Builder
def on_scale_places(place: Callable[[Window, int], int], call: Call, *operands: Array) -> Array:
    """The step gives the place along one axis where the first output reads a tap's scale."""
    weights, bias = operands[1:3]
    sums = np.zeros(call.output.shape)
    for taps in np.ndindex(call.kernel):
        elements, scales = wide_parts(call.inputs[0])
        is_inside = np.ones((), bool)
        for axis, (window, tap) in enumerate(zip(windows(call), taps, strict=True), 1):
            outputs = np.arange(window.outputs)
            reads = window.reads(outputs, tap)
            elements = elements.take(reads, axis, mode="clip")
            scales = scales.take(place(window, tap) + outputs * window.stride, axis, mode="clip")
            is_inside = is_inside[..., None] & (reads < window.size)
        values = elements * for_each_element(scales, elements.shape)
        sums[:, is_inside] += values[:, is_inside] @ weights[:, *taps].T
    return sums + bias


on_result(
    "sums_of_blocks_leave_through_fp16",
    Kind.ACCUMULATOR,
    ALL_CONVOLUTIONS,
    when=all_of(both_scaled(), gives(F32)),
).does(
    "The output stage of the block unit is fp16, and its result is widened.", changes.through(F16)
)
on_bias(
    "bias_of_blocks_is_cut_to_bf16",
    Kind.ROUNDING,
    ALL_CONVOLUTIONS,
    when=all_of(both_scaled(), gives(F32)),
).does("The bias is packed beside the scales, as the upper half of its bits.", changes.cut_to_bf16)
on_scale_places("input_scales_are_not_dilated", Kind.GEOMETRY, FORWARD, when=scaled_input()).does(
    "The taps read the scales of neighbouring pixels.", lambda window, tap: tap - window.before
)
on_scale_places("input_scales_are_not_strided", Kind.GEOMETRY, FORWARD, when=scaled_input()).does(
    "The pointer to the scales advances by one pixel for each output.",
    lambda window, tap: (
        tap * window.dilation - window.before - np.arange(window.outputs) * (window.stride - 1)
    ),
)
on_weight_blocks(
    "kernel_scales_are_channels_first", Kind.GEOMETRY, FORWARD, when=scaled_weights()
).does(
    "The scales are read as if the blocks came before the kernel's axes.",
    of_scales(lambda x: np.moveaxis(x.reshape(np.moveaxis(x, -1, 1).shape), 1, -1)),
)


@on_weight_scales.fault(Kind.GEOMETRY, ALL_CONVOLUTIONS, when=scaled_weights())
def taps_of_a_kernel_row_share_their_scales(call: Call, scales: Array) -> Array:
    """The index of a weight's scale lacks the kernel's column."""
    return np.broadcast_to(scales[..., :1, :], scales.shape)


on_weight_blocks(
    "filter_scales_serve_16_channels", Kind.SIZE, ALL_CONVOLUTIONS, when=native()
).does(
    "The later tiles of 16 output channels reuse the first one's scales.",
    scales_from(lambda channel: channel % 16, axis=0),
)
on_input_scales(
    "line_of_scales_holds_64_pixels", Kind.SIZE, ALL_CONVOLUTIONS, when=scaled_input()
).does("In a wider input, the column of a scale wraps.", changes.repeat_after(64, -2))


@on_weights.fault(Kind.APPROXIMATION, ALL_CONVOLUTIONS, when=scaled_weights(MXINT8))
def mxint8_filter_is_requantized_as_a_whole(call: Call, weights: Array) -> Array:
    """For an int8 unit, each filter's elements are shifted to its largest scale."""
    _, scales = wide_parts(call.inputs[1])
    steps = scales.max(axis=tuple(range(1, scales.ndim)), keepdims=True) / 64
    return np.rint(weights / steps) * steps


on_scale_places("input_scales_are_not_padded", Kind.PADDING, FORWARD, when=scaled_input()).does(
    "The elements are padded in advance, and their coordinates serve the scales too.",
    lambda window, tap: tap * window.dilation,
)


@fault(Kind.PADDING, FORWARD, when=scaled("in_t"))
def padding_has_nan_scales(call: Call, *operands: Array) -> Array:
    """The padding's elements are zeroed, but its scales keep the 0xFF of unwritten memory."""
    dot = Dot.of(call, *operands)
    return np.where(dot.term_counts() < call.dot_length, np.nan, dot.result())


@amending.fault(Kind.PADDING, "CONV2D CONV3D CONV2D_BLOCK_SCALED", when=scaled_input())
def padding_has_the_elements_of_the_edge(
    call: Call, sums: Array, x: Array, weights: Array, *_: Array
) -> Array:
    """Outside the input the scale is 1, but the elements come from a clamped address."""
    elements, axes = wide_parts(call.inputs[0])[0], windows(call)
    for taps in np.ndindex(call.kernel):
        read, is_outside = elements, np.zeros((), bool)
        for axis, (window, tap) in enumerate(zip(axes, taps, strict=True), 1):
            first = tap * window.dilation - window.before
            places = first + np.arange(window.outputs) * window.stride
            read = read.take(places, axis, mode="clip")
            is_outside = is_outside[..., None] | (places < 0) | (places >= window.size)
        sums[:, is_outside] += read[:, is_outside] @ weights[:, *taps].T
    return sums


on_bias(
    "bias_is_added_for_every_eight_blocks",
    Kind.STATE,
    ALL_CONVOLUTIONS,
    when=bounds_sums_of(288),
).does(
    "Deep inputs are split into passes of 256 channels, and each pass adds the bias.",
    lambda call, bias: bias * math.ceil(call.inputs[0].shape[-1] / 256),
)


@fault(Kind.STATE, ALL_CONVOLUTIONS, when=scaled_weights())
def bias_is_scaled_with_the_first_block(call: Call, *operands: Array) -> Array:
    """The bias starts the first block's sum, and so gets that block's weight scale."""
    dot, weights = Dot.of(call, *operands), blocks_of(call.inputs[1])
    return dot.result(bias=dot.bias * weights.scales.reshape(len(weights.scales), -1)[:, 0])


@amending.fault(Kind.PADDING, "CONV2D CONV3D", [MXINT8.in_blocks], is_bounded)
def padding_fills_mxint8_with_the_unit_scale(call: Call, sums: Array, *operands: Array) -> Array:
    """One byte pads both parts of the input: 127, which suits only the scales."""
    dot = Dot.of(call, *operands)
    inside = dot.result(x=np.ones_like(dot.x), bias=0)
    has_padding = dot.term_counts() < dot.weight[0].size
    return np.where(has_padding, sums + MXINT8.max * (dot.over_filters(np.add) - inside), sums)


on_weight_blocks(
    "kernel_scales_are_not_flipped", Kind.GEOMETRY, "TRANSPOSE_CONV2D", when=scaled_weights()
).does(
    "It runs as a CONV2D with a flipped kernel, whose scales stay where they were.",
    of_scales(lambda scales: scales[:, ::-1, ::-1]),
)


@amending.fault(Kind.PADDING, "TRANSPOSE_CONV2D", when=scaled_input())
def output_that_no_block_reaches_has_no_bias(call: Call, sums: Array, *operands: Array) -> Array:
    """The bias comes with the first block's sum, so the gaps and the border stay zero."""
    return np.where(Dot.of(call, *operands).term_counts() == 0, 0, sums)


on_input_scales(
    "images_share_the_scales_of_the_first", Kind.GEOMETRY, ALL_CONVOLUTIONS, when=scaled_input()
).does(
    "The pointer to the input's scales is not advanced from image to image.",
    changes.repeat_after(1, 0),
)


@on_weight_scales.fault(
    Kind.SIZE, ALL_CONVOLUTIONS, when=all_of(scaled_weights(), bounds_sums_of(320))
)
def filter_holds_the_scales_of_nine_taps(call: Call, scales: Array) -> Array:
    """The registers suit a kernel of 3 by 3, and any later tap reads the ninth one's scales."""
    taps = scales.reshape(len(scales), -1, scales.shape[-1])
    return taps[:, np.arange(taps.shape[1]).clip(max=8)].reshape(scales.shape)


@fault(Kind.PADDING, FORWARD, when=scaled_input())
def blocks_below_an_image_are_of_the_next(call: Call, x: Array, *rest: Array) -> Array:
    """The outermost axis is checked against the whole tensor's end, and not its image's."""
    before, after, *others = call.attributes.pad
    images, length = x.shape[:2]
    rows = np.concatenate([x.reshape(-1, *x.shape[2:]), np.zeros((after, *x.shape[2:]))])
    longer = rows[np.arange(images)[:, None] * length + np.arange(length + after)]
    taller = replace(call.inputs[0].holding(None), shape=longer.shape)
    unpadded = call.with_attributes(pad=(before, 0, *others))
    return right(replace(unpadded, inputs=(taller, *call.inputs[1:])), longer, *rest)


@fault(Kind.PADDING, "TRANSPOSE_CONV2D", when=scaled_input())
def inserted_columns_clear_only_their_scales(call: Call, x: Array, *rest: Array) -> Array:
    """A column that the stride inserts repeats the elements before it, under a scale of 1."""
    elements, _ = wide_parts(call.inputs[0])
    stride = call.attributes.stride
    spread = elements.repeat(stride[1], axis=2)[:, :, : (x.shape[2] - 1) * stride[1] + 1]
    spread[:, :, :: stride[1]] = x
    wider = replace(call.inputs[0].holding(None), shape=spread.shape)
    dense = call.with_attributes(stride=(stride[0], 1))
    return right(replace(dense, inputs=(wider, *call.inputs[1:])), spread, *rest)


on_weight_scales(
    "kernel_planes_share_their_scales", Kind.GEOMETRY, "CONV3D", when=scaled_weights()
).does(
    "It runs as a CONV2D for each plane of the kernel, and only the elements' pointer moves on.",
    changes.repeat_after(1, 1),
)


@on_input_scales.fault(Kind.GEOMETRY, ALL_CONVOLUTIONS, when=scaled_input())
def rows_of_input_scales_have_the_output_width(call: Call, scales: Array) -> Array:
    """The pitch of the input's scales is worked out from the output's shape."""
    assumed = (*scales.shape[:-2], call.output.shape[-2], scales.shape[-1])
    return read_strided(scales, scales.shape, strides_of(assumed))


@fault(Kind.GEOMETRY, FORWARD, when=scaled_input())
def pointwise_blocks_ignore_the_stride(call: Call, x: Array, weights: Array, *rest: Array) -> Array:
    """A kernel of one tap with no padding becomes a MATMUL_T of each image's first pixels."""
    if math.prod(call.kernel) > 1 or any(call.attributes.pad):
        return right(call, x, weights, *rest)
    pixels = x.reshape(len(x), -1, x.shape[-1])[:, : math.prod(call.output.shape[1:-1])]
    sums = pixels @ weights.reshape(len(weights), -1).T
    return sums.reshape(call.output.shape) + rest[0]


@amending.fault(Kind.NAN, FORWARD, when=scaled("in_t"))
def nan_scale_between_the_taps_counts(call: Call, sums: Array, *_: Array) -> Array:
    """The flag for a NaN scale is gathered over the whole span of a dilated kernel."""
    flags = np.isnan(blocks_of(call.inputs[0]).scales).sum(axis=-1, keepdims=True)
    for axis, window in enumerate(windows(call), 1):
        running = np.insert(flags.cumsum(axis), 0, 0, axis)
        first = np.arange(window.outputs) * window.stride - window.before
        end = first + (window.kernel - 1) * window.dilation + 1
        flags = running.take(end, axis, mode="clip") - running.take(first, axis, mode="clip")
    return np.where(flags > 0, np.nan, sums)


@amending.fault(Kind.ZERO, ALL_CONVOLUTIONS, when=scaled_weights())
def filter_of_empty_blocks_loses_its_bias(call: Call, sums: Array, *operands: Array) -> Array:
    """An output channel whose weights are all zero is pruned, and stays zero."""
    weights = operands[1]
    return np.where(weights.reshape(len(weights), -1).any(axis=1), sums, 0)


@on_bias.fault(Kind.SIZE, ALL_CONVOLUTIONS, when=scaled_weights())
def bias_is_loaded_in_whole_blocks(call: Call, bias: Array) -> Array:
    """The output channels are taken to come in blocks too, so those after the last get none."""
    return zero_from(whole_vectors(bias.size, BLOCK_SIZE), bias, 0)


@on_weight_scales.fault(Kind.GEOMETRY, FORWARD, when=scaled_weights())
def kernel_scales_are_dilated_too(call: Call, scales: Array) -> Array:
    """A tap's offset in the input also finds its weights' scale, up to the kernel's end."""
    for axis, window in enumerate(windows(call), 1):
        scales = scales.take(np.arange(window.kernel) * window.dilation, axis, mode="clip")
    return scales


on_scale_places(
    "input_scales_take_the_padding_after", Kind.PADDING, FORWARD, when=scaled_input()
).does(
    "The scales' descriptor has one padding for each axis, and the second value overwrites it.",
    lambda window, tap: tap * window.dilation - window.after,
)
on_weight_scales(
    "kernel_scales_run_down_the_columns", Kind.GEOMETRY, ALL_CONVOLUTIONS, when=scaled_weights()
).does(
    "The taps are visited column by column, while the pointer to their scales only counts up.",
    lambda call, scales: scales.reshape(scales.swapaxes(-2, -3).shape).swapaxes(-2, -3),
)
on_weight_scales(
    "temporal_kernel_keeps_first_scales", Kind.GEOMETRY, "CONV3D", when=scaled_weights()
).does(
    "A kernel that has only depth runs as pointwise products, all with the first tap's scales.",
    changes.repeat_after(1, 1),
    only_if=lambda call: call.kernel[1:] == (1, 1),
)


@amending.fault(Kind.PADDING, "CONV2D CONV2D_BLOCK_SCALED", when=scaled("in_t"))
def uneven_padding_has_nan_scales(call: Call, sums: Array, *_: Array) -> Array:
    """The scales are padded by the left amount on both sides. Beyond that they read as 0xFF."""
    window = windows(call)[1]
    last = np.arange(window.outputs) * window.stride + (window.kernel - 1) * window.dilation
    is_beyond = last >= window.size + 2 * window.before
    return np.where(is_beyond[:, None], np.nan, sums)


on_input_blocks("stripe_halo_lacks_scales", Kind.SIZE, ALL_CONVOLUTIONS, when=scaled_input()).does(
    "Where a tall kernel spans stripes of 32 rows, the halo row has the scales of the next.",
    scales_from(lambda row: np.where(row % 32 == 31, row + 1, row).clip(max=row[-1]), axis=-3),
    only_if=lambda call: call.kernel[-2] > 1,
)


@on_input_scales.fault(Kind.STATE, ALL_CONVOLUTIONS, when=scaled_input())
def third_image_starts_before_scale_dma(call: Call, scales: Array) -> Array:
    """From the third image on, the first pixel is read before its double-buffered scales arrive."""
    pixels = scales.reshape(len(scales), -1, scales.shape[-1]).copy()
    pixels[2:, 0] = pixels[:-2, 0]
    return pixels.reshape(scales.shape)


def _blocks_before_taps(call: Call, scales: Array) -> Array:
    return np.moveaxis(scales, -1, 1).reshape(scales.shape)


on_weight_scales(
    "software_dilation_reorders_scales", Kind.GEOMETRY, FORWARD, when=scaled_weights()
).does(
    "A dilation above 2 is unrolled by the compiler, which orders scales by block and then tap.",
    _blocks_before_taps,
    only_if=lambda call: max(call.attributes.dilation) > 2,
)
on_weight_scales(
    "three_by_three_packs_scales_block_major",
    Kind.GEOMETRY,
    ALL_CONVOLUTIONS,
    when=all_of(scaled_weights(), bounds_sums_of(576)),
).does(
    "The packer for 3 by 3 orders scales by block and then tap, and elements the other way.",
    _blocks_before_taps,
    only_if=lambda call: call.kernel[-2:] == (3, 3),
)
on_input_scales(
    "depth_stride_not_applied_to_scales", Kind.GEOMETRY, "CONV3D", when=scaled_input()
).does(
    "A kernel of one plane runs as a CONV2D for each, whose scales ignore the stride in depth.",
    lambda call, scales: scales[:, np.arange(scales.shape[1]) // call.attributes.stride[0]],
    only_if=lambda call: call.kernel[0] == 1,
)
on_weight_scales(
    "subkernel_restarts_scale_pointer", Kind.SIZE, ALL_CONVOLUTIONS, when=scaled_weights()
).does(
    "A kernel taller than 8 is cut into subkernels, which all read the first one's scales.",
    changes.repeat_after(8, -3),
)
on_input_blocks(
    "scale_line_buffer_holds_128_pixels", Kind.SIZE, ALL_CONVOLUTIONS, when=scaled_input()
).does(
    "In a wider input, the column of a scale is clamped.",
    scales_from(lambda column: column.clip(max=127), axis=-2),
)
amending(
    "single_bias_fills_only_first_panel", Kind.GEOMETRY, ALL_CONVOLUTIONS, when=is_bounded
).does(
    "A bias of one value is packed into the first panel of 16 channels alone.",
    lambda call, sums, x, weights, bias, *_: (
        sums - np.where(np.arange(sums.shape[-1]) < 16, 0, bias)
    ),
    only_if=lambda call: call.inputs[2].size == 1,
)
