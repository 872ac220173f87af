"""From an operator's tolerance in ops_info to the compliance metadata of one output."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from tosavec import ops_info
from tosavec.operators import Call, Operator
from tosavec.operators.pairs import in_parts, joined, unpaired
from tosavec.operators.rules import accumulator_type, type_row
from tosavec.ops_info import FOLDER_1_1
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import RoundingMode, Tensor
from tosavec.schemas.jsonfile import convert, read_json
from tosavec.schemas.spec import TOSA_1_1
from tosavec.schemas.suite.compliance import (
    AbsErrorInfo,
    Compliance,
    DotProductInfo,
    Mode,
    ReduceProductInfo,
    RelativeInfo,
    RescaleInexactInfo,
    SpecialCase,
    Tolerance,
    UlpInfo,
)

MIN_DOT_PRODUCTS = 1000
"""Fewer results say nothing about bias and variance."""
EXACT = Tolerance(Mode.EXACT)
_REPLACEABLE = ("mode", "ulp", "abs_bound", "lost_bits")


@dataclass(frozen=True)
class DotData:
    """What is known about the data of a dot product."""

    data_set: int = -1
    """Which of Appendix A's data sets it is."""
    exact: bool = False
    """Whether its sums are exact in any order."""
    has_nan: bool = False
    has_infinity: bool = False


ANY_DATA = DotData()


@cache
def _builtin_entries(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}  # CUSTOM and CONST_SHAPE have no tests


@cache
def builtin_tolerance(operator: Operator) -> Tolerance:
    """The specification's tolerance."""
    operator = unpaired(operator)
    folders = [ops_info.FOLDER]
    if operator.version >= TOSA_1_1:
        folders.insert(0, ops_info.FOLDER / FOLDER_1_1)
    for folder in folders:
        entry = _builtin_entries(folder / f"{operator.group}.json").get(operator.name.lower(), {})
        if "compliance" in entry:
            return convert(entry["compliance"], Tolerance)
    return EXACT


def tolerance_for(call: Call, tolerance: Tolerance | None = None) -> Tolerance:
    """The operator's, or by default the specification's, as it is for this call."""
    tolerance = tolerance or builtin_tolerance(call.operator)
    for special in tolerance.special_cases:
        if _applies(special, call):
            keys = {name: getattr(special, name) for name in _REPLACEABLE}
            given = {name: value for name, value in keys.items() if value is not None}
            return EXACT if special.exact else structs.replace(tolerance, **given)
    return tolerance


def _applies(special: SpecialCase, call: Call) -> bool:
    return (
        (not special.input or call.dtype in special.input)
        and (not special.output or call.output.dtype in special.output)
        and (not special.accumulator or accumulator_type(call) in special.accumulator)
        and (not special.moves_data or call.operator.moves_data_if(call))
    )


def ksb(call: Call) -> int:
    """How many roundings a dot product may make, counted in the output's precision."""
    row = type_row(call)
    if not row or not call.operator.dot:
        raise BadInput(f"{call.operator.name} is no dot product")
    out_t = call.output.dtype
    spare_bits = row.types.get("acc_t", out_t).fraction_bits - out_t.fraction_bits
    return math.ceil(call.dot_length / 2.0 ** (spare_bits // 2)) + call.operator.dot.has_bias


def _in_error_units(roundings: int, lost_bits: int, power: int = 1) -> int:
    """The errors of so many roundings, each to that power. Up to 64 may have less precision."""
    return max(roundings, min(roundings, 64) << power * lost_bits)


def abs_limit(call: Call, tolerance: Tolerance | None = None) -> int:
    """ABS_BOUND, in the specification."""
    tolerance = tolerance_for(call, tolerance)
    return math.ceil(tolerance.abs_bound * _in_error_units(ksb(call), tolerance.lost_bits))


def infinite_sums_count(call: Call) -> bool:
    rows = call.operator.dot.infinite_sums if call.operator.dot else ()
    if (call.dtype, call.attributes.acc_type) not in rows:
        return False
    return call.inputs[1].dtype is call.dtype  # Arm's tests ask nothing of mixed types


def has_sines(call: Call) -> bool:
    return bool(call.operator.dot and call.operator.dot.has_sines)


def is_direct(call: Call) -> bool:
    """Whether the sum is taken term by term. A fast algorithm may turn an infinity into NaN."""
    is_local = call.attributes.local_bound or "local_bound" not in call.operator.attributes
    return is_local and not has_sines(call)


def is_fp_special(call: Call, data: DotData) -> bool:
    """Whether a dot product with this data is graded in the mode for non-finite values."""
    return is_direct(call) and (infinite_sums_count(call) if data.has_infinity else data.has_nan)


def dot_product_info(call: Call, tolerance: Tolerance, data: DotData = ANY_DATA) -> DotProductInfo:
    """The bias and variance limits hold only for enough Appendix A results, or exact data."""
    roundings, limit = ksb(call), abs_limit(call, tolerance)
    data_set = data.data_set if call.output.size >= MIN_DOT_PRODUCTS else -1
    # No sine is exact, and only a bound from the largest input dwarfs its error.
    is_exact = data.exact and not (has_sines(call) and call.attributes.local_bound)
    # Exact sums may still be rounded a few times, by an average or a narrow output.
    if data_set >= 0 or (is_exact and roundings >= 8 and call.dot_length >= 128):
        squares = _in_error_units(roundings, tolerance_for(call, tolerance).lost_bits, power=2)
        return DotProductInfo(data_set, roundings, limit, tolerance.variance_bound * squares)
    return DotProductInfo(-1, roundings, limit, float(limit) ** 2)


def abs_error_info(tolerance: Tolerance, dtype: DType) -> AbsErrorInfo:
    return AbsErrorInfo(
        tolerance.base_bound_for(dtype),
        tolerance.lower_bound,
        tolerance.normal_divisor,
        tolerance.bound_as_magnitude,
        tolerance.normal_min_floor * dtype.normal_min,
    )


def compliance_of(
    call: Call,
    output: Tensor,
    tolerance: Tolerance,
    first_input: Callable[[], Array],
    data: DotData = ANY_DATA,
) -> Compliance:
    """`first_input` gives the stored data, for the one mode whose bound depends on it."""
    tolerance = tolerance_for(call, tolerance)
    dtype, mode = output.dtype, tolerance.mode if output.dtype.is_float else Mode.EXACT
    info: dict[str, Any] = {}
    if call.attributes.rounding_mode is RoundingMode.INEXACT_ROUND:
        mode = Mode.RESCALE_INEXACT
        info["rescale_inexact_info"] = RescaleInexactInfo(call.attributes.output_unsigned)
    elif mode is Mode.ULP:
        may_truncate = call.dtype.is_float and not dtype.is_block_scaled
        info["ulp_info"] = UlpInfo(tolerance.ulp, tolerance.ulp_lower if may_truncate else 0)
    elif mode is Mode.FROM_BLOCK:
        info["block_size"] = BLOCK_SIZE
    elif mode is Mode.ABS_ERROR:
        info["abs_error_info"] = abs_error_info(tolerance, dtype)
    elif mode is Mode.RELATIVE:
        largest = float(np.abs(call.dtype.widen(first_input())).max())
        if not math.isfinite(largest):
            raise BadInput(f"{call.operator.name} has no bound for infinite or NaN inputs")
        info["max_relative_info"] = RelativeInfo(largest, tolerance.scale, tolerance.ulp_bound)
    elif mode is Mode.REDUCE_PRODUCT:
        info["reduce_product_info"] = ReduceProductInfo(call.inputs[0].size // output.size)
    elif mode is Mode.DOT_PRODUCT and is_fp_special(call, data):
        mode = Mode.FP_SPECIAL
    elif mode is Mode.DOT_PRODUCT:
        info["dot_product_info"] = dot_product_info(call, tolerance, data)
    return Compliance(mode.spelled, dtype.element.name, output.shape, **info)


def compliance_entries(
    call: Call, compliance_for: Callable[[Call, Tensor], Compliance]
) -> dict[str, Compliance]:
    """For all of a call's outputs. `compliance_for` meets no paired operator."""
    whole = joined(call)
    if not whole.outputs or not whole.output.dtype.is_block_scaled:
        return {tensor.name: compliance_for(whole, tensor) for tensor in whole.outputs}
    return block_entries(compliance_for(whole, whole.output), *in_parts(call.outputs))


def block_entries(
    compliance: Compliance, elements: Tensor, scales: Tensor
) -> dict[str, Compliance]:
    """A block-scaled output has two. Its scales may be one step off unless it is exact."""
    both = structs.replace(compliance, block_size=BLOCK_SIZE)
    ulps = compliance.ulp_info and UlpInfo(1)
    return {
        elements.name: structs.replace(both, scale_tensor_name=scales.name),
        scales.name: structs.replace(
            both, data_type=scales.dtype.name, shape=scales.shape, ulp_info=ulps
        ),
    }
