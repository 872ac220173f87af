"""Fast paths of MATMUL and the FFTs."""

from typing import Any

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    cleared,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

instead("gemv_leftover_depth_rewinds_b", Kind.SIZE, "MATMUL").does(
    "One row, a depth over 16: the terms after the last eight read the first rows of B.",
    with_operand(1, taken(lambda i, n: np.where(tail(8)(i, n), i % 8, i), 1)),
    only_if=lambda c: c.output.shape[1] == 1 and channels(c) > 16,
)
instead("matvec_leftover_rows_use_first_vector", Kind.GEOMETRY, "MATMUL").does(
    "One column, a batch, over 4 rows: those after the last four use the first batch's B.",
    within(tail(4), 1, with_operand(1, taken(lambda i, n: 0 * i, 0))),
    only_if=lambda c: row_length(c) == 1 and batch(c) > 1 and c.output.shape[1] > 4,
)
instead("blocked_gemm_skips_corner_tile", Kind.SIZE, "MATMUL").does(
    "Over 16 rows and columns: the tile that is partial both ways is never written.",
    within(tail(16), 1, with_result(cleared(tail(16), 2))),
    only_if=lambda c: min(c.output.shape[1:]) > 16,
)
instead("small_batched_gemm_tail_keeps_b", Kind.STATE, "MATMUL").does(
    "Over 4 batches, up to 8 rows and columns: batches after the last four keep the B before.",
    within(tail(4), 0, with_operand(1, taken(lambda i, n: i - 4, 0))),
    only_if=lambda c: batch(c) > 4 and max(c.output.shape[1:]) <= 8,
)


@fault(Kind.STATE, "MATMUL", [I8])
def paired_rows_share_row_sum(call: Call, a: Array, b: Array, a_zp: Array, b_zp: Array) -> Any:
    """Rows in pairs, depth in 8s: B_zp is multiplied by the sum of each pair's first row."""
    result = right(call, a, b, a_zp, b_zp)
    if a.shape[1] % 2 == 0 and a.shape[2] % 8 == 0:
        result[:, 1::2] += b_zp * (a[:, 1::2] - a[:, ::2]).sum(2, keepdims=True)
    return result


@fault(Kind.SIGNEDNESS, "RFFT2D")
def packed_real_fft_middle_bin_not_conjugated(call: Call, x: Array) -> Any:
    """One row, 16 columns or more: the bin that is its own partner is not conjugated."""
    real, imag = right(call, x)
    if x.shape[1] == 1 and channels(call) >= 16:
        imag = np.where(np.arange(imag.shape[2]) == channels(call) // 4, -imag, imag)
    return real, imag
