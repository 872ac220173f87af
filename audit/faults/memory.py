"""Ways to read memory with the wrong strides, or in the wrong order of axes."""

import math

import numpy as np

from tosavec.audit.faults.record import Change
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array, Shape


def strides_of(shape: Shape) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def read_strided(values: Array, shape: Shape, strides: Array) -> Array:
    """Memory as it looks with that shape and those strides. An offset wraps at its end."""
    places = np.indices(shape, sparse=True)
    return values.take(sum(map(np.multiply, places, strides)) % values.size)


def read_with_output_strides(call: Call, values: Array) -> Array:
    return read_strided(values, values.shape, strides_of(call.output.shape))


def read_as(*axes: int) -> Change:
    """Memory is taken to hold the axes in that order."""
    return lambda call, x: x.reshape(x.transpose(axes).shape).transpose(np.argsort(axes))
