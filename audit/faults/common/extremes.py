"""Faults in the choice of a maximum or a minimum, and in its NaN mode."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import amending, on_input, on_nan_mode, on_result
from tosavec.audit.faults.mistakes import by_direction, ignores_nan, nan_as, saturated
from tosavec.audit.faults.record import Kind, fault
from tosavec.operators import Call
from tosavec.operators.support import F16, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import ALL_FLOATS, EXTREMES, FP8S, INTS, WITH_INFINITY
from tosavec.verify.variants.record import right, rounded

_MAXIMA = "REDUCE_MAX MAX_POOL2D ARGMAX"
_SEARCHES = f"{EXTREMES} MAX_POOL2D ARGMAX"
_WITH_NAN_MODE = f"{EXTREMES} ARGMAX MAX_POOL2D MAXIMUM MINIMUM CLAMP"

on_nan_mode("nan_always_ignored", Kind.NAN, _WITH_NAN_MODE, ALL_FLOATS).does(
    "PROPAGATE acts as IGNORE.", lambda call, mode: NanMode.IGNORE
)
on_nan_mode("nan_always_propagated", Kind.NAN, _WITH_NAN_MODE, ALL_FLOATS).does(
    "IGNORE acts as PROPAGATE.", lambda call, mode: NanMode.PROPAGATE
)
on_input("maximum_seeded_with_lowest_finite", Kind.INFINITY, _MAXIMA, WITH_INFINITY).does(
    "The seed is the lowest finite value, not -inf.", lambda call, x: np.maximum(x, call.dtype.min)
)
on_input("maximum_seeded_with_zero", Kind.INFINITY, _MAXIMA).does(
    "The seed is zero, which beats every negative value.", lambda call, x: np.maximum(x, 0)
)
on_input("maximum_seeded_with_negated_limit", Kind.INFINITY, _MAXIMA, INTS).does(
    "The seed is minus the type's maximum, one above its minimum.", changes.raise_minimum
)
on_input("integer_seed_follows_nan_mode", Kind.NAN, f"{EXTREMES} ARGMAX MAX_POOL2D", INTS).does(
    "IGNORE mode picks the NaN seed for integers too, where it is cast to zero.",
    lambda call, x: by_direction(call, np.maximum, np.minimum)(x, 0),
    only_if=ignores_nan,
)
on_input("extreme_chosen_as_unsigned", Kind.SIGNEDNESS, _SEARCHES, INTS).does(
    "Integers are ordered as unsigned.", changes.zero_extend
)
on_input("int16_extreme_through_fp16", Kind.THROUGH_FLOAT, _SEARCHES, [I16]).does(
    "int16 values are compared as fp16.",
    lambda call, x: saturated(I16, rounded(F16, x)).astype(np.int64),
)
on_input("fp8_maximum_flushes_subnormals", Kind.ZERO, "MAX_POOL2D ARGMAX", FP8S).does(
    "fp8 subnormals are compared as zero.", changes.flush
)
on_result("all_nan_gives_seed", Kind.NAN, f"{EXTREMES} MAX_POOL2D", ALL_FLOATS).does(
    "When every value is an ignored NaN, the seed comes out.",
    lambda call, y: nan_as(by_direction(call, call.dtype.min, call.dtype.max), y),
    only_if=ignores_nan,
)
amending("infinity_ignored_like_nan", Kind.INFINITY, f"{EXTREMES} MAX_POOL2D", WITH_INFINITY).does(
    "IGNORE mode skips every value that is not finite, as long as a finite one remains.",
    lambda call, y, x: nan_as(y, right(call, np.where(np.isinf(x), np.nan, x))),
    only_if=ignores_nan,
)


@on_result.fault(Kind.INFINITY, "REDUCE_MAX MAX_POOL2D", ALL_FLOATS)
def maximum_seeded_with_smallest_normal(call: Call, y: Array) -> Array:
    """The PROPAGATE seed is C's FLT_MIN for the type, which is the smallest positive normal."""
    return np.maximum(y, -np.inf if ignores_nan(call) else call.dtype.normal_min)


@fault(Kind.SIGNEDNESS, _SEARCHES, ALL_FLOATS)
def float_extreme_chosen_as_signed_integer(call: Call, x: Array) -> Array:
    """Numbers are ordered by their bits as signed integers, which reverses the negative ones."""
    codes = call.dtype.store(x).view(f"i{call.dtype.storage.itemsize}")
    chosen = right(call, np.where(np.isnan(x), np.nan, codes.astype(np.float64)))
    if call.operator.name == "ARGMAX":
        return chosen
    values = nan_as(0, chosen).astype(codes.dtype).view(call.dtype.storage)
    return np.where(np.isnan(chosen), np.nan, call.dtype.widen(values))
