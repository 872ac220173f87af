"""The type rows of the casts from blocks."""

from collections.abc import Collection

from tosavec.audit.faults.tosa_1_1.rows import ELEMENTS, FLOAT_ELEMENTS, all_of, scaled
from tosavec.operators.support import E4M3, E5M2, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import RowFilter, gives

CASTS = "CAST CAST_FROM_BLOCK_SCALED"


def out_of(
    elements: Collection[DType] = ELEMENTS, outputs: Collection[DType] = ALL_FLOATS
) -> RowFilter:
    return all_of(scaled("in_t", *elements), gives(*outputs))


def keeps_subnormals(row: TypeRow) -> bool:
    """Those of fp8e5m2 are within an ulp of zero in fp8e4m3."""
    return bool(out_of(FLOAT_ELEMENTS)(row)) and not out_of([E5M2], [E4M3])(row)
