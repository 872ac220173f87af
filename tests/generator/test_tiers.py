"""The built-in suite."""

import hashlib
from functools import cache

import pytest

from tosavec.generator import iter_tests, select_cases
from tosavec.generator.negative import error_rules
from tosavec.operators import OPERATORS, IllegalGraph
from tosavec.operators.execution.evaluator import bind, evaluate
from tosavec.operators.record import OperatorKind
from tosavec.operators.rules import type_row
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.jsonfile import to_json

pytestmark = pytest.mark.xdist_group("tiers")
WINDOWED = "CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D AVG_POOL2D MAX_POOL2D"


@cache
def tier(name):
    return select_cases(tier=name, kind="operator")


def test_each_tier_contains_the_one_before_and_keeps_its_limit():
    smoke, standard, thorough = (
        {c.name for c in tier(t)} for t in ("smoke", "standard", "thorough")
    )
    assert smoke < standard < thorough
    assert len(smoke) <= 800
    assert len(standard) <= 8000


def test_the_standard_tier_is_within_300_mb():
    def size(case):
        results = {name for node in case.graph.main.nodes[-1:] for name in node.outputs}
        tensors = [
            t
            for t in case.graph.main.tensors.values()
            if t.name not in results or case.op == "CONST"
        ]
        return 2500 + sum(tensor.size * tensor.dtype.storage.itemsize for tensor in tensors)

    assert sum(map(size, tier("standard"))) < 300e6


def test_names_differ_in_more_than_letter_case():
    names = [case.name.lower() for case in tier("thorough")]
    assert len(set(names)) == len(names)


def test_each_negative_test_breaks_the_rule_of_its_name_and_every_rule_has_one():
    tested = set()
    for case in tier("standard"):
        if case.broken:
            test = case.load()
            with pytest.raises(IllegalGraph) as refusal:
                evaluate(test.graph, test.inputs)
            assert f"_ERRORIF_{refusal.value.rule}_" in case.name
            tested.add((case.op, refusal.value.rule))
    assert tested == {(op.name, rule.name) for op in OPERATORS.values() for rule in error_rules(op)}


def test_some_tests_reach_each_limit_of_level_8k():
    graphs = [case.graph for case in tier("standard") if not case.broken]
    nodes = [graph.main.nodes[-1] for graph in graphs]
    assert max(max(node.attributes.stride, default=0) for node in nodes) == 8192
    assert max(max(node.attributes.kernel, default=0) for node in nodes) == 8192
    assert max(max(node.attributes.pad, default=0) for node in nodes) == 8192
    assert max(len(node.inputs) for node in nodes if node.op == "CONCAT") == 64
    nested = [graph for graph in graphs if not any(t.variable for t in graph.main.tensors.values())]
    assert max(len(graph.blocks) for graph in nested) == 1 + 2 * 6
    assert {t.rank for graph in graphs for t in graph.main.tensors.values()} == set(range(7))


def calls_of(ops):
    cases = [case for case in tier("standard") if case.op in ops.split() and not case.broken]
    return [bind(case.graph, case.graph.main.nodes[-1]) for case in cases]


def test_every_row_of_a_windowed_operator_has_a_strided_output_of_several_tiles():
    rows = {
        type_row(call)
        for call in calls_of(WINDOWED)
        if min(call.attributes.stride) > 1 and min(call.output.shape[-3:-1]) > 16
    }
    assert rows == {row for op in WINDOWED.split() for row in OPERATORS[op].rows}


@pytest.mark.parametrize("dtype", ["int8", "fp16"])
@pytest.mark.parametrize("op", [*WINDOWED.split(), "MATMUL"])
def test_each_output_axis_of_a_heavy_operator_passes_a_dispatch_limit(op, dtype):
    shapes = [call.output.shape for call in calls_of(op) if call.dtype == dtype]
    assert min(map(max, zip(*shapes, strict=True))) > 4 * 65535


def test_every_operator_that_can_be_folded_is_given_a_splat_and_no_input():
    folded = set()
    for case in tier("standard"):
        if "splat" in case.name or "flat" in case.name:
            main = case.load().graph.main
            data = main.tensors[main.nodes[-1].inputs[0]].data
            if not main.inputs and len({value.tobytes() for value in data.ravel()}) == 1:
                folded.add(case.op)
    plain = {name for name, op in OPERATORS.items() if op.kind is OperatorKind.PLAIN}
    assert plain - folded == set()


def test_the_seed_changes_the_data_and_not_the_names():
    (first,), (second,) = (
        iter_tests(op="exp", dtype="fp32", tier="smoke", test_type="positive", seed=seed)
        for seed in (0, 1)
    )
    assert first.name == second.name
    assert (first.inputs["input-0"] != second.inputs["input-0"]).any()


def test_the_bytes_are_the_same_on_every_platform_and_numpy():
    """A new digest is right only where the profiles changed: a released recipe never does."""
    digest = hashlib.sha256()
    for case in tier("standard")[::7]:
        test = case.load()
        digest.update(to_json(test.descriptor) + to_json(test.recipe) + encode_graph(test.graph))
        for values in test.inputs.values():
            digest.update(values.tobytes())
    assert digest.hexdigest()[:16] == "d8bf05de527703e7"
