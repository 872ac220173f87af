"""Stopping a sweep, and going on from its state file."""

import os
import subprocess
import sys

import pytest

from tests.explore.sweeping import EVERY_INT16, NOT, backend, seen


def test_resuming_runs_only_what_is_left(sweep, tmp_path):
    flags = *NOT, *backend("Inverter", deed="once", log=tmp_path / "log")
    assert sweep(*flags, "--state", tmp_path / "state")[0] == 1
    code, output, found = sweep(*flags, "--state", tmp_path / "state")
    assert (code, found["checked"], (tmp_path / "state").exists()) == (0, 65536, False)
    assert "15 chunks from an earlier run" in output
    assert seen(tmp_path / "log") == EVERY_INT16 + list(range(4096))


def test_findings_depend_on_neither_chunks_nor_jobs(sweep):
    flags = "--op", "tanh", "--dtype", "fp16", "--fault", "linear_region_too_wide"
    assert sweep(*flags) == sweep(*flags, "--chunk", 5000, "-j", 2)


@pytest.mark.parametrize(
    "change",
    [("--shard", "1/2"), ("--chunk", 100), ("--dtype", "int8"), ("--backend-option", "deed=err")],
)
def test_the_state_of_another_sweep_is_refused(sweep, tmp_path, change):
    state = tmp_path / "state"
    flags = *NOT, *backend("Inverter", deed="shorten"), "--state", state
    sweep(*flags)
    before = state.read_bytes()
    code, output, _ = sweep(*flags, *change)
    assert (code, state.read_bytes()) == (2, before)
    assert f"{state} holds the state of another sweep" in output


def test_a_file_that_is_no_state_is_left_alone(sweep, tmp_path):
    (tmp_path / "notes").write_text("mine")
    code, output, _ = sweep(*NOT, "--state", tmp_path / "notes")
    assert (code, (tmp_path / "notes").read_text()) == (2, "mine")
    assert "not the state file of a sweep" in output


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_reports_what_was_done(tmp_path):
    script = "import os, tosavec.cli.main as m; os.environ['SWEEP_CLIENT'] = str(os.getpid()); "
    script += "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); m.main()"
    words = "sweep", *NOT, *backend("Inverter", deed="interrupt"), "-j1", "--state", tmp_path / "s"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, words)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, (tmp_path / "s").exists()) == (1, "", True)
    assert "0 wrong of 32,768 checked; 32,768 not checked" in done.stdout
    assert "Interrupted" in done.stdout
