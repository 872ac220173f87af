"""Collects ONNX nodes, subgraphs and constants into a model."""

import itertools
from collections.abc import Container, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper

from tosavec.lowering.onnx.symbol import Operand, Symbol
from tosavec.lowering.tracing.target import Body, Branch, Lowering
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import FP8S
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor

OPSET = 22
IR_VERSION = 10

_FP8 = [dtype.storage for dtype in FP8S]
_WIDER = {DType.INT16.storage: DType.FP32.storage, **dict.fromkeys(_FP8, DType.FP16.storage)}
"""A type that holds every value of another."""


def element_type(dtype: np.dtype[Any]) -> int:
    return int(helper.np_dtype_to_tensor_dtype(dtype))


@cache
def _accepts(op: str, dtype: np.dtype[Any]) -> bool:
    name = onnx.TensorProto.DataType.Name(element_type(dtype)).lower()
    return f"tensor({name})" in onnx.defs.get_schema(op, OPSET).inputs[0].types


def _declare(name: str, tensor: Tensor) -> Any:
    return helper.make_tensor_value_info(name, element_type(tensor.dtype.storage), tensor.shape)


class Builder:
    """ONNX as a lowering's target."""

    name = "ONNX"

    def __init__(self, operators: Mapping[str, Lowering], reserved: Container[str]) -> None:
        self.operators = operators
        self._names = (f"v{n}" for n in itertools.count() if f"v{n}" not in reserved)
        self._nodes: list[Any] = []
        self._constants: dict[str, Array] = {}
        self._used: set[str] = set()

    def input(self, tensor: Tensor) -> Symbol:
        return Symbol(self, tensor.name, tensor.dtype.storage)

    def _fresh(self, dtype: DTypeLike) -> Symbol:
        return Symbol(self, next(self._names), np.dtype(dtype))

    def constant(self, data: Array) -> Symbol:
        symbol = self._fresh(data.dtype)
        self._constants[symbol.name] = data
        return symbol

    def _emit(self, op: str, inputs: Sequence[Operand], outputs: list[str], **fields: Any) -> None:
        names = [self._name(operand) for operand in inputs]
        self._used.update(names)
        self._nodes.append(helper.make_node(op, names, outputs, **fields))

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, Symbol):
            return operand.name
        return "" if operand is None else self.constant(np.array(operand, np.int64)).name

    def node(
        self, op: str, x: Symbol, *others: Operand, dtype: DTypeLike | None = None, **fields: Any
    ) -> Symbol:
        """One node, whose result has the type `dtype` or else that of `x`.

        Where ONNX does not define the operator for that type, it runs on an exact widening.
        """
        if not _accepts(op, x.dtype):
            if x.dtype not in _WIDER:
                raise Unsupported(f"ONNX does not define {op} for {x.dtype}")
            wide = _WIDER[x.dtype]
            rest = [
                v.astype(wide) if isinstance(v, Symbol) and v.dtype == x.dtype else v
                for v in others
            ]
            result = self.node(op, x.astype(wide), *rest, dtype=dtype, **fields)
            return result.astype(x.dtype) if dtype is None else result
        result = self._fresh(x.dtype if dtype is None else dtype)
        self._emit(op, (x, *others), [result.name], **fields)
        return result

    def cast(self, x: Symbol, dtype: np.dtype[Any]) -> Symbol:
        if x.dtype == dtype:
            return x
        fields = {"saturate": 0} if dtype in _FP8 else {}  # TOSA overflows to infinity or NaN
        return self.node("Cast", x, dtype=dtype, to=element_type(dtype), **fields)

    def shape_of(self, x: Symbol) -> Symbol:
        """As it is when the graph runs, so that the model holds for any size."""
        return self.node("Shape", x, dtype=np.int64)

    def take(self, x: Symbol, indices: Symbol, axis: int) -> Symbol:
        return self.node("Gather", x, indices, axis=axis)

    def clip(self, x: Symbol, low: float, high: float) -> Symbol:
        return self.node("Clip", x, x.like(low), x.like(high))

    def window_sums(self, call: Call, x: Symbol) -> Symbol:
        """ONNX has no integer pool: each window is gathered, and padding reads an added zero."""
        x = self.node("Pad", x, (0, 0, 0, 0, 0, 1, 1, 0))
        for axis, window in enumerate(windows(call), 1):
            taps = self.take(x, self.constant(window.taps()), axis)
            x = self.node("ReduceSum", taps, [axis + 1], keepdims=0)
        return x

    def branch(
        self, condition: Symbol, then: Branch, otherwise: Branch, results: Sequence[Tensor]
    ) -> list[Symbol]:
        graphs = {
            "then_branch": self._subgraph(lambda _: then(), (), results),
            "else_branch": self._subgraph(lambda _: otherwise(), (), results),
        }
        return self._control("If", [condition], results, graphs)

    def loop(self, body: Body, state: Sequence[Symbol], like: Sequence[Tensor]) -> list[Symbol]:
        counter = Tensor("iteration", DType.SHAPE, ())  # stored as int64
        graph = self._subgraph(lambda values: body(values[1:]), [counter, *like], like)
        carried = self._control("Loop", [None, *state], like[1:], {"body": graph})
        return [self.constant(np.array(False)), *carried]

    def _control(
        self, op: str, inputs: list[Operand], results: Sequence[Tensor], graphs: dict[str, Any]
    ) -> list[Symbol]:
        outputs = [self._fresh(tensor.dtype.storage) for tensor in results]
        if outputs:  # ONNX forbids a node with none, and it could have no effect
            self._emit(op, inputs, [output.name for output in outputs], **graphs)
        return outputs

    def _subgraph(self, build: Body, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Any:
        outer, self._nodes = self._nodes, []
        arguments = [self._fresh(tensor.dtype.storage) for tensor in inputs]
        # A subgraph cannot give an outer value as it is.
        results = [self.node("Identity", value) for value in build(arguments)]
        nodes, self._nodes = self._nodes, outer
        return helper.make_graph(
            nodes,
            next(self._names),
            [_declare(v.name, tensor) for v, tensor in zip(arguments, inputs, strict=True)],
            [_declare(v.name, tensor) for v, tensor in zip(results, outputs, strict=True)],
        )

    def model(
        self,
        name: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        values: Sequence[Symbol],
    ) -> Any:
        """Outputs keep their names, unless an input or an earlier output has taken it."""
        taken, results = {tensor.name for tensor in inputs}, []
        for tensor, value in zip(outputs, values, strict=True):
            label = next(self._names) if tensor.name in taken else tensor.name
            taken.add(label)
            self._emit("Identity", [value], [label])
            results.append(_declare(label, tensor))
        constants = [
            onnx.numpy_helper.from_array(np.asarray(data), label)
            for label, data in self._constants.items()
            if label in self._used
        ]
        arguments = [_declare(tensor.name, tensor) for tensor in inputs]
        return helper.make_model(
            helper.make_graph(self._nodes, name, arguments, results, constants),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="tosavec",
        )
