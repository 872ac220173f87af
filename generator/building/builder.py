"""Puts calls together into graphs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tosavec.operators import Call
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import MAIN, NO_ATTRIBUTES, Attributes, Block, Graph, Node, Tensor
from tosavec.schemas.spec import Spec


@dataclass
class Builder:
    """One block under construction. Tensors get names like input-0 as they are added."""

    name: str = MAIN
    blocks: list[Block] = field(default_factory=list)
    """The finished blocks, shared by all the builders of one graph."""
    tensors: dict[str, Tensor] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    fixed: dict[str, Tensor] = field(default_factory=dict)
    """The inputs that came with data."""

    def add(self, kind: str, like: Tensor, keep_data: bool = False) -> Tensor:
        index = self.counts[kind] = self.counts.get(kind, -1) + 1
        name = f"{kind}-{index}"
        data = like.data if keep_data else None
        variable = name if kind == "variable" else None
        self.tensors[name] = Tensor(name, like.dtype, like.shape, data, variable)
        return self.tensors[name]

    def input(self, like: Tensor) -> Tensor:
        tensor = self.add("input", like)
        self.inputs.append(tensor.name)
        if like.data is not None:
            self.fixed[tensor.name] = like
        return tensor

    def constant(self, like: Tensor) -> Tensor:
        tensor = self.add("const", like, keep_data=True)
        self.node("CONST_SHAPE" if like.dtype is DType.SHAPE else "CONST", [], [tensor])
        return tensor

    def node(
        self,
        op: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        attributes: Attributes = NO_ATTRIBUTES,
    ) -> None:
        self.nodes.append(Node(op, _names(inputs), _names(outputs), attributes))

    def apply(
        self,
        op: str,
        inputs: Sequence[Tensor],
        like: Sequence[Tensor] | None = None,
        attributes: Attributes = NO_ATTRIBUTES,
    ) -> list[Tensor]:
        """Add an operator whose outputs are `like` those tensors, or else like its first input."""
        outputs = [self.add("result", tensor) for tensor in (inputs[:1] if like is None else like)]
        self.node(op, inputs, outputs, attributes)
        return outputs

    def subgraph(self, role: str, like: Sequence[Tensor]) -> tuple[Builder, list[Tensor]]:
        index = self.counts[role] = self.counts.get(role, -1) + 1
        inner = Builder(f"{role}_{index}", self.blocks, counts=self.counts)
        return inner, [inner.input(tensor.holding(None)) for tensor in like]

    def finish(self, outputs: Sequence[Tensor]) -> str:
        self.blocks.append(
            Block(self.name, self.tensors, tuple(self.nodes), tuple(self.inputs), _names(outputs))
        )
        return self.name

    def graph(self, outputs: Sequence[Tensor], spec: Spec) -> Graph:
        self.finish(outputs)
        return Graph.of(*reversed(self.blocks), spec=spec)


def _names(tensors: Sequence[Tensor]) -> tuple[str, ...]:
    return tuple([tensor.name for tensor in tensors])


def graph_of(
    call: Call, constants: Collection[int] = (), dynamic: bool = False
) -> tuple[Graph, dict[str, Tensor], list[str]]:
    """The graph of one call, its inputs that have fixed data, and the name given to each operand.

    `constants` are the positions of data inputs to make constant. With `dynamic`, inputs that
    are otherwise compile-time constants arrive at run time; shapes never can.
    """
    builder, placed = Builder(), dict[int, Tensor]()
    parameters = [position for position, (arg, _) in enumerate(call.arguments) if arg.constant]
    shapes = [at for at in parameters if call.arguments[at][0].role is Role.SHAPE]
    for position, tensor in enumerate(call.inputs):
        is_parameter = position in parameters and not dynamic
        is_shape = position in shapes or tensor.dtype is DType.SHAPE
        is_constant = is_parameter or position in constants or is_shape
        if id(tensor) not in placed:  # one tensor may be two operands
            placed[id(tensor)] = builder.constant(tensor) if is_constant else builder.input(tensor)
    inputs = [placed[id(tensor)] for tensor in call.inputs]
    outputs = builder.apply(call.operator.name, inputs, call.outputs, call.attributes)
    return builder.graph(outputs, call.spec), builder.fixed, [tensor.name for tensor in inputs]
