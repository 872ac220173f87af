"""Faults in the adaptive pools."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import (
    ignores_nan,
    in_bits,
    lowest,
    nan_as,
    saturated,
    whole_vectors,
)
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, in_draft, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.families.conversion import apply_scale_32
from tosavec.operators.families.pooling import pool, reciprocal_scale, window_counts
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import right

_AVERAGE, _MAXIMUM = "AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"
_POOLS = f"{_AVERAGE} {_MAXIMUM}"


def _divided(sums: Array, counts: Array) -> Array:
    return apply_scale_32(sums, *reciprocal_scale(counts))


@in_draft
@Builder
def on_means(average: Callable[[Call, Array], Array], call: Call, *operands: Array) -> Array:
    """The step takes the integer input less its zero point, and gives the rounded means."""
    x, input_zp, output_zp = operands[:3]
    return saturated(call.dtype, average(call, x - input_zp) + output_zp)


on_means("adaptive_average_sums_bytes_in_int16", Kind.ACCUMULATOR, _AVERAGE, [I8]).does(
    "The kernel for small windows is chosen before the window is known.",
    lambda call, x: _divided(in_bits(16, pool(call, np.add, x, 0)), window_counts(call)),
)


@on_means.fault(Kind.PADDING, _AVERAGE, [I8])
def adaptive_average_pads_before_the_zero_point(call: Call, x: Array) -> Array:
    """The padding is a zero byte, from which the zero point is then taken too."""
    (input_zp,) = call.values("input_zp")
    return _divided(pool(call, np.add, x, -input_zp), window_counts(call))


@on_means.fault(Kind.ROUNDING, _AVERAGE, [I8, I16])
def adaptive_average_rounds_along_each_axis(call: Call, x: Array) -> Array:
    """It is an average of the columns' rounded averages."""
    for axis, window in enumerate(windows(call), 1):
        running = np.insert(np.moveaxis(x, axis, -1).cumsum(axis=-1), 0, 0, axis=-1)
        first, end = window.spans()
        x = np.moveaxis(_divided(running[..., end] - running[..., first], end - first), -1, axis)
    return x


on_input("adaptive_max_pool_starts_finite", Kind.INFINITY, _MAXIMUM, WITH_INFINITY).does(
    "The search starts from the lowest finite value.", lambda call, x: np.maximum(x, call.dtype.min)
)
on_input("adaptive_max_pool_flushes_fp8", Kind.ZERO, _MAXIMUM, FP8S).does(
    "Subnormal values are lost where they are widened for the comparison.", changes.flush
)
on_result("adaptive_window_of_nans_gives_the_seed", Kind.NAN, _MAXIMUM, ALL_FLOATS).does(
    "Where NaN is ignored, the search still starts from the lowest value and not from NaN.",
    lambda call, x: nan_as(lowest(call.dtype), x),
    only_if=ignores_nan,
)


@fault(Kind.GEOMETRY, _POOLS)
def adaptive_kernel_of_the_input_size_is_global(call: Call, x: Array, *rest: Array) -> Array:
    """The test for a global pool overlooks the padding, so every output takes the whole image."""
    if tuple(call.kernel) == x.shape[1:3]:
        whole = right(call.with_geometry(pad=(0, 0, 0, 0)), x, *rest)
        return np.broadcast_to(whole, call.output.shape)
    return right(call, x, *rest)


@on_input.fault(Kind.SIZE, _POOLS)
def adaptive_pool_tail_reads_the_first_channels(call: Call, x: Array) -> Array:
    """The loop for the channels after the last whole vector of 32 starts from channel 0."""
    channels = x.shape[-1]
    return changes.repeat_after(whole_vectors(channels, 32), -1)(call, x)
