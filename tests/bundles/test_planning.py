"""Which calls share a test, what it is called, and that each call is as it would be alone."""

import re

import pytest

from tests.bundles.bundles import THREE_CALLS, bundling, cases_of
from tests.generator.profiles import entry, names, planned
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.bundles import members_of

DRAFT = {"tosa_version": "1.1.0-draft"}


def counts(cases):
    return sorted(len(case.graph.operations) for case in cases)


def test_each_type_row_gets_one_test_that_is_named_after_it(tmp_path):
    item = THREE_CALLS | {"target_dtype": ["int32", "fp16"]}
    first, second = names(tmp_path, {"add": bundling(item)})
    assert re.fullmatch("add_f16_3calls_[0-9a-f]{6}", first)
    assert re.fullmatch("add_i32_3calls_[0-9a-f]{6}", second)


def test_a_name_ends_with_the_level_and_the_version(tmp_path):
    profile = {"add": bundling(THREE_CALLS, level="none")}
    (name,) = names(tmp_path, profile, level="none", **DRAFT)
    assert name.endswith("_levelnone_v1.1")


def test_a_bundle_has_at_most_32_calls(tmp_path):
    item = THREE_CALLS | {"target_shape": [[length] for length in range(1, 71)]}
    assert counts(cases_of(tmp_path, "add", item)) == [6, 32, 32]


def test_large_calls_do_not_share_a_test(tmp_path):
    item = THREE_CALLS | {"target_shape": [[2**14, 2**13 - less] for less in range(3)]}
    assert counts(cases_of(tmp_path, "add", item)) == [1, 1, 1]


def test_one_call_keeps_its_own_name(tmp_path):
    item = THREE_CALLS | {"target_shape": [[5]]}
    assert names(tmp_path, {"add": bundling(item)}) == ["add_5_i32_random"]


def test_negative_tests_and_control_flow_stay_alone(tmp_path):
    negative = THREE_CALLS | {"negative_tests": "rules"}
    branches = {"target_dtype": ["int32"], "combine": "each"}
    for op, item, selection in (
        ("add", negative, {"test_type": "negative"}),
        ("cond_if", branches, {}),
    ):
        alone = names(tmp_path, {op: entry(item)}, **selection)
        assert len(alone) > 1
        assert names(tmp_path, {op: bundling(item)}, **selection) == alone


def test_calls_that_need_an_extension_are_kept_apart(tmp_path):
    item = {"target_dtype": ["int8"], "target_shape": [[4], [5]], "dynamic": [False, True]}
    cases = cases_of(tmp_path, "negate", item)
    assert sorted(case.facts.extensions for case in cases) == [(), ("tosa-ext-dynamic",)]


def test_a_devices_limits_get_a_test_for_each_call(tmp_path):
    found = names(tmp_path, {"add": bundling(THREE_CALLS)}, limits=Device(max_rank=4))
    assert {"add_5_i32_random", "add_6_i32_random", "add_7_i32_random"} <= set(found)


def test_two_groups_with_the_same_calls_give_one_test_in_the_lower_tier(tmp_path):
    groups = {
        tier: {"bundle": True, "tier": tier, "generator_args": [THREE_CALLS]}
        for tier in ("standard", "smoke")
    }
    (case,) = planned(tmp_path, {"add": {"generation": groups}}).cases
    assert case.tier == "smoke"


def test_a_call_that_two_option_sets_make_is_there_once(tmp_path):
    assert counts(cases_of(tmp_path, "add", THREE_CALLS, THREE_CALLS)) == [3]


def test_thinning_counts_calls(tmp_path):
    profile = {"add": bundling(THREE_CALLS) | {"selection": {"default": {"maximum": 2}}}}
    assert counts(planned(tmp_path, profile).cases) == [2]


@pytest.mark.parametrize("criteria", [{"maximum": 17}, {"permutes": ["rank"], "maximum": 2}])
@pytest.mark.parametrize(
    "selection", [{"tier": "smoke"}, {"test_type": "positive"}, {"dtype": "fp32"}]
)
def test_a_selection_changes_no_thinned_bundle(tmp_path, criteria, selection):
    item = {"target_dtype": ["int32", "fp32"], "combine": "each", "negative_tests": "rules"}
    groups = {
        tier: {"bundle": True, "tier": tier, "generator_args": [item | {"seed": seed}]}
        for seed, tier in enumerate(("standard", "smoke"))
    }
    profile = {"add": {"generation": groups, "selection": {"default": criteria}}}
    some = names(tmp_path, profile, **selection)
    assert any("calls" in name for name in some)
    assert set(some) <= set(names(tmp_path, profile))


def test_the_name_of_a_call_leads_to_its_bundle(tmp_path):
    profile = {"add": bundling(THREE_CALLS)}
    (name,) = names(tmp_path, profile)
    with pytest.raises(BadInput, match=f"add_6_i32_random is call 2 of a bundle.* -k {name}"):
        planned(tmp_path, profile, k="add_6_*")


def contents(test):
    """All that an implementation or the grading sees of one call, but for the tensors' names."""
    (call,), tensors = test.graph.operations, test.graph.main.tensors
    operands = [
        (str(t), t.name in test.inputs, call.inputs.index(t.name), test.inputs.get(t.name, t.data))
        for t in map(tensors.get, call.inputs)
    ]
    grading = re.sub(r"result-\d+", "", repr(test.descriptor.meta.compliance))
    return call.attributes, [(*facts, data.tobytes()) for *facts, data in operands], grading


VARIED = {"combine": "cycle", "num_rand_permutations": 3, "random_const_inputs": True}
SAME_TENSOR = {"data": ["random"], "arguments": {"broadcast": ["same"]}}
SPLATS = {"data": ["random"], "target_shape": [[4]], "splat": {"input2": [1, 2]}}
ALIKE = {
    "two outputs": ("fft2d", "fp32", VARIED, {}),
    "a list": ("concat", "int8", VARIED, {}),
    "zero points": ("conv2d", "int8", VARIED | {"zero_point": 0}, {}),
    "parameters at run time": ("rescale", "int32", VARIED | {"dynamic": [True]}, {}),
    "indices": ("gather", "fp16", VARIED, {}),
    "a bound from the data": ("resize", "fp32", VARIED, {}),
    "one tensor twice": ("sub", "fp32", SAME_TENSOR, {}),
    "fixed values": ("intdiv", "int32", SPLATS, {}),
    "elements and scales": ("cast_to_block_scaled", "fp32", VARIED, DRAFT),
    "block-scaled tensors": ("reverse", "bs32_fp4e2m1", VARIED, DRAFT),
}


@pytest.mark.parametrize(("op", "dtype", "item", "selection"), ALIKE.values(), ids=ALIKE)
def test_each_call_is_the_test_that_it_would_be_alone(tmp_path, op, dtype, item, selection):
    item = item | {"target_dtype": [dtype]}
    alone = {case.name: case for case in planned(tmp_path, {op: entry(item)}, **selection).cases}
    cases = cases_of(tmp_path, op, item, **selection)
    assert sum(counts(cases)) == len(alone)
    bundle = next(case for case in cases if case.calls)
    expected = [contents(alone[name].load()) for name in bundle.calls]
    assert list(map(contents, members_of(bundle.load()))) == expected
