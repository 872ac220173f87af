"""Faults in the sums, counts, division, zero points and clip of AVG_POOL2D."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tosavec.audit.faults import changes, shifts
from tosavec.audit.faults.builders import on_input, on_result, on_term
from tosavec.audit.faults.mistakes import in_bits, saturated, with_geometry
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.audit.faults.shifts import second_constant
from tosavec.operators import Call
from tosavec.operators.families.binary import round_shift
from tosavec.operators.families.pooling import pool, reciprocal_scale, window_counts
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S
from tosavec.verify.variants.record import accumulates_in, right, rounded


@dataclass(frozen=True)
class Mean:
    """The terms of an average. The sums are of the input less its zero point."""

    call: Call
    sums: Array
    counts: Array
    input_zp: Array
    output_zp: Array

    @classmethod
    def of(cls, call: Call, x: Array, input_zp: Array, output_zp: Array) -> "Mean":
        sums = pool(call, np.add, x - input_zp, 0)
        return cls(call, sums, window_counts(call), input_zp, output_zp)

    def result(self, **changes: Any) -> Array:
        changed = replace(self, **changes)
        if self.call.dtype.is_float:
            return changed.sums / changed.counts
        return saturated(
            self.call.dtype, _divided(changed.sums, changed.counts) + changed.output_zp
        )


def _divided(sums: Array, counts: Array) -> Array:
    multiplier, shift = reciprocal_scale(counts)
    return round_shift(sums * multiplier, shift)


def _kernel_area(call: Call) -> Array:
    return np.prod(call.kernel)


on_sums = on_term("sums", Mean.of)
on_counts = on_term("counts", Mean.of)


@Builder
def with_mean(compute: Callable[[Mean], Array], call: Call, *operands: Array) -> Array:
    return compute(Mean.of(call, *operands))


def _padded_with(stored: Array, mean: Mean) -> Array:
    """The result if the padding holds that value, and is summed but not counted."""
    excess = (_kernel_area(mean.call) - mean.counts) * (stored - mean.input_zp)
    return mean.result(sums=mean.sums + excess)


@Builder
def dividing(divide: Callable[[Array, Array], Array], call: Call, *operands: Array) -> Array:
    """The step takes the windows' sums and counts, and gives their means."""
    mean = Mean.of(call, *operands)
    return saturated(call.dtype, divide(mean.sums, mean.counts) + mean.output_zp)


@Builder
def applying(scale: Callable[[Array, Array, Array], Array], call: Call, *operands: Array) -> Array:
    """The step takes the sums, and the right multiplier and shift for their counts."""
    return dividing.shared(lambda sums, n: scale(sums, *reciprocal_scale(n)), call, *operands)


def _by_reciprocal(sums: Array, counts: Array, k: Array, numerator: Array = 2**30 + 1) -> Array:
    """The specification's division, where `k` should be log2(count) rounded up."""
    return round_shift(sums * in_bits(32, (numerator << k) // counts), 30 + k)


def _bit_length(counts: Array) -> Array:
    return np.frexp(counts)[1].astype(np.int64)


on_counts("average_count_ignores_stride", Kind.GEOMETRY, "AVG_POOL2D").does(
    "The divisor is that of the window at the output's index, not at index times stride.",
    lambda call, _: window_counts(with_geometry(call, stride=(1, 1))),
)
on_counts("average_counts_padding", Kind.PADDING, "AVG_POOL2D").does(
    "The divisor is the whole kernel.", lambda call, counts: _kernel_area(call)
)
on_counts("average_counts_end_padding", Kind.PADDING, "AVG_POOL2D").does(
    "The divisor leaves out the padding before each axis, but not that after it.",
    lambda call, counts: np.maximum.accumulate(np.maximum.accumulate(counts, 0), 1),
)
on_counts("average_count_in_8_bits", Kind.SIZE, "AVG_POOL2D").does(
    "The count indexes a table of 256 reciprocals, and wraps beyond it.",
    lambda call, counts: (counts - 1) % 256 + 1,
)

on_sums("average_sum_in_16_bits", Kind.ACCUMULATOR, "AVG_POOL2D", [I8, I16]).does(
    "The window's sum wraps at 16 bits.", changes.wrap_at(16)
)
on_sums("average_sum_in_fp16", Kind.ACCUMULATOR, "AVG_POOL2D", FLOATS, accumulates_in(F32)).does(
    "The window's sum is held as fp16 where fp32 is asked for.", changes.through(F16)
)
on_sums("average_sum_saturates_at_24_bits", Kind.ACCUMULATOR, "AVG_POOL2D", [I16]).does(
    "The window's sum has only 8 guard bits, and saturates beyond them.",
    lambda call, sums: sums.clip(-(2**23), 2**23 - 1),
)
on_sums("average_narrows_to_fp8_before_dividing", Kind.ACCUMULATOR, "AVG_POOL2D", FP8S).does(
    "The sum is cast to the output's type, where it may overflow, before it is divided.",
    lambda call, sums: rounded(call.dtype, sums),
)
on_sums("average_multiplier_for_one_overflows", Kind.SIGNEDNESS, "AVG_POOL2D", [I8, I16]).does(
    "Zero is taken to have 31 leading zeros, so the multiplier for a count of 1 turns negative.",
    lambda call, sums: np.where(window_counts(call) == 1, -sums, sums),
)
on_sums("average_sum_through_fp32", Kind.THROUGH_FLOAT, "AVG_POOL2D", [I16]).does(
    "The window's sum passes through fp32, which moves a large one across a tie.", changes.via_fp32
)

on_input("average_skips_nan", Kind.NAN, "AVG_POOL2D", ALL_FLOATS).does(
    "A NaN is summed as zero.", changes.nan_to(0)
)
on_result("average_saturates_symmetrically", Kind.SIGNEDNESS, "AVG_POOL2D", [I8, I16]).does(
    "The clip's lower limit is minus the maximum.", changes.raise_minimum
)
on_result("running_sum_keeps_nan", Kind.STATE, "AVG_POOL2D", ALL_FLOATS).does(
    "A sliding sum never recovers from a NaN, so the rest of the row is NaN too.",
    lambda call, y: np.where(np.logical_or.accumulate(np.isnan(y), 2), np.nan, y),
)
with_mean("average_reciprocal_held_as_fp16", Kind.ACCUMULATOR, "AVG_POOL2D", [F32]).does(
    "The sum is multiplied by an entry of a table of fp16 reciprocals.",
    lambda mean: mean.sums * rounded(F16, 1 / mean.counts),
)
with_mean("average_pads_before_zero_point", Kind.PADDING, "AVG_POOL2D", [I8]).does(
    "Padding is a stored zero, from which the zero point is then taken.",
    lambda mean: _padded_with(0, mean),
)
with_mean("average_pads_with_output_zero_point", Kind.PADDING, "AVG_POOL2D", [I8]).does(
    "The padding holds the output's zero point, and so does not cancel in the sum.",
    lambda mean: _padded_with(mean.output_zp, mean),
)
with_mean("average_not_clipped", Kind.SIGNEDNESS, "AVG_POOL2D", [I8]).does(
    "The result wraps where the zero points push it out of range.",
    lambda mean: _divided(mean.sums, mean.counts) + mean.output_zp,
)
with_mean("average_clips_before_zero_point", Kind.SIGNEDNESS, "AVG_POOL2D", [I8]).does(
    "The mean is clipped to int8 before the output's zero point is added as well as after.",
    lambda mean: saturated(I8, mean.result(output_zp=0) + mean.output_zp),
)
with_mean("average_zero_point_difference_wraps", Kind.SIGNEDNESS, "AVG_POOL2D", [I8]).does(
    "The two zero points are folded into one int8 offset, their difference, which wraps.",
    lambda m: m.result(output_zp=m.input_zp + rounded(I8, m.output_zp - m.input_zp)),
)
with_mean("average_output_zero_point_unsigned", Kind.SIGNEDNESS, "AVG_POOL2D", [I8]).does(
    "The output's zero point is zero-extended.",
    lambda mean: mean.result(output_zp=unsigned(I8, mean.output_zp)),
)
with_mean("average_clips_only_from_above", Kind.SIGNEDNESS, "AVG_POOL2D", [I8]).does(
    "The lower limit is the accumulator's, so a result below -128 wraps.",
    lambda mean: np.minimum(_divided(mean.sums, mean.counts) + mean.output_zp, I8.max),
)

instead("average_centred_input_in_8_bits", Kind.ACCUMULATOR, "AVG_POOL2D", [I8]).does(
    "The input less its zero point saturates at 8 bits.",
    lambda call, x, in_zp, out_zp: right(call, saturated(I8, x - in_zp) + in_zp, in_zp, out_zp),
)
instead("average_of_one_value_removed", Kind.STATE, "AVG_POOL2D", [I8]).does(
    "A 1 by 1 pool at stride 1 is taken for an identity, whatever its zero points.",
    lambda call, x, *zero_points: x,
    only_if=lambda call: call.kernel == call.attributes.stride == (1, 1),
)


applying("average_reciprocal_keeps_16_bits", Kind.ACCUMULATOR, "AVG_POOL2D", [I8, I16]).does(
    "The multiplier that divides by the count is rounded up to 16 bits.",
    lambda sums, multiplier, shift: round_shift(sums * -(-multiplier >> 15), shift - 15),
)
applying("average_scaled_with_double_round", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The division by the count takes the second rounding constant of DOUBLE_ROUND.",
    lambda sums, factor, shift: round_shift(sums * factor + second_constant(sums, shift), shift),
)
applying("average_rounds_in_high_word", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The rounding constant is added to the product's high word, and is lost for counts to 4.",
    lambda sums, multiplier, shift: (sums * multiplier + ((1 << shift - 1) >> 32 << 32)) >> shift,
)
applying("average_shift_as_division", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The rounding constant is added and the product then divided toward zero, not shifted.",
    lambda sums, multiplier, shift: shifts.by_dividing(sums * multiplier, shift),
)

dividing("average_logarithm_lacks_minus_one", Kind.ACCUMULATOR, "AVG_POOL2D", [I8, I16]).does(
    "The count's own leading zeros give the shift, so a power of two's multiplier overflows.",
    lambda sums, counts: _by_reciprocal(sums, counts, _bit_length(counts)),
)
dividing("average_truncates", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The mean rounds toward zero.", lambda sums, counts: np.trunc(sums / counts)
)
dividing("average_ties_to_even", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The mean is a floating-point division, rounded to even.",
    lambda sums, counts: np.rint(sums / counts),
)
dividing("average_ties_upward", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The mean is an exact division with half added, so negative ties go up.",
    lambda sums, counts: (sums + counts // 2) // counts,
)
dividing("average_multiplier_lacks_its_excess", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The reciprocal's numerator is 2^30, not 2^30 + 1, so ties fall the other way.",
    lambda sums, counts: _by_reciprocal(sums, counts, _bit_length(counts - 1), numerator=2**30),
)
dividing("average_count_logarithm_rounds_down", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "The reciprocal's shift comes from the floor of log2(count), which costs it one bit.",
    lambda sums, counts: _by_reciprocal(sums, counts, _bit_length(counts) - 1),
)

with_mean("average_rounds_after_output_zero_point", Kind.ROUNDING, "AVG_POOL2D", [I8]).does(
    "The output's zero point is folded into the sum, which changes the direction of ties.",
    lambda mean: mean.result(sums=mean.sums + mean.counts * mean.output_zp, output_zp=0),
)


@on_counts.fault(Kind.PADDING, "AVG_POOL2D")
def average_count_trims_one_end(call: Call, counts: Array) -> Array:
    """A window that overhangs both left and right counts the padding on the right."""
    width, kernel = call.inputs[0].shape[2], call.kernel[1]
    start = np.arange(call.output.shape[2]) * call.attributes.stride[1] - call.attributes.pad[2]
    counted = np.where(start < 0, np.maximum(start + kernel, width), width)
    return counts * counted[:, None] // width


@on_counts.fault(Kind.PADDING, "AVG_POOL2D")
def average_trims_only_outermost_windows(call: Call, counts: Array) -> Array:
    """Only the image's border windows are counted; those inside divide by the whole kernel."""
    counts[1:-1, 1:-1] = _kernel_area(call)
    return counts


@with_mean.fault(Kind.ACCUMULATOR, "AVG_POOL2D", [I8])
def average_zero_point_term_in_16_bits(mean: Mean) -> Array:
    """The count times the zero point, taken off the raw sum, wraps at 16 bits."""
    term = mean.counts * mean.input_zp
    return mean.result(sums=mean.sums + term - rounded(I16, term))


@fault(Kind.ACCUMULATOR, "AVG_POOL2D", [I8])
def average_row_sum_in_16_bits(call: Call, x: Array, input_zp: Array, output_zp: Array) -> Array:
    """Rows are summed first, in 16 bits, before the columns are summed in 32."""
    (down, across), (height, width) = call.attributes.stride, call.kernel
    top, bottom, left, end = call.attributes.pad
    running = np.pad(x - input_zp, [(0, 0), (top, bottom), (left + 1, end), (0, 0)]).cumsum(2)
    rows = rounded(I16, (running[:, :, width:] - running[:, :, :-width])[:, :, ::across])
    running = np.pad(rows, [(0, 0), (1, 0), (0, 0), (0, 0)]).cumsum(1)
    sums = (running[:, height:] - running[:, :-height])[:, ::down]
    return Mean(call, sums, window_counts(call), input_zp, output_zp).result()


@fault(Kind.PADDING, "AVG_POOL2D")
def average_repeats_edge_into_padding(call: Call, x: Array, *zero_points: Array) -> Array:
    """Coordinates are clamped to the image, as suits a maximum, so edge pixels count again."""
    x = x - zero_points[0]
    for axis, window in enumerate(windows(call), 1):
        starts = np.arange(window.outputs) * window.stride - window.before
        x = x.take(starts[:, None] + np.arange(window.kernel), axis, mode="clip").sum(axis + 1)
    return Mean(call, x, _kernel_area(call), *zero_points).result()


@fault(Kind.PADDING, "AVG_POOL2D")
def average_tells_padding_by_value(call: Call, x: Array, *zero_points: Array) -> Array:
    """In a padded pool, an input equal to the zero point is taken for padding and not counted."""
    is_counted = (x != zero_points[0]) | (not any(call.attributes.pad))
    counts = np.maximum(pool(call, np.add, is_counted.astype(np.int64), 0), 1)
    return Mean.of(call, x, *zero_points).result(counts=counts)


# An int8 mean needs a window of a million values to come as close to a tie.
@dividing.fault(Kind.ROUNDING, "AVG_POOL2D", [I16])
def average_multiplier_rounded_up(sums: Array, counts: Array) -> Array:
    """The reciprocal's division rounds up, which lifts the mean of a large window over a tie."""
    k = _bit_length(counts - 1)
    return round_shift(sums * -(-((2**30 + 1) << k) // counts), 30 + k)


@with_mean.fault(Kind.ROUNDING, "AVG_POOL2D", [I8])
def average_rounds_before_zero_point(mean: Mean) -> Array:
    """The stored values are averaged, and the zero point comes off after rounding."""
    stored = mean.sums + mean.counts * mean.input_zp
    return mean.result(sums=stored, output_zp=mean.output_zp - mean.input_zp)


@with_mean.fault(Kind.ROUNDING, "AVG_POOL2D", [I8, I16])
def average_rounding_term_from_whole_kernel(mean: Mean) -> Array:
    """Windows that padding cuts short still round by adding half of the whole kernel's area."""
    sums, counts, area = mean.sums, mean.counts, _kernel_area(mean.call)
    cut = np.sign(sums) * ((np.abs(sums) + area // 2) // counts)
    return np.where(counts < area, saturated(mean.call.dtype, cut + mean.output_zp), mean.result())


@fault(Kind.ROUNDING, "AVG_POOL2D", [I8, I16])
def average_rounds_after_each_axis(call: Call, x: Array, in_zp: Array, out_zp: Array) -> Array:
    """The pool is split into one down the columns and one along the rows, and each rounds."""
    x = x - in_zp
    for axis, window in enumerate(windows(call), 1):
        counts = (window.taps() < window.size).sum(1).reshape(-1, *[1] * (3 - axis))
        padded = np.insert(x, window.size, 0, axis)
        x = _divided(padded.take(window.taps(), axis).sum(axis + 1), counts)
    return saturated(call.dtype, x + out_zp)
