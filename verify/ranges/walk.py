"""Carries spans through a graph that the evaluator has run, and so found to be legal."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.operators.call import Subgraph
from tosavec.operators.execution.evaluator import bind, dead_after, in_order
from tosavec.operators.record import OperatorKind
from tosavec.operators.rules import check
from tosavec.schemas import limits
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph, Tensor
from tosavec.verify.ranges.rounding import given, rounded_to
from tosavec.verify.ranges.rules import carry
from tosavec.verify.ranges.span import Span, anything, union

_MOST_OPEN_ITERATIONS = 32
"""How far loops are followed once they may have ended."""

Variables = dict[str, Span]


def spans_of(
    graph: Graph, inputs: Mapping[str, Array], wanted: Sequence[str], seen: Collection[str] = ()
) -> tuple[list[Span], str]:
    """The spans of those tensors of the main block; and what is undefined on the way, if any.

    The inputs named in `seen` are edges of a larger graph, which may have been kept wide.
    """
    main = graph.main
    held = (t for block in graph.blocks.values() for t in block.tensors.values() if t.variable)
    walk = _Walk()
    for tensor in held:
        walk.declared[str(tensor.variable)] = tensor
        if tensor.data is not None:
            walk.variables.setdefault(str(tensor.variable), given(tensor.dtype, tensor.data))
    with np.errstate(all="ignore"):
        spans: dict[str, Span] = {}
        for name in main.inputs:
            tensor, span_of = main.tensors[name], rounded_to if name in seen else given
            walk.write(tensor, span_of(tensor.dtype, inputs[name]), spans)
        walk.run([bind(graph, node) for node in in_order(main)], spans, set(wanted))
        return [walk.read(main.tensors[name], spans) for name in wanted], walk.undefined


@dataclass(eq=False)
class _Walk:
    variables: Variables = field(default_factory=dict)
    declared: dict[str, Tensor] = field(default_factory=dict)
    undefined: str = ""
    has_forked: bool = False
    """Whether it has gone where the evaluator did not, so that rules are still to be checked."""
    iterations: int = 0
    open_iterations: int = 0

    def note(self, undefined: str) -> None:
        self.undefined = self.undefined or undefined

    def read(self, tensor: Tensor, spans: Mapping[str, Span]) -> Span:
        if not tensor.variable:
            if tensor.name not in spans:  # in a branch that the evaluator did not take
                raise IllegalGraph("UndefinedTensor", f"nothing gives {tensor.name!r} a value")
            return spans[tensor.name]
        if tensor.variable not in self.variables:
            self.note(f"variable {tensor.variable!r} may be read before it is written")
            return anything(tensor)
        return self.variables[tensor.variable]

    def write(self, tensor: Tensor, span: Span, spans: dict[str, Span]) -> None:
        if tensor.variable:
            self.variables[tensor.variable] = span
        else:
            spans[tensor.name] = span

    def run(self, calls: Sequence[Call], spans: dict[str, Span], kept: Collection[str]) -> None:
        for call, dead in zip(calls, dead_after(calls), strict=True):
            if call.operator.declares:
                continue  # its tensor carries the declaration
            results = self.step(call, [self.read(tensor, spans) for tensor in call.inputs])
            for tensor, span in zip(call.outputs, results, strict=True):
                self.write(tensor, span, spans)
            for name in dead:
                if name not in kept:
                    spans.pop(name, None)

    def enter(self, graph: Subgraph, operands: Sequence[Span]) -> Sequence[Span]:
        spans: dict[str, Span] = {}
        for tensor, span in zip(graph.inputs, operands, strict=True):
            self.write(tensor, span, spans)
        self.run(graph.calls, spans, {tensor.name for tensor in graph.outputs})
        return [self.read(tensor, spans) for tensor in graph.outputs]

    def step(self, call: Call, operands: list[Span]) -> Sequence[Span]:
        operator = call.operator
        if operator.kind in (OperatorKind.CONSTANT, OperatorKind.CUSTOM):
            return [given(call.output.dtype, operator.reference(call))]
        try:
            call = _with_parameters(call, operands)
            if self.has_forked:
                check(call)
            if call.graphs:
                follow = self.branch if operator.name == "COND_IF" else self.loop
                return follow(call, operands)
            results = carry(call, operands)
            undefined = results[0].undefined if results else ""
        except Unpredictable as error:
            results, undefined = tuple(map(anything, call.outputs)), str(error)
        if undefined:
            self.note(f"the allowed operands of {operator.name} break a {undefined}")
        return results

    def branch(self, call: Call, operands: list[Span]) -> Sequence[Span]:
        (condition, *values), (then_graph, else_graph) = operands, call.graphs
        if condition.is_point:
            return self.enter(then_graph if condition.low.item() else else_graph, values)
        self.has_forked, before = True, dict(self.variables)
        first = self.enter(then_graph, values), self.variables
        self.variables = before
        results, self.variables = _merged(first, (self.enter(else_graph, values), self.variables))
        return results

    def loop(self, call: Call, values: Sequence[Span]) -> Sequence[Span]:
        """The union of the values at every point where it may end."""
        cond_graph, body_graph = call.graphs
        ended: _State | None = None
        while (
            self.iterations <= limits.MAX_ITERATIONS
            and self.open_iterations <= _MOST_OPEN_ITERATIONS
        ):
            (condition,) = self.enter(cond_graph, values)
            if not condition.low.item():
                state = values, dict(self.variables)
                ended = _merged(ended, state) if ended else state
                if not condition.high.item():
                    values, self.variables = ended
                    return values
                self.note("a WHILE_LOOP may legally end after more or fewer iterations")
                self.has_forked = True
            self.iterations += 1
            self.open_iterations += ended is not None
            values = self.enter(body_graph, values)
        self.note("a WHILE_LOOP may legally go on for too long to follow")
        self.variables = {name: anything(tensor) for name, tensor in self.declared.items()}
        return [anything(tensor) for tensor in call.outputs]


_State = tuple[Sequence[Span], Variables]


def _merged(first: _State, second: _State) -> _State:
    """A variable that only one of them has written counts as not written."""
    both = first[1].keys() & second[1].keys()
    variables = {name: union(first[1][name], second[1][name]) for name in both}
    return list(map(union, first[0], second[0])), variables


def _with_parameters(call: Call, operands: Sequence[Span]) -> Call:
    """A reference may read a parameter from the call, even one that arrives at run time."""
    if not any(arg.constant and tensor.data is None for arg, tensor in call.arguments):
        return call
    pairs = zip(call.inputs, operands, strict=True)
    return replace(call, inputs=tuple(t.holding(t.dtype.store(span.low)) for t, span in pairs))
