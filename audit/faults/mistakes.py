"""Pieces of arithmetic and indexing that the faults of several families share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.record import rounded


def through_fp32(integers: Array) -> Array:
    return rounded(F32, np.asarray(integers, np.float64)).astype(np.int64)


def saturated(dtype: DType, values: Array) -> Array:
    return np.clip(values, dtype.min, dtype.max)


def in_bits(bits: int, values: Array) -> Array:
    """Integers wrapped into a signed register of that width."""
    half = 1 << bits - 1
    return (values + half) % (2 * half) - half


def nan_as(value: Array, values: Array) -> Array:
    return np.where(np.isnan(values), value, values)


def whole_vectors(length: int, width: int) -> int:
    """How much of an axis a loop covers if it forgets the tail after its full vectors."""
    return length - length % width if length > width else length


def zero_from(start: int, values: Array, axis: int) -> Array:
    if start >= values.shape[axis]:
        return values
    values = values.copy()
    np.moveaxis(values, axis, 0)[start:] = 0
    return values


def with_geometry(call: Call, **attributes: Any) -> Call:
    """A windowed call with other attributes, and the end padding that keeps its output's shape."""
    call = call.with_attributes(**attributes)
    pad: list[int] = []
    for window, outputs in zip(windows(call), call.output.shape[1:-1], strict=True):
        if window.transposed:
            missing = outputs - window.outputs
        else:
            missing = (outputs - 1) * window.stride - window.travel
        pad += [window.before, window.after + missing]
    return call.with_attributes(**{"out_pad" if call.attributes.out_pad else "pad": tuple(pad)})


def with_guard_bits(count: int, dtype: DType, values: Array) -> Array:
    """Values cut toward zero, `count` bits below the last place of a floating-point type."""
    step = dtype.spacing(values) / 2**count
    return np.where(np.isfinite(values), np.trunc(values / step) * step, values)


def on_bits(dtype: DType, combine: Callable[..., Array], *operands: Array) -> Array:
    """Wide values, combined as the unsigned bit patterns in which they are stored."""
    bits = np.dtype(f"u{dtype.bits // 8}")
    result = combine(*(np.asarray(dtype.store(x)).view(bits) for x in operands))
    return dtype.widen(np.asarray(result, bits).view(dtype.storage))


def only_first(count: int, values: Array) -> Array:
    """Zeros after that many values, in memory order."""
    return zero_from(count, np.ravel(values), 0).reshape(np.shape(values))


def is_subnormal(call: Call, values: Array) -> Array:
    return (values != 0) & (np.abs(values) < call.dtype.normal_min)


def ignores_nan(call: Call) -> bool:
    return call.attributes.nan_mode is NanMode.IGNORE


def is_innermost(call: Call) -> bool:
    return call.attributes.axis == call.inputs[0].rank - 1


def lowest(dtype: DType) -> float:
    return -np.inf if dtype.has_infinity else dtype.min


def by_direction(call: Call, of_maximum: Any, of_minimum: Any) -> Any:
    """The first for an operator that looks for the largest value, the second for the smallest."""
    return of_minimum if "MIN" in call.operator.name else of_maximum


def is_splat(values: Array) -> Array:
    return (values == values.flat[0]).all()
