"""Grades output files that an implementation has already written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tosavec.runner import outcomes
from tosavec.runner.expectations import op_in_name
from tosavec.runner.outputs import MissingOutput, answer_files, read_outputs
from tosavec.runner.receipts import read_receipt
from tosavec.runner.sources import Stored, select
from tosavec.runner.workers.executor import Executor
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Result
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite.manifest import Suite
from tosavec.schemas.suite.testcase import REJECTED_FILE, Test


class Verifier:
    def __init__(self, suite: Suite, results: Path | None) -> None:
        """`results` mirrors the suite's folders; without it the outputs lie in the tests' own."""
        self.suite, self.results = suite, results

    def verify_all(self, tests: Sequence[Stored], executor: Executor) -> Iterator[Result]:
        for test, result in executor.map(self._batch, tests, None):
            yield outcomes.found(test, result)

    def _batch(self, sources: Sequence[Stored]) -> Iterator[Result]:
        return map(self.verify_one, sources)

    def verify_one(self, source: Stored) -> Result:
        test = None
        try:
            test = source.load()
            return self._verify(source, test, (self.results or source.root) / source.path)
        except Exception as error:  # whatever is wrong with one test, the others are graded
            return outcomes.raised(source, test, error)

    def _verify(self, source: Stored, test: Test, folder: Path) -> Result:
        answers = answer_files(test, folder)
        receipt, names = read_receipt(test, folder, answers), {path.name for path in answers}
        is_refused, has_outputs = REJECTED_FILE in names, bool(names - {REJECTED_FILE})
        if is_refused and has_outputs:
            raise BadInput(f"{folder} holds both outputs and {REJECTED_FILE}; keep the newer")
        if receipt:
            return outcomes.result(source, test, receipt.status, receipt.message)
        if is_refused:
            if test.negative:
                self._check_control(test)
            return outcomes.rejected(source, test)
        if not test.negative:
            return outcomes.graded(source, test, read_outputs(test, folder))
        if not has_outputs:
            raise MissingOutput(f"{folder / REJECTED_FILE}: no such file")
        return outcomes.accepted(source, test)

    def _check_control(self, test: Test) -> None:
        from tosavec.runner.refusals import check_control_ran  # few tests need it

        others = self._by_operator[test.op] + self._by_operator[""]
        check_control_ran(test, others, self.results)

    @cached_property
    def _by_operator(self) -> dict[str, list[Stored]]:
        """By the operator that a test's name starts with, if any."""
        tests = defaultdict(list)
        for test in select(self.suite, Selection()):
            tests[op_in_name(Path(test.path).name)].append(test)
        return tests
