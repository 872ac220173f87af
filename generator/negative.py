"""Negative tests: a valid call, changed in one place until a rule breaks.

The operator's own rules say which one that is, so a new rule gets its tests for free.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np

from tosavec.generator.builder import Builder, graph_of
from tosavec.generator.families.draft import fitted
from tosavec.generator.families.stateful import scalar
from tosavec.operators import Call, Operator
from tosavec.operators.evaluator import bind
from tosavec.operators.image import MAX_DIMENSION, samplings
from tosavec.operators.record import Rule
from tosavec.operators.rules import MAX_NESTING, first_broken, rules_of
from tosavec.operators.support import BF16, BOOL, F16, F32, I8, I16, I32, I48
from tosavec.schemas.dtypes import DType, Shape
from tosavec.schemas.graph import Attributes, Graph, Tensor

DEPTHS = ("none", "one", "rules", "positions")
_MAX_POSITIONS = 6
_ONCE = ("WrongInputList", "WrongOutputList", "WrongRank", "WrongType", "OutputShapeMismatch")
"""Rules whose many positions share one check in any implementation: two of them are enough."""

Change = tuple[str, Call]
"""What was changed, and the result."""


@dataclass(frozen=True)
class Negative:
    rule: Rule
    change: str
    graph: Graph


def error_rules(operator: Operator) -> list[Rule]:
    return [rule for rule in rules_of(operator) if not rule.is_level]


def negatives(base: Call, positions: bool, known: Iterable[str] = ()) -> list[Negative]:
    """One for each rule that a change of `base` breaks, or with `positions`, one for each place."""
    found: dict[tuple[str, str], Negative] = {}
    counts = dict.fromkeys(known, _MAX_POSITIONS)
    for change, call in _searched(base):
        rule = first_broken(call)
        if not rule or rule.is_level or (rule.name, change) in found:
            continue
        most = 1 if not positions else 2 if rule.name in _ONCE else _MAX_POSITIONS
        if counts.get(rule.name, 0) < most:
            counts[rule.name] = counts.get(rule.name, 0) + 1
            found[rule.name, change] = Negative(rule, change, graph_of(call)[0])
    return list(found.values())


def _searched(base: Call) -> Iterator[Change]:
    yield from _changes(base)
    if base.operator.name == "RESCALE":  # some of its rules hold only beside another attribute
        for first, call in _attribute_changes(base):
            if not first_broken(call):
                yield from ((f"{first}_{second}", changed) for second, changed in _changes(call))


def _changes(call: Call) -> Iterator[Change]:
    for change, changed in (
        *_attribute_changes(call),
        *_value_changes(call),
        *_input_changes(call),
    ):
        refitted = fitted(changed)
        is_whole = all(min(t.shape, default=1) >= 1 for t in refitted.outputs)
        yield change, refitted if is_whole else changed
    yield from _output_changes(call)
    yield from _type_changes(call)


def _nearby(value: int, extra: Sequence[int] = ()) -> list[int]:
    """Nearest first, so that the first illegal value is the one at the boundary."""
    steps = [value + step for step in (1, -1, 2, -2, 3, -3)]
    return sorted({*steps, 0, -1, *extra} - {value}, key=lambda near: (abs(near - value), near))


def _with_item(values: Sequence[Any], index: int, value: Any) -> tuple[Any, ...]:
    return (*values[:index], value, *values[index + 1 :])


def _attribute_changes(call: Call) -> Iterator[Change]:
    for name in call.operator.attributes:
        value = getattr(call.attributes, name)
        choices: list[tuple[str, Any]] = []
        if name in ("min_val", "max_val"):
            ends = {"min_val": call.dtype.max, "max_val": call.dtype.min}
            choices = [(name, v) for v in (ends[name], *[np.nan] * call.dtype.is_float)]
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
                choices += [(f"{name}{i}", _with_item(value, i, near)) for near in _nearby(item)]
            choices.append((name, value[:-1]))
        for change, choice in choices:
            yield change, replace(call, attributes=replace(call.attributes, **{name: choice}))


def _with_input(call: Call, position: int, tensor: Tensor) -> Call:
    return replace(call, inputs=_with_item(call.inputs, position, tensor))


def _value_changes(call: Call) -> Iterator[Change]:
    """Zero points, shapes and the like. A bad shift or scale breaks a REQUIRE, not an ERROR_IF."""
    limits: list[int] = []
    if call.operator.name == "RESIZE":
        limits = [
            k * s.n + step for s in samplings(call) for k in (-16, -1, 1, 16) for step in (-1, 0)
        ]
        limits.append(2049)
    for position, tensor in enumerate(call.inputs):
        if tensor.data is None or tensor.name in ("shift", "multiplier"):
            continue
        values = call.values(tensor.name)
        for i, value in enumerate(values):
            for near in _nearby(value, limits) if tensor.dtype is DType.SHAPE else [1]:
                data = tensor.dtype.store(np.array(_with_item(values, i, near)))
                yield (
                    f"{tensor.name}{i if len(values) > 1 else ''}",
                    _with_input(call, position, tensor.holding(data)),
                )


def _shapes(shape: Shape) -> Iterator[tuple[str, Shape]]:
    for axis in reversed(range(len(shape))):
        yield f"dim{axis}", _with_item(shape, axis, shape[axis] + 1)
    if len(shape) < 6:
        yield "rank", (1, *shape)
    if shape:
        yield "rank", shape[1:]
        yield "rank", ()


def _reshaped(tensor: Tensor, shape: Shape) -> Tensor:
    data = None if tensor.data is None else np.resize(tensor.data, shape)
    return Tensor(tensor.name, tensor.dtype, shape, data)


def _input_changes(call: Call) -> Iterator[Change]:
    for position, tensor in enumerate(call.inputs):
        for change, shape in _shapes(tensor.shape):
            if len(shape) == 1 or tensor.dtype is not DType.SHAPE:
                yield (
                    f"in{position}_{change}",
                    _with_input(call, position, _reshaped(tensor, shape)),
                )
    if call.operator.name == "RESIZE":
        for axis in (1, 2):
            shape = _with_item((1, 2, 2, 1), axis, MAX_DIMENSION + 1)
            yield f"in0_dim{axis}", _with_input(call, 0, _reshaped(call.inputs[0], shape))
    if call.operator.name == "RESCALE":
        pair = tuple(_reshaped(tensor, (tensor.size + 1,)) for tensor in call.inputs[1:3])
        yield "scales", replace(call, inputs=(call.inputs[0], *pair, *call.inputs[3:]))


def _output_changes(call: Call) -> Iterator[Change]:
    """These, and the changes to the lists, keep the outputs from following the inputs."""
    for position, tensor in enumerate(call.outputs):
        for change, shape in _shapes(tensor.shape):
            outputs = _with_item(call.outputs, position, _reshaped(tensor, shape))
            yield f"out{position}_{change}", replace(call, outputs=outputs)
    extra = _reshaped((call.inputs or call.outputs)[0], (call.inputs or call.outputs)[0].shape)
    yield "extra_input", replace(call, inputs=(*call.inputs, extra))
    yield "one_input_fewer", replace(call, inputs=call.inputs[:-1])
    yield "no_inputs", replace(call, inputs=())
    yield "extra_output", replace(call, outputs=(*call.outputs, call.output))
    if len(call.outputs) > 1:
        yield "one_output_fewer", replace(call, outputs=call.outputs[:-1])


_OTHER_TYPE = {BOOL: I8, I8: I16, I16: I8, I32: I16, I48: I32, F16: F32, BF16: F32, F32: F16}


def _retyped(tensor: Tensor, dtype: DType) -> Tensor:
    data = None if tensor.data is None else dtype.store(tensor.dtype.widen(tensor.data))
    return Tensor(tensor.name, dtype, tensor.shape, data)


def _type_changes(call: Call) -> Iterator[Change]:
    """First a whole row that the operator lacks, then one operand that does not match."""
    other = I8 if call.dtype.is_float else F32
    for dtype in (other, I48):
        sides = [
            tuple(_retyped(t, dtype) if t.dtype is call.dtype else t for t in side)
            for side in (call.inputs, call.outputs)
        ]
        yield "types", replace(call, inputs=sides[0], outputs=sides[1])
    for dtype in (_OTHER_TYPE.get(call.output.dtype, F16), I48):
        yield "out0_type", replace(call, outputs=tuple(_retyped(t, dtype) for t in call.outputs))
    for position, tensor in enumerate(call.inputs):
        if tensor.dtype is not DType.SHAPE:
            yield (
                f"in{position}_type",
                _with_input(call, position, _retyped(tensor, _OTHER_TYPE.get(tensor.dtype, F16))),
            )


def control_flow_negatives(op: str, dtype: DType) -> Iterator[Negative]:
    """The same idea for the signatures of subgraphs, whose bodies give constants."""
    value, truth = scalar(dtype, 1, (2, 3)), scalar(BOOL, 0)
    if op == "COND_IF":
        parts = {"condition": truth, "input": value, "then_in": value, "else_in": value}
        parts |= {"then_out": value, "else_out": value, "output": value}
    else:
        parts = {"input": value, "cond_in": value, "cond_out": truth, "body_in": value}
        parts |= {"body_out": value, "output": value}
    graphs = {"depth": _control_graph(op, parts, MAX_NESTING)}
    for name, tensor in parts.items():
        if name != "input" and (name, op) != ("output", "COND_IF"):
            wider = _reshaped(tensor, (*tensor.shape[:-1], 2))
            graphs[f"{name}_shape"] = _control_graph(op, parts | {name: wider})
        if tensor is truth:
            graphs[f"{name}_type"] = _control_graph(
                op, parts | {name: _retyped(tensor, dtype if dtype is not BOOL else I8)}
            )
    nesting = next(
        rule
        for rule in error_rules(bind(graphs["depth"], graphs["depth"].main.nodes[-1]).operator)
        if "Nesting" in rule.name
    )
    for change, graph in graphs.items():
        yield Negative(first_broken(bind(graph, graph.main.nodes[-1])) or nesting, change, graph)


def _control_graph(op: str, parts: dict[str, Tensor], nesting: int = 0) -> Graph:
    builder = Builder()
    return builder.graph(
        _control(builder, builder.input(parts["input"].holding(None)), op, parts, nesting)
    )


def _control(
    builder: Builder, x: Tensor, op: str, parts: dict[str, Tensor], nesting: int
) -> list[Tensor]:
    """Nested operators go in the subgraph that always runs: the else branch, or the condition."""
    names: dict[str, Any] = {}
    for role in ("then", "else") if op == "COND_IF" else ("cond", "body"):
        inner, (argument,) = builder.subgraph(role, [parts[f"{role}_in"]])
        if nesting and role in ("else", "cond"):
            _control(inner, argument, op, parts, nesting - 1)
        names[f"{role}_graph"] = inner.finish([inner.constant(parts[f"{role}_out"])])
    inputs = [builder.constant(parts["condition"]), x] if op == "COND_IF" else [x]
    return builder.apply(op, inputs, [parts["output"]], Attributes(**names))
