"""What a graph's outputs may be, and whether that is narrow enough to mean anything."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tosavec.operators.execution.evaluator import trace
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.graph import Graph, RoundingMode, Tensor
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.ranges.blocks import Elements
from tosavec.verify.ranges.rounding import given
from tosavec.verify.ranges.span import Span
from tosavec.verify.ranges.walk import spans_of

WIDE = 0.25
"""An element is wide if its range is more than this share of its size, or of the usual size."""
MOST_WIDE = 0.5
"""An output is undecided if more than this share of its elements is wide."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Carried(Allowed):
    """A span as the allowed values of an output. Its interval already has every special value."""

    nan: Array
    ends_only: Array

    @classmethod
    def of(cls, dtype: DType, reference: Array, span: Span) -> Carried:
        low = np.ravel(span.low)
        high = low if span.is_point else np.ravel(span.high)
        nan, ends_only = (np.ravel(span.filled(mask)) for mask in (span.nan, span.ends_only))
        return cls(dtype, dtype.widen(reference.ravel()), (low, high), nan=nan, ends_only=ends_only)

    def only_ends(self) -> Array:
        return self.ends_only & (self.low < self.high)

    def take(self, index: Array) -> Carried:
        return replace(
            self,
            reference=self.reference[index],
            extent=(self.low[index], self.high[index]),
            nan=self.nan[index],
            ends_only=self.ends_only[index],
        )

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        dtype, (low, high) = self.dtype, self.interval
        if not dtype.is_float:
            return low, high
        # Of a value and its flushed zero, the zero is told apart.
        low = np.where(self.ends_only & (low == 0), high, low)
        high = np.where(self.ends_only & (high == 0), low, high)
        low = np.where(low > -np.inf, np.maximum(low, dtype.min), low)
        high = np.where(high < np.inf, np.minimum(high, dtype.max), high)
        return dtype.round(low, np.ceil), dtype.round(high, np.floor)

    @property
    def nan_required(self) -> Array:
        if self.dtype.has_nan and not self.dtype.has_infinity:
            return ~((self.low <= self.dtype.max) & (self.high >= self.dtype.min))
        return np.isnan(self.low)

    @property
    def nan_allowed(self) -> Array:
        return self.nan

    def zero_allowed(self, negative: Array | bool) -> Array:
        low, high = self.interval
        has_zero = (low <= 0) & (high >= 0) & (~self.ends_only | (low == 0) | (high == 0))
        if not self.dtype.is_float:
            return has_zero
        return has_zero & np.where(negative, np.signbit(low), ~np.signbit(high))

    def wrong(self, got: Array) -> Array:
        low, high = self.interval
        passes = (got >= low) & (got <= high)
        if np.count_nonzero(self.ends_only):
            passes &= ~self.ends_only | (got == low) | (got == high)
        if self.dtype.is_float:
            if np.count_nonzero(got) < got.size:
                passes = np.where(got == 0, self.zero_allowed(np.signbit(got)), passes)
            passes |= self.nan & np.isnan(got)
        return np.flatnonzero(~passes)


@dataclass(frozen=True, eq=False)
class Output:
    tensor: Tensor
    reference: Array
    """As stored: what correctly rounded operators give."""
    allowed: Carried
    undefined: str
    """What the allowed values of the graph reach that has no defined result."""
    pair: tuple[Elements, Output] | None = None
    """For the elements of a paired cast whose scales are an output too: their span, and that."""

    def under(self, stored_scales: Array) -> Output:
        """Those elements, given the scales that an implementation chose."""
        assert self.pair
        (elements, scales), dtype = self.pair, self.tensor.dtype
        chosen, true = (
            for_each_element(scales.tensor.dtype.widen(stored), self.tensor.shape)
            for stored in (stored_scales, scales.reference)
        )
        with np.errstate(all="ignore"):
            reference = dtype.store(dtype.widen(self.reference) * true / chosen)
            allowed = Carried.of(dtype, reference, elements.under(dtype, chosen))
        return replace(self, reference=reference, allowed=allowed)

    def bluntness(self, may_be_uniform: bool = True) -> str:
        """Why a result that is all allowed says too little, if it does."""
        with np.errstate(all="ignore"):
            if self.undefined:
                return f"{self.undefined}; {self._width()}"
            if np.count_nonzero(self._is_wide) > MOST_WIDE * self.tensor.size:
                return self._width()
            for how, spoiled in self._spoiled():
                if self._passes(spoiled) and not (may_be_uniform and self._is_same(spoiled)):
                    width = f"; {self._width()}" if np.any(self._widths > 0) else ""
                    return f"{self.tensor.name} would also pass {how}{width}"
        return ""

    def _passes(self, values: Array) -> bool:
        low, high = self.allowed.interval
        is_outside = np.count_nonzero((values < low) | (values > high))  # the usual, quick answer
        return not is_outside and not self.allowed.wrong(values).size

    def _spoiled(self) -> Iterator[tuple[str, Array]]:
        dtype, values = self.tensor.dtype, self.allowed.reference
        yield "as zeros", np.zeros_like(values)
        if dtype is DType.BOOL:
            yield "negated", ~values
        else:
            yield "negated", -values if dtype.is_float else dtype.held(-values)
        if values.size > 1:
            yield "rolled by one", np.concatenate([values[-1:], values[:-1]])

    def _is_same(self, spoiled: Array) -> bool:
        """A change that a flush would undo is none."""
        dtype = self.tensor.dtype
        first, second = (
            dtype.widen(dtype.flush(dtype.store(x))) for x in (spoiled, self.allowed.reference)
        )
        return np.array_equal(first, second, equal_nan=True)

    @cached_property
    def _widths(self) -> Array:
        dtype, (low, high) = self.tensor.dtype, self.allowed.interval
        if not dtype.is_float:
            return np.subtract(high, low, dtype=float)
        return np.minimum(high, dtype.max) - np.maximum(low, dtype.min)

    @cached_property
    def _is_wide(self) -> Array:
        dtype = self.tensor.dtype
        sizes = np.abs(self.allowed.reference, dtype=float)
        # A step or two of a narrow type is as sharp as it can be.
        share = max(WIDE, 2.0 ** (1 - dtype.fraction_bits)) if dtype.is_float else WIDE
        is_wide = self._widths > share * np.fmin(sizes, dtype.max)
        if not np.count_nonzero(is_wide):
            return is_wide
        ordinary = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
        usual = ordinary[len(ordinary) // 2] if len(ordinary) else 1
        return is_wide & (
            self._widths > max(share * usual, dtype.normal_min if dtype.is_float else 0)
        )

    def _width(self) -> str:
        widest = int(np.argmax(np.fmax(self._widths, 0)))
        dtype, one = self.tensor.dtype, self.allowed.take(np.array([widest]))
        low, high = (dtype.show(end[0]) for end in one.ends)
        return (
            f"{np.count_nonzero(self._is_wide)} of {self.tensor.size} elements of"
            f" {self.tensor.name} have a wide range: the widest allows [{low}, {high}]"
            f" for {dtype.show(one.reference[0])}"
        )


def is_exact(graph: Graph) -> bool:
    """Whether it has only one legal result, as integers do."""
    tensors = (tensor for block in graph.blocks.values() for tensor in block.tensors.values())
    modes = (node.attributes.rounding_mode for node in graph.operations)
    return not any(t.dtype.is_float for t in tensors) and RoundingMode.INEXACT_ROUND not in modes


def outputs_of(
    graph: Graph, inputs: Mapping[str, Array], wanted: Sequence[str], seen: Collection[str] = ()
) -> list[Output]:
    """Raises as the evaluator does, for a graph whose reference has no result.

    `seen` is as for `spans_of`.
    """
    results = {name: value.array for name, value in trace(graph, inputs, wanted=wanted).items()}
    return outputs_around(results, graph, inputs, wanted, seen)


def outputs_around(
    results: Mapping[str, Array],
    graph: Graph,
    inputs: Mapping[str, Array],
    wanted: Sequence[str],
    seen: Collection[str] = (),
) -> list[Output]:
    """The same for a legal graph whose reference results are known."""
    tensors = [graph.main.tensors[name] for name in wanted]
    references = [np.asarray(results[name]) for name in wanted]
    if not is_exact(graph):
        spans, undefined = spans_of(graph, inputs, wanted, seen)
    else:
        spans = [given(t.dtype, stored) for t, stored in zip(tensors, references, strict=True)]
        undefined = ""
    outputs = [
        Output(tensor, stored, Carried.of(tensor.dtype, stored, span), undefined)
        for tensor, stored, span in zip(tensors, references, spans, strict=True)
    ]
    for at, span in enumerate(spans):
        if isinstance(span, Elements) and span.scales in spans:
            outputs[at] = replace(outputs[at], pair=(span, outputs[spans.index(span.scales)]))
    return outputs
