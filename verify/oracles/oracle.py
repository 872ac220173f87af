"""What a test's outputs may be, recomputed from its graph and inputs."""

from collections.abc import Iterator
from dataclasses import replace

from tosavec.operators import OPERATORS, Call, IllegalGraph, Unpredictable, operators_for
from tosavec.operators.execution.evaluator import Value, trace
from tosavec.operators.execution.invocations import unrolled
from tosavec.operators.execution.step import Step
from tosavec.operators.pairs import in_parts
from tosavec.operators.support import FP8S
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.bundles import is_bundle, members_of
from tosavec.schemas.suite.compliance import Compliance, Mode
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.oracles.blocks import BlockOracle
from tosavec.verify.oracles.record import Oracle, SequenceOracle, copying
from tosavec.verify.ranges.outputs import is_exact, outputs_of
from tosavec.verify.tolerances import builtin_tolerance, compliance_entries, compliance_of


def is_sequence(test: Test) -> bool:
    """Whether it has several operators, and more than one legal result.

    Elements without their scales are graded in the same way, under any scale that is allowed.
    """
    operations = test.graph.operations
    if len(operations) == 1 and OPERATORS[operations[0].op].is_paired:
        return not set(operations[0].outputs) <= set(test.descriptor.ofm_name)
    return len(operations) > 1 and not is_exact(test.graph)


def oracles(test: Test, flush: bool = False) -> list[Oracle]:
    """One for each output, for an implementation that flushes all subnormal inputs or none."""
    if test.lazy:
        raise BadInput("the test is lazy and has no data yet; run `tosavec materialize` first")
    if is_bundle(test):
        return [oracle for member in members_of(test) for oracle in oracles(member, flush)]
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
    if len(test.graph.operations) > 1 and not is_bundle(test):
        return False
    main = test.graph.main
    tensors = [tensor for tensor in main.tensors.values() if tensor.dtype.may_flush]
    operators = [OPERATORS[node.op] for node in test.graph.operations]
    if any(op.subgraphs or op.value_attributes for op in operators):
        return bool(tensors)  # a branch's constant, or a bound, may be subnormal
    values = ((t.dtype, test.inputs.get(t.name, t.data)) for t in tensors)
    return any(data is not None and dtype.subnormal(data).any() for dtype, data in values)


def _oracle(test: Test, tensor: Tensor, value: Value, flush: bool) -> Oracle:
    step = value.source
    if not isinstance(step, Step):  # an input that the graph hands straight back
        step = copying(tensor, tensor.dtype.flush(step) if flush else step)
    call = step.call
    if call.operator.is_paired:
        step = step.joined
    own = call.outputs[value.index]
    is_alone = len(test.graph.operations) <= 1

    def by_default(call: Call, output: Tensor) -> Compliance:
        tolerance = builtin_tolerance(call.operator)
        return compliance_of(call, output, tolerance, lambda: step.operands[0])

    def compliance_for(part: Tensor, name: str) -> Compliance:
        compliance = test.descriptor.compliance(part.name)
        if compliance and compliance.data_type.upper() != part.dtype.name:
            raise BadInput(
                f"the compliance of {part.name} is for {compliance.data_type}, not {part}"
            )
        if not compliance or _allows_any_copy(call, compliance):
            return compliance_entries(call, by_default)[name]
        return compliance

    if not step.call.output.dtype.is_block_scaled:
        return Oracle(tensor, step, value.index, compliance_for(tensor, own.name), is_alone)
    named, pair = tuple(in_parts(call.outputs)), call.outputs
    if not call.operator.is_paired:  # a subgraph may have given it another name
        pair = tensor.parts
    entries = [compliance_for(part, other.name) for part, other in zip(pair, named, strict=True)]
    return BlockOracle(tensor, step, 0, entries[0], is_alone, pair[0], pair[1], entries[1])


def _allows_any_copy(call: Call, compliance: Compliance) -> bool:
    """Arm's tests give nearest RESIZE of fp8 the bilinear bound, which there holds every value."""
    is_copy = call.operator.moves_data_if(call)
    return is_copy and compliance.kind is Mode.RELATIVE and call.dtype in FP8S


def no_result(error: IllegalGraph | Unpredictable) -> BadInput:
    state = "illegal" if isinstance(error, IllegalGraph) else "unpredictable"
    return BadInput(f"the test itself is {state}, so it has no result to grade: {error}")
