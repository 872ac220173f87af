"""The ERROR_IFs, level checks and REQUIREs that block-scaled tensors bring."""

import numpy as np
import pytest

from tests.graphs import E4M3, F16, F32, I8, I32, as_test, block, data, empty, results
from tests.tosa_1_1.blocks.plain import SCALE
from tests.tosa_1_1.blocks.tensors import (
    FP4,
    UE8M0,
    ZERO,
    Blocks,
    bare,
    cast,
    doubled,
    empty_pair,
    one,
    paired,
    scaled,
    shapes,
)
from tests.tosa_1_1.draft import in_draft
from tosavec.operators import IllegalGraph, Unpredictable, operators_for
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import ResizeMode
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.schemas.suite.testcase import write_test
from tosavec.verify import grade
from tosavec.verify.loading import read_test

BLOCKS = scaled("fp4e2m1")


def x(*shape):
    return Blocks.modest("fp4e2m1", *shape).tensor


def pair(*shape, name="fp4e2m1"):
    return Blocks.modest(name, *shape).pair


def ones(*shape, dtype=F32):
    return data(dtype, np.ones(shape))


def scales(*shape):
    return bare(SCALE, np.full(shape, 127))


def moved(op, operands, *shape, **attributes):
    return one(op, operands, empty(BLOCKS, *shape), **attributes)


def unscaled(*operands, **attributes):
    return paired("CAST_FROM", operands, empty(F32, *operands[0].shape), **attributes)


def reshaped(*operands, to=(4, 32), **attributes):
    return paired("RESHAPE", [*operands, *shapes(to)], *empty_pair("fp4e2m1", *to), **attributes)


def gathered(index, count):
    operands = [*pair(1, 3, 32), data(I32, [[index]]), data(I32, [count])]
    return paired("ROW_GATHER", operands, *empty_pair("fp4e2m1", 1, max(count, 1), 32))


def convolved(name="fp4e2m1", bias=1, pad=(0, 0, 0, 0), stride=(1, 1), dilation=(1, 1), size=3):
    factors = [*pair(1, size, 1, 32, name=name), *pair(3, 1, 1, 32, name=name)]
    operands = [*factors, ones(bias), *shapes(pad, stride, dilation)]
    return paired("CONV2D", operands, empty(F32, 1, 3, 1, 3))


def multiplied(a, b, *shape):
    return paired("MATMUL_T", [*a, *b], empty(F32, *shape))


ILLEGAL = [
    ("PartialBlock", cast(ones(2, 48), BLOCKS)),
    ("PartialBlock", cast(ones(), BLOCKS)),
    ("PartialBlock", cast(x(32, 16), F32)),
    ("PartialBlock", in_draft(as_test(block("main", "", "x", x=x(33))))),
    ("PartialBlock", moved("IDENTITY", [x(31)], 31)),
    ("PartialBlock", moved("RESHAPE", [x(64), *shapes([4, 16])], 4, 16)),
    ("PartialBlock", moved("CONCAT", [x(16), x(16)], 32, axis=0)),
    ("PartialBlock", moved("TILE", [x(16), *shapes([2])], 32)),
    ("PartialBlock", moved("SLICE", [x(64), *shapes([0], [16])], 16)),
    ("PartialBlock", moved("SLICE", [x(48), *shapes([0], [32])], 32)),
    ("PartialBlock", one("MATMUL_T", [ones(1, 8), x(1, 8), ZERO, ZERO], empty(F32, 1, 1))),
    ("PartialBlock", unscaled(*pair(48))),
    ("PartialBlock", reshaped(*pair(96), to=(2, 48))),
    ("StartInsideBlock", moved("SLICE", [x(64), *shapes([16], [32])], 32)),
    ("BlockAxisMoved", moved("TRANSPOSE", [x(32, 32)], 32, 32, perms=(1, 0))),
    ("BlocksInterpolated", doubled(x(1, 2, 2, 32), ResizeMode.BILINEAR)),
    ("WrongType", cast(ones(32, dtype=I8), BLOCKS)),
    ("WrongType", cast(x(32), scaled("mxint8"))),
    ("WrongType", cast(pair(32)[0], F32)),
    ("WrongType", moved("PAD", [x(32), *shapes([0, 32]), ZERO], 64)),
    ("WrongType", paired("CAST_FROM", pair(32), empty(F16, 32))),
    ("WrongType", convolved("mxint8")),
    ("WrongType", multiplied(pair(1, 1, 32), pair(1, 1, 32, name="mxint8"), 1, 1, 1)),
    ("WrongType", paired("RESHAPE", [pair(32)[0], *shapes([32])], empty(FP4, 32), block_size=1)),
    ("UnsignedInputNotInteger", one("CAST", [x(32)], empty(F32, 32), input_unsigned=True)),
    ("BZeroPointNotZero", one("MATMUL_T", [x(1, 32), x(1, 32), ZERO, ones(1)], empty(F32, 1, 1))),
    ("UnknownBlockSize", unscaled(*pair(64), block_size=64)),
    ("WrongBlockSize", unscaled(*pair(32), block_size=1)),
    ("WrongBlockSize", paired("RESHAPE", [ones(32), *shapes([32])], empty(F32, 32))),
    ("ListLengthMismatch", paired("RESHAPE", [*pair(32), *shapes([32])], empty(FP4, 32))),
    (
        "ListLengthMismatch",
        paired("RESHAPE", [ones(32, dtype=E4M3), *shapes([32])], *empty_pair("fp8e4m3", 32)),
    ),
    ("ScaleShapeMismatch", unscaled(pair(2, 64)[0], scales(2, 1))),
    ("ScaleShapeMismatch", unscaled(pair(2, 64)[0], scales(4))),
    ("ScaleShapeMismatch", unscaled(pair(2, 3, 32)[0], scales(3, 2, 1))),
    ("ScaleShapeMismatch", reshaped(pair(2, 64)[0], scales(4, 1))),
    ("ScaleShapeMismatch", reshaped(pair(2, 64)[0], scales(3, 2))),
    ("ScaleShapeMismatch", reshaped(pair(2, 64)[0], scales(1, 2, 2))),
    (
        "ScaleShapeMismatch",
        multiplied(pair(1, 1, 32), [pair(1, 2, 32)[0], scales(1, 1, 1)], 1, 1, 2),
    ),
    ("OutputShapeMismatch", paired("CAST_TO", [ones(64)], empty(FP4, 64), empty(UE8M0, 1))),
    ("TensorSizeMismatch", reshaped(*pair(64))),
    ("BroadcastShapesMismatch", multiplied(pair(1, 1, 32), pair(2, 1, 32), 1, 1, 1)),
    ("WrongRank", multiplied(pair(1, 32), pair(1, 32), 1, 1)),
    ("RowCountSmallerOne", gathered(0, 0)),
    ("BiasShapeMismatch", convolved(bias=2)),
    ("PadSmallerZero", convolved(pad=(-1, 1, 0, 0))),
    ("StrideSmallerOne", convolved(stride=(1, 0))),
    ("DilationSmallerOne", convolved(dilation=(0, 1))),
    ("OutputShapeNonInteger", convolved(stride=(2, 1), size=6)),
    ("OutputShapeMismatch", convolved(size=4)),
]


@pytest.mark.parametrize(("rule", "test"), ILLEGAL, ids=[rule for rule, _ in ILLEGAL])
def test_error_if(rule, test):
    with pytest.raises(IllegalGraph) as caught:
        results(test)
    assert caught.value.rule == rule


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (gathered(2, 2), "K - row_count"),
        (gathered(-1, 1), "K - row_count"),
        (convolved(stride=(1, 8193)), "at most 8192"),
        (convolved(dilation=(8193, 1)), "at most 8192"),
        (convolved(pad=(0, 0, 0, 8193)), "at most 8192"),
        (unscaled(*pair(1, 1, 1, 1, 1, 1, 32)), "rank is at most 6"),
    ],
)
def test_no_defined_result(test, message):
    with pytest.raises(Unpredictable, match=message):
        results(test)


@pytest.mark.parametrize("length", [33, 48])
def test_a_stored_test_with_a_partial_block_says_so(tmp_path, length):
    write_test(cast(x(2, length), F32), tmp_path)
    with pytest.raises(BadInput, match=r"is illegal.* last dimension is a multiple of 32"):
        grade(read_test(tmp_path), [np.zeros((2, length), np.float32)])


def test_the_operators_that_make_blocks_are_those_that_give_them_without_taking_any():
    for operator in operators_for(DRAFT_SPEC).values():
        rows = (row.types for row in operator.rows if {"in_t", "out_t"} <= row.types.keys())
        makes = any(t["out_t"].is_block_scaled and not t["in_t"].is_block_scaled for t in rows)
        assert operator.is_paired or operator.makes_blocks == makes, operator.name
