"""Worker processes that take batches of our own work, and are replaced when they die."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any

from tosavec.runner.workers.work import LIMITS, START_UP, Limits, Lost, Work
from tosavec.runner.workers.worker import Worker, ready, uninterrupted
from tosavec.schemas.errors import BadInput


class Pool:
    """Its workers start when they are needed, and last from one `map` to the next."""

    def __init__(self, work: Work, size: int, limits: Limits) -> None:
        self.serve, self.size = partial(_serve, work, limits), size
        self.jobs: dict[Worker, deque[Any]] = {}
        """The items that each has yet to answer for."""
        self.again: deque[Sequence[Any]] = deque()
        """What dead workers had left, in its order."""

    def map(self, batches: Iterator[Sequence[Any]]) -> Generator[tuple[Any, Any]]:
        while busy := self._hand_out(batches):
            for worker in ready(busy):
                yield from self._receive(worker)

    def close(self) -> None:
        with uninterrupted():
            if not self._busy():
                Worker.dismiss(*self.jobs, seconds=START_UP + 5)  # their backends are closing
            while self.jobs:
                self.jobs.popitem()[0].end()

    def _busy(self) -> list[Worker]:
        return [worker for worker, items in self.jobs.items() if items]

    def _hand_out(self, batches: Iterator[Sequence[Any]]) -> list[Worker]:
        """Give a batch to each worker that has none. Returns those with work."""
        while len(busy := self._busy()) < self.size:
            batch = self.again.popleft() if self.again else next(batches, None)
            if not batch:
                break
            with uninterrupted():
                idle = self.jobs.keys() - busy
                worker = idle.pop() if idle else Worker("tosavec's worker", self.serve)
                self.jobs[worker] = deque(batch)
            worker.send(batch)
        return busy

    def _receive(self, worker: Worker) -> Iterator[tuple[Any, Any]]:
        items, reply = self.jobs[worker], worker.receive()
        if isinstance(reply, BadInput):
            raise reply
        if not isinstance(reply, Lost):
            yield items.popleft(), reply[0]
            return
        del self.jobs[worker]
        if len(items) == 1:
            yield items[0], reply
        else:  # any of them may be the cause
            self.again.extendleft([item] for item in reversed(items))


def _serve(work: Work, limits: Limits, batch: Sequence[Any]) -> Iterator[tuple[Any] | BadInput]:
    LIMITS.set(limits)
    try:
        for result in work(batch):
            yield (result,)
    except BadInput as error:
        yield error
