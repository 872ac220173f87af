"""Walks a graph's blocks. Variables become values that control flow carries along."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tosavec.lowering.tracing.target import Target, Value
from tosavec.operators import OPERATORS, Call, operators_for
from tosavec.operators.execution.evaluator import in_order, shape_values, with_shapes
from tosavec.operators.record import OperatorKind
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Block, Graph, Tensor
from tosavec.schemas.suite.testcase import Test

_FLAG = Tensor("again", DType.BOOL, ())


def check_lowerable(target: Target, test: Test) -> None:
    """Raises Unsupported for the kinds of test that no target has a form for."""
    if test.negative:
        raise Unsupported(f"{target.name} does not validate TOSA, so it has no graph to refuse")
    subject = operators_for(test.graph.spec).get(test.op)
    if subject and subject.kind is OperatorKind.SHAPE:
        raise Unsupported(f"shapes are worked out before {target.name} is given a graph")
    if any(tensor.dtype.is_mx for tensor in test.graph.tensors):
        raise Unsupported(f"block-scaled types are not lowered to {target.name}")


def lower(target: Target, test: Test, inputs: Mapping[str, Value]) -> list[Value]:
    """The test's outputs, in `ofm_name` order, built from the target's own operators."""
    check_lowerable(target, test)
    walk = _Walk(target, test.graph)
    return walk.block(test.graph.main, dict(inputs), test.descriptor.ofm_name)


class _Walk:
    def __init__(self, target: Target, graph: Graph) -> None:
        self.target, self.graph, self.declared = target, graph, graph.variables
        # A valid graph writes a variable that has no first value before it reads it.
        self.variables = {
            name: target.constant(np.zeros(t.shape, t.dtype.storage) if t.data is None else t.data)
            for name, t in self.declared.items()
        }

    def block(self, block: Block, values: dict[str, Value], wanted: Sequence[str]) -> list[Value]:
        for name, value in values.items():
            self.write(block.tensors[name], value, values)
        shapes: dict[str, Array] = {}
        for node in in_order(block):
            if OPERATORS[node.op].declares:
                continue
            inputs = tuple(block.tensors[name] for name in node.inputs)
            outputs = tuple(block.tensors[name] for name in node.outputs)
            operator = operators_for(self.graph.spec)[node.op]
            call = Call(operator, node.attributes, inputs, outputs, spec=self.graph.spec)
            call = with_shapes(call, shapes) if shapes else call
            if operator.kind is OperatorKind.SHAPE:
                for tensor in outputs:
                    shapes[tensor.name] = shape_values(call)
                    values[tensor.name] = self.target.constant(shapes[tensor.name])
                continue
            results = self.apply(call, self.operands(call, values))
            for tensor, result in zip(outputs, results, strict=True):
                self.write(tensor, result, values)
        return [self.read(block.tensors[name], values) for name in wanted]

    def read(self, tensor: Tensor, values: Mapping[str, Value]) -> Value:
        return self.variables[tensor.variable] if tensor.variable else values[tensor.name]

    def write(self, tensor: Tensor, value: Value, values: dict[str, Value]) -> None:
        if tensor.variable:
            self.variables[tensor.variable] = value
        else:
            values[tensor.name] = value

    def operands(self, call: Call, values: Mapping[str, Value]) -> list[Value]:
        """Zero points and the like, which TOSA gives the shape [1], come as scalars."""
        operands = []
        for arg, tensor in call.arguments:
            value = self.read(tensor, values)
            if arg.dims == "1" and tensor.data is not None and not tensor.variable:
                value = self.target.constant(tensor.data.reshape(()))
            elif arg.dims == "1":
                value = value.reshape(())
            operands.append(value)
        return operands

    def apply(self, call: Call, operands: list[Value]) -> Sequence[Value]:
        match op := call.operator.name:
            case "CONST" | "CONST_SHAPE":
                return [self.target.constant(call.operator.reference(call))]
            case "IDENTITY" | "VARIABLE_READ" | "VARIABLE_WRITE":
                return operands
            case "COND_IF":
                return self.cond_if(call, *operands)
            case "WHILE_LOOP":
                return self.while_loop(call, operands)
        if op not in self.target.operators:
            raise Unsupported(f"{self.target.name} has no operator for {op}")
        results = self.target.operators[op](self.target, call, *operands)
        return results if isinstance(results, tuple) else [results]

    def subgraph(self, name: str, state: Sequence[Value]) -> list[Value]:
        """Run a block on its inputs and then the variables; gives its outputs and then those."""
        block = self.graph.blocks[name]
        inputs = dict(zip(block.inputs, self.unpack(state), strict=True))
        return self.pack(self.block(block, inputs, block.outputs))

    def pack(self, values: Sequence[Value]) -> list[Value]:
        return [*values, *self.variables.values()]

    def unpack(self, state: Sequence[Value]) -> Sequence[Value]:
        count = len(state) - len(self.declared)
        self.variables = dict(zip(self.declared, state[count:], strict=True))
        return state[:count]

    def cond_if(self, call: Call, condition: Value, *operands: Value) -> Sequence[Value]:
        state = self.pack(operands)
        then = partial(self.subgraph, call.attributes.then_graph, state)
        otherwise = partial(self.subgraph, call.attributes.else_graph, state)
        results = [*call.outputs, *self.declared.values()]
        return self.unpack(self.target.branch(condition.reshape(()), then, otherwise, results))

    def while_loop(self, call: Call, operands: list[Value]) -> Sequence[Value]:
        # The condition may write variables, so it runs in the body and its answer is carried.
        def with_flag(state: Sequence[Value]) -> list[Value]:
            values = self.unpack(state)
            flag = self.subgraph(call.attributes.cond_graph, state)[0]
            return [flag.reshape(()), *self.pack(values)]

        def body(state: Sequence[Value]) -> list[Value]:
            return with_flag(self.subgraph(call.attributes.body_graph, state[1:]))

        like = [_FLAG, *call.outputs, *self.declared.values()]
        return self.unpack(self.target.loop(body, with_flag(self.pack(operands)), like)[1:])
