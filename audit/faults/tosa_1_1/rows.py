"""The groups of types and operators, and the choices of type rows, that several packages use."""

from tosavec.operators.pairs import joined_types
from tosavec.operators.support import BF16, F32, I64, MX_ELEMENTS, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.spec import TOSA_1_1
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import RowFilter

SCALE, FP4, MXINT8 = DType.FP8UE8M0, DType.FP4E2M1, DType.MXINT8
FP6S = (DType.FP6E3M2, DType.FP6E2M3)
ELEMENTS = tuple(MX_ELEMENTS)
FLOAT_ELEMENTS = tuple(dtype for dtype in ELEMENTS if dtype is not MXINT8)
WIDE_RANGE = (BF16, F32)

ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"
GATHERS = f"GATHER {ROW_GATHERS}"
MIXING_CONVOLUTIONS = "CONV2D CONV3D TRANSPOSE_CONV2D"
MIXING = f"{MIXING_CONVOLUTIONS} MATMUL_T"
"""The operators whose input and weights may differ in type."""
ADAPTIVE_AVERAGE, ADAPTIVE_MAXIMUM = "AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"
ADAPTIVE_POOLS = f"{ADAPTIVE_AVERAGE} {ADAPTIVE_MAXIMUM}"


def all_of(*filters: RowFilter) -> RowFilter:
    return lambda row: all(accepts(row) for accepts in filters)


def is_new(row: TypeRow) -> bool:
    return row.support.since >= TOSA_1_1


def scaled(variable: str, *elements: DType) -> RowFilter:
    """Chooses the rows where that type is block-scaled, with one of those elements if any."""

    def chosen(row: TypeRow) -> bool:
        dtype = joined_types(row)[variable]
        return dtype.is_block_scaled and (not elements or dtype.element in elements)

    return chosen


def is_bounded(row: TypeRow) -> bool:
    """The draft allows any finite 16-bit result of fp8 or blocks that are summed in fp32."""
    is_narrow = row.dtype in FP8S or row.dtype.is_mx
    return not (is_narrow and row.types.get("acc_t") is F32 and row.types["out_t"] is not F32)


def has_wide_indices(row: TypeRow) -> bool:
    return row.types["index_t"] is I64
