"""Elementwise operators and CAST in ONNX."""

import numpy as np

from tosavec.lowering.onnx.builder import Builder
from tosavec.lowering.onnx.symbol import Symbol
from tosavec.lowering.tracing import Lowering
from tosavec.lowering.tracing.composites import cast_input, ignores_nan, saturating_cast
from tosavec.operators import Call
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import DType

_DIRECT = {
    "ABS": "Abs",
    "ADD": "Add",
    "BITWISE_AND": "BitwiseAnd",
    "BITWISE_NOT": "BitwiseNot",
    "BITWISE_OR": "BitwiseOr",
    "BITWISE_XOR": "BitwiseXor",
    "CEIL": "Ceil",
    "COS": "Cos",
    "EQUAL": "Equal",
    "ERF": "Erf",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "INTDIV": "Div",
    "LOG": "Log",
    "LOGICAL_AND": "And",
    "LOGICAL_NOT": "Not",
    "LOGICAL_OR": "Or",
    "LOGICAL_XOR": "Xor",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "POW": "Pow",
    "RECIPROCAL": "Reciprocal",
    "SELECT": "Where",
    "SIGMOID": "Sigmoid",
    "SIN": "Sin",
    "SUB": "Sub",
    "TANH": "Tanh",
}


def check_nan_mode(call: Call) -> None:
    if ignores_nan(call):
        raise Unsupported(f"ONNX has no {call.operator.name} that ignores NaN")


def _direct(graph: Builder, call: Call, *operands: Symbol) -> Symbol:
    check_nan_mode(call)
    return graph.node(_DIRECT[call.operator.name], *operands, dtype=call.output.dtype.storage)


def _clamp(graph: Builder, call: Call, x: Symbol) -> Symbol:
    check_nan_mode(call)
    return graph.clip(x, call.attributes.min_val, call.attributes.max_val)


def _cast(graph: Builder, call: Call, x: Symbol) -> Symbol:
    """ONNX's Cast truncates a float; QuantizeLinear rounds and saturates, but has no int32."""
    out_t = call.output.dtype
    if not (call.dtype.is_float and out_t.is_int):
        converted: Symbol = cast_input(call, x).astype(out_t.storage)
        return converted
    x = x.astype(np.float32)
    if out_t is DType.INT32:
        whole: Symbol = saturating_cast(graph, graph.node("Round", x), out_t)
        return whole
    zero = graph.constant(np.zeros((), out_t.storage))
    return graph.node("QuantizeLinear", x, x.like(1), zero, dtype=out_t.storage)


def _clz(graph: Builder, call: Call, x: Symbol) -> Symbol:
    """ONNX has none. This counts the masks of the top 1, 2, 3... bits that meet no set bit."""
    masks = graph.constant((-1 << np.arange(call.dtype.bits)).astype(x.dtype))
    masked = x.reshape((-1, 1)) & masks
    is_clear = graph.node("Equal", masked, x.like(0), dtype=np.bool_)
    return graph.node("ReduceSum", is_clear.astype(x.dtype), [1]).reshape(graph.shape_of(x))


OPERATORS: dict[str, Lowering] = {
    "CLZ": _clz,
    "CAST": _cast,
    "CLAMP": _clamp,
    "LOGICAL_LEFT_SHIFT": lambda graph, call, x, count: x.shift_bits(count, "LEFT"),
    "LOGICAL_RIGHT_SHIFT": lambda graph, call, x, count: x.shift_bits(count, "RIGHT"),
    "RSQRT": lambda graph, call, x: graph.node("Reciprocal", graph.node("Sqrt", x)),
}
OPERATORS |= dict.fromkeys(_DIRECT, _direct)
