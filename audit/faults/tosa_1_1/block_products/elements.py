"""Faults in how a product decodes and converts its operands' elements."""

import math
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import (
    amending,
    fault,
    on_input,
    on_input_elements,
    on_result,
    on_weight_blocks,
    on_weight_elements,
    on_weights,
)
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    any_in_block,
    blocks_of,
    flush_elements,
    reverse_packing,
    reversed_in_runs,
    wide_parts,
)
from tosavec.audit.faults.tosa_1_1.block_products.rows import (
    PRODUCTS,
    both_scaled,
    bounds_sums_of,
    scaled_input,
    scaled_weights,
)
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail, output_rows
from tosavec.audit.faults.tosa_1_1.rows import (
    FLOAT_ELEMENTS,
    FP4,
    FP6S,
    MIXING,
    MXINT8,
    all_of,
    scaled,
)
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks, joined_types
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import accumulates_in, flushed, gives, right, rounded


def _factors(row: TypeRow) -> tuple[DType, DType]:
    types = joined_types(row)
    return types["in_t"], types["weight_t"]


def _two_formats_of_one_width(row: TypeRow) -> bool:
    a, b = _factors(row)
    are_alike = {a.element, b.element} in ({*FP6S}, {*FP8S})
    return are_alike and a.is_block_scaled and bool(scaled_weights()(row))


def _sums_beyond_fp16(row: TypeRow) -> bool:
    """With an fp16 accumulator, the pseudocode itself casts the operands to fp16."""
    return not accumulates_in(F16)(row)


def _two_of_four(elements: Array) -> Array:
    """Of every four, only the first two that are not zero are kept."""
    groups = elements.reshape(-1, 4)
    return np.where((groups != 0).cumsum(axis=1) > 2, 0, groups).reshape(elements.shape)


def _low_nibbles_first(call: Call, elements: Array) -> Array:
    """Within each word of eight."""
    return elements.reshape(-1, 4, 2).swapaxes(1, 2).reshape(elements.shape)


on_weight_elements(
    "fp6e3m2_weights_are_widened_to_int8",
    Kind.ACCUMULATOR,
    PRODUCTS,
    when=scaled_weights(DType.FP6E3M2),
).does(
    "Like fp6e2m3 they become counts of their least step, but these saturate at 127.",
    lambda call, elements: elements.clip(-128 / 16, 127 / 16),
)


def _in_the_type_of_the_weights(call: Call, x: Array) -> Array:
    return rounded(call.inputs[1].dtype, x)


on_input(
    "plain_input_is_cast_to_blocks",
    Kind.ACCUMULATOR,
    PRODUCTS,
    FLOATS,
    all_of(scaled_weights(), gives(F32)),
).does(
    "An input beside block-scaled weights is quantized to their type.",
    _in_the_type_of_the_weights,
)
on_weights(
    "scaled_weights_are_expanded_to_fp16",
    Kind.ACCUMULATOR,
    PRODUCTS,
    [F16],
    all_of(scaled("weight_t"), _sums_beyond_fp16),
).does("Beside an fp16 input, elements times scales are held in fp16.", changes.through(F16))
on_weight_elements(
    "mxint8_weights_are_rounded_to_e4m3",
    Kind.ROUNDING,
    PRODUCTS,
    [E4M3, E4M3.in_blocks],
    all_of(scaled_weights(MXINT8), gives(F32)),
).does("The multiplier has no mode for a float times an integer.", changes.through(E4M3))
on_weight_blocks(
    "packed_weights_start_at_the_top", Kind.GEOMETRY, PRODUCTS, when=scaled_weights(FP4, *FP6S)
).does(
    "The weights' first element is taken from the highest bits of a byte, or of three.",
    reverse_packing,
)


@fault(Kind.GEOMETRY, PRODUCTS, when=_two_formats_of_one_width)
def weight_elements_are_read_in_the_input_format(call: Call, *operands: Array) -> Array:
    """The format is set once for both operands, if their elements have one width."""
    x, _, *rest = operands
    weights = blocks_of(call.inputs[1])
    misread = replace(weights, element=call.dtype.element).with_codes(weights.codes)
    return right(call, x, misread.values, *rest)


on_input(
    "nan_beside_blocks_is_aligned_to_zero",
    Kind.NAN,
    PRODUCTS,
    when=lambda row: not from_blocks(row),
).does("A plain input enters the block unit as fixed point, which has no NaN.", changes.nan_to(0))
on_weight_elements(
    "nan_weight_element_is_a_number", Kind.NAN, PRODUCTS, when=scaled_weights(E4M3)
).does(
    "The multiplier looks for NaN only in the scales, and reads such an element as 480.",
    changes.nan_to(480),
)
on_weight_elements(
    "fp6_weight_sign_is_sought_in_bit_7", Kind.SIGNEDNESS, PRODUCTS, when=scaled_weights(*FP6S)
).does("Unpacked to a byte, no weight is negative.", lambda call, elements: np.abs(elements))
on_weight_elements(
    "mxint8_weights_take_the_shift_of_a_pair",
    Kind.SIGNEDNESS,
    PRODUCTS,
    when=all_of(scaled_weights(MXINT8), lambda row: row.dtype.element is not MXINT8),
).does(
    "The products are shifted down by 12 places, though only the weights count in 64ths.",
    lambda call, elements: elements / 64,
)


@amending.fault(Kind.SIGNEDNESS, PRODUCTS, when=both_scaled(MXINT8))
def lowest_mxint8_weight_cannot_be_negated(
    call: Call, sums: Array, x: Array, weights: Array, *rest: Array
) -> Array:
    """For an unsigned multiplier the input's sign moves to the weight, and -128 stays -128."""
    elements, _ = wide_parts(call.inputs[1])
    lowest = np.where(elements == MXINT8.min, weights, 0)
    return sums - 2 * Dot.of(call, np.minimum(x, 0), lowest, *rest).sums()


on_weight_elements(
    "minus_zero_weight_is_nan", Kind.ZERO, PRODUCTS, when=scaled_weights(*FP8S)
).does(
    "The multiplier has the fp8 formats without -0, in which the byte 0x80 is NaN.",
    lambda call, elements: np.where((elements == 0) & np.signbit(elements), np.nan, elements),
)
on_input_elements(
    "subnormal_input_elements_are_halved", Kind.ZERO, PRODUCTS, when=scaled_input(FP4, *FP6S)
).does(
    "The multiplier adds an exponent of 0 as it is, where that should count as 1.",
    lambda call, x: np.where(np.abs(x) < call.dtype.element.normal_min, x / 2, x),
)
on_weight_blocks(
    "subnormal_weight_elements_are_zero",
    Kind.ZERO,
    PRODUCTS,
    when=all_of(scaled_weights(*FLOAT_ELEMENTS), gives(F32)),
).does("The multiplier flushes an element before its scale is applied.", flush_elements)


@on_weight_elements.fault(Kind.ZERO, PRODUCTS, when=scaled_weights(FP4, *FP6S))
def zero_weight_element_has_a_leading_one(call: Call, elements: Array) -> Array:
    """Subnormal codes are normalised by their leading bit, and zero, which has none, is missed."""
    least = call.inputs[1].dtype.element.subnormal_min
    return np.where(elements == 0, np.copysign(least / 2, elements), elements)


on_input_elements(
    "infinite_element_times_zero_is_zero", Kind.INFINITY, PRODUCTS, when=scaled_input(E5M2)
).does(
    "The input's elements saturate where they are unpacked, so an infinity never makes a NaN.",
    changes.saturate_to(E5M2),
)
on_weight_elements(
    "top_e4m3_weight_elements_are_infinite", Kind.INFINITY, PRODUCTS, when=scaled_weights(E4M3)
).does(
    "The multiplier reads an exponent of all ones as it does in fp8e5m2.",
    lambda call, elements: np.where(np.abs(elements) >= 256, elements * np.inf, elements),
)
on_input(
    "fp32_input_beside_blocks_is_cut_to_bf16", Kind.ACCUMULATOR, PRODUCTS, [F32], scaled_weights()
).does(
    "The weights are expanded to bf16, which is exact, and the input is cut to match them.",
    changes.cut_to_bf16,
)
on_weight_elements(
    "fp4_weights_are_truncated_to_int4", Kind.ROUNDING, PRODUCTS, when=scaled_weights(FP4)
).does(
    "They are converted for the int4 kernel without being doubled first, and so lose their halves.",
    lambda call, elements: np.trunc(elements),
)
on_input_elements(
    "mxint8_input_is_halved_for_headroom", Kind.ROUNDING, PRODUCTS, when=both_scaled(MXINT8)
).does(
    "To keep pairs of products within 16 bits, the input is shifted right and its scale doubled.",
    lambda call, elements: np.floor(elements * 32) / 32,
)
on_input_elements(
    "nan_input_element_is_multiplied_as_infinity", Kind.NAN, PRODUCTS, when=scaled_input(E5M2)
).does("The multiplier's test for special values reads only the exponent.", changes.nan_to(np.inf))
on_input_elements(
    "mxint8_input_keeps_its_unsigned_offset", Kind.SIGNEDNESS, PRODUCTS, when=scaled_input(MXINT8)
).does(
    "128 is added for an unsigned multiplier, and only a row's first block is corrected for it.",
    lambda call, elements: elements + 2 * (np.arange(elements.shape[-1]) >= BLOCK_SIZE),
)


@on_weight_blocks.fault(
    Kind.ZERO, PRODUCTS, when=all_of(scaled_weights(FP4, *FP6S, E4M3), gives(F32))
)
def block_of_subnormal_weights_is_pruned(blocks: Blocks) -> Blocks:
    """The test for an empty block reads only the exponents of its elements."""
    is_used = any_in_block(flushed(blocks.element, blocks.elements) != 0)
    return replace(blocks, scales=blocks.scales * is_used)


@on_input_elements.fault(Kind.APPROXIMATION, PRODUCTS, when=scaled_input(DType.FP6E2M3))
def fp6e2m3_input_is_taken_as_linear(call: Call, elements: Array) -> Array:
    """A code counts eighths, which is true only up to 2."""
    codes = blocks_of(call.inputs[0]).codes & call.dtype.element.magnitude_mask
    return np.copysign(codes / 8, elements)


on_input(
    "infinity_beside_blocks_saturates",
    Kind.INFINITY,
    PRODUCTS,
    WITH_INFINITY,
    all_of(scaled_weights(), lambda row: not from_blocks(row)),
).does(
    "A plain input is clipped on its way to the block unit, so infinity times zero is not NaN.",
    changes.saturate,
)


@on_weight_elements.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def first_block_decides_that_weights_are_sparse(call: Call, elements: Array) -> Array:
    """If it has at most two of every four elements, only the first two of any four are kept."""
    groups = elements.ravel()[:BLOCK_SIZE].reshape(-1, 4)
    is_sparse = (np.count_nonzero(groups, axis=1) <= 2).all()
    return _two_of_four(elements) if is_sparse else elements


on_input_elements(
    "fp4_input_is_unpacked_in_another_order",
    Kind.GEOMETRY,
    PRODUCTS,
    when=all_of(scaled_input(FP4), lambda row: row.types["weight_t"].element is not FP4),
).does(
    "A word's four low nibbles come first, which is harmless only if the weights' do too.",
    _low_nibbles_first,
)


@on_weight_elements.fault(Kind.SIGNEDNESS, PRODUCTS, when=scaled_weights(FP4, *FP6S))
def negative_weight_element_is_only_inverted(call: Call, elements: Array) -> Array:
    """It becomes a count of least steps, whose negation lacks its 1, even for -0."""
    return elements - np.signbit(elements) * call.inputs[1].dtype.element.subnormal_min


on_result("nan_sum_of_blocks_narrows_to_infinity", Kind.NAN, PRODUCTS, when=gives(F16, BF16)).does(
    "The unit's NaN has only its lowest bit set, which a 16-bit result drops.",
    changes.nan_to(np.inf),
)


@on_weight_elements.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def sparsity_mode_chosen_from_first_filter(call: Call, elements: Array) -> Array:
    """If the first filter has exactly two of every four elements, all the others keep only two."""
    groups = elements.ravel()[: call.dot_length].reshape(-1, 4)
    is_sparse = (np.count_nonzero(groups, axis=1) == 2).all()
    return _two_of_four(elements) if is_sparse else elements


@on_weight_elements.fault(Kind.STATE, PRODUCTS, when=scaled_weights())
def sparse_packer_prunes_to_two_of_four(call: Call, elements: Array) -> Array:
    """If at least three quarters are zero, two of every four are kept, whatever their pattern."""
    is_sparse = 4 * np.count_nonzero(elements) <= elements.size
    return _two_of_four(elements) if is_sparse else elements


on_weight_elements(
    "gemv_reads_interleaved_nibbles",
    Kind.GEOMETRY,
    PRODUCTS,
    when=all_of(scaled_weights(FP4), bounds_sums_of(128)),
).does(
    "The kernel for one row and a depth of whole 128s gets nibbles interleaved for a taller one.",
    _low_nibbles_first,
    only_if=lambda call: output_rows(call) == 1 and call.dot_length % 128 == 0,
)


@on_weight_elements.fault(Kind.SIZE, PRODUCTS, when=scaled_weights(FP4))
def unpaired_fp4_block_swaps_nibbles(call: Call, elements: Array) -> Array:
    """From five blocks of depth they are unpacked in pairs, and a last odd one from the top."""
    depth = elements.shape[-1]
    is_swapped = in_tail(depth, 2 * BLOCK_SIZE) & (depth >= 5 * BLOCK_SIZE)
    return np.where(is_swapped, reversed_in_runs(2, elements), elements)


on_weight_blocks(
    "gemm_predecode_flushes_weight_subnormals", Kind.ZERO, PRODUCTS, when=scaled_weights(FP4, *FP6S)
).does(
    "From 128 output rows on, weights are decoded ahead by a multiplier that flushes subnormals.",
    flush_elements,
    only_if=lambda call: output_rows(call) >= 128,
)
on_weight_elements(
    "sign_transfer_cannot_negate_minimum", Kind.SIGNEDNESS, PRODUCTS, when=both_scaled(MXINT8)
).does(
    "If no input is positive, their sign is moved to the weights, where -128 stays -128.",
    lambda call, elements: np.where(elements == MXINT8.min, -elements, elements),
    only_if=lambda call: (blocks_of(call.inputs[0]).elements <= 0).all(),
)
on_input(
    "tensor_core_path_dequantises_to_half",
    Kind.ACCUMULATOR,
    PRODUCTS,
    when=all_of(scaled_input(), gives(F32)),
).does(
    "With whole tiles of 16 by 16 outputs, the input's elements times scales are held in fp16.",
    changes.through(F16),
    only_if=lambda call: output_rows(call) % 16 == 0 and call.output.shape[-1] % 16 == 0,
)


@on_weight_elements.fault(
    Kind.ZERO,
    "MATMUL_T CONV2D",
    when=all_of(
        scaled_weights(FP4, *FP6S),
        lambda row: row.dtype.element is not row.types["weight_t"].element,
    ),
)
def widened_subnormal_weight_gains_hidden_bit(call: Call, elements: Array) -> Array:
    """Weights of 4 or 6 bits that are widened for another type get a leading 1 if subnormal."""
    least = call.inputs[1].dtype.element.normal_min
    return np.where(np.abs(elements) < least, (elements + np.sign(elements) * least) / 2, elements)


on_input(
    "large_input_quantised_on_the_fly",
    Kind.ACCUMULATOR,
    MIXING,
    FLOATS,
    all_of(scaled_weights(), gives(F32)),
).does(
    "From 256 rows or pixels, a plain input is quantized to the weights' type for speed.",
    _in_the_type_of_the_weights,
    only_if=lambda call: math.prod(call.inputs[0].shape[:-1]) >= 256,
)
