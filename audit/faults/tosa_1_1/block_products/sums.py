"""Faults in how MATMUL_T sums a block's products, and adds up the blocks."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_input_scales
from tosavec.audit.faults.tosa_1_1.block_mistakes import blocks_of, wide_parts
from tosavec.audit.faults.tosa_1_1.block_products.rows import MATRICES, both_scaled, native
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, MXINT8, all_of, scaled
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import gives, right, rounded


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


def _products(a: Array, b: Array) -> Array:
    """[..., H, 32, W]"""
    return a[..., None] * b[..., None, :, :]


def _may_overflow_fp16(row: TypeRow) -> bool:
    largest = row.dtype.element.max * row.types["weight_t"].element.max
    return BLOCK_SIZE * largest > F16.max


def _block_sums(a: Array, b: Array) -> Array:
    """Of A's rows times B's, as [..., H, W, block]."""
    rows, columns = (x.reshape(*x.shape[:-1], -1, BLOCK_SIZE) for x in (a, b))
    return np.einsum("...hbi,...wbi->...hwb", rows, columns)


@in_blocks
@Builder
def on_block_sums(add_up: Callable[[Array, Array], Array], call: Call, *_: Array) -> Array:
    """For MATMUL_T. The step takes the unscaled sums and their scales, as [..., H, W, block]."""
    a, b = (blocks_of(tensor) for tensor in call.inputs[:2])
    sums = _block_sums(a.elements, b.elements)
    return add_up(sums, a.scales[..., :, None, :] * b.scales[..., None, :, :])


by_blocks("fp4_block_is_summed_in_12_bits", Kind.ACCUMULATOR, MATRICES, when=both_scaled(FP4)).does(
    "The adder counts quarters, and is two bits short for 32 of the largest products.",
    lambda a, b, scales: in_bits(12, a @ b * 4) / 4 * scales,
)
by_blocks(
    "fp6_products_are_looked_up_as_e4m3",
    Kind.ACCUMULATOR,
    MATRICES,
    when=all_of(scaled("in_t", *FP6S), scaled("weight_t", FP4), gives(F32)),
).does(
    "The table of products holds bytes, which are exact only for two fp4 operands.",
    lambda a, b, scales: rounded(E4M3, _products(a, b)).sum(axis=-2) * scales,
)
by_blocks(
    "mxint8_block_is_summed_in_int16", Kind.ACCUMULATOR, MATRICES, when=both_scaled(MXINT8)
).does(
    "The sum of 32 integer products wraps at 16 bits.",
    lambda a, b, scales: in_bits(16, a @ b * 64**2) / 64**2 * scales,
)
by_blocks("sum_of_scale_exponents_has_6_bits", Kind.ACCUMULATOR, MATRICES, when=both_scaled()).does(
    "The shift of a block's sum saturates at -32 and 31.",
    lambda a, b, scales: a @ b * scales.clip(2.0**-32, 2.0**31),
)
by_blocks(
    "unscaled_block_sum_is_fp16",
    Kind.ACCUMULATOR,
    MATRICES,
    when=all_of(both_scaled(), _may_overflow_fp16),
).does(
    "A block's sum overflows before its scales can bring it down.",
    lambda a, b, scales: rounded(F16, a @ b) * scales,
)


@on_block_sums.fault(Kind.ACCUMULATOR, MATRICES, when=native())
def block_alignment_shift_has_5_bits(sums: Array, scales: Array) -> Array:
    """Block sums are aligned to the largest scale, by a shift that wraps at 32."""
    gaps = np.log2(scales.max(axis=-1, keepdims=True) / scales)
    return (sums * scales * 2 ** (gaps // 32 * 32)).sum(axis=-1)


@fault(Kind.ACCUMULATOR, MATRICES, when=both_scaled())
def block_sum_overflows_between_its_scales(call: Call, a: Array, *_: Array) -> Array:
    """It is multiplied by A's scale in fp32, before B's can bring it back into range."""
    b, b_scales = wide_parts(call["B"])
    sums = rounded(F32, _block_sums(a, b))
    return (sums * b_scales[..., None, :, :]).sum(axis=-1)


@on_block_sums.fault(Kind.ACCUMULATOR, MATRICES, when=native())
def blocks_are_added_in_bf16(sums: Array, scales: Array) -> Array:
    """The running sum is rounded to bf16 after each block."""
    total = np.zeros(sums.shape[:-1])
    for term in np.moveaxis(sums * scales, -1, 0):
        total = rounded(BF16, total + term)
    return total


by_blocks("block_sums_are_added_in_fixed_point", Kind.ROUNDING, MATRICES, when=both_scaled()).does(
    "The wide accumulator has 24 places, and a scaled sum is rounded to those.",
    lambda a, b, scales: np.rint(a @ b * scales * 2**24) / 2**24,
)
by_blocks(
    "fp6_block_sum_keeps_the_places_of_fp4",
    Kind.ROUNDING,
    MATRICES,
    when=all_of(scaled("in_t", *FP6S), scaled("weight_t", FP4, *FP6S)),
).does(
    "A block's sum is rounded to quarters, which are exact only for two fp4 operands.",
    lambda a, b, scales: np.rint(a @ b * 4) / 4 * scales,
)
by_blocks(
    "mxint8_products_keep_six_places", Kind.ROUNDING, MATRICES, when=both_scaled(MXINT8)
).does(
    "A fixed-point multiplication rounds each product to the operands' 64ths.",
    lambda a, b, scales: np.floor(_products(a, b) * 64 + 0.5).sum(axis=-2) / 64 * scales,
)


@by_blocks.fault(
    Kind.ROUNDING, MATRICES, when=all_of(both_scaled(DType.FP6E3M2, *FP8S), gives(F32))
)
def products_of_a_block_are_aligned_in_10_bits(a: Array, b: Array, scales: Array) -> Array:
    """Each is shifted to the exponent of the largest, and what falls off is lost."""
    products = _products(a, b)
    _, exponents = np.frexp(np.abs(products).max(axis=-2, keepdims=True))
    steps = 2.0 ** (exponents - 10)
    return (np.trunc(products / steps) * steps).sum(axis=-2) * scales


by_blocks("block_of_zeros_hides_a_nan", Kind.NAN, MATRICES, when=both_scaled()).does(
    "A block of A whose elements are all zero is skipped, whatever B and the scales hold.",
    lambda a, b, scales: np.where(a.any(axis=-1, keepdims=True), a @ b * scales, 0),
)
by_blocks("fp4_product_signs_are_ored", Kind.SIGNEDNESS, MATRICES, when=both_scaled(FP4)).does(
    "The product of two negative elements is negative.",
    lambda a, b, scales: (a @ b - 2 * np.minimum(a, 0) @ np.minimum(b, 0)) * scales,
)
by_blocks("sum_of_scale_bytes_wraps", Kind.SIGNEDNESS, MATRICES, when=both_scaled()).does(
    "The two exponents are added in a byte, so a product that should vanish is huge.",
    lambda a, b, scales: a @ b * 2 ** ((np.log2(scales) + 127) % 256 - 127),
)
on_input_scales(
    "far_smaller_blocks_are_dropped", Kind.APPROXIMATION, MATRICES, when=both_scaled()
).does(
    "A row of A is aligned to its largest scale, by a shifter that reaches 16 places.",
    lambda call, scales: np.where(scales * 2**16 < scales.max(axis=-1, keepdims=True), 0, scales),
)


@fault(Kind.PADDING, MATRICES, when=both_scaled())
def odd_block_is_paired_with_the_next_row(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """The last load of 64 is not masked, so both operands bring the next row's first block."""
    if a.shape[-1] % (2 * BLOCK_SIZE) == 0:
        return right(call, a, b, *rest)

    def overrun(x: Array) -> Array:
        firsts = x.reshape(-1, x.shape[-1])[:, :BLOCK_SIZE]
        return np.pad(firsts[1:], [(0, 1), (0, 0)]).reshape(*x.shape[:-1], BLOCK_SIZE)

    return right(call, a, b, *rest) + overrun(a) @ overrun(b).swapaxes(-1, -2)


on_block_sums("scales_multiply_the_running_sum", Kind.STATE, MATRICES, when=both_scaled()).does(
    "Each block is added before the scaling, which so applies to the earlier blocks again.",
    lambda sums, scales: (sums[..., ::-1] * scales[..., ::-1].cumprod(axis=-1)).sum(axis=-1),
)


@by_blocks.fault(Kind.ACCUMULATOR, MATRICES, when=both_scaled(E4M3))
def e4m3_block_is_summed_in_40_bits(a: Array, b: Array, scales: Array) -> Array:
    """The exact adder counts steps of 2^-18, and is two bits short for the largest sums."""
    return in_bits(40, a @ b * 2**18) / 2**18 * scales


by_blocks(
    "odd_sum_of_scale_exponents_rounds_down", Kind.ROUNDING, MATRICES, when=both_scaled()
).does(
    "To stay in range the scale is applied in two equal halves, and an odd exponent loses 1.",
    lambda a, b, scales: a @ b * 4 ** np.floor(np.log2(scales) / 2),
)
