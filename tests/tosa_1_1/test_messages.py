"""What a user is told who names a type, a test or a size that the draft does not have."""

import json

import pytest

from tests.cli.commands import tosavec
from tests.tosa_1_1.draft import VERSION

FP4 = "bs32_fp4e2m1"


def listed(*words, code=0):
    return tosavec("list", *VERSION, *words, code=code)


def written(tmp_path, document):
    (tmp_path / "mine.json").write_text(json.dumps(document))
    return tmp_path / "mine.json"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("mxfp4", "bs32_fp4e2m1"),
        ("MXFP8", "bs32_fp8e4m3 or bs32_fp8e5m2"),
        ("mxfp6_e2m3", "bs32_fp6e2m3"),
        ("fp4", "bs32_fp4e2m1 or fp4e2m1"),
        ("fp6", "bs32_fp6e3m2 or bs32_fp6e2m3 or fp6e3m2 or fp6e2m3"),
        ("mxint8", "bs32_mxint8"),  # a type, but of bare elements
        ("fp8", "fp8e5m2 or fp8e4m3"),
    ],
)
def test_another_name_for_a_type_leads_to_ours(typed, meant):
    assert f"did you mean {meant}?" in listed("--op", "reverse", "--dtype", typed, code=2)


def test_so_it_does_in_flags_and_files(tmp_path):
    case = {"name": "mine", "dtypes": ["mxfp4"], "inputs": {"input1": [1] * 32}}
    for flag, document in (
        ("--limits", {"dtypes": ["mxfp4"]}),
        ("--ops-info", {"identity": {"cases": [case]}}),
    ):
        assert "did you mean bs32_fp4e2m1?" in listed(flag, written(tmp_path, document), code=2)
    output = listed("--op", "reverse", "--target-dtype", "mxfp4", code=2)
    assert "did you mean bs32_fp4e2m1?" in output


def test_a_mistyped_name_in_a_stored_suite_leads_to_the_near_one(tmp_path):
    words = "--op", "clz", "--dtype", "int64", "--tier", "smoke"
    (name,) = listed(*words, "--test-type", "positive").split()
    tosavec("generate", tmp_path, *VERSION, *words, "-j", 1)
    output = tosavec("run", tmp_path, "--backend", "builtin", "-k", "cl" + name[3:], code=2)
    assert f"did you mean {name}" in output
    assert "--tosa-version" not in output
    older = "--tosa-version", "1.0.2"
    output = tosavec("run", tmp_path, "--backend", "builtin", "-k", name, *older, code=2)
    assert "needs --tosa-version 1.1.0-draft" in output


def test_a_type_of_bare_elements_gets_a_note():
    words = "--op", "const", "--tier", "smoke", "--dtype"
    assert "names only the elements of: bs32_mxint8" in listed(*words, "mxint8")
    assert "note" not in listed(*words, "mxint8,bs32_mxint8")


@pytest.mark.parametrize(("asked", "made"), [(33, 64), (2, 64), (7, 32)])
def test_a_dimension_that_grows_to_whole_blocks_gets_a_note(asked, made):
    output = listed("--op", "gather", "--target-dtype", FP4, "--arguments", f"c={asked}")
    assert f"multiple of 32): c={asked} to {made} for gather" in output
    assert f"x{made}_bs32f4e2m1" in output


@pytest.mark.parametrize(("dtype", "argument"), [(FP4, "c=64"), (FP4, "k=33"), ("fp32", "c=33")])
def test_a_dimension_that_stays_gets_none(dtype, argument):
    assert "note" not in listed("--op", "gather", "--target-dtype", dtype, "--arguments", argument)


def test_a_shape_without_whole_blocks_is_told_the_multiple():
    words = "--op", "identity", "--target-shape", "2,33"
    assert "multiple of 32" in listed(*words, "--target-dtype", FP4, code=2)
    assert "multiple of 32): 2x33 for identity" in listed(*words, "--dtype", FP4, code=2)
    assert "multiple of 32): 2x33 for identity" in listed(*words)
    assert "note" not in listed(*words, "--target-dtype", "fp32")


@pytest.mark.parametrize(
    ("limits", "flags", "key"),
    [
        ({"max_dim": 16}, (), "max_dim"),
        ({"arguments": {"c": {"min": 33, "max": 63}}}, (), "arguments.c"),
        ({"arguments": {"c": [8, 48]}}, (), "arguments.c"),
        ({"max_dim": 32, "arguments": {"c": [8, 32]}}, (), None),
        ({"max_dim": 16, "dtypes": ["fp32", "int32"]}, (), None),
        ({"max_dim": 16}, ("--extension", "int64"), None),
        ({"max_dim": 16}, ("--dtype", "fp32"), None),
    ],
)
def test_a_limit_that_leaves_no_room_for_a_block_gets_a_note(tmp_path, limits, flags, key):
    words = "--op", "gather", "--tier", "smoke", "--test-type", "positive"
    output = listed(*words, *flags, "--limits", written(tmp_path, limits))
    assert f"multiple of 32): {key}" in output if key else "note" not in output


@pytest.mark.parametrize(("max_dim", "size"), [(40, 32), (100, 96)])
def test_a_long_row_keeps_the_blocks_that_fit(tmp_path, max_dim, size):
    words = "--op", "identity", "--target-dtype", FP4, "--target-shape", "2,256"
    output = listed(*words, "--limits", written(tmp_path, {"max_dim": max_dim}))
    assert output.startswith(f"identity_2x{size}_bs32f4e2m1")


@pytest.mark.parametrize(("op", "dtype"), [("add", "int64"), ("reverse", FP4)])
def test_a_device_may_have_an_older_operator_in_a_new_type_alone(tmp_path, op, dtype):
    limits = "--limits", written(tmp_path, {"ops": [op], "dtypes": [dtype]}), "--tier", "smoke"
    assert listed(*limits, "--kind", "operator").startswith(op)
    assert "only --tosa-version 1.1.0-draft tests" in tosavec("list", *limits, code=2)
