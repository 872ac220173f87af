"""A dimension that can be cut, and the small edits of a call that cuts are made of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from tosavec.generator.building.draft import with_inferred_outputs
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.graph import Tensor

T = TypeVar("T")


@dataclass(frozen=True)
class Dimension(Generic[T]):
    """Anything with a length: an axis, a kernel, a list of inputs, even a stride."""

    name: str
    size: int
    cut: Callable[[Array], T | None]
    """Keeps only these ascending indices. The result may be illegal, and is checked later."""
    focus: int | None = None
    """The index that the wrong element depends on, where it depends on only one."""
    used: Array | None = None
    """The ascending indices that an operand points at, if no result reads the others."""


Dimensions = Iterator[Dimension[Call]]


def count(name: str, size: int, resize: Callable[[int], Call | None]) -> Dimension[Call]:
    """A number with no elements to choose from, so that only how many are kept matters."""
    return Dimension(name, size, lambda keep: resize(len(keep)))


def holding(tensor: Tensor, values: Array | Sequence[int]) -> Tensor:
    """The tensor with other values, which give it its shape."""
    data = np.asarray(tensor.dtype.store(values), order="C")
    return replace(tensor, shape=data.shape, data=data)


def data_of(call: Call, position: int = 0) -> Array:
    return call.inputs[position].data


def edited(call: Call, data: Mapping[int, Any] = {}, **attributes: Any) -> Call:
    """The call with other data at some input positions, other attributes, and outputs to match."""
    inputs = (holding(t, data[i]) if i in data else t for i, t in enumerate(call.inputs))
    return with_inferred_outputs(replace(call, inputs=tuple(inputs)).with_geometry(**attributes))


def taken(call: Call, axes: Mapping[int, int], keep: Array) -> dict[int, Array]:
    """The inputs at these positions, each cut along its axis unless it broadcasts there."""
    return {
        position: data_of(call, position).take(keep, axis)
        for position, axis in axes.items()
        if call.inputs[position].shape[axis] > 1
    }


def shared_axis(
    call: Call, name: str, axes: Mapping[int, int], focus: int | None = None
) -> Dimension[Call]:
    """An axis that some inputs have in common, and that no attribute describes."""
    size = max(call.inputs[position].shape[axis] for position, axis in axes.items())
    return Dimension(name, size, lambda keep: edited(call, taken(call, axes, keep)), focus)


def put(values: Sequence[int], at: int, *new: int) -> tuple[int, ...]:
    """`values` with those from `at` on replaced."""
    return (*values[:at], *map(int, new), *values[at + len(new) :])


def aligned_axes(call: Call, index: Shape) -> Dimensions:
    """The axes that the data inputs share with the output."""
    for axis, focus in enumerate(index):
        yield shared_axis(call, f"axis {axis}", dict.fromkeys(call.data_positions, axis), focus)


def input_axes(call: Call, index: Shape) -> Dimensions:
    """The axes of the first input."""
    for axis, read in enumerate(call.reads(index)[0]):
        focus = None if np.ndim(read) else int(np.asarray(read))
        yield shared_axis(call, f"axis {axis}", {0: axis}, focus)


def named_axes(call: Call, index: Shape, names: str) -> Dimensions:
    """Dimensions by the specification's names."""
    focus = dict(zip(call.operator.outputs[0].axes, index, strict=True))
    dims = [arg.axes for arg in call.operator.inputs]
    for name in names.split():
        axes = {position: own.index(name) for position, own in enumerate(dims) if name in own}
        yield shared_axis(call, name, axes, focus.get(name))
