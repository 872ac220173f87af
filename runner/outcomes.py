"""From what happened to a test to its result record."""

from collections.abc import Sequence

from msgspec import structs
from numpy.typing import ArrayLike

from tosavec.runner.executor import Lost
from tosavec.runner.sources import Source
from tosavec.schemas.results import Result, Status
from tosavec.schemas.testcase import EDITED_TAG, Test
from tosavec.schemas.wire import OPS_1_0
from tosavec.verify import grade


def result(source: Source, test: Test | None, status: Status, message: str = "") -> Result:
    """`test` is None where it could not be read."""
    if not test:
        return Result(source.name, _op_in_name(source.name), status, message, source.path)
    facts = test.facts
    return Result(
        source.name,
        facts.op,
        status,
        message,
        source.path,
        facts.dtypes,
        facts.profiles,
        facts.extensions,
        facts.negative,
        edited_tolerance=EDITED_TAG in test.descriptor.tag,
    )


def found(source: Source, answer: Result | Lost) -> Result:
    """An executor's answer as a result."""
    return result(source, None, Status.ERROR, answer.cause) if isinstance(answer, Lost) else answer


def _op_in_name(name: str) -> str:
    return max(
        (op for op in OPS_1_0.split() if name.upper().startswith(f"{op}_")), key=len, default=""
    )


def graded(source: Source, test: Test, outputs: Sequence[ArrayLike]) -> Result:
    verdict = grade(test, outputs)
    if verdict.passed:
        used = round(verdict.bound_used, 4)
        return structs.replace(result(source, test, Status.PASS), bound_used=used)
    failed = result(source, test, Status.FAIL, str(verdict))
    return structs.replace(failed, failures=verdict.failures)


def accepted(source: Source, test: Test) -> Result:
    why = test.descriptor.expected_failure_desc
    return result(
        source, test, Status.FAIL, "an illegal graph was accepted" + (f": {why}" if why else "")
    )
