"""Faults in the windows and channels of both adaptive pools."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, in_draft, instead, on_input, on_result
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.rows import ADAPTIVE_POOLS
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import right


@in_draft
@Builder
def on_window(change: Callable[[Call], dict[str, Shape]], call: Call, *operands: Array) -> Array:
    """The step gives another kernel, stride or padding. The output keeps its shape."""
    changed = call.with_geometry(**change(call))
    if [window.outputs for window in windows(changed)] != list(call.output.shape[1:3]):
        return np.zeros(call.output.shape, operands[0].dtype)
    return right(changed, *operands)


on_window("adaptive_pad_ends_are_swapped", Kind.GEOMETRY, ADAPTIVE_POOLS).does(
    "The padding after comes first.", lambda c: {"pad": changes.swap_ends(c, c.geometry.pad)}
)
on_window("adaptive_pad_is_in_onnx_order", Kind.GEOMETRY, ADAPTIVE_POOLS).does(
    "The padding is read as top, left, bottom, right.",
    lambda call: {"pad": tuple(call.geometry.pad[at] for at in (0, 2, 1, 3))},
)
on_window("adaptive_stride_is_square", Kind.GEOMETRY, ADAPTIVE_POOLS).does(
    "The first stride serves both axes.", lambda call: {"stride": call.geometry.stride[:1] * 2}
)


@fault(Kind.GEOMETRY, ADAPTIVE_POOLS)
def adaptive_kernel_of_the_input_size_is_global(call: Call, x: Array, *rest: Array) -> Array:
    """The test for a global pool overlooks the padding, so every output takes the whole image."""
    if tuple(call.kernel) == x.shape[1:3]:
        whole = right(call.with_geometry(pad=(0, 0, 0, 0)), x, *rest)
        return np.broadcast_to(whole, call.output.shape)
    return right(call, x, *rest)


@fault(Kind.GEOMETRY, ADAPTIVE_POOLS)
def adaptive_stride_skips_no_columns(call: Call, x: Array, *rest: Array) -> Array:
    """The path for windows that do not overlap takes each to start where the last one ended."""
    _, columns = windows(call)
    if columns.stride > columns.kernel and not columns.before:
        window, tap = np.divmod(np.arange(columns.size), columns.stride)
        x = x.take(window * columns.kernel + tap, axis=2)
    return right(call, x, *rest)


on_window("adaptive_kernel_has_8_bits", Kind.SIZE, ADAPTIVE_POOLS).does(
    "A kernel's size wraps past 256.", lambda c: {"kernel": changes.wrap_past_256(c, c.kernel)}
)


@on_input.fault(Kind.SIZE, ADAPTIVE_POOLS)
def adaptive_pool_tail_reads_the_first_channels(call: Call, x: Array) -> Array:
    """The loop for the channels after the last whole vector of 32 starts from channel 0."""
    channels = x.shape[-1]
    return changes.repeat_after(whole_vectors(channels, 32), -1)(call, x)


instead("adaptive_pool_of_one_tap_only_crops", Kind.GEOMETRY, ADAPTIVE_POOLS, ALL_FLOATS).does(
    "A kernel of 1 by 1 becomes a slice, which lacks the strides.",
    lambda call, x, *_: x[:, : call.output.shape[1], : call.output.shape[2]],
    only_if=lambda call: tuple(call.kernel) == (1, 1),
)
on_input("adaptive_pool_line_holds_512_pixels", Kind.SIZE, ADAPTIVE_POOLS).does(
    "A wide input is not cut into strips, as the window is not known, and its column wraps.",
    changes.repeat_after(512, 2),
)
instead("adaptive_pool_to_the_same_shape_is_removed", Kind.STATE, ADAPTIVE_POOLS).does(
    "With the window not yet known, the folder takes equal shapes for a kernel of 1 by 1.",
    lambda call, x, *_: x,
    only_if=lambda call: call.inputs[0].shape == call.output.shape and max(call.kernel) > 1,
)


@fault(Kind.SIZE, ADAPTIVE_POOLS)
def adaptive_pool_strips_do_not_overlap(call: Call, x: Array, *rest: Array) -> Array:
    """Rows are loaded in strips of 32, and a window that leaves its strip repeats the last row."""
    rows, _ = windows(call)
    first, end = rows.spans()
    result = np.array(right(call, x, *rest))
    for limit in range(32, rows.size, 32):
        is_cut = (first < limit) & (end > limit)
        if is_cut.any():
            loaded = x.take(np.arange(rows.size).clip(max=limit - 1), axis=1)
            is_cut &= first >= limit - 32
            result[:, is_cut] = right(call, loaded, *rest)[:, is_cut]
    return result


@fault(Kind.SIZE, ADAPTIVE_POOLS)
def adaptive_stride_ends_at_three(call: Call, *operands: Array) -> Array:
    """The check that sends larger strides elsewhere reads attributes, so the register saturates."""
    stride = tuple(min(step, 3) for step in call.geometry.stride)
    _, height, width, _ = call.output.shape
    return right(call.with_geometry(stride=stride), *operands)[:, :height, :width]


@on_result.fault(Kind.SIZE, ADAPTIVE_POOLS)
def adaptive_pool_last_columns_start_a_tile_early(call: Call, pooled: Array) -> Array:
    """The loop for the outputs after a row's last whole 16 keeps the start of the tile before."""
    columns = np.arange(pooled.shape[2])
    is_tail = columns >= whole_vectors(len(columns), 16)
    return pooled.take(np.where(is_tail, columns - 16, columns), axis=2)


on_result("pool_last_brick_of_later_image_stale", Kind.SIZE, ADAPTIVE_POOLS).does(
    "Past 32 channels, those after the last whole 16 lack the batch stride, and are image 0's.",
    lambda call, pooled: np.where(in_tail(pooled.shape[-1], 16), pooled[:1], pooled),
    only_if=lambda call: call.output.shape[-1] > 32,
)


@on_result.fault(Kind.SIZE, ADAPTIVE_POOLS)
def slice_and_batch_ids_are_exchanged(call: Call, pooled: Array) -> Array:
    """From 32 channels in whole fours, images and fours share a grid axis, unfolded wrongly."""
    images, height, width, channels = pooled.shape
    if channels < 32 or channels % 4:
        return pooled
    planes = np.moveaxis(pooled.reshape(images, height, width, -1, 4), 3, 0)
    return np.moveaxis(planes.reshape(images, -1, height, width, 4), 1, 3).reshape(pooled.shape)


on_input("long_stride_starts_after_left_padding", Kind.GEOMETRY, ADAPTIVE_POOLS).does(
    "A column stride above 3 is done by the DMA, whose start address leaves out the padding.",
    lambda call, x: x.take(np.arange(x.shape[2]) + call.geometry.pad[2], axis=2, mode="clip"),
    only_if=lambda call: call.geometry.stride[1] > 3,
)
