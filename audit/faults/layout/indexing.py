"""Faults of GATHER and SCATTER."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_operand, replacing
from tosavec.audit.faults.mistakes import saturated, zero_from
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import F16, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, UP_TO_16_BITS
from tosavec.verify.variants.record import right, rounded


def _indexed(call: Call, values: Array, indices: Array, *updates: Array) -> Array:
    """GATHER or SCATTER, with no REQUIRE that the indices differ."""
    if not updates:
        return right(call, values, indices)
    result = values.copy()
    result[np.arange(len(values))[:, None], indices] = updates[0]
    return result


on_indices = on_operand(1, _indexed)


def _rows(call: Call) -> int:
    """K, the number of rows that an index chooses from."""
    return call.inputs[0].shape[1]


def _guessed_run(call: Call, indices: Array) -> Array:
    run = indices[:, :1] + np.arange(indices.shape[1])
    return np.where(run[:, -1:] == indices[:, -1:], run, indices)


@Builder
def on_updates(change: Callable[..., Array], call: Call, values: Array, *rest: Array) -> Array:
    """The step takes the rows that SCATTER replaces and their updates, and gives what it writes."""
    indices, updates = rest
    replaced = np.take_along_axis(values, indices[..., None], 1)
    return right(call, values, indices, change(replaced, updates))


on_indices("indices_of_first_batch", Kind.GEOMETRY, "GATHER SCATTER").does(
    "Every batch uses the first one's indices.", lambda call, indices: indices[:1]
)
on_indices("last_index_out_of_reach", Kind.GEOMETRY, "GATHER SCATTER").does(
    "Indices are clamped to K - 2.",
    lambda call, indices: np.minimum(indices, max(_rows(call) - 2, 0)),
)
on_indices("index_clamped_to_index_count", Kind.GEOMETRY, "GATHER SCATTER").does(
    "Indices are clamped to W - 1, not to K - 1.",
    lambda call, indices: np.minimum(indices, indices.shape[1] - 1),
)
on_indices("short_index_counts_from_end", Kind.SIGNEDNESS, "GATHER SCATTER").does(
    "Up to 256 rows are indexed by bytes, which are read as signed and count from the end.",
    lambda call, indices: rounded(I8, indices) % _rows(call) if _rows(call) <= 256 else indices,
)
on_indices("index_in_8_bits", Kind.SIZE, "GATHER SCATTER").does(
    "Each index wraps at 256.", changes.modulo(256)
)
on_indices("index_in_16_bits", Kind.SIZE, "GATHER SCATTER").does(
    "Each index wraps at 65536.", changes.modulo(65536)
)
on_indices("gather_index_buffer_holds_4096", Kind.SIZE, "GATHER").does(
    "The buffer of indices is not refilled after its first 4096.",
    changes.repeat_after(4096, axis=1),
)
on_indices("index_saturates_at_int16", Kind.SIZE, "GATHER SCATTER").does(
    "Each index is packed into int16 with saturation, and stops at 32767.", changes.saturate_to(I16)
)
on_indices("gather_run_guessed_from_ends", Kind.STATE, "GATHER").does(
    "Indices whose first and last are W - 1 apart are copied as one ascending run.", _guessed_run
)
on_indices("scatter_run_guessed_from_ends", Kind.STATE, "SCATTER").does(
    "Indices whose ends are W - 1 apart are taken for one ascending run.", _guessed_run
)
on_indices("long_scatter_sorts_indices_alone", Kind.STATE, "SCATTER").does(
    "More than 32 indices are sorted to merge their writes, but the updates keep their order.",
    lambda call, indices: np.sort(indices) if indices.shape[1] > 32 else indices,
)
on_indices("index_through_fp16", Kind.THROUGH_FLOAT, "GATHER SCATTER").does(
    "Indices are held in an fp16 texture, which rounds those above 2048.",
    lambda call, indices: np.minimum(rounded(F16, indices), _rows(call) - 1).astype(np.int64),
)

on_updates("scatter_adds", Kind.STATE, "SCATTER").does(
    "Each update is added to the old value.", np.add
)
on_updates("scatter_skips_zero_rows", Kind.STATE, "SCATTER").does(
    "A row of zeros is taken for no update, as it would be when adding.",
    lambda old, new: np.where(new.any(2, keepdims=True), new, old),
)
on_updates("scatter_skips_equal_values", Kind.ZERO, "SCATTER", ALL_FLOATS).does(
    "A value equal to the one in its place is not written, so a zero keeps its old sign.",
    lambda old, new: np.where(new == old, old, new),
)
on_input("scatter_copies_only_w_rows", Kind.GEOMETRY, "SCATTER").does(
    "The loop that copies values_in runs to W, not K, so later kept rows stay zero.",
    lambda call, values: zero_from(call["indices"].shape[1], values, 1),
)
on_input("scatter_starts_from_zeros", Kind.STATE, "SCATTER").does(
    "values_in is not copied.", lambda call, values: np.zeros_like(values)
)
replacing("gather_of_sorted_indices_removed", Kind.STATE, "GATHER").does(
    "K indices that never descend are taken for an identity, though they may repeat.",
    lambda call, values, indices: ((np.diff(indices) >= 0).all(), values),
    only_if=lambda call: call.inputs[0].shape == call.output.shape,
)
replacing("gather_takes_index_zero_as_invalid", Kind.GEOMETRY, "GATHER").does(
    "The bounds test is 0 < k, and an index that fails it gives zeros.",
    lambda call, values, indices: (indices[..., None] <= 0, 0),
)
instead("full_scatter_becomes_copy", Kind.STATE, "SCATTER").does(
    "When every row is replaced, the updates are copied in their own order.",
    lambda call, values, indices, updates: updates,
    only_if=lambda call: call["input"].shape == call.output.shape,
)


@on_indices.fault(Kind.SIZE, "GATHER SCATTER", UP_TO_16_BITS)
def index_cast_to_type_of_values(call: Call, indices: Array) -> Array:
    """Each index is read as the values' type, where it saturates or rounds."""
    cast = rounded(call.dtype, saturated(call.dtype, indices))
    return np.minimum(cast.astype(np.int64), _rows(call) - 1)


@fault(Kind.INFINITY, "GATHER", ALL_FLOATS)
def gather_by_one_hot_product(call: Call, values: Array, indices: Array) -> Array:
    """A product with a one-hot matrix lets a non-finite value in from any other row."""
    chosen, is_special = right(call, values, indices), ~np.isfinite(values)
    elsewhere = is_special.sum(1, keepdims=True) > ~np.isfinite(chosen)
    return np.where(elsewhere, np.nan, chosen)


@fault(Kind.STATE, "GATHER")
def gather_row_cached_across_batches(call: Call, values: Array, indices: Array) -> Array:
    """A repeated index reuses the row just fetched, even if that came from the batch before."""
    flat = indices.ravel()
    fetched = np.maximum.accumulate(np.where(np.diff(flat, prepend=-1), np.arange(flat.size), 0))
    return right(call, values, indices).reshape(flat.size, -1)[fetched].reshape(call.output.shape)


@fault(Kind.SIZE, "GATHER")
def gather_offset_in_16_bits(call: Call, values: Array, indices: Array) -> Array:
    """The index times the row's length wraps at 65536, though each fits."""
    batch, _, channels = values.shape
    offsets = (indices * channels % 65536)[..., None] + np.arange(channels)
    return values.reshape(batch, -1)[np.arange(batch)[:, None, None], offsets]


@fault(Kind.GEOMETRY, "GATHER")
def gather_batch_stride_from_index_count(call: Call, values: Array, indices: Array) -> Array:
    """Each batch of values is taken to start W rows after the one before, not K."""
    rows = np.arange(len(values))[:, None] * indices.shape[1] + indices
    return values.reshape(-1, values.shape[2]).take(rows, 0, mode="clip")


@fault(Kind.SIZE, "SCATTER", UP_TO_16_BITS)
def scatter_row_ends_with_whole_word(call: Call, values: Array, indices: Array, x: Array) -> Array:
    """A row that ends within a 32-bit word is padded with zeros, which spill into a kept row."""
    spill = -x.shape[2] % (32 // call.dtype.bits)
    cleared = np.concatenate([values, values[:, :1]], 1)
    cleared[np.arange(len(values))[:, None], indices + 1, :spill] = 0
    return right(call, cleared[:, :-1], indices, x)


@fault(Kind.STATE, "SCATTER")
def scatter_copy_ends_at_last_update(call: Call, values: Array, indices: Array, x: Array) -> Array:
    """Kept rows are copied as the gaps before each update, so those after the last stay zero."""
    result = right(call, values, indices, x)
    is_reached = np.arange(values.shape[1]) <= indices.max(1, keepdims=True)
    return np.where(is_reached[..., None], result, np.zeros_like(result))


@fault(Kind.STATE, "SCATTER")
def scatter_drops_last_index_of_zero(call: Call, values: Array, indices: Array, x: Array) -> Array:
    """The list of indices is filled up with zeros, so a last index of zero is taken for filler."""
    result = right(call, values, indices, x)
    if indices.shape[1] > 1:
        is_skipped = indices[:, -1] == 0
        result[is_skipped, 0] = values[is_skipped, 0]
    return result


@fault(Kind.GEOMETRY, "SCATTER")
def scatter_updates_take_batch_stride_of_values(
    call: Call, values: Array, indices: Array, x: Array
) -> Array:
    """Each batch of updates is taken to start K rows after the one before, not W."""
    rows = np.arange(len(x))[:, None] * values.shape[1] + np.arange(x.shape[1])
    return right(call, values, indices, x.reshape(-1, x.shape[2]).take(rows, 0, mode="clip"))


@fault(Kind.STATE, "SCATTER")
def scatter_written_flags_shared_by_batches(
    call: Call, values: Array, indices: Array, x: Array
) -> Array:
    """The flags that refuse a second write have no batch index, so each row is written once."""
    first = np.unique(indices, return_index=True)[1]
    batch, place = np.unravel_index(first, indices.shape)
    result = values.copy()
    result[batch, indices[batch, place]] = x[batch, place]
    return result


@fault(Kind.GEOMETRY, "SCATTER")
def scatter_reads_update_at_its_target(
    call: Call, values: Array, indices: Array, x: Array
) -> Array:
    """An update is read from row k, wrapped, and not from row w."""
    rows = indices[..., None] % x.shape[1]
    return right(call, values, indices, np.take_along_axis(x, rows, 1))
