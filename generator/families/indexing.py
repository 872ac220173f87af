"""GATHER and SCATTER."""

from dataclasses import replace

import numpy as np

from tosavec.generator.building.changes import Breaking
from tosavec.generator.building.cuts import (
    Dimension,
    Dimensions,
    data_of,
    edited,
    named_axes,
    taken,
)
from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.data.filling import DataRules
from tosavec.generator.draw import Draw
from tosavec.generator.families.record import Family, register
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor

_INDICES = ("any", "inner")


def _index_ranges(setting: Setting) -> Ranges:
    return {"w": (), "indices": _INDICES[:1]}


def index_count(call: Call) -> int:
    """How many values an index may have. ROW_GATHER's last rows cannot start a run of rows."""
    rows_each = call.values("row_count")[0] if call.operator.takes("row_count") else 1
    return int(call.inputs[0].shape[1] - rows_each + 1)


def _may_repeat(call: Call) -> bool:
    return len(call.data_positions) == 2


def with_indices(draft: Draft, call: Call) -> Call:
    """`any` leaves them to the data recipe. `inner` ones repeat only where there are too many."""
    if draft.word("indices", _INDICES) == "any":
        return call
    values, indices, *rest = call.inputs
    (batch, width), rows = indices.shape, index_count(call)
    has_room = rows > 2 and (_may_repeat(call) or rows >= width + 2)
    margin = 1 if has_room else 0
    spread = margin + np.arange(width) * (rows - 2 * margin) // width
    indices = indices.holding(indices.dtype.store(np.tile(spread, (batch, 1))))
    return replace(call, inputs=(values, indices, *rest))


def _gather(draft: Draft) -> Call:
    return with_indices(draft, draft.call(draft.shape, (draft.shape[0], draft.dim("w"))))


def _scatter(draft: Draft) -> Call:
    """No index repeats, so K is at least W."""
    (batch, k, channels), width = draft.shape, draft.dim("w")
    if draft.exact or "w" not in draft.values:
        width = min(width, k)
    draft.record_final(w=width)
    shape = (batch, max(k, width), channels)
    return with_indices(draft, draft.call(shape, (batch, width), (batch, width, channels)))


def _indices(draw: Draw, call: Call, tensor: Tensor) -> Array:
    """Even batches are in any order, with the first and last rows. Odd ones are nearly a run."""
    (batch, width), rows = tensor.shape, index_count(call)
    if _may_repeat(call):
        indices = draw.integers(tensor.shape, 0, rows - 1)
        indices[:, width // 2], indices[:, -1] = 0, rows - 1
    else:
        keys = draw.words((batch, rows)).astype(np.int64)
        keys[:, 0], keys[:, -1] = -(1 << 32), -(1 << 33)
        chosen = keys.argsort(axis=1, kind="stable")[:, :width]
        indices = np.take_along_axis(chosen, draw.words(tensor.shape).argsort(1, kind="stable"), 1)
    if 1 < width <= rows:
        run = np.arange(rows - width, rows)
        indices[1::6] = np.concatenate([run[:1], run[-2:0:-1], run[-1:]])
        indices[3::6], indices[5::6] = run, run[::-1]
    else:
        indices[1::2] = rows - 1 - indices[1::2]
    return indices


def _gather_cuts(call: Call, index: Shape) -> Dimensions:
    indices = data_of(call, 1)

    def cut(keep: Array) -> Call:
        moved = np.searchsorted(keep, indices).clip(max=len(keep) - 1)
        return edited(call, taken(call, {0: 1}, keep) | {1: moved})

    yield from named_axes(call, index, "N W C")
    yield Dimension("K", call["values"].shape[1], cut, int(indices[index[:2]]), np.unique(indices))


def _scatter_cuts(call: Call, index: Shape) -> Dimensions:
    indices, updates = data_of(call, 1), data_of(call, 2)

    def cut(keep: Array) -> Call:
        """Each batch keeps its updates of the kept rows, and fills up with others."""
        lands = np.isin(indices, keep)
        chosen = np.argsort(~lands, axis=1, kind="stable")[:, : max(1, lands.sum(axis=1).max())]
        moved = []
        for own, is_kept in zip(indices, lands, strict=True):
            rows = np.searchsorted(keep, own[is_kept])
            free = np.setdiff1d(np.arange(len(keep)), rows)
            moved.append(np.concatenate([rows, free])[: chosen.shape[1]])
        kept_updates = np.take_along_axis(updates, chosen[..., None], 1)
        return edited(call, taken(call, {0: 1}, keep) | {1: np.array(moved), 2: kept_updates})

    yield from named_axes(call, index, "N C")
    yield Dimension("K", call["values_in"].shape[1], cut, index[1], np.unique(indices))
    yield from named_axes(call, index, "W")


_RULES = DataRules(mend=None, steering={"indices": _indices})
_GATHER = Family(
    ranges=_index_ranges,
    build=_gather,
    integers=_RULES,
    floats=_RULES,
    cuts=_gather_cuts,
    negative=Breaking(later_types=[DType.BOOL]),
)
_SMALL = replace(_GATHER.negative, shape=(2, 4, 3), arguments={"w": 1})
register("indexing", _GATHER)
register("SCATTER", replace(_GATHER, build=_scatter, cuts=_scatter_cuts, negative=_SMALL))
