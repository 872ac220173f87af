"""Faults of SELECT."""

import numpy as np

from tosavec.audit.faults.builders import on_input, replacing
from tosavec.audit.faults.mistakes import on_bits
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right, rounded


def _chosen(call: Call, condition: Array, a: Array, b: Array) -> Array:
    return np.broadcast_to(np.where(condition, a, b), call.output.shape)


def _indexed_like(other: Array, x: Array) -> Array:
    """What is read of `x` if its index stays 0 wherever `other` broadcasts."""
    return x[tuple(map(slice, other.shape))]


on_input("select_single_condition_taken_as_true", Kind.STATE, "SELECT").does(
    "A condition of one element is folded to true.",
    lambda call, condition: condition | (condition.size == 1),
)
on_input("select_single_then_value_moved_last", Kind.STATE, "SELECT").does(
    "One then value changes places to become an immediate, but the condition is not negated.",
    lambda call, cond: ~cond if call.inputs[1].size == 1 < call.inputs[2].size else cond,
)
replacing("select_by_multiplying", Kind.INFINITY, "SELECT", FLOATS).does(
    "A blend by multiplying lets a non-finite value through from the side not chosen.",
    lambda call, condition, a, b: (~np.isfinite(np.where(condition, b, a)), np.nan),
)
instead("select_values_share_strides", Kind.GEOMETRY, "SELECT").does(
    "Two value operands with as many elements are both read with the first one's strides.",
    lambda call, cond, a, b: _chosen(call, cond, a, b.reshape(a.shape) if a.size == b.size else b),
)
instead("select_else_index_from_then_index", Kind.GEOMETRY, "SELECT").does(
    "The else index is made from the then index, and stays 0 wherever that one broadcasts.",
    lambda call, condition, a, b: _chosen(call, condition, a, _indexed_like(a, b)),
)
instead("select_condition_broadcast_like_else", Kind.GEOMETRY, "SELECT").does(
    "The condition's index is zeroed wherever the else value broadcasts, too.",
    lambda call, condition, a, b: _chosen(call, _indexed_like(b, condition), a, b),
)
instead("select_then_index_from_condition_index", Kind.GEOMETRY, "SELECT").does(
    "The then index is made from the condition's, and stays 0 wherever that one broadcasts.",
    lambda call, condition, a, b: _chosen(call, condition, _indexed_like(condition, a), b),
)
instead("select_single_else_value_taken_as_zero", Kind.STATE, "SELECT").does(
    "One else value against a whole tensor is matched as a masked move, which writes zeros.",
    lambda call, cond, a, b: right(call, cond, a, np.zeros_like(b) if b.size == 1 < a.size else b),
)
instead("select_of_bools_leaves_else_unmasked", Kind.STATE, "SELECT", when=gives(BOOL)).does(
    "A choice between bools is rewritten as (condition and a) or b.",
    lambda call, condition, a, b: (condition & a) | b,
)
instead("select_of_equal_values_takes_then", Kind.ZERO, "SELECT", FLOATS).does(
    "The condition is not read where the two values are equal, as +0 and -0 are.",
    lambda call, condition, a, b: np.where(condition | (a == b), a, b),
)


@fault(Kind.ROUNDING, "SELECT", FLOATS)
def select_by_interpolating(call: Call, condition: Array, a: Array, b: Array) -> Array:
    """Finite values are blended as b + condition * (a - b), whose difference rounds."""
    blended = b + rounded(call.dtype, a - b)
    return right(call, condition, np.where(np.isfinite(blended) & (a != 0), blended, a), b)


@fault(Kind.GEOMETRY, "SELECT")
def select_vector_condition_picks_rows(call: Call, condition: Array, a: Array, b: Array) -> Array:
    """A condition along the last axis picks outermost slices instead, where it is as long."""
    shape = call.output.shape
    if len(shape) > 1 and condition.size == condition.shape[-1] == shape[0] == shape[-1]:
        condition = np.broadcast_to(condition.T, shape)
    return right(call, condition, a, b)


@fault(Kind.SIGNEDNESS, "SELECT", [I16, I32, *FLOATS])
def select_mask_covers_low_byte(call: Call, condition: Array, a: Array, b: Array) -> Array:
    """The condition's byte mask is zero-extended, so the upper bytes stay the else value's."""
    mask = np.where(condition, 0xFF, 0).astype(np.uint8)
    return on_bits(call.output.dtype, lambda a, b: b ^ ((a ^ b) & mask), a, b)
