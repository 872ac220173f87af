"""ERROR_IFs and LEVEL_CHECKs, each broken by a graph that is otherwise legal."""

import math

import numpy as np
import pytest

from tests.graphs import (
    BOOL,
    F16,
    F32,
    I4,
    I8,
    I16,
    I32,
    I48,
    SHAPE,
    data,
    elementwise,
    empty,
    results,
    single,
)
from tosavec.operators import IllegalGraph, Unpredictable
from tosavec.schemas.graph import ResizeMode, RoundingMode


def zeros(dtype, *shape):
    return data(dtype, np.zeros(shape))


def conv(op="CONV2D", dtype=F32, out=(1, 3, 3, 2), bias=2, zps=(0, 0), channels=1, **changes):
    operands = [zeros(dtype, 1, 4, 4, 1), zeros(dtype, 2, 2, 2, channels), zeros(F32, bias)]
    operands += [data(dtype, [zp]) for zp in zps]
    attributes = {"stride": (1, 1), "acc_type": F32}
    attributes |= {"pad": (0, 0, 0, 0), "dilation": (1, 1)} if op == "CONV2D" else {}
    return single(op, operands, empty(F32, *out), **attributes | changes)


def pool(out=(1, 3, 3, 1), **changes):
    attributes = {"kernel": (2, 2), "stride": (1, 1), "pad": (0, 0, 0, 0)} | changes
    return single("MAX_POOL2D", [zeros(I8, 1, 4, 4, 1)], empty(I8, *out), **attributes)


def resize(n=1, d=1, offset=0, border=0, size=2, out=2, out_t=I8, mode=ResizeMode.NEAREST):
    shapes = [n, d, 1, 1], [offset, 0], [border, 0]
    operands = [zeros(I8, 1, size, 1, 1), *(data(SHAPE, values) for values in shapes)]
    return single("RESIZE", operands, empty(out_t, 1, out, 1, 1), mode=mode)


def rescale(in_t=I8, out_t=I8, zps=(0, 0), shape=(2,), mul_t=I16, channels=1, **changes):
    operands = [zeros(in_t, *shape), zeros(mul_t, channels), data(I8, [20] * channels)]
    operands += [data(in_t, zps[:1]), data(out_t, zps[1:])]
    attributes = {"rounding_mode": RoundingMode.SINGLE_ROUND} | changes
    return single("RESCALE", operands, empty(out_t, *shape), **attributes)


def layout(op, *shapes, out=(2, 3), **attributes):
    operands = [zeros(I8, 2, 3), *(data(SHAPE, values) for values in shapes)]
    return single(op, operands + [zeros(I8, 1)] * (op == "PAD"), empty(I8, *out), **attributes)


def add(a, b, out):
    return single("ADD", [zeros(I32, *a), zeros(I32, *b)], empty(I32, *out))


def matmul(dtype, out_t, zp):
    operands = [zeros(dtype, 1, 1, 1)] * 2 + [data(dtype, [zp]), data(dtype, [0])]
    return single("MATMUL", operands, empty(out_t, 1, 1, 1))


def concat(*shapes, out):
    return single("CONCAT", [zeros(I8, *shape) for shape in shapes], empty(I8, *out))


def rfft(height):
    return single("RFFT2D", [zeros(F32, 1, height, 1)], *[empty(F32, 1, height, 1)] * 2)


ERRORS = [
    ("WrongInputList", single("ADD", [zeros(I32, 1)], empty(I32, 1))),
    ("WrongOutputList", single("ABS", [zeros(I32, 1)], empty(I32, 1), empty(I32, 1))),
    ("WrongType", elementwise("ADD", I8, [1], [1])),
    ("WrongType", elementwise("ADD", F32, [1], [1], out=F16)),
    ("WrongType", elementwise("CAST", F32, [1], out=BOOL)),
    ("WrongType", elementwise("CAST", I8, [1], out=I4)),
    ("WrongType", conv(acc_type=F16)),
    ("WrongRank", conv(out=(3, 3, 2))),
    ("WrongRank", single("REVERSE", [zeros(I8)], empty(I8))),
    ("DimensionMismatch", conv(channels=2)),
    ("RankMismatch", add((2,), (1, 2), (1, 2))),
    ("BroadcastShapesMismatch", add((2,), (3,), (3,))),
    ("OutputShapeMismatch", add((1,), (1,), (2,))),
    ("OutputShapeMismatch", conv(out=(1, 3, 4, 2))),
    ("UnknownEnumValue", resize(mode=None)),
    ("WrongAttributeLength", conv(stride=(1,))),
    ("InputZeroPointNotZero", conv(zps=(1, 0))),
    ("WeightZeroPointNotZero", conv(zps=(0, 1))),
    ("AZeroPointNotZero", matmul(I16, I48, 1)),
    ("PadSmallerZero", conv(pad=(0, 0, -1, 1))),
    ("StrideSmallerOne", conv(stride=(1, 0))),
    ("DilationSmallerOne", conv(dilation=(0, 1))),
    ("OutputShapeNonInteger", conv(stride=(3, 1), out=(1, 1, 3, 2))),
    ("BiasShapeMismatch", conv(bias=3)),
    ("OutPadTooNegative", conv("TRANSPOSE_CONV2D", out_pad=(-2, 0, 0, 0), out=(1, 3, 5, 2))),
    ("KernelSmallerOne", pool(kernel=(0, 2), out=(1, 5, 3, 1))),
    ("PadLargerEqualKernel", pool(pad=(0, 2, 0, 0), out=(1, 5, 3, 1))),
    ("KernelNotPowerOfTwo", rfft(6)),
    ("MaxSmallerMin", elementwise("CLAMP", I8, [0], min_val=1, max_val=0)),
    ("BoundIsNaN", elementwise("CLAMP", F32, [0], max_val=math.nan)),
    ("AxisSmallerZero", layout("REVERSE", axis=-1)),
    ("AxisLargerRank", layout("REVERSE", axis=2)),
    ("ShapeOfAxisNotOne", layout("REDUCE_MAX")),
    ("EmptyInputList", concat(out=(1,))),
    ("RankMismatch", concat((1,), (1, 1), out=(2,))),
    ("InputShapeMismatch", concat((1, 1), (1, 2), out=(2, 1))),
    ("PadSmallerZero", layout("PAD", [-1, 1, 0, 0])),
    ("LengthMismatch", layout("TILE", [1])),
    ("TensorSizeMismatch", layout("RESHAPE", [5], out=(5,))),
    ("StartSmallerZero", layout("SLICE", [-1, 0], [2, 3])),
    ("SizeSmallerOne", layout("SLICE", [0, 0], [0, 3])),
    ("StartSizeOutsideBounds", layout("SLICE", [0, 1], [2, 3])),
    ("StartSizeOutsideBounds", layout("SLICE", [2**63 - 1, 0], [2, 3])),
    ("IndexSmallerZero", layout("TRANSPOSE", perms=(0, -1))),
    ("IndexLargerRank", layout("TRANSPOSE", perms=(0, 2))),
    ("IndexUsedTwice", layout("TRANSPOSE", perms=(0, 0), out=(2, 2))),
    ("WrongTypeForMode", resize(out_t=I32)),
    ("WrongTypeForMode", resize(mode=ResizeMode.BILINEAR)),
    ("MaxDimExceeded", resize(size=16384, out=16384)),
    ("ScaleSmallerOne", resize(d=0)),
    ("ScaleNLargerMax", resize(n=2049, d=2049)),
    ("ScaleDLargerMax", resize(d=16, size=17)),
    ("OffsetSmallerMin", resize(offset=-2, out=4)),
    ("OffsetLargerEqualMax", resize(offset=16, size=18)),
    ("BorderSmallerMin", resize(border=-17, size=19)),
    ("BorderLargerEqualMax", resize(border=1, out=3)),
    ("OutputShapeNonInteger", resize(d=2, out=1)),
    ("InputZeroPointNotZero", rescale(I16, zps=(-32768, 0))),
    ("OutputZeroPointNotZero", rescale(I8, I32, zps=(0, 1))),
    ("U16InputZeroPointNotValid", rescale(I16, zps=(1, 0), input_unsigned=True)),
    ("U16OutputZeroPointNotValid", rescale(I8, I16, zps=(0, 1), output_unsigned=True)),
    ("Scale32WithI48", rescale(I48, mul_t=I32, scale32=True)),
    ("DoubleRoundWithoutScale32", rescale(rounding_mode=RoundingMode.DOUBLE_ROUND)),
    ("BothUnsigned", rescale(input_unsigned=True, output_unsigned=True)),
    ("I32InputWithInputUnsigned", rescale(I32, input_unsigned=True)),
    ("I32InputWithOutputUnsigned", rescale(I32, output_unsigned=True)),
    ("I48InputWithInputUnsigned", rescale(I48, input_unsigned=True)),
    ("I48InputWithOutputUnsigned", rescale(I48, output_unsigned=True)),
    ("I32OutputWithInputUnsigned", rescale(I8, I32, input_unsigned=True)),
    ("I32OutputWithOutputUnsigned", rescale(I8, I32, output_unsigned=True)),
    ("PerChannelRankZero", rescale(shape=(), per_channel=True)),
    ("WrongMultiplierType", rescale(scale32=True)),
    ("WrongChannelCount", rescale(channels=2)),
]


@pytest.mark.parametrize(("rule", "test"), ERRORS, ids=[rule for rule, _ in ERRORS])
def test_an_error_if_is_raised_by_name(rule, test):
    with pytest.raises(IllegalGraph, match=f"ERROR_IF {rule}:"):
        results(test)


@pytest.mark.parametrize(
    "test",
    [
        conv(bias=1, zps=(-0.0, 0)),
        conv("TRANSPOSE_CONV2D", out_pad=(-1, 0, 0, 0), out=(1, 4, 5, 2)),
        pool(pad=(0, 1, 0, 0), out=(1, 4, 3, 1)),
        matmul(I8, I32, 1),
        resize(size=16383, out=16383),
        resize(n=2048, d=2048),
        resize(d=15, size=16),
        resize(offset=-1, out=3),
        resize(offset=15, size=17),
        resize(border=-16, size=18),
        rescale(I16, zps=(-32768, 0), input_unsigned=True),
    ],
)
def test_the_last_legal_value_of_an_argument_is_accepted(test):
    (output,) = results(test)
    assert output.shape == test.outputs[0].shape
    assert not output.any()


@pytest.mark.parametrize(
    ("limit", "make"),
    [
        (6, lambda rank: add(*[(1,) * rank] * 3)),
        (64, lambda count: concat(*[(1,)] * count, out=(count,))),
        (256, lambda n: resize(n=n, out=n + 1)),
        (8192, lambda k: pool(kernel=(k, 2), pad=(k - 4, 0, 0, 0), out=(1, 1, 3, 1))),
        (8192, lambda s: pool(kernel=(4, 2), stride=(s, 1), out=(1, 1, 3, 1))),
        (8192, lambda p: conv(pad=(p, 0, 0, 0), out=(1, p + 3, 3, 2))),
        (4096, lambda d: conv(dilation=(d, 1), pad=(d - 3, 0, 0, 0), out=(1, 1, 3, 2))),
        (13, lambda bits: rfft(1 << bits)),
    ],
)
def test_one_past_the_level_is_unpredictable(limit, make):
    assert not results(make(limit))[0].any()
    with pytest.raises(Unpredictable, match="at most"):
        results(make(limit + 1))


def test_an_empty_tensor_is_unpredictable():
    with pytest.raises(Unpredictable, match="empty"):
        results(add((0,), (0,), (0,)))


def test_a_table_of_the_wrong_size_is_unpredictable():
    with pytest.raises(Unpredictable, match="513"):
        results(single("TABLE", [zeros(I16, 1), zeros(I16, 512)], empty(I32, 1)))
