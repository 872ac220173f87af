"""Random operands, and the comparison of a fast reference with a plain one."""

import math

import numpy as np
import pytest

from tests.graphs import BOOL, I4, I8, data
from tests.operators.plain import NORMAL_MIN, Undefined, limits
from tosavec.operators import OPERATORS, Unpredictable
from tosavec.operators.execution.evaluator import trace
from tosavec.operators.record import Zero
from tosavec.schemas.graph import NanMode, Tensor

SPECIALS = math.inf, -math.inf, math.nan, 0.0, -0.0


def rows(op):
    """Each supported combination of the operator's types, by type variable."""
    return [row.types for row in OPERATORS[op].rows]


def shape_of(rng, min_rank=0):
    rank = rng.randint(min_rank, 6)
    return tuple(rng.randint(1, 4 if rank < 4 else 2) for _ in range(rank))


def nan_mode(rng):
    return rng.choice(list(NanMode))


def drawn(dtype, shape, draw):
    return data(dtype, np.reshape([draw() for _ in range(math.prod(shape))], shape))


def integers(rng, dtype, shape, bits=None):
    """Of every size that fits in `bits`, and often at the limits."""
    if dtype is BOOL:
        return drawn(dtype, shape, lambda: rng.randint(0, 1))
    bits = bits or dtype.bits

    def draw():
        low, high = limits(rng.choice([bits, rng.randint(1, bits)]))
        low += dtype is I4
        return rng.choice([low, high, rng.randint(low, high), rng.randint(low, high)])

    return drawn(dtype, shape, draw)


def anything(rng, dtype, shape):
    """Values from the whole type: for floats any bit pattern, special ones and ties."""
    if not dtype.is_float:
        return integers(rng, dtype, shape, rng.choice([dtype.bits, max(dtype.bits // 2, 1)]))
    size, share = math.prod(shape), rng.choice([0, 0.3, 0.9])
    values = np.frombuffer(rng.randbytes(size * dtype.storage.itemsize), dtype.storage).copy()
    for i in range(size):
        if rng.random() < 0.4:
            values[i] = rng.randint(-9, 9) / 2
        if rng.random() < share:
            values[i] = rng.choice(SPECIALS)
    return Tensor("", dtype, shape, values.reshape(shape))


def summands(rng, dtype, shape, specials=0.0):
    """Values whose sums of products are exact in fp64, whatever the order."""
    if not dtype.is_float:
        return integers(rng, dtype, shape)

    def draw():
        if rng.random() < specials:
            return rng.choice([*SPECIALS, NORMAL_MIN[dtype] / 2 if dtype.bits == 8 else 0])
        return rng.randint(-7, 7) * 2.0 ** rng.randint(-3, 3)

    return drawn(dtype, shape, draw)


def zero_point(rng, dtype):
    return integers(rng, dtype, (1,)) if dtype is I8 else data(dtype, [0])


def step_of(test):
    """The step that gives the test's outputs."""
    return trace(test.graph, test.inputs)["out0"].source


def plainly(step, plain):
    """The plain function's tensors for the step's operands."""
    with np.errstate(invalid="ignore"):
        operands = [
            (x.astype(float) if tensor.dtype.is_float else x).astype(object)
            for tensor, x in zip(step.call.inputs, step.operands, strict=True)
        ]
        tensors = plain(step.call, *operands)
    return tensors if isinstance(tensors, tuple) else (tensors,)


def assert_close(fast, plain, rtol=0.0, atol=0.0):
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(fast.astype(float), plain.astype(float), rtol, atol, strict=True)


def agree(test, plain, rtol=0.0, atol=0.0):
    """Both references give the same results, or both find none. Says whether there are any."""
    step = step_of(test)
    try:
        expected = plainly(step, plain)
    except Undefined:
        with pytest.raises(Unpredictable):
            _ = step.outputs
        return False
    for position, (tensor, values) in enumerate(zip(step.call.outputs, expected, strict=True)):
        assert step.outputs[position].dtype == tensor.dtype.storage
        if not tensor.dtype.is_float:
            assert step.outputs[position].tolist() == values.tolist()
            continue
        assert_close(step.exact[position], values, rtol, atol)
        for region, piece in step.pieces():
            assert_close(piece.exact[position], values[region or ...], rtol, atol)
        if step.call.operator.zero is not Zero.EITHER:
            zeros = values.astype(float) == 0
            signs = (np.signbit(x[zeros].astype(float)) for x in (step.exact[position], values))
            np.testing.assert_array_equal(*signs)
    return True
