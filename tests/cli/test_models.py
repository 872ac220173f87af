"""`show`, `eval` and `check` on a model's file."""

import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.cli.commands import files, tosavec
from tests.explore.networks import example
from tests.graphs import F32, I8, I32, SHAPE, arm_tool, block, data, empty, node
from tosavec.generator.models.locations import source_of
from tosavec.operators.execution.evaluator import evaluate
from tosavec.schemas.graph import Graph, Node, flatbuffer
from tosavec.schemas.graph.file import encode_graph

FUSION = ("--fault", "zero_pad_folded_despite_zero_point")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.tosa").write_bytes(encode_graph(example().graph))
    np.save("image.npy", example().inputs["input-0"])
    (tmp_path / "batch.tosa").write_bytes(with_locations(any_batch()))
    np.save("x.npy", np.arange(12, dtype=np.float32).reshape(2, 2, 3))
    np.save("y.npy", np.ones((1, 6), np.float32))


def any_batch():
    """x is [-1, 2, 3], and the output is x as rows of 6, plus y, without its first column."""
    main = block(
        "main",
        "x y",
        "net/out:0",
        node("RESHAPE", "x rows", "flat"),
        node("ADD", "flat y", "<b>sum</b>"),
        node("SLICE", "<b>sum</b> start size", "net/out:0"),
        x=empty(F32, -1, 2, 3),
        y=empty(F32, 1, 6),
        rows=data(SHAPE, [-1, 6]),
        start=data(SHAPE, [0, 1]),
        size=data(SHAPE, [-1, 5]),
        flat=empty(F32, -1, 6),
        **{"<b>sum</b>": empty(F32, -1, 6), "net/out:0": empty(F32, -1, 5)},
    )
    return Graph.of(main)


def with_locations(graph):
    root = flatbuffer.unpack(encode_graph(graph))
    main = root["regions"][0]["blocks"][0]
    for tensor in main["tensors"] + main["shapes"]:
        tensor["data"] = bytes(tensor["data"])
    for operator in main["operators"]:
        operator["location"] = {"text": f'loc("net.py":{len(operator["inputs"])}:1)'}
    return flatbuffer.pack(root)


BATCH = ("batch.tosa", "--input", "x=x.npy", "--input", "y=y.npy")


def test_show_lists_layers_with_their_names_and_sources():
    output = tosavec("show", "batch.tosa", "--shape", "x=4,2,3")
    assert "1  <b>sum</b>: fp32[4, 6] = ADD(flat, y)   from net.py:2:1" in output
    assert "input x: fp32[-1, 2, 3]" in output
    assert "needs: tosa-pro-fp" in output
    assert "as for --shape x=1,2,3" in tosavec("show", "batch.tosa")


def test_show_names_each_illegal_layer(tmp_path):
    nodes = node("ABS", "x", "a"), node("CLZ", "a", "b")
    main = block("main", "x", "b", *nodes, x=empty(I8, 2), a=empty(I8, 2), b=empty(I8, 2))
    (tmp_path / "bad.tosa").write_bytes(encode_graph(Graph.of(main)))
    output = tosavec("show", "bad.tosa", code=1)
    assert "illegal: layer 0, ABS a: ERROR_IF WrongType" in output
    assert "illegal: layer 1, CLZ b" in output
    assert "layer 0, ABS a is illegal" in tosavec("eval", "bad.tosa", "--out", "out", code=2)


def test_the_source_is_the_users_own_line():
    stack = ['File "/me/net.py", line 7, in forward', 'File "/x/torch/nn/conv.py", line 5, in f']
    event = {"aten_info": {"node_name": "conv_3"}, "torch_info": {"stack_trace": stack}}
    assert source_of(json.dumps(event)) == "/me/net.py:7"
    assert source_of(json.dumps({"aten_info": {"node_name": "conv_3"}})) == "conv_3"
    assert source_of("loc(unknown)") == source_of("") == ""


def test_eval_takes_an_unknown_dimension_from_the_input():
    tosavec("eval", *BATCH, "--out", "out")
    assert np.load("out/net_out_0.npy").tolist() == [[2, 3, 4, 5, 6], [8, 9, 10, 11, 12]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--input", "x=x.npy"), "no data is given for y"),
        (("--input", "z=x.npy"), "unknown input 'z'"),
        (("--input", "x.npy"), "say which input"),
        (("--input", "x=y.npy", "--input", "y=y.npy"), "y.npy, of shape [1, 6], does not fit x"),
        (("--input", "x=x.npy", "--input", "y=x.npy"), "has shape [2, 2, 3], but y is fp32[1, 6]"),
        (("--input", "x=gone.npy", "--input", "y=y.npy"), "gone.npy: No such file"),
        (("--shape", "x=2,2"), "--shape 2,2 does not fit x"),
        (("--shape", "x=two"), "not a list of sizes"),
        ((), "--shape x=1,2,3"),
    ],
)
def test_a_wrong_input_gets_a_list_of_the_inputs(words, message):
    output = tosavec("eval", "batch.tosa", *words, "--out", "out", code=2)
    assert message in output
    assert "x: fp32[-1, 2, 3]\n  y: fp32[1, 6]" in output


def test_data_that_breaks_a_require_names_its_layer(tmp_path):
    nodes = node("ABS", "x", "a"), node("ADD", "a a", "b")
    main = block("main", "x", "b", *nodes, x=empty(I32, 1), a=empty(I32, 1), b=empty(I32, 1))
    (tmp_path / "add.tosa").write_bytes(encode_graph(Graph.of(main)))
    np.save("big.npy", np.array([2**30], np.int32))
    output = tosavec("eval", "add.tosa", "--input", "big.npy", "--out", "out", code=2)
    assert "at layer 1, ADD b: REQUIRE" in output


def test_eval_replaces_only_its_own_files(tmp_path):
    tosavec("eval", "net.tosa", "--out", "out", "--all-tensors")
    first = files(tmp_path / "out")
    tosavec("eval", "net.tosa", "--out", "out", "--input", "out/input-0.npy")
    assert files(tmp_path / "out").keys() == {"input-0.npy", "result-15.npy", "tensors.json"}
    assert files(tmp_path / "out")["result-15.npy"] == first["result-15.npy"]
    (tmp_path / "out" / "tensors.json").unlink()
    assert "is in the way" in tosavec("eval", "net.tosa", "--out", "out", code=2)


def test_check_proves_a_wrong_fusion_with_a_minimal_test(tmp_path):
    reports = ("--json", "c.json", "--junit", "c.xml", "--html", "c.html", "--out", "bugs")
    output = tosavec("check", "net.tosa", "--input", "image.npy", *FUSION, *reports, code=1)
    assert "FAIL PAD, CONV2D are wrong only when fused" in output
    (finding,) = json.loads((tmp_path / "c.json").read_text())["findings"]
    assert finding["places"] == [[4, 5]]
    tosavec(*finding["rerun"].split()[1:], code=1)
    tosavec("run", finding["proof"])
    assert np.load(f"{finding['proof']}/input-0.npy").size == 1
    assert ElementTree.parse("c.xml").getroot().get("failures") == "2"
    assert (tmp_path / "c.html").read_text().count('<tr id="layer-') == 16


def test_check_passes_and_keeps_names_as_text(tmp_path):
    output = tosavec("check", *BATCH, "--backend", "builtin", "--html", "c.html")
    assert "3 layers: 3 right" in output
    page = (tmp_path / "c.html").read_text()
    assert "&lt;b&gt;sum" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "name what to check"),
        (("--dumps", ".", "--backend", "builtin"), "takes the place of an implementation"),
        (("--backend", "builtin", "--json", "net.tosa"), "would overwrite MODEL"),
        (("--backend", "builtin", "--input", "image.npy", "--html", "image.npy"), "overwrite"),
        (("--dumps", ".", "--input", "image.npy"), "no file is named after a layer's output"),
    ],
)
def test_check_refuses_what_makes_no_sense(words, message):
    assert message in tosavec("check", "net.tosa", *words, code=2)


def test_check_grades_dumps_in_either_form(tmp_path):
    tosavec("eval", "net.tosa", "--out", "dumps", "--all-tensors")
    assert "16 right" in tosavec("check", "net.tosa", "--dumps", "dumps")
    wrong = np.load("dumps/result-15.npy") ^ 1
    wrong.tofile("dumps/result-15.bin")
    assert "keep one" in tosavec("check", "net.tosa", "--dumps", "dumps", code=2)
    (tmp_path / "dumps" / "result-15.npy").unlink()
    output = tosavec("check", "net.tosa", "--dumps", "dumps", "--out", "bugs", code=1)
    assert "FAIL RESHAPE gave a wrong dump" in output
    assert "10 of 10 elements wrong" in tosavec("verify", "bugs/layer15_reshape", code=1)


def test_dumps_without_the_output_are_no_pass(tmp_path):
    tosavec("eval", "net.tosa", "--out", "dumps", "--all-tensors")
    (tmp_path / "dumps" / "result-15.npy").unlink()
    assert "an output was not dumped" in tosavec("check", "net.tosa", "--dumps", "dumps", code=1)
    words = ("check", "net.tosa", "--dumps", "dumps", "--input", "image.npy")
    assert "differs from the input" in tosavec(*words, code=2)


def test_a_dump_is_found_under_other_spellings_of_its_name(tmp_path):
    tosavec("eval", *BATCH, "--out", "out")
    (tmp_path / "dumps" / "net").mkdir(parents=True)
    (tmp_path / "out" / "net_out_0.npy").rename("dumps/net/OUT-0.npy")
    assert "equals the reference" in tosavec("check", *BATCH, "--dumps", "dumps")


def test_a_command_can_be_given_the_mlir_form(tmp_path):
    script = "import shutil, sys; shutil.copy(sys.argv[1], sys.argv[2]); sys.exit(3)"
    command = f'{sys.executable} -c "{script}" {{mlir}} {tmp_path}/seen.mlir'
    tosavec("run", "-k", "clz_3x5x7_i32_binades", "--command", command, code=1)
    assert "tosa.clz" in (tmp_path / "seen.mlir").read_text()


def test_a_model_may_be_mlir():
    words = [arm_tool("tosa-translate"), "--deserialize", "net.tosa", "-o", "net.mlir"]
    subprocess.run(words, check=True)
    assert "16 operators" in tosavec("show", "net.mlir")


def test_a_long_chain_is_evaluated_in_little_memory():
    size, length = 10_000, 500
    tensors = {f"x{n}": empty(F32, size) for n in range(length + 1)}
    nodes = [Node("ABS", (f"x{n}",), (f"x{n + 1}",)) for n in range(length)]
    main, inputs = block("main", "x0", f"x{length}", *nodes, **tensors), {"x0": np.ones(size, "f")}

    def peak(outputs):
        tracemalloc.start()
        evaluate(Graph.of(replace(main, outputs=outputs)), inputs)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most / (size * length)

    assert peak(main.outputs) < 0.5  # bytes for each element
    assert peak(tuple(tensors)[1:]) < 5


def test_a_layer_that_was_not_dumped_is_not_called_right():
    tosavec("eval", "net.tosa", "--out", "dumps")
    assert "16 layers: 1 right, 15 not checked" in tosavec("check", "net.tosa", "--dumps", "dumps")


@pytest.mark.parametrize(("command", "code"), [("true", 0), ("sh -c 'exit 3'", 1)])
def test_a_model_that_is_only_compiled_passes_if_it_compiles(command, code):
    output = tosavec("check", "net.tosa", "--command", command, "--compile-only", code=code)
    assert "only compiled" in output
