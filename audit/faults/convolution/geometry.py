"""Faults in the strides, dilations and padding of the four convolutions."""

from dataclasses import replace
from typing import Any

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_attribute
from tosavec.audit.faults.convolution.builders import on_data, with_dot
from tosavec.audit.faults.mistakes import with_geometry, zero_from
from tosavec.audit.faults.record import Kind, fault
from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import CONVOLUTIONS, FORWARD_CONVOLUTIONS


def _moved(call: Call, *operands: Array) -> Array:
    return Dot.of(with_geometry(call), *operands).result()


on_stride = on_attribute("stride", _moved)
on_dilation = on_attribute("dilation", _moved)
on_pad = on_attribute("pad", _moved)
on_out_pad = on_attribute("out_pad", _moved)


def _for_both_ends(sizes: Any) -> Array:
    """A size for each axis, in the layout of `pad`."""
    return np.repeat(sizes, 2)


def _of_larger(dot: Dot, x: Array, **attributes: Any) -> Array:
    """The result for an input of another shape, and the end padding that keeps the output's."""
    inputs = replace(dot.call.inputs[0], shape=x.shape, data=None), *dot.call.inputs[1:]
    call = with_geometry(replace(dot.call, inputs=inputs), **attributes)
    return dot.result(call=call, x=x)


on_dilation("dilations_reversed", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "The dilations are read in the opposite order.", changes.reverse
)
on_dilation("dilation_ignored_with_stride", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "An axis with a stride above 1 loses its dilation.",
    lambda call, dilation: np.where(np.equal(call.attributes.stride, 1), dilation, 1),
)
on_dilation("winograd_path_ignores_dilation", Kind.GEOMETRY, "CONV2D DEPTHWISE_CONV2D").does(
    "The path for a 3 by 3 kernel at stride 1 is chosen without a look at the dilation.",
    lambda call, dilation: (1, 1),
    only_if=lambda call: call.kernel == (3, 3) and call.attributes.stride == (1, 1),
)
on_dilation("width_takes_height_dilation", Kind.GEOMETRY, "CONV3D").does(
    "The dilation is read as a pair, for the depth and for the plane.",
    lambda call, dilation: (*dilation[:2], dilation[1]),
)
on_dilation("depth_dilation_ignored", Kind.GEOMETRY, "CONV3D").does(
    "The loop around a two-dimensional kernel steps through depth one slice at a time.",
    lambda call, dilation: (1, *dilation[1:]),
)
on_dilation("one_row_kernel_takes_height_dilation", Kind.GEOMETRY, "CONV2D DEPTHWISE_CONV2D").does(
    "A kernel of one row goes to a 1-D routine, which reads the first of the dilations.",
    lambda call, steps: (steps[0], min(steps)) if call.kernel[0] == 1 else steps,
)
on_dilation("dilation_in_8_bits", Kind.SIZE, FORWARD_CONVOLUTIONS).does(
    "A dilation above 256 wraps.", changes.wrap_past_256
)

on_out_pad("negative_out_pad_ignored", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "A negative out_pad crops nothing from the front.", lambda call, pad: np.maximum(pad, 0)
)
on_out_pad("out_pad_ends_swapped", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "The out_pad after each axis is put before it.", changes.swap_ends
)
on_out_pad("depth_to_space_path_ignores_out_pad", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "A kernel equal to the stride becomes a product and a shuffle, with no out_pad in front.",
    lambda call, pad: (0, 0, 0, 0),
    only_if=lambda call: call.kernel == call.attributes.stride != (1, 1),
)
on_out_pad("leading_out_pad_modulo_stride", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "A positive out_pad only chooses the phase, so its whole strides are lost.",
    lambda call, pad: np.minimum(pad, pad % _for_both_ends(call.attributes.stride)),
)
on_out_pad("left_out_pad_read_second", Kind.GEOMETRY, "TRANSPOSE_CONV2D").does(
    "out_pad is read as top, left, bottom, right, so the columns move by the bottom's amount.",
    lambda call, pad: (pad[0], pad[2], pad[1], pad[3]),
)

on_pad("pad_ends_swapped", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "The padding after each axis is put before it.", changes.swap_ends
)
on_pad("depth_pad_ignored", Kind.GEOMETRY, "CONV3D").does(
    "The depth axis gets no padding in front.", lambda call, pad: (0, *pad[1:])
)
on_pad("same_shape_centres_padding", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "A convolution that keeps the image's size is matched as SAME, and its padding is centred.",
    lambda call, pad: tuple((pad[i] + pad[i ^ 1] + i % 2) // 2 for i in range(len(pad))),
    only_if=lambda call: call.output.shape[1:-1] == call.inputs[0].shape[1:-1],
)
on_pad("depth_pad_read_last", Kind.GEOMETRY, "CONV3D").does(
    "The padding is read as height, width, depth.", lambda call, pad: pad[4:] + pad[:4]
)
on_pad("pad_rounded_to_whole_dilations", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "Space-to-batch keeps only the padding that is a multiple of the dilation.",
    lambda call, pad: pad - pad % _for_both_ends(call.attributes.dilation),
)
on_pad("leading_pad_multiplied_by_dilation", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "A tap's offset is (k - pad) * dilation, not k * dilation - pad.",
    lambda call, pad: pad * _for_both_ends(call.attributes.dilation),
)
on_pad("left_pad_multiplied_by_stride", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "A window starts at (ox - pad_left) * stride_x, not at ox * stride_x - pad_left.",
    lambda call, pad: (*pad[:-2], pad[-2] * call.attributes.stride[-1], pad[-1]),
)
on_pad("tap_at_end_of_its_dilation_step", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "Taps are counted from 1, so a column's offset is (kx + 1) * dilation_x - 1.",
    lambda call, pad: (*pad[:-2], pad[-2] + 1 - call.attributes.dilation[-1], pad[-1]),
)
on_pad("convolution_pad_in_8_bits", Kind.SIZE, FORWARD_CONVOLUTIONS).does(
    "The padding before each axis wraps at 256.", lambda call, pad: np.mod(pad, 256)
)
on_pad("single_window_convolution_drops_pad", Kind.STATE, FORWARD_CONVOLUTIONS).does(
    "An output of one pixel becomes a fully connected layer, which has no padding in front.",
    lambda call, pad: pad if max(call.output.shape[1:-1]) > 1 else np.zeros_like(pad),
)

on_stride("strides_reversed", Kind.GEOMETRY, CONVOLUTIONS).does(
    "The strides are read in the opposite order.", changes.reverse
)
on_stride("pointwise_path_ignores_stride", Kind.GEOMETRY, FORWARD_CONVOLUTIONS).does(
    "An unpadded kernel of one tap becomes a matrix product, which has no stride.",
    lambda call, stride: np.ones_like(stride),
    only_if=lambda call: max(call.kernel) == 1 and not any(call.attributes.pad),
)
on_stride("flat_kernel_loses_depth_stride", Kind.GEOMETRY, "CONV3D").does(
    "A kernel one deep becomes a batched CONV2D, which does not stride along the depth.",
    lambda call, stride: (1, *stride[1:]) if call.kernel[0] == 1 else stride,
)
on_stride("depth_takes_height_stride", Kind.GEOMETRY, "CONV3D").does(
    "A window's first slice is od * stride_y, not od * stride_d.",
    lambda call, stride: (stride[1], *stride[1:]),
)
on_stride("stride_in_8_bits", Kind.SIZE, CONVOLUTIONS).does(
    "A stride above 256 wraps.", changes.wrap_past_256
)

on_data("depth_bounded_by_height", Kind.GEOMETRY, "CONV3D").does(
    "The test that padding at the back needs is d < IH, so a deep volume loses slices.",
    lambda call, x: zero_from(x.shape[2 if call.attributes.pad[1] else 1], x, 1),
)
on_data("first_row_taken_as_padding", Kind.PADDING, FORWARD_CONVOLUTIONS).does(
    "The test that padding at the top needs is 0 < y, not 0 <= y.",
    lambda call, x: np.where(np.arange(x.shape[-3])[:, None, None] == 0, 0, x),
    only_if=lambda call: call.attributes.pad[-4] > 0,
)
on_data("dilated_tap_count_rounds_down", Kind.ROUNDING, FORWARD_CONVOLUTIONS).does(
    "With padding on the right, the taps that fit are the columns left // the dilation.",
    lambda call, x: zero_from(max(x.shape[-2] + 1 - call.attributes.dilation[-1], 0), x, -2),
    only_if=lambda call: call.attributes.pad[-1] > 0,
)
with_dot("right_padding_reads_next_row", Kind.PADDING, FORWARD_CONVOLUTIONS).does(
    "The test is x <= IW, so the first column of right padding is the next row's start.",
    lambda dot: _of_larger(dot, np.concatenate([dot.x, np.roll(dot.x[..., :1, :], -1, -3)], -2)),
)


@on_pad.fault(Kind.GEOMETRY, FORWARD_CONVOLUTIONS)
def pad_limited_to_kernel(call: Call, pad: Shape) -> Array:
    """Padding stops short of the dilated kernel, as if no window could lie wholly in it."""
    reach = np.subtract(call.kernel, 1) * call.attributes.dilation
    return np.minimum(pad, _for_both_ends(reach))


@on_data.fault(Kind.GEOMETRY, "TRANSPOSE_CONV2D")
def spread_height_bounded_by_width_stride(call: Call, x: Array) -> Array:
    """A row counts as inside while y < IH * stride_x, which a larger stride_y passes early."""
    down, across = call.attributes.stride
    return zero_from(-(-x.shape[1] * across // down), x, 1)


@with_dot.fault(Kind.STATE, "TRANSPOSE_CONV2D")
def overlapping_rows_overwritten(dot: Dot) -> Array:
    """Each input row's patches are stored over those of the row above, not added to them."""
    is_last = (np.arange(dot.x.shape[1]) == dot.x.shape[1] - 1)[:, None, None]
    uncovered = zero_from(dot.call.attributes.stride[0], dot.weight, 1)
    above = dot.result(x=np.where(is_last, 0, dot.x), weight=uncovered)
    return above + dot.result(x=np.where(is_last, dot.x, 0), bias=0)


@with_dot.fault(Kind.PADDING, FORWARD_CONVOLUTIONS)
def padding_reads_previous_row(dot: Dot) -> Array:
    """The last column of left padding reads memory: the end of the row before."""
    *outer, left, end = dot.call.attributes.pad
    x = np.concatenate([np.roll(dot.x[..., -1:, :], 1, -3), dot.x], -2)
    return _of_larger(dot, x, pad=(*outer, left - 1, end)) if left else dot.result()


@with_dot.fault(Kind.PADDING, FORWARD_CONVOLUTIONS)
def end_padding_reads_next_batch(dot: Dot) -> Array:
    """Batches are stacked into one tall image, so the padding after each holds the next's start."""
    following = np.concatenate([dot.x[1:], np.zeros_like(dot.x[:1])])
    return _of_larger(dot, np.concatenate([dot.x, following[:, : dot.call.attributes.pad[1]]], 1))


@with_dot.fault(Kind.SIZE, FORWARD_CONVOLUTIONS)
def tile_overlap_ignores_dilation(dot: Dot) -> Array:
    """Tiles of 32 output columns fetch their overlap undilated, and read padding beyond it."""
    result, taps = dot.result(), dot.call.kernel[-1]
    stride, dilation = dot.call.attributes.stride[-1], dot.call.attributes.dilation[-1]
    columns = np.arange(result.shape[-2])
    fetched = ((31 - columns % 32) * stride + taps - 1) // dilation + 1
    fetched[(len(columns) - 1) & ~31 :] = taps  # the last tile fetches to the end of the row
    for count in np.unique(fetched[fetched < taps]):
        weight = zero_from(count, dot.weight, 1 if is_depthwise(dot.call) else -2)
        result[..., fetched == count, :] = dot.result(weight=weight)[..., fetched == count, :]
    return result


@with_dot.fault(Kind.GEOMETRY, "TRANSPOSE_CONV2D")
def stride_holes_found_by_mask(dot: Dot) -> Array:
    """A column holds an input if x & (stride_x - 1) is 0, which suits only a power of two."""
    down, across = dot.call.attributes.stride
    if across & (across - 1) == 0:
        return dot.result()
    columns = np.arange(dot.x.shape[2] * across)
    x = np.where(columns[:, None] & (across - 1), 0, dot.x.repeat(across, 2))
    return _of_larger(dot, x, stride=(down, 1))


@with_dot.fault(Kind.PADDING, "TRANSPOSE_CONV2D")
def stride_holes_tested_on_height_alone(dot: Dot) -> Array:
    """Nothing tests x % stride_x, so each input column also fills the holes after it."""
    down, across = dot.call.attributes.stride
    return _of_larger(dot, dot.x.repeat(across, 2), stride=(down, 1))


@fault(Kind.GEOMETRY, "TRANSPOSE_CONV2D")
def cropped_column_spills_into_next_row(call: Call, *operands: Array) -> Array:
    """The test of the right edge is one late, so the first cropped column adds to the next row."""
    result = Dot.of(call, *operands).result()
    top, bottom, left, right = call.attributes.out_pad
    if right < 0:
        shifted = call.with_attributes(out_pad=(top, bottom, left - 1, right + 1))
        result[:, 1:, 0] += Dot.of(shifted, *operands).sums()[:, :-1, -1]
    return result
