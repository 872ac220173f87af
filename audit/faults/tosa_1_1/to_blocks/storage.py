"""Faults in how the right elements and scales are encoded and laid out."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import amending, writing
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    in_tiles_of_128_by_4,
    of_elements,
    of_scales,
    reverse_packing,
    without_tail,
)
from tosavec.audit.faults.tosa_1_1.mistakes import last_refreshed, run_before
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP4, FP6S, MXINT8, SCALE
from tosavec.audit.faults.tosa_1_1.to_blocks.builders import CASTS, into
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S

_PACK_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]
"""Of eight groups of four bytes, after two narrowings within each half of a vector."""


def _without_nans(scales: Array) -> Array:
    kept = scales[~np.isnan(scales)]
    return np.pad(kept, (0, scales.size - kept.size), constant_values=SCALE.min).reshape(
        scales.shape
    )


def _swizzled(scales: Array) -> Array:
    rows = scales.reshape(-1, scales.shape[-1])
    order = np.arange(len(rows))
    tiled = len(rows) // 128 * 128
    order[:tiled] = order[:tiled].reshape(-1, 4, 32).swapaxes(1, 2).ravel()
    return rows[order].reshape(scales.shape)


@writing.fault(Kind.ACCUMULATOR, CASTS, when=into(*FP6S))
def fp6_group_is_packed_in_16_bits(blocks: Blocks) -> Blocks:
    """Four elements are shifted into a short, and so their third byte is zero."""
    return blocks.with_codes(blocks.codes & np.resize([0x3F, 0x3F, 0x0F, 0], blocks.codes.shape))


writing("elements_are_packed_from_the_top", Kind.GEOMETRY, CASTS, when=into(FP4, *FP6S)).does(
    "The first element of a byte, or of three bytes, goes into the highest bits.", reverse_packing
)
writing("fp4_bytes_pair_the_halves_of_a_block", Kind.GEOMETRY, CASTS, when=into(FP4)).does(
    "As in GGML, the elements i and i + 16 share a byte.",
    of_elements(lambda element, x: x.reshape(-1, 2, 16).swapaxes(1, 2).reshape(x.shape)),
)
writing(
    "narrowed_elements_keep_the_order_of_the_pack", Kind.GEOMETRY, CASTS, [F32], into(MXINT8, *FP8S)
).does(
    "Words are narrowed to bytes within each half of a vector, and no permutation follows.",
    of_elements(lambda element, x: x.reshape(-1, 8, 4)[:, _PACK_ORDER].reshape(x.shape)),
)
writing("scales_are_written_column_major", Kind.GEOMETRY, CASTS, when=to_blocks).does(
    "The scales are laid out block by block, as a matrix unit wants them.",
    of_scales(lambda scales: scales.reshape(-1, scales.shape[-1]).T.reshape(scales.shape)),
)
writing("nan_block_does_not_advance_the_scales", Kind.NAN, CASTS, when=to_blocks).does(
    "The early exit for a NaN scale leaves the pointer, so the later scales move up.",
    of_scales(_without_nans),
)
writing("mxint8_is_written_with_a_sign_bit", Kind.SIGNEDNESS, CASTS, when=into(MXINT8)).does(
    "An element is a sign and a magnitude, as the other formats are.",
    lambda blocks: blocks.with_codes(np.abs(blocks.elements) * 64 + 128 * (blocks.elements < 0)),
)


@writing.fault(Kind.SIGNEDNESS, CASTS, when=into(*FLOAT_ELEMENTS))
def float_element_is_negated_as_an_integer(blocks: Blocks) -> Blocks:
    """The sign is applied to the magnitude's code in two's complement, as for mxint8."""
    element, codes = blocks.element, blocks.codes.astype(np.int64)
    negated = -(codes & element.magnitude_mask) % (1 << element.bits)
    return blocks.with_codes(np.where(codes & element.sign_bit, negated, codes))


@writing.fault(Kind.SIGNEDNESS, CASTS, when=into(FP4))
def fp4_sign_fills_the_high_nibble(blocks: Blocks) -> Blocks:
    """The first element of a byte is sign-extended, and not masked before the second joins it."""
    codes = blocks.codes.copy()
    codes[..., 1::2] |= (codes[..., ::2] >> 3) * 0xF
    return blocks.with_codes(codes)


writing("last_word_of_scales_is_not_written", Kind.SIZE, CASTS, when=to_blocks).does(
    "Scales are stored four at a time, and those left over are lost.",
    of_scales(lambda scales: without_tail(4, scales)),
)
writing("scales_of_128_rows_are_interleaved", Kind.SIZE, CASTS, when=to_blocks).does(
    "The kernel for a whole tile leaves its scales as a matrix unit reads them, 32 rows by 4.",
    of_scales(_swizzled),
)


@writing.fault(Kind.ZERO, CASTS, when=to_blocks)
def block_of_zeros_repeats_the_last_elements(blocks: Blocks) -> Blocks:
    """Its early exit sets the scale, and the register of elements is stored as it was."""
    rows = blocks.elements.reshape(-1, BLOCK_SIZE)
    sources = last_refreshed(rows.any(axis=1))
    return replace(blocks, elements=rows[sources].reshape(blocks.elements.shape))


writing("mxint8_scale_is_that_of_one_step", Kind.APPROXIMATION, CASTS, when=into(MXINT8)).does(
    "The elements are taken for integers, so the scale includes their 1/64.",
    of_scales(lambda scales: np.maximum(scales / 64, SCALE.min)),
)


@writing.fault(Kind.NAN, CASTS, when=to_blocks)
def nan_block_leaves_the_loop_over_its_row(blocks: Blocks) -> Blocks:
    """The early exit is a break, so the elements of the row's later blocks stay zero."""
    has_ended = np.logical_or.accumulate(np.isnan(blocks.element_scales), axis=-1)
    return replace(blocks, elements=np.where(has_ended, 0, blocks.elements))


writing(
    "packed_element_has_its_sign_masked_off", Kind.SIGNEDNESS, CASTS, when=into(FP4, *FP6S)
).does(
    "The encoder puts the sign in bit 7, as for fp8, and the packer keeps only the low bits.",
    of_elements(lambda element, x: np.abs(x)),
)


@writing.fault(Kind.GEOMETRY, CASTS, when=to_blocks)
def each_matrix_writes_its_scales_at_the_start(blocks: Blocks) -> Blocks:
    """The loop over the outer axes advances only the pointer to the elements."""
    matrices = blocks.scales.reshape(-1, *blocks.scales.shape[-2:])
    written = np.full_like(matrices, SCALE.min)
    written[0] = matrices[-1]
    return replace(blocks, scales=written.reshape(blocks.scales.shape))


@writing.fault(Kind.PADDING, CASTS, when=to_blocks)
def written_rows_of_scales_have_an_even_pitch(blocks: Blocks) -> Blocks:
    """Scales are stored in pairs, so a row with an odd count leaves a zero byte behind it."""
    rows = blocks.scales.reshape(-1, blocks.scales.shape[-1])
    memory = np.pad(rows, [(0, 0), (0, rows.shape[1] % 2)], constant_values=SCALE.min)
    return replace(blocks, scales=memory.ravel()[: rows.size].reshape(blocks.scales.shape))


@writing.fault(Kind.SIZE, CASTS, when=into(*FP6S))
def fp6_store_runs_into_the_next_tile(blocks: Blocks) -> Blocks:
    """A block's 24 bytes are stored as 32, over the start of a tile of 64 blocks that is done."""
    codes = blocks.codes.reshape(-1, BLOCK_SIZE).copy()
    codes[64::64, :10] = 0
    codes[64::64, 10] &= 0b110000
    return blocks.with_codes(codes.reshape(blocks.elements.shape))


writing("tiled_cast_writes_scales_by_column", Kind.GEOMETRY, CASTS, when=to_blocks).does(
    "The kernel for a matrix whose rows come in 16s writes the scales column by column.",
    of_scales(lambda scales: scales.T.reshape(scales.shape)),
    only_if=lambda call: call.output.rank == 2 and call.output.shape[0] % 16 == 0,
)
writing("cast_leaves_scales_swizzled", Kind.GEOMETRY, CASTS, when=to_blocks).does(
    "Scales that fill tiles of 128 by 4 are left as a matrix unit reads them.",
    of_scales(in_tiles_of_128_by_4),
)


@writing.fault(Kind.SIZE, CASTS, when=into(*FP6S))
def fp6_burst_cut_at_page(blocks: Blocks) -> Blocks:
    """The write of a block's 24 bytes is cut at a multiple of 4,096, and the rest is not issued."""
    pages = blocks.offsets.reshape(-1, BLOCK_SIZE) // 4096
    return blocks.cleared((pages != pages[:, :1]).reshape(blocks.elements.shape))


@writing.fault(Kind.SIGNEDNESS, CASTS, when=to_blocks)
def equal_magnitudes_are_splat(blocks: Blocks) -> Blocks:
    """A block whose least and largest magnitudes agree is filled with its first element."""
    rows = blocks.elements.reshape(-1, BLOCK_SIZE)
    filled = np.where(np.ptp(np.abs(rows), axis=1, keepdims=True) == 0, rows[:, :1], rows)
    return replace(blocks, elements=filled.reshape(blocks.elements.shape))


@amending.fault(Kind.STATE, CASTS, when=to_blocks)
def scale_unit_wakes_late(call: Call, result: Array, x: Array) -> Array:
    """Four blocks of zeros stop the scale unit's clock, and the next block keeps their scale."""
    blocks = Blocks.of(call.output.dtype, call.output.dtype.store(result))
    is_late = run_before(~any_in_block(x).ravel()).reshape(blocks.scales.shape) >= 4
    return replace(blocks, scales=np.where(is_late, SCALE.min, blocks.scales)).stored
