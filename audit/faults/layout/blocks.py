"""Faults of CONCAT, PAD, SLICE and TILE, which copy blocks."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import amending, on_operand, on_result, on_second_input
from tosavec.audit.faults.mistakes import is_innermost, whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import F16, F32, I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S
from tosavec.verify.variants.record import right, rounded

on_pad_const = on_operand(2)


@Builder
def starting_at(starts: Callable[[Call, list[int]], Array], call: Call, *inputs: Array) -> Array:
    """The step takes the inputs' lengths and gives their starts; what overhangs is lost."""
    axis, result = call.attributes.axis, np.zeros(call.output.shape, inputs[0].dtype)
    for x, start in zip(inputs, starts(call, [x.shape[axis] for x in inputs]), strict=False):
        room = result.swapaxes(0, axis)[start : start + x.shape[axis]]
        room[...] = x.swapaxes(0, axis)[: len(room)]
    return result


@Builder
def on_leading_pad(before: Callable[[Array], Array], call: Call, x: Array, *rest: Array) -> Array:
    """The step takes the list and gives the pad before each axis. The rest goes after it."""
    padding, value = rest
    room = padding[::2] + padding[1::2]
    leading = np.minimum(before(padding), room)
    return np.pad(x, np.stack([leading, room - leading], 1), constant_values=value[0])


starting_at("concat_offsets_from_first_size", Kind.GEOMETRY, "CONCAT").does(
    "Each input is placed as if all before it were as long as the first.",
    lambda call, lengths: np.arange(len(lengths)) * lengths[0],
)
starting_at("concat_offset_not_accumulated", Kind.GEOMETRY, "CONCAT").does(
    "Each input starts at the length of the one before it, not of all those before it.",
    lambda call, lengths: [0, *lengths],
)
starting_at("concat_offset_in_16_bits", Kind.SIZE, "CONCAT").does(
    "Each input's starting place along the axis wraps at 65536.",
    lambda call, lengths: np.cumsum([0, *lengths]) % 65536,
)
starting_at("concat_channel_offset_rounded_to_16", Kind.SIZE, "CONCAT").does(
    "On the innermost axis, an input that starts past 16 is moved back to a multiple of 16.",
    lambda call, lengths: [whole_vectors(start, 16) for start in np.cumsum([0, *lengths])],
    only_if=is_innermost,
)

instead("concat_appends_memory", Kind.GEOMETRY, "CONCAT").does(
    "The inputs' buffers are joined end to end, whichever axis is named.",
    lambda call, *inputs: np.concatenate([x.ravel() for x in inputs]).reshape(call.output.shape),
)
instead("concat_of_equal_rows_interleaves", Kind.GEOMETRY, "CONCAT").does(
    "Inputs of one shape, joined on the innermost axis, take the path that packs channels.",
    lambda call, *inputs: np.stack(inputs, -1).reshape(call.output.shape),
    only_if=lambda call: is_innermost(call) and len({x.shape for x in call.inputs}) == 1,
)
instead("concat_operands_sorted_by_size", Kind.GEOMETRY, "CONCAT").does(
    "The operands are laid out largest first, in the order of the memory planner.",
    lambda call, *inputs: right(call, *sorted(inputs, key=np.size, reverse=True)),
)
instead("concat_list_limited_to_32", Kind.SIZE, "CONCAT").does(
    "Inputs after the 32nd are not copied.",
    lambda call, *inputs: right(call, *inputs[:32], *map(np.zeros_like, inputs[32:])),
)
instead("concat_lone_last_group_not_copied", Kind.SIZE, "CONCAT").does(
    "A long list is joined in groups of 8, and a last group of one input is dropped as a no-op.",
    lambda call, *inputs: right(call, *inputs[:-1], np.zeros_like(inputs[-1])),
    only_if=lambda call: len(call.inputs) > 8 and len(call.inputs) % 8 == 1,
)


on_second_input("slice_start_clamped_one_short", Kind.GEOMETRY, "SLICE").does(
    "The start is clamped to keep start + size below the dimension, which it may equal.",
    lambda call, start: np.clip(np.subtract(call.inputs[0].shape, call.output.shape) - 1, 0, start),
)
on_second_input("slice_start_aligned_to_4", Kind.GEOMETRY, "SLICE").does(
    "The innermost start is rounded down to a multiple of 4.",
    lambda call, start: np.append(start[:-1], start[-1] & ~3),
)
on_second_input("slice_drops_start_of_inner_unit_axis", Kind.GEOMETRY, "SLICE").does(
    "Inner axes of which one element is taken are squeezed away, along with their start.",
    lambda call, start: [start[0], *np.where(np.equal(call.output.shape, 1), 0, start)[1:]],
)
on_second_input("slice_start_has_four_entries", Kind.GEOMETRY, "SLICE").does(
    "The start is added along four axes only, so a fifth and a sixth begin at 0.",
    lambda call, start: zero_from(4, start, 0),
)
on_second_input("slice_start_clipped_to_size", Kind.GEOMETRY, "SLICE").does(
    "The start is clipped to the output's dimension, not to the input's.",
    lambda call, start: np.minimum(start, call.output.shape),
)
on_second_input("slice_start_in_16_bits", Kind.SIZE, "SLICE").does(
    "Each start wraps at 65536.", changes.modulo(65536)
)
on_result("tile_index_wraps_only_once", Kind.GEOMETRY, "TILE").does(
    "The outermost index wraps by one subtraction, so from the third copy it reads zeros.",
    lambda call, y: zero_from(2 * call.inputs[0].shape[0], y, 0),
)
on_result("tile_stops_after_255_copies", Kind.SIZE, "TILE").does(
    "At most 255 copies are written along the last axis.",
    lambda call, y: zero_from(255 * call.inputs[0].shape[-1], y, -1),
)
instead("tile_repeats_memory", Kind.GEOMETRY, "TILE").does(
    "The whole buffer is repeated, whichever axes are tiled.",
    lambda call, x, multiples: np.resize(x, call.output.shape),
)
amending("tile_even_length_wrapped_by_mask", Kind.GEOMETRY, "TILE").does(
    "A tiled last axis of even length wraps by index & (length - 1), as a power of two may.",
    lambda call, y, x, multiples: y[..., np.arange(y.shape[-1]) & (x.shape[-1] - 1)],
    only_where=lambda call, x, multiples: x.shape[-1] % 2 == 0 and multiples[-1] > 1,
)


on_leading_pad("pad_before_and_after_swapped", Kind.GEOMETRY, "PAD").does(
    "The padding after each axis is put before it.", lambda padding: padding[1::2]
)
on_leading_pad("pad_skips_outermost_axis", Kind.GEOMETRY, "PAD").does(
    "The first of four or more axes is taken as a batch, with no padding in front.",
    lambda padding: np.append(0, padding[2::2]) if len(padding) >= 8 else padding[::2],
)
on_leading_pad("pad_pairs_read_innermost_first", Kind.GEOMETRY, "PAD").does(
    "The pairs are read from the last axis back, as in PyTorch, as far as the output has room.",
    lambda padding: padding[::2][::-1],
)
on_leading_pad("pad_list_read_without_stride", Kind.GEOMETRY, "PAD").does(
    "The leading pad of axis i is padding[i], not padding[2 i], as far as the output has room.",
    lambda padding: padding[: len(padding) // 2],
)
on_leading_pad("pad_amount_in_8_bits", Kind.SIZE, "PAD").does(
    "The padding before each axis wraps at 256, and the rest lands after it.",
    lambda padding: padding[::2] % 256,
)

on_pad_const("pad_const_ignored", Kind.PADDING, "PAD").does(
    "The padding is always zero.", lambda call, value: np.zeros_like(value)
)
on_pad_const("pad_const_in_8_bits", Kind.PADDING, "PAD", [I16, I32]).does(
    "pad_const is kept in a zero point's 8 bits.", changes.wrap_at(8)
)
on_pad_const("pad_const_as_integer", Kind.PADDING, "PAD", ALL_FLOATS).does(
    "pad_const loses its fraction.", lambda call, value: np.trunc(value)
)
on_pad_const("pad_const_fills_by_halfwords", Kind.PADDING, "PAD", [I32]).does(
    "The fill pattern is 16 bits wide, so pad_const's low half is written twice.",
    lambda call, value: rounded(I32, (value & 0xFFFF) * 0x10001),
)
on_pad_const("pad_const_through_bf16", Kind.THROUGH_FLOAT, "PAD", [I16, I32, F16, F32]).does(
    "pad_const is an immediate with the 8 significant bits of bf16, cut toward zero.",
    changes.cut_to_bf16,
)
on_pad_const("pad_negative_zero_by_memset", Kind.ZERO, "PAD", ALL_FLOATS).does(
    "A pad_const that equals zero takes a fast path that writes +0.", changes.drop_zero_sign
)
on_pad_const("pad_const_flushes_fp8_subnormal", Kind.ZERO, "PAD", FP8S).does(
    "pad_const alone passes through a conversion that flushes subnormals.", changes.flush
)

on_result("pad_trailing_slices_stay_zero", Kind.PADDING, "PAD").does(
    "Filling ends with the input's last outermost slice, so the slices after it stay zero.",
    lambda call, y: zero_from(len(y) - call.values("padding")[1], y, 0),
)


@fault(Kind.STATE, "CONCAT")
def concat_repeated_operand_placed_once(call: Call, *inputs: Array) -> Array:
    """Each input is allocated inside the output, so one listed twice fills only its first place."""
    names = [tensor.name for tensor in call.inputs]
    placed = (x if names.index(names[i]) == i else np.zeros_like(x) for i, x in enumerate(inputs))
    return right(call, *placed)


@fault(Kind.GEOMETRY, "SLICE")
def slice_copied_as_one_run(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The slice is taken as contiguous from its first element."""
    first = np.ravel_multi_index(tuple(start), x.shape)
    return x.ravel()[first : first + call.output.size].reshape(size)


@fault(Kind.GEOMETRY, "TILE")
def tile_repeats_elements(call: Call, x: Array, multiples: Array) -> Array:
    """Each element is repeated in place, not the whole axis."""
    for axis, times in enumerate(multiples):
        x = x.repeat(times, axis)
    return x


@amending.fault(Kind.SIZE, "TILE")
def tile_doubling_leaves_remainder(call: Call, y: Array, x: Array, multiples: Array) -> Array:
    """More than 8 copies are made by doubling, and those past a power of two stay zero."""
    for axis in np.flatnonzero(multiples > 8).tolist():
        y = zero_from(x.shape[axis] << int(np.log2(multiples[axis])), y, axis)
    return y


@fault(Kind.STATE, "TILE")
def tile_of_one_unit_axis_taken_as_broadcast(call: Call, x: Array, multiples: Array) -> Array:
    """One tiled axis of size 1 selects the broadcast, which gives every tiled axis no stride."""
    is_tiled = multiples > 1
    if not (is_tiled & np.equal(x.shape, 1)).any():
        return right(call, x, multiples)
    first = x[tuple(slice(1 if tiled else None) for tiled in is_tiled)]
    return np.broadcast_to(first, call.output.shape)


@fault(Kind.GEOMETRY, "SLICE")
def slice_from_zero_taken_as_whole_rows(call: Call, x: Array, start: Array, size: Array) -> Array:
    """A last axis that starts at 0 is taken as whole, and merged into the one before it."""
    if x.ndim < 2 or start[-1]:
        return right(call, x, start, size)
    rows = x[tuple(map(slice, start[:-1], (start + size)[:-1]))]
    return rows.reshape(*size[:-2], -1)[..., : size[-2] * size[-1]].reshape(size)


@amending.fault(Kind.STATE, "TILE")
def tile_third_axis_copies_original_only(call: Call, y: Array, x: Array, times: Array) -> Array:
    """Two axes are tiled in one pass, and a further pass copies only the input's own block."""
    places = np.indices(y.shape, sparse=True)
    copied = [places[axis] >= x.shape[axis] for axis in np.flatnonzero(times > 1)[::-1]]
    return np.where((sum(copied[:2]) > 0) & (sum(copied[2:]) > 0), np.zeros_like(y), y)


@fault(Kind.GEOMETRY, "SLICE")
def slice_start_ored_into_index(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The start is ORed into the index, which adds only where the start is aligned."""
    return x[np.ix_(*(first | np.arange(count) for first, count in zip(start, size, strict=True)))]


@amending.fault(Kind.PADDING, "PAD")
def pad_corners_unwritten(call: Call, y: Array, x: Array, padding: Array, _: Array) -> Array:
    """Faces and edges are filled, but corners where three padded axes meet stay zero."""
    axes = zip(np.indices(y.shape, sparse=True), padding[::2], x.shape, strict=True)
    outside = sum((at < before) | (at >= before + size) for at, before, size in axes)
    return np.where(outside >= 3, np.zeros_like(y), y)


@fault(Kind.GEOMETRY, "PAD")
def pad_of_merged_axes_not_scaled(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """An unpadded last axis is merged into the one before, whose leading pad is not scaled up."""
    result = right(call, x, padding, value)
    if x.ndim < 2 or padding[-2:].any():
        return result
    merged = result.reshape(*result.shape[:-2], -1)
    return np.roll(merged, padding[-4] * (1 - x.shape[-1]), -1).reshape(result.shape)


@fault(Kind.GEOMETRY, "PAD")
def pad_after_only_extends_buffer(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """With no padding in front the input stays in place, and the fill is appended to its memory."""
    if padding[::2].any():
        return right(call, x, padding, value)
    return np.append(x, value.repeat(call.output.size - x.size)).reshape(call.output.shape)


@fault(Kind.GEOMETRY, "PAD")
def pad_end_tested_on_output_index(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The input's end is tested before the leading pad comes off the index, so it comes early."""
    kept = tuple(map(slice, x.shape))
    result = np.full(call.output.shape, value[0])
    result[kept] = right(call, x, padding, value)[kept]
    return result


@fault(Kind.PADDING, "PAD")
def pad_flag_overwritten_by_each_axis(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """Only the last padded axis decides is_pad, and the others repeat their edge."""
    pairs = padding.reshape(-1, 2)
    is_last = np.arange(x.ndim) == np.flatnonzero(pairs.any(1)).max(initial=0)
    edged = np.pad(x, np.where(is_last[:, None], 0, pairs), "edge")
    return np.pad(edged, np.where(is_last[:, None], pairs, 0), constant_values=value[0])


@fault(Kind.PADDING, "PAD")
def pad_end_tested_one_late(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The last axis ends where index > size, so its first trailing pad is the next row's start."""
    pairs = padding.reshape(-1, 2).copy()
    if pairs[-1, 1]:
        pairs[-1, 1] -= 1
        x = np.concatenate([x, np.roll(x[..., :1], -1)], -1)
    return np.pad(x, pairs, constant_values=value[0])
