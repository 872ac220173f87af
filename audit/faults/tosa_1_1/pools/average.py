"""Faults in AVG_POOL2D_ADAPTIVE."""

import math
from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, nan_as, saturated, through_fp32
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, in_draft, instead, on_result
from tosavec.audit.faults.tosa_1_1.rows import ADAPTIVE_AVERAGE
from tosavec.operators import Call
from tosavec.operators.families.conversion import apply_scale_32
from tosavec.operators.families.pooling import pool, reciprocal_scale, window_counts
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import accumulates_in, right, rounded


@in_draft
@Builder
def on_means(average: Callable[[Call, Array], Array], call: Call, *operands: Array) -> Array:
    """The step takes the integer input less its zero point, and gives the rounded means."""
    x, input_zp, output_zp = operands[:3]
    return saturated(call.dtype, average(call, x - input_zp) + output_zp)


def _divided(sums: Array, counts: Array) -> Array:
    return apply_scale_32(sums, *reciprocal_scale(counts))


def _integer_means(call: Call, x: Array) -> Array:
    return _divided(pool(call, np.add, x, 0), window_counts(call))


def _means_of_int16_sums(call: Call, x: Array) -> Array:
    return _divided(in_bits(16, pool(call, np.add, x, 0)), window_counts(call))


instead(
    "adaptive_average_drops_acc_type",
    Kind.ACCUMULATOR,
    ADAPTIVE_AVERAGE,
    [F16],
    accumulates_in(F32),
).does(
    "The attribute is lost where it becomes a plain pool, so the sum is held in fp16.",
    lambda call, x, *_: rounded(F16, pool(call, np.add, x, 0)) / window_counts(call),
)
instead("adaptive_average_sum_returns_to_fp8", Kind.ACCUMULATOR, ADAPTIVE_AVERAGE, FP8S).does(
    "It is a summing pool and then a division, with an fp8 tensor between them.",
    lambda call, x, *_: rounded(call.dtype, pool(call, np.add, x, 0)) / window_counts(call),
)
on_means("adaptive_average_sums_bytes_in_int16", Kind.ACCUMULATOR, ADAPTIVE_AVERAGE, [I8]).does(
    "The kernel for small windows is chosen before the window is known.",
    _means_of_int16_sums,
)
instead("adaptive_average_rounds_after_its_zero_point", Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8]).does(
    "Both zero points are folded into the sum, so a tie goes by the output's sign.",
    lambda call, x, input_zp, output_zp, *_: saturated(
        I8, _integer_means(call, x - input_zp + output_zp)
    ),
)
on_means("adaptive_average_rounds_ties_to_even", Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16]).does(
    "A count that is known only at run time divides the sum as a float.",
    lambda call, x: np.rint(pool(call, np.add, x, 0) / window_counts(call)).astype(np.int64),
)


@on_means.fault(Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16])
def adaptive_average_rounds_along_each_axis(call: Call, x: Array) -> Array:
    """It is an average of the columns' rounded averages."""
    for axis, window in enumerate(windows(call), 1):
        running = np.insert(np.moveaxis(x, axis, -1).cumsum(axis=-1), 0, 0, axis=-1)
        first, end = window.spans()
        x = np.moveaxis(_divided(running[..., end] - running[..., first], end - first), -1, axis)
    return x


@fault(Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16])
def adaptive_average_shifts_for_a_power_of_two(call: Call, x: Array, *rest: Array) -> Array:
    """Such a count becomes a rounding shift, which sends negative ties up."""
    input_zp, output_zp = rest[:2]
    counts = window_counts(call)
    means = (pool(call, np.add, x - input_zp, 0) + counts // 2) // counts
    shifted = saturated(call.dtype, means + output_zp)
    return np.where(counts & (counts - 1) == 0, shifted, right(call, x, *rest))


@fault(Kind.GEOMETRY, "AVG_POOL2D_ADAPTIVE", [I8])
def adaptive_average_swaps_zero_points(call: Call, x: Array, *rest: Array) -> Array:
    """The input's zero point is taken for the output's."""
    return right(call, x, rest[1], rest[0], *rest[2:])


on_result("adaptive_average_clamps_nan", Kind.NAN, ADAPTIVE_AVERAGE, ALL_FLOATS).does(
    "The clip of the integer rows runs for floats too, and gives its lower bound for a NaN.",
    lambda call, means: np.where(np.isnan(means), call.dtype.min, means),
)
instead("adaptive_average_is_not_clipped", Kind.SIGNEDNESS, ADAPTIVE_AVERAGE, [I8]).does(
    "A mean is taken to fit, though the zero points may move it out of range.",
    lambda call, x, input_zp, output_zp, *_: rounded(
        I8, _integer_means(call, x - input_zp) + output_zp
    ),
)
on_result("adaptive_average_reciprocal_is_fp16", Kind.APPROXIMATION, ADAPTIVE_AVERAGE, [F32]).does(
    "The count's reciprocal comes from the instruction for half precision.",
    lambda call, means: means * window_counts(call) * rounded(F16, 1 / window_counts(call)),
)


@fault(Kind.APPROXIMATION, ADAPTIVE_AVERAGE, [I16, F32])
def adaptive_average_reciprocal_has_15_places(call: Call, x: Array, *_: Array) -> Array:
    """A count that is known only at run time has its reciprocal looked up in a Q15 table."""
    means = pool(call, np.add, x, 0) * np.rint(2**15 / window_counts(call)) / 2**15
    if call.dtype.is_float:
        return means
    return saturated(call.dtype, np.trunc(means + np.copysign(0.5, means)).astype(np.int64))


on_result("adaptive_average_counts_padding", Kind.PADDING, "AVG_POOL2D_ADAPTIVE", ALL_FLOATS).does(
    "The divisor is the kernel's size.",
    lambda call, mean: mean * window_counts(call) / call.dot_length,
)
on_result(
    "adaptive_average_counts_the_first_window", Kind.PADDING, ADAPTIVE_AVERAGE, ALL_FLOATS
).does(
    "The divisor is worked out once, for the corner and its padding.",
    lambda call, mean: mean * window_counts(call) / window_counts(call)[0, 0],
)


@on_result.fault(Kind.PADDING, ADAPTIVE_AVERAGE, ALL_FLOATS)
def adaptive_average_counts_the_padding_after(call: Call, means: Array) -> Array:
    """For the divisor, a window is cut where the input starts but not where it ends."""
    rows, columns = (
        np.minimum(
            window.kernel, window.kernel + np.arange(window.outputs) * window.stride - window.before
        )
        for window in windows(call)
    )
    return means * window_counts(call) / (rows[:, None, None] * columns[:, None])


@on_means.fault(Kind.PADDING, ADAPTIVE_AVERAGE, [I8])
def adaptive_average_pads_before_the_zero_point(call: Call, x: Array) -> Array:
    """The padding is a zero byte, from which the zero point is then taken too."""
    (input_zp,) = call.values("input_zp")
    return _divided(pool(call, np.add, x, -input_zp), window_counts(call))


@fault(Kind.PADDING, ADAPTIVE_AVERAGE, ALL_FLOATS)
def adaptive_average_repeats_the_edge(call: Call, x: Array, *_: Array) -> Array:
    """The sampler clamps its coordinates, and every tap counts."""
    for axis, window in enumerate(windows(call), 1):
        starts = np.arange(window.outputs) * window.stride - window.before
        x = sum(x.take(starts + tap, axis, mode="clip") for tap in range(window.kernel))
    return x / math.prod(call.kernel)


@fault(Kind.INFINITY, ADAPTIVE_AVERAGE, WITH_INFINITY)
def adaptive_average_subtracts_running_sums(call: Call, x: Array, *_: Array) -> Array:
    """Each window is a difference of prefix sums, so an earlier infinity makes it NaN."""
    for axis, window in enumerate(windows(call), 1):
        running = np.insert(x.cumsum(axis), 0, 0, axis)
        first, end = window.spans()
        x = running.take(end, axis) - running.take(first, axis)
    return x / window_counts(call)


on_means("adaptive_int16_sum_is_a_float", Kind.THROUGH_FLOAT, ADAPTIVE_AVERAGE, [I16]).does(
    "The sum of a window comes from the fp32 pool, and is then scaled as an integer.",
    lambda call, x: _divided(through_fp32(pool(call, np.add, x, 0)), window_counts(call)),
)
on_means(
    "adaptive_average_count_saturates_in_a_byte", Kind.ACCUMULATOR, ADAPTIVE_AVERAGE, [I8, I16]
).does(
    "The count indexes a table of reciprocals, which ends at 255.",
    lambda call, x: _divided(pool(call, np.add, x, 0), np.minimum(window_counts(call), 255)),
)


@on_means.fault(Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16])
def adaptive_average_reciprocal_lacks_its_one(call: Call, x: Array) -> Array:
    """The numerator is 2^30 and not 2^30 + 1, so the reciprocal is short and a tie falls."""
    counts = window_counts(call)
    _, shift = reciprocal_scale(counts)
    return apply_scale_32(pool(call, np.add, x, 0), (1 << shift) // counts, shift)


@fault(Kind.NAN, ADAPTIVE_AVERAGE, ALL_FLOATS)
def adaptive_average_takes_nan_for_padding(call: Call, x: Array, *_: Array) -> Array:
    """The padding is marked with NaN and left out of the mean, and so is a NaN of the input."""
    return pool(call, np.add, nan_as(0, x), 0) / pool(call, np.add, 1.0 - np.isnan(x), 0)


@on_means.fault(Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16])
def adaptive_average_weighs_each_value(call: Call, x: Array) -> Array:
    """With no padding, it runs as a depthwise convolution whose weights are int8 reciprocals."""
    if any(call.geometry.pad):
        return _integer_means(call, x)
    weight = max(round(128 / call.dot_length), 1)
    return pool(call, np.add, x, 0) * weight + 64 >> 7


instead(
    "adaptive_average_of_one_tap_keeps_its_zero_point", Kind.STATE, ADAPTIVE_AVERAGE, [I8]
).does(
    "A kernel of 1 by 1 becomes a strided copy, though the two zero points may differ.",
    lambda call, x, *_: pool(call, np.add, x, 0),
    only_if=lambda call: call.dot_length == 1,
)
on_means("adaptive_average_centres_in_a_byte", Kind.SIGNEDNESS, ADAPTIVE_AVERAGE, [I8]).does(
    "The input's zero point is taken away by a saturating subtraction, before values are widened.",
    lambda call, x: _integer_means(call, saturated(I8, x)),
)


@fault(Kind.SIZE, ADAPTIVE_AVERAGE, ALL_FLOATS)
def adaptive_average_weighs_its_parts_alike(call: Call, x: Array, *_: Array) -> Array:
    """A window's columns are averaged in parts of eight, and a short last part counts in full."""
    for axis, window in enumerate(windows(call), 1):
        means = []
        for first, end in zip(*window.spans(), strict=True):
            cuts = range(8, end - first, 8) if axis == 2 else ()
            parts = np.split(x.take(np.arange(first, end), axis), cuts, axis)
            means.append(np.mean([part.mean(axis) for part in parts], axis=0))
        x = np.stack(means, axis)
    return x


on_means(
    "adaptive_average_clips_before_its_zero_point", Kind.SIGNEDNESS, ADAPTIVE_AVERAGE, [I8]
).does(
    "The mean is narrowed to a byte before the output's zero point can bring it back.",
    lambda call, x: saturated(I8, _integer_means(call, x)),
)


@fault(Kind.PADDING, ADAPTIVE_AVERAGE)
def adaptive_average_cuts_one_end_of_a_window(call: Call, x: Array, *rest: Array) -> Array:
    """For the divisor, a window that starts in the padding is taken not to end there too."""
    lengths = []
    for window in windows(call):
        starts = np.arange(window.outputs) * window.stride - window.before
        first, end = window.spans()
        lengths.append(np.where(starts < 0, window.kernel + starts, end - first))
    return _mean_over(lengths[0][:, None, None] * lengths[1][:, None], call, x, *rest)


@fault(Kind.ZERO, ADAPTIVE_AVERAGE)
def adaptive_average_takes_zeros_for_padding(call: Call, x: Array, *rest: Array) -> Array:
    """The input is padded in advance, and the divisor counts the values that differ from that."""
    counts = pool(call, np.add, (x != rest[0]).astype(np.int64), 0)
    return _mean_over(np.maximum(counts, 1), call, x, *rest)


def _mean_over(counts: Array, call: Call, x: Array, *rest: Array) -> Array:
    """The right sums, with other divisors."""
    input_zp, output_zp = rest[:2]
    sums = pool(call, np.add, x - input_zp, 0)
    if call.dtype.is_float:
        return sums / counts
    return saturated(call.dtype, _divided(sums, counts) + output_zp)


on_means("short_sum_forgets_zero_point_range", Kind.ACCUMULATOR, ADAPTIVE_AVERAGE, [I8]).does(
    "Up to 256 values are summed in 16 bits, too few once the zero point is taken from them.",
    _means_of_int16_sums,
    only_if=lambda call: call.dot_length <= 256,
)
instead("equal_zero_points_elided_singly", Kind.STATE, ADAPTIVE_AVERAGE, [I8]).does(
    "Equal zero points cancel, but for a kernel of the input's size only the input's is cleared.",
    lambda call, x, input_zp, *rest: right(call, x, 0 * input_zp, *rest),
    only_if=lambda call: tuple(call.kernel) == call.inputs[0].shape[1:3],
    only_where=lambda call, x, input_zp, output_zp, *_: input_zp[0] == output_zp[0],
)
instead("divisor_table_holds_64_columns", Kind.SIZE, ADAPTIVE_AVERAGE).does(
    "The divisors of the first tile of 64 output columns serve every tile.",
    lambda call, *operands: _mean_over(
        changes.repeat_after(64, 1)(call, window_counts(call)), call, *operands
    ),
)


@on_means.fault(Kind.ROUNDING, ADAPTIVE_AVERAGE, [I8, I16])
def two_by_two_averages_pairs(call: Call, x: Array) -> Array:
    """With channels in whole 16s, an unpadded 2 by 2 is two halving additions, which round up."""
    if tuple(call.kernel) != (2, 2) or any(call.geometry.pad) or x.shape[-1] % 16:
        return _integer_means(call, x)
    down, across = call.geometry.stride
    pairs = (x[:, :, :-1] + x[:, :, 1:] + 1) >> 1
    return ((pairs[:, :-1] + pairs[:, 1:] + 1) >> 1)[:, ::down, ::across]


on_result("running_window_sum_keeps_nan", Kind.NAN, ADAPTIVE_AVERAGE, ALL_FLOATS).does(
    "Wide windows at stride 1 add a column and subtract one, so a NaN stays to the row's end.",
    lambda call, means: np.where(np.logical_or.accumulate(np.isnan(means), axis=2), np.nan, means),
    only_if=lambda call: call.kernel[1] >= 5 and call.geometry.stride[1] == 1,
)
