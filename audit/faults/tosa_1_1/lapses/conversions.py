"""Faults in CAST's input_unsigned, and in RESIZE of fp8."""

import numpy as np

from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.support import BF16, F16, I16, I32
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import gives, right, rounded

instead("unsigned_halves_are_converted_apart", Kind.ROUNDING, "CAST", [I32], gives(BF16)).does(
    "Each half of the word is rounded to the output's type, and then they are added.",
    lambda call, x: (
        rounded(call.output.dtype, x & 0xFFFF0000) + rounded(call.output.dtype, x & 0xFFFF)
    ),
    only_if=lambda call: call.attributes.input_unsigned,
)
instead("uint32_to_fp16_never_overflows", Kind.INFINITY, "CAST", [I32], gives(F16)).does(
    "It is narrowed to the 16 bits that the converter takes, so a large value wraps.",
    lambda call, x: unsigned(I16, x),
    only_if=lambda call: call.attributes.input_unsigned,
)


@fault(Kind.GEOMETRY, "RESIZE", FP8S)
def fp8_whole_upscale_only_repeats(call: Call, x: Array, *geometry: Array) -> Array:
    """If both scales are whole numbers, a nearest resize repeats pixels, whatever the offset."""
    axes = samplings(call)
    if call.attributes.mode is not ResizeMode.NEAREST or any(axis.n % axis.d for axis in axes):
        return right(call, x, *geometry)
    for axis, sampling in enumerate(axes, 1):
        x = x.take(np.arange(sampling.outputs) * sampling.d // sampling.n, axis, mode="clip")
    return x
