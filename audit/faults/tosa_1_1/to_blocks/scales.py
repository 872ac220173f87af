"""Faults in the choice of a block's scale."""

import numpy as np

from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.record import Builder, Change, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault
from tosavec.audit.faults.tosa_1_1.block_mistakes import any_in_block, binade
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, FP6S, SCALE, WIDE_RANGE
from tosavec.audit.faults.tosa_1_1.to_blocks.builders import (
    CASTS,
    element_of,
    into,
    narrowing,
    right_scales,
    with_scales,
)
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import E5M2, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import block_maxima, under
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import rounded


@in_blocks
@Builder
def choosing_scales(choose: Change, call: Call, x: Array) -> Array:
    """The step takes the blocks' largest magnitudes, and chooses a scale where that is not 0."""
    largest = block_maxima(x)
    is_plain = np.isfinite(largest) & (largest > 0)
    chosen = choose(call, largest).clip(SCALE.min, SCALE.max)
    return under(call, x, np.where(is_plain, chosen, right_scales(call, x)))


def _keeps_its_format(row: TypeRow) -> bool:
    return row.types["out_t"].element is row.dtype


choosing_scales("block_scale_rounds_up_twice", Kind.ROUNDING, CASTS, when=narrowing(2)).does(
    "The scale is rounded up so that nothing exceeds the largest element, and then doubled.",
    lambda call, largest: 2 ** (np.ceil(np.log2(largest / element_of(call).max)) + 1),
)
choosing_scales("fp6_scale_suits_the_other_format", Kind.GEOMETRY, CASTS, when=into(*FP6S)).does(
    "The largest element is looked up by its width, and is the other fp6 format's.",
    lambda call, largest: block_scales(FP6S[element_of(call) is FP6S[0]], largest),
)


@fault(Kind.GEOMETRY, CASTS, when=to_blocks)
def half_blocks_are_scaled_apart(call: Call, x: Array) -> Array:
    """The kernel is one for blocks of 16, and every second scale is dropped."""
    halves = x.reshape(-1, BLOCK_SIZE // 2)
    own = right_scales(call, halves)
    kept = own[::2].repeat(2, axis=0)
    return under(call, (halves / own * kept).reshape(x.shape), kept.reshape(x.shape))


@with_scales.fault(Kind.NAN, CASTS, when=to_blocks)
def nan_flag_is_shared_by_two_blocks(call: Call, x: Array) -> Array:
    """A vector of 64 lanes has one flag for NaN and infinity, which sets both of its scales."""
    starts = np.arange(0, x.size, 2 * BLOCK_SIZE)
    flags = np.logical_or.reduceat(~np.isfinite(x).ravel(), starts)
    is_flagged = flags.repeat(2 * BLOCK_SIZE)[: x.size].reshape(x.shape)
    return np.where(is_flagged, np.nan, right_scales(call, x))


@fault(Kind.SIGNEDNESS, CASTS, WIDE_RANGE, to_blocks)
def block_scale_wraps_below_its_range(call: Call, x: Array) -> Array:
    """The exponent of a tiny block's scale is cut to a byte, and not clipped."""
    largest = block_maxima(x)
    powers = binade(largest) - binade(element_of(call).max)
    wrapped = np.where(powers == -128, np.nan, 2 ** (powers + 256))
    return under(call, x, np.where((largest > 0) & (powers < -127), wrapped, right_scales(call, x)))


@with_scales.fault(Kind.SIZE, CASTS, when=to_blocks)
def last_odd_block_keeps_the_scale_before(call: Call, x: Array) -> Array:
    """Blocks are taken in pairs, and the code for one that is left over finds no new scale."""
    scales = right_scales(call, x).reshape(-1, BLOCK_SIZE)
    paired = whole_vectors(len(scales), 2)
    scales[paired:] = scales[paired - 1]
    return scales.reshape(x.shape)


choosing_scales("block_maximum_has_an_epsilon", Kind.ZERO, CASTS, WIDE_RANGE, to_blocks).does(
    "A block that is not zero counts as at least 1e-12.",
    lambda call, largest: right_scales(call, np.maximum(largest, 1e-12)),
)


@fault(Kind.ZERO, CASTS, when=to_blocks)
def block_of_zeros_has_the_scale_one(call: Call, x: Array) -> Array:
    """A guard against dividing by zero gives it 1, in place of the least scale."""
    return under(call, x, np.where(block_maxima(x) == 0, 1, right_scales(call, x)))


@with_scales.fault(Kind.APPROXIMATION, CASTS, when=into(*FLOAT_ELEMENTS))
def scale_ignores_the_range_of_the_elements(call: Call, x: Array) -> Array:
    """The scale is the maximum's own power of two, as for mxint8, so the top binades go unused."""
    largest = block_maxima(x)
    scales = (2 ** np.floor(np.log2(largest))).clip(SCALE.min, SCALE.max)
    return np.where(np.isfinite(largest), scales, np.nan)


with_scales("fp8_enters_blocks_as_a_copy", Kind.STATE, CASTS, FP8S, _keeps_its_format).does(
    "An input that has the elements' format is copied, and every scale is 1.",
    lambda call, x: np.ones_like(x),
)
choosing_scales(
    "largest_values_get_a_nan_scale", Kind.INFINITY, CASTS, WIDE_RANGE, into(*FLOAT_ELEMENTS)
).does(
    "The maximum is first rounded to an element's precision, and overflows in fp32.",
    lambda call, largest: right_scales(call, rounded(F32, call.output.dtype.round(largest))),
)
with_scales(
    "block_scale_is_held_in_the_input_type", Kind.ACCUMULATOR, CASTS, FP8S, into(*FLOAT_ELEMENTS)
).does(
    "The scale is worked out in the input's type, and stops at that type's least value.",
    lambda call, x: np.where(
        block_maxima(x) == 0, SCALE.min, np.maximum(right_scales(call, x), call.dtype.subnormal_min)
    ),
)


@choosing_scales.fault(Kind.APPROXIMATION, CASTS, when=to_blocks)
def block_scale_takes_a_natural_logarithm(call: Call, largest: Array) -> Array:
    """The exponent comes from log and not log2, which is near enough only for a scale near 1."""
    return 2 ** np.ceil(np.log(largest / element_of(call).max))


@with_scales.fault(Kind.STATE, CASTS, when=to_blocks)
def scale_is_kept_for_a_slightly_smaller_block(call: Call, x: Array) -> Array:
    """The second block of a pair keeps the first one's scale, up to 4 times its own."""
    scales = right_scales(call, x).reshape(-1, BLOCK_SIZE)
    firsts, seconds = scales[:-1:2], scales[1::2]
    scales[1::2] = np.where((firsts >= seconds) & (firsts <= 4 * seconds), firsts, seconds)
    return scales.reshape(x.shape)


choosing_scales("chosen_scale_has_7_bits", Kind.ACCUMULATOR, CASTS, WIDE_RANGE, to_blocks).does(
    "The exponent is clipped to -64 and 63, so that the sum of two of them fits a byte.",
    lambda call, largest: right_scales(call, largest).clip(2.0**-64, 2.0**63),
)
choosing_scales("block_that_fits_is_not_scaled", Kind.STATE, CASTS, when=to_blocks).does(
    "The scale only guards against overflow, and so is never below 1.",
    lambda call, largest: np.maximum(right_scales(call, largest), 1),
)


@fault(Kind.ZERO, CASTS, WIDE_RANGE, to_blocks)
def tiny_block_is_divided_by_its_unclipped_scale(call: Call, x: Array) -> Array:
    """The exponent is clipped to -127 only where it is stored, after the elements are made."""
    scales = right_scales(call, x)
    unclipped = right_scales(call, x * 2.0**64) / 2.0**64
    return under(call, np.where(scales == SCALE.min, x / unclipped * scales, x), scales)


@with_scales.fault(Kind.STATE, CASTS, when=into(*FLOAT_ELEMENTS))
def block_of_equal_values_is_scaled_to_one(call: Call, x: Array) -> Array:
    """The short cut for a repeated value takes its exponent for the scale."""
    is_varied = any_in_block(x != x[..., ::BLOCK_SIZE].repeat(BLOCK_SIZE, axis=-1))
    is_repeated = ~is_varied.repeat(BLOCK_SIZE, axis=-1) & np.isfinite(x)
    return np.where(is_repeated, np.maximum(2 ** binade(x), SCALE.min), right_scales(call, x))


choosing_scales(
    "e5m2_scale_counts_the_binade_of_infinity", Kind.INFINITY, CASTS, when=into(E5M2)
).does(
    "As in the other formats, the largest exponent is taken to be all ones, which is 16.",
    lambda call, largest: 2 ** (binade(largest) - 16),
)


@with_scales.fault(Kind.ZERO, CASTS, when=to_blocks)
def minus_zero_makes_an_empty_block_nan(call: Call, x: Array) -> Array:
    """The test for an empty block ORs the bits with their signs, so log2 meets a zero."""
    has_sign = any_in_block(np.signbit(x)).repeat(BLOCK_SIZE, axis=-1)
    return np.where(has_sign & (block_maxima(x) == 0), np.nan, right_scales(call, x))


@with_scales.fault(Kind.SIZE, CASTS, when=to_blocks)
def peeled_row_reuses_scales(call: Call, x: Array) -> Array:
    """A single row after the tiles of 16 rows is quantized with the scales of the row before."""
    scales = right_scales(call, x)
    if x.ndim > 1 and in_tail(x.shape[-2], 16).sum() == 1:
        scales[..., -1, :] = scales[..., -2, :]
    return scales
