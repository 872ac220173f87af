"""Spreads work over processes, so that a crash or a hang costs one item."""

from __future__ import annotations

import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

BATCH = 32
"""Items handed to a worker at a time: enough to hide the cost of handing them over."""


@dataclass(frozen=True)
class Lost:
    """Stands for the result of an item whose worker died or ran out of time."""

    cause: str


class Executor(Protocol):
    def map(
        self, work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], timeout: float | None
    ) -> Iterator[tuple[T, R | Lost]]:
        """Each item with its result, in any order. `work` gives one result for each of a batch."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Sequence[T], workers: int) -> list[Sequence[T]]:
    size = max(1, min(BATCH, len(items) // (4 * workers)))
    return [items[start : start + size] for start in range(0, len(items), size)]


@dataclass(frozen=True)
class LocalPool:
    """Worker processes on this machine. Work with no timeout is ours, and may stay in-process."""

    jobs: int

    def map(
        self, work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], timeout: float | None
    ) -> Iterator[tuple[T, R | Lost]]:
        workers = min(self.jobs, len(items))
        if timeout is None and workers <= 1:
            return ((item, work([item])[0]) for item in items)
        return _in_workers(work, deque(batches(items, workers)), workers, timeout)


def _in_workers(
    work: Callable[[Sequence[T]], Sequence[R]],
    waiting: deque[Sequence[T]],
    workers: int,
    timeout: float | None,
) -> Iterator[tuple[T, R | Lost]]:
    from concurrent.futures import FIRST_COMPLETED, wait

    from pebble import ProcessExpired, ProcessPool

    pool = ProcessPool(workers, initializer=_start_worker)
    running: dict[Any, Sequence[T]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < 3 * workers:
                batch = waiting.popleft()
                running[pool.schedule(work, args=[batch], timeout=timeout)] = batch
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                try:
                    yield from zip(batch, future.result(), strict=True)
                except (TimeoutError, ProcessExpired) as error:
                    if len(batch) > 1:  # alone, each item answers only for itself
                        waiting.extendleft([item] for item in batch)
                    elif isinstance(error, TimeoutError):
                        yield batch[0], Lost(f"timed out after {timeout:g} s")
                    else:
                        yield batch[0], Lost(f"the worker {describe_exit(error.exitcode)}")
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        pool.join()


def describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"


def _start_worker() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # the workers already fill the cores
