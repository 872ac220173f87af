"""Fast paths of MATMUL and the FFTs."""

from typing import Any

import numpy as np

from benchmarks.fast_paths.paths import (
    channels,
    cleared,
    has_wide_sums,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F32, I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right

instead("pipelined_gemm_epilogue_has_stale_a", Kind.STATE, "MATMUL").does(
    "Rows in 4s, columns in 8s: the last term of an odd depth uses the A of the term before.",
    with_operand(0, taken(lambda i, n: i - tail(2)(i, n), 2)),
    only_if=lambda c: c.output.shape[1] % 4 == 0 and row_length(c) % 8 == 0,
)
instead("biased_dot_tail_not_compensated", Kind.SIGNEDNESS, "MATMUL", [I8]).does(
    "Depth in 4s, over 16 columns: A gains 128, which the columns after the last 16 keep.",
    within(tail(16), 2, with_operand(0, lambda a: a + 128)),
    only_if=lambda c: channels(c) % 4 == 0 and row_length(c) > 16,
)
instead("split_depth_loses_remainder", Kind.SIZE, "MATMUL", when=has_wide_sums).does(
    "A depth over 128, up to 8 rows: four workers each take a quarter of it, rounded down.",
    with_operand(1, cleared(tail(4), 1)),
    only_if=lambda c: channels(c) > 128 and c.output.shape[1] <= 8,
)
instead("shallow_gemm_takes_rows_as_padded", Kind.GEOMETRY, "MATMUL").does(
    "A depth of 3, columns in 8s: the rows of A are read four apart.",
    with_operand(0, lambda a: np.resize(a, (*a.shape[:2], 4))[..., :3]),
    only_if=lambda c: channels(c) == 3 and row_length(c) % 8 == 0,
)
instead("matrix_unit_stages_result_as_bf16", Kind.ACCUMULATOR, "MATMUL", FLOATS, gives(F32)).does(
    "Rows in 8s, depth in 16s: the result passes through a bf16 buffer.",
    with_result(BF16.held),
    only_if=lambda c: c.output.shape[1] % 8 == 0 and channels(c) % 16 == 0,
)


@fault(Kind.GEOMETRY, "FFT2D")
def inverse_codelet_of_8_has_forward_twiddle(call: Call, real: Array, imag: Array) -> Any:
    """Inverse, 8 columns: the quarter turn goes forward, which exchanges bins 2 and 6."""
    results = right(call, real, imag)
    if call.attributes.inverse and channels(call) == 8:
        return tuple(part[..., [0, 1, 6, 3, 4, 5, 2, 7]] for part in results)
    return results
