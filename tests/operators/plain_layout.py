"""Reductions, data layout, GATHER and SCATTER as index loops."""

import math

import numpy as np

from tests.operators.plain import build, fit, pick, require, seed


def _put(index, axis, value):
    return (*index[:axis], value, *index[axis + 1 :])


def reduction(call, x):
    axis, nan_mode = call.attributes.axis, call.attributes.nan_mode
    start, combine = {
        "REDUCE_ALL": (True, lambda a, b: a and b),
        "REDUCE_ANY": (False, lambda a, b: a or b),
        "REDUCE_MAX": (seed(max, call.dtype, nan_mode), lambda a, b: pick(max, a, b, nan_mode)),
        "REDUCE_MIN": (seed(min, call.dtype, nan_mode), lambda a, b: pick(min, a, b, nan_mode)),
        "REDUCE_PRODUCT": (1.0, lambda a, b: a * b),
        "REDUCE_SUM": (0, lambda a, b: fit(32, a + b)),
    }[call.operator.name]

    def element(*index):
        acc = start
        for i in range(x.shape[axis]):
            acc = combine(acc, x[_put(index, axis, i)])
        return acc

    return build(call.output.shape, element)


def argmax(call, x):
    axis, nan_mode = call.attributes.axis, call.attributes.nan_mode

    def element(*index):
        largest, position = seed(max, call.dtype, nan_mode), 0
        for i in range(x.shape[axis]):
            result = pick(max, x[*index[:axis], i, *index[axis:]], largest, nan_mode)
            if result != largest and not (math.isnan(result) and math.isnan(largest)):
                largest, position = result, i
        return position

    return build(call.output.shape, element)


def concat(call, *inputs):
    axis = call.attributes.axis
    sources = [(x, i) for x in inputs for i in range(x.shape[axis])]

    def element(*index):
        x, i = sources[index[axis]]
        return x[_put(index, axis, i)]

    return build(call.output.shape, element)


def pad(call, x, padding, pad_const):
    def element(*index):
        at = tuple(i - padding[2 * axis] for axis, i in enumerate(index))
        is_inside = all(0 <= i < size for i, size in zip(at, x.shape, strict=True))
        return x[at] if is_inside else pad_const[0]

    return build(call.output.shape, element)


def reshape(call, x, shape):
    sources = np.ndindex(x.shape)
    return build(tuple(shape), lambda *_: x[next(sources)])


def reverse(call, x):
    axis = call.attributes.axis
    return build(x.shape, lambda *index: x[_put(index, axis, x.shape[axis] - 1 - index[axis])])


def slice_(call, x, start, size):
    return build(tuple(size), lambda *index: x[tuple(i + start[a] for a, i in enumerate(index))])


def tile(call, x, multiples):
    return build(call.output.shape, lambda *at: x[tuple(i % x.shape[a] for a, i in enumerate(at))])


def transpose(call, x):
    def element(*index):
        at = dict(zip(call.attributes.perms, index, strict=True))
        return x[tuple(at[axis] for axis in range(x.ndim))]

    return build(call.output.shape, element)


def identity(call, x):
    return x


def gather(call, values, indices):
    def element(n, w, c):
        require(0 <= indices[n, w] < values.shape[1])
        return values[n, indices[n, w], c]

    return build(call.output.shape, element)


def scatter(call, values, indices, updates):
    scattered, written = values.copy(), set()
    for n, w, c in np.ndindex(updates.shape):
        at = n, indices[n, w], c
        require(0 <= indices[n, w] < values.shape[1] and at not in written)
        scattered[at] = updates[n, w, c]
        written.add(at)
    return scattered
