"""Range rules for the dot products. Each finds the exact sums, and adds the operator's bound."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from tosavec.operators import Call
from tosavec.operators.record import Reference
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.checks.modes import dot_unit
from tosavec.verify.ranges.rounding import approximated, ends_of
from tosavec.verify.ranges.span import Span, between, either, opened
from tosavec.verify.ranges.tensor import rising
from tosavec.verify.tolerances import abs_limit, infinite_sums_count, is_direct

_Sums = Callable[[Call, Sequence[Span]], list[tuple[Array, Array]]]
"""From finite operands to the lowest and highest exact sums of each output."""


def summed(call: Call, *operands: Span) -> tuple[Span, ...]:
    """For a sum with fixed, positive weights."""
    return _dot_product(call, operands, lambda call, spans: [rising(call, spans[0], spans[1:])])


def contracted(call: Call, *operands: Span) -> tuple[Span, ...]:
    """For the sums of products of two operands, with or without a bias."""
    return _dot_product(call, operands, _contraction)


def transformed(call: Call, *operands: Span) -> tuple[Span, ...]:
    """For a sum weighted by sines, whose local bound is the sum with the weights' magnitudes."""
    return _dot_product(call, operands, _transform)


def _centred(span: Span) -> tuple[Array, Array]:
    """The middle, and how far the ends lie from it."""
    if span.is_point:
        return span.low, np.zeros_like(span.low)
    total = span.low + span.high
    middle = total / 2 if total.dtype.kind == "f" else total // 2
    return middle, span.high - middle


def _contraction(call: Call, operands: Sequence[Span]) -> list[tuple[Array, Array]]:
    reference = call.operator.reference
    middles, radii = zip(*map(_centred, operands), strict=True)
    centre = reference(call, *middles)
    # The zero points come last. Their radii are zeros, and so stand in for them.
    x, weight = np.abs(middles[0] - middles[-2]), np.abs(middles[1] - middles[-1])
    radius = 0
    if not all(operand.is_point for operand in (operands[0], *operands[2:])):
        radius = reference(call, radii[0], weight + radii[1], *radii[2:])
    if not operands[1].is_point:
        radius = radius + reference(call, x, radii[1], *map(np.zeros_like, radii[2:]))
    return [(centre - radius, centre + radius)]


def _transform(call: Call, operands: Sequence[Span]) -> list[tuple[Array, Array]]:
    assert call.operator.bound
    middles, radii = zip(*map(_centred, operands), strict=True)
    centres = call.operator.reference(call, *middles)
    reaches = call.operator.bound(call.with_attributes(local_bound=True), *radii)
    return [(mid - reach, mid + reach) for mid, reach in zip(centres, reaches, strict=True)]


def _each_output(function: Reference, call: Call, values: Sequence[Array]) -> tuple[Array, ...]:
    results = function(call, *values)
    return results if isinstance(results, tuple) else (results,)


def _dot_product(call: Call, operands: Sequence[Span], sums: _Sums) -> tuple[Span, ...]:
    operator, dtype = call.operator, call.output.dtype
    if not dtype.is_float:
        return tuple(between(*ends) for ends in sums(call, operands))
    assert operator.bound
    sizes = [
        x.magnitude if x.nan is None else np.where(x.nan, np.nan, x.magnitude) for x in operands
    ]
    is_finite = all(math.isfinite(size.max()) for size in sizes)
    finite = operands if is_finite else list(map(_finite_part, operands, sizes))
    spans = []
    for ends, bound in zip(
        sums(call, finite), _each_output(operator.bound, call, sizes), strict=True
    ):
        exact, error = Span(*ends), sum_error(call, bound)
        span = approximated(dtype, exact, ends_of(exact) - error, operator.zero)
        spans.append(opened(dtype, span, ~np.isfinite(error)))
    if is_finite:
        return tuple(spans)
    return tuple(map(_pinned, spans, _certain_specials(call, operands, sizes)))


def sum_error(call: Call, bound: Array) -> Array:
    """The error allowed. Infinite where a sum may overflow, even one that an average divides."""
    limit = abs_limit(call)
    error = dot_unit(call.output.dtype, bound, limit) * limit
    if len(call.data_positions) == 1 and (acc_type := call.attributes.acc_type):
        return np.where((bound + error) * call.dot_length > acc_type.max, np.inf, error)
    return error


def _finite_part(span: Span, size: Array) -> Span:
    """No sum that reads another value has a bound, so zero can take its place."""
    return between(*(np.where(np.isfinite(size), end, 0) for end in (span.low, span.high)))


def _certain_specials(call: Call, operands: Sequence[Span], sizes: Sequence[Array]) -> list[Array]:
    """For each output: the NaN or the infinity that it must be, and elsewhere zero."""
    operator = call.operator
    assert operator.bound
    has_weights = len(call.data_positions) > 1

    def reached(masks: Sequence[Array]) -> list[Array]:
        dyed = [np.where(mask, np.nan, 0) for mask in masks]
        return [np.isnan(result) for result in _each_output(operator.reference, call, dyed)]

    witnesses, doubts = [], []
    for x, size in zip(operands, sizes, strict=True):
        doubt = x.filled(x.nan) | (np.isinf(size) & (x.low != x.high))
        if has_weights:  # its sign decides what an infinite factor makes of it
            doubt = doubt | (np.sign(x.low) != np.sign(x.high))
        witnesses.append(np.where(doubt, 0, np.where(np.isinf(size), x.low, np.sign(x.low))))
        doubts.append(doubt)
    results = _each_output(operator.reference, call, witnesses)
    keeps_infinity: Array = False
    if is_direct(call) and infinite_sums_count(call):
        rest = operator.bound(call, *(np.where(np.isfinite(size), size, 0) for size in sizes))
        keeps_infinity = np.isfinite(sum_error(call, rest))
        keeps_infinity &= ~np.isnan(operator.bound(call, *sizes))
    specials = []
    nans = reached([np.isnan(x.low) for x in operands])
    for result, is_nan, is_open in zip(results, nans, reached(doubts), strict=True):
        is_certain = ~is_open & (np.isnan(result) | (np.isinf(result) & keeps_infinity))
        specials.append(np.where(is_nan, np.nan, np.where(is_certain, result, 0)))
    return specials


def _pinned(span: Span, special: Array) -> Span:
    is_special = special != 0
    low, high = (np.where(is_special, special, end) for end in (span.low, span.high))
    return between(low, high, either(span.filled(span.nan) & ~is_special, np.isnan(special)))
