"""Faults in how the convolutions and MATMUL index their channels, weights and bias."""

import math

import numpy as np

from tosavec.audit.faults import changes, memory
from tosavec.audit.faults.convolution.builders import on_bias, on_data, on_weights, with_dot
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Change, Kind
from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise
from tosavec.operators.support import F16, F32, I4, I8, I16, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import CONVOLUTIONS
from tosavec.verify.variants.record import accumulates_in, weights_are

_OVER_CHANNELS = "CONV2D CONV3D TRANSPOSE_CONV2D MATMUL"


def _drop_depth_tail(width: int) -> Change:
    return lambda call, x: zero_from(whole_vectors(x.shape[-1], width), x, -1)


def _has_wide_sums(row: TypeRow) -> bool:
    """An fp16 sum of a thousand terms has a bound larger than the sum."""
    return not accumulates_in(F16)(row)


def _depth(call: Call) -> int:
    return call.inputs[0].shape[-1]


def _kernel_axes(call: Call) -> tuple[int, ...]:
    return (0, 1) if is_depthwise(call) else tuple(range(1, call.output.rank - 1))


on_bias("single_bias_not_broadcast", Kind.GEOMETRY, CONVOLUTIONS).does(
    "A bias of one value reaches only the first channel.",
    lambda call, bias: np.pad(bias, (0, call.output.shape[-1] - bias.size)),
)
on_bias("bias_broadcast_for_one_input_channel", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "The first bias serves every output where C is 1, not only where BC is.",
    lambda call, bias: bias[:1] if _depth(call) == 1 else bias,
)
on_bias("depthwise_bias_of_input_channel", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "The bias is indexed by c, not by c * M + m.",
    lambda call, bias: bias[np.arange(bias.size) // call["weight"].shape[3]],
)
on_bias("depthwise_bias_multiplier_outermost", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "The bias alone is indexed by m * C + c.",
    lambda call, bias: bias.reshape(-1, min(_depth(call), bias.size)).T.ravel(),
)
on_bias("depthwise_bias_broadcast_unless_count_is_c", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "The first bias serves every output where BC is not C, which takes in BC = C * M.",
    lambda call, bias: bias if len(bias) == _depth(call) else bias[:1],
)
on_bias("bias_added_for_each_depth_block", Kind.SIZE, "CONV2D CONV3D TRANSPOSE_CONV2D").does(
    "Input channels are split into passes of 512, and every pass adds the bias.",
    lambda call, bias: bias * math.ceil(_depth(call) / 512),
)
on_bias("bias_buffer_holds_256", Kind.SIZE, CONVOLUTIONS).does(
    "Channels from 256 take the bias of earlier ones.", changes.repeat_after(256, axis=0)
)
on_bias("bias_dropped_when_first_is_zero", Kind.STATE, CONVOLUTIONS).does(
    "The test for a bias of zeros, which needs no adding, looks only at the first channel.",
    lambda call, bias: bias if bias[0] else 0,
)

on_data("depth_tail_past_16_skipped", Kind.SIZE, _OVER_CHANNELS).does(
    "Input channels after the last full vector of 16 are left out.", _drop_depth_tail(16)
)
on_data("depth_tail_past_256_skipped", Kind.SIZE, _OVER_CHANNELS).does(
    "Input channels after the last full block of 256 are left out.", _drop_depth_tail(256)
)
on_data("depth_tail_past_4096_skipped", Kind.SIZE, _OVER_CHANNELS, when=_has_wide_sums).does(
    "Input channels after the last full block of 4096 are left out.", _drop_depth_tail(4096)
)
on_data("depth_in_16_bits", Kind.SIZE, _OVER_CHANNELS, [I8, I16, F32]).does(
    "The count of input channels wraps at 65536.",
    lambda call, x: zero_from(x.shape[-1] % 65536, x, -1),
)

on_weights("depthwise_of_one_channel_keeps_layout", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "One input channel becomes a CONV2D, whose weights are reshaped and not transposed.",
    memory.read_as(3, 0, 1, 2),
    only_if=lambda call: _depth(call) == 1,
)
on_weights("depthwise_weights_read_multiplier_first", Kind.GEOMETRY, "DEPTHWISE_CONV2D").does(
    "The weights are read as [KH, KW, M, C].", memory.read_as(0, 1, 3, 2)
)
on_weights("depthwise_multiplier_wraps_at_16", Kind.SIZE, "DEPTHWISE_CONV2D").does(
    "Only 16 filters are loaded for each input channel, and later outputs reuse them.",
    changes.repeat_after(16, axis=-1),
)
with_dot("bias_missing_where_no_tap_lands", Kind.GEOMETRY, CONVOLUTIONS).does(
    "An output that no input reaches is zero, not the bias.",
    lambda dot: np.where(dot.term_counts() == 0, 0, dot.result()),
)
with_dot("bias_added_for_each_overlapping_tap", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "The bias goes into each patch before the patches are overlapped and added.",
    lambda dot: dot.result(bias=dot.bias * np.maximum(dot.term_counts() // dot.x.shape[-1], 1)),
)
with_dot("bias_dropped_for_pruned_filter", Kind.STATE, CONVOLUTIONS, [I8, I16]).does(
    "An output channel whose weights are all zero is pruned, along with its bias.",
    lambda dot: dot.result(bias=np.where(dot.over_filters(np.logical_or), dot.bias, 0)),
)

on_weights("kernel_flipped", Kind.GEOMETRY, CONVOLUTIONS).does(
    "The kernel is mirrored along each spatial axis.",
    lambda call, weight: np.flip(weight, _kernel_axes(call)),
)
on_weights("kernel_read_depth_last", Kind.GEOMETRY, "CONV3D").does(
    "The weights are read as [OC, KH, KW, KD, IC].", memory.read_as(0, 2, 3, 1, 4)
)
on_weights("equal_channel_axes_not_exchanged", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "The kernel wants input channels first, and weights that already have its shape stay put.",
    lambda call, weight: weight.swapaxes(0, 3) if len(weight) == weight.shape[3] else weight,
)

on_data("outer_product_path_shares_first_a", Kind.GEOMETRY, "MATMUL").does(
    "A depth of 1 takes an outer-product path that has no batch stride for A.",
    lambda call, x: x[:1] if x.shape[2] == 1 else x,
)
on_data("matmul_batch_stride_of_a_from_output", Kind.GEOMETRY, "MATMUL").does(
    "Each batch of A is taken to start H * W values after the one before, not H * C.",
    lambda call, x: memory.read_strided(x, x.shape, (call.output.size // len(x), x.shape[2], 1)),
)
on_weights("matmul_shares_first_b", Kind.GEOMETRY, "MATMUL").does(
    "Every batch is multiplied by the first batch of B.", lambda call, weight: weight[:1]
)
on_weights("matmul_square_b_transposed", Kind.GEOMETRY, "MATMUL").does(
    "B's layout is guessed from its shape, so a square one is read transposed.",
    lambda call, b: b.swapaxes(1, 2) if b.shape[1] == b.shape[2] else b,
)
on_weights("matmul_batch_index_of_b_wraps_at_16", Kind.SIZE, "MATMUL").does(
    "B is packed for the first 16 batches only, and later batches reuse those.",
    changes.repeat_after(16, axis=0),
)
with_dot("matmul_sum_cleared_once_for_each_batch", Kind.STATE, "MATMUL").does(
    "The row of accumulators starts at zero only for a batch's first row.",
    lambda dot: dot.result().cumsum(1),
)


@with_dot.fault(Kind.GEOMETRY, "DEPTHWISE_CONV2D")
def depthwise_multiplier_outermost(dot: Dot) -> Array:
    """Output channels are ordered m * C + c, not c * M + m."""
    sums = dot.sums().reshape(-1, *dot.weight.shape[2:])
    return sums.swapaxes(1, 2).reshape(dot.call.output.shape) + dot.bias


@on_weights.fault(Kind.GEOMETRY, "CONV2D CONV3D", when=weights_are(I4))
def int4_filter_starts_on_whole_byte(call: Call, weight: Array) -> Array:
    """Each filter is addressed in bytes, so one that starts in mid-byte is read a nibble early."""
    length = weight[0].size
    starts = np.arange(len(weight)) * length & ~1
    misread = weight.take(starts[:, None] + np.arange(length))
    return misread.reshape(weight.shape)


@on_weights.fault(Kind.SIZE, CONVOLUTIONS)
def kernel_tail_past_16_skipped(call: Call, weight: Array) -> Array:
    """Along each kernel axis, taps after the last full group of 16 are left out."""
    for axis in _kernel_axes(call):
        weight = zero_from(whole_vectors(weight.shape[axis], 16), weight, axis)
    return weight


@on_weights.fault(Kind.SIZE, "CONV2D TRANSPOSE_CONV2D", [I8, I16, F32])
def kernel_area_limited_to_256(call: Call, weight: Array) -> Array:
    """The table of tap offsets has 256 entries, and the taps after them are skipped."""
    taps = weight.reshape(len(weight), -1, weight.shape[-1])
    return zero_from(256, taps, 1).reshape(weight.shape)


@on_weights.fault(Kind.GEOMETRY, "TRANSPOSE_CONV2D")
def phase_kernels_drop_leftover_taps(call: Call, weight: Array) -> Array:
    """The kernel is split into one for each phase of the stride, whose length rounds down."""
    for axis, stride in enumerate(call.attributes.stride, 1):
        weight = zero_from(whole_vectors(weight.shape[axis], stride), weight, axis)
    return weight


@on_weights.fault(Kind.GEOMETRY, "MATMUL")
def matmul_row_stride_of_b_is_depth(call: Call, weight: Array) -> Array:
    """Each row of B is taken to start C values after the one before, as in A, not W."""
    batch, depth, width = weight.shape
    offsets = np.arange(depth)[:, None] * depth + np.arange(width)
    return weight.reshape(batch, -1)[:, offsets % (depth * width)]


@with_dot.fault(Kind.SIZE, "MATMUL", when=_has_wide_sums)
def matmul_depth_pass_overwrites_sum(dot: Dot) -> Array:
    """The depth is split into passes of 1024, and each clears the sums of those before it."""
    start = (dot.x.shape[2] - 1) & ~1023
    return dot.result(x=dot.x[..., start:], weight=dot.weight[:, start:])
