"""What the modules here share: choices of type rows, and the parts of block-scaled operands."""

from typing import Any

from tosavec.audit.faults.record import Builder, Change
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.operators import Call
from tosavec.operators.pairs import joined_types
from tosavec.operators.support import F32, FP8S, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.graph import Tensor
from tosavec.verify.variants.record import RowFilter, right

SCALE, MXINT8, FP4 = DType.FP8UE8M0, DType.MXINT8, DType.FP4E2M1
FP6S = (DType.FP6E3M2, DType.FP6E2M3)
MIXING_CONVOLUTIONS = "CONV2D CONV3D TRANSPOSE_CONV2D"


def all_of(*filters: RowFilter) -> RowFilter:
    return lambda row: all(accepts(row) for accepts in filters)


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


def wide_parts(tensor: Tensor) -> tuple[Array, Array]:
    """The elements of a block-scaled tensor that holds its data, and a scale for each block."""
    elements, scales = tensor.parts
    return elements.dtype.widen(elements.data), SCALE.widen(scales.data)


def _on_part(position: int, part: int) -> Builder[Change]:
    def shared(change: Change, call: Call, *operands: Array) -> Any:
        parts = list(wide_parts(call.inputs[position]))
        parts[part] = change(call, parts[part])
        elements, scales = parts
        changed = list(operands)
        changed[position] = elements * for_each_element(scales, elements.shape)
        return right(call, *changed)

    return in_blocks(Builder(shared))


on_input_elements, on_input_scales = _on_part(0, 0), _on_part(0, 1)
on_weight_elements, on_weight_scales = _on_part(1, 0), _on_part(1, 1)
