"""What whole blocks do to the sizes that a user asks for."""

from collections.abc import Iterable

from tosavec.generator.building.blocks import counted_in_blocks, in_elements, suits_blocks
from tosavec.generator.building.draft import Draft
from tosavec.generator.cases.naming import shape_word
from tosavec.generator.cases.shapes import dimension_names
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.ops_info.generator_args import GeneratorArgs

WHOLE_BLOCKS = f"a block-scaled tensor's last dimension is a multiple of {BLOCK_SIZE}"


def blocked_dimension(draft: Draft) -> str:
    """The name of the dimension that its blocks lie along, if it has any."""
    if not (draft.row.is_block_scaled and draft.shape):
        return ""
    return dimension_names(draft.operator, len(draft.shape))[-1]


def change_for_blocks(draft: Draft) -> str:
    """How an argument that gives that dimension is changed, if it is: as in "c=33 to 64"."""
    name = blocked_dimension(draft)
    if name not in draft.values:
        return ""
    asked, made = draft.shape[-1], in_elements(counted_in_blocks(draft.shape))[-1]
    return "" if made == asked else f"{name}={asked} to {made}"


def shapes_without_blocks(args: GeneratorArgs, rows: Iterable[TypeRow]) -> list[str]:
    """The given shapes that some of the rows cannot have."""
    if not any(row.is_block_scaled for row in rows):
        return []
    return [shape_word(shape) for shape in args.target_shape if not suits_blocks(shape, True)]
