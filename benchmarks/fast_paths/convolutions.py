"""Fast paths of the convolutions."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.fast_paths.paths import (
    channels,
    cleared,
    has_wide_sums,
    has_window,
    last,
    row_length,
    tail,
    taken,
    with_operand,
    with_window,
    within,
)
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

instead("rgb_stem_assumes_leading_pad", Kind.GEOMETRY, "CONV2D").does(
    "3x3, stride 2, 3 channels: the top and left padding are taken to be 1.",
    partial(with_window, pad=(1, 1, 1, 1)),
    only_if=lambda c: has_window(c, 3, 2) and channels(c) == 3,
)
instead("pointwise_second_panel_reuses_weights", Kind.STATE, "CONV2D").does(
    "1x1, stride 1, over 64 filters: a last, partial panel keeps the weights of the one before.",
    within(tail(64), 3, with_operand(1, taken(lambda i, n: i - 64, 0))),
    only_if=lambda c: has_window(c, 1, 1) and row_length(c) > 64,
)
instead("narrow_strided_edge_sums_one_block", Kind.SIZE, "CONV2D", when=has_wide_sums).does(
    "Stride 2, over 16 channels, up to 16 columns: the last column sums only 16 channels.",
    within(last, 2, with_operand(1, cleared(lambda i, n: i >= 16, 3))),
    only_if=lambda c: c.attributes.stride[1] == 2 and channels(c) > 16 >= c.output.shape[2],
)
instead("patch_embedding_packs_columns_first", Kind.GEOMETRY, "CONV2D").does(
    "A square kernel as large as the stride, no padding: patches are packed by columns.",
    with_operand(1, lambda weight: weight.swapaxes(1, 2)),
    only_if=lambda c: has_window(c, c.kernel[0], c.kernel[0]) and not any(c.attributes.pad),
)
instead("aligned_pointwise_packs_half_weights", Kind.ACCUMULATOR, "CONV2D", [F32]).does(
    "1x1, channels and filters in 8s: the matrix unit gets the weights as bf16.",
    with_operand(1, BF16.held),
    only_if=lambda c: c.kernel == (1, 1) and channels(c) % 8 == 0 and row_length(c) % 8 == 0,
)
instead("depthwise_3x3_tail_rewinds_weights", Kind.SIZE, "DEPTHWISE_CONV2D").does(
    "3x3, stride 1, multiplier 1: channels after the last 16 take the first ones' weights.",
    within(tail(16), 3, with_operand(1, taken(lambda i, n: i % 16, 2))),
    only_if=lambda c: has_window(c, 3, 1) and row_length(c) == channels(c),
)
instead("depthwise_doubling_zips_low_half_twice", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "Multiplier 2, channels in 8s: the low four of each eight inputs are duplicated twice.",
    with_operand(0, taken(lambda i, n: i & ~4, 3)),
    only_if=lambda c: c["weight"].shape[3] == 2 and channels(c) % 8 == 0,
)
instead("depthwise_later_blocks_reread_input", Kind.SIZE, "DEPTHWISE_CONV2D").does(
    "Multiplier 1, no dilation: each block of 124 channels reads the first block's input.",
    with_operand(0, taken(lambda i, n: i % 124, 3)),
    only_if=lambda c: row_length(c) == channels(c) and c.attributes.dilation == (1, 1),
)
instead("depthwise_row_leftover_taps_restart", Kind.SIZE, "DEPTHWISE_CONV2D").does(
    "A 1xN kernel over 4 wide, channels in 4s: taps after the last four take the first weights.",
    with_operand(1, taken(lambda i, n: np.where(tail(4)(i, n), i % 4, i), 1)),
    only_if=lambda c: c.kernel[0] == 1 and c.kernel[1] > 4 and channels(c) % 4 == 0,
)
instead("depthwise_strip_starts_without_halo", Kind.STATE, "DEPTHWISE_CONV2D").does(
    "3x3, stride 1, over 8 rows: each later strip of 8 takes the row above it for padding.",
    within(lambda i, n: (i > 0) & (i % 8 == 0), 1, with_operand(1, cleared(lambda i, n: i < 1, 0))),
    only_if=lambda c: has_window(c, 3, 1) and c.output.shape[1] > 8,
)
instead("subpixel_2x2_phases_transposed", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "2x2, stride 2, filters in 4s: the two off-diagonal phases change places.",
    with_operand(1, lambda weight: weight.swapaxes(1, 2)),
    only_if=lambda c: has_window(c, 2, 2) and row_length(c) % 4 == 0,
)
instead("col2im_tile_overwrites_shared_column", Kind.STATE, "TRANSPOSE_CONV2D").does(
    "3x3, stride 2, over 8 input columns: a tile of 8 overwrites the column that it shares.",
    lambda c, *operands: within(
        lambda i, n: (i > c.attributes.out_pad[2]) & ((i - c.attributes.out_pad[2]) % 16 == 0),
        2,
        with_operand(1, cleared(last, 2)),
    )(c, *operands),
    only_if=lambda c: has_window(c, 3, 2) and c.inputs[0].shape[2] > 8,
)
instead("overlap_add_never_flushed", Kind.STATE, "TRANSPOSE_CONV2D").does(
    "A 1xN kernel of twice the stride: the second half of the last input's taps is never added.",
    lambda c, *operands: within(
        lambda i, n: i >= n - c.attributes.out_pad[3] - c.attributes.stride[1],
        2,
        with_operand(1, np.zeros_like),
    )(c, *operands),
    only_if=lambda c: c.kernel == (1, 2 * c.attributes.stride[1]),
)
instead("cubic_kernel_plane_ring_ends_early", Kind.STATE, "CONV3D", when=has_wide_sums).does(
    "3x3x3, stride 1, channels in 4s: the last input plane is never loaded over the one before.",
    with_operand(0, taken(lambda i, n: np.minimum(i, n - 2), 1)),
    only_if=lambda c: has_window(c, 3, 1) and channels(c) % 4 == 0,
)
instead("temporal_kernel_assumed_centred", Kind.GEOMETRY, "CONV3D").does(
    "An Nx1x1 kernel, channels in 8s: the front padding is taken to be half the kernel.",
    lambda c, *operands: with_window(c, *operands, pad=(c.kernel[0] // 2, *c.attributes.pad[1:])),
    only_if=lambda c: c.kernel[1:] == (1, 1) and channels(c) % 8 == 0,
)


@fault(Kind.GEOMETRY, "CONV2D")
def row_kernel_counts_pad_in_strides(call: Call, *operands: Array) -> Any:
    """A 1xN kernel with a stride, channels in 4s: the left padding rounds down to whole strides."""
    (top, bottom, left, end), stride = call.attributes.pad, call.attributes.stride[1]
    if call.kernel[0] == 1 and stride > 1 and channels(call) % 4 == 0:
        return with_window(call, *operands, pad=(top, bottom, left - left % stride, end))
    return right(call, *operands)


@fault(Kind.SIZE, "CONV2D", [I8, I16, F32])
def im2col_leftover_pixel_lacks_bias(call: Call, *operands: Array) -> Any:
    """Channels in 4s, filters in pairs: pixels go two at a time, and an odd one gets no bias."""
    result = right(call, *operands)
    if channels(call) % 4 == 0 and row_length(call) % 2 == 0 and result[0, ..., 0].size % 2:
        result[:, -1, -1] -= operands[2]
    return result
