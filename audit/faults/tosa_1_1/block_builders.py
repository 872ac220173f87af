"""The usual builders for the rows of block scaling, and those that misread or miswrite blocks."""

from dataclasses import replace
from typing import Any

from tosavec.audit.faults import builders, record
from tosavec.audit.faults.record import Builder, Change
from tosavec.audit.faults.tosa_1_1.block_mistakes import Blocks, Mistake, blocks_of
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

instead = in_blocks(record.instead)
fault = instead.fault
on_input = in_blocks(builders.on_input)
on_weights = in_blocks(builders.on_second_input)
on_bias = in_blocks(builders.on_operand(2))
on_result = in_blocks(builders.on_result)
amending = in_blocks(builders.amending)


def _reading(*positions: int) -> Builder[Mistake]:
    """For faults of a cast or a product that misread the block-scaled ones of these operands."""

    def shared(mistake: Mistake, call: Call, *operands: Array) -> Any:
        changed = list(operands)
        for position in positions:
            tensor = call.inputs[position]
            if tensor.dtype.is_block_scaled:
                changed[position] = mistake(blocks_of(tensor)).values
        return right(call, *changed)

    return in_blocks(Builder(shared))


def _on_part(reading: Builder[Mistake], part: str) -> Builder[Change]:
    """For steps that take the call, and only the elements or only the scales."""

    def shared(change: Change, call: Call, *operands: Array) -> Any:
        def mistake(blocks: Blocks) -> Blocks:
            return replace(blocks, **{part: change(call, getattr(blocks, part))})

        return reading.shared(mistake, call, *operands)

    return in_blocks(Builder(shared))


on_input_blocks, on_weight_blocks, on_both_blocks = _reading(0), _reading(1), _reading(0, 1)
on_input_elements = _on_part(on_input_blocks, "elements")
on_input_scales = _on_part(on_input_blocks, "scales")
on_weight_elements = _on_part(on_weight_blocks, "elements")
on_weight_scales = _on_part(on_weight_blocks, "scales")


@in_blocks
@Builder
def writing(mistake: Mistake, call: Call, *operands: Array) -> Array:
    """The right block-scaled result is written wrongly."""
    dtype = call.output.dtype
    return mistake(Blocks.of(dtype, dtype.store(right(call, *operands)))).stored
