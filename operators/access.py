"""The ways in which operators of several families read their inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.record import Access, Operands, Reads, Region
from tosavec.schemas.formats.dtypes import Shape


def with_item(values: Sequence[Any], index: int, value: Any) -> tuple[Any, ...]:
    return (*values[:index], value, *values[index + 1 :])


def _broadcast(call: Call, index: Shape) -> Reads:
    """An operand of lower rank lines up with the last axes."""
    reads: Reads = {}
    for position, tensor in enumerate(call.inputs):
        aligned = ((0,) * tensor.rank + index)[len(index) :]
        reads[position] = [at % size for at, size in zip(aligned, tensor.shape, strict=True)]
    return reads


def moved_from(source: Callable[[Call, Shape], Sequence[int]]) -> Access:
    """Each output element comes from the one of the first input that `source` gives."""
    return Access(lambda call, index: {0: source(call, index)})


def _lane(call: Call, index: Shape) -> Reads:
    axis, shape = call.attributes.axis, call.inputs[0].shape
    after = len(index) - (len(shape) - axis - 1)
    return {0: [*index[:axis], np.arange(shape[axis]), *index[after:]]}


def _looked_up(call: Call, index: Shape) -> Reads:
    """A table with fewer entries than the input has values is read on both sides of one."""
    x, table = call.inputs
    assert x.data is not None
    step = (1 << x.dtype.bits) // (table.size & ~1)
    entry = (int(x.data[index]) - int(x.dtype.min)) // step
    return {0: index, 1: [entry if step == 1 else np.array([entry, entry + 1])]}


def _some_lookups(call: Call, operands: Operands, region: Region) -> tuple[Call, Operands]:
    x, table = operands
    return call, (x[region], table)


def _the_axis(call: Call, position: int) -> dict[int, int]:
    return {call.attributes.axis: call.inputs[position].shape[call.attributes.axis]}


ELEMENTWISE = Access(_broadcast, elementwise=True)
SAME_PLACE = moved_from(lambda call, index: index)
LOOKED_UP = Access(_looked_up, piece=_some_lookups)
ALONG_AXIS = Access(_lane, lanes=_the_axis)
