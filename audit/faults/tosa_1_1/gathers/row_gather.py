"""Faults in ROW_GATHER's indices and runs of rows."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, saturated, whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.rows import ROW_GATHERS
from tosavec.operators import Call
from tosavec.operators.support import BOOL, F16, I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S
from tosavec.verify.variants.record import right, rounded


@in_draft
@Builder
def on_rows(rows_of: Callable[[Array, int], Array], call: Call, *operands: Array) -> Array:
    """The step takes the indices as [N, W, 1] and the count, and gives the rows to read."""
    values, indices, count = operands
    rows = rows_of(indices[..., None], int(count[0])).reshape(len(values), -1)
    return values[np.arange(len(values))[:, None], rows % values.shape[1]]


on_second_input("row_gather_clamps_one_too_early", Kind.GEOMETRY, "ROW_GATHER").does(
    "An index is kept below K - row_count.",
    lambda call, x: x.clip(max=max(0, call["values"].shape[1] - call.values("row_count")[0] - 1)),
)
on_rows("row_gather_counts_in_blocks", Kind.GEOMETRY, "ROW_GATHER").does(
    "An index counts blocks of rows.", lambda index, n: index * n + np.arange(n)
)
on_rows("row_gather_interleaves", Kind.GEOMETRY, "ROW_GATHER").does(
    "The first rows of all indices come first.",
    lambda index, n: (index + np.arange(n)).swapaxes(1, 2),
)
on_rows("row_gather_repeats_one_row", Kind.GEOMETRY, "ROW_GATHER").does(
    "Each index gives its own row, so many times.", lambda index, n: index.repeat(n, axis=2)
)
on_second_input("row_gather_shares_the_first_indices", Kind.GEOMETRY, ROW_GATHERS).does(
    "The pointer to the indices is not advanced along the outermost axis.",
    changes.repeat_after(1, 0),
)


@on_result.fault(Kind.GEOMETRY, ROW_GATHERS)
def row_gather_output_has_the_stride_of_gather(call: Call, rows: Array) -> Array:
    """The outermost stride of the output is W rows, and lacks the count."""
    width, length = call["indices"].shape[1], rows.shape[1]
    memory = np.zeros_like(rows).reshape(-1, rows.shape[2])
    for position, gathered in enumerate(rows):
        memory[position * width :][:length] = gathered
    return memory.reshape(rows.shape)


@on_rows.fault(Kind.GEOMETRY, ROW_GATHERS)
def row_gather_takes_runs_for_aligned(index: Array, count: int) -> Array:
    """With a count that is a power of two, the offset is ORed into the index."""
    offsets = np.arange(count)
    return index + offsets if count & (count - 1) else index | offsets


on_rows("row_gather_index_is_an_int16", Kind.SIGNEDNESS, ROW_GATHERS).does(
    "An index from 32,768 on is negative, and so counts from the end.",
    lambda indices, count: in_bits(16, indices) + np.arange(count),
)
on_rows("row_gather_count_has_8_bits", Kind.SIZE, "ROW_GATHER").does(
    "The offset within a run wraps at 256.", lambda index, n: index + np.arange(n) % 256
)
on_second_input("row_gather_loads_128_indices", Kind.SIZE, ROW_GATHERS).does(
    "The buffer of indices is not refilled.", changes.repeat_after(128, 1)
)
on_rows("row_gather_run_wraps_in_its_page", Kind.SIZE, ROW_GATHERS).does(
    "Rows lie in pages of 64, and only the first row of a run has its page looked up.",
    lambda index, count: index // 64 * 64 + (index + np.arange(count)) % 64,
)


@on_result.fault(Kind.SIZE, ROW_GATHERS)
def row_gather_copies_4096_values_of_a_run(call: Call, rows: Array) -> Array:
    """A run is one transfer, whose length is limited as if it were a single row."""
    runs = rows.reshape(call["indices"].size, -1)
    return zero_from(max(4096, rows.shape[-1]), runs, 1).reshape(rows.shape)


@on_result.fault(Kind.SIZE, ROW_GATHERS)
def row_gather_copies_rows_in_fours(call: Call, rows: Array) -> Array:
    """The loop over a long run is unrolled, and the rows that are left over are not copied."""
    (count,) = call.values("row_count")
    copied = rows.copy()
    copied[:, np.arange(rows.shape[1]) % count >= whole_vectors(count, 4)] = 0
    return copied


on_result("row_gather_adds_rows_to_zeros", Kind.ZERO, ROW_GATHERS, ALL_FLOATS).does(
    "It runs as an embedding bag with one row in each sum, which turns -0 into +0.",
    changes.drop_zero_sign,
)
instead("row_gather_to_the_same_shape_is_removed", Kind.STATE, ROW_GATHERS).does(
    "Runs that give as many rows as the input has are taken to be in order.",
    lambda call, values, indices, count: values,
    only_if=lambda call: (
        call.inputs[0].shape == call.output.shape and call.values("row_count")[0] > 1
    ),
)


@on_rows.fault(Kind.STATE, ROW_GATHERS)
def row_gather_merges_consecutive_indices(index: Array, count: int) -> Array:
    """As in GATHER, an index one above the last extends that copy, though their runs overlap."""
    places = np.arange(index.shape[1])[:, None]
    is_first = np.diff(index, axis=1, prepend=index[:, :1]) != 1
    steps = places - np.maximum.accumulate(np.where(is_first, places, 0), axis=1)
    return index + steps * (count - 1) + np.arange(count)


@fault(Kind.INFINITY, ROW_GATHERS, ALL_FLOATS)
def row_gather_multiplies_by_one_hot_rows(call: Call, values: Array, *rest: Array) -> Array:
    """Up to 64 rows go to the matrix unit, where any other row's infinity makes NaN."""
    values = rounded(call.dtype, values)
    rows = right(call, values, *rest)
    if values.shape[1] > 64:
        return rows
    others = (~np.isfinite(values)).sum(axis=1, keepdims=True) - ~np.isfinite(rows)
    return np.where(others > 0, np.nan, rows)


@fault(Kind.ACCUMULATOR, ROW_GATHERS)
def row_gather_offset_has_16_bits(call: Call, values: Array, indices: Array, count: Array) -> Array:
    """An index times the length of a row wraps at 65,536."""
    channels, memory = values.shape[2], values.reshape(len(values), -1)
    places = indices[..., None] * channels % (1 << 16) + np.arange(count[0] * channels)
    return np.take_along_axis(memory, places.reshape(len(values), -1), 1).reshape(call.output.shape)


@fault(Kind.PADDING, ROW_GATHERS)
def row_gather_fills_a_run_that_ends_the_input(
    call: Call, values: Array, indices: Array, count: Array
) -> Array:
    """The end of a longer run is tested against K as an index is, and a failure gives zeros."""
    rows = right(call, values, indices, count)
    is_refused = (indices + count == values.shape[1]) & (count > 1)
    return np.where(is_refused.repeat(count[0], axis=1)[..., None], np.zeros_like(rows), rows)


on_rows("row_gather_adds_its_offsets_in_fp16", Kind.THROUGH_FLOAT, ROW_GATHERS, [F16]).does(
    "The list of rows is built in the type of the values, which is exact only up to 2,048.",
    lambda index, count: saturated(F16, rounded(F16, index + np.arange(count))).astype(np.int64),
)
on_result("row_gather_flushes_fp8", Kind.ZERO, ROW_GATHERS, FP8S).does(
    "Rows pass through the converter of an embedding lookup, which has no subnormal values.",
    changes.flush,
)


@on_rows.fault(Kind.STATE, ROW_GATHERS)
def row_gather_repeats_the_last_row_read(index: Array, count: int) -> Array:
    """An index that equals the one before skips its load, but the buffer holds a single row."""
    is_repeated = np.diff(index, axis=1, prepend=-1) == 0
    return index + np.where(is_repeated, count - 1, np.arange(count))


@on_second_input.fault(Kind.STATE, ROW_GATHERS)
def row_gather_sorts_its_runs_twice(call: Call, indices: Array) -> Array:
    """Runs are fetched in sorted order, and put back by that permutation and not its inverse."""
    order = indices.argsort(axis=1, kind="stable")
    return np.take_along_axis(np.sort(indices, axis=1), order, 1)


@on_result.fault(Kind.GEOMETRY, ROW_GATHERS)
def row_gather_of_all_rows_copies_them_once(call: Call, rows: Array) -> Array:
    """A run as long as the input becomes one plain copy, however many indices there are."""
    (count,) = call.values("row_count")
    return zero_from(count, rows, 1) if count == call.inputs[0].shape[1] else rows


@on_input.fault(Kind.GEOMETRY, ROW_GATHERS)
def row_gather_batches_are_as_long_as_their_starts(call: Call, values: Array) -> Array:
    """It is a GATHER from a view of overlapping runs, whose count also gives a batch's stride."""
    batches, length, channels = values.shape
    starts = length - call.values("row_count")[0] + 1
    return values.reshape(-1, channels)[np.arange(batches)[:, None] * starts + np.arange(length)]


@on_input.fault(Kind.PADDING, ROW_GATHERS)
def row_gather_takes_row_zero_for_padding(call: Call, values: Array) -> Array:
    """The embedding lookup's padding index is left at 0, so that row is read as zeros."""
    table = values.copy()
    table[:, 0] = 0
    return table


@on_second_input.fault(Kind.STATE, ROW_GATHERS)
def consecutive_indices_become_one_slice(call: Call, indices: Array) -> Array:
    """Indices that all rise by 1 become one slice if it fits, as they may for GATHER."""
    (count,) = call.values("row_count")
    starts = indices[:, :1] + np.arange(indices.shape[1]) * count
    fits = starts.max() + count <= call.inputs[0].shape[1]
    return starts if fits and (np.diff(indices) == 1).all() else indices


on_rows("row_repeat_count_has_six_bits", Kind.SIZE, ROW_GATHERS).does(
    "A run of over 64 rows is a chain of transfers, which all start at its first row.",
    lambda index, count: index + np.arange(count) % 64,
)
on_input("byte_table_lookup_covers_64_rows", Kind.SIZE, ROW_GATHERS, [BOOL, I8, *FP8S]).does(
    "Up to 256 rows of one byte are looked up by a shuffle, which gives zero past the first 64.",
    lambda call, values: zero_from(64, values, 1),
    only_if=lambda call: call.inputs[0].shape[1] <= 256 and call.inputs[0].shape[2] == 1,
)
on_rows("scalar_rows_are_gathered_by_offset", Kind.GEOMETRY, ROW_GATHERS).does(
    "With one channel and whole vectors of eight indices, the first rows of all come first.",
    lambda index, count: (index + np.arange(count)).swapaxes(1, 2),
    only_if=lambda call: call.inputs[0].shape[2] == 1 and call["indices"].shape[1] % 8 == 0,
)
on_rows("divisible_table_is_reshaped", Kind.GEOMETRY, ROW_GATHERS).does(
    "If a row_count above 4 divides K, it gathers whole groups of rows, at index / row_count.",
    lambda index, count: index // count * count + np.arange(count),
    only_where=lambda call, x, indices, count: count[0] > 4 and x.shape[1] % count[0] == 0,
)
