"""The specification as a value: a version and a level."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from tosavec.schemas.errors import BadInput


class Version(NamedTuple):
    major: int
    minor: int
    patch: int = 0
    draft: bool = False

    def __str__(self) -> str:
        number = f"{self.major}.{self.minor}.{self.patch}"
        return f"{number}-draft" if self.draft else number


@dataclass(frozen=True)
class Level:
    """The ranges of arguments that an implementation must support."""

    name: str
    max_rank: int
    max_kernel: int
    max_stride: int
    max_scale: int
    max_nesting: int
    max_tensor_list_size: int
    max_log2_size: int
    max_shape_len: int


LEVEL_8K = Level("8k", 6, 8192, 8192, 256, 6, 64, 31, 16)
LEVEL_NONE = Level("none", 32, (1 << 31) - 1, (1 << 31) - 1, 2048, 256, 256, 63, 64)
LEVELS = {level.name: level for level in (LEVEL_8K, LEVEL_NONE)}

TOSA_1_0 = Version(1, 0)
TOSA_1_1 = Version(1, 1)


@dataclass(frozen=True)
class Spec:
    """Selects the type rows, attributes and limits that a graph is held to."""

    version: Version
    level: Level

    def has(self, since: Version) -> bool:
        """Whether it includes what came with that version."""
        return self.version >= since

    def at_level(self, name: str | None) -> "Spec":
        return replace(self, level=LEVELS[name]) if name else self


DEFAULT_SPEC = Spec(Version(1, 0, 2), LEVEL_8K)
DRAFT_SPEC = Spec(Version(1, 1, 0, draft=True), LEVEL_8K)
SPECS = {str(spec.version): spec for spec in (DEFAULT_SPEC, DRAFT_SPEC)}
"""By the name of the version, which is spelled as in Arm's tools."""
SUFFIX_1_1 = "_v1.1"
"""Ends the name of each test of that version."""


def spec_named(text: str) -> Spec:
    """Any revision of 1.0 stands for the one that tosavec follows, and so for 1.1."""
    match = re.fullmatch(r"v?1\.([01])(\.\d{1,9})?([-.]?draft)?", text.strip().lower())
    if not match:
        raise BadInput(f"unknown TOSA version {text!r}; choose from {', '.join(SPECS)}")
    return spec_of_minor(int(match[1]))


def version_in_name(test: str) -> str | None:
    """The version that the name of a test gives away. Those of 1.0 have no suffix."""
    return str(DRAFT_SPEC.version) if test.lower().endswith(SUFFIX_1_1) else None


def spec_of_minor(minor: int) -> Spec:
    """What a graph that is stamped 1.`minor` is held to."""
    return DRAFT_SPEC if minor >= TOSA_1_1.minor else DEFAULT_SPEC
