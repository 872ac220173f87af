"""Times tosavec and Arm's tools side by side, and prints the table of docs/speed.md.

    python benchmarks/speed.py FOLDER [PART...]

FOLDER takes about 5 GB of scratch files. Arm's suite stays there for the `grade` part.
"""

import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tosavec.runner.backends.refmodel import ENVIRONMENT, arm_program
from tosavec.runner.sources import Stored, select
from tosavec.runner.verify_files import verify_one
from tosavec.schemas.descriptor import read_descriptor
from tosavec.schemas.results import Status
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite import open_suite

BIN = Path(sys.executable).parent
SAMPLE = 23
"""Arm's tools need most of an hour to grade their whole suite, so both grade every 23rd test."""

Row = tuple[str, str, str, str]
"""The work, our figure, the other figure, and their ratio."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    """The peak resident size of the largest process."""


def cost(*words: object, cwd: Path | None = None, env: dict[str, str] | None = None) -> Cost:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, words)), cwd=cwd, env=env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"exit code {process.returncode} from {' '.join(map(str, words))}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def tosavec(*words: object) -> Cost:
    return cost(BIN / "tosavec", *words)


def best(measure: Callable[[], Cost], runs: int = 7) -> float:
    return min(measure().wall for _ in range(runs))


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def _versus(work: str, ours: float, theirs: float, unit: str = "s") -> Row:
    return work, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{theirs / ours:.1f}x faster"


def generate(out: Path) -> Iterator[Row]:
    ours = tosavec("generate", fresh(out / "ours"), "-j", 2)
    flags = [
        "--tosa-version",
        "1.0.2",
        "--profile",
        "all",
        "--extension",
        "all",
        "--output-type",
        "binary",
        "-j",
        "2",
    ]
    path = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    theirs = cost(
        BIN / "tosa_verif_conformance_generator", *flags, cwd=fresh(out / "arm"), env=path
    )
    yield _versus("Generate the suite, `-j 2`, wall time", ours.wall, theirs.wall)
    counts = (len(open_suite(folder).tests) for folder in (out / "ours", out / "arm"))
    each = 1e3 * ours.wall / next(counts), 1e3 * theirs.wall / next(counts)
    yield _versus("The same, for each test", *each, "ms")


def large(out: Path) -> Iterator[Row]:
    for dtype in ("fp32", "int32"):
        flags = "--target-shape", "64,512,512", "--target-dtype", dtype, "--no-special-tests"
        arm = BIN / "tosa_verif_build_tests", "--filter", "^add$", "--tosa-version", "1.0.2", *flags
        theirs = best(lambda: cost(*arm, "-o", fresh(out / "large")))  # noqa: B023
        # Arm's test broadcasts its second input.
        same = "--op", "add", "--arguments", "broadcast=second_outer", *flags
        ours = best(lambda: tosavec("generate", fresh(out / "large"), *same))  # noqa: B023
        yield _versus(f"Generate one ADD of 64x512x512 {dtype}", ours, theirs)


def _arm_grades(test: Stored, results: Path, scratch: Path) -> float:
    """The CPU time of the precise model and the verifier, for outputs that the model gave."""
    path = test.folder / "desc.json"
    model = arm_program("tosa_reference_model"), "--test_desc", path, "--output_dir"
    cost(*model, fresh(results), env=ENVIRONMENT)
    spent = cost(*model, fresh(scratch), "--precise_mode=1", env=ENVIRONMENT).cpu
    descriptor = read_descriptor(path)
    for name, file in zip(descriptor.ofm_name, descriptor.ofm_file, strict=True):
        words = ["--ofm_name", name, "--imp_result_file", results / file]
        words += ["--ref_result_file", scratch / file]
        if (scratch / f"bounds_{file}").exists():
            words += ["--bnd_result_file", scratch / f"bounds_{file}"]
        spent += cost(arm_program("tosa_verify"), "--test_desc", path, *words, env=ENVIRONMENT).cpu
    return spent


def grade(out: Path) -> Iterator[Row]:
    suite = open_suite(out / "arm" / "conformance")
    flags = "--test-type", "positive", "--shard", f"1/{SAMPLE}"
    tests = select(suite, Selection(test_type="positive", shard=(1, SAMPLE)))
    theirs, ours = defaultdict[str, float](float), defaultdict[str, float](float)
    for test in tests:
        group = test.path.split("/")[1]
        theirs[group] += _arm_grades(test, out / "results" / test.path, out / "precise")
    for counted in (False, True):  # the first round pays for imports, which a sample cannot spread
        for test in tests:
            start = time.process_time()
            assert verify_one(test, out / "results" / test.path).status is Status.PASS
            ours[test.path.split("/")[1]] += counted * (time.process_time() - start)
    whole = tosavec("verify", suite.root, "--results", out / "results", *flags, "-j", 1)
    work = f"Grade {len(tests)} tests of Arm's, CPU time"
    yield _versus(f"{work}, whole process", whole.cpu, sum(theirs.values()))
    yield _versus(
        "The same without start-up and selection", sum(ours.values()), sum(theirs.values())
    )
    for group in sorted(ours):
        yield _versus(f"of which {group}", 1e3 * ours[group], 1e3 * theirs[group], "ms")


def start(out: Path) -> Iterator[Row]:
    numpy = best(lambda: cost(sys.executable, "-c", "import numpy"), 15)
    one = "--op", "exp", "--target-dtype", "fp32", "--target-shape", "3,5"
    tosavec("generate", fresh(out / "small"), *one)
    tosavec("run", out / "small", "--results", out / "small")
    commands: dict[str, Sequence[object]] = {
        "`--help`": ["--help"],
        "`verify` of one small test": ["verify", out / "small"],
    }
    for label, words in commands.items():
        ours = best(lambda: tosavec(*words), 15)  # noqa: B023
        yield (
            label,
            f"{ours:.3f} s",
            f"`import numpy`: {numpy:.3f} s",
            f"{ours / numpy:.2f} times that",
        )


def _one_add(out: Path, elements: int) -> tuple[Cost, Cost, Cost]:
    flags = "--op", "add", "--target-dtype", "fp32", "--target-shape", f"100,{elements // 100}"
    folder = fresh(out / "large")
    made = tosavec("generate", folder, *flags)
    return made, tosavec("run", folder, "--results", folder), tosavec("verify", folder)


def memory(out: Path) -> Iterator[Row]:
    for name, suite in (("the standard tier", []), ("Arm's suite", [out / "arm" / "conformance"])):
        run = tosavec("run", *suite, "-j", 2)
        yield f"`run` {name} on builtin", f"{run.wall:.0f} s, peak {run.megabytes:.0f} MB", "", ""
    small, big = _one_add(out, 10**7), _one_add(out, 10**8)
    for command, few, many in zip(("generate", "run", "verify"), small, big, strict=True):
        work = f"`{command}` an fp32 ADD of 100 million elements (1,200 MB)"
        ratio = f"{many.wall / few.wall:.1f} times the time"
        yield (
            work,
            f"{many.wall:.2f} s, peak {many.megabytes:.0f} MB",
            f"a tenth: {few.wall:.2f} s",
            ratio,
        )


def scaling(out: Path) -> Iterator[Row]:
    costs = []
    for name, flags in (("tenth", ["--shard", "1/10"]), ("whole", [])):
        folder = fresh(out / name)
        made = tosavec("generate", folder, *flags)
        costs.append((made, tosavec("run", folder, "--results", folder), tosavec("verify", folder)))
    for command, few, many in zip(("generate", "run", "verify"), *costs, strict=True):
        ratio = f"{many.wall / few.wall:.1f} times the time"
        yield (
            f"`{command}` the standard tier",
            f"{many.wall:.1f} s",
            f"a tenth: {few.wall:.1f} s",
            ratio,
        )


def others(out: Path) -> Iterator[Row]:
    lazy, results = fresh(out / "lazy"), out / "results.json"
    commands: dict[str, Sequence[object]] = {
        "list": [],
        "generate --lazy": [lazy],
        "materialize": [lazy],
        "run --tier smoke": ["--json", results],
        "report": [results, "--html", out / "report.html", "--junit", out / "report.xml"],
        "ops-info init": [fresh(out / "profiles")],
        "ops-info check": [out / "profiles"],
        "audit --op conv2d": [],
    }
    for command, words in commands.items():
        yield f"`{command}`", f"{tosavec(*command.split(), *words).wall:.2f} s", "", ""


# A child's peak counts this process's size too, so `memory` comes before `grade` swells it.
PARTS = {part.__name__: part for part in (generate, large, start, memory, grade, scaling, others)}

if __name__ == "__main__":
    print("| Work | tosavec | Arm's tools, or as stated | Ratio |\n|---|---|---|---|")
    for part in sys.argv[2:] or PARTS:
        for row in PARTS[part](Path(sys.argv[1]).resolve()):
            print(f"| {' | '.join(row)} |", flush=True)
