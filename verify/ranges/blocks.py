"""Range rules for the casts to and from block-scaled types, and for the paired operators.

The span of a block-scaled tensor is of its values: each element times its scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.operators import Call
from tosavec.operators.record import Zero
from tosavec.schemas.formats.dtypes import Array, DType, block_scales, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.ranges.rounding import approximated, ends_of, reach_of
from tosavec.verify.ranges.span import Span, between, either, hull, if_any, opened
from tosavec.verify.tolerances import tolerance_for

_SCALE = DType.FP8UE8M0


@dataclass(eq=False, slots=True, kw_only=True)
class Elements(Span):
    """Those of a paired cast, under any of its scales. The two together are far narrower."""

    scales: Span
    values: Span
    """Each element times its scale."""

    def under(self, element: DType, scales: Array) -> Span:
        """Given the scale that each element has."""
        values = self.values
        span = Span(values.low / scales, values.high / scales, values.nan)
        return opened(element, span, np.isnan(scales))


def from_blocks(call: Call, x: Span) -> Span:
    """The bound grows with the scale, which is largest where the element is the smallest."""
    dtype, ends = call.output.dtype, ends_of(x)
    growth = max(1, dtype.normal_min / call.dtype.element.subnormal_min)
    error = np.maximum(np.abs(ends) * growth * 2.0**-dtype.fraction_bits, dtype.normal_min)
    reach = reach_of(ends, np.where(np.isfinite(ends), error, 0))
    is_exact = if_any((x.magnitude == 0) | (np.isinf(x.low) & (x.low == x.high)))
    return approximated(dtype, x, reach, Zero.EITHER, is_exact)


def _scales(call: Call, x: Span) -> tuple[Array, Array, Array]:
    """For each element: the least and the largest scale allowed, and where anything is."""
    element = call.output.dtype.element
    largest = block_scales(element, np.where(x.filled(x.nan), np.nan, x.magnitude))
    least = block_scales(element, np.maximum(np.maximum(x.low, -x.high), 0))
    return np.maximum(least / 2, _SCALE.min), np.minimum(2 * largest, _SCALE.max), np.isnan(largest)


def _rounded(call: Call, x: Span, least: Array, largest: Array) -> Span:
    """The values that elements give under scales from `least` to `largest`, and the exact ones."""
    element, ends = call.output.dtype.element, ends_of(x)
    ulps = tolerance_for(call).ulp
    # A value a little further in may lie in the next binade, and so reach further out.
    relative = 0 if element.is_fixed_point else 2.0**-element.fraction_bits
    error = ulps * np.maximum(np.abs(ends) * relative, element.subnormal_min * largest)
    reach = np.where(x.magnitude == 0, -0.0, reach_of(ends, error))
    if element.is_fixed_point:  # its zero has an ulp too
        reach = ends - error
    top = element.max * least
    overflows, nan = reach < -top, None
    # Under too small a scale, an element becomes infinite, or else NaN, or else saturates.
    if element.has_infinity:
        reach = np.where(overflows, -np.inf, reach)
    elif element.has_nan:
        nan = overflows.any(0)
    else:
        reach = np.minimum(reach, top)
    return between(reach[0], -reach[1], nan)


def to_blocks(call: Call, x: Span) -> Span:
    least, largest, is_open = _scales(call, x)
    return opened(call.output.dtype, _rounded(call, x, least, largest), is_open)


def to_pair(call: Call, x: Span) -> tuple[Span, Span]:
    least, largest, is_open = _scales(call, x)
    element, values = call.output.dtype.element, _rounded(call, x, least, largest)
    ends = hull(
        np.array([end / by for end in (values.low, values.high) for by in (least, largest)])
    )
    alone = opened(element, Span(ends.low, ends.high, values.nan), is_open)
    values = opened(call.output.dtype, values, is_open)
    least, largest, is_open = (one[..., ::BLOCK_SIZE] for one in (least, largest, is_open))
    scales = opened(_SCALE, Span(least, largest), is_open)
    return Elements(alone.low, alone.high, alone.nan, scales=scales, values=values), scales


def joined_spans(call: Call, operands: Sequence[Span]) -> list[Span]:
    """The operands of the call that `joined` makes of this one, but for its zero points."""
    spans: list[Span] = []
    for (arg, _), span in zip(call.arguments, operands, strict=True):
        if arg.holds_scales:
            span = _scaled(spans.pop(), span)
        if arg.name not in call.operator.window_inputs:
            spans.append(span)
    return spans


def _scaled(elements: Span, scales: Span) -> Span:
    if isinstance(elements, Elements) and elements.scales is scales:
        return elements.values
    shape = np.shape(elements.low)
    factors = [for_each_element(end.clip(_SCALE.min, _SCALE.max), shape) for end in _ends(scales)]
    products = hull(np.array([end * factor for end in _ends(elements) for factor in factors]))
    nan = None if scales.nan is None else for_each_element(scales.nan, shape)
    return between(products.low, products.high, either(elements.nan, nan))


def _ends(span: Span) -> tuple[Array, ...]:
    return (span.low,) if span.is_point else (span.low, span.high)
