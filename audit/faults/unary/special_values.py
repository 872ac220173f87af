"""Faults of the unary operators at zeros, subnormal values, infinities and NaN."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_result, replacing
from tosavec.audit.faults.mistakes import is_subnormal, saturated
from tosavec.audit.faults.record import Kind
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS, FUNCTIONS
from tosavec.verify.variants.record import right

_KEEPING_NAN = f"ABS NEGATE CEIL FLOOR SIN COS {FUNCTIONS}"

on_input(
    "infinite_input_taken_as_largest", Kind.INFINITY, "LOG RSQRT SIN COS CEIL FLOOR ABS", FLOATS
).does("An infinity is read as the largest finite value.", changes.saturate)
on_input("nan_input_taken_as_zero", Kind.NAN, _KEEPING_NAN, FLOATS).does(
    "A NaN input gives the result for zero.", changes.nan_to(0)
)
on_input("negative_input_loses_sign", Kind.NAN, "LOG RSQRT").does(
    "A negative input gives the result for its magnitude, not NaN.",
    lambda call, x: np.where(x < 0, -x, x),
)
on_input("saturating_clamp_swallows_nan", Kind.NAN, "TANH ERF SIGMOID", FLOATS).does(
    "The clamp in front of the approximation turns a NaN into its upper limit.",
    changes.nan_to(np.inf),
)
on_input("domain_tested_on_whole_part", Kind.NAN, "LOG RSQRT").does(
    "The sign is tested after a cast to an integer, so -1 < x < 0 passes as its magnitude.",
    lambda call, x: np.where((x > -1) & (x < 0), -x, x),
)
on_input("log_of_negative_is_minus_infinity", Kind.NAN, "LOG").does(
    "The test for zero is x <= 0, so the branch that gives NaN is never reached.",
    lambda call, x: np.where(x < 0, 0.0, x),
)
on_input("pole_ignores_sign_of_zero", Kind.ZERO, "RECIPROCAL RSQRT").does(
    "-0 gives +inf, not -inf.", changes.drop_zero_sign
)
on_input("subnormal_scaling_not_undone", Kind.ZERO, "LOG RSQRT").does(
    "A subnormal input is scaled into the normal range, and the result is never corrected.",
    lambda call, x: np.where(is_subnormal(call, x), x * 2.0**call.dtype.fraction_bits, x),
)

on_result("reciprocal_of_infinity_unsigned", Kind.ZERO, "RECIPROCAL").does(
    "-inf gives +0, not -0.", changes.drop_zero_sign
)
replacing("exp_of_infinity_is_zero", Kind.INFINITY, "EXP").does(
    "+inf takes the path of -inf.", lambda call, x: (np.isinf(x), 0)
)
replacing("infinite_input_gives_nan", Kind.INFINITY, f"CEIL FLOOR {FUNCTIONS}").does(
    "Range reduction turns an infinity into NaN.", lambda call, x: (np.isinf(x), np.nan)
)
replacing("pole_saturates", Kind.INFINITY, "RECIPROCAL RSQRT LOG").does(
    "A zero input gives the largest finite magnitude, not infinity.",
    lambda call, x: (x == 0, saturated(call.dtype, right(call, x))),
)
replacing("refinement_turns_pole_into_nan", Kind.INFINITY, "RECIPROCAL RSQRT").does(
    "The Newton step multiplies a zero input by its infinite estimate.",
    lambda call, x: (x == 0, np.nan),
)
replacing("rsqrt_of_negative_infinity_is_zero", Kind.INFINITY, "RSQRT", FLOATS).does(
    "The reciprocal comes first, so -inf becomes -0 and passes the root's domain test.",
    lambda call, x: (x == -np.inf, -0.0),
)
replacing("log_of_zero_is_nan", Kind.NAN, "LOG").does(
    "Zero counts as outside the domain.", lambda call, x: (x == 0, np.nan)
)
replacing("negative_zero_result_lost", Kind.ZERO, "NEGATE CEIL FLOOR SIN TANH", FLOATS).does(
    "A zero input gives +0, whatever its sign.", lambda call, x, *zero_points: (x == 0, 0.0)
)
replacing("domain_tested_by_sign_bit", Kind.ZERO, "LOG RSQRT").does(
    "Any input with its sign bit set gives NaN, -0 included.",
    lambda call, x: (np.signbit(x), np.nan),
)


@on_input.fault(Kind.ZERO, "LOG RECIPROCAL RSQRT")
def subnormal_not_normalised(call: Call, x: Array) -> Array:
    """A subnormal input is read as the smallest normal value."""
    least = call.dtype.normal_min
    return np.where(np.abs(x) < least, np.sign(x) * least + x * 0, x)


@on_input.fault(Kind.ZERO, "ABS NEGATE CEIL FLOOR LOG RECIPROCAL RSQRT", FLOATS)
def smallest_normal_flushed(call: Call, x: Array) -> Array:
    """The test for a subnormal input takes in the smallest normal value as well."""
    return np.where(np.abs(x) == call.dtype.normal_min, x * 0, x)
