"""Hands out the chunks that are still to do, adds up the answers, and keeps the state file."""

import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from tosavec.explore.sweep.chunks import Chunk, ChunkWork, Graded, Ungraded
from tosavec.explore.sweep.findings import Losses, finding
from tosavec.explore.sweep.subjects import sweep_of
from tosavec.explore.sweep.tally import add
from tosavec.runner.backends import BackendSpec
from tosavec.runner.workers.executor import Executor
from tosavec.runner.workers.work import Lost, Stopped
from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Status
from tosavec.schemas.results.sweep import (
    SWEEP_FORMAT,
    Progress,
    State,
    Subject,
    SweepRun,
    read_state,
    write_state,
)

_MAX_CAUSES = 20
_SAVE_EVERY = 2.0
"""Seconds of work that a killed sweep may lose."""


class Sweeper:
    """With `path`, it goes on from the state there. Raises BadInput if that is another sweep's."""

    def __init__(
        self, backend: BackendSpec, subjects: Sequence[Subject], path: Path | None = None
    ) -> None:
        self.work, self.path = ChunkWork(backend, subjects), path
        self.losses = [Losses() for _ in subjects]
        self.state = State(
            sweep_format=SWEEP_FORMAT,
            tool_version=TOOL_VERSION,
            implementation=str(backend),
            sweeps=[Progress(s, bytes(sweep_of(s).space.chunk_count)) for s in subjects],
        )
        if path and path.exists():
            self.state = _resumed(path, self.state)
        self.resumed = sum(progress.done.count(1) for progress in self.state.sweeps)

    def pending(self) -> list[Chunk]:
        """A chunk that crashed is still to do."""
        return [
            Chunk(sweep, number)
            for sweep, progress in enumerate(self.state.sweeps)
            for number, is_done in enumerate(progress.done)
            if not is_done
        ]

    def run(self, executor: Executor, timeout: float) -> Generator[Chunk]:
        """Each pending chunk as it ends. Raises BadInput if the backend cannot start."""
        saved = -_SAVE_EVERY
        try:
            for chunk, answer in self._answers(executor, timeout):
                self._record(chunk, answer)
                if time.monotonic() - saved >= _SAVE_EVERY:
                    self._save()
                    saved = time.monotonic()
                yield chunk
        finally:
            self._save()

    def _answers(
        self, executor: Executor, timeout: float
    ) -> Iterator[tuple[Chunk, Graded | Ungraded | Lost]]:
        """If the sweep cannot go on, the chunks that are left are lost."""
        left = dict.fromkeys(self.pending())
        try:
            for chunk, answer in executor.map(self.work, list(left), timeout):
                del left[chunk]
                yield chunk, answer
        except Stopped as error:
            yield from ((chunk, Lost(str(error))) for chunk in left)

    def _record(self, chunk: Chunk, answer: Graded | Ungraded | Lost) -> None:
        sweep, number = chunk
        if isinstance(answer, Lost):
            answer = Ungraded(Status.ERROR, answer.cause)
        for culprit, message in answer.charges:
            self._lose(culprit, Ungraded(Status.ERROR, message))
        if isinstance(answer, Ungraded):
            self._lose(chunk, Ungraded(answer.status, answer.message))
            return
        old = self.state.sweeps[sweep]
        done, tallies = old.done[:number] + b"\1" + old.done[number + 1 :], dict(old.tallies)
        add(tallies, answer.tallies)
        # One assignment, so that Ctrl-C cannot leave a chunk half counted.
        self.state.sweeps[sweep] = Progress(
            old.subject, done, old.left_out + answer.left_out, tallies
        )

    def _lose(self, chunk: Chunk, cause: Ungraded) -> None:
        losses = self.losses[chunk.sweep]
        if cause not in losses and len(losses) >= _MAX_CAUSES:
            cause = Ungraded(cause.status, "other causes")
        losses.setdefault(cause, []).append(chunk.number)

    def _save(self) -> None:
        """A run that graded nothing, as with a mistyped backend, must not claim the file."""
        if self.path and any(1 in progress.done for progress in self.state.sweeps):
            write_state(self.path, self.state)

    def forget_if_finished(self) -> None:
        """The next run may be of a rebuilt implementation, which old results must not pass."""
        if self.path and not self.pending():
            self.path.unlink(missing_ok=True)

    def result(self, interrupted: bool = False) -> SweepRun:
        found = tuple(map(finding, self.state.sweeps, self.losses))
        return SweepRun(
            spec_version=self.state.sweeps[0].subject.spec_version,
            implementation=self.state.implementation,
            interrupted=interrupted,
            resumed=self.resumed,
            summary=dict(Counter(one.status for one in found)),
            sweeps=found,
        )


def _resumed(path: Path, fresh: State) -> State:
    old = read_state(path)
    for (kind, theirs), ours in zip(_identity(old).items(), _identity(fresh).values(), strict=True):
        if theirs != ours:
            raise BadInput(
                f"{path} holds the state of another sweep: its {kind} is {theirs}, not {ours}."
                " Delete it, or name another file"
            )
    return old


def _identity(state: State) -> dict[str, str]:
    return {
        "version": f"{state.tool_version} (format {state.sweep_format})",
        "implementation": state.implementation,
        "subject": ", ".join(str(progress.subject) for progress in state.sweeps),
        "--chunk": ", ".join({str(progress.subject.chunk): None for progress in state.sweeps}),
        "chunk count": ", ".join(str(len(progress.done)) for progress in state.sweeps),
    }
