"""What is known so far about each layer, and the distinct failures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tosavec.explore.check.subject import Piece, Subject
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results import Result, Status
from tosavec.schemas.results.check import Blame, Drift, LayerResult


@dataclass
class Charge:
    """One distinct failure. The piece and the result are those of its first place."""

    blame: Blame
    piece: Piece
    result: Result
    places: list[frozenset[int]]
    outputs: Sequence[Array] = ()
    """What a device dumped for the piece."""


@dataclass(frozen=True)
class _Mark:
    status: Status = Status.MISSING
    bound_used: float | None = None
    note: str = ""


@dataclass
class Ledger:
    subject: Subject
    charges: dict[object, Charge] = field(default_factory=dict)
    """By their blame, operators and types."""
    marks: dict[int, _Mark] = field(default_factory=dict)
    drifts: list[Drift] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def mark(self, positions: Collection[int], result: Result, note: str = "") -> None:
        used = (result.bound_used or 0.0) if result.status is Status.PASS else None
        note = note or result.message.partition("\n")[0]
        self.marks |= dict.fromkeys(positions, _Mark(result.status, used, note))

    def excuse(self, positions: Collection[int], note: str) -> None:
        """They are right, though their own bounds alone do not show it."""
        self.marks |= dict.fromkeys(positions, _Mark(Status.PASS, None, note))

    def add_note(self, position: int, note: str) -> None:
        old = self.marks.get(position, _Mark())
        self.marks[position] = _Mark(old.status, old.bound_used, note)

    def knows(self, blame: Blame, positions: Collection[int]) -> bool:
        return (blame, self.subject.kinds(positions)) in self.charges

    def charge(self, blame: Blame, piece: Piece, result: Result, cause: str = "") -> Charge:
        """Failures are the same if their `cause` is, or else their operators and types."""
        key = blame, cause or self.subject.kinds(piece.positions)
        charge = self.charges.setdefault(key, Charge(blame, piece, result, []))
        if piece.positions not in charge.places:
            charge.places.append(piece.positions)
        self.mark(piece.positions, result)
        return charge

    @property
    def accused(self) -> set[int]:
        return {at for charge in self.charges.values() for place in charge.places for at in place}

    def layer_results(self) -> tuple[LayerResult, ...]:
        results = []
        for layer in self.subject.layers:
            mark = self.marks.get(layer.position, _Mark())
            about = layer.position, layer.node.op, layer.name, str(layer.call.output), layer.source
            results.append(LayerResult(*about, mark.status, mark.bound_used, mark.note))
        return tuple(results)
