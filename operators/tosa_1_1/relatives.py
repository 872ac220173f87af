"""ARGMIN, ROW_GATHER and the adaptive pools, each a close relative of an operator of TOSA 1.0."""

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.errors import require
from tosavec.operators.families.reduction import argmax
from tosavec.operators.families.shorthand import data_arg, shape_arg
from tosavec.operators.record import Access, Arg, Reads, Role, Rule, Trend
from tosavec.operators.support import BOTH, EXT_ARGMIN, EXT_INT16, EXT_INT64, I16, I32, I64
from tosavec.operators.tosa_1_1 import changes  # noqa: F401  (these start from its records)
from tosavec.operators.tosa_1_1.records import RECORDS, add, types_of
from tosavec.schemas.formats.dtypes import Array, Shape


def _argmin(call: Call, x: Array) -> Array:
    return argmax(call, -x if call.dtype.is_float else ~x)


add(
    "ARGMIN",
    "ARGMAX",
    {types: support & EXT_ARGMIN for types, support in types_of(RECORDS["ARGMAX"]).items()},
    reference=_argmin,
    trend=Trend.INDEX_OF_SMALLEST,
)


def _add_adaptive(name: str) -> None:
    """The same pool, with its kernel, stride and padding as inputs."""
    pool = RECORDS[name]
    count = len(pool.inputs)
    window = shape_arg("kernel", "2"), shape_arg("stride", "2"), shape_arg("pad", "4")
    add(
        f"{name}_ADAPTIVE",
        name,
        types_of(pool),
        inputs=(*pool.inputs, *window),
        rules=tuple(rule for rule in pool.rules if rule.name != "WrongAttributeLength"),
        reference=lambda call, *operands: pool.reference(call, *operands[:count]),
    )


_add_adaptive("AVG_POOL2D")
_add_adaptive("MAX_POOL2D")


def row_count(call: Call) -> int:
    return int(call.values("row_count")[0])


def _row_gather(call: Call, values: Array, indices: Array, count: Array) -> Array:
    last = values.shape[1] - count[0]
    require((indices >= 0) & (indices <= last), "each index is within 0 to K - row_count")
    rows = (indices[..., None] + np.arange(count[0])).reshape(len(indices), -1)
    return values[np.arange(len(values))[:, None], rows]


def _gathered_row(call: Call, index: Shape) -> Reads:
    batch, row, channel = index
    place, offset = divmod(row, row_count(call))
    indices = call["indices"].data
    assert indices is not None
    return {0: [batch, indices[batch, place] + offset, channel], 1: [batch, place]}


def _gathered_shape(call: Call) -> list[Shape]:
    batch, width = call["indices"].shape
    return [(batch, width * row_count(call), call["values"].shape[2])]


_ROW_TYPES = {(I64, I32): EXT_INT64} | {
    types: support & (EXT_INT16 if types[0] is I16 else BOTH)
    for types, support in types_of(RECORDS["GATHER"]).items()
}
add(
    "ROW_GATHER",
    "GATHER",
    dict(sorted(_ROW_TYPES.items(), key=lambda row: len(row[1].extensions))),
    inputs=(*RECORDS["GATHER"].inputs, Arg("row_count", Role.SHAPE, I32, "1")),
    outputs=(data_arg("output", dims="N,*,C"),),
    shape=_gathered_shape,
    access=Access(_gathered_row),
    rules=(Rule("RowCountSmallerOne", "row_count is at least 1", lambda c: row_count(c) < 1),),
    reference=_row_gather,
)
