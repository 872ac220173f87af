"""The command `fuzz`."""

import json
import re
import shlex
import signal
import subprocess
from functools import partial
from xml.etree import ElementTree

import pytest

from tests.cli.commands import COMMAND, tosavec
from tests.runner.routes.test_server import server, starts
from tosavec.explore.fuzz.tally import Tally
from tosavec.schemas.results import Result, Status, read_run
from tosavec.schemas.results.fuzz import share_tests
from tosavec.verify import load_test

FLOORS = "--fault", "intdiv_floors"
NEGATE_TWICE = (
    *("--backend", "miscompiling:Pair", "--backend-option", "producer=NEGATE"),
    *("--backend-option", "reader=NEGATE", "--op", "negate,bitwise_xor", "--dtype", "int8"),
)


def fuzz(*words, code=0):
    return tosavec("fuzz", "-j", 1, *words, code=code)


def commands_in(output):
    return [shlex.split(line)[1:] for line in re.findall(r"again: (.*)", output)]


def test_a_right_implementation_passes_but_gets_no_claim(tmp_path):
    files = {flag: tmp_path / flag for flag in ("json", "junit", "html")}
    output = fuzz("--tests", 60, "--op", "abs", *(f"--{k}={file}" for k, file in files.items()))
    assert "60 tests: 60 pass" in output
    assert "conforms to" not in output
    run = read_run(files["json"])
    assert run.summary[Status.PASS] == 60
    assert len(run.tests) == 4  # one for each type
    assert ElementTree.parse(files["junit"]).getroot().attrib["failures"] == "0"


def test_one_bug_leaves_one_minimal_test_that_replays(tmp_path):
    out = tmp_path / "the findings"
    output = fuzz(*FLOORS, "--op", "intdiv", "--tests", 60, "--out", out, code=1)
    (folder,) = out.iterdir()
    a, b = (values.item() for values in load_test(folder).inputs.values())
    assert a * b < 0
    assert a % b  # only then does flooring differ from truncation
    (again,) = commands_in(output)
    assert again[:2] == ["run", str(folder)]
    assert f"FAIL {folder.name}" in tosavec(*again, code=1)
    tosavec("run", out)


def test_without_a_folder_the_command_draws_the_test_again():
    output = fuzz(
        *FLOORS, "--op", "intdiv,abs", "--tests", 30, "--seed", 5, "--shard", "2/3", code=1
    )
    (name,), (again,) = re.findall(r"FAIL (\S+)", output), commands_in(output)
    repeated = tosavec(*again, code=1)
    assert f"FAIL {name} " in repeated
    assert "1 test: 1 fail" in repeated


def test_graphs_with_one_miscompile_leave_its_minimal_graph(tmp_path):
    fuzz(*NEGATE_TWICE, "--kind", "graph", "--tests", 40, "--out", tmp_path, code=1)
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith("graph_negate_negate_i8_seed0_")
    assert [node.op for node in load_test(folder).graph.operations] == ["NEGATE", "NEGATE"]


def test_a_failure_is_drawn_and_shrunk_inside_the_limits(tmp_path):
    limits, out = tmp_path / "limits.json", tmp_path / "out"
    limits.write_text(json.dumps({"ops": ["intdiv"], "max_rank": 2, "constants": ["input2"]}))
    flags = *FLOORS, "--kind", "operator", "--limits", limits
    fuzz(*flags, "--tests", 20, "--out", out, code=1)
    (folder,) = out.iterdir()
    assert len(load_test(folder).inputs) <= 1  # the divisor is still a constant


def test_a_server_starts_once_for_the_search(tmp_path):
    flags = server(tmp_path, "echo tosavec: 0")
    output = fuzz(*flags, "--compile-only", "--op", "abs", "--tests", 20)
    assert "20 tests: 20 pass" in output
    assert "only compiled" in output
    assert starts(tmp_path) == 1


def test_a_graph_that_a_compiler_refuses_is_shrunk(tmp_path):
    flags = *server(tmp_path, "echo tosavec: 2 no kernel"), "--compile-only"
    output = fuzz(*flags, "--op", "clz", "--tests", 5, "--out", tmp_path / "out", code=1)
    (folder,) = (tmp_path / "out").iterdir()
    assert load_test(folder).outputs[0].size == 1
    (again,) = commands_in(output)
    assert "no kernel" in tosavec(*again, code=1)


def test_a_time_ends_the_search():
    assert re.search(r"\d+ pass", fuzz("--time", "0.01s", "--op", "clz"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((), "say how long"),
        (("--time", "soon"), "no duration"),
        (("--time", "0m"), "no duration"),
        (("--tests", 1, "--op", "clz", "--dtype", "fp32"), "no test matches"),
        (("--tests", 1, "--backend", "nothing"), "nothing"),
        (("--tests", 1, "--out", f"{__file__}/out"), "out"),
    ],
)
def test_bad_usage_names_its_cause(words, cause):
    assert cause in fuzz(*words, code=2)


def expectations(tmp_path, status, pattern):
    file = tmp_path / "known.json"
    entry = {"status": status, "tests": [pattern]}
    file.write_text(json.dumps({"format": 1, "expectations": [entry]}))
    return "--expect", file


def test_known_failures_are_set_aside_and_their_passes_are_no_xpass(tmp_path):
    flags = *FLOORS, "--op", "intdiv", "--tests", 60, "--out", tmp_path / "out"
    output = fuzz(*flags, *expectations(tmp_path, "fail", "intdiv_*"))
    assert re.search(r"60 tests: \d+ pass, \d+ xfail\n", output)
    assert not (tmp_path / "out").exists()
    fuzz(*flags, *expectations(tmp_path, "error", "intdiv_*"), code=1)
    fuzz(*flags, *expectations(tmp_path, "fail", "intdiv_*_const*"), code=1)


def test_a_graph_is_known_by_the_operator_that_it_shrinks_to(tmp_path):
    flags = *FLOORS, "--kind", "graph", "--op", "intdiv,abs", "--tests", 10
    fuzz(*flags, code=1)
    assert "xfail" in fuzz(*flags, *expectations(tmp_path, "fail", "intdiv_*_i32_*"))


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        ((*FLOORS, "--op", "intdiv,abs"), "intdiv_*_i32_*"),
        ((*NEGATE_TWICE, "--kind", "graph"), "graph_negate_negate_i8_*"),
    ],
)
def test_an_update_writes_patterns_that_hold_for_another_seed(tmp_path, flags, pattern):
    file = tmp_path / "known.json"
    fuzz(*flags, "--tests", 50, "--expect", file, "--update-expect")
    assert json.loads(file.read_text())["expectations"] == [{"status": "fail", "tests": [pattern]}]
    assert "xfail" in fuzz(*flags, "--tests", 50, "--expect", file, "--seed", 1)


def test_results_merge_across_seeds_but_no_test_counts_twice(tmp_path):
    flags = *FLOORS, "--op", "intdiv", "--tests", 40, "--max-runs", 0
    places = {"a": (), "b": ("--seed", 1), "c": ("--start", 40), "d": ("--start", 39)}
    for name, place in places.items():
        fuzz(*flags, *place, "--json", tmp_path / name, code=1)
    a, b, c, d = (tmp_path / name for name in places)
    failed = sum(read_run(file).summary[Status.FAIL] for file in (a, b, c))
    output = tosavec("report", a, b, c, "--json", tmp_path / "all", code=1)
    assert f"120 tests: {120 - failed} pass, {failed} fail" in output
    assert "share tests" in tosavec("report", tmp_path / "all", d, code=2)
    known = expectations(tmp_path, "fail", "intdiv_*")
    assert "give --expect to `fuzz`" in tosavec("report", a, *known, code=2)


def test_shards_share_tests_only_where_their_indices_meet():
    def flags(shard, start, tests):
        return {"seed": ("0",), "shard": (shard,), "start": (str(start),), "tests": (str(tests),)}

    assert not share_tests(flags("1/2", 0, 100), flags("2/2", 0, 100))
    assert share_tests(flags("1/2", 0, 100), flags("2/3", 0, 2))  # 4
    assert not share_tests(flags("1/2", 0, 100), flags("2/3", 0, 1))


@pytest.mark.parametrize(("name", "is_shrunk"), [("SIGINT", True), ("SIGTERM", False)])
def test_an_interruption_keeps_what_was_found(tmp_path, name, is_shrunk):
    pid_file, out, report = tmp_path / "pid", tmp_path / "out", tmp_path / "report.json"
    options = {"fault": "intdiv_floors", "pid_file": pid_file, "at": 40, "name": name}
    words = [*COMMAND, "fuzz", "--op=intdiv", "--time=1m", "-j1", "--backend=fuzzed:Signalling"]
    words += [f"--backend-option={key}={value}" for key, value in options.items()]
    words += [f"--out={out}", f"--json={report}"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        pid_file.write_text(str(process.pid))
        assert "INTERRUPTED" in process.communicate()[0]
    assert process.returncode == 1
    assert read_run(report).interrupted
    (folder,) = out.iterdir()
    assert (folder / "ops_info.json").exists() == is_shrunk
    tosavec("run", folder, *FLOORS, code=1)


def test_a_test_that_causes_a_later_crash_counts_once():
    output = fuzz("--backend", "fuzzed:DiesLater", "--op", "clz", "--tests", 8, code=1)
    assert "8 tests: 7 pass, 1 error" in output


def test_the_tally_is_bounded_and_loses_no_count_or_new_symptom():
    tally = Tally()
    for index in range(1000):
        message = "the heap is corrupt" if index == 900 else f"it timed out after {index} s"
        tally.add(Result(f"add_{index}", "ADD", Status.ERROR, message))
    kept = list(tally.results())
    assert len(kept) == 13
    assert sum(result.count for result in kept) == 1000
    assert "add_900" in [result.name for result in kept]
