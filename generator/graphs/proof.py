"""Finds the most searching data that is legal and leaves the outputs sharp, part by part."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.generator.graphs.data import calls_of, fill_part, is_monotonous
from tosavec.generator.graphs.parts import cut_to, parts_of
from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.ranges import bluntness

Choice = tuple[str, int]
"""A recipe's name, and its seed."""


@dataclass(frozen=True)
class Proof:
    """The data of one of a graph's unconnected parts."""

    first_result: str
    choice: Choice
    values: Mapping[str, Array]


def proofs_of(
    graph: Graph,
    leaves: dict[str, tuple[str, ...]],
    fixed: Mapping[str, Tensor],
    rounds: Sequence[Sequence[Choice]],
) -> list[Proof]:
    """A round is tried only where those before it give no sharp data. Raises BadInput."""
    tensors = {**graph.main.tensors, **fixed}
    proofs = []
    for calls in parts_of(calls_of(graph)):
        own = {t.name: tensors[t.name] for call in calls for t in call.inputs + call.outputs}
        known = {name: tensor.data for name, tensor in own.items() if tensor.data is not None}
        proofs.append(_Part(cut_to(graph, calls), calls, known, leaves).proof(rounds))
    return proofs


def holding(graph: Graph, leaves: Iterable[str], values: Mapping[str, Array]) -> Graph:
    """The graph with the values of its drawn constants."""
    constants = {node.outputs[0] for node in graph.main.nodes if node.is_constant}
    return graph.holding({name: values[name] for name in leaves if name in constants})


@dataclass
class _Part:
    graph: Graph
    calls: Sequence[Call]
    known: Mapping[str, Array]
    leaves: dict[str, tuple[str, ...]]
    """Of the whole graph."""
    problem: str = ""

    def proof(self, rounds: Sequence[Sequence[Choice]]) -> Proof:
        if self.leaves.keys().isdisjoint(self.graph.main.tensors):
            rounds = [rounds[0][:1]]
        for choices in rounds:
            if proof := self._best_of(choices):
                return proof
        raise BadInput(f"no data makes a fair, sharp test of it: {self.problem}")

    def _best_of(self, choices: Sequence[Choice]) -> Proof | None:
        """The first whose outputs are varied too, or else the first that is sharp."""
        main, dull = self.graph.main, None
        for choice in choices:
            values = dict(self.known)
            try:
                with np.errstate(all="ignore"):
                    fill_part(self.calls, Recipe(*choice, leaves=self.leaves), values)
            except (IllegalGraph, Unpredictable) as error:
                self.problem = f"its values break a rule: {error}"
                continue
            is_dull = any(is_monotonous(main.tensors[n].dtype, values[n]) for n in main.outputs)
            if is_dull and dull:
                continue
            graph, inputs = (
                holding(self.graph, self.leaves, values),
                {n: values[n] for n in main.inputs},
            )
            # Values that are written out need not vary: they may show a crash.
            if problem := bluntness(graph, inputs, may_be_uniform=not self.leaves, results=values):
                self.problem = problem
                continue
            proof = Proof(self.calls[0].output.name, choice, values)
            if not is_dull:
                return proof
            dull = proof
        return dull
