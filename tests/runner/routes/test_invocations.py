"""Variables keep their values from one invocation of a graph to the next, on every route."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.graphs import F32, array, as_test, block, data, empty, node
from tests.runner.harness import backend, described, tosavec
from tosavec.cli.main import main
from tosavec.runner.backends.builtin import compute
from tosavec.verify import grade, load_test

NAME = "variable_write_4x5_i8_count1_invoked3_random"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invocations") / "suite"
    words = ["generate", str(folder), "--op", "variable_write", "-k", NAME, "--expected"]
    assert CliRunner().invoke(main, words).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def folder(suite):
    return next(suite.rglob(NAME))


def by_hand(test):
    """Each invocation gives the variable, then drops its first row and appends the input."""
    (value,) = (tensor.data for tensor in test.graph.main.tensors.values() if tensor.variable)
    (row,) = test.inputs.values()
    return [np.vstack([value[done:], *[row] * done]) for done in range(3)]


def test_each_invocation_reads_what_the_one_before_wrote(folder):
    test = load_test(folder)
    np.testing.assert_array_equal(compute(test), by_hand(test))
    third = np.load(folder / "expected" / "invocation-3" / "result-0.npy")
    np.testing.assert_array_equal(third, by_hand(test)[2])


def test_forgetting_them_fails(suite):
    done = tosavec("run", suite, "--fault", "variable_forgotten_between_invocations")
    assert done.statuses == {NAME: "fail"}
    assert "invocation-2/result-0" in done.output


@pytest.mark.parametrize(
    ("answers", "expected"), [((0, 1, 2), "pass"), ((0, 0, 0), "fail"), ((0,), "unsupported")]
)
def test_files_of_later_invocations_lie_in_folders(suite, folder, tmp_path, answers, expected):
    outputs, results = by_hand(load_test(folder)), tmp_path / folder.relative_to(suite)
    for inner, answer in zip((".", "invocation-2", "invocation-3"), answers, strict=False):
        (results / inner).mkdir(parents=True)
        np.save(results / inner / "result-0.npy", outputs[answer])
    assert tosavec("verify", suite, "--results", tmp_path).statuses == {NAME: expected}
    copy = f"cp -r {results}/. {{out}}"
    assert tosavec("run", suite, "--command", copy).statuses == {NAME: expected}


def test_kept_outputs_can_be_verified(suite, tmp_path):
    tosavec("run", suite, "--results", tmp_path)
    assert tosavec("verify", suite, "--results", tmp_path).statuses == {NAME: "pass"}


def test_a_class_that_cannot_be_called_twice_gets_no_claim(suite):
    done = tosavec("run", suite, *backend("OnlyOnce"))
    assert done.statuses == {NAME: "unsupported"}
    assert "run_invocations" in done.tests[NAME]["message"]
    assert "no claim for tosa-ext-variable" in done.output


def test_a_shrunk_test_keeps_its_invocations(folder, tmp_path):
    fault = "--fault", "variable_forgotten_between_invocations"
    done = CliRunner().invoke(main, ["shrink", str(folder), *fault, "--out", str(tmp_path / "bug")])
    assert done.exit_code == 0, done.output
    assert load_test(tmp_path / "bug").invocations == 3
    assert set(tosavec("run", tmp_path / "bug", *fault).statuses.values()) == {"fail"}


def test_a_variable_that_is_an_output_has_each_invocations_own_value():
    variable = replace(data(F32, [1]), variable="v")
    main = block("main", "x", "v", node("ADD", "v x", "v"), v=variable, x=empty(F32, 1))
    test = described(as_test(main, x=array(F32, [2])), tag=("tosavec-invocations-3",))
    assert grade(test, [array(F32, [value]) for value in (3, 5, 7)]).passed
    assert not grade(test, [array(F32, [7])] * 3).passed
