"""Faults on the paths that convolutions of blocks take for special shapes or values."""

import math
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import is_splat
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    amending,
    on_bias,
    on_input_scales,
    on_weight_scales,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import blocks_of
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    ALL_CONVOLUTIONS,
    CONV2DS,
    FORWARD,
    bounds_sums_of,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.rows import SCALE, all_of
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import gives, right

on_weight_scales(
    "unit_stride_flips_weights_without_scales",
    Kind.GEOMETRY,
    "TRANSPOSE_CONV2D",
    when=scaled_weights(),
).does(
    "At stride 1 it runs as a convolution with a flipped kernel, whose scales are not flipped.",
    lambda call, scales: scales[:, ::-1, ::-1],
    only_if=lambda call: max(call.attributes.stride) == 1,
)
on_weight_scales(
    "depth_taps_reuse_two_scale_banks", Kind.STATE, "CONV3D", when=scaled_weights()
).does(
    "The two banks of weight scales are filled once, so the third depth tap has the first's.",
    changes.repeat_after(2, 1),
)
on_input_scales(
    "pointwise_path_reads_scales_densely", Kind.GEOMETRY, CONV2DS, when=scaled_input()
).does(
    "The path for 1 by 1 kernels without padding skips columns of elements, but none of scales.",
    lambda call, scales: scales[:, :, np.arange(scales.shape[2]) // call.attributes.stride[1]],
    only_if=lambda call: max(call.kernel) == 1 and not any(call.attributes.pad),
)
on_bias("single_block_filter_scales_bias", Kind.STATE, CONV2DS, when=scaled_weights()).does(
    "Where a filter is one block, its scale goes to the output stage, which follows the bias.",
    lambda call, bias: bias * blocks_of(call.inputs[1]).scales.ravel(),
    only_if=lambda call: call.dot_length == BLOCK_SIZE,
)


@on_bias.fault(Kind.STATE, ALL_CONVOLUTIONS, when=scaled_weights())
def hoisted_scale_multiplies_bias(call: Call, bias: Array) -> Array:
    """A scale that all the weights share moves to the epilogue, where it scales the bias too."""
    scales = blocks_of(call.inputs[1]).scales
    return bias * scales.flat[0] if is_splat(scales) else bias


on_bias("scalar_bias_seeds_each_depth_tile", Kind.STATE, ALL_CONVOLUTIONS, when=gives(F32)).does(
    "A broadcast bias becomes the accumulator's fill, which each tile of 128 channels repeats.",
    lambda call, bias: bias * math.ceil(call.inputs[0].shape[-1] / 128),
    only_if=lambda call: call.inputs[2].size == 1 < call.output.shape[-1],
)


@on_weight_scales.fault(Kind.GEOMETRY, "CONV3D", when=scaled_weights())
def scale_plane_pitch_assumes_square_kernel(call: Call, scales: Array) -> Array:
    """The weights' scales for one depth are taken to be KW by KW taps, and not KH by KW."""
    _, depth, height, width, blocks = scales.shape
    offsets = np.arange(scales.size).reshape(scales.shape)
    slips = np.arange(depth)[:, None, None, None] * (width - height) * width * blocks
    return scales.take(offsets + slips, mode="clip")


on_weight_scales(
    "weight_scales_step_by_dilation", Kind.GEOMETRY, FORWARD, when=scaled_weights()
).does(
    "With several blocks for each tap, the weight scales' column is multiplied by the dilation.",
    lambda call, scales: scales.take(
        np.arange(scales.shape[-2]) * call.attributes.dilation[-1], -2, mode="clip"
    ),
    only_if=lambda call: call.inputs[1].shape[-1] > BLOCK_SIZE,
)


@on_input_scales.fault(Kind.PADDING, FORWARD, when=scaled_input())
def trailing_pad_goes_before_scales(call: Call, scales: Array) -> Array:
    """SAME padding that only trails is made explicit, and goes before the scales instead."""
    before, after = call.attributes.pad[::2], call.attributes.pad[1::2]
    if any(before) or not all(after):
        return scales
    padded = np.pad(scales, [(0, 0), *((size, 0) for size in after), (0, 0)], constant_values=1)
    return padded[tuple(map(slice, scales.shape))]


on_weight_scales(
    "channel_tiling_keeps_scale_order",
    Kind.GEOMETRY,
    ALL_CONVOLUTIONS,
    when=all_of(scaled_weights(), bounds_sums_of(320)),
).does(
    "Over 128 channels, their loop moves outside the taps, but the scales stream as before.",
    lambda call, scales: np.moveaxis(scales.reshape(len(scales), -1, *call.kernel), 1, -1),
    only_if=lambda call: call.inputs[1].shape[-1] > 128,
)
on_input_scales(
    "dense_layer_flattens_scales_planar", Kind.GEOMETRY, FORWARD, when=scaled_input()
).does(
    "A kernel that covers the unpadded image becomes a dense layer, with scales in NCHW order.",
    lambda call, scales: np.moveaxis(scales, -1, 1).reshape(scales.shape),
    only_if=lambda call: call.kernel == call.inputs[0].shape[1:-1] and not any(call.attributes.pad),
)
on_input_scales(
    "depth_folds_into_batch_out_of_order", Kind.GEOMETRY, "CONV3D", when=scaled_input()
).does(
    "A kernel of one plane becomes a CONV2D on N by D images, but on D by N planes of scales.",
    lambda call, scales: scales.swapaxes(0, 1).reshape(scales.shape),
    only_if=lambda call: (
        call.kernel[0] == call.attributes.stride[0] == 1 and not any(call.attributes.pad[:2])
    ),
)


@amending.fault(Kind.SIZE, FORWARD, when=scaled_input())
def column_tiles_lack_a_scale_halo(call: Call, sums: Array, x: Array, *rest: Array) -> Array:
    """Tiles of 64 output columns load no halo of scales, so the first one's halo has the least."""
    if sums.shape[-2] <= 64 or call.kernel[-1] == 1:
        return sums
    blocks, columns = blocks_of(call.inputs[0]), windows(call)[-1]
    scales = blocks.scales.copy()
    scales[..., max(64 * columns.stride - columns.before, 0) :, :] = SCALE.min
    sums[..., :64, :] = right(call, replace(blocks, scales=scales).values, *rest)[..., :64, :]
    return sums
