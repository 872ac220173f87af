"""What happened to each test: the records behind every report, and their JSON Schema."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.jsonfile import convert, read_json, to_json
from tosavec.schemas.results.hints import Hint, worth_saying
from tosavec.schemas.spec import DEFAULT_SPEC
from tosavec.schemas.suite.manifest import Provenance

RESULTS_FORMAT = 1
SCHEMA_FILE = Path(__file__).parents[1] / "results.schema.json"

NEAR_MISS = 0.9
"""A pass that uses this share of its error bound nearly failed."""
_LONGEST_OPERANDS = 100
"""Characters. Beyond this, each operand of an element gets a line."""
_INFINITE_SUM = (
    "the specification's text sets no limit on an infinite sum, but Arm's official conformance"
    " tests require the infinity here"
)

Flags = dict[str, tuple[str, ...]]
"""Selection flags by name, as `Selection.flags` gives them."""


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    MISSING = "missing"
    FLAKY = "flaky"
    XFAIL = "xfail"
    XPASS = "xpass"
    UNDECIDED = "undecided"
    """A graph's output lies in a range too wide to tell right from wrong."""

    @property
    def is_good(self) -> bool:
        return self in (Status.PASS, Status.XFAIL)

    @property
    def is_right(self) -> bool:
        """Whether the implementation did the right thing, whatever was expected of it."""
        return self in (Status.PASS, Status.XPASS)


class Element(Struct, frozen=True, omit_defaults=True):
    """One element of an output. Numbers are text, because JSON has no NaN or infinity."""

    index: tuple[int, ...]
    got: str
    expected: str
    allowed: str = ""
    """Empty where only the expected value passes."""
    operands: dict[str, str] = {}
    got_hex: str = ""
    """Empty for NaN, whose bits are not graded."""
    expected_hex: str = ""
    """The expected value rounded to the output's type."""
    operands_hex: dict[str, str] = {}
    """For the operands that give one value to this element."""

    def __str__(self) -> str:
        operands = [f"{name} = {value}" for name, value in self.operands.items()]
        allowed = f", allowed {self.allowed}" if self.allowed else ""
        place, result = f"at {list(self.index)}", f"got {self.got}, expected {self.expected}"
        if len(operands) > 1 and len("".join(operands)) > _LONGEST_OPERANDS:
            return "\n    ".join([f"{place}: {result}{allowed}, from", *operands])
        cause = f"{', '.join(operands)} -> " if operands else ""
        return f"{place}: {cause}{result}{allowed}"


class Samples(Struct, frozen=True):
    """Some elements of an output, to three digits, in columns. Null is NaN or an infinity."""

    expected: tuple[float | None, ...]
    error: tuple[float | None, ...]
    bound: tuple[float | None, ...]
    """The largest error allowed in this error's direction."""


class WrongMap(Struct, frozen=True, omit_defaults=True):
    """Where the wrong elements lie. A digit covers an even part: 0 is none wrong, 9 is all."""

    along_axes: tuple[str, ...]
    """One string for each axis."""
    plane_axes: tuple[int, ...] = ()
    """The axes of the plane's rows and columns; empty unless two are longer than 1."""
    plane: tuple[str, ...] = ()


class Failure(Struct, frozen=True, omit_defaults=True):
    """What is wrong with one output."""

    output: str
    mode: str
    wrong: int
    size: int
    worst: tuple[Element, ...] = ()
    statistic: str = ""
    """The dot-product limit that the errors break together, though each is within its bound."""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    first: Element | None = None
    hints: tuple[Hint, ...] = ()
    wrong_samples: Samples | None = None
    right_samples: Samples | None = None
    wrong_map: WrongMap | None = None

    def __str__(self) -> str:
        if self.statistic:
            return f"{self.mode}   {self.output}: {self.statistic}"
        lines = [f"{self.mode}   {self.wrong} of {self.size} elements wrong in {self.output}"]
        if self.first:
            lines.append(f"first {self.first}")
        lines += [f"worst {element}" for element in self.worst[:1] if element != self.first]
        if self.mode == "FP_SPECIAL" and any("inf" in e.expected for e in self.worst):
            lines.append(f"note: {_INFINITE_SUM}")
        if hints := worth_saying(self.hints, self.wrong):
            lines.append("hint: " + "; ".join(hint.text for hint in hints))
        return "\n  ".join(lines)


class Result(Struct, frozen=True, omit_defaults=True):
    """What happened to one test."""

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
    compile_only: bool = False
    """Whether the graph was only accepted or refused, and no output was graded."""
    dynamic: bool = False
    """Whether it was compiled with unknown dimensions, to run at several sizes."""
    failures: tuple[Failure, ...] = ()
    rerun: str = ""
    """For a near miss, or a test that did not pass: the shell command that repeats it."""
    operators: dict[str, tuple[str, ...]] = {}
    """Of a graph test: each operator, with the types of the data that it is given."""
    edges: tuple[tuple[str, str], ...] = ()
    """Of a graph test: each pair of an operator and one that reads its output."""
    graph: tuple[str, ...] = ()
    """For a graph test that did not pass: its inputs and outputs, and a line for each operator.

    For a bundle with wrong values: the same of the call that `failures` are about.
    """
    spec_version: str = str(DEFAULT_SPEC.version)
    """The version of TOSA that its graph is held to."""
    count: int = 1
    """In a run of `fuzz`: how many tests of its kind it stands for, itself included."""
    shrunk: "Result | None" = None
    """In a run of `fuzz`: the result of the minimal test that it was shrunk to."""
    nearest: Element | None = None
    """For a near miss: the element nearest to its bound, unless that is correctly rounded."""

    @property
    def is_near_miss(self) -> bool:
        return (self.bound_used or 0) >= NEAR_MISS


class Claim(StrEnum):
    CONFORMS = "conforms"
    DOES_NOT_CONFORM = "does_not_conform"
    NOT_SUPPORTED = "not_supported"
    UNDECIDED = "undecided"
    NOT_TESTED = "not_tested"


class Conformance(Struct, frozen=True, omit_defaults=True):
    """What a run shows about one profile or extension."""

    claim: Claim
    reason: str = ""


class Part(Struct, frozen=True):
    """One of the runs that were merged."""

    suite_selection: Flags
    """The flags that made its suite; empty for tests made in memory."""
    selection: Flags
    interrupted: bool


class Run(Struct, frozen=True, kw_only=True):
    """The results of a run of tosavec, as `--json` writes them."""

    format: int = RESULTS_FORMAT
    tool_version: str = TOOL_VERSION
    spec_version: str = str(DEFAULT_SPEC.version)
    level: str = DEFAULT_SPEC.level.name
    """The level that the implementation was held to."""
    implementation: str = ""
    suite: Provenance | None = None
    """Where the tests came from; None for a suite that is not ours."""
    suite_path: str | None = None
    """The suite's folder as the user named it; None for tests made in memory."""
    selection: Flags = {}
    """The selection flags of this run, beyond those that made the suite."""
    interrupted: bool = False
    merged: tuple[Part, ...] = ()
    """After a merge these say what ran, and each `selection` holds the flags of them all."""
    absent_shards: tuple[str, ...] = ()
    conformance: dict[str, Conformance] = {}
    summary: dict[Status, int]
    tests: tuple[Result, ...]

    @property
    def passed(self) -> bool:
        good = all(test.status.is_good for test in self.tests)
        return good and bool(self.tests) and not self.interrupted and not self.absent_shards

    @property
    def parts(self) -> tuple[Part, ...]:
        made_by = self.suite.selection if self.suite and self.suite_path else {}
        return self.merged or (Part(made_by, self.selection, self.interrupted),)


def level_of(flags: Flags) -> str:
    return flags.get("level", (DEFAULT_SPEC.level.name,))[0]


def version_of(run: Run) -> str:
    """The latest version of TOSA that its suite, its selection or any of its tests is for."""
    named = {test.spec_version for test in run.tests} | {*run.selection.get("tosa_version", ())}
    return max({run.suite.spec_version if run.suite else run.spec_version, *named})


def summarise(results: Iterable[Result]) -> dict[Status, int]:
    counts = Counter[Status]()
    for result in results:
        counts[result.status] += result.count
    return {status: counts[status] for status in Status}


def read_run(path: Path) -> Run:
    value = read_json(path)
    with blaming(path):
        if not isinstance(value, dict) or not {"summary", "tests"} <= value.keys():
            raise BadInput("these are not results; `run` and `verify` write them with --json")
        if isinstance(version := value.get("format"), int) and version > RESULTS_FORMAT:
            raise BadInput(f"results format {version} needs a newer tosavec")
        return convert(value, Run)


def json_schema() -> bytes:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return to_json({"$schema": dialect, **msgspec.json.schema(Run)})
