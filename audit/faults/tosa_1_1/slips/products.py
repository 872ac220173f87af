"""Faults in MATMUL_T, in MATMUL of any rank, and in the convolutions of mixed types."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_operand
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    instead,
    is_new,
    on_input,
    on_inputs,
    on_result,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import MIXING_CONVOLUTIONS, all_of, is_bounded
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, I8, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS, CONVOLUTIONS, FP8S
from tosavec.verify.variants.record import gives, right, rounded, weights_are

_MATRICES = "MATMUL MATMUL_T"
_DEPTH_TILE = 256
on_bias = in_draft(on_operand(2))


def _is_unmixed(row: TypeRow) -> bool:
    return not row.is_mixed


on_result("matrix_product_loops_over_three_outer_axes", Kind.GEOMETRY, _MATRICES).does(
    "At rank 6, the outermost index never advances in the operands.",
    lambda call, sums: np.broadcast_to(sums[:1], sums.shape),
    only_if=lambda call: call.output.rank == 6,
)
on_result("matmul_t_of_equal_shapes_is_symmetric", Kind.STATE, "MATMUL_T", when=_is_unmixed).does(
    "The test for A times its own transpose compares only shapes. One triangle is mirrored.",
    lambda call, sums: np.where(np.tri(sums.shape[-1], dtype=bool), sums, sums.swapaxes(-1, -2)),
    only_if=lambda call: call["A"].shape == call["B"].shape,
)
on_result("matmul_t_skips_the_last_panel_of_b", Kind.SIZE, "MATMUL_T").does(
    "B is packed in panels of 64 rows, and a partial one after the first is left out.",
    lambda call, sums: zero_from(whole_vectors(sums.shape[-1], 64), sums, -1),
)
instead("matmul_t_of_one_row_skips_zeros", Kind.NAN, "MATMUL_T", ALL_FLOATS).does(
    "The kernel for a vector skips each zero of A, and so misses a NaN in B.",
    lambda call, a, b, *_: np.where(a == 0, 0, a * b).sum(axis=-1)[..., None, :],
    only_if=lambda call: call["A"].shape[-2] == 1,
)
on_inputs(
    "mixed_fp8_meets_in_e5m2",
    Kind.ROUNDING,
    _MATRICES,
    FP8S,
    all_of(weights_are(*FP8S), lambda row: row.is_mixed),
).does("The fp8e4m3 operand is rounded to the format with more range.", changes.through(E5M2))


@fault(Kind.GEOMETRY, "MATMUL_T", [I8])
def matmul_t_zero_point_term_counts_rows_of_b(call: Call, *operands: Array) -> Array:
    """The product of the zero points is multiplied by the dimension that is MATMUL's depth."""
    _, b, a_zp, b_zp = operands
    return right(call, *operands) + a_zp * b_zp * (b.shape[-2] - b.shape[-1])


@fault(Kind.ACCUMULATOR, "MATMUL_T", [F16, BF16], all_of(gives(F32), _is_unmixed))
def matmul_t_spills_sums_in_the_input_type(call: Call, a: Array, b: Array, *_: Array) -> Array:
    """Between passes over 256 terms, the sums wait in a buffer of 16-bit values."""
    sums = np.zeros(call.output.shape)
    for start in range(0, call.dot_length, _DEPTH_TILE):
        terms = slice(start, start + _DEPTH_TILE)
        sums = rounded(call.dtype, sums) + a[..., terms] @ b[..., terms].swapaxes(-1, -2)
    return sums


on_bias(
    "bf16_bias_of_fp8_is_held_as_fp16",
    Kind.ACCUMULATOR,
    MIXING_CONVOLUTIONS,
    FP8S,
    all_of(gives(BF16), is_bounded),
).does("The bias buffer is that of TOSA 1.0, where fp8 gives fp16.", changes.through(F16))
on_input(
    "e5m2_input_is_flushed_as_fp16",
    Kind.ZERO,
    MIXING_CONVOLUTIONS,
    [E5M2],
    all_of(weights_are(F16), is_bounded),
).does("Beside fp16 weights it is widened to fp16, whose subnormals are flushed.", changes.flush)
on_input(
    "e4m3_input_is_widened_by_its_fields",
    Kind.NAN,
    CONVOLUTIONS,
    [E4M3],
    all_of(is_new, gives(F32)),
).does(
    "On the way to fp32 the exponent is only biased anew, so NaN becomes 480.", changes.nan_to(480)
)
