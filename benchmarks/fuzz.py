"""What random tests reach, and how fast they run. Run it from the project's root:

python -m benchmarks.fuzz guards    the guards that 5,000 tests of an operator and type enter
python -m benchmarks.fuzz faults    the guarded faults that two minutes on an operator catch
python -m benchmarks.fuzz speed     tests for each second of CPU time
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from itertools import count, islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.guards import Guard, guards, missed
from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.audit.faults.record import REGISTRY, Fault
from tosavec.generator import random_cases, select_cases
from tosavec.generator.case import Planned

TESTS, SECONDS, TIMED_TESTS = 5000, 120, 10_000
SMALL = {"max_bytes": 16_384}


def guards_missed(wanted: list[Guard]) -> list[Guard]:
    """`--dtype` also selects by the other operands' types, so some of the tests cannot help."""
    by_subject = defaultdict(list)
    for guard in wanted:
        by_subject[guard.op, guard.dtype].append(guard)
    found = []
    for (op, dtype), left in by_subject.items():
        cases = random_cases(op=op, dtype=dtype)
        for _ in range(TESTS // 100):
            left = missed(left, (case.graph for case in islice(cases, 100 if left else 0)))
        found += left
    return found


def report_guards(wanted: list[Guard]) -> None:
    ops = {guard.op for guard in wanted}
    tier = (case.graph for case in select_cases(op=ops, kind="operator", test_type="positive"))
    print(f"the standard tier enters {len(wanted) - len(missed(wanted, tier))} of {len(wanted)}")
    left = guards_missed(wanted)
    print(f"random tests enter {len(wanted) - len(left)}, and miss:", *left, sep="\n  ")


def guarded_faults() -> list[Fault]:
    """They are in no audit, as no fixed tier is meant to catch them all."""
    others = set(REGISTRY)
    for file in sorted(Path(__file__).parent.glob("fast_paths/[a-z]*.py")):
        import_module(f"benchmarks.fast_paths.{file.stem}")
    return [fault for name, fault in REGISTRY.items() if name not in others]


def uncaught(op: str, faults: list[Fault], cases: Iterable[Planned]) -> set[tuple[str, object]]:
    """The pairs of a fault and a type row. All of the operator's faults share its time."""
    left = {(f.name, (op, str(row))) for f in faults for own, row in f.rows if own == op}
    chosen, found = Chosen({name for name, _ in left}, (), ()), Findings()
    start, tests = time.process_time(), 0
    for tests, case in zip(count(1), cases, strict=False):  # noqa: B007
        examine(case.load(), chosen, found)
        if len(found.caught) == len(left) or time.process_time() - start > SECONDS:
            break
    print(f"  {op}: {tests} tests, {time.process_time() - start:.1f} s", flush=True)
    return {*left.difference(found.caught)}


def report_faults() -> None:
    faults = guarded_faults()
    ops = sorted({op for fault in faults for op, _ in fault.rows})
    sources = {
        "the standard tier": lambda op: select_cases(op=op, kind="operator", test_type="positive"),
        "random tests": lambda op: random_cases(op=op),
    }
    for name, cases in sources.items():
        left = set().union(*(uncaught(op, faults, cases(op)) for op in ops))
        rows = [sum(fault.name == own for own, _ in left) for fault in faults]
        somewhere = sum(n < len(fault.rows) for fault, n in zip(faults, rows, strict=True))
        print(f"{name}: of {len(faults)}, {somewhere} caught, {rows.count(0)} in every type row")
        if name == "random tests":
            print(*sorted(map(str, left)), sep="\n")


def tests_a_second(*flags: str) -> float:
    """Of the whole command, start-up and its worker included."""
    command = [sys.executable, "-m", "tosavec.cli", "fuzz", "-j1", f"--tests={TIMED_TESTS}"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, *flags], check=True, capture_output=True)
    return TIMED_TESTS / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def report_speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        limits = Path(folder, "small.json")
        limits.write_text(json.dumps(SMALL))
        print(
            f"small operator tests: {tests_a_second('--kind=operator', f'--limits={limits}'):.0f}"
        )
    print(f"operator tests: {tests_a_second('--kind=operator'):.0f}")
    print(f"graphs: {tests_a_second('--kind=graph'):.0f}")


if __name__ == "__main__":
    threadpool_limits(1)
    reports = {"guards": lambda: report_guards(guards()), "faults": report_faults}
    (reports | {"speed": report_speed})[sys.argv[1]]()
