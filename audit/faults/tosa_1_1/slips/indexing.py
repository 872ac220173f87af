"""Faults in ROW_GATHER, SCATTER of bools, and ARGMIN."""

import numpy as np

from tosavec.audit.faults.mistakes import ignores_nan, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.audit.faults.tosa_1_1.relatives import on_rows
from tosavec.operators import Call
from tosavec.operators.support import BOOL
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, WITH_INFINITY
from tosavec.verify.variants.record import right

_ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"


@on_rows.fault(Kind.GEOMETRY, _ROW_GATHERS)
def row_gather_takes_runs_for_aligned(index: Array, count: int) -> Array:
    """With a count that is a power of two, the offset is ORed into the index."""
    offsets = np.arange(count)
    return index + offsets if count & (count - 1) else index | offsets


@on_rows.fault(Kind.STATE, _ROW_GATHERS)
def row_gather_merges_consecutive_indices(index: Array, count: int) -> Array:
    """As in GATHER, an index one above the last extends that copy, though their runs overlap."""
    places = np.arange(index.shape[1])[:, None]
    is_first = np.diff(index, axis=1, prepend=index[:, :1]) != 1
    steps = places - np.maximum.accumulate(np.where(is_first, places, 0), axis=1)
    return index + steps * (count - 1) + np.arange(count)


@on_result.fault(Kind.SIZE, _ROW_GATHERS)
def row_gather_copies_4096_values_of_a_run(call: Call, rows: Array) -> Array:
    """A run is one transfer, whose length is limited as if it were a single row."""
    runs = rows.reshape(call["indices"].size, -1)
    return zero_from(max(4096, rows.shape[-1]), runs, 1).reshape(rows.shape)


instead("scatter_of_bools_only_sets_bits", Kind.SIGNEDNESS, "SCATTER", [BOOL]).does(
    "An update is ORed into its place, which is not cleared first.",
    lambda call, values, *rest: values | right(call, values, *rest),
)
instead("argmin_keeps_a_leading_nan", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "The search starts from the first value, and nothing is below a NaN that it should ignore.",
    lambda call, x: np.where(np.isnan(x.take(0, call.attributes.axis)), 0, right(call, x)),
    only_if=ignores_nan,
)


@on_input.fault(Kind.INFINITY, "ARGMIN", WITH_INFINITY)
def argmin_stops_at_minus_infinity(call: Call, x: Array) -> Array:
    """Nothing can be lower, so the search ends there, and misses a later NaN."""
    return np.where(np.logical_or.accumulate(x == -np.inf, call.attributes.axis), -np.inf, x)


@on_input.fault(Kind.SIGNEDNESS, "ARGMIN", ALL_FLOATS)
def argmin_compares_floats_as_integers(call: Call, x: Array) -> Array:
    """The bits are compared as signed integers, which puts negative values in reverse order."""
    keys = call.dtype.store(x).view(f"i{call.dtype.storage.itemsize}")
    return np.where(np.isnan(x), np.nan, keys.astype(np.float64))


@fault(Kind.SIZE, "ARGMIN")
def argmin_tail_counts_from_its_own_start(call: Call, x: Array) -> Array:
    """A minimum after the last whole tile of 128 gets its index within that tail."""
    index, start = right(call, x), whole_vectors(x.shape[call.attributes.axis], 128)
    return np.where(index >= start, index - start, index)
