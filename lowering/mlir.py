"""A test's graph as text in MLIR's TOSA dialect.

Operators are in the generic form, which changes less between MLIR releases than the custom one,
and can spell an illegal graph: it is the compiler that has to refuse it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from textwrap import indent
from typing import Any

import numpy as np

from tosavec.operators import OPERATORS, IllegalGraph, operators_for
from tosavec.operators.execution.evaluator import in_order
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Block, Node, ResizeMode, Tensor, wire
from tosavec.schemas.spec import TOSA_1_1, Spec
from tosavec.schemas.suite.testcase import Test

_LISTED = 16
"""Up to this many integers of a constant are written as numbers, not as bytes."""


def to_mlir(test: Test) -> str:
    """A module whose `main` takes the inputs in `ifm_name` order and returns `ofm_name`'s."""
    return f"module {{\n{indent(definitions(test, 'main'), '  ')}}}\n"


def definitions(test: Test, function: str) -> str:
    """The test's variables and function, to share a module with those of other tests."""
    for tensor in test.graph.tensors:
        if min(tensor.shape, default=0) < 0:
            raise Unsupported(f"MLIR has no spelling for the shape {list(tensor.shape)}")
    writer = _Writer(replace(test, graph=test.open_graph), function)
    return "".join(f"{line}\n" for line in writer.definitions())


def _string(text: str | bytes) -> str:
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in raw)
    return f'"{"".join(plain)}"'


def _tensor_of(element: str, shape: Sequence[int]) -> str:
    sizes = "".join("?x" if size < 0 else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"


def _tensor_type(dtype: DType, shape: Sequence[int]) -> str:
    return _tensor_of(dtype.mlir, shape)


def _type(tensor: Tensor) -> str:
    if tensor.dtype is DType.SHAPE:
        return f"!tosa.shape<{tensor.size}>"
    return _tensor_type(tensor.dtype, tensor.shape)


def _types(tensors: Iterable[Tensor]) -> str:
    return f"({', '.join(map(_type, tensors))})"


def _dense(dtype: DType, stored: Array) -> str:
    """A constant, bit for bit."""
    if dtype.is_block_scaled or dtype.is_fixed_point:
        return _dense_of_own_type(Tensor("", dtype, stored.shape, stored))
    if not stored.size:
        values = ""
    elif dtype is DType.BOOL or (dtype.is_int and stored.size <= _LISTED):
        values = str(stored.tolist()).lower()  # releases differ in how they pack bools
    else:
        # MLIR gives each value whole bytes, with zeros above its bits.
        bits = stored.reshape(-1, 1).view(dtype.raw) & (1 << dtype.bits) - 1
        octets = bits.view(np.uint8)[:, : dtype.packed_size(1)]
        values = f'"0x{octets.tobytes().hex().upper()}"'
    return f"dense<{values}> : {_tensor_type(dtype, stored.shape)}"


def _dense_of_own_type(tensor: Tensor) -> str:
    """The dialect's own types come first, with any scales in them, and then each element."""
    spelled = tensor.dtype.mlir
    if tensor.dtype.is_block_scaled:
        tensor, scales = tensor.parts
        listed = ", ".join(map(_scale, np.asarray(scales.data, np.float64).flat))
        spelled = f"{spelled.removesuffix('>')}, {{{listed}}}>"
    return f"dense<{_tensor_of(spelled, tensor.shape)} : {_nested(tensor.dtype, tensor.data)}>"


def _scale(value: float) -> str:
    """The dialect reads a scale as an fp64 number, so its own bits in hex would be misread."""
    return "0x7FF8000000000000" if np.isnan(value) else f"{value:.16e}"


def _nested(dtype: DType, stored: Array) -> str:
    if not stored.ndim:
        return _literal(dtype, stored)
    return f"[{', '.join(_nested(dtype, part) for part in stored)}]"


def _literal(dtype: DType, stored: Array) -> str:
    if dtype.is_fixed_point:
        dtype = DType.INT8
    number = f"0x{int(stored.view(dtype.raw)):X}" if dtype.is_float else int(stored)
    return f"{number} : {dtype.mlir}"


def _scalar(dtype: DType, value: float) -> str:
    return _literal(dtype, dtype.store(np.array(value)))


def _array(element: str) -> Callable[[Sequence[int]], str]:
    def spelled(values: Sequence[int]) -> str:
        listed = ", ".join(map(str, values))
        return f"array<{element}: {listed}>" if values else f"array<{element}>"

    return spelled


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("kernel", "stride", "pad", "out_pad", "dilation"), _array("i64")),
    **dict.fromkeys(("operator_name", "domain_name", "implementation_attrs"), _string),
    "perms": _array("i32"),
    "axis": "{} : i32".format,
    "block_size": "#tosa.block_size<BLOCK_SIZE_{}>".format,
    "acc_type": lambda dtype: dtype.mlir,
    "nan_mode": "#tosa.nan_mode<{}>".format,
    "rounding_mode": "#tosa.rounding_mode<{}>".format,
    "mode": {
        ResizeMode.NEAREST: "#tosa.resize_mode<NEAREST_NEIGHBOR>",
        ResizeMode.BILINEAR: "#tosa.resize_mode<BILINEAR>",
    }.__getitem__,
}


def _properties(node: Node, tensors: Sequence[Tensor], spec: Spec) -> Iterator[str]:
    """`tensors` are the node's inputs, then its outputs."""
    if node.is_constant and tensors:
        if tensors[-1].data is None:
            raise Unsupported(f"the constant {tensors[-1].name!r} has no data")
        yield f"values = {_dense(tensors[-1].dtype, tensors[-1].data)}"
    operator = operators_for(spec)[node.op]
    later = [field.name for field in wire.TABLES[node.op] if field.since >= TOSA_1_1]
    for name in operator.attributes:
        value = getattr(node.attributes, name)
        if name in later and value is False:
            continue  # it is optional, and a compiler of TOSA 1.0 refuses it whatever its value
        if value is None:
            yield f'{name} = "UNKNOWN"'  # as in the flatbuffer: a value outside the enumeration
        elif name in _SPELLINGS:
            yield f"{name} = {_SPELLINGS[name](value)}"
        elif name in operator.value_attributes:
            yield f"{name} = {_scalar(tensors[0].dtype if tensors else DType.INT8, value)}"
        elif name not in operator.subgraphs:
            yield f"{name} = {str(bool(value)).lower()}"


@dataclass
class _Writer:
    """Numbers values and variables itself, so that no name from a graph becomes code."""

    test: Test
    function: str
    numbers: Iterator[int] = field(default_factory=count)
    symbols: dict[str, str] = field(default_factory=dict)
    open_blocks: list[str] = field(default_factory=list)

    def definitions(self) -> Iterator[str]:
        yield from self.variables()
        main, descriptor = self.test.graph.main, self.test.descriptor
        outputs = descriptor.ofm_name
        if not outputs or not main.tensors.keys() >= set(outputs):
            outputs = main.outputs  # a negative test need not name any
        values: dict[str, str] = {}
        arguments = self.arguments(main, descriptor.ifm_name, values)
        results = _types(_tensors(main, outputs))
        yield f"func.func @{self.function}({arguments}) -> {results} {{"
        yield from self.body(main, values, "func.return", outputs)
        yield "}"

    def variables(self) -> Iterator[str]:
        for name, tensor in self.test.graph.variables.items():
            symbol = self.symbols[name] = f'"{self.function}_var{len(self.symbols)}"'
            properties = [
                f"sym_name = {symbol}",
                f"type = {tensor.dtype.mlir}",
                f"var_shape = {_dense(DType.SHAPE, np.array(tensor.shape, np.int64))}",
            ]
            if tensor.data is not None:
                properties.append(f"initial_value = {_dense(tensor.dtype, tensor.data)}")
            yield f'"tosa.variable"() <{{{", ".join(properties)}}}> : () -> ()'

    def new_value(self) -> str:
        return f"%v{next(self.numbers)}"

    def arguments(self, block: Block, names: Sequence[str], values: dict[str, str]) -> str:
        values.update((name, self.new_value()) for name in names)
        return ", ".join(f"{values[t.name]}: {_type(t)}" for t in _tensors(block, names))

    def body(
        self, block: Block, values: dict[str, str], terminator: str, outputs: Sequence[str]
    ) -> Iterator[str]:
        try:
            nodes = in_order(block)
        except IllegalGraph as error:
            raise Unsupported(f"MLIR has no spelling for this graph: {error.text}") from None
        lines = list(self.writes(_tensors(block, list(values)), values))
        for node in nodes:
            if not OPERATORS[node.op].declares:
                lines += self.node(block, node, values)
        results = _tensors(block, outputs)
        lines += self.reads(results, values)
        lines.append(f'"{terminator}"({_operands(results, values)}) : {_types(results)} -> ()')
        return (f"  {line}" for line in lines)

    def node(self, block: Block, node: Node, values: dict[str, str]) -> Iterator[str]:
        inputs, outputs = _tensors(block, node.inputs), _tensors(block, node.outputs)
        yield from self.reads(inputs, values)
        operands = _operands(inputs, values)
        if block.role(node).startswith("VARIABLE_") and len(inputs) == len(outputs) == 1:
            values[outputs[0].name] = operands
            if _type(inputs[0]) == _type(outputs[0]):
                yield from self.writes(outputs, values)
                return
        values.update((tensor.name, self.new_value()) for tensor in outputs)
        op = "identity" if node.op.startswith("VARIABLE_") else node.op.lower()
        line = f'"tosa.{op}"({operands})'
        if outputs:
            line = f"{_operands(outputs, values)} = {line}"
        if properties := ", ".join(_properties(node, inputs + outputs, self.test.graph.spec)):
            line += f" <{{{properties}}}>"
        graphs = OPERATORS[node.op].subgraphs
        for position, name in enumerate(graphs):
            yield "}, {" if position else line + " ({"
            yield from self.region(getattr(node.attributes, name))
        yield f"{'})' if graphs else line} : {_types(inputs)} -> {_types(outputs)}"
        yield from self.writes(outputs, values)

    def region(self, name: str) -> Iterator[str]:
        if name not in self.test.graph.blocks or name in self.open_blocks:
            raise Unsupported(f"MLIR has no spelling for the missing or recursive block {name!r}")
        block = self.test.graph.blocks[name]
        values: dict[str, str] = {}
        self.open_blocks.append(name)
        yield f"^bb0({self.arguments(block, block.inputs, values)}):"
        yield from self.body(block, values, "tosa.yield", block.outputs)
        self.open_blocks.pop()

    def reads(self, tensors: Iterable[Tensor], values: dict[str, str]) -> Iterator[str]:
        for tensor in tensors:
            if tensor.variable:
                value = values[tensor.name] = self.new_value()
                name = f"<{{name = {self.symbols[tensor.variable]}}}>"
                yield f'{value} = "tosa.variable_read"() {name} : () -> {_type(tensor)}'

    def writes(self, tensors: Iterable[Tensor], values: dict[str, str]) -> Iterator[str]:
        for tensor in tensors:
            if tensor.variable:
                name = f"<{{name = {self.symbols[tensor.variable]}}}>"
                value = values[tensor.name]
                yield f'"tosa.variable_write"({value}) {name} : ({_type(tensor)}) -> ()'


def _tensors(block: Block, names: Sequence[str]) -> list[Tensor]:
    if unknown := [name for name in names if name not in block.tensors]:
        raise Unsupported(f"MLIR has no spelling for the undeclared tensor {unknown[0]!r}")
    return [block.tensors[name] for name in names]


def _operands(tensors: Sequence[Tensor], values: dict[str, str]) -> str:
    """A tensor that nothing gives a value is as undefined in MLIR as it is in the graph."""
    return ", ".join(values.get(tensor.name, "%undefined") for tensor in tensors)
