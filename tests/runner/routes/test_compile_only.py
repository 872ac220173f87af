"""`--compile-only`: an implementation that only accepts or refuses."""

import pytest

from tests.runner.harness import backend, illegal, suite_of, tosavec


@pytest.fixture
def suite(tmp_path):
    return suite_of(tmp_path, "valid", illegal=illegal())


def test_taking_valid_graphs_and_refusing_illegal_ones_passes_and_gives_no_claim(suite):
    done = tosavec("run", suite, *backend("OnlyCompiles"), "--compile-only")
    assert (done.code, done.statuses) == (0, {"valid": "pass", "illegal": "pass"})
    assert all(test["compile_only"] for test in done.tests.values())
    assert "only compiled" in done.output


@pytest.mark.parametrize(
    ("code", "valid", "negative"),
    [
        (0, "pass", "fail"),
        (1, "error", "error"),
        (2, "fail", "unsupported"),
        (3, "unsupported", "unsupported"),
    ],
)
def test_a_command_needs_no_outputs(suite, code, valid, negative):
    done = tosavec("run", suite, "--command", f"sh -c 'exit {code}'", "--compile-only")
    assert done.statuses == {"valid": valid, "illegal": negative}


def test_a_compiler_without_the_flag_is_told_of_it(suite):
    done = tosavec("run", suite, *backend("OnlyCompiles"))
    assert done.code == 2
    assert "needs --compile-only" in done.output


def test_there_are_no_outputs_to_keep(suite, tmp_path):
    done = tosavec("run", suite, "--compile-only", "--results", tmp_path / "results")
    assert done.code == 2
    assert "has none" in done.output
