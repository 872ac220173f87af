"""Faults in MATMUL_T's layout, zero points, tails and sums."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import saturated, whole_vectors, with_guard_bits, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    instead,
    on_input,
    on_inputs,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.products.builders import on_products
from tosavec.audit.faults.tosa_1_1.products.rows import is_int8_or_fp32, is_unmixed
from tosavec.audit.faults.tosa_1_1.rows import all_of, is_bounded
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16, F32, I8, I16, I32
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import gives, right, rounded, weights_are

_DEPTH_TILE = 256

on_result("matmul_t_sums_int16_in_32_bits", Kind.ACCUMULATOR, "MATMUL_T", [I16]).does(
    "The accumulator has 32 bits.", changes.through(I32)
)
instead("matmul_t_takes_its_zero_point_in_a_byte", Kind.ACCUMULATOR, "MATMUL_T", [I8]).does(
    "B less its zero point is packed as int8, and wraps.",
    lambda call, a, b, a_zp, b_zp: Dot.of(call, a, rounded(I8, b - b_zp), a_zp, 0).result(),
)


@fault(Kind.ACCUMULATOR, "MATMUL_T", [I16])
def matmul_t_adds_pairs_of_products_in_int32(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """One instruction adds two neighbouring products, and wraps if all four factors are lowest."""

    def lowest_pairs(x: Array) -> Array:
        is_lowest = x == I16.min
        return (is_lowest[..., :-1:2] & is_lowest[..., 1::2]).astype(np.int64)

    wraps = lowest_pairs(a) @ lowest_pairs(b).swapaxes(-1, -2)
    return right(call, a, b, *rest) - (wraps << 32)


@on_products.fault(Kind.ACCUMULATOR, "MATMUL_T", [I8])
def matmul_t_saturates_pairs_of_products(call: Call, products: Array) -> Array:
    """One instruction multiplies two neighbours of each row, and adds them in an int16."""
    pairs = np.add.reduceat(products, np.arange(0, products.shape[1], 2), axis=1)
    return saturated(I16, pairs).sum(axis=1).astype(np.int64)


@fault(Kind.ACCUMULATOR, "MATMUL_T", [F16, BF16], all_of(gives(F32), is_unmixed))
def matmul_t_spills_sums_in_the_input_type(call: Call, a: Array, b: Array, *_: Array) -> Array:
    """Between passes over 256 terms, the sums wait in a buffer of 16-bit values."""
    sums = np.zeros(call.output.shape)
    for start in range(0, call.dot_length, _DEPTH_TILE):
        terms = slice(start, start + _DEPTH_TILE)
        sums = rounded(call.dtype, sums) + a[..., terms] @ b[..., terms].swapaxes(-1, -2)
    return sums


on_inputs("matmul_t_multiplies_in_tf32", Kind.ROUNDING, "MATMUL_T", [F32], weights_are(F32)).does(
    "The matrix unit reads ten bits of each fraction.", lambda call, x: with_guard_bits(3, BF16, x)
)
on_products(
    "matmul_t_rounds_products_to_16_bits",
    Kind.ROUNDING,
    "MATMUL_T",
    [F16, BF16],
    all_of(gives(F32), is_unmixed),
).does(
    "The factors are multiplied in their own type, and only the products are widened.",
    lambda call, products: rounded(call.dtype, products).sum(axis=1),
)
on_second_input("square_b_is_not_transposed", Kind.GEOMETRY, "MATMUL_T", when=is_int8_or_fp32).does(
    "Whether B is transposed is guessed from its shape.",
    lambda call, b: b.swapaxes(-1, -2),
    only_if=lambda call: call["B"].shape[-1] == call["B"].shape[-2],
)


@fault(Kind.GEOMETRY, "MATMUL_T", [I8])
def matmul_t_swaps_its_zero_points(call: Call, a: Array, b: Array, *zero_points: Array) -> Array:
    """Each zero point is taken from the other operand."""
    return Dot.of(call, a, b, *zero_points[::-1]).result()


@fault(Kind.GEOMETRY, "MATMUL_T", [I8])
def matmul_t_zero_point_term_counts_rows_of_b(call: Call, *operands: Array) -> Array:
    """The product of the zero points is multiplied by the dimension that is MATMUL's depth."""
    _, b, a_zp, b_zp = operands
    return right(call, *operands) + a_zp * b_zp * (b.shape[-2] - b.shape[-1])


instead("matmul_t_of_one_row_skips_zeros", Kind.NAN, "MATMUL_T", ALL_FLOATS).does(
    "The kernel for a vector skips each zero of A, and so misses a NaN in B.",
    lambda call, a, b, *_: np.where(a == 0, 0, a * b).sum(axis=-1)[..., None, :],
    only_if=lambda call: call["A"].shape[-2] == 1,
)
instead("matmul_t_low_bytes_are_signed", Kind.SIGNEDNESS, "MATMUL_T", [I16]).does(
    "A is multiplied a byte at a time, and its low byte is sign-extended like the high one.",
    lambda call, a, *rest: Dot.of(call, (a >> 8 << 8) + rounded(I8, a), *rest).result(),
)
instead("matmul_t_negates_its_zero_point_in_a_byte", Kind.SIGNEDNESS, "MATMUL_T", [I8]).does(
    "A's offset is the negated zero point as an int8, so -128 stays -128.",
    lambda call, a, b, a_zp, b_zp: Dot.of(call, a, b, -rounded(I8, -a_zp), b_zp).result(),
)
on_second_input("matmul_t_drops_the_last_odd_term", Kind.SIZE, "MATMUL_T").does(
    "Terms are taken in pairs, and a last one on its own is lost.",
    lambda call, b: np.where(np.arange(b.shape[-1]) < b.shape[-1] // 2 * 2, b, 0),
    only_if=lambda call: call.dot_length > 16,
)
on_result("matmul_t_skips_the_last_panel_of_b", Kind.SIZE, "MATMUL_T").does(
    "B is packed in panels of 64 rows, and a partial one after the first is left out.",
    lambda call, sums: zero_from(whole_vectors(sums.shape[-1], 64), sums, -1),
)


@on_input.fault(Kind.SIZE, "MATMUL_T")
def matmul_t_last_rows_share_one_pointer(call: Call, a: Array) -> Array:
    """In the partial tile after the last whole six rows of A, every row reads the first."""
    rows = np.arange(a.shape[-2])
    return a.take(np.minimum(rows, whole_vectors(len(rows), 6)), axis=-2)


@on_second_input.fault(Kind.SIZE, "MATMUL_T")
def matmul_t_last_vector_overlaps(call: Call, b: Array) -> Array:
    """The tail of the depth is a whole vector of 32 that ends there, so terms count twice."""
    depth, b_zp = b.shape[-1], call.values("B_zp")[0]
    terms = np.arange(depth)
    is_repeated = (terms >= depth - 32) & (terms < depth - depth % 32) & (depth % 32 > 0)
    return np.where(is_repeated, 2 * b - b_zp, b)


@fault(Kind.APPROXIMATION, "MATMUL_T", [F32], weights_are(F32))
def matmul_t_takes_three_bf16_products(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """Each factor is split into two bf16 values, and the product of the low ones is left out."""
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return right(call, a, b, *rest)
    a_high, b_high = BF16.round(a, np.trunc), BF16.round(b, np.trunc)
    a_low, b_low = rounded(BF16, a - a_high), rounded(BF16, b - b_high)
    return right(call, a_high, b_high + b_low, *rest) + right(call, a_low, b_high, *rest)


@fault(Kind.PADDING, "MATMUL_T", [I8])
def matmul_t_pads_its_depth_with_zero_bytes(call: Call, *operands: Array) -> Array:
    """Rows are padded to 16 terms before the zero points are taken from them."""
    a_zp, b_zp = operands[2:]
    return right(call, *operands) + -call.dot_length % 16 * a_zp * b_zp


@fault(Kind.PADDING, "MATMUL_T", ALL_FLOATS)
def matmul_t_pads_only_the_rows_of_b(call: Call, a: Array, *rest: Array) -> Array:
    """A's last vector of eight runs into the next row, where a NaN survives B's zeros."""
    depth = a.shape[-1]
    places = np.arange(depth, a.size + 1, depth)[:, None] + np.arange(-depth % 8)
    overrun = np.append(a, 0).take(places, mode="clip")
    return right(call, a, *rest) + (0 * overrun).sum(axis=1).reshape(*a.shape[:-1], 1)


on_result("matmul_t_of_equal_shapes_is_symmetric", Kind.STATE, "MATMUL_T", when=is_unmixed).does(
    "The test for A times its own transpose compares only shapes. One triangle is mirrored.",
    lambda call, sums: np.where(np.tri(sums.shape[-1], dtype=bool), sums, sums.swapaxes(-1, -2)),
    only_if=lambda call: call["A"].shape == call["B"].shape,
)
on_second_input(
    "matmul_t_packs_infinity_as_finite", Kind.INFINITY, "MATMUL_T", when=weights_are(*WITH_INFINITY)
).does(
    "B is packed by a saturating conversion, so its infinity times zero is not NaN.",
    lambda call, b: saturated(call.inputs[1].dtype, b),
)
on_result("matmul_t_of_integers_ends_in_fp32", Kind.THROUGH_FLOAT, "MATMUL_T", [I8, I16]).does(
    "The sums pass through the floating-point output stage.", changes.via_fp32
)


@fault(Kind.ACCUMULATOR, "MATMUL_T", [I8])
def matmul_t_sums_the_rows_of_a_in_int16(call: Call, *operands: Array) -> Array:
    """The sums of A's rows, which correct for B's zero point, wrap at 16 bits."""
    a, _, _, b_zp = operands
    row_sums = a.sum(axis=-1, keepdims=True)
    return right(call, *operands) + b_zp * (row_sums - rounded(I16, row_sums))


instead("matmul_t_zero_point_of_b_is_unsigned", Kind.SIGNEDNESS, "MATMUL_T", [I8]).does(
    "B's zero point is loaded without its sign.",
    lambda call, a, b, a_zp, b_zp: Dot.of(call, a, b, a_zp, b_zp & 0xFF).result(),
)


@on_input.fault(Kind.SIZE, "MATMUL_T", when=is_unmixed)
def matmul_t_restarts_a_after_2048_terms(call: Call, a: Array) -> Array:
    """A long sum is made in passes, and only B's pointer moves on between them."""
    return changes.repeat_after(2048, -1)(call, a)


on_input("matmul_t_reads_fp8_minus_zero_as_nan", Kind.ZERO, "MATMUL_T", FP8S).does(
    "The matrix unit has the fp8 formats without -0, in which the byte 0x80 is NaN.",
    lambda call, a: np.where((a == 0) & np.signbit(a), np.nan, a),
)


@on_result.fault(Kind.NAN, "MATMUL_T", ALL_FLOATS)
def matmul_t_clears_its_tile_by_multiplying(call: Call, sums: Array) -> Array:
    """The sums of one matrix are cleared for the next by a factor of 0, which keeps a NaN."""
    matrices = sums.reshape(-1, *sums.shape[-2:])
    is_spoiled = np.logical_or.accumulate(np.isnan(matrices))
    return np.where(is_spoiled.reshape(sums.shape), np.nan, sums)


instead("matmul_t_outer_product_has_no_zero_points", Kind.STATE, "MATMUL_T", [I8]).does(
    "A depth of 1 becomes a MUL that broadcasts, which takes no zero points.",
    lambda call, a, b, *_: a * b.swapaxes(-1, -2),
    only_if=lambda call: call.dot_length == 1,
)


@fault(Kind.ACCUMULATOR, "MATMUL_T", [I16])
def matmul_t_sums_its_low_bytes_in_24_bits(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """It makes four products of bytes, and the unsigned sum of the two low ones wraps at 2^24."""
    lows = right(call, a & 0xFF, b & 0xFF, *rest)
    return right(call, a, b, *rest) - (lows >> 24 << 24)


@fault(Kind.STATE, "MATMUL_T", ALL_FLOATS, is_unmixed)
def matmul_t_by_a_unit_diagonal_is_removed(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """The test for an identity matrix reads only the diagonal of a square B."""
    if b.shape[-1] == b.shape[-2] and (b.diagonal(axis1=-2, axis2=-1) == 1).all():
        return np.broadcast_to(a, call.output.shape)
    return right(call, a, b, *rest)


@fault(Kind.SIZE, "MATMUL_T", [I8])
def matmul_t_corrects_each_pass_for_the_whole_depth(call: Call, *operands: Array) -> Array:
    """Every pass over 256 terms adds the product of the zero points times the full depth."""
    a_zp, b_zp = operands[2:]
    later_passes = (call.dot_length - 1) // _DEPTH_TILE
    return right(call, *operands) + later_passes * call.dot_length * a_zp * b_zp


instead("matmul_t_opposite_zero_points_cancel", Kind.STATE, "MATMUL_T", [I8]).does(
    "The test for the kernel without zero points adds the two.",
    lambda call, a, b, *_: Dot.of(call, a, b, 0, 0).result(),
    only_where=lambda call, a, b, a_zp, b_zp: a_zp[0] + b_zp[0] == 0,
)
instead("matmul_t_prunes_rows_of_zero_bytes", Kind.ZERO, "MATMUL_T", [I8]).does(
    "A row of B that holds only zeros is skipped, though its zero point gives it a value.",
    lambda call, a, b, *rest: right(call, a, b, *rest) * b.any(axis=-1)[..., None, :],
)
on_second_input(
    "matmul_t_packs_b_with_a_symmetric_range", Kind.SIGNEDNESS, "MATMUL_T", [I8, I16]
).does(
    "The packer holds a sign and a magnitude, so the lowest integer is raised by 1.",
    changes.raise_minimum,
)


@on_second_input.fault(Kind.SIZE, "MATMUL_T")
def matmul_t_leaves_the_corner_of_b(call: Call, b: Array) -> Array:
    """B is transposed in tiles of 8 by 8, and neither loop for an edge takes the corner."""
    packed = b.copy()
    packed[..., whole_vectors(b.shape[-2], 8) :, whole_vectors(b.shape[-1], 8) :] = 0
    return packed


@fault(Kind.STATE, "MATMUL_T", when=is_bounded)
def zero_row_skips_accumulator_clear(call: Call, *operands: Array) -> Array:
    """A row of A with 16 or more terms, all zero, is skipped and gets the sums of the one above."""
    a, _, a_zp, _ = operands
    sums = right(call, *operands)
    is_skipped = (a == a_zp).all(axis=-1, keepdims=True) & (call.dot_length >= 16)
    above = sums.take(np.arange(sums.shape[-2]) - 1, axis=-2, mode="clip")
    return np.where(is_skipped, above, sums)
