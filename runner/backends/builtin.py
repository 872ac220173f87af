"""Our own reference, rounded to the output types, optionally with a planted fault."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from tosavec.operators.errors import BeyondLevel, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import Patch, trace
from tosavec.operators.execution.invocations import unrolled
from tosavec.runner.backends.protocol import Crashed, Rejected, at_each_size
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test

Compute = Callable[[Test], list[Array]]

_PLANTED = "tosavec.audit.planting:planted"
"""Loaded by name, as a backend is: the audit builds on the runner, and not the reverse."""


class Builtin:
    def __init__(self, fault: str | None = None) -> None:
        self.compute: Compute = resolve_name(_PLANTED)(fault) if fault else compute

    def run(self, test: Test) -> list[Array]:
        return self.compute(test)

    def run_sizes(self, test: Test) -> list[Array]:
        return at_each_size(test, self.compute)

    def run_invocations(self, test: Test) -> list[Array]:
        return self.compute(test)


def compute(test: Test, patch: Patch | None = None) -> list[Array]:
    with as_a_backend():
        test = unrolled(test)
        values = trace(test.graph, test.inputs, patch=patch, wanted=test.descriptor.ofm_name)
        return [values[name].array for name in test.descriptor.ofm_name]


@contextmanager
def as_a_backend() -> Iterator[None]:
    """Turns the evaluator's errors into an implementation's."""
    try:
        yield
    except (IllegalGraph, BeyondLevel) as error:
        raise Rejected(str(error)) from None
    except Unpredictable as error:
        raise Crashed(f"the result is unpredictable: {error}") from None
