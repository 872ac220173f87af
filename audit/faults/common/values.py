"""Faults in the values that operators of several families copy or compute."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import amending, on_result
from tosavec.audit.faults.mistakes import saturated, through_fp32
from tosavec.audit.faults.record import Kind
from tosavec.operators.support import BF16, F16, F32, I32
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, INTS, MOVING, WITH_INFINITY
from tosavec.verify.variants.record import rounded

_INT32_UNIT = "ADD SUB MUL MAXIMUM MINIMUM SELECT ABS NEGATE"
_BITWISE = "BITWISE_AND BITWISE_OR BITWISE_XOR BITWISE_NOT"

on_result("copy_through_fp16", Kind.ACCUMULATOR, MOVING, [BF16, F32]).does(
    "Values are copied through an fp16 buffer.", changes.through(F16)
)
on_result("copy_saturates_infinity", Kind.INFINITY, f"{MOVING} SELECT", WITH_INFINITY).does(
    "An infinity is copied as the largest finite value.", changes.saturate
)
on_result("copy_loses_nan", Kind.NAN, f"{MOVING} SELECT", ALL_FLOATS).does(
    "A NaN is copied as zero.", changes.nan_to(0)
)
on_result("bitwise_drops_sign_bit", Kind.SIGNEDNESS, _BITWISE, INTS).does(
    "The result is masked with the type's maximum.", lambda call, y: y & int(call.dtype.max)
)
on_result("int32_result_through_fp32", Kind.THROUGH_FLOAT, _INT32_UNIT, [I32]).does(
    "An int32 result passes through fp32 and keeps 24 bits.",
    lambda call, y: saturated(I32, through_fp32(rounded(I32, y))),
)
on_result("copy_through_fp32", Kind.THROUGH_FLOAT, MOVING, [I32]).does(
    "int32 values are copied as fp32.", changes.int32_via_fp32
)
on_result("copy_loses_negative_zero", Kind.ZERO, f"{MOVING} SELECT", ALL_FLOATS).does(
    "Values are copied by adding zero, which turns -0 into +0.", changes.drop_zero_sign
)
on_result("copy_flushes_fp8_subnormals", Kind.ZERO, MOVING, FP8S).does(
    "fp8 subnormals are copied as zero.", changes.flush
)
# At the ends of its range, the bound of a bf16 exponential is larger than the result.
amending("exponential_overflow_saturates", Kind.INFINITY, "EXP POW", [F16, F32]).does(
    "Finite inputs never give infinity, but the largest finite value.",
    lambda call, y, x, *exponent: np.where(np.isinf(x), y, saturated(call.dtype, y)),
)
