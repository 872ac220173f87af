"""What can change at one operator of a pattern."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.graphs.calls import Leaf, Operand
from tosavec.generator.graphs.crossing.arguments import arguments_of, redraw, telling_number
from tosavec.generator.graphs.crossing.replay import Change, Use
from tosavec.operators import Call, operators_for
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Tensor

_FAMILIES = (
    "ADD SUB MUL",
    "MAXIMUM MINIMUM",
    "GREATER GREATER_EQUAL EQUAL",
    "REDUCE_MAX REDUCE_MIN REDUCE_SUM REDUCE_PRODUCT",
    "REDUCE_ALL REDUCE_ANY",
    "AVG_POOL2D MAX_POOL2D",
    "CONV2D DEPTHWISE_CONV2D TRANSPOSE_CONV2D",
    "SIGMOID TANH ERF EXP",
    "ABS NEGATE FLOOR CEIL",
    "RECIPROCAL RSQRT LOG",
    "LOGICAL_AND LOGICAL_OR LOGICAL_XOR",
    "BITWISE_AND BITWISE_OR BITWISE_XOR",
    "LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT ARITHMETIC_RIGHT_SHIFT",
)
_SIBLINGS = {name: family.split() for family in _FAMILIES for name in family.split()}
"""Operators that one rewrite often matches alike."""
_BETWEEN = {
    "IDENTITY": (),
    "RESHAPE": ("shape",),
    "TRANSPOSE": ("perms",),
    "REVERSE": ("axis",),
    "SLICE": ("size",),
    "PAD": ("padding",),
    "CLAMP": ("min_val", "max_val"),
    "RESCALE": ("shift", "multiplier"),
    **dict.fromkeys(("NEGATE", "ABS", "ADD", "SUB", "MUL"), ()),
}
"""Operators that rewrites look through or absorb, with the arguments that they need."""


def operators_within(names: Iterable[str]) -> tuple[str, ...]:
    """All that a pattern with these operators may have after changes."""
    return tuple({other for name in (*names, *_BETWEEN) for other in _SIBLINGS.get(name, [name])})


def _other_argument(use: Use) -> None:
    if not (names := arguments_of(use.operator, use.dtype)):
        raise BadInput("it has no arguments")
    redraw(use, use.draw.one_of(names))


def _a_leaf(use: Use, is_wanted: Callable[[Leaf], bool] = lambda leaf: True) -> tuple[int, Leaf]:
    leaves = [(at, x) for at, x in enumerate(use.operands) if isinstance(x, Leaf) and is_wanted(x)]
    if not leaves:
        raise BadInput("it has no such operand")
    return use.draw.one_of(leaves)


def _replace_leaf(use: Use, position: int, old: Leaf, **changes: Any) -> None:
    """Later readers get the new one too, and so may those of an equal constant."""
    use.operands[position] = new = replace(old, tensor=None, **changes)
    values, keeps_equal = use.replay.values, old.value is not None and use.draw.number(0, 1)
    for name, other in values.items():
        if isinstance(other, Leaf) and not other.tensor:
            is_equal = (other.shape, other.value) == (old.shape, old.value)
            if other is old or (keeps_equal and is_equal):
                values[name] = new if other is old else replace(new)


def _broadcasting(use: Use) -> Shape:
    """A scalar, a vector along some axis, the whole shape, or a part of it."""
    axes, draw = range(len(use.shape)), use.draw
    some = [axis for axis in axes if draw.number(0, 1)]
    kept = draw.one_of([(), axes[-1:], axes[-1:], draw.shuffled(axes)[:1], axes, some])
    return tuple(size if axis in kept else 1 for axis, size in enumerate(use.shape))


def _other_values(use: Use) -> None:
    """One special number, a near miss, or values that only seem to be one number."""
    position, leaf = _a_leaf(use, lambda leaf: leaf.is_constant)
    draw, dtype = use.draw, use.types[position]
    usual: list[float] = [0, 1, -1, 2, -3, 6]
    if dtype.is_float:
        usual += [0.5, -0.25, 1.5]
    old = leaf.value[0] if leaf.value else telling_number(use, usual)
    near = old * (1 + 2**-7) if dtype.is_float else old + 1
    values = [telling_number(use, [*usual, -old, near, 2 * old])]
    shape = leaf.shape or ()
    if draw.number(0, 1):
        if use.operator.elementwise and max(shape, default=1) == 1:
            shape = _broadcasting(use)
        values = [old, draw.one_of([old, *usual]), *values, draw.one_of([old, *usual])]
    values = values[: np.prod(shape, dtype=int)]
    _replace_leaf(use, position, leaf, shape=shape, value=values, span=())


def _other_shape(use: Use) -> None:
    """An operand is broadcast in another way, or one of its dimensions has another size."""
    position, leaf = _a_leaf(use)
    if use.operator.elementwise and len(use.operands) > 1:
        shape = list(_broadcasting(use))
    elif shape := list(leaf.shape or ()):
        axis = use.draw.number(0, len(shape) - 1)
        shape[axis] = use.draw.one_of([1, 2, shape[axis] + 1, shape[axis] + 2, *shape])
    _replace_leaf(use, position, leaf, shape=tuple(shape))


def _other_source(use: Use) -> None:
    """A constant arrives at run time, or an input is a constant."""
    position, leaf = _a_leaf(use)
    _replace_leaf(use, position, leaf, is_constant=not leaf.is_constant)


def swapped(use: Use) -> None:
    use.operands[-2:] = use.operands[-1], use.operands[-2]


def _sibling(use: Use) -> None:
    old, operators = use.operator, operators_for(use.replay.sketch.spec)
    names = [n for n in _SIBLINGS[old.name] if any(r.dtype is use.dtype for r in operators[n].rows)]
    new = operators[use.draw.one_of([name for name in names if name != old.name] or names)]
    known = [*new.attributes, *new.position]
    use.operator, use.keywords = new, {k: v for k, v in use.keywords.items() if k in known}
    if "weight" in new.position and isinstance(weight := use.operands[1], Leaf):
        sizes = dict(zip(old.inputs[1].dims.split(","), weight.shape or (), strict=True))
        shape = tuple(sizes.get(name, 2) for name in new.inputs[1].dims.split(","))
        use.operands[1] = replace(weight, shape=shape, tensor=None)


def _other_operand(use: Use) -> None:
    """An operand is a new input, or a tensor that has readers already."""
    position = use.draw.number(0, len(use.operands) - 1)
    shape, dtype = use.shapes[position], use.types[position]
    sketch, old = use.replay.sketch, use.operands[position]
    usable = [
        t for t in sketch.builder.tensors.values() if t in sketch.results or t.name in sketch.leaves
    ]
    alike = [t for t in usable if (t.shape, t.dtype) == (shape, dtype)]
    others = [tensor for tensor in alike if tensor is not old][-2:]
    choices: list[Operand] = [Leaf(False, shape), *others]
    use.operands[position] = use.draw.one_of(choices)


def _other_parts(use: Use) -> None:
    """A CONCAT's inputs get unequal lengths, or there is one more."""
    axis, draw = use["axis"], use.draw
    shape = tuple(draw.number(1, 4) if at == axis else n for at, n in enumerate(use.shape))
    position = draw.number(0, len(use.operands))
    is_replaced = position < len(use.operands) and isinstance(use.operands[position], Leaf)
    if is_replaced and draw.number(0, 1):
        del use.operands[position], use.types[position]
    use.operands.insert(position, Leaf(draw.number(0, 3) == 0, shape))
    use.types.append(use.dtype)


def _through_another(use: Use, tensor: Tensor) -> Tensor:
    """The result of some simple operator on it."""
    dtype, draw = tensor.dtype, use.draw
    operators = operators_for(use.replay.sketch.spec)
    names = [name for name in _BETWEEN if any(r.dtype is dtype for r in operators[name].rows)]
    operator = operators[draw.one_of(names or ["IDENTITY"])]
    step = Use(use.replay, operator, [tensor], [dtype], {}, dtype)
    if "input2" in operator.position:
        step.operands.append(Leaf(True, _broadcasting(step), span=("-9", "9")))
        step.operands = draw.shuffled(step.operands)
    if "multiplier" in operator.position:
        step.keywords = {"to": dtype, "multiplier": [2**30], "shift": [31], "scale32": True}
    for name in _BETWEEN[operator.name]:
        redraw(step, name)
    return step.result()


def _step_before(use: Use) -> None:
    position = use.draw.number(0, len(use.operands) - 1) if use.draw.number(0, 1) else 0
    use.operands[position] = _through_another(use, use.tensor(position))


def _step_after(use: Use) -> None:
    use.followed_by = partial(_through_another, use)


def _once_more(use: Use) -> None:
    """The operator reads its own result, with other constants or another argument."""

    def again(result: Tensor) -> Tensor:
        step = replace(use, operands=use.operands[:], keywords=copy(use.keywords), followed_by=None)
        computed = [isinstance(x, Tensor) or not x.is_constant for x in use.operands]
        for position, operand in enumerate(use.operands):
            if position == int(np.argmax(computed)):
                step.operands[position] = result
            elif isinstance(operand, Leaf):
                step.operands[position] = replace(operand, tensor=None)
        if arguments_of(use.operator, use.dtype):
            step.fit()
            _other_argument(step)
        return step.result()

    use.followed_by = again


def _second_reader(use: Use) -> None:
    """Another operator reads an operand before this one does, or afterwards."""
    operand = use.tensor(use.draw.number(0, len(use.operands) - 1))

    def read(result: Tensor) -> Tensor:
        use.replay.show(_through_another(use, operand))
        return result

    if use.draw.number(0, 1):
        use.followed_by = read
    else:
        read(operand)


def _shown(use: Use) -> None:
    def show(result: Tensor) -> Tensor:
        use.replay.show(result)
        return result

    use.followed_by = show


def small_changes(call: Call, leaves: list[Leaf]) -> list[Change]:
    """Those that add no operator, each as often as it deserves. `leaves` are its own."""
    changes: list[Change] = []
    changes += [_other_argument] * min(2 * len(arguments_of(call.operator, call.dtype)), 8)
    if any(leaf.is_constant for leaf in leaves) and call.dtype is not DType.BOOL:
        changes += [_other_values] * (4 if call.operator.elementwise else 1)
    if leaves:
        changes += [_other_shape, _other_shape, _other_source]
    if len(call.data_positions) > 1 and "weight" not in call.operator.position:
        changes += [swapped, _other_operand]
    if call.operator.inputs[0].is_list:
        changes += [_other_parts] * 3
    if call.operator.name in _SIBLINGS:
        changes += [_sibling, _sibling]
    return changes


GROWING: list[Change] = [
    _step_before,
    _step_before,
    _step_after,
    _once_more,
    _second_reader,
    _shown,
]
"""Those that add an operator or an output, and suit any call."""
