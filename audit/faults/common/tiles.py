"""Faults that need an output of several tiles, or more work than one dispatch takes."""

import numpy as np

from tosavec.audit.faults.builders import on_each_result
from tosavec.audit.faults.mistakes import zero_from
from tosavec.audit.faults.record import Kind, fault
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F16, I4, I8, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import CONTRACTIONS, FORWARD_CONVOLUTIONS, POOLS
from tosavec.verify.variants.record import right

_TILE = 8
_DISPATCHED = 4 * 65535


@fault(Kind.SIZE, f"{FORWARD_CONVOLUTIONS} {POOLS}")
def halo_column_lost(call: Call, x: Array, *rest: Array) -> Array:
    """With a stride, a tile of 8 outputs loads its input without the last column."""
    result, window = right(call, x, *rest), windows(call)[-1]
    if not window.extent > window.stride > 1:
        return np.asarray(result)
    ends = np.arange(_TILE - 1, window.outputs, _TILE)
    halo = ends * window.stride - window.before + window.extent - 1
    loaded = x.copy()
    loaded[..., halo[(halo >= 0) & (halo < window.size)], :] = 0
    is_end = np.arange(window.outputs) % _TILE == _TILE - 1
    return np.where(is_end[:, None], right(call, loaded, *rest), result)


def _runs_on_gpus(row: TypeRow) -> bool:
    """With 8-bit weights, and fp16 summed in fp32."""
    sums_in = row.types.get("acc_t", row.types.get("out_t"))
    return row.types.get("weight_t") is not I4 and sums_in is not F16


@on_each_result.fault(Kind.SIZE, f"{CONTRACTIONS} {POOLS}", (I8, F16), _runs_on_gpus)
def dispatch_clamped(call: Call, result: Array) -> Array:
    """Each axis gets at most 65,535 workgroups of 4 outputs."""
    for axis in range(result.ndim):
        result = zero_from(_DISPATCHED, result, axis)
    return result
