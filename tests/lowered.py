"""Small tests for a lowering, with results worked out by hand."""

from dataclasses import replace

import numpy as np

from tests.graphs import (
    BF16,
    BOOL,
    E5M2,
    F16,
    F32,
    I4,
    I8,
    I16,
    I32,
    I48,
    SHAPE,
    array,
    as_test,
    block,
    data,
    elementwise,
    empty,
    node,
    single,
)
from tosavec.schemas.graph import ResizeMode, RoundingMode


def image(dtype, rows):
    """One batch and one channel."""
    return data(dtype, np.array(rows)[None, :, :, None])


def scalars(dtype, *values):
    return [data(dtype, [value]) for value in values]


def shapes(*values):
    return [data(SHAPE, each) for each in values]


def convolution(op, dtype, x, weight, zero_points, shape, **attributes):
    """With a bias of 100."""
    out_t = dtype if dtype.is_float else I32
    operands = [x, weight, data(out_t, [100]), *scalars(dtype, *zero_points)]
    return single(op, operands, empty(out_t, *shape), acc_type=out_t, **attributes)


def transposed(dtype, x_zp):
    """[1, 2] at stride 2 with the kernel [1, 3, 5] is [1, 3, 7, 6, 10]; crop one and add one."""
    x, weight = image(dtype, [[1 + x_zp, 2 + x_zp]]), image(dtype, [[1, 3, 5]])
    geometry = {"stride": (1, 2), "out_pad": (0, 0, -1, 1)}
    return convolution("TRANSPOSE_CONV2D", dtype, x, weight, (x_zp, 0), (1, 1, 5, 1), **geometry)


def rescale(x, out_t, shift, zero_points=(0, 0), rounding=RoundingMode.SINGLE_ROUND, **attributes):
    """With a multiplier of 2^30."""
    operands = [x, data(I32, [1 << 30]), data(I8, [shift])]
    operands += [data(x.dtype, zero_points[:1]), data(out_t, zero_points[1:])]
    output = empty(out_t, *x.shape)
    return single("RESCALE", operands, output, scale32=True, rounding_mode=rounding, **attributes)


def resize(dtype, out_t, mode):
    """[0, 8] at four times the width."""
    operands = [image(dtype, [[0, 8]]), *shapes([1, 1, 4, 1], [0, 0], [0, 0])]
    return single("RESIZE", operands, empty(out_t, 1, 1, 5, 1), mode=mode)


def average(dtype, acc_t, row, zero_points):
    """Windows of two, of which the first is half padding."""
    operands = [image(dtype, [row]), *scalars(dtype, *zero_points)]
    geometry = {"kernel": (1, 2), "stride": (1, 1), "pad": (0, 0, 1, 0)}
    return single("AVG_POOL2D", operands, empty(dtype, 1, 1, 2, 1), acc_type=acc_t, **geometry)


def choice(condition):
    """x + x if the condition holds, and otherwise x as it came."""
    x = empty(F32, 2)
    call = node("COND_IF", "c x", "y", then_graph="double", else_graph="keep")
    return as_test(
        block("main", "c x", "y", call, c=empty(BOOL, 1), x=x, y=x),
        block("double", "a", "b", node("ADD", "a a", "b"), a=x, b=x),
        block("keep", "a", "a", a=x),
        c=array(BOOL, [condition]),
        x=array(F32, [1, 2]),
    )


def countdown(start):
    """Counts down to 0, and adds each count to a variable that starts at 100."""
    x = empty(F32, 1)
    total = replace(x, variable="total")
    loop = node("WHILE_LOOP", "n", "left", cond_graph="cond", body_graph="body")
    first = replace(total, data=array(F32, [100]))
    read, compare = node("IDENTITY", "total", "sum"), node("GREATER", "n zero", "go")
    body = read, node("ADD", "sum n", "more"), node("IDENTITY", "more", "total")
    body += (node("SUB", "n one", "less"),)
    one = data(F32, [1])
    return as_test(
        block("main", "n", "left sum", loop, read, n=x, left=x, sum=x, total=first),
        block("cond", "n", "go", compare, n=x, zero=data(F32, [0]), go=empty(BOOL, 1)),
        block("body", "n", "less", *body, n=x, sum=x, more=x, less=x, one=one, total=total),
        n=array(F32, [start]),
    )


GRID = [[1, 2, 3], [4, 5, 6]]
ROWS = data(I8, [[[1, 2], [3, 4], [5, 6]]])
STEPS = {"stride": (1, 1), "dilation": (1, 1), "pad": (0, 0, 0, 0)}
QUARTER_TURN = [data(F32, [[[0, 1, 0, 0]]]), data(F32, [[[0, 0, 0, 0]]])]

CASES = {
    "sub of scalars": (single("SUB", [data(F32, 5), data(F32, 7)], empty(F32)), [-2]),
    "intdiv": (elementwise("INTDIV", I32, [7, -7], [2, 2]), [3, -3]),
    "mul widens": (elementwise("MUL", I8, [-128, 3], [-128, -5], out=I32), [16384, -15]),
    "negate saturates": (
        single("NEGATE", [data(I8, [-128, 5]), *scalars(I8, 1, 2)], empty(I8, 2)),
        [127, -2],
    ),
    "rounding shift": (
        elementwise("ARITHMETIC_RIGHT_SHIFT", I8, [5, 127, 6], [1, 0, 2], round=True),
        [3, 127, 2],
    ),
    "table interpolates": (
        single("TABLE", [data(I16, [-32768, 64]), data(I16, range(513))], empty(I32, 2)),
        [0, 256 * 128 + 64],
    ),
    "cast rounds to even": (elementwise("CAST", F32, [2.5, -1.5, 0.75], out=I32), [2, -2, 1]),
    "cast saturates": (elementwise("CAST", F32, [300, -300, 1.75], out=I8), [127, -128, 2]),
    "cast to bf16": (elementwise("CAST", F32, [1.5, -3], out=BF16), [1.5, -3]),
    "cast from fp8": (elementwise("CAST", E5M2, [1.5, -3], out=F16), [1.5, -3]),
    "int4 constant": (as_test(block("main", "", "k", k=data(I4, [-7, 7]))), [-7, 7]),
    "pad": (
        single("PAD", [data(I8, [[1]]), *shapes([1, 0, 0, 2]), data(I8, [9])], empty(I8, 2, 3)),
        [9, 9, 9, 1, 9, 9],
    ),
    "slice": (single("SLICE", [data(I8, GRID), *shapes([1, 1], [1, 2])], empty(I8, 1, 2)), [5, 6]),
    "reverse of fp8": (
        single("REVERSE", [data(E5M2, GRID)], empty(E5M2, 2, 3), axis=1),
        [3, 2, 1, 6, 5, 4],
    ),
    "gather": (single("GATHER", [ROWS, data(I32, [[2, 0]])], empty(I8, 1, 2, 2)), [5, 6, 1, 2]),
    "scatter": (
        single("SCATTER", [ROWS, data(I32, [[1]]), data(I8, [[[8, 9]]])], empty(I8, 1, 3, 2)),
        [1, 2, 8, 9, 5, 6],
    ),
    "argmax": (single("ARGMAX", [data(F32, [[1, 9, 2]])], empty(I32, 1), axis=1), [1]),
    "reduce_all": (
        single("REDUCE_ALL", [data(BOOL, [[1, 0], [1, 1]])], empty(BOOL, 2, 1), axis=1),
        [0, 1],
    ),
    "conv2d pads with the zero point": (
        convolution(
            "CONV2D",
            I8,
            image(I8, [[11, 12]]),
            image(I8, [[2, 4]]),
            (10, 1),
            (1, 1, 2, 1),
            **STEPS | {"pad": (0, 0, 1, 0)},
        ),
        [103, 107],
    ),
    "depthwise orders its channels": (
        convolution(
            "DEPTHWISE_CONV2D",
            F32,
            data(F32, [[[[1, 10]]]]),
            data(F32, [[GRID]]),
            (0, 0),
            (1, 1, 1, 6),
            **STEPS,
        ),
        [101, 102, 103, 140, 150, 160],
    ),
    "transposed floats": (transposed(F32, 0), [103, 107, 106, 110, 100]),
    "transposed integers": (transposed(I8, 20), [103, 107, 106, 110, 100]),
    "matmul": (
        single("MATMUL", [ROWS, data(I8, [[[3], [4]]]), *scalars(I8, 1, 2)], empty(I32, 1, 3, 1)),
        [2, 8, 14],
    ),
    "average skips padding": (average(F32, F32, [2, 6], (0, 0)), [2, 4]),
    "nearest": (resize(I8, I8, ResizeMode.NEAREST), [0, 0, 8, 8, 8]),
    "bilinear floats": (resize(F32, F32, ResizeMode.BILINEAR), [0, 2, 4, 6, 8]),
    "bilinear integers": (resize(I8, I32, ResizeMode.BILINEAR), [0, 8, 16, 24, 32]),
    "inverse fft": (
        single("FFT2D", QUARTER_TURN, *[empty(F32, 1, 1, 4)] * 2, inverse=True),
        [1, 0, -1, 0, 0, 1, 0, -1],
    ),
    "rfft": (single("RFFT2D", QUARTER_TURN[:1], *[empty(F32, 1, 1, 3)] * 2), [1, 0, -1, 0, -1, 0]),
    "then": (choice(True), [2, 4]),
    "else": (choice(False), [1, 2]),
    "loop with a variable": (countdown(3), [0, 106]),
    "loop that never runs": (countdown(0), [0, 100]),
}
"""Each test with its outputs, flattened and joined."""

WIDE_CASES = {
    "mul shifts a wide product": (
        single("MUL", [*scalars(I32, 1 << 30, -(1 << 30)), data(I8, [40])], empty(I32, 1)),
        [-(1 << 20)],
    ),
    "rescale rounds ties up": (rescale(data(I32, [-3, -1, 1, 999]), I8, 31), [-1, 0, 1, 127]),
    "rescale rounds twice": (
        rescale(data(I32, [1, -2]), I32, 32, rounding=RoundingMode.DOUBLE_ROUND),
        [1, -1],
    ),
    "rescale from unsigned": (
        rescale(data(I8, [-1, 0]), I16, 30, (-128, 0), input_unsigned=True),
        [127, -128],
    ),
    "rescale to unsigned": (
        rescale(data(I16, [200, 300, -5]), I8, 30, output_unsigned=True),
        [200 - 256, 255 - 256, 0],
    ),
    "integer average": (average(I8, I32, [12, 16], (10, 1)), [3, 5]),
    "int48": (elementwise("IDENTITY", I48, [1 << 46]), [1 << 46]),
    "arithmetic shift": (elementwise("ARITHMETIC_RIGHT_SHIFT", I8, [-128, -1], [3, 7]), [-16, -1]),
    "logical shift": (elementwise("LOGICAL_RIGHT_SHIFT", I8, [-128, -1], [3, 7]), [16, 1]),
}
"""Those that need true 64-bit or unsigned integers."""


def flattened(outputs):
    return [value for output in outputs for value in np.ravel(output).astype(float).tolist()]
