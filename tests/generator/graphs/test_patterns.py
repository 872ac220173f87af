"""Graph tests that users write."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.generator.profiles import names, planned, refusal
from tosavec.generator import select_cases
from tosavec.generator.graphs.text import pattern_of
from tosavec.runner.backends.builtin import compute
from tosavec.verify import grade

MANUAL = Path(__file__).parents[3].joinpath("docs", "graphs.md").read_text()
EXAMPLES = re.findall(r"```json\n(.*?)```(?:\s*```console\n.*?\n(.*?)```)?", MANUAL, re.DOTALL)


def pattern(*lines, types=("int32",), **keys):
    return {"patterns": {"p": {"types": list(types), "graph": list(lines), **keys}}}


def operators(case):
    return [node.op for node in case.graph.operations]


@pytest.mark.parametrize("index", range(3))
def test_an_example_of_the_manual_lists_what_it_shows_and_runs(tmp_path, index):
    profile, listed = EXAMPLES[index]
    (tmp_path / "mine.json").write_text(profile)
    assert listed in tosavec("list", "--ops-info", tmp_path / "mine.json")
    assert " pass\n" in tosavec("run", "--ops-info", tmp_path / "mine.json", "-j", 1)


def test_a_literal_graph_has_its_values(tmp_path):
    profile = pattern("x = input(value=[7, -7, 1])", "sub(intdiv(x, 2), mul(x, [1, 2, 3]))")
    test = planned(tmp_path, profile).cases[0].load()
    assert compute(test)[0].tolist() == [3 - 7, -3 + 14, 0 - 3]


def test_a_leaf_with_no_shape_is_the_default_where_the_other_broadcasts_to_that(tmp_path):
    profile = pattern("abs(add(input(), const([1, 1, 19])))", "abs(add(input(), const([2, 3])))")
    test = planned(tmp_path, profile).cases[0].load()
    assert [values.shape for values in test.inputs.values()] == [(3, 5, 19), (2, 3)]


def test_variants_give_names_values_operators_and_outputs(tmp_path):
    variants = {
        "one": {"let": {"f": "negate"}, "outputs": ["a", "b"]},
        "two": {"let": {"f": "nothing"}, "types": ["fp32"]},
    }
    lines = "a = abs(input())", "b = add(f(a), 1)"
    cases = planned(tmp_path, pattern(*lines, types=("int32", "fp32"), variants=variants)).cases
    assert {case.name: (operators(case), len(case.graph.main.outputs)) for case in cases} == {
        "graph_p_f32_one": (["ABS", "NEGATE", "ADD"], 2),
        "graph_p_f32_two": (["ABS", "ADD"], 1),
        "graph_p_i32_one": (["ABS", "NEGATE", "ADD"], 2),
    }


def test_a_named_constant_is_one_parameter_of_several_operators(tmp_path):
    lines = "s = const(value=[1])", "slice(slice(input([9]), start=s, size=[7]), start=s, size=[4])"
    test = planned(tmp_path, pattern(*lines)).cases[0].load()
    first, second = test.graph.operations
    assert first.inputs[1] == second.inputs[1]
    assert compute(test)[0].tolist() == test.inputs["input-0"][2:6].tolist()


def test_a_pattern_in_company_has_five_forms(tmp_path):
    profile = pattern("add(abs(input()), 1)", types=["fp32"]) | {"in_company": True}
    cases = {case.name[11:]: case for case in planned(tmp_path, profile, tier="thorough").cases}
    assert {form: operators(case) for form, case in cases.items()} == {
        "": ["ABS", "ADD"],
        "_inner": ["REVERSE", "ABS", "ADD", "REVERSE"],
        "_mirrored": ["REVERSE", "ABS", "ADD", "REVERSE"],
        "_shared": ["ABS", "ADD", "REVERSE"],
        "_exposed": ["ABS", "ADD"],
    }
    assert cases["_mirrored"].graph.operations[2].inputs == ("const-0", "result-1")
    assert cases["_exposed"].graph.main.outputs == ("result-1", "result-0")
    assert names(tmp_path, profile) == [f"graph_p_f32_{f}" for f in ("inner", "mirrored", "shared")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("abs(negat(input()))", "unknown operator 'negat'; did you mean negate"),
        ("abs(abs(y))", "y has no value"),
        ("abs(abs(input())", "cannot be read"),
        ("abs(input())", "two operators or more"),
        ("abs(add(input()))", "takes input1, input2, but is given 1 operands"),
        ("abs(exp(input()))", "exp: has no types with in_out_t=int32"),
        ("abs(reverse(input(), axes=0))", "did you mean axis"),
        ("abs(reverse(input(), axis=7))", "ERROR_IF AxisLargerRank"),
        ("abs(input() + 1)", "for tensors, call an operator"),
        ("abs(abs(input([0])))", "takes a shape"),
        ("abs(abs(input([2], value=[1, 2, 3])))", "do not fit the shape [2]"),
        ("abs(abs(input([2, 3], value=[[1, 2], [3, 4], [5, 6]])))", "do not fit the shape"),
        ("abs(abs(input([99999, 99999])))", "limit"),
        ("abs(intdiv(input(), 0))", "REQUIRE"),
        ("abs(mul(input(), 0))", "would also pass as zeros"),
        ("__import__('os').getcwd()", "has no meaning in a graph"),
        ("abs(add(input(), 9**9**9))", "add: "),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(tmp_path, line, message):
    said = refusal(tmp_path, pattern(line))
    assert "mine.json" in said
    assert message in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"conv2d": {"strde_y": [1]}}, "did you mean stride_y"),
        ({"conv2d": {"stride_y": [0]}}, "not 0"),
        ({"conv2d": {"stride_y": []}}, "this lists no value"),
        ({"clamp": {"min_val": [1]}}, "unknown operator of this entry 'clamp'"),
    ],
)
def test_a_mistake_in_the_arguments_to_draw_is_refused(tmp_path, arguments, message):
    profile = {"pairs": {"operators": ["conv2d", "rescale"], "arguments": arguments}}
    assert message in refusal(tmp_path, profile)


def test_a_name_that_no_line_has_is_refused(tmp_path):
    keys = {"let": {"high": 6}, "variants": {"a": {"let": {"hihg": 9}}}}
    assert "did you mean high" in refusal(tmp_path, pattern("abs(add(input(), high))", **keys))


def test_drawn_graphs_keep_to_the_arguments_and_need_no_extension_unasked(tmp_path):
    entry = {"count": 4, "types": ["int8"], "sizes": [3, 4]}
    entry |= {"operators": {"conv2d": 1, "rescale": 1}, "arguments": {"CONV2D": {"stride": [1]}}}
    cases = planned(tmp_path, {"random": {"r": entry}}).cases
    nodes = [node for case in cases for node in case.graph.operations]
    assert {node.attributes.stride for node in nodes if node.op == "CONV2D"} == {(1, 1)}
    assert {case.facts.extensions for case in cases} == {()}


def test_a_graphs_folder_is_copied_and_counts_toward_the_built_in_suite(tmp_path):
    tosavec("ops-info", "init", tmp_path / "mine")
    words = ("list", "--tier", "smoke", "--kind", "graph")
    assert tosavec(*words, "--ops-info", tmp_path / "mine") == tosavec(*words)

    def is_builtin():
        tosavec("generate", tmp_path / "out", "-k", "abs_*_i32_*", "--ops-info", tmp_path / "mine")
        return '"builtin_ops_info": true' in (tmp_path / "out" / "suite.json").read_text()

    assert is_builtin()
    (tmp_path / "mine" / "graphs" / "fusion.json").unlink()
    assert not is_builtin()


def test_the_pattern_of_a_test_gives_its_outputs_again(tmp_path):
    for case in select_cases(kind="graph")[::263]:
        test = case.load()
        again = planned(tmp_path, {"patterns": {"p": pattern_of(test)}}).cases[0].load()
        assert list(map(repr, compute(again))) == list(map(repr, compute(test))), case.name


@pytest.mark.parametrize("tiny", [2.0**-30, -(2.0**-100)])
@pytest.mark.parametrize(("there", "back"), [("add", "sub"), ("sub", "add")])
def test_the_exact_result_passes_where_even_fp64_loses_a_term(tmp_path, there, back, tiny):
    line = f"{back}({there}(input(value=[{tiny}, 3, 40]), 2**24), 2**24)"
    test = planned(tmp_path, pattern(line, types=["fp32"])).cases[0].load()
    (x,) = test.inputs.values()
    assert not grade(test, [x]).failures
    assert grade(test, [x + np.float32([2.0**-20, 0, 0])]).failures
