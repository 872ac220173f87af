"""The console, JSON and JUnit reports, from the command line."""

import json
import shlex
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.report.records import HOSTILE, HOSTILE_SHOWN, report, result, run_of, tosavec
from tosavec.schemas.results import SCHEMA_FILE, Status, json_schema


def in_any_msgspec(schema):
    """Releases differ in the order of a union, and in whether they list a mapping's keys."""
    schema.pop("propertyNames", None)
    schema.get("anyOf", []).sort(key=str)
    return schema


def test_the_schema_is_current():
    texts = SCHEMA_FILE.read_bytes(), json_schema()
    stored, current = (json.loads(text, object_hook=in_any_msgspec) for text in texts)
    assert stored == current, "run python -m tosavec.schemas.results"


def test_real_results_are_valid_under_the_schema(graded_suite, tmp_path):
    path = tmp_path / "new folder" / "results.json"
    assert tosavec("verify", graded_suite, "-j1", "--json", path).exit_code == 1
    results = json.loads(path.read_text())
    jsonschema.validate(results, json.loads(SCHEMA_FILE.read_text()))
    assert {status: n for status, n in results["summary"].items() if n} == {"pass": 1, "fail": 2}


def test_a_failure_reads_the_same_from_its_json_and_its_command_repeats_it(graded_suite, tmp_path):
    output = tosavec("verify", graded_suite, "-j1", "--json", tmp_path / "r.json").output
    again = shlex.join(["tosavec", "verify", str(graded_suite), "-k", "intdiv_floors"])
    assert (
        "FAIL intdiv_floors   EXACT   1 of 2 elements wrong in out0\n"
        "  first at [1]: input1 = -8, input2 = 3 -> got -3, expected -2\n"
        f"  again: {again}\n"
    ) in output
    assert tosavec("report", tmp_path / "r.json").output == output
    assert "1 test: 1 fail" in tosavec(*shlex.split(again)[1:]).output


def test_the_table_is_by_operator_and_type(tmp_path):
    tests = (
        result("a"),
        result("b", "fail"),
        result("c", "unsupported", "EXP", "fp16"),
        result("d", negative=True),
    )
    assert report(tmp_path, run_of(*tests)).output.splitlines()[:3] == [
        "passed/run  int32  fp16  illegal",
        "ADD          !1/2     .      1/1",
        "EXP             .  ?0/1        .",
    ]


def test_junit_is_red_exactly_for_the_statuses_that_exit_with_1(tmp_path):
    run = run_of(*(result(status.value, status) for status in Status))
    report(tmp_path, run, flags=["--junit", tmp_path / "r.xml"])
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert {case.get("name"): [child.tag for child in case] for case in suite.iter("testcase")} == {
        "pass": [],
        "xfail": ["skipped"],
        **{name: ["failure"] for name in ("fail", "flaky", "xpass")},
        **{name: ["error"] for name in ("error", "missing", "unsupported", "undecided")},
    }
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("9341")


def test_an_interrupted_run_is_red_in_junit(tmp_path):
    report(tmp_path, run_of(result("a"), interrupted=True), flags=["--junit", tmp_path / "r.xml"])
    assert "INTERRUPTED" in ElementTree.parse(tmp_path / "r.xml").find(".//error").text


def test_names_and_messages_stay_text(tmp_path):
    test = result(HOSTILE, "error", HOSTILE, message=HOSTILE, rerun=HOSTILE)
    flags = ["--junit", tmp_path / "r.xml"]
    output = report(tmp_path, run_of(test, result("b"), implementation=HOSTILE), flags=flags).output
    assert f"ERROR {HOSTILE_SHOWN}   {HOSTILE_SHOWN}\n" in output
    assert output.replace("\n", "").isprintable()
    case = ElementTree.parse(tmp_path / "r.xml").find(".//error/..")
    assert case.get("name") == case.find("error").get("message") == HOSTILE_SHOWN


def test_every_report_marks_edited_tolerances(tmp_path):
    files = {f"--{kind}": tmp_path / f"r.{kind}" for kind in ("json", "junit", "html")}
    flags = [word for pair in files.items() for word in pair]
    output = report(tmp_path, run_of(result("a", edited_tolerance=True)), flags=flags).output
    for text in (output, files["--junit"].read_text(), files["--html"].read_text("utf-8")):
        assert "EDITED TOLERANCES" in text
    assert json.loads(files["--json"].read_text())["tests"][0]["edited_tolerance"]


@pytest.mark.parametrize("flag", ["--json", "--junit", "--html"])
def test_a_path_that_cannot_be_written_stops_the_run_before_it_starts(graded_suite, tmp_path, flag):
    (tmp_path / "file").touch()
    done = tosavec("verify", graded_suite, flag, tmp_path / "file" / "report")
    assert done.exit_code == 2
    assert "report: cannot be written: Not a directory" in done.output
    assert "FAIL" not in done.output


def test_a_command_that_is_refused_leaves_reports_as_they_were(tmp_path):
    old, new = tmp_path / "old.json", tmp_path / "new.html"
    old.write_text("kept")
    assert tosavec("verify", tmp_path / "nowhere", "--json", old, "--html", new).exit_code == 2
    assert old.read_text() == "kept"
    assert not new.exists()
