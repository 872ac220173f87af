"""A bundle is a test with several unconnected calls of one operator.

Each call is filled, graded and shrunk just as a test of its own would be.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from msgspec import structs

from tosavec.schemas.graph import SCALE_SUFFIX, Block, Node
from tosavec.schemas.results import Failure
from tosavec.schemas.suite.descriptor import ComplianceTable, Descriptor, Meta
from tosavec.schemas.suite.testcase import Recipe, Test

T = TypeVar("T")


def is_bundle(test: Test) -> bool:
    """Whether its calls are all that it holds, and share nothing but constants."""
    calls, main = test.graph.operations, test.graph.main
    if len(calls) < 2 or len(test.graph.blocks) > 1 or test.negative or test.invocations > 1:
        return False
    if {call.op for call in calls} != {test.op} or not all(call.outputs for call in calls):
        return False
    results = tuple(name for call in calls for name in call.outputs)
    constants = [name for node in main.nodes if node.is_constant for name in node.outputs]
    readers = Counter(name for call in calls for name in set(call.inputs))
    return (
        results == test.descriptor.ofm_name == main.outputs
        and sorted([*main.inputs, *constants, *results]) == sorted(main.tensors)
        and readers.keys() == {*main.inputs, *constants}
        and all(readers[name] == 1 for name in main.inputs)
        and not test.graph.variables
    )


def members_of(test: Test) -> list[Test]:
    """A test for each call, with the bundle's names for tensors. Any other test stands alone."""
    if not is_bundle(test):
        return [test]
    return [_member(test, call) for call in test.graph.operations]


def failures_of(member: Test, failures: Iterable[Failure]) -> tuple[Failure, ...]:
    """Those in its outputs, or in their scales."""
    names = {name + suffix for name in member.descriptor.ofm_name for suffix in ("", SCALE_SUFFIX)}
    return tuple(failure for failure in failures if failure.output in names)


def shared_out(outputs: Sequence[T], members: Sequence[Test]) -> list[list[T]]:
    """Each member's part of a test's outputs."""
    remaining = iter(outputs)
    return [list(islice(remaining, len(member.outputs))) for member in members]


def _member(test: Test, call: Node) -> Test:
    main = test.graph.main
    names = {*call.inputs, *call.outputs}
    nodes = (n for n in main.nodes if n is call or (n.is_constant and names.issuperset(n.outputs)))
    inputs = tuple(name for name in main.inputs if name in names)
    block = Block(main.name, _only(names, main.tensors), tuple(nodes), inputs, call.outputs)
    descriptor = _described(test.descriptor, block)
    recipe = test.recipe and _recipe(test.recipe, block)
    return Test(
        test.name, test.graph.with_main(block), descriptor, _only(names, test.inputs), recipe
    )


def _only(names: set[str], by_name: Mapping[str, T]) -> dict[str, T]:
    return {name: value for name, value in by_name.items() if name in names}


def _described(whole: Descriptor, block: Block) -> Descriptor:
    inputs = _only(set(block.inputs), dict(zip(whole.ifm_name, whole.ifm_file, strict=True)))
    outputs = _only(set(block.outputs), dict(zip(whole.ofm_name, whole.ofm_file, strict=True)))
    results = [block.tensors[name] for name in outputs]
    details, table = whole.test_details, whole.meta.compliance
    if details:
        details = structs.replace(
            details,
            output_types=tuple(tensor.dtype.element.name for tensor in results),
            output_shapes=tuple(tensor.shape for tensor in results),
            accumulator_types=details.accumulator_types[:1],
        )
    if table:
        scales = {tensor.parts[1].name for tensor in results if tensor.dtype.is_block_scaled}
        table = ComplianceTable(_only({*outputs, *scales}, table.tensors), table.version)
    return structs.replace(
        whole,
        ifm_name=tuple(inputs),
        ifm_file=tuple(inputs.values()),
        ofm_name=tuple(outputs),
        ofm_file=tuple(outputs.values()),
        test_details=details,
        meta=Meta(table),
    )


def _recipe(whole: Recipe, block: Block) -> Recipe:
    name, seed = whole.parts.get(block.outputs[0], (whole.name, whole.seed))
    fixed = _only(set(block.tensors), whole.fixed)
    return structs.replace(whole, name=name, seed=seed, fixed=fixed, parts={})
