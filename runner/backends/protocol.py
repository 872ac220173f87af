"""What a backend is: anything that runs a test's graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:  # `tosavec --help` reaches this module, and should not wait for NumPy
    from numpy.typing import ArrayLike

    from tosavec.schemas.suite.testcase import Test

T = TypeVar("T")


class Rejected(Exception):
    """The implementation refuses the graph as illegal."""


class Crashed(Exception):
    """The implementation gave no answer."""


class Overwrote(Exception):
    """The implementation changed one of its inputs, which the message names."""


class CannotStart(Exception):
    """The implementation can run no test at all, so the run ends with this message."""


@runtime_checkable
class Backend(Protocol):
    def run(self, test: Test) -> Sequence[ArrayLike]:
        """The outputs in `ofm_name` order. Raises Rejected or Unsupported; all else is an error."""


@runtime_checkable
class BatchBackend(Backend, Protocol):
    """A backend that saves time on several tests at once, as a compiler does."""

    def run_batch(self, tests: Sequence[Test]) -> Sequence[Sequence[ArrayLike] | Exception]:
        """For each test, what `run` would return or raise. If this raises, the batch is split."""


@runtime_checkable
class CompilingBackend(Backend, Protocol):
    """A backend that can run one graph on many inputs, as a sweep does, and compile it once."""

    def compile_once(self, test: Test) -> Callable[[Test], Sequence[ArrayLike]]:
        """What `run` would be for tests that differ from this one only in their inputs."""


@runtime_checkable
class StatefulBackend(Backend, Protocol):
    """A backend that can invoke a graph again, and keeps its variables in between."""

    def run_invocations(self, test: Test) -> Sequence[ArrayLike]:
        """The outputs of the first of `test.invocations`, then those of the second, and so on."""


@runtime_checkable
class DynamicBackend(Backend, Protocol):
    """A backend that can compile a graph whose dimensions are not all known."""

    def run_sizes(self, test: Test) -> Sequence[ArrayLike]:
        """Compile `test.open_graph` once. The outputs of the first of `test.sizes`, and so on."""


def at_each_size(test: Test, invoke: Callable[[Test], Sequence[T]]) -> list[T]:
    """`run_sizes`, given what runs the compiled graph."""
    outputs: list[T] = []
    for number, size in enumerate(test.sizes, 1):
        try:
            outputs += invoke(size)
        except Crashed as error:
            raise Crashed(f"{error}\nthat was at size {number}") from None
    return outputs


@runtime_checkable
class Compiler(Protocol):
    """All that --compile-only needs."""

    def compile(self, test: Test) -> None:
        """Raises Rejected or Unsupported, as `run` would."""


@runtime_checkable
class Closing(Protocol):
    def close(self) -> None:
        """Called after the last test of its process, unless that crashes or is interrupted."""
