"""One operator with its data, as something to shrink."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from tosavec.explore.shrink.rewrites import dimensions_of, rewrites
from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.cuts import Dimension, edited
from tosavec.generator.bulk import data_for
from tosavec.generator.data.dot_product import DATA_SETS
from tosavec.generator.draw import Draw
from tosavec.generator.models.layers import supports_of
from tosavec.operators import Call
from tosavec.operators.rules import first_broken
from tosavec.operators.support import Support, together
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.tolerances import MIN_DOT_PRODUCTS

if TYPE_CHECKING:
    from tosavec.explore.shrink.specimen import Specimen, Wrong


@dataclass(frozen=True, eq=False)
class Single:
    """One operator. Each of its inputs holds data."""

    call: Call
    constants: frozenset[str]
    """The inputs that the graph holds as constants, by name."""
    data_set: int = -1
    """Appendix A's data set, if the operands hold that whatever their shapes."""

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Those whose values may change."""
        return {t.name: t for t in self.call.inputs if t.dtype is not DType.SHAPE}

    @property
    def operands(self) -> list[Tensor]:
        """Those that are the operator's data, not its parameters."""
        return [self.call.inputs[position] for position in self.call.data_positions]

    @property
    def is_well_formed(self) -> bool:
        return not first_broken(self.call)

    @property
    def has_too_few_results(self) -> bool:
        return self.data_set >= 0 and self.call.output.size < MIN_DOT_PRODUCTS

    @property
    def support(self) -> Support:
        return together(supports_of([self.call], self.constants))

    @property
    def is_dynamic(self) -> bool:
        return bool(self._parameters - self.constants)

    @property
    def _parameters(self) -> frozenset[str]:
        return frozenset(tensor.name for arg, tensor in self.call.arguments if arg.constant)

    def with_data(self, data: Mapping[str, Array]) -> Single:
        by_position = {i: data[t.name] for i, t in enumerate(self.call.inputs) if t.name in data}
        return replace(self, call=edited(self.call, by_position))

    def _with_call(self, call: Call) -> Single:
        new = replace(self, call=call)
        if self.data_set < 0 or not new.is_well_formed or new.has_too_few_results:
            return new
        emptied = (t if arg.constant else t.holding(None) for arg, t in call.arguments)
        recipe = Recipe(DATA_SETS[self.data_set], 0)
        return new.with_data(data_for(replace(call, inputs=tuple(emptied)), recipe, Draw(0), {}))

    def dimensions(self, wrong: Wrong | None) -> list[Dimension[Specimen]]:
        def cut(dimension: Dimension[Call], keep: Array) -> Single | None:
            call = dimension.cut(keep)
            return self._with_call(call) if call else None

        index = wrong.index if wrong else (0,) * self.call.output.rank
        return [
            Dimension(d.name, d.size, partial(cut, d), d.focus, d.used)
            for d in dimensions_of(self.call, index)
        ]

    def rewrites(self) -> Iterator[Specimen]:
        yield from map(self._with_call, rewrites(self.call))
        # The plainest test has an input for each operand and a constant for each parameter.
        unusual = self.constants.intersection(t.name for t in self.call.inputs) ^ self._parameters
        if unusual:
            yield replace(self, constants=self.constants ^ unusual)
        for name in sorted(unusual):
            yield replace(self, constants=self.constants ^ {name})

    def build(self) -> tuple[Graph, dict[str, Array]]:
        """The graph and its inputs. Operands that were one tensor stay so while they are equal."""
        first: dict[object, Tensor] = {}
        inputs = tuple(first.setdefault(_identity(t), t) for t in self.call.inputs)
        constants = [i for i, tensor in enumerate(inputs) if tensor.name in self.constants]
        graph, given, _ = graph_of(replace(self.call, inputs=inputs), constants, dynamic=True)
        return graph, {name: tensor.data for name, tensor in given.items()}


def _identity(tensor: Tensor) -> object:
    assert tensor.data is not None
    return tensor.name, tensor.shape, tensor.data.tobytes()
