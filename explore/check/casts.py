"""A cast to a block-scaled type, fused with the layer that reads it.

The cast may be off by so much that the bound of the two lets even zeros pass. Its errors average
out, though, so a drift far beyond that of legal casts still shows a gross mistake.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tosavec.explore.check.bench import Bench
from tosavec.explore.check.drift import Yardstick, distance
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.subject import Piece, Subject
from tosavec.generator.models import Layers
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results.check import Blame

_FAR = 3
"""Times the drift of legal implementations. No earlier layer adds to either."""


def check_fused_casts(bench: Bench, ledger: Ledger, among: Collection[int]) -> None:
    subject = bench.subject
    for piece, answer in bench.run_all(map(subject.piece, _runs(subject.layers, among))):
        if not isinstance(answer, Exception) and (why := _drift(subject, piece, answer[-1])):
            ledger.charge(Blame.DRIFT, piece, piece.undecided(why))


def _runs(layers: Layers, among: Collection[int]) -> Iterator[frozenset[int]]:
    """Each goes from casts, through block-scaled tensors only, to a plain result."""
    inner = {at for at in among if layers[at].gives_blocks}
    for last in sorted(set(among) - inner):
        run = layers.run_ending_at(last, inner)
        if any(layers[at].makes_blocks for at in run):
            yield run


def _drift(subject: Subject, piece: Piece, stored: Array) -> str:
    """How the last layer's result is far off, if it is."""
    test, layers = piece.test, subject.layers
    output = test.outputs[-1]
    found = distance(output.dtype, stored, subject.reference[output.name])
    casts = (layers[at] for at in piece.positions if layers[at].makes_blocks)
    # One large element can make up a whole sum, and its error is not averaged.
    if found <= max(2.0**-cast.call.output.dtype.fraction_bits for cast in casts):
        return ""
    alone = Subject(replace(subject.model, graph=test.graph, inputs=test.inputs))
    spread = Yardstick(alone).spreads[output.name]
    if found <= _FAR * spread:
        return ""
    return (
        f"fused, they drift by {found:.0%} (RMS), and with ordinary legal casts by {spread:.0%};"
        " the bound of a cast is too wide to prove it wrong"
    )
