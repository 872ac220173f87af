"""What TOSA 1.1 changes in the operators of 1.0, the convolutions and MATMUL aside."""

from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.record import Arg, Role, Rule
from tosavec.operators.support import (
    BF16,
    BOOL,
    BOTH,
    EXT_INT64,
    F32,
    FLOATS,
    FP,
    FP8S,
    I32,
    I64,
    INT,
    INTS,
)
from tosavec.operators.tosa_1_1.records import RECORDS, amend
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode

amend(
    """
    ADD SUB INTDIV MAXIMUM MINIMUM ABS CLZ SELECT REDUCE_MAX REDUCE_MIN CONST IDENTITY
    ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT
    BITWISE_AND BITWISE_OR BITWISE_XOR BITWISE_NOT
    CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE
    """,
    {I64: EXT_INT64},
)
amend("MUL NEGATE REDUCE_SUM", {(I64, I64): EXT_INT64})
amend("EQUAL GREATER GREATER_EQUAL", {(I64, BOOL): EXT_INT64}, may_order_zeros=True)
amend("ARITHMETIC_RIGHT_SHIFT", needs=lambda call: INT if call.attributes.round else BOTH)

_ORDERED = {**dict.fromkeys((*INTS, I64), BOTH), **FP8S, **FLOATS}
amend("ARGMAX", {(t, I64): s & EXT_INT64 for t, s in _ORDERED.items()}, may_order_zeros=True)

for _name in ("GATHER", "SCATTER"):
    _in_both_profiles = tuple(
        replace(row, support=BOTH, was=row) if row.dtype.is_int else row
        for row in RECORDS[_name].rows
    )
    _wide_indices = {(t, I64): s & EXT_INT64 for t, s in {BOOL: BOTH, **_ORDERED}.items()}
    amend(_name, {(BOOL, I32): BOTH, **_wide_indices}, rows=_in_both_profiles)


def _nearest_in_resize_t(call: Call, x: Array) -> Array | None:
    """The pseudocode rounds an output's place to resize_t, and bf16 may round it up to a half."""
    if call.dtype is not BF16:
        return None
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        part = BF16.round(BF16.round(rest.astype(float)) / BF16.round(np.array(sampling.n, float)))
        x = x.take(np.where(part >= 0.5, after, before), axis)
    return x


amend(
    "RESIZE",
    {(t, t, F32): support for t, support in FP8S.items()},
    moves_data_if=lambda call: call.attributes.mode is ResizeMode.NEAREST,
    other_reading=_nearest_in_resize_t,
)

_CASTS = {(BOOL, F32): FP, (BOOL, I64): EXT_INT64, (I32, I64): EXT_INT64}
_UNSIGNED = Rule(
    "UnsignedInputNotInteger",
    "input_unsigned has an integer input",
    lambda call: call.attributes.input_unsigned and not call.dtype.is_int,
)
amend(
    "CAST",
    _CASTS | {(b, a): support for (a, b), support in _CASTS.items()},
    inputs=(Arg("input", Role.DATA, "in_t", unsigned_if="input_unsigned"),),
    rules=(_UNSIGNED,),
)
