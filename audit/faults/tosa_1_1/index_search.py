"""Faults in ARGMIN, and in the new types of ARGMAX."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import ignores_nan, is_innermost, whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_nan_mode, on_result
from tosavec.audit.faults.tosa_1_1.rows import is_new
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16, I32, I64
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S, INTS, WITH_INFINITY
from tosavec.verify.variants.record import gives, right, rounded


def _argmax(call: Call, x: Array) -> Array:
    return x.argmax(call.attributes.axis)


on_result("wide_index_is_written_as_int32", Kind.GEOMETRY, "ARGMAX ARGMIN", when=gives(I64)).does(
    "Only the low word of each index is written, and the high one keeps what it held.",
    lambda call, index: index | (np.arange(np.size(index)).reshape(np.shape(index)) % 2 << 32),
)
on_input("int32_index_search_in_fp32", Kind.THROUGH_FLOAT, "ARGMAX ARGMIN", [I32]).does(
    "The only search for 32 bits is that of floats.", changes.via_fp32
)
on_input("argmin_key_drops_half_of_an_fp32", Kind.ROUNDING, "ARGMIN", [F32]).does(
    "The index takes the low 16 bits of each value, so that one minimum finds both.",
    changes.cut_to_bf16,
)
instead("argmin_keeps_a_leading_nan", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "The search starts from the first value, and nothing is below a NaN that it should ignore.",
    lambda call, x: np.where(np.isnan(x.take(0, call.attributes.axis)), 0, right(call, x)),
    only_if=ignores_nan,
)
on_input("argmin_masks_an_ignored_nan_to_zero", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "A NaN is ANDed away with the mask of a comparison, and then takes part as zero.",
    changes.nan_to(0),
    only_if=ignores_nan,
)
on_nan_mode("argmin_never_propagates_nan", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "NaN is above everything, as it is for ARGMAX.", lambda call, mode: NanMode.IGNORE
)
instead("argmin_of_ignored_nans_is_minus_one", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "The index starts as a mark for none, and stays so if every value is ignored.",
    lambda call, x: np.where(np.isnan(x).all(call.attributes.axis), -1, right(call, x)),
    only_if=ignores_nan,
)
on_input("argmin_takes_ignored_nan_for_infinity", Kind.NAN, "ARGMIN", WITH_INFINITY).does(
    "An ignored NaN becomes +inf, and so ties with a real one.",
    changes.nan_to(np.inf),
    only_if=lambda call: call.attributes.nan_mode is NanMode.IGNORE,
)


@fault(Kind.NAN, "ARGMIN", ALL_FLOATS)
def argmin_propagates_the_last_nan(call: Call, x: Array) -> Array:
    """Every NaN takes the lead, even from an earlier one."""
    axis, is_nan = call.attributes.axis, np.isnan(x)
    last = x.shape[axis] - 1 - np.flip(is_nan, axis).argmax(axis)
    return np.where(is_nan.any(axis) & (not ignores_nan(call)), last, right(call, x))


@on_input.fault(Kind.NAN, "ARGMIN", ALL_FLOATS)
def argmin_tail_has_no_test_for_nan(call: Call, x: Array) -> Array:
    """The scalar loop after the last whole vector of 16 only asks whether a value is less."""
    axis = call.attributes.axis
    values = np.moveaxis(x.copy(), axis, 0)
    tail = values[whole_vectors(len(values), 16) :]
    np.copyto(tail, values[:1], where=np.isnan(tail))  # a repeat of the first value never wins
    return np.moveaxis(values, 0, axis)


on_input("argmin_compares_unsigned", Kind.SIGNEDNESS, "ARGMIN", INTS).does(
    "Integers are compared as unsigned.", changes.zero_extend
)
instead("argmin_is_argmax_of_the_negative", Kind.SIGNEDNESS, "ARGMIN", [*INTS, I64]).does(
    "The input is negated in its own type, whose minimum stays the minimum.",
    lambda call, x: _argmax(call, call.dtype.held(-x)),
)


@on_input.fault(Kind.SIGNEDNESS, "ARGMIN", ALL_FLOATS)
def argmin_compares_floats_as_integers(call: Call, x: Array) -> Array:
    """The bits are compared as signed integers, which puts negative values in reverse order."""
    keys = call.dtype.store(x).view(f"i{call.dtype.storage.itemsize}")
    return np.where(np.isnan(x), np.nan, keys.astype(np.float64))


on_result("argmin_index_has_16_bits", Kind.SIZE, "ARGMIN").does(
    "The index wraps at 65,536.", changes.modulo(1 << 16)
)
on_result("argmin_skips_the_last_columns", Kind.SIZE, "ARGMIN").does(
    "Along an outer axis it searches 16 columns at a time, and those left over keep index 0.",
    lambda call, index: zero_from(whole_vectors(index.shape[-1], 16), index, -1),
    only_if=lambda call: not is_innermost(call),
)


@fault(Kind.SIZE, "ARGMIN")
def argmin_tail_counts_from_its_own_start(call: Call, x: Array) -> Array:
    """A minimum after the last whole tile of 128 gets its index within that tail."""
    index, start = right(call, x), whole_vectors(x.shape[call.attributes.axis], 128)
    return np.where(index >= start, index - start, index)


on_input("argmin_flushes_fp8", Kind.ZERO, "ARGMIN", FP8S).does(
    "Subnormal values tie with zero and with each other.", changes.flush
)
on_input("argmin_takes_fp8_minus_zero_for_nan", Kind.ZERO, "ARGMIN", FP8S).does(
    "The comparator has the fp8 formats without -0, in which the byte 0x80 is NaN.",
    lambda call, x: np.where((x == 0) & np.signbit(x), np.nan, x),
)


@fault(Kind.STATE, "ARGMIN")
def argmin_takes_the_last_of_equals(call: Call, x: Array) -> Array:
    """A tie goes to the later index."""
    axis = call.attributes.axis
    return x.shape[axis] - 1 - right(call, np.flip(x, axis))


@fault(Kind.STATE, "ARGMIN")
def argmin_tie_goes_to_the_lowest_lane(call: Call, x: Array) -> Array:
    """Each of eight lanes finds its first minimum, and their merging does not compare indices."""
    axis = call.attributes.axis
    order = np.argsort(np.arange(x.shape[axis]) % 8, kind="stable")
    return order[right(call, x.take(order, axis))]


on_input("argmin_starts_at_the_largest_finite", Kind.INFINITY, "ARGMIN", WITH_INFINITY).does(
    "Only a value below the largest finite one can win.", lambda c, x: np.minimum(x, c.dtype.max)
)


@on_input.fault(Kind.INFINITY, "ARGMIN", WITH_INFINITY)
def argmin_stops_at_minus_infinity(call: Call, x: Array) -> Array:
    """Nothing can be lower, so the search ends there, and misses a later NaN."""
    return np.where(np.logical_or.accumulate(x == -np.inf, call.attributes.axis), -np.inf, x)


on_result(
    "argmin_index_shares_the_lanes_of_the_values", Kind.THROUGH_FLOAT, "ARGMIN", [F16, BF16]
).does(
    "The index is selected along with the minimum, as a float of the same type.",
    lambda call, index: rounded(call.dtype, index).clip(max=call.dtype.max).astype(np.int64),
)
instead("argmin_seeks_a_value_equal_to_the_nan", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "A second pass looks for the minimum's place, and nothing equals a NaN, so it gives 0.",
    lambda call, x: (x == x.min(call.attributes.axis, keepdims=True)).argmax(call.attributes.axis),
    only_if=lambda call: not ignores_nan(call),
)


@fault(Kind.APPROXIMATION, "ARGMIN", FLOATS)
def argmin_takes_close_values_for_equal(call: Call, x: Array) -> Array:
    """A second pass takes the first value that is within 1e-6 of the minimum."""
    axis, index = call.attributes.axis, right(call, x)
    least = np.take_along_axis(x, np.expand_dims(index, axis), axis)
    is_close = np.abs(x - least) < 1e-6
    return np.where(is_close.any(axis), is_close.argmax(axis), index)


on_input("argmin_starts_at_zero", Kind.INFINITY, "ARGMIN").does(
    "The running minimum is only cleared, so no positive value can win.",
    lambda call, x: np.minimum(x, 0),
)


@fault(Kind.STATE, "ARGMIN")
def argmin_tie_goes_to_the_later_tile(call: Call, x: Array) -> Array:
    """Each tile of 64 finds its first minimum, and replaces an equal one of the tiles before."""
    axis = call.attributes.axis
    order = np.argsort(-(np.arange(x.shape[axis]) // 64), kind="stable")
    return order[right(call, x.take(order, axis))]


@on_input.fault(Kind.ZERO, "ARGMIN")
def argmin_stops_at_a_zero(call: Call, x: Array) -> Array:
    """The kernel was written for distances, of which none is below zero."""
    return np.where(np.logical_or.accumulate(x == 0, call.attributes.axis), 0, x)


@fault(Kind.PADDING, "ARGMIN")
def argmin_finds_the_padding_of_its_last_vector(call: Call, x: Array) -> Array:
    """The load after the last whole vector of eight clears its spare lanes, which take part."""
    axis, index = call.attributes.axis, right(call, x)
    length = x.shape[axis]
    if length == whole_vectors(length, 8):
        return index
    return np.where((x > 0).all(axis), length, index)


on_result("argmin_counts_its_vectors_in_a_byte", Kind.SIZE, "ARGMIN", [I8, *FP8S]).does(
    "Each of 16 lanes notes its minimum's vector in a lane of the same width, which saturates.",
    lambda call, index: np.minimum(index // 16, 255) * 16 + index % 16,
)


@fault(Kind.STATE, "ARGMIN")
def argmin_keeps_the_minimum_of_the_row_before(call: Call, x: Array) -> Array:
    """Along the last axis only the index is reset, so a row with no new minimum gives 0."""
    index = right(call, x)
    if not is_innermost(call):
        return index
    minima = np.take_along_axis(x, np.expand_dims(index, -1), -1).ravel()
    is_stale = np.append(False, minima[1:] >= np.fmin.accumulate(minima)[:-1])
    return np.where(is_stale.reshape(call.output.shape), 0, index)


@fault(Kind.GEOMETRY, "ARGMIN")
def argmin_exchanges_its_axis_with_the_last(call: Call, x: Array) -> Array:
    """The axis is made innermost by one swap, and the result is only reshaped."""
    swapped = x.swapaxes(call.attributes.axis, -1)
    return np.reshape(right(call.with_attributes(axis=x.ndim - 1), swapped), call.output.shape)


@on_input.fault(Kind.NAN, "ARGMIN", ALL_FLOATS)
def argmin_ignores_the_partner_of_a_nan(call: Call, x: Array) -> Array:
    """The first step takes a pair's second value only if it is less, so a NaN before it wins."""
    if not ignores_nan(call):
        return x
    values = np.moveaxis(x.copy(), call.attributes.axis, 0)
    values[1::2][np.isnan(values[:-1:2])] = np.nan
    return np.moveaxis(values, 0, call.attributes.axis)


@fault(Kind.ACCUMULATOR, "ARGMIN", [*INTS, I64])
def argmin_compares_by_a_wrapped_difference(call: Call, x: Array) -> Array:
    """In a tree of comparisons, the sign of a difference in the values' own type decides."""
    values = np.moveaxis(x, call.attributes.axis, 0)
    places = np.indices(values.shape)[0]
    while len(values) > 1:
        seconds = np.arange(1, len(values) + 1, 2).clip(max=len(values) - 1)
        is_less = call.dtype.held(values[seconds] - values[::2]) < 0
        values = np.where(is_less, values[seconds], values[::2])
        places = np.where(is_less, places[seconds], places[::2])
    return places[0]


@fault(Kind.STATE, "ARGMIN")
def argmin_tests_a_pair_against_the_old_minimum(call: Call, x: Array) -> Array:
    """The loop is unrolled by two, and if both values beat those before, the second is noted."""
    axis, index = call.attributes.axis, right(call, x)
    before = np.expand_dims(index - 1, axis).clip(min=0)
    after = np.expand_dims(index + 1, axis).clip(max=x.shape[axis] - 1)
    old = np.take_along_axis(np.fmin.accumulate(x, axis), before, axis)
    is_less = (np.take_along_axis(x, after, axis) < old).squeeze(axis)
    return np.where(is_less & (index % 2 == 1), after.squeeze(axis), index)


on_input("argmin_propagates_infinity_as_nan", Kind.INFINITY, "ARGMIN", WITH_INFINITY).does(
    "The test for a NaN that ends the search reads only the exponent, so +inf wins too.",
    lambda call, x: np.where(np.isinf(x), np.nan, x),
    only_if=lambda call: not ignores_nan(call),
)


@on_result.fault(Kind.SIZE, "ARGMIN")
def argmin_second_half_has_the_shorter_offset(call: Call, index: Array) -> Array:
    """Two cores share an axis of more than 1,024. The second adds its own length to its index."""
    length = call.inputs[0].shape[call.attributes.axis]
    return index - (index > length // 2) * (length % 2) if length > 1024 else index


on_result("outer_axis_index_in_byte_lanes", Kind.SIZE, "ARGMIN", [I8, *FP8S]).does(
    "Along an outer axis the indices share the 8-bit lanes of the values, and wrap.",
    changes.modulo(256),
    only_if=lambda call: not is_innermost(call),
)
on_result(
    "strided_index_kept_in_data_type", Kind.THROUGH_FLOAT, "ARGMAX ARGMIN", [F16, BF16], is_new
).does(
    "The kernel for an outer axis selects indices in a register of the values' own type.",
    lambda call, index: rounded(call.dtype, np.minimum(index, F16.max)).astype(np.int64),
    only_if=lambda call: not is_innermost(call),
)
on_input("eight_words_use_unsigned_minpos", Kind.SIGNEDNESS, "ARGMIN", [I16]).does(
    "A last axis of exactly 8 is one PHMINPOSUW, which reads the values as unsigned.",
    changes.zero_extend,
    only_if=lambda call: is_innermost(call) and call.inputs[0].shape[-1] == 8,
)


@fault(Kind.STATE, "ARGMAX ARGMIN", when=is_new)
def second_core_wins_ties(call: Call, x: Array) -> Array:
    """Two cores share an axis of more than 1,024, and a tie between them goes to the second."""
    axis = call.attributes.axis
    length = x.shape[axis]
    start = length // 2 if length > 1024 else 0
    return (right(call, np.roll(x, -start, axis)) + start) % length


@fault(Kind.STATE, "ARGMAX ARGMIN", when=is_new)
def split_search_ties_go_by_lane(call: Call, x: Array) -> Array:
    """An axis of whole 128s is split over 128 lanes, and a tie goes to the lowest lane."""
    axis = call.attributes.axis
    if x.shape[axis] % 128:
        return right(call, x)
    order = np.arange(x.shape[axis]).reshape(-1, 128).T.ravel()
    return order[right(call, x.take(order, axis))]


instead("search_rotation_is_not_undone", Kind.GEOMETRY, "ARGMAX ARGMIN", when=is_new).does(
    "Past rank 4 the axis is swapped with the last, and the result is only reshaped.",
    argmin_exchanges_its_axis_with_the_last,
    only_if=lambda call: call.inputs[0].rank > 4,
)
