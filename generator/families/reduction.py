"""Reductions along one axis, ARGMAX and ARGMIN."""

from dataclasses import replace
from functools import partial

import numpy as np

from tosavec.generator.building.changes import Breaking
from tosavec.generator.building.cuts import data_of, input_axes
from tosavec.generator.building.draft import Draft, Setting, axis_exists, axis_of
from tosavec.generator.data.filling import ANY_VALUES, DataRules, Maker, Operands
from tosavec.generator.data.legal import divided_toward_zero, make_terms_finite, quiet_the_nans
from tosavec.generator.data.planted import absorbing, planted
from tosavec.generator.families.record import Family, register
from tosavec.generator.numbers import exponents
from tosavec.operators import Call


def _reduction(draft: Draft) -> Call:
    axis = axis_of(draft)
    if len(draft.shape) == 1:
        return draft.call(draft.shape, axis=axis)
    other = 0 if axis else len(draft.shape) - 1
    return draft.with_enough_outputs(lambda shape: draft.call(shape, axis=axis), draft.shape, other)


def _fit_partial_sums(x: Operands) -> None:
    """No partial sum overflows, in any order."""
    dtype, axis = x.filling.call.dtype, x.filling.call.attributes.axis
    terms = dtype.unbounded(x[0])
    highest = terms.clip(min=0).sum(axis, keepdims=True)
    lowest = terms.clip(max=0).sum(axis, keepdims=True)
    divisor = np.maximum(-(-highest // dtype.max), -(-lowest // dtype.min))  # rounded up
    x.mend(0, True, divided_toward_zero(terms, divisor.clip(min=1)))


def _fit_partial_products(x: Operands) -> None:
    """No partial product overflows or underflows, in any order; two factors have only one."""
    call, size = x.filling.call, np.abs(x[0])
    axis = call.attributes.axis
    if size.shape[axis] <= 2:
        return
    size = np.where(np.isfinite(size) & (size > 0), size, 1)
    budget = exponents(call.dtype)[-1] - 3
    for factor in (size, 1 / size):
        bits = np.minimum(np.frexp(factor)[1], 1.45 * (factor - 1)).clip(min=0)  # at least log2
        bits = np.where(bits > budget, np.inf, bits)
        spent = np.flip(np.flip(np.where(np.isinf(bits), 0, bits), axis).cumsum(axis), axis)
        x.mend(0, np.isinf(bits) | (spent > budget), np.sign(x[0]))


def _may_leave_range(call: Call) -> bool:
    """Whether some partial product overflows or underflows; two factors have only one order."""
    dtype, axis = call.dtype, call.attributes.axis
    size = np.abs(dtype.widen(data_of(call)))
    bits = np.log2(np.where(np.isfinite(size) & (size > 0), size, 1))
    most, least = bits.clip(min=0).sum(axis).max(), bits.clip(max=0).sum(axis).min()
    is_safe = np.log2(dtype.normal_min) + 1 <= least and most <= np.log2(dtype.max) - 1
    return size.shape[axis] > 2 and not is_safe


_REDUCTION = Family(
    ranges=Setting.attribute_ranges,
    allows=axis_exists,
    build=_reduction,
    integers=ANY_VALUES,
    floats=ANY_VALUES,
    cuts=input_axes,
    # The ERROR_IF names no dimension but the axis.
    negative=Breaking(axes=lambda call: slice(call.attributes.axis, call.attributes.axis + 1)),
)


def _of_extremes(is_minimum: bool) -> Family:
    makers: dict[str, Maker] = {"planted": partial(planted, is_minimum=is_minimum)}
    integers, floats = DataRules(None, makers), DataRules(quiet_the_nans, makers)
    return replace(_REDUCTION, integers=integers, floats=floats)


_PRODUCTS = DataRules(
    _fit_partial_products, {"absorbing": partial(absorbing, is_product=True)}, without=("mixed",)
)
register("reduction", _REDUCTION)
register("REDUCE_MAX REDUCE_ANY", _of_extremes(is_minimum=False))
register("REDUCE_MIN REDUCE_ALL", _of_extremes(is_minimum=True))
register("ARGMAX", replace(_of_extremes(is_minimum=False), negative=Breaking()))
register("ARGMIN", replace(_of_extremes(is_minimum=True), negative=Breaking()))
register("REDUCE_PRODUCT", replace(_REDUCTION, floats=_PRODUCTS, depends_on_order=_may_leave_range))
register(
    "REDUCE_SUM",
    replace(_REDUCTION, integers=DataRules(_fit_partial_sums), floats=DataRules(make_terms_finite)),
)
