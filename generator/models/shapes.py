"""From the shapes of a model's inputs to those of all its tensors."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tosavec.operators import Call, IllegalGraph, operators_for
from tosavec.operators.execution.evaluator import in_order, shape_values, with_shapes
from tosavec.operators.record import OperatorKind
from tosavec.operators.rules import MEANINGLESS
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Graph, Node, Tensor
from tosavec.schemas.graph.file import check_size
from tosavec.schemas.spec import Spec


def is_unknown(tensor: Tensor) -> bool:
    return min(tensor.shape, default=0) < 0


def with_input_shapes(graph: Graph, shapes: Mapping[str, Shape]) -> Graph:
    """The graph with those inputs, and with no -1 left in the shapes that follow from them."""
    main = graph.main
    tensors = {**main.tensors}
    for name, shape in shapes.items():
        check_size(name, shape)
        tensors[name] = replace(tensors[name], shape=shape)
    try:
        ordered = in_order(main)
    except IllegalGraph as error:
        raise BadInput(str(error)) from None
    nodes, computed = [], dict[str, Array]()
    for node in ordered:
        if all(name in tensors for name in node.inputs + node.outputs):
            nodes += _resolved(node, tensors)
            _infer(nodes[-1], tensors, graph.spec, computed)
        else:
            nodes.append(node)
    if nodes == ordered and not any(map(is_unknown, main.tensors.values())):
        return graph
    read = {name for node in nodes for name in node.inputs}
    constant_shapes = (t for t in tensors.values() if t.dtype is DType.SHAPE and t.data is not None)
    unread = {tensor.name for tensor in constant_shapes} - read
    nodes = [node for node in nodes if unread.isdisjoint(node.outputs)]
    tensors = {name: tensor for name, tensor in tensors.items() if name not in unread}
    return graph.with_main(replace(main, tensors=tensors, nodes=tuple(nodes)))


def _resolved(node: Node, tensors: dict[str, Tensor]) -> list[Node]:
    """In MLIR, a -1 in a RESHAPE's shape or in a SLICE's size stands for what is left.

    The node gets a constant of its own with the real sizes, which comes before it.
    """
    operands = [tensors[name] for name in node.inputs]
    if node.op not in ("RESHAPE", "SLICE") or not operands or operands[-1].data is None:
        return [node]
    sizes, source = np.array(operands[-1].data), operands[0]
    is_open = sizes == -1
    if not is_open.any():
        return [node]
    try:
        if len(operands) == 2:
            sizes[is_open] = source.size // math.prod(sizes[~is_open].tolist())
        else:
            sizes = np.where(is_open, source.shape - np.array(operands[1].data), sizes)
    except MEANINGLESS:
        return [node]  # its operator's rules say what is wrong
    name = f"{node.outputs[0]} shape"
    tensors[name] = replace(operands[-1], name=name, data=sizes)
    return [Node("CONST_SHAPE", (), (name,)), replace(node, inputs=(*node.inputs[:-1], name))]


def _infer(node: Node, tensors: dict[str, Tensor], spec: Spec, computed: dict[str, Array]) -> None:
    """Fill in the unknown dimensions of the node's outputs, or the values of a computed shape."""
    inputs, outputs = (tuple(tensors[n] for n in names) for names in (node.inputs, node.outputs))
    operator = operators_for(spec)[node.op]
    call = with_shapes(Call(operator, node.attributes, inputs, outputs, spec=spec), computed)
    if operator.kind is OperatorKind.SHAPE and outputs:
        computed[call.output.name] = shape_values(call)
    if not any(map(is_unknown, outputs)):
        return
    try:
        assert operator.shape
        shapes = operator.shape(call)
        for tensor, shape in zip(outputs, shapes, strict=True):
            pairs = zip(tensor.shape, shape, strict=True)
            known = tuple(int(size) if own < 0 else own for own, size in pairs)
            check_size(tensor.name, known)
            tensors[tensor.name] = replace(tensor, shape=known)
    except MEANINGLESS:
        operands = ", ".join(map(str, inputs))
        raise BadInput(
            f"the shape of {outputs[0].name} does not follow from {node.op}({operands})"
        ) from None
