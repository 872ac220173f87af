"""Graphs whose operators all stay, while their tensors shrink."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tosavec.generator.building.cuts import Dimension, put
from tosavec.operators import OPERATORS, Call
from tosavec.operators.execution.evaluator import bind
from tosavec.operators.record import Role, Rule
from tosavec.operators.rules import MEANINGLESS, rules_of
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Block, Graph, Tensor

if TYPE_CHECKING:
    from tosavec.explore.shrink.specimen import Specimen, Wrong

_Key = tuple[int, ...]
"""What axes that are cut together have in common. Their size comes last."""


@dataclass(frozen=True, eq=False)
class Whole:
    """Control flow, variables or a lone constant."""

    graph: Graph
    inputs: Mapping[str, Array]
    is_well_formed = True  # enough to be cut again; only running it tells whether it is legal

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Those of the main block that hold data. Scalars steer control flow, so they stay."""
        held = (
            t.holding(self.inputs.get(t.name, t.data)) for t in self.graph.main.tensors.values()
        )
        has_control_flow = len(self.graph.blocks) > 1
        return {
            t.name: t
            for t in held
            if t.data is not None
            and t.dtype is not DType.SHAPE
            and (t.rank or not has_control_flow)
        }

    @property
    def operands(self) -> list[Tensor]:
        return list(self.tensors.values())

    def with_data(self, data: Mapping[str, Array]) -> Whole:
        main = self.graph.main
        held = {n: main.tensors[n].holding(x) for n, x in data.items() if n not in self.inputs}
        block = replace(main, tensors={**main.tensors, **held})
        inputs = {name: data.get(name, old) for name, old in self.inputs.items()}
        return Whole(self.graph.with_main(block), inputs)

    def axes(self, tensor: Tensor) -> list[_Key]:
        """Tensors of one rank with one size along an axis are taken to share it."""
        shape = () if tensor.dtype is DType.SHAPE else tensor.shape
        return [(len(shape), axis, size) for axis, size in enumerate(shape)]

    def dimensions(self, wrong: Wrong | None) -> list[Dimension[Specimen]]:
        tensors = (t for block in self.graph.blocks.values() for t in block.tensors.values())
        focus = {}
        if wrong and wrong.output in self.graph.main.tensors:  # not one of a later invocation
            output = self.axes(self.graph.main.tensors[wrong.output])
            focus = dict(zip(output, wrong.index, strict=True))
        return [
            Dimension(str(key), key[-1], partial(self._cut, key), focus.get(key))
            for key in dict.fromkeys(key for tensor in tensors for key in self.axes(tensor))
        ]

    def _cut(self, key: _Key, keep: Array) -> Whole:
        def cut(tensor: Tensor) -> Tensor:
            for axis in (at for at, own in enumerate(self.axes(tensor)) if own == key):
                data = None if tensor.data is None else tensor.data.take(keep, axis)
                tensor = replace(tensor, shape=put(tensor.shape, axis, len(keep)), data=data)
            return tensor

        def cut_block(block: Block) -> Block:
            return replace(block, tensors={name: cut(t) for name, t in block.tensors.items()})

        main = self.graph.main
        inputs = {n: cut(main.tensors[n].holding(x)).data for n, x in self.inputs.items()}
        graph = Graph.of(*map(cut_block, self.graph.blocks.values()), spec=self.graph.spec)
        return replace(self, graph=graph, inputs=inputs)

    def rewrites(self) -> Iterator[Specimen]:
        return iter(())

    def build(self) -> tuple[Graph, dict[str, Array]]:
        return self.graph, dict(self.inputs)


@dataclass(frozen=True, eq=False)
class Illegal(Whole):
    """The graph of a negative test."""

    uncut: Graph

    def axes(self, tensor: Tensor) -> list[_Key]:
        """Sizes that were equal stay equal, so that no cut makes two dimensions disagree."""
        sizes = zip(self.uncut.main.tensors[tensor.name].shape, tensor.shape, strict=True)
        return [] if tensor.dtype is DType.SHAPE else list(sizes)

    @property
    def rules(self) -> list[bool | None]:
        """Whether each rule is broken. None where an earlier breach leaves it without meaning."""
        (node,) = (node for node in self.graph.main.nodes if not node.is_constant)
        call = bind(self.graph, node)
        inputs = (t.holding(self.inputs.get(t.name, t.data)) for t in call.inputs)
        call = replace(call, inputs=tuple(inputs))
        return [_is_broken(rule, call) for rule in rules_of(call.operator)]

    @property
    def obstacle(self) -> str:
        """Why it cannot be cut, if it cannot."""
        nodes = [node for node in self.graph.main.nodes if not node.is_constant]
        if len(self.graph.blocks) > 1 or len(nodes) != 1:
            return "only in one plain operator can tosavec tell that a cut breaks no second rule"
        if any(arg.role is Role.INDEX for arg in OPERATORS[nodes[0].op].inputs):
            return "a cut could put an index out of range, and then any result is allowed"
        if not self.graph.main.tensors.keys() >= {*nodes[0].inputs, *nodes[0].outputs}:
            return "its operator names a tensor that the graph lacks, which no shape changes"
        return "" if any(self.rules) else "it breaks none of its operator's own rules"


def _is_broken(rule: Rule, call: Call) -> bool | None:
    try:
        return bool(rule.broken(call))
    except MEANINGLESS:
        return None
