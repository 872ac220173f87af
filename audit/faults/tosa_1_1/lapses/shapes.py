"""Faults in the shape operators."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result, on_second_input
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array

on_result("shape_extremes_in_fp32", Kind.THROUGH_FLOAT, "MAX_SHAPE MIN_SHAPE").does(
    "It calls fmaxf or fminf.", changes.via_fp32
)
on_second_input(
    "shape_divisor_has_16_bits", Kind.ACCUMULATOR, "DIV_FLOOR_SHAPE DIV_CEIL_SHAPE MOD_SHAPE"
).does(
    "The divider takes 32 bits by 16, and a larger divisor saturates.",
    lambda call, b: b.clip(max=0xFFFF),
)
instead("div_floor_shape_multiplier_is_too_short", Kind.APPROXIMATION, "DIV_FLOOR_SHAPE").does(
    "It multiplies by 2^32 / b, rounded up, which is too much for a large dividend.",
    lambda call, a, b: a * -(-(1 << 32) // b) >> 32,
)
instead("exp2_shape_doubles_at_least_once", Kind.APPROXIMATION, "EXP2_SHAPE").does(
    "The loop tests its count at the end, so 0 gives 2.", lambda call, x: 1 << np.maximum(x, 1)
)
on_second_input("slice_shape_start_has_3_bits", Kind.SIZE, "SLICE_SHAPE").does(
    "The start is held like an axis, though a shape may be longer than any rank.", changes.modulo(8)
)
instead("dim_reads_a_channels_first_shape", Kind.GEOMETRY, "DIM").does(
    "A tensor of rank 4 has been laid out as NCHW, and the axis is not mapped.",
    lambda call, x: np.array([np.moveaxis(x, -1, 1).shape[call.attributes.axis]]),
    only_if=lambda call: call.inputs[0].rank == 4,
)


@fault(Kind.STATE, "CONCAT_SHAPE")
def concat_shape_places_equal_inputs_once(call: Call, *shapes: Array) -> Array:
    """Equal constants are merged and key a table of offsets, so only the last place is filled."""
    last_places = {shape.tobytes(): place for place, shape in enumerate(shapes)}.values()
    return np.concatenate([shape * (place in last_places) for place, shape in enumerate(shapes)])
