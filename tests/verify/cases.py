"""Tests of single operators that the verifier's own tests share."""

import numpy as np

from tests.graphs import I8, I32, SHAPE, array, data, empty, single
from tosavec.schemas.graph import ResizeMode, RoundingMode
from tosavec.verify import grade


def passes(test, *values):
    """Whether an output of these values passes."""
    (tensor,) = test.outputs
    return grade(test, [array(tensor.dtype, values).reshape(tensor.shape)]).passed


def reduction(op, dtype, values):
    x = data(dtype, values)
    return single(op, [x], empty(dtype, *x.shape[:-1], 1), axis=x.rank - 1)


def resize(dtype, values):
    """One that changes nothing."""
    x = data(dtype, np.reshape(values, (1, 1, 1, -1)))
    operands = [x, data(SHAPE, [1] * 4), data(SHAPE, [0, 0]), data(SHAPE, [0, 0])]
    return single("RESIZE", operands, x.holding(None), mode=ResizeMode.NEAREST)


def matmul(in_t, out_t, row, column):
    a, b = data(in_t, [[row]]), data(in_t, np.reshape(column, (1, -1, 1)))
    return single("MATMUL", [a, b, data(in_t, [0]), data(in_t, [0])], empty(out_t, 1, 1, 1))


def conv2d(dtype, acc_t, values, bias, local_bound):
    """The first value times 1, plus the bias. The stride skips the other value."""
    x = data(dtype, np.reshape([values[0], values[1], values[0]], (1, 1, 3, 1)))
    operands = [x, data(dtype, [[[[1]]]]), data(dtype, [bias]), *[data(dtype, [0])] * 2]
    geometry = {"pad": (0, 0, 0, 0), "stride": (1, 2), "dilation": (1, 1)}
    output = empty(dtype, 1, 1, 2, 1)
    return single("CONV2D", operands, output, acc_type=acc_t, local_bound=local_bound, **geometry)


def halved(in_t, out_t, value, output_zp=0, **attributes):
    """A RESCALE by one half, with inexact rounding."""
    operands = [data(in_t, [value]), data(I32, [2**30]), data(I8, [31])]
    operands += [data(in_t, [0]), data(out_t, [output_zp])]
    attributes |= {"scale32": True, "rounding_mode": RoundingMode.INEXACT_ROUND}
    return single("RESCALE", operands, empty(out_t, 1), **attributes)
