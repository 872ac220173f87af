"""Finds the graphs that an implementation gets wrong, though it gets each operator right.

Each wrong part of a graph test runs alone, and then each of its operators, on the operands that it
has in the reference's run. The part is also tried with plain data, as one operator's lost NaN may
hide a wrong fusion. What is left is written to OUT, for `tosavec shrink`.

    python benchmarks/in_company.py SUITE RESULTS.json BACKEND OUT
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tosavec.generator.building.builder import graph_of
from tosavec.generator.descriptors import descriptor_of, graph_compliance
from tosavec.generator.graphs.data import calls_of, fill_part
from tosavec.generator.graphs.parts import cut_to, parts_having
from tosavec.generator.graphs.proof import holding
from tosavec.generator.graphs.values import TRIAL_RECIPE
from tosavec.operators import Unpredictable
from tosavec.operators.execution.step import Step
from tosavec.operators.facts import facts_of
from tosavec.operators.support import BOTH
from tosavec.runner.backends import BackendSpec
from tosavec.runner.run import Runner
from tosavec.runner.sources import select
from tosavec.runner.workers.executor import LocalPool
from tosavec.runner.workers.work import cores
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Graph
from tosavec.schemas.jsonfile import read_record
from tosavec.schemas.results import Result, Run, Status
from tosavec.schemas.selection import GRAPH, Facts, Selection
from tosavec.schemas.suite.manifest import open_suite
from tosavec.schemas.suite.testcase import Recipe, write_test
from tosavec.verify import Test

WRONG = (Status.FAIL, Status.ERROR)
OF_A_KIND = 4


@dataclass(frozen=True)
class Loaded:
    test: Test

    @property
    def name(self) -> str:
        return self.test.name

    @property
    def path(self) -> str:
        return self.name

    @property
    def facts(self) -> Facts:
        return facts_of(self.test)

    def load(self) -> Test:
        return self.test


def operators_alone(test: Test) -> Iterator[Test]:
    values = {name: t.data for name, t in test.graph.main.tensors.items() if t.data is not None}
    values |= test.inputs
    for index, call in enumerate(calls_of(test.graph)):
        operands = tuple(values[tensor.name] for tensor in call.inputs)
        values.update(
            zip((t.name for t in call.outputs), Step(call, operands).outputs, strict=True)
        )
        constants = [at for at, tensor in enumerate(call.inputs) if tensor.data is not None]
        call = replace(call, inputs=tuple(t.holding(values[t.name]) for t in call.inputs))
        graph, fixed, _ = graph_of(call, constants)
        descriptor = descriptor_of(graph, call.operator.name, BOTH, [])
        inputs = {name: tensor.data for name, tensor in fixed.items() if tensor.data is not None}
        yield Test(f"{test.name}.{index}", graph, descriptor, inputs)


def parts_with(test: Test, wrong_outputs: Collection[str]) -> Iterator[Test]:
    """Each unconnected part that has one of them, with its own data and with plain data."""
    assert test.recipe
    plain = Recipe(TRIAL_RECIPE, 0, leaves=test.recipe.leaves)
    constants = {name: t.data for name, t in test.graph.main.tensors.items() if t.data is not None}
    for calls in parts_having(calls_of(test.graph), wrong_outputs):
        graph, name = cut_to(test.graph, calls), f"{test.name}-{calls[0].output.name}"
        values = constants | test.inputs
        yield _test_of(name, graph, values)
        values = {name: array for name, array in values.items() if name not in plain.leaves}
        with suppress(Unpredictable), np.errstate(all="ignore"):
            fill_part(calls, plain, values)
            yield _test_of(f"{name}-plain", holding(graph, plain.leaves, values), values)


def _test_of(name: str, graph: Graph, values: Mapping[str, Array]) -> Test:
    descriptor = descriptor_of(graph, GRAPH, BOTH, [], graph_compliance(graph))
    return Test(name, graph, descriptor, {name: values[name] for name in graph.main.inputs})


def wrong_parts(suite: Path, results: Path) -> Iterator[Test]:
    """A few for each sequence of operators and types. A crash may be in any part."""
    wrong = {one.name: one for one in read_record(results, Run).tests if one.status in WRONG}
    seen = Counter[object]()
    for source in select(open_suite(suite), Selection(kind="graph")):
        if source.name in wrong:
            test = source.load()
            outputs = [failure.output for failure in wrong[source.name].failures]
            for part in parts_with(test, outputs or test.graph.main.outputs):
                kind = tuple((call.operator.name, call.dtype) for call in calls_of(part.graph))
                seen[kind] += 1
                if seen[kind] <= OF_A_KIND:
                    yield part


def main(suite: Path, results: Path, backend: str, out: Path) -> None:
    def run(tests: Iterable[Test]) -> Iterator[Result]:
        return Runner(BackendSpec(backend)).run_all(list(map(Loaded, tests)), LocalPool(cores()))

    parts = {part.name: part for part in wrong_parts(suite, results)}
    parts = {one.name: parts[one.name] for one in run(parts.values()) if one.status in WRONG}
    alone = [test for part in parts.values() for test in operators_alone(part)]
    explained = {one.name.partition(".")[0] for one in run(alone) if one.status is not Status.PASS}
    for name in sorted(parts.keys() - explained):
        write_test(parts[name], out / name)
        print(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
