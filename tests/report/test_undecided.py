"""The status `undecided` is no pass, and disproves nothing."""

import json

import pytest

from tests.report.records import report, result, run_of, saved, tosavec
from tests.runner.harness import identity
from tosavec.runner import outcomes
from tosavec.runner.repeats import Repeats
from tosavec.runner.sources import Stored
from tosavec.schemas.results import read_run
from tosavec.verify.grading import Verdict

WIDTH = "out0 may be off by 300% of its size"


def undecided_run():
    return run_of(result("a"), result("b", "undecided", message=WIDTH))


def test_an_undecided_verdict_keeps_its_width(monkeypatch, tmp_path):
    monkeypatch.setattr(outcomes, "grade", lambda *_: Verdict((), 0, undecided=WIDTH))
    found = outcomes.graded(Stored(tmp_path, "a", "a"), identity(), [])
    assert (found.status, found.message, found.bound_used) == ("undecided", WIDTH, None)


def test_it_fails_the_run_and_leaves_the_claim_open(tmp_path):
    done = report(tmp_path, undecided_run())
    assert done.exit_code == 1
    assert f"UNDECIDED b   {WIDTH}" in done.output
    assert "no claim for tosa-pro-int   1 undecided" in done.output


def test_it_can_be_expected_and_still_leaves_the_claim_open(tmp_path):
    flags = ["--expect", tmp_path / "expected.json", "--update-expect"]
    done = report(tmp_path, undecided_run(), flags=flags)
    assert done.exit_code == 0
    assert "no claim for tosa-pro-int   1 xfail" in done.output
    written = json.loads((tmp_path / "expected.json").read_text())
    assert written["expectations"] == [{"status": "undecided", "tests": ["b"]}]


def test_a_baseline_shows_that_a_pass_was_lost(tmp_path):
    baseline = saved(tmp_path / "old.json", run_of(result("a"), result("b")))
    output = report(tmp_path, undecided_run(), flags=["--baseline", baseline]).output
    assert "b   pass -> undecided" in output


def test_results_from_before_the_status_open(tmp_path):
    path = tmp_path / "old.json"
    path.write_text(
        '{"summary": {"pass": 1}, "tests": [{"name": "a", "op": "ADD", "status": "pass"}]}'
    )
    assert read_run(path).passed
    assert tosavec("report", path).exit_code == 0


@pytest.mark.parametrize(
    ("runs", "status", "shown"),
    [
        (("pass", "undecided", "pass"), "undecided", "undecided"),
        (("undecided", "fail", "pass"), "flaky", "fail"),
        (("fail", "undecided"), "flaky", "fail"),
    ],
)
def test_repeats_are_flaky_only_if_one_went_wrong(runs, status, shown):
    repeats = Repeats()
    for one in runs:
        repeats.add(result("a", one, message=one))
    assert repeats.result().status == status
    assert repeats.result().message.splitlines()[-1] == shown
