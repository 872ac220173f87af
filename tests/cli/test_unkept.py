"""A failure to write into --results is no fault of a test or of the implementation."""

import json

import pytest

from tests.cli.commands import tosavec

INTDIV = "--op", "intdiv", "--tier", "smoke"


def statuses(path):
    return {test["path"]: test["status"] for test in json.loads(path.read_text())["tests"]}


@pytest.mark.parametrize("blocked", ["", "result-0.npy", "tosavec-run.json"])
def test_tests_keep_their_verdicts_and_the_exit_code_is_2(tmp_path, blocked):
    run = "run", *INTDIV, "--fault", "intdiv_floors", "-j", 1, "--json"
    tosavec(*run, tmp_path / "plain.json", code=1)
    expected = statuses(tmp_path / "plain.json")
    failing = next(path for path, status in expected.items() if status == "fail")
    obstacle = tmp_path / "kept" / failing / blocked
    obstacle.parent.mkdir(parents=True)
    if blocked:
        obstacle.mkdir()
    else:
        obstacle.touch()
    output = tosavec(*run, tmp_path / "kept.json", "--results", tmp_path / "kept", code=2)
    assert f"--results lacks the outputs of 1 of the tests: {obstacle}" in output
    assert statuses(tmp_path / "kept.json") == expected
