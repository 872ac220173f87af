"""Graphs in which a computed shape decides an output, since a shape cannot be one itself."""

import math
from collections.abc import Sequence

from tosavec.generator.building.builder import Builder
from tosavec.generator.building.draft import literal
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I32
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Graph, Tensor

USES = ("slice", "reshape", "tile")
_MOST_ELEMENTS = 4096
_LONGEST_PIECE = 4
_TELLING = 64
"""So many random bools from a wrong place are not the right ones by chance."""


def shape_of(values: Sequence[int]) -> Tensor:
    return literal("", DType.SHAPE, values)


def steered_graph(call: Call, values: Shape, use: str) -> Graph:
    """`values` are what the call gives; or with no output, what its first input holds."""
    builder = Builder()
    inputs = [builder.input(t) if t.data is None else builder.constant(t) for t in call.inputs]
    results = builder.apply(call.operator.name, inputs, call.outputs, call.attributes)
    shape = results[0] if call.operator.outputs else inputs[0]
    if shape.size == len(values) <= call.spec.level.max_rank and _is_small(values, use):
        return builder.graph([_steer(builder, shape, values, use)], call.spec)
    outputs = []
    for start in range(0, len(values), _LONGEST_PIECE):
        own = values[start : start + _LONGEST_PIECE]
        piece = shape if shape.size == len(own) else _piece(builder, shape, start, len(own))
        if not _is_small(own, USES[0]):
            piece, own = _near_one(builder, call, piece, own)
        outputs.append(_steer(builder, piece, own, USES[0]))
    return builder.graph(outputs, call.spec)


def _is_small(values: Shape, use: str) -> bool:
    least = 0 if use == "slice" else 1
    elements = math.prod(value + _width(len(values)) + 1 for value in values)
    return min(values, default=least) >= least and elements <= _MOST_ELEMENTS


def _width(rank: int) -> int:
    return next(width for width in range(2, _TELLING + 1) if width ** max(rank, 1) >= _TELLING)


def _piece(builder: Builder, shape: Tensor, start: int, size: int) -> Tensor:
    ends = [builder.constant(literal("", I32, [number])) for number in (start, size)]
    return builder.apply("SLICE_SHAPE", [shape, *ends], [Tensor("", DType.SHAPE, (size,))])[0]


def _near_one(builder: Builder, call: Call, shape: Tensor, values: Shape) -> tuple[Tensor, Shape]:
    """Takes a constant away, which leaves 1 of each right value; or 0, of the lowest there is."""
    lowest = -(1 << call.spec.level.max_log2_size)
    taken = [max(value - 1, lowest) for value in values]
    left = tuple(value - own for value, own in zip(values, taken, strict=True))
    op = "SUB_SHAPE"
    if call.operator.name == op and lowest not in taken:  # its mistake could cancel itself
        op, taken = "ADD_SHAPE", [-own for own in taken]
    return builder.apply(op, [shape, builder.constant(shape_of(taken))])[0], left


def _steer(builder: Builder, shape: Tensor, values: Shape, use: str) -> Tensor:
    """A slice's start shows only in the data. The other operands show in the shape too."""
    operands = [shape]
    before: Shape
    if use == "reshape" or not values:
        op, before, after = "RESHAPE", (math.prod(values),), values
    elif use == "tile":
        op, before, after = "TILE", (2,) * len(values), tuple(2 * value for value in values)
    else:
        after = (_width(len(values)),) * len(values)
        op, before = "SLICE", tuple(value + after[0] + 1 for value in values)
        operands.append(builder.constant(shape_of(after)))
    data = builder.input(Tensor("", BOOL, tuple(before)))
    return builder.apply(op, [data, *operands], [Tensor("", BOOL, after)])[0]
