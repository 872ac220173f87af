"""From a charge to a finding, with its proof: a small test in a folder of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from tosavec.explore.check.ledger import Charge
from tosavec.explore.shrink import Failing, Shrunk, claim, write_shrunk
from tosavec.explore.shrink.fairness import Examiner
from tosavec.explore.shrink.specimen import specimen_of
from tosavec.explore.shrink.trials import InMemory
from tosavec.runner.describe import graph_in_brief
from tosavec.runner.outputs import write_outputs
from tosavec.runner.sources import Source
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Status
from tosavec.schemas.results.check import Finding
from tosavec.schemas.suite.testcase import Test, read_outline


def finding_of(charge: Charge) -> Finding:
    first, *others = (tuple(sorted(place)) for place in charge.places)
    places = (first, *sorted(others))
    test, result = charge.piece.test, charge.result
    data = test.name if test.recipe else ""
    return Finding(result.status, charge.blame, places, result.message, result.failures, data)


@dataclass
class Prover:
    out: Path
    shrink: Callable[[Source], Shrunk] | None = None
    """None where there is no implementation to run, so that a proof stays as it was cut out."""
    runs: int = 0

    def proved(self, charge: Charge) -> Finding:
        finding = finding_of(charge)
        if finding.status is Status.UNDECIDED:
            return finding
        shrunk = self._smallest(charge)
        operations = charge.piece.test.graph.operations
        ops = "_".join(node.op.lower() for node in operations[-3:])
        folder = self.out / f"layer{max(charge.piece.positions)}_{ops}"
        try:
            claim(folder)
            write_shrunk(shrunk, folder)
            if charge.outputs:
                write_outputs(read_outline(folder), folder, charge.outputs)
        except BadInput as error:
            return structs.replace(finding, notes=(f"the proof was not written: {error}",))
        return structs.replace(
            finding,
            proof=str(folder),
            proof_graph=graph_in_brief(shrunk.test),
            proof_message=shrunk.smallest.result.message if shrunk.is_smaller else "",
            notes=tuple(note for note in shrunk.notes if not note.startswith("no ops_info")),
        )

    def _smallest(self, charge: Charge) -> Shrunk:
        test = _standing_alone(charge.piece.test)
        as_cut = Failing(specimen_of(test), test, charge.result)
        if not self.shrink:
            return Shrunk(as_cut, as_cut)
        try:
            shrunk = self.shrink(InMemory(test))
        except BadInput as error:
            return Shrunk(as_cut, as_cut).noting(
                f"the failure is flaky, or needs these names: {error}"
            )
        self.runs += shrunk.runs
        return shrunk


def _standing_alone(test: Test) -> Test:
    """With plain names, and with the requirements and tolerances that other tools look for."""
    if test.recipe:
        return replace(test, recipe=None)
    return Examiner(test, None).test_of(specimen_of(test)) or test
