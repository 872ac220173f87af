import json
import math
import subprocess
from dataclasses import fields

import pytest

from tests.graphs import (
    BF16,
    BOOL,
    F16,
    F32,
    I4,
    I8,
    I16,
    I48,
    SHAPE,
    arm_tool,
    block,
    data,
    elementwise,
    empty,
    node,
    with_rng,
)
from tests.operators.compare import anything
from tosavec.operators import operators_for
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Attributes, Graph, NanMode, ResizeMode, RoundingMode, Tensor
from tosavec.schemas.graph.file import decode_graph, encode_graph, read_graph
from tosavec.schemas.graph.flatbuffer import pack
from tosavec.schemas.spec import DRAFT_SPEC

OPERATORS = operators_for(DRAFT_SPEC)
ATTRIBUTES = {
    "axis": -2,
    "nan_mode": NanMode.IGNORE,
    "kernel": (1, 2),
    "stride": (3, 4),
    "pad": (5, 6, 7, 8),
    "out_pad": (-1, 9, 10, 11),
    "dilation": (12, 13),
    "acc_type": I48,
    "local_bound": True,
    "inverse": True,
    "min_val": -2,
    "max_val": 3,
    "round": True,
    "perms": (2, 0, 1),
    "mode": ResizeMode.BILINEAR,
    "scale32": True,
    "rounding_mode": RoundingMode.DOUBLE_ROUND,
    "per_channel": True,
    "input_unsigned": True,
    "output_unsigned": True,
    "allow_broadcast": True,
    "block_size": 32,
    "operator_name": "gélu",
    "domain_name": "npu",
    "implementation_attrs": b"\0\xff",
    "then_graph": "a",
    "else_graph": "b",
    "cond_graph": "c",
    "body_graph": "d",
}


def every_operator():
    """Not a legal graph, but each operator with each of its attributes set."""
    nodes = [
        node(name, "x", "y", **{key: ATTRIBUTES[key] for key in operator.attributes})
        for name, operator in OPERATORS.items()
    ]
    constants = {
        "nibbles": data(I4, [1, -2, 7]),
        "wide": data(I48, [-2]),
        "flags": data(BOOL, [1, 0]),
        "brain": data(BF16, 1),
        "dims": data(SHAPE, [258]),
        "state": Tensor("", I8, (), data(I8, 5).data, "counter"),
    }
    others = {f"no_{dtype}": empty(dtype, 32) for dtype in DType if dtype is not SHAPE}
    tensors = {"x": empty(I16, 2, 3), "y": empty(I16), **constants, **others}
    return Graph.of(block("main", "x", "y", *nodes, **tensors), block("a", "", ""), spec=DRAFT_SPEC)


def contents(graph):
    def described(tensor):
        raw = None if tensor.data is None else (tensor.data.dtype, tensor.data.tobytes())
        return tensor.name, tensor.dtype, tensor.shape, tensor.variable, raw

    return [
        (b.name, b.inputs, b.outputs, b.nodes, {n: described(t) for n, t in b.tensors.items()})
        for b in graph.blocks.values()
    ]


def test_every_operator_and_attribute_survives_a_round_trip():
    assert set(ATTRIBUTES) == {field.name for field in fields(Attributes)}
    assert set(ATTRIBUTES) == {name for op in OPERATORS.values() for name in op.attributes}
    graph = every_operator()
    assert contents(decode_graph(encode_graph(graph))) == contents(graph)


@with_rng(10)
def test_constants_of_every_type_survive_a_round_trip(rng):
    shape = rng.choice([(), (1,), (3,), (2, 2), (3, 1, 5)])
    plain = [dtype for dtype in DType if dtype is not SHAPE and not dtype.is_mx]
    tensors = {dtype.name: anything(rng, dtype, shape) for dtype in plain}
    for dtype in (dtype for dtype in DType if dtype.is_mx):
        values = [[rng.lognormvariate(0, 3) for _ in range(64)] for _ in range(2)]
        tensors[dtype.name] = data(dtype, values)
    graph = Graph.of(block("main", "", "", s=data(SHAPE, shape), **tensors), spec=DRAFT_SPEC)
    assert contents(decode_graph(encode_graph(graph))) == contents(graph)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [(I8, -128, 127), (F16, -math.inf, 65504), (BF16, 2**-133, 2.0**127), (F32, 0.5, math.inf)],
)
def test_clamp_s_bounds_survive_a_round_trip(dtype, low, high):
    graph = elementwise("CLAMP", dtype, [0], min_val=low, max_val=high).graph
    attributes = decode_graph(encode_graph(graph)).main.nodes[0].attributes
    assert (attributes.min_val, attributes.max_val) == (low, high)


@pytest.fixture(scope="module")
def flatc_json(tmp_path_factory):
    """What Arm's flatc and schema make of our file."""
    folder = tmp_path_factory.mktemp("flatc")
    (folder / "test.tosa").write_bytes(encode_graph(every_operator()))
    options = ["--json", "--strict-json", "--defaults-json", "-o", folder, arm_tool("tosa.fbs")]
    subprocess.run([arm_tool("flatc"), *options, "--", folder / "test.tosa"], check=True)
    return folder / "test.json"


def test_flatc_reads_the_operators_that_we_wrote(flatc_json):
    document = json.loads(flatc_json.read_text())
    assert document["version"] == {"_major": 1, "_minor": 1, "_patch": 0, "_draft": True}
    operators = document["regions"][0]["blocks"][0]["operators"][-len(OPERATORS) :]
    spelled = json.loads(json.dumps(ATTRIBUTES | {"implementation_attrs": [0, 255]}))
    spelled |= {"acc_type": "INT48", "min_val": [254, 255] + [0] * 6, "max_val": [3] + [0] * 7}
    spelled["block_size"] = "BLOCK_SIZE_32"
    for (name, operator), read in zip(OPERATORS.items(), operators, strict=True):
        assert (read["op"], read["inputs"], read["outputs"]) == (name, ["x"], ["y"])
        assert read["attribute_type"].upper() == name.replace("_", "") + "ATTRIBUTE"
        for key in operator.attributes:
            assert read["attribute"][key] == spelled[key]


def test_flatc_reads_the_tensors_that_we_wrote(flatc_json):
    main = json.loads(flatc_json.read_text())["regions"][0]["blocks"][0]
    tensors = {tensor["name"]: tensor for tensor in main["tensors"]}
    assert tensors["x"]["shape"] == [2, 3]
    assert tensors["nibbles"]["data"] == [0xE1, 0x07]
    assert tensors["wide"]["data"] == [254, 255, 255, 255, 255, 255]
    assert tensors["flags"]["data"] == [1, 0]
    assert tensors["brain"]["data"] == [0x80, 0x3F]
    assert (tensors["state"]["variable"], tensors["state"]["variable_name"]) == (True, "counter")
    assert main["shapes"] == [{"name": "dims", "rank": 1, "data": [2, 1, 0, 0, 0, 0, 0, 0]}]
    for dtype in set(DType) - {SHAPE}:
        assert tensors[f"no_{dtype}"]["type"] == dtype.element.upper()
        assert (tensors[f"no_{dtype}"]["scale_type"] == "FP8UE8M0") == dtype.is_block_scaled


def test_flatc_s_json_is_read_as_the_same_graph(flatc_json):
    assert contents(read_graph(flatc_json)) == contents(every_operator())


def document(op="ABS", version=(1, 0), **tensor):
    main = {
        "name": "main",
        "operators": [{"op": op, "inputs": ["x"], "outputs": ["x"]}],
        "tensors": [{"name": "x", "shape": [2], "type": "FP32"} | tensor],
    }
    stamp = {"_major": version[0], "_minor": version[1], "_patch": 0, "_draft": True}
    return {"version": stamp, "regions": [{"name": "main", "blocks": [main]}]}


@pytest.fixture(params=["test.tosa", "test.json"])
def read(request, tmp_path):
    """Reads a document from a file, in each of the two forms."""
    path = tmp_path / request.param

    def write_and_read(root):
        is_json = path.suffix == ".json"
        path.write_bytes(json.dumps(root, default=list).encode() if is_json else pack(root))
        return read_graph(path)

    return write_and_read


def test_a_1_1_draft_stamp_alone_is_accepted(read):
    assert read(document(version=(1, 1))).main.nodes == (node("ABS", "x", "x"),)


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (document("ARGMIN"), "operator ARGMIN belongs to TOSA 1.1"),
        (document(type="INT64"), "type INT64 belongs to TOSA 1.1"),
        (document(is_unranked=True), "unranked"),
        (document("UNKNOWN"), "unknown operator"),
        (document(version=(0, 80)), "TOSA 1.x"),
        (document() | {"regions": []}, "no block"),
        (document("CONV2D"), "lacks its attributes"),
        (document(data=bytes(7)), "holds 7 bytes, but its shape needs 8"),
        (document(shape=[1 << 20, 1 << 18]), "274,877,906,944 elements; the limit is"),
        (document(shape=[0, 1 << 30, 1 << 30, 1 << 30]), "the limit is"),
        (document(shape=[1] * 33), "rank 33"),
        (document(type="SHAPE", shape=[2, 2]), "not a list of values"),
    ],
)
def test_a_graph_that_cannot_be_used_is_refused_with_its_file_and_cause(read, root, message):
    with pytest.raises(BadInput, match=rf"test\.(tosa|json): .*{message}"):
        read(root)


def test_many_tensors_of_a_legal_size_are_refused_together():
    graph = Graph.of(block("main", "", "", **{f"t{i}": empty(I8, 1 << 28) for i in range(9)}))
    with pytest.raises(BadInput, match="elements in all"):
        decode_graph(encode_graph(graph))


def test_a_constant_s_spare_bytes_are_ignored(read):
    graph = read(document(type="INT8", shape=[1], data=bytes(range(5, 105))))
    assert graph.main.tensors["x"].data.tolist() == [5]


@pytest.mark.parametrize(
    ("fields", "dtype"),
    [
        ({"type": "FP32", "scale_type": "UNKNOWN", "block_shape": "UNKNOWN"}, "fp32"),
        (
            {"type": "MXINT8", "scale_type": "FP8UE8M0", "block_shape": "BLOCK_SHAPE_32"},
            "bs32_mxint8",
        ),
    ],
)
def test_the_json_form_gives_a_block_s_shape_by_name(tmp_path, fields, dtype):
    path = tmp_path / "test.json"
    path.write_text(json.dumps(document(version=(1, 1), shape=[32], **fields)))
    assert read_graph(path).main.tensors["x"].dtype == dtype
