"""Faults in the walk along the axis of a reduction or ARGMAX, and in the running total."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tosavec.audit.faults import changes, memory
from tosavec.audit.faults.builders import on_input, on_result, replacing, right_or_zeros
from tosavec.audit.faults.mistakes import (
    is_innermost,
    is_splat,
    nan_as,
    saturated,
    whole_vectors,
    zero_from,
)
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.reduction import axis_length
from tosavec.operators.support import BF16, F16, F32, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import EXTREMES, FLOATS, REDUCTIONS
from tosavec.verify.variants.record import right, rounded

_ALONG_AXIS = f"{REDUCTIONS} ARGMAX"
_TOTALS = "REDUCE_SUM REDUCE_PRODUCT"
_CHOICES = "REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN ARGMAX"


@Builder
def on_length(shorter: Callable[[int], int], call: Call, x: Array) -> Array:
    """The step takes the axis's length, and gives how many values are reduced."""
    return right(call, x.take(range(max(shorter(axis_length(call)), 1)), call.attributes.axis))


@Builder
def visiting(indices: Callable[[int], Array], call: Call, x: Array) -> Array:
    """The step takes the axis's length, and gives the indices of the values that are reduced."""
    return right_or_zeros(call, x.take(indices(axis_length(call)), call.attributes.axis))


def _any(call: Call, holds: Array) -> Array:
    return holds.any(call.attributes.axis, keepdims=True)


def _total(call: Call, x: Array) -> Array:
    return x.sum(call.attributes.axis, keepdims=True)


on_length("last_value_skipped", Kind.GEOMETRY, _ALONG_AXIS).does(
    "The loop runs while i < the last index, not the length.", lambda length: length - 1
)
on_length("axis_tail_past_16_skipped", Kind.SIZE, _ALONG_AXIS).does(
    "Values after the axis's last full vector of 16 are left out.", partial(whole_vectors, width=16)
)
on_length("axis_tail_past_256_skipped", Kind.SIZE, _ALONG_AXIS).does(
    "Values after the axis's last full block of 256 are left out.",
    partial(whole_vectors, width=256),
)
on_length("axis_length_in_16_bits", Kind.SIZE, _CHOICES).does(
    "The axis's length wraps at 65536.", lambda length: length % 65536
)
# With so long an axis, the bound of a 16-bit type is larger than the result.
on_length("term_count_in_16_bits", Kind.SIZE, _TOTALS, [I32, F32]).does(
    "The count of terms wraps at 65536.", lambda length: length % 65536
)
on_length("axis_tail_past_4096_skipped", Kind.SIZE, _TOTALS, [I32, BF16, F32]).does(
    "Values after the axis's last full block of 4096 are left out.",
    partial(whole_vectors, width=4096),
)
on_length("tree_drops_unpaired_block", Kind.SIZE, _ALONG_AXIS).does(
    "Whole blocks of 64 are combined in pairs, and an odd last one of several is lost.",
    lambda length: length - 64 if length > 64 and length % 128 == 64 else length,
)

visiting("first_value_skipped", Kind.GEOMETRY, REDUCTIONS).does(
    "The loop starts at the second value but keeps the neutral seed.",
    lambda length: range(1, length) if length > 1 else [0],
)
visiting("seed_is_first_value_taken_again", Kind.INFINITY, _TOTALS).does(
    "The seed is the first value, as suits a maximum, and the loop still starts at 0.",
    lambda length: [0, *range(length)],
)
visiting("overlapping_tail_counted_twice", Kind.SIZE, _TOTALS).does(
    "An innermost axis ends with a full vector of 32 that overlaps the one before it.",
    lambda length: [*range(length & ~31), *range(length - 32, length)],
    only_if=lambda call: is_innermost(call) and axis_length(call) > 32 and axis_length(call) % 32,
)
visiting("odd_last_value_paired_with_itself", Kind.SIZE, _TOTALS).does(
    "The tree's first level clamps its index, as suits a maximum, and takes a value twice.",
    lambda length: [*range(length), -1] if length > 1 and length % 2 else range(length),
)
visiting("lane_mask_kept_in_32_bits", Kind.SIZE, "REDUCE_ALL REDUCE_ANY").does(
    "Each full vector of 64 along an innermost axis becomes a mask that loses its upper half.",
    lambda length: [i for i in range(length) if i % 64 < 32 or i >= length & ~63],
    only_if=is_innermost,
)

on_input("masked_lanes_read_as_zero", Kind.PADDING, f"{EXTREMES} REDUCE_ALL REDUCE_PRODUCT").does(
    "Past 64 values, the masked load of an innermost axis's tail fills its lanes with zero.",
    lambda call, x: np.concatenate([x, np.zeros_like(x[..., :1])], -1),
    only_if=lambda call: is_innermost(call) and axis_length(call) > 64 and axis_length(call) % 16,
)
on_input("reduction_of_splat_folded_to_its_value", Kind.STATE, _TOTALS).does(
    "A tensor of one repeated value is folded to that value, as is right for a maximum.",
    lambda call, x: x.take([0], call.attributes.axis) if is_splat(x) else x,
)
on_input("reduction_reads_with_output_shape", Kind.GEOMETRY, REDUCTIONS).does(
    "The input's offset comes from the output's shape, so outer slices start one step apart.",
    memory.read_with_output_strides,
)
on_result("axis_1_has_no_outer_loop", Kind.GEOMETRY, REDUCTIONS).does(
    "Outer dimensions are looped only above axis 1, where all slices but the first stay zero.",
    lambda call, result: zero_from(1, result, 0) if call.attributes.axis == 1 else result,
)


on_input(
    "fp32_values_reduced_as_bf16", Kind.ACCUMULATOR, "REDUCE_SUM REDUCE_PRODUCT ARGMAX", [F32]
).does("The values are narrowed to bf16 first.", changes.through(BF16))
on_input("sum_in_fixed_point_of_fp16", Kind.ACCUMULATOR, "REDUCE_SUM", [BF16, F32]).does(
    "Values are rounded to the 24 fraction bits of an accumulator that is exact for fp16.",
    changes.fixed_point(24),
)
on_input("sum_reads_infinity_as_largest", Kind.INFINITY, "REDUCE_SUM", FLOATS).does(
    "Infinities are read as the largest finite values, so opposite ones cancel.", changes.saturate
)
on_input("nan_left_out_of_total", Kind.NAN, "REDUCE_SUM REDUCE_PRODUCT", FLOATS).does(
    "A NaN is skipped.",
    lambda call, x: nan_as(1 if call.operator.name == "REDUCE_PRODUCT" else 0, x),
)
on_input("product_skips_minus_one", Kind.SIGNEDNESS, "REDUCE_PRODUCT").does(
    "The test for a neutral factor ignores the sign bit, so -1 is skipped.",
    lambda call, x: np.where(x == -1, 1, x),
)
on_input("reduction_through_fp32", Kind.THROUGH_FLOAT, f"{EXTREMES} REDUCE_SUM", [I32]).does(
    "Each int32 value passes through fp32.", changes.int32_via_fp32
)

on_result("product_saturates_at_fp16_maximum", Kind.ACCUMULATOR, "REDUCE_PRODUCT").does(
    "A finite product is clipped to the range of fp16, whatever its type.",
    lambda call, product: np.where(np.isfinite(product), saturated(F16, product), product),
)
on_result("sum_saturates_symmetrically", Kind.SIGNEDNESS, "REDUCE_SUM", [I32]).does(
    "A wide total is narrowed with a clip whose lower limit is minus the maximum.",
    changes.raise_minimum,
)
on_result("sum_total_through_fp32", Kind.THROUGH_FLOAT, "REDUCE_SUM", [I32]).does(
    "The total is held as fp32, even where each value fits.", changes.int32_via_fp32
)
replacing("product_stops_at_zero", Kind.INFINITY, "REDUCE_PRODUCT").does(
    "A zero ends the loop early, so an infinity or NaN beside it is missed.",
    lambda call, x: (_any(call, x == 0), 0),
)
instead("any_counts_in_8_bits", Kind.ACCUMULATOR, "REDUCE_ANY").does(
    "True values are summed in a byte, so 256 of them give false.",
    lambda call, x: _total(call, x) % 256 != 0,
)
instead("all_counts_in_8_bits", Kind.ACCUMULATOR, "REDUCE_ALL").does(
    "True values are summed in a byte and compared with the axis's length.",
    lambda call, x: _total(call, x) % 256 == axis_length(call),
)
instead("any_as_low_bit_of_sum", Kind.SIGNEDNESS, "REDUCE_ANY").does(
    "The values are added in one bit, so an even number of trues gives false.",
    lambda call, x: _total(call, x) % 2 == 1,
)
instead("product_sign_from_any_negative", Kind.SIGNEDNESS, "REDUCE_PRODUCT").does(
    "Signs are combined by or, not by exclusive or.",
    lambda call, x: np.copysign(right(call, x), np.where(_any(call, np.signbit(x)), -1, 1)),
)


@on_input.fault(Kind.STATE, "REDUCE_ALL REDUCE_ANY")
def early_exit_shared_between_lanes(call: Call, x: Array) -> Array:
    """Inner positions are reduced side by side, and all stop once any of them is decided."""
    axis, deciding = call.attributes.axis, call.operator.name == "REDUCE_ANY"
    decided = (x == deciding).any(tuple(range(axis + 1, x.ndim)), keepdims=True)
    return np.where(decided.cumsum(axis) > decided, not deciding, x)


@fault(Kind.GEOMETRY, _ALONG_AXIS)
def axis_taken_as_contiguous(call: Call, x: Array) -> Array:
    """Neighbours in memory are reduced, whichever axis is named."""
    rows = x.reshape(-1, axis_length(call))
    return right_or_zeros(call.with_attributes(axis=1), rows).reshape(call.output.shape)


@fault(Kind.STATE, f"{EXTREMES} REDUCE_ALL REDUCE_ANY")
def accumulator_not_reset(call: Call, x: Array) -> Array:
    """Each output starts from the one before it."""
    alone = np.ravel(right(call, x))
    pairs = np.stack([alone, np.concatenate([alone[:1], alone[:-1]])])
    return right(call.with_attributes(axis=0), pairs).reshape(call.output.shape)


@fault(Kind.GEOMETRY, REDUCTIONS)
def reduction_reads_one_past_axis(call: Call, x: Array) -> Array:
    """The loop runs while i <= the length, and takes in the next outer slice's first value."""
    axis = call.attributes.axis
    if x.size == np.prod(x.shape[axis:]):
        return right(call, x)
    first = x.take([0], axis)
    following = np.roll(first, -int(np.prod(x.shape[axis + 1 :])))
    return right_or_zeros(call, np.concatenate([x, following], axis))


@fault(Kind.SIGNEDNESS, "REDUCE_ALL")
def all_tests_four_bools_as_one_word(call: Call, x: Array) -> Array:
    """Along an innermost axis, each whole word of four bools counts as true if it is not zero."""
    if call.attributes.axis < x.ndim - 1:
        return right(call, x)
    whole = axis_length(call) & ~3
    words = x[..., :whole].reshape(*x.shape[:-1], whole // 4, 4).any(-1)
    return right(call, np.concatenate([words, x[..., whole:]], -1))


@fault(Kind.APPROXIMATION, "REDUCE_PRODUCT")
def product_by_sum_of_logarithms(call: Call, x: Array) -> Array:
    """The magnitude is the exponential of a sum of logarithms, each rounded to the type."""
    total = rounded(call.dtype, np.log(np.abs(x))).sum(call.attributes.axis, keepdims=True)
    return np.copysign(np.exp(total), right(call, x))


@fault(Kind.ACCUMULATOR, "REDUCE_SUM", [BF16])
def bf16_sum_accumulated_in_bf16(call: Call, x: Array) -> Array:
    """The accumulator is bf16, not fp32."""
    axis = call.attributes.axis
    return np.add.accumulate(BF16.store(x), axis).take([-1], axis)


@fault(Kind.STATE, "REDUCE_SUM")
def sum_lanes_not_cleared_between_tiles(call: Call, x: Array) -> Array:
    """Inner positions are summed 128 at a time, and each tile starts from the last one's sums."""
    sums = right(call, x).reshape(*x.shape[: call.attributes.axis], -1).copy()
    for start in range(128, sums.shape[-1], 128):
        tile = sums[..., start : start + 128]
        tile += sums[..., start - 128 : start - 128 + tile.shape[-1]]
    return sums.reshape(call.output.shape)
