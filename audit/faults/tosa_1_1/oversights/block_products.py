"""Faults in MATMUL_T and the convolutions, where an operand is block-scaled."""

import math

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_operand
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_products import fault
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.block_products import amending, by_blocks
from tosavec.audit.faults.tosa_1_1.slips.pieces import (
    FP4,
    MIXING_CONVOLUTIONS,
    MXINT8,
    all_of,
    is_bounded,
    on_input_elements,
    on_input_scales,
    on_weight_elements,
    on_weight_scales,
    scaled,
    wide_parts,
)
from tosavec.operators import Call
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import BF16, E4M3, E5M2, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import RowFilter, gives, rounded

_MATRICES = "MATMUL_T MATMUL_T_BLOCK_SCALED"
_CONVOLUTIONS = f"{MIXING_CONVOLUTIONS} CONV2D_BLOCK_SCALED"
_PRODUCTS = f"{_MATRICES} {_CONVOLUTIONS}"
on_bias = in_blocks(on_operand(2))


def _inputs(*elements: DType) -> RowFilter:
    return all_of(scaled("in_t", *elements), is_bounded)


def _weights(*elements: DType) -> RowFilter:
    return all_of(scaled("weight_t", *elements), is_bounded)


def _both(*elements: DType) -> RowFilter:
    return all_of(_inputs(*elements), _weights(*elements))


def _bounds_long_sums(row: TypeRow) -> bool:
    """In bf16, the error allowed for 256 terms is more than their whole sum."""
    return row.types.get("acc_t") is not BF16


by_blocks("sum_of_scale_bytes_wraps", Kind.SIGNEDNESS, _MATRICES, when=_both()).does(
    "The two exponents are added in a byte, so a product that should vanish is huge.",
    lambda a, b, scales: a @ b * 2 ** ((np.log2(scales) + 127) % 256 - 127),
)
by_blocks("fp4_block_is_summed_in_12_bits", Kind.ACCUMULATOR, _MATRICES, when=_both(FP4)).does(
    "The adder counts quarters, and is two bits short for 32 of the largest products.",
    lambda a, b, scales: in_bits(12, a @ b * 4) / 4 * scales,
)
on_weight_elements(
    "fp6e3m2_weights_are_widened_to_int8", Kind.ACCUMULATOR, _PRODUCTS, when=_weights(DType.FP6E3M2)
).does(
    "Like fp6e2m3 they become counts of their least step, but these saturate at 127.",
    lambda call, elements: elements.clip(-128 / 16, 127 / 16),
)
on_weight_elements(
    "mxint8_weights_are_rounded_to_e4m3",
    Kind.ROUNDING,
    _PRODUCTS,
    [E4M3, E4M3.in_blocks],
    all_of(_weights(MXINT8), gives(F32)),
).does("The multiplier has no mode for a float times an integer.", changes.through(E4M3))
on_weight_elements("minus_zero_weight_is_nan", Kind.ZERO, _PRODUCTS, when=_weights(*FP8S)).does(
    "The multiplier has the fp8 formats without -0, in which the byte 0x80 is NaN.",
    lambda call, elements: np.where((elements == 0) & np.signbit(elements), np.nan, elements),
)
on_input_elements(
    "infinite_element_times_zero_is_zero", Kind.INFINITY, _PRODUCTS, when=_inputs(E5M2)
).does(
    "The input's elements saturate where they are unpacked, so an infinity never makes a NaN.",
    changes.saturate_to(E5M2),
)
on_weight_scales(
    "scales_of_fp4_weights_are_held_in_e4m3", Kind.APPROXIMATION, _PRODUCTS, when=_weights(FP4)
).does(
    "They are repacked for a unit whose fp4 blocks have fp8e4m3 scales.",
    lambda call, scales: scales.clip(E4M3.subnormal_min, 256),
)
on_weight_scales("b_scales_are_not_transposed", Kind.GEOMETRY, _MATRICES, when=_weights()).does(
    "They are read as MATMUL would have them, with a row for each block.",
    lambda call, scales: scales.reshape(scales.swapaxes(-1, -2).shape).swapaxes(-1, -2),
)
on_input_scales("line_of_scales_holds_64_pixels", Kind.SIZE, _CONVOLUTIONS, when=_inputs()).does(
    "In a wider input, the column of a scale wraps.", changes.repeat_after(64, -2)
)
on_bias(
    "bias_is_added_for_every_eight_blocks",
    Kind.STATE,
    _CONVOLUTIONS,
    when=all_of(_both(), _bounds_long_sums),
).does(
    "Deep inputs are split into passes of 256 channels, and each pass adds the bias.",
    lambda call, bias: bias * math.ceil(call.inputs[0].shape[-1] / 256),
)


@by_blocks.fault(Kind.ROUNDING, _MATRICES, when=all_of(_both(DType.FP6E3M2, *FP8S), gives(F32)))
def products_of_a_block_are_aligned_in_10_bits(a: Array, b: Array, scales: Array) -> Array:
    """Each is shifted to the exponent of the largest, and what falls off is lost."""
    products = a[..., None] * b[..., None, :, :]
    _, exponents = np.frexp(np.abs(products).max(axis=-2, keepdims=True))
    steps = 2.0 ** (exponents - 10)
    return (np.trunc(products / steps) * steps).sum(axis=-2) * scales


@fault(Kind.ACCUMULATOR, _MATRICES, when=_both())
def block_sum_overflows_between_its_scales(call: Call, a: Array, *_: Array) -> Array:
    """It is multiplied by A's scale in fp32, before B's can bring it back into range."""
    b, b_scales = wide_parts(call["B"])
    rows, columns = (x.reshape(*x.shape[:-1], -1, BLOCK_SIZE) for x in (a, b))
    sums = rounded(F32, np.einsum("...hbi,...wbi->...hwb", rows, columns))
    return (sums * b_scales[..., None, :, :]).sum(axis=-1)


@on_input_scales.fault(Kind.NAN, _MATRICES, when=_inputs())
def nan_scale_spoils_four_rows(call: Call, scales: Array) -> Array:
    """A tile of four rows of A has one flag for a NaN scale."""
    rows = np.arange(scales.shape[-2])
    flags = np.logical_or.reduceat(np.isnan(scales), rows[::4], axis=-2)
    return np.where(flags.take(rows // 4, axis=-2), np.nan, scales)


@amending.fault(Kind.SIGNEDNESS, _PRODUCTS, when=_both(MXINT8))
def lowest_mxint8_weight_cannot_be_negated(
    call: Call, sums: Array, x: Array, weights: Array, *rest: Array
) -> Array:
    """For an unsigned multiplier the input's sign moves to the weight, and -128 stays -128."""
    elements, _ = wide_parts(call.inputs[1])
    lowest = np.where(elements == MXINT8.min, weights, 0)
    return sums - 2 * Dot.of(call, np.minimum(x, 0), lowest, *rest).sums()


@amending.fault(Kind.PADDING, "CONV2D CONV3D CONV2D_BLOCK_SCALED", when=_inputs())
def padding_has_the_elements_of_the_edge(
    call: Call, sums: Array, x: Array, weights: Array, *_: Array
) -> Array:
    """Outside the input the scale is 1, but the elements come from a clamped address."""
    elements, axes = wide_parts(call.inputs[0])[0], windows(call)
    for taps in np.ndindex(call.kernel):
        read, is_outside = elements, np.zeros((), bool)
        for axis, (window, tap) in enumerate(zip(axes, taps, strict=True), 1):
            first = tap * window.dilation - window.before
            places = first + np.arange(window.outputs) * window.stride
            read = read.take(places, axis, mode="clip")
            is_outside = is_outside[..., None] | (places < 0) | (places >= window.size)
        sums[:, is_outside] += read[:, is_outside] @ weights[:, *taps].T
    return sums
