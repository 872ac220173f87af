"""Patterns with random changes, and tests that hold several unconnected parts."""

import pickle
from dataclasses import replace

import pytest

from tests.generator.profiles import names, planned, refusal
from tosavec.audit.rewrites import REWRITES
from tosavec.generator.bulk import with_data
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.parts import parts_of
from tosavec.operators.facts import facts_of
from tosavec.runner.backends.builtin import compute
from tosavec.runner.outcomes import graded
from tosavec.schemas.graph.file import encode_graph
from tosavec.verify import grade

CONV2D = "conv2d(input([1, 4, 4, 2]), const([2, 1, 1, 2]), const([2]))"


def pattern(*lines, types=("fp32",), **keys):
    return {"patterns": {"p": {"types": list(types), "graph": list(lines), **keys}}}


def first_crossed(plan):
    return next(case for case in plan.cases if case.name.endswith("_crossed0"))


def catches(case, rewrite):
    test = case.load()
    outputs = REWRITES[rewrite].outputs(test)
    return outputs is not None and not grade(test, outputs).passed


@pytest.mark.parametrize(
    ("line", "rewrite"),
    [
        ("clamp(clamp(input(), min_val=0), min_val=0, max_val=6)", "fused_relu_resets_the_minimum"),
        ("add(input(), negate(input()))", "difference_follows_operand_order"),
        ("maximum(x, mul(x, 0.25))", "leaky_relu_takes_the_first_slope"),
        ("maximum(x, mul(x, 0.25))", "maximum_of_two_tensors_becomes_leaky_relu"),
        (f"add({CONV2D}, const([1, 1, 1, 2]))", "shared_bias_shifted_in_place"),
    ],
)
def test_crossing_catches_a_rewrite_that_the_written_pattern_misses(tmp_path, line, rewrite):
    written, *crossed = planned(tmp_path, pattern("x = input()", line, crossed={"fp32": 96})).cases
    assert not catches(written, rewrite)
    assert any(catches(case, rewrite) for case in crossed)


def test_forms_are_packed_by_sixteen_and_need_no_more_than_the_pattern(tmp_path):
    line = "clamp(rescale(input(), to=int8, multiplier=2**30, shift=31), min_val=-9)"
    cases = planned(tmp_path, pattern(line, types=["int8"], crossed={"int8": 20})).cases[1:]
    assert [case.name for case in cases] == ["graph_p_i8_crossed0", "graph_p_i8_crossed1"]
    for case, forms in zip(cases, (16, 4), strict=True):
        test = case.load()
        assert forms <= len(parts_of(calls_of(test.graph))) <= 2 * forms
        assert grade(test, compute(test)).passed
        assert facts_of(test).extensions == ()
        assert set(facts_of(test).operators) <= set(case.some_operators)


def test_a_crossed_type_has_its_other_forms_in_the_crossed_test(tmp_path):
    keys = {"thorough_types": ["fp16"], "crossed": {"fp32": 0, "fp16": 0}}
    profile = pattern("add(abs(input()), 1)", **keys) | {"in_company": True}
    assert names(tmp_path, profile) == [
        "graph_p_f16_crossed0",
        "graph_p_f32_crossed0",
        "graph_p_f32_inner",
    ]
    parts = parts_of(calls_of(planned(tmp_path, profile).cases[0].graph))
    assert [[call.operator.name for call in part] for part in parts] == [
        ["REVERSE", "ABS", "ADD", "REVERSE"],
        ["ABS", "ADD", "REVERSE"],
        ["ABS", "ADD"],
        ["REVERSE", "ABS", "ADD", "REVERSE"],
    ]


def test_each_arrangement_gets_forms_that_share_its_values_and_constants(tmp_path):
    variants = {name: {"let": {"f": name}} for name in ("abs", "negate")}
    variants["again"] = variants["abs"]
    line = "mul(f(floor(input([4, 9]))), const([1, 9]))"
    profile = pattern(line, variants=variants, crossed={"fp32": 0})
    graph = first_crossed(planned(tmp_path, profile)).graph
    exposed = parts_of(calls_of(graph))
    assert [part[1].operator.name for part in exposed] == ["ABS", "NEGATE"]
    assert len(graph.main.outputs) == 6

    graph = first_crossed(planned(tmp_path, profile | {"in_company": True})).graph
    *_, first_read, second_read, beside = parts_of(calls_of(graph))
    assert first_read[-1].inputs[0] == first_read[0].output
    assert second_read[-1].inputs[0] == second_read[1].output
    mirrored, alone = (call for call in beside if call.operator.name == "MUL")
    assert mirrored.inputs[0] == alone.inputs[1]
    assert alone.inputs[0].name in graph.main.inputs


def test_the_seed_changes_only_the_data_and_the_recipe_gives_that_again(tmp_path):
    case = planned(tmp_path, pattern("log(add(input(), 2))", crossed={"fp32": 16})).cases[1]
    tests = []
    for seeded in (case, replace(case, seed=1)):
        test, again = seeded.load(), with_data(seeded.lazy())
        assert encode_graph(again.graph) == encode_graph(test.graph)
        assert repr(again.inputs) == repr(test.inputs)
        tests.append(test)
    assert tests[0].graph.main.nodes == tests[1].graph.main.nodes
    assert repr(tests[0].inputs) != repr(tests[1].inputs)


def test_a_case_that_has_been_made_can_still_go_to_a_worker(tmp_path):
    case = first_crossed(planned(tmp_path, pattern("exp(abs(input()))", crossed={"fp32": 2})))
    graph = encode_graph(case.load().graph)
    assert encode_graph(pickle.loads(pickle.dumps(case)).load().graph) == graph


def test_a_part_that_needs_tame_data_leaves_the_others_their_hard_values(tmp_path):
    lines = "abs(negate(input()))", "rescale(abs(input()), to=int8, multiplier=2**30, shift=10)"
    test = planned(tmp_path, pattern(*lines, types=["int32"])).cases[0].load()
    hard, tame = test.inputs.values()
    assert hard.max() == 2**31 - 1
    assert abs(tame).max() < 2**10


def test_a_failure_is_reported_with_its_own_part_only(tmp_path):
    profile = pattern("abs(floor(input()))", "sub(0, ceil(input()))", "exp(negate(input()))")
    (case,) = planned(tmp_path, profile).cases
    test = case.load()
    result = graded(case, test, REWRITES["zero_minus_x_is_x"].outputs(test))
    assert list(result.operators) == ["CEIL", "SUB"]
    assert result.edges == (("CEIL", "SUB"),)
    assert result.graph[0] == "graph main(input-1: fp32[3, 5, 19]) -> result-3"
    assert len(result.graph) == 3


@pytest.mark.parametrize(
    ("line", "crossed", "message"),
    [
        ("abs(abs(input()))", {"int32": 4}, "unknown type of this pattern 'int32'"),
        ("rfft2d(abs(input([1, 4, 4])))", {"fp32": 4}, "two results cannot be crossed"),
    ],
)
def test_a_mistake_in_crossing_is_refused(tmp_path, line, crossed, message):
    assert message in refusal(tmp_path, pattern(line, crossed=crossed))
