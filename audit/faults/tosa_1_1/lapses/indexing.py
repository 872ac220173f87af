"""Faults in ARGMIN, ARGMAX of int32, and ROW_GATHER."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import on_input, on_result, on_second_input
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S
from tosavec.verify.variants.record import rounded

_ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"

on_input("int32_index_search_in_fp32", Kind.THROUGH_FLOAT, "ARGMAX ARGMIN", [I32]).does(
    "The only search for 32 bits is that of floats.", changes.via_fp32
)
on_result(
    "argmin_index_shares_the_lanes_of_the_values", Kind.THROUGH_FLOAT, "ARGMIN", [F16, BF16]
).does(
    "The index is selected along with the minimum, as a float of the same type.",
    lambda call, index: rounded(call.dtype, index).clip(max=call.dtype.max).astype(np.int64),
)
on_input("argmin_takes_fp8_minus_zero_for_nan", Kind.ZERO, "ARGMIN", FP8S).does(
    "The comparator has the fp8 formats without -0, in which the byte 0x80 is NaN.",
    lambda call, x: np.where((x == 0) & np.signbit(x), np.nan, x),
)
on_second_input("row_gather_shares_the_first_indices", Kind.GEOMETRY, _ROW_GATHERS).does(
    "The pointer to the indices is not advanced along the outermost axis.",
    changes.repeat_after(1, 0),
)
on_result("row_gather_adds_rows_to_zeros", Kind.ZERO, _ROW_GATHERS, ALL_FLOATS).does(
    "It runs as an embedding bag with one row in each sum, which turns -0 into +0.",
    changes.drop_zero_sign,
)


@on_input.fault(Kind.NAN, "ARGMIN", ALL_FLOATS)
def argmin_tail_has_no_test_for_nan(call: Call, x: Array) -> Array:
    """The scalar loop after the last whole vector of 16 only asks whether a value is less."""
    axis = call.attributes.axis
    values = np.moveaxis(x.copy(), axis, 0)
    tail = values[whole_vectors(len(values), 16) :]
    np.copyto(tail, values[:1], where=np.isnan(tail))  # a repeat of the first value never wins
    return np.moveaxis(values, 0, axis)


@on_result.fault(Kind.SIZE, _ROW_GATHERS)
def row_gather_copies_rows_in_fours(call: Call, rows: Array) -> Array:
    """The loop over a long run is unrolled, and the rows that are left over are not copied."""
    (count,) = call.values("row_count")
    copied = rows.copy()
    copied[:, np.arange(rows.shape[1]) % count >= whole_vectors(count, 4)] = 0
    return copied
