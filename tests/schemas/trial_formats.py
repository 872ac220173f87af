"""Run by test_new_format.py, on a copy of the product that has these formats."""

import numpy as np
import pytest

from tests.graphs import as_test, block, data, results
from tosavec.generator.families import recipes_for
from tosavec.generator.numbers import number
from tosavec.generator.planning import plan
from tosavec.lowering.mlir import to_mlir
from tosavec.operators import OPERATORS
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.npy import read_tensor, write_tensor
from tosavec.schemas.graph import flatbuffer
from tosavec.schemas.graph.file import decode_graph, encode_graph
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.selection import Selection

F4 = DType.FP4E2M1


def test_all_sixteen_fp4_values_are_finite():
    sizes = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
    values = F4.widen(np.arange(16, dtype=np.uint8).view(F4.storage))
    assert values.tolist() == sizes + [-size for size in sizes]
    with pytest.raises(BadInput, match="no fp4e2m1 number"):
        number(F4, "nan")


def test_fp4_rounds_ties_to_even_and_saturates():
    given = [0.25, 0.2500001, 0.75, 1.25, 2.5, 3.5, 5, 5.0000001, 7, -1e9, np.inf]
    assert F4.held(given).tolist() == [0, 0.5, 1, 1, 2, 4, 4, 6, 6, -6, 6]


@pytest.mark.parametrize(
    ("dtype", "values", "packed", "spelled"),
    [
        (F4, [0.5, -6, 3], b"\xf1\x05", '"0x010F05"> : tensor<3xf4E2M1FN>'),
        (DType.FP6E2M3, [1, 0, -7.5, 0.125, 1], b"\x08\xf0\x07\x08", '"0x08003F0108">'),
    ],
)
def test_a_constant_is_packed_and_read_back(tmp_path, dtype, values, packed, spelled):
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


@pytest.mark.parametrize(("op", "dtype"), operators_of(F4))
def test_every_recipe_gives_legal_data(op, dtype):
    for test in every_recipe(op, dtype):
        outputs = results(test)  # raises if a REQUIRE is broken
        assert [output.shape for output in outputs] == [tensor.shape for tensor in test.outputs]
