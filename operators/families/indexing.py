"""GATHER and SCATTER."""

from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.errors import require
from tosavec.operators.families.shorthand import data_arg
from tosavec.operators.record import Access, Arg, Reads, Role, Traits, Trend, Zero, operator
from tosavec.operators.rules import same_shape
from tosavec.operators.support import FLOATS, FP8S, I32, INTS
from tosavec.schemas.formats.dtypes import Array, Shape

_TYPES = {(t, I32): needs for t, needs in (INTS | FP8S | FLOATS).items()}
_INDICES = Arg("indices", Role.INDEX, "index_t", "N,W")


def _rows(values: Array, indices: Array) -> tuple[Array, Array]:
    require((indices >= 0) & (indices < values.shape[1]), "each index is within 0 to K - 1")
    return np.arange(len(values))[:, None], indices


def _indices_of(call: Call, batch: int) -> Array:
    indices = call["indices"].data
    assert indices is not None
    return indices[batch]


def _gathered(call: Call, index: Shape) -> Reads:
    batch, place, channel = index
    return {0: [batch, _indices_of(call, batch)[place], channel], 1: [batch, place]}


def _scattered(call: Call, index: Shape) -> Reads:
    batch, row, channel = index
    for place in np.flatnonzero(_indices_of(call, batch) == row):
        return {1: [batch, place], 2: [batch, place, channel]}
    return {0: index}


_GATHER = Traits(
    group="scatter_gather",
    family="indexing",
    inputs=(data_arg("values", dims="N,K,C"), _INDICES),
    outputs=(data_arg("output", dims="N,W,C"),),
    variables=("in_out_t", "index_t"),
    shape=lambda call: [(*call["indices"].shape, call["values"].shape[2])],
    access=Access(_gathered),
    zero=Zero.KEPT,
    moves_data=True,
)
_SCATTER = replace(
    _GATHER,
    trend=Trend.SCATTERED,
    inputs=(data_arg("values_in", dims="N,K,C"), _INDICES, data_arg("input", dims="N,W,C")),
    outputs=(data_arg("values_out", dims="N,K,C"),),
    shape=same_shape,
    access=Access(_scattered),
)


@operator(_GATHER, _TYPES)
def gather(call: Call, values: Array, indices: Array) -> Array:
    return values[_rows(values, indices)]


@operator(_SCATTER, _TYPES)
def scatter(call: Call, values: Array, indices: Array, updates: Array) -> Array:
    require(np.diff(np.sort(indices), axis=1) != 0, "no index repeats within a batch")
    scattered = values.copy()
    scattered[_rows(values, indices)] = updates
    return scattered
