"""The operators that only move data, in ONNX."""

import numpy as np

from tosavec.lowering.onnx.builder import Builder
from tosavec.lowering.onnx.symbol import Symbol
from tosavec.lowering.tracing import Lowering
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Shape


def onnx_pads(pad: Shape) -> Shape:
    """ONNX lists every axis's start, and then every axis's end."""
    return pad[::2] + pad[1::2]


def _pad(graph: Builder, call: Call, x: Symbol, _: Symbol, value: Symbol) -> Symbol:
    return graph.node("Pad", x, onnx_pads(call.values("padding")), value)


def flip(graph: Builder, x: Symbol, *axes: int) -> Symbol:
    backwards, past_the_start = [-1] * len(axes), [np.iinfo(np.int64).min] * len(axes)
    return graph.node("Slice", x, backwards, past_the_start, axes, backwards)


def _slice(graph: Builder, call: Call, x: Symbol, start: Symbol, _: Symbol) -> Symbol:
    return graph.node("Slice", x, start, np.add(call.values("start"), call.values("size")).tolist())


def _gather(graph: Builder, call: Call, values: Symbol, indices: Symbol) -> Symbol:
    rows = indices.astype(np.int64).reshape((0, 0, 1))
    return graph.node("GatherND", values, rows, batch_dims=1)


def _scatter(graph: Builder, call: Call, values: Symbol, indices: Symbol, new: Symbol) -> Symbol:
    rows = graph.node("Expand", indices.reshape((0, 0, 1)), graph.shape_of(new))
    return graph.node("ScatterElements", values, rows, new, axis=1)


OPERATORS: dict[str, Lowering] = {
    "CONCAT": lambda graph, call, *xs: graph.node("Concat", *xs, axis=call.attributes.axis),
    "PAD": _pad,
    "RESHAPE": lambda graph, call, x, shape: graph.node("Reshape", x, shape),
    "REVERSE": lambda graph, call, x: flip(graph, x, call.attributes.axis),
    "SLICE": _slice,
    "TILE": lambda graph, call, x, multiples: graph.node("Tile", x, multiples),
    "TRANSPOSE": lambda graph, call, x: x.transpose(*call.attributes.perms),
    "GATHER": _gather,
    "SCATTER": _scatter,
}
