"""Elementwise unary operators and activations."""

from dataclasses import replace

import numpy as np

from tosavec.operators.access import ELEMENTWISE
from tosavec.operators.call import Call
from tosavec.operators.errors import checked
from tosavec.operators.families.shorthand import data_arg, ufunc_operator, zero_point_arg
from tosavec.operators.maths.accuracy import pinned
from tosavec.operators.record import Rule, Traits, Trend, Zero, operator
from tosavec.operators.rules import same_shape, zero_point
from tosavec.operators.support import BOOL, BOTH, EXT_INT16, FLOATS, I8, I16, I32, INT, INTS
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.schemas.graph import NanMode


def _special_results(call: Call, x: Array) -> tuple[Array, Array] | None:
    """Each operator's table of results for zeros and infinities is what IEEE 754 gives."""
    special = (x == 0) | np.isinf(x)
    return pinned(special, call.operator.reference(call, x)) if special.any() else None


_UNARY = Traits(
    group="ew_unary",
    family="unary",
    trend=Trend.MONOTONIC,
    inputs=(data_arg("input1"),),
    outputs=(data_arg("output"),),
    shape=same_shape,
    access=ELEMENTWISE,
    zero=Zero.FLUSHED,
)
_FUNCTION = replace(_UNARY, limits=_special_results, zero=Zero.TABLE)
_ACTIVATION = replace(_UNARY, group="activation", inputs=(data_arg("input"),))
_WITH_POLE = replace(_FUNCTION, trend=Trend.TURNS_AT_ZERO)
_COS = replace(_FUNCTION, trend=Trend.COSINE, bound=lambda call, x: 1 + np.abs(x))
_SIN = replace(_FUNCTION, trend=Trend.SINE, bound=lambda call, x: np.abs(x))
_LOG = replace(_WITH_POLE, bound=lambda call, x: np.full(x.shape, 5.0))
_TANH = replace(
    _ACTIVATION, bound=lambda call, x: 8 * np.abs(x), limits=_special_results, zero=Zero.TABLE
)

ufunc_operator("BITWISE_NOT", np.invert, _UNARY, INTS)
ufunc_operator("LOGICAL_NOT", np.logical_not, _UNARY, {BOOL: BOTH})
ufunc_operator("CEIL", np.ceil, _FUNCTION, FLOATS)
ufunc_operator("FLOOR", np.floor, _FUNCTION, FLOATS)
ufunc_operator("RECIPROCAL", np.reciprocal, _WITH_POLE, FLOATS)
ufunc_operator("COS", np.cos, _COS, FLOATS)
ufunc_operator("SIN", np.sin, _SIN, FLOATS)
ufunc_operator("EXP", np.exp, replace(_FUNCTION, bound=lambda call, x: 2 * np.abs(x)), FLOATS)
ufunc_operator("LOG", np.log, _LOG, FLOATS)
ufunc_operator("TANH", np.tanh, _TANH, FLOATS)


@operator(replace(_UNARY, zero=Zero.KEPT, trend=Trend.TURNS_AT_ZERO), {I32: INT, **FLOATS})
def abs_(call: Call, x: Array) -> Array:
    return checked(call.dtype, np.abs, x)


@operator(replace(_UNARY, trend=Trend.TURNS_AT_ZERO), {I32: INT})
def clz(call: Call, x: Array) -> Array:
    # In halves, since fp64 would round the low bits of an int64 up into the next power of two.
    upper = x >> 32 if call.dtype.bits > 32 else 0
    upper_length, lower_length = (np.frexp(unsigned(I32, np.asarray(h)))[1] for h in (upper, x))
    return call.dtype.bits - np.where(upper_length > 0, 32 + upper_length, lower_length)


_NEGATION = replace(
    _UNARY,
    inputs=(data_arg("input1"), zero_point_arg("input1_zp"), zero_point_arg("output_zp")),
    variables=("in_out_t", "acc_t"),
    rules=(
        zero_point("InputZeroPointNotZero", "input1_zp"),
        zero_point("OutputZeroPointNotZero", "output_zp"),
    ),
    zero=Zero.KEPT,
)


@operator(_NEGATION, {(t, I32): INT for t in INTS} | {(t, t): s for t, s in FLOATS.items()})
def negate(call: Call, x: Array, input_zp: Array, output_zp: Array) -> Array:
    if call.dtype.is_float:
        return -x  # the table's NEGATE(+0) = -0 overrides the pseudocode's 0 - x
    acc_t = call.dtype if call.dtype.bits > I32.bits else I32
    negated = checked(acc_t, np.subtract, input_zp[0], x) + output_zp[0]
    return np.clip(negated, call.dtype.min, call.dtype.max)


@operator(_WITH_POLE, FLOATS)
def rsqrt(call: Call, x: Array) -> Array:
    return 1 / np.sqrt(x)


_CLAMPING = replace(
    _ACTIVATION,
    value_attributes=("min_val", "max_val"),
    rules=(
        Rule(
            "MaxSmallerMin",
            "max_val is at least min_val",
            lambda call: call.attributes.max_val < call.attributes.min_val,
        ),
        Rule(
            "BoundIsNaN",
            "neither min_val nor max_val is NaN",
            lambda call: np.isnan([call.attributes.min_val, call.attributes.max_val]).any(),
        ),
    ),
    zero=Zero.EITHER,
)


@operator(_CLAMPING, {I8: INT, I16: EXT_INT16, **FLOATS})
def clamp(call: Call, x: Array) -> Array:
    raised = maximum_of(call)(x, call.attributes.min_val)
    return np.minimum(raised, call.attributes.max_val)


def maximum_of(call: Call) -> np.ufunc:
    return np.fmax if call.attributes.nan_mode is NanMode.IGNORE else np.maximum


def minimum_of(call: Call) -> np.ufunc:
    return np.fmin if call.attributes.nan_mode is NanMode.IGNORE else np.minimum


@operator(_ACTIVATION, FLOATS)
def erf(call: Call, x: Array) -> Array:
    from scipy import special  # slow to import, and needed nowhere else

    return special.erf(x)


# Its table gives SIGMOID(-inf) as 0, with no sign.
@operator(
    replace(_ACTIVATION, bound=lambda call, x: 2 * (1 + np.abs(x)), limits=_special_results), FLOATS
)
def sigmoid(call: Call, x: Array) -> Array:
    return 1 / (1 + np.exp(-x))
