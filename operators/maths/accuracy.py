"""The specification's building blocks for error bounds."""

import numpy as np
from numpy.typing import ArrayLike

from tosavec.operators.call import Call
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.spec import TOSA_1_1


def abs_error_bound(
    dtype: DType, magnitude: ArrayLike, factor: ArrayLike, least: ArrayLike = 0, divisor: float = 1
) -> Array:
    """calcAbsErrorBound: `factor` ulps of `magnitude`, and at least `least` ulps of 1.0."""
    ulp = 2.0 ** (-dtype.fraction_bits / divisor)
    # The ulp comes before the factor, as in the text: a bound that overflows allows anything.
    bound = np.maximum(np.abs(magnitude), dtype.normal_min) * ulp * factor
    bound = np.maximum(bound, np.multiply(least, ulp))
    finite = np.isfinite(factor)
    return bound if finite.all() else np.where(finite | (magnitude != 0), bound, 0)


def magnitude(call: Call, values: Array, position: int = 0) -> Array:
    """An operand of a dot product, as its bound sees it. TOSA 1.0 gives all the input's floor."""
    dtype = call.inputs[position].dtype if call.operator.version >= TOSA_1_1 else call.dtype
    # The text gives a block-scaled type no smallest normal value, but reads its values as fp32.
    return np.maximum(np.abs(values), (DType.FP32 if dtype.is_block_scaled else dtype).normal_min)


def input_magnitude(call: Call, values: Array) -> Array:
    """The same for the input, which fast algorithms may mix unless `local_bound` is set."""
    if call.attributes.local_bound:
        return magnitude(call, values)
    largest = magnitude(call, np.array([values.min(), values.max()])).max()
    return np.broadcast_to(largest, values.shape)


def pinned(where: Array, values: ArrayLike) -> tuple[Array, Array]:
    """Limits that allow only `values` where the mask is set, and anything elsewhere."""
    return np.where(where, values, -np.inf), np.where(where, values, np.inf)


def with_ordered_zeros(values: Array) -> Array:
    """Wide floats with each -0 just below +0, and above every negative number of a TOSA type."""
    return np.where((values == 0) & np.signbit(values), -np.finfo(np.float64).tiny, values)
