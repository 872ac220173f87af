"""What a test's outputs may be, recomputed from its graph and inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tosavec.operators import OPERATORS, Call, IllegalGraph, Unpredictable, operators_for
from tosavec.operators.execution.evaluator import Value, trace
from tosavec.operators.execution.invocations import unrolled
from tosavec.operators.execution.step import Step
from tosavec.operators.families.conversion import as_read
from tosavec.operators.record import Region
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NO_ATTRIBUTES, Tensor
from tosavec.schemas.suite.compliance import Compliance, Mode
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.ranges.outputs import Output, is_exact, outputs_of
from tosavec.verify.tolerances import builtin_tolerance, compliance_of


@dataclass(frozen=True, eq=False)
class Oracle:
    """One graded output: the step that gives it, and its tolerance."""

    tensor: Tensor
    step: Step
    index: int
    compliance: Compliance
    is_alone: bool
    """Whether the step is the graph's only operator, and so to blame for a wrong result."""

    @property
    def mode(self) -> str:
        return self.compliance.kind.value

    @property
    def tolerance(self) -> str:
        """In words."""
        return str(self.compliance)

    def bluntness(self) -> str:
        """Why a result that is all allowed is still no pass, if it is not."""
        return ""

    def widen(self, stored: Array) -> Array:
        """An implementation's results as the allowed values read them."""
        is_inexact = self.compliance.kind is Mode.RESCALE_INEXACT
        is_unsigned = is_inexact and self.step.call.attributes.output_unsigned
        return as_read(self.tensor.dtype, is_unsigned, self.tensor.dtype.widen(stored))

    def pieces(self) -> Iterator[tuple[Region, Step, Allowed]]:
        """The allowed values, a region of the output at a time."""
        for region, piece in self.step.pieces():
            with np.errstate(all="ignore"):
                yield region, piece, allowed_values(piece, self.index, self.compliance)


@dataclass(frozen=True, eq=False)
class SequenceOracle(Oracle):
    """An output graded by the values carried through its graph. Its step copies the reference."""

    output: Output

    @classmethod
    def of(cls, output: Output) -> "SequenceOracle":
        tensor = output.tensor
        exact = Compliance(Mode.EXACT, tensor.dtype.name)
        return cls(tensor, _copying(tensor, output.reference), 0, exact, False, output)

    @property
    def mode(self) -> str:
        return "SEQUENCE"

    @property
    def tolerance(self) -> str:
        return f"{self.mode} (each operator's own, carried through the graph)"

    def bluntness(self) -> str:
        return self.output.bluntness()

    def pieces(self) -> Iterator[tuple[Region, Step, Allowed]]:
        yield (), self.step, self.output.allowed


def is_sequence(test: Test) -> bool:
    """Whether it has several operators, and more than one legal result."""
    return len(test.graph.operations) > 1 and not is_exact(test.graph)


def oracles(test: Test, flush: bool = False) -> list[Oracle]:
    """One for each output, for an implementation that flushes all subnormal inputs or none."""
    if test.lazy:
        raise BadInput("the test is lazy and has no data yet; run `tosavec materialize` first")
    test = unrolled(test)
    if is_sequence(test):
        outputs = outputs_of(test.graph, test.inputs, test.descriptor.ofm_name)
        return [SequenceOracle.of(output) for output in outputs]
    values = trace(test.graph, test.inputs, flush, wanted=test.descriptor.ofm_name)
    return [_oracle(test, tensor, values[tensor.name], flush) for tensor in test.outputs]


def readings(test: Test) -> Iterator[list[Oracle]]:
    """The oracles for each way to treat subnormals. Outputs must pass under one of them."""
    yield oracles(test)
    if not may_flush(test):
        return
    yield oracles(test, flush=True)
    if test.inputs and _only_moves_data(test):
        # CONST may flush, while the text has operators that only move data keep it exactly.
        held = (t for t in test.graph.main.tensors.values() if t.data is not None)
        graph = test.graph.holding({t.name: t.dtype.flush(t.data) for t in held})
        yield oracles(replace(test, graph=graph))


def _only_moves_data(test: Test) -> bool:
    operator = operators_for(test.graph.spec).get(test.op)
    return bool(operator and operator.moves_data)


def may_flush(test: Test) -> bool:
    """Whether flushing subnormal inputs needs oracles of its own. A sequence's allow for it."""
    if len(test.graph.operations) > 1:
        return False
    main = test.graph.main
    tensors = [tensor for tensor in main.tensors.values() if tensor.dtype.may_flush]
    operators = [OPERATORS[node.op] for node in test.graph.operations]
    if any(op.subgraphs or op.value_attributes for op in operators):
        return bool(tensors)  # a branch's constant, or a bound, may be subnormal
    values = ((t.dtype, test.inputs.get(t.name, t.data)) for t in tensors)
    return any(data is not None and dtype.subnormal(data).any() for dtype, data in values)


def _copying(tensor: Tensor, stored: Array) -> Step:
    return Step(Call(OPERATORS["IDENTITY"], NO_ATTRIBUTES, (tensor,), (tensor,)), (stored,))


def _oracle(test: Test, tensor: Tensor, value: Value, flush: bool) -> Oracle:
    step = value.source
    if not isinstance(step, Step):  # an input that the graph hands straight back
        step = _copying(tensor, tensor.dtype.flush(step) if flush else step)
    compliance = test.descriptor.compliance(tensor.name)
    if not compliance:
        tolerance = builtin_tolerance(step.call.operator)
        compliance = compliance_of(step.call, tensor, tolerance, lambda: step.operands[0])
    elif compliance.data_type.upper() != tensor.dtype.name:
        raise BadInput(
            f"the compliance of {tensor.name} is for {compliance.data_type}, not {tensor}"
        )
    return Oracle(tensor, step, value.index, compliance, len(test.graph.operations) <= 1)


def no_result(error: IllegalGraph | Unpredictable) -> BadInput:
    state = "illegal" if isinstance(error, IllegalGraph) else "unpredictable"
    return BadInput(f"the test itself is {state}, so it has no result to grade: {error}")
