"""The shapes and attributes that coverage tells apart, each in a few classes.

A facet reads its class off a call. It also has arguments that aim at each class, but only a
legal call that was built from them shows that the class exists.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tosavec.generator.cases.factors import CONSTANTS, argument_names, data_inputs, has_parameters
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.operators import Call, Operator
from tosavec.operators.families.conversion import as_read, value_range
from tosavec.operators.record import Arg, OperatorKind, Role
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import NanMode, ResizeMode, RoundingMode, Tensor
from tosavec.schemas.spec import LEVEL_8K

LONG = "over 65535"
"""This class is in no pair: a second such size would make a test too large."""
_LANES = 16
_SIZES = (3, 1, 2 * _LANES, _LANES + 3, 65541)
_CHOICES: dict[str, Sequence[Any]] = {
    "nan_mode": tuple(NanMode),
    "mode": tuple(ResizeMode),
    "rounding_mode": tuple(RoundingMode),
    "scale32": (True, False),
    **dict.fromkeys(("round", "local_bound", "inverse", "per_channel"), (False, True)),
    **dict.fromkeys(("input_unsigned", "output_unsigned"), (False, True)),
}
_FOR_FLOATS = ("nan_mode", "local_bound")

Aim = Mapping[str, Any] | Callable[[Shape], Mapping[str, Any]]
"""Arguments as in ops_info, or `input_rank` or `last_axis`. Lists depend on the input's shape."""
Class = tuple[str, str]
"""A facet's name, and one of its classes."""


@frozen_object
class Use(Call):
    """A call in a graph."""

    constants: Collection[int] = ()
    """The positions of the inputs that are constants."""

    @classmethod
    def of(cls, call: Call, constants: Collection[int]) -> "Use":
        return cls(**{f.name: getattr(call, f.name) for f in fields(call)}, constants=constants)

    @property
    def classes(self) -> tuple[Class, ...]:
        found = ((facet.name, facet.read(self)) for facet in facets_of(self.operator))
        return tuple((name, value) for name, value in found if value is not None)


@dataclass(frozen=True)
class Facet:
    name: str
    read: Callable[[Use], str | None]
    """None for a call that has no such thing."""
    aims: Sequence[Aim]
    """The plainest first."""
    is_shape: bool = False


@cache
def facets_of(operator: Operator) -> tuple[Facet, ...]:
    shapes = [replace(facet, is_shape=True) for facet in _shapes(operator)]
    if operator.kind is OperatorKind.SHAPE:
        return ()  # its tests differ in their values, and in how those are shown
    if operator.kind is OperatorKind.VARIABLE:
        return tuple(shapes)
    return (*shapes, *_attributes(operator), *_operands(operator))


def _each(name: str, values: Sequence[Any]) -> list[Aim]:
    return [{name: value} for value in values]


def _shapes(operator: Operator) -> Iterator[Facet]:
    arguments = argument_names(operator)
    axes = dict.fromkeys(axis for arg in operator.inputs + operator.outputs for axis in arg.axes)
    if operator.inputs and operator.inputs[0].axes:
        # A device tiles its output, so the input's height, width and depth do not count.
        for axis in (a for a in axes if a.lower() in arguments and a not in ("ID", "IH", "IW")):
            aims = _each(axis.lower(), (1, 2, _SIZES[-1]) if axis == "N" else _SIZES)
            yield Facet(axis.lower(), partial(_named_size, axis), aims)
        return
    least = legal_ranks(operator)[0]
    yield Facet("rank", _rank, _each("input_rank", [3, *range(least, LEVEL_8K.max_rank + 2)]))
    yield Facet("last axis", _last_axis, _each("last_axis", _SIZES))
    if "broadcast" in arguments:
        kinds = ("none", "first_scalar", "second_scalar", "both", "first_inner", "second_inner")
        yield Facet("broadcast", _broadcast, _each("broadcast", (*kinds, "condition_scalar")))


def _data(call: Call) -> Tensor:
    has_own_shape = call.operator.kind is OperatorKind.PLAIN and not call.operator.elementwise
    return call.inputs[0] if has_own_shape else (call.inputs + call.outputs)[-1]


def _counted(number: int, most: int) -> str:
    return str(number) if number < most else f"{most} or more"


def _rank(call: Call) -> str:
    return _counted(_data(call).rank, LEVEL_8K.max_rank + 1)


def _size(size: int) -> str:
    if size > 65535:
        return LONG
    if size < _LANES:
        return "1" if size == 1 else f"2 to {_LANES - 1}"
    return f"over {_LANES}, with a tail" if size % _LANES else f"a multiple of {_LANES}"


def _last_axis(call: Call) -> str | None:
    return _size(_data(call).shape[-1]) if _data(call).rank else None


def _named_size(axis: str, call: Call) -> str:
    named = (zip(arg.axes_of(t, "N"), t.shape, strict=False) for arg, t in call.operands)
    size = next((size for sizes in named for name, size in sizes if name == axis), 1)
    return _counted(size, 2) if axis == "N" and _size(size) != LONG else _size(size)


def _broadcast(call: Call) -> str:
    is_spread = [call.inputs[at].shape != call.output.shape for at in call.data_positions]
    *condition, first, second = is_spread
    if first or second:
        return "both" if first and second else "first" if first else "second"
    return "the condition" if any(condition) else "none"


def _attributes(operator: Operator) -> Iterator[Facet]:
    arguments = argument_names(operator)
    for name in operator.attributes:
        if name in _CHOICES:
            yield Facet(name, partial(_choice, name), _each(name, _CHOICES[name]))
    if "kernel_x" in arguments:
        yield from _window(operator, axes=3 if "kernel_d" in arguments else 2)
    for name in operator.value_attributes:
        aims = _each(name, (0, "min", "max", "-inf", "inf", -5, 5))
        yield Facet(name, partial(_attribute_value, name), aims)
    for arg in operator.inputs:
        if arg.role in (Role.ZERO_POINT, Role.FILL):
            aims = _each(arg.name.lower(), (0, "min", "max", -1, 5))
            yield Facet(arg.name.lower(), partial(_input_value, arg), aims)
    yield from (facet for argument, facet in _BY_ARGUMENT if argument in arguments)


def _choice(name: str, call: Call) -> str | None:
    if name in _FOR_FLOATS and not call.dtype.is_float:
        return None
    value = getattr(call.attributes, name)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _window(operator: Operator, axes: int) -> Iterator[Facet]:
    def aims(name: str, *sizes: int) -> list[Aim]:
        return _each(name, [*sizes, (2,) * (axes - 1) + (3,)])

    yield Facet("kernel", lambda call: _on_axes(call.kernel, 4), aims("kernel", 3, 1, 2, 5))
    yield Facet("stride", lambda call: _on_axes(call.geometry.stride, 3), aims("stride", 1, 2, 3))
    if "dilation" in operator.attributes:
        dilations = aims("dilation", 1, 2)
        yield Facet("dilation", lambda call: _on_axes(call.attributes.dilation, 2), dilations)
    name = "out_pad" if "out_pad" in operator.attributes else "pad"
    yield Facet(name, _padding, _each(name, (0, 1, (0, 1) * axes, -1)))


def _on_axes(sizes: Shape, most: int) -> str:
    return _counted(sizes[0], most) if len(set(sizes)) == 1 else "unequal"


def _padding(call: Call) -> str:
    pad = call.attributes.out_pad or call.geometry.pad
    if min(pad) < 0:
        return "negative"
    return "none" if not any(pad) else "symmetric" if pad[::2] == pad[1::2] else "asymmetric"


def _value(value: float, limits: tuple[float, float]) -> str:
    if math.isinf(value):
        return str(value)
    return {limits[0]: "min", limits[1]: "max", 0: "0"}.get(value, "other")


def _attribute_value(name: str, call: Call) -> str:
    return _value(getattr(call.attributes, name), (call.dtype.min, call.dtype.max))


def _input_value(arg: Arg, call: Call) -> str:
    dtype, (value,) = call[arg.name].dtype, call.values(arg.name)
    if arg.is_unsigned(call.attributes):
        return _value(as_read(dtype, True, np.array(value)).item(), value_range(dtype, True))
    return _value(value, (dtype.min, dtype.max))


def _axis(call: Call) -> str:
    if call.attributes.axis == call.inputs[0].rank - 1:
        return "last"
    return "middle" if call.attributes.axis else "first"


def _bias(call: Call) -> str | None:
    if call.output.shape[-1] == 1:
        return None
    return "one" if call["bias"].size == 1 else "each"


def _shift(call: Call) -> str | None:
    if call.attributes.per_channel:
        return None
    (shift,) = call.values("shift")
    return "32 or more" if shift > 31 else "1 to 31" if shift else "0"


def _moved(call: Call) -> str:
    perms = call.attributes.perms
    if list(perms) == sorted(perms):
        return "no axis"
    return "other axes" if perms[-1] == len(perms) - 1 else "the last axis"


def _resized(call: Call) -> str:
    before, after = call.inputs[0].shape, call.output.shape
    if before[-1] != after[-1]:
        return "the last axis"
    return "no axis" if before == after else "other axes"


def _resizing(name: str, arguments: Callable[[Shape, Shape], Mapping[str, Any]]) -> Facet:
    """`arguments` takes the input's shape, and a 1 for the axis that is to change."""

    def aim(axis: int | None, shape: Shape) -> Mapping[str, Any]:
        chosen = None if axis is None else axis % len(shape)
        return arguments(shape, tuple(int(at == chosen) for at in range(len(shape))))

    return Facet(name, _resized, [partial(aim, axis) for axis in (None, 0, -1)])


def _slicing(shape: Shape, marks: Shape) -> Mapping[str, Any]:
    return {"start": marks, "size": tuple(np.subtract(shape, marks).tolist())}


def _scale(call: Call) -> str:
    y_n, y_d, x_n, x_d = call.values("scale")
    if y_n * x_d != x_n * y_d:
        return "unequal"
    if y_n <= y_d:
        return "1" if y_n == y_d else "down"
    return "up by a fraction" if y_n % y_d else "up by a whole number"


def _sign(name: str, call: Call) -> str:
    values = call.values(name)
    return "negative" if min(values) < 0 else "positive" if any(values) else "0"


def _both_axes(name: str, *values: Any) -> list[Aim]:
    return [{f"{name}_y": value, f"{name}_x": value} for value in values]


def _nested(call: Call) -> str:
    return str(any(inner.graphs for graph in call.graphs for inner in graph.calls)).lower()


def _count(call: Call) -> str:
    return _counted(len(call.outputs if call.graphs else call.inputs), 3)


_SCALES = _both_axes("scale", (4, 2), (2, 2), (2, 4), (6, 4))
_BY_ARGUMENT = (
    ("axis", Facet("axis", _axis, _each("axis", (-1, 0, 1)))),
    ("bias", Facet("bias", _bias, _each("bias", ("each", "one")))),
    ("shift", Facet("shift", _shift, _each("shift", (0, 20, 40)))),
    ("count", Facet("count", _count, _each("count", (3, 2, 1)))),
    ("nest", Facet("nested", _nested, _each("nest", ("none", "i")))),
    ("perms", Facet("moves", _moved, _each("perms", ("identity", "keep_last", "reverse")))),
    ("padding", _resizing("pads", lambda _, marks: {"padding": tuple(np.repeat(marks, 2))})),
    ("multiples", _resizing("repeats", lambda _, marks: {"multiples": tuple(np.add(marks, 1))})),
    ("start", _resizing("cuts", _slicing)),
    ("rank", Facet("output rank", lambda c: _counted(c.output.rank, 5), _each("rank", range(6)))),
    ("scale_x", Facet("scale", _scale, [*_SCALES, {"scale_y": (4, 2), "scale_x": (6, 4)}])),
    ("offset_x", Facet("offset", partial(_sign, "offset"), _both_axes("offset", 0, -1, 1, 2))),
    ("border_x", Facet("border", partial(_sign, "border"), _both_axes("border", 0, -2, 1, 3))),
)
"""The facets of the operators that have these arguments."""


def _operands(operator: Operator) -> Iterator[Facet]:
    if operator.kind is OperatorKind.PLAIN and data_inputs(operator):
        yield Facet("constants", _constants, _each("constants", list(CONSTANTS)))
    if has_parameters(operator):
        yield Facet("dynamic", _dynamic, _each("dynamic", (False, True)))


def _constants(use: Use) -> str:
    are_constant = [position in use.constants for position in use.data_positions]
    if len(set(are_constant)) == 1:
        return "all" if are_constant[0] else "none"
    return "first" if are_constant[0] else "rest"


def _dynamic(use: Use) -> str:
    parameters = set(range(len(use.inputs))) - set(use.data_positions)
    return str(not parameters.issubset(use.constants)).lower()
