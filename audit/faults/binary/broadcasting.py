"""Faults in how the operands of an elementwise operator are broadcast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tosavec.audit.faults import memory
from tosavec.audit.faults.builders import on_second_input, right_or_zeros
from tosavec.audit.faults.mistakes import zero_from
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import BROADCASTING, SHIFTS
from tosavec.verify.variants.record import right

_NOT_COMMUTING = f"SUB POW INTDIV GREATER GREATER_EQUAL {SHIFTS}"


@Builder
def misreading(is_misread: Callable[[Call, int], object], call: Call, *operands: Array) -> Array:
    """The step chooses operands by position. Those are read in memory order, wrapping around."""
    read = list(operands)
    for index, x in enumerate(operands):
        if not call.operator.inputs[index].constant and is_misread(call, index):
            read[index] = np.resize(x, call.output.shape)
    return right_or_zeros(call, *read)


misreading("first_operand_wraps_around", Kind.GEOMETRY, BROADCASTING).does(
    "The first operand is indexed modulo its size in place of a broadcast.",
    lambda call, index: index == 0,
)
misreading("later_operands_wrap_around", Kind.GEOMETRY, BROADCASTING).does(
    "Operands after the first are indexed modulo their size in place of a broadcast.",
    lambda call, index: index > 0,
)
misreading("broadcast_of_one_axis_only", Kind.GEOMETRY, BROADCASTING).does(
    "An operand that broadcasts along several axes is indexed modulo its size.",
    lambda call, index: np.not_equal(call.inputs[index].shape, call.output.shape).sum() > 1,
)
misreading("broadcast_of_one_side_only", Kind.GEOMETRY, BROADCASTING).does(
    "Broadcasting goes wrong when the first two operands both need it.",
    lambda call, index: all(x.shape != call.output.shape for x in call.inputs[:2]),
)

on_second_input("broadcast_row_buffer_holds_1024", Kind.SIZE, "ADD SUB MUL MAXIMUM MINIMUM").does(
    "A second operand that broadcasts has its rows kept in a buffer that wraps at 1024.",
    lambda call, b: b if b.shape == call.output.shape else b[..., np.arange(b.shape[-1]) % 1024],
)
instead("smaller_operand_moved_second", Kind.GEOMETRY, _NOT_COMMUTING).does(
    "A first operand that broadcasts is swapped with the second, as if the two commuted.",
    lambda call, a, b: right_or_zeros(call, b, a) if a.size < b.size else right(call, a, b),
)


@fault(Kind.GEOMETRY, BROADCASTING)
def equal_sizes_skip_broadcast(call: Call, a: Array, b: Array, *rest: Array) -> Any:
    """Two operands with as many elements are walked flat, though their shapes differ."""
    if a.size == b.size and a.shape != b.shape:
        a, b = (np.resize(x, call.output.shape) for x in (a, b))
    return right_or_zeros(call, a, b, *rest)


@fault(Kind.GEOMETRY, "ADD SUB MAXIMUM MINIMUM BITWISE_XOR LOGICAL_XOR GREATER")
def middle_broadcast_axis_moved_outermost(call: Call, a: Array, b: Array) -> Any:
    """A second operand of shape [N, 1, C] is repeated whole, as if it were [1, N, C]."""
    if b.ndim == 3 and b.shape[1] == 1 and b.shape[::2] == call.output.shape[::2]:
        b = np.resize(b, call.output.shape)
    return right_or_zeros(call, a, b)


@fault(Kind.GEOMETRY, BROADCASTING)
def broadcast_loop_stops_after_four_axes(call: Call, *operands: Array) -> Any:
    """The index of a fifth or sixth axis is never zeroed, and runs on into the next values."""

    def read(x: Array) -> Array:
        return memory.read_strided(
            x, x.shape[:4] + call.output.shape[4:], memory.strides_of(x.shape)
        )

    return right_or_zeros(call, *(read(x) if x.ndim > 4 else x for x in operands))


@fault(Kind.GEOMETRY, BROADCASTING)
def broadcast_loop_starts_at_axis_1(call: Call, *operands: Array) -> Array:
    """From rank 2 the outermost index is never zeroed, and reads zeros past the operand's end."""
    shape = call.output.shape
    read = [zero_from(len(x), np.broadcast_to(x, shape), 0) if x.ndim > 1 else x for x in operands]
    return right_or_zeros(call, *read)
