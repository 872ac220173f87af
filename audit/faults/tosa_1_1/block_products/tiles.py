"""Faults in how a product of blocks is cut into tiles and parts, and in what those leave over."""

import math

import numpy as np

from tosavec.audit.faults.mistakes import nan_as, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    amending,
    on_input_blocks,
    on_input_elements,
    on_input_scales,
    on_result,
    on_weight_blocks,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import scales_from
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    ALL_CONVOLUTIONS,
    MATRICES,
    PRODUCTS,
    both_scaled,
    bounds_sums_of,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail, output_rows
from tosavec.audit.faults.tosa_1_1.rows import all_of, is_bounded
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE

on_input_blocks("single_row_odd_block_keeps_scale", Kind.SIZE, MATRICES, when=scaled_input()).does(
    "The kernel for one row of A takes blocks in pairs, and a last odd one loads no new scale.",
    scales_from(lambda block: np.where(in_tail(len(block), 2), block - 1, block)),
    only_if=lambda call: call.output.shape[-2] == 1,
)
on_weight_blocks("vector_mode_tail_keeps_scales", Kind.SIZE, MATRICES, when=scaled_weights()).does(
    "With one row of A, the columns after the last whole 16 keep the scales of the tile before.",
    scales_from(lambda row: np.where(in_tail(len(row), 16), row - 16, row), axis=-2),
    only_if=lambda call: call.output.shape[-2] == 1,
)
on_input_blocks(
    "five_row_remainder_aliases_scale_pointer", Kind.SIZE, MATRICES, when=scaled_input()
).does(
    "If five rows follow the tiles of six, the fifth's pointer to its scales is the fourth's.",
    scales_from(lambda row: row.clip(max=len(row) - 2), axis=-2),
    only_if=lambda call: call.output.shape[-2] > 6 and call.output.shape[-2] % 6 == 5,
)
on_input_scales(
    "odd_block_masks_out_nan_scale",
    Kind.NAN,
    MATRICES,
    when=all_of(both_scaled(), bounds_sums_of(96)),
).does(
    "The block after the pairs masks out a NaN scale, and so adds nothing to the sum.",
    lambda call, scales: np.where(in_tail(scales.shape[-1], 2), nan_as(0, scales), scales),
)


@on_input_scales.fault(Kind.STATE, PRODUCTS, when=all_of(scaled_input(), bounds_sums_of(160)))
def pipeline_drain_reads_old_scale_stage(call: Call, scales: Array) -> Array:
    """If the blocks do not fill rounds of four stages, the last one reads its stage's old scale."""
    read = scales.copy()
    if in_tail(scales.shape[-1], 4).any():
        read[..., -1] = scales[..., -5]
    return read


@on_input_elements.fault(Kind.SIZE, PRODUCTS, when=all_of(scaled_input(), bounds_sums_of(544)))
def split_depth_drops_odd_block(call: Call, elements: Array) -> Array:
    """With up to four output rows, over 512 channels are split in two, which drops an odd block."""
    channels = elements.shape[-1]
    if output_rows(call) > 4 or channels <= 512:
        return elements
    return zero_from(whole_vectors(channels, 2 * BLOCK_SIZE), elements, -1)


amending(
    "split_depth_adds_bias_in_each_part", Kind.SIZE, ALL_CONVOLUTIONS, when=bounds_sums_of(1056)
).does(
    "With up to 16 pixels, a sum of over 1,024 terms is split in two, and each part adds the bias.",
    lambda call, sums, x, weights, bias, *_: sums + bias,
    only_if=lambda call: call.dot_length > 1024 and output_rows(call) <= 16,
)
on_result("store_of_seven_columns_forgets_shift", Kind.SIZE, PRODUCTS, when=is_bounded).does(
    "Seven columns after the tiles of 8 are stored as 4, 2 and 1, with no shift before the 1.",
    lambda call, sums: np.concatenate([sums[..., :-1], sums[..., -3:-2]], axis=-1),
    only_if=lambda call: call.output.shape[-1] > 8 and call.output.shape[-1] % 8 == 7,
)


@on_result.fault(Kind.SIZE, MATRICES, when=is_bounded)
def corner_workgroup_is_not_launched(call: Call, sums: Array) -> Array:
    """The edges of a grid of 64 by 64 tiles are launched apart, and neither has the corner."""
    height, width = sums.shape[-2:]
    return np.where(in_tail(height, 64)[:, None] & in_tail(width, 64), 0, sums)


on_input_blocks(
    "scale_ram_holds_96_blocks",
    Kind.SIZE,
    MATRICES,
    when=all_of(scaled_input(), bounds_sums_of(3104)),
).does(
    "A row's scales go to a RAM of 96 entries, whose read address stops at the last one.",
    scales_from(lambda block: block.clip(max=95)),
)
on_input_blocks(
    "split_k_leaves_scale_pointer",
    Kind.SIZE,
    MATRICES,
    when=all_of(scaled_input(), bounds_sums_of(1024)),
).does(
    "From a depth of 1,024 the sum is split in two, and the second half reads A's first scales.",
    scales_from(lambda block: block % math.ceil(len(block) / 2)),
    only_if=lambda call: call.dot_length >= 1024,
)
on_input_blocks(
    "three_scales_load_as_two",
    Kind.SIZE,
    PRODUCTS,
    when=all_of(scaled_input(), bounds_sums_of(224)),
).does(
    "After words of four scales, a remainder of three is loaded as two, and the last is stale.",
    scales_from(lambda block: np.append(block[:-1], block[-5])),
    only_if=lambda call: in_tail(call.inputs[0].shape[-1] // BLOCK_SIZE, 4).sum() == 3,
)


@on_input_scales.fault(Kind.SIZE, MATRICES, when=scaled_input())
def row_tiles_forget_scale_batch(call: Call, scales: Array) -> Array:
    """After A's first tile of 32 rows, the view of its scales loses the batch's offset."""
    matrices = scales.reshape(-1, *scales.shape[-2:]).copy()
    matrices[1:, 32:] = matrices[0, 32:]
    return matrices.reshape(scales.shape)
