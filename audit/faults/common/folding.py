"""Faults of a compiler's folder, which sees only attributes and constants."""

import numpy as np

from tosavec.audit.faults.builders import on_result
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators import Call
from tosavec.operators.support import BOOL
from tosavec.verify.variants.groups import COMPARISONS, FLOATS
from tosavec.verify.variants.record import right


def _has_only_splats(call: Call) -> bool:
    constants = [call.inputs[position].data for position in call.data_positions]
    return all(
        data is not None and data.tobytes() == data.flat[:1].tobytes() * data.size
        for data in constants
    )


def _is_constant_then_variable(call: Call) -> bool:
    first, second = call.inputs
    return first.data is not None and second.data is None and first.shape == second.shape


instead("clamp_to_finite_range_removed", Kind.STATE, "CLAMP", FLOATS).does(
    "A CLAMP to the largest finite values is taken to do nothing, so infinities stay.",
    lambda call, x: x,
    only_if=lambda call: -call.attributes.min_val == call.attributes.max_val == call.dtype.max,
)
on_result("splat_true_cast_to_minus_one", Kind.STATE, "CAST", (BOOL,)).does(
    "The folder sign-extends a splat of one bit.",
    lambda call, result: -result.astype(np.int64),
    only_if=_has_only_splats,
)
instead("splat_nan_compared_as_infinity", Kind.STATE, COMPARISONS, FLOATS).does(
    "The folder of two splats has no case for NaN, and orders it above every number.",
    lambda call, a, b: right(call, *(np.where(np.isnan(x), np.inf, x) for x in (a, b))),
    only_if=_has_only_splats,
)
instead("constant_moved_to_the_right", Kind.STATE, "SUB GREATER GREATER_EQUAL").does(
    "A whole constant becomes the second operand, as if the operator commuted.",
    lambda call, a, b: right(call, b, a),
    only_if=_is_constant_then_variable,
)
