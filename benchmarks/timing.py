"""Times whole commands, for the tables of speed.py."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BIN = Path(sys.executable).parent
VERSUS = "Work", "tosavec", "Arm's tools", "Times as fast", "Goal"

Table = Iterator[Sequence[str]]
"""The headings, then the rows."""


class Failed(Exception):
    """A timed command went wrong. That ends its part, but not the others."""


@dataclass(frozen=True, order=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    """The peak resident size of the largest process."""


def cost(
    *words: object, cwd: Path | None = None, env: dict[str, str] | None = None, code: int = 0
) -> Cost:
    """`code` is the exit code to expect."""
    command = list(map(str, words))
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            log.seek(0)
            said = log.read()[-2000:]
            raise Failed(f"exit code {process.returncode} from {shlex.join(command)}\n{said}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * 1024 / 1e6)


tosavec = partial(cost, BIN / "tosavec")
python = partial(cost, sys.executable, "-c")


def best(runs: int, *measures: Callable[[], Cost]) -> list[Cost]:
    """The quickest run of each. They take turns, so that a slow spell falls on all alike."""
    rounds = [[measure() for measure in measures] for _ in range(runs)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def fresh(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def marked(figure: str, is_met: bool) -> str:
    return figure if is_met else f"**{figure}**"


def versus(work: str, ours: float, theirs: float, goal: int, unit: str = "s") -> Sequence[str]:
    ratio = marked(f"{theirs / ours:.1f}", theirs / ours >= goal)
    return work, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", ratio, str(goal)
