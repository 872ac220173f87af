"""The flags that say where an implementation runs, and within which limits."""

from __future__ import annotations

import os
import select
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import click

from tosavec.cli.options import grouped, option

if TYPE_CHECKING:
    from tosavec.runner.workers.executor import Executor

_TERMINATED = "terminated"


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: float | None

    @property
    def memory_bytes(self) -> int | None:
        from tosavec.runner.workers.work import GIB

        return int(self.memory * GIB) if self.memory else None


@dataclass(frozen=True)
class Execution(Limits):
    scheduler: str | None

    @contextmanager
    def executor(self, jobs: int | None) -> Iterator[Executor]:
        from tosavec.runner.workers.executor import LocalPool
        from tosavec.runner.workers.work import cores

        interrupt_on_sigterm()
        if self.scheduler is None:
            yield LocalPool(jobs or cores(), self.memory_bytes)
            return
        from tosavec.runner.workers.dask import connect

        with connect(self.scheduler, self.memory_bytes) as pool:
            yield pool


def interrupt_on_sigterm() -> None:
    """Take SIGTERM, as from a CI server, and SIGHUP for Ctrl-C: finished work is worth keeping."""
    meta = click.get_current_context().meta

    def interrupt(*_: object) -> None:
        _discard_output_to_nobody()
        # They often come twice, and the second must not cut the reports short.
        if not meta.get(_TERMINATED):
            meta[_TERMINATED] = True
            raise KeyboardInterrupt

    for number in signal.Signals:
        # nohup asks for SIGHUP to be ignored.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            restore = partial(signal.signal, number, signal.signal(number, interrupt))
            click.get_current_context().call_on_close(restore)


def was_terminated() -> bool:
    """Whether one of those has come: the process may be killed soon, and nobody is watching."""
    return bool(click.get_current_context().meta.get(_TERMINATED))


def _discard_output_to_nobody() -> None:
    """Printing to a terminal that has hung up would raise, before the files are written."""
    streams = select.poll()
    for descriptor in (1, 2):
        streams.register(descriptor, select.POLLHUP)
    for descriptor, _ in streams.poll(0):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


_HEADING = "Running it"
_LIMITS = (
    option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=120.0,
        show_default=True,
        help="Seconds that the implementation may take for one test."
        " It may take as long to start, and at least 30.",
    ),
    option(
        "--memory",
        type=click.FloatRange(min=0, max=1e6, min_open=True),
        metavar="GIB",
        help="Resident memory for each instance of the implementation, with its children."
        " Default: 2 to 8, by the machine's size.",
    ),
)
limit_options = grouped("limits", _HEADING, Limits, *_LIMITS)
execution_options = grouped(
    "execution",
    _HEADING,
    Execution,
    *_LIMITS,
    option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this Dask cluster, such as tcp://host:8786, in place of -j local workers.",
    ),
)
