"""The same graph with other input shapes: no operator, attribute or constant changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tosavec.operators import OPERATORS, Call
from tosavec.operators.execution.evaluator import bind, in_order
from tosavec.operators.record import Role
from tosavec.operators.rules import MEANINGLESS, first_broken
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.graph import Block, Graph


def reshaped(graph: Graph, inputs: Mapping[str, Shape]) -> Graph | None:
    """None if those shapes break a rule. The inputs that are parameters must hold their data."""
    blocks = dict(graph.blocks)
    try:
        _follow(graph, graph.main, [inputs[name] for name in graph.main.inputs], blocks)
        new = replace(graph, blocks=blocks)
        is_legal = _are_legal(bind(new, node) for node in new.main.nodes if not node.is_constant)
    except MEANINGLESS:
        return None
    return new if is_legal else None


def _follow(
    graph: Graph, block: Block, shapes: Sequence[Shape], done: dict[str, Block]
) -> list[Shape]:
    """Put the block with those input shapes among the `done`. Gives the shapes of its outputs."""
    tensors = dict(block.tensors)

    def resize(names: Sequence[str], shapes: Sequence[Shape]) -> None:
        for name, shape in zip(names, shapes, strict=True):
            tensors[name] = replace(tensors[name], shape=tuple(map(int, shape)))

    resize(block.inputs, shapes)
    for node in in_order(block):
        changed = [tensors[name].shape != block.tensors[name].shape for name in node.inputs]
        if not any(changed):
            continue
        inputs, outputs = (tuple(tensors[n] for n in side) for side in (node.inputs, node.outputs))
        call = Call(OPERATORS[node.op], node.attributes, inputs, outputs, spec=graph.spec)
        if any(changed[position] for position in _fixed_positions(call)):
            raise ValueError("only data may change its shape")
        results = call.operator.shape(call) if call.operator.shape else ()
        carried = [tensor.shape for arg, tensor in call.arguments if arg.role is Role.DATA]
        for name in call.operator.subgraphs:  # the last one gives the results
            results = _follow(graph, graph.blocks[getattr(node.attributes, name)], carried, done)
        resize(node.outputs, results)
    done[block.name] = replace(block, tensors=tensors)
    return [tensors[name].shape for name in block.outputs]


def _fixed_positions(call: Call) -> Iterable[int]:
    """Parameters, and the weights and bias of a window: compilers choose their kernels by those."""
    if call.kernel:
        return range(1, len(call.inputs))
    return (position for position, (arg, _) in enumerate(call.arguments) if arg.constant)


def _are_legal(calls: Iterable[Call]) -> bool:
    return all(
        not first_broken(call) and all(_are_legal(inner.calls) for inner in call.graphs)
        for call in calls
    )
