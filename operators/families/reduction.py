"""Reductions along one axis, and ARGMAX."""

from dataclasses import replace

import numpy as np

from tosavec.operators.access import ALONG_AXIS
from tosavec.operators.call import Call
from tosavec.operators.errors import checked
from tosavec.operators.families.shorthand import data_arg
from tosavec.operators.families.unary import maximum_of, minimum_of
from tosavec.operators.maths.accuracy import magnitude
from tosavec.operators.record import DotProduct, Rule, Traits, Trend, Zero, operator
from tosavec.operators.rules import AXIS_RULES
from tosavec.operators.support import (
    BF16,
    BOOL,
    BOTH,
    EXT_BF16,
    F16,
    F32,
    FLOATS,
    FP,
    I32,
    INT,
    INTS,
    MAXIMA,
)
from tosavec.schemas.formats.dtypes import Array, Shape


def _with_axis(call: Call, size: Shape) -> list[Shape]:
    shape, axis = call.inputs[0].shape, call.attributes.axis
    return [shape[:axis] + size + shape[axis + 1 :]]


def axis_length(call: Call) -> int:
    return call.inputs[0].shape[call.attributes.axis]


_AXIS_IS_ONE = Rule(
    "ShapeOfAxisNotOne",
    "the output's size along the axis is 1",
    lambda call: call.output.shape[call.attributes.axis :][:1] != (1,),
)
_REDUCTION = Traits(
    group="reduction",
    family="reduction",
    trend=Trend.EXTREME,
    inputs=(data_arg("input", min_rank=1),),
    outputs=(data_arg("output", min_rank=1),),
    shape=lambda call: _with_axis(call, (1,)),
    access=ALONG_AXIS,
    zero=Zero.EITHER,
    rules=(*AXIS_RULES, _AXIS_IS_ONE),
)


def _reduce(call: Call, combine: np.ufunc, x: Array) -> Array:
    return combine.reduce(x, axis=call.attributes.axis, keepdims=True)


@operator(_REDUCTION, {BOOL: BOTH})
def reduce_all(call: Call, x: Array) -> Array:
    return _reduce(call, np.logical_and, x)


@operator(_REDUCTION, {BOOL: BOTH})
def reduce_any(call: Call, x: Array) -> Array:
    return _reduce(call, np.logical_or, x)


@operator(_REDUCTION, INTS | FLOATS)
def reduce_max(call: Call, x: Array) -> Array:
    return _reduce(call, maximum_of(call), x)


@operator(_REDUCTION, INTS | FLOATS)
def reduce_min(call: Call, x: Array) -> Array:
    return _reduce(call, minimum_of(call), x)


@operator(replace(_REDUCTION, trend=Trend.PRODUCT), FLOATS)
def reduce_product(call: Call, x: Array) -> Array:
    return _reduce(call, np.multiply, x)


_SUM = replace(
    _REDUCTION,
    variables=("in_out_t", "acc_t"),
    dot=DotProduct(axis_length),
    trend=None,
    bound=lambda call, x: _reduce(call, np.add, magnitude(call, x)),
)


@operator(_SUM, {(I32, I32): INT, (F16, F16): FP, (BF16, F32): EXT_BF16, (F32, F32): FP})
def reduce_sum(call: Call, x: Array) -> Array:
    if call.dtype.is_int:
        checked(call.dtype, lambda terms: terms.cumsum(call.attributes.axis), x)
    return _reduce(call, np.add, x)


_SEARCH = replace(
    _REDUCTION,
    trend=Trend.INDEX_OF_LARGEST,
    group="tensor",
    inputs=(data_arg("input", "in_t", min_rank=1),),
    outputs=(data_arg("output", "out_t"),),
    variables=("in_t", "out_t"),
    shape=lambda call: _with_axis(call, ()),
    rules=AXIS_RULES,
)


@operator(_SEARCH, {(t, I32): s for t, s in MAXIMA.items()})
def argmax(call: Call, x: Array) -> Array:
    largest = _reduce(call, maximum_of(call), x)
    matches = (x == largest) | (np.isnan(x) & np.isnan(largest))
    return matches.argmax(axis=call.attributes.axis)  # the first
