"""The numbered random cases of a seed and a selection."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from tosavec.generator.case import Case
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.fuzz.subjects import graph_cases, graphs_in, operator_cases, operators_in
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.limits.fit import misfit
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Graph
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.selection import Facts, Selection
from tosavec.schemas.suite.testcase import Test

_ONE_GRAPH_IN = 16
"""A graph takes as long to make as several operator tests."""
_SUBJECTS = 200
"""How many operators and types are tried before a selection counts as empty."""
_NUMBER = re.compile(r"_seed(\d+)_(\d+)$")


def index_of(name: str) -> int:
    """A random test's place in its stream."""
    match = _NUMBER.search(name)
    assert match
    return int(match[2])


@dataclass(frozen=True)
class Stream:
    selection: Selection
    seed: int = 0

    def cases(self, start: int = 0) -> Iterator[RandomCase]:
        """From that index on. Raises BadInput at once if the selection has none."""
        if self.selection.tier or self.selection.test_type == "negative":
            raise BadInput("random tests are all legal, and belong to no tier")
        shard, shards = self.selection.shard or (1, 1)
        first = start + (shard - 1 - start) % shards
        self.drawn(first)
        return (RandomCase(self, index) for index in itertools.count(first, shards))

    def suffix(self, index: int) -> str:
        return f"_seed{self.seed}_{index}"

    def drawn(self, index: int) -> Case | GraphCase:
        """A draw that breaks a rule, or lies outside the selection, is made again."""
        selection, draw = self.selection, Draw(seed_of("fuzz", self.seed, index))
        operators, graphs = operators_in(selection), graphs_in(selection)
        is_graph = not operators or draw.number(1, _ONE_GRAPH_IN) == 1
        attempts: Iterator[Case | GraphCase]
        for subject in range(_SUBJECTS if operators or graphs else 0):
            if graphs and is_graph and (subject < 5 or not operators):
                attempts = graph_cases(draw.one_of(graphs), selection, draw)
            else:
                operator, rows = draw.one_of(operators)
                attempts = operator_cases(operator, draw.one_of(rows), selection, draw)
            for case in attempts:
                with suppress(BadInput):
                    case = replace(case, name=case.name + self.suffix(index))
                    if _is_usable(case, selection):
                        return case
        raise selection.nothing_selected(())


@dataclass(frozen=True)
class RandomCase:
    """It is drawn where it is first used, so that only its number travels to a worker."""

    stream: Stream
    index: int
    tier = DEFAULT_TIER

    @cached_property
    def _drawn(self) -> Case | GraphCase:
        return self.stream.drawn(self.index)

    def __reduce__(self) -> tuple[object, ...]:
        return RandomCase, (self.stream, self.index)

    @property
    def name(self) -> str:
        return self._drawn.name

    @property
    def op(self) -> str:
        return self._drawn.op

    @property
    def path(self) -> str:
        return self._drawn.path

    @property
    def graph(self) -> Graph:
        return self._drawn.graph

    @property
    def facts(self) -> Facts:
        return self._drawn.facts

    def load(self) -> Test:
        return _loaded(self._drawn)

    def lazy(self) -> Test:
        return self._drawn.lazy()

    def __repr__(self) -> str:
        return self.name


@lru_cache(maxsize=1)
def _loaded(case: Case | GraphCase) -> Test:
    """A case whose data had to be proved is about to be loaded again."""
    return case.load()


def _is_usable(case: Case | GraphCase, selection: Selection) -> bool:
    """Raises BadInput if no data suits it: a splat may break a REQUIRE, or a graph be dull."""
    # Facts take time. The type row has been selected, but an attribute may need an extension.
    is_open = isinstance(case, GraphCase) or selection.k or selection.extension is not None
    if is_open and not selection.matches(case.facts):
        return False
    if selection.limits and misfit(selection.limits, case.graph, selection.allows_dynamic):
        return False
    if isinstance(case, GraphCase) or case.recipe.fixed:
        _loaded(case)
    return True
