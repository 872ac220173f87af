"""The values that one tensor of a graph may hold, element by element."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor


@dataclass(eq=False, slots=True)
class Span:
    """A closed interval of wide values for each element, in which -0 lies below +0.

    An element that has to be NaN has NaN for both ends. A mask is None where it is all false.
    """

    low: Array
    high: Array
    nan: Array | None = None
    """Where NaN is allowed."""
    ends_only: Array | None = None
    """Where nothing between the ends is allowed, but for the other zero beside an end of zero."""
    undefined: str = ""
    """A REQUIRE that some of the allowed operands break."""

    @property
    def is_point(self) -> bool:
        """Whether it has one value only, NaN aside."""
        return self.low is self.high

    @property
    def magnitude(self) -> Array:
        """The largest."""
        return np.abs(self.low) if self.is_point else np.maximum(-self.low, self.high)

    @property
    def is_discrete(self) -> Array:
        """Where the ends are all the numbers that it holds."""
        is_single = ~(self.low < self.high)
        return is_single if self.ends_only is None else is_single | self.ends_only

    def mapped(self, move: Callable[[Array], Array]) -> Span:
        """With its elements moved or repeated."""
        masks = (None if mask is None else move(mask) for mask in (self.nan, self.ends_only))
        return between(move(self.low), move(self.high), *masks)

    def filled(self, mask: Array | None) -> Array:
        """One of its masks as an array."""
        return np.zeros(np.shape(self.low), bool) if mask is None else mask


def between(
    low: Array, high: Array, nan: Array | None = None, ends_only: Array | None = None
) -> Span:
    """A span that knows whether it is a point, and has no empty masks."""
    if low is high or low.tobytes() == high.tobytes():
        return Span(low, low, if_any(nan))
    return Span(low, high, if_any(nan), if_any(ends_only))


def if_any(mask: Array | None) -> Array | None:
    return mask if mask is not None and np.count_nonzero(mask) else None


def either(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second


def hull(values: Array) -> Span:
    """The least span that holds all the values along the first axis."""
    if len(values) == 1:
        low = high = values[0]
    else:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if values.dtype.kind != "f":
        return Span(low, high)
    is_nan = np.isnan(values)
    if low is not high and np.count_nonzero(values) < values.size:  # fmin takes either zero
        is_negative = np.signbit(values)
        low = np.copysign(low, 0.5 - (is_negative & ~is_nan).any(0))
        high = np.copysign(high, 0.5 - (is_negative | is_nan).all(0))
    return Span(low, high, is_nan.any(0) if np.count_nonzero(is_nan) else None)


def only_ends(values: Array, span: Span) -> Array:
    """Where each of the values along the first axis is an end of the span, or NaN."""
    return ~((values > span.low) & (values < span.high)).any(0)


def union(first: Span, second: Span) -> Span:
    ends = np.array((first.low, first.high, second.low, second.high))
    whole = hull(ends)
    ends_only = first.is_discrete & second.is_discrete & only_ends(ends, whole)
    return between(whole.low, whole.high, either(first.nan, second.nan), ends_only)


def limits_of(dtype: DType) -> tuple[float, float]:
    if dtype is DType.BOOL:
        return False, True
    return (-np.inf, np.inf) if dtype.is_float else (dtype.min, dtype.max)


def anything(tensor: Tensor) -> Span:
    low, high = (np.full(tensor.shape, end) for end in limits_of(tensor.dtype))
    return Span(low, high, np.ones(tensor.shape, bool) if tensor.dtype.is_float else None)


def opened(dtype: DType, span: Span, where: Array) -> Span:
    """The span with any value of the type allowed in those elements."""
    if not np.count_nonzero(where):
        return span
    least, most = limits_of(dtype)
    nan = either(span.nan, where) if dtype.is_float else None
    ends_only = None if span.ends_only is None else span.ends_only & ~where
    return Span(np.where(where, least, span.low), np.where(where, most, span.high), nan, ends_only)
