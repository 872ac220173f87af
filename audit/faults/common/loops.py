"""Faults of any operator's loops: vector tails, narrow counters and ranks."""

from functools import partial

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_each_result, on_result
from tosavec.audit.faults.mistakes import only_first, whole_vectors, zero_from
from tosavec.audit.faults.record import Change, Kind
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import (
    COMPUTING,
    CONTRACTIONS,
    ELEMENTWISE,
    FFTS,
    LAYOUT,
    MOVING,
    POOLS,
    REDUCTIONS,
)

_CHANNELS_LAST = f"{CONTRACTIONS} {POOLS} RESIZE GATHER SCATTER"
_BATCHED = f"{_CHANNELS_LAST} {FFTS}"
_FLAT = f"{ELEMENTWISE} {MOVING}"
_ANY_RANK = f"{ELEMENTWISE} {LAYOUT} {REDUCTIONS} IDENTITY"


def _drop_tail(width: int) -> Change:
    return lambda call, result: only_first(whole_vectors(np.size(result), width), result)


def _drop_axis_tail(width: int, axis: int) -> Change:
    return lambda call, result: zero_from(whole_vectors(result.shape[axis], width), result, axis)


def _dimensions_modulo(limit: int, call: Call, result: Array) -> Array:
    for axis, size in enumerate(result.shape):
        result = zero_from(size % limit, result, axis)
    return result


on_result("sixth_axis_not_looped", Kind.GEOMETRY, _ANY_RANK).does(
    "The loop nest is five deep, so a rank 6 output gets only its first slice.",
    lambda call, result: zero_from(1, result, 0) if call.output.rank == 6 else result,
)
on_result("rank_0_taken_as_empty", Kind.GEOMETRY, f"{ELEMENTWISE} RESHAPE IDENTITY ARGMAX").does(
    "An output of rank 0 is never written.",
    lambda call, result: result if call.output.rank else np.zeros_like(result),
)
on_result("tail_past_16_unwritten", Kind.SIZE, _FLAT).does(
    "Elements after the last full vector of 16 stay zero.", _drop_tail(16)
)
on_result("tail_past_4096_unwritten", Kind.SIZE, f"{_FLAT} {REDUCTIONS} ARGMAX").does(
    "Elements after the last full block of 4096 stay zero.", _drop_tail(4096)
)
on_result("large_tensor_loses_last_element", Kind.SIZE, ELEMENTWISE).does(
    "The path for more than 1024 elements, unrolled by two, skips an odd last one.",
    lambda call, y: only_first(y.size & ~1, y) if call.output.size > 1024 else y,
)
on_result("channel_tail_past_16_unwritten", Kind.SIZE, _CHANNELS_LAST).does(
    "Output channels after the last full group of 16 stay zero.", _drop_axis_tail(16, -1)
)
on_result("channel_tail_past_256_unwritten", Kind.SIZE, _CHANNELS_LAST).does(
    "Output channels after the last full group of 256 stay zero.", _drop_axis_tail(256, -1)
)
on_result("row_tail_past_64_unwritten", Kind.SIZE, f"{CONTRACTIONS} {POOLS} RESIZE").does(
    "Along the output's second axis, what follows the last full tile of 64 stays zero.",
    _drop_axis_tail(64, 1),
)

on_each_result("first_batch_repeated", Kind.GEOMETRY, _BATCHED).does(
    "The batch stride is missing, so every batch gets the first one's result.",
    changes.repeat_after(1, axis=0),
)
on_each_result("element_count_in_16_bits", Kind.SIZE, f"{COMPUTING} {MOVING}").does(
    "The output's element count wraps at 65536, and the rest stays zero.",
    lambda call, y: only_first(y.size % 65536, y),
)
on_each_result("dimension_in_16_bits", Kind.SIZE, f"{COMPUTING} {MOVING}").does(
    "Each output dimension wraps at 65536, and the rest stays zero.",
    partial(_dimensions_modulo, 65536),
)
on_each_result("dimension_in_8_bits", Kind.SIZE, f"{_BATCHED} {LAYOUT}").does(
    "Each output dimension wraps at 256, and the rest stays zero.", partial(_dimensions_modulo, 256)
)
