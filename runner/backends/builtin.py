"""Our own reference, rounded to the output types, optionally with a planted fault."""

from tosavec.operators.evaluator import Patch, trace
from tosavec.operators.record import BeyondLevel, IllegalGraph, Unpredictable
from tosavec.runner.backends.protocol import Crashed, Rejected
from tosavec.schemas.dtypes import Array
from tosavec.schemas.errors import choose
from tosavec.schemas.testcase import Test


class Builtin:
    def __init__(self, fault: str | None = None) -> None:
        self.patch: Patch | None = None
        if fault:
            from tosavec.runner.faults import CATALOGUE

            self.patch = CATALOGUE[choose(fault, CATALOGUE, "fault")].patch

    def run(self, test: Test) -> list[Array]:
        return compute(test, self.patch)


def compute(test: Test, patch: Patch | None = None) -> list[Array]:
    try:
        values = trace(test.graph, test.inputs, patch=patch, wanted=test.descriptor.ofm_name)
        return [values[name].array for name in test.descriptor.ofm_name]
    except (IllegalGraph, BeyondLevel) as error:
        raise Rejected(str(error)) from None
    except Unpredictable as error:
        raise Crashed(f"the result is unpredictable: {error}") from None
