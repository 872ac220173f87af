"""Spreads work over a Dask cluster.

Each of Dask's worker threads drives a local pool of one process. So the limits and the isolation
are as on one machine, and neither a test nor an implementation can bring a Dask worker down.
"""

from __future__ import annotations

import logging
import multiprocessing
import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, TypeVar

from tosavec.runner.workers.pool import Pool
from tosavec.runner.workers.work import Limits, Lost, Stopped, batches, cores
from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput, install_hint

T = TypeVar("T")
R = TypeVar("R")

CONNECT = 5.0
"""Seconds to wait for the scheduler."""
NO_WORKERS = 60.0
"""Seconds to wait while the cluster has no worker: it may be starting some."""
_IDLE = 30.0
"""Seconds after which a process with no work ends, in case its client has vanished."""
_AHEAD = 3
"""Batches in flight for each worker thread. Only these are in memory."""


@contextmanager
def connect(address: str, memory: int | None = None) -> Iterator[DaskPool]:
    """Raises BadInput."""
    if not address.strip():
        raise BadInput("--scheduler is empty")
    try:
        from distributed import Client
    except ImportError as error:
        raise BadInput(f"--scheduler needs Dask: {error}; {install_hint('dask')}") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters is raised too
    try:
        client = Client(address, timeout=CONNECT, set_as_default=False)
    except Exception as error:  # each transport has its own
        raise BadInput(f"--scheduler {address}: no Dask scheduler answers: {error}") from None
    try:
        versions = client.run(resolve_name, "tosavec.schemas:TOOL_VERSION", on_error="return")
        for worker, found in versions.items():
            if found != TOOL_VERSION:
                has = f"tosavec {found}" if isinstance(found, str) else "no tosavec"
                raise BadInput(f"the Dask worker {worker} has {has}; it needs {TOOL_VERSION}")
        yield DaskPool(client, memory)
    finally:
        with suppress(TimeoutError):  # the scheduler may be gone
            client.close(CONNECT)


@dataclass(frozen=True)
class _Order:
    """What the batches of one map share."""

    token: str
    work: bytes
    timeout: float | None
    memory: int | None


@dataclass(frozen=True)
class DaskPool:
    client: Any
    memory: int | None = None

    def map(
        self, work: Callable[[Sequence[T]], Iterable[R]], items: Iterable[T], timeout: float | None
    ) -> Generator[tuple[T, R | Lost]]:
        """Raises Stopped if the cluster is gone."""
        order = _Order(uuid.uuid4().hex, pickle.dumps(work), timeout, self.memory)
        threads = self._threads()
        waiting = batches(items, max(threads, 1))
        running: dict[Any, Sequence[T]] = {}
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        asked = staffed = time.monotonic()
        try:
            while self.client.status == "running" and asked - staffed < NO_WORKERS:
                while len(running) < _AHEAD * max(threads, 1) and (batch := next(waiting, None)):
                    future = self.client.submit(_run, order, pickle.dumps(batch), pure=False)
                    running[future] = batch
                    future.add_done_callback(finished.put)
                if not running:
                    return
                with suppress(queue.Empty):
                    future = finished.get(timeout=1)
                    if answers := _answers(future, len(running[future])):
                        yield from zip(running.pop(future), answers, strict=True)
                    else:
                        finished.put(future)
                if time.monotonic() - asked >= 1:
                    threads, asked = self._threads(), time.monotonic()
                    staffed = asked if threads else staffed
            raise Stopped("the Dask cluster has no scheduler or no workers left")
        finally:
            with suppress(Exception):  # the cluster may be gone; idle processes end by themselves
                self.client.cancel(list(running))
                self.client.run(_finish, order.token, callback_timeout=CONNECT)

    def _threads(self) -> int:
        with suppress(Exception):  # the cluster may be gone
            return int(sum(self.client.nthreads(callback_timeout=CONNECT).values()))
        return 0


def _answers(future: Any, count: int) -> list[Any]:
    """Empty if they are not to be had yet: Dask runs the batches of a dead worker again."""
    try:
        return list(future.result(NO_WORKERS))  # the worker that holds them may have died since
    except BadInput:
        raise
    except Exception as error:
        if isinstance(error, TimeoutError) and future.status != "error":
            return []
        return [Lost(f"the Dask cluster gave no answer: {type(error).__name__}: {error}")] * count


class _Lane:
    """A process on a Dask worker. It outlives a batch, and so does its implementation."""

    def __init__(self, order: _Order) -> None:
        multiprocessing.current_process().daemon = False  # a nanny's worker could start no process
        limits = Limits.of(order.timeout, order.memory, cores())
        self.pool = Pool(pickle.loads(order.work), 1, limits)
        self.timer: threading.Timer | None = None


_lock = threading.Lock()
_idle: dict[str, list[_Lane]] = {}
"""By the token of each map that is going on."""


def _run(order: _Order, pickled: bytes) -> list[Any]:
    """On a Dask worker: the answers to a batch, in its order."""
    with _lock:
        idle = _idle.setdefault(order.token, [])
        lane = idle.pop() if idle else _Lane(order)
    if lane.timer:
        lane.timer.cancel()
    answers = []
    try:
        for _, answer in lane.pool.map(iter([pickle.loads(pickled)])):  # one process keeps order
            answers.append(answer)
            if order.token not in _idle:
                break
    except BaseException:
        lane.pool.close()
        raise
    with _lock:
        if order.token in _idle:
            _idle[order.token].append(lane)
            lane.timer = threading.Timer(_IDLE, _retire, [order.token, lane])
            lane.timer.daemon = True
            lane.timer.start()
        else:
            lane.pool.close()
    return answers


def _retire(token: str, lane: _Lane) -> None:
    with _lock:
        if lane in _idle.get(token, ()):
            _idle[token].remove(lane)
            lane.pool.close()


def _finish(token: str) -> None:
    with _lock:
        for lane in _idle.pop(token, ()):
            lane.pool.close()
