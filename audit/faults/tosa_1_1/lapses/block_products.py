"""Faults in MATMUL_T and the convolutions, where an operand is block-scaled."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import nan_as, whole_vectors
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_products import on_weights
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.oversights.block_products import on_bias
from tosavec.audit.faults.tosa_1_1.slips.block_products import amending, by_blocks, on_result
from tosavec.audit.faults.tosa_1_1.slips.pieces import (
    FP4,
    FP6S,
    MIXING_CONVOLUTIONS,
    MXINT8,
    all_of,
    is_bounded,
    on_input_scales,
    on_weight_elements,
    on_weight_scales,
    scaled,
    wide_parts,
)
from tosavec.operators import Call
from tosavec.operators.maths.windows import Window, windows
from tosavec.operators.support import E4M3, F16, F32
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.record import RowFilter, gives, rounded

_MATRICES = "MATMUL_T MATMUL_T_BLOCK_SCALED"
_FORWARD = "CONV2D CONV3D CONV2D_BLOCK_SCALED"
_CONVOLUTIONS = f"{MIXING_CONVOLUTIONS} CONV2D_BLOCK_SCALED"
_PRODUCTS = f"{_MATRICES} {_CONVOLUTIONS}"
_SCALED_INPUT = all_of(scaled("in_t"), is_bounded)
_SCALED_WEIGHTS = all_of(scaled("weight_t"), is_bounded)


def _both(*elements: DType) -> RowFilter:
    return all_of(scaled("in_t", *elements), scaled("weight_t", *elements))


def _products(a: Array, b: Array) -> Array:
    """[..., H, 32, W]"""
    return a[..., None] * b[..., None, :, :]


def _filter_axis(call: Call) -> int:
    return 0 if call.kernel else -2


by_blocks("mxint8_products_keep_six_places", Kind.ROUNDING, _MATRICES, when=_both(MXINT8)).does(
    "A fixed-point multiplication rounds each product to the operands' 64ths.",
    lambda a, b, scales: np.floor(_products(a, b) * 64 + 0.5).sum(axis=-2) / 64 * scales,
)
by_blocks(
    "fp6_products_are_looked_up_as_e4m3",
    Kind.ACCUMULATOR,
    _MATRICES,
    when=all_of(scaled("in_t", *FP6S), scaled("weight_t", FP4), gives(F32)),
).does(
    "The table of products holds bytes, which are exact only for two fp4 operands.",
    lambda a, b, scales: rounded(E4M3, _products(a, b)).sum(axis=-2) * scales,
)
by_blocks("fp4_product_signs_are_ored", Kind.SIGNEDNESS, _MATRICES, when=_both(FP4)).does(
    "The product of two negative elements is negative.",
    lambda a, b, scales: (a @ b - 2 * np.minimum(a, 0) @ np.minimum(b, 0)) * scales,
)
on_result(
    "sums_of_blocks_leave_through_fp16",
    Kind.ACCUMULATOR,
    _CONVOLUTIONS,
    when=all_of(_both(), gives(F32)),
).does(
    "The output stage of the block unit is fp16, and its result is widened.", changes.through(F16)
)
on_bias(
    "bias_of_blocks_is_cut_to_bf16", Kind.ROUNDING, _CONVOLUTIONS, when=all_of(_both(), gives(F32))
).does("The bias is packed beside the scales, as the upper half of its bits.", changes.cut_to_bf16)
on_weight_elements(
    "nan_weight_element_is_a_number",
    Kind.NAN,
    _PRODUCTS,
    when=all_of(scaled("weight_t", E4M3), is_bounded),
).does(
    "The multiplier looks for NaN only in the scales, and reads such an element as 480.",
    changes.nan_to(480),
)


@on_input_scales.fault(Kind.NAN, _PRODUCTS, when=scaled("in_t"))
def nan_flag_is_that_of_the_last_block(call: Call, scales: Array) -> Array:
    """A block with a NaN scale is skipped and sets a flag, which the next block overwrites."""
    return np.concatenate([nan_as(0, scales[..., :-1]), scales[..., -1:]], axis=-1)


@on_weight_elements.fault(
    Kind.ZERO, _PRODUCTS, when=all_of(scaled("weight_t", FP4, *FP6S), is_bounded)
)
def zero_weight_element_has_a_leading_one(call: Call, elements: Array) -> Array:
    """Subnormal codes are normalised by their leading bit, and zero, which has none, is missed."""
    least = call.inputs[1].dtype.element.subnormal_min
    return np.where(elements == 0, np.copysign(least / 2, elements), elements)


@on_weight_scales.fault(Kind.SIZE, _MATRICES, when=_SCALED_WEIGHTS)
def second_half_of_a_split_sum_restarts_the_scales(call: Call, scales: Array) -> Array:
    """A depth of more than 1,024 is split between two cores, and only B's elements are offset."""
    blocks = scales.shape[-1]
    return changes.repeat_after(-(-blocks // 2), -1)(call, scales) if blocks > 32 else scales


@on_weight_scales.fault(Kind.SIZE, _PRODUCTS, when=_SCALED_WEIGHTS)
def last_filters_keep_the_scales_before(call: Call, scales: Array) -> Array:
    """The code for the output channels after the last whole eight loads no new scales."""
    axis = _filter_axis(call)
    filters = np.arange(scales.shape[axis])
    is_tail = filters >= whole_vectors(len(filters), 8)
    return scales.take(np.where(is_tail, filters - 8, filters), axis)


@on_weight_scales.fault(Kind.STATE, _PRODUCTS, when=_SCALED_WEIGHTS)
def rows_of_scales_are_merged_by_their_first(call: Call, scales: Array) -> Array:
    """A row that starts with the same scale as the row before is taken to repeat it."""
    rows = scales.reshape(-1, scales.shape[-1])
    is_new = np.diff(rows[:, 0], prepend=0) != 0
    sources = np.maximum.accumulate(np.where(is_new, np.arange(len(rows)), 0))
    return rows[sources].reshape(scales.shape)


@on_weights.fault(
    Kind.APPROXIMATION, _CONVOLUTIONS, when=all_of(scaled("weight_t", MXINT8), is_bounded)
)
def mxint8_filter_is_requantized_as_a_whole(call: Call, weights: Array) -> Array:
    """For an int8 unit, each filter's elements are shifted to its largest scale."""
    _, scales = wide_parts(call.inputs[1])
    steps = scales.max(axis=tuple(range(1, scales.ndim)), keepdims=True) / 64
    return np.rint(weights / steps) * steps


@amending.fault(Kind.PADDING, "TRANSPOSE_CONV2D", when=_SCALED_INPUT)
def output_that_no_block_reaches_has_no_bias(call: Call, sums: Array, *operands: Array) -> Array:
    """The bias comes with the first block's sum, so the gaps and the border stay zero."""
    return np.where(Dot.of(call, *operands).term_counts() == 0, 0, sums)


@in_blocks
@Builder
def on_scale_places(place: Callable[[Window, int], int], call: Call, *operands: Array) -> Array:
    """The step gives the place along one axis where the first output reads a tap's scale."""
    weights, bias = operands[1:3]
    sums = np.zeros(call.output.shape)
    for taps in np.ndindex(call.kernel):
        elements, scales = wide_parts(call.inputs[0])
        is_inside = np.ones((), bool)
        for axis, (window, tap) in enumerate(zip(windows(call), taps, strict=True), 1):
            outputs = np.arange(window.outputs)
            reads = window.reads(outputs, tap)
            elements = elements.take(reads, axis, mode="clip")
            scales = scales.take(place(window, tap) + outputs * window.stride, axis, mode="clip")
            is_inside = is_inside[..., None] & (reads < window.size)
        values = elements * for_each_element(scales, elements.shape)
        sums[:, is_inside] += values[:, is_inside] @ weights[:, *taps].T
    return sums + bias


on_scale_places("input_scales_are_not_dilated", Kind.GEOMETRY, _FORWARD, when=_SCALED_INPUT).does(
    "The taps read the scales of neighbouring pixels.", lambda window, tap: tap - window.before
)
on_scale_places("input_scales_are_not_padded", Kind.PADDING, _FORWARD, when=_SCALED_INPUT).does(
    "The elements are padded in advance, and their coordinates serve the scales too.",
    lambda window, tap: tap * window.dilation,
)
