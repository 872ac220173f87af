"""Faults in CAST's input_unsigned, the cast of fp32 to bool, and RESIZE of fp8."""

import numpy as np

from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.support import BF16, BOOL, F16, F32, I16, I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import gives, right, rounded

instead("uint32_is_clipped_to_int32", Kind.SIGNEDNESS, "CAST", [I32], gives(BF16, F32, I64)).does(
    "The converter takes signed words, so a larger value saturates on its way there.",
    lambda call, x: np.minimum(unsigned(I32, x), I32.max),
    only_if=lambda call: call.attributes.input_unsigned,
)
instead("uint16_reaches_bf16_through_fp16", Kind.ROUNDING, "CAST", [I16], gives(BF16)).does(
    "The only unsigned conversion gives fp16, which is rounded again.",
    lambda call, x: rounded(F16, unsigned(I16, x)),
    only_if=lambda call: call.attributes.input_unsigned,
)
instead("negative_float_is_false", Kind.SIGNEDNESS, "CAST", [F32], gives(BOOL)).does(
    "The test is for a value above zero, and not for one that differs from it.",
    lambda call, x: ~(x <= 0),
)


@fault(Kind.APPROXIMATION, "RESIZE", FP8S)
def fp8_resize_finds_its_pixels_in_fp16(call: Call, x: Array, *geometry: Array) -> Array:
    """The nearest pixel comes from a coordinate of 11 bits, which drifts along a long axis."""
    if call.attributes.mode is not ResizeMode.NEAREST:
        return right(call, x, *geometry)
    for axis, sampling in enumerate(samplings(call), 1):
        places = (np.arange(sampling.outputs) * sampling.d + sampling.offset) / sampling.n
        nearest = np.floor(rounded(F16, places) + 0.5).astype(np.int64)
        x = x.take(nearest, axis, mode="clip")
    return x
