"""A model as a list of layers, any set of which can be cut out as a graph of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tosavec.generator.cases.origin import support_of
from tosavec.generator.models.locations import source_of
from tosavec.operators import OPERATORS, Call, IllegalGraph
from tosavec.operators.execution.evaluator import bind, computed_shapes, in_order
from tosavec.operators.pairs import joined
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import EXT_DYNAMIC, Support
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Block, Graph, Node

RUN_LENGTH = 6
"""The most layers in a run. A softmax has so many."""


@dataclass(frozen=True, eq=False)
class Layer:
    """One operator of the main block that is no constant, and no shape operator."""

    position: int
    node: Node
    call: Call

    @property
    def name(self) -> str:
        return self.node.outputs[0] if self.node.outputs else ""

    @cached_property
    def unpaired(self) -> Call:
        """Its call; or where elements and scales are two operands, the ordinary one like it."""
        return joined(self.call, with_data=False)

    @property
    def has_weights(self) -> bool:
        """Whether it is a convolution or a matrix product."""
        return bool(self.unpaired.operator.dot) and len(self.call.data_positions) > 1

    @property
    def gives_blocks(self) -> bool:
        """Whether its result is a block-scaled tensor, or the elements and the scales of one."""
        return any(tensor.dtype.is_block_scaled for tensor in self.unpaired.outputs)

    @property
    def makes_blocks(self) -> bool:
        """Whether it is a cast to a block-scaled type, which may choose among scales."""
        return self.gives_blocks and self.unpaired.operator.makes_blocks

    @property
    def kind(self) -> tuple[str, DType, DType]:
        """Its operator, and the types that go in and come out."""
        return self.node.op, self.call.dtype, self.call.output.dtype

    @property
    def source(self) -> str:
        return source_of(self.node.location)

    def __str__(self) -> str:
        return f"layer {self.position}, {self.node.op} {self.name}"


class Layers(Sequence[Layer]):
    """Each comes after those that it reads. Sets of them are given by their positions."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._outputs = graph, set(graph.main.outputs)
        try:
            nodes = in_order(graph.main)
            has_shape_calls = any(_is_of_shapes(node) for node in graph.operations)
            known = graph.holding(computed_shapes(graph)) if has_shape_calls else graph
            self._nodes = {bind(known, node): node for node in nodes if not node.is_constant}
        except IllegalGraph as error:
            raise BadInput(str(error)) from None
        self._all, self.shape_calls = list[Layer](), list[Call]()
        """The tensors of a shape operator's call hold their values."""
        for call, node in self._nodes.items():
            if _is_of_shapes(node):
                self.shape_calls.append(call)
            else:
                self._all.append(Layer(len(self._all), node, call))
        self._order = {call: at for at, call in enumerate(self._nodes)}
        self.producers = {name: layer for layer in self._all for name in layer.node.outputs}
        self.readers: dict[str, set[int]] = {}
        for layer in self._all:
            for name in layer.node.inputs:
                self.readers.setdefault(name, set()).add(layer.position)
        self.constants = set[str]()
        """The tensors that depend on no input's values."""
        for node in nodes:
            if self.constants.issuperset(node.inputs) or _is_of_shapes(node):
                self.constants.update(node.outputs)

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, position: int) -> Layer:  # type: ignore[override]
        return self._all[position]

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._all)

    def before(self, position: int) -> list[int]:
        """The layers whose outputs that one reads."""
        names = (name for name in self[position].node.inputs if name in self.producers)
        return list(dict.fromkeys(self.producers[name].position for name in names))

    def run_ending_at(self, last: int, among: Collection[int] | None = None) -> frozenset[int]:
        """That layer and the nearest few that lead to it: what a compiler may fuse with it.

        Only one of them has weights, as the bound of a second would be too wide to tell much.
        """
        run = [last]
        for position in run:
            for earlier in self.before(position):
                is_second = self[earlier].has_weights and any(self[at].has_weights for at in run)
                is_free = earlier not in run and (among is None or earlier in among)
                if is_free and not is_second and len(run) < RUN_LENGTH:
                    run.append(earlier)
        return frozenset(run)

    def shape_calls_for(self, position: int) -> list[Call]:
        """Those that compute a layer's shapes. The assertions go with the last layer."""
        needed, calls = set(self[position].node.inputs), []
        is_last = position == len(self) - 1
        for call in reversed(self.shape_calls):
            if call.output.name in needed if call.outputs else is_last:
                needed.update(tensor.name for tensor in call.inputs)
                calls.append(call)
        return calls[::-1]

    def written(self, positions: Iterable[int]) -> list[str]:
        return [name for at in sorted(positions) for name in self[at].node.outputs]

    def leaving(self, positions: Collection[int]) -> list[str]:
        """What those layers give to the rest of the model, or to nobody."""
        inside = set(positions)
        return [
            name
            for name in self.written(positions)
            if name in self._outputs or name not in self.readers or self.readers[name] - inside
        ]

    def cut(
        self,
        positions: Collection[int],
        values: Mapping[str, Array],
        outputs: Sequence[str] = (),
        shape_calls: Sequence[Call] = (),
    ) -> Graph:
        """Those layers alone, under the model's names. By default, all that leaves is an output.

        What they read from other layers is an input; or if it depends on no input of the model, a
        constant, with its data from `values`. So is any shape that `shape_calls` do not compute.
        """
        main = self.graph.main
        calls = [*shape_calls, *(self[at].call for at in positions)]
        calls.sort(key=self._order.__getitem__)
        tensors = {t.name: main.tensors[t.name] for call in calls for t in call.outputs}
        inputs, constants = [], []
        for tensor in (tensor for call in calls for tensor in call.inputs):
            if tensor.name in tensors:
                continue
            if tensor.name in self.constants:
                op = "CONST_SHAPE" if tensor.dtype is DType.SHAPE else "CONST"
                constants.append(Node(op, (), (tensor.name,)))
                is_computed = tensor.name in self.producers
                tensors[tensor.name] = (
                    tensor.holding(values[tensor.name]) if is_computed else tensor
                )
            else:
                inputs.append(tensor.name)
                tensors[tensor.name] = tensor
        nodes = (*constants, *(self._nodes[call] for call in calls))
        block = Block(
            main.name, tensors, nodes, tuple(inputs), tuple(outputs or self.leaving(positions))
        )
        inner = {name: self.graph.blocks[name] for name in subgraphs_of(calls)}
        return replace(self.graph, blocks={main.name: block, **inner})


def _is_of_shapes(node: Node) -> bool:
    """Its result is known before the model runs, and can be neither an input nor an output."""
    return OPERATORS[node.op].kind is OperatorKind.SHAPE


def subgraphs_of(calls: Iterable[Call]) -> Iterator[str]:
    """The names of those that the calls run, at any depth."""
    for call in calls:
        yield from (getattr(call.attributes, name) for name in call.operator.subgraphs)
        for subgraph in call.graphs:
            yield from subgraphs_of(subgraph.calls)


def supports_of(calls: Iterable[Call], constants: Collection[str]) -> Iterator[Support]:
    """What legal calls need, their subgraphs too. `constants` names the constant tensors."""
    for call in calls:
        yield support_of(call)
        if any(arg.constant and tensor.name not in constants for arg, tensor in call.arguments):
            yield EXT_DYNAMIC
        for subgraph in call.graphs:
            read = (tensor for inner in subgraph.calls for tensor in inner.inputs)
            held = {tensor.name for tensor in read if tensor.data is not None}
            yield from supports_of(subgraph.calls, held)
