"""Faults in how a block's products are summed, and the blocks added up, mostly in MATMUL_T."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.mistakes import in_bits, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_builders import amending, fault, on_input_scales
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    blocks_of,
    scales_from,
    wide_parts,
)
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    MATRICES,
    both_scaled,
    native,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, MIXING, MXINT8, SCALE, all_of, scaled
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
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
by_blocks("product_of_scales_is_an_fp32", Kind.ACCUMULATOR, MATRICES, when=both_scaled()).does(
    "The two scales are multiplied first, and may leave the range though the block's share fits.",
    lambda a, b, scales: a @ b * rounded(F32, scales),
)
by_blocks("fp4_products_are_signed_bytes", Kind.ACCUMULATOR, MATRICES, when=both_scaled(FP4)).does(
    "The table of products counts quarters in an int8, which 6 times 6 overflows.",
    lambda a, b, scales: in_bits(8, _products(a, b) * 4).sum(axis=-2) / 4 * scales,
)


@by_blocks.fault(Kind.SIGNEDNESS, MATRICES, when=both_scaled(MXINT8))
def pair_of_lowest_mxint8_products_wraps(a: Array, b: Array, scales: Array) -> Array:
    """Two neighbouring products are added in an int16, which wraps if all four are -128."""
    products = _products(a, b) * 64**2
    pairs = in_bits(16, products[..., ::2, :] + products[..., 1::2, :])
    return pairs.sum(axis=-2) / 64**2 * scales


@fault(Kind.STATE, MATRICES, when=both_scaled())
def one_unit_scale_skips_both(call: Call, *_: Array) -> Array:
    """The short cut for blocks that need no scaling is taken if either scale is 1."""
    (a, a_scales), (b, b_scales) = wide_parts(call["A"]), wide_parts(call["B"])
    rows, columns = a_scales[..., :, None, :], b_scales[..., None, :, :]
    scales = np.where((rows == 1) | (columns == 1), 1, rows * columns)
    return (_block_sums(a, b) * scales).sum(axis=-1)


@on_block_sums.fault(Kind.STATE, MATRICES, when=both_scaled())
def running_sum_is_not_realigned(sums: Array, scales: Array) -> Array:
    """Blocks are added under the largest scale so far, and the sum is not shifted as that rises."""
    largest = np.maximum.accumulate(scales, axis=-1)
    return (sums * scales / largest).sum(axis=-1) * largest[..., -1]


@on_block_sums.fault(Kind.INFINITY, MATRICES, when=both_scaled(E5M2))
def infinite_block_ends_the_sum(sums: Array, scales: Array) -> Array:
    """An infinite sum is taken to be final, though a later block may make it NaN."""
    totals = (sums * scales).cumsum(axis=-1)
    is_infinite = np.isinf(totals)
    last = np.where(is_infinite.any(axis=-1), is_infinite.argmax(axis=-1), -1)
    return np.take_along_axis(totals, last[..., None], -1)[..., 0]


on_input_scales(
    "vector_of_blocks_has_a_lane_for_each",
    Kind.SIZE,
    MATRICES,
    when=all_of(scaled_input(), gives(F32)),
).does(
    "In the kernel for one row of A, each of 16 lanes takes a block, and none takes a second.",
    lambda call, scales: zero_from(16, scales, -1),
    only_if=lambda call: call.output.shape[-2] == 1,
)


@fault(Kind.NAN, MATRICES, when=both_scaled())
def scale_bytes_are_ored_to_find_a_nan(call: Call, *operands: Array) -> Array:
    """One comparison with 255 tests both scales, and so 127 with 128 counts as NaN."""
    a, b = (SCALE.store(blocks_of(tensor).scales).view(np.uint8) for tensor in call.inputs[:2])
    is_flagged = (a[..., :, None, :] | b[..., None, :, :] == 0xFF).any(axis=-1)
    return np.where(is_flagged, np.nan, right(call, *operands))


@on_block_sums.fault(Kind.ZERO, MATRICES, when=both_scaled())
def empty_block_takes_part_in_the_alignment(sums: Array, scales: Array) -> Array:
    """A sum of zero still offers its scale, and blocks 40 places below that are shifted out."""
    largest = np.where(sums == 0, scales, 0).max(axis=-1, keepdims=True)
    return np.where(scales * 2.0**40 < largest, 0, sums * scales).sum(axis=-1)


@fault(Kind.STATE, MATRICES, when=both_scaled())
def blocks_are_paired_by_the_scales_of_a(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """If each pair of A's blocks has one scale, it runs with blocks of 64 for B too."""
    _, a_scales = wide_parts(call["A"])
    if np.array_equal(a_scales[..., ::2], a_scales[..., 1::2]):
        b = scales_from(lambda block: block // 2 * 2)(blocks_of(call["B"])).values
    return right(call, a, b, *rest)


@by_blocks.fault(Kind.INFINITY, MATRICES, when=all_of(scaled_input(), scaled_weights(E5M2)))
def infinite_weight_ignores_the_sign_of_the_input(a: Array, b: Array, scales: Array) -> Array:
    """The multiplier passes an infinite element on as it is, so opposite ones make no NaN."""
    products = np.where(np.isinf(b)[..., None, :, :], _products(np.abs(a), b), _products(a, b))
    return products.sum(axis=-2) * scales


@fault(Kind.ACCUMULATOR, "MATMUL_T", [F16], scaled_weights())
def scale_of_b_is_applied_to_an_fp16_a(call: Call, a: Array, *_: Array) -> Array:
    """The scale is added to the exponents of the plain operand, which then leave their range."""
    b, scales = wide_parts(call["B"])
    sums = np.zeros(call.output.shape)
    for block in range(scales.shape[-1]):
        lanes = slice(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE)
        shifted = rounded(F16, a[..., :, None, lanes] * scales[..., None, :, block, None])
        sums += (shifted * b[..., None, :, lanes]).sum(axis=-1)
    return sums


@amending.fault(Kind.ACCUMULATOR, f"{MIXING} MATMUL_T_BLOCK_SCALED", when=both_scaled(MXINT8))
def mxint8_adder_tree_has_twenty_bits(call: Call, sums: Array, *operands: Array) -> Array:
    """A block's sum wraps only where the elements of both operands are -128 throughout."""

    def lowest_blocks(blocks: Blocks) -> Array:
        has_others = any_in_block(blocks.elements != MXINT8.min)
        return np.where(has_others.repeat(BLOCK_SIZE, axis=-1), 0, blocks.values)

    x, weights = (lowest_blocks(blocks_of(tensor)) for tensor in call.inputs[:2])
    return sums - 2 * Dot.of(call, x, weights, *operands[2:]).sums()
