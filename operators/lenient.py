"""How an implementation that lacks one check reads a call that breaks that rule.

A negative test proves a check only if such an implementation finds nothing else wrong with it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.record import Arg
from tosavec.operators.rules import MEANINGLESS, rules_of
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Tensor

Reading = Callable[[Call], Call]


def resized(tensor: Tensor, shape: Shape) -> Tensor:
    """The tensor in another shape, with its data cut short or repeated."""
    data = None if tensor.data is None else np.resize(tensor.data, shape)
    return Tensor(tensor.name, tensor.dtype, shape, data)


def _as_given(call: Call) -> Call:
    return call


def _with_shapes(call: Call, shape_of: Callable[[Arg, Tensor], Shape]) -> Call:
    tensors = tuple(resized(tensor, shape_of(arg, tensor)) for arg, tensor in call.operands)
    count = len(call.inputs)
    return replace(call, inputs=tensors[:count], outputs=tensors[count:])


def _at_rank(shape: Shape, rank: int) -> Shape:
    """Leading ones are added or dropped, as NumPy does."""
    while len(shape) > rank and shape[0] == 1:
        shape = shape[1:]
    return (1,) * (rank - len(shape)) + shape


def _ranks_as_required(call: Call) -> Call:
    def shape_of(arg: Arg, tensor: Tensor) -> Shape:
        rank = len(arg.axes_of(tensor)) if arg.dims else max(tensor.rank, arg.min_rank)
        return _at_rank(tensor.shape, rank)

    return _with_shapes(call, shape_of)


def _ranks_broadcast(call: Call) -> Call:
    rank = max(tensor.rank for tensor in call.inputs)
    inputs = (
        t if arg.constant else resized(t, _at_rank(t.shape, rank)) for arg, t in call.arguments
    )
    return replace(call, inputs=tuple(inputs))


def _scalars_as_vectors(call: Call) -> Call:
    return _with_shapes(call, lambda arg, tensor: tensor.shape or (1,))


def _first_size_of_each_dimension(call: Call) -> Call:
    sizes: dict[str, int] = {}

    def size_of(name: str, size: int) -> int:
        if name.isdigit():
            return int(name)
        return size if name == "*" else sizes.setdefault(name, size)

    def shape_of(arg: Arg, tensor: Tensor) -> Shape:
        return tuple(map(size_of, arg.axes_of(tensor), tensor.shape)) if arg.dims else tensor.shape

    return _with_shapes(call, shape_of)


def _without_extra_inputs(call: Call) -> Call:
    count = len(call.operator.input_args(len(call.inputs)))
    if count == 1 and not call.inputs:  # a missing condition
        return replace(call, inputs=(Tensor("", DType.BOOL, ()),))
    if count > len(call.inputs):
        raise LookupError("nothing can stand in for a missing operand")
    return replace(call, inputs=call.inputs[:count])


def _without_extra_outputs(call: Call) -> Call:
    return replace(call, outputs=tuple(call.outputs[i] for i in range(len(call.operator.outputs))))


def _without_extra_values(call: Call) -> Call:
    """A loop over the axes never comes to the surplus of a list."""
    rank = call.inputs[0].rank

    def shape_of(arg: Arg, tensor: Tensor) -> Shape:
        return (min(tensor.size, arg.per_axis * rank),) if arg.per_axis else tensor.shape

    lengths = dict.fromkeys(("kernel", "stride", "dilation"), rank - 2)
    lengths |= {"pad": 2 * (rank - 2), "out_pad": 2 * (rank - 2), "perms": rank}
    lists = {name: getattr(call.attributes, name)[:length] for name, length in lengths.items()}
    return _with_shapes(call.with_attributes(**lists), shape_of)


def _attribute(name: str, read: Callable[[int, int], int]) -> Reading:
    """`read` takes each value of the attribute, and the input's rank."""

    def reading(call: Call) -> Call:
        given: Any = getattr(call.geometry, name)
        rank = call.inputs[0].rank
        if isinstance(given, tuple):
            return call.with_geometry(**{name: tuple(read(value, rank) for value in given)})
        return call.with_attributes(**{name: read(given, rank)})

    return reading


def _reduced_axis_as_one(call: Call) -> Call:
    shape = list(call.output.shape)
    shape[call.attributes.axis] = 1
    return replace(call, outputs=(resized(call.output, tuple(shape)),))


def _size_to_the_end(call: Call) -> Call:
    size = np.array(call.values("size"))
    rest = np.subtract(call.inputs[0].shape, call.values("start"))
    to_the_end = call["size"].holding(np.where(size < 1, rest, size))
    return replace(call, inputs=(*call.inputs[:2], to_the_end))


def _at_least_one_row(call: Call) -> Call:
    count = call["row_count"]
    return replace(call, inputs=(*call.inputs[:2], count.holding(count.dtype.store([1]))))


def _keeping_every_element(call: Call) -> Call:
    """TRANSPOSE has an ERROR_IF on the number of elements too, which only a repeat can break."""
    shape = call.inputs[0].shape
    if math.prod(shape[axis] for axis in call.attributes.perms) != math.prod(shape):
        raise ValueError("the output has another number of elements")
    return call


_WRAPPED_AXIS = _attribute("axis", lambda axis, rank: axis % rank)
_READINGS: dict[str, list[Reading]] = {
    "WrongInputList": [_without_extra_inputs],
    "WrongOutputList": [_without_extra_outputs],
    "EmptyInputList": [lambda call: replace(call, inputs=call.outputs)],
    "WrongRank": [_ranks_as_required, _as_given],
    "RankMismatch": [_ranks_broadcast],
    "PerChannelRankZero": [_scalars_as_vectors],
    "DimensionMismatch": [_first_size_of_each_dimension],
    "LengthMismatch": [_without_extra_values],
    "WrongAttributeLength": [_without_extra_values],
    "AxisSmallerZero": [_WRAPPED_AXIS],
    "AxisLargerRank": [_as_given, _WRAPPED_AXIS],
    "ShapeOfAxisNotOne": [_reduced_axis_as_one],
    "IndexSmallerZero": [_attribute("perms", lambda axis, rank: axis % rank)],
    "IndexLargerRank": [_attribute("perms", lambda axis, rank: min(axis, rank - 1))],
    "IndexUsedTwice": [_keeping_every_element],
    "RowCountSmallerOne": [_at_least_one_row],
    "SizeSmallerOne": [_size_to_the_end],
    "StrideSmallerOne": [_as_given, _attribute("stride", lambda step, rank: max(step, 1))],
}
"""A rule that is not listed is only left unchecked."""
_IMPLIED = {
    "UnknownBlockSize": ("WrongBlockSize",),
    "ListLengthMismatch": ("OutputShapeMismatch",),
    "KernelSmallerOne": ("PadLargerEqualKernel",),
    "ScaleSmallerOne": ("ScaleDLargerMax", "OffsetLargerEqualMax", "BorderLargerEqualMax"),
}
"""Rules that break whenever the first does, so that no test can tell them from it."""


def readings(call: Call, lacking: str) -> Iterator[Call]:
    """What an implementation that lacks the named check may take the call to mean."""
    for read in _READINGS.get(lacking, [_as_given]):
        with suppress(*MEANINGLESS):
            yield read(call)


def accepts(call: Call, lacking: str) -> bool:
    """Whether a validator that has every check but the named one lets the call through."""
    rules = rules_of(call.operator)
    skipped = (lacking, *_IMPLIED.get(lacking, ()))
    candidates: Iterator[Call] = iter([call])
    with suppress(*MEANINGLESS):
        if any(rule.name == lacking and rule.broken(call) for rule in rules):
            candidates = readings(call, lacking)
    for read in candidates:
        with suppress(*MEANINGLESS):
            if not any(rule.broken(read) for rule in rules if rule.name not in skipped):
                return True
    return False
