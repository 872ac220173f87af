"""What random tests reach, and how fast they run. Run it from the project's root:

python -m benchmarks.fuzz guards    the guards that 5,000 tests of an operator and type enter
python -m benchmarks.fuzz faults    the guarded faults that two minutes on an operator catch
python -m benchmarks.fuzz speed     tests for each second of CPU time
python -m benchmarks.fuzz fair      the legal variants that 20,000 tests fail

`guards` and `faults` take the held-back set. With `practice` after them, they take the first set.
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
from itertools import islice
from pathlib import Path
from pkgutil import iter_modules

from threadpoolctl import threadpool_limits

from benchmarks.fast_paths.held_back.guards import guards as held_back_guards
from benchmarks.guards import Guard, guards, missed
from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.audit.faults import CATALOGUE
from tosavec.audit.faults.record import REGISTRY, Fault
from tosavec.generator import random_cases, select_cases
from tosavec.generator.case import Planned
from tosavec.verify.variants import VARIANTS
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS

TESTS, SECONDS, FAIR_TESTS = 5000, 120, 20_000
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


def guarded_faults(package: str) -> list[Fault]:
    """They are in no audit, as no fixed tier is meant to catch them all."""
    others = {*REGISTRY, *CATALOGUE}
    for module in iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
    return [fault for name, fault in REGISTRY.items() if name not in others]


def first_catches(faults: Iterable[Fault], cases: Iterable[Planned]) -> dict[str, float]:
    """By a fault's name, the CPU seconds until a test caught it. The faults share the time."""
    left, seconds = {fault.name for fault in faults}, dict[str, float]()
    start = time.process_time()
    for case in cases:
        found = Findings()
        examine(case.load(), Chosen(left, (), ()), found)
        spent = time.process_time() - start
        if spent > SECONDS:
            break
        seconds |= {key[0]: spent for key in found.caught}
        left -= seconds.keys()
        if not left:
            break
    return seconds


def report_faults(faults: list[Fault]) -> None:
    """A fault that is planted in several operators is tried in the first."""
    by_operator = defaultdict(list)
    for fault in faults:
        by_operator[min(op for op, _ in fault.rows)].append(fault)
    in_tier, at_random = dict[str, float](), dict[str, float]()
    for op, own in sorted(by_operator.items()):
        in_tier |= first_catches(own, select_cases(op=op, kind="operator", test_type="positive"))
        at_random |= first_catches(own, random_cases(op=op))
        for fault in own:
            took = f"{at_random[fault.name]:.1f} s" if fault.name in at_random else "MISSED"
            print(f"{took:>8}  {op} {fault.name}", flush=True)
    print(f"of {len(faults)}, the standard tier catches {len(in_tier)}")
    print(f"and random tests catch {len(at_random)}")


def report_fairness() -> None:
    chosen, found = Chosen((), (), {*VARIANTS, *SEQUENCE_VARIANTS}), Findings()
    for case in islice(random_cases(seed=1), FAIR_TESTS):
        examine(case.load(), chosen, found)
    print(*found.unfair, f"{len(found.unfair)} failures", sep="\n")


def tests_a_second(tests: int, *flags: str) -> float:
    """Of the whole command, start-up and its worker included."""
    command = [sys.executable, "-m", "tosavec.cli", "fuzz", "-j1", f"--tests={tests}"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, *flags], check=True, capture_output=True)
    return tests / (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def report_speed() -> None:
    with tempfile.TemporaryDirectory() as folder:
        limits = Path(folder, "small.json")
        limits.write_text(json.dumps(SMALL))
        small = tests_a_second(10_000, "--kind=operator", f"--limits={limits}")
    print(f"small operator tests: {small:.0f}")
    print(f"operator tests: {tests_a_second(10_000, '--kind=operator'):.0f}")
    print(f"graphs: {tests_a_second(1000, '--kind=graph'):.0f}")


if __name__ == "__main__":
    threadpool_limits(1)
    is_practice = sys.argv[2:] == ["practice"]
    package = "benchmarks.fast_paths" if is_practice else "benchmarks.fast_paths.held_back"
    reports = {
        "guards": lambda: report_guards(guards() if is_practice else held_back_guards()),
        "faults": lambda: report_faults(guarded_faults(package)),
        "fair": report_fairness,
        "speed": report_speed,
    }
    reports[sys.argv[1]]()
