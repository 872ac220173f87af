"""Finding and starting Python backends."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.graphs import F32, I32, elementwise
from tests.runner.harness import backend, illegal, suite_of, tosavec

DOCS = Path(__file__).parents[2] / "docs" / "backends.md"


def test_the_example_in_the_docs_works(tmp_path, monkeypatch):
    example = re.search(r"```python\n(# my_npu\.py\n.*?)```", DOCS.read_text(), re.DOTALL)
    (tmp_path / "my_npu.py").write_text(example[1])
    monkeypatch.chdir(tmp_path)
    suite = suite_of(
        tmp_path,
        "identity",
        add=elementwise("ADD", I32, [1, -2], [3, 4]),
        sub=elementwise("SUB", F32, [1.5, 0], [0.25, 2]),
    )
    flags = "--backend", "my_npu:MyNpu", "--backend-option", "device=1"
    done = tosavec("run", suite, *flags)
    assert done.statuses == {"add": "pass", "sub": "pass", "identity": "unsupported"}
    negative = "--op", "add", "--test-type", "negative"
    everything = subprocess.run([sys.executable, "-m", "tosavec.cli", "run", *flags, *negative])
    assert everything.returncode == 0


def test_an_entry_point_names_a_backend(tmp_path, monkeypatch):
    package = tmp_path / "npu-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: npu\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[tosavec.backends]\nnpu = implementations:Identity")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    assert tosavec("run", suite_of(tmp_path, "only"), "--backend", "NPU").code == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--backend", "irre"], "did you mean iree"),
        (["--backend", ""], "is empty"),
        (["--backend", "no_such_module:Npu"], "No module named 'no_such_module'"),
        (backend("Absent"), "has no attribute 'Absent'"),
        (backend("NoRun"), "no method run"),
        (backend("Identity", speed=1), "options: deed, on"),
        (backend("Identity", deed="unknown"), "cannot start: KeyError"),
        ([*backend("Identity"), "--backend-option", "deed"], "not KEY=VALUE"),
        ([*backend("Identity"), "--command", "true"], "takes the place of"),
    ],
)
def test_a_backend_that_cannot_start_is_bad_usage(tmp_path, flags, words):
    done = tosavec("run", suite_of(tmp_path, "only"), *flags)
    assert (done.code, done.tests) == (2, {})
    assert words in done.output


@pytest.mark.parametrize(("name", "module"), [("iree", "iree"), ("refmodel", "tosa_tools")])
def test_a_missing_extra_says_how_to_install_it(tmp_path, name, module):
    script = f"import sys; sys.modules[{module!r}] = None; import tosavec.cli.main as m; m.main()"
    words = [sys.executable, "-c", script, "run", suite_of(tmp_path, "only"), "--backend", name]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2
    assert f"pip install 'tosavec[{name}]'" in done.stderr


def test_only_workers_import_a_backend(tmp_path):
    assert tosavec("run", suite_of(tmp_path, "only"), *backend("Identity")).code == 0
    assert "implementations" not in sys.modules


@pytest.mark.parametrize(
    ("deed", "on", "expected"),
    [
        ("reject", "bad", "pass"),
        ("reject", "all", "unsupported"),
        ("unsupported", "bad", "unsupported"),
        ("raise", "bad", "error"),
        ("segfault", "bad", "error"),
        ("nothing", "bad", "fail"),
    ],
)
def test_a_negative_test_passes_only_by_a_discerning_refusal(tmp_path, deed, on, expected):
    done = tosavec("run", suite_of(tmp_path, bad=illegal()), *backend("Identity", deed=deed, on=on))
    assert done.statuses == {"bad": expected}


def test_returning_no_list_is_explained(tmp_path):
    done = tosavec("run", suite_of(tmp_path, "only"), *backend("NoList"))
    assert "returned NoneType, not a list" in done.tests["only"]["message"]


def test_help_does_not_wait_for_numpy():
    script = "import sys, tosavec.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_class_can_ask_for_files_and_is_closed_after_its_last_test(tmp_path):
    log = tmp_path / "log"
    done = tosavec("run", suite_of(tmp_path, "a", "b"), *backend("ThroughFiles", log=log))
    assert done.statuses == {"a": "pass", "b": "pass"}
    assert log.read_text() == "2 tests"
