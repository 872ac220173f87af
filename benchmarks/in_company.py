"""Lists the graph tests that an implementation gets wrong, though it gets each operator right.

Each operator of a failing test runs alone, on the operands that it has in the reference's run.
The test is also tried with plain data, as one operator's lost NaN may hide a wrong fusion.

    python benchmarks/in_company.py SUITE RESULTS.json BACKEND
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from tosavec.generator.authenticity import bulk_constants, made_again
from tosavec.generator.building.builder import graph_of
from tosavec.generator.descriptors import descriptor_of
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.values import TRIAL_RECIPE
from tosavec.operators.execution.step import Step
from tosavec.operators.facts import facts_of
from tosavec.operators.support import BOTH
from tosavec.runner.backends import BackendSpec
from tosavec.runner.run import Runner
from tosavec.runner.sources import select
from tosavec.runner.workers.executor import LocalPool
from tosavec.runner.workers.work import cores
from tosavec.schemas.jsonfile import read_record
from tosavec.schemas.results import Result, Run, Status
from tosavec.schemas.selection import Facts, Selection
from tosavec.schemas.suite.manifest import open_suite
from tosavec.verify import BadInput, Test

WRONG = (Status.FAIL, Status.ERROR)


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


def with_plain_data(test: Test) -> Iterator[Test]:
    """Nothing if that data is illegal."""
    assert test.recipe
    recipe = structs.replace(test.recipe, name=TRIAL_RECIPE)
    plain = replace(test, name=f"{test.name}_plain_data", recipe=recipe)
    with suppress(BadInput):
        yield made_again(plain, next(bulk_constants(test)))


def main(suite: Path, results: Path, backend: str) -> None:
    def run(tests: Iterable[Test]) -> Iterator[Result]:
        return Runner(BackendSpec(backend)).run_all(list(map(Loaded, tests)), LocalPool(cores()))

    wrong = {one.name for one in read_record(results, Run).tests if one.status in WRONG}
    sources = select(open_suite(suite), Selection(kind="graph"))
    tests = {source.name: source.load() for source in sources if source.name in wrong}
    plain = {one.name: one for test in tests.values() for one in with_plain_data(test)}
    tests |= {one.name: plain[one.name] for one in run(plain.values()) if one.status in WRONG}
    parts = [part for test in tests.values() for part in operators_alone(test)]
    explained = {one.name.partition(".")[0] for one in run(parts) if one.status is not Status.PASS}
    print("\n".join(sorted(tests.keys() - explained)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
