"""Faults in the adaptive pools."""

import numpy as np

from tosavec.audit.faults.mistakes import ignores_nan, nan_as, saturated
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.families.conversion import apply_scale_32
from tosavec.operators.families.pooling import pool, reciprocal_scale, window_counts
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import right, rounded

_AVERAGE, _MAXIMUM = "AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"


def _integer_means(call: Call, x: Array) -> Array:
    return apply_scale_32(pool(call, np.add, x, 0), *reciprocal_scale(window_counts(call)))


instead("adaptive_average_rounds_after_its_zero_point", Kind.ROUNDING, _AVERAGE, [I8]).does(
    "Both zero points are folded into the sum, so a tie goes by the output's sign.",
    lambda call, x, input_zp, output_zp, *_: saturated(
        I8, _integer_means(call, x - input_zp + output_zp)
    ),
)
instead("adaptive_average_is_not_clipped", Kind.SIGNEDNESS, _AVERAGE, [I8]).does(
    "A mean is taken to fit, though the zero points may move it out of range.",
    lambda call, x, input_zp, output_zp, *_: rounded(
        I8, _integer_means(call, x - input_zp) + output_zp
    ),
)
instead("adaptive_average_sum_returns_to_fp8", Kind.ACCUMULATOR, _AVERAGE, FP8S).does(
    "It is a summing pool and then a division, with an fp8 tensor between them.",
    lambda call, x, *_: rounded(call.dtype, pool(call, np.add, x, 0)) / window_counts(call),
)
on_input("adaptive_max_pool_ignores_infinity_too", Kind.INFINITY, _MAXIMUM, WITH_INFINITY).does(
    "The test for a NaN to ignore reads only the exponent.",
    lambda call, x: np.where(np.isinf(x), np.nan, x),
    only_if=ignores_nan,
)


@on_result.fault(Kind.PADDING, _AVERAGE, ALL_FLOATS)
def adaptive_average_counts_the_padding_after(call: Call, means: Array) -> Array:
    """For the divisor, a window is cut where the input starts but not where it ends."""
    rows, columns = (
        np.minimum(
            window.kernel, window.kernel + np.arange(window.outputs) * window.stride - window.before
        )
        for window in windows(call)
    )
    return means * window_counts(call) / (rows[:, None, None] * columns[:, None])


@fault(Kind.PADDING, _MAXIMUM)
def adaptive_max_pool_slides_its_window_inside(call: Call, x: Array, *rest: Array) -> Array:
    """A window's start is clamped before the kernel is added, so it reaches too far."""
    for axis, window in enumerate(windows(call), 1):
        first, _ = window.spans()
        taps = x.take(first + np.arange(window.kernel)[:, None], axis, mode="clip")
        x = (np.fmax if ignores_nan(call) else np.maximum).reduce(taps, axis)
    return x


@fault(Kind.GEOMETRY, f"{_AVERAGE} {_MAXIMUM}")
def adaptive_stride_skips_no_columns(call: Call, x: Array, *rest: Array) -> Array:
    """The path for windows that do not overlap takes each to start where the last one ended."""
    _, columns = windows(call)
    if columns.stride > columns.kernel and not columns.before:
        window, tap = np.divmod(np.arange(columns.size), columns.stride)
        x = x.take(window * columns.kernel + tap, axis=2)
    return right(call, x, *rest)


@fault(Kind.SIGNEDNESS, _MAXIMUM, FP8S)
def adaptive_max_pool_runs_fp8_as_int8(call: Call, x: Array, *rest: Array) -> Array:
    """The kernel is chosen by the width, and so of two negative values the lower one wins."""
    codes = pool(call, np.maximum, call.dtype.store(nan_as(0, x)).view(np.int8), None)
    is_nan = np.isnan(right(call, x, *rest))
    return np.where(is_nan, np.nan, call.dtype.widen(codes.view(call.dtype.storage)))


@fault(Kind.NAN, _MAXIMUM, ALL_FLOATS)
def adaptive_max_pool_forgets_an_early_nan(call: Call, x: Array, *rest: Array) -> Array:
    """Each step is x86's maximum, which gives the new value if either is NaN."""
    if ignores_nan(call):
        return right(call, x, *rest)
    for axis, window in enumerate(windows(call), 1):
        first, end = window.spans()
        best = x.take(first, axis)
        for tap in range(1, min(window.kernel, window.size)):
            new = x.take(np.minimum(first + tap, end - 1), axis)
            best = np.where(best > new, best, new)
        x = best
    return x
