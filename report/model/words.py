"""What every report of a check says, in the same words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tosavec.report.text import counted, listed, shortened
from tosavec.schemas.results import Status
from tosavec.schemas.results.check import Blame, Check, Drift, Finding, LayerResult

_LAYERS_SHOWN = 8
_MESSAGE = 1000
_CAUSES = {
    Blame.ALONE: "is wrong alone",
    Blame.FUSED: "are wrong only when fused",
    Blame.SHAPES: "fails only with its shape operators",
    Blame.DUMPED: "gave a wrong dump",
    Blame.STOPS: "cannot be run",
    Blame.DRIFT: "may be wrong, but there is no proof",
}
_LAYER_COUNTS = {
    Status.PASS: "right",
    Status.FAIL: "wrong",
    Status.MISSING: "not checked",
}


def title(check: Check, finding: Finding) -> str:
    ops = [check.layers[at].op for at in finding.places[0]]
    named = ", ".join(ops) if len(ops) <= _LAYERS_SHOWN else counted(len(ops), "layer")
    where = f", in {len(finding.places)} places" if len(finding.places) > 1 else ""
    return f"{named} {_CAUSES[finding.blame]}{where}"


def layer_line(layer: LayerResult) -> str:
    source = f"   from {layer.source}" if layer.source else ""
    return f"layer {layer.position}: {layer.name}: {layer.output} = {layer.op}{source}"


def place_text(place: Sequence[int]) -> str:
    return (
        "+".join(map(str, place)) if len(place) <= _LAYERS_SHOWN else f"{place[0]} to {place[-1]}"
    )


def details(check: Check, finding: Finding) -> Iterator[str]:
    """The lines under a finding's title. A message may hold several."""
    first, *others = finding.places
    yield from (layer_line(check.layers[at]) for at in first[:_LAYERS_SHOWN])
    if len(first) > _LAYERS_SHOWN:
        yield f"... and on to {layer_line(check.layers[first[-1]])}"
    if others:
        yield f"also at {listed([place_text(place) for place in others], 12)}"
    if finding.data:
        yield f"the model's own data does not show it; that of {finding.data} does"
    yield shortened(finding.message, _MESSAGE)
    if finding.proof:
        yield f"proof: {finding.proof}"
        yield from (f"  {line}" for line in finding.proof_graph)
    if finding.proof_message:
        yield "  " + shortened(finding.proof_message, _MESSAGE).replace("\n", "\n  ")
    yield from (f"note: {note}" for note in finding.notes)
    if finding.rerun:
        yield f"again: {finding.rerun}"


def drift_text(drift: Drift) -> str:
    if drift.distance == 0:
        return f"{drift.output} equals the reference"
    own = "has other NaNs or infinities than the reference"
    if drift.distance is not None:
        own = f"drifts from the reference by {100 * drift.distance:.3g}% (RMS)"
    if drift.spread is None:
        legal = "legal implementations differ in their NaNs or infinities"
    elif drift.spread:
        legal = f"ordinary legal implementations drift by up to {100 * drift.spread:.3g}%"
    else:
        return f"{drift.output} {own}; a legal implementation would match it exactly"
    return f"{drift.output} {own}; {legal}" + (", so this is far beyond" if drift.is_far else "")


def remarks(check: Check) -> Iterator[str]:
    yield from check.notes
    if check.interrupted:
        yield "interrupted: these are the results so far"
    elif check.status is Status.UNDECIDED and not check.findings:
        if any(drift.is_far for drift in check.drifts):
            yield "the drift did not come again in any piece"
        elif not check.runs:
            yield "an output was not dumped"
    if any(not (f.proof or f.notes) and f.status is not Status.UNDECIDED for f in check.findings):
        yield "--out DIR keeps each failure as a small test"


def tally(check: Check) -> str:
    counts = Counter(layer.status for layer in check.layers)
    parts = [f"{counts[s]} {_LAYER_COUNTS.get(s, s.value)}" for s in Status if counts[s]]
    runs = f", in {counted(check.runs, 'run')}" if check.runs else ""
    return f"{counted(len(check.layers), 'layer')}: {', '.join(parts) or 'none to check'}{runs}"
