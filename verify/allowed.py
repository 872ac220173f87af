"""The values that an output may take, element by element."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tosavec.operators.record import Zero
from tosavec.schemas.dtypes import Array, DType


@dataclass(frozen=True, eq=False)
class Allowed:
    """An interval around each reference value, with the specification's rules for its edges.

    The arrays are flat and wide. An interval that reaches past the type's range takes in
    infinity, and one with no limit at all takes in NaN too.
    """

    dtype: DType
    reference: Array
    low: Array
    high: Array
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
        low, high = reference - below, reference + above
        if not np.all(bounded := np.isfinite(above)):
            low, high = np.where(bounded, low, -np.inf), np.where(bounded, high, np.inf)
        return cls(dtype, reference, low, high, may_flush=dtype.may_flush)

    def within(self, low: Array | float, high: Array | float) -> Allowed:
        return replace(self, low=self.low.clip(low, high), high=self.high.clip(low, high))

    def take(self, index: Array) -> Allowed:
        arrays = ("reference", "low", "high", "unit", "tabled")
        parts = {name: whole[index] for name in arrays if (whole := vars(self)[name]) is not None}
        return replace(self, **parts)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The lowest and the highest allowed value of the output's type, zero and NaN aside."""
        if not self.dtype.is_float:
            return self.low, self.high
        low, high = (
            np.where(np.abs(end) > self.dtype.max, np.copysign(np.inf, end), end)
            for end in (self.low, self.high)
        )
        return self.dtype.round(low, np.ceil), self.dtype.round(high, np.floor)

    @property
    def nan_required(self) -> Array:
        if self.dtype.is_float and not self.dtype.has_infinity:  # NaN is its overflow
            return (
                np.isnan(self.reference)
                | (self.low > self.dtype.max)
                | (self.high < self.dtype.min)
            )
        return np.isnan(self.reference)

    @property
    def nan_allowed(self) -> Array:
        if self.dtype.is_float and not self.dtype.has_infinity:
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

    def wrong(self, got: Array) -> Array:
        """The indices of the elements that do not pass."""
        inside = (got >= self.low) & (got <= self.high)
        if not self.dtype.is_float:
            return np.flatnonzero(~inside)
        # Most values are plainly inside; only the rest needs the rules for the edges.
        signed_right = (got != 0) | (np.signbit(got) == np.signbit(self.reference))
        is_nan = np.isnan(self.reference)
        rest = np.flatnonzero(~((inside & signed_right & ~is_nan) | (is_nan & np.isnan(got))))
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

    def share(self, got: Array) -> Array:
        """How much of its bound each error takes; NaN where that has no meaning."""
        error = got - self.reference
        return error / (np.where(error > 0, self.high, self.low) - self.reference)
