"""The type rows of the moves of blocks, and the builders for faults in moving their scales."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults.record import Builder
from tosavec.audit.faults.tosa_1_1.block_mistakes import Blocks
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.rows import GATHERS, SCALE
from tosavec.operators import Call
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import RowFilter, right

RESHAPES = "RESHAPE RESHAPE_BLOCK_SCALED"
COPYING = f"IDENTITY CONCAT SLICE TILE TRANSPOSE REVERSE {RESHAPES} {GATHERS} SCATTER"


def has_blocks(row: TypeRow) -> bool:
    return row.is_block_scaled


def holding(*elements: DType) -> RowFilter:
    return lambda row: row.is_block_scaled and row.dtype.element in elements


@in_blocks
@Builder
def on_scales(move: Callable[..., Array], call: Call, *operands: Array) -> Array:
    """The elements move rightly. The step takes the operands with scales in place of blocks."""
    scales = [
        Blocks.of(tensor.dtype, x).scales if tensor.dtype.is_block_scaled else x
        for tensor, x in zip(call.inputs, operands, strict=True)
    ]
    result = Blocks.of(call.output.dtype, right(call, *operands))
    return replace(result, scales=move(call, *scales).reshape(result.scales.shape)).stored


def scale_bytes(stored: Array) -> Array:
    """One for each block."""
    return stored["scale"][..., ::BLOCK_SIZE].view(np.uint8)


@in_blocks
@Builder
def on_scale_bytes(change: Callable[..., Array], call: Call, *operands: Array) -> Array:
    """The step takes the result's scales as bytes, and then the operands."""
    result = np.array(right(call, *operands))
    scales = change(call, scale_bytes(result), *operands).astype(np.uint8)
    result["scale"] = for_each_element(scales.view(SCALE.storage), result.shape)
    return result
