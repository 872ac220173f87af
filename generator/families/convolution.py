"""The four convolutions and MATMUL."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.building.cuts import (
    Dimension,
    Dimensions,
    data_of,
    edited,
    named_axes,
    shared_axis,
    taken,
)
from tosavec.generator.building.draft import BOTH_WAYS, Draft, Ranges, Setting
from tosavec.generator.building.window_cuts import window_dimensions
from tosavec.generator.building.windows import (
    axis_letters,
    chosen_windows,
    geometry_of,
    input_shape,
    output_ranges,
    per_axis,
    up_to,
    window_allows,
)
from tosavec.generator.data.filling import DataRules, Operands
from tosavec.generator.data.legal import make_terms_finite
from tosavec.generator.families.record import Family, register
from tosavec.operators import Call
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import Array, Shape


def _conv_ranges(setting: Setting) -> Ranges:
    args = setting.args
    geometry = {"kernel": (2, 1, 3), "stride": up_to(1, args.max_conv_stride, 2)}
    pads = up_to(0, args.max_conv_padding, 1)
    if "out_pad" in setting.operator.attributes:
        geometry["out_pad"] = [*pads, *(-pad for pad in pads[1:])]
    else:
        geometry |= {"pad": pads, "dilation": up_to(1, args.max_conv_dilation, 2)}
    ranges = per_axis(setting, **geometry)
    if kernels := [k for k in args.conv_kernel if len(k) == len(axis_letters(setting.operator))]:
        ranges = {k: v for k, v in ranges.items() if not k.startswith("kernel")}
        ranges["kernel"] = kernels
    ranges |= output_ranges(setting) | {
        "layer": (),
        "m" if setting.operator.name == "DEPTHWISE_CONV2D" else "oc": (),
        "bias": ("each", "one"),
    }
    ranges |= setting.zero_points(input_zp="in_t", weight_zp="weight_t")
    return ranges | setting.for_floats(local_bound=BOTH_WAYS)


def _convolution(draft: Draft) -> Call:
    windows, channels = chosen_windows(draft), draft.shape[-1]
    kernel = tuple(window.kernel for window in windows)
    if draft.operator.name == "DEPTHWISE_CONV2D":
        weight = (*kernel, channels, draft.integer("m", draft.draw.number(1, 3)))
        filters = channels * weight[-1]
    else:
        filters = draft.dim("oc")
        weight = (filters, *kernel, channels)
    bias = (filters if draft.word("bias", ("each", "one")) == "each" else 1,)
    attributes: dict[str, Any] = geometry_of(windows)
    if not windows[0].transposed:
        attributes["dilation"] = tuple(window.dilation for window in windows)
    return draft.with_enough_outputs(
        lambda shape: draft.call(shape, weight, bias, **attributes), input_shape(draft, windows)
    )


def _matrix_product(draft: Draft) -> Call:
    first, second = (arg.axes for arg in draft.operator.inputs[:2])
    width = draft.dim("w")

    def build(shape: Shape) -> Call:
        sizes = dict(zip(first, shape, strict=True)) | {"W": width}
        return draft.call(shape, tuple(sizes[name] for name in second))

    return draft.with_enough_outputs(build, draft.shape)


def _fit_the_accumulator(x: Operands) -> None:
    """Where a sum could overflow, its first weights become the zero point.

    The last ones stay, so that an implementation that loses the end of a sum still fails.
    """
    call = x.filling.call
    zero_points = (arg for arg in call.operator.inputs if arg.role is Role.ZERO_POINT)
    input_zp, weight_zp = (call.values(arg.name)[0] for arg in zero_points)
    limit, largest = call.output.dtype.max, np.abs(x[0] - input_zp).max()
    axes = list(call.lanes(1))
    weights = np.moveaxis(np.abs(x[1] - weight_zp), axes, range(-len(axes), 0))
    lanes = weights.reshape(*weights.shape[: -len(axes)], -1)
    totals = lanes[..., ::-1].cumsum(axis=-1)[..., ::-1] * largest
    too_much = np.moveaxis((totals > limit).reshape(weights.shape), range(-len(axes), 0), axes)
    x.mend(1, too_much, weight_zp)
    if len(x.filling.operands) > 2:
        room = limit - totals.max(where=totals <= limit, initial=0)
        x.mend(2, True, x[2].clip(-room, room))


def _convolution_cuts(call: Call, index: Shape) -> Dimensions:
    yield from named_axes(call, index, "N IC")
    yield shared_axis(call, "OC", {1: 0, 2: 0}, index[-1])
    yield from window_dimensions(call, index)


def _depthwise_cuts(call: Call, index: Shape) -> Dimensions:
    channels = call["weight"].shape[2:]

    def cut(axis: int, keep: Array) -> Call:
        data = taken(call, {0: 3, 1: 2} if axis == 0 else {1: 3}, keep)
        if call["bias"].size > 1:
            data[2] = data_of(call, 2).reshape(channels).take(keep, axis).ravel()
        return edited(call, data)

    yield from named_axes(call, index, "N")
    for axis, focus in enumerate(divmod(index[-1], channels[1])):
        yield Dimension("CM"[axis], channels[axis], partial(cut, axis), focus)
    yield from window_dimensions(call, index)


_MATRIX_PRODUCT = Family(
    ranges=lambda setting: {"w": ()} | setting.zero_points(a_zp="in_t", b_zp="in_t"),
    build=_matrix_product,
    integers=DataRules(_fit_the_accumulator),
    floats=DataRules(make_terms_finite),
    cuts=partial(named_axes, names="N H W C"),
)
_OPTIONS = ("conv_kernel", "max_conv_padding", "max_conv_stride", "oversize", "level_8k_sizes")
_CONVOLUTION = replace(
    _MATRIX_PRODUCT,
    ranges=_conv_ranges,
    allows=window_allows,
    options=(*_OPTIONS, "max_conv_dilation"),
    build=_convolution,
    cuts=_convolution_cuts,
)
register("matrix_product", _MATRIX_PRODUCT)
register("convolution", _CONVOLUTION)
register("DEPTHWISE_CONV2D", replace(_CONVOLUTION, cuts=_depthwise_cuts))
register("TRANSPOSE_CONV2D", replace(_CONVOLUTION, options=_OPTIONS))
