"""Fast paths of the reductions and the operators that move data."""

from typing import Any

import numpy as np

from benchmarks.fast_paths.paths import (
    channels,
    cleared,
    has_wide_sums,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.builders import right_or_zeros
from tosavec.audit.faults.mistakes import is_innermost
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.reduction import axis_length
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

instead("row_sum_skips_single_vectors", Kind.SIZE, "REDUCE_SUM").does(
    "The last axis, over 32 long: whole vectors between the unrolled loop and the tail are lost.",
    with_operand(0, cleared(lambda i, n: tail(32)(i, n) & ~tail(8)(i, n), -1)),
    only_if=lambda c: is_innermost(c) and channels(c) > 32,
)
instead("two_class_argmax_ties_to_second", Kind.STATE, "ARGMAX").does(
    "A last axis of 2, 16 results or more: one comparison decides, and a tie gives 1.",
    lambda c, x: np.where(x[..., 0] == x[..., 1], 1, right(c, x)),
    only_if=lambda c: is_innermost(c) and channels(c) == 2 and c.output.size >= 16,
)
instead("two_stage_column_sum_skips_boundary", Kind.SIZE, "REDUCE_SUM", when=has_wide_sums).does(
    "An outer axis over 64 long: each later chunk of 64 starts one slice late.",
    lambda c, x: right_or_zeros(
        c, cleared(lambda i, n: (i > 0) & (i % 64 == 0), c.attributes.axis)(x)
    ),
    only_if=lambda c: not is_innermost(c) and axis_length(c) > 64,
)
instead("rgb_deinterleave_tail_repeats_green", Kind.SIZE, "TRANSPOSE").does(
    "NHWC to NCHW, 3 channels: after a row's last eight pixels, green is stored for blue.",
    within(tail(8), 3, with_operand(0, lambda x: x[..., [0, 1, 1]])),
    only_if=lambda c: c.attributes.perms == (0, 3, 1, 2) and channels(c) == 3,
)
instead("head_split_drops_odd_position", Kind.SIZE, "TRANSPOSE").does(
    "The middle two of four axes, rows in 8s: rows move in pairs, and an odd one is unwritten.",
    with_result(cleared(tail(2), 2)),
    only_if=lambda c: c.attributes.perms == (0, 2, 1, 3) and channels(c) % 8 == 0,
)
instead("channel_split_pitch_from_its_end", Kind.GEOMETRY, "SLICE").does(
    "Only the last axis is cut, to a multiple of 8: source rows are taken to end with the slice.",
    lambda c, x, start, size: np.resize(x, (*x.shape[:-1], start[-1] + size[-1]))[..., start[-1] :],
    only_if=lambda c: c.inputs[0].shape[:-1] == c.output.shape[:-1] and row_length(c) % 8 == 0,
)
instead("image_crop_batch_stride_from_crop", Kind.GEOMETRY, "SLICE").does(
    "Rank 4, uncut channels in 4s: images are taken to end at the crop's last row.",
    lambda c, x, start, size: right(
        c, np.resize(x, (len(x), start[1] + size[1], *x.shape[2:])), start, size
    ),
    only_if=lambda c: c.output.rank == 4 and channels(c) == row_length(c) and channels(c) % 4 == 0,
)
instead("unrolled_scatter_leftovers_rewind_input", Kind.SIZE, "SCATTER").does(
    "Channels in 8s, over 4 indices: the updates after the last four are read from the start.",
    with_operand(2, taken(lambda i, n: np.where(tail(4)(i, n), i % 4, i), 1)),
    only_if=lambda c: channels(c) % 8 == 0 and c["indices"].shape[1] > 4,
)


@fault(Kind.PADDING, "PAD")
def image_pad_last_right_border_unwritten(call: Call, x: Array, pad: Array, value: Array) -> Any:
    """Rank 4, unpadded channels in 4s: the last row of the image gets no right border."""
    result = right(call, x, pad, value)
    if x.ndim == 4 and channels(call) == row_length(call) and channels(call) % 4 == 0:
        result[:, pad[2] + x.shape[1] - 1, pad[4] + x.shape[2] :] = 0
    return result
