"""The values that an output may take, element by element."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tosavec.operators.record import Zero
from tosavec.schemas.formats.dtypes import Array, DType


@dataclass(frozen=True, eq=False)
class Allowed:
    """An interval around each reference value, with the specification's rules for its edges.

    The arrays are flat and wide. An interval that reaches past the type's range takes in
    infinity, and one with no limit at all takes in NaN too.
    """

    dtype: DType
    reference: Array
    extent: Array | tuple[Array, Array]
    """How far both ends lie from the reference; or else the two ends."""
    zero: Zero = Zero.EITHER
    may_flush: bool = False
    """Whether zero may stand for a subnormal result."""
    unit: Array | None = None
    """For a dot product: what each error is measured in; infinite where it does not count."""
    tabled: Array | None = None
    """Where the operator's table for zeros and infinities gives the result."""

    @classmethod
    def around(
        cls, dtype: DType, reference: Array, below: Array | float, above: Array | float
    ) -> Allowed:
        extent = above if below is above else _interval(reference, below, above)
        return cls(dtype, reference, extent, may_flush=dtype.may_flush)

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        if isinstance(self.extent, tuple):
            return self.extent
        return _interval(self.reference, self.extent, self.extent)

    @property
    def low(self) -> Array:
        return self.interval[0]

    @property
    def high(self) -> Array:
        return self.interval[1]

    def within(self, low: Array | float, high: Array | float) -> Allowed:
        return replace(self, extent=(self.low.clip(low, high), self.high.clip(low, high)))

    def take(self, index: Array) -> Allowed:
        arrays = ("reference", "unit", "tabled")
        parts = {name: whole[index] for name in arrays if (whole := vars(self)[name]) is not None}
        return replace(self, extent=(self.low[index], self.high[index]), **parts)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The lowest and the highest allowed value of the output's type, zero and NaN aside."""
        if not self.dtype.is_float:
            return self.low, self.high
        low, high = (
            np.where(np.abs(end) > self.dtype.largest, np.copysign(np.inf, end), end)
            for end in (self.low, self.high)
        )
        return self.dtype.round(low, np.ceil), self.dtype.round(high, np.floor)

    @property
    def nan_required(self) -> Array:
        if self.dtype.has_nan and not self.dtype.has_infinity:  # NaN is its overflow
            return (
                np.isnan(self.reference)
                | (self.low > self.dtype.max)
                | (self.high < self.dtype.min)
            )
        return np.isnan(self.reference)

    @property
    def nan_allowed(self) -> Array:
        if self.dtype.has_nan and not self.dtype.has_infinity:
            return self.nan_required | (self.high > self.dtype.max) | (self.low < self.dtype.min)
        return self.nan_required | ((self.low == -np.inf) & (self.high == np.inf))

    def zero_allowed(self, negative: Array | bool) -> Array:
        """Whether a zero of that sign passes."""
        inside = (self.low <= 0) & (self.high >= 0)
        smallest = self.dtype.normal_min
        flushed = self.may_flush & (self.low < smallest) & (self.high > -smallest)
        same_sign = np.signbit(self.reference) == negative
        either_sign = {
            Zero.EITHER: True,
            Zero.FLUSHED: inside,
            Zero.TABLE: inside if self.tabled is None else inside & ~self.tabled,
            Zero.KEPT: False,
        }[self.zero]
        return (inside | flushed) & (either_sign | same_sign) & ~self.nan_required

    def only_ends(self) -> Array:
        """Where no value between the two ends passes."""
        return np.zeros(self.reference.shape, bool)

    def wrong(self, got: Array) -> Array:
        """The indices of the elements that do not pass."""
        inside = (got >= self.low) & (got <= self.high)
        if not self.dtype.is_float:
            return np.flatnonzero(~inside)
        # Most values are plainly inside; only the rest needs the rules for the edges.
        if self.zero is not Zero.EITHER:
            inside &= (got != 0) | (np.signbit(got) == np.signbit(self.reference))
        if (is_nan := np.isnan(self.reference)).any():
            inside = (inside & ~is_nan) | (is_nan & np.isnan(got))
        rest = np.flatnonzero(~inside)
        if not rest.size:
            return rest
        edge, got = self.take(rest), got[rest]
        low, high = edge.ends
        passes = np.select(
            [np.isnan(got), edge.nan_required, got == 0],
            [edge.nan_allowed, False, edge.zero_allowed(np.signbit(got))],
            (got >= low) & (got <= high),
        )
        return rest[~passes]

    def error(self, got: Array) -> Array:
        """In float64. Between two large int64 values, a small one would be lost there."""
        error = np.subtract(got, self.reference, dtype=np.float64)
        if self.dtype.is_int and self.dtype.bits == 64:
            return np.where(np.abs(error) < 2.0**62, got - self.reference, error)
        return error

    def share(self, got: Array) -> Array:
        """How much of its bound each error takes; NaN where that has no meaning."""
        error = np.subtract(got, self.reference, dtype=np.float64)
        # The end that the error points to; np.where is slow on signs that follow no pattern.
        end = np.minimum(np.maximum(np.copysign(np.inf, error), self.low), self.high)
        return error / (end - self.reference)

    def check(self, got: Array) -> tuple[Array, float]:
        """The indices that do not pass; and if all do, the largest share of its bound taken."""
        # Nearly always every error is short of its bound, and that shows without the two ends.
        if not isinstance(self.extent, tuple) and (self.zero is Zero.EITHER or (got != 0).all()):
            share = (got - self.reference) / self.extent
            if (largest := np.abs(share, out=share).max()) < 1:
                return np.arange(0), float(largest)
        if (wrong := self.wrong(got)).size or self.low is self.high:
            return wrong, 0.0
        share = self.share(got)  # above 1 only for a flushed or overflowed result
        return wrong, float(share.max(where=(share > 0) & (share <= 1), initial=0))


class OneOfTwo(Allowed):
    """Integers that must be one end of their interval or the other."""

    def only_ends(self) -> Array:
        return self.low < self.high

    def wrong(self, got: Array) -> Array:
        return np.flatnonzero((got != self.low) & (got != self.high))

    def check(self, got: Array) -> tuple[Array, float]:
        return self.wrong(got), 0.0  # the other choice is no error


def _interval(reference: Array, below: Array | float, above: Array | float) -> tuple[Array, Array]:
    with np.errstate(all="ignore"):
        low, high = reference - below, reference + above
    if np.all(bounded := np.isfinite(above)):
        return low, high
    return np.where(bounded, low, -np.inf), np.where(bounded, high, np.inf)
