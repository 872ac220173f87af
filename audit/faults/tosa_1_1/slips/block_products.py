"""Faults in MATMUL_T and the convolutions, where an operand is block-scaled."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import builders, changes
from tosavec.audit.faults.mistakes import in_bits, whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.pieces import (
    FP4,
    FP6S,
    MIXING_CONVOLUTIONS,
    MXINT8,
    SCALE,
    all_of,
    is_bounded,
    on_input_scales,
    on_weight_elements,
    on_weight_scales,
    scaled,
    wide_parts,
)
from tosavec.operators import Call
from tosavec.operators.support import F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import RowFilter, gives, rounded

_MATRICES = "MATMUL_T MATMUL_T_BLOCK_SCALED"
_CONVOLUTIONS = f"{MIXING_CONVOLUTIONS} CONV2D_BLOCK_SCALED"
_PRODUCTS = f"{_MATRICES} {_CONVOLUTIONS}"
_SCALED_WEIGHTS = all_of(scaled("weight_t"), is_bounded)
amending = in_blocks(builders.amending)
on_input = in_blocks(builders.on_input)
on_weights = in_blocks(builders.on_second_input)
on_result = in_blocks(builders.on_result)


def _both(*elements: DType) -> RowFilter:
    return all_of(scaled("in_t", *elements), scaled("weight_t", *elements))


def _may_overflow_fp16(row: TypeRow) -> bool:
    largest = row.dtype.element.max * row.types["weight_t"].element.max
    return BLOCK_SIZE * largest > F16.max


@in_blocks
@Builder
def by_blocks(term_of: Callable[[Array, Array, Array], Array], call: Call, *_: Array) -> Array:
    """The step gives one block's share of the sums.

    It takes A's elements as [..., H, 32], B's as [..., 32, W], and the products of their scales.
    """
    a, a_scales = wide_parts(call["A"])
    b, b_scales = (part.swapaxes(-1, -2) for part in wide_parts(call["B"]))
    sums = np.zeros(call.output.shape)
    for block in range(a_scales.shape[-1]):
        lanes = slice(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE)
        scales = a_scales[..., block, None] * b_scales[..., None, block, :]
        sums += term_of(a[..., lanes], b[..., lanes, :], scales)
    return sums


by_blocks("sum_of_scale_exponents_has_6_bits", Kind.ACCUMULATOR, _MATRICES, when=_both()).does(
    "The shift of a block's sum saturates at -32 and 31.",
    lambda a, b, scales: a @ b * scales.clip(2.0**-32, 2.0**31),
)
by_blocks("mxint8_block_is_summed_in_int16", Kind.ACCUMULATOR, _MATRICES, when=_both(MXINT8)).does(
    "The sum of 32 integer products wraps at 16 bits.",
    lambda a, b, scales: in_bits(16, a @ b * 64**2) / 64**2 * scales,
)
by_blocks(
    "unscaled_block_sum_is_fp16",
    Kind.ACCUMULATOR,
    _MATRICES,
    when=all_of(_both(), _may_overflow_fp16),
).does(
    "A block's sum overflows before its scales can bring it down.",
    lambda a, b, scales: rounded(F16, a @ b) * scales,
)
by_blocks(
    "fp6_block_sum_keeps_the_places_of_fp4",
    Kind.ROUNDING,
    _MATRICES,
    when=all_of(scaled("in_t", *FP6S), scaled("weight_t", FP4, *FP6S)),
).does(
    "A block's sum is rounded to quarters, which are exact only for two fp4 operands.",
    lambda a, b, scales: np.rint(a @ b * 4) / 4 * scales,
)
by_blocks("block_of_zeros_hides_a_nan", Kind.NAN, _MATRICES, when=_both()).does(
    "A block of A whose elements are all zero is skipped, whatever B and the scales hold.",
    lambda a, b, scales: np.where(a.any(axis=-1, keepdims=True), a @ b * scales, 0),
)
on_input_scales("far_smaller_blocks_are_dropped", Kind.APPROXIMATION, _MATRICES, when=_both()).does(
    "A row of A is aligned to its largest scale, by a shifter that reaches 16 places.",
    lambda call, scales: np.where(scales * 2**16 < scales.max(axis=-1, keepdims=True), 0, scales),
)
on_input_scales("nan_scale_is_added_as_an_exponent", Kind.NAN, _PRODUCTS, when=scaled("in_t")).does(
    "The input's scale byte 255 counts as 2^128.", changes.nan_to(2 * SCALE.max)
)
on_weight_scales("unpaired_last_block_is_skipped", Kind.SIZE, _PRODUCTS, when=_SCALED_WEIGHTS).does(
    "The main loop takes 64 channels at a time, and nothing takes the 32 after it.",
    lambda call, scales: zero_from(whole_vectors(scales.shape[-1], 2), scales, -1),
)
on_weight_scales(
    "scales_of_128_filters_serve_all", Kind.SIZE, _PRODUCTS, when=_SCALED_WEIGHTS
).does(
    "The weights' scales are loaded for the first tile of 128 output channels alone.",
    lambda call, scales: changes.repeat_after(128, 0 if call.kernel else -2)(call, scales),
)
on_weight_elements(
    "fp6_weight_sign_is_sought_in_bit_7",
    Kind.SIGNEDNESS,
    _PRODUCTS,
    when=all_of(scaled("weight_t", *FP6S), is_bounded),
).does("Unpacked to a byte, no weight is negative.", lambda call, elements: np.abs(elements))


@on_weight_scales.fault(Kind.GEOMETRY, _CONVOLUTIONS, when=_SCALED_WEIGHTS)
def taps_of_a_kernel_row_share_their_scales(call: Call, scales: Array) -> Array:
    """The index of a weight's scale lacks the kernel's column."""
    return np.broadcast_to(scales[..., :1, :], scales.shape)


on_input(
    "unscaled_input_takes_the_blocks_of_the_weights",
    Kind.ROUNDING,
    _PRODUCTS,
    FLOATS,
    all_of(scaled("weight_t"), gives(F32)),
).does(
    "The multiplier takes only blocks, so the input gets the weights' type.",
    lambda call, x: rounded(call.inputs[1].dtype, x),
)
on_weights(
    "scaled_weights_are_expanded_to_fp16",
    Kind.ACCUMULATOR,
    _PRODUCTS,
    [F16],
    all_of(scaled("weight_t"), gives(F32)),
).does("Beside an fp16 input, elements times scales are held in fp16.", changes.through(F16))
on_result("depth_is_padded_with_nan_scales", Kind.PADDING, _MATRICES, when=_both()).does(
    "Past one tile, the depth is padded to 128: with zero elements, but with scale bytes of 255.",
    lambda call, sums: np.full_like(sums, np.nan),
    only_if=lambda call: whole_vectors(call.dot_length, 128) < call.dot_length,
)


@amending.fault(Kind.PADDING, "CONV2D CONV3D CONV2D_BLOCK_SCALED", when=scaled("in_t"))
def scales_outside_the_input_are_nan(call: Call, sums: Array, *operands: Array) -> Array:
    """A scale outside the input reads as all ones, and is multiplied with its zero elements."""
    return np.where(Dot.of(call, *operands).term_counts() < call.dot_length, np.nan, sums)
