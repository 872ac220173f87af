"""Times tosavec and Arm's tools side by side, and prints the tables of docs/speed.md.

    python benchmarks/speed.py FOLDER [PART...]

FOLDER takes about 5 GB of scratch files. `generate` leaves Arm's suite there for `memory` and
`grade`. The parts `sweep`, `draft` and `draft_sample` run only when they are named.
"""

import json
import math
import os
import platform
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from arm_tools import arm_generates, arm_grades
from draft import draft, draft_sample
from extremes import extremes
from networks import networks
from threadpoolctl import threadpool_limits
from timing import (
    BIN,
    VERSUS,
    Cost,
    Failed,
    Table,
    best,
    cost,
    fresh,
    marked,
    python,
    tosavec,
    versus,
)

from tosavec import verify
from tosavec.generator import select_cases
from tosavec.generator.case import Planned
from tosavec.runner.backends.builtin import compute
from tosavec.runner.sources import Stored, select
from tosavec.runner.verify_files import Verifier
from tosavec.runner.workers.work import cores, keep_freed_memory
from tosavec.schemas.results import Status
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite.manifest import Suite, open_suite

SAMPLE = 23
"""Arm's tools need most of an hour to grade their whole suite, so both grade every 23rd test."""


def generate(out: Path) -> Table:
    yield VERSUS
    ours = tosavec("generate", fresh(out / "ours"), "--kind", "operator", "-j", 2).cpu
    theirs = arm_generates(out / "arm", "1.0.2")
    few, many = (len(open_suite(out / name).tests) for name in ("ours", "arm"))
    yield versus(
        f"Generate the operator tests, `-j 2`: {few:,} and {many:,} tests", ours, theirs, 25
    )
    yield versus("The same, for each test", 1e3 * ours / few, 1e3 * theirs / many, 25, "ms")


def _large_add(out: Path, dtype: str) -> list[Cost]:
    flags = "--target-shape", "64,512,512", "--target-dtype", dtype, "--no-special-tests"
    arm = BIN / "tosa_verif_build_tests", "--filter", "^add$", "--tosa-version", "1.0.2"
    alike = "--op", "add", "--arguments", "broadcast=second_outer"  # Arm's test broadcasts too
    return best(
        7,
        lambda: tosavec("generate", fresh(out / "large"), *alike, *flags),
        lambda: cost(*arm, *flags, "-o", fresh(out / "large")),
    )


def large(out: Path) -> Table:
    yield VERSUS
    for dtype in ("int32", "fp32"):
        ours, theirs = _large_add(out, dtype)
        yield versus(f"Generate one ADD of 64x512x512 {dtype}", ours.cpu, theirs.cpu, 2)


def _we_grade(test: Stored, results: Path) -> float:
    start = time.process_time()
    result = Verifier(Suite(test.root, (test.path,), None, {}), results).verify_one(test)
    assert result.status is Status.PASS, result
    return time.process_time() - start


def _by_group(tests: Sequence[Stored], seconds: Callable[[Stored], float]) -> Counter[str]:
    groups = Counter[str]()
    for test in tests:
        groups[test.path.split("/")[1]] += seconds(test)
    return groups


def grade(out: Path) -> Table:
    yield "CPU time to grade", *VERSUS[1:]
    suite, sample, results = out / "arm" / "conformance", fresh(out / "sample"), out / "results"
    tests = select(open_suite(suite), Selection(test_type="positive", shard=(1, SAMPLE)))
    for test in tests:
        shutil.copytree(test.folder, sample / test.path)
    tosavec("run", sample, "--backend", "refmodel", "--results", fresh(results), "-j", 2)
    theirs = _by_group(tests, partial(arm_grades, results=results, scratch=out / "precise"))
    verify = partial(tosavec, "verify", "--results", results, "-j", 1)
    choice = "--test-type", "positive", "--shard", f"1/{SAMPLE}"
    alone, chosen = best(2, partial(verify, sample), partial(verify, suite, *choice))
    yield versus(f"{len(tests)} tests of Arm's, whole process", alone.cpu, theirs.total(), 40)
    yield versus("The same, selected from the whole suite", chosen.cpu, theirs.total(), 40)
    keep_freed_memory()  # as `verify` does, once for all its tests
    with threadpool_limits(1):
        for _ in range(2):  # the first round pays for imports, which a sample cannot spread
            ours = _by_group(tests, partial(_we_grade, results=results))
    yield versus("The same without start-up and selection", ours.total(), theirs.total(), 40)
    for group in sorted(ours):
        yield versus(f"Of which {group}", ours[group], theirs[group], 2)


def _made_and_graded(case: Planned) -> float:
    """The reference's own run, which stands in for an implementation's, is not counted."""
    start = time.process_time()
    test = case.load()
    spent = time.process_time() - start
    outputs = compute(test)
    start = time.process_time()
    assert verify.grade(test, outputs).passed
    return spent + time.process_time() - start


def graphs(out: Path) -> Table:
    yield "Generate and grade a graph of 10 operators", "Graphs", "CPU time for each", "Goal"
    warm = select_cases(kind="graph", tier="thorough", k=["graph_[!p]*", "graph_p[!a]*"])
    names = {case.name for case in warm if len(case.graph.operations) == 10}
    cases = [case for case in select_cases(kind="graph", tier="thorough") if case.name in names]
    random = [case for case in cases if case.name.startswith("graph_random_")]
    patterns = [case for case in cases if case not in random]
    for case in warm[::40]:
        _made_and_graded(case)  # pays for the imports
    for label, some in (("From a pattern", patterns), ("Drawn at random", random)):
        each = 1e3 * sum(map(_made_and_graded, some)) / len(some)
        yield label, str(len(some)), marked(f"{each:.1f} ms", each <= 10), "10 ms"


def start(out: Path) -> Table:
    yield "Command", "Time", '`python -c "import numpy"`', "Times that", "Goal"
    small = fresh(out / "small")
    tosavec(
        "generate",
        small,
        "--op",
        "exp",
        "--target-dtype",
        "fp32",
        "--target-shape",
        "3,5",
        "--no-special-tests",
    )
    tosavec("run", small, "--results", small)
    commands = partial(tosavec, "--help"), partial(tosavec, "verify", small)
    numpy, *ours = (one.cpu for one in best(15, partial(python, "import numpy"), *commands))
    goals = {"`--help`": 1.5, "`verify` of one small test": 2.5}
    for (label, goal), cpu in zip(goals.items(), ours, strict=True):
        ratio = marked(f"{cpu / numpy:.2f}", cpu / numpy <= goal)
        yield label, f"{cpu:.3f} s", f"{numpy:.3f} s", ratio, str(goal)


def memory(out: Path) -> Table:
    yield "Work", "Time", "Peak of the largest process", "Goal"
    for name, suite in (("the standard tier", []), ("Arm's suite", [out / "arm" / "conformance"])):
        run = tosavec("run", *suite, "-j", 2)
        peak = marked(f"{run.megabytes:.0f} MB", run.megabytes < 500)
        yield f"`run` {name} on builtin, `-j 2`", f"{run.cpu:.0f} s", peak, "500 MB"


def _three_steps(folder: Path, *flags: str) -> dict[str, Cost]:
    return {
        "generate": tosavec("generate", fresh(folder), *flags, "-j", 2),
        "run": tosavec("run", folder, "--results", folder, "-j", 2),
        "verify": tosavec("verify", folder, "-j", 2),
    }


def scaling(out: Path) -> Table:
    yield "Work", "A tenth", "All", "Ratio (goal: 11)", "Peak for a tenth", "Peak for all", "Goal"
    add = "--op add --target-dtype fp32 --no-special-tests --target-shape"
    works = (
        ("the operator tests", "--kind operator --shard 1/10", "--kind operator", 500),
        # Its three tensors take 1,200 MB.
        ("an fp32 ADD of 100 million elements", f"{add} 100,100000", f"{add} 100,1000000", 3600),
    )
    for work, tenth, whole, goal in works:
        small, big = (_three_steps(out / "scaled", *flags.split()) for flags in (tenth, whole))
        for (command, few), many in zip(small.items(), big.values(), strict=True):
            yield (
                f"`{command}` {work}",
                f"{few.cpu:.1f} s",
                f"{many.cpu:.1f} s",
                marked(f"{many.cpu / few.cpu:.1f}", many.cpu <= 11 * few.cpu),
                f"{few.megabytes:,.0f} MB",
                marked(f"{many.megabytes:,.0f} MB", many.megabytes < goal),
                f"{goal:,} MB",
            )


_FAULT = "--fault intdiv_floors"
_COMMANDS = (  # each with its exit code; later ones use the files of earlier ones
    ("list --op add", 0),
    ("list --kind operator", 0),
    ("list", 0),
    ("generate smoke --tier smoke --expected --emit mlir,onnx", 0),
    ("generate lazy --lazy --kind operator", 0),
    ("materialize lazy", 0),
    ("run smoke --json few.json", 0),
    ("run lazy --shard 1/3 --json many.json", 0),
    ("generate big --op intdiv --target-shape 300,300,30 --no-special-tests", 0),
    ("show big", 0),
    (f"run big {_FAULT} --json failed.json", 1),
    (f"shrink big {_FAULT} --out shrunk", 0),
    (f"shrink shrunk {_FAULT} --out again", 0),
    ("report failed.json --html report.html --junit report.xml", 1),
    ("report many.json --baseline few.json --html report.html --junit report.xml", 1),
    ("ops-info init profiles", 0),
    ("ops-info check profiles/image.json", 0),
    ("ops-info check profiles", 0),
    ("coverage --op conv2d --html coverage.html", 0),
    ("fuzz --tests 2000", 0),
    ("list --limits limits.json", 0),
    ("generate network --ops-info network.json", 0),
    ("check network/graph/network/graph_network_i8 --backend builtin --html check.html", 0),
    ("audit --op intdiv", 0),
    ("audit --op conv2d", 0),
    ("sweep --op exp --dtype fp16 --html sweep.html", 0),
)
_SECONDS_ALLOWED = {"`list`": 1.5, "`ops-info check profiles`": 4}
_SCRIPTS = {
    '`select_cases(op="add")`': "generator.select_cases(op='add')",
    '`iter_tests(tier="smoke")`, to the end': "list(generator.iter_tests(tier='smoke'))",
    "`load_test` and `grade` the test in `big`": (
        "test = verify.load_test(*glob.glob('big/*/*/*'))\n"
        "a, b = test.inputs.values()\n"
        "assert verify.grade(test, [(a / b).astype(a.dtype)])"
    ),
}


def others(out: Path) -> Table:
    yield "Command or Python, whole process", "Time", "Peak"
    folder, imports = fresh(out / "others"), "import glob; from tosavec import generator, verify\n"
    for name in ("limits.json", "network.json"):
        shutil.copy(Path(__file__).parents[1] / "examples" / name, folder)
    works = {f"`{text}`": partial(tosavec, *text.split(), code=code) for text, code in _COMMANDS}
    works |= {label: partial(python, imports + script) for label, script in _SCRIPTS.items()}
    for label, work in works.items():
        spent = work(cwd=folder)
        is_met = spent.cpu <= _SECONDS_ALLOWED.get(label, math.inf)
        yield label, marked(f"{spent.cpu:.1f} s", is_met), f"{spent.megabytes:.0f} MB"


_IDLE_SERVER = """#!/bin/sh
while IFS='\t' read -r test out; do printf abc > "$out/result-0.bin"; echo "tosavec: 0"; done
"""


def server(out: Path) -> Table:
    """A server that does no work, against builtin on the same test."""
    yield "Route", "Wall time a test", "Added", "Goal"
    folder, repeats = fresh(out / "server"), 2000
    case = {"name": "abc", "inputs": {"input1": list(b"abc")}, "dtypes": ["int8"]}
    profile, program = folder / "abc.json", folder / "server"
    profile.write_text(json.dumps({"identity": {"cases": [case]}}))
    program.write_text(_IDLE_SERVER)
    program.chmod(0o755)
    tosavec("generate", folder / "suite", "--ops-info", profile)
    run = partial(tosavec, "run", folder / "suite", "--repeat", repeats, "-j", 1)
    direct, served = best(5, run, partial(run, "--server", program))
    added = 1e3 * (served.wall - direct.wall) / repeats
    yield "builtin", f"{1e3 * direct.wall / repeats:.2f} ms", "", ""
    each = f"{1e3 * served.wall / repeats:.2f} ms"
    yield "`--server`", each, marked(f"{added:.2f} ms", added < 2), "2 ms"


def sweep(out: Path) -> Table:
    yield "Work", "Wall time", "Goal"
    words = "sweep --op exp --dtype fp32 --backend onnxruntime -j 2"
    wall = tosavec(*words.split()).wall
    yield f"`{words}`: all 2^32 inputs", marked(f"{wall:.0f} s", wall <= 120), "120 s"


# A child's peak counts this process's size too, so `grade`, which swells it, comes last.
PARTS = generate, large, start, memory, scaling, others, server, extremes, networks, graphs, grade


def _print(table: Table) -> None:
    headings = next(table)
    print(f"\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in table:
        print(f"| {' | '.join(row)} |", flush=True)


def main(folder: str, *names: str) -> int:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    tools = ", ".join(f"{name} {version(name)}" for name in ("numpy", "tosa-tools"))
    print(f"{cores()} cores, {platform.machine()}, Python {platform.python_version()}, {tools}.")
    print("Times are CPU times, workers included, unless marked. Bold figures miss their goal.")
    by_name, code = {part.__name__: part for part in (*PARTS, sweep, draft, draft_sample)}, 0
    for part in [by_name[name] for name in names] or PARTS:
        try:
            _print(part(Path(folder).resolve()))
        except Failed as error:
            print(f"{part.__name__}: {error}", file=sys.stderr)
            code = 1
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
