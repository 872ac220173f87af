"""The names of types, as users write them."""

from collections.abc import Sequence

from tosavec.schemas.errors import BadInput, choose, did_you_mean
from tosavec.schemas.formats.table import FORMATS
from tosavec.schemas.profiles import TYPE_NAMES

IN_BLOCKS = {row.element_label: row.label for row in FORMATS if row.element_label}
"""For each format of elements, the block-scaled type that has them."""
BARE_ELEMENTS = tuple(row.label for row in FORMATS if row.is_mx and row.label in IN_BLOCKS)
"""Those that have no use outside a block, so that users may take them for the block-scaled type."""


def type_named(name: str, choices: Sequence[str] = TYPE_NAMES) -> str:
    """The choice that `name` spells, in any letter case."""
    try:
        return choose(name, choices, "type")
    except BadInput:
        if meant := [label for label in _mx_types_like(name.strip().lower()) if label in choices]:
            raise BadInput(f"unknown type {name!r}{did_you_mean(meant)}") from None
        raise


def _mx_types_like(name: str) -> list[str]:
    """For the OCP's names, such as mxfp4 and mxfp8_e4m3, and for fp4 and fp6 without the mx."""
    start = name.replace("_", "").replace("-", "").removeprefix("mx")
    if len(start) < len("fp4"):
        return []
    elements = [label for label in IN_BLOCKS if label.removeprefix("mx").startswith(start)]
    if name.startswith("mx"):
        return [IN_BLOCKS[label] for label in elements]
    bare = [label for label in elements if label in BARE_ELEMENTS and label.startswith(start)]
    return [IN_BLOCKS[label] for label in bare] + bare
