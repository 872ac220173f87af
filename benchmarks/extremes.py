"""Inputs at which a simple method would be slow or large."""

import json
import random
from pathlib import Path

from timing import Table, fresh, tosavec

_SIZES = {
    "FFT2D of 1024x1024": "--op fft2d --target-shape 1,1024,1024 --arguments inverse=false",
    "FFT2D of 2048x2048": "--op fft2d --target-shape 1,2048,2048 --arguments inverse=false",
    "TRANSPOSE_CONV2D of 2x2, kernel and stride 512": (
        "--op transpose_conv2d --target-dtype int8 --target-shape 1,2,2,1 --conv-kernel 512,512"
        " --arguments stride=512 --arguments oc=1 --arguments out_pad=0"
    ),
    "int16 TABLE of 10 million elements (60 MB of tensors)": (
        "--op table --target-dtype int16 --target-shape 1000,10000"
    ),
    "int8 AVG_POOL2D of 10 million elements (20 MB of tensors)": (
        "--op avg_pool2d --target-dtype int8 --target-shape 1,1000,1000,10"
        " --arguments kernel=3 --arguments stride=1 --arguments pad=1"
    ),
    "The same of 90 elements": (
        "--op avg_pool2d --target-dtype int8 --target-shape 1,3,3,10"
        " --arguments kernel=3 --arguments stride=1 --arguments pad=1"
    ),
}


def extremes(out: Path) -> Table:
    yield "Run one test on builtin and grade it", "CPU time", "Peak of the largest process"
    for label, flags in _SIZES.items():
        suite = fresh(out / "extreme")
        tosavec("generate", suite, "--data", "random", "--shard", "1/1000", *flags.split())
        spent = tosavec("run", suite, "-j", 1)
        yield label, f"{spent.cpu:.1f} s", f"{spent.megabytes:.0f} MB"
    yield _many_expectations(fresh(out / "extreme"))


def _many_expectations(folder: Path) -> tuple[str, str, str]:
    """Most of the patterns start with a star, so that no operator's name rules them out."""
    results, known, dice = folder / "results.json", folder / "known.json", random.Random(0)
    tosavec("run", "--kind", "operator", "--test-type", "negative", "--json", results)
    run = json.loads(results.read_text())
    tests = run["tests"] * (7000 // len(run["tests"]) + 1)
    run["tests"] = [test | {"name": f"{test['name']}_{n}"} for n, test in enumerate(tests[:7000])]
    results.write_text(json.dumps(run))
    patterns = [f"*_{dice.randrange(99)}x{size}*_i8_*" for size in range(1000)]
    entries = [{"status": "flaky", "reason": "known", "tests": patterns}]
    known.write_text(json.dumps({"format": 1, "expectations": entries}))
    spent = tosavec("report", results, "--expect", known)
    label = "`report` of 7,000 tests with 1,000 expectation patterns"
    return label, f"{spent.cpu:.1f} s", f"{spent.megabytes:.0f} MB"
