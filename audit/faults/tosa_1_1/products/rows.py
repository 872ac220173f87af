"""The operators and type rows of the plain products."""

from tosavec.audit.faults.tosa_1_1.rows import is_bounded
from tosavec.operators.support import F32, I8, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import RowFilter

MATRICES = "MATMUL MATMUL_T"


def mixing(weights: tuple[DType, ...], outputs: tuple[DType, ...] = ALL_FLOATS) -> RowFilter:
    def chosen(row: TypeRow) -> bool:
        has_types = row.types["weight_t"] in weights and row.types["out_t"] in outputs
        return row.is_mixed and has_types and is_bounded(row)

    return chosen


def is_unmixed(row: TypeRow) -> bool:
    return not row.is_mixed


def is_int8_or_fp32(row: TypeRow) -> bool:
    return is_unmixed(row) and row.dtype in (I8, F32)
