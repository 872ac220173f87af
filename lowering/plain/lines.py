"""The keys and values that describe a test.

No key holds a name from the graph, so every key is safe as a file name and as an identifier.
An illegal graph is described as it is: it is the implementation that has to refuse it.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from tosavec.operators import IllegalGraph, operators_for
from tosavec.operators.execution.evaluator import in_order
from tosavec.operators.record import Arg, Operator
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Block, Node, Tensor
from tosavec.schemas.graph.wire import UNKNOWN
from tosavec.schemas.suite.testcase import Test

FORMAT = 1

Value: TypeAlias = str | int | tuple[int, ...] | NDArray[Any]
"""Words, integers, or stored values. Keys that hold the same array object share its file."""
Lines: TypeAlias = dict[str, Value]


def lines_of(test: Test) -> Lines:
    describer, needs = _Describer(test), test.descriptor.test_requirements
    lines: Lines = {
        "format": FORMAT,
        "name": word(test.name),
        "op": word(test.op),
        "version": str(test.graph.spec.version),
        "level": test.graph.spec.level.name,
        "extensions": " ".join(map(word, needs.extensions_required)) if needs else "",
        "illegal": int(test.negative),
        "invocations": test.invocations,
        "blocks": len(test.graph.blocks),
    }
    for number, block in enumerate(test.graph.blocks.values()):
        lines |= under(f"block{number}", describer.block(block)) if number else describer.main()
    return lines


def under(prefix: str, lines: Mapping[str, Value]) -> Lines:
    return {f"{prefix}.{key}": value for key, value in lines.items()}


def word(text: str | bytes) -> str:
    """Any text as one word, with %XX for each byte that could end it, or a string in C."""
    return quote(text.encode(errors="surrogatepass") if isinstance(text, str) else text)


@dataclass
class _Describer:
    test: Test
    tensors: dict[str | tuple[str, str], Lines] = field(default_factory=dict)
    """By block and name; a variable by its own name, as it is one tensor in all blocks."""

    def main(self) -> Lines:
        main, descriptor = self.test.graph.main, self.test.descriptor
        outputs = descriptor.ofm_name * self.test.invocations
        if not outputs or not main.tensors.keys() >= set(outputs):
            outputs = main.outputs  # a negative test need not name any
        lines = self.body(main, descriptor.ifm_name, outputs)
        for number, file in enumerate(self.test.output_files[: len(outputs)]):
            lines[f"output{number}.result"] = word(f"{os.path.splitext(file)[0]}.bin")
        return lines

    def block(self, block: Block) -> Lines:
        return {"name": word(block.name), **self.body(block, block.inputs, block.outputs)}

    def body(self, block: Block, inputs: Sequence[str], outputs: Sequence[str]) -> Lines:
        nodes: Sequence[Node] = block.nodes
        with suppress(IllegalGraph):  # a graph with no order keeps that of its file
            nodes = in_order(block)
        if self.test.graph.operations:  # otherwise it is a test of the constants themselves
            nodes = [node for node in nodes if not node.is_constant]
        lines: Lines = {"inputs": len(inputs), "outputs": len(outputs), "nodes": len(nodes)}
        for number, name in enumerate(inputs):
            lines |= under(f"input{number}", self.tensor(block, name))
        for number, node in enumerate(nodes):
            lines |= under(f"node{number}", self.node(block, node))
        for number, name in enumerate(outputs):
            lines |= under(f"output{number}", self.tensor(block, name))
        return lines

    def node(self, block: Block, node: Node) -> Lines:
        operator, counts = operators_for(self.test.graph.spec)[block.role(node)], Counter[str]()
        inputs = list(_roles(operator.input_args(len(node.inputs)), len(node.inputs), counts))
        outputs = list(_roles(operator.output_args(len(node.outputs)), len(node.outputs), counts))
        lines: Lines = {
            "op": operator.name,
            "inputs": " ".join(inputs),
            "outputs": " ".join(outputs),
            **self.attributes(block, node, operator),
        }
        for role, name in zip(inputs + outputs, node.inputs + node.outputs, strict=True):
            lines |= under(role, self.tensor(block, name))
        return lines

    def attributes(self, block: Block, node: Node, operator: Operator) -> Lines:
        lines: Lines = {}
        for name in operator.attributes:
            value = getattr(node.attributes, name)
            if name in operator.subgraphs:
                blocks = list(self.test.graph.blocks)
                lines[name] = blocks.index(value) if value in blocks else -1
            elif name in operator.value_attributes:
                first = block.tensors.get((*node.inputs, *node.outputs, "")[0])
                lines |= _number(name, first.dtype if first else DType.INT8, value)
            elif value is None:
                lines[name] = UNKNOWN  # as in the flatbuffer: a value outside the enumeration
            elif isinstance(value, str | bytes):
                lines[name] = word(value)
            else:
                lines[name] = tuple(map(int, value)) if isinstance(value, tuple) else int(value)
        return lines

    def tensor(self, block: Block, name: str) -> Lines:
        if name not in block.tensors:
            return {"tensor": -1, "name": word(name)}
        tensor = block.tensors[name]
        identity = tensor.variable or (block.name, name)
        if identity not in self.tensors:
            self.tensors[identity] = {
                "tensor": len(self.tensors),
                "name": word(tensor.variable or name),
                "type": str(tensor.dtype),
                "bytes": tensor.dtype.storage.itemsize,
                "shape": tuple(map(int, tensor.shape)),
                **self.source(block, tensor),
            }
        return self.tensors[identity]

    def source(self, block: Block, tensor: Tensor) -> Lines:
        """Where its values come from, and the values if they are known before the graph runs."""
        is_input = block is self.test.graph.main and tensor.name in self.test.descriptor.ifm_name
        if tensor.variable:
            source, data = "variable", self.test.graph.variables[tensor.variable].data
        elif tensor.data is not None:
            source, data = "constant", tensor.data
        else:
            source, data = "input" if is_input else "computed", None
        if is_input:
            data = self.test.inputs.get(tensor.name, data)
        if data is None:
            return {"source": source}
        # A view, so that the files do not depend on which tensors happen to share an array.
        return {"source": source, "data": np.asarray(data).view()}


def _roles(args: Sequence[Arg], count: int, counts: Counter[str]) -> Iterator[str]:
    """The members of a list are numbered, and so are operands that the operator does not take."""
    for position in range(count):
        if position < len(args) and not args[position].is_list:
            yield args[position].name
            continue
        name = args[position].name if position < len(args) else "extra"
        yield f"{name}_{counts[name]}"
        counts[name] += 1


def _number(key: str, dtype: DType, value: float) -> Lines:
    """A float is given by its bits too, as a bench may have no way to round the text."""
    stored = dtype.store(np.array(value))
    if not dtype.is_float:
        return {key: int(stored)}
    return {key: repr(float(dtype.widen(stored))), f"{key}_bits": int(stored.view(dtype.raw))}
