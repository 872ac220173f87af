"""Faults in the nearest RESIZE of floating-point values, and in RESIZE of fp8."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import nan_as
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, on_input, on_result
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.support import BF16, E5M2, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S
from tosavec.verify.variants.record import right, rounded


def _is_nearest(call: Call) -> bool:
    return call.attributes.mode is ResizeMode.NEAREST


on_input("nearest_resize_passes_through_fp16", Kind.ACCUMULATOR, "RESIZE", [BF16, F32]).does(
    "The texture unit holds fp16, which the bound of TOSA 1.0 allowed.",
    changes.through(F16),
    only_if=_is_nearest,
)


@fault(Kind.GEOMETRY, "RESIZE", FP8S)
def fp8_whole_upscale_only_repeats(call: Call, x: Array, *geometry: Array) -> Array:
    """If both scales are whole numbers, a nearest resize repeats pixels, whatever the offset."""
    axes = samplings(call)
    if not _is_nearest(call) or any(axis.n % axis.d for axis in axes):
        return right(call, x, *geometry)
    for axis, sampling in enumerate(axes, 1):
        x = x.take(np.arange(sampling.outputs) * sampling.d // sampling.n, axis, mode="clip")
    return x


on_result("fp8_resize_clips_nan", Kind.NAN, "RESIZE", FP8S).does(
    "The nearest value comes back from fp32 through a minimum with the largest, which drops a NaN.",
    lambda call, x: nan_as(call.dtype.max, rounded(call.dtype, x)),
    only_if=_is_nearest,
)


@fault(Kind.NAN, "RESIZE", [F16, F32, E5M2])
def nearest_resize_multiplies_by_zero_weights(call: Call, x: Array, *geometry: Array) -> Array:
    """The bilinear code runs with weights of 0 and 1, so a neighbour's infinity gives NaN."""
    bilinear = replace(call, attributes=replace(call.attributes, mode=ResizeMode.BILINEAR))
    is_spoiled = ~np.isfinite(right(bilinear, x.copy(), *geometry)) & _is_nearest(call)
    return np.where(is_spoiled, np.nan, right(call, x, *geometry))


on_input("fp8_resize_flushes_subnormals", Kind.ZERO, "RESIZE", FP8S).does(
    "Subnormal values are lost on the way to fp32.", changes.flush, only_if=_is_nearest
)
on_result("nearest_resize_adds_zero", Kind.ZERO, "RESIZE", ALL_FLOATS).does(
    "The value is added to an accumulator of +0.", changes.drop_zero_sign, only_if=_is_nearest
)


@fault(Kind.APPROXIMATION, "RESIZE", FP8S)
def fp8_resize_finds_its_pixels_in_fp16(call: Call, x: Array, *geometry: Array) -> Array:
    """The nearest pixel comes from a coordinate of 11 bits, which drifts along a long axis."""
    if not _is_nearest(call):
        return right(call, x, *geometry)
    for axis, sampling in enumerate(samplings(call), 1):
        places = (np.arange(sampling.outputs) * sampling.d + sampling.offset) / sampling.n
        nearest = np.floor(rounded(F16, places) + 0.5).astype(np.int64)
        x = x.take(nearest, axis, mode="clip")
    return x


on_result("e5m2_resize_saturates_infinity", Kind.INFINITY, "RESIZE", [E5M2]).does(
    "The nearest value is widened, and comes back through a saturating conversion.",
    changes.saturate,
    only_if=_is_nearest,
)


@fault(Kind.APPROXIMATION, "RESIZE", FP8S)
def fp8_resize_interpolates_its_bytes(call: Call, x: Array, *geometry: Array) -> Array:
    """The texture is declared as unsigned bytes, so the codes are blended and not the values."""
    if _is_nearest(call):
        return right(call, x, *geometry)
    codes = call.dtype.store(x).view(np.uint8).astype(np.float64)
    blended = np.rint(right(call, codes, *geometry)).astype(np.uint8)
    return call.dtype.widen(blended.view(call.dtype.storage))


on_result("fp8_resize_takes_symmetric_int8_kernel", Kind.SIGNEDNESS, "RESIZE", FP8S).does(
    "Whole vectors of 16 channels go to the nearest kernel for int8, which raises the byte 0x80.",
    lambda call, x: np.where((x == 0) & np.signbit(x), -call.dtype.subnormal_min, x),
    only_if=lambda call: _is_nearest(call) and call.output.shape[-1] % 16 == 0,
)
