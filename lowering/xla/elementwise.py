"""Elementwise operators and CAST in XLA."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp

from tosavec.lowering.tracing import Lowering, Target, Value
from tosavec.lowering.tracing.composites import cast_input, ignores_nan, saturating_cast
from tosavec.operators import Call

_DIRECT: dict[str, Callable[..., Any]] = {
    "ABS": lax.abs,
    "ADD": lax.add,
    "BITWISE_AND": lax.bitwise_and,
    "BITWISE_NOT": lax.bitwise_not,
    "BITWISE_OR": lax.bitwise_or,
    "BITWISE_XOR": lax.bitwise_xor,
    "CEIL": lax.ceil,
    "CLZ": lax.clz,
    "COS": lax.cos,
    "EQUAL": lax.eq,
    "ERF": lax.erf,
    "EXP": lax.exp,
    "FLOOR": lax.floor,
    "GREATER": lax.gt,
    "GREATER_EQUAL": lax.ge,
    "INTDIV": lax.div,
    "LOG": lax.log,
    "LOGICAL_AND": lax.bitwise_and,
    "LOGICAL_LEFT_SHIFT": lax.shift_left,
    "LOGICAL_NOT": lax.bitwise_not,
    "LOGICAL_OR": lax.bitwise_or,
    "LOGICAL_RIGHT_SHIFT": lax.shift_right_logical,
    "LOGICAL_XOR": lax.bitwise_xor,
    "POW": lax.pow,
    "RECIPROCAL": lax.reciprocal,
    "RSQRT": lax.rsqrt,
    "SELECT": jnp.where,
    "SIGMOID": lax.logistic,
    "SIN": lax.sin,
    "SUB": lax.sub,
    "TANH": lax.tanh,
}


def _in_nan_mode(call: Call, extreme: Any) -> Any:
    """Not jnp.fmax: that compares and selects, and so never reaches XLA's own maximum."""
    if not ignores_nan(call):
        return extreme
    return lambda a, b: extreme(jnp.where(jnp.isnan(a), b, a), jnp.where(jnp.isnan(b), a, b))


def maximum(call: Call) -> Any:
    return _in_nan_mode(call, lax.max)


def minimum(call: Call) -> Any:
    return _in_nan_mode(call, lax.min)


def _clamp(target: Target, call: Call, x: Value) -> Value:
    low, high = call.attributes.min_val, call.attributes.max_val
    if ignores_nan(call):
        x = jnp.where(jnp.isnan(x), np.array(low, x.dtype), x)
    return target.clip(x, low, high)


def _cast(target: Target, call: Call, x: Value) -> Value:
    if call.dtype.is_float and call.output.dtype.is_int:
        # A conversion alone truncates.
        whole = lax.round(x.astype(np.float32), lax.RoundingMethod.TO_NEAREST_EVEN)
        return saturating_cast(target, whole, call.output.dtype)
    return lax.convert_element_type(cast_input(call, x), call.output.dtype.storage)


OPERATORS: dict[str, Lowering] = {
    "CAST": _cast,
    "CLAMP": _clamp,
    "MAXIMUM": lambda target, call, a, b: maximum(call)(a, b),
    "MINIMUM": lambda target, call, a, b: minimum(call)(a, b),
}
OPERATORS |= dict.fromkeys(_DIRECT, lambda target, call, *xs: _DIRECT[call.operator.name](*xs))
