"""Runs any TOSA graph, and tells valid, error and unpredictable apart.

A valid graph gives its outputs; the others raise IllegalGraph or Unpredictable. BadInput means
that the graph has no result to grade, or is beyond the limits.
"""

from __future__ import annotations

import heapq
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tosavec.operators import operators_for
from tosavec.operators.call import Call
from tosavec.operators.errors import IllegalGraph, Unpredictable, check_products, require
from tosavec.operators.execution.step import Step
from tosavec.operators.record import OperatorKind, Reference
from tosavec.operators.rules import MEANINGLESS, check
from tosavec.schemas import limits
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Block, Graph, Node, Tensor
from tosavec.schemas.spec import TOSA_1_1, Spec

Patch = Callable[[Call], Reference | None]
"""Chooses another function in place of the reference, for the calls that it cares about."""
Watch = Callable[[Step], None]
"""Is shown each step but those of control flow, in the order that they run."""


@frozen_object
class Value:
    """A tensor's value, computed when first used, and the step that it comes from."""

    source: Step | Array
    index: int = 0

    @property
    def array(self) -> Array:
        if not isinstance(self.source, Step):
            return self.source
        outputs = self.source.outputs
        self.source.forget_wide_values()
        return outputs[self.index]


def evaluate(
    graph: Graph, inputs: Mapping[str, Array], patch: Patch | None = None
) -> dict[str, Array]:
    """The graph's outputs by name, each operator's results rounded to their type."""
    return {name: value.array for name, value in trace(graph, inputs, patch=patch).items()}


def trace(
    graph: Graph,
    inputs: Mapping[str, Array],
    flush: bool = False,
    patch: Patch | None = None,
    wanted: Sequence[str] = (),
    watch: Watch | None = None,
) -> dict[str, Value]:
    """Run all but the steps that only give outputs, or the `wanted` tensors of the main block.

    With `flush`, every operator sees its subnormal inputs as zeros.
    """
    main = graph.main
    if missing := [name for name in main.inputs if name not in inputs]:
        raise BadInput(f"no data is given for the graph's input {missing[0]!r}")
    _check_ranges(graph, inputs)
    allow_nesting(graph.spec)
    state, names = _Run(graph, flush, patch, watch), wanted or main.outputs
    given = {name: Value(inputs[name]) for name in main.inputs}
    try:
        values = state.block(main.name, 0).run(given, names)
    finally:
        state.blocks.clear()  # this cycle would keep the graph's constants until a collection
    return dict(zip(names, values, strict=True))


def allow_nesting(spec: Spec) -> None:
    """Control flow is followed by recursion, which level none takes past Python's usual limit."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * spec.level.max_nesting))


def _check_ranges(graph: Graph, inputs: Mapping[str, Array]) -> None:
    """A type's storage may hold what the type cannot, such as an int4 of -8."""
    given = [(graph.main.tensors.get(name), data) for name, data in inputs.items()]
    held = [(tensor, tensor.data) for tensor in graph.tensors]
    for tensor, data in given + held:
        if tensor and data is not None and (dtype := tensor.dtype).has_spare_bits:
            is_inside = dtype.min <= data.min(initial=0) and data.max(initial=0) <= dtype.max
            require(is_inside, f"{dtype} {tensor.name!r} is within {dtype.min} to {dtype.max}")


def bind(graph: Graph, node: Node) -> Call:
    """A node of the main block as a call. A shape that other nodes compute holds its values."""
    call = _Block(_Run(graph), graph.main, 0, False).bind(node)
    if graph.spec.has(TOSA_1_1) and any(map(_is_computed_shape, call.inputs)):
        return with_shapes(call, computed_shapes(graph))
    return call


def _is_computed_shape(tensor: Tensor) -> bool:
    return tensor.dtype is DType.SHAPE and tensor.data is None


def with_shapes(call: Call, shapes: Mapping[str, Array]) -> Call:
    inputs = (t.holding(shapes[t.name]) if t.name in shapes else t for t in call.inputs)
    return replace(call, inputs=tuple(inputs))


def computed_shapes(graph: Graph) -> dict[str, Array]:
    """The values of the shapes that the main block computes."""
    block, shapes = _Block(_Run(graph), graph.main, 0, False), dict[str, Array]()
    for node in in_order(graph.main):
        if block.operators[node.op].kind is OperatorKind.SHAPE and node.outputs:
            shapes[node.outputs[0]] = shape_values(with_shapes(block.bind(node), shapes))
    return shapes


def shape_values(call: Call) -> Array:
    """What a shape operator gives, from the data in its inputs. Zeros if it gives nothing."""
    values = np.zeros(1, np.int64)
    with suppress(Unpredictable, AttributeError, *MEANINGLESS):  # an input may be no shape at all
        values = call.operator.reference(call, *(tensor.data for tensor in call.inputs))
    return np.resize(values, call.output.size)


@dataclass(eq=False)
class _Run:
    """The state of one invocation of a graph."""

    graph: Graph
    flush: bool = False
    patch: Patch | None = None
    watch: Watch | None = None
    variables: dict[str, Value] = field(default_factory=dict)
    blocks: dict[tuple[str, int, bool], _Block] = field(default_factory=dict)
    iterations: int = 0
    loop_elements: int = 0

    def block(self, name: str, depth: int, is_loop_body: bool = False) -> _Block:
        if name not in self.graph.blocks:
            raise IllegalGraph("UnknownGraph", f"no block is named {name!r}")
        key = name, depth, is_loop_body
        if key not in self.blocks:
            self.blocks[key] = _Block(self, self.graph.blocks[name], depth, is_loop_body)
        return self.blocks[key]

    @cached_property
    def declared(self) -> dict[str, Tensor]:
        declared = self.graph.variables
        for tensor in self.graph.tensors:
            if first := declared.get(tensor.variable or ""):
                is_alike = (first.dtype, first.shape) == (tensor.dtype, tensor.shape)
                require(is_alike, f"variable {tensor.variable!r} has one type and shape")
        return declared

    def count_iteration(self, elements: int) -> None:
        self.iterations += 1
        self.loop_elements += elements
        if self.iterations > limits.MAX_ITERATIONS or self.loop_elements > limits.MAX_LOOP_ELEMENTS:
            raise BadInput(
                f"the graph's loops go past the limit of {limits.MAX_ITERATIONS:,} iterations"
                f" or {limits.MAX_LOOP_ELEMENTS:,} computed elements"
            )


class _Block:
    """A block, ready to run; to a control-flow operator it is a Subgraph."""

    def __init__(self, state: _Run, block: Block, depth: int, is_loop_body: bool) -> None:
        self.state, self.block, self.depth = state, block, depth
        self.is_loop_body, self.operators = is_loop_body, operators_for(state.graph.spec)
        self.checked: set[Call] = set()
        self.last: list[Value] = []

    @cached_property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.tensors(self.block.inputs)

    @cached_property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.tensors(self.block.outputs)

    def tensors(self, names: Sequence[str]) -> tuple[Tensor, ...]:
        try:
            return tuple(self.block.tensors[name] for name in names)
        except KeyError as error:
            raise IllegalGraph("UnknownTensor", f"no tensor is named {error}") from None

    def bind(self, node: Node) -> Call:
        inputs, outputs = self.tensors(node.inputs), self.tensors(node.outputs)
        operator = self.operators[self.block.role(node)]
        if operator.name != node.op and not any(
            tensor.dtype in row.types.values() for row in operator.rows for tensor in inputs
        ):
            operator = self.operators[node.op]  # as an IDENTITY it is legal for more types
        if operator.kind is OperatorKind.VARIABLE:
            inputs, outputs = self.with_first_values(inputs), self.with_first_values(outputs)
        graphs = tuple(
            self.state.block(getattr(node.attributes, name), self.depth + 1, name == "body_graph")
            for name in operator.subgraphs
        )
        return Call(
            operator, node.attributes, inputs, outputs, graphs, self.depth, self.state.graph.spec
        )

    def with_first_values(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """A variable's first value may stand in another block's tensor for it."""
        declared = self.state.declared
        return tuple(t.holding(declared[t.variable].data) if t.variable else t for t in tensors)

    @cached_property
    def calls(self) -> list[Call]:
        if any(tensor.dtype is DType.SHAPE for tensor in self.inputs + self.outputs):
            raise IllegalGraph("ShapeAtBoundary", "a graph's inputs and outputs are not shapes")
        return [self.bind(node) for node in in_order(self.block)]

    @cached_property
    def elements(self) -> int:
        return sum(tensor.size for call in self.calls for tensor in call.outputs)

    def __call__(self, *operands: Array) -> tuple[Array, ...]:
        known = {id(value.array): value for value in self.last}  # keeps a loop value's source
        values = [known.get(id(operand)) or Value(operand) for operand in operands]
        self.last = self.run(dict(zip(self.block.inputs, values, strict=True)), self.block.outputs)
        results = tuple(value.array for value in self.last)
        if self.is_loop_body:
            self.state.count_iteration(self.elements)
            if not self.state.variables and all(map(_same, operands, results)):
                raise BadInput("a WHILE_LOOP never ends: its body changes nothing")
        return results

    @cached_property
    def dead(self) -> list[list[str]]:
        return dead_after(self.calls)

    def run(self, values: dict[str, Value], wanted: Sequence[str]) -> list[Value]:
        kept = set(wanted)
        for call, dead in zip(self.calls, self.dead, strict=True):
            if call.operator.declares:
                continue
            results = self.step(call, [self.read(tensor, values) for tensor in call.inputs])
            for tensor, result in zip(call.outputs, results, strict=True):
                # It may break a REQUIRE, so it is computed even if nothing reads it.
                value = result if tensor.name in kept else Value(result.array)
                if tensor.variable:
                    self.state.variables[tensor.variable] = value
                else:
                    values[tensor.name] = value
            for name in dead:
                if name not in kept:
                    values.pop(name, None)
        return [self.read(tensor, values) for tensor in self.tensors(wanted)]

    def read(self, tensor: Tensor, values: Mapping[str, Value]) -> Value:
        if not tensor.variable:
            if tensor.name not in values:
                raise IllegalGraph("UndefinedTensor", f"nothing gives {tensor.name!r} a value")
            return values[tensor.name]
        first = self.state.declared[tensor.variable].data
        value = self.state.variables.get(tensor.variable) or values.get(tensor.name)
        written = value is not None or first is not None
        require(written, f"variable {tensor.variable!r} is written before a read")
        return value or Value(first)

    def step(self, call: Call, inputs: list[Value]) -> list[Value]:
        operands = tuple(value.array for value in inputs)
        if call not in self.checked:
            call = self.check(call, operands)
        if self.state.flush:
            call, operands = _flushed(call, operands)
        step = Step(call, operands, self.state.patch and self.state.patch(call), self.state.flush)
        if not call.graphs:
            if self.state.watch:
                self.state.watch(step)
            return [Value(step, index) for index in range(len(call.outputs))]
        # What a subgraph computed is graded as that operator's result.
        results = step.outputs
        blocks = [graph for graph in call.graphs if isinstance(graph, _Block)]
        inner = [value for block in blocks for value in block.last]
        sources = {id(value.array): value for value in inputs + inner}
        return [sources.get(id(result)) or Value(result) for result in results]

    def check(self, call: Call, operands: tuple[Array, ...]) -> Call:
        """Check the rules: once, or every time if they read values that arrive at run time."""
        if any(arg.constant and tensor.data is None for arg, tensor in call.arguments):
            call = replace(call, inputs=tuple(map(Tensor.holding, call.inputs, operands)))
        else:
            self.checked.add(call)
        check(call)
        check_products(call.operator.products(call))
        return call


def dead_after(calls: Sequence[Call]) -> list[list[str]]:
    """For each call, the tensors that no later one reads."""
    last = {t.name: at for at, call in enumerate(calls) for t in call.inputs + call.outputs}
    dead: list[list[str]] = [[] for _ in calls]
    for name, position in last.items():
        dead[position].append(name)
    return dead


def _same(a: Array, b: Array) -> bool:
    return a is b or a.tobytes() == b.tobytes()


def _flushed(call: Call, operands: tuple[Array, ...]) -> tuple[Call, tuple[Array, ...]]:
    if call.graphs:
        return call, operands
    if call.operator.kind is OperatorKind.CONSTANT and call.output.data is not None:
        constant = call.output.holding(call.output.dtype.flush(call.output.data))
        call = replace(call, outputs=(constant,))
    for name in call.operator.value_attributes:
        stored = call.dtype.store(np.array([getattr(call.attributes, name)]))
        call = call.with_attributes(**{name: call.dtype.widen(call.dtype.flush(stored))[0]})
    return call, tuple(t.dtype.flush(x) for t, x in zip(call.inputs, operands, strict=True))


def in_order(block: Block) -> list[Node]:
    """The nodes as listed, but none before those that give its inputs."""
    producers: dict[str, int] = {}
    for position, node in enumerate(block.nodes):
        for name in node.outputs:
            if name in block.tensors and block.tensors[name].variable:
                continue
            if name in producers or name in block.inputs:
                raise IllegalGraph("TensorWrittenTwice", f"{name!r} is given a value twice")
            producers[name] = position
    waiting = [{producers[n] for n in node.inputs if n in producers} for node in block.nodes]
    users: list[list[int]] = [[] for _ in block.nodes]
    for position, needs in enumerate(waiting):
        for producer in needs:
            users[producer].append(position)
    ready = [position for position, needs in enumerate(waiting) if not needs]
    ordered = []
    while ready:
        position = heapq.heappop(ready)
        ordered.append(block.nodes[position])
        for user in users[position]:
            waiting[user].remove(position)
            if not waiting[user]:
                heapq.heappush(ready, user)
    if len(ordered) < len(block.nodes):
        raise IllegalGraph("Cycle", "no operator's input depends on its own output")
    return ordered
