"""Faults on the paths that plain products take for special shapes or values."""

import numpy as np

from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_result
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.products.rows import MATRICES
from tosavec.audit.faults.tosa_1_1.rows import all_of, is_bounded, is_new
from tosavec.operators import Call
from tosavec.operators.support import BF16, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import accumulates_in, right


@on_result.fault(Kind.SIZE, MATRICES, when=is_new)
def grouped_tile_order_assumes_full_group(call: Call, sums: Array) -> Array:
    """Tiles of 32 are ordered in groups of four rows. A last, short group leaves some unvisited."""
    rows, columns = (np.arange(size) // 32 for size in sums.shape[-2:])
    tile_rows = int(rows[-1]) + 1
    launched = tile_rows % 4 * (columns[-1] + 1)
    is_missed = in_tail(tile_rows, 4)[rows, None] & (4 * columns + rows[:, None] % 4 >= launched)
    return np.where(is_missed, 0, sums)


instead("zero_matrix_folds_the_product", Kind.NAN, MATRICES, ALL_FLOATS, is_new).does(
    "A B of zeros folds the product to zeros, though A may have NaNs or infinities.",
    lambda call, *_: np.zeros(call.output.shape),
    only_where=lambda call, a, b, *_: not b.any(),
)


def _bounds_nine_taps_of_16(row: TypeRow) -> bool:
    """The error allowed for a bf16 sum of 144 terms is as large as the sum."""
    return is_bounded(row) and not accumulates_in(BF16)(row)


@fault(Kind.GEOMETRY, "CONV2D", when=all_of(is_new, _bounds_nine_taps_of_16))
def winograd_choice_ignores_dilation(call: Call, x: Array, *rest: Array) -> Array:
    """A kernel of 3 by 3 at stride 1 takes Winograd from 16 channels on, whatever its dilation."""
    if call.kernel != (3, 3) or max(call.attributes.stride) > 1 or x.shape[-1] < 16:
        return right(call, x, *rest)
    _, height, width, _ = call.output.shape
    return right(call.with_attributes(dilation=(1, 1)), x, *rest)[:, :height, :width]
