"""What an argument generator is given, and how it builds a call from that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tosavec.generator.draw import Draw
from tosavec.generator.numbers import number, stored
from tosavec.operators import Call, Operator
from tosavec.operators.access import with_item
from tosavec.operators.record import Arg
from tosavec.operators.rules import MEANINGLESS, first_broken
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.frozen import frozen_value
from tosavec.schemas.graph import Attributes, Graph, NanMode, Tensor
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import Spec

Ranges = dict[str, Sequence[Any]]
"""The values that each argument may take. No values: it is drawn at random unless given."""


@frozen_value
class Setting:
    """What the ranges of an operator's arguments may depend on."""

    operator: Operator
    row: TypeRow
    args: GeneratorArgs
    shape: Shape
    """The first input's."""
    exact: bool
    """Whether the profile gave the shape. Otherwise it may grow to suit the attributes."""
    spec: Spec

    @property
    def dtype(self) -> DType:
        return self.row.dtype

    def zero_points(self, **types: str) -> Ranges:
        """For each named zero point, if its type variable is int8."""
        given = self.args.zero_point
        values = (0, "min", "max", "random") if given is None else (given,)
        return {name: values for name, t in types.items() if self.row.types[t] is DType.INT8}

    def attribute_ranges(self) -> Ranges:
        """For those of these attributes that the operator has."""
        ranges: Ranges = {
            "axis": range(len(self.shape)),
            # Integers must ignore the mode, which only a profile that asks for it tests.
            "nan_mode": NAN_MODES if self.dtype.is_float else NAN_MODES[:1],
            "round": BOTH_WAYS,
        }
        return {name: ranges[name] for name in self.operator.attributes if name in ranges}

    def for_floats(self, **ranges: Sequence[Any]) -> Ranges:
        return dict(ranges) if self.dtype.is_float else {}


NAN_MODES = tuple(NanMode)
BOTH_WAYS = (False, True)


@frozen_value
class Draft(Setting):
    """A setting with one value chosen for each argument."""

    values: Mapping[str, Any]
    draw: Draw
    min_outputs: int = 1
    """How many results the data recipe needs."""
    changed: set[str] = field(default_factory=set)
    """The arguments whose values were changed to suit the shape."""

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def integer(self, name: str, default: int | None = None) -> int:
        value = self.values.get(name, default)
        if not isinstance(value, int) or isinstance(value, bool):
            raise BadInput(f"{name} takes whole numbers, not {value!r}")
        return value

    def record_final(self, **values: int) -> None:
        """Record the values that arguments have in the end."""
        chosen = {k: v for k, v in self.values.items() if k in values and isinstance(v, int)}
        self.changed.update(name for name, value in chosen.items() if value != values[name])

    def flag(self, name: str) -> bool:
        value = self.values.get(name, False)
        if value not in (False, True):
            raise BadInput(f"{name} takes true or false, not {value!r}")
        return bool(value)

    def word(self, name: str, choices: Sequence[str]) -> str:
        return choose(str(self.values.get(name, choices[0])), choices, name)

    def dim(self, name: str) -> int:
        """A dimension that the first input does not have."""
        return self.integer(name, self.draw.number(*self.args.tensor_dim_range))

    @property
    def nan_mode(self) -> NanMode:
        return NanMode(self.word("nan_mode", NAN_MODES))

    def scalar(self, name: str, dtype: DType) -> float:
        value = self.values.get(name, 0)
        if str(value).lower() != "random":
            return number(dtype, value)
        if dtype.is_float:
            return self.draw.one_of((1, 3, 5, 7)) * self.draw.one_of((-0.25, 0.25))
        if dtype.bits > 48:  # one draw has 53 bits
            return self.draw.number(-(1 << 31), (1 << 31) - 1) << 32 | self.draw.number(0, 1 << 32)
        return self.draw.number(int(dtype.min), int(dtype.max))

    def type_of(self, arg: Arg) -> DType:
        return arg.type_in(self.row.types)

    def call(
        self, *shapes: Shape, params: Mapping[str, Any] | None = None, **attributes: Any
    ) -> Call:
        """`shapes` are the data inputs'. A constant input is in `params`, or is an argument."""
        inputs, remaining = [], iter(shapes)
        for arg in self.operator.input_args(len(shapes)):
            given = (params or {}).get(arg.name)
            if isinstance(given, Tensor):
                inputs.append(given)
            elif not arg.constant:
                inputs.append(Tensor(arg.name, self.type_of(arg), next(remaining)))
            else:
                inputs.append(self._parameter(arg, given))
        if "acc_type" in self.operator.attributes:
            attributes["acc_type"] = self.row.types["acc_t"]
        if "nan_mode" in self.operator.attributes:
            attributes["nan_mode"] = self.nan_mode
        if "local_bound" in self.operator.attributes:
            attributes["local_bound"] = self.flag("local_bound")
        outputs = tuple(Tensor(a.name, self.type_of(a), shapes[0]) for a in self.operator.outputs)
        call = Call(self.operator, Attributes(**attributes), tuple(inputs), outputs, spec=self.spec)
        return with_inferred_outputs(call)

    def _parameter(self, arg: Arg, given: Sequence[float] | None) -> Tensor:
        name, dtype = arg.name.lower(), self.type_of(arg)
        if given is None and name not in self.values:  # a zero, which needs no rounding
            return Tensor(arg.name, dtype, (1,), np.zeros(1, dtype.storage))
        return literal(arg.name, dtype, [self.scalar(name, dtype)] if given is None else given)

    def with_enough_outputs(
        self, build: Callable[[Shape], Call], shape: Shape, axis: int = 0
    ) -> Call:
        """Grow the batch until there are as many results as the data recipe needs."""
        call = build(shape)
        if self.exact or not 0 < call.output.size < self.min_outputs:
            return call
        batch = -(-self.min_outputs * shape[axis] // call.output.size)
        if self.args.max_batch_size and self.operator.inputs[0].dims.startswith("N"):
            batch = min(batch, self.args.max_batch_size)
        return build(with_item(shape, axis, batch))


def literal(name: str, dtype: DType, values: Sequence[float]) -> Tensor:
    data = stored(dtype, np.array(values, np.float64 if dtype.is_float else np.int64))
    return Tensor(name, dtype, data.shape, data)


def outputs_in(
    operator: Operator, row: TypeRow, types: Mapping[str, DType], shape: Shape
) -> tuple[Tensor, ...]:
    """Those of a call of that row, all in one shape until theirs are inferred."""
    args = (arg for arg in operator.outputs if row.is_block_scaled or not arg.omittable)
    return tuple(Tensor(arg.name, arg.type_in(types), shape) for arg in args)


def with_inferred_outputs(call: Call) -> Call:
    """The call with the output shapes that its inputs give, if they give any."""
    try:
        shapes = call.operator.shape(call) if call.operator.shape else None
    except MEANINGLESS:  # an illegal call may give none
        assert first_broken(call)
        return call
    if shapes is None or list(shapes) == [tensor.shape for tensor in call.outputs]:
        return call
    outputs = [Tensor(t.name, t.dtype, s) for t, s in zip(call.outputs, shapes, strict=True)]
    return replace(call, outputs=tuple(outputs))


@dataclass(frozen=True)
class Composite:
    """A test whose graph is more than one operator."""

    graph: Graph
    words: tuple[str, ...]
    """For its name, after the operator's."""
    fixed: Mapping[str, Tensor] = field(default_factory=dict)
    """The graph inputs that steer it, with their data."""
    invocations: int = 1


def axis_exists(setting: Setting, values: Mapping[str, Any]) -> bool:
    axis = values.get("axis", 0)
    return not isinstance(axis, int) or -len(setting.shape) <= axis < len(setting.shape)


def axis_of(draft: Draft) -> int:
    """A negative axis counts from the last."""
    return draft.integer("axis") % len(draft.shape)


def no_arguments(setting: Setting) -> Ranges:
    return {}


def of_one_input(draft: Draft) -> Call:
    return draft.call(draft.shape)


def full_of(dtype: DType, value: float, shape: Shape = ()) -> Tensor:
    return Tensor("", dtype, shape, dtype.store(np.full(shape, value)))
