"""The bounds of the casts to and from block-scaled types."""

import numpy as np

from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.checks.allowed import Allowed


def ulp_of(dtype: DType, reference: Array) -> Array:
    """Zero and what is not finite have none, but in a fixed-point type."""
    has_ulp = np.isfinite(reference) & (np.abs(reference) >= np.finfo(np.float64).tiny)
    return dtype.spacing(reference) * (has_ulp | dtype.is_fixed_point)


def from_block_error(dtype: DType, elements: Array, scales: Array) -> Array:
    """The element's ulp in the output's type, scaled; and at least the smallest normal value."""
    values = elements * scales
    error = np.maximum(dtype.spacing(elements) * scales, dtype.normal_min)
    return np.where(np.isfinite(values) & (values != 0), error, 0)


def allowed_scales(true: Array, ulps: float) -> Allowed:
    """An ulp is one step up or down. Where the true scale is NaN, anything passes."""
    dtype, reach = DType.FP8UE8M0, 2.0 ** min(int(ulps), 255)
    ends = np.maximum(true / reach, dtype.min), np.minimum(true * reach, dtype.max)
    return _open_where(np.isnan(true), dtype, true, *ends)


def allowed_elements(dtype: DType, values: Array, is_open: Array, ulps: float) -> Allowed:
    """`values` are the exact ones under the scales that the implementation chose."""
    error = ulp_of(dtype, values) * ulps
    low, high = values - error, values + error
    if not dtype.has_nan:  # it saturates
        low, high = low.clip(dtype.min, dtype.max), high.clip(dtype.min, dtype.max)
    return _open_where(is_open, dtype, values, low, high)


def _open_where(is_open: Array, dtype: DType, reference: Array, low: Array, high: Array) -> Allowed:
    ends = np.where(is_open, -np.inf, low), np.where(is_open, np.inf, high)
    return Allowed(dtype, np.where(is_open, 1.0, reference), ends)
