"""Faults in the casts from block-scaled types."""

import math

import numpy as np

from tosavec.audit.faults import builders, changes, record
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.pieces import (
    FP4,
    FP6S,
    MXINT8,
    SCALE,
    all_of,
    on_input_elements,
    on_input_scales,
    scaled,
)
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks
from tosavec.operators.support import BF16, F16, F32
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.variants.groups import FP8S, WITH_INFINITY
from tosavec.verify.variants.record import RowFilter, gives, rounded

_CASTS = "CAST CAST_FROM_BLOCK_SCALED"
fault = in_blocks(record.instead).fault
on_result = in_blocks(builders.on_result)


def _to(*types: DType) -> RowFilter:
    return all_of(from_blocks, gives(*types))


on_input_scales("nan_scale_widens_to_infinity", Kind.NAN, _CASTS, when=_to(*WITH_INFINITY)).does(
    "The byte becomes the exponent of an fp32 with no fraction.", changes.nan_to(np.inf)
)
on_input_scales(
    "smallest_scale_widens_to_zero",
    Kind.ZERO,
    _CASTS,
    when=all_of(scaled("in_t", *FP8S, *FP6S, FP4), gives(BF16, F32)),
).does(
    "The byte 0 becomes the exponent of an fp32, which is then no 2^-127.",
    lambda call, scales: np.where(scales == SCALE.min, 0, scales),
)
on_input_scales(
    "scale_is_narrowed_on_its_own", Kind.ACCUMULATOR, _CASTS, when=_to(F16, *FP8S)
).does(
    "The scale is converted first, and may leave a range that the product is within.",
    lambda call, scales: rounded(call.output.dtype, scales),
)
on_input_scales("block_index_in_a_row_has_8_bits", Kind.SIZE, _CASTS, when=from_blocks).does(
    "After 8,192 elements, a row's scales start again.", changes.repeat_after(256, -1)
)
on_input_scales("scale_is_a_natural_exponential", Kind.APPROXIMATION, _CASTS, when=_to(F32)).does(
    "2^n is computed as exp(n log 2), in fp32.",
    lambda call, scales: rounded(F32, np.exp(rounded(F32, np.log2(scales) * math.log(2)))),
)
on_input_scales("scale_is_a_32_bit_shift", Kind.SIGNEDNESS, _CASTS, when=_to(BF16, F32)).does(
    "It multiplies or divides by 1 << n, whose count is taken modulo 32.",
    lambda call, scales: 2 ** np.fmod(np.log2(scales), 32),
)
on_result(
    "overflow_of_a_scaled_element_saturates", Kind.INFINITY, _CASTS, when=_to(F16, *FP8S)
).does(
    "The converter is left in the saturating mode of the casts to blocks.",
    lambda call, x: np.where(np.isinf(x), x, x.clip(call.output.dtype.min, call.output.dtype.max)),
)


@on_input_elements.fault(Kind.NAN, _CASTS, when=scaled("in_t", *FP8S))
def fp8_elements_are_decoded_like_fp6(call: Call, elements: Array) -> Array:
    """The shared decoder knows no NaN or infinity, so their codes give numbers."""
    dtype = call.dtype.element
    codes = call.inputs[0].parts[0].data
    assert codes is not None
    halves = (codes.view(dtype.raw) - (1 << dtype.fraction_bits)).view(dtype.storage)
    return np.where(np.isfinite(elements), elements, 2 * dtype.widen(halves))


@on_input_elements.fault(Kind.ROUNDING, _CASTS, when=all_of(scaled("in_t", MXINT8), gives(*FP8S)))
def mxint8_is_rounded_before_it_is_normalised(call: Call, elements: Array) -> Array:
    """It keeps as many places as the output has, even where its leading bits are zeros."""
    return changes.fixed_point(call.output.dtype.fraction_bits)(call, elements)


@fault(Kind.ZERO, _CASTS, when=_to(BF16, F32))
def zero_element_gains_an_exponent(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, which is guarded only against falling below 0."""
    stored = call.inputs[0].data
    assert stored is not None
    scales = SCALE.widen(stored["scale"])
    return np.where((x == 0) & (scales > 1), np.copysign(scales * SCALE.min, x), x)
