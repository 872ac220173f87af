"""Faults in the casts from block-scaled types."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_casts import on_blocks, on_input, on_result
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FLOAT_ELEMENTS,
    MXINT8,
    Blocks,
    of_elements,
    of_scales,
    scale_read_as,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import all_of, on_input_elements, scaled
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks
from tosavec.operators.support import BF16, E4M3, E5M2, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import gives, rounded

_CASTS = "CAST CAST_FROM_BLOCK_SCALED"
_OF_MXINT8 = scaled("in_t", MXINT8)
_E5M2_TO_E4M3 = all_of(scaled("in_t", E5M2), gives(E4M3))

on_result(
    "mxint8_overflows_before_its_division",
    Kind.ACCUMULATOR,
    _CASTS,
    when=all_of(_OF_MXINT8, gives(*FLOATS)),
).does(
    "The integer is scaled in the output's type, and only then divided by 64.",
    lambda call, x: rounded(call.output.dtype, x * 64) / 64,
)
on_input_elements(
    "element_takes_the_output_type_first", Kind.ACCUMULATOR, _CASTS, when=_E5M2_TO_E4M3
).does(
    "An element leaves the range of fp8e4m3 before its scale can bring it back.",
    changes.through(E4M3),
)
on_input(
    "mxint8_is_scaled_by_an_integer_shift",
    Kind.ROUNDING,
    _CASTS,
    when=all_of(_OF_MXINT8, gives(*WITH_INFINITY)),
).does(
    "A scale below 1 shifts the integer right before it is converted, and its low bits fall off.",
    lambda call, x: np.floor(x * 64) / 64,
)
on_blocks("mxint8_is_loaded_as_unsigned", Kind.SIGNEDNESS, _CASTS, when=_OF_MXINT8).does(
    "The file's type is an unsigned byte, and it is read as one.",
    of_elements(lambda element, x: x % 4),
)
on_blocks("nan_scale_leaves_its_block_unscaled", Kind.NAN, _CASTS, when=from_blocks).does(
    "The branch for the byte 255 skips the multiplication, and does nothing else.",
    scale_read_as(np.nan, 1),
)
on_blocks("scale_address_comes_from_a_16_bit_count", Kind.SIZE, _CASTS, when=from_blocks).does(
    "The count of elements that finds a scale wraps at 65,536.",
    of_scales(lambda scales: np.resize(scales.ravel()[: 65536 // BLOCK_SIZE], scales.shape)),
)
on_result(
    "unscaled_e4m3_overflows_a_binade_early",
    Kind.INFINITY,
    _CASTS,
    when=all_of(from_blocks, gives(E4M3)),
).does(
    "A sum of exponents that is all ones counts as an overflow, as in IEEE 754.",
    lambda call, x: np.where(np.abs(x) >= 256, np.nan, x),
)


@on_input_elements.fault(
    Kind.ZERO,
    _CASTS,
    when=all_of(scaled("in_t", *FLOAT_ELEMENTS), lambda row: not _E5M2_TO_E4M3(row)),
)
def subnormal_elements_gain_a_leading_one(call: Call, elements: Array) -> Array:
    """Only zero is told apart from the normal elements."""
    least = call.dtype.element.normal_min
    return np.where(np.abs(elements) < least, (elements + np.sign(elements) * least) / 2, elements)


@on_blocks.fault(Kind.NAN, _CASTS, when=scaled("in_t", *FP8S))
def nan_element_spoils_its_block(blocks: Blocks) -> Blocks:
    """One flag serves a NaN scale and a NaN element."""
    has_nan = np.isnan(blocks.elements).reshape(*blocks.scales.shape, BLOCK_SIZE).any(axis=-1)
    return replace(blocks, scales=np.where(has_nan, np.nan, blocks.scales))


@on_blocks.fault(Kind.INFINITY, _CASTS, when=all_of(scaled("in_t", E5M2), gives(BF16, F32)))
def small_scale_makes_infinity_finite(blocks: Blocks) -> Blocks:
    """The scale is added to the widened element's exponent, even where that is all ones."""
    return replace(blocks, elements=blocks.elements.clip(-(2.0**128), 2.0**128))
