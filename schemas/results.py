"""What happened to each test: the records behind every report."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from tosavec.schemas import SPEC_VERSION, TOOL_VERSION
from tosavec.schemas.suite import Provenance

RESULTS_FORMAT = 1


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    MISSING = "missing"
    FLAKY = "flaky"
    XFAIL = "xfail"
    XPASS = "xpass"

    @property
    def is_good(self) -> bool:
        return self in (Status.PASS, Status.XFAIL)


class Element(Struct, frozen=True, omit_defaults=True):
    """One wrong element. Numbers are text, because JSON has no NaN or infinity."""

    index: tuple[int, ...]
    got: str
    expected: str
    allowed: str = ""
    """Empty where only the expected value passes."""
    operands: dict[str, str] = {}

    def __str__(self) -> str:
        operands = ", ".join(f"{name} = {value}" for name, value in self.operands.items())
        cause = f"{operands} -> " if operands else ""
        allowed = f", allowed {self.allowed}" if self.allowed else ""
        return f"at {list(self.index)}: {cause}got {self.got}, expected {self.expected}{allowed}"


class Failure(Struct, frozen=True, omit_defaults=True):
    """What is wrong with one output."""

    output: str
    mode: str
    wrong: int
    size: int
    worst: tuple[Element, ...] = ()
    statistic: str = ""
    """The dot-product limit that the errors break together, though each is within its bound."""

    def __str__(self) -> str:
        if self.statistic:
            return f"{self.mode}   {self.output}: {self.statistic}"
        headline = f"{self.mode}   {self.wrong} of {self.size} elements wrong in {self.output}"
        return "\n".join([headline, *(f"  worst {element}" for element in self.worst[:1])])


class Result(Struct, frozen=True, omit_defaults=True):
    name: str
    op: str
    status: Status
    message: str = ""
    path: str = ""
    """The test's folder, relative to its suite."""
    dtypes: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    negative: bool = False
    bound_used: float | None = None
    """For a pass: the largest share of its error bound that any element took."""
    edited_tolerance: bool = False
    """Whether the test's tolerance came from an ops_info that differs from the specification."""
    failures: tuple[Failure, ...] = ()


class Run(Struct, frozen=True, kw_only=True):
    """The file that `--json` writes."""

    format: int = RESULTS_FORMAT
    tool_version: str = TOOL_VERSION
    spec_version: str = SPEC_VERSION
    implementation: str = ""
    suite: Provenance | None = None
    """Where the tests came from; None for a suite that is not ours."""
    suite_path: str | None = None
    """The suite's folder as the user named it; None for tests made in memory."""
    selection: dict[str, tuple[str, ...]] = {}
    """The selection flags of this run, beyond those that made the suite."""
    interrupted: bool = False
    summary: dict[Status, int]
    tests: tuple[Result, ...]

    @property
    def passed(self) -> bool:
        good = all(test.status.is_good for test in self.tests)
        return good and bool(self.tests) and not self.interrupted


def summarise(results: Iterable[Result]) -> dict[Status, int]:
    counts = Counter(result.status for result in results)
    return {status: counts[status] for status in Status}
