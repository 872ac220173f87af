"""Faults in the gathers and SCATTER of block-scaled tensors."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.memory import read_strided, strides_of
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault
from tosavec.audit.faults.tosa_1_1.block_mistakes import Blocks
from tosavec.audit.faults.tosa_1_1.block_moves.builders import (
    has_blocks,
    on_scale_bytes,
    on_scales,
    scale_bytes,
)
from tosavec.audit.faults.tosa_1_1.mistakes import last_refreshed
from tosavec.audit.faults.tosa_1_1.rows import (
    FP4,
    GATHERS,
    ROW_GATHERS,
    SCALE,
    all_of,
    has_wide_indices,
    scaled,
)
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import right

_WIDE_INDICES = all_of(has_blocks, has_wide_indices)


@on_scales.fault(Kind.ACCUMULATOR, GATHERS, when=_WIDE_INDICES)
def scales_are_gathered_by_words_of_indices(
    call: Call, scales: Array, indices: Array, *rest: Array
) -> Array:
    """The second gather, of the scales, reads int64 indices as int32."""
    words = np.stack([indices, np.zeros_like(indices)], axis=-1).ravel()
    return right(call, scales, words[: indices.size].reshape(indices.shape), *rest)


on_scales("gathered_scales_are_of_the_first_batch", Kind.GEOMETRY, GATHERS, when=has_blocks).does(
    "The address of a scale lacks the batch.",
    lambda call, x, *rest: right(call, np.broadcast_to(x[:1], x.shape), *rest),
)


@fault(Kind.GEOMETRY, GATHERS, when=scaled("in_out_t", FP4))
def gathered_fp4_outer_stride_is_in_elements(call: Call, values: Array, *rest: Array) -> Array:
    """The outermost stride is not halved, so the elements come from twice as far."""
    misread = values.copy()
    misread["element"] = values["element"].take(2 * np.arange(len(values)), axis=0, mode="wrap")
    return right(call, misread, *rest)


on_scale_bytes("gathered_row_has_16_scales", Kind.SIZE, GATHERS, when=scaled("in_out_t")).does(
    "One vector copies a row's scales, which is too short past 512 channels.",
    lambda call, scales, *_: zero_from(16, scales, -1),
)
on_scales("gathered_scale_index_has_8_bits", Kind.SIZE, GATHERS, when=has_blocks).does(
    "The scales' row is found from the low byte of the index.",
    lambda call, x, indices, *rest: right(call, x, indices % 256, *rest),
)


@on_scale_bytes.fault(Kind.STATE, GATHERS, when=scaled("in_out_t"))
def repeated_index_gathers_no_scales(
    call: Call, scales: Array, values: Array, indices: Array, *_: Array
) -> Array:
    """An index that equals the last one takes a short cut, which copies only the elements."""
    is_repeated = np.diff(indices, axis=1, prepend=-1) == 0
    rows_each = scales.shape[1] // indices.shape[1]
    return np.where(is_repeated.repeat(rows_each, axis=1)[..., None], 0, scales)


on_scales("gathered_rows_share_their_scales", Kind.GEOMETRY, ROW_GATHERS, when=has_blocks).does(
    "All the rows of one index get the first one's scales.",
    lambda call, x, indices, count: right(call, x, indices, count)[:, :: count[0]].repeat(
        count[0], axis=1
    ),
)


@on_scales.fault(Kind.GEOMETRY, ROW_GATHERS, when=has_blocks)
def run_of_scales_advances_by_one_block(
    call: Call, scales: Array, indices: Array, count: Array
) -> Array:
    """The offset within a run is not multiplied by the blocks in a row."""
    blocks = scales.shape[-1]
    places = (indices[..., None] * blocks + np.arange(count[0]))[..., None] + np.arange(blocks)
    return np.take_along_axis(scales.reshape(len(scales), -1), places.reshape(len(scales), -1), 1)


on_scales("scatter_keeps_an_old_nan_scale", Kind.NAN, "SCATTER").does(
    "Old and new scales are blended, by multiplying them with a mask and its complement.",
    lambda call, old, *rest: right(call, old, *rest) + 0 * old,
)
on_scales("scatter_writes_one_scale_of_a_row", Kind.SIZE, "SCATTER").does(
    "A row's later blocks keep their old scales.",
    lambda call, x, *rest: np.concatenate([right(call, x, *rest)[..., :1], x[..., 1:]], axis=-1),
)


@fault(Kind.ZERO, "SCATTER")
def scatter_skips_blocks_of_zeros(call: Call, old: Array, indices: Array, new: Array) -> Array:
    """The sparse encoding of the updates leaves them out, and so the old blocks stay."""
    result = right(call, old, indices, new)
    elements = Blocks.of(call.dtype, result).elements
    is_used = elements.reshape(-1, BLOCK_SIZE).any(axis=1).repeat(BLOCK_SIZE)
    return np.where(is_used.reshape(old.shape), result, old)


on_scales("scattered_scales_are_not_sorted_along", Kind.STATE, "SCATTER").does(
    "The indices are sorted for the writes, with the updates' elements but not their scales.",
    lambda call, old, indices, new: right(call, old, np.sort(indices), new),
)


@on_scale_bytes.fault(Kind.STATE, "SCATTER", when=scaled("in_out_t"))
def scatter_in_place_forgets_the_old_scales(
    call: Call, scales: Array, values: Array, indices: Array, updates: Array
) -> Array:
    """The output takes over the input's elements, but its scales are a new buffer."""
    return right(call, np.zeros_like(scales), indices, scale_bytes(updates))


@on_scales.fault(Kind.STATE, "SCATTER")
def scatter_keeps_the_larger_scale(call: Call, old: Array, indices: Array, new: Array) -> Array:
    """As in a cache that is quantized as it grows, a scale may only rise."""
    return np.maximum(old, right(call, old, indices, new))


on_scales("gathered_scales_take_the_nan_of_any_row", Kind.NAN, GATHERS, when=has_blocks).does(
    "Up to 16 rows of scales are selected by a product with one-hot rows, which spreads a NaN.",
    lambda call, x, *rest: right(call, x, *rest) + 0 * x.max(axis=1, keepdims=True),
    only_if=lambda call: call.inputs[0].shape[1] <= 16,
)


@on_scales.fault(Kind.ROUNDING, ROW_GATHERS, when=has_blocks)
def run_of_scales_starts_at_a_whole_word(
    call: Call, scales: Array, indices: Array, count: Array
) -> Array:
    """The transfer of a run's scales ignores the two low bits of its offset."""
    blocks, memory = scales.shape[-1], scales.reshape(len(scales), -1)
    places = indices[..., None] * blocks // 4 * 4 + np.arange(count[0] * blocks)
    return np.take_along_axis(memory, places.reshape(len(scales), -1), 1)


@fault(Kind.SIGNEDNESS, "SCATTER", when=scaled("in_out_t", FP4))
def scatter_does_not_clear_the_high_nibble(call: Call, old: Array, *rest: Array) -> Array:
    """The mask that clears an element's place is not shifted, so odd ones are ORed with the old."""
    result = Blocks.of(call.dtype, right(call, old, *rest))
    codes = result.codes.copy()
    codes[..., 1::2] |= Blocks.of(call.dtype, old).codes[..., 1::2]
    return result.with_codes(codes).stored


on_scales("scatter_buffers_the_scales_of_64_updates", Kind.SIZE, "SCATTER").does(
    "The buffer of the updates' scales is not refilled.",
    lambda call, old, indices, new: right(
        call, old, indices, changes.repeat_after(64, 1)(call, new)
    ),
)
on_scales("index_of_scales_is_bounded_by_the_output", Kind.GEOMETRY, GATHERS, when=has_blocks).does(
    "The guard on the scales' row takes its limit from the output's rows, and not the input's.",
    lambda call, x, indices, *rest: right(
        call, x, indices.clip(max=call.output.shape[1] - 1), *rest
    ),
)


@on_scale_bytes.fault(Kind.SIZE, GATHERS, when=has_blocks)
def last_indices_gather_no_scales(
    call: Call, scales: Array, values: Array, indices: Array, *_: Array
) -> Array:
    """Scales are gathered for eight indices at a time, and the scalar loop copies only elements."""
    width = indices.shape[1]
    return zero_from(scales.shape[1] // width * whole_vectors(width, 8), scales, 1)


@fault(Kind.STATE, "SCATTER")
def scatter_skips_a_row_with_equal_elements(call: Call, old: Array, *rest: Array) -> Array:
    """A row is written only if it has changed, and that comparison leaves out the scales."""
    new = right(call, old, *rest)
    is_equal = Blocks.of(call.dtype, new).codes == Blocks.of(call.dtype, old).codes
    return np.where(is_equal.all(axis=-1, keepdims=True), old, new)


@on_scales.fault(Kind.GEOMETRY, "SCATTER")
def scattered_scales_land_in_the_first_batch(
    call: Call, old: Array, indices: Array, new: Array
) -> Array:
    """The address at which a scale is written lacks the batch."""
    scales = old.copy()
    for rows, updates in zip(indices, new, strict=True):
        scales[0, rows] = updates
    return scales


@on_scales.fault(Kind.GEOMETRY, GATHERS, when=has_blocks)
def batches_of_scales_lie_as_in_the_output(call: Call, scales: Array, *rest: Array) -> Array:
    """The input's scales are read with the outermost stride of the output's."""
    strides = strides_of(call.output.parts[1].shape)
    return right(call, read_strided(scales, scales.shape, strides), *rest)


on_scales("scatter_of_every_row_takes_the_scales_as_they_are", Kind.STATE, "SCATTER").does(
    "Where no old row is left, the output shares the scales of the updates, in their order.",
    lambda call, old, indices, new: new,
    only_if=lambda call: call.inputs[2].shape == call.output.shape,
)


@on_scales.fault(Kind.PADDING, "SCATTER")
def scattered_scales_are_stored_in_pairs(
    call: Call, old: Array, indices: Array, new: Array
) -> Array:
    """A row with an odd count of scales also writes a zero byte, over the next row's first."""
    scales = np.array(right(call, old, indices, new))
    if old.shape[-1] % 2:
        turns = np.full(old.shape[:2], -1)
        np.put_along_axis(turns, indices, np.arange(indices.shape[1]), 1)
        scales[:, 1:, 0][turns[:, :-1] > turns[:, 1:]] = SCALE.min
    return scales


@on_scales.fault(Kind.STATE, GATHERS, when=has_blocks)
def scale_cache_tag_has_eight_bits(
    call: Call, scales: Array, indices: Array, *rest: Array
) -> Array:
    """The last row's scales are used again if the next index matches it in its low byte."""
    cached = [row[last_refreshed(np.diff(row % 256, prepend=-1) != 0)] for row in indices]
    return right(call, scales, np.stack(cached), *rest)


@on_scales.fault(Kind.STATE, GATHERS, when=has_blocks)
def gather_run_judged_by_its_ends(call: Call, scales: Array, indices: Array, *rest: Array) -> Array:
    """Four indices whose ends differ by 3 are taken for a run, and their scales read at once."""
    whole = indices.shape[1] // 4 * 4
    groups = indices[:, :whole].reshape(len(indices), whole // 4, 4)
    is_run = groups[..., 3:] - groups[..., :1] == 3
    runs = np.where(is_run, groups[..., :1] + np.arange(4), groups).reshape(len(indices), whole)
    return right(call, scales, np.concatenate([runs, indices[:, whole:]], axis=1), *rest)


on_scales("row_gather_scales_in_whole_pages", Kind.GEOMETRY, ROW_GATHERS, when=has_blocks).does(
    "If row_count is 4 or more and divides K, scales are fetched from the start of a page.",
    lambda call, x, indices, count: right(call, x, indices // count * count, count),
    only_where=lambda call, x, indices, count: count[0] >= 4 and x.shape[1] % count[0] == 0,
)
on_scales("sorted_indices_keep_scales", Kind.STATE, GATHERS, when=has_blocks).does(
    "Sorted indices that give K rows leave the scales as they are, though some may repeat.",
    lambda call, x, *_: x,
    only_if=lambda call: call.inputs[0].shape == call.output.shape,
    only_where=lambda call, x, indices, *_: (np.diff(indices) >= 0).all(),
)
on_scales("whole_table_repeats_scale_rows", Kind.GEOMETRY, ROW_GATHERS, when=has_blocks).does(
    "With a row_count of K it becomes a broadcast, which repeats each row of scales in place.",
    lambda call, x, indices, count: x.repeat(indices.shape[1], axis=1),
    only_where=lambda call, x, indices, count: count[0] == x.shape[1],
)
