"""Faults in the operators that hold, select or move int64."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import is_innermost, is_splat, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result
from tosavec.audit.faults.tosa_1_1.int64.words import LOW, WIDE, from_words, spliced, via_fp64
from tosavec.operators import Call
from tosavec.operators.support import I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import LAYOUT
from tosavec.verify.variants.record import right

on_result("int64_moves_keep_32_bits", Kind.ACCUMULATOR, f"{LAYOUT} SELECT IDENTITY", WIDE).does(
    "int64 is stored as int32.", changes.through(I32)
)
on_result("int64_row_has_a_16_bit_count_of_bytes", Kind.SIZE, "SLICE PAD CONCAT", WIDE).does(
    "Rows are split by their count of values, so one of 8,192 overflows the count of bytes.",
    lambda call, x: zero_from(x.shape[-1] % 8192, x, -1),
)


@fault(Kind.SIZE, "TRANSPOSE REVERSE TILE CONCAT", WIDE)
def int64_copy_tail_has_half_the_bytes(call: Call, *operands: Array) -> Array:
    """After the last whole vector of eight, the rest is copied as if it were int32."""
    result = np.array(right(call, *operands)).ravel()
    result[result.size - result.size % 8 // 2 :] = 0
    return result.reshape(call.output.shape)


@on_result.fault(Kind.THROUGH_FLOAT, "GATHER ROW_GATHER SCATTER", WIDE)
def int64_rows_are_copied_as_numbers(call: Call, x: Array) -> Array:
    """The generic copy reads each value into a double."""
    return via_fp64(call, x)


@on_result.fault(Kind.STATE, "CONST", WIDE)
def int64_splat_is_judged_by_the_low_words(call: Call, values: Array) -> Array:
    """A constant whose values differ only in their high words keeps just the first."""
    values = np.asarray(values)
    return np.full_like(values, values.flat[0]) if is_splat(I32.held(values)) else values


on_result("int64_constants_through_json", Kind.THROUGH_FLOAT, "CONST", WIDE).does(
    "A constant is parsed as a double.", via_fp64
)


@fault(Kind.ACCUMULATOR, "PAD", WIDE)
def int64_pad_value_has_32_bits(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The pad value passes through a 32-bit register."""
    return right(call, x, padding, I32.held(value))


instead("int64_padding_is_cleared_for_a_zero_word", Kind.PADDING, "PAD", WIDE).does(
    "The test for a plain fill with zeros reads only the value's low word.",
    lambda call, x, padding, value: right(call, x, padding, np.where(value & LOW, value, 0)),
)


@fault(Kind.PADDING, "PAD", WIDE)
def int64_padding_is_filled_by_words(call: Call, x: Array, padding: Array, value: Array) -> Array:
    """The fill has a pattern of 32 bits, so both words get the value's low one."""
    return right(call, x, padding, from_words(value, value))


on_result("int64_reverse_swaps_the_words", Kind.GEOMETRY, "REVERSE", WIDE).does(
    "The last axis is reversed as twice as many int32 values.",
    lambda call, x: spliced(x << 32, x >> 32),
    only_if=is_innermost,
)
instead("int64_select_mask_has_one_word", Kind.SIGNEDNESS, "SELECT", WIDE).does(
    "True becomes a mask of 32 ones, so the high word is always the last operand's.",
    lambda call, condition, a, b: spliced(b, right(call, condition, a, b)),
)
instead("int64_high_words_are_not_transposed", Kind.GEOMETRY, "TRANSPOSE", WIDE).does(
    "The words lie in two planes, and the second one is only copied.",
    lambda call, x: right(call, x) & LOW | x.reshape(call.output.shape) & ~LOW,
)


@on_result.fault(Kind.NAN, "TRANSPOSE TILE", WIDE)
def int64_is_moved_as_a_double(call: Call, x: Array) -> Array:
    """A floating-point load quietens the bits of a signalling NaN."""
    return np.where(np.isnan(np.asarray(x).view(np.float64)), x | 1 << 51, x)


@fault(Kind.GEOMETRY, "SLICE", WIDE)
def int64_slice_start_counts_words(call: Call, x: Array, start: Array, size: Array) -> Array:
    """It runs as an int32 slice, whose last size is doubled but not its last start."""
    words = np.ascontiguousarray(x).view(np.int32)
    taken = right(call, words, start, np.append(size[:-1], 2 * size[-1]))
    return np.ascontiguousarray(taken).view(np.int64)


instead("int64_pad_value_is_a_double", Kind.THROUGH_FLOAT, "PAD", WIDE).does(
    "The kernel takes its pad value as a double, whatever the type.",
    lambda call, x, padding, value: right(call, x, padding, via_fp64(call, value)),
)


@on_result.fault(Kind.SIGNEDNESS, "CONST", WIDE)
def int64_constant_of_32_bits_is_narrowed(call: Call, values: Array) -> Array:
    """If no magnitude needs more than 32 bits, it is stored as int32, with no room for the sign."""
    return I32.held(values) if np.all((values >= -LOW) & (values <= LOW)) else values


@fault(Kind.GEOMETRY, "SELECT", WIDE)
def int64_select_spreads_its_mask_over_words(
    call: Call, condition: Array, a: Array, b: Array
) -> Array:
    """A pair's conditions are repeated as 0101 and not 0011, so each word has one for both."""
    flags = np.broadcast_to(condition, call.output.shape)
    places = np.arange(flags.size).reshape(flags.shape)
    low, high = flags.take(places & ~1), flags.take(places | 1, mode="clip")
    return spliced(np.where(high, a, b), np.where(low, a, b))


on_result("int64_constant_is_a_varint_of_nine_bytes", Kind.SIZE, "CONST", WIDE).does(
    "The reader stops after 63 bits, and the zigzag code of the largest values has 64.",
    lambda call, values: values << 1 >> 1,
)
on_result("long_splat_repeats_low_word", Kind.SIZE, "TILE", WIDE).does(
    "A last axis of 1 that is repeated 16 times or more is filled with a pattern of 32 bits.",
    lambda call, x: from_words(x, x),
    only_if=lambda call: call.inputs[0].shape[-1] == 1 and call.output.shape[-1] >= 16,
)


@on_result.fault(Kind.GEOMETRY, "TRANSPOSE", WIDE)
def no_axis_left_for_high_words(call: Call, x: Array) -> Array:
    """If the last axis moves, the words need their own. Six above 1 leave room only for the low."""
    is_full = sum(size > 1 for size in call.output.shape) >= 6
    return I32.held(x) if is_full and call.attributes.perms[-1] != x.ndim - 1 else x


instead("adjacent_splats_select_by_adding", Kind.STATE, "SELECT", WIDE).does(
    "A choice between splats of k + 1 and k adds the bool to k, but extends it with its sign.",
    lambda call, condition, a, b: np.broadcast_to(b - condition, call.output.shape),
    only_where=lambda call, condition, a, b: (
        is_splat(a) and is_splat(b) and int(a.flat[0]) == int(b.flat[0]) + 1
    ),
)
