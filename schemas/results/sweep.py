"""What a sweep covers, how far it has come, and what it found."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.files import write_target
from tosavec.schemas.results import Status
from tosavec.schemas.spec import DEFAULT_SPEC

SWEEP_FORMAT = 1
DEFAULT_CHUNK = 1 << 20

Subnormals: TypeAlias = Literal["kept", "flushed", "either"]


class Subject(Struct, frozen=True):
    """One operator in one type row. A worker builds the graph and the data from this alone."""

    op: str
    dtype: str
    output_dtype: str
    attributes: tuple[tuple[str, str], ...] = ()
    """Attributes and constant inputs, as the user wrote them."""
    shard: tuple[int, int] = (1, 1)
    chunk: int = DEFAULT_CHUNK
    has_other_outputs: bool = False
    """Whether the operator can give other types from this one, so that its name must say which."""
    spec_version: str = str(DEFAULT_SPEC.version)

    def __str__(self) -> str:
        words = [self.op, self.dtype]
        if self.has_other_outputs:
            words += ["to", self.output_dtype]
        words += (f"{name}={_short(text)}" for name, text in self.attributes)
        index, count = self.shard
        if count > 1:
            words.append(f"shard {index}/{count}")
        return " ".join(words)


def _short(text: str) -> str:
    """A table is too long for a name, which must still tell it from other tables."""
    if len(text) < 256:
        return text
    return f"crc32:{zlib.crc32(text.encode(errors='replace')):08x}"


class Peak(Struct, frozen=True, array_like=True):
    """The input, by its index in the sweep, with the largest error of some."""

    index: int
    wrong: bool
    ulps: float
    share: float
    got: float
    reference: float


class Tally(Struct, frozen=True, array_like=True):
    """The graded inputs of one binade."""

    checked: int = 0
    wrong: int = 0
    extent: tuple[tuple[int, int], ...] = ()
    """For each operand, the lowest and the highest rank among the wrong inputs."""
    by_ulps: Peak | None = None
    by_share: Peak | None = None


Tallies: TypeAlias = dict[int, tuple[Tally, Tally]]
"""By binade: for an implementation that keeps subnormal inputs, and for one that flushes them."""


class Progress(Struct, frozen=True):
    subject: Subject
    done: bytes
    """For each chunk, 1 if it has been graded."""
    left_out: int = 0
    tallies: Tallies = {}


class State(Struct, frozen=True, kw_only=True):
    """All that a later run needs to go on."""

    sweep_format: int
    tool_version: str
    implementation: str
    sweeps: list[Progress]


def read_state(path: Path) -> State:
    with blaming(path):
        try:
            return msgspec.msgpack.decode(path.read_bytes(), type=State)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise BadInput("this is not the state file of a sweep") from None


def write_state(path: Path, state: State) -> None:
    """Whenever the process or the machine stops, the file holds the old state or the new."""
    write_target(path, msgspec.msgpack.encode(state))


class Example(Struct, frozen=True):
    """One input. Numbers are text, because JSON has no NaN or infinity."""

    inputs: tuple[str, ...]
    bits: tuple[str, ...]
    got: str
    expected: str
    wrong: bool
    ulps: float | None
    """For an integer output, the difference. None where only one side is finite."""
    share: float | None
    """Of the error bound. None also where no error at all is allowed."""


class Span(Struct, frozen=True):
    """Neighbouring binades that have wrong results, cut to the first and the last of those."""

    low: tuple[str, ...]
    high: tuple[str, ...]
    """For each operand."""
    wrong: int
    worst: Example


class Binade(Struct, frozen=True):
    """The inputs whose first operand is from `low` to `high`."""

    low: str
    high: str
    checked: int
    wrong: int
    ulps: float | None
    share: float | None


class Gap(Struct, frozen=True):
    """Chunks that gave nothing to grade, for one cause."""

    status: Status
    message: str
    chunks: int
    first: tuple[str, ...]
    last: tuple[str, ...]


class Finding(Struct, frozen=True, kw_only=True):
    name: str
    op: str
    dtype: str
    output_dtype: str
    status: Status
    inputs: int
    """In this shard: those checked, those left out, and those that gave nothing to grade."""
    checked: int
    left_out: int
    """They would break a REQUIRE."""
    wrong: int
    subnormals: Subnormals
    """How subnormal inputs were taken: the way that leaves fewer results wrong."""
    worst_ulps: Example | None
    worst_share: Example | None
    ranges: tuple[Span, ...]
    gaps: tuple[Gap, ...]
    binades: tuple[Binade, ...]

    @property
    def unchecked(self) -> int:
        return self.inputs - self.checked - self.left_out


class SweepRun(Struct, frozen=True, kw_only=True):
    sweep_format: int = SWEEP_FORMAT
    tool_version: str = TOOL_VERSION
    spec_version: str = str(DEFAULT_SPEC.version)
    implementation: str
    interrupted: bool
    resumed: int
    """How many chunks an earlier run graded."""
    summary: dict[Status, int]
    sweeps: tuple[Finding, ...]

    @property
    def passed(self) -> bool:
        return not self.interrupted and set(self.summary) == {Status.PASS}
