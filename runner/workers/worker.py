"""One child process: what it does, and how its parent watches and ends it."""

from __future__ import annotations

import gc
import math
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (slow to import, so forked workers inherit it)
import psutil
from threadpoolctl import threadpool_limits

from tosavec.runner.workers.channel import Channel
from tosavec.runner.workers.work import GIB, Ended, Lost, keep_freed_memory

Serve = Callable[[Any], Iterable[Any]]
"""From a message to the replies to it."""

TAIL = 2000
"""Bytes kept from the end of what an implementation prints."""
_MAX_LOG = 1 << 24
_POLL = 0.25
"""Seconds between two checks of the limits."""
_THREADED = {"distributed", "jax", "iree.runtime", "onnxruntime", "openvino"}
"""Runtimes whose threads and devices do not survive a fork."""
_INTERRUPTS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    names = {known.value: known.name for known in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"


def last_words(output: bytes) -> str:
    return output[-TAIL:].decode(errors="replace").strip()


def _context() -> Any:
    """A fork starts at once, where it is safe."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    if not _THREADED & sys.modules.keys():
        return multiprocessing.get_context("fork")
    multiprocessing.set_forkserver_preload(["tosavec.runner.run"])
    return multiprocessing.get_context("forkserver")


class Worker:
    """Leads a process group and owns a scratch folder, so that nothing it starts outlives it."""

    def __init__(self, name: str, serve: Serve, memory: float = math.inf) -> None:
        """`name` is what the cause of a loss calls it."""
        self.name, self.memory = name, memory
        self.scratch = Path(tempfile.mkdtemp(prefix="tosavec-"))
        self.log = self.scratch / "stderr"
        self.log.touch()
        ours, theirs = socket.socketpair()
        with theirs:
            arguments = serve, theirs, self.log
            self.process = _context().Process(target=_main, args=arguments, daemon=True)
            self.process.start()
        ours.settimeout(_POLL)
        self.channel = Channel(ours, self._check)
        self.timeout = math.inf
        self.asked = self.measured = time.monotonic()
        self.broken: Lost | None = None
        """The limit that it broke."""
        # A fork begins with its parent's pages, which are not its own doing.
        self.inherited = self._resident() if memory < math.inf else 0

    def send(self, message: object, timeout: float = math.inf) -> None:
        """`timeout` is in seconds, until the reply."""
        self.asked, self.timeout = time.monotonic(), timeout
        with suppress(ConnectionError):  # a loss shows when it is next read
            self._check_memory()  # a run of quick replies may leak too
            self.channel.send(message)

    def receive(self) -> Any:
        """Its next reply; or Lost, and then it has been ended."""
        lost = None
        if not self.broken:
            with suppress(Exception):  # a corrupt process may send anything
                reply = self.channel.receive()
                if not isinstance(reply, Ended):
                    return reply
                lost = Lost(f"{self.name} {describe_exit(reply.code)}", reply.kind)
        lost = lost or self.broken
        if not lost:
            self.process.join(1)  # it closes the socket a moment before it ends
        said = self.end()
        lost = lost or Lost(f"{self.name} {describe_exit(self.process.exitcode)}")
        return Lost(f"{lost.cause}: {said}", lost.kind) if said else lost

    def _check(self) -> None:
        """Raises ConnectionError if it is not worth waiting for."""
        if not self.process.is_alive():  # a process that it forked holds the socket open
            raise ConnectionError
        if time.monotonic() - self.asked > self.timeout:
            self.broken = Lost(f"timed out after {self.timeout:g} s", "time")
            raise ConnectionError
        self._check_memory()
        with suppress(OSError):
            if self.log.stat().st_size > _MAX_LOG:
                os.truncate(self.log, 0)

    def _check_memory(self) -> None:
        if self.memory == math.inf or time.monotonic() - self.measured < _POLL:
            return
        self.measured = time.monotonic()
        if self._resident() - self.inherited > self.memory:
            limit = f"{self.memory / GIB:.3g} GiB of memory, the limit that --memory sets"
            self.broken = Lost(f"used more than {limit}", "memory")
            raise ConnectionError

    def _resident(self) -> int:
        """Runtimes reserve far more address space than they touch, so only touched pages count."""
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _family(self) -> list[psutil.Process]:
        if self.process.is_alive():  # or its id may be another's by now
            with suppress(psutil.Error):
                process = psutil.Process(self.process.pid)
                return [process, *process.children(recursive=True)]
        return []

    @staticmethod
    def dismiss(*workers: Worker, seconds: float = 1) -> None:
        """Give idle workers a moment to end by themselves, and so to write what they hold."""
        for worker in workers:
            with suppress(OSError):
                worker.channel.socket.shutdown(socket.SHUT_WR)
        for worker in workers:
            worker.process.join(seconds)

    def end(self) -> str:
        """Kill it and all that it started. Gives the end of its stderr."""
        with uninterrupted():
            _each(psutil.Process.kill, self._family())  # some leave the group, as timeout(1) does
            if os.name == "posix":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.join()
            self.channel.socket.close()
            said = ""
            with suppress(OSError), self.log.open("rb") as file:
                file.seek(max(0, self.log.stat().st_size - TAIL))
                said = last_words(file.read(TAIL))
            shutil.rmtree(self.scratch, ignore_errors=True)
        return said


def ready(workers: Sequence[Worker]) -> list[Worker]:
    """Waits a moment for workers that have a reply, or are dead."""
    readable = wait([worker.channel.socket for worker in workers], _POLL)
    return [w for w in workers if w.channel.socket in readable or not w.process.is_alive()]


def _each(act: Callable[[psutil.Process], None], processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            act(process)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and the like back while workers start or end, so that none is left half way."""
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: held.append(number)) for n in _INTERRUPTS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for pending in held:
        signal.raise_signal(pending)


def _main(serve: Serve, ours: socket.socket, log: Path) -> None:
    _settle(log)
    channel = Channel(ours)
    while True:
        try:
            message = channel.receive()
        except EOFError:
            return
        try:
            for reply in serve(message):
                sys.stdout.flush()
                os.ftruncate(2, 0)  # what it said so far is no cause of a later death
                channel.send(reply)
        except Ended as ended:
            channel.send(ended)  # the parent then ends this process
        message = reply = None  # an idle process holds no tensors


def _settle(log: Path) -> None:
    if os.name == "posix":
        os.setsid()  # Ctrl-C then reaches only the parent, which ends the workers
    for inherited in _INTERRUPTS:
        signal.signal(inherited, signal.SIG_DFL)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.environ["TMPDIR"] = tempfile.tempdir = str(log.parent)
    with suppress(OSError):  # if memory runs out between two checks, the kernel picks a worker
        Path("/proc/self/oom_score_adj").write_text("1000")
    multiprocessing.current_process().daemon = False  # it may start processes of its own
    threadpool_limits(1)  # the workers already fill the cores
    keep_freed_memory()
    gc.freeze()  # collecting what it inherited would only copy its parent's pages
    gc.set_threshold(700)  # as usual, whatever the parent chose: cycles here may hold tensors
    threading.Thread(target=_die_with_parent, args=[log.parent], daemon=True).start()


def _die_with_parent(scratch: Path) -> None:
    """A parent that is killed outright cannot end its workers."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    children = psutil.Process().children(recursive=True)
    _each(psutil.Process.suspend, children)  # the main thread would replace a dead one
    shutil.rmtree(scratch, ignore_errors=True)
    _each(psutil.Process.kill, reversed(children))
    os._exit(1)


def die_at_once_with_parent() -> None:
    """Have the kernel kill this process group, as no thread can while another holds the GIL."""
    parent = multiprocessing.parent_process()
    if parent and sys.platform == "linux":
        import fcntl

        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
