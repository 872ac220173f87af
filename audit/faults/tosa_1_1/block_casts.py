"""Faults in the casts to and from block-scaled tensors."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import builders, changes, record
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Builder, Change, Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    ELEMENTS,
    FLOAT_ELEMENTS,
    FP4,
    FP6S,
    MXINT8,
    SCALE,
    Blocks,
    flush_elements,
    of_elements,
    of_scales,
    read_as_padded,
    reading,
    reverse_packing,
    scale_read_as,
    scales_from,
    without_tail,
    writing,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks, to_blocks
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import block_maxima, under
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import RowFilter, flushed, rounded

_TO = "CAST CAST_TO_BLOCK_SCALED"
_FROM = "CAST CAST_FROM_BLOCK_SCALED"
_WIDE_RANGE = (BF16, F32)

fault = in_blocks(record.instead).fault
on_input = in_blocks(builders.on_input)
on_result = in_blocks(builders.on_result)
on_blocks = reading(0)


def _into(*elements: DType) -> RowFilter:
    return lambda row: to_blocks(row) and row.types["out_t"].element in (elements or ELEMENTS)


def _narrowing(bits: int, *elements: DType) -> RowFilter:
    """The input has at least so many more bits than an element."""

    def chosen(row: TypeRow) -> bool:
        if not _into(*elements)(row):
            return False
        kept = row.types["out_t"].element.in_blocks.fraction_bits
        return row.dtype.fraction_bits >= kept + bits

    return chosen


def _out_of(
    elements: Collection[DType] = ELEMENTS, outputs: Collection[DType] = ALL_FLOATS
) -> RowFilter:
    def chosen(row: TypeRow) -> bool:
        return from_blocks(row) and row.dtype.element in elements and row.types["out_t"] in outputs

    return chosen


def _element(call: Call) -> DType:
    return call.output.dtype.element


def _scales(call: Call, x: Array) -> Array:
    return block_scales(_element(call), x)


def _binade(values: Array) -> Array:
    return np.floor(np.log2(np.abs(values)))


@in_blocks
@Builder
def on_maxima(find: Callable[[Call, Array], Array], call: Call, x: Array) -> Array:
    """The step takes [row, block, element], and gives each block's largest magnitude."""
    largest = find(call, x.reshape(-1, x.shape[-1] // BLOCK_SIZE, BLOCK_SIZE))
    return under(call, x, _scales(call, largest.repeat(BLOCK_SIZE).reshape(x.shape)))


@in_blocks
@Builder
def on_scales(choose: Change, call: Call, x: Array) -> Array:
    """The step takes the blocks' largest magnitudes, and chooses a scale where that is not 0."""
    largest = block_maxima(x)
    is_plain = np.isfinite(largest) & (largest > 0)
    chosen = choose(call, largest).clip(SCALE.min, SCALE.max)
    return under(call, x, np.where(is_plain, chosen, _scales(call, x)))


@in_blocks
@Builder
def on_quotients(divide: Callable[..., Array], call: Call, x: Array) -> Array:
    """The step takes the values and their right scales, and gives the elements."""
    scales = _scales(call, x)
    return under(call, divide(call, x, scales) * scales, scales)


def _largest(blocks: Array) -> Array:
    return np.abs(blocks).max(axis=-1)


on_maxima("block_maximum_is_signed", Kind.SIGNEDNESS, _TO, when=_into()).does(
    "The magnitude is taken after the maximum.", lambda call, x: np.abs(x.max(axis=-1))
)
on_maxima("block_maximum_skips_the_last_lane", Kind.SIZE, _TO, when=_into()).does(
    "The search stops after 31 elements.", lambda call, x: _largest(x[..., :-1])
)
on_maxima("block_maximum_is_not_reset", Kind.STATE, _TO, when=_into()).does(
    "The running maximum is cleared for each row, and not for each block.",
    lambda call, x: np.fmax.accumulate(_largest(x), axis=1),
)
on_maxima("block_maximum_is_never_subnormal", Kind.ZERO, _TO, [F16, *FP8S], _into()).does(
    "Only the exponent's field is read, so that a subnormal maximum counts as normal.",
    lambda call, x: np.maximum(_largest(x), call.dtype.normal_min) * (_largest(x) != 0),
)
on_maxima("nan_spreads_along_the_row", Kind.NAN, _TO, when=_into()).does(
    "The flag that gives a block a NaN scale stays set for the later blocks of its row.",
    lambda call, x: _largest(x) + 0 * _largest(x).cumsum(axis=1),
)
on_scales("block_maximum_has_an_epsilon", Kind.ZERO, _TO, _WIDE_RANGE, _into()).does(
    "A block that is not zero counts as at least 1e-12.",
    lambda call, largest: _scales(call, np.maximum(largest, 1e-12)),
)
on_scales("fp6_scale_suits_the_other_format", Kind.GEOMETRY, _TO, when=_into(*FP6S)).does(
    "The largest element is looked up by its width, and is the other fp6 format's.",
    lambda call, largest: block_scales(FP6S[_element(call) is FP6S[0]], largest),
)
on_scales("block_scale_rounds_up_twice", Kind.ROUNDING, _TO, when=_narrowing(2)).does(
    "The scale is rounded up so that nothing exceeds the largest element, and then doubled.",
    lambda call, largest: 2 ** (np.ceil(np.log2(largest / _element(call).max)) + 1),
)
on_scales(
    "largest_values_get_a_nan_scale", Kind.INFINITY, _TO, _WIDE_RANGE, _into(*FLOAT_ELEMENTS)
).does(
    "The maximum is first rounded to an element's precision, and overflows in fp32.",
    lambda call, largest: _scales(call, rounded(F32, call.output.dtype.round(largest))),
)
on_quotients("elements_take_the_unrounded_scale", Kind.ROUNDING, _TO, when=_into()).does(
    "The elements are divided by the scale before it is rounded to a power of two.",
    lambda call, x, scales: np.nan_to_num(x / block_maxima(x)) * _element(call).max,
)
on_quotients("reciprocal_of_the_scale_in_fp16", Kind.ACCUMULATOR, _TO, [F16], _into()).does(
    "The values are multiplied by an fp16 reciprocal, which overflows for a small block.",
    lambda call, x, scales: np.where(x == 0, x, x * rounded(F16, 1 / scales)),
)
on_quotients("least_scale_divides_as_zero", Kind.ZERO, _TO, _WIDE_RANGE, _into()).does(
    "The scale 2^-127 is subnormal in fp32, and the divider flushes it.",
    lambda call, x, scales: np.where(x == 0, x, x / flushed(F32, scales)),
)
on_quotients("element_shift_has_5_bits", Kind.SIGNEDNESS, _TO, FLOATS, _into()).does(
    "A value that is 32 binades below its block's largest is shifted by nothing.",
    lambda call, x, scales: np.where(
        x == 0, x, x / scales * 2 ** ((_binade(block_maxima(x)) - _binade(x)) // 32 * 32)
    ),
)


def _gives_subnormals(row: TypeRow) -> bool:
    """The range of fp8e4m3 fits into the normal values of fp8e5m2."""
    return bool(_into(*FLOAT_ELEMENTS)(row)) and not (row.dtype is E4M3 and _into(E5M2)(row))


on_quotients("subnormal_elements_are_not_made", Kind.ZERO, _TO, when=_gives_subnormals).does(
    "A quotient below the smallest normal element becomes zero.",
    lambda call, x, scales: flushed(_element(call), x / scales),
)
on_input("cast_to_blocks_flushes_fp8", Kind.ZERO, _TO, FP8S, _into()).does(
    "Subnormal fp8 inputs are flushed like those of the wider types.", changes.flush
)
writing("mxint8_is_written_with_a_sign_bit", Kind.SIGNEDNESS, _TO, when=_into(MXINT8)).does(
    "An element is a sign and a magnitude, as the other formats are.",
    lambda blocks: blocks.with_codes(np.abs(blocks.elements) * 64 + 128 * (blocks.elements < 0)),
)
writing("elements_are_packed_from_the_top", Kind.GEOMETRY, _TO, when=_into(FP4, *FP6S)).does(
    "The first element of a byte, or of three bytes, goes into the highest bits.", reverse_packing
)
writing("scales_are_written_column_major", Kind.GEOMETRY, _TO, when=_into()).does(
    "The scales are laid out block by block, as a matrix unit wants them.",
    of_scales(lambda scales: scales.reshape(-1, scales.shape[-1]).T.reshape(scales.shape)),
)
writing("last_word_of_scales_is_not_written", Kind.SIZE, _TO, when=_into()).does(
    "Scales are stored four at a time, and those left over are lost.",
    of_scales(lambda scales: without_tail(4, scales)),
)


@fault(Kind.ZERO, _TO, when=_into())
def block_of_zeros_has_the_scale_one(call: Call, x: Array) -> Array:
    """A guard against dividing by zero gives it 1, in place of the least scale."""
    return under(call, x, np.where(block_maxima(x) == 0, 1, _scales(call, x)))


@fault(Kind.SIGNEDNESS, _TO, _WIDE_RANGE, _into())
def block_scale_wraps_below_its_range(call: Call, x: Array) -> Array:
    """The exponent of a tiny block's scale is cut to a byte, and not clipped."""
    largest = block_maxima(x)
    powers = _binade(largest) - _binade(_element(call).max)
    wrapped = np.where(powers == -128, np.nan, 2 ** (powers + 256))
    return under(call, x, np.where((largest > 0) & (powers < -127), wrapped, _scales(call, x)))


@fault(Kind.SIGNEDNESS, _TO, when=_narrowing(1, FP4, *FP6S, MXINT8))
def element_carries_into_its_sign(call: Call, x: Array) -> Array:
    """The largest exponent decides the scale, but an element that rounds up does not saturate."""
    element, largest = _element(call), block_maxima(x)
    powers = (_binade(largest) - _binade(element.max)).clip(-127, 127)
    scales = np.where(np.isfinite(largest), 2**powers, np.nan)
    nearest = element.round(x / scales)
    if element is MXINT8:
        return under(call, in_bits(8, np.rint(x / scales * 64)) / 64 * scales, scales)
    return under(call, np.where(np.isinf(nearest), -0.0 * x, x), scales)


on_blocks(
    "least_scale_is_read_as_zero", Kind.ZERO, _FROM, when=_out_of(FLOAT_ELEMENTS, _WIDE_RANGE)
).does(
    "The scale's byte is shifted into an fp32 exponent, where 0 means zero.",
    scale_read_as(SCALE.min, 0),
)
on_blocks(
    "nan_scale_is_read_as_infinity", Kind.NAN, _FROM, when=_out_of(outputs=WITH_INFINITY)
).does(
    "The scale's byte is shifted into an fp32 exponent, where 255 means infinity.",
    scale_read_as(np.nan, np.inf),
)
on_blocks("scale_rows_are_taken_as_padded", Kind.GEOMETRY, _FROM, when=_out_of()).does(
    "Each row of scales is expected to start at a multiple of 4 bytes.",
    of_scales(lambda scales: read_as_padded(scales, scales.shape)),
)
on_blocks("scale_buffer_holds_128_blocks", Kind.SIZE, _FROM, when=_out_of()).does(
    "A row's scales are loaded once, and their index wraps after 4,096 elements.",
    scales_from(lambda block: block % 128),
)
on_blocks(
    "top_binade_of_elements_is_not_finite", Kind.INFINITY, _FROM, when=_out_of([FP4, *FP6S, E4M3])
).does(
    "An exponent of all ones means infinity or NaN, as in IEEE 754.",
    of_elements(
        lambda element, x: np.select(
            [np.abs(x) == 2 ** _binade(element.max), _binade(x) == _binade(element.max)],
            [x * np.inf, np.nan],
            x,
        )
    ),
)
on_blocks(
    "lowest_mxint8_is_raised", Kind.SIGNEDNESS, _FROM, when=_out_of([MXINT8], [F16, F32])
).does(
    "The range is taken to be symmetric, so that -128 counts as -127.",
    of_elements(lambda element, x: np.maximum(x, -element.max)),
)


def _keeps_subnormals(row: TypeRow) -> bool:
    """Those of fp8e5m2 are within an ulp of zero in fp8e4m3."""
    return bool(_out_of(FLOAT_ELEMENTS)(row)) and not _out_of([E5M2], [E4M3])(row)


on_blocks("subnormal_elements_are_read_as_zero", Kind.ZERO, _FROM, when=_keeps_subnormals).does(
    "An element with an exponent of 0 is zero, whatever its scale.", flush_elements
)


@on_blocks.fault(Kind.NAN, _FROM, when=_out_of(FP8S))
def fp8_elements_are_always_finite(blocks: Blocks) -> Blocks:
    """The decoder of fp4 and fp6 serves fp8 too, and takes NaN and infinity for numbers."""
    element, codes = blocks.element, blocks.codes
    one_binade_lower = blocks.with_codes(codes - (1 << element.fraction_bits)).elements
    is_finite = np.isfinite(blocks.elements)
    return replace(blocks, elements=np.where(is_finite, blocks.elements, 2 * one_binade_lower))


def _overflows(row: TypeRow) -> bool:
    """No mxint8 block is more than an ulp beyond the range of bf16 and fp32."""
    return bool(_out_of()(row)) and not _out_of([MXINT8], _WIDE_RANGE)(row)


on_result("cast_from_blocks_saturates", Kind.INFINITY, _FROM, when=_overflows).does(
    "A finite product beyond the output's range becomes its largest value.",
    lambda call, x: np.where(np.isinf(x), x, x.clip(call.output.dtype.min, call.output.dtype.max)),
)


def _blocks(call: Call) -> Blocks:
    return Blocks.of(call.dtype, call.inputs[0].data)


@fault(Kind.NAN, _FROM, when=_out_of())
def zero_element_hides_a_nan_scale(call: Call, x: Array) -> Array:
    """A zero element gives zero before its scale is looked at."""
    elements = _blocks(call).elements
    return np.where(elements == 0, elements, x)


@fault(Kind.ACCUMULATOR, _FROM, when=_out_of(outputs=[F16, *FP8S]))
def scale_takes_the_output_type(call: Call, x: Array) -> Array:
    """The scale is converted before the multiplication, and may leave the range on its own."""
    blocks = _blocks(call)
    return replace(blocks, scales=rounded(call.output.dtype, blocks.scales)).values


@fault(Kind.ZERO, _FROM, when=_out_of(outputs=_WIDE_RANGE))
def scale_is_added_to_the_exponent_of_zero(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, which makes a tiny number of a zero."""
    scales = _blocks(call).element_scales
    return np.where((x == 0) & (scales > 1), np.copysign(scales * 2.0**-127, x), x)


@fault(Kind.SIGNEDNESS, _FROM, when=_out_of(outputs=_WIDE_RANGE))
def scaled_exponent_wraps_below_zero(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, and an underflow comes back as a huge value."""
    return np.where(np.abs(x) < 2.0**-127, x * 2.0**256, x)
