"""The parts of speed.py for the TOSA 1.1 draft. `draft` leaves Arm's suite for `draft_sample`."""

import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from arm_tools import arm_generates, arm_grades
from timing import VERSUS, Failed, Table, best, fresh, tosavec, versus

from tosavec.audit.examination import accepted_spoils
from tosavec.runner.outputs import read_outputs
from tosavec.runner.sources import Stored, select
from tosavec.schemas.results import Status, read_run
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite.manifest import open_suite

VERSION = "1.1.0-draft"
SAMPLE, TIMED = 10, 7
"""Every tenth test of Arm's is checked, and both sides grade every seventh of those."""


def draft(out: Path) -> Table:
    yield VERSUS
    words = "--tosa-version", VERSION, "--kind", "operator", "-j", 2
    ours = tosavec("generate", fresh(out / "ours-1.1"), *words).cpu
    theirs = arm_generates(out / "arm-1.1", VERSION)
    few, many = (len(open_suite(out / name).tests) for name in ("ours-1.1", "arm-1.1"))
    yield versus(f"Generate the draft's operator tests: {few:,} and {many:,}", ours, theirs, 10)
    yield versus("The same, for each test", 1e3 * ours / few, 1e3 * theirs / many, 10, "ms")


def _sample(suite: Path) -> list[Stored]:
    """Every tenth test, and one more for each operator and type that those leave out."""
    tests = select(open_suite(suite), Selection())
    chosen, seen = [], set[tuple[str, str, bool]]()
    for position, test in enumerate(tests):
        facts = test.facts
        own = {(facts.op, dtype, facts.negative) for dtype in facts.dtypes}
        if position % SAMPLE == 0 or not own <= seen:
            chosen.append(test)
            seen |= own
    return chosen


def _copied(tests: Sequence[Stored], folder: Path) -> Path:
    fresh(folder)
    for test in tests:
        shutil.copytree(test.folder, folder / test.path)
    return folder


def draft_sample(out: Path) -> Table:
    """Arm's model runs a sample of Arm's tests. We grade its outputs, as they are and spoiled."""
    yield "Arm's 1.1 tests", "Count"
    tests, results = _sample(out / "arm-1.1"), fresh(out / "results-1.1")
    sample, report = _copied(tests, out / "sample-1.1"), out / "sample-1.1.json"
    with suppress(Failed):  # the report has the statuses
        tosavec("run", sample, "--backend", "refmodel", "--results", results, "--json", report)
    graded = read_run(report).tests
    for status, count in Counter(result.status for result in graded).items():
        yield f"Graded as {status}", str(count)
    passed = {result.name for result in graded if result.status is Status.PASS}
    positive = [test for test in tests if test.name in passed and not test.facts.negative]
    lenient = Counter[str]()
    for stored in positive:
        test = stored.load()
        outputs = read_outputs(test, results / stored.path)
        lenient.update({f"{test.op} {note.detail}" for note in accepted_spoils(test, outputs)})
    yield "Positive, and passed", str(len(positive))
    for what, count in sorted(lenient.items()):
        yield f"Still passes: {what}", str(count)
    timed = positive[::TIMED]
    theirs = sum(arm_grades(test, results, out / "precise") for test in timed)
    folder = _copied(timed, out / "timed-1.1")
    (ours,) = best(2, lambda: tosavec("verify", folder, "--results", results, "-j", 1))
    yield f"CPU time to grade {len(timed)}: ours, Arm's", f"{ours.cpu:.3g} s, {theirs:.3g} s"
    yield "Times as fast (goal: 20)", f"{theirs / ours.cpu:.1f}"
