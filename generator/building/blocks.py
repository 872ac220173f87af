"""Calls with block-scaled tensors, made from plain ones in which each element stands for a block.

So no family needs to know about blocks or paired operators.
"""

from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from tosavec.generator.building.draft import Setting, with_inferred_outputs
from tosavec.operators import Call, Operator
from tosavec.operators.pairs import joined_types, split, unpaired
from tosavec.operators.record import Arg, Role
from tosavec.operators.support import F32, TypeRow
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import ResizeMode, Tensor

S = TypeVar("S", bound=Setting)

SIZES = ("start", "size", "shape")
"""The shape inputs whose last value counts elements of the last axis."""
_MOST_DRAWN_BLOCKS = 3


def needs_stand_in(operator: Operator, row: TypeRow) -> bool:
    return operator.is_paired or row.is_block_scaled


@cache
def stand_in_row(row: TypeRow) -> TypeRow:
    """With fp32 for each block-scaled type, and as a paired operator's accumulator."""
    types = {name: F32 if t.is_block_scaled else t for name, t in joined_types(row).items()}
    return TypeRow(types | {"acc_t": types.get("acc_t", F32)}, row.support)


def stand_in(setting: S) -> S:
    return replace(setting, operator=unpaired(setting.operator), row=stand_in_row(setting.row))


def suits_blocks(shape: Shape, is_exact: bool) -> bool:
    """A shape that is given must have whole blocks. One that is drawn grows to have them."""
    return bool(shape) and not (is_exact and shape[-1] % BLOCK_SIZE)


def counted_in_blocks(shape: Shape) -> Shape:
    """A last dimension below one block's size is taken for a number of blocks."""
    length = shape[-1]
    if length < BLOCK_SIZE:
        return (*shape[:-1], 1 + (length - 1) % _MOST_DRAWN_BLOCKS)
    return (*shape[:-1], -(-length // BLOCK_SIZE))


def runs_along_blocks(arg: Arg) -> bool:
    """Whether its last axis is the one that a call's blocks lie along. A bias's is not."""
    return arg.role is Role.DATA and arg.dims != "BC"


def in_blocks(call: Call, operator: Operator, row: TypeRow) -> Call:
    """The call of that operator and row which a call of `stand_in_row` stands for."""
    if row.is_block_scaled:
        call = _with_block_types(_with_blocks_kept_whole(call), row)
    return split(call, operator) if operator.is_paired else call


def _with_blocks_kept_whole(call: Call) -> Call:
    if call.attributes.mode:
        return call.with_attributes(mode=ResizeMode.NEAREST)
    if perms := call.attributes.perms:
        last = len(perms) - 1
        return call.with_attributes(perms=(*(axis for axis in perms if axis != last), last))
    return call


def _with_block_types(call: Call, row: TypeRow) -> Call:
    types, made = joined_types(row), dict[Tensor, Tensor]()
    for arg, tensor in call.operands:
        if runs_along_blocks(arg):
            made[tensor] = Tensor(tensor.name, arg.type_in(types), in_elements(tensor.shape))
        elif arg.name in SIZES:
            values = np.array(in_elements(call.values(arg.name)), np.int64)
            made[tensor] = replace(tensor, shape=values.shape, data=values)
    inputs, outputs = (tuple(made.get(t, t) for t in side) for side in (call.inputs, call.outputs))
    return with_inferred_outputs(replace(call, inputs=inputs, outputs=outputs))


def in_elements(shape: Shape) -> Shape:
    *outer, blocks = shape or (1,)
    return (*outer, blocks * BLOCK_SIZE)
