"""The built-in graph tests, and the data that they get."""

import hashlib
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.generator.profiles import planned
from tosavec.generator import select_cases
from tosavec.generator.bulk import with_data
from tosavec.generator.graphs.names import operators_of
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.spec import DEFAULT_SPEC
from tosavec.verify import grade

pytestmark = pytest.mark.xdist_group("graphs")


@cache
def tier(name):
    return select_cases(tier=name, kind="graph")


@cache
def sample():
    return [case.load() for case in tier("standard")[::37]]


def named(name, **keys):
    (case,) = select_cases(k=name, tier="thorough", **keys)
    return case


def files_of(test):
    inputs = b"".join(values.tobytes() for values in test.inputs.values())
    return to_json(test.descriptor) + to_json(test.recipe) + encode_graph(test.graph) + inputs


def test_each_tier_contains_the_one_before_and_keeps_its_limit():
    smoke, standard, thorough = (
        {case.name.lower() for case in tier(name)} for name in ("smoke", "standard", "thorough")
    )
    assert smoke < standard < thorough
    assert 24 <= len(smoke) <= 72
    assert len(standard) <= 4000
    assert len(thorough) == len(tier("thorough"))
    assert np.mean([len(files_of(test)) for test in sample()]) * len(standard) < 50e6


def test_the_reference_passes_and_no_spoiled_output_does():
    for test in sample():
        outputs = compute(test)
        assert len(test.graph.operations) >= 2
        assert grade(test, outputs).passed, test.name
        first = outputs[0]
        negated = ~first if first.dtype == bool else -first
        for spoiled in (np.zeros_like(first), negated, np.roll(first, 1)):
            verdict = grade(test, [spoiled, *outputs[1:]])
            assert not verdict.passed, test.name
            assert not verdict.undecided, test.name


def test_the_bytes_are_the_same_on_every_platform_and_numpy():
    """A new digest is right only where the profiles changed: a released recipe never does."""
    digest = hashlib.sha256(b"".join(map(files_of, sample())))
    assert digest.hexdigest()[:16] == "7bfbacccc9ea745d"


def test_a_lazy_test_gets_the_data_of_the_eager_one():
    for case in tier("standard")[::293]:
        assert files_of(with_data(case.lazy())) == files_of(case.load())


def test_a_stored_suite_passes_the_check_against_its_recipes(tmp_path):
    selection = ("-k", "graph_conv2d_add_i8_*", "-k", "graph_random_2?_i8_*", "-j", 1)
    tosavec("generate", tmp_path, *selection)
    assert " error" not in tosavec("run", tmp_path, "-j", 1)


def test_the_seed_changes_the_data_and_not_the_graph():
    (name,) = (case.name for case in tier("standard") if case.name.endswith("_int0"))
    first, second = (named(name, seed=seed).load() for seed in (0, 1))
    assert first.graph.main.nodes == second.graph.main.nodes
    assert (first.inputs["input-0"] != second.inputs["input-0"]).any()


def test_each_operator_reads_each_other_that_gives_a_type_and_rank_for_it():
    pairs = {case.some_operators for case in tier("thorough") if case.group == "pair"}
    floats = ("EXP", "CONV2D", "MAX_POOL2D", "TRANSPOSE", "CAST", "REDUCE_SUM")
    assert pairs >= set(product(floats, repeat=2))
    assert {producer for producer, _ in pairs} == {reader for _, reader in pairs}
    assert {producer for producer, _ in pairs} == set(operators_of(DEFAULT_SPEC))
    assert ("CONV3D", "CONV2D") not in pairs  # ranks 5 and 4
    assert ("EXP", "TABLE") not in pairs


def test_random_graphs_have_their_sizes_fan_out_shared_constants_and_several_outputs():
    cases = [case for case in tier("standard") if case.group == "random"][::6]
    shared, outputs = set(), set()
    for case in cases:
        nodes = case.graph.operations
        assert len(nodes) == int(case.name.split("_")[2])
        read = [name for node in nodes for name in set(node.inputs)]
        shared |= {name.partition("-")[0] for name in read if read.count(name) > 1}
        outputs.add(len(case.graph.main.outputs))
    assert shared == {"input", "const", "result"}
    assert max(outputs) > 3


@pytest.mark.parametrize("form", ["plain", "plain_inner"])
def test_the_lowest_integer_reaches_a_double_negation(form):
    test = named(f"graph_negate_twice_i8_{form}").load()
    (got,) = compute(test)
    assert (test.inputs["input-0"] == -128).any()
    assert got.min() == -127


def test_an_inner_sum_is_repaired_where_it_would_overflow_and_nowhere_else(tmp_path):
    lines = ["add(add(input(), input()), input())"]
    profile = {"patterns": {"sum": {"types": ["int32"], "graph": lines}}}
    test = planned(tmp_path, profile).cases[0].load()
    a, b, c = (values.astype(np.int64) for values in test.inputs.values())
    for total in (a + b, a + b + c):
        assert total.min() >= -(2**31)
        assert 2**30 < total.max() < 2**31


def test_a_graph_that_needs_both_profiles_is_selected_only_with_both():
    name = "graph_cast_twice_f32_int32_int8_inner"

    def selected(**keys):
        return name in {case.name for case in select_cases(k="graph_cast_twice_*", **keys)}

    assert selected(profile="tosa-pro-fp,tosa-pro-int")
    assert not selected(profile="tosa-pro-fp", extension="all")
    assert not selected(profile="tosa-pro-int")


def test_op_selects_the_graphs_that_hold_no_other_operator():
    cases = select_cases(op="negate,abs", kind="graph", tier="thorough")
    assert {case.facts.operators for case in cases} == {
        ("ABS",),
        ("NEGATE",),
        ("ABS", "NEGATE"),
        ("NEGATE", "ABS"),
    }


def test_a_graph_has_no_type_that_was_ruled_out_before_it_was_made():
    cases = [case for case in tier("thorough")[::83] if case.possible_types()]
    assert sum(len(case.possible_types()) == 1 for case in cases) > 20
    for case in cases:
        assert set(case.facts.dtypes) <= set(case.possible_types()), case.name


def test_what_a_test_needs_is_foreseen_rightly():
    cases = [case for case in tier("thorough")[::83] if case.foresee()]
    assert len(cases) > 100
    for case in cases:
        assert case.foresee() == case.make().support, case.name
