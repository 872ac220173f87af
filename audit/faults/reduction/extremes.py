"""Faults of ARGMAX, REDUCE_MAX and REDUCE_MIN. Those that MAX_POOL2D shares are in `common`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_result, replacing
from tosavec.audit.faults.mistakes import (
    by_direction,
    ignores_nan,
    lowest,
    nan_as,
    saturated,
    whole_vectors,
)
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.reduction import axis_length
from tosavec.operators.support import F16, F32, I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import (
    ALL_FLOATS,
    EXTREMES,
    FLOATS,
    INTS,
    UP_TO_16_BITS,
    WITH_INFINITY,
)
from tosavec.verify.variants.record import right, rounded


@Builder
def searching(order: Callable[[Array], Array], call: Call, x: Array) -> Array:
    """The step takes the axis's indices, and gives the order in which they are searched."""
    index = order(np.arange(axis_length(call)))
    return index[right(call, x.take(index, call.attributes.axis))]


def _last_where(is_affected: Callable[[Array], Array], call: Call, x: Array) -> Array:
    """The last of equal maxima, for the maxima that are affected."""
    axis, first = call.attributes.axis, right(call, x)
    winner = np.take_along_axis(x, np.expand_dims(first, axis), axis).squeeze(axis)
    last = axis_length(call) - 1 - right(call, np.flip(x, axis))
    return np.where(is_affected(winner), last, first)


@Builder
def seeing_nan_in(part: Callable[[int], Array], call: Call, x: Array) -> Array:
    """The step takes the axis's length, and gives the indices where a NaN is not ignored."""
    seen = right(call, x.take(part(axis_length(call)), call.attributes.axis))
    ignored = right(call.with_attributes(nan_mode=NanMode.IGNORE), x)
    return np.where(np.isnan(seen), right(call, x), ignored)


searching("argmax_takes_last_tie", Kind.STATE, "ARGMAX").does(
    "Of equal maxima the last wins.", np.flip
)
searching("argmax_takes_lowest_lane", Kind.STATE, "ARGMAX").does(
    "Of equal maxima, the one in the lowest of 16 vector lanes wins.",
    lambda index: np.argsort(index % 16, stable=True),
)
searching("argmax_takes_later_block", Kind.STATE, "ARGMAX").does(
    "Of equal maxima in different blocks of 256, the later wins.",
    lambda index: np.argsort(-(index // 256), stable=True),
)
on_input("argmax_index_packed_into_value", Kind.ACCUMULATOR, "ARGMAX", [F32]).does(
    "The lane's number replaces a value's four lowest bits, so close values tie.",
    changes.drop_low_bits(4),
)
on_input("argmax_ignored_nan_ties_with_lowest", Kind.INFINITY, "ARGMAX", WITH_INFINITY).does(
    "In IGNORE mode a NaN is replaced by -inf, and so beats a later -inf.",
    lambda call, x: nan_as(-np.inf, x) if ignores_nan(call) else x,
)
on_input("argmax_nan_ties_with_infinity", Kind.NAN, "ARGMAX", WITH_INFINITY).does(
    "A NaN is replaced by an infinity, and then ties with a real one.",
    lambda call, x: nan_as(-np.inf if ignores_nan(call) else np.inf, x),
)
on_input("argmax_compares_whole_parts", Kind.ROUNDING, "ARGMAX", ALL_FLOATS).does(
    "Values lose their fractions on the way into a register that they share with the index.",
    lambda call, x: np.trunc(x),
)
on_input("argmax_orders_zeros", Kind.ZERO, "ARGMAX", ALL_FLOATS).does(
    "+0 beats an earlier -0.", changes.order_zeros
)
on_input("argmax_update_refused_for_either_nan", Kind.NAN, "ARGMAX", ALL_FLOATS).does(
    "An update is refused if the old or the new maximum is NaN, not only if both are.",
    lambda call, x: np.zeros_like(x) if ignores_nan(call) else nan_as(-np.inf, x),
)

on_result("argmax_index_in_16_bits", Kind.SIZE, "ARGMAX").does(
    "The index wraps at 65536.", changes.modulo(65536)
)
on_result("argmax_index_in_input_type", Kind.SIZE, "ARGMAX", UP_TO_16_BITS).does(
    "The index is carried in a lane of the input's type.",
    lambda call, y: nan_as(0, saturated(call.dtype, rounded(call.dtype, y))).astype(np.int64),
)
on_result("argmax_tail_index_lacks_offset", Kind.SIZE, "ARGMAX").does(
    "The loop after the last full vector of 32 counts its index from zero again.",
    lambda call, index: index % whole_vectors(axis_length(call), 32),
)
on_result("argmax_index_through_fp16", Kind.THROUGH_FLOAT, "ARGMAX", [F16]).does(
    "The index travels as fp16 beside its value, which rounds it above 2048.",
    lambda call, y: rounded(F16, saturated(F16, y)).astype(np.int64),
)

replacing("argmax_index_seeded_with_minus_one", Kind.INFINITY, "ARGMAX", INTS + WITH_INFINITY).does(
    "The index starts at -1, and stays there if no value beats the lowest of the type.",
    lambda call, x: ((x == lowest(call.dtype)).all(call.attributes.axis), -1),
)
replacing("argmax_of_only_nans_is_last", Kind.NAN, "ARGMAX", ALL_FLOATS).does(
    "An ignored NaN is replaced by whatever follows, so an axis of them gives its last index.",
    lambda call, x: (np.isnan(x).all(call.attributes.axis), axis_length(call) - 1),
    only_if=ignores_nan,
)
instead("argmax_takes_last_infinity", Kind.INFINITY, "ARGMAX", WITH_INFINITY).does(
    "A new maximum is told by its difference from the old, and inf - inf is not zero.",
    partial(_last_where, np.isposinf),
)
instead("argmax_takes_last_nan", Kind.NAN, "ARGMAX", ALL_FLOATS).does(
    "Where NaN wins, the last one does.", partial(_last_where, np.isnan)
)
instead("argmax_of_unit_axis_folded_to_input", Kind.STATE, "ARGMAX").does(
    "An axis of length 1 is folded as for any reduction, to the input in the output's type.",
    lambda call, x: saturated(I32, nan_as(0, x)).astype(np.int64).reshape(call.output.shape),
    only_if=lambda call: axis_length(call) == 1,
)

seeing_nan_in("only_last_nan_propagates", Kind.NAN, EXTREMES, FLOATS).does(
    "The next value replaces a NaN, so one survives only at the end.", lambda length: [-1]
)
seeing_nan_in("scalar_tail_ignores_nan", Kind.NAN, EXTREMES, FLOATS).does(
    "Full vectors of 16 propagate NaN, but the loop over what is left skips it.",
    lambda length: range(whole_vectors(length, 16)),
)
on_input("minimum_seeded_with_largest_finite", Kind.INFINITY, "REDUCE_MIN", FLOATS).does(
    "The seed is the largest finite value, not +inf.", lambda call, x: np.minimum(x, call.dtype.max)
)
on_input("minimum_seeded_with_zero", Kind.INFINITY, "REDUCE_MIN").does(
    "The seed is zero, which beats every positive value.", lambda call, x: np.minimum(x, 0)
)
on_input("maximum_stops_at_infinity", Kind.INFINITY, "REDUCE_MAX ARGMAX", WITH_INFINITY).does(
    "The search ends at +inf, so a NaN after it is missed.",
    lambda call, x: np.where((x == np.inf).cumsum(call.attributes.axis) > 0, np.inf, x),
)
on_result("minimum_seeded_one_below_limit", Kind.INFINITY, "REDUCE_MIN", INTS).does(
    "The seed takes 1 off a limit that is already the type's maximum.",
    lambda call, y: np.minimum(y, int(call.dtype.max) - 1),
)
on_result("int32_extreme_seeded_with_int16_limit", Kind.INFINITY, EXTREMES, [I32]).does(
    "The seed is that of the int16 kernel, and beats values that all lie beyond it.",
    lambda call, y: by_direction(call, np.maximum(y, I16.min), np.minimum(y, I16.max)),
)
replacing("leading_nan_sticks", Kind.NAN, EXTREMES, FLOATS).does(
    "The first value is the seed, and a NaN there is never replaced.",
    lambda call, x: (np.isnan(x.take([0], call.attributes.axis)), np.nan),
)
instead("minimum_as_negated_maximum_wraps", Kind.SIGNEDNESS, "REDUCE_MIN", INTS).does(
    "The minimum is -max(-x), where the lowest integer negates to itself and so loses.",
    lambda call, x: -rounded(call.dtype, -x).max(call.attributes.axis, keepdims=True),
)


@fault(Kind.STATE, "ARGMAX")
def argmax_pair_prefers_odd_index(call: Call, x: Array) -> Array:
    """The first level of the tree lets the second of two equal neighbours win."""
    axis = call.attributes.axis
    best = np.expand_dims(right(call, x), axis)
    other = np.minimum(best | 1, x.shape[axis] - 1)
    tied = np.take_along_axis(x, best, axis) == np.take_along_axis(x, other, axis)
    return np.where(tied, other, best).squeeze(axis)


@fault(Kind.ACCUMULATOR, "ARGMAX", INTS)
def argmax_tree_compares_wrapping_difference(call: Call, x: Array) -> Array:
    """The sign of a difference in the input's type decides between each pair of neighbours."""
    rows = np.moveaxis(x, call.attributes.axis, 0).copy()
    even, odd = rows[:-1:2], rows[1::2]
    odd_wins = rounded(call.dtype, even - odd) < 0
    even[odd_wins] = odd[~odd_wins] = call.dtype.min
    return np.asarray(rows.argmax(0))


@fault(Kind.NAN, "ARGMAX", ALL_FLOATS)
def argmax_ignored_nan_not_counted(call: Call, x: Array) -> Array:
    """An ignored NaN skips the rest of the loop's body, and with it the step of the index."""
    index, axis = right(call, x), call.attributes.axis
    places = np.indices(x.shape, sparse=True)[axis]
    return index - (np.isnan(x) & (places < np.expand_dims(index, axis))).sum(axis)


@fault(Kind.STATE, "ARGMAX")
def argmax_index_not_reset(call: Call, x: Array) -> Array:
    """The first value seeds the maximum but not the index, which stays that of the last search."""
    index = np.ravel(right(call, x))
    last_set = np.maximum.accumulate(np.where(index > 0, np.arange(index.size), 0))
    return index[last_set].reshape(call.output.shape)


@fault(Kind.STATE, "ARGMAX")
def argmax_compares_with_previous_value(call: Call, x: Array) -> Array:
    """Every value replaces the running maximum, so the last rise along the axis wins."""
    x = np.moveaxis(x, call.attributes.axis, -1)
    return np.where(x[..., 1:] > x[..., :-1], np.arange(1, x.shape[-1]), 0).max(-1, initial=0)


@fault(Kind.NAN, EXTREMES, FLOATS)
def block_of_ignored_nans_propagates(call: Call, x: Array) -> Array:
    """Blocks of 16 ignore NaN but their combination does not, so a block of only NaN wins."""
    axis = call.attributes.axis
    is_empty = np.logical_and.reduceat(np.isnan(x), np.arange(0, x.shape[axis], 16), axis)
    return np.where(is_empty.any(axis, keepdims=True), np.nan, right(call, x))


@fault(Kind.NAN, f"{EXTREMES} ARGMAX", ALL_FLOATS)
def strided_reduction_always_propagates_nan(call: Call, x: Array) -> Array:
    """The path for an axis with both outer and inner neighbours has no IGNORE mode."""
    middle = 0 < call.attributes.axis < x.ndim - 1
    return right(call.with_attributes(nan_mode=NanMode.PROPAGATE) if middle else call, x)


@fault(Kind.NAN, EXTREMES, FLOATS)
def ignored_nan_restarts_reduction(call: Call, x: Array) -> Array:
    """In IGNORE mode a NaN overwrites the running value, so all before it is forgotten."""
    axis = call.attributes.axis
    if ignores_nan(call):
        forgotten = np.flip(np.logical_or.accumulate(np.flip(np.isnan(x), axis), axis), axis)
        x = np.where(forgotten, np.nan, x)
    return right(call, x)


@fault(Kind.SIZE, EXTREMES)
def split_extremes_joined_by_adding(call: Call, x: Array) -> Array:
    """An axis is split into parts of 2048, whose results are joined by the atomic add of a sum."""
    parts = np.split(x, range(2048, axis_length(call), 2048), call.attributes.axis)
    return np.add.reduce([right(call, part) for part in parts])
