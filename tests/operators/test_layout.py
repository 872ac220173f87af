import math

import numpy as np
import pytest

from tests.graphs import F32, I8, I32, SHAPE, data, empty, results, single, with_rng
from tests.operators import plain_layout as plain
from tests.operators.compare import (
    agree,
    anything,
    assert_close,
    nan_mode,
    plainly,
    rows,
    shape_of,
    step_of,
    summands,
)
from tests.operators.plain_tensor import magnitudes
from tosavec.operators import OPERATORS, Unpredictable

REDUCTIONS = [name for name in OPERATORS if name.startswith("REDUCE_")]


def with_axis(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@pytest.mark.parametrize("op", REDUCTIONS)
@with_rng(15)
def test_reduction_agrees_with_the_pseudocode(op, rng):
    for types in rows(op):
        dtype, shape = types["in_out_t"], shape_of(rng, 1)
        axis = rng.randrange(len(shape))
        is_rounded = dtype.is_float and op in ("REDUCE_SUM", "REDUCE_PRODUCT")
        x = summands(rng, dtype, shape, 0.1) if is_rounded else anything(rng, dtype, shape)
        output = empty(dtype, *with_axis(shape, axis, 1))
        test = single(op, [x], output, axis=axis, nan_mode=nan_mode(rng))
        agree(test, plain.reduction)
        if is_rounded and op == "REDUCE_SUM":
            step = step_of(test)
            (bound,) = plainly(step, lambda call, x: plain.reduction(call, *magnitudes(call, x)))
            assert_close(step.bounds[0], bound, rtol=1e-15)


def test_a_sum_that_overflows_on_the_way_is_unpredictable():
    with pytest.raises(Unpredictable):
        results(single("REDUCE_SUM", [data(I32, [2**31 - 1, 1, -1])], empty(I32, 1)))


def test_the_maximum_of_minus_infinity_is_minus_infinity():
    test = single("REDUCE_MAX", [data(F32, [-math.inf] * 2)], empty(F32, 1))
    assert results(test)[0].item() == -math.inf


@with_rng(25)
def test_argmax_agrees_with_the_pseudocode(rng):
    for types in rows("ARGMAX"):
        shape = shape_of(rng, 1)
        axis = rng.randrange(len(shape))
        x, output = anything(rng, types["in_t"], shape), empty(I32, *with_axis(shape, axis))
        assert agree(single("ARGMAX", [x], output, axis=axis, nan_mode=nan_mode(rng)), plain.argmax)


# Each takes the first operand, and gives the others, the output's shape and the attributes.
def concat(rng, x):
    axis = rng.randrange(x.rank)
    sizes = [rng.randint(1, 2) for _ in range(rng.randint(0, 2))]
    others = [anything(rng, x.dtype, with_axis(x.shape, axis, size)) for size in sizes]
    return others, with_axis(x.shape, axis, x.shape[axis] + sum(sizes)), {"axis": axis}


def pad(rng, x):
    padding = [rng.choice([0, 0, 0, 1, 2][: 8 - x.rank]) for _ in range(2 * x.rank)]
    shape = [size + padding[2 * i] + padding[2 * i + 1] for i, size in enumerate(x.shape)]
    return [data(SHAPE, padding), anything(rng, x.dtype, (1,))], shape, {}


def reshape(rng, x):
    shape = rng.choice([[x.size], [size for size in x.shape[::-1] if size > 1]])
    return [data(SHAPE, shape)], shape, {}


def reverse(rng, x):
    return [], x.shape, {"axis": rng.randrange(x.rank)}


def slice_(rng, x):
    start = [rng.randrange(size) for size in x.shape]
    size = [rng.randint(1, length - at) for length, at in zip(x.shape, start, strict=True)]
    return [data(SHAPE, start), data(SHAPE, size)], size, {}


def tile(rng, x):
    multiples = [rng.choice([1, 1, 2, 3][: 8 - x.rank]) for _ in x.shape]
    return [data(SHAPE, multiples)], np.multiply(x.shape, multiples).tolist(), {}


def transpose(rng, x):
    perms = tuple(rng.sample(range(x.rank), x.rank))
    return [], [x.shape[axis] for axis in perms], {"perms": perms}


def identity(rng, x):
    return [], x.shape, {}


@pytest.mark.parametrize("draw", [concat, pad, reshape, reverse, slice_, tile, transpose, identity])
@with_rng(6)
def test_layout_agrees_with_the_pseudocode(draw, rng):
    op = draw.__name__.rstrip("_").upper()
    for types in rows(op):
        x = anything(rng, types["in_out_t"], shape_of(rng, OPERATORS[op].inputs[0].min_rank))
        others, shape, attributes = draw(rng, x)
        test = single(op, [x, *others], empty(x.dtype, *shape), **attributes)
        assert agree(test, getattr(plain, draw.__name__))


@with_rng(10)
def test_gather_and_scatter_agree_with_the_pseudocode(rng):
    for types in rows("GATHER"):
        dtype, n, c, k = types["in_out_t"], rng.randint(1, 3), rng.randint(1, 3), rng.randint(1, 5)
        w = rng.randint(1, k)
        indices = [rng.sample(range(k), w) for _ in range(n)]
        if rng.random() < 0.3:  # out of range, or perhaps repeated
            indices[-1][-1] = rng.choice([-1, k, 0])
        operands = [anything(rng, dtype, (n, k, c)), data(I32, indices)]
        agree(single("GATHER", operands, empty(dtype, n, w, c)), plain.gather)
        operands.append(anything(rng, dtype, (n, w, c)))
        agree(single("SCATTER", operands, empty(dtype, n, k, c)), plain.scatter)


def test_argmax_finds_an_index_beyond_16_bits():
    x = np.zeros(65550)
    x[[65540, 65545]] = 1
    assert results(single("ARGMAX", [data(I8, x)], empty(I32)))[0].item() == 65540
