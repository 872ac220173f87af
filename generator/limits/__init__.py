"""A device's limits: the file, whether a test fits them, and how tests are made to fit."""

from os import PathLike
from pathlib import Path
from typing import Any

from tosavec.schemas.selection import Selection


def selection_of(limits: str | PathLike[str] | None = None, **flags: Any) -> Selection:
    """`Selection.of`, with the path of a limits file."""
    if limits is None:
        return Selection.of(**flags)
    from tosavec.generator.limits.file import read_limits  # it needs every operator

    return Selection.of(**flags, limits=read_limits(Path(limits)))
