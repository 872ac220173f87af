"""Run by test_new_format.py, on a copy of the product that has this format."""

import numpy as np
import pytest

from tests.graphs import as_test, block, data, results
from tosavec.generator.families import recipes_for
from tosavec.generator.numbers import number
from tosavec.generator.planning import plan
from tosavec.lowering.mlir import to_mlir
from tosavec.operators import OPERATORS
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.npy import read_tensor, write_tensor
from tosavec.schemas.graph import flatbuffer
from tosavec.schemas.graph.file import decode_graph, encode_graph
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.selection import Selection

E3M4 = DType.FP8E3M4


def test_its_bits_give_subnormals_normals_infinities_and_nans():
    values = E3M4.widen(np.array([1, 0x10, 0x30, 0x6F, 0x70, 0x71], np.uint8).view(E3M4.storage))
    assert np.array_equal(values, [2**-6, 0.25, 1, 15.5, np.inf, np.nan], equal_nan=True)
    assert number(E3M4, "tiny") == 2**-6


def test_it_rounds_ties_to_even_and_overflows():
    given = [2**-7, 1 + 2**-5, 1 + 3 * 2**-5, 15.7, 15.75, -1e9]
    assert E3M4.held(given).tolist() == [0, 1, 1.125, 15.5, np.inf, -np.inf]


def test_a_constant_is_packed_and_read_back(tmp_path):
    dtype, values, packed = E3M4, [0.25, -1, 15.5], b"\x10\xb0\x6f"
    spelled = '"0x10B06F"> : tensor<3xf8E3M4>'
    constant = data(dtype, values)
    test = as_test(block("main", "", "c", c=constant))
    buffer = encode_graph(test.graph)
    (tensor,) = flatbuffer.unpack(buffer)["regions"][0]["blocks"][0]["tensors"]
    assert (tensor["type"], bytes(tensor["data"])) == (dtype.name, packed)
    assert dtype.widen(decode_graph(buffer).main.tensors["c"].data).tolist() == values
    assert spelled in to_mlir(test)
    write_tensor(tmp_path / "c.npy", dtype, constant.data)
    assert dtype.widen(read_tensor(tmp_path / "c.npy", constant)).tolist() == values


def every_recipe(op, dtype):
    names = tuple(recipes_for(OPERATORS[op], dtype))
    args = GeneratorArgs(target_dtype=(dtype,), data=names, tensor_dim_range=(3, 6), combine="each")
    cases = {case.recipe.name: case for case in plan(Selection.of(op=op), args=args).cases}
    assert set(cases) == set(names)
    return [case.load() for case in cases.values()]


def operators_of(dtype):
    plain = (op for op in OPERATORS.values() if op.variables)
    return [(op.name, dtype) for op in plain if any(row.dtype is dtype for row in op.rows)]


@pytest.mark.parametrize(("op", "dtype"), operators_of(E3M4))
def test_every_recipe_gives_legal_data(op, dtype):
    for test in every_recipe(op, dtype):
        outputs = results(test)  # raises if a REQUIRE is broken
        assert [output.shape for output in outputs] == [tensor.shape for tensor in test.outputs]
