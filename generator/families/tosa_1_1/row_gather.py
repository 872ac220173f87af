"""ROW_GATHER."""

from dataclasses import replace

import numpy as np

from tosavec.generator.building.cuts import (
    Dimension,
    Dimensions,
    count,
    data_of,
    edited,
    shared_axis,
    taken,
)
from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.families.indexing import with_indices
from tosavec.generator.families.record import FAMILIES
from tosavec.operators import Call
from tosavec.operators.tosa_1_1.relatives import row_count
from tosavec.schemas.formats.dtypes import Array, Shape

_GATHER = FAMILIES["indexing"]


def _ranges(setting: Setting) -> Ranges:
    return _GATHER.ranges(setting) | {"row_count": ()}


def _row_gather(draft: Draft) -> Call:
    batch, rows, _ = draft.shape
    each = min(rows, draft.integer("row_count", draft.draw.number(2, 3)))
    draft.record_final(row_count=each)
    call = draft.call(draft.shape, (batch, draft.dim("w")), params={"row_count": [each]})
    return with_indices(draft, call)


def _cuts(call: Call, index: Shape) -> Dimensions:
    indices, each = data_of(call, 1), row_count(call)

    def cut_rows(keep: Array) -> Call | None:
        moved = np.searchsorted(keep, indices).clip(max=len(keep) - each)
        return edited(call, taken(call, {0: 1}, keep) | {1: moved}) if len(keep) >= each else None

    yield shared_axis(call, "N", {0: 0, 1: 0}, index[0])
    yield shared_axis(call, "W", {1: 1}, index[1] // each)
    yield shared_axis(call, "C", {0: 2}, index[2])
    yield count("row_count", each, lambda fewer: edited(call, {2: [fewer]}))
    used = np.unique(indices[..., None] + np.arange(each))
    yield Dimension("K", call["values"].shape[1], cut_rows, used=used)


ROW_GATHER = replace(_GATHER, ranges=_ranges, build=_row_gather, cuts=_cuts)
