"""Calls a backend, in its own process, and turns whatever happens into plain answers.

Answers hold only NumPy's classes and ours: unpickling one of the backend's would import its code
into the process that grades.
"""

import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tosavec.runner.backends.protocol import (
    Backend,
    BatchBackend,
    CannotStart,
    CompilingBackend,
    Crashed,
    DynamicBackend,
    Overwrote,
    Rejected,
    StatefulBackend,
)
from tosavec.runner.outputs import MissingOutput
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Block
from tosavec.schemas.suite.testcase import Test, checksum_of

Answer: TypeAlias = list[Array] | Exception
"""A test's outputs, or what the backend raised."""

_MEANINGFUL = Rejected, Unsupported, Overwrote, MissingOutput, BadInput, Crashed, CannotStart
"""The exceptions that say something about a test, each before its base class."""


def call(backend: Backend, test: Test) -> Answer:
    before = _checksums(test)
    try:
        return _plain(test, before, _run(backend, test))
    except (Exception, SystemExit) as error:  # a backend may raise anything
        return plain_error(error)


def _run(backend: Backend, test: Test) -> object:
    if test.sizes and isinstance(backend, DynamicBackend):
        return backend.run_sizes(test)
    if test.invocations == 1:
        return backend.run(test)
    if not isinstance(backend, StatefulBackend):
        raise Unsupported(f"it needs {test.invocations} invocations, and so run_invocations(test)")
    return backend.run_invocations(test)


def call_batch(backend: BatchBackend, tests: Sequence[Test]) -> list[Answer] | None:
    """None if the batch fails as a whole."""
    before = list(map(_checksums, tests))
    try:
        return [_plain(*one) for one in zip(tests, before, backend.run_batch(tests), strict=True)]
    except (Exception, SystemExit):
        return None


@dataclass
class CompiledOnce:
    """A backend for tests that share a graph if they share a name. It keeps the latest graph."""

    backend: CompilingBackend
    name: str = ""
    compiled: Callable[[Test], Sequence[ArrayLike]] | None = None

    def run(self, test: Test) -> Sequence[ArrayLike]:
        if not self.compiled or test.name != self.name:
            self.name, self.compiled = test.name, self.backend.compile_once(test)
        return self.compiled(test)


def writable(test: Test) -> Test:
    """The test as a backend should get it: a kernel may refuse read-only data."""
    inputs = {name: _writable(array) for name, array in test.inputs.items()}
    blocks = {name: _writable_block(block) for name, block in test.graph.blocks.items()}
    sizes = tuple(map(writable, test.sizes))
    return replace(test, graph=replace(test.graph, blocks=blocks), inputs=inputs, sizes=sizes)


def _writable_block(block: Block) -> Block:
    tensors = {
        name: tensor if tensor.data is None else tensor.holding(_writable(tensor.data))
        for name, tensor in block.tensors.items()
    }
    return replace(block, tensors=tensors)


def _writable(array: Array) -> Array:
    return array if array.flags.writeable else np.array(array)


def given_data(test: Test) -> Iterator[tuple[str, Array]]:
    """The constants and inputs. A variable is there to be written."""
    for block in test.graph.blocks.values():
        for tensor in block.tensors.values():
            if tensor.data is not None and not tensor.variable:
                yield tensor.name, tensor.data
    for size in (test, *test.sizes):
        yield from size.inputs.items()


def _checksums(test: Test) -> list[tuple[str, Array, int]]:
    """To see later whether data was overwritten. A copy would count against the memory limit."""
    return [(name, array, checksum_of(array)) for name, array in given_data(test)]


def _plain(test: Test, before: list[tuple[str, Array, int]], returned: object) -> Answer:
    if isinstance(returned, BaseException):
        return plain_error(returned)
    for name, array, checksum in before:
        if checksum_of(array) != checksum:
            return Overwrote(name)
    if test.negative:
        return []
    if not isinstance(returned, Sequence):
        kind = type(returned).__name__
        return BadInput(f"the backend returned {kind}, not a list with one array for each output")
    return list(map(_plain_array, returned))


def _plain_array(output: ArrayLike) -> Array:
    if isinstance(output, tuple) and all(hasattr(part, "shape") and part.shape for part in output):
        return tuple(map(_plain_array, output))  # a block-scaled tensor's elements and scales
    array = np.asarray(output)
    if array.dtype.hasobject:
        raise BadInput("the backend returned Python objects, not an array of numbers")
    if array.dtype.type.__module__ not in ("numpy", "ml_dtypes"):  # another library's bf16 or fp8
        return array.view(f"V{array.itemsize}")
    return array


def plain_error(error: BaseException) -> Exception:
    for kind in _MEANINGFUL:
        if isinstance(error, kind):
            return kind(str(error))
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in frames)
    return Crashed(f"{type(error).__name__}: {error}{place}")
