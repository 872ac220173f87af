"""Extends a family to block-scaled tensors, and to the operators that take those as pairs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tosavec.generator.building.blocks import (
    SIZES,
    counted_in_blocks,
    in_blocks,
    needs_stand_in,
    runs_along_blocks,
    stand_in,
)
from tosavec.generator.building.changes import Change, with_input
from tosavec.generator.building.cuts import Dimension, Dimensions
from tosavec.generator.building.draft import (
    Composite,
    Draft,
    Ranges,
    Setting,
    with_inferred_outputs,
)
from tosavec.generator.families.record import Family
from tosavec.operators import Call
from tosavec.operators.lenient import resized
from tosavec.operators.pairs import joined, split
from tosavec.operators.rules import WHOLE_BLOCKS
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import ResizeMode

_HALF = BLOCK_SIZE // 2
"""Half a block of any format is whole bytes, so that an illegal tensor still has a file."""


def with_blocks(family: Family) -> Family:
    own = family.negative.changes
    return replace(
        family,
        ranges=partial(_ranges, family),
        allows=family.allows and partial(_allows, family.allows),
        build=partial(_build, family),
        cuts=family.cuts and partial(_cuts, family.cuts),
        simplifications=partial(_simplifications, family),
        negative=replace(
            family.negative,
            first_changes=_changes,
            changes=lambda call: () if call.operator.is_paired else own(call),
        ),
    )


def _ranges(family: Family, setting: Setting) -> Ranges:
    if not needs_stand_in(setting.operator, setting.row):
        return family.ranges(setting)
    ranges = family.ranges(stand_in(setting))
    if "mode" in ranges:
        ranges["mode"] = (ResizeMode.NEAREST,)
    if setting.operator.is_paired:
        ranges.pop("local_bound", None)
    return ranges


def _allows(
    allows: Callable[[Setting, Mapping[str, Any]], bool],
    setting: Setting,
    values: Mapping[str, Any],
) -> bool:
    return allows(stand_in(setting) if setting.operator.is_paired else setting, values)


def _build(family: Family, draft: Draft) -> Call | Composite:
    if not needs_stand_in(draft.operator, draft.row):
        return family.build(draft)
    plain = stand_in(draft)
    if draft.row.is_block_scaled:
        if not draft.shape:
            raise BadInput("a block-scaled tensor has at least one dimension")
        values = {name: _in_whole_blocks(name, value) for name, value in draft.values.items()}
        plain = replace(plain, shape=counted_in_blocks(draft.shape), values=values)
    call = family.build(plain)
    assert isinstance(call, Call)
    return in_blocks(call, draft.operator, draft.row)


def _in_whole_blocks(name: str, value: Any) -> Any:
    if name not in (*SIZES, "shape2") or not value or not isinstance(value, tuple):
        return value
    if value[-1] % BLOCK_SIZE:
        raise BadInput(f"for a block-scaled type, {name} ends in a multiple of {BLOCK_SIZE}")
    return (*value[:-1], value[-1] // BLOCK_SIZE)


def _like(original: Call, call: Call) -> Call:
    """A changed form of `joined(original)`, as a call of the original's operator."""
    if not original.operator.is_paired:
        return call
    return split(call, original.operator, [tensor.name for tensor in original.inputs])


def _cuts(cuts: Callable[[Call, Shape], Dimensions], call: Call, index: Shape) -> Dimensions:
    def cut(dimension: Dimension[Call], keep: Array) -> Call | None:
        smaller = dimension.cut(keep)
        return smaller and _like(call, smaller)

    whole = joined(call)
    for dimension in cuts(whole, index):
        if whole.has_blocks and dimension.size % BLOCK_SIZE == 0:
            dimension = _by_blocks(dimension)
        yield replace(dimension, cut=partial(cut, dimension))


def _by_blocks(dimension: Dimension[Call]) -> Dimension[Call]:
    """The same with blocks for its units, if it runs along them."""
    one = dimension.cut(np.arange(1))
    if not one or not WHOLE_BLOCKS.broken(one):
        return dimension

    def cut(keep: Array) -> Call | None:
        return dimension.cut((keep[:, None] * BLOCK_SIZE + np.arange(BLOCK_SIZE)).ravel())

    focus = None if dimension.focus is None else dimension.focus // BLOCK_SIZE
    return Dimension(dimension.name, dimension.size // BLOCK_SIZE, cut, focus)


def _simplifications(family: Family, call: Call) -> Iterator[Call]:
    return (_like(call, simpler) for simpler in family.simplifications(joined(call)))


def _changes(call: Call) -> Iterator[Change]:
    whole = joined(call)
    if whole.has_blocks:
        yield Change("half_block", _like(call, with_inferred_outputs(_with_half_a_block(whole))))
    if whole.has_blocks and call.attributes.perms:
        square = with_input(call, 0, resized(call.inputs[0], (BLOCK_SIZE, BLOCK_SIZE)))
        moved, kept = (square.with_attributes(perms=perms) for perms in ((1, 0), (0, 1)))
        yield Change("last_axis", with_inferred_outputs(moved), kept)
    if whole.has_blocks and call.operator.takes("start"):
        longer = resized(call.inputs[0], (*call.inputs[0].shape[:-1], 4 * BLOCK_SIZE))
        valid = with_input(call, 0, longer)
        start = call["start"].holding(np.array((*call.values("start")[:-1], _HALF), np.int64))
        yield Change("start", with_input(valid, 1, start), valid)
    if call.operator.takes("B_scale"):
        batch, *matrix = whole["B"].shape
        more = with_input(whole, 1, resized(whole["B"], (batch + 1, *matrix)))
        yield Change("b_batch", _like(call, replace(more, outputs=whole.outputs)))
    if call.operator.is_paired:
        other = 1 if whole.has_blocks else BLOCK_SIZE
        yield Change("block_size", call.with_attributes(block_size=other))
        yield Change("no_output_scales", replace(call, outputs=call.outputs[:1]))


def _with_half_a_block(call: Call) -> Call:
    if not call.inputs:
        return replace(call, outputs=(resized(call.output, (3 * _HALF,)),))
    if call.operator.takes("shape"):  # it must keep its number of elements
        return with_input(call, 0, resized(call.inputs[0], (call.output.size // _HALF, _HALF)))
    inputs = (
        resized(t, (*t.shape[:-1], t.shape[-1] + _HALF)) if runs_along_blocks(arg) else t
        for arg, t in call.arguments
    )
    return replace(call, inputs=tuple(inputs))
