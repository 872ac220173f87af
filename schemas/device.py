"""The record of a limits file: what a device can run."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

SCHEMA_FILE = Path(__file__).with_name("limits.schema.json")

Count = Annotated[int, Meta(ge=1)]
Value = bool | int | float | str | tuple[int, ...]


def _about(text: str) -> Meta:
    return Meta(description=text)


class Range(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every number from `min` to `max`. Either may be left out."""

    min: int | float | None = None
    max: int | float | None = None


Allowed = tuple[Value, ...] | Range


class Device(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a device can run. A key that is left out sets no limit."""

    ops: Annotated[tuple[str, ...], _about("Its operators. Constants need not be named.")] = ()
    dtypes: Annotated[
        tuple[str, ...], _about("The types of its tensors, zero points and the like aside.")
    ] = ()
    max_rank: Annotated[Count | None, _about("The highest rank of any tensor.")] = None
    max_dim: Annotated[Count | None, _about("The longest dimension of any tensor.")] = None
    max_batch: Annotated[
        Count | None, _about("The longest first dimension at rank 4 and above, weights aside.")
    ] = None
    max_bytes: Annotated[Count | None, _about("The size of all a test's tensors together.")] = None
    constants: Annotated[
        tuple[str, ...], _about("Operands that must be constants, such as weight.")
    ] = ()
    arguments: Annotated[
        dict[str, Allowed], _about("For each argument, a list of values, or a min and a max.")
    ] = {}
    boundaries: Annotated[
        dict[str, Count], _about("For each dimension, the size of its lanes or tiles.")
    ] = {}

    def __str__(self) -> str:
        """On one line, and the same for the same limits. It is a limits file too."""
        return msgspec.json.encode(self, order="sorted").decode()

    def __hash__(self) -> int:
        return hash(str(self))
