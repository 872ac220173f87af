"""Range rules for the operators that work element by element.

Each runs the operator's own reference on the few operand values where its extremes can lie.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tosavec.operators import Call, Unpredictable
from tosavec.operators.record import Trend, Zero
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import RoundingMode
from tosavec.schemas.suite.compliance import Mode
from tosavec.verify.checks.modes import abs_error, inexact_ends
from tosavec.verify.ranges.rounding import approximated, ends_of, reach_of, rounded, unrounded
from tosavec.verify.ranges.span import Span, between, either, hull, if_any, only_ends, opened
from tosavec.verify.tolerances import abs_error_info, builtin_tolerance, tolerance_for

_MOST_TRIED = 16
"""Of the integers in one element's range, for an operator that follows no order."""


def monotonic(call: Call, *operands: Span) -> Span:
    """For an operator that only rises or only falls with each operand, the others held."""
    return _through(call, operands, _ends)


def turning_at_zero(call: Call, *operands: Span) -> Span:
    """For one that is monotonic on each side of zero."""
    return _through(call, operands, _ends_and_zeros)


def unordered(call: Call, *operands: Span) -> Span:
    """For an integer operator whose results follow no order: each value is tried."""
    result = _through(call, operands, _each_integer)
    is_untried = np.zeros(call.output.shape, bool)
    for position in call.data_positions:
        is_untried |= _steps(operands[position]) >= _MOST_TRIED
    return replace(opened(call.output.dtype, result, is_untried), undefined=result.undefined)


def wave(peak: float) -> Callable[[Call, Span], Span]:
    """For a sine that is 1 at `peak`."""

    def rule(call: Call, x: Span) -> Span:
        exact = hull(call.operator.reference(call, np.array(_ends(x))))
        turns = (np.array((x.low, x.high)) - peak) / (2 * np.pi)
        peaks, troughs = np.floor(turns), np.floor(turns + 0.5)
        low = np.where(troughs[0] < troughs[1], -1.0, exact.low)
        high = np.where(peaks[0] < peaks[1], 1.0, exact.high)
        return _with_error(call, Span(low, high, exact.nan), [x], [])

    return rule


def equality(call: Call, a: Span, b: Span) -> Span:
    overlap = (a.low <= b.high) & (b.low <= a.high)
    is_certain = (a.low == b.high) & (b.low == a.high) & ~a.filled(a.nan) & ~b.filled(b.nan)
    return _as_integers(DType.BOOL, Span(is_certain, overlap))


def _ends(span: Span) -> list[Array]:
    values = [span.low] if span.is_point else [span.low, span.high]
    if span.nan is not None:
        values.append(np.where(span.nan, np.nan, span.low))
    return values


def _ends_and_zeros(span: Span) -> list[Array]:
    """An integer has -1 in the place of -0: read as unsigned, it is the largest."""
    values = _ends(span)
    if span.is_point or span.low.dtype.kind == "b":
        return values
    crosses = np.signbit(span.low) > np.signbit(span.high)
    if span.ends_only is not None:
        crosses = crosses & (~span.ends_only | (span.low == 0) | (span.high == 0))
    if np.count_nonzero(crosses):
        zeros = (-0.0, 0.0) if span.low.dtype.kind == "f" else (-1, 0)
        values += [np.where(crosses, zero, span.low) for zero in zeros]
    return values


def _steps(span: Span) -> Array:
    """From its low end to its high one. Only uint64 holds that for every range of an int64."""
    return np.asarray(span.high - span.low).view(np.uint64)


def wrapping(call: Call, *operands: Span) -> Span:
    """For int64 results that wrap: no wider type shows where, so only points are followed."""
    exact = call.operator.reference(call, *(operand.low for operand in operands))
    is_open = np.zeros(call.output.shape, bool)
    for operand in operands[:2]:
        is_open |= operand.low != operand.high
    return opened(call.output.dtype, Span(exact, exact), is_open)


def _each_integer(span: Span) -> list[Array]:
    steps = _steps(span).clip(max=_MOST_TRIED).astype(np.int64)
    count = min(int(steps.max()) + 1, _MOST_TRIED)
    return [span.low + np.minimum(step, steps) for step in range(count - 1)] + [span.high]


def _through(call: Call, operands: Sequence[Span], tried: Callable[[Span], list[Array]]) -> Span:
    """Runs the operator on every combination of the values to try, each operand on its own axis."""
    dtype, shape, data = call.output.dtype, call.output.shape, call.data_positions
    values, has_zeros = [operand.low for operand in operands], False
    for axis, position in enumerate(data):
        stack = np.array(tried(operands[position]))
        has_zeros |= len(stack) > 3
        axes = [len(stack) if other == axis else 1 for other in range(len(data))]
        values[position] = stack.reshape(*axes, *stack.shape[1:])
    results, is_undefined, undefined = _defined_results(call, values)
    is_inexact = call.attributes.rounding_mode is RoundingMode.INEXACT_ROUND
    if is_inexact:
        assert call.operator.bound
        results = inexact_ends(call, call.operator.bound(call, *values), values[-1])
    if dtype.is_float and call.operator.trend is Trend.SUM:
        results = _around_exact_sums(call, results, *values)
    results = results.reshape(-1, *shape)
    exact = hull(results)
    if not is_inexact and (has_zeros or any(x.ends_only is not None for x in operands)):
        exact.ends_only = only_ends(results, exact)
        for position in data:
            exact.ends_only = exact.ends_only & operands[position].is_discrete
    span = (
        _with_error(call, exact, operands, values) if dtype.is_float else _as_integers(dtype, exact)
    )
    if not undefined:
        return span
    span = opened(dtype, span, is_undefined.reshape(-1, *shape).any(0))
    return replace(span, undefined=undefined)


def _around_exact_sums(call: Call, sums: Array, a: Array, b: Array) -> Array:
    """Where fp64 has rounded a sum, adds its neighbour on the other side of the exact one."""
    addend, taken = call.operator.reference(call, np.zeros(()), b), sums - a
    lost = (a - (sums - taken)) + (addend - taken)
    is_rounded = np.abs(lost) > 0  # not where it is NaN
    if not np.count_nonzero(is_rounded):
        return sums
    return np.array([sums, np.where(is_rounded, np.nextafter(sums, lost * np.inf), sums)])


def _defined_results(call: Call, values: list[Array]) -> tuple[Array, Array, str]:
    """The results, where they break a REQUIRE, and which. There the operands become 1."""
    operator, is_undefined, text = call.operator, np.False_, ""
    while True:
        try:
            if operator.domain:
                operator.domain(call, *values)
            return operator.reference(call, *values), is_undefined, text
        except Unpredictable as error:
            shape = np.broadcast_shapes(*(values[at].shape for at in call.data_positions))
            breaks = ~np.broadcast_to(error.holds, shape)
            if not (breaks & ~is_undefined).any():
                raise
            is_undefined, text = is_undefined | breaks, text or str(error)
            for position in call.data_positions:
                values[position] = np.where(breaks, 1, values[position])


def _as_integers(dtype: DType, exact: Span) -> Span:
    """Integers wrap. A range that wraps in its middle covers the whole type."""
    if dtype is DType.BOOL:
        return between(exact.low, exact.high, ends_only=exact.low != exact.high)
    low, high = dtype.held(exact.low), dtype.held(exact.high)
    width = exact.high - exact.low
    span = Span(low, high, ends_only=exact.ends_only)
    # The width of an int64 range may itself wrap.
    span = opened(dtype, span, (high - low != width) | ((width < 0) & (dtype.bits < 64)))
    return between(span.low, span.high, ends_only=span.filled(span.ends_only) | (width == 1))


def _with_error(call: Call, exact: Span, operands: Sequence[Span], tried: list[Array]) -> Span:
    """Widens the exact results, which come from the `tried` operands, by the tolerance."""
    operator, dtype = call.operator, call.output.dtype
    tolerance = tolerance_for(call)
    zero = operator.zero if call.dtype.is_float else Zero.EITHER
    if tolerance.mode is Mode.EXACT:
        return unrounded(dtype, exact, zero)
    if tolerance.ulp_lower:
        return rounded(dtype, exact, zero, may_truncate=call.dtype.is_float)
    tabled = _tabled(call, operands)
    if tolerance.mode is Mode.ULP and tolerance.ulp <= 0.5:
        return rounded(dtype, exact, zero, tabled)
    ends = ends_of(exact)
    if tolerance.mode is Mode.ULP:
        # A value a little further in may lie in the next binade, and so reach further out.
        size = np.abs(ends)
        size = np.minimum(size * (1 + tolerance.ulp * 2.0**-dtype.fraction_bits), size.max(0))
        tabled = either(tabled, if_any(size[0] + size[1] == 0))  # zero has no ulp
        return approximated(dtype, exact, ends - tolerance.ulp * dtype.spacing(size), zero, tabled)
    if tolerance.mode is Mode.ABS_ERROR:
        error, has_no_bound = _absolute_error(call, ends, operands[0])
    else:
        error = _power_error(call, *tried)
        has_no_bound = ~np.isfinite(error)
    span = approximated(dtype, exact, reach_of(ends, error), zero, tabled)
    return opened(dtype, span, has_no_bound if tabled is None else has_no_bound & ~tabled)


def _absolute_error(call: Call, ends: Array, x: Span) -> tuple[Array, Array]:
    """The error at each end; and where a finite operand's result, so its bound, overflows fp64."""
    operator, dtype = call.operator, call.dtype
    assert operator.bound
    size = np.minimum(x.magnitude, dtype.max)  # every such bound grows with it
    info = abs_error_info(builtin_tolerance(operator), dtype)
    overflows = ends[1] == -np.inf
    if np.count_nonzero(overflows):
        overflows = overflows & (operator.reference(call, size) == np.inf)
    return abs_error(dtype, info, ends, operator.bound(call, size)), overflows


def _power_error(call: Call, base: Array, exponent: Array) -> Array:
    """The largest of the bounds at the corners. The bound has no value at a base of zero."""
    assert call.operator.bound
    errors = call.operator.bound(call, np.maximum(base, call.dtype.subnormal_min), exponent)
    return np.fmax.reduce(errors.reshape(-1, *call.output.shape))


def _tabled(call: Call, operands: Sequence[Span]) -> Array | None:
    """Where the operator's table gives the one result of all the allowed operands."""
    if not call.operator.limits:
        return None
    at_low = call.operator.limits(call, *(operand.low for operand in operands))
    if at_low is None:
        return None
    tabled = at_low[0] == at_low[1]
    if len(operands) == 1:
        return if_any(tabled & (operands[0].low == operands[0].high))
    at_high = call.operator.limits(call, *(operand.high for operand in operands))
    return if_any(tabled & (at_high[0] == at_high[1]) & (at_low[0] == at_high[0]))
