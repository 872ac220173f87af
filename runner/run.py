"""Runs tests on a backend and grades what comes back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from tosavec.runner import outcomes
from tosavec.runner.backends import BackendSpec, Crashed, Rejected, Unsupported
from tosavec.runner.executor import Executor
from tosavec.runner.outputs import clear_outputs, keep_outputs, keep_rejection
from tosavec.runner.sources import Source
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.npy import conform
from tosavec.schemas.results import Result, Status
from tosavec.schemas.testcase import Test

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True)
class Runner:
    backend: BackendSpec
    results: Path | None = None
    """Where the outputs are kept, if anywhere."""
    timeout: float = DEFAULT_TIMEOUT

    def run_all(self, sources: Sequence[Source], executor: Executor) -> Iterator[Result]:
        self.backend.create()  # a wrong name or option is a usage error, not one for each test
        for source, result in executor.map(self.run_batch, sources, self.timeout):
            yield outcomes.found(source, result)

    def run_batch(self, sources: Sequence[Source]) -> list[Result]:
        return [self.run_one(source) for source in sources]

    def run_one(self, source: Source) -> Result:
        test = None
        try:
            test = source.load()
            return self._run(source, test)
        except Unsupported as error:
            return outcomes.result(source, test, Status.UNSUPPORTED, str(error))
        except (BadInput, Crashed) as error:
            return outcomes.result(source, test, Status.ERROR, str(error))
        except Exception as error:  # a backend may raise anything
            return outcomes.result(source, test, Status.ERROR, f"{type(error).__name__}: {error}")

    def _run(self, source: Source, test: Test) -> Result:
        folder = self.results and self.results / source.path
        if folder:
            clear_outputs(test, folder)
        try:
            outputs = self.backend.create().run(test)
        except Rejected as refusal:
            if test.negative and not _runs_valid_graph(self.backend, test.op, test.facts.dtypes):
                raise Unsupported(f"it refuses this graph, but runs no valid {test.op}") from None
            if folder:
                keep_rejection(folder, str(refusal))
            if test.negative:
                return outcomes.result(source, test, Status.PASS)
            return outcomes.result(
                source, test, Status.FAIL, f"a valid graph was rejected: {refusal}"
            )
        if test.negative:
            return outcomes.accepted(source, test)
        result = outcomes.graded(source, test, outputs)
        if folder:
            with blaming("the output"):
                pairs = zip(outputs, test.outputs, strict=True)
                stored = [conform(np.asarray(x), t, test.is_unsigned(t.name)) for x, t in pairs]
            keep_outputs(test, folder, stored)
        return result


@cache
def _runs_valid_graph(backend: BackendSpec, op: str, dtypes: tuple[str, ...]) -> bool:
    """Refusing everything is no conformance, so a refusal counts only if the operator runs."""
    from tosavec.generator import controls

    for case in controls(op, dtypes):
        try:
            backend.create().run(case.load())
        except Exception:
            continue
        return True
    return False
