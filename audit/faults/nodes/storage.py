"""Faults in what CONST, IDENTITY and the variables store. Those of any copy are in `common`."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes, memory
from tosavec.audit.faults.mistakes import is_splat, on_bits, only_first, whole_vectors
from tosavec.audit.faults.record import Builder, Change, Kind, instead
from tosavec.operators import Call
from tosavec.operators.support import BOOL, F16, F32, I4, I8, I48
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S, VARIABLES
from tosavec.verify.variants.record import right


@Builder
def on_values(change: Change, call: Call, *operands: Array) -> Array:
    """The wide values of a constant, or of an identity's input, are changed."""
    return change(call, operands[0] if operands else call.dtype.widen(right(call)))


@Builder
def on_initial(change: Change, call: Call, x: Array) -> Array:
    """A read is changed if the variable still holds its initial value."""
    initial = call.inputs[0].data
    if initial is None or not np.array_equal(x, call.dtype.widen(initial), equal_nan=True):
        return x
    return change(call, x)


def _unwritten(call: Call, x: Array) -> Array:
    """What the variable holds before the write, as stored: its initial value, or zeros."""
    return call.dtype.store(np.zeros_like(x)) if call.output.data is None else call.output.data


@Builder
def writing(write: Callable[[Call, Array, Array], Array], call: Call, x: Array) -> Array:
    """The step takes the old value and the new one, and gives what the variable keeps."""
    return write(call, call.dtype.widen(_unwritten(call, x)), x)


on_values("int48_stored_in_32_bits", Kind.ACCUMULATOR, "CONST IDENTITY", [I48]).does(
    "Each value keeps its low 32 bits.", changes.wrap_at(32)
)
on_values("int4_nibbles_swapped", Kind.GEOMETRY, "CONST IDENTITY", [I4]).does(
    "The two values in each byte change places.",
    lambda call, x: x.take(np.arange(x.size) ^ 1, mode="clip").reshape(x.shape),
)
on_values("const_keeps_20_bits", Kind.ROUNDING, "CONST", [F32]).does(
    "Constants keep about the six digits that printing gives them.", changes.drop_low_bits(3)
)
on_values("int4_odd_last_value_lost", Kind.SIZE, "CONST IDENTITY", [I4]).does(
    "The byte count rounds down, so an odd last value is zero.",
    lambda call, x: only_first(x.size & ~1, x),
)
on_values("packed_bool_tail_lost", Kind.SIZE, "CONST IDENTITY", [BOOL]).does(
    "Bools are packed eight to a byte, and a last partial byte is lost.",
    lambda call, x: only_first(x.size & ~7, x),
)
on_values("const_loses_negative_zero", Kind.ZERO, "CONST", ALL_FLOATS).does(
    "Constants are pooled by value, so -0 becomes +0.", changes.drop_zero_sign
)
on_values("const_flushes_fp8_subnormals", Kind.ZERO, "CONST", FP8S).does(
    "fp8 subnormals are loaded as zero.", changes.flush
)
on_values("const_fp8_negative_zero_is_nan", Kind.ZERO, "CONST", FP8S).does(
    "Constants are read in the fp8 formats that have one zero, where the bits of -0 are NaN.",
    lambda call, x: np.where((x == 0) & np.signbit(x), np.nan, x),
)
on_values("const_splat_guessed_from_prefix", Kind.STATE, "CONST").does(
    "A constant whose first 16 values are equal is stored as a splat.",
    lambda call, x: np.full_like(x, x.flat[0]) if x.size > 16 and is_splat(x.flat[:16]) else x,
)

on_initial("variable_initial_value_keeps_layout", Kind.GEOMETRY, "VARIABLE_READ").does(
    "A rank 4 variable is held as NCHW, but its initial value is loaded without reordering.",
    memory.read_as(0, 3, 1, 2),
    only_if=lambda call: call.output.rank == 4,
)
on_initial("variable_initial_value_repeats_first_slice", Kind.GEOMETRY, "VARIABLE_READ").does(
    "From rank 2, the initial value is read without its outermost index.",
    lambda call, x: np.broadcast_to(x[:1], x.shape) if x.ndim > 1 else x,
)
on_initial("variable_initialised_for_one_page", Kind.SIZE, "VARIABLE_READ").does(
    "Only the first 4096 bytes of an initial value are loaded, and the rest reads as zeros.",
    lambda call, x: only_first(4096 * 8 // call.dtype.bits, x),
)
on_initial("variable_initial_value_ignored", Kind.STATE, "VARIABLE_READ").does(
    "A variable that still holds its initial value reads as zeros.",
    lambda call, x: np.zeros_like(x),
)
on_initial("initial_value_starting_with_zero_ignored", Kind.STATE, "VARIABLE_READ").does(
    "The test for an initial value reads its first element, and takes a zero for none.",
    lambda call, x: np.zeros_like(x) if x.flat[0] == 0 else x,
)

writing("variable_write_ors_into_initial_value", Kind.STATE, "VARIABLE_WRITE").does(
    "The write sets bits and clears none, as if the variable's storage began as zeros.",
    lambda call, old, new: on_bits(call.dtype, np.bitwise_or, old, new),
)
writing("variable_write_skips_equal_values", Kind.ZERO, "VARIABLE_WRITE", FLOATS).does(
    "A value equal to the initial one is not written, so a zero keeps its old sign.",
    lambda call, old, new: np.where(new == old, old, new),
)
instead("variable_write_saturates_symmetrically", Kind.SIGNEDNESS, "VARIABLE_WRITE", [I8]).does(
    "The write passes through an output stage that clips at -127.", changes.raise_minimum
)
instead("variable_size_counted_in_elements", Kind.SIZE, VARIABLES, [F16, F32]).does(
    "As many bytes are copied as there are elements.",
    lambda call, x: only_first(x.size * 8 // call.dtype.bits, x),
)
instead("variable_write_lost", Kind.STATE, "VARIABLE_WRITE").does(
    "The variable keeps its initial value, or zeros if it has none.", _unwritten
)
instead("variable_read_folded_to_initial", Kind.STATE, "VARIABLE_READ").does(
    "A variable with an initial value is read as that constant.",
    lambda call, x: x if call.inputs[0].data is None else call.inputs[0].data,
)
instead("variable_write_of_zeros_removed", Kind.STATE, "VARIABLE_WRITE").does(
    "A write of zeros is removed as a needless clearing, so an initial value survives it.",
    lambda call, x: x if x.any() or call.output.data is None else call.output.data,
)
instead("single_element_variable_passed_by_value", Kind.STATE, "VARIABLE_WRITE").does(
    "A variable of one element is passed as a scalar, so a write changes only the copy.",
    lambda call, x: _unwritten(call, x) if x.size == 1 else x,
)


@on_initial.fault(Kind.ROUNDING, "VARIABLE_READ", FLOATS)
def variable_initial_value_printed_with_six_decimals(call: Call, x: Array) -> Array:
    """The initial value reaches the generated code as text, with six places after the point."""
    return np.round(x, 6)


@writing.fault(Kind.SIZE, "VARIABLE_WRITE", [I8, F16])
def variable_write_copies_whole_words(call: Call, old: Array, new: Array) -> Array:
    """The write moves 32-bit words, so the values after the last whole one keep their old state."""
    written = whole_vectors(new.size, 32 // call.dtype.bits)
    return np.where(np.arange(new.size).reshape(new.shape) < written, new, old)
