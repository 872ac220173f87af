"""Faults of CLAMP."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_nan_mode, on_result
from tosavec.audit.faults.mistakes import ignores_nan, nan_as, saturated
from tosavec.audit.faults.record import Builder, Change, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import right, rounded


def _bounds(call: Call) -> Array:
    return np.array([call.attributes.min_val, call.attributes.max_val])


@Builder
def on_bounds(change: Change, call: Call, x: Array) -> Array:
    """The array of the lower and the upper bound is changed."""
    low, high = change(call, _bounds(call))
    return right(call.with_attributes(min_val=low, max_val=high), x)


on_bounds("clamp_bounds_in_fp16", Kind.ACCUMULATOR, "CLAMP", [I16, BF16, F32]).does(
    "The bounds are stored as fp16.", changes.through(F16)
)
on_bounds("clamp_bounds_printed_with_six_decimals", Kind.ROUNDING, "CLAMP", [F32]).does(
    "The bounds reach the generated kernel as text, with six places after the point.",
    lambda call, bounds: [float(f"{bound:f}") for bound in bounds],
)
on_bounds("clamp_bounds_read_as_integers", Kind.ROUNDING, "CLAMP", FLOATS).does(
    "The bounds come from the integer kernel's fields, and lose their fractions.",
    lambda call, bounds: np.trunc(bounds),
)
on_bounds("clamp_bounds_cut_to_8_bits", Kind.ROUNDING, "CLAMP", [I16, F16, F32]).does(
    "The bounds are immediates with the 8 significant bits of bf16, cut toward zero.",
    changes.cut_to_bf16,
)
on_bounds("clamp_maximum_zero_extended", Kind.SIGNEDNESS, "CLAMP", [I8, I16]).does(
    "max_val is zero-extended, so a negative one bounds nothing.",
    lambda call, bounds: (bounds[0], unsigned(call.dtype, bounds[1])),
)
on_bounds("clamp_upper_bound_exclusive", Kind.SIGNEDNESS, "CLAMP", [I8, I16]).does(
    "The bounds are read as a half-open range, which ends one below max_val.",
    lambda call, bounds: (bounds[0], max(bounds[1] - 1, bounds[0])),
)
on_bounds("int16_clamp_bounds_saturate_at_8_bits", Kind.SIGNEDNESS, "CLAMP", [I16]).does(
    "The bounds are packed into the int8 kernel's fields, with saturation.", changes.saturate_to(I8)
)

on_nan_mode("clamp_without_upper_bound_keeps_nan", Kind.NAN, "CLAMP", FLOATS).does(
    "A clamp up to +inf is rewritten as a MAXIMUM, which takes the default NaN mode.",
    lambda call, mode: NanMode.PROPAGATE if call.attributes.max_val == np.inf else mode,
)
on_input("clamp_takes_infinity_for_nan", Kind.INFINITY, "CLAMP", FLOATS).does(
    "The input's test for NaN reads only the exponent, so an infinity follows the NaN mode.",
    lambda call, x: np.where(np.isinf(x), np.nan, x),
)
on_input("clamp_nan_gives_maximum", Kind.NAN, "CLAMP", FLOATS).does(
    "The upper bound is applied first, so an ignored NaN becomes max_val.",
    lambda call, x: nan_as(call.attributes.max_val, x) if ignores_nan(call) else x,
)
on_input("clamp_to_one_value_folded", Kind.NAN, "CLAMP", FLOATS).does(
    "Equal bounds are folded to a constant, so no NaN propagates.",
    lambda call, x: nan_as(0, x) if call.attributes.min_val == call.attributes.max_val else x,
)
on_input("clamp_ignored_nan_taken_as_zero", Kind.NAN, "CLAMP", FLOATS).does(
    "In IGNORE mode, a NaN is replaced by zero and then clamped.",
    lambda call, x: nan_as(0, x) if ignores_nan(call) else x,
)
on_input("clamp_from_zero_masks_by_sign_bit", Kind.NAN, "CLAMP", [F32]).does(
    "A lower bound of zero clears each value whose sign bit is set, even a NaN to propagate.",
    lambda call, x: np.where(np.signbit(x) & (call.attributes.min_val == 0), 0.0, x),
)
on_input("unit_clamp_becomes_saturate_modifier", Kind.NAN, "CLAMP", FLOATS).does(
    "Bounds of 0 and 1 use a GPU's saturating move, which turns a NaN to propagate into 0.",
    lambda call, x: nan_as(0, x) if tuple(_bounds(call)) == (0, 1) else x,
)
on_input("int16_clamp_through_fp16", Kind.THROUGH_FLOAT, "CLAMP", [I16]).does(
    "int16 values pass through fp16 on their way to the bounds.",
    lambda call, x: saturated(I16, rounded(F16, x.astype(np.float64))).astype(np.int64),
)

on_result("clamp_bounds_made_finite", Kind.INFINITY, "CLAMP", FLOATS).does(
    "An infinite bound becomes the largest finite value.", changes.saturate
)
instead("clamp_from_zero_becomes_relu", Kind.STATE, "CLAMP").does(
    "A lower bound of zero is matched as a ReLU, which has no upper bound.",
    lambda call, x: right(call.with_attributes(max_val=np.inf), x),
    only_if=lambda call: call.attributes.min_val == 0,
)
instead("clamp_to_full_range_removed", Kind.STATE, "CLAMP", FLOATS).does(
    "A clamp to the whole finite range is removed, though it acts on infinities and NaN.",
    lambda call, x: x,
    only_if=lambda call: (
        tuple(changes.saturate(call, _bounds(call))) == (call.dtype.min, call.dtype.max)
    ),
)
instead("clamp_with_one_bound_at_limit_removed", Kind.STATE, "CLAMP", [I8, I16]).does(
    "A clamp is removed if either bound is the type's limit, not if both are.",
    lambda call, x: x,
    only_if=lambda call: (_bounds(call) == (call.dtype.min, call.dtype.max)).any(),
)


@on_input.fault(Kind.ROUNDING, "CLAMP", FLOATS)
def clamp_as_shifted_relu(call: Call, x: Array) -> Array:
    """A finite lower bound is applied as min_val + relu(x - min_val), whose difference rounds."""
    shifted = call.attributes.min_val + rounded(call.dtype, x - call.attributes.min_val)
    return np.where(np.isfinite(shifted), shifted, x)


@fault(Kind.SIGNEDNESS, "CLAMP", [I8, I16])
def clamp_range_width_wraps(call: Call, x: Array) -> Array:
    """The lower bound is subtracted first, in the input's type, and the difference wraps."""
    low, high = int(call.attributes.min_val), int(call.attributes.max_val)
    return rounded(call.dtype, x - low).clip(0, high - low) + low


@fault(Kind.STATE, "CLAMP", [I8, I16])
def symmetric_clamp_becomes_saturation(call: Call, x: Array) -> Array:
    """Bounds of plus and minus 2^k - 1 are matched as a signed saturation, which admits -2^k."""
    high = int(call.attributes.max_val)
    is_matched = call.attributes.min_val == -high and high > 0 and not high & (high + 1)
    return x.clip(-high - 1, high) if is_matched else right(call, x)
