"""Faults in where the windows of both pools lie, and in what MAX_POOL2D finds in them."""

import math
from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import (
    on_attribute,
    on_input,
    on_nan_mode,
    on_result,
    right_or_zeros,
)
from tosavec.audit.faults.mistakes import ignores_nan, lowest, with_geometry
from tosavec.audit.faults.record import Builder, Kind, fault
from tosavec.operators import Call
from tosavec.operators.families.pooling import pool
from tosavec.operators.families.unary import maximum_of
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import E4M3, I8, I16
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import ALL_FLOATS, POOLS
from tosavec.verify.variants.record import right


@Builder
def padded_with(padding: Callable[[DType], float], call: Call, x: Array) -> Array:
    """The step takes the type, and gives the value with which padding takes part."""
    return pool(call, maximum_of(call), x, padding(call.dtype))


def _seed(call: Call) -> float:
    return np.nan if call.dtype.is_float and ignores_nan(call) else lowest(call.dtype)


def _moved(call: Call, *operands: Array) -> Array:
    """The pool under changed attributes, where a window may hold only padding."""
    call = with_geometry(call)
    if call.operator.name == "AVG_POOL2D":
        return right_or_zeros(call, *operands)
    neutral = np.nan if ignores_nan(call) else -np.inf
    padding = neutral if call.dtype.is_float else call.dtype.min
    return pool(call, maximum_of(call), operands[0], padding)


on_kernel = on_attribute("kernel", _moved)
on_stride = on_attribute("stride", _moved)
on_pad = on_attribute("pad", _moved)

on_nan_mode("halving_pool_always_ignores_nan", Kind.NAN, "MAX_POOL2D", ALL_FLOATS).does(
    "The path for a 2 by 2 kernel at stride 2 uses an instruction that skips NaN.",
    lambda call, mode: NanMode.IGNORE,
    only_if=lambda call: call.kernel == call.attributes.stride == (2, 2),
)
on_nan_mode("padded_pool_always_propagates_nan", Kind.NAN, "MAX_POOL2D", ALL_FLOATS).does(
    "The path that checks for padding has no IGNORE mode.",
    lambda call, mode: NanMode.PROPAGATE if any(call.attributes.pad) else mode,
)
padded_with("max_pool_padding_beats_ignored_nans", Kind.NAN, "MAX_POOL2D", ALL_FLOATS).does(
    "Padding is the type's lowest value in both modes, so it wins over a window of NaNs.", lowest
)
padded_with("max_pool_pads_with_zero", Kind.PADDING, "MAX_POOL2D").does(
    "Padding takes part as zero.", lambda dtype: 0
)
padded_with("max_pool_pads_with_lowest_finite", Kind.PADDING, "MAX_POOL2D", ALL_FLOATS).does(
    "Padding takes part as the lowest finite value, which beats -inf and an ignored NaN.",
    lambda dtype: dtype.min,
)
padded_with("max_pool_pads_with_negated_limit", Kind.PADDING, "MAX_POOL2D", [I8, I16]).does(
    "Padding takes part as minus the type's maximum, one above its minimum.",
    lambda dtype: -dtype.max,
)

on_input("max_pool_width_bounded_by_height", Kind.GEOMETRY, "MAX_POOL2D").does(
    "The test that padding on the right needs is x < IH, so a wide image loses columns.",
    lambda call, x: np.where(np.arange(x.shape[2])[:, None] >= x.shape[1], _seed(call), x),
    only_if=lambda call: call.attributes.pad[3] > 0,
)
on_input("e4m3_max_pool_seeded_with_minus_240", Kind.INFINITY, "MAX_POOL2D", [E4M3]).does(
    "The PROPAGATE seed is the lowest value of an e4m3 that reserves its top exponent.",
    lambda call, x: x if ignores_nan(call) else np.maximum(x, -240),
)
on_input("max_pool_flushes_negative_subnormals", Kind.ZERO, "MAX_POOL2D", [E4M3]).does(
    "The ordering key merges the negative subnormals with -0.",
    lambda call, x: np.where((x < 0) & (x > -call.dtype.normal_min), -0.0, x),
)
on_result("int16_max_pool_seeded_with_int8_minimum", Kind.INFINITY, "MAX_POOL2D", [I16]).does(
    "The seed is that of the int8 kernel, and beats a window that lies wholly below it.",
    lambda call, y: np.maximum(y, -128),
)
on_result("sliding_maximum_never_evicted", Kind.STATE, "MAX_POOL2D").does(
    "A window wider than 8 slides by taking in new columns, and never lets old ones go.",
    lambda call, y: maximum_of(call).accumulate(y, 2),
    only_if=lambda call: call.kernel[1] > max(8, call.attributes.stride[1]),
)

on_kernel("pool_kernel_transposed", Kind.GEOMETRY, POOLS).does(
    "The kernel's height and width change places.", changes.reverse
)
on_kernel("cascaded_max_pool_loses_even_column", Kind.GEOMETRY, "MAX_POOL2D").does(
    "A window wider than 8 is a cascade of pools 3 wide, which can only build an odd width.",
    lambda call, kernel: (kernel[0], (kernel[1] - 1) | 1) if kernel[1] > 8 else kernel,
)
on_kernel("pool_kernel_limited_to_256", Kind.SIZE, POOLS).does(
    "A window stops after 256 values along an axis.", lambda call, kernel: np.minimum(kernel, 256)
)
on_pad("pool_pad_ends_swapped", Kind.GEOMETRY, POOLS).does(
    "The padding after each axis is put before it.", changes.swap_ends
)
on_pad("pool_pad_in_onnx_order", Kind.GEOMETRY, POOLS).does(
    "The padding is read as top, left, bottom, right.",
    lambda call, pad: (pad[0], pad[2], pad[1], pad[3]),
)
on_pad("pool_pad_limited_to_half_kernel", Kind.GEOMETRY, POOLS).does(
    "Padding stops at half the kernel, the most that some frameworks allow.",
    lambda call, pad: np.minimum(pad, np.repeat(call.kernel, 2) // 2),
)
on_pad("tiling_pool_ignores_pad", Kind.GEOMETRY, POOLS).does(
    "The path for a stride equal to the kernel starts its first window at the first pixel.",
    lambda call, pad: (0, 0, 0, 0),
    only_if=lambda call: call.attributes.stride == call.kernel,
)
on_pad("pool_top_pad_multiplied_by_stride", Kind.GEOMETRY, POOLS).does(
    "A window starts at (oy - pad_top) * stride_y, not at oy * stride_y - pad_top.",
    lambda call, pad: (pad[0] * call.attributes.stride[0], *pad[1:]),
)

on_stride("pool_strides_swapped", Kind.GEOMETRY, POOLS).does(
    "The two strides change places.", changes.reverse
)
on_stride("pool_stride_limited_to_kernel", Kind.GEOMETRY, POOLS).does(
    "A stride above the kernel acts as the kernel.",
    lambda call, stride: np.minimum(stride, call.kernel),
)
on_stride("unit_kernel_axis_loses_stride", Kind.GEOMETRY, POOLS).does(
    "An axis whose kernel is 1 is taken as not pooled, and loses its stride.",
    lambda call, stride: np.where(np.equal(call.kernel, 1), 1, stride),
)
on_stride("pool_stride_in_8_bits", Kind.SIZE, POOLS).does(
    "A stride above 256 wraps.", changes.wrap_past_256
)

on_input("pool_line_buffer_holds_2048", Kind.SIZE, POOLS).does(
    "The line buffer's address wraps, so columns from 2048 repeat earlier ones.",
    changes.repeat_after(2048, axis=2),
)


@fault(Kind.PADDING, "MAX_POOL2D")
def max_pool_window_ends_from_clamped_start(call: Call, x: Array) -> Array:
    """A window's end is found after its start is clamped, so leading padding moves it inward."""
    for axis, window in enumerate(windows(call), 1):
        taps = window.spans()[0][:, None] + np.arange(window.kernel)
        x = maximum_of(call).reduce(x.take(taps, axis, mode="clip"), axis + 1)
    return x


@fault(Kind.PADDING, "MAX_POOL2D")
def max_pool_last_window_reads_next_row(call: Call, x: Array) -> Array:
    """The last window stops one column late in the padding, at the start of the next row."""
    result = right(call, x).copy()
    if call.attributes.pad[3]:
        starts = np.concatenate([x[:, 1:, :1], x[:, -1:, -1:]], 1)
        beyond = right(call, np.broadcast_to(starts, x.shape))
        result[:, :, -1] = maximum_of(call)(result, beyond)[:, :, -1]
    return result


@fault(Kind.PADDING, "MAX_POOL2D")
def max_pool_stops_at_top_padding(call: Call, x: Array) -> Array:
    """A row outside the image ends the loop, so a window that starts above it keeps the seed."""
    result = right(call, x).copy()
    result[:, : math.ceil(call.attributes.pad[0] / call.attributes.stride[0])] = _seed(call)
    return result


@on_pad.fault(Kind.GEOMETRY, POOLS)
def square_pool_shares_leading_pad(call: Call, pad: Shape) -> Shape:
    """A square kernel's routine takes one leading pad, the smaller, for both axes."""
    (top, bottom, left, end), (height, width) = pad, call.kernel
    return (min(top, left), bottom, min(top, left), end) if height == width else pad


@fault(Kind.STATE, POOLS)
def padded_pool_taken_as_global(call: Call, x: Array, *zero_points: Array) -> Array:
    """A kernel as large as the image is matched as a global pool, whatever the padding."""
    if call.kernel != x.shape[1:3]:
        return right(call, x, *zero_points)
    whole = right_or_zeros(call.with_attributes(pad=(0, 0, 0, 0)), x, *zero_points)
    return np.broadcast_to(whole, call.output.shape)
