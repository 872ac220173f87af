"""`--command`, and the output files of `run` and `verify`."""

import pytest

from tests.graphs import arm_tool
from tests.runner.harness import COPY, described, files_in, identity, illegal, suite_of, tosavec
from tosavec.runner.backends.command import execute


def status(tmp_path, script, test=None):
    suite = suite_of(tmp_path, only=test or identity())
    return tosavec("run", suite, "--command", f"sh -c '{script}'").tests["only"]


@pytest.mark.parametrize(
    ("script", "expected", "words"),
    [
        (COPY, "pass", ""),
        ("cp {dir}/in0.npy {dir}/result-out0.npy", "pass", ""),
        ("test -s {desc} && test -s {graph} && " + COPY, "pass", ""),
        (r'printf "\1\2\3" > {out}/result-out0.bin', "pass", ""),
        (r'printf "\1\2\4" > {out}/result-out0.bin', "fail", "got 4, expected 3"),
        (r'printf "\1\2" > {out}/result-out0.bin', "error", "holds 2 bytes"),
        (": {out}", "missing", "out/result-out0.npy: no such file"),
        (COPY + "; echo why >&2; echo noise; exit 1", "error", "code 1: why"),
        ("echo why; exit 2", "fail", "a valid graph was rejected"),
        ("echo no fp8; exit 3", "unsupported", "no fp8"),
        ("kill -SEGV $$", "error", "SIGSEGV"),
        (COPY + "; echo >> {dir}/in0.npy", "fail", "overwrote its input in0.npy"),
        (COPY + "; rm {graph}", "fail", "overwrote its input test.tosa"),
        (COPY + "; sleep 600 &", "pass", ""),
    ],
)
def test_what_a_command_does_with_a_valid_graph(tmp_path, script, expected, words):
    result = status(tmp_path, script)
    assert result["status"] == expected
    assert words in result.get("message", "")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("exit 0", "fail"),
        ("exit 1", "error"),
        ("kill -INT $$", "error"),
        ("exit 3", "unsupported"),
        ("exit 2", "unsupported"),
    ],
)
def test_neither_a_crash_nor_refusing_everything_passes_a_negative_test(tmp_path, script, expected):
    assert status(tmp_path, script, illegal())["status"] == expected


def test_arms_model_passes_both_kinds_of_test(tmp_path):
    arm_tool("tosa_reference_model")
    done = tosavec("run", suite_of(tmp_path, "valid", illegal=illegal()), "--backend", "refmodel")
    assert done.statuses == {"valid": "pass", "illegal": "pass"}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-simulator {desc}", "no such command"),
        ("sh -c 'true", "no closing quotation"),
        (" ", "is empty"),
        ("true --out={output}", "unknown placeholder"),
        ("./plain {desc}", "not executable"),
        ("sim {desc}", "write ./sim"),
        ("./sim {desc}", "needs a #! line"),
    ],
)
def test_a_wrong_command_is_bad_usage(tmp_path, monkeypatch, command, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain").touch()
    (tmp_path / "sim").write_text("true\n")
    (tmp_path / "sim").chmod(0o755)
    done = tosavec("run", suite_of(tmp_path, "only"), "--command", command)
    assert (done.code, done.tests) == (2, {})
    assert words in done.output


def test_a_relative_command_gets_its_words_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "my sim"
    script.write_text('#!/bin/sh\nprintf %s "$3" > heard\ncp "$1/in0.npy" "$2/result-out0.npy"\n')
    script.chmod(0o755)
    command = "'./my sim' {dir} {out} '$(exit 1); {x} > y'"
    assert tosavec("run", suite_of(tmp_path, "only"), "--command", command).code == 0
    assert (tmp_path / "heard").read_text() == "$(exit 1); {x} > y"


def test_only_the_end_of_a_flood_is_kept():
    code, said = execute(["sh", "-c", "yes | head -c 20000000; echo end; exit 1"])
    assert (code, said[-5:]) == (1, "y\nend")
    assert len(said) <= 2000


def test_neither_run_nor_verify_writes_into_the_suite(tmp_path):
    suite = suite_of(tmp_path, "only", illegal=illegal())
    before = files_in(suite)
    tosavec("run", suite, "--command", "sh -c 'rm {dir}/*'")
    assert set(tosavec("verify", suite).statuses.values()) == {"missing"}
    assert files_in(suite) == before


def test_verify_grades_what_run_kept(tmp_path):
    suite, results = suite_of(tmp_path, "valid", illegal=illegal()), tmp_path / "results"
    assert tosavec("run", suite, "--results", results).code == 0
    done = tosavec("verify", suite, "--results", results)
    assert done.statuses == {"valid": "pass", "illegal": "pass"}


@pytest.mark.parametrize("file", ["result-out0.npy", "result-out0.bin", "rejected.txt"])
def test_stale_outputs_never_count(tmp_path, file):
    suite = suite_of(tmp_path, "only")
    before = files_in(suite)
    (suite / "only" / file).write_bytes(before[suite / "only" / "in0.npy"])
    assert tosavec("run", suite, "--command", "true {dir}", "--results", suite).code == 1
    assert files_in(suite) == before


def test_results_never_replace_the_files_of_a_test(tmp_path):
    clash = described(identity(), ifm_file=("result-out0.npy",), ofm_file=("y.npy",))
    other = suite_of(tmp_path / "other", only=clash)
    before = files_in(other)
    done = tosavec("run", suite_of(tmp_path, "only"), "--results", other)
    assert "would overwrite result-out0.npy" in done.tests["only"]["message"]
    assert files_in(other) == before
