"""The operators of EXT-SHAPE. They compute in Python's integers, which cannot overflow."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.errors import require
from tosavec.operators.families.shorthand import data_arg
from tosavec.operators.record import (
    Arg,
    Operator,
    OperatorKind,
    Reference,
    Role,
    Rule,
    Traits,
    Zero,
)
from tosavec.operators.rules import AXIS_RULES, level, same_shape
from tosavec.operators.support import (
    BLOCK_SCALED,
    BOOL,
    BOTH,
    EXT_INT64,
    EXT_SHAPE,
    FLOATS,
    FP8S,
    I32,
    I64,
    INTS,
    MX_PARTS,
    TypeTable,
)
from tosavec.operators.tosa_1_1.records import RECORDS, new_rows
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.spec import TOSA_1_1


def _shape(name: str, is_list: bool = False) -> Arg:
    return Arg(name, Role.SHAPE, DType.SHAPE, is_list=is_list)


def _lengths(call: Call) -> list[int]:
    return [tensor.size for tensor in call.inputs + call.outputs if tensor.dtype is DType.SHAPE]


_MAX_LENGTH = level("MaxShapeLen", "a shape's length", _lengths, "max_shape_len")
_UNARY = Traits(
    group="shape",
    family="shape",
    kind=OperatorKind.SHAPE,
    inputs=(_shape("input"),),
    outputs=(_shape("output"),),
    variables=("shape_t",),
    shape=same_shape,
    access=None,
    zero=Zero.KEPT,
    rules=(_MAX_LENGTH,),
)
_SAME_LENGTH = Rule(
    "InputLengthMismatch",
    "the inputs have one length",
    lambda call: call["input1"].size != call["input2"].size,
)
_BINARY = replace(
    _UNARY, inputs=(_shape("input1"), _shape("input2")), rules=(_MAX_LENGTH, _SAME_LENGTH)
)


_OF_SHAPES = {DType.SHAPE: EXT_SHAPE}


def _add(name: str, traits: Traits, reference: Reference, types: TypeTable = _OF_SHAPES) -> None:
    rows = new_rows(traits.variables, types)
    RECORDS[name] = Operator(
        name=name, rows=rows, reference=reference, version=TOSA_1_1, **vars(traits)
    )


def _add_elementwise(
    name: str, traits: Traits, compute: Callable[..., int], least: tuple[int, ...] = ()
) -> None:
    """`least` has the smallest value that each input may hold."""

    def reference(call: Call, *shapes: Array) -> Array:
        for arg, shape, lowest in zip(traits.inputs, shapes, least, strict=False):
            require(shape >= lowest, f"each value of {arg.name} is at least {lowest}")
        results = list(map(compute, *(shape.tolist() for shape in shapes)))
        bits = call.spec.level.max_log2_size
        # The width of tensor_size_t is the implementation's own, beyond what the level asks for.
        fits = all(-(1 << bits) <= result < 1 << bits for result in results)
        require(fits, f"the result is within -2^{bits} to 2^{bits} - 1")
        return np.array(results, np.int64)

    _add(name, traits, reference)


_add_elementwise("ADD_SHAPE", _BINARY, operator.add)
_add_elementwise("SUB_SHAPE", _BINARY, operator.sub)
_add_elementwise("MUL_SHAPE", _BINARY, operator.mul)
_add_elementwise("MAX_SHAPE", _BINARY, max)
_add_elementwise("MIN_SHAPE", _BINARY, min)
_add_elementwise("MOD_SHAPE", _BINARY, operator.mod, least=(0, 1))
_add_elementwise("DIV_FLOOR_SHAPE", _BINARY, operator.floordiv, least=(0, 1))
_add_elementwise("DIV_CEIL_SHAPE", _BINARY, lambda a, b: -(-a // b), least=(0, 1))
_add_elementwise("EXP2_SHAPE", _UNARY, lambda n: 1 << min(n, 64), least=(0,))
_add_elementwise("LOG2_CEIL_SHAPE", _UNARY, lambda n: (n - 1).bit_length(), least=(1,))
_add_elementwise("LOG2_FLOOR_SHAPE", _UNARY, lambda n: n.bit_length() - 1, least=(1,))


def _shapes_differ(call: Call) -> bool:
    may_broadcast = call.attributes.allow_broadcast
    pairs = zip(call.values("input1"), call.values("input2"), strict=False)
    return any(a != b and not (may_broadcast and 1 in (a, b)) for a, b in pairs)


_EQUAL = Rule(
    "ShapesNotEqual", "the values are equal, or with allow_broadcast one is 1", _shapes_differ
)
_add(
    "ASSERT_EQUAL_SHAPE",
    replace(_BINARY, outputs=(), shape=None, rules=(*_BINARY.rules, _EQUAL)),
    lambda call, a, b: (),
)

_CONCAT = replace(
    _UNARY,
    inputs=(_shape("input", is_list=True),),
    shape=lambda call: [(sum(tensor.size for tensor in call.inputs),)],
    rules=(
        _MAX_LENGTH,
        Rule("EmptyInputList", "there is an input", lambda call: not call.inputs),
        Rule("EmptyInput", "each input has a value", lambda c: not all(t.size for t in c.inputs)),
    ),
)
_add("CONCAT_SHAPE", _CONCAT, lambda call, *shapes: np.concatenate(shapes))


def _ends_outside(call: Call) -> bool:
    return bool(call.values("start")[0] + call.values("size")[0] > call["input"].size)


_SLICE = replace(
    _UNARY,
    inputs=(*_UNARY.inputs, Arg("start", Role.SHAPE, I32, "1"), Arg("size", Role.SHAPE, I32, "1")),
    shape=lambda call: [call.values("size")],
    rules=(
        _MAX_LENGTH,
        Rule("SizeSmallerOne", "size is at least 1", lambda call: call.values("size")[0] < 1),
        Rule("StartSmallerZero", "start is not negative", lambda call: call.values("start")[0] < 0),
        Rule("StartSizeOutsideBounds", "the slice ends inside the input", _ends_outside),
    ),
)
_add("SLICE_SHAPE", _SLICE, lambda call, x, start, size: x[start[0] : start[0] + size[0]])

_DIM = replace(
    _UNARY,
    inputs=(data_arg("input1", "in_t", min_rank=1),),
    variables=("in_t",),
    shape=lambda call: [(1,)],
    rules=AXIS_RULES,
)
_MEASURED = {BOOL: BOTH, **INTS, I64: EXT_INT64, **FP8S, **FLOATS, **MX_PARTS, **BLOCK_SCALED}
_add(
    "DIM",
    _DIM,
    lambda call, x: np.array([call["input1"].shape[call.attributes.axis]]),
    {dtype: support & EXT_SHAPE for dtype, support in _MEASURED.items()},
)
