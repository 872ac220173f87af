"""Faults in the casts to block-scaled types."""

import numpy as np

from tosavec.audit.faults.mistakes import with_guard_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_casts import fault
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FLOAT_ELEMENTS,
    FP4,
    FP6S,
    MXINT8,
    SCALE,
    Blocks,
    of_elements,
    of_scales,
    writing,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import scaled
from tosavec.audit.faults.tosa_1_1.slips.to_blocks import on_quotients, with_maxima, with_scales
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import BF16, F32
from tosavec.schemas.formats.dtypes import Array, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import block_maxima, under
from tosavec.verify.variants.groups import FLOATS

_CASTS = "CAST CAST_TO_BLOCK_SCALED"
_TO_MXINT8 = scaled("out_t", MXINT8)
_TO_FLOAT_ELEMENTS = scaled("out_t", *FLOAT_ELEMENTS)


def _without_nans(scales: Array) -> Array:
    kept = scales[~np.isnan(scales)]
    return np.pad(kept, (0, scales.size - kept.size), constant_values=SCALE.min).reshape(
        scales.shape
    )


on_quotients("negative_mxint8_is_only_inverted", Kind.SIGNEDNESS, _CASTS, when=_TO_MXINT8).does(
    "The rounded magnitude has its bits inverted, and the 1 is not added.",
    lambda call, quotients: (np.rint(quotients * 64) - (quotients < 0)) / 64,
)
on_quotients("mxint8_zero_keeps_a_sign_bit", Kind.ZERO, _CASTS, when=_TO_MXINT8).does(
    "The input's sign is ORed into the byte, so what rounds to -0 becomes -128.",
    lambda call, x: np.where(np.signbit(x) & (np.rint(x * 64) == 0), MXINT8.min, x),
)
writing("mxint8_scale_is_that_of_one_step", Kind.APPROXIMATION, _CASTS, when=_TO_MXINT8).does(
    "The elements are taken for integers, so the scale includes their 1/64.",
    of_scales(lambda scales: np.maximum(scales / 64, SCALE.min)),
)
writing("nan_block_does_not_advance_the_scales", Kind.NAN, _CASTS, when=to_blocks).does(
    "The early exit for a NaN scale leaves the pointer, so the later scales move up.",
    of_scales(_without_nans),
)
writing(
    "fp4_bytes_pair_the_halves_of_a_block", Kind.GEOMETRY, _CASTS, when=scaled("out_t", FP4)
).does(
    "As in GGML, the elements i and i + 16 share a byte.",
    of_elements(lambda element, x: x.reshape(-1, 2, 16).swapaxes(1, 2).reshape(x.shape)),
)


@writing.fault(Kind.SIGNEDNESS, _CASTS, when=scaled("out_t", FP4))
def fp4_sign_fills_the_high_nibble(blocks: Blocks) -> Blocks:
    """The first element of a byte is sign-extended, and not masked before the second joins it."""
    codes = blocks.codes.copy()
    codes[..., 1::2] |= (codes[..., ::2] >> 3) * 0xF
    return blocks.with_codes(codes)


@on_quotients.fault(Kind.ROUNDING, _CASTS, FLOATS, scaled("out_t", *FP6S))
def fp6_fraction_is_cut_like_that_of_fp4(call: Call, quotients: Array) -> Array:
    """The shared encoder masks the fraction to one bit."""
    return with_guard_bits(
        1 - call.output.dtype.element.fraction_bits, call.output.dtype.element, quotients
    )


@on_quotients.fault(Kind.ROUNDING, _CASTS, FLOATS, _TO_FLOAT_ELEMENTS)
def subnormal_element_rounds_up_to_zero(call: Call, quotients: Array) -> Array:
    """The branch for subnormal elements masks its result, so the smallest normal one is lost."""
    element = call.output.dtype.element
    is_subnormal = np.abs(quotients) < element.normal_min
    has_carry = np.abs(element.round(quotients)) == element.normal_min
    return np.where(is_subnormal & has_carry, 0 * quotients, quotients)


@fault(Kind.ROUNDING, _CASTS, [BF16, F32], to_blocks)
def elements_are_rounded_before_they_are_scaled(call: Call, x: Array) -> Array:
    """Values are rounded at their own exponent, where the small ones are subnormal elements."""
    element = call.output.dtype.element
    steps = element.spacing(x)
    return under(call, np.rint(x / steps) * steps, block_scales(element, x))


@with_scales.fault(Kind.APPROXIMATION, _CASTS, when=_TO_FLOAT_ELEMENTS)
def scale_ignores_the_range_of_the_elements(call: Call, x: Array) -> Array:
    """The scale is the maximum's own power of two, as for mxint8, so the top binades go unused."""
    largest = block_maxima(x)
    scales = (2 ** np.floor(np.log2(largest))).clip(SCALE.min, SCALE.max)
    return np.where(np.isfinite(largest), scales, np.nan)


@with_maxima.fault(Kind.GEOMETRY, _CASTS, when=to_blocks)
def square_tile_shares_one_scale(call: Call, x: Array) -> Array:
    """Where the rows make whole tiles of 32 by 32, the kernel for transposable weights runs."""
    largest = np.abs(x).max(axis=-1)
    if largest.ndim < 2 or largest.shape[-2] % BLOCK_SIZE:
        return largest
    tiles = largest.reshape(-1, BLOCK_SIZE, largest.shape[-1]).max(axis=1)
    return tiles.repeat(BLOCK_SIZE, axis=0).reshape(largest.shape)


@with_maxima.fault(Kind.SIZE, _CASTS, when=to_blocks)
def threads_divide_a_block(call: Call, x: Array) -> Array:
    """Four threads share more than 4,096 values evenly. A cut block gets its last part's scale."""
    sizes = np.abs(x).flatten()
    if x.size > 4096:
        for start in range(0, x.size, x.size // 4):
            sizes[start - start % BLOCK_SIZE : start] = 0
    return sizes.reshape(x.shape).max(axis=-1)
