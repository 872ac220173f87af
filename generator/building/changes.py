"""Every way to change a call in one place."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tosavec.generator.building.draft import with_inferred_outputs
from tosavec.operators import Call
from tosavec.operators.access import with_item
from tosavec.operators.lenient import resized
from tosavec.operators.record import Role
from tosavec.operators.support import BF16, BOOL, F16, F32, I8, I16, I32, I48
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Tensor


class Change(NamedTuple):
    name: str
    call: Call
    twin: Call | None = None
    """The valid call that is nearest to it, where that is not the one that was changed."""


@dataclass(frozen=True)
class Breaking:
    """What the search for a family's negative tests needs to know."""

    shape: Shape = (2, 4, 8, 3, 5)
    """Of the valid call that it starts from; cut to the operator's rank, or else to 3."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Of that call, where the first of their ranges will not do."""
    axes: Callable[[Call], slice] = lambda call: slice(None)
    """The dimensions that are worth changing."""
    values: Callable[[Call], Sequence[int]] = lambda call: ()
    """More values for a shape operand to take, where its limits are far away."""
    changes: Callable[[Call], Iterable[Change]] = lambda call: ()
    """Changes in several places at once, for rules that no single change breaks alone."""
    first_changes: Callable[[Call], Iterable[Change]] = lambda call: ()
    """The same, with their outputs, where they break a rule better than a single change does."""
    needs_two_changes: bool = False
    """Whether some rules break only beside another attribute."""
    takes_any_type: bool = False
    later_types: Collection[DType] = ()
    """Types that a later TOSA gives it. An implementation of that one must be able to conform."""


LAST_AXIS_ONLY = Breaking(axes=lambda call: slice(-1, None))
"""For operators that treat all dimensions alike."""


def changes(call: Call, breaking: Breaking) -> Iterator[Change]:
    """The outputs follow a changed input or attribute, so that only one thing is wrong."""
    yield from breaking.first_changes(call)
    values = _value_changes(call, breaking.values(call))
    for change in chain(attribute_changes(call), values, input_changes(call, breaking)):
        refitted = with_inferred_outputs(change.call)
        is_whole = all(min(t.shape, default=1) >= 1 for t in refitted.outputs)
        yield change._replace(call=refitted) if is_whole else change
    yield from _output_changes(call, breaking)
    yield from _type_changes(call, breaking)


def _nearby(value: int, extra: Sequence[int] = ()) -> list[int]:
    """Nearest first, so that the first illegal value is the one at the boundary."""
    steps = [value + step for step in (1, -1, 2, -2, 3, -3)]
    return sorted({*steps, 0, -1, *extra} - {value}, key=lambda near: (abs(near - value), near))


def attribute_changes(call: Call) -> Iterator[Change]:
    for name in call.operator.attributes:
        value = getattr(call.attributes, name)
        choices: list[tuple[str, Any]] = []
        if name in call.operator.value_attributes:
            ends = {"min_val": call.dtype.max, "max_val": call.dtype.min}
            choices = [(name, ends[name])]
            if call.dtype.is_float:
                choices.append((name, np.nan))
        elif isinstance(value, bool):
            choices = [(name, not value)]
        elif isinstance(value, DType):
            choices = [(name, F32 if value.is_int else I32)]
        elif isinstance(value, Enum):
            choices = [(name, other) for other in (*type(value), None) if other is not value]
        elif isinstance(value, int):
            choices = [(name, near) for near in _nearby(value)]
        elif isinstance(value, tuple):
            for i, item in enumerate(value):
                choices += [(f"{name}{i}", with_item(value, i, near)) for near in _nearby(item)]
            choices.append((f"{name}_longer", value + value[-1:]))
        for change, choice in choices:
            yield Change(change, call.with_attributes(**{name: choice}))


def with_input(call: Call, position: int, tensor: Tensor) -> Call:
    return replace(call, inputs=with_item(call.inputs, position, tensor))


def _value_changes(call: Call, limits: Sequence[int]) -> Iterator[Change]:
    """Zero points, shapes and the like. A bad scale breaks a REQUIRE, not an ERROR_IF."""
    for position, (arg, tensor) in enumerate(call.arguments):
        if tensor.data is None or arg.role is Role.SCALE:
            continue
        values = call.values(tensor.name)
        for i, value in enumerate(values):
            for near in _nearby(value, limits) if arg.role is Role.SHAPE else [1]:
                data = tensor.dtype.store(np.array(with_item(values, i, near)))
                name = f"{tensor.name}{i}" if len(values) > 1 else tensor.name
                yield Change(name, with_input(call, position, tensor.holding(data)))


def other_shapes(shape: Shape, axes: slice = slice(None)) -> Iterator[tuple[str, Shape]]:
    for axis in reversed(range(len(shape))[axes]):
        yield f"dim{axis}", with_item(shape, axis, shape[axis] + 1)
    yield from (("rank", other) for other in ((1, *shape), shape[1:], ()) if other != shape)


def input_changes(call: Call, breaking: Breaking) -> Iterator[Change]:
    for position, tensor in enumerate(call.inputs):
        for change, shape in other_shapes(tensor.shape, breaking.axes(call)):
            if len(shape) == 1 or tensor.dtype is not DType.SHAPE:
                changed = with_input(call, position, resized(tensor, shape))
                yield Change(f"in{position}_{change}", changed)
    yield from breaking.changes(call)
    if call.inputs and call.operator.inputs[0].min_rank:
        yield Change("scalars", _of_scalars(call))


def _of_scalars(call: Call) -> Call:
    """With no axis left, the lists that have a value for each are empty."""
    inputs = []
    for arg, tensor in call.arguments:
        if tensor.dtype is DType.SHAPE:
            tensor = resized(tensor, (0,))
        inputs.append(tensor if arg.constant else resized(tensor, ()))
    return replace(call.with_attributes(perms=()), inputs=tuple(inputs))


def _output_changes(call: Call, breaking: Breaking) -> Iterator[Change]:
    for position, tensor in enumerate(call.outputs):
        for change, shape in other_shapes(tensor.shape, breaking.axes(call)):
            outputs = with_item(call.outputs, position, resized(tensor, shape))
            yield Change(f"out{position}_{change}", replace(call, outputs=outputs))
    first = (call.inputs or call.outputs)[0]
    yield Change("extra_input", replace(call, inputs=(*call.inputs, replace(first))))
    yield Change("no_inputs", replace(call, inputs=()))
    yield Change("extra_output", replace(call, outputs=(*call.outputs, call.output)))


_OTHER_TYPE = {BOOL: I8, I8: I16, I16: I8, I32: I16, I48: I32, F16: F32, BF16: F32, F32: F16}


def retyped(tensor: Tensor, dtype: DType) -> Tensor:
    data = None if tensor.data is None else dtype.store(tensor.dtype.widen(tensor.data))
    return Tensor(tensor.name, dtype, tensor.shape, data)


def _type_changes(call: Call, breaking: Breaking) -> Iterator[Change]:
    """First a whole row that the operator lacks, then one operand that does not match."""
    data = [
        t for arg, t in call.operands if t.dtype is call.dtype and not isinstance(arg.type, DType)
    ]
    for dtype in (t for t in (I8, I16, I32, BOOL) if t not in breaking.later_types):
        inputs, outputs = (
            tuple(retyped(t, dtype) if t in data else t for t in side)
            for side in (call.inputs, call.outputs)
        )
        yield Change(f"as_{dtype.short}", replace(call, inputs=inputs, outputs=outputs))
    outputs = tuple(retyped(t, _OTHER_TYPE.get(t.dtype, F16)) for t in call.outputs)
    yield Change("out0_type", replace(call, outputs=outputs))
    for position, tensor in enumerate(call.inputs):
        if tensor.dtype is not DType.SHAPE:
            other = retyped(tensor, _OTHER_TYPE.get(tensor.dtype, F16))
            yield Change(f"in{position}_type", with_input(call, position, other))
