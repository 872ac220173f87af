"""Faults in the casts from block-scaled types."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, nan_as
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_casts import on_blocks, on_result
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FLOAT_ELEMENTS,
    FP4,
    MXINT8,
    SCALE,
    of_elements,
    of_scales,
    scale_read_as,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import all_of, on_input_elements, scaled
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import gives

_CASTS = "CAST CAST_FROM_BLOCK_SCALED"
_TO_WIDE_RANGE = all_of(from_blocks, gives(BF16, F32))


def _may_round(row: TypeRow) -> bool:
    return row.dtype.element.in_blocks.fraction_bits > row.types["out_t"].fraction_bits


def _resolves_subnormals(row: TypeRow) -> bool:
    """Those of fp8e5m2 are within an ulp of zero in fp8e4m3."""
    return not (row.dtype.element is E5M2 and row.types["out_t"] is E4M3)


on_result(
    "unscaled_value_loses_its_rounding_carry",
    Kind.ROUNDING,
    _CASTS,
    when=all_of(from_blocks, _may_round),
).does("The exponents are added before the fraction is rounded.", changes.lose_rounding_carry)
on_result("blocks_are_unscaled_in_fp16", Kind.ACCUMULATOR, _CASTS, when=_TO_WIDE_RANGE).does(
    "The only decoder gives fp16, which is then widened.", changes.through(F16)
)
on_result(
    "nan_from_blocks_is_clipped", Kind.NAN, _CASTS, when=all_of(from_blocks, gives(*FP8S))
).does(
    "On the way to fp8, a minimum that ignores NaN gives the largest value.",
    lambda call, x: nan_as(call.output.dtype.max, x),
)
on_blocks(
    "subnormal_elements_are_halved",
    Kind.ZERO,
    _CASTS,
    when=all_of(scaled("in_t", *FLOAT_ELEMENTS), _resolves_subnormals),
).does(
    "The bias is taken from an exponent of 0, where that should count as 1.",
    of_elements(lambda element, x: np.where(np.abs(x) < element.normal_min, x / 2, x)),
)
on_blocks("scale_byte_is_sign_extended", Kind.SIGNEDNESS, _CASTS, when=from_blocks).does(
    "It is loaded as an int8 before its bias is removed, so scales above 1 are tiny.",
    of_scales(lambda scales: 2 ** (in_bits(8, np.log2(scales) + 127) - 127)),
)
on_blocks("row_that_starts_unscaled_stays_so", Kind.STATE, _CASTS, when=from_blocks).does(
    "The test for a row that needs no multiplication reads only its first scale.",
    of_scales(lambda scales: np.where(scales[..., :1] == 1, 1, scales)),
)
on_blocks("largest_scale_is_taken_for_nan", Kind.NAN, _CASTS, when=_TO_WIDE_RANGE).does(
    "The test for an exponent above 127 takes 127 too.", scale_read_as(SCALE.max, np.nan)
)
on_blocks(
    "mxint8_is_read_as_a_normalised_byte",
    Kind.APPROXIMATION,
    _CASTS,
    when=all_of(scaled("in_t", MXINT8), gives(F16, F32)),
).does(
    "A texture unit divides it by 127, and that is doubled.",
    of_elements(lambda element, x: np.maximum(x * 128 / 127, -2)),
)
on_blocks(
    "fp4_is_decoded_in_two_straight_pieces",
    Kind.APPROXIMATION,
    _CASTS,
    when=all_of(scaled("in_t", FP4), gives(E4M3, *FLOATS)),
).does(
    "The step is a half up to 2 and then 1, so the last code gives 5 and not 6.",
    of_elements(lambda element, x: x.clip(-5, 5)),
)
on_blocks(
    "infinite_element_is_decoded_as_nan",
    Kind.INFINITY,
    _CASTS,
    when=all_of(scaled("in_t", E5M2), gives(*WITH_INFINITY)),
).does(
    "As in fp8e4m3, whatever is not finite is NaN.",
    of_elements(lambda element, x: np.where(np.isinf(x), np.nan, x)),
)


@on_input_elements.fault(Kind.NAN, _CASTS, when=scaled("in_t", E4M3))
def nan_element_is_known_only_without_a_sign(call: Call, elements: Array) -> Array:
    """The byte is compared with 0x7F before its sign is masked, so 0xFF gives -480."""
    codes = np.asarray(call.inputs[0].parts[0].data).view(np.uint8)
    return np.where(codes == 0xFF, -480, elements)
