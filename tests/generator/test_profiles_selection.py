"""What each key of `selection` keeps."""

from collections import Counter

import pytest

from tests.generator.profiles import entry, names, planned, subject

ITEM = {
    "target_dtype": ["int8", "int16"],
    "target_shape": [[2, 3, 4], [5, 6, 7]],
    "data": ["random", "special"],
    "combine": "all",
}
"""24 tests of REVERSE: two types, two shapes, two recipes and three axes."""


def kept(folder, **criteria):
    return planned(folder, {"reverse": entry(ITEM, selection={"default": criteria})}).cases


@pytest.mark.parametrize(
    ("criteria", "count"),
    [
        ({}, 24),
        ({"maximum": 5}, 5),
        ({"maximum": 5, "all": "true"}, 24),
        ({"maximum": 1, "permutes": ["axis"]}, 3),
        ({"maximum": 2, "permutes": ["shape", "type"]}, 8),
        ({"maximum": 1, "permutes": ["axis"], "sparsity": {"axis": 2}}, 2),
        ({"maximum": 1, "full_params": ["axis"]}, 3),
        ({"maximum": 1, "params": {"axis": []}}, 3),
        ({"maximum": 1, "params": {"axis": []}, "sparsity": {"axis": 3}, "full_sparsity": True}, 1),
        ({"maximum": 1, "groups": ["s"]}, 4),
        ({"exclude_patterns": ["i16.*special"]}, 18),
        ({"exclude_patterns": ["_i1"]}, 24),
    ],
)
def test_each_key_keeps_its_count(tmp_path, criteria, count):
    assert len(kept(tmp_path, **criteria)) == count


def test_a_maximum_is_spread_over_types_and_shapes(tmp_path):
    inputs = [subject(case)[1] for case in kept(tmp_path, maximum=4)]
    assert len({(tensor.dtype, tensor.shape) for tensor in inputs}) == 4


def test_named_values_are_kept_in_arm_s_spelling_too(tmp_path):
    cases = kept(tmp_path, maximum=1, specifics={"shape": ["(5, 6, 7)"]})
    assert sum("5x6x7" in case.name for case in cases) == 12
    cases = kept(
        tmp_path, maximum=1, preselected=[{"shape": "5x6x7", "type": "i16", "axis": "axis2"}]
    )
    assert any(case.name.startswith("reverse_5x6x7_i16_axis2") for case in cases)


def test_a_maximum_bounds_all_groups_and_does_not_depend_on_the_selection(tmp_path):
    groups = {
        "many": {"generator_args": [{**ITEM, "negative_tests": "rules"}]},
        "few": {
            "tier": "smoke",
            "generator_args": [{"target_dtype": ["bool"], "target_shape": [[3]]}],
        },
    }
    profile = {"reverse": {"generation": groups, "selection": {"default": {"maximum": 7}}}}
    whole = planned(tmp_path, profile).cases
    assert len(whole) == 7
    for key, value in (("tier", "smoke"), ("dtype", "int16"), ("test_type", "positive")):
        wanted = {"tier": lambda c: c.tier == "smoke", "test_type": lambda c: not c.broken}
        is_wanted = wanted.get(key, lambda case: "int16" in case.facts.dtypes)
        assert names(tmp_path, profile, **{key: value}) == [c.name for c in whole if is_wanted(c)]


def test_num_errorifs_bounds_each_rule(tmp_path):
    profile = {
        "reverse": entry(["--target-dtype", "int8"], selection={"default": {"num_errorifs": 2}})
    }
    cases = planned(tmp_path, profile, test_type="negative").cases
    assert max(Counter(case.broken.rule for case in cases).values()) == 2
