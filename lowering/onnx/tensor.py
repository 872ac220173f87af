"""Convolutions, pools, MATMUL, reductions and FFTs in ONNX, which puts channels first."""

from typing import Any

import numpy as np

from tosavec.lowering.onnx.builder import Builder
from tosavec.lowering.onnx.elementwise import check_nan_mode
from tosavec.lowering.onnx.layout import flip, onnx_pads
from tosavec.lowering.onnx.symbol import Symbol
from tosavec.lowering.tracing import Lowering
from tosavec.lowering.tracing.composites import integer_average
from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise, out_channels
from tosavec.operators.rules import accumulator_type
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import DType

_REDUCTIONS = {
    "REDUCE_ALL": "ReduceMin",
    "REDUCE_ANY": "ReduceMax",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PRODUCT": "ReduceProd",
    "REDUCE_SUM": "ReduceSum",
}
_SEARCHES = {"ARGMAX": "ArgMax", "ARGMIN": "ArgMin"}


def _channels_first(call: Call, x: Symbol) -> Symbol:
    last = call.output.rank - 1
    return x.transpose(0, last, *range(1, last))


def _channels_last(call: Call, x: Symbol) -> Symbol:
    return x.transpose(0, *range(2, call.output.rank), 1)


def _accumulated(call: Call, x: Symbol) -> Symbol:
    """ONNX has no accumulator type, so floats are widened to it."""
    assert call.attributes.acc_type
    if call.dtype is DType.INT16:
        raise Unsupported("ONNX has no convolution of 16-bit integers")
    return x.astype(call.attributes.acc_type.storage) if call.dtype.is_float else x


def _add_bias(call: Call, sums: Symbol, bias: Symbol) -> Symbol:
    return (_channels_last(call, sums) + bias.astype(sums.dtype)).astype(call.output.dtype.storage)


def _convolution(
    graph: Builder, call: Call, x: Symbol, weight: Symbol, bias: Symbol, *zero_points: Symbol
) -> Symbol:
    attributes = call.attributes
    x, weight = _channels_first(call, _accumulated(call, x)), _accumulated(call, weight)
    fields: dict[str, Any] = {
        "strides": attributes.stride,
        "dilations": attributes.dilation,
        "pads": onnx_pads(attributes.pad),
    }
    if is_depthwise(call):
        fields["group"] = call["input"].shape[-1]
        weight = weight.transpose(2, 3, 0, 1).reshape((out_channels(call), 1, *call.kernel))
    else:
        weight = _channels_first(call, weight)
    if call.dtype.is_float:
        return _add_bias(call, graph.node("Conv", x, weight, **fields), bias)
    sums = graph.node("ConvInteger", x, weight, *zero_points, dtype=np.int32, **fields)
    return _add_bias(call, sums, bias)


def _transpose_conv2d(
    graph: Builder, call: Call, x: Symbol, weight: Symbol, bias: Symbol, *zero_points: Symbol
) -> Symbol:
    x, weight = _channels_first(call, _accumulated(call, x)), _accumulated(call, weight)
    if call.dtype.is_int:
        return _add_bias(call, _integer_transposed(graph, call, x, weight, *zero_points), bias)
    # ConvTranspose's pads can only crop.
    crop = [max(0, -pad) for pad in onnx_pads(call.attributes.out_pad)]
    grow = [max(0, pad) for pad in onnx_pads(call.attributes.out_pad)]
    weight = weight.transpose(3, 0, 1, 2)
    sums = graph.node("ConvTranspose", x, weight, strides=call.attributes.stride, pads=crop)
    if any(grow):
        sums = graph.node("Pad", sums, (0, 0, *grow[:2], 0, 0, *grow[2:]))
    return _add_bias(call, sums, bias)


def _integer_transposed(
    graph: Builder, call: Call, x: Symbol, weight: Symbol, input_zp: Symbol, weight_zp: Symbol
) -> Symbol:
    """There is no integer ConvTranspose: spread the input out, and convolve it backwards."""
    down, across = call.attributes.stride
    spread_shape = graph.node("Mul", graph.shape_of(x), (1, 1, down, across))
    x = graph.node("Unsqueeze", x, (3, 5))
    x = graph.node("Pad", x, (*[0] * 9, down - 1, 0, across - 1), input_zp)
    # No gap follows the last row and column.
    ends = graph.node("Sub", spread_shape, (0, 0, down - 1, across - 1))
    x = graph.node("Slice", x.reshape(spread_shape), (0, 0, 0, 0), ends)
    weight = flip(graph, _channels_first(call, weight), 2, 3)
    pads = np.add(onnx_pads(call.attributes.out_pad), call.kernel * 2) - 1
    return graph.node(
        "ConvInteger", x, weight, input_zp, weight_zp, dtype=np.int32, pads=pads.tolist()
    )


def _matmul(graph: Builder, call: Call, a: Symbol, b: Symbol, *zero_points: Symbol) -> Symbol:
    out_t = call.output.dtype.storage
    if call.dtype is DType.INT8:
        return graph.node("MatMulInteger", a, b, *zero_points, dtype=out_t)
    return graph.node("MatMul", a.astype(out_t), b.astype(out_t))


def _pool(graph: Builder, call: Call, op: str, x: Symbol) -> Symbol:
    attributes = call.attributes
    pooled = graph.node(
        op,
        _channels_first(call, x),
        kernel_shape=attributes.kernel,
        strides=attributes.stride,
        pads=onnx_pads(attributes.pad),
    )
    return _channels_last(call, pooled).astype(call.dtype.storage)


def _avg_pool2d(graph: Builder, call: Call, x: Symbol, *zero_points: Symbol) -> Symbol:
    if call.dtype.is_float:
        return _pool(graph, call, "AveragePool", _accumulated(call, x))
    mean: Symbol = integer_average(graph, call, x, *zero_points)
    return mean


def _max_pool2d(graph: Builder, call: Call, x: Symbol) -> Symbol:
    check_nan_mode(call)
    return _pool(graph, call, "MaxPool", x)


def _search(graph: Builder, call: Call, x: Symbol) -> Symbol:
    check_nan_mode(call)
    op = _SEARCHES[call.operator.name]
    index = graph.node(op, x, dtype=np.int64, axis=call.attributes.axis, keepdims=0)
    return index.astype(call.output.dtype.storage)


def _reduction(graph: Builder, call: Call, x: Symbol) -> Symbol:
    check_nan_mode(call)
    op, x = _REDUCTIONS[call.operator.name], x.astype(accumulator_type(call).storage)
    return graph.node(op, x, [call.attributes.axis]).astype(call.dtype.storage)


def _fft(graph: Builder, call: Call, *parts: Symbol) -> tuple[Symbol, ...]:
    """Swapping the real and imaginary parts gives the inverse, without DFT's division."""
    order = -1 if call.attributes.inverse else 1
    shape = graph.shape_of(parts[0])
    # Both transforms run along axis 1, because OpenVINO ignores any other that DFT is given.
    rows = [graph.node("Flatten", part, axis=2).reshape((0, 0, 1)) for part in parts[::order]]
    x = graph.node("Concat", *rows, axis=2)
    x = graph.node("DFT", x, None, 1, onesided=int(len(parts) == 1))
    images = graph.node("Concat", graph.node("Slice", shape, [0], [2]), (-1, 2), axis=0)
    x = graph.node("DFT", x.reshape(images), None, 1)
    return tuple(graph.node("Gather", x, part, axis=3) for part in (0, 1)[::order])


OPERATORS: dict[str, Lowering] = {
    "TRANSPOSE_CONV2D": _transpose_conv2d,
    "MATMUL": _matmul,
    "AVG_POOL2D": _avg_pool2d,
    "MAX_POOL2D": _max_pool2d,
}
OPERATORS |= dict.fromkeys(_SEARCHES, _search)
OPERATORS |= dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D"), _convolution)
OPERATORS |= dict.fromkeys(_REDUCTIONS, _reduction)
OPERATORS |= dict.fromkeys(("FFT2D", "RFFT2D"), _fft)
