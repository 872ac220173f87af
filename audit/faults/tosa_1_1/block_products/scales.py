"""Faults in how a product finds and reads its operands' scales."""

import math
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import nan_as, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    fault,
    on_both_blocks,
    on_input_blocks,
    on_input_scales,
    on_result,
    on_weight_blocks,
    on_weight_scales,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    blocks_of,
    of_scales,
    reversed_in_runs,
    scale_read_as,
    scales_from,
    wide_parts,
)
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    CONV2DS,
    MATRICES,
    PRODUCTS,
    both_scaled,
    native,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.mistakes import last_refreshed
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP4, SCALE, all_of, scaled
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, F16, F32
from tosavec.schemas.formats.dtypes import Array, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import gives, right, weights_are


def _filter_axis(call: Call) -> int:
    return 0 if call.kernel else -2


on_both_blocks("two_blocks_take_one_scale", Kind.GEOMETRY, PRODUCTS, when=native(FP4)).does(
    "One instruction takes 64 elements of fp4, and the first block's scale.",
    scales_from(lambda block: block // 2 * 2),
)
on_weight_blocks(
    "weights_have_one_scale_a_row", Kind.GEOMETRY, PRODUCTS, when=scaled_weights()
).does(
    "The scale of the first 32 channels serves all, as with per-channel quantization.",
    scales_from(np.zeros_like),
)
on_input_scales("nan_scale_is_added_as_an_exponent", Kind.NAN, PRODUCTS, when=scaled("in_t")).does(
    "The input's scale byte 255 counts as 2^128.", changes.nan_to(2 * SCALE.max)
)


@on_both_blocks.fault(Kind.NAN, PRODUCTS, when=native())
def block_of_zeros_hides_its_nan_scale(blocks: Blocks) -> Blocks:
    """A block whose elements are all zero is skipped before its scale is read."""
    is_used = any_in_block(blocks.elements)
    return replace(blocks, scales=np.where(is_used, blocks.scales, 1))


@on_input_scales.fault(Kind.NAN, PRODUCTS, when=scaled("in_t"))
def nan_flag_is_that_of_the_last_block(call: Call, scales: Array) -> Array:
    """A block with a NaN scale is skipped and sets a flag, which the next block overwrites."""
    return np.concatenate([nan_as(0, scales[..., :-1]), scales[..., -1:]], axis=-1)


@on_weight_scales.fault(Kind.NAN, PRODUCTS, when=scaled_weights())
def nan_scale_spoils_the_later_filters(call: Call, scales: Array) -> Array:
    """The flag for a NaN in the weights' scales is not cleared between output channels."""
    is_spoiled = np.logical_or.accumulate(np.isnan(scales), axis=_filter_axis(call))
    return np.where(is_spoiled, np.nan, scales)


on_input_scales(
    "input_scales_are_signed_bytes", Kind.SIGNEDNESS, PRODUCTS, when=scaled_input()
).does(
    "They are sign-extended before the exponents are added, so a block above scale 1 vanishes.",
    lambda call, scales: np.where(scales > 1, scales / 2.0**256, scales),
)
on_both_blocks("scale_selector_has_2_bits", Kind.SIZE, PRODUCTS, when=native()).does(
    "A word of four scales is loaded once, and serves the later blocks too.",
    scales_from(lambda block: block % 4),
)
on_weight_scales(
    "scales_of_128_filters_serve_all", Kind.SIZE, PRODUCTS, when=scaled_weights()
).does(
    "The weights' scales are loaded for the first tile of 128 output channels alone.",
    lambda call, scales: changes.repeat_after(128, _filter_axis(call))(call, scales),
)
on_weight_scales("unpaired_last_block_is_skipped", Kind.SIZE, PRODUCTS, when=scaled_weights()).does(
    "The main loop takes 64 channels at a time, and nothing takes the 32 after it.",
    lambda call, scales: zero_from(whole_vectors(scales.shape[-1], 2), scales, -1),
)


@on_weight_scales.fault(Kind.SIZE, PRODUCTS, when=scaled_weights())
def last_filters_keep_the_scales_before(call: Call, scales: Array) -> Array:
    """The code for the output channels after the last whole eight loads no new scales."""
    axis = _filter_axis(call)
    filters = np.arange(scales.shape[axis])
    is_tail = filters >= whole_vectors(len(filters), 8)
    return scales.take(np.where(is_tail, filters - 8, filters), axis)


on_both_blocks(
    "least_scale_makes_a_zero_product", Kind.ZERO, PRODUCTS, when=native(*FLOAT_ELEMENTS)
).does("A scale's byte of 0 marks a block of zeros, which is skipped.", scale_read_as(SCALE.min, 0))
on_weight_scales(
    "scales_of_fp4_weights_are_held_in_e4m3", Kind.APPROXIMATION, PRODUCTS, when=scaled_weights(FP4)
).does(
    "They are repacked for a unit whose fp4 blocks have fp8e4m3 scales.",
    lambda call, scales: scales.clip(E4M3.subnormal_min, 256),
)
on_input_scales(
    "plain_weights_borrow_the_scales_of_the_input",
    Kind.STATE,
    PRODUCTS,
    when=all_of(scaled_input(), weights_are(*ALL_FLOATS), lambda row: "scale_t" not in row.types),
).does(
    "The register for the weights' scale is not set to 1, and holds the scale loaded last.",
    lambda call, scales: scales * scales,
)


@on_weight_scales.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def rows_of_scales_are_merged_by_their_first(call: Call, scales: Array) -> Array:
    """A row that starts with the same scale as the row before is taken to repeat it."""
    rows = scales.reshape(-1, scales.shape[-1])
    is_new = np.diff(rows[:, 0], prepend=0) != 0
    sources = last_refreshed(is_new)
    return rows[sources].reshape(scales.shape)


on_weight_scales(
    "b_scales_are_not_transposed", Kind.GEOMETRY, MATRICES, when=scaled_weights()
).does(
    "They are read as MATMUL would have them, with a row for each block.",
    lambda call, scales: scales.reshape(scales.swapaxes(-1, -2).shape).swapaxes(-1, -2),
)
on_weight_blocks(
    "b_scales_are_of_the_first_batch", Kind.GEOMETRY, MATRICES, when=scaled_weights()
).does(
    "B's scales are always broadcast, even where its elements are not.",
    of_scales(lambda scales: np.broadcast_to(scales[(0,) * (scales.ndim - 2)], scales.shape)),
)


@fault(Kind.GEOMETRY, MATRICES, when=scaled_weights())
def scales_of_a_shared_b_still_advance(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """Only its elements have an outer stride of 0, so later matrices read zero bytes as scales."""
    outer = call.output.shape[:-2]
    if math.prod(b.shape[:-2]) == 1 and math.prod(outer) > 1:
        elements, scales = wide_parts(call["B"])
        memory = np.full(outer + scales.shape[-2:], SCALE.min)
        memory.flat[: scales.size] = scales.ravel()
        b = elements * for_each_element(memory, outer + b.shape[-2:])
    return right(call, a, b, *rest)


@on_input_scales.fault(Kind.NAN, MATRICES, when=scaled_input())
def nan_scale_spoils_four_rows(call: Call, scales: Array) -> Array:
    """A tile of four rows of A has one flag for a NaN scale."""
    rows = np.arange(scales.shape[-2])
    flags = np.logical_or.reduceat(np.isnan(scales), rows[::4], axis=-2)
    return np.where(flags.take(rows // 4, axis=-2), np.nan, scales)


on_input_blocks("a_scales_serve_32_rows", Kind.SIZE, MATRICES, when=native()).does(
    "The later tiles of 32 rows reuse the first one's scales.",
    scales_from(lambda row: row % 32, axis=-2),
)


@on_input_scales.fault(Kind.SIZE, MATRICES, when=scaled_input())
def last_rows_of_a_are_not_scaled(call: Call, scales: Array) -> Array:
    """The rows after the last whole tile of 16 go to the kernel for plain elements."""
    rows = np.arange(scales.shape[-2])[:, None]
    return np.where(rows < whole_vectors(len(rows), 16), scales, 1)


@on_weight_scales.fault(Kind.SIZE, MATRICES, when=scaled_weights())
def second_half_of_a_split_sum_restarts_the_scales(call: Call, scales: Array) -> Array:
    """A depth of more than 1,024 is split between two cores, and only B's elements are offset."""
    blocks = scales.shape[-1]
    return changes.repeat_after(-(-blocks // 2), -1)(call, scales) if blocks > 32 else scales


on_result("depth_is_padded_with_nan_scales", Kind.PADDING, MATRICES, when=both_scaled()).does(
    "Past one tile, the depth is padded to 128: with zero elements, but with scale bytes of 255.",
    lambda call, sums: np.full_like(sums, np.nan),
    only_if=lambda call: whole_vectors(call.dot_length, 128) < call.dot_length,
)
on_input_scales(
    "input_scales_are_expanded_to_fp16",
    Kind.ACCUMULATOR,
    PRODUCTS,
    when=all_of(scaled_input(), gives(F32)),
).does(
    "The kernel takes half-precision scales, as for grouped integers, and they leave that range.",
    changes.through(F16),
)


@on_weight_scales.fault(Kind.GEOMETRY, PRODUCTS, when=scaled_weights())
def word_of_weight_scales_is_read_from_the_top(call: Call, scales: Array) -> Array:
    """Where a row's scales fill whole words, each word's highest byte is used first."""
    return scales if scales.shape[-1] % 4 else reversed_in_runs(4, scales)


on_weight_blocks(
    "nan_weight_scale_is_packed_as_the_least", Kind.NAN, PRODUCTS, when=scaled_weights()
).does(
    "The packer clamps the scales' exponents, and NaN comes out as the lower bound.",
    scale_read_as(np.nan, SCALE.min),
)
on_input_scales(
    "offset_of_an_input_scale_has_10_bits", Kind.SIZE, PRODUCTS, when=scaled_input()
).does(
    "The input's scales lie in a ring of 1,024 bytes, which is filled only once.",
    lambda call, scales: np.resize(scales.ravel()[:1024], scales.shape),
)


@fault(Kind.GEOMETRY, MATRICES, when=both_scaled())
def operands_are_exchanged_without_their_scales(call: Call, *operands: Array) -> Array:
    """For operands of one shape the transposed product is made, but the scales stay in place."""
    a, b = (blocks_of(tensor) for tensor in call.inputs[:2])
    if a.scales.shape != b.scales.shape:
        return right(call, *operands)
    return right(call, a.elements * b.element_scales, b.elements * a.element_scales, *operands[2:])


@fault(Kind.GEOMETRY, "MATMUL_T", when=scaled_input())
def scales_of_a_follow_the_flat_batch(call: Call, a: Array, *rest: Array) -> Array:
    """A's elements broadcast by axis, but its scales by the output's batch modulo their count."""
    elements, scales = wide_parts(call["A"])
    outer = call.output.shape[:-2]
    cycled = np.resize(scales, outer + scales.shape[-2:])
    return right(call, elements * for_each_element(cycled, outer + a.shape[-2:]), *rest)


@on_input_blocks.fault(Kind.ZERO, PRODUCTS, when=scaled_input())
def input_row_is_skipped_for_an_empty_first_block(blocks: Blocks) -> Blocks:
    """The test for a row or a pixel of zeros reads one vector."""
    is_used = blocks.elements[..., :BLOCK_SIZE].any(axis=-1, keepdims=True)
    return replace(blocks, scales=blocks.scales * is_used)


@on_weight_blocks.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def pruned_weight_block_keeps_its_scale_in_line(blocks: Blocks) -> Blocks:
    """Empty blocks are dropped from a row's elements, but not from its scales."""
    is_used = any_in_block(blocks.elements)
    places = is_used.cumsum(axis=-1) - is_used
    return replace(blocks, scales=np.take_along_axis(blocks.scales, places, -1))


@on_weight_scales.fault(Kind.ACCUMULATOR, PRODUCTS, when=scaled_weights())
def weight_scales_are_steps_of_4_bits(call: Call, scales: Array) -> Array:
    """The packer holds each exponent as its difference from the one before, within -8 to 7."""
    exponents = np.log2(nan_as(1, scales))
    steps = np.diff(exponents, axis=-1, prepend=exponents[..., :1]).clip(-8, 7)
    return 2 ** (exponents[..., :1] + steps.cumsum(axis=-1)) + 0 * scales


on_input_scales(
    "input_scale_port_has_seven_bits",
    Kind.ACCUMULATOR,
    PRODUCTS,
    when=all_of(scaled_input(), gives(BF16, F32)),
).does(
    "The exponent of an input's scale saturates at 63 on its way to the multipliers.",
    lambda call, scales: np.minimum(scales, 2.0**63),
)


@on_weight_scales.fault(
    Kind.STATE, MATRICES, when=all_of(both_scaled(), lambda row: row.types["weight_t"] is row.dtype)
)
def shared_elements_imply_shared_scales(call: Call, scales: Array) -> Array:
    """If A and B have the same elements they share a buffer, and B is given A's scales too."""
    a, b = (blocks_of(tensor) for tensor in call.inputs[:2])
    return a.scales if np.array_equal(a.codes, b.codes) else scales


@on_input_scales.fault(Kind.SIZE, MATRICES, when=scaled_input())
def scale_ram_not_refilled_for_tall_a(call: Call, scales: Array) -> Array:
    """Past 16 rows, scales are loaded 256 at a time, and a row across a refill reads old ones."""
    if scales.shape[-2] <= 16:
        return scales
    places = np.arange(scales.size).reshape(scales.shape)
    is_stale = places // 256 != places[..., :1] // 256
    return scales.take(np.where(is_stale, places - 256, places))


@on_weight_scales.fault(Kind.STATE, f"{MATRICES} {CONV2DS}", when=scaled_weights())
def scale_bank_swaps_a_block_late(call: Call, scales: Array) -> Array:
    """After 48 output channels, each one's first block has the scale from the tile before."""
    filters = scales.reshape(*scales.shape[: _filter_axis(call) + 1], -1)
    stale = filters.copy()
    stale[..., 48:, 0] = filters[..., :-48, 0]
    return stale.reshape(scales.shape)


on_weight_blocks(
    "halved_scale_of_doubled_table_underflows",
    Kind.ZERO,
    MATRICES,
    when=all_of(scaled_weights(FP4), gives(BF16, F32)),
).does(
    "An integer table doubles fp4, so the scale's byte is lowered by one: 2^-126 becomes zero.",
    scale_read_as(2 * SCALE.min, 0),
)


@on_weight_scales.fault(Kind.STATE, MATRICES, when=scaled_weights())
def identity_elements_fold_the_product(call: Call, scales: Array) -> Array:
    """A B whose elements are the identity matrix is folded away, whatever its scales."""
    elements = blocks_of(call["B"]).elements
    width, depth = elements.shape[-2:]
    return np.ones_like(scales) if width == depth and np.all(elements == np.eye(width)) else scales
