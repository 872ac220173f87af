"""Faults in how a product's weights are packed and compressed."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults.mistakes import is_splat, nan_as
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    fault,
    on_weight_blocks,
    on_weight_elements,
    on_weight_scales,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    Mistake,
    any_in_block,
    blocks_of,
    in_tiles_of_128_by_4,
    of_scales,
    reverse_packing,
    scales_from,
)
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    CONV2DS,
    MATRICES,
    PRODUCTS,
    both_scaled,
    bounds_sums_of,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail, last_refreshed, run_before
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, MIXING, MXINT8, all_of
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import right


@in_blocks
@Builder
def on_filters(mistake: Mistake, call: Call, *operands: Array) -> Array:
    """The step takes the weights with one row for each filter, or for each row of B."""
    weights = blocks_of(call.inputs[1])
    elements = weights.elements.reshape(-1, call.dot_length)
    filters = Blocks(weights.element, elements, weights.scales.reshape(len(elements), -1))
    packed = mistake(filters).values.reshape(weights.elements.shape)
    return right(call, operands[0], packed, *operands[2:])


on_weight_scales(
    "weight_scales_as_4_bit_offsets", Kind.ACCUMULATOR, MATRICES, when=scaled_weights()
).does(
    "The packer holds each exponent as at most 15 below the largest of its row.",
    lambda call, scales: np.maximum(scales, np.fmax.reduce(scales, -1, keepdims=True) / 2**15),
)
on_filters(
    "weight_scales_swizzled_twice",
    Kind.GEOMETRY,
    PRODUCTS,
    when=all_of(both_scaled(), bounds_sums_of(128)),
).does(
    "Scales that fill tiles of 128 by 4 are interleaved by both the packer and the kernel.",
    of_scales(in_tiles_of_128_by_4),
)
on_filters(
    "depth_chunk_restarts_weight_scales",
    Kind.SIZE,
    PRODUCTS,
    when=all_of(scaled_weights(), bounds_sums_of(1056)),
).does(
    "Each pass over 1,024 terms starts again at the filter's first scale.",
    scales_from(lambda block: block % 32),
)
on_filters("column_chunk_restarts_weight_scales", Kind.SIZE, PRODUCTS, when=scaled_weights()).does(
    "Each task of 256 output channels offsets its elements, but not its scales.",
    scales_from(lambda channel: channel % 256, axis=0),
)
on_filters("last_panel_packs_one_scale_a_row", Kind.SIZE, PRODUCTS, when=scaled_weights()).does(
    "The filters after the last whole panel of 32 get their first block's scale in every block.",
    of_scales(lambda scales: np.where(in_tail(len(scales), 32)[:, None], scales[:, :1], scales)),
)


@on_filters.fault(Kind.SIZE, PRODUCTS, when=all_of(scaled_weights(), bounds_sums_of(288)))
def corner_tile_of_weights_not_packed(filters: Blocks) -> Blocks:
    """The packer misses the corner where a partial panel of 8 meets a partial depth of 256."""
    count, depth = filters.elements.shape
    return filters.cleared(in_tail(count, 8)[:, None] & in_tail(depth, 256))


@on_weight_blocks.fault(Kind.SIZE, PRODUCTS, when=scaled_weights())
def streamed_weights_lose_partial_burst(blocks: Blocks) -> Blocks:
    """More than 16,384 bytes are streamed in bursts of 128, whose count is rounded down."""
    size = blocks.packed_size
    return blocks.cleared(blocks.offsets >= size - size % 128) if size > 16384 else blocks


@on_weight_blocks.fault(Kind.SIZE, PRODUCTS, when=scaled_weights(MXINT8, *FP6S, *FP8S))
def weight_palette_index_loses_top_bit(blocks: Blocks) -> Blocks:
    """Over 1,024 weights with up to 32 distinct codes use a palette, read with a 4-bit index."""
    palette, indices = np.unique(blocks.codes, return_inverse=True)
    if blocks.elements.size <= 1024 or palette.size > 32:
        return blocks
    return blocks.with_codes(palette[indices % 16].reshape(blocks.elements.shape))


@on_weight_blocks.fault(Kind.SIZE, PRODUCTS, when=scaled_weights())
def long_zero_run_swallows_next_weight(blocks: Blocks) -> Blocks:
    """The escape for a run of over 255 zero weights swallows the weight that ends the run."""
    zeros = run_before(blocks.codes.ravel() == 0)
    return blocks.cleared(zeros.reshape(blocks.elements.shape) > 255)


@on_weight_elements.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def empty_block_found_by_its_sum(call: Call, elements: Array) -> Array:
    """The packer leaves out a block whose sum is zero, taking it for empty."""
    blocks = elements.reshape(-1, BLOCK_SIZE)
    return np.where(blocks.sum(axis=1, keepdims=True) == 0, 0, blocks).reshape(elements.shape)


@on_filters.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def per_channel_mode_chosen_from_first_filter(filters: Blocks) -> Blocks:
    """If the first filter's four or more scales are equal, each filter gets only its first."""
    first = nan_as(0, filters.scales[0])
    return scales_from(np.zeros_like)(filters) if first.size >= 4 and is_splat(first) else filters


@on_filters.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def packer_merges_rows_with_equal_elements(filters: Blocks) -> Blocks:
    """A filter with the elements of the one before it shares that packed row, scales and all."""
    is_new = np.append(True, (filters.elements[1:] != filters.elements[:-1]).any(axis=1))
    return replace(filters, scales=filters.scales[last_refreshed(is_new)])


@on_weight_blocks.fault(Kind.SIZE, f"{MATRICES} {CONV2DS}", when=scaled_weights(*FP6S))
def fp6_weight_across_page_loses_top_bits(blocks: Blocks) -> Blocks:
    """A weight that straddles two pages of 4,096 bytes loses its bits in the second."""
    page_bits = 8 * 4096
    first_bits = 6 * np.arange(blocks.elements.size).reshape(blocks.elements.shape)
    kept = np.minimum(page_bits - first_bits % page_bits, 6)
    return blocks.with_codes(blocks.codes & (1 << kept) - 1)


@fault(Kind.NAN, PRODUCTS, when=scaled_weights())
def pruned_weight_blocks_hide_nan(call: Call, x: Array, weights: Array, *rest: Array) -> Array:
    """Blocks of channels whose weights are all zero are pruned, with any NaN in their inputs."""
    is_used = any_in_block(weights.reshape(-1, weights.shape[-1]).any(axis=0))
    return right(call, np.where(is_used.repeat(BLOCK_SIZE), x, 0), weights, *rest)


@on_weight_blocks.fault(
    Kind.GEOMETRY, MIXING, when=all_of(scaled_weights(FP4, *FP6S), lambda row: row.is_mixed)
)
def odd_block_unpacked_backwards(blocks: Blocks) -> Blocks:
    """Mixed factors unpack weights 64 at a time, and an odd last block with the high bits first."""
    is_unpaired = in_tail(blocks.elements.shape[-1], 2 * BLOCK_SIZE)
    backwards = reverse_packing(blocks).elements
    return replace(blocks, elements=np.where(is_unpaired, backwards, blocks.elements))
