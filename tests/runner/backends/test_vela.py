"""Vela, where its extra is installed."""

from importlib.util import find_spec

import pytest

from tests.graphs import F32, I32, elementwise
from tests.runner.harness import described, identity, suite_of, tosavec

pytestmark = pytest.mark.skipif(not find_spec("ethosu"), reason="the vela extra is not installed")


def test_it_takes_a_valid_graph_refuses_an_illegal_one_and_lacks_floats(tmp_path):
    tests = {
        "valid": elementwise("ADD", I32, [1, 2], [3, 4]),
        "illegal": described(elementwise("ADD", I32, [1, 2], [1, 2, 3]), expected_failure=True),
        "floats": elementwise("ADD", F32, [1, 2], [3, 4]),
    }
    done = tosavec("run", suite_of(tmp_path, **tests), "--backend", "vela")
    assert done.statuses == {"valid": "pass", "illegal": "pass", "floats": "unsupported"}
    assert "vela (compile only)" in done.output


def test_an_uncaught_exception_is_an_error_of_one_line(tmp_path):
    three = described(elementwise("ADD", I32, [1], [2], [3]), expected_failure=True)
    done = tosavec("run", suite_of(tmp_path, three=three), "--backend", "vela")
    assert done.statuses == {"three": "error"}
    assert "Vela exited with code 1: IndexError" in done.output
    assert "Traceback" not in done.output


@pytest.mark.parametrize(
    ("option", "said"),
    [("accelerator=ethos-u86", "ethos-u85"), ("flags=--no-such-flag", "--no-such-flag")],
)
def test_a_wrong_option_is_bad_usage(tmp_path, option, said):
    flags = "--backend", "vela", "--backend-option", option
    done = tosavec("run", suite_of(tmp_path, only=identity()), *flags)
    assert done.code == 2
    assert said in done.output
