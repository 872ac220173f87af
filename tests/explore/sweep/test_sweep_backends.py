"""How a sweep drives a backend, and what a misdeed costs."""

from importlib.util import find_spec

import pytest

from tests.explore.sweeping import NOT, backend, seen


@pytest.mark.parametrize(
    ("deed", "status", "message"),
    [
        ("crash", "error", "exited with code 7"),
        ("hang", "error", "timed out"),
        ("shorten", "error", "has shape [4095]"),
        ("overwrite", "fail", "overwrote its input"),
    ],
)
def test_a_misdeed_costs_one_chunk_and_never_passes(sweep, deed, status, message):
    limit = ["--timeout", 1] if deed == "hang" else []
    code, _, found = sweep(*NOT, *backend("Inverter", deed=deed), *limit)
    assert (code, found["status"], found["checked"]) == (1, status, 65536 - 4096)
    (gap,) = found["gaps"]
    assert (gap["first"], gap["last"]) == (["0"], ["4095"])
    assert message in gap["message"]


@pytest.mark.parametrize(("deed", "status"), [("reject", "fail"), ("lack", "unsupported")])
def test_a_refused_graph_is_not_offered_again(sweep, tmp_path, deed, status):
    code, _, found = sweep(*NOT, *backend("Inverter", deed=deed, log=tmp_path / "log"))
    assert (code, found["status"], max(seen(tmp_path / "log"))) == (1, status, 4095)


def test_it_compiles_once(sweep, tmp_path):
    code, _, _ = sweep(*NOT, *backend("Compiler", log=tmp_path / "log"), "--shard", "1/3")
    assert (code, (tmp_path / "log").read_text()) == (0, "compiled\n")


@pytest.mark.parametrize(
    ("name", "module"),
    [("onnxruntime", "onnxruntime"), ("openvino", "openvino"), ("xla", "jax"), ("iree", "iree")],
)
def test_a_real_backend_reuses_its_graph_with_new_inputs(sweep, name, module):
    if not find_spec(module):
        pytest.skip(f"needs {module}")
    code, _, found = sweep("--op", "abs", "--dtype", "fp16", "--chunk", 9999, "--backend", name)
    assert (code, found["checked"]) == (0, 65536)


def test_a_command_is_graded(sweep):
    copy = "cp {dir}/input-0.npy {out}/result-0.npy"
    code, _, found = sweep("--op", "abs", "--dtype", "fp16", "--command", copy)
    assert (code, found["wrong"]) == (1, 32768 - 1023)  # the negative values that are no NaN
    assert [(span["low"], span["high"]) for span in found["ranges"]] == [(["-inf"], ["-0.0"])]
