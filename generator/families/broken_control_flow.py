"""Control-flow graphs with one thing wrong. Their subgraphs only give constants."""

from collections.abc import Iterator
from typing import Any

from tosavec.generator.building.builder import Builder
from tosavec.generator.building.changes import retyped
from tosavec.generator.building.draft import full_of
from tosavec.operators.lenient import resized
from tosavec.operators.support import BOOL, I8
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Attributes, Graph, Tensor
from tosavec.schemas.spec import Spec

Parts = dict[str, Tensor]
"""The tensors at the boundaries, by role."""


def broken_graphs(op: str, dtype: DType, spec: Spec) -> Iterator[tuple[str, Graph, Graph]]:
    """What was changed, the illegal graph, and its valid twin."""
    value, false = full_of(dtype, 1, (2, 3)), full_of(BOOL, 0)
    if op == "COND_IF":
        roles = dict.fromkeys(("then_in", "else_in", "then_out", "else_out"), value)
        roles["condition"] = false
    else:
        roles = dict.fromkeys(("cond_in", "body_in", "body_out", "output"), value)
        roles["cond_out"] = false
    parts = {"input": value, "output": value} | roles
    valid = _graph(op, parts, spec)
    for role, tensor in roles.items():
        other_shape = resized(tensor, (*tensor.shape[:-1], 2))
        yield f"{role}_shape", _graph(op, parts | {role: other_shape}, spec), valid
        if tensor is false:
            yield f"{role}_type", _graph(op, parts | {role: retyped(tensor, I8)}, spec), valid
    deepest = spec.level.max_nesting
    yield "depth", _graph(op, parts, spec, deepest), _graph(op, parts, spec, deepest - 1)
    if op == "COND_IF":
        without, twin = (_without_operands(value, given, spec) for given in ([], [false]))
        yield "no_condition", without, twin


def _without_operands(value: Tensor, condition: list[Tensor], spec: Spec) -> Graph:
    builder = Builder()
    names: dict[str, Any] = {}
    for role in ("then", "else"):
        inner, _ = builder.subgraph(role, [])
        names[f"{role}_graph"] = inner.finish([inner.constant(value)])
    inputs = list(map(builder.constant, condition))
    outputs = builder.apply("COND_IF", inputs, [value], Attributes(**names))
    return builder.graph(outputs, spec)


def _graph(op: str, parts: Parts, spec: Spec, nesting: int = 0) -> Graph:
    builder = Builder()
    x = builder.input(parts["input"].holding(None))
    return builder.graph(_operator(builder, x, op, parts, nesting), spec)


def _operator(builder: Builder, x: Tensor, op: str, parts: Parts, nesting: int) -> list[Tensor]:
    """Nested operators go in the subgraph that always runs: the else branch, or the condition."""
    names: dict[str, Any] = {}
    for role in ("then", "else") if op == "COND_IF" else ("cond", "body"):
        inner, (argument,) = builder.subgraph(role, [parts[f"{role}_in"]])
        results = [inner.constant(parts[f"{role}_out"])]
        if nesting and role in ("else", "cond"):
            nested = _operator(inner, argument, op, parts, nesting - 1)
            results = nested if role == "else" else results
        names[f"{role}_graph"] = inner.finish(results)
    inputs = [builder.constant(parts["condition"]), x] if op == "COND_IF" else [x]
    return builder.apply(op, inputs, [parts["output"]], Attributes(**names))
