"""From an operator's use in a pattern to its call: the types that it implies, and the defaults."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tosavec.generator.building.draft import outputs_in, with_inferred_outputs
from tosavec.generator.cases.literal_values import attributes_of, by_name, tensor_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Call, Operator
from tosavec.operators.execution.evaluator import with_shapes
from tosavec.operators.families.binary import TABLE_SIZES
from tosavec.operators.lenient import resized
from tosavec.operators.record import Arg, OperatorKind, Role
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Attributes, Tensor
from tosavec.schemas.graph.file import check_size

DEFAULT_SHAPE = (3, 5, 19)
_SCALE_RANGE = ("0x1p-20", "0x1p20")
"""Of scales that are drawn apart from their elements, so that no scaled value overflows fp32."""


@dataclass
class Leaf:
    """An input or a constant. Its first reader decides what the pattern leaves open."""

    is_constant: bool
    shape: Shape | None = None
    dtype: DType | None = None
    span: tuple[str, ...] = ()
    value: Any = None
    """One number for every element, or nested lists."""
    tensor: Tensor | None = None

    def __post_init__(self) -> None:
        if self.shape is None and isinstance(self.value, list):
            self.shape = np.array(self.value, object).shape

    def placed(self, sketch: Sketch, dtype: DType, shape: Shape) -> Tensor:
        if not self.tensor:
            dtype = self.dtype or dtype
            if dtype.is_block_scaled and shape == DEFAULT_SHAPE:
                shape = (*shape[:-1], 2 * BLOCK_SIZE)
            like = Tensor("", dtype, shape if self.shape is None else self.shape)
            check_size("input", like.shape)
            if self.value is not None:
                given = tensor_of("", like.dtype, self.value)
                if given.size > like.size or (given.rank > 1 and given.shape != like.shape):
                    raise BadInput(f"its values do not fit the shape {list(like.shape)}")
                like = resized(given, like.shape)
            span = self.span or (_SCALE_RANGE if dtype is DType.FP8UE8M0 else ())
            self.tensor = sketch.leaf(like, self.is_constant, span)
        return self.tensor


Operand = Tensor | Leaf


def apply(
    sketch: Sketch, operator: Operator, given: Sequence[Any], keywords: Mapping[str, Any], t: DType
) -> list[Tensor]:
    """`given` are the data operands; a number or a list among them is a constant."""
    if operator.kind is OperatorKind.SHAPE:
        return _apply_to_shapes(sketch, operator, given, keywords, t)
    parameters = [arg for arg in operator.inputs if arg.constant]
    known = [*operator.attributes, *(arg.name for arg in parameters), "to"]
    keywords = by_name(keywords, known, "argument")
    for name, value in keywords.items():
        if isinstance(value, Leaf | Tensor) and name not in (arg.name for arg in parameters):
            raise BadInput(f"{name} is given a tensor, where a number or a word is needed")
    args = [arg for arg in operator.input_args(len(given) + len(parameters)) if not arg.constant]
    if len(args) != len(given) or not given:
        names = ", ".join(arg.name for arg in operator.inputs if not arg.constant)
        raise BadInput(f"takes {names}, but is given {len(given)} operands")
    operands = [_operand(one) for one in given]
    row = _row(operator, args, operands, keywords, t)
    shape = _open_shape(operands)
    tensors = []
    for arg, operand, written in zip(args, operands, given, strict=True):
        if isinstance(operand, Leaf):
            is_number = not isinstance(written, Leaf | list)
            scalar = (1,) * (len(arg.dims.split(",")) if arg.dims else len(shape))
            operand = operand.placed(sketch, arg.type_in(row.types), scalar if is_number else shape)
        tensors.append(operand)
    attributes = _attributes(operator, row, tensors[0].rank, keywords)
    types = {**row.types, **operator.attribute_types(attributes)}
    for arg in parameters:
        leaf = keywords.get(arg.name)
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            continue
        if not isinstance(leaf, Leaf):
            leaf = Leaf(is_constant=True, value=leaf)
        with blaming(arg.name):
            if not leaf.is_constant:
                raise BadInput("a parameter is a constant")
            if not leaf.tensor:
                like = _parameter(arg, arg.type_in(types), leaf.value, attributes)
                leaf.tensor = sketch.leaf(like, is_constant=True)
        tensors.append(leaf.tensor)
    outputs = outputs_in(operator, row, types, tensors[0].shape)
    call = Call(operator, attributes, tuple(tensors), outputs, spec=sketch.spec)
    return _added(sketch, call)


def _apply_to_shapes(
    sketch: Sketch, operator: Operator, given: Sequence[Any], keywords: Mapping[str, Any], t: DType
) -> list[Tensor]:
    """Every input of a shape operator is an operand, and a number is a list of one."""
    args = operator.input_args(len(given))
    if len(args) != len(given) or not given:
        names = ", ".join(arg.name for arg in operator.inputs)
        raise BadInput(f"takes {names}, but is given {len(given)} operands")
    tensors = []
    for arg, one in zip(args, given, strict=True):
        operand = _operand([one] if isinstance(one, int) else one)
        if isinstance(operand, Leaf):
            dtype = arg.type if isinstance(arg.type, DType) else t
            if dtype is DType.SHAPE and not (operand.is_constant and operand.value is not None):
                raise BadInput(f"{arg.name} is a list of numbers, or a shape operator's result")
            operand = operand.placed(sketch, dtype, DEFAULT_SHAPE)
        tensors.append(operand)
    attributes = attributes_of(operator, t, by_name(keywords, operator.attributes, "argument"))
    output = Tensor("output", DType.SHAPE, (1,))
    return _added(sketch, Call(operator, attributes, tuple(tensors), (output,), spec=sketch.spec))


def _added(sketch: Sketch, call: Call) -> list[Tensor]:
    known = with_shapes(call, sketch.shapes) if sketch.shapes else call
    return sketch.apply(with_inferred_outputs(known), call.inputs)


def _operand(given: Any) -> Operand:
    if isinstance(given, Leaf):
        return given.tensor or given
    if isinstance(given, tuple):
        raise BadInput("an operator with two results cannot be an operand; name them: `a, b = ...`")
    return given if isinstance(given, Tensor) else Leaf(is_constant=True, value=given)


def _open_shape(operands: Sequence[Operand]) -> Shape:
    """For a leaf that has none: the largest other, unless that leaf broadcasts to the default."""
    shapes = [one.shape for one in operands if one.shape is not None]
    largest = max(shapes, key=math.prod, default=DEFAULT_SHAPE)
    if len(largest) != len(DEFAULT_SHAPE) or not all(isinstance(one, Leaf) for one in operands):
        return largest
    sizes = zip(largest, DEFAULT_SHAPE, strict=True)
    return DEFAULT_SHAPE if all(size in (1, whole) for size, whole in sizes) else largest


def _row(
    operator: Operator,
    args: Sequence[Arg],
    operands: Sequence[Operand],
    keywords: Mapping[str, Any],
    t: DType,
) -> TypeRow:
    wanted = {arg.type: one.dtype for arg, one in zip(args, operands, strict=True) if one.dtype}
    wanted.setdefault(operator.variables[0], t)
    if any(arg.holds_scales for arg in args):
        wanted["scale_t"] = DType.FP8UE8M0
    for keyword, variable in (("to", operator.outputs[0].type), ("acc_type", "acc_t")):
        if keyword in keywords:
            wanted[variable] = DType.parse(str(keywords[keyword]))
    wanted = {name: dtype for name, dtype in wanted.items() if name in operator.variables}
    rows = [row for row in operator.rows if wanted.items() <= row.types.items()]
    if not rows:
        asked = ", ".join(f"{name}={dtype}" for name, dtype in wanted.items())
        takes = ", ".join(dict.fromkeys(row.dtype for row in operator.rows))
        raise BadInput(f"has no types with {asked}; it takes {takes}")
    return default_row(rows)


def default_row(rows: Sequence[TypeRow]) -> TypeRow:
    """Of the oldest version, the one with the fewest extensions, and then the widest types."""

    def cost(row: TypeRow) -> tuple[object, ...]:
        bits = sum(dtype.bits for dtype in row.types.values())
        return row.support.since, len(row.support.extensions), -bits

    return min(rows, key=cost)


def _attributes(
    operator: Operator, row: TypeRow, rank: int, keywords: Mapping[str, Any]
) -> Attributes:
    """A window's attributes may be one number for every axis, and most have a default."""
    lengths = dict.fromkeys(("kernel", "stride", "dilation"), rank - 2)
    lengths |= dict.fromkeys(("pad", "out_pad"), 2 * (rank - 2))
    defaults: dict[str, Any] = {"stride": 1, "dilation": 1, "pad": 0, "out_pad": 0}
    defaults |= {
        "scale32": True,
        "rounding_mode": "SINGLE_ROUND",
        "acc_type": row.types.get("acc_t"),
        "block_size": BLOCK_SIZE if row.is_block_scaled else 1,
    }
    if row.dtype.is_float:
        defaults |= {"min_val": "-inf", "max_val": "inf"}
    else:
        defaults |= {"min_val": "min", "max_val": "max"}
    given = {
        name: v for name, v in (defaults | dict(keywords)).items() if name in operator.attributes
    }
    for name in given.keys() & lengths.keys():
        if not isinstance(given[name], list):
            given[name] = [given[name]] * lengths[name]
    return attributes_of(operator, row.dtype, given)


def _parameter(arg: Arg, dtype: DType, value: Any, attributes: Attributes) -> Tensor:
    if value is None and arg.role is Role.TABLE:
        return Tensor(arg.name, dtype, (TABLE_SIZES[dtype],))  # the recipe draws it
    if value is None and not (arg.optional or arg.role is Role.FILL):
        raise BadInput("this is missing")
    values = value if isinstance(value, list) else [value or 0]
    return tensor_of(arg.name, dtype, values, arg.is_unsigned(attributes))
