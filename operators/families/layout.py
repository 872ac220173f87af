"""The data layout operators. They move values and change none."""

import math
from collections.abc import Callable
from dataclasses import replace
from operator import mul

import numpy as np

from tosavec.operators.access import SAME_PLACE, moved_from, with_item
from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import data_arg, list_arg, shape_arg
from tosavec.operators.record import Access, Arg, Reads, Role, Rule, Traits, Zero, operator
from tosavec.operators.rules import AXIS_RULES, same_shape
from tosavec.operators.support import BOOL, BOTH, EXT_INT16, FLOATS, FP8S, I16, INTS
from tosavec.schemas.formats.dtypes import Array, Shape

_TYPES = {BOOL: BOTH, **INTS, **FP8S, **FLOATS}
_LAYOUT = Traits(
    group="data_layout",
    family="layout",
    inputs=(data_arg("input1", min_rank=1),),
    outputs=(data_arg("output", min_rank=1),),
    shape=same_shape,
    access=SAME_PLACE,
    zero=Zero.KEPT,
    moves_data=True,
)


def _per_axis(text: str) -> Rule:
    def broken(call: Call) -> bool:
        lists = ((arg, tensor) for arg, tensor in call.arguments if arg.per_axis)
        return any(tensor.size != arg.per_axis * call.inputs[0].rank for arg, tensor in lists)

    return Rule("LengthMismatch", f"{text} for each of the input's axes", broken)


def _at_least(rule: str, name: str, least: int, text: str) -> Rule:
    return Rule(rule, f"{name} is {text}", lambda c: min(c.values(name), default=least) < least)


def _without_axis(call: Call) -> set[Shape]:
    axis = call.attributes.axis
    return {tensor.shape[:axis] + tensor.shape[axis + 1 :] for tensor in call.inputs}


def _concat_shape(call: Call) -> list[Shape]:
    shape, axis = call.inputs[0].shape, call.attributes.axis
    return [with_item(shape, axis, sum(tensor.shape[axis] for tensor in call.inputs))]


def _concat_reads(call: Call, index: Shape) -> Reads:
    axis = call.attributes.axis
    starts = np.cumsum([0, *(tensor.shape[axis] for tensor in call.inputs)])
    position = int(np.searchsorted(starts, index[axis], "right")) - 1
    return {position: with_item(index, axis, index[axis] - starts[position])}


_CONCAT = replace(
    _LAYOUT,
    inputs=(list_arg("input1", "in_out_t", min_rank=1),),
    shape=_concat_shape,
    access=Access(_concat_reads),
    rules=(
        Rule("EmptyInputList", "there is an input", lambda call: not call.inputs),
        *AXIS_RULES,
        Rule(
            "RankMismatch",
            "the inputs have one rank",
            lambda call: len({tensor.rank for tensor in call.inputs}) > 1,
        ),
        Rule(
            "InputShapeMismatch",
            "the inputs differ only along the axis",
            lambda call: len(_without_axis(call)) > 1,
        ),
    ),
)


@operator(_CONCAT, _TYPES | {I16: EXT_INT16})
def concat(call: Call, *inputs: Array) -> Array:
    return np.concatenate(inputs, axis=call.attributes.axis)


def _padded_shape(call: Call) -> list[Shape]:
    padding = call.values("padding")
    return [tuple(map(sum, zip(call["input1"].shape, padding[::2], padding[1::2], strict=True)))]


def _pad_reads(call: Call, index: Shape) -> Reads:
    source = np.subtract(index, call.values("padding")[::2])
    is_inside = ((source >= 0) & (source < call["input1"].shape)).all()
    return {0: source.tolist()} if is_inside else {2: [0]}


def _unpadded(call: Call) -> list[Array]:
    axes = zip(call.values("padding")[::2], call["input1"].shape, strict=True)
    return [np.arange(start, start + size) for start, size in axes]


_PAD = replace(
    _LAYOUT,
    inputs=(
        *_LAYOUT.inputs,
        shape_arg("padding", per_axis=2),
        Arg("pad_const", Role.FILL, "in_out_t", "1"),
    ),
    access=Access(_pad_reads, interior=_unpadded),
    shape=_padded_shape,
    rules=(_per_axis("padding: 2"), _at_least("PadSmallerZero", "padding", 0, "not negative")),
)


@operator(_PAD, _TYPES)
def pad(call: Call, x: Array, padding: Array, pad_const: Array) -> Array:
    padded = np.full(call.output.shape, pad_const, x.dtype)
    padded[_box(padding[::2], x.shape)] = x
    return padded


def _box(start: Array, size: Array | Shape) -> tuple[slice, ...]:
    return tuple(slice(at, at + length) for at, length in zip(start, size, strict=True))


def _before_reshape(call: Call, index: Shape) -> Shape:
    flat = np.ravel_multi_index(index, call.output.shape) if index else 0
    return tuple(map(int, np.unravel_index(flat, call["input1"].shape)))


_RESHAPE = replace(
    _LAYOUT,
    inputs=(data_arg("input1"), shape_arg("shape")),
    outputs=(data_arg("output"),),
    access=moved_from(_before_reshape),
    shape=lambda call: [call.values("shape")],
    rules=(
        Rule(
            "TensorSizeMismatch",
            "the new shape has as many elements as the input",
            lambda call: math.prod(call.values("shape")) != call["input1"].size,
        ),
    ),
)


@operator(_RESHAPE, _TYPES)
def reshape(call: Call, x: Array, shape: Array) -> Array:
    return x.reshape(shape)


def _mirrored(call: Call, index: Shape) -> Shape:
    axis = call.attributes.axis
    return with_item(index, axis, call.output.shape[axis] - 1 - index[axis])


@operator(replace(_LAYOUT, access=moved_from(_mirrored), rules=AXIS_RULES), _TYPES)
def reverse(call: Call, x: Array) -> Array:
    return np.flip(x, call.attributes.axis)


def _ends_outside(call: Call) -> bool:
    axes = zip(call.values("start"), call.values("size"), call["input1"].shape, strict=True)
    return any(start + size > length for start, size, length in axes)


_SLICE = replace(
    _LAYOUT,
    inputs=(*_LAYOUT.inputs, shape_arg("start", per_axis=1), shape_arg("size", per_axis=1)),
    access=moved_from(lambda call, index: np.add(index, call.values("start")).tolist()),
    shape=lambda call: [call.values("size")],
    rules=(
        _per_axis("start and size: 1"),
        _at_least("StartSmallerZero", "start", 0, "not negative"),
        _at_least("SizeSmallerOne", "size", 1, "at least 1"),
        Rule("StartSizeOutsideBounds", "the slice ends inside the input", _ends_outside),
    ),
)


@operator(_SLICE, _TYPES)
def slice_(call: Call, x: Array, start: Array, size: Array) -> Array:
    return x[_box(start, size)]


_TILE = replace(
    _LAYOUT,
    inputs=(*_LAYOUT.inputs, shape_arg("multiples", per_axis=1)),
    access=moved_from(lambda call, index: np.mod(index, call["input1"].shape).tolist()),
    shape=lambda call: [tuple(map(mul, call["input1"].shape, call.values("multiples")))],
    rules=(_per_axis("multiples: 1"),),
)


@operator(_TILE, _TYPES)
def tile(call: Call, x: Array, multiples: Array) -> Array:
    return np.tile(x, multiples)


def _perms(name: str, text: str, broken: Callable[[Shape, int], bool]) -> Rule:
    return Rule(name, text, lambda call: broken(call.attributes.perms, call["input1"].rank))


_TRANSPOSE = replace(
    _LAYOUT,
    access=moved_from(lambda call, index: [index[at] for at in np.argsort(call.attributes.perms)]),
    shape=lambda call: [tuple(call["input1"].shape[axis] for axis in call.attributes.perms)],
    rules=(
        _perms("WrongAttributeLength", "perms has a value for each axis", lambda p, n: len(p) != n),
        _perms("IndexSmallerZero", "perms is not negative", lambda p, n: min(p, default=0) < 0),
        _perms("IndexLargerRank", "perms is below the rank", lambda p, n: max(p, default=-1) >= n),
        _perms("IndexUsedTwice", "perms repeats no axis", lambda p, n: len(set(p)) < n),
    ),
)


@operator(_TRANSPOSE, _TYPES)
def transpose(call: Call, x: Array) -> Array:
    return x.transpose(call.attributes.perms)
