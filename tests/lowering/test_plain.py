"""The plain form of a test: its keys, and its files for $readmemh."""

import re
from dataclasses import replace
from math import inf
from urllib.parse import unquote

import numpy as np
import pytest

from tests.graphs import (
    BF16,
    BOOL,
    E4M3,
    F16,
    F32,
    I4,
    I8,
    I16,
    I32,
    I48,
    as_test,
    block,
    data,
    elementwise,
    empty,
    node,
    single,
)
from tosavec.lowering.plain import write_plain
from tosavec.lowering.plain.files import PLAIN_NAMES


@pytest.fixture
def plain(tmp_path):
    """A test's keys. One that names a file gives the file's lines."""

    def written(test):
        write_plain(test, tmp_path)
        assert all(re.fullmatch(PLAIN_NAMES, file.name) for file in tmp_path.iterdir())
        lines = [line.partition(" ") for line in (tmp_path / "plain.txt").read_text().splitlines()]
        keys = {key: value for key, _, value in lines}
        assert len(keys) == len(lines)
        for key in filter(lambda key: key.endswith(".data"), keys):
            keys[key] = (tmp_path / keys[key]).read_text().split()
        return keys

    return written


def test_a_convolution_has_its_attributes_and_every_operand_by_its_role(plain):
    operands = [data(I8, [[[[1], [-2]]]]), data(I8, [[[[3]]]]), data(I32, [-4])]
    operands += [data(I8, [5]), data(I8, [-6])]
    geometry = {"pad": (0, 0, 0, 1), "stride": (1, 2), "dilation": (1, 1)}
    keys = plain(single("CONV2D", operands, empty(I32, 1, 1, 2, 1), acc_type=I32, **geometry))
    wanted = {
        "op": "CONV2D",
        "illegal": "0",
        "nodes": "1",
        "node0.inputs": "input weight bias input_zp weight_zp",
        "node0.pad": "0 0 0 1",
        "node0.stride": "1 2",
        "node0.local_bound": "0",
        "node0.acc_type": "int32",
        "node0.input.shape": "1 1 2 1",
        "node0.input.source": "input",
        "node0.input.data": ["01", "fe"],
        "node0.bias.data": ["fffffffc"],
        "node0.weight_zp.source": "constant",
        "node0.weight_zp.data": ["fa"],
        "node0.output.source": "computed",
        "output0.type": "int32",
        "output0.result": "result-out0.bin",
    }
    assert {key: keys[key] for key in wanted} == wanted
    assert not [key for key in keys if key.startswith("set")]


@pytest.mark.parametrize(
    ("dtype", "values", "lines"),
    [
        (BOOL, [1, 0], "01 00"),
        (I4, [-7, 7], "f9 07"),
        (I16, [-2, 258], "fffe 0102"),
        (I48, [-2, 2**40], "fffffffffffffffe 0000010000000000"),
        (E4M3, [-1, 448], "b8 7e"),
        (F16, [-0.0, inf], "8000 7c00"),
        (BF16, [1.5, -2], "3fc0 c000"),
        (F32, 1.5, "3fc00000"),
        (I8, [], ""),
    ],
)
def test_a_file_holds_the_bits_of_each_value(plain, dtype, values, lines):
    assert plain(elementwise("IDENTITY", dtype, values))["input0.data"] == lines.split()


def test_a_file_is_in_c_order_whatever_the_array_s_layout(plain):
    test = elementwise("IDENTITY", I8, [[1, 2], [3, 4]])
    keys = plain(replace(test, inputs={"in0": test.inputs["in0"].T}))
    assert keys["input0.data"] == ["01", "03", "02", "04"]


def test_a_float_attribute_has_its_bits_too(plain):
    keys = plain(elementwise("CLAMP", F16, [0], min_val=-inf, max_val=1.5))
    assert (keys["node0.min_val"], keys["node0.min_val_bits"]) == ("-inf", str(0xFC00))
    assert (keys["node0.max_val"], keys["node0.max_val_bits"]) == ("1.5", str(0x3E00))
    assert plain(elementwise("CLAMP", I8, [0], min_val=-3, max_val=4))["node0.min_val"] == "-3"


def test_nodes_come_in_an_order_that_runs_and_share_tensors_by_number(plain):
    nodes = node("CONCAT", "y x y", "z"), node("ABS", "x", "y")
    main = block("main", "x", "z", *nodes, x=empty(I32, 1), y=empty(I32, 1), z=empty(I32, 3))
    keys = plain(as_test(main, x=np.int32([7])))
    assert [keys[key] for key in ("op", "node0.op", "node1.op")] == ["GRAPH", "ABS", "CONCAT"]
    assert keys["node1.inputs"] == "input1_0 input1_1 input1_2"
    numbers = [keys[f"node1.input1_{i}.tensor"] for i in range(3)]
    y, x = keys["node0.output.tensor"], keys["input0.tensor"]
    assert numbers == [y, x, y]
    assert x != y


def test_a_test_of_a_constant_keeps_its_node(plain):
    keys = plain(as_test(block("main", "", "c", c=data(I8, [9]))))
    assert (keys["node0.op"], keys["node0.output.data"]) == ("CONST", ["09"])


def test_control_flow_names_blocks_by_number_and_a_variable_is_one_tensor(plain):
    variable = replace(data(I8, [5]), variable="state")
    choice = node("COND_IF", "c", "y", then_graph="yes", else_graph="nowhere")
    write = node("IDENTITY", "y", "v")
    main = block("main", "c", "y", choice, write, c=empty(BOOL), y=empty(I8, 1), v=variable)
    read = node("IDENTITY", "w", "y")
    branch = block("yes", "", "y", read, y=empty(I8, 1), w=variable.holding(None))
    keys = plain(as_test(main, branch, c=np.array(True)))
    assert (keys["node0.then_graph"], keys["node0.else_graph"]) == ("1", "-1")
    assert (keys["node1.op"], keys["block1.node0.op"]) == ("VARIABLE_WRITE", "VARIABLE_READ")
    assert keys["block1.node0.variable.tensor"] == keys["node1.variable.tensor"]
    assert keys["block1.node0.variable.data"] == ["05"]
    assert keys["block1.output0.tensor"] != keys["output0.tensor"]


def test_an_illegal_graph_is_described_as_it_is(plain):
    nodes = node("ADD", "y", "x"), node("MAXIMUM", "x x ghost", "y", nan_mode=None)
    keys = plain(as_test(block("main", "", "y", *nodes, x=empty(I32, -1), y=empty(I32))))
    assert (keys["node0.inputs"], keys["node1.inputs"]) == ("input1", "input1 input2 extra_0")
    assert (keys["node1.extra_0.tensor"], keys["node1.nan_mode"]) == ("-1", "UNKNOWN")
    assert (keys["node0.output.shape"], keys["output0.shape"]) == ("-1", "")


def test_a_name_from_the_graph_is_only_ever_one_word_of_a_value(plain):
    name = '../a b\n"*/ ??/ \\ é %41'
    main = block("main", "x", "x", x=empty(I8, 1))
    main = replace(main, tensors={name: empty(I8, 1, name=name)}, inputs=(name,), outputs=(name,))
    keys = plain(replace(as_test(main, **{name: np.int8([1])}), name=name))
    assert unquote(keys["name"]) == unquote(keys["input0.name"]) == name
    assert re.fullmatch(r"[\w./%]+", keys["name"], re.ASCII)
    assert all(re.fullmatch(r"\w+(\.\w+)*", key) for key in keys)
