"""The terms between an executor and its work: batches, limits, and the ways to get no result."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import islice
from operator import length_hint
from typing import Any, Literal, TypeVar

from tosavec.schemas.errors import BadInput

T = TypeVar("T")
Work = Callable[[Sequence[Any]], Iterable[Any]]

BATCH = 32
"""Items handed to a worker at a time: enough to hide the cost of handing them over."""
GIB = 1 << 30
START_UP = 30.0
"""Seconds that an implementation may take to start, however short the timeout is; or to close."""


LossKind = Literal["crash", "unread", "time", "memory"]
"""`unread` is the crash of a server that had not read its request."""


@dataclass(frozen=True)
class Lost:
    """Stands for the result of an item whose process died or broke a limit."""

    cause: str
    kind: LossKind = "crash"


class Ended(BaseException):
    """Raised in a worker whose program has ended, so that it is lost as if it had ended itself.

    It is no Exception, since those are the answers of a backend that can go on.
    """

    def __init__(self, code: int, kind: LossKind) -> None:
        super().__init__(code, kind)
        self.code, self.kind = code, kind


class Stopped(BadInput):
    """Work that had begun cannot go on. The results so far still hold."""


@dataclass(frozen=True)
class Limits:
    """What an implementation may use. Our own work has no limits."""

    timeout: float = math.inf
    """Seconds for one call."""
    start_up: float = math.inf
    memory: float = math.inf
    """Resident bytes of its process and all that it starts."""

    @classmethod
    def of(cls, timeout: float | None, memory: int | None, workers: int) -> "Limits":
        """The default memory is a worker's share of three quarters of this machine, 2 to 8 GiB."""
        if timeout is None:
            return cls()
        import psutil  # slow to import for one small test

        share = psutil.virtual_memory().total * 3 // 4 // workers
        return cls(timeout, max(timeout, START_UP), memory or min(max(share, 2 * GIB), 8 * GIB))


NO_LIMITS = Limits()
LIMITS = ContextVar("LIMITS", default=NO_LIMITS)
"""In a worker: those that its executor set."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache  # a second block would come from the heap, and be filled
def keep_freed_memory() -> None:
    """glibc keeps up to twice its largest freed block, which spares later arrays page faults."""
    bytes(31 << 20)


@contextmanager
def on_one_core() -> Iterator[None]:
    """For long work in the main process. Our blocks are small, so more BLAS threads only spin."""
    from threadpoolctl import threadpool_limits

    keep_freed_memory()
    with threadpool_limits(1):
        yield


def batches(items: Iterable[T], workers: int) -> Iterator[list[T]]:
    """At least four for each worker. Of a stream with no known length, they start small."""
    expected, seen, stream = length_hint(items), 0, iter(items)
    while True:
        share = max(expected, seen) // (4 * workers)
        batch = list(islice(stream, min(max(share, 1), BATCH)))
        if not batch:
            return
        seen += len(batch)
        yield batch
