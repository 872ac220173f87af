"""Faults that several operators share, where they copy elements and scales."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.mistakes import only_first, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    flush_elements,
    of_elements,
    of_scales,
    scale_read_as,
    spread_nan_to_scale,
    without_tail,
)
from tosavec.audit.faults.tosa_1_1.block_moves.builders import (
    COPYING,
    RESHAPES,
    has_blocks,
    holding,
)
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP4, FP6S, GATHERS, MXINT8, SCALE
from tosavec.operators.support import E5M2, F32
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import rounded


@writing.fault(Kind.ACCUMULATOR, COPYING, when=has_blocks)
def blocks_are_moved_as_fp32(blocks: Blocks) -> Blocks:
    """The values pass through fp32, and a block that overflows there gets a NaN scale."""
    overflows = np.isinf(rounded(F32, blocks.values)) & np.isfinite(blocks.elements)
    is_lost = any_in_block(overflows)
    return replace(blocks, scales=np.where(is_lost, np.nan, blocks.scales))


writing("moved_nan_scale_is_clipped", Kind.NAN, f"CONST {COPYING}", when=has_blocks).does(
    "A scale is held as an exponent within -127 to 127.", scale_read_as(np.nan, SCALE.max)
)


@writing.fault(Kind.NAN, "CONCAT SLICE TILE REVERSE", [dtype.in_blocks for dtype in FP8S])
def moved_nan_element_sets_its_scale(blocks: Blocks) -> Blocks:
    """The output stage is that of a cast, and marks the whole block of a NaN."""
    return spread_nan_to_scale(blocks)


writing(
    "moved_mxint8_is_kept_symmetric",
    Kind.SIGNEDNESS,
    "CONCAT SLICE TRANSPOSE SCATTER",
    [MXINT8.in_blocks],
).does(
    "The output stage clips to 127 either way, as it does for a cast.",
    of_elements(lambda element, x: np.maximum(x, -element.max)),
)
writing(
    "copy_of_scales_loses_its_tail", Kind.SIZE, f"CONST IDENTITY {RESHAPES}", when=has_blocks
).does(
    "Scales are copied in vectors of 16 bytes, and those left over are lost.",
    of_scales(lambda scales: without_tail(16, scales)),
)
writing("fp6_copy_counts_half_bytes", Kind.SIZE, f"IDENTITY {RESHAPES}", when=holding(*FP6S)).does(
    "Any element below 8 bits counts as 4, so that the last third is not copied.",
    of_elements(lambda element, x: zero_from(x.size * 2 // 3, x.ravel(), 0).reshape(x.shape)),
)
writing(
    "moved_elements_lose_minus_zero", Kind.ZERO, f"CONST {COPYING}", when=holding(*FLOAT_ELEMENTS)
).does(
    "Elements are unpacked to fixed point, and packed again.",
    of_elements(lambda element, x: x + 0.0),
)


@writing.fault(Kind.ZERO, "IDENTITY CONCAT SLICE TILE")
def moved_block_of_zeros_loses_its_scale(blocks: Blocks) -> Blocks:
    """The compressed memory holds only a flag for it, even if its scale is NaN."""
    is_used = any_in_block(blocks.codes)
    return replace(blocks, scales=np.where(is_used, blocks.scales, SCALE.min))


writing(
    "moved_infinite_elements_saturate",
    Kind.INFINITY,
    "TRANSPOSE REVERSE TILE GATHER",
    [E5M2.in_blocks],
).does(
    "Elements are shuffled as fp16, and come back through a saturating conversion.",
    of_elements(lambda element, x: x.clip(element.min, element.max)),
)
writing(
    "moved_subnormal_elements_are_flushed",
    Kind.ZERO,
    "TRANSPOSE REVERSE SLICE GATHER",
    when=holding(*FLOAT_ELEMENTS),
).does(
    "Elements are widened for the shuffle, by a decoder that has no subnormal values.",
    flush_elements,
)


@writing.fault(Kind.SIZE, f"IDENTITY CONCAT SLICE TILE {GATHERS}", when=holding(*FP6S))
def fp6_row_is_copied_in_whole_vectors(blocks: Blocks) -> Blocks:
    """Any row of blocks is taken to fill vectors of 16 bytes, but an odd count leaves 8."""
    codes = blocks.codes.copy()
    if blocks.scales.shape[-1] % 2:
        codes[..., -10:] = 0
        codes[..., -11] &= 0b000011
    return blocks.with_codes(codes)


@writing.fault(Kind.SIZE, f"IDENTITY {RESHAPES}", when=holding(FP4, *FP6S))
def packed_copy_drops_last_half_line(blocks: Blocks) -> Blocks:
    """Over 512 bytes of packed elements are copied in lines of 32 bytes, and the rest is lost."""
    if blocks.packed_size <= 512:
        return blocks
    copied = blocks.packed_size // 32 * 32
    codes = only_first(copied * 8 // blocks.element.packed_bits, blocks.codes)
    return blocks.with_codes(codes)


@writing.fault(Kind.SIZE, f"IDENTITY {RESHAPES}", when=holding(*FP6S))
def streaming_fp6_copy_drops_eight_bytes(blocks: Blocks) -> Blocks:
    """From 4,096 bytes on, stores of 16 bytes miss the last 8 of an odd count of blocks."""
    size = blocks.packed_size
    return blocks.cleared(blocks.offsets >= size - size % 16) if size >= 4096 else blocks


@writing.fault(Kind.SIZE, f"IDENTITY {RESHAPES}", when=has_blocks)
def last_full_page_has_length_zero(blocks: Blocks) -> Blocks:
    """A copy of several whole pages gives the last one its length modulo 4,096, which is zero."""
    size = blocks.packed_size
    if size <= 4096 or size % 4096:
        return blocks
    return blocks.cleared(blocks.offsets >= size - 4096)
