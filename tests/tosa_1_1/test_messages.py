"""What a user is told who names a type, a test or a size that the draft does not have."""

import json

import pytest

from tests.cli.commands import tosavec
from tests.tosa_1_1.draft import VERSION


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
