"""Spreads work over processes, so that the death of one costs one item."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from operator import length_hint
from typing import Protocol, TypeVar

from tosavec.runner.workers.work import Limits, Lost, batches, cores, keep_freed_memory, on_one_core

__all__ = ["Executor", "LocalPool", "Lost", "cores", "keep_freed_memory"]

T = TypeVar("T")
R = TypeVar("R")


class Executor(Protocol):
    def map(
        self, work: Callable[[Sequence[T]], Iterable[R]], items: Iterable[T], timeout: float | None
    ) -> Generator[tuple[T, R | Lost]]:
        """Each item with its result, in any order. Items are drawn only as workers need them.

        `work` gives one result for each of a batch, in order. If its process dies, the items that
        are left run again alone. BadInput from `work` ends the map.

        `timeout` is for work that runs an implementation: the seconds that each call may take.
        """


@dataclass(frozen=True)
class LocalPool:
    """Worker processes on this machine. One job with no implementation stays in this process."""

    jobs: int
    memory: int | None = None
    """Resident bytes for each worker's implementation, in place of the default."""

    def map(
        self, work: Callable[[Sequence[T]], Iterable[R]], items: Iterable[T], timeout: float | None
    ) -> Generator[tuple[T, R | Lost]]:
        workers = max(1, min(self.jobs, length_hint(items, self.jobs)))
        if timeout is None and workers == 1:
            yield from _in_this_process(work, items)
            return
        from tosavec.runner.workers.pool import Pool  # slow to import for one small test

        with closing(Pool(work, workers, Limits.of(timeout, self.memory, workers))) as pool:
            yield from pool.map(batches(items, workers))


def _in_this_process(
    work: Callable[[Sequence[T]], Iterable[R]], items: Iterable[T]
) -> Generator[tuple[T, R]]:
    keep_freed_memory()
    with on_one_core() if length_hint(items) != 1 else nullcontext():  # one item may be quick
        yield from ((item, result) for item in items for result in work([item]))
