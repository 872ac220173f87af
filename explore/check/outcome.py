"""One check from start to end, of an implementation or of its dumps."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from tosavec.explore.check.bench import Bench, Hosted
from tosavec.explore.check.dumps import grade_dumps
from tosavec.explore.check.files import file_stems, find_dumps, read_dumps
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.proofs import Prover, finding_of
from tosavec.explore.check.search import Search
from tosavec.explore.check.subject import Subject
from tosavec.explore.shrink import shrink
from tosavec.generator.models import Model
from tosavec.runner.run import Runner
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Status
from tosavec.schemas.results.check import Check

PROOF_RUNS = 45
_WORST_FIRST = (Status.FAIL, Status.ERROR, Status.UNSUPPORTED, Status.MISSING, Status.UNDECIDED)

Progress = Callable[[str], None]


def check_implementation(
    model: Model,
    runner: Runner,
    out: Path | None = None,
    max_runs: int = PROOF_RUNS,
    memory: int | None = None,
    on_progress: Progress = lambda words: None,
) -> Check:
    """With `out`, each finding is shrunk in at most `max_runs` and written there."""
    subject = Subject(model)
    ledger, is_finished = Ledger(subject), False
    with closing(Hosted(runner.backend, runner.timeout, memory)) as device:
        bench = Bench(subject, device, runner.backend.compile_only)
        with suppress(KeyboardInterrupt):
            Search(bench, ledger, on_progress).run()
            is_finished = True
    prover = Prover(out) if out else None
    if prover and ledger.charges and is_finished:
        on_progress("a small test for each failure")
        prover.shrink = partial(shrink, runner=runner, max_runs=max_runs, memory=memory)
    return _concluded(
        ledger, str(runner.backend), prover, bench.runs, is_finished, bench.compile_only
    )


def check_dumps(model: Model, folder: Path, out: Path | None = None) -> Check:
    subject = Subject(model)
    files, strays = find_dumps(model.graph, folder)
    if files.keys().isdisjoint(subject.layers.producers):
        stems = file_stems(model.graph)
        example = stems[model.graph.main.outputs[0]]
        raise BadInput(
            f"{folder}: no file is named after a layer's output, as {example}.npy would be"
        )
    dumps = read_dumps(model.graph, files)
    for name in dumps.keys() & model.inputs.keys():
        if dumps[name].tobytes() != np.ascontiguousarray(model.inputs[name]).tobytes():
            raise BadInput(f"{files[name]} differs from the input that is given for {name}")
    ledger = Ledger(subject)
    if strays:
        ledger.notes.append(f"{len(strays)} of the files name no tensor, such as {strays[0]}")
    grade_dumps(subject, dumps, ledger)
    return _concluded(ledger, f"the dumps in {folder}", Prover(out) if out else None, 0, True)


def _concluded(
    ledger: Ledger,
    implementation: str,
    prover: Prover | None,
    runs: int,
    is_finished: bool,
    compile_only: bool = False,
) -> Check:
    findings = tuple(map(prover.proved if prover else finding_of, ledger.charges.values()))
    statuses = {finding.status for finding in findings}
    outputs = ledger.subject.model.graph.main.outputs
    lacks_an_output = len(ledger.drifts) < len(set(outputs)) and not compile_only
    if not is_finished or lacks_an_output or any(drift.is_far for drift in ledger.drifts):
        statuses.add(Status.UNDECIDED)  # an output that was not seen, or is far off, is no pass
    return Check(
        model=str(ledger.subject.model.path),
        spec_version=str(ledger.subject.model.graph.spec.version),
        implementation=implementation,
        status=next((status for status in _WORST_FIRST if status in statuses), Status.PASS),
        runs=runs + (prover.runs if prover else 0),
        interrupted=not is_finished,
        drifts=tuple(ledger.drifts),
        findings=findings,
        notes=tuple(ledger.notes),
        layers=ledger.layer_results(),
    )
