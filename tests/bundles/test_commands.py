"""Bundles on the command line: stored, reported, expected, shrunk and audited."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.bundles.bundles import THREE_CALLS, ops_info
from tests.cli.commands import files, tosavec
from tests.runner.test_expectations import run_of
from tosavec.runner.expectations import update
from tosavec.verify import load_test

SECOND_CALL = "result-1: int32[6] = INTDIV(input-2, input-3)"


@pytest.fixture(autouse=True)
def _beside_the_backends(monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)


@pytest.fixture
def suite(tmp_path):
    """One bundle of INTDIV, whose calls have 5, 6 and 7 elements."""
    mine = ops_info(tmp_path, intdiv=THREE_CALLS)
    tosavec("generate", tmp_path / "suite", "--ops-info", mine, "-j", 1)
    return tmp_path / "suite"


def folder_of(suite):
    return next(suite.rglob("desc.json")).parent


def wrong_from(size):
    return "--backend", "faulty:WrongFrom", "--backend-option", f"size={size}"


def test_a_lazy_suite_becomes_the_eager_one(tmp_path):
    gathers = {"target_dtype": ["int8"], "combine": "each", "random_const_inputs": True}
    flags = "--ops-info", ops_info(tmp_path, intdiv=THREE_CALLS, gather=gathers), "-j", 1
    tosavec("generate", tmp_path / "eager", *flags)
    tosavec("generate", tmp_path / "lazy", "--lazy", *flags)
    tosavec("materialize", tmp_path / "lazy", "-j", 1)
    assert files(tmp_path / "lazy") == files(tmp_path / "eager")


def test_show_numbers_the_calls(suite):
    shown = tosavec("show", suite)
    assert "positive INTDIV test of 3 unconnected calls" in shown
    assert "call 2 of 3, with the data recipe random\ngraph main(input-2, input-3)" in shown


def test_a_failure_spells_out_one_call_and_numbers_the_other_wrong_ones(suite, tmp_path):
    reports = {flag: tmp_path / f"report.{flag}" for flag in ("json", "html", "junit")}
    flags = [f"--{flag}={path}" for flag, path in reports.items()]
    printed = tosavec("run", suite, *wrong_from(6), "-j", 1, *flags, code=1)
    for text in (printed, *(path.read_text() for path in reports.values())):
        assert "call 2 of 3, with the data recipe random; also wrong: 3" in text
        assert SECOND_CALL in text
        assert "result-2" not in text


def test_a_failure_gives_the_shape_of_a_constant_and_the_value_of_a_parameter(tmp_path):
    arguments = {"w": [20], "a_zp": [3], "b_zp": [0]}
    item = {"target_dtype": ["int8"], "target_shape": [[1, 2, 4], [1, 3, 4]], "data": ["random"]}
    mine = ops_info(tmp_path, matmul=item | {"arguments": arguments, "constants": ["rest"]})
    printed = tosavec("run", "--ops-info", mine, *wrong_from(60), "-j", 1, code=1)
    assert "input input-1: int8[1, 3, 4]\n    const const-3: int8[1, 4, 20]\n" in printed
    assert "MATMUL(input-1, const-3, A_zp=[3], B_zp=[0])" in printed


def test_verify_finds_one_wrong_output_file(suite):
    folder = folder_of(suite)
    test = load_test(folder)
    operands = list(test.inputs.values())
    for number, (a, b) in enumerate(zip(operands[::2], operands[1::2], strict=True)):
        np.save(folder / f"result-{number}.npy", np.trunc(a / b).astype(np.int32))
    tosavec("verify", suite, "-j", 1)
    np.save(folder / "result-2.npy", np.load(folder / "result-2.npy") - 1)
    printed = tosavec("verify", suite, "-j", 1, code=1)
    assert "call 3 of 3, with the data recipe random; the others are right" in printed


def test_with_dynamic_shapes_a_failure_gives_the_sizes_of_its_call(suite):
    printed = tosavec("run", suite, *wrong_from(7), "--dynamic-shapes", "-j", 1, code=1)
    assert "size 1: [4], [4]\n  size 2: [7], [7]\n  size 3: [1], [1]\n  call 3 of 3" in printed


def test_an_overwritten_input_of_a_later_call_is_an_error(suite):
    np.save(folder_of(suite) / "input-5.npy", np.ones(7, np.int32))
    printed = tosavec("run", suite, "--backend", "builtin", "-j", 1, code=1)
    assert "input-5.npy no longer holds the data of recipe.json" in printed


def test_an_edited_tolerance_of_a_later_call_is_marked(tmp_path):
    mine = ops_info(tmp_path, add=THREE_CALLS | {"target_dtype": ["fp32"]})
    tosavec("generate", tmp_path / "suite", "--ops-info", mine, "-j", 1)
    path = folder_of(tmp_path / "suite") / "desc.json"
    descriptor = json.loads(path.read_text())
    descriptor["meta"]["compliance"]["tensors"]["result-2"]["ulp_info"]["ulp"] = 100
    path.write_text(json.dumps(descriptor))
    assert "edited" in tosavec("show", path.parent)


def test_expectations_gather_bundles_by_type_and_not_by_their_number_of_calls():
    failing = "add_f16_3calls_0a1b2c", "add_f16_5calls_3d4e5f", "sub_i32_4calls_f12345"
    statuses = dict.fromkeys([*failing, "sub_f32_4calls_f12345"], "fail")
    statuses |= dict.fromkeys(["add_i32_7calls_aaaaaa", "sub_f16_2calls_cccccc"], "pass")
    (entry,) = update(None, run_of(statuses)).expectations
    assert set(entry.tests) == {"add_f16_*", "sub_f32_4calls_f12345", "sub_i32_4calls_f12345"}


def shrunk(suite, *backend):
    printed = tosavec("shrink", suite, *backend, "--out", suite.parent / "bug")
    return load_test(suite.parent / "bug"), printed


def test_shrink_keeps_only_the_wrong_call(suite):
    test, printed = shrunk(suite, *wrong_from(7))
    assert (test.op, [tensor.shape for tensor in test.outputs]) == ("INTDIV", [(7,)])
    assert "As an ops_info entry" in printed


def test_shrink_finds_the_call_that_is_refused(suite):
    test, _ = shrunk(suite, "--backend", "faulty:RejectsSix")
    assert [tensor.shape for tensor in test.outputs] == [(6,)]


def test_shrink_keeps_two_calls_that_are_wrong_only_together(suite):
    test, _ = shrunk(suite, "--backend", "faulty:WrongInCompany")
    assert [call.op for call in test.graph.operations] == ["INTDIV", "INTDIV"]


def test_the_audit_credits_a_bundle_with_what_its_last_call_catches(tmp_path):
    """Rounding down is right for the positive quotients of the first call's data."""
    item = THREE_CALLS | {"target_shape": [[40]], "data": ["ones", "random"]}
    report = tmp_path / "audit.json"
    flags = "--fault", "intdiv_floors", "--json", report, "-j", 1
    tosavec(
        "audit", "--ops-info", ops_info(tmp_path, intdiv=item), "--op", "intdiv", *flags, code=1
    )
    (fault,) = json.loads(report.read_text())["faults"]
    assert fault["rows"][0]["caught_by"].startswith("intdiv_i32_2calls_")


def test_coverage_counts_the_recipe_of_each_call(tmp_path):
    item = THREE_CALLS | {"target_shape": [[40]], "data": ["random", "ties"]}
    report = tmp_path / "coverage.json"
    mine = ops_info(tmp_path, intdiv=item)
    tosavec("coverage", "--ops-info", mine, "--op", "intdiv", "--json", report)
    (row,) = json.loads(report.read_text())["operators"][0]["rows"]
    assert {name for name, count in row["recipes"].items() if count} == {"random", "ties"}
