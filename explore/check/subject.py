"""The model under check, with the reference's values, and pieces of it as tests."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.explore.shrink.fairness import depends_on_method
from tosavec.explore.shrink.specimen import specimen_of
from tosavec.explore.shrink.trials import InMemory
from tosavec.generator.models import Layers, Model
from tosavec.generator.models.values import reference_values
from tosavec.operators import Call
from tosavec.runner import outcomes
from tosavec.runner.calls import Answer
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph
from tosavec.schemas.results import Result, Status
from tosavec.schemas.suite.descriptor import DESCRIPTOR_VERSION, Descriptor
from tosavec.schemas.suite.testcase import GRAPH_FILE, Test

Values = Mapping[str, Array]
"""By the name of a tensor, as stored."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Some layers of the model as a test of their own."""

    positions: frozenset[int]
    test: Test
    shape_calls: tuple[Call, ...] = ()
    """The shape operators that were cut out with them, in the model's order."""

    @property
    def shape_operators(self) -> list[str]:
        return [call.operator.name for call in self.shape_calls]

    def named(self, outputs: Sequence[Array]) -> dict[str, Array]:
        return dict(zip(self.test.descriptor.ofm_name, outputs, strict=True))

    def undecided(self, why: str) -> Result:
        return Result(self.test.name, self.test.op, Status.UNDECIDED, why)


class Subject:
    def __init__(self, model: Model) -> None:
        """Raises BadInput if the model has no defined result on its inputs."""
        self.model, self.layers = model, Layers(model.graph)
        if model.graph.variables:
            raise BadInput(
                f"{model.path}: a model with variables cannot be cut into layers; "
                "as a test's folder, `tosavec run` grades it whole"
            )
        self.everything = frozenset(range(len(self.layers)))
        wanted = [*self.layers.written(self.everything), *model.graph.main.outputs]
        self.reference: Values = {**model.inputs, **reference_values(model, self.layers, wanted)}
        self.whole = Piece(self.everything, as_test(model.graph, model.inputs))

    def piece(
        self,
        positions: Collection[int],
        values: Values | None = None,
        expose: bool = False,
        shape_calls: Sequence[Call] = (),
    ) -> Piece:
        """Its inputs are `values`, or the reference's. `expose` makes every tensor an output."""
        values = values or self.reference
        outputs = self.layers.written(positions) if expose else ()
        graph = self.layers.cut(positions, values, outputs, shape_calls)
        return Piece(frozenset(positions), as_test(graph, values), tuple(shape_calls))

    def kinds(self, positions: Collection[int]) -> tuple[object, ...]:
        """Equal for layers of the same operators and types."""
        return tuple(sorted(self.layers[at].kind for at in positions))

    def judge(self, piece: Piece, answer: Answer) -> Result:
        """As `run` would, but that a piece with no bound is undecided."""
        test, source = piece.test, InMemory(piece.test)
        if isinstance(answer, Exception):
            return outcomes.of_answer(source, test, answer)
        if self._is_the_reference({**test.inputs, **piece.named(answer)}):
            return Result(test.name, test.op, Status.PASS)
        try:
            result = outcomes.graded(source, test, answer)
        except BadInput as error:
            return piece.undecided(str(error))
        if result.failures and len(piece.positions) == 1 and depends_on_method(specimen_of(test)):
            return piece.undecided("on these operands, legal methods may break the bound")
        return result

    def _is_the_reference(self, values: Values) -> bool:
        """Integers that are the reference's need no grading. A float's share of its bound does."""
        tensors = self.model.graph.main.tensors
        return all(
            name in self.reference
            and not tensors[name].dtype.is_float
            and np.array_equal(value, self.reference[name])
            for name, value in values.items()
        )


def as_test(graph: Graph, values: Values, name: str = "model") -> Test:
    """Graded by the specification. Its files are numbered, as a tensor's name may be anything."""
    main = graph.main
    descriptor = Descriptor(
        GRAPH_FILE,
        main.inputs,
        tuple(f"input-{index}.npy" for index in range(len(main.inputs))),
        main.outputs,
        tuple(f"result-{index}.npy" for index in range(len(main.outputs))),
        DESCRIPTOR_VERSION,
    )
    return Test(name, graph, descriptor, {name: values[name] for name in main.inputs})
