"""Faults in the reductions, ARGMAX and ARGMIN of int64."""

import numpy as np

from tosavec.audit.faults.mistakes import (
    by_direction,
    in_bits,
    is_innermost,
    is_splat,
    whole_vectors,
)
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.audit.faults.tosa_1_1.int64.words import (
    WIDE,
    by_words,
    from_words,
    low_word,
    signed_low,
    via_fp64,
)
from tosavec.operators import Call
from tosavec.operators.support import I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import EXTREMES
from tosavec.verify.variants.record import right

on_input("int64_search_in_fp64", Kind.THROUGH_FLOAT, f"ARGMAX ARGMIN {EXTREMES}", WIDE).does(
    "The values become doubles.", via_fp64
)
on_input("int64_index_search_reads_the_high_words", Kind.ACCUMULATOR, "ARGMAX ARGMIN", WIDE).does(
    "Where some value exceeds int32, the high words are searched, and a tie goes to the first.",
    lambda call, x: x if (I32.held(x) == x).all() else x >> 32,
)
on_input("int64_search_key_holds_the_index", Kind.ACCUMULATOR, "ARGMAX ARGMIN", WIDE).does(
    "A value is shifted up by 16 bits to make room for its index, and loses its top.",
    lambda call, x: x << 16,
)
on_input("int64_index_search_starts_at_an_int32_limit", Kind.INFINITY, "ARGMAX ARGMIN", WIDE).does(
    "Only a value that beats the limit of int32 can win.",
    lambda call, x: by_direction(call, np.maximum(x, I32.min), np.minimum(x, I32.max)),
)
instead("int64_reduction_low_words_signed", Kind.SIGNEDNESS, EXTREMES, WIDE).does(
    "Where the high words are equal, the low ones are compared as signed.",
    lambda call, x: signed_low(right(call, signed_low(x))),
)


@on_result.fault(Kind.PADDING, EXTREMES, WIDE)
def int64_last_pair_is_filled_with_zero(call: Call, extremes: Array) -> Array:
    """A vector holds two values, and the load of a last odd one clears the other lane."""
    length = call.inputs[0].shape[call.attributes.axis]
    if length == whole_vectors(length, 2):
        return extremes
    return by_direction(call, np.maximum, np.minimum)(extremes, 0)


on_input("int64_reduce_max_starts_at_int32_min", Kind.INFINITY, "REDUCE_MAX", WIDE).does(
    "The search starts from the lowest int32.", lambda call, x: np.maximum(x, I32.min)
)


@on_input.fault(Kind.INFINITY, EXTREMES, WIDE)
def int64_seed_has_an_int32_limit_in_each_word(call: Call, x: Array) -> Array:
    """The starting value is filled in by words, and so is short of int64's limit."""
    limit = np.int64(by_direction(call, I32.min, I32.max))
    return by_direction(call, np.maximum, np.minimum)(x, from_words(limit, limit))


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", WIDE)
def int64_partial_sums_have_48_bits(call: Call, x: Array) -> Array:
    """An axis of more than 256 is summed in parts, which wait in the int48 accumulators."""
    axis = call.attributes.axis
    parts = np.add.reduceat(x, np.arange(0, x.shape[axis], 256), axis)
    return parts if parts.shape[axis] == 1 else in_bits(48, parts).sum(axis, keepdims=True)


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", WIDE)
def int64_sum_counts_carries_in_a_byte(call: Call, x: Array) -> Array:
    """The words are summed apart, and the count of the low ones' carries wraps at 256."""
    high, low = (word.sum(call.attributes.axis, keepdims=True) for word in (x >> 32, low_word(x)))
    return from_words(high + (low >> 32) % 256, low)


@fault(Kind.SIZE, "REDUCE_SUM", WIDE)
def int64_sum_adds_its_tail_as_int32(call: Call, x: Array) -> Array:
    """The scalar loop after the last whole vector of four loads one word of each value."""
    axis = call.attributes.axis
    body, tail = np.split(x, [whole_vectors(x.shape[axis], 4)], axis)
    return body.sum(axis, keepdims=True) + I32.held(tail).sum(axis, keepdims=True)


instead("int64_sum_in_fp64", Kind.THROUGH_FLOAT, "REDUCE_SUM", WIDE).does(
    "The accumulator is a double.",
    lambda call, x: via_fp64(call, x.astype(float).sum(call.attributes.axis, keepdims=True)),
)
on_input("int64_reduce_min_starts_at_all_ones", Kind.INFINITY, "REDUCE_MIN", WIDE).does(
    "The seed is the largest unsigned value, which the signed comparison takes for -1.",
    lambda call, x: np.minimum(x, -1),
)


@fault(Kind.STATE, EXTREMES, WIDE)
def int64_extreme_keeps_the_first_low_word(call: Call, x: Array) -> Array:
    """The low word is replaced only along with the high one, and not where those are equal."""
    axis = call.attributes.axis
    first = by_direction(call, np.argmax, np.argmin)(x >> 32, axis, keepdims=True)
    return np.take_along_axis(x, first, axis)


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", WIDE)
def int64_lanes_are_joined_by_words(call: Call, x: Array) -> Array:
    """Past eight values, two lanes keep sums, and the step that joins them has no carry."""
    axis = call.attributes.axis
    if x.shape[axis] <= 8:
        return right(call, x)
    values = np.moveaxis(x, axis, 0)
    return np.expand_dims(by_words(np.add, values[::2].sum(axis=0), values[1::2].sum(axis=0)), axis)


instead("int64_small_values_are_summed_in_int32", Kind.ACCUMULATOR, "REDUCE_SUM", WIDE).does(
    "A tensor whose values all fit int32 is narrowed, though their sum may not fit.",
    lambda call, x: I32.held(right(call, x)),
    only_where=lambda call, x: (I32.held(x) == x).all(),
)


@fault(Kind.STATE, "ARGMAX ARGMIN", WIDE)
def int64_extreme_is_found_again_by_its_low_word(call: Call, x: Array) -> Array:
    """A second pass looks for the place of the extreme, with a comparison of 32 bits."""
    axis = call.attributes.axis
    extreme = by_direction(call, np.max, np.min)(x, axis, keepdims=True)
    return (low_word(x) == low_word(extreme)).argmax(axis)


instead("int64_second_pass_searches_all_low_words", Kind.STATE, EXTREMES, WIDE).does(
    "After the high word is found, the values that lack it are not masked from the second search.",
    lambda call, x: by_words(lambda words: right(call, words), x),
)


@fault(Kind.THROUGH_FLOAT, "REDUCE_SUM", WIDE)
def splat_sum_is_folded_in_double(call: Call, x: Array) -> Array:
    """The sum of a splat is folded as its value times the length, in doubles."""
    if not is_splat(x):
        return right(call, x)
    total = float(x.flat[0]) * x.shape[call.attributes.axis]
    return via_fp64(call, np.full(call.output.shape, total))


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", WIDE)
def split_sum_drops_last_carry(call: Call, x: Array) -> Array:
    """An outer axis of more than 256 is split in two, and the halves are added with no carry."""
    axis = call.attributes.axis
    if is_innermost(call) or x.shape[axis] <= 256:
        return right(call, x)
    return by_words(np.add, *(half.sum(axis, keepdims=True) for half in np.array_split(x, 2, axis)))
