"""Fast paths of the convolutions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    cleared,
    has_wide_sums,
    has_window,
    last,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    with_window,
    within,
)
from tosavec.audit.faults.builders import right_or_zeros
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import right

instead("winograd_odd_row_takes_upper_half", Kind.SIZE, "CONV2D", FLOATS).does(
    "3x3, stride 1, 8 channels or more: a last half tile stores the row above.",
    within(tail(2), 1, with_result(taken(lambda i, n: i - 1, 1))),
    only_if=lambda c: has_window(c, 3, 1) and channels(c) >= 8,
)
instead("pointwise_leftover_filters_lack_offset", Kind.SIZE, "CONV2D", [I8]).does(
    "1x1, stride 1, channels in 16s: filters after the last four ignore input_zp.",
    within(tail(4), 3, with_operand(3, np.zeros_like)),
    only_if=lambda c: has_window(c, 1, 1) and channels(c) % 16 == 0,
)
instead("wide_5x5_tile_lacks_halo_column", Kind.SIZE, "CONV2D").does(
    "5x5, stride 1, over 16 columns: the last of each tile of 16 misses its rightmost taps.",
    within(lambda i, n: i % 16 == 15, 2, with_operand(1, cleared(last, 2))),
    only_if=lambda c: has_window(c, 5, 1) and c.output.shape[2] > 16,
)
instead("space_to_batch_drops_odd_column", Kind.GEOMETRY, "CONV2D").does(
    "3x3, stride 1, dilation 2: both phases get half the columns, and an odd one is unwritten.",
    with_result(cleared(tail(2), 2)),
    only_if=lambda c: has_window(c, 3, 1) and c.attributes.dilation == (2, 2),
)
instead("stem_7x7_pairs_drop_last_column", Kind.SIZE, "CONV2D", when=has_wide_sums).does(
    "7x7, stride 2, up to 4 channels: taps go in pairs, and the seventh of a row is lost.",
    with_operand(1, cleared(tail(2), 2)),
    only_if=lambda c: has_window(c, 7, 2) and channels(c) <= 4,
)
instead("few_filters_mask_one_lane_short", Kind.SIZE, "CONV2D").does(
    "Up to 4 filters, over 16 channels: the mask of a partial vector lacks its last lane.",
    with_operand(1, cleared(lambda i, n: (i == n - 1) & (n % 16 > 0), 3)),
    only_if=lambda c: row_length(c) <= 4 and channels(c) > 16,
)
instead("depthwise_stride_2_has_one_pad", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "3x3, stride 2, channels in 8s: the top padding serves for the left too.",
    lambda c, *operands: with_window(c, *operands, pad=c.attributes.pad[:2] * 2),
    only_if=lambda c: has_window(c, 3, 2) and channels(c) % 8 == 0,
)
instead("depthwise_5x5_last_row_always_padded", Kind.PADDING, "DEPTHWISE_CONV2D").does(
    "5x5, stride 2, multiplier 1: the last output row skips its bottom taps, padded or not.",
    within(last, 1, with_operand(1, cleared(last, 0))),
    only_if=lambda c: has_window(c, 5, 2) and row_length(c) == channels(c),
)
instead("depthwise_by_fours_bias_stands_still", Kind.STATE, "DEPTHWISE_CONV2D").does(
    "Multiplier in 4s, no dilation: the bias pointer moves only with each input channel.",
    lambda c, x, w, bias, *zps: right_or_zeros(
        c, x, w, taken(lambda i, n: i - i % w.shape[3] + i % 4, 0)(bias), *zps
    ),
    only_if=lambda c: c["weight"].shape[3] % 4 == 0 and c.attributes.dilation == (1, 1),
)
instead("depthwise_dot_leftover_columns_lack_zp", Kind.SIZE, "DEPTHWISE_CONV2D", [I8]).does(
    "3x3, channels in 16s: columns after the last four ignore input_zp.",
    within(tail(4), 2, with_operand(3, np.zeros_like)),
    only_if=lambda c: c.kernel == (3, 3) and channels(c) % 16 == 0,
)
instead("depthwise_paired_images_repeat_odd_one", Kind.SIZE, "DEPTHWISE_CONV2D").does(
    "3x3, a batch, up to 4 columns: images go in pairs, and an odd last one reads the one before.",
    within(tail(2), 0, with_operand(0, taken(lambda i, n: i - 1, 0))),
    only_if=lambda c: c.kernel == (3, 3) and batch(c) > 1 and c.output.shape[2] <= 4,
)
instead("upsampling_4x4_assumes_crop_of_one", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "4x4, stride 2, channels in 4s: the top and left out_pad are taken to be -1.",
    partial(with_window, out_pad=(-1, -1, -1, -1)),
    only_if=lambda c: has_window(c, 4, 2) and channels(c) % 4 == 0,
)
instead("unit_stride_deconvolution_flips_once", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "3x3, stride 1, 8 channels or more: as a convolution, its kernel is flipped only in height.",
    with_operand(1, lambda weight: np.flip(weight, 2)),
    only_if=lambda c: has_window(c, 3, 1) and channels(c) >= 8,
)
instead("col2im_last_row_kept_between_images", Kind.STATE, "TRANSPOSE_CONV2D").does(
    "Stride 2, a batch, filters in 8s: the scratch buffer's last row is cleared only once.",
    within(last, 1, with_result(lambda result: result.cumsum(0))),
    only_if=lambda c: c.attributes.stride == (2, 2) and batch(c) > 1 and row_length(c) % 8 == 0,
)
instead("planar_conv3d_unfolds_depth_first", Kind.GEOMETRY, "CONV3D").does(
    "A kernel and stride 1 deep, a batch: depth joins the batch, and is split off wrongly.",
    with_result(lambda result: result.swapaxes(0, 1).reshape(result.shape)),
    only_if=lambda c: c.kernel[0] == 1 and c.attributes.stride[0] == 1 and batch(c) > 1,
)
instead("strided_conv3d_tail_filters_one_plane", Kind.SIZE, "CONV3D").does(
    "Stride 2 in the plane, over 8 filters: those after the last eight lack the loop over depth.",
    within(tail(8), 4, with_operand(1, cleared(lambda i, n: i > 0, 1))),
    only_if=lambda c: c.attributes.stride[1:] == (2, 2) and row_length(c) > 8,
)


@fault(Kind.PADDING, "CONV2D")
def texture_path_clamps_bottom_row(call: Call, x: Array, *rest: Array) -> Any:
    """3x3, padding 1, filters in 4s: the sampler repeats the last row into the padding."""
    if call.kernel == (3, 3) and set(call.attributes.pad) == {1} and row_length(call) % 4 == 0:
        x = np.concatenate([x, x[:, -1:]], axis=1)
        call = replace(call, inputs=(replace(call.inputs[0], shape=x.shape), *call.inputs[1:]))
        return right_or_zeros(call.with_attributes(pad=(1, 0, 1, 1)), x, *rest)
    return right(call, x, *rest)
