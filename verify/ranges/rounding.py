"""From the exact results of an operator to all that the edge after it may carry.

An edge may be kept wide, or be rounded and flushed at any later point. So each span holds both
the wide values and what they become, and an operator need not round or flush what it reads.

Here the two ends are one array, the low end and the negated high one, so that both move down.
"""

from functools import cache

import numpy as np

from tosavec.operators.record import Zero
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.ranges.span import Span, between, either, if_any, opened


def ends_of(span: Span) -> Array:
    return np.array((span.low, -span.high))


def reach_of(ends: Array, error: Array) -> Array:
    """Each end has its own error. One larger than its value may reach past the other end."""
    return np.fmin(np.fmin(ends - error, (-ends - error)[::-1]), ends)


def given(dtype: DType, stored: Array) -> Span:
    """An input or a constant."""
    values = dtype.widen(stored)
    if not dtype.is_float:
        return Span(values, values)
    span = Span(values, values, if_any(np.isnan(values)))
    if dtype.may_flush and np.count_nonzero(values[np.abs(values) < dtype.normal_min]):
        return unrounded(dtype, span, Zero.KEPT)
    return span


def rounded_to(dtype: DType, stored: Array) -> Span:
    """Every wide value that rounding, in any direction, and flushing can make that one."""
    span = given(dtype, stored)
    if not dtype.is_float:
        return span
    if dtype.is_block_scaled:  # each element may have been rounded under its scale
        element, scales = dtype.element, DType.FP8UE8M0.widen(stored["scale"])
        step = element.spacing(element.widen(stored["element"])) * scales
        return opened(dtype, Span(span.low - step, span.high + step), ~np.isfinite(span.low))
    if not dtype.is_signed:  # a scale is chosen, and not rounded
        return span
    ends = np.minimum(ends_of(span), dtype.max)
    step = np.where((ends == 0) & dtype.may_flush, dtype.normal_min, dtype.spacing(ends))
    nan = span.filled(span.nan)
    ends = np.where(nan, np.nan, ends - step)
    if not dtype.has_infinity:  # its NaN may be an overflow
        ends = np.where(nan, -np.inf, ends)
    return between(ends[0], -ends[1], span.nan)


def unrounded(dtype: DType, exact: Span, zero: Zero) -> Span:
    """For an operator that only chooses among values, or changes their sign."""
    return _finished(dtype, exact, ends_of(exact), zero)


def rounded(
    dtype: DType, exact: Span, zero: Zero, tabled: Array | None = None, may_truncate: bool = False
) -> Span:
    """The exact results, and those rounded to nearest: to the type, to a wider one, or both.

    A result that the type holds stays as it is.
    """
    ends = ends_of(exact)
    step = dtype.spacing(ends)
    steps = ends / step
    below, wider = np.floor(steps), steps - _wider_rounding(dtype)
    nearest = np.minimum(wider, np.rint(wider))
    if may_truncate:
        nearest = np.where(steps > 0, below, nearest)
    result, nan = np.maximum(below, nearest) * step, None
    # The half ulp of a value just short of the largest reaches past it, but a cast's may not.
    safe = dtype.max if may_truncate else dtype.max - _last_half_ulp(dtype)
    if np.count_nonzero(np.abs(ends) > safe):
        is_largest = (ends == -dtype.max) & (ends[::-1] == dtype.max)
        result, nan = _overflowed(dtype, result, (ends < -safe) & ~is_largest)
    return _finished(dtype, exact, result, zero, tabled, nan)


def approximated(
    dtype: DType, exact: Span, reach: Array, zero: Zero, tabled: Array | None = None
) -> Span:
    """The exact results, the type's values out to `reach`, and all that rounds to one of those.

    `reach` has both ends. Where `tabled` is set, the result is exact.
    """
    ends, step = ends_of(exact), dtype.spacing(np.nextafter(reach, -np.inf))  # the gap below
    result, nan = np.minimum((np.ceil(reach / step) - 0.5) * step, ends), None
    if tabled is not None:
        result, reach = np.where(tabled, ends, result), np.where(tabled, ends, reach)
    if np.count_nonzero(np.abs(reach) > dtype.max):
        result, nan = _overflowed(dtype, result, reach < -dtype.max)
    return _finished(dtype, exact, result, zero, tabled, nan)


@cache
def _wider_rounding(dtype: DType) -> float:
    """A little more than rounding to the next wider type moves a value, in this type's ulps."""
    wider_bits = {8: DType.BF16.fraction_bits, 16: DType.FP32.fraction_bits, 32: 50}[dtype.bits]
    return 0.51 * 2.0 ** (dtype.fraction_bits - wider_bits)


@cache
def _last_half_ulp(dtype: DType) -> float:
    return float(dtype.spacing(np.array(dtype.max))) / 2


def _overflowed(dtype: DType, ends: Array, overflows: Array) -> tuple[Array, Array | None]:
    """A finite value past the largest may be any that rounds to infinity, or to fp8e4m3's NaN."""
    ends = np.where(ends < np.inf, np.minimum(ends, dtype.max + _last_half_ulp(dtype)), ends)
    if dtype.has_infinity:
        return np.where(overflows, -np.inf, ends), None
    return ends, overflows.any(0)


def _finished(
    dtype: DType,
    exact: Span,
    ends: Array,
    zero: Zero,
    tabled: Array | None = None,
    nan: Array | None = None,
) -> Span:
    """Adds the zeros: the other sign where the operator leaves it open, and flushed values."""
    ends_only = exact.ends_only
    if ends_only is not None:
        ends_only = ends_only & (ends == ends_of(exact)).all(0)
    is_small = np.abs(ends) <= dtype.normal_min
    if np.count_nonzero(is_small):
        is_zero = ends == 0
        if zero is not Zero.KEPT:
            is_signed = zero is Zero.TABLE and tabled is not None
            ends = np.where(is_zero & ~np.asarray(tabled) if is_signed else is_zero, -0.0, ends)
        if dtype.may_flush and np.count_nonzero(is_small) > np.count_nonzero(is_zero):
            is_single = ends[0] == -ends[1]
            is_subnormal = is_small & ~is_zero & ~(is_single & (np.abs(ends) == dtype.normal_min))
            if ends_only is not None:
                ends_only = ends_only & (is_zero.any(0) | ~is_subnormal.any(0))
            ends_only = either(ends_only, is_single & is_subnormal[0])
            ends = np.where(is_subnormal & (ends > 0), -0.0 if zero is Zero.EITHER else 0.0, ends)
    return between(ends[0], -ends[1], either(exact.nan, nan), ends_only)
