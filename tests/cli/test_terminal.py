"""Output that nobody reads, and names that a terminal would obey."""

import json
import os
import re

import pytest

from tests.cli.commands import CLZ, process, tosavec
from tests.report.records import failed, result, run_of, saved
from tests.runner.harness import identity
from tosavec.schemas.suite.testcase import write_test

COMMANDS = [
    ("--help",),
    ("list", *CLZ[:4]),
    ("generate", "out", *CLZ),
    ("show", "intdiv_4_i32_large_integers"),
    ("run", *CLZ, "--json", "/dev/stdout", "--html", "out"),
    ("shrink", "intdiv_4_i32_large_integers", "--fault", "intdiv_floors", "--out", "out"),
    ("sweep", "--op", "bitwise_not", "--dtype", "int8", "-j", 1, "--json", "out"),
    ("audit", "--list", "--fault", "intdiv_floors"),
]


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
@pytest.mark.parametrize("how", ["closed", "unread"])
def test_a_command_finishes_quietly_without_its_stdout(tmp_path, words, how):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as unread:
        closed = {"preexec_fn": lambda: os.close(1)} if how == "closed" else {}
        assert process(*words, stdout=unread, cwd=tmp_path, **closed) == ""
    assert (tmp_path / "out").exists() == ("out" in words)


def test_a_run_needs_none_of_its_streams(tmp_path):
    process("run", *CLZ, "--json", tmp_path / "r.json", preexec_fn=lambda: os.closerange(0, 3))
    assert json.loads((tmp_path / "r.json").read_text())["summary"]["pass"] == 2


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        output = process("list", *CLZ[:4], stdout=full, code=2)
    assert output == "Error: stdout cannot be written: No space left on device\n"


ODD = "a\x1b]0;b\x07c\rd\u202e"
SHOWN = r"a\x1b]0;b\x07c\rd\u202e"


def is_spelled_out(output):
    return SHOWN in output and not re.search("[\x1b\x07\r\u202e]", output)


def test_show_spells_out_control_characters(tmp_path):
    write_test(identity(), tmp_path / f"{ODD}\nforged")
    output = tosavec("show", tmp_path)
    assert is_spelled_out(output)
    assert "\nforged" not in output


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (("generate", ODD, *CLZ), 0),
        (("ops-info", "init", ODD), 0),
        (("run", *CLZ, "--update-expect", "--expect", ODD), 0),
        (("verify", ODD), 2),
        (("list", ODD), 2),
    ],
)
def test_other_commands_and_errors_spell_them_out(tmp_path, monkeypatch, words, code):
    monkeypatch.chdir(tmp_path)
    assert is_spelled_out(tosavec(*words, code=code))


def test_a_report_spells_them_out_in_any_field(tmp_path):
    odd = {"op": ODD, "dtype": ODD, "message": ODD, "extensions": (ODD,), "rerun": ODD}
    tests = [result(f"{ODD}{n}", "error", path=ODD, **odd) for n in range(2)]
    tests += [failed(f"{ODD}_{n}", op=ODD, dtype=ODD) for n in range(2)]
    run = saved(tmp_path / "r.json", run_of(*tests, implementation=ODD, suite_path=ODD))
    assert is_spelled_out(tosavec("report", run, "--baseline", run, code=1))


def test_help_groups_the_flags_and_explains_generator_flags_once():
    run, generate = (tosavec(name, "--help") for name in ("run", "generate"))
    implementation = run.partition("The implementation:")[2].partition("\n\n")[0]
    assert "--server" in implementation
    assert "--tier" not in implementation
    assert "--target-shape," in run
    assert "--target-shape DIMS" in generate
