"""Faults in RESIZE of block-scaled tensors."""

import math
from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_result, writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import of_scales, scales_from
from tosavec.audit.faults.tosa_1_1.block_moves.builders import on_scale_bytes, on_scales
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import SCALE
from tosavec.operators import Call
from tosavec.operators.families.image import Sampling, samplings
from tosavec.operators.support import F16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import rounded


@in_blocks
@Builder
def on_pixels(nearest: Callable[[Sampling], Array], call: Call, x: Array, *_: Array) -> Array:
    """The step gives the pixel that each output reads along one axis."""
    for axis, sampling in enumerate(samplings(call), 1):
        x = x.take(nearest(sampling), axis)
    return x


@in_blocks
@Builder
def on_scale_columns(nearest: Callable[[Sampling], Array], call: Call, *operands: Array) -> Array:
    """The step gives the column whose scales each output reads. The elements move rightly."""
    rows, columns = samplings(call)

    def move(call: Call, scales: Array, *_: Array) -> Array:
        return scales.take(rows.nearest(), 1).take(nearest(columns), 2, mode="clip")

    return on_scales.shared(move, call, *operands)


def _unclamped_nearest(sampling: Sampling, offset: int) -> Array:
    """For each output: its nearest pixel, which may lie outside the input."""
    places = np.arange(sampling.outputs) * sampling.d + offset
    return (2 * places + sampling.n) // (2 * sampling.n)


def _by_truncated_steps(bits: int, sampling: Sampling) -> Array:
    """For each output: its nearest pixel, from a start and a step with so many fraction bits."""
    first, step = ((length << bits) // sampling.n for length in (sampling.offset, sampling.d))
    places = first + step * np.arange(sampling.outputs)
    return ((places + (1 << bits - 1)) >> bits).clip(0, sampling.size - 1)


def _is_inside(sampling: Sampling) -> Array:
    """For each output: whether its nearest pixel exists."""
    nearest = _unclamped_nearest(sampling, sampling.offset)
    return (nearest >= 0) & (nearest < sampling.size)


on_result("blocks_are_resized_in_fp16", Kind.ACCUMULATOR, "RESIZE").does(
    "The scaled values pass through an fp16 texture.",
    lambda call, stored: rounded(F16, call.dtype.widen(stored)),
)


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_by_a_step_of_8_places(sampling: Sampling) -> Array:
    """The copy engine adds up a truncated step, and so falls behind along the axis."""
    return _by_truncated_steps(8, sampling)


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_with_ties_to_even(sampling: Sampling) -> Array:
    """The place is rounded as a float is."""
    places = (np.arange(sampling.outputs) * sampling.d + sampling.offset) / sampling.n
    return np.rint(places).astype(np.int64).clip(0, sampling.size - 1)


@on_scales.fault(Kind.ROUNDING, "RESIZE")
def resized_scales_round_ties_down(call: Call, x: Array, *geometry: Array) -> Array:
    """Halfway between two pixels, the elements are the second one's and the scale the first's."""
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        x = x.take(np.where(2 * rest > sampling.n, after, before), axis)
    return x


@on_scales.fault(Kind.GEOMETRY, "RESIZE")
def resized_scales_take_one_offset(call: Call, scales: Array, *_: Array) -> Array:
    """The sampler of the scales has the rows' offset for the columns too."""
    rows, columns = samplings(call)
    nearest = _unclamped_nearest(columns, rows.offset)
    return scales.take(rows.nearest(), 1).take(nearest, 2, mode="clip")


writing("resize_copies_one_scale_of_a_pixel", Kind.SIZE, "RESIZE").does(
    "All the blocks of a pixel get the first one's scale.",
    of_scales(lambda scales: np.broadcast_to(scales[..., :1], scales.shape)),
)


@on_scales.fault(Kind.APPROXIMATION, "RESIZE")
def resized_scales_are_interpolated(call: Call, scales: Array, *_: Array) -> Array:
    """The sampler of the scales' bytes is left in its bilinear mode."""
    codes = SCALE.store(scales).view(np.uint8).astype(np.float64)
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        first, second = (codes.take(at, axis, mode="clip") for at in (before, after))
        codes = first + (second - first) * rest.reshape(-1, *[1] * (3 - axis)) / sampling.n
    return SCALE.widen(np.rint(codes).astype(np.uint8).view(SCALE.storage))


@on_pixels.fault(Kind.PADDING, "RESIZE")
def blocks_before_the_edge_are_the_last_ones(sampling: Sampling) -> Array:
    """One unsigned minimum clamps the index, and so sends -1 to the far edge."""
    places = np.arange(sampling.outputs) * sampling.d + sampling.offset
    return np.where(2 * places < -sampling.n, sampling.size - 1, sampling.nearest())


@fault(Kind.PADDING, "RESIZE")
def blocks_past_the_edge_are_of_the_next_row(call: Call, x: Array, *_: Array) -> Array:
    """The column is not clamped at the right, and only the whole address is."""
    rows, columns = samplings(call)
    nearest = np.maximum(_unclamped_nearest(columns, columns.offset), 0)
    pixels = x.reshape(len(x), -1, x.shape[-1])
    return pixels.take(rows.nearest()[:, None] * columns.size + nearest, 1, mode="clip")


@on_scale_bytes.fault(Kind.PADDING, "RESIZE")
def resized_scales_are_zero_past_the_edge(call: Call, scales: Array, *_: Array) -> Array:
    """The sampler of the scales has a border of zero bytes, where it should clamp."""
    rows, columns = map(_is_inside, samplings(call))
    return np.where(rows[:, None, None] & columns[:, None], scales, 0)


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_with_half_of_an_odd_numerator(sampling: Sampling) -> Array:
    """The remainder is compared with the numerator shifted right, which is less than its half."""
    before, after, rest = sampling.neighbours()
    return np.where(rest >= max(sampling.n // 2, 1), after, before)


@on_pixels.fault(Kind.PADDING, "RESIZE")
def blocks_past_the_edge_are_reflected(sampling: Sampling) -> Array:
    """The sampler mirrors an index about the last pixel, where it should clamp."""
    nearest, last = _unclamped_nearest(sampling, sampling.offset), sampling.size - 1
    return np.minimum(nearest, 2 * last - nearest).clip(0, last)


@on_pixels.fault(Kind.THROUGH_FLOAT, "RESIZE")
def blocks_find_their_pixels_by_an_fp16_ratio(sampling: Sampling) -> Array:
    """The step between outputs is a half-precision quotient, whose error grows along the axis."""
    step = rounded(F16, sampling.d / sampling.n)
    places = np.arange(sampling.outputs) * step + sampling.offset / sampling.n
    return np.floor(places + 0.5).astype(np.int64).clip(0, sampling.size - 1)


on_scales("resize_to_the_same_size_keeps_the_scales", Kind.STATE, "RESIZE").does(
    "The output shares the input's scales if their shapes are equal, though the pixels may move.",
    lambda call, scales, *_: scales,
    only_if=lambda call: call.inputs[0].shape == call.output.shape,
)


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_from_a_whole_pixel(sampling: Sampling) -> Array:
    """The offset becomes the copy's base address, and so loses its fraction of a pixel."""
    offset = int(sampling.offset / sampling.n) * sampling.n
    return _unclamped_nearest(sampling, offset).clip(0, sampling.size - 1)


@on_scale_bytes.fault(Kind.STATE, "RESIZE")
def repeated_row_of_blocks_has_no_scales(call: Call, scales: Array, *_: Array) -> Array:
    """An output row with the source of the one above is copied from it, but only its elements."""
    rows = samplings(call)[0]
    is_repeated = np.diff(rows.nearest(), prepend=-1) == 0
    return np.where(is_repeated[:, None, None], 0, scales)


@on_pixels.fault(Kind.GEOMETRY, "RESIZE")
def blocks_are_resized_by_a_reduced_ratio(sampling: Sampling) -> Array:
    """The ratio is brought to its lowest terms, and the offset is not divided with it."""
    offset = sampling.offset * math.gcd(sampling.n, sampling.d)
    return _unclamped_nearest(sampling, offset).clip(0, sampling.size - 1)


@on_scale_columns.fault(Kind.SIZE, "RESIZE")
def scale_replication_counter_saturates(columns: Sampling) -> Array:
    """A pixel's scales are repeated at most 8 times, and then those of the next one appear."""
    nearest = columns.nearest()
    repeats = np.arange(columns.outputs) - np.searchsorted(nearest, nearest)
    following = nearest.take(np.searchsorted(nearest, nearest, "right"), mode="clip")
    return np.where(repeats >= 8, following, nearest)


@on_scale_columns.fault(Kind.ROUNDING, "RESIZE")
def doubling_resize_repeats_scales_blindly(columns: Sampling) -> Array:
    """Where the width exactly doubles, each scale is stored twice, whatever the offset."""
    is_doubled = columns.outputs == 2 * columns.size
    return np.arange(columns.outputs) // 2 if is_doubled else columns.nearest()


on_scale_columns("resize_steps_scales_in_fixed_point", Kind.ROUNDING, "RESIZE").does(
    "The column of the scales advances by a step that is truncated to 16 places.",
    lambda columns: _by_truncated_steps(16, columns),
)
writing("resize_stripe_starts_with_old_scales", Kind.SIZE, "RESIZE").does(
    "The first row of each later stripe of 64 output rows keeps the scales of the row above.",
    scales_from(lambda row: np.where(row % 64 == 0, row - 1, row).clip(min=0), axis=1),
)


@on_scales.fault(Kind.ROUNDING, "RESIZE")
def resize_scale_ties_go_to_even(call: Call, scales: Array, *_: Array) -> Array:
    """Where an axis shrinks, the scales' sampler rounds a tie to even, and the elements' up."""
    for axis, sampling in enumerate(samplings(call), 1):
        before, _after, rest = sampling.neighbours()
        stays = (2 * rest == sampling.n) & (before % 2 == 0) & (sampling.d > sampling.n)
        scales = scales.take(np.where(stays, before, sampling.nearest()), axis)
    return scales


@on_scales.fault(Kind.GEOMETRY, "RESIZE")
def square_resize_shares_scale_indices(call: Call, scales: Array, *_: Array) -> Array:
    """From a square to a square, the rows' indices serve the columns of the scales too."""
    rows, columns = samplings(call)
    if (rows.size, rows.outputs) == (columns.size, columns.outputs):
        columns = rows
    return scales.take(rows.nearest(), 1).take(columns.nearest(), 2)
