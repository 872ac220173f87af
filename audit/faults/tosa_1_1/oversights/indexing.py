"""Faults in ARGMIN and ROW_GATHER."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import ignores_nan, is_innermost, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.relatives import on_rows
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S
from tosavec.verify.variants.record import right

_ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"

on_input("argmin_flushes_fp8", Kind.ZERO, "ARGMIN", FP8S).does(
    "Subnormal values tie with zero and with each other.", changes.flush
)
instead("argmin_of_ignored_nans_is_minus_one", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "The index starts as a mark for none, and stays so if every value is ignored.",
    lambda call, x: np.where(np.isnan(x).all(call.attributes.axis), -1, right(call, x)),
    only_if=ignores_nan,
)
on_result("argmin_skips_the_last_columns", Kind.SIZE, "ARGMIN").does(
    "Along an outer axis it searches 16 columns at a time, and those left over keep index 0.",
    lambda call, index: zero_from(whole_vectors(index.shape[-1], 16), index, -1),
    only_if=lambda call: not is_innermost(call),
)


@fault(Kind.STATE, "ARGMIN")
def argmin_tie_goes_to_the_lowest_lane(call: Call, x: Array) -> Array:
    """Each of eight lanes finds its first minimum, and their merging does not compare indices."""
    axis = call.attributes.axis
    order = np.argsort(np.arange(x.shape[axis]) % 8, kind="stable")
    return order[right(call, x.take(order, axis))]


on_rows("row_gather_run_wraps_in_its_page", Kind.SIZE, _ROW_GATHERS).does(
    "Rows lie in pages of 64, and only the first row of a run has its page looked up.",
    lambda index, count: index // 64 * 64 + (index + np.arange(count)) % 64,
)
on_second_input("row_gather_loads_128_indices", Kind.SIZE, _ROW_GATHERS).does(
    "The buffer of indices is not refilled.", changes.repeat_after(128, 1)
)


@on_result.fault(Kind.GEOMETRY, _ROW_GATHERS)
def row_gather_output_has_the_stride_of_gather(call: Call, rows: Array) -> Array:
    """The outermost stride of the output is W rows, and lacks the count."""
    width, length = call["indices"].shape[1], rows.shape[1]
    memory = np.zeros_like(rows).reshape(-1, rows.shape[2])
    for position, gathered in enumerate(rows):
        memory[position * width :][:length] = gathered
    return memory.reshape(rows.shape)
