"""A graph test before it has data. Even its graph is made only when it is needed."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from itertools import product

from msgspec import structs

from tosavec.generator.cases.origin import fixed_values
from tosavec.generator.descriptors import descriptor_of, graph_compliance
from tosavec.generator.draw import seed_of
from tosavec.generator.graphs.proof import Choice, holding, proofs_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.graphs.values import TRIAL_RECIPE, USUAL_RECIPES
from tosavec.operators.facts import facts_of
from tosavec.operators.support import Support
from tosavec.schemas.errors import blaming
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Graph
from tosavec.schemas.selection import GRAPH, Facts
from tosavec.schemas.suite.testcase import TIER_TAG, Recipe, Test

_ROUNDS = 3
"""How often each recipe is tried, with other random values."""


def _unknown() -> None:
    return None


@frozen_object
class GraphCase:
    name: str
    group: str
    """The name of its pattern."""
    tier: str
    seed: int
    some_operators: tuple[str, ...]
    """Those that are known without making the graph."""
    make: Callable[[], Sketch]
    foresee: Callable[[], Support | None] = _unknown
    """What it needs, if that can be told without making the graph."""
    possible_types: Callable[[], Collection[DType] | None] = _unknown
    """Its data has no other type, if that can be told without making the graph."""
    stand_in: Callable[[], Sketch] | None = None
    """Makes a cheaper graph, which selections take for this one."""
    recipes: tuple[str, ...] = ()
    """To try in place of the usual ones. With seed 0, the last is known to give sharp data."""

    op = GRAPH
    broken = None

    @property
    def path(self) -> str:
        return f"graph/{self.group}/{self.name}"

    @property
    def graph(self) -> Graph:
        return self._without_data.graph

    @property
    def facts(self) -> Facts:
        if self.stand_in:
            return replace(self, make=self.stand_in, stand_in=None).facts
        return facts_of(self._without_data)

    @property
    def support(self) -> Support:
        if self.stand_in:
            return self.foresee() or self.stand_in().support
        return self.foresee() or self._sketch.support

    def load(self) -> Test:
        """With the most searching data that is legal, and that leaves the outputs sharp."""
        test, sketch = self._without_data, self._sketch
        proofs = sketch.proofs
        if self.seed or not proofs:
            with blaming(self.name):
                proofs = proofs_of(test.graph, sketch.leaves, sketch.builder.fixed, self.rounds())
        values = {name: array for proof in proofs for name, array in proof.values.items()}
        name, seed = usual = proofs[0].choice
        parts = {proof.first_result: proof.choice for proof in proofs if proof.choice != usual}
        assert test.recipe
        return replace(
            test,
            graph=holding(test.graph, sketch.leaves, values),
            inputs={name: values[name] for name in test.graph.main.inputs},
            recipe=structs.replace(test.recipe, name=name, seed=seed, parts=parts, lazy=False),
        )

    def lazy(self) -> Test:
        """The test without its bulk data."""
        recipe = self.load().recipe
        assert recipe
        return replace(self._without_data, recipe=structs.replace(recipe, lazy=True))

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def _sketch(self) -> Sketch:
        with blaming(self.name):
            return self.make()

    @cached_property
    def _without_data(self) -> Test:
        sketch = self._sketch
        graph = sketch.graph()
        tags = [TIER_TAG + self.tier]
        descriptor = descriptor_of(graph, GRAPH, sketch.support, tags, graph_compliance(graph))
        fixed = fixed_values(sketch.builder.fixed)
        recipe = Recipe(TRIAL_RECIPE, 0, fixed=fixed, leaves=sketch.leaves, lazy=True)
        return Test(self.name, graph, descriptor, {}, recipe)

    def rounds(self) -> list[list[Choice]]:
        """Where a seed finds no data, the default one stands in: it is known to find some."""
        names, trial = (
            (self.recipes, self.recipes[-1]) if self.recipes else (USUAL_RECIPES, TRIAL_RECIPE)
        )
        turns = product(dict.fromkeys([self.seed, 0]), range(_ROUNDS))
        seeds = [seed_of(seed, self.name, turn) for seed, turn in turns]
        return [*([(name, seed) for name in names] for seed in seeds), [(trial, 0)]]
