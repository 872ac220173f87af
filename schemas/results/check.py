"""What `check` found in a model."""

from enum import StrEnum

from msgspec import Struct

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.results import Failure, Status
from tosavec.schemas.spec import DEFAULT_SPEC

CHECK_FORMAT = 1
FAR = 10
"""A drift is far beyond the spread of legal implementations at this many times that."""


class Blame(StrEnum):
    ALONE = "alone"
    FUSED = "fused"
    """The layers are wrong together, and none of them is by itself."""
    SHAPES = "shapes"
    """The layer fails with the shape operators before it, and not with constants in their place."""
    DUMPED = "dumped"
    """A dumped tensor is wrong, and these layers lie between it and the earlier dumps."""
    STOPS = "stops"
    """The implementation refuses them, cannot compile them, or crashes."""
    DRIFT = "drift"
    """The drift arises there, but no bound is broken."""


class LayerResult(Struct, frozen=True, omit_defaults=True):
    position: int
    op: str
    name: str
    """That of its first output."""
    output: str
    """The type and shape."""
    source: str
    status: Status
    bound_used: float | None = None
    """The largest share of its bound that any element took, on the implementation's operands."""
    note: str = ""


class Finding(Struct, frozen=True, omit_defaults=True):
    """One distinct failure, with every place in the model that has it."""

    status: Status
    blame: Blame
    places: tuple[tuple[int, ...], ...]
    """Each is the positions of some layers. The message and the proof are of the first."""
    message: str
    failures: tuple[Failure, ...] = ()
    data: str = ""
    """The generated test whose data showed it, where the model's own data did not."""
    proof: str = ""
    """The folder of its test."""
    proof_graph: tuple[str, ...] = ()
    proof_message: str = ""
    rerun: str = ""
    notes: tuple[str, ...] = ()


class Drift(Struct, frozen=True):
    """How far an output lies from the reference: the RMS of its errors over that of its values."""

    output: str
    distance: float | None
    """Null if NaNs or infinities differ."""
    spread: float | None
    """The same for ordinary legal implementations; 0 if there is one right result."""

    @property
    def is_far(self) -> bool:
        if self.spread is None:
            return False
        return self.distance is None or self.distance > FAR * self.spread


class Check(Struct, frozen=True, kw_only=True):
    """The results of `check`, as `--json` writes them."""

    format: int = CHECK_FORMAT
    tool_version: str = TOOL_VERSION
    spec_version: str = str(DEFAULT_SPEC.version)
    model: str
    implementation: str
    status: Status
    runs: int
    """How often the implementation ran."""
    interrupted: bool = False
    drifts: tuple[Drift, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    layers: tuple[LayerResult, ...]
