"""A test's graph as an ONNX model. Importing this needs the onnx package."""

from typing import Any

from tosavec.lowering.onnx import elementwise, layout, tensor
from tosavec.lowering.onnx.builder import Builder
from tosavec.lowering.onnx.unknowns import with_unknowns
from tosavec.lowering.tracing import COMPOSITES, lower
from tosavec.schemas.suite.testcase import Test

__all__ = ["to_onnx"]

_OPERATORS = COMPOSITES | elementwise.OPERATORS | layout.OPERATORS | tensor.OPERATORS


def to_onnx(test: Test) -> bytes:
    """The model, with inputs in `ifm_name` order and outputs in `ofm_name` order.

    Types are those of the .npy files: int4 is int8, and int48 is int64. Raises Unsupported
    for a negative test, and for what ONNX cannot express.
    """
    model = with_unknowns(list(map(_model, test.sizes))) if test.sizes else _model(test)
    return bytes(model.SerializeToString())


def _model(test: Test) -> Any:
    tensors = test.graph.main.tensors
    inputs = [tensors[name] for name in test.descriptor.ifm_name]
    builder = Builder(_OPERATORS, reserved=tensors)
    outputs = lower(builder, test, {tensor.name: builder.input(tensor) for tensor in inputs})
    return builder.model(test.name, inputs, test.outputs, outputs)
