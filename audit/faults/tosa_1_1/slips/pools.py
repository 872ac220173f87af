"""Faults in the adaptive pools."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.mistakes import ignores_nan, saturated
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result
from tosavec.operators import Call
from tosavec.operators.families.pooling import pool, window_counts
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, WITH_INFINITY
from tosavec.verify.variants.record import accumulates_in, right, rounded

_AVERAGE = "AVG_POOL2D_ADAPTIVE"

instead(
    "adaptive_average_drops_acc_type", Kind.ACCUMULATOR, _AVERAGE, [F16], accumulates_in(F32)
).does(
    "The attribute is lost where it becomes a plain pool, so the sum is held in fp16.",
    lambda call, x, *_: rounded(F16, pool(call, np.add, x, 0)) / window_counts(call),
)
on_result("adaptive_average_counts_the_first_window", Kind.PADDING, _AVERAGE, ALL_FLOATS).does(
    "The divisor is worked out once, for the corner and its padding.",
    lambda call, mean: mean * window_counts(call) / window_counts(call)[0, 0],
)


@fault(Kind.ROUNDING, _AVERAGE, [I8, I16])
def adaptive_average_shifts_for_a_power_of_two(call: Call, x: Array, *rest: Array) -> Array:
    """Such a count becomes a rounding shift, which sends negative ties up."""
    input_zp, output_zp = rest[:2]
    counts = window_counts(call)
    means = (pool(call, np.add, x - input_zp, 0) + counts // 2) // counts
    shifted = saturated(call.dtype, means + output_zp)
    return np.where(counts & (counts - 1) == 0, shifted, right(call, x, *rest))


@fault(Kind.APPROXIMATION, _AVERAGE, [I16, F32])
def adaptive_average_reciprocal_has_15_places(call: Call, x: Array, *_: Array) -> Array:
    """A count that is known only at run time has its reciprocal looked up in a Q15 table."""
    means = pool(call, np.add, x, 0) * np.rint(2**15 / window_counts(call)) / 2**15
    if call.dtype.is_float:
        return means
    return saturated(call.dtype, np.trunc(means + np.copysign(0.5, means)).astype(np.int64))


@fault(Kind.INFINITY, _AVERAGE, WITH_INFINITY)
def adaptive_average_subtracts_running_sums(call: Call, x: Array, *_: Array) -> Array:
    """Each window is a difference of prefix sums, so an earlier infinity makes it NaN."""
    for axis, window in enumerate(windows(call), 1):
        running = np.insert(x.cumsum(axis), 0, 0, axis)
        first, end = window.spans()
        x = running.take(end, axis) - running.take(first, axis)
    return x / window_counts(call)


@fault(Kind.NAN, "MAX_POOL2D_ADAPTIVE", ALL_FLOATS)
def adaptive_max_pool_second_pass_ignores_nan(call: Call, x: Array, *rest: Array) -> Array:
    """It pools down the columns and then along the rows, and only the first pass has nan_mode."""
    if ignores_nan(call):
        return right(call, x, *rest)
    kernel, stride, pad = call.kernel, call.geometry.stride, call.geometry.pad
    down = call.with_geometry(kernel=(kernel[0], 1), stride=(stride[0], 1), pad=(*pad[:2], 0, 0))
    x = pool(down, np.maximum, x, None)
    along = call.with_geometry(kernel=(1, kernel[1]), stride=(1, stride[1]), pad=(0, 0, *pad[2:]))
    along = replace(along, inputs=(replace(call["input"], shape=x.shape), *along.inputs[1:]))
    return pool(along, np.fmax, x, None)
