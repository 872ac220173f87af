"""Range rules for the operators that move or combine elements."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from tosavec.operators import Call
from tosavec.operators.errors import require
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.checks.modes import product_error, relative_error
from tosavec.verify.ranges.rounding import approximated, ends_of, reach_of, unrounded
from tosavec.verify.ranges.span import Span, anything, between, if_any, opened, union
from tosavec.verify.tolerances import builtin_tolerance


def moved(call: Call, *operands: Span) -> Span:
    """For an operator that only moves data. An open condition or index takes each of its values."""
    roles = [arg.role for arg, _ in call.arguments]
    for position, (role, span) in enumerate(zip(roles, operands, strict=True)):
        if role in (Role.CONDITION, Role.INDEX) and not span.is_point:
            before, after = operands[:position], operands[position + 1 :]
            choices = (Span(value, value) for value in _choices(span))
            return reduce(union, (moved(call, *before, choice, *after) for choice in choices))
    is_moved = [role in (Role.DATA, Role.FILL) for role in roles]

    def move(part: Callable[[Span], Array]) -> Array:
        pairs = zip(operands, is_moved, strict=True)
        return call.operator.reference(call, *(part(x) if own else x.low for x, own in pairs))

    low = high = move(lambda span: span.low)
    nan = ends_only = None
    if not all(span.is_point for span in operands):
        high = move(lambda span: span.high)
    if any(span.nan is not None for span in operands):
        nan = move(lambda span: span.filled(span.nan))
    if any(span.ends_only is not None for span in operands):
        ends_only = move(lambda span: span.filled(span.ends_only))
    return between(low, high, nan, ends_only)


def _choices(span: Span) -> Iterator[Array]:
    """The highest comes first, so that a range far out of bounds is refused at once."""
    yield span.high
    value = span.low
    while np.any(value < span.high):
        yield value
        value = span.high if value.dtype == bool else np.minimum(value + 1, span.high)


def scattered(call: Call, values: Span, indices: Span, updates: Span) -> Span:
    require(indices.is_point, "no index repeats, which indices that are open may")
    return moved(call, values, indices, updates)


def rising(call: Call, x: Span, parameters: Sequence[Span]) -> tuple[Array, Array]:
    """The exact ends, for an operator whose results never fall as an input rises."""
    rest = [parameter.low for parameter in parameters]
    low = call.operator.reference(call, x.low, *rest)
    return low, low if x.is_point else call.operator.reference(call, x.high, *rest)


def extreme(call: Call, x: Span, *window: Span) -> Span:
    """For the largest or the least of some elements."""
    nan = None
    if x.nan is not None:
        dyed = np.where(x.nan, np.nan, 0)
        nan = np.isnan(rising(call, Span(dyed, dyed), window)[0])
        if call.attributes.nan_mode is NanMode.IGNORE:  # any other element may win in its place
            x = opened(call.dtype, x, x.nan & ~np.isnan(x.low))
    exact = between(*rising(call, x, window), nan)
    return unrounded(call.dtype, exact, call.operator.zero) if call.dtype.is_float else exact


def _nearest(call: Call, x: Span, geometry: Sequence[Span]) -> Span:
    """Where the specification has two readings of which input is the nearest, either."""
    span, reading = moved(call, x, *geometry), call.operator.other_reading
    if not reading or reading(call, x.low) is None:
        return span
    return union(span, x.mapped(lambda part: reading(call, part)))


def interpolated(call: Call, x: Span, *geometry: Span) -> Span:
    if call.operator.moves_data_if(call):
        return _nearest(call, x, geometry)
    exact = between(*rising(call, x, geometry))
    if not call.dtype.is_float:
        return exact
    tolerance, largest = builtin_tolerance(call.operator), x.magnitude.max()
    if x.nan is not None or not np.isfinite(largest):  # the bound is not finite
        return anything(call.output)
    error = relative_error(call.dtype, largest, tolerance.scale, tolerance.ulp_bound)
    return approximated(call.dtype, exact, ends_of(exact) - error, call.operator.zero)


def index_of_largest(call: Call, x: Span) -> Span:
    """An element can win if it can pass all before it, and match all after it."""
    largest = np.finfo(float).max
    low, high = (np.moveaxis(end, call.attributes.axis, 0) for end in (x.low, x.high))
    if x.nan is not None:  # a NaN counts as beyond one of the infinities
        nan = np.moveaxis(x.nan, call.attributes.axis, 0)
        low, high = low.clip(-largest, largest), high.clip(-largest, largest)
        if call.attributes.nan_mode is NanMode.IGNORE:
            low, high = np.where(nan, -np.inf, low), np.fmax(high, -np.inf)
        else:
            low, high = np.fmin(low, np.inf), np.where(nan, np.inf, high)
    best_yet = np.maximum.accumulate(low)
    can_win = high >= best_yet[-1]
    can_win[1:] &= high[1:] > best_yet[:-1]
    first, last = can_win.argmax(0), len(can_win) - 1 - can_win[::-1].argmax(0)
    return between(first, last, ends_only=can_win.sum(0) == 2)


def index_of_smallest(call: Call, x: Span) -> Span:
    mirror = np.negative if call.dtype.is_float else np.invert
    return index_of_largest(call, Span(mirror(x.high), mirror(x.low), x.nan))


def of_shapes(call: Call, *operands: Span) -> tuple[Span, ...]:
    """A shape never depends on the values of a tensor."""
    values = call.operator.reference(call, *(operand.low for operand in operands))
    return tuple(Span(values, values) for _ in call.outputs)


def product(call: Call, x: Span) -> Span:
    """The factors may come in any order, so a partial product may overflow or be flushed."""
    dtype, axis = call.dtype, call.attributes.axis

    def total(factors: Array) -> Array:
        return call.operator.reference(call, factors)

    def anywhere(mask: Array) -> Array:
        return mask.any(axis, keepdims=True)

    largest, smallest = x.magnitude, np.maximum(np.maximum(x.low, -x.high), 0)
    least, most = total(smallest), total(largest)
    is_nan = anywhere(np.isnan(x.low)) | (anywhere(largest == 0) & anywhere(smallest == np.inf))
    growth = 1 + product_error(dtype, 1.0, x.low.shape[axis])
    peak = total(np.maximum(largest, 1)) * growth
    may_vanish = total(np.minimum(smallest, 1)) < dtype.normal_min * growth
    may_overflow = peak > dtype.max
    least = np.where(may_vanish, np.where(least == np.inf, least, 0), least)
    most = np.where(may_vanish, most + dtype.normal_min * peak, most)
    most = np.where(anywhere(largest == 0), 0, np.where(may_overflow, np.inf, most))

    sign = total(np.sign(x.low) * (np.sign(x.low) == np.sign(x.high)))
    low = np.where(is_nan, np.nan, np.where(sign > 0, least, -most))
    high = np.where(is_nan, np.nan, np.where(sign < 0, -least, most))
    nan = anywhere(x.filled(x.nan)) | (may_vanish & may_overflow)
    exact = Span(low, high, if_any(nan))
    ends = ends_of(exact)
    reach = reach_of(ends, product_error(dtype, ends, x.low.shape[axis]))
    has_no_bound = np.isinf(total(largest)) | (anywhere(np.isinf(largest)) & ~is_nan)
    return opened(dtype, approximated(dtype, exact, reach, call.operator.zero), has_no_bound)
