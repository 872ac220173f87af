"""`tosavec report`: shards, mixes and baselines."""

import pytest

from tests.report.records import report, result, run_of, saved, suite, tosavec
from tosavec.schemas.results import read_run


def shard(part, **fields):
    return run_of(result(f"test_{part[0]}"), select={"shard": part}, **fields)


def test_all_the_shards_make_a_whole_run(tmp_path):
    done = report(tmp_path, shard("2/2"), shard("1/2"))
    assert done.exit_code == 0
    assert "2 tests: 2 pass" in done.output
    assert "conforms to tosa-pro-int" in done.output


def test_a_suite_may_be_generated_in_shards(tmp_path):
    runs = [run_of(result(part), suite=suite(shard=part)) for part in ("1/2", "2/2")]
    assert "conforms to" in report(tmp_path, *runs).output
    assert "ABSENT SHARDS: 2/2" in report(tmp_path, runs[0]).output


def test_absent_shards_are_named_and_may_be_merged_later(tmp_path):
    half = tmp_path / "half.json"
    done = report(tmp_path, shard("1/4"), shard("3/4"), shard("3/4"), flags=["--json", half])
    assert done.exit_code == 1
    assert "ABSENT SHARDS: 2/4, 4/4" in done.output
    assert "conforms to" not in done.output
    whole = report(tmp_path, read_run(half), shard("2/4"), shard("4/4"))
    assert whole.exit_code == 0
    assert "conforms to" in whole.output


def test_partial_selections_do_not_add_up_to_a_claim(tmp_path):
    runs = run_of(result("a"), select={"op": "add"}), run_of(result("b"), select={"k": "b"})
    done = report(tmp_path, *runs)
    assert done.exit_code == 0
    assert "conforms to" not in done.output


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (shard("2/2", suite=suite(seed=7)), "different suites: the seed is 0 and 7"),
        (shard("2/2", suite=suite(op="add")), "different suites"),
        (shard("2/2", suite=None), "different suites"),
        (shard("2/2", suite_path=None), "different suites"),
        (shard("2/2", implementation="gpu"), "different implementations"),
        (run_of(result("test_1", "fail")), "test_1 is pass in"),
    ],
)
def test_a_mix_is_refused(tmp_path, other, cause):
    done = report(tmp_path, shard("1/2"), other)
    assert done.exit_code == 2
    assert cause in done.output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "broken JSON"),
        ("[]", "these are not results"),
        ('{"format": 2, "summary": {}, "tests": []}', "needs a newer tosavec"),
        ('{"summary": {}, "tests": [{"name": "a"}]}', "missing required field `op`"),
        ('{"summary": {}, "tests": [], "selection": {"shard": ["x"]}}', "is not I/N"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    done = tosavec("report", tmp_path / "bad.json")
    assert done.exit_code == 2
    assert "bad.json" in done.output
    assert cause in done.output


def test_a_baseline_shows_what_changed(tmp_path):
    before = {"broke": "pass", "mended": "fail", "still": "fail", "gone": "pass"}
    after = {"broke": "error", "mended": "pass", "still": "fail", "added": "fail", "fine": "pass"}
    old, new = (run_of(*(result(*pair) for pair in each.items())) for each in (before, after))
    output = report(tmp_path, new, flags=["--baseline", saved(tmp_path / "old.json", old)]).output
    assert "2 newly failing, 1 newly passing, 1 still failing, 1 no longer run" in output
    assert "newly failing: broke   pass -> error" in output
    assert "newly failing: added   new test -> fail" in output
    assert "newly passing: mended   fail -> pass" in output


def test_expectations_apply_to_merged_results(tmp_path):
    run, flags = run_of(result("add_a", "fail")), ["--expect", tmp_path / "known.json"]
    report(tmp_path, run, flags=[*flags, "--update-expect"])
    done = report(tmp_path, run, flags=flags)
    assert done.exit_code == 0
    assert "does not conform to tosa-pro-int   1 xfail" in done.output
