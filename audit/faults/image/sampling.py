"""Faults in where RESIZE takes its samples."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.image import Sampling, samplings
from tosavec.operators.support import F16, F32, I8, I16, I32, I48
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right, rounded

_NEAREST = gives(I8, I16, *FLOATS)
BILINEAR = gives(I32, I48, *FLOATS)
_AlongAxis = Callable[[Sampling, Array], Array]


def resampled(
    call: Call,
    x: Array,
    position: _AlongAxis = lambda s, at: at,
    inside: _AlongAxis = lambda s, index: index.clip(0, s.size - 1),
) -> Array:
    """RESIZE with another `position` for each sample, or another way to bring an index `inside`.

    An index equal to the axis's size reads zero.
    """
    x = np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)])
    for axis, s in enumerate(samplings(call), 1):
        index, rest = np.divmod(position(s, _positions(s, s.d)), s.n)
        if _is_nearest(call):
            x = x.take(inside(s, index + (2 * rest >= s.n)), axis)
            continue
        rest = rest.reshape(-1, *[1] * (3 - axis))
        near, far = x.take(inside(s, index), axis), x.take(inside(s, index + 1), axis)
        x = near * (s.n - rest) + far * rest
        x = x / s.n if call.dtype.is_float else x
    return x


def _is_nearest(call: Call) -> bool:
    return call.attributes.mode is ResizeMode.NEAREST


def _positions(s: Sampling, step: int) -> Array:
    return np.arange(s.outputs) * step + s.offset


@Builder
def on_position(change: _AlongAxis, call: Call, x: Array, *_: Array) -> Array:
    """The step moves the samples along each axis. They are counted in 1 / scale_n of a pixel."""
    return resampled(call, x, change)


@Builder
def on_nearest(change: _AlongAxis, call: Call, x: Array, *_: Array) -> Array:
    """The step moves the samples in NEAREST mode only."""
    return resampled(call, x, change) if _is_nearest(call) else resampled(call, x)


@Builder
def on_index(inside: _AlongAxis, call: Call, x: Array, *_: Array) -> Array:
    """The step brings each pixel's index inside the image."""
    return resampled(call, x, inside=inside)


on_index("resize_index_clamped_to_output_size", Kind.GEOMETRY, "RESIZE").does(
    "An index stops at the output's last row or column too, which matters when shrinking.",
    lambda s, index: index.clip(0, min(s.size, s.outputs) - 1),
)
on_index("resize_reads_zero_outside", Kind.PADDING, "RESIZE").does(
    "Beyond the edge lies zero, not the edge pixel.",
    lambda s, i: np.where((i < 0) | (i >= s.size), s.size, i),
)
on_index("resize_wraps_past_last_pixel", Kind.PADDING, "RESIZE").does(
    "The pixel after the last is the first.", lambda s, index: np.maximum(index, 0) % s.size
)
on_index("resize_reflects_before_first_pixel", Kind.PADDING, "RESIZE").does(
    "The pixel before the first mirrors the second, in place of repeating the edge.",
    lambda s, index: np.abs(index).clip(0, s.size - 1),
)
on_index("resize_source_limited_to_4096", Kind.SIZE, "RESIZE").does(
    "The image is sampled as a texture, whose coordinates stop at 4095.",
    lambda s, index: index.clip(0, min(s.size, 4096) - 1),
)

on_nearest("nearest_ties_down", Kind.ROUNDING, "RESIZE", when=_NEAREST).does(
    "A sample halfway between two pixels takes the first.",
    lambda s, at: np.where(2 * (at % s.n) == s.n, at - 1, at),
)
on_nearest("nearest_half_rounded_down", Kind.ROUNDING, "RESIZE", when=_NEAREST).does(
    "The threshold is scale_n / 2 as an integer, which is too low for an odd scale_n.",
    lambda s, at: np.where(at % s.n == s.n // 2, at + 1, at) if s.n > 1 else at,
)
on_position("resize_step_in_fixed_point", Kind.ACCUMULATOR, "RESIZE").does(
    "The step is cut to 16 fraction bits and added up, so positions drift along a long axis.",
    lambda s, at: at - ((np.arange(s.outputs) * ((s.d << 16) % s.n) + 2**15) >> 16),
)
on_position("resize_remainder_in_8_bits", Kind.ACCUMULATOR, "RESIZE").does(
    "The position within a pixel wraps at 256.", lambda s, at: at - (at % s.n & ~255)
)
on_position("resize_offset_ignored", Kind.GEOMETRY, "RESIZE").does(
    "Sampling starts at the first pixel, whatever the offset.", lambda s, at: at - s.offset
)
on_position("resize_scale_from_shapes", Kind.GEOMETRY, "RESIZE").does(
    "The step comes from the ratio of the sizes, not from the scale.",
    lambda s, at: np.arange(s.outputs) * s.size * s.n // s.outputs + s.offset,
)
on_position("resize_negative_border_crops_start", Kind.GEOMETRY, "RESIZE").does(
    "A negative border is cut from the start of the axis, not from its end.",
    lambda s, at: at - min(s.border, 0),
)
on_position("resize_offset_limited_to_one_pixel", Kind.GEOMETRY, "RESIZE").does(
    "A positive offset only sets the phase, and its whole pixels are lost.",
    lambda s, at: at - max(s.offset, 0) // s.n * s.n,
)
on_position("resize_doubling_path_assumes_half_pixel", Kind.GEOMETRY, "RESIZE").does(
    "An axis scaled by exactly 2 with a negative offset starts a quarter pixel early.",
    lambda s, at: at - s.offset - s.n // 4 if s.n == 2 * s.d and s.offset < 0 else at,
)
on_position("resize_reduced_scale_truncates_offset", Kind.GEOMETRY, "RESIZE").does(
    "The scale is put in lowest terms, and the offset loses its remainder.",
    lambda s, at: at - s.offset % np.gcd(s.n, s.d),
)
on_position("resize_offset_multiplied_by_step", Kind.GEOMETRY, "RESIZE").does(
    "The position is (o + offset) * scale_d, not o * scale_d + offset.",
    lambda s, at: at + s.offset * (s.d - 1),
)
on_position("resize_clamps_pair_and_keeps_fraction", Kind.PADDING, "RESIZE").does(
    "From the last pixel on, the pair of pixels steps back inside, but its fraction stays.",
    lambda s, at: np.where(at >= (s.size - 1) * s.n, at - s.n, at),
)
on_position("resize_negative_position_truncated", Kind.ROUNDING, "RESIZE").does(
    "A position before the first pixel divides toward zero, and so lands after it.",
    lambda s, at: np.where(at < 0, at % s.n, at),
)
on_position("nearest_ties_to_even", Kind.ROUNDING, "RESIZE", when=gives(I8, I16)).does(
    "A sample halfway between two pixels takes the even one.",
    lambda s, at: np.where(2 * (at % (2 * s.n)) == s.n, at - 1, at),
)
on_position("nearest_decided_by_8_bit_fraction", Kind.ROUNDING, "RESIZE", when=_NEAREST).does(
    "Nearest sampling rounds the fraction to 8 bits first, so just under a half goes up.",
    lambda s, at: at + s.n // 512,
    only_if=_is_nearest,
)
on_position("nearest_needs_a_step_past_half", Kind.ROUNDING, "RESIZE", when=_NEAREST).does(
    "The test is dy > (scale_n + 1) / 2, so the second pixel is chosen one step late.",
    lambda s, at: np.where(at % s.n > 0, at - 1, at),
    only_if=_is_nearest,
)
on_position("resize_fraction_divided_as_integers", Kind.ROUNDING, "RESIZE", FLOATS).does(
    "The remainder is not cast before it is divided by scale_n, so every fraction is zero.",
    lambda s, at: at - at % s.n,
)
on_position("resize_position_in_16_bits", Kind.SIZE, "RESIZE").does(
    "The position, in steps of 1 / scale_n, wraps at 16 bits.", lambda s, at: rounded(I16, at)
)
on_position("resize_step_in_11_bits", Kind.SIZE, "RESIZE").does(
    "The register for scale_d is as narrow as that for scale_n, and wraps past 2048.",
    lambda s, at: _positions(s, (s.d - 1) % 2048 + 1),
)
on_position("resize_denominator_in_12_bits", Kind.SIZE, "RESIZE").does(
    "The denominator gets a field as wide as the numerator's, though it may be 16 times more.",
    lambda s, at: _positions(s, s.d % 4096),
)
on_position("resize_whole_step_in_3_bits", Kind.SIZE, "RESIZE").does(
    "The step is split into whole pixels and a remainder, and the whole pixels wrap at 8.",
    lambda s, at: _positions(s, s.d % (8 * s.n)),
)
on_position("resize_phase_restarts_with_each_tile", Kind.SIZE, "RESIZE").does(
    "Each tile of 128 outputs starts a whole number of pixels after the first tile.",
    lambda s, at: at - (np.arange(s.outputs) & ~127) * s.d % s.n,
)
on_position("resize_offset_in_13_bits", Kind.SIZE, "RESIZE").does(
    "The offset's field holds plus or minus twice the largest scale_n, not 16 times.",
    lambda s, at: at - s.offset + in_bits(13, np.array(s.offset)),
)
on_position("resize_by_whole_step_becomes_slice", Kind.STATE, "RESIZE").does(
    "An axis that shrinks by a whole factor is a strided slice, without the offset's fraction.",
    lambda s, at: at - at % s.n if s.d > s.n and s.d % s.n == 0 else at,
)
on_position("resize_position_in_fp16", Kind.THROUGH_FLOAT, "RESIZE").does(
    "The position, in pixels, is held as fp16.",
    lambda s, at: np.rint(rounded(F16, at / s.n) * s.n).astype(int),
)

instead("resize_to_same_shape_removed", Kind.STATE, "RESIZE").does(
    "A resize that keeps the shape is taken for an identity, whatever its offset.",
    lambda call, x, *geometry: x if x.shape == call.output.shape else right(call, x, *geometry),
)
instead("resize_equal_numerators_share_step", Kind.GEOMETRY, "RESIZE").does(
    "Equal numerators are taken for a uniform scale, so the width uses the height's step.",
    lambda call, x, scale, *_: resampled(call, x, lambda s, at: _positions(s, scale[1])),
    only_where=lambda call, x, scale, *_: scale[0] == scale[2],
)


@on_position.fault(Kind.ROUNDING, "RESIZE", [I8, I16, F16, F32], BILINEAR)
def bilinear_weights_in_4_bits(s: Sampling, at: Array) -> Array:
    """Positions between pixels are cut to sixteenths."""
    return -(-(at * 16 // s.n) * s.n // 16)


@on_position.fault(Kind.THROUGH_FLOAT, "RESIZE")
def resize_index_by_fp32_reciprocal(s: Sampling, at: Array) -> Array:
    """The remainder is exact, but the index comes from an fp32 reciprocal and may be one short."""
    index = np.floor(F32.store(at) * F32.store(1 / s.n)).astype(np.int64)
    return index * s.n + at % s.n


@fault(Kind.GEOMETRY, "RESIZE")
def resize_offsets_swapped(call: Call, x: Array, scale: Array, offset: Array, _: Array) -> Array:
    """Each axis takes the other's offset."""
    return resampled(call, x, lambda s, at: at - 2 * s.offset + offset.sum())


@fault(Kind.GEOMETRY, "RESIZE", when=gives(I8, I16))
def nearest_width_takes_height_threshold(call: Call, x: Array, scale: Array, *_: Array) -> Array:
    """Twice the remainder is compared with scale_y_n along both axes."""
    return resampled(call, x, lambda s, at: (at // s.n + (2 * (at % s.n) >= scale[0])) * s.n)


@fault(Kind.GEOMETRY, "RESIZE")
def resize_column_clamped_to_height(call: Call, x: Array, *_: Array) -> Array:
    """A column's index stops at IH - 1 too, so a wide image repeats one of its columns."""
    return resampled(call, x, inside=lambda s, index: index.clip(0, min(s.size, x.shape[1]) - 1))


@fault(Kind.ROUNDING, "RESIZE")
def resize_floor_steps_exact_negative_quotient(call: Call, x: Array, *_: Array) -> Array:
    """Every negative position's quotient is lowered, so exactly -1 reads zero outside the image."""
    return resampled(
        call,
        x,
        lambda s, at: np.where(at == -s.n, 2 * at, at),
        lambda s, index: np.where(index < -1, s.size, index.clip(0, s.size - 1)),
    )
