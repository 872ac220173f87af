"""A full disk, a kill or a second command leaves the old files or the new ones."""

import ast
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.cli.commands import (
    CLZ,
    disk_full_for,
    files,
    process,
    states_after_a_kill,
    tosavec,
    unprivileged,
    with_largest_file,
)
from tosavec.cli.commands import generate
from tosavec.generator.output import suite

ROOT = Path(__file__).parents[2]
MAY_WRITE = (
    "schemas/files.py",
    "cli/execution.py",  # the null device
    "runner/backends/",  # scratch folders
    "runner/workers/",
    "lowering/plain/__init__.py",  # scratch folders too
    "generator/profiles/schema.py",  # `make generated`
    "generator/limits/file.py",  # `make generated`
    "schemas/results/__main__.py",
    "tests/",
    "benchmarks/",
)
WRITERS = {"write_text", "write_bytes", "tofile", "save", "savez", "savetxt", "touch", "dump"}
WRITERS |= {"copyfile", "copy2", "copytree"}


def writes(call):
    name = ast.unparse(call.func).rpartition(".")[2]
    words = [*call.args, *(keyword.value for keyword in call.keywords)]
    texts = [str(word.value) for word in words if isinstance(word, ast.Constant)]
    modes = [text for text in texts if set(text) <= set("rwaxbt+")]
    return name in WRITERS or (name in ("open", "fdopen") and set("wax+") & set("".join(modes)))


def test_no_other_source_file_writes_by_itself():
    sources = [path for init in ROOT.glob("*/__init__.py") for path in init.parent.rglob("*.py")]
    assert ROOT / "cli/reports.py" in sources
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in sources
        if not path.relative_to(ROOT).as_posix().startswith(MAY_WRITE)
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and writes(node)
    ]
    assert found == []


def one_table(folder, *flags):
    """A test whose recipe draws a constant first, and so other inputs if the graph has it."""
    name = next(n for n in tosavec("list", "--op", "table", "--tier", "smoke").split() if "i8" in n)
    tosavec("generate", folder, "-k", name, "--tier", "smoke", "--expected", "-j", 1, *flags)
    return folder


def test_a_lazy_test_survives_a_kill_between_any_two_writes(tmp_path):
    eager, lazy = one_table(tmp_path / "eager"), one_table(tmp_path / "lazy", "--lazy")
    shown = tosavec("show", eager)
    for state in states_after_a_kill(lazy, "materialize", lazy, "-j", 1):
        assert tosavec("show", state) == shown
        tosavec("materialize", state, "-j", 1)
        assert files(state) == files(eager)


def test_a_lazy_test_survives_a_full_disk(tmp_path):
    flags = "--op", "const", "--target-dtype", "int32", "--target-shape", "100,100"
    tosavec("generate", tmp_path / "eager", *flags)
    tosavec("generate", tmp_path / "lazy", *flags, "--lazy")
    output = with_largest_file(10_000, "materialize", tmp_path / "lazy", code=2)
    assert "test.tosa: File too large" in output
    assert "1 pass" in tosavec("run", tmp_path / "lazy")
    tosavec("materialize", tmp_path / "lazy")
    assert files(tmp_path / "lazy") == files(tmp_path / "eager")


def test_materializing_a_copy_made_of_links_leaves_the_original_alone(tmp_path):
    lazy = one_table(tmp_path / "lazy", "--lazy")
    before = files(lazy)
    shutil.copytree(lazy, tmp_path / "copy", copy_function=os.symlink)
    tosavec("materialize", tmp_path / "copy")
    assert files(lazy) == before
    assert files(tmp_path / "copy") == files(one_table(tmp_path / "eager"))


def test_each_suite_in_a_folder_is_materialized_as_it_was_generated(tmp_path):
    one_table(tmp_path / "all/lazy", "--lazy")
    tosavec("materialize", tmp_path / "all")
    assert files(tmp_path / "all/lazy") == files(one_table(tmp_path / "eager"))


def test_generate_cleans_up_after_a_kill_between_any_two_writes(tmp_path):
    tosavec("generate", tmp_path / "fresh", *CLZ)
    out = one_table(tmp_path / "out")
    for state in states_after_a_kill(out, "generate", out, *CLZ, "--seed", 1):
        tosavec("generate", state, *CLZ)
        assert files(state) == files(tmp_path / "fresh")


def test_a_second_generate_into_one_folder_is_refused(tmp_path, monkeypatch):
    tosavec("generate", tmp_path / "alone", *CLZ)
    for_each, said = generate._for_each, []

    def meanwhile(*args):
        said.append(process("generate", tmp_path / "out", *CLZ, "--seed", 1, code=2))
        return for_each(*args)

    monkeypatch.setattr(generate, "_for_each", meanwhile)
    tosavec("generate", tmp_path / "out", *CLZ)
    assert "another tosavec is writing" in said[0]
    assert files(tmp_path / "out") == files(tmp_path / "alone")


def test_generate_is_refused_while_a_test_of_the_suite_is_materialized(tmp_path):
    one_table(tmp_path, "--lazy")
    said = []

    def meanwhile(work, tests):
        said.append(process("generate", tmp_path, *CLZ, code=2))
        return [work(test) for test in tests]

    suite.materialize_suite(next(tmp_path.rglob("desc.json")).parent, meanwhile)
    assert "another tosavec is writing" in said[0]


def test_a_missing_onnx_is_said_once_before_anything_changes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    tosavec("generate", tmp_path, *CLZ, "--emit", "onnx", "--lazy")
    before = files(tmp_path)
    for words in (("generate", tmp_path, *CLZ, "--emit", "onnx"), ("materialize", tmp_path)):
        assert tosavec(*words, code=2).count("needs onnx") == 1
        assert files(tmp_path) == before


def test_values_that_break_a_rule_are_refused_before_the_old_suite_goes(tmp_path):
    tosavec("generate", tmp_path / "out", *CLZ)
    before = files(tmp_path)
    flags = "--op", "intdiv", "--target-shape", "2000,1000", "--splat", "input2=0"
    output = tosavec("generate", tmp_path / "out", *flags, code=2)
    assert "break a rule" in output
    assert files(tmp_path) == before


def test_a_read_only_test_is_refused_before_the_others_go(tmp_path):
    tosavec("generate", tmp_path, *CLZ)
    next(tmp_path.rglob("desc.json")).parent.chmod(0o555)
    before = files(tmp_path)
    assert "cannot be written" in unprivileged("generate", tmp_path, *CLZ, "--seed", 1, code=2)
    assert files(tmp_path) == before


def test_a_baseline_that_is_also_the_report_survives_a_full_disk(tmp_path):
    both = "--json", tmp_path / "b.json", "--baseline", tmp_path / "b.json"
    tosavec("run", *CLZ, *both[:2])
    tosavec("run", *CLZ, "--seed", 7, "--json", tmp_path / "new.json")
    before = files(tmp_path)
    with_largest_file(500, "report", tmp_path / "new.json", *both, code=2)
    assert files(tmp_path) == before
    assert "0 newly failing" in tosavec("run", *CLZ, "--seed", 7, *both)
    assert json.loads(both[1].read_text())["suite"]["seed"] == 7


def test_an_interrupted_run_does_not_replace_its_baseline(tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    both = "--json", tmp_path / "b.json", "--baseline", tmp_path / "b.json"
    tosavec("run", *CLZ, *both[:2])
    before = files(tmp_path)
    monkeypatch.setattr("tosavec.cli.reports.with_progress", interrupt)
    assert "not replaced" in tosavec("run", *CLZ, *both, code=1)
    assert files(tmp_path) == before


def test_ops_info_init_finishes_what_a_full_disk_stopped(tmp_path):
    tosavec("ops-info", "init", tmp_path / "whole")
    with disk_full_for("ew_unary.json"):
        tosavec("ops-info", "init", tmp_path / "again", code=2)
    tosavec("ops-info", "init", tmp_path / "again")
    assert files(tmp_path / "again") == files(tmp_path / "whole")


@pytest.fixture
def shrinking():
    """The words that shrink a test with two inputs, and those for a test with one."""

    def words(op, fault):
        output = tosavec("run", "--op", op, "--tier", "smoke", "--fault", fault, "-j", 1, code=1)
        return output.partition("shrink: tosavec ")[2].partition(" --out")[0].split()

    return words("intdiv", "intdiv_floors"), words("clz", "clz_of_magnitude")


@pytest.mark.parametrize("name", ["test.tosa", "input-0.npy", "desc.json", "ops_info.json"])
def test_shrink_on_a_full_disk_keeps_the_earlier_result_and_can_retry(tmp_path, shrinking, name):
    first, second = shrinking
    tosavec(*first, "--out", tmp_path)
    before = files(tmp_path)
    with disk_full_for(name):
        output = tosavec(*second, "--out", tmp_path, code=2)
    assert "No space left" in output
    assert '"clz": {' in output
    assert "Wrote" not in output
    assert files(tmp_path) == before
    tosavec(*second, "--out", tmp_path)
    assert set(files(tmp_path)) == {"desc.json", "test.tosa", "input-0.npy", "ops_info.json"}


def test_shrink_can_retry_after_a_kill_between_any_two_writes(tmp_path, shrinking):
    first, second = shrinking
    out = tmp_path / "out"
    tosavec(*first, "--out", out)
    for state in states_after_a_kill(out, *second, "--out", out):
        tosavec(*second, "--out", state)
        assert files(state) == files(out)
