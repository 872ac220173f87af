"""The built-in tests of variables and control flow have one result, whatever the order."""

import random
from dataclasses import replace

import pytest

from tests.generator.profiles import entry, planned
from tests.graphs import arm_tool, results
from tosavec.generator import select_cases
from tosavec.operators.execution.races import racing_variable
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.graph import Graph
from tosavec.verify import grade
from tosavec.verify.oracles.oracle import oracles

VARIABLES = ["variable", "variable_write", "variable_read"]


@pytest.fixture(scope="module")
def tests():
    cases = [*select_cases(op=VARIABLES), *select_cases(op="cond_if", k="*_writes_*")]
    return [case.load() for case in cases]


def shuffled(test, rng):
    """The evaluator takes the first listed node that is ready, so this gives any legal order."""
    blocks = test.graph.blocks.values()
    mixed = (replace(b, nodes=tuple(rng.sample(b.nodes, len(b.nodes)))) for b in blocks)
    return replace(test, graph=Graph.of(*mixed))


def bytes_of(test):
    return [output.tobytes() for output in results(test)]


def test_every_order_gives_the_same_bytes(tests):
    rng = random.Random(0)
    assert len(tests) == 58
    for test in tests:
        listed = bytes_of(test)
        assert all(bytes_of(shuffled(test, rng)) == listed for _ in range(20)), test.name


def test_arm_s_model_passes_them(tests):
    arm_tool("tosa_reference_model")
    model = BackendSpec("refmodel").create()
    once = [test.first_invocation for test in tests]
    assert [test.name for test in once if not grade(test, model.run(test))] == []


@pytest.mark.parametrize(
    ("accesses", "sources"),
    [
        ("rw", ["first"]),
        ("wr", ["write"]),
        ("rrzrwr", ["first", "first", "zero", "write"]),
        ("zwrr", ["write", "write"]),
        ("rbr", ["first", "first"]),
    ],
)
def test_each_read_gives_the_write_before_it(tmp_path, accesses, sources):
    item = {"target_dtype": ["int8"], "target_shape": [[9]]}
    item["arguments"] = {"accesses": [accesses], "count": [1]}
    (case,) = planned(tmp_path, {"variable_read": entry(item)}).cases
    test = case.load()
    values = {"first": test.graph.main.tensors["variable-0"].data.tobytes(), "zero": bytes(9)}
    if test.inputs:
        values["write"] = [*test.inputs.values()][-1].tobytes()
    assert not racing_variable(test.graph)
    for seed in range(20):
        assert bytes_of(shuffled(test, random.Random(seed))) == [values[s] for s in sources]


def test_variables_without_control_flow_are_still_read_and_written():
    cases = select_cases(op=VARIABLES, extension="ext-variable")
    roles = {
        (case.graph.main.role(n), case.facts.dtypes)
        for case in cases
        for n in case.graph.main.nodes
    }
    assert len([role for role, _ in roles if role.startswith("VARIABLE")]) == 2 * 3


def test_a_wrong_result_of_theirs_is_never_in_doubt():
    cases = select_cases(op=[*VARIABLES, "cond_if", "while_loop"], test_type="positive")
    for test in (case.load() for case in cases):
        assert not racing_variable(test.graph), test.name
        assert not any(oracle.bluntness() for oracle in oracles(test)), test.name
