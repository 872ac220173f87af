"""The lines of a pattern, such as `y = clamp(add(x, 1), max_val=6)`, to a graph and back.

They are parsed as Python, and never run: only calls, names, numbers and lists have a meaning.
"""

import ast
import math
import operator as arithmetic
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from tosavec.generator.cases.literal_values import by_name
from tosavec.generator.graphs.calls import Leaf, apply
from tosavec.generator.graphs.contexts import Alone
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.names import operators_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.numbers import number, texts_with_scales
from tosavec.operators import Operator
from tosavec.operators.families.conversion import as_read
from tosavec.operators.record import OperatorKind
from tosavec.schemas.errors import BadInput, blaming, choose, suggest
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import NanMode, ResizeMode, RoundingMode, Tensor
from tosavec.schemas.selection import check_version
from tosavec.schemas.spec import DEFAULT_SPEC, Spec
from tosavec.schemas.suite.testcase import Test

_NUMBERS = ("min", "max", "inf", "nan", "tiny")
_WORDS = {str(word).lower() for word in (*_NUMBERS, *DType, *NanMode, *ResizeMode, *RoundingMode)}
_LEAVES = ("input", "const")
NOTHING = "nothing"
"""As an operator, it gives its operand back: a variant can leave a step out."""
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: arithmetic.add,
    ast.Sub: arithmetic.sub,
    ast.Mult: arithmetic.mul,
    ast.Div: arithmetic.truediv,
    ast.Pow: lambda base, exponent: base**exponent if abs(exponent) < 200 else math.inf,
}


def sketch_of(
    lines: Sequence[str],
    dtype: DType,
    let: Mapping[str, Any],
    outputs: Sequence[str],
    context: type[Alone] = Alone,
    spec: Spec = DEFAULT_SPEC,
) -> Sketch:
    """Raises BadInput, which names the line."""
    reader = _Reader(context(dtype=dtype, spec=spec), let)
    for line in lines:
        with blaming(f"`{line}`"):
            reader.read(_parsed(line))
    sketch = reader.sketch
    for name in outputs:
        if (tensor := reader.names.get(name)) not in sketch.results:
            raise BadInput(f"outputs: {name!r} is no operator's result")
        sketch.outputs.append(tensor)
    sketch.outputs = list(dict.fromkeys(sketch.outputs))
    if len(sketch.results) + len(sketch.shapes) < 2:
        raise BadInput("a graph has two operators or more; for one, write an entry under `cases`")
    sketch.finish()
    return sketch


def operators_named(lines: Sequence[str], let: Mapping[str, Any], spec: Spec) -> tuple[str, ...]:
    """Those that the lines call, found without making the graph."""
    known = _callable(spec)
    called = (str(let.get(name, name)) for line in lines for name in _called_in(line))
    return tuple(name.upper() for name in called if name in known)


@cache
def _called_in(line: str) -> list[str]:
    return re.findall(r"(\w+)\(", line)


@cache
def _callable(spec: Spec) -> dict[str, Operator]:
    """By lower-case name: those that have a result."""
    both = operators_of(spec) | operators_of(spec, OperatorKind.SHAPE)
    return {name.lower(): operator for name, operator in both.items() if operator.outputs}


@cache
def _parsed(line: str) -> ast.stmt:
    try:
        (statement,) = ast.parse(line.strip()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is not one statement"
        raise BadInput(f"cannot be read: {cause}") from None
    return statement


class _Reader:
    def __init__(self, sketch: Alone, let: Mapping[str, Any]) -> None:
        self.sketch, self.dtype = sketch, sketch.dtype
        self.names: dict[str, Any] = {"T": sketch.dtype.value, "true": True, "false": False, **let}

    def read(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([ast.Name(name)], value):
                self.names[name] = self.value(value)
            case ast.Assign([ast.Tuple([ast.Name(first), ast.Name(second)])], value):
                results = self.value(value)
                if not isinstance(results, tuple):
                    raise BadInput("two names take an operator with two results")
                self.names[first], self.names[second] = results
            case _:
                raise BadInput("a line is `name = operator(...)`, or only the call")

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(bool() | int() | float() | str() as value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return [self.plain_value(item) for item in items]
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name(name) if name.lower() in _WORDS:
                return name.lower()
            case ast.Name(name):
                raise BadInput(f"{name} has no value{suggest(name, [*self.names, *_WORDS])}")
            case ast.UnaryOp(ast.USub(), operand):
                value = self.plain_value(operand)
                return (
                    f"-{value}".removeprefix("--")
                    if isinstance(value, str)
                    else -self.number(operand)
                )
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                try:
                    return _ARITHMETIC[type(op)](self.number(left), self.number(right))
                except ArithmeticError as error:
                    raise BadInput(f"{ast.unparse(node)}: {error}") from None
            case ast.Call(ast.Name(name), args, keywords):
                named = {str(word.arg): self.argument(word.value) for word in keywords}
                return self.call(
                    str(self.names.get(name, name)), list(map(self.value, args)), named
                )
        raise BadInput(f"{ast.unparse(node)} has no meaning in a graph")

    def argument(self, node: ast.expr) -> Any:
        """A constant that has a name may be a parameter of several operators. So may a shape."""
        named = self.names.get(node.id) if isinstance(node, ast.Name) else None
        if isinstance(named, Leaf):
            return named
        value = self.value(node)
        is_shape = isinstance(value, Tensor) and value.dtype is DType.SHAPE
        return value if is_shape else _plain(node, value)

    def plain_value(self, node: ast.expr) -> Any:
        return _plain(node, self.value(node))

    def number(self, node: ast.expr) -> float:
        value = self.value(node)
        if isinstance(value, str):
            return number(self.dtype, value)
        if not isinstance(value, int | float):
            raise BadInput(f"{ast.unparse(node)} is no number; for tensors, call an operator")
        return value

    def call(self, name: str, operands: list[Any], keywords: dict[str, Any]) -> Any:
        operators = _callable(self.sketch.spec)
        check_version(self.sketch.spec, [name.upper()])
        name = choose(name, [*operators, *_LEAVES, NOTHING], "operator")
        with blaming(name):
            if name in _LEAVES:
                return _leaf(name == "const", operands, keywords)
            if name == NOTHING and operands:
                return operands[0]
            if name == NOTHING:
                raise BadInput("takes an operand")
            results = apply(self.sketch, operators[name], operands, keywords, self.dtype)
        return results[0] if len(results) == 1 else tuple(results)


def _plain(node: ast.expr, value: Any) -> Any:
    if isinstance(value, Tensor | Leaf | tuple):
        raise BadInput(
            f"{ast.unparse(node)} is a tensor, where a number or a word is needed; "
            "operands stand in no list and have no keyword, as in concat(a, b, axis=0)"
        )
    return value


def _leaf(is_constant: bool, operands: list[Any], keywords: Mapping[str, Any]) -> Leaf:
    given = by_name(keywords, ("type", "range", "value"), "argument")
    if any(isinstance(value, Leaf | Tensor) for value in given.values()):
        raise BadInput("takes numbers and words, and no tensor")
    shape = operands[0] if operands else None
    is_shape = isinstance(shape, list) and all(type(size) is int and size > 0 for size in shape)
    if len(operands) > 1 or (operands and not is_shape):
        raise BadInput(
            "takes a shape of sizes from 1 up, and then only type, range or value by name"
        )
    span = given.get("range", [])
    if not isinstance(span, list) or len(span) not in (0, 2):
        raise BadInput("range is [lowest, highest]")
    dtype = DType.parse(str(given["type"])) if "type" in given else None
    sizes = None if shape is None else tuple(shape)
    return Leaf(is_constant, sizes, dtype, tuple(map(str, span)), given.get("value"))


def pattern_of(test: Test) -> dict[str, Any]:
    """The pattern that gives this test again. Its graph has no control flow or variables."""
    graph, names, lines = test.graph, dict[str, str](), []
    calls = calls_of(graph)
    for call in calls:
        arguments, is_of_shapes = [], call.operator.kind is OperatorKind.SHAPE
        for arg, tensor in call.arguments:
            data = test.inputs.get(tensor.name, tensor.data)
            if (arg.constant or tensor.dtype is DType.SHAPE) and data is not None:
                values = _written(tensor.dtype, data, arg.is_unsigned(call.attributes))
                values = names.get(tensor.name, values) if tensor.dtype is DType.SHAPE else values
                if not (arg.optional and values == "[0]"):
                    arguments.append(values if is_of_shapes else f"{arg.name}={values}")
                continue
            if tensor.name not in names:
                kind = "input" if tensor.name in test.inputs else "const"
                names[tensor.name] = f"{kind[0]}{len(names)}"
                values = _written(tensor.dtype, data)
                leaf = f"{list(tensor.shape)}, type={tensor.dtype}, value={values}"
                lines.append(f"{names[tensor.name]} = {kind}({leaf})")
            arguments.append(names[tensor.name])
        for name in call.operator.attributes:
            value = getattr(call.attributes, name)
            arguments.append(f"{name}={list(value) if isinstance(value, tuple) else value}")
        if call.operator.outputs[0].type != call.operator.variables[0] and not is_of_shapes:
            arguments.append(f"to={call.output.dtype}")
        for tensor in call.outputs:
            names[tensor.name] = f"r{len(names)}"
        results = ", ".join(names[tensor.name] for tensor in call.outputs)
        lines.append(f"{results} = {call.operator.name.lower()}({', '.join(arguments)})")
    outputs = [names[tensor.name] for tensor in test.outputs]
    first = next(call for call in calls if call.dtype is not DType.SHAPE)
    return {"types": [first.dtype.value], "graph": lines, "outputs": outputs}


def _written(dtype: DType, stored: Array, is_unsigned: bool = False) -> str:
    if (scaled := texts_with_scales(dtype, stored)) is not None:
        return str(scaled.ravel().tolist())
    values = as_read(dtype, is_unsigned, dtype.widen(stored)).ravel()
    return f"[{', '.join(map(dtype.show, values))}]"
