"""Faults in the casts to block-scaled types."""

import numpy as np

from tosavec.audit.faults import record
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Builder, Change, Kind
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.pieces import FP4, FP6S, MXINT8, SCALE, scaled
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import BF16, F16, F32
from tosavec.schemas.formats.dtypes import Array, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import block_maxima, block_scale_from_the_exponent, under
from tosavec.verify.variants.groups import FLOATS, FP8S
from tosavec.verify.variants.record import flushed, rounded

_CASTS = "CAST CAST_TO_BLOCK_SCALED"
fault = in_blocks(record.instead).fault


def _scales(call: Call, x: Array) -> Array:
    return block_scales(call.output.dtype.element, x)


@in_blocks
@Builder
def with_maxima(largest_of: Change, call: Call, x: Array) -> Array:
    """The step takes the input as [..., block, lane], and gives each block's largest magnitude."""
    largest = largest_of(call, x.reshape(*x.shape[:-1], -1, BLOCK_SIZE))
    return under(call, x, _scales(call, largest.repeat(BLOCK_SIZE, axis=-1)))


@in_blocks
@Builder
def with_scales(scales_of: Change, call: Call, x: Array) -> Array:
    """The step takes the input, and gives a scale for each element."""
    return under(call, x, scales_of(call, x))


@in_blocks
@Builder
def on_quotients(change: Change, call: Call, x: Array) -> Array:
    """The step changes the values after their division by the right scales."""
    scales = _scales(call, x)
    return under(call, change(call, x / scales) * scales, scales)


with_maxima("block_maximum_misses_the_last_lane", Kind.SIZE, _CASTS, when=to_blocks).does(
    "The search ends after 31 values.", lambda call, x: np.abs(x[..., :-1]).max(axis=-1)
)
with_maxima("block_magnitude_taken_after_the_search", Kind.SIGNEDNESS, _CASTS, when=to_blocks).does(
    "The scale comes from the magnitude of the highest value.",
    lambda call, x: np.abs(x.max(axis=-1)),
)
with_maxima("block_maximum_runs_along_the_row", Kind.STATE, _CASTS, when=to_blocks).does(
    "The maximum is cleared for each row, and not for each block.",
    lambda call, x: np.maximum.accumulate(np.abs(x).max(axis=-1), axis=-1),
)
with_maxima("block_maximum_starts_at_an_epsilon", Kind.INFINITY, _CASTS, when=to_blocks).does(
    "The search starts from 1e-12, to keep zero out of the logarithm.",
    lambda call, x: np.abs(x).max(axis=-1, initial=1e-12),
)
with_scales("block_of_zeros_is_left_unscaled", Kind.ZERO, _CASTS, when=to_blocks).does(
    "Its scale is 1, and not the smallest.",
    lambda call, x: np.where(block_maxima(x) == 0, 1, _scales(call, x)),
)


@with_scales.fault(Kind.NAN, _CASTS, when=to_blocks)
def nan_flag_is_shared_by_two_blocks(call: Call, x: Array) -> Array:
    """A vector of 64 lanes has one flag for NaN and infinity, which sets both of its scales."""
    starts = np.arange(0, x.size, 2 * BLOCK_SIZE)
    flags = np.logical_or.reduceat(~np.isfinite(x).ravel(), starts)
    is_flagged = flags.repeat(2 * BLOCK_SIZE)[: x.size].reshape(x.shape)
    return np.where(is_flagged, np.nan, _scales(call, x))


@with_scales.fault(Kind.APPROXIMATION, _CASTS, when=scaled("out_t", *FP6S))
def fp6_scale_fits_the_other_format(call: Call, x: Array) -> Array:
    """The table of the largest elements has those of fp6e3m2 and fp6e2m3 exchanged."""
    (other,) = set(FP6S) - {call.output.dtype.element}
    return block_scales(other, x)


@with_scales.fault(Kind.APPROXIMATION, _CASTS, [BF16, F32], to_blocks)
def scale_byte_of_a_tiny_block_wraps(call: Call, x: Array) -> Array:
    """The biased exponent is not clipped at 0 before it is stored in a byte."""
    unclipped = _scales(call, x * 2.0**64) / 2.0**64
    wrapped = np.where(unclipped == SCALE.min / 2, np.nan, unclipped * 2.0**256)
    return np.where((unclipped < SCALE.min) & (block_maxima(x) > 0), wrapped, _scales(call, x))


on_quotients(
    "new_elements_have_no_subnormals", Kind.ZERO, _CASTS, FLOATS, scaled("out_t", *FP8S, *FP6S)
).does(
    "A quotient below the smallest normal element becomes zero.",
    lambda call, quotients: flushed(call.output.dtype.element, quotients),
)


@on_quotients.fault(Kind.ROUNDING, _CASTS, FLOATS, scaled("out_t", *FP8S, *FP6S, FP4))
def element_fraction_rounds_on_its_own(call: Call, quotients: Array) -> Array:
    """A fraction that rounds up to 2 wraps to 1, and the exponent stays."""
    element = call.output.dtype.element
    result = element.round(quotients)
    has_carry = np.frexp(result)[1] > np.frexp(quotients)[1]
    return np.where(has_carry & (np.abs(quotients) >= element.normal_min), result / 2, result)


@on_quotients.fault(Kind.ROUNDING, _CASTS, when=to_blocks)
def elements_are_divided_by_the_unrounded_scale(call: Call, quotients: Array) -> Array:
    """The scale becomes a power of two only where it is stored."""
    largest = block_maxima(quotients)
    return np.where(largest > 0, quotients / largest * call.output.dtype.element.max, quotients)


@fault(Kind.ROUNDING, _CASTS, FLOATS, to_blocks)
def scale_is_raised_after_the_elements_are_made(call: Call, x: Array) -> Array:
    """Where the largest value rounds past the elements' range, only the scale is corrected."""
    stored = block_scale_from_the_exponent(call, x)
    stored["scale"] = SCALE.store(_scales(call, x))
    return stored


@fault(Kind.SIGNEDNESS, _CASTS, FLOATS, scaled("out_t", MXINT8))
def mxint8_rounds_up_into_its_sign(call: Call, x: Array) -> Array:
    """The largest exponent gives the scale, and a value that rounds to 128 is not clipped."""
    scales = SCALE.widen(block_scale_from_the_exponent(call, x)["scale"])
    steps = scales * MXINT8.normal_min
    return under(call, in_bits(8, np.rint(x / steps)) * steps, scales)


@fault(Kind.ACCUMULATOR, _CASTS, [F16], to_blocks)
def reciprocal_of_the_scale_is_fp16(call: Call, x: Array) -> Array:
    """Values are multiplied by it in their own type, where it overflows for a small block."""
    scales = _scales(call, x)
    return under(call, np.where(x == 0, x, x * rounded(F16, 1 / scales) * scales), scales)
