"""The operators and type rows of the products of blocks."""

from tosavec.audit.faults.tosa_1_1.rows import all_of, is_bounded, scaled
from tosavec.operators.support import F32, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.verify.variants.record import RowFilter

MATRICES = "MATMUL_T MATMUL_T_BLOCK_SCALED"
CONV2DS = "CONV2D CONV2D_BLOCK_SCALED"
FORWARD = "CONV2D CONV3D CONV2D_BLOCK_SCALED"
ALL_CONVOLUTIONS = f"{FORWARD} TRANSPOSE_CONV2D"
PRODUCTS = f"{MATRICES} {ALL_CONVOLUTIONS}"


def scaled_input(*elements: DType) -> RowFilter:
    """The bounded rows where the input is block-scaled, with one of these elements or any."""
    return all_of(scaled("in_t", *elements), is_bounded)


def scaled_weights(*elements: DType) -> RowFilter:
    return all_of(scaled("weight_t", *elements), is_bounded)


def both_scaled(*elements: DType) -> RowFilter:
    return all_of(scaled_input(*elements), scaled_weights(*elements))


def native(*elements: DType) -> RowFilter:
    """The rows that a matrix unit has: two operands of one block-scaled type, and fp32 results."""
    return lambda row: (
        scaled_input(*elements)(row) and not row.is_mixed and row.types["out_t"] is F32
    )


def bounds_sums_of(terms: int) -> RowFilter:
    """The rows where the error allowed for so many terms is well below their whole sum."""

    def chosen(row: TypeRow) -> bool:
        accumulator = row.types.get("acc_t", row.types["out_t"])
        return is_bounded(row) and 2 * terms <= 1 << accumulator.fraction_bits

    return chosen
