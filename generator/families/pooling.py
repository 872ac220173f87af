"""AVG_POOL2D and MAX_POOL2D."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.building.cuts import Dimensions, named_axes
from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.building.window_cuts import window_dimensions
from tosavec.generator.building.windows import (
    chosen_windows,
    geometry_of,
    input_shape,
    output_ranges,
    per_axis,
    up_to,
    window_allows,
)
from tosavec.generator.data.dot_product import DATA_SETS, data_set, sparse
from tosavec.generator.data.filling import RECIPES, DataRules, Filling, Maker, Operands, from_lanes
from tosavec.generator.data.legal import make_terms_finite, quiet_the_nans
from tosavec.generator.data.planted import absorbing, planted
from tosavec.generator.data.ties import off_by_one, solving_ties
from tosavec.generator.families.record import Family, register
from tosavec.operators import Call
from tosavec.operators.support import I32
from tosavec.schemas.formats.dtypes import Array, Shape


def _pool_ranges(setting: Setting) -> Ranges:
    args = setting.args
    kernels = up_to(1, args.max_pooling_kernel, 3)
    ranges = per_axis(
        setting,
        kernel=[*kernels[1:], 1],
        stride=up_to(1, args.max_pooling_stride, 2),
        pad=up_to(0, args.max_pooling_padding, 1),
    )
    ranges |= output_ranges(setting) | {"layer": ()}
    if not setting.operator.dot:
        return ranges | setting.attribute_ranges()
    return ranges | setting.zero_points(input_zp="in_out_t", output_zp="in_out_t")


def _pool(draft: Draft) -> Call:
    windows = chosen_windows(draft)
    attributes: dict[str, Any] = geometry_of(windows) | {"kernel": tuple(w.kernel for w in windows)}
    if draft.operator.window_inputs:
        attributes = {"params": attributes}
    return draft.with_enough_outputs(
        lambda shape: draft.call(shape, **attributes), input_shape(draft, windows)
    )


def _fit_integer_sums(x: Operands) -> None:
    kernel = x.filling.call.kernel
    most = I32.max // (kernel[0] * kernel[1])
    zero = x.filling.call.values("input_zp")[0]
    x.mend(0, np.abs(x[0] - zero) > most, x[0].clip(zero - most, zero + most))


def _fit_float_sums(x: Operands) -> None:
    """The bound looks only at the mean, but the sum before it must not overflow either."""
    make_terms_finite(x)
    call = x.filling.call
    assert call.attributes.acc_type
    most = call.attributes.acc_type.max / 2 ** (math.prod(call.kernel) - 1).bit_length()
    most = call.dtype.round(np.array([min(most, call.dtype.max)]), np.floor).item()
    if RECIPES[x.filling.recipe.name].data.data_set < 0:
        x.mend(0, np.isfinite(x[0]) & (np.abs(x[0]) > most), np.sign(x[0]) * most)


def _halfway_means(f: Filling) -> list[Array]:
    """The mean of each whole plane, small or large, is half-way between integers or just beside."""
    (tensor,) = f.operands
    dtype, count = tensor.dtype, math.prod(tensor.shape[1:3])
    shape = (tensor.size // count, 1)
    large = f.draw.integers(shape, int(dtype.min), int(dtype.max) - 1)
    mean = np.where(f.draw.integers(shape, 0, 3), large, f.draw.small(shape, dtype.bits - 2))
    above = count // 2 + off_by_one(f, shape)
    return [from_lanes(mean + (f.draw.permutation(count) < above), tensor, [1, 2])]


def _data_set(number: int, f: Filling) -> list[Array]:
    return data_set(number, f, more_periods={3: f.operands[0].shape[3]})


def _sparse(f: Filling) -> list[Array]:
    """One sign for each channel: a mean of both is lost in its bound."""
    (values,) = sparse(f)
    return [np.abs(values) * np.resize([1, -1], values.shape[-1]) + 0.0]


def _cuts(call: Call, index: Shape) -> Dimensions:
    yield from named_axes(call, index, "N C")
    yield from window_dimensions(call, index)


_POOL = Family(
    ranges=_pool_ranges,
    allows=window_allows,
    options=(
        *("max_pooling_padding", "max_pooling_stride", "max_pooling_kernel"),
        *("oversize", "level_8k_sizes"),
    ),
    build=_pool,
    integers=DataRules(None, {"planted": planted}),
    floats=DataRules(quiet_the_nans, {"planted": planted}),
    cuts=_cuts,
)
_MEANS: dict[str, Maker] = {name: partial(_data_set, s) for s, name in enumerate(DATA_SETS)}
register("pooling", _POOL)
register(
    "AVG_POOL2D",
    replace(
        _POOL,
        integers=DataRules(_fit_integer_sums, solving_ties(_halfway_means)),
        floats=DataRules(_fit_float_sums, _MEANS | {"sparse": _sparse, "absorbing": absorbing}),
    ),
)
