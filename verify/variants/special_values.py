"""What an implementation may do with subnormal values, NaN and the sign of zero."""

from typing import Any

import numpy as np

from tosavec.operators import Call
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.variants.groups import (
    ALL_FLOATS,
    COMPUTING,
    CONTRACTIONS,
    FLOATS,
    MOVING,
    POOLS,
    REDUCTIONS,
)
from tosavec.verify.variants.record import each_output, flushed, gives, right, variant

_EVERYTHING = f"{COMPUTING} {MOVING} CONST COND_IF WHILE_LOOP"


def _has_subnormals(row: TypeRow) -> bool:
    return not row.types or any(dtype.may_flush for dtype in row.types.values())


def _flush(dtype: DType, values: Array) -> Array:
    return flushed(dtype, values) if dtype.may_flush else values


def _flush_results(call: Call, results: Any) -> Any:
    dtype = call.output.dtype
    return each_output(lambda out: dtype.flush(dtype.store(out)), results)


@variant(_EVERYTHING, when=_has_subnormals)
def subnormal_inputs_flushed(call: Call, *operands: Array) -> Any:
    """Every subnormal input, constant and CLAMP bound is a zero of its sign."""
    pairs = zip(call.inputs, operands, strict=True)
    if call.graphs:
        return right(call, *(tensor.dtype.flush(x) for tensor, x in pairs))
    if call.operator.name == "CONST":
        return call.dtype.flush(right(call))
    if call.operator.name == "CLAMP":
        low, high = _flush(call.dtype, np.array([call.attributes.min_val, call.attributes.max_val]))
        call = call.with_attributes(min_val=low, max_val=high)
    return right(call, *(_flush(tensor.dtype, x) for tensor, x in pairs))


@variant(COMPUTING, when=gives(*FLOATS))
def subnormal_results_flushed(call: Call, *operands: Array) -> Any:
    """Every subnormal result is a zero of its sign."""
    return _flush_results(call, right(call, *operands))


@variant(_EVERYTHING, when=_has_subnormals)
def subnormal_inputs_and_results_flushed(call: Call, *operands: Array) -> Any:
    """No subnormal value goes in or comes out."""
    results = subnormal_inputs_flushed(call, *operands)
    return results if call.graphs else _flush_results(call, results)


@variant(COMPUTING, ALL_FLOATS, gives(*ALL_FLOATS))
def another_nan(call: Call, *operands: Array) -> Any:
    """Every NaN result has its sign and its whole payload set."""
    dtype = call.output.dtype

    def with_other_nan(result: Array) -> Array:
        stored = dtype.store(result)
        all_ones = dtype.raw.type(np.iinfo(dtype.raw).max)
        bits = np.where(np.isnan(dtype.widen(stored)), all_ones, stored.view(dtype.raw))
        return bits.view(dtype.storage)

    return each_output(with_other_nan, right(call, *operands))


@variant(f"MAXIMUM MINIMUM CLAMP {POOLS} {REDUCTIONS} {CONTRACTIONS}", ALL_FLOATS)
def the_other_zero(call: Call, *operands: Array) -> Array:
    """Every zero result has the opposite sign."""
    result = right(call, *operands)
    return np.where(result == 0, -result, result)
