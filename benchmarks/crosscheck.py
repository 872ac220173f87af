"""Checks a suite of ours with Arm's tools, as black boxes.

Every desc.json must satisfy Arm's schema. Arm's model must run each positive test as it lies on
disk, both verifiers must accept its outputs, and it must refuse each negative test with ERROR_IF.

    python benchmarks/crosscheck.py SUITE
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema
from arm_tools import verifier_calls
from referencing import Registry, Resource

from tosavec.lowering.arm import ENVIRONMENT, arm_program
from tosavec.runner.outputs import read_outputs
from tosavec.runner.sources import Stored, select
from tosavec.runner.workers.executor import LocalPool
from tosavec.runner.workers.work import Lost, cores
from tosavec.schemas.errors import BadInput
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite.manifest import open_suite
from tosavec.verify import Test, grade

EXCEPTIONS = Path(__file__).with_name("arm_exceptions.json")
"""Where Arm's tools contradict the specification. docs/arm.md gives each one's smallest input."""


@cache
def _validator() -> Any:
    folder = Path(arm_program("flatc")).parents[1] / "schemavalidation"
    schemas = {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.schema.json")}
    registry: Registry[Any] = Registry().with_resources(
        (name, Resource.from_contents(schema)) for name, schema in schemas.items()
    )
    return jsonschema.Draft202012Validator(schemas["desc_v1.2.schema.json"], registry=registry)


def _arm(program: str, folder: Path, *words: object) -> tuple[int, str]:
    command = [arm_program(program), "--test_desc", folder / "desc.json", *words]
    done = subprocess.run(
        list(map(str, command)), env=ENVIRONMENT, capture_output=True, timeout=600
    )
    said = " ".join((done.stdout + done.stderr).decode(errors="replace").split())
    return done.returncode, f"exit {done.returncode}: {said[-300:]}"


def _problem(source: Stored, test: Test, scratch: Path) -> tuple[str, str]:
    """The step that fails and what it said; empty when all is well."""
    folder, plain, precise = source.folder, scratch / "plain", scratch / "precise"
    for error in _validator().iter_errors(json.loads((folder / "desc.json").read_bytes())):
        return "schema", error.message
    plain.mkdir()
    code, said = _arm("tosa_reference_model", folder, "--output_dir", plain)
    if code != 2 * test.negative:
        return "model", said
    if test.negative:
        return "", ""
    try:
        verdict = grade(test, read_outputs(test, plain))
    except BadInput as error:
        return "output file", str(error)
    if not verdict:
        return "tosavec", str(verdict)
    if not test.descriptor.compliance(test.descriptor.ofm_name[0]):
        return "", ""  # a floating-point graph, which Arm's verifier has no mode for
    precise.mkdir()
    code, said = _arm("tosa_reference_model", folder, "--output_dir", precise, "--precise_mode=1")
    if code:
        return "precise", said
    for words in verifier_calls(test.descriptor, plain, precise):
        code, said = _arm("tosa_verify", folder, *words)
        if code:
            return "tosa_verify", said
    return "", ""


def _batch(sources: Sequence[Stored]) -> Iterator[tuple[str, str]]:
    for source in sources:
        with tempfile.TemporaryDirectory() as scratch:
            yield _problem(source, source.load().first_invocation, Path(scratch))


def main(suite: Path, *patterns: str) -> int:
    exceptions = json.loads(EXCEPTIONS.read_bytes())
    tests = select(open_suite(suite), Selection(k=patterns))
    counts = Counter[str]()
    for test, answer in LocalPool(cores()).map(_batch, tests, None):
        step, said = ("worker", answer.cause) if isinstance(answer, Lost) else answer
        known = (
            title
            for title, entry in exceptions.items()
            if step in entry["steps"] and any(fnmatchcase(test.name, p) for p in entry["tests"])
        )
        outcome = next(known, "UNEXPLAINED") if step else "agree"
        counts[outcome] += 1
        if outcome == "UNEXPLAINED":
            print(f"{test.name}: {step}: {said}", flush=True)
    for outcome, count in counts.most_common():
        print(f"{count:6} {outcome}")
    return 1 if counts["UNEXPLAINED"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
