"""The endless stream of `fuzz`."""

import json
import pickle
import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.generator import random_cases
from tosavec.generator.bulk import subject_of, with_data
from tosavec.generator.cases.factors import argument_names
from tosavec.generator.cases.origin import rows_of
from tosavec.generator.draw import Draw
from tosavec.generator.fuzz.domains import Domain, domains_of
from tosavec.generator.profiles.arguments import argument
from tosavec.operators import OPERATORS
from tosavec.schemas.errors import BadInput
from tosavec.verify.variants import VARIANTS
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS

TESTED = [operator for operator in OPERATORS.values() if operator.family]
LIMITS = Path(__file__).parents[2] / "examples" / "limits.json"


def first(count, **selection):
    return list(islice(random_cases(**selection), count))


def calls(count, **selection):
    return [subject_of(case.lazy()) for case in first(count, kind="operator", **selection)]


def contents(test):
    tensors = test.graph.main.tensors.values()
    arrays = [*test.inputs.values(), *(t.data for t in tensors if t.data is not None)]
    return [array.tobytes() for array in arrays]


def assert_fair(cases):
    found = Findings()
    for case in cases:
        examine(case.load(), Chosen((), (), [*VARIANTS, *SEQUENCE_VARIANTS]), found)
    assert not found.unfair
    assert not found.undecided


@pytest.mark.parametrize("operator", TESTED, ids=lambda operator: operator.name)
def test_the_reference_and_the_legal_variants_pass(operator):
    cases = first(12, op=operator.name)
    assert {case.op for case in cases} == {operator.name}
    assert_fair(cases)


def test_they_pass_random_graphs_too():
    cases = first(20, kind="graph")
    assert all(len(case.graph.operations) > 1 for case in cases)
    assert_fair(cases)


def test_a_case_depends_on_nothing_but_its_seed_and_index():
    ordered = first(40, seed=3)
    backwards = [pickle.loads(pickle.dumps(case)) for case in reversed(ordered)]
    tests = [case.load() for case in backwards][::-1]
    assert [test.name for test in tests] == [case.name for case in ordered]
    assert list(map(contents, tests)) == [contents(case.load()) for case in ordered]
    others = {case.name.partition("_seed")[0] for case in first(40, seed=4)}
    assert not others & {case.name.partition("_seed")[0] for case in ordered}


def test_a_lazy_case_has_the_same_data():
    for case in first(30):
        assert contents(with_data(case.lazy())) == contents(case.load())


def test_shards_deal_out_one_stream():
    assert [case.name for case in first(3, shard="2/3")] == [case.name for case in first(9)][1::3]


def test_every_row_of_types_comes_up():
    pairs = {(call.dtype, call.output.dtype) for call in calls(400, op="cast")}
    assert len(pairs) == len(OPERATORS["CAST"].rows)


def test_a_profile_alone_means_no_extension():
    facts = [case.facts for case in first(200, profile="tosa-pro-int")]
    assert all("tosa-pro-int" in one.profiles and not one.extensions for one in facts)
    assert {one.kind for one in facts} == {"operator", "graph"}


def test_types_and_names_select():
    cases = first(30, dtype="fp16", k="*_const*", op="add,cast,mul")
    assert all("fp16" in case.facts.dtypes and "_const" in case.name for case in cases)


def test_graphs_keep_to_the_named_operators():
    cases = first(10, kind="graph", op="add,negate")
    assert {op for case in cases for op in case.facts.operators} == {"ADD", "NEGATE"}


def test_only_level_none_passes_rank_6():
    assert max(call.output.rank for call in calls(100, op="abs")) == 6
    assert max(call.output.rank for call in calls(100, op="abs", level="none")) > 6


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        ({"op": "clz", "dtype": "fp32"}, "no test matches --op CLZ --dtype fp32"),
        ({"test_type": "negative"}, "all legal"),
        ({"tier": "smoke"}, "no tier"),
    ],
)
def test_a_selection_without_cases_is_refused_at_once(selection, cause):
    with pytest.raises(BadInput, match=cause):
        random_cases(**selection)


def test_layers_of_networks_are_common():
    def is_stem(call):
        is_3x3_by_2 = call.kernel == (3, 3) and call.attributes.stride == (2, 2)
        return is_3x3_by_2 and call["input"].shape[3] % 16 == 0

    assert sum(map(is_stem, calls(1000, op="conv2d", dtype="int8"))) >= 3


def test_every_argument_has_a_domain_of_values_that_it_takes():
    for operator in TESTED:
        for row in rows_of(operator)[:2]:
            domains = domains_of(operator, row)
            for name in argument_names(operator):
                takes, values = argument(name), domains[name].values
                for value in (values[0], values[-1]):
                    is_element = takes.form == "list" and not takes.numbers and type(value) is int
                    takes.check((value,) if is_element else value)


def test_a_domain_is_sampled_by_its_weights():
    domain, draw = Domain.of({1: 6, (8, 4): 2, 4: 2}), Draw(0)
    assert domain.values == (1, 4, 8)
    counts = Counter(domain.sample(draw) for _ in range(1000))
    assert [round(counts[value], -2) for value in domain.values] == [600, 300, 100]
    assert {domain.between(draw, 2, 8) for _ in range(50)} == {4, 8}
    assert [domain.between(draw, 5, 7), domain.between(draw, 0, 0)] == [4, 1]


def test_cases_stay_inside_the_limits_and_reach_them():
    cases = first(300, limits=LIMITS)
    assert {case.op for case in cases} >= {"CONV2D", "MAX_POOL2D", "RESCALE", "ADD"}
    for case in cases:
        tensors = [t for t in case.graph.main.tensors.values() if t.dtype != "shape"]
        assert all(t.rank <= 4 and max(t.shape, default=1) <= 4096 for t in tensors)
    convolutions = calls(300, limits=LIMITS, op="conv2d")
    assert {call["input"].shape[0] for call in convolutions} == {1}
    assert max(max(call.kernel) for call in convolutions) == 8
    assert max(max(call.attributes.stride) for call in convolutions) == 3
    assert {15, 16, 17} <= {call["input"].shape[3] for call in convolutions}
    inputs = {len(case.graph.main.inputs) for case in first(50, limits=LIMITS, op="conv2d")}
    assert inputs == {0, 1}  # the weight and the bias are constants


def test_values_that_only_the_limits_name_are_drawn(tmp_path):
    """Filtering would never find them."""
    file = tmp_path / "limits.json"
    file.write_text(json.dumps({"arguments": {"ic": [1237], "kernel": [9], "stride": [13]}}))
    for call in calls(10, limits=file, op="conv2d"):
        assert (call["input"].shape[3], call.kernel) == (1237, (9, 9))
        assert call.attributes.stride == (13, 13)


@pytest.mark.parametrize("package", ["benchmarks.fast_paths", "benchmarks.fast_paths.held_back"])
def test_the_benchmark_finds_a_guarded_fault(package):
    """In a process of its own, as its faults must not join the catalogue."""
    script = (
        "from benchmarks.fuzz import first_catches, guarded_faults, random_cases\n"
        f"faults = guarded_faults({package!r})\n"
        "assert len(faults) == 50\n"
        "own = [fault for fault in faults if 'MATMUL' in dict(fault.rows)]\n"
        "assert len(first_catches(own, random_cases(op='matmul'))) == len(own) > 0"
    )
    subprocess.run([sys.executable, "-c", script], cwd=LIMITS.parents[1], check=True)
