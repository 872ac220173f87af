"""Arm's ML SDK for Vulkan, where its extra is installed. Most of these also need lavapipe."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.graphs import BF16, I8, I32, array, as_test, block, elementwise, empty, node
from tests.lowered import choice
from tests.runner.harness import described, identity, suite_of, tosavec
from tosavec.runner.backends import BackendSpec, Rejected, Unsupported

pytestmark = pytest.mark.skipif(
    not find_spec("model_converter"), reason="the vulkan extra is not installed"
)
with_lavapipe = pytest.mark.skipif(
    not Path(sys.prefix, "lavapipe").is_dir(), reason="lavapipe is not installed"
)


@with_lavapipe
def test_a_batch_gives_each_test_its_own_answer():
    tensors = dict.fromkeys(("unread", "x", "y"), empty(I8, 2))
    drops_an_input = as_test(
        block("main", "unread x", "y", node("BITWISE_NOT", "x", "y"), **tensors),
        unread=array(I8, [1, 2]),
        x=array(I8, [0, -8]),
    )
    illegal = described(elementwise("ADD", I32, [1, 2], [1, 2, 3]), expected_failure=True)
    scalars, halves = elementwise("SUB", I32, 7, 9), elementwise("ADD", BF16, [1.5, 2], [1, -4])
    tests = [illegal, drops_an_input, choice(True), scalars, halves]
    refusal, (inverted,), lack, (difference,), (sums,) = (
        BackendSpec("vulkan").create().run_batch(tests)
    )
    assert isinstance(refusal, Rejected)
    assert isinstance(lack, Unsupported)
    assert (inverted.tolist(), difference.tolist(), sums.tolist()) == ([-1, 7], -2, [2.5, -2])


@with_lavapipe
@pytest.mark.parametrize("outputs", ["x y", "z unread y"])
def test_an_output_may_share_the_binding_of_an_input(outputs):
    tensors = dict.fromkeys(("unread", "x", "y", "z"), empty(I8, 2))
    nodes = node("BITWISE_NOT", "x", "y"), node("BITWISE_XOR", "x y", "z")
    values = {"unread": [1, 2], "x": [0, -8], "y": [-1, 7], "z": [-1, -1]}
    inputs = {name: array(I8, values[name]) for name in ("unread", "x")}
    test = as_test(block("main", "unread x", outputs, *nodes, **tensors), **inputs)
    got = BackendSpec("vulkan").create().run(test)
    assert [one.tolist() for one in got] == [values[name] for name in outputs.split()]


def test_without_a_driver_it_says_how_to_install_one_and_still_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "no-driver.json"))
    suite = suite_of(tmp_path, only=identity())
    flags = "--backend", "vulkan", "--backend-option", "lavapipe=none"
    done = tosavec("run", suite, *flags)
    assert done.code == 2
    assert "-c conda-forge mesa-lavapipe libvulkan-loader" in done.output
    assert tosavec("run", suite, *flags, "--compile-only").statuses == {"only": "pass"}


def test_a_prefix_without_lavapipe_is_bad_usage(tmp_path):
    flags = "--backend", "vulkan", "--backend-option", f"lavapipe={tmp_path}"
    done = tosavec("run", suite_of(tmp_path, only=identity()), *flags)
    assert done.code == 2
    assert f"{tmp_path} holds no lavapipe" in done.output
