"""One small function for each compliance mode: from a step's reference to its allowed values."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.execution.step import Step
from tosavec.operators.families.conversion import as_read, value_range
from tosavec.operators.maths.accuracy import abs_error_bound, pinned, with_ordered_zeros
from tosavec.operators.record import Zero
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import RoundingMode
from tosavec.schemas.suite.compliance import AbsErrorInfo, Compliance, DotProductInfo, Mode
from tosavec.verify.checks.allowed import Allowed, OneOfTwo
from tosavec.verify.checks.blocks import from_block_error, ulp_of
from tosavec.verify.tolerances import builtin_tolerance, dot_product_info

T = TypeVar("T")


class Target:
    """One output of one step, as a checker sees it."""

    def __init__(self, step: Step, index: int, compliance: Compliance) -> None:
        self.step, self.index, self.compliance = step, index, compliance
        self.call = step.call
        self.dtype = step.call.outputs[index].dtype

    @property
    def reference(self) -> Array:
        exact = self.step.exact[self.index].ravel()
        return self.dtype.widen(exact) if exact.dtype == self.dtype.storage else exact

    @property
    def bound(self) -> Array:
        if not self.call.operator.bound:
            raise self.misfit()
        return self.step.bounds[self.index].ravel()

    def needs(self, info: T | None, key: str) -> T:
        if info is None:
            raise BadInput(f"compliance mode {self.compliance.mode} needs {key}")
        return info

    def misfit(self) -> BadInput:
        what = f"{self.dtype} {self.call.operator.name}"
        return BadInput(f"compliance mode {self.compliance.mode} does not apply to {what}")


def _exact(target: Target) -> Allowed:
    dtype = target.dtype
    value = dtype.held(target.step.exact[target.index].ravel())
    if target.call.operator.may_order_zeros and target.call.dtype.is_float:
        ordered = map(with_ordered_zeros, target.step.wide)
        other = np.asarray(target.call.operator.reference(target.call, *ordered))
        other = other[target.step.region].ravel()
        return OneOfTwo(dtype, value, (np.minimum(value, other), np.maximum(value, other)))
    # Where values only move, a flush shows in all of the inputs or in none.
    may_flush = dtype.may_flush and target.call.zero is not Zero.KEPT
    allowed = Allowed(dtype, value, (value, value), may_flush=may_flush)
    reading = target.call.operator.other_reading if target.call.zero is Zero.KEPT else None
    second = reading(target.call, target.step.wide[0]) if reading else None
    return allowed if second is None else _or_else(allowed, second[target.step.region].ravel())


def _or_else(exact: Allowed, other: Array) -> Allowed:
    """The other float too, and so all between. Only an interval without limits takes in NaN."""
    value = exact.reference
    if np.array_equal(other, value, equal_nan=True):
        return exact
    is_open = np.isnan(value) != np.isnan(other)
    low = np.where(is_open, -np.inf, np.minimum(value, other))
    high = np.where(is_open, np.inf, np.maximum(value, other))
    return Allowed(exact.dtype, np.where(is_open, np.fmax(value, other), value), (low, high))


def _ulp(target: Target) -> Allowed:
    info = target.needs(target.compliance.ulp_info, "ulp_info")
    reference = target.reference
    ulp = ulp_of(target.dtype, reference)
    if not info.ulp_lower:
        bound = ulp * info.ulp
        return Allowed.around(target.dtype, reference, bound, bound)
    outward, inward, negative = ulp * info.ulp, ulp * info.ulp_lower, reference < 0
    below, above = np.where(negative, outward, inward), np.where(negative, inward, outward)
    return Allowed.around(target.dtype, reference, below, above)


def abs_error(dtype: DType, info: AbsErrorInfo, reference: Array, bound: Array) -> Array:
    """`bound` is what the operator's record gives."""
    magnitude, factor = (
        (bound, info.base_bound)
        if info.bound_as_magnitude
        else (reference, info.base_bound + bound)
    )
    error = abs_error_bound(dtype, magnitude, factor, info.lower_bound, info.normal_divisor)
    return np.maximum(error, info.max_compare)


def _abs_error(target: Target) -> Allowed:
    info, reference = target.compliance.abs_error_info or AbsErrorInfo(), target.reference
    bound = abs_error(target.dtype, info, reference, target.bound)
    return Allowed.around(target.dtype, reference, bound, bound)


def _precomputed(target: Target) -> Allowed:
    return Allowed.around(target.dtype, target.reference, target.bound, target.bound)


def relative_error(dtype: DType, largest: float, scale: float, ulps: float) -> float:
    return max(largest * scale, float(abs_error_bound(dtype, largest, ulps)))


def _relative(target: Target) -> Allowed:
    given = target.compliance.max_relative_info or target.compliance.relative_info
    info = target.needs(given, "max_relative_info")
    bound = relative_error(target.dtype, info.max, info.scale, info.ulp_bound or 0)
    return Allowed.around(target.dtype, target.reference, bound, bound)


def product_error(dtype: DType, reference: Array, factors: int) -> Array:
    growth = np.power(1 + 2.0 ** (-dtype.fraction_bits - 1), factors) - 1
    return np.maximum(np.abs(reference), dtype.normal_min) * growth


def _reduce_product(target: Target) -> Allowed:
    n = target.needs(target.compliance.reduce_product_info, "reduce_product_info").n
    bound = product_error(target.dtype, target.reference, n)
    return Allowed.around(target.dtype, target.reference, bound, bound)


def dot_unit(dtype: DType, magnitudes: Array, limit: float) -> Array:
    """What a sum's error is measured in. One that could overflow within `limit` has no bound."""
    half_ulp = 2.0 ** (-1 - dtype.fraction_bits)
    unit, growth = np.maximum(magnitudes * half_ulp, dtype.normal_min), 1 + limit * half_ulp
    if not magnitudes.max() * growth <= dtype.max:
        unit[~np.isfinite(dtype.round(magnitudes * growth))] = np.inf
    return unit


def _dot_product(target: Target, info: DotProductInfo | None = None) -> Allowed:
    info = info or target.needs(target.compliance.dot_product_info, "dot_product_info")
    dtype, magnitudes = target.dtype, target.bound
    if not target.call.operator.dot:
        raise target.misfit()
    limit = _abs_bound(info)
    unit = dot_unit(dtype, magnitudes, limit)
    bound = unit * limit
    allowed = Allowed(dtype, target.reference, bound, unit=unit)
    largest_error = bound.max()
    if (
        magnitudes.max() + largest_error <= dtype.max / 2
        or np.abs(allowed.reference).max() + largest_error <= dtype.max
    ):
        return allowed
    largest = np.where(np.isfinite(unit), dtype.max, np.inf)
    return allowed.within(-largest, largest)


def _abs_bound(info: DotProductInfo) -> float:
    return 2 * info.ksb if info.abs_bound is None else info.abs_bound


def _fp_special(target: Target) -> Allowed:
    """The dot product's absolute bound, and an infinite result must be that infinity."""
    if not target.call.operator.dot:
        raise target.misfit()
    info = dot_product_info(target.call, builtin_tolerance(target.call.operator))
    allowed, reference = _dot_product(target, info), target.reference
    return allowed.within(*pinned(np.isinf(reference) & ~np.isnan(target.bound), reference))


def _from_block(target: Target) -> Allowed:
    in_t, stored = target.call.dtype, target.step.operands[0].ravel()
    if not (in_t.is_block_scaled and target.call.operator.elementwise):
        raise target.misfit()
    elements, scales = in_t.element.widen(stored["element"]), DType.FP8UE8M0.widen(stored["scale"])
    bound = from_block_error(target.dtype, elements, scales)
    return Allowed.around(target.dtype, target.reference, bound, bound)


def inexact_ends(call: Call, real: Array, output_zp: Array) -> Array:
    """The lowest and the highest result of INEXACT_ROUND, for the real number that it rounds."""
    dtype, is_unsigned = call.output.dtype, call.attributes.output_unsigned
    shifted = real + as_read(dtype, is_unsigned, output_zp)
    bound = 0.5 + (3 * np.abs(real) + np.abs(shifted)) * 2.0 ** (-DType.FP32.fraction_bits - 1)
    ends = np.ceil(shifted - bound), np.floor(shifted + bound)
    return np.clip(ends, *value_range(dtype, is_unsigned)).astype(np.int64)


def _rescale_inexact(target: Target) -> Allowed:
    if target.call.attributes.rounding_mode is not RoundingMode.INEXACT_ROUND:
        raise target.misfit()
    low, high = inexact_ends(target.call, target.bound, target.step.wide[-1])
    return Allowed(target.dtype, target.reference, (low, high))


_CHECKERS: dict[Mode, Callable[[Target], Allowed]] = {
    Mode.EXACT: _exact,
    Mode.ULP: _ulp,
    Mode.ABS_ERROR: _abs_error,
    Mode.PRECOMPUTED: _precomputed,
    Mode.RELATIVE: _relative,
    Mode.REDUCE_PRODUCT: _reduce_product,
    Mode.DOT_PRODUCT: _dot_product,
    Mode.FP_SPECIAL: _fp_special,
    Mode.FROM_BLOCK: _from_block,
    Mode.RESCALE_INEXACT: _rescale_inexact,
}


def allowed_values(step: Step, index: int, compliance: Compliance) -> Allowed:
    """What output `index` of the step may be. RESCALE_INEXACT's unsigned values stay unsigned."""
    target, mode = Target(step, index, compliance), compliance.kind
    if mode is not Mode.EXACT and target.dtype.is_float == (mode is Mode.RESCALE_INEXACT):
        raise target.misfit()
    allowed = _CHECKERS[mode](target)
    if not target.dtype.is_float:
        return allowed
    operator = step.call.operator
    if operator.limits and (limits := step.apply(operator.limits)):
        low, high = map(np.ravel, limits)
        allowed = replace(allowed.within(low, high), tabled=low == high)
    # An integer has no signed zero to keep.
    zero = step.call.zero if step.call.dtype.is_float else Zero.EITHER
    return allowed if zero is allowed.zero else replace(allowed, zero=zero)
