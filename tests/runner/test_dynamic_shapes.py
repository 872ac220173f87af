"""--dynamic-shapes on every route."""

import re
import shlex
import sys
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from tests.graphs import F32, I8, I32, data, elementwise, empty, single
from tests.lowered import CASES
from tests.runner.harness import COPY, backend, identity, suite_of, tosavec
from tosavec.cli.main import main
from tosavec.generator.dynamic_shapes import DynamicShapes
from tosavec.lowering.mlir import to_mlir
from tosavec.runner.backends import BackendSpec, Unsupported

EACH_SIZE = """
import pathlib, shutil, sys
mlir, out = map(pathlib.Path, sys.argv[1:])
assert "tensor<?xi8>" in mlir.read_text()
for size in mlir.parent.rglob("in0.npy"):
    shutil.copy(size, out / size.relative_to(mlir.parent).with_name("result-out0.npy"))
"""


@pytest.fixture
def suite(tmp_path):
    return suite_of(tmp_path, only=identity(range(1, 9)))


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_the_mlir_form_has_unknown_dimensions():
    test = single("ARGMAX", [data(I8, [[1, 2, 3], [4, 5, 6]])], empty(I32, 2), axis=1)
    text = to_mlir(DynamicShapes(batch_only=True).sized(test))
    assert "@main(%v0: tensor<?x3xi8>) -> (tensor<?xi32>)" in text


def test_a_run_says_how_many_tests_had_unknown_dimensions(tmp_path):
    suite = suite_of(tmp_path, "vector", scalar=elementwise("ABS", F32, -1))
    done = tosavec("run", suite, "--dynamic-shapes")
    assert done.code == 0
    assert "1 of 2 tests had unknown dimensions" in done.output
    assert "builtin (dynamic shapes)" in done.output


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [("StaleCount", "fail", "3 of 8 elements wrong"), ("StaleShape", "error", "has shape [5]")],
)
def test_only_a_second_size_shows_a_stale_shape(suite, fault, status, said):
    assert tosavec("run", suite, "--backend", f"stale:{fault}").code == 0
    result = tosavec("run", suite, "--backend", f"stale:{fault}", "--dynamic-shapes").tests["only"]
    assert result["status"] == status
    assert said in result["message"]
    assert "that was at size 2" in result["message"]
    assert "compiled for int8[?]\n  size 1: [5]\n  size 2: [8]\n  size 3: [1]" in result["message"]
    assert said in invoke(*shlex.split(result["rerun"])[1:]).output


def test_fuzz_shrinks_a_stale_shape_to_a_test_that_still_shows_it(tmp_path):
    flags = "--backend", "stale:StaleCount", "--dynamic-shapes", "-j", 1
    done = invoke(
        "fuzz", *flags, "--op", "abs", "--dtype", "int32", "--tests", 5, "--out", tmp_path
    )
    assert done.exit_code == 1
    commands = re.findall(r"again: tosavec (.*)", done.output)
    assert any(str(tmp_path) in command for command in commands)
    for command in commands:
        assert "that was at size" in invoke(*shlex.split(command)).output


def test_a_command_gets_each_size_in_a_folder(suite):
    command = shlex.join([sys.executable, "-c", EACH_SIZE, "{mlir}", "{out}"])
    assert tosavec("run", suite, "--command", command, "--dynamic-shapes").code == 0


def test_a_command_that_runs_only_the_first_size_is_unsupported(suite):
    command = shlex.join(["sh", "-c", COPY, "{mlir}"])
    result = tosavec("run", suite, "--command", command, "--dynamic-shapes").tests["only"]
    assert result["status"] == "unsupported"
    assert "size-2/result-out0.npy: no such file" in result["message"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--command", COPY), "cannot leave dimensions unknown"),
        (backend("Identity"), "cannot leave dimensions unknown"),
        (("--compile-only",), "cannot go with a run that only compiles"),
        (("--dynamic-batch",), "and not both"),
    ],
)
def test_what_cannot_run_several_sizes_says_so(suite, flags, said):
    done = tosavec("run", suite, "--dynamic-shapes", *flags)
    assert done.code == 2
    assert said in done.output


@pytest.mark.parametrize("name", ["onnxruntime", "openvino", "iree"])
def test_real_backends_run_one_compilation_at_each_size(name):
    if not find_spec(name):
        pytest.skip(f"{name} is not installed")
    test = single("REDUCE_SUM", [data(I32, [[1, 2, 3], [4, 5, 6]])], empty(I32, 2, 1), axis=1)
    outputs = BackendSpec(name).create().run_sizes(DynamicShapes().sized(test))
    assert [output.tolist() for output in outputs] == [[[11]], [[6], [15]], [[6]]]


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="onnxruntime is not installed")
def test_an_onnx_form_that_holds_a_size_is_unsupported_and_never_wrong():
    runtime, unsupported = BackendSpec("onnxruntime").create(), set()
    for test, _ in CASES.values():
        for dynamic in DynamicShapes(), DynamicShapes(batch_only=True):
            sized = dynamic.sized(test)
            try:
                outputs = runtime.run_sizes(sized)
            except Unsupported:
                unsupported.add((test.op, dynamic.batch_only))
                continue
            known = [output for size in sized.sizes for output in runtime.run(size)]
            assert [x.tolist() for x in outputs] == [x.tolist() for x in known]
    assert ("RESIZE", False) in unsupported
    assert {op for op, _ in unsupported} <= {"RESIZE", "AVG_POOL2D"}
    assert not any(batch_only for _, batch_only in unsupported)
