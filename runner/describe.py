"""A test in words, for `tosavec show` and for the reports of a graph's failure."""

from collections.abc import Iterator, Sequence

from tosavec.operators import OPERATORS, IllegalGraph, Unpredictable, operators_for
from tosavec.operators.facts import facts_of, is_unsigned
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Block, Graph, Node, Tensor
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import is_bundle, members_of
from tosavec.schemas.suite.testcase import EDITED_TAG, Test
from tosavec.verify.explain.values import SHOWN, Values
from tosavec.verify.oracles.oracle import no_result, oracles

_BRIEF_LINES = 40
"""The most that a result keeps of a graph, which may be a whole model."""


def describe(test: Test, most: int = SHOWN) -> Iterator[str]:
    """A tensor of up to `most` values is shown whole."""
    facts = facts_of(test)
    subject = f"{facts.op} test"
    if facts.op == GRAPH:
        subject = f"graph test of {len(test.graph.operations)} operators"
    elif is_bundle(test):
        subject += f" of {len(test.graph.operations)} unconnected calls"
    yield f"{test.name}: {'negative' if test.negative else 'positive'} {subject}"
    yield f"needs: {' and '.join([' or '.join(facts.profiles), *facts.extensions])}"
    if test.invocations > 1:
        yield f"invoked {test.invocations} times, with the same inputs"
    if test.recipe:
        yield f"tier: {facts.tier}   data recipe: {', '.join(test.recipe.names)}"
    members = members_of(test)
    for position, member in enumerate(members):
        yield ""
        if len(members) > 1:
            yield call_heading(members, position)
        yield from _contents(member, most)


def call_heading(members: Sequence[Test], position: int) -> str:
    """Which call of a bundle this is."""
    recipe = members[position].recipe
    heading = f"call {position + 1} of {len(members)}"
    return f"{heading}, with the data recipe {recipe.name}" if recipe else heading


def _contents(test: Test, most: int) -> Iterator[str]:
    for block in test.graph.blocks.values():
        yield from _block(test, block, most)
        yield ""
    if test.negative:
        yield f"must be refused: {test.descriptor.expected_failure_desc or 'the graph is illegal'}"
        return
    try:
        yield from _outputs(test, most)
    except (IllegalGraph, Unpredictable) as error:
        yield f"cannot be graded: {no_result(error)}"
    except BadInput as error:
        yield f"cannot be graded: {error}"


def graph_in_brief(test: Test) -> tuple[str, ...]:
    """The operators, without the data of inputs and of large constants."""
    lines = []
    for block in test.graph.blocks.values():
        inputs = (_declared(block, name) for name in block.inputs)
        lines.append(f"graph {block.name}({', '.join(inputs)}) -> {', '.join(block.outputs)}")
        small = {t.name for t in block.tensors.values() if _is_constant(t) and t.size <= SHOWN}
        lines += _nodes(test, block, small)
    if len(lines) > _BRIEF_LINES:
        lines[_BRIEF_LINES:] = [f"  ... and {len(lines) - _BRIEF_LINES} more lines"]
    return tuple(lines)


def call_in_brief(member: Test) -> list[str]:
    """One call of a bundle. No name spells its shapes, so each operand's is given."""
    main = member.graph.main
    inline = small_parameters(main)
    (call,) = member.graph.operations
    operands = [
        f"  {'input' if name in main.inputs else 'const'} {_declared(main, name)}"
        for name in dict.fromkeys(call.inputs)
        if name not in inline
    ]
    return [*operands, *_nodes(member, main, inline)]


def _block(test: Test, block: Block, most: int) -> Iterator[str]:
    yield f"graph {block.name}({', '.join(block.inputs)}) -> {', '.join(block.outputs)}"
    inline = small_parameters(block) if test.op == GRAPH else set()
    for tensor in block.tensors.values():
        data = tensor.data
        if block is test.graph.main:
            data = test.inputs.get(tensor.name, data)
        values = "" if data is None else f" = {shown_values(test.graph, tensor, data, most)}"
        if tensor.name in block.inputs:
            yield f"  input {tensor.name}: {tensor}{values}"
        elif data is not None and tensor.name not in inline:
            role = "variable" if tensor.variable else "const"
            yield f"  {role} {tensor.name}: {tensor}{values}"
    yield from _nodes(test, block, inline)


def small_parameters(block: Block) -> set[str]:
    """Constants such as zero points and shapes, which are easier to read where they are used."""
    parameters, others = set[str](), set(block.outputs)
    for node in block.nodes:
        args = OPERATORS[node.op].input_args(len(node.inputs))
        for arg, name in zip(args, node.inputs, strict=False):
            (parameters if arg.constant else others).add(name)
    tensors = (block.tensors[name] for name in (parameters - others) & block.tensors.keys())
    return {t.name for t in tensors if _is_constant(t) and t.size <= SHOWN}


def _is_constant(tensor: Tensor) -> bool:
    return tensor.data is not None and not tensor.variable


def _nodes(test: Test, block: Block, inline: set[str]) -> Iterator[str]:
    nodes = (node for node in block.nodes if not node.is_constant)
    return (f"  {node_line(test.graph, block, node, inline)}" for node in nodes)


def node_line(graph: Graph, block: Block, node: Node, inline: set[str]) -> str:
    """The constants in `inline` are shown by their values, under their arguments' names."""
    operator, arguments = operators_for(graph.spec)[node.op], list(node.inputs)
    for at, arg in enumerate(operator.input_args(len(arguments))[: len(arguments)]):
        if node.inputs[at] in inline:
            tensor = block.tensors[node.inputs[at]]
            arguments[at] = f"{arg.name}={shown_values(graph, tensor, tensor.data)}"
    for name in operator.attributes:
        value = getattr(node.attributes, name)
        arguments.append(f"{name}={list(value) if isinstance(value, tuple) else value}")
    outputs = ", ".join(_declared(block, name) for name in node.outputs)
    return f"{outputs or '()'} = {node.op}({', '.join(arguments)})"


def _declared(block: Block, name: str) -> str:
    return f"{name}: {block.tensors.get(name, 'undeclared')}"


def _outputs(test: Test, most: int) -> Iterator[str]:
    edited = ", edited: not the specification's" if EDITED_TAG in test.descriptor.tag else ""
    for oracle in oracles(test):
        tensor = oracle.tensor
        expected = shown_values(test.graph, tensor, oracle.reference, most)
        yield f"expected {tensor.name} = {expected}"
        yield f"  tolerance: {oracle.tolerance}{edited}"
        if why := oracle.bluntness():
            yield f"  undecided: {why}"


def shown_values(graph: Graph, tensor: Tensor, stored: Array, most: int = SHOWN) -> str:
    return Values(tensor.dtype, stored, is_unsigned(graph, tensor.name)).text(most)
