"""Faults in dividing values by their scale, and rounding them to elements."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import in_bits, with_guard_bits, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_input
from tosavec.audit.faults.tosa_1_1.block_mistakes import binade
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP4, FP6S, MXINT8, SCALE, WIDE_RANGE
from tosavec.audit.faults.tosa_1_1.to_blocks.builders import (
    CASTS,
    element_of,
    gives_subnormals,
    into,
    narrowing,
    on_quotients,
    right_scales,
)
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32
from tosavec.schemas.formats.dtypes import Array, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import block_maxima, block_scale_from_the_exponent, under
from tosavec.verify.variants.groups import FLOATS, FP8S
from tosavec.verify.variants.record import flushed, rounded

_FP4_MIDPOINTS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5)


@in_blocks
@Builder
def dividing(divide: Callable[..., Array], call: Call, x: Array) -> Array:
    """The step takes the values and their right scales, and gives the elements."""
    scales = right_scales(call, x)
    return under(call, divide(call, x, scales) * scales, scales)


dividing("reciprocal_of_the_scale_in_fp16", Kind.ACCUMULATOR, CASTS, [F16], to_blocks).does(
    "The values are multiplied by an fp16 reciprocal, which overflows for a small block.",
    lambda call, x, scales: np.where(x == 0, x, x * rounded(F16, 1 / scales)),
)
dividing("elements_take_the_unrounded_scale", Kind.ROUNDING, CASTS, when=to_blocks).does(
    "The elements are divided by the scale before it is rounded to a power of two.",
    lambda call, x, scales: np.nan_to_num(x / block_maxima(x)) * element_of(call).max,
)
on_quotients("fp4_midpoint_is_in_no_interval", Kind.ROUNDING, CASTS, when=into(FP4)).does(
    "Each code has an interval that is open at both ends, so a tie keeps the code of zero.",
    lambda call, x: np.where(np.isin(np.abs(x), _FP4_MIDPOINTS), 0, x),
)
on_quotients("mxint8_adds_a_half_and_truncates", Kind.ROUNDING, CASTS, when=into(MXINT8)).does(
    "The conversion cuts toward zero, so a negative element is up to one and a half steps off.",
    lambda call, quotients: np.trunc(quotients * 64 + 0.5) / 64,
)
on_quotients("mxint8_is_made_from_e4m3", Kind.ROUNDING, CASTS, FLOATS, into(MXINT8)).does(
    "The shared encoder rounds to three bits of fraction before the value becomes an integer.",
    changes.through(E4M3),
)


@on_quotients.fault(Kind.ROUNDING, CASTS, when=into(*FP8S))
def block_is_aligned_in_12_bits(call: Call, quotients: Array) -> Array:
    """Values pass through fixed point under the scale, which is too short for the range of fp8."""
    _, exponent = np.frexp(call.output.dtype.element.max)
    step = 2.0 ** (exponent - 12)
    return np.trunc(quotients / step) * step


@on_quotients.fault(Kind.ROUNDING, CASTS, FLOATS, into(*FP8S, *FP6S, FP4))
def element_fraction_rounds_on_its_own(call: Call, quotients: Array) -> Array:
    """A fraction that rounds up to 2 wraps to 1, and the exponent stays."""
    element = call.output.dtype.element
    result = element.round(quotients)
    has_carry = np.frexp(result)[1] > np.frexp(quotients)[1]
    return np.where(has_carry & (np.abs(quotients) >= element.normal_min), result / 2, result)


@fault(Kind.ROUNDING, CASTS, [BF16, F32], to_blocks)
def elements_are_rounded_before_they_are_scaled(call: Call, x: Array) -> Array:
    """Values are rounded at their own exponent, where the small ones are subnormal elements."""
    element = call.output.dtype.element
    steps = element.spacing(x)
    return under(call, np.rint(x / steps) * steps, block_scales(element, x))


@on_quotients.fault(Kind.ROUNDING, CASTS, FLOATS, into(*FP6S))
def fp6_fraction_is_cut_like_that_of_fp4(call: Call, quotients: Array) -> Array:
    """The shared encoder masks the fraction to one bit."""
    return with_guard_bits(
        1 - call.output.dtype.element.fraction_bits, call.output.dtype.element, quotients
    )


@fault(Kind.ROUNDING, CASTS, FLOATS, to_blocks)
def scale_is_raised_after_the_elements_are_made(call: Call, x: Array) -> Array:
    """Where the largest value rounds past the elements' range, only the scale is corrected."""
    stored = block_scale_from_the_exponent(call, x)
    stored["scale"] = SCALE.store(right_scales(call, x))
    return stored


@on_quotients.fault(Kind.ROUNDING, CASTS, FLOATS, into(*FLOAT_ELEMENTS))
def subnormal_element_rounds_up_to_zero(call: Call, quotients: Array) -> Array:
    """The branch for subnormal elements masks its result, so the smallest normal one is lost."""
    element = call.output.dtype.element
    is_subnormal = np.abs(quotients) < element.normal_min
    has_carry = np.abs(element.round(quotients)) == element.normal_min
    return np.where(is_subnormal & has_carry, 0 * quotients, quotients)


dividing("element_shift_has_5_bits", Kind.SIGNEDNESS, CASTS, FLOATS, to_blocks).does(
    "A value that is 32 binades below its block's largest is shifted by nothing.",
    lambda call, x, scales: np.where(
        x == 0, x, x / scales * 2 ** ((binade(block_maxima(x)) - binade(x)) // 32 * 32)
    ),
)
on_quotients("negative_mxint8_is_only_inverted", Kind.SIGNEDNESS, CASTS, when=into(MXINT8)).does(
    "The rounded magnitude has its bits inverted, and the 1 is not added.",
    lambda call, quotients: (np.rint(quotients * 64) - (quotients < 0)) / 64,
)


@fault(Kind.SIGNEDNESS, CASTS, when=narrowing(1, FP4, *FP6S, MXINT8))
def element_carries_into_its_sign(call: Call, x: Array) -> Array:
    """The largest exponent decides the scale, but an element that rounds up does not saturate."""
    element, largest = element_of(call), block_maxima(x)
    powers = (binade(largest) - binade(element.max)).clip(-127, 127)
    scales = np.where(np.isfinite(largest), 2**powers, np.nan)
    nearest = element.round(x / scales)
    if element is MXINT8:
        return under(call, in_bits(8, np.rint(x / scales * 64)) / 64 * scales, scales)
    return under(call, np.where(np.isinf(nearest), -0.0 * x, x), scales)


@on_quotients.fault(Kind.SIGNEDNESS, CASTS, when=gives_subnormals)
def subnormal_elements_lose_their_sign(call: Call, quotients: Array) -> Array:
    """The branch for a quotient below the normal elements returns before the sign is set."""
    sizes = np.abs(quotients)
    return np.where(sizes < call.output.dtype.element.normal_min, sizes, quotients)


on_input("row_of_blocks_has_1024_threads", Kind.SIZE, CASTS, when=to_blocks).does(
    "One work group takes a row, with a thread for each value, and the rest count as zeros.",
    lambda call, x: zero_from(1024, x, -1),
)
on_input("cast_to_blocks_flushes_fp8", Kind.ZERO, CASTS, FP8S, to_blocks).does(
    "Subnormal fp8 inputs are flushed like those of the wider types.", changes.flush
)
dividing("least_scale_divides_as_zero", Kind.ZERO, CASTS, WIDE_RANGE, to_blocks).does(
    "The scale 2^-127 is subnormal in fp32, and the divider flushes it.",
    lambda call, x, scales: np.where(x == 0, x, x / flushed(F32, scales)),
)
on_quotients("mxint8_zero_keeps_a_sign_bit", Kind.ZERO, CASTS, when=into(MXINT8)).does(
    "The input's sign is ORed into the byte, so what rounds to -0 becomes -128.",
    lambda call, x: np.where(np.signbit(x) & (np.rint(x * 64) == 0), MXINT8.min, x),
)
dividing("subnormal_elements_are_not_made", Kind.ZERO, CASTS, when=gives_subnormals).does(
    "A quotient below the smallest normal element becomes zero.",
    lambda call, x, scales: flushed(element_of(call), x / scales),
)
on_input("subnormal_input_of_blocks_gains_a_one", Kind.ZERO, CASTS, [F16, *FP8S], to_blocks).does(
    "The leading bit is set whatever the input's exponent.", changes.add_hidden_bit
)


@on_quotients.fault(Kind.ZERO, CASTS, FLOATS, into(*FP8S, *FP6S))
def subnormal_element_lacks_the_leading_one(call: Call, quotients: Array) -> Array:
    """The fraction is shifted into a subnormal element without its hidden bit."""
    fractions, exponents = np.frexp(quotients)
    rests = np.ldexp(fractions - np.sign(fractions) / 2, exponents)
    return np.where(np.abs(quotients) < call.output.dtype.element.normal_min, rests, quotients)


on_quotients("e4m3_elements_end_at_240", Kind.APPROXIMATION, CASTS, when=into(E4M3)).does(
    "The converter saturates as for the format that keeps its top exponent for infinity.",
    lambda call, quotients: quotients.clip(-240, 240),
)


@on_quotients.fault(Kind.ROUNDING, CASTS, FLOATS, into(E5M2, *FP6S, FP4))
def negative_element_subtracts_its_rounding_bit(call: Call, quotients: Array) -> Array:
    """The increment takes the value's sign, though it is added to a magnitude."""
    element = element_of(call)
    cut = element.round(quotients, np.trunc)
    return np.where(quotients < 0, 2 * cut - element.round(quotients), quotients)


on_quotients(
    "mxint8_is_packed_with_unsigned_saturation", Kind.SIGNEDNESS, CASTS, when=into(MXINT8)
).does(
    "The output is declared as unsigned bytes, so every negative element is clipped to zero.",
    lambda call, quotients: np.maximum(quotients, 0),
)
on_input("fp8_minus_zero_enters_blocks_as_nan", Kind.ZERO, CASTS, FP8S, to_blocks).does(
    "The input is decoded in the formats without -0, so the byte 0x80 spoils its block.",
    lambda call, x: np.where((x == 0) & np.signbit(x), np.nan, x),
)


@on_quotients.fault(Kind.ROUNDING, CASTS, when=narrowing(1, *FLOAT_ELEMENTS))
def rounding_error_passes_to_the_next_element(call: Call, quotients: Array) -> Array:
    """The quantizer diffuses each error along its block, where it may swamp a smaller value."""
    element, lanes = element_of(call), quotients.reshape(-1, BLOCK_SIZE).copy()
    for lane in range(1, BLOCK_SIZE):
        before = lanes[:, lane - 1].clip(element.min, element.max)
        lanes[:, lane] += before - element.round(before)
    return lanes.reshape(quotients.shape)


on_quotients("quotient_is_held_in_e4m3", Kind.ACCUMULATOR, CASTS, [E4M3], into(E5M2)).does(
    "The input is scaled in its own type, which overflows before it is converted.",
    changes.through(E4M3),
)
on_quotients("e5m2_elements_are_clipped_at_448", Kind.INFINITY, CASTS, when=into(E5M2)).does(
    "The clip that keeps an element finite has one limit for both fp8 formats.",
    changes.saturate_to(E4M3),
)


@dividing.fault(Kind.ZERO, CASTS, when=to_blocks)
def zero_beside_tiny_values_gains_a_one(call: Call, x: Array, scales: Array) -> Array:
    """A zero is shifted like a normal value with an exponent of 0, and may not fall off."""
    least = call.dtype.normal_min / 2
    is_shifted = (x == 0) & (block_maxima(x) > 0)
    shifted = element_of(call).round(np.copysign(least, x) / scales)
    return np.where(is_shifted, shifted, x / scales)


@on_quotients.fault(Kind.SIGNEDNESS, CASTS, when=to_blocks)
def elements_are_divided_by_a_signed_maximum(call: Call, quotients: Array) -> Array:
    """The divisor keeps the sign of the block's largest value, which the scale cannot hold."""
    blocks = quotients.reshape(-1, BLOCK_SIZE)
    is_negative = -blocks.min(axis=1, keepdims=True) > blocks.max(axis=1, keepdims=True)
    return np.where(is_negative, -blocks, blocks).reshape(quotients.shape)


@on_quotients.fault(Kind.ZERO, CASTS, when=gives_subnormals)
def element_exponent_wraps_below_zero(call: Call, quotients: Array) -> Array:
    """Only an exponent of 0 takes the branch for subnormals, and a negative one is masked."""
    element = element_of(call)
    exponents = 1 << element.bits - 1 - element.fraction_bits
    fields = binade(quotients / element.normal_min) + 1
    wrapped = quotients * 2 ** (fields % exponents - fields)
    return np.where((fields < 0) & (quotients != 0), wrapped, quotients)


@on_quotients.fault(Kind.SIGNEDNESS, CASTS, when=to_blocks)
def signs_of_a_block_are_a_mask_of_16_bits(call: Call, quotients: Array) -> Array:
    """The signs wait in a short while the magnitudes are encoded, and its top bit is extended."""
    blocks = quotients.reshape(-1, BLOCK_SIZE)
    signs = blocks[:, np.arange(BLOCK_SIZE).clip(max=15)]
    return np.copysign(blocks, signs).reshape(quotients.shape)


on_input("range_analysis_demotes_to_fp16", Kind.ACCUMULATOR, CASTS, WIDE_RANGE, to_blocks).does(
    "An input whose largest magnitude is normal in fp16 is demoted to it, and small blocks vanish.",
    changes.through(F16),
    only_where=lambda call, x: F16.normal_min <= np.abs(x).max() <= F16.max,
)


@dividing.fault(Kind.SIZE, CASTS, when=to_blocks)
def promoted_scale_buffer_wraps(call: Call, x: Array, scales: Array) -> Array:
    """A row's scales wait in a buffer of 256, where later ones overwrite them before their use."""
    span, divisors = 256 * BLOCK_SIZE, scales.copy()
    divisors[..., :-span] = scales[..., span:]
    return np.where(np.isnan(divisors), 0, x / divisors)
