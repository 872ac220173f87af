"""Ends an elementwise test on a result that is plainly not zero, so that a lost tail shows."""

import numpy as np

from tosavec.generator.data.filling import Filling
from tosavec.operators import Unpredictable
from tosavec.operators.execution.step import Step
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array

_SEARCHED = 256
_LEAST_NONZERO = 0.3
"""A larger result is plainly not zero. No result is within rounding of it, on any platform."""


def end_on_nonzero_result(filling: Filling, stored: dict[str, Array]) -> bool:
    """Swap such an element to the end. False if there is none, so that other data might do."""
    call = filling.call
    is_aligned = call.operator.elementwise and all(
        tensor.shape == call.output.shape and tensor.name not in filling.given
        for tensor in filling.operands
    )
    if not is_aligned or call.attributes.per_channel or call.has_blocks:
        return True
    tails = {
        tensor.name: stored[tensor.name].reshape(-1)[-_SEARCHED:] for tensor in filling.operands
    }
    operands = tuple(tails.get(tensor.name, tensor.data) for tensor in call.inputs)
    out_t = call.output.dtype
    try:
        results = out_t.widen(out_t.store(Step(call, operands).exact[0]))
    except Unpredictable as error:  # only a shift or a scale from the profile can do this
        raise BadInput(f"its arguments break a rule: {error}") from None
    nonzero = np.flatnonzero((np.abs(results) > _LEAST_NONZERO) & np.isfinite(results))
    if call.dtype.is_float and call.operator.bound:  # its bound grows with the input
        sizes = np.abs(call.dtype.widen(operands[0]))[nonzero]
        nonzero = nonzero[sizes < 4] if (sizes < 4).any() else nonzero
    if nonzero.size:
        for tail in tails.values():
            tail[[nonzero[-1], -1]] = tail[[-1, nonzero[-1]]]
    return bool(nonzero.size)
