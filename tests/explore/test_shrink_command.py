import json
import shlex
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from tests.explore.shrinkable import division, first_failing, generated, values, with_77
from tests.graphs import (
    I32,
    arm_tool,
    elementwise,
)
from tests.runner.harness import COPY, files_in, identity, illegal
from tosavec.cli.main import main
from tosavec.generator import select_cases
from tosavec.schemas.suite.testcase import write_test
from tosavec.verify import load_test


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def stored(tmp_path, test):
    write_test(test, tmp_path / "test")
    return tmp_path / "test"


FAULT = "--fault", "intdiv_through_fp32"


def test_the_folder_and_the_printed_entry_fail_with_the_fault_alone(tmp_path):
    out = tmp_path / "out"
    done = command("shrink", stored(tmp_path, division()), *FAULT, "--out", out)
    assert done.exit_code == 0
    printed = json.loads(done.output[done.output.index("{") :])
    assert printed == json.loads((out / "ops_info.json").read_text())
    assert printed["intdiv"]["cases"][0]["inputs"] == {"input1": [16777217], "input2": [1]}
    for tests in ([out], ["--ops-info", out / "ops_info.json"]):
        assert command("run", *tests, "-j", 1).exit_code == 0
        assert command("run", *tests, "-j", 1, *FAULT).exit_code == 1


def test_arms_model_runs_the_folder(tmp_path):
    model, out = arm_tool("tosa_reference_model"), tmp_path / "out"
    command("shrink", stored(tmp_path, division()), *FAULT, "--out", out)
    subprocess.run([model, "--test_desc", out / "desc.json"], check=True, env={"PATH": ""})
    assert np.load(out / "result-0.npy").tolist() == [16777217]


def test_a_built_in_test_goes_by_its_name(tmp_path):
    case = first_failing(select_cases(op="intdiv"), FAULT[1])
    assert command("shrink", case.name, *FAULT, "--out", tmp_path).exit_code == 0
    assert load_test(tmp_path).outputs[0].size == 1


def test_the_commands_that_are_printed_lead_from_a_run_to_a_shrunk_test(tmp_path, monkeypatch):
    def printed(label, done):
        return shlex.split(done.output.partition(f"  {label}: tosavec ")[2].splitlines()[0])

    monkeypatch.chdir(tmp_path)
    flags = "--op", "intdiv", "--seed", 5, "--tier", "smoke", "--repeat", 2, "-j", 1
    ran = command("run", *flags, "--fault", "intdiv_floors", "--timeout", 9)
    done = command(*printed("shrink", ran))
    assert ran.output.partition("FAIL")[2].partition("again")[0].strip() in done.output
    assert printed("again", done) == ["run", "bug1", "--fault", "intdiv_floors", "--timeout", "9.0"]
    assert command(*printed("again", done)).exit_code == 1


@pytest.mark.parametrize(
    ("words", "message"), [((), "name the test"), (("--op", "abs", "-k", "*"), "name one")]
)
def test_exactly_one_test_must_be_named(tmp_path, words, message):
    done = command("shrink", *words, "--out", tmp_path)
    assert (done.exit_code, message in done.output) == (2, True)


def test_a_command_is_an_implementation(tmp_path):
    copy = "cp {dir}/input-0.npy {out}/result-0.npy"
    test = generated(tmp_path, "abs", target_dtype=["int32"], target_shape=[[50]])[0].load()
    done = command("shrink", stored(tmp_path, test), "--command", copy, "--out", tmp_path / "out")
    assert done.exit_code == 0
    (value,) = values(load_test(tmp_path / "out"))[0]
    assert -2 <= value < 0


def misbehaving(deed):
    return "--backend", "shrinking:Misbehaving", "--backend-option", f"deed={deed}"


@pytest.mark.parametrize(
    ("test", "flags", "code", "message"),
    [
        (identity(), ("--command", COPY), 2, "no failure to shrink"),
        (illegal(), (), 2, "no failure to shrink"),
        (elementwise("INTDIV", I32, [1], [0]), (), 2, "the test itself is unpredictable"),
        (illegal(), ("--backend", "shrinking:Unable"), 1, "does not support test: no such unit"),
    ],
)
def test_what_has_no_failure_to_shrink_is_explained(tmp_path, test, flags, code, message):
    done = command("shrink", stored(tmp_path, test), *flags, "--out", tmp_path / "out")
    assert done.exit_code == code
    assert message in done.output
    assert not (tmp_path / "out").exists()


def test_a_flaky_failure_is_called_so(tmp_path):
    test = stored(tmp_path, with_77())
    done = command("shrink", test, *misbehaving("once"), "--out", tmp_path / "out")
    assert done.exit_code == 1
    assert "flaky" in done.output


@pytest.mark.parametrize("name", ["desc.json", "test.tosa", "input-0.npy", "ops_info.json"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    test = stored(tmp_path, division())
    (tmp_path / name).write_text("mine")
    before = files_in(tmp_path)
    for out in (tmp_path, test):
        done = command("shrink", test, *FAULT, "--out", out)
        assert (done.exit_code, "in the way" in done.output) == (2, True)
    assert files_in(tmp_path) == before


def test_an_earlier_result_is_replaced_and_other_files_stay(tmp_path):
    out = tmp_path / "out"
    command("shrink", stored(tmp_path, division()), *FAULT, "--out", out)
    (out / "notes.txt").write_text("mine")
    command("shrink", stored(tmp_path, with_77()), *misbehaving("wrong"), "--out", out)
    assert values(load_test(out)) == [[77]]
    assert (out / "notes.txt").read_text() == "mine"
    assert not (out / "input-1.npy").exists()


def test_a_shrunk_test_stays_within_the_limits(tmp_path):
    limits = tmp_path / "limits.json"
    limits.write_text('{"constants": ["weight", "bias"], "arguments": {"ic": {"min": 2}}}')
    case = select_cases(
        op="conv2d", dtype="fp32", tier="smoke", limits=limits, test_type="positive"
    )[0]
    words = ("--fault", "fp32_multiplied_as_bf16", "--limits", limits, "--out", tmp_path / "bug")
    done = command("shrink", case.name, *words)
    assert done.exit_code == 0, done.output
    shrunk = load_test(tmp_path / "bug")
    assert [array.shape for array in shrunk.inputs.values()] == [(1, 1, 1, 2)]


def test_the_suggested_folder_holds_no_earlier_bug(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bug1").mkdir()
    words = ["run", "--op", "intdiv", "--tier", "smoke", "--fault", "intdiv_floors"]
    assert "--out bug2\n" in CliRunner().invoke(main, words).output
