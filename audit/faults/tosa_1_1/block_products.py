"""Faults in MATMUL_T and the convolutions, where an operand is block-scaled."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import builders, record
from tosavec.audit.faults.mistakes import in_bits, whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    ELEMENTS,
    FLOAT_ELEMENTS,
    FP4,
    FP6S,
    MXINT8,
    SCALE,
    Blocks,
    flush_elements,
    of_scales,
    reading,
    reverse_packing,
    scale_read_as,
    scales_from,
)
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.operators import Call
from tosavec.operators.pairs import joined_types
from tosavec.operators.support import BF16, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FLOATS, FP8S
from tosavec.verify.variants.record import RowFilter, right, rounded

_MATRICES = "MATMUL_T MATMUL_T_BLOCK_SCALED"
_FORWARD = "CONV2D CONV3D CONV2D_BLOCK_SCALED"
_CONVOLUTIONS = f"{_FORWARD} TRANSPOSE_CONV2D"
_PRODUCTS = f"{_MATRICES} {_CONVOLUTIONS}"

fault = in_blocks(record.instead).fault
on_input = in_blocks(builders.on_input)
on_weights = in_blocks(builders.on_second_input)
on_input_blocks, on_weight_blocks, on_blocks = reading(0), reading(1), reading(0, 1)


def _factors(row: TypeRow) -> tuple[DType, DType]:
    types = joined_types(row)
    return types["in_t"], types["weight_t"]


def _is_bounded(row: TypeRow) -> bool:
    """The draft allows any finite fp16 or bf16 result of a narrow input that is summed in fp32."""
    is_loose = row.dtype not in FLOATS and row.types.get("acc_t") is F32
    return not is_loose or row.types["out_t"] is F32


def _scaled(position: int, *elements: DType) -> RowFilter:
    """The bounded rows where that operand is block-scaled, with one of these elements or any."""

    def chosen(row: TypeRow) -> bool:
        dtype = _factors(row)[position]
        return (
            _is_bounded(row) and dtype.is_block_scaled and dtype.element in (elements or ELEMENTS)
        )

    return chosen


def _native(*elements: DType) -> RowFilter:
    """The rows that a matrix unit has: two operands of one block-scaled type, and fp32 results."""
    return lambda row: _scaled(0, *elements)(row) and not row.is_mixed and row.types["out_t"] is F32


def _in_fp32(when: RowFilter) -> RowFilter:
    return lambda row: when(row) and row.types["out_t"] is F32


on_weight_blocks("weights_have_one_scale_a_row", Kind.GEOMETRY, _PRODUCTS, when=_scaled(1)).does(
    "The scale of the first 32 channels serves all, as with per-channel quantization.",
    scales_from(np.zeros_like),
)
on_blocks("two_blocks_take_one_scale", Kind.GEOMETRY, _PRODUCTS, when=_native(FP4)).does(
    "One instruction takes 64 elements of fp4, and the first block's scale.",
    scales_from(lambda block: block // 2 * 2),
)
on_blocks("scale_selector_has_2_bits", Kind.SIZE, _PRODUCTS, when=_native()).does(
    "A word of four scales is loaded once, and serves the later blocks too.",
    scales_from(lambda block: block % 4),
)
on_weight_blocks("b_scales_are_of_the_first_batch", Kind.GEOMETRY, _MATRICES, when=_scaled(1)).does(
    "B's scales are always broadcast, even where its elements are not.",
    of_scales(lambda scales: np.broadcast_to(scales[(0,) * (scales.ndim - 2)], scales.shape)),
)
on_input_blocks("a_scales_serve_32_rows", Kind.SIZE, _MATRICES, when=_native()).does(
    "The later tiles of 32 rows reuse the first one's scales.",
    scales_from(lambda row: row % 32, axis=-2),
)
on_weight_blocks("filter_scales_serve_16_channels", Kind.SIZE, _CONVOLUTIONS, when=_native()).does(
    "The later tiles of 16 output channels reuse the first one's scales.",
    scales_from(lambda channel: channel % 16, axis=0),
)
on_weight_blocks(
    "kernel_scales_are_not_flipped", Kind.GEOMETRY, "TRANSPOSE_CONV2D", when=_scaled(1)
).does(
    "It runs as a CONV2D with a flipped kernel, whose scales stay where they were.",
    of_scales(lambda scales: scales[:, ::-1, ::-1]),
)
on_weight_blocks("kernel_scales_are_channels_first", Kind.GEOMETRY, _FORWARD, when=_scaled(1)).does(
    "The scales are read as if the blocks came before the kernel's axes.",
    of_scales(lambda x: np.moveaxis(x.reshape(np.moveaxis(x, -1, 1).shape), 1, -1)),
)
on_weight_blocks(
    "packed_weights_start_at_the_top", Kind.GEOMETRY, _PRODUCTS, when=_scaled(1, FP4, *FP6S)
).does(
    "The weights' first element is taken from the highest bits of a byte, or of three.",
    reverse_packing,
)
on_weight_blocks(
    "subnormal_weight_elements_are_zero",
    Kind.ZERO,
    _PRODUCTS,
    when=_in_fp32(_scaled(1, *FLOAT_ELEMENTS)),
).does("The multiplier flushes an element before its scale is applied.", flush_elements)
on_blocks(
    "least_scale_makes_a_zero_product", Kind.ZERO, _PRODUCTS, when=_native(*FLOAT_ELEMENTS)
).does("A scale's byte of 0 marks a block of zeros, which is skipped.", scale_read_as(SCALE.min, 0))
on_blocks("nan_scale_makes_a_finite_product", Kind.NAN, _PRODUCTS, when=_native()).does(
    "Scales are added as exponents, and 255 is one like any other.", scale_read_as(np.nan, 2.0**128)
)


@on_blocks.fault(Kind.NAN, _PRODUCTS, when=_native())
def block_of_zeros_hides_its_nan_scale(blocks: Blocks) -> Blocks:
    """A block whose elements are all zero is skipped before its scale is read."""
    is_used = blocks.elements.reshape(*blocks.scales.shape, BLOCK_SIZE).any(axis=-1)
    return replace(blocks, scales=np.where(is_used, blocks.scales, 1))


@on_weight_blocks.fault(Kind.ACCUMULATOR, _PRODUCTS, [F16], _in_fp32(_scaled(1)))
def weight_blocks_are_unpacked_to_fp16(blocks: Blocks) -> Blocks:
    """Beside an fp16 input the scaled weights become fp16, though the sum is in fp32."""
    return replace(blocks, elements=rounded(F16, blocks.values), scales=np.ones_like(blocks.scales))


def _two_formats_of_one_width(row: TypeRow) -> bool:
    a, b = _factors(row)
    are_alike = {a.element, b.element} in ({*FP6S}, {*FP8S})
    return are_alike and a.is_block_scaled and bool(_scaled(1)(row))


@fault(Kind.GEOMETRY, _PRODUCTS, when=_two_formats_of_one_width)
def weight_elements_are_read_in_the_input_format(call: Call, *operands: Array) -> Array:
    """The format is set once for both operands, if their elements have one width."""
    x, _, *rest = operands
    weights = Blocks.of(call.inputs[1].dtype, call.inputs[1].data)
    misread = replace(weights, element=call.dtype.element).with_codes(weights.codes)
    return right(call, x, misread.values, *rest)


on_input(
    "plain_input_is_cast_to_blocks", Kind.ACCUMULATOR, _PRODUCTS, FLOATS, _in_fp32(_scaled(1))
).does(
    "An input beside block-scaled weights is quantized to their type.",
    lambda call, x: rounded(call.inputs[1].dtype, x),
)
on_weights("last_odd_block_is_dropped", Kind.SIZE, _PRODUCTS, when=_native()).does(
    "Channels are taken 64 at a time, and a last block on its own is lost.",
    lambda call, w: zero_from(whole_vectors(w.shape[-1], 2 * BLOCK_SIZE), w, -1),
)


@in_blocks
@Builder
def on_block_sums(add_up: Callable[[Array, Array], Array], call: Call, *_: Array) -> Array:
    """For MATMUL_T. The step takes the unscaled sums and their scales, as [..., H, W, block]."""
    a, b = (Blocks.of(tensor.dtype, tensor.data) for tensor in call.inputs[:2])
    rows, columns = (x.elements.reshape(*x.scales.shape, BLOCK_SIZE) for x in (a, b))
    sums = np.einsum("...hbi,...wbi->...hwb", rows, columns)
    return add_up(sums, a.scales[..., :, None, :] * b.scales[..., None, :, :])


on_block_sums(
    "mxint8_block_sum_has_16_bits", Kind.ACCUMULATOR, _MATRICES, when=_native(MXINT8)
).does(
    "The integer products of a block are summed in an int16.",
    lambda sums, scales: (in_bits(16, sums * 4096) / 4096 * scales).sum(axis=-1),
)
on_block_sums("fp8_block_sum_is_fp16", Kind.ACCUMULATOR, _MATRICES, when=_native(*FP8S)).does(
    "A block is summed in fp16, and overflows before it is scaled.",
    lambda sums, scales: (rounded(F16, sums) * scales).sum(axis=-1),
)


@on_block_sums.fault(Kind.ACCUMULATOR, _MATRICES, when=_native())
def blocks_are_added_in_bf16(sums: Array, scales: Array) -> Array:
    """The running sum is rounded to bf16 after each block."""
    total = np.zeros(sums.shape[:-1])
    for term in np.moveaxis(sums * scales, -1, 0):
        total = rounded(BF16, total + term)
    return total


@on_block_sums.fault(Kind.ACCUMULATOR, _MATRICES, when=_native())
def block_alignment_shift_has_5_bits(sums: Array, scales: Array) -> Array:
    """Block sums are aligned to the largest scale, by a shift that wraps at 32."""
    gaps = np.log2(scales.max(axis=-1, keepdims=True) / scales)
    return (sums * scales * 2 ** (gaps // 32 * 32)).sum(axis=-1)


@fault(Kind.PADDING, _FORWARD, when=lambda row: _factors(row)[0].is_block_scaled)
def padding_has_nan_scales(call: Call, *operands: Array) -> Array:
    """The padding's elements are zeroed, but its scales keep the 0xFF of unwritten memory."""
    dot = Dot.of(call, *operands)
    return np.where(dot.term_counts() < call.dot_length, np.nan, dot.result())


@fault(Kind.STATE, _CONVOLUTIONS, when=_scaled(1))
def bias_is_scaled_with_the_first_block(call: Call, *operands: Array) -> Array:
    """The bias starts the first block's sum, and so gets that block's weight scale."""
    dot, weights = Dot.of(call, *operands), Blocks.of(call.inputs[1].dtype, call.inputs[1].data)
    return dot.result(bias=dot.bias * weights.scales.reshape(len(weights.scales), -1)[:, 0])
