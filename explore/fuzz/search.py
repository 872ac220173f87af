"""The loop that runs a stream of random tests."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from tosavec.explore.fuzz.known import judged
from tosavec.explore.fuzz.tally import Tally
from tosavec.generator.fuzz.stream import RandomCase, index_of
from tosavec.runner.run import Runner
from tosavec.runner.workers.executor import Executor
from tosavec.schemas.results import Result
from tosavec.schemas.results.expectations import Expectations


@dataclass
class Search:
    cases: Iterator[RandomCase]
    runner: Runner
    known: Expectations
    tally: Tally = field(default_factory=Tally)
    begun: int = 0
    _running: set[int] = field(default_factory=set)

    def run(
        self, executor: Executor, tests: int | None, seconds: float | None
    ) -> Generator[Result]:
        """Each result as it comes. When the time is up, the tests that have begun are dropped."""
        end = time.monotonic() + (seconds or math.inf)
        with closing(self.runner.run_all(self._sources(tests), executor)) as results:
            for result in results:
                index = index_of(result.name)
                if index not in self._running:
                    self.tally.withdraw_pass(result)
                self._running.discard(index)
                self.tally.add(own := judged(self.known, result))
                yield own
                if time.monotonic() > end:
                    return

    def _sources(self, tests: int | None) -> Iterator[RandomCase]:
        for case in islice(self.cases, tests):
            self.begun += 1
            self._running.add(case.index)
            yield case
