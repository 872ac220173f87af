"""The process in which a backend lives. We make and grade nothing there.

So what a backend does to its process, such as flushing subnormals, changing folder or corrupting
the heap, reaches only its own later calls, and the limits count only what it uses.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

from tosavec.lowering.forms import FORMS
from tosavec.runner.backends import Backend, BackendSpec, BatchBackend, CannotStart
from tosavec.runner.backends.command import Command, Program
from tosavec.runner.backends.compile_only import CompileOnly
from tosavec.runner.backends.protocol import Closing, CompilingBackend, DynamicBackend
from tosavec.runner.calls import Answer, CompiledOnce, call, call_batch, plain_error, writable
from tosavec.runner.workers.work import LIMITS, START_UP, Lost, Stopped
from tosavec.runner.workers.worker import Worker, die_at_once_with_parent, uninterrupted
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.testcase import Test

_QUICK = "builtin", "onnxruntime"
"""Their tests are so short that changing process for each would cost a fifth of a run."""
_MOST_UNANSWERED = 3
_CLOSE = ()
"""As a message: there are no more tests."""


class Abilities(NamedTuple):
    takes_batches: bool
    is_command: bool
    """Whether each test gets a new process anyway."""
    runs_sizes: bool
    """Whether it can leave dimensions unknown."""


class Host:
    """Starts the process when it is needed, and ends it when either of the two is gone."""

    def __init__(self, spec: BackendSpec, compiles_once: bool) -> None:
        self.spec, self.compiles_once = spec, compiles_once
        self.is_fresh = True
        """Whether the next call will be the first of its process."""
        self._worker: Worker | None = None
        self._traits: Abilities | None = None
        self._failure: BadInput | None = None
        self._has_answered, self._unanswered = False, set[str]()

    def start(self) -> Abilities:
        """Start the backend, unless it has before. Raises BadInput if it cannot."""
        return self._traits or self._start()

    def call(self, tests: Sequence[Test]) -> list[Answer] | Lost | None:
        """None if several tests fail as a batch. Raises BadInput if the backend cannot start."""
        if not self._worker:
            self._start()
        limits = LIMITS.get()
        # A server does not say when it is ready, so its first test waits for that too.
        timeout = limits.timeout + (limits.start_up if self.spec.is_server and self.is_fresh else 0)
        self.is_fresh = False
        reply: list[Answer] | Lost | None = self._ask(list(map(writable, tests)), timeout)
        for answer in reply if isinstance(reply, list) else ():
            if isinstance(answer, CannotStart):
                raise BadInput(str(answer))
        if not isinstance(reply, Lost):
            self._has_answered = True
        elif self.spec.is_server and not self._has_answered:
            return self._never_answered(tests, reply)
        elif reply.kind == "unread":  # it has shown that it can start
            return Lost(f"{reply.cause}\nthe server had not read this test", "crash")
        return reply

    def _never_answered(self, tests: Sequence[Test], lost: Lost) -> Lost:
        """Such a server more likely cannot start, or answers in the wrong form, than has a bug."""
        if lost.kind == "unread":
            raise BadInput(f"--server cannot start; before it read a test, {lost.cause}")
        if lost.kind != "time":
            return lost
        cause = f"the server has printed no line like `tosavec: 0`, and {lost.cause}"
        self._unanswered.update(test.name for test in tests)
        if len(self._unanswered) >= _MOST_UNANSWERED:
            raise BadInput(cause)
        return Lost(cause, lost.kind)

    def stop(self) -> None:
        if self._worker:
            self._finalize()
        self._worker, self.is_fresh = None, True

    def _start(self) -> Abilities:
        """A start that fails is not tried again: it may have taken all of its time."""
        if self._failure:
            raise self._failure.with_traceback(None)
        limits, server = LIMITS.get(), _Server(self.spec, self.compiles_once)
        with uninterrupted():
            self._worker = Worker("the implementation", server, limits.memory)
            self._finalize = Finalize(self, _end, [self._worker], exitpriority=0)
        reply = self._ask(None, limits.start_up)
        if isinstance(reply, Abilities):
            self._traits = reply
            return reply
        self.stop()
        cause = self._explain(reply) if isinstance(reply, Lost) else str(reply)
        self._failure = (
            Stopped(f"the run stopped early: {cause}") if self._traits else BadInput(cause)
        )
        raise self._failure

    def _explain(self, lost: Lost) -> str:
        cause = f"the backend {self.spec.name} cannot start: {lost.cause}"
        return f"{cause}; a longer --timeout gives it more time" if lost.kind == "time" else cause

    def _ask(self, message: object, timeout: float) -> Any:
        assert self._worker
        self._worker.send(message, timeout)
        reply = self._worker.receive()
        if isinstance(reply, Lost):
            self._finalize.cancel()
            self._worker, self.is_fresh = None, True
        return reply


def _end(worker: Worker) -> None:
    worker.send(_CLOSE, START_UP)
    if not isinstance(worker.receive(), Lost):
        Worker.dismiss(worker)
        worker.end()


@dataclass
class _Server:
    """The other end. Its first message asks it to start, and each later one holds tests."""

    spec: BackendSpec
    compiles_once: bool
    backend: Backend | None = None

    def __call__(self, tests: Sequence[Test]) -> Iterator[object]:
        if tests == _CLOSE:
            yield self._close()
        elif self.backend is None:
            yield self._start()
        elif len(tests) > 1 and isinstance(self.backend, BatchBackend) and _are_plain(tests):
            yield call_batch(self.backend, tests)
        else:
            yield [call(self.backend, test) for test in tests]

    def _close(self) -> bool:
        if self.backend is not None and isinstance(backend := self.spec.create(), Closing):
            try:
                backend.close()
            except Exception as error:  # every test has its result by now
                print(f"{self.spec.name}: close() failed: {plain_error(error)}")
        return True

    def _start(self) -> Abilities | str:
        die_at_once_with_parent()
        try:
            self.backend = backend = self.spec.create()
        except BadInput as error:
            return str(error)
        if self.compiles_once and isinstance(backend, CompilingBackend):
            self.backend = CompiledOnce(backend)
        takes_batches = isinstance(backend, BatchBackend) or self.spec.name.lower() in _QUICK
        inner = backend.backend if isinstance(backend, CompileOnly) else backend
        return Abilities(takes_batches, isinstance(inner, Command), _runs_sizes(backend))


def _runs_sizes(backend: Backend) -> bool:
    if isinstance(backend, Program):  # only these forms have unknown dimensions
        return any(form in FORMS for form in backend.forms)
    return isinstance(backend, DynamicBackend)


def _are_plain(tests: Sequence[Test]) -> bool:
    return all(test.invocations == 1 and not test.sizes for test in tests)
