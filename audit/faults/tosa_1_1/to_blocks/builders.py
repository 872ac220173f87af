"""The type rows of the casts to blocks, and the builders for each stage of such a cast."""

from tosavec.audit.faults.record import Builder, Change
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import FLOAT_ELEMENTS, scaled
from tosavec.operators import Call
from tosavec.operators.support import E4M3, E5M2, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import under
from tosavec.verify.variants.record import RowFilter

CASTS = "CAST CAST_TO_BLOCK_SCALED"


def into(*elements: DType) -> RowFilter:
    return scaled("out_t", *elements)


def narrowing(bits: int, *elements: DType) -> RowFilter:
    """The input has at least so many more bits than an element."""

    def chosen(row: TypeRow) -> bool:
        if not into(*elements)(row):
            return False
        kept = row.types["out_t"].element.in_blocks.fraction_bits
        return row.dtype.fraction_bits >= kept + bits

    return chosen


def gives_subnormals(row: TypeRow) -> bool:
    """The range of fp8e4m3 fits into the normal values of fp8e5m2."""
    return bool(into(*FLOAT_ELEMENTS)(row)) and not (row.dtype is E4M3 and into(E5M2)(row))


def element_of(call: Call) -> DType:
    return call.output.dtype.element


def right_scales(call: Call, x: Array) -> Array:
    return block_scales(element_of(call), x)


@in_blocks
@Builder
def with_maxima(largest_of: Change, call: Call, x: Array) -> Array:
    """The step takes the input as [..., block, lane], and gives each block's largest magnitude."""
    largest = largest_of(call, x.reshape(*x.shape[:-1], -1, BLOCK_SIZE))
    return under(call, x, right_scales(call, largest.repeat(BLOCK_SIZE, axis=-1)))


@in_blocks
@Builder
def with_scales(scales_of: Change, call: Call, x: Array) -> Array:
    """The step takes the input, and gives a scale for each element."""
    return under(call, x, scales_of(call, x))


@in_blocks
@Builder
def on_quotients(change: Change, call: Call, x: Array) -> Array:
    """The step changes the values after their division by the right scales."""
    scales = right_scales(call, x)
    return under(call, change(call, x / scales) * scales, scales)
