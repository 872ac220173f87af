"""Block-scaled tensors in .npy files, raw dumps, arrays and the flatbuffer, whole and damaged."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.graphs import block
from tests.tosa_1_1.blocks.plain import ELEMENTS, SCALE
from tests.tosa_1_1.blocks.tensors import FP4, Blocks, bare
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.npy import conform, read_tensor, write_tensor
from tosavec.schemas.graph import Graph, Tensor, flatbuffer, wire
from tosavec.schemas.graph.file import decode_graph, encode_graph
from tosavec.schemas.spec import DRAFT_SPEC

SMALL = Blocks.of("fp4e2m1", ([0.5, 1, -6, -0.0], 4), ([3], math.nan))
X = replace(SMALL.tensor, name="x")
PACKED = bytes.fromhex("218f" + "00" * 14 + "05" + "00" * 15)
SCALES = bytes([129, 255])


def written(path, tensor=X):
    write_tensor(path, tensor.dtype, tensor.data)
    return path


def test_the_elements_are_packed_in_one_file_and_the_scales_lie_in_another(tmp_path):
    written(tmp_path / "x.npy")
    elements, scales = np.load(tmp_path / "x.npy"), np.load(tmp_path / "x_scale.npy")
    assert (elements.dtype.str, elements.shape, elements.tobytes()) == ("|u1", (2, 16), PACKED)
    assert (scales.dtype.str, scales.shape, scales.tobytes()) == ("|V1", (2, 1), SCALES)


@pytest.mark.parametrize(
    ("name", "length"), list(zip(ELEMENTS, (32, 48, 48, 64, 64, 64), strict=True))
)
def test_both_kinds_of_file_give_back_every_bit(tmp_path, name, length):
    tensor = Blocks.random(name, 2, 3, 64).tensor
    for file in ("x.npy", "x.bin"):
        assert (
            read_tensor(written(tmp_path / file, tensor), tensor).tobytes() == tensor.data.tobytes()
        )
    assert np.load(tmp_path / "x.npy").shape == (2, 3, length)
    assert (tmp_path / "x.bin").stat().st_size == 2 * 3 * length


@pytest.mark.parametrize("name", ["fp4e2m1", "fp6e3m2", "mxint8", SCALE])
@pytest.mark.parametrize("shape", [(), (1,), (2,), (3,), (5,), (3, 1), (2, 3), (2, 4)], ids=str)
def test_a_bare_tensor_of_any_shape_comes_back(tmp_path, name, shape):
    tensor = bare(name, np.arange(15, 15 - math.prod(shape), -1).reshape(shape))
    for file in ("x.npy", "x.bin"):
        assert (
            read_tensor(written(tmp_path / file, tensor), tensor).tobytes() == tensor.data.tobytes()
        )


def test_a_file_may_have_one_element_in_each_byte(tmp_path):
    np.save(written(tmp_path / "x.npy"), SMALL.codes)
    written(tmp_path / "x.bin").write_bytes(SMALL.codes.tobytes())
    for file in ("x.npy", "x.bin"):
        assert read_tensor(tmp_path / file, X).tobytes() == X.data.tobytes()


def test_one_raw_dump_may_have_a_scale_beside_each_element(tmp_path):
    pairs = np.stack([SMALL.codes, SMALL.scale_codes.repeat(32, axis=1)], axis=2)
    pairs.tofile(tmp_path / "x.bin")
    assert read_tensor(tmp_path / "x.bin", X).tobytes() == X.data.tobytes()
    pairs[0, 7, 1] = 128
    pairs.tofile(tmp_path / "x.bin")
    with pytest.raises(BadInput, match="a block of x whose elements differ in their scale"):
        read_tensor(tmp_path / "x.bin", X)


@pytest.mark.parametrize("suffix", [".npy", ".bin"])
def test_a_missing_scale_file_is_named(tmp_path, suffix):
    path = written(tmp_path / f"x{suffix}")
    (tmp_path / f"x_scale{suffix}").unlink()
    with pytest.raises(BadInput, match=f"x_scale{suffix}: No such file"):
        read_tensor(path, X)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("x_scale.npy", np.zeros(2, np.uint8), r"shape \[2\], but x_scale is fp8ue8m0\[2, 1\]"),
        ("x_scale.npy", np.zeros((2, 32), np.uint8), r"shape \[2, 32\], but x_scale is"),
        ("x_scale.npy", np.ones((2, 1)), "8-byte float64 data, but x_scale is"),
        ("x_scale.npy", np.float32([[1], [3]]), r"3.0 at \[1, 0\], which is no fp8ue8m0 value"),
        ("x_scale.npy", np.float32([[0], [1]]), r"0.0 at \[0, 0\], which is no fp8ue8m0 value"),
        (
            "x.npy",
            np.zeros((2, 24), np.uint8),
            r"\[2, 24\], .* packs into bytes of shape \[2, 16\]",
        ),
        ("x.npy", np.zeros(32, np.uint8), r"\[32\], .* packs into bytes of shape \[2, 16\]"),
        ("x.npy", np.full((2, 32), 0x21, np.uint8), "0x21, which is more than one fp4e2m1 value"),
        ("x.bin", np.zeros(31, np.uint8), r"31 bytes, but a raw dump of fp4e2m1\[2, 32\] has 32"),
        (
            "x_scale.bin",
            np.zeros(3, np.uint8),
            r"3 bytes, but a raw dump of fp8ue8m0\[2, 1\] has 2",
        ),
    ],
)
def test_a_damaged_file_is_named_with_what_is_wrong(tmp_path, file, content, message):
    damaged = tmp_path / file
    path = written(tmp_path / f"x{damaged.suffix}")
    if damaged.suffix == ".npy":
        np.save(damaged, content)
    else:
        content.tofile(damaged)
    with pytest.raises(BadInput, match=f"{file}: .*{message}"):
        read_tensor(path, X)


def test_an_array_may_be_a_pair_of_codes_of_packed_bytes_or_of_fp32_numbers():
    packed = np.frombuffer(PACKED, np.uint8).reshape(2, 16)
    numbers = np.float32(SMALL.elements), np.float32(SMALL.scales)
    for pair in (SMALL.arrays, (packed, SMALL.scale_codes), numbers):
        assert conform(pair, X).tobytes() == X.data.tobytes()


def test_values_without_their_scales_are_refused():
    with pytest.raises(BadInput, match=r"its elements and its scales"):
        conform(np.float32(SMALL.values), X)


@pytest.mark.parametrize("name", ["fp4e2m1", "fp6e2m3", "mxint8"])
def test_nan_is_no_value_of_a_type_that_has_none(name):
    with pytest.raises(BadInput, match=f"nan at .0., which is no {name} value"):
        conform(np.float32([math.nan]), Tensor("x", DType(name), (1,)))


def test_half_as_many_fp4_values_are_not_taken_for_packed_ones():
    with pytest.raises(BadInput, match=r"has shape \[16\]"):
        conform(np.zeros(16, FP4.storage), Tensor("x", FP4, (32,)))


def encoded(tensor):
    return encode_graph(Graph.of(block("main", "", "x", x=tensor), spec=DRAFT_SPEC))


def fields_of(root):
    return root["regions"][0]["blocks"][0]["tensors"][0]


def changed(**fields):
    root = flatbuffer.unpack(encoded(X))
    fields_of(root).update({"data": PACKED, "scale_data": SCALES} | fields)
    return flatbuffer.pack(root)


def test_the_flatbuffer_has_the_elements_type_and_the_scales_in_fields_of_their_own():
    buffer = encoded(X)
    fields = fields_of(flatbuffer.unpack(buffer))
    assert (fields["type"], fields["shape"], bytes(fields["data"])) == ("FP4E2M1", (2, 32), PACKED)
    assert (fields["scale_type"], fields["block_shape"]) == ("FP8UE8M0", 32)
    assert bytes(fields["scale_data"]) == SCALES
    assert (buffer.index(b"\2\0\0\0" + SCALES) + 4) % 8 == 0


def test_the_numbers_on_the_wire():
    slots = [field.name for field in wire.TABLES["Tensor"]]
    assert slots[9:] == ["scale_type", "scale_data", "block_shape", "scale_offset", "scale_size"]
    types = "FP6E2M3", "FP6E3M2", "FP4E2M1", "FP8UE8M0", "INT64", "MXINT8"
    assert wire.ENUMS["DType"][13:] == types
    ops = "MATMUL_T", "CAST_FROM", "CAST_TO", "CONV2D", "RESHAPE", "ROW_GATHER"
    assert [wire.ENUMS["Op"].index(f"{op}_BLOCK_SCALED") for op in ops] == [76, 77, 78, 94, 97, 98]


@pytest.mark.parametrize("name", ELEMENTS)
def test_a_constant_comes_back_from_the_flatbuffer(name):
    blocks = Blocks.random(name, 3, 96)
    for tensor in (blocks.tensor, *blocks.pair):
        read = decode_graph(encoded(tensor)).main.tensors["x"]
        assert (read.dtype, read.shape) == (tensor.dtype, tensor.shape)
        assert read.data.tobytes() == tensor.data.tobytes()


def test_the_scales_may_lie_after_the_flatbuffer():
    buffer = changed(scale_data=b"", scale_offset=4096, scale_size=2).ljust(4096) + SCALES
    assert decode_graph(buffer).main.tensors["x"].data.tobytes() == X.data.tobytes()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scale_data": b""}, "constant x holds its elements, but not their scales"),
        ({"scale_data": b"\x7f"}, "constant x_scale holds 1 bytes, but its shape needs 2"),
        ({"scale_data": b"", "scale_offset": 2**40, "scale_size": 2}, "but not their scales"),
        ({"data": PACKED[:-1]}, "constant x holds 31 bytes, but its shape needs 32"),
        ({"block_shape": 16}, "blocks of 16 FP4E2M1 with a scale of FP8UE8M0, which is no TOSA"),
        ({"scale_type": "FP32"}, "with a scale of FP32, which is no TOSA type"),
        ({"type": "INT4"}, "blocks of 32 INT4"),
    ],
)
def test_a_damaged_constant_is_refused_with_its_cause(fields, message):
    with pytest.raises(BadInput, match=message):
        decode_graph(changed(**fields))


@pytest.mark.parametrize("name", ["fp8e4m3", "fp4e2m1"])
def test_a_graph_stamped_1_0_has_no_blocks(name):
    graph = Graph.of(block("main", "", "x", x=Blocks.random(name, 32).tensor))
    with pytest.raises(BadInput, match=r"belongs to TOSA 1\.1"):
        decode_graph(encode_graph(graph))
