"""Faults in gathering and scattering bools, and in indices of 64 bits."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result, on_second_input
from tosavec.audit.faults.tosa_1_1.rows import GATHERS, has_wide_indices
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

on_result("gathered_bools_are_packed", Kind.SIGNEDNESS, "GATHER ROW_GATHER SCATTER", [BOOL]).does(
    "A row is copied in whole bytes of eight bools, and the rest stays false.",
    lambda call, x: x & (np.arange(x.shape[2]) < max(8, x.shape[2] // 8 * 8)),
)
on_second_input(
    "wide_indices_are_read_as_int32", Kind.GEOMETRY, "GATHER ROW_GATHER", when=has_wide_indices
).does(
    "The indices' buffer is read four bytes at a time.",
    lambda call, x: np.ascontiguousarray(x).view(np.int32).ravel()[: x.size].reshape(x.shape),
)
on_second_input(
    "wide_indices_keep_16_bits", Kind.SIZE, "GATHER SCATTER", when=has_wide_indices
).does("int64 indices are narrowed to uint16.", changes.modulo(1 << 16))
instead("scatter_of_bools_only_sets_bits", Kind.SIGNEDNESS, "SCATTER", [BOOL]).does(
    "An update is ORed into its place, which is not cleared first.",
    lambda call, values, *rest: values | right(call, values, *rest),
)


@on_second_input.fault(Kind.GEOMETRY, f"{GATHERS} SCATTER", when=has_wide_indices)
def batches_of_wide_indices_lie_half_as_far_apart(call: Call, indices: Array) -> Array:
    """The offset of a batch's indices is worked out with four bytes for each."""
    batches, width = indices.shape
    return indices.take(np.arange(batches)[:, None] * width // 2 + np.arange(width))


@fault(Kind.STATE, "SCATTER", [BOOL])
def scattered_bools_of_one_byte_overwrite_each_other(
    call: Call, old: Array, indices: Array, new: Array
) -> Array:
    """Rows of one bool are bits, and each update is merged with the byte of the input."""
    if old.shape[2] > 1:
        return right(call, old, indices, new)
    result = old.copy()
    for (batch, update), row in np.ndenumerate(indices):
        byte = slice(row // 8 * 8, row // 8 * 8 + 8)
        result[batch, byte] = old[batch, byte]
        result[batch, row] = new[batch, update]
    return result


@fault(Kind.STATE, "SCATTER", [BOOL])
def bool_scatter_of_false_row_skipped(call: Call, old: Array, *rest: Array) -> Array:
    """A row of 16 or more bools that are all false is compressed away, and the old row stays."""
    new = right(call, old, *rest)
    is_skipped = ~new.any(axis=-1, keepdims=True) & (old.shape[2] >= 16)
    return np.where(is_skipped, old, new)


instead("wide_bool_rows_are_merged_by_or", Kind.STATE, "SCATTER", [BOOL]).does(
    "Rows of whole 32-bit masks are written by an atomic OR, which cannot clear a value.",
    lambda call, values, *rest: values | right(call, values, *rest),
    only_if=lambda call: call.output.shape[2] % 32 == 0,
)
on_second_input(
    "gather_wide_indices_narrowed_to_int16",
    Kind.SIGNEDNESS,
    "GATHER ROW_GATHER",
    when=has_wide_indices,
).does(
    "int64 indices shrink to 16 bits if K is at most 65,536, and are clamped as signed.",
    lambda call, indices: np.where(indices > I16.max, 0, indices),
    only_if=lambda call: call.inputs[0].shape[1] <= 1 << 16,
)
