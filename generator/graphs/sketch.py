"""A graph test under construction."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from tosavec.generator.building.builder import Builder
from tosavec.generator.cases.origin import check_call, support_of
from tosavec.generator.graphs.proof import Proof
from tosavec.operators import Call
from tosavec.operators.execution.evaluator import shape_values
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import BOTH, Support, together
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.spec import DEFAULT_SPEC, Spec


@dataclass
class Sketch:
    builder: Builder = field(default_factory=Builder)
    support: Support = BOTH
    leaves: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The tensors that get random data, each with its range if it has one."""
    results: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    """If empty, the results that nothing reads."""
    proofs: list[Proof] = field(default_factory=list)
    """The default seed's data, where that was found along with the graph."""
    spec: Spec = DEFAULT_SPEC
    shapes: dict[str, Array] = field(default_factory=dict)
    """The values of the shapes that it computes. Those are no results, as none can be an output."""

    def copy(self) -> "Sketch":
        """With lists and dicts of its own. What those hold never changes."""
        builder = replace(self.builder, **_copied_fields(self.builder))
        return replace(replace(self, **_copied_fields(self)), builder=builder)

    def leaf(self, like: Tensor, is_constant: bool, span: Sequence[str] = ()) -> Tensor:
        """A new input or constant. It keeps the data of `like`, if that has any."""
        tensor = self.builder.constant(like) if is_constant else self.builder.input(like)
        if like.data is None:
            self.leaves[tensor.name] = tuple(span)
        return tensor

    def apply(self, call: Call, operands: Sequence[Tensor]) -> list[Tensor]:
        """Add the call, with tensors of this graph for its inputs. Raises BadInput."""
        check_call(call)
        self.support = together([self.support, support_of(call)])
        results = self.builder.apply(call.operator.name, operands, call.outputs, call.attributes)
        if call.operator.kind is OperatorKind.SHAPE:
            self.shapes[results[0].name] = shape_values(call)
        else:
            self.results += results
        return results

    def unread(self) -> list[Tensor]:
        read = {name for node in self.builder.nodes for name in node.inputs}
        return [tensor for tensor in self.results if tensor.name not in read]

    def graph(self) -> Graph:
        return self.builder.graph(self.outputs or self.unread(), self.spec)


def _copied_fields(record: Builder | Sketch) -> dict[str, Any]:
    return {
        name: copy(part) for name, part in vars(record).items() if isinstance(part, list | dict)
    }
