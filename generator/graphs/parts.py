"""The unconnected parts of a graph that has no control flow or variables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tosavec.operators import Call
from tosavec.schemas.graph import Graph


def parts_of(calls: Sequence[Call]) -> list[list[Call]]:
    """The calls in groups that have no tensor in common, each in the given order."""
    parts: list[set[str]] = []
    for call in calls:
        names = {tensor.name for tensor in call.inputs + call.outputs}
        touched = [part for part in parts if not names.isdisjoint(part)]
        parts = [part for part in parts if names.isdisjoint(part)] + [names.union(*touched)]
    return [[call for call in calls if call.output.name in part] for part in parts]


def parts_having(calls: Sequence[Call], results: Collection[str]) -> Iterator[list[Call]]:
    """Those that give any of these results."""
    for part in parts_of(calls):
        if any(tensor.name in results for call in part for tensor in call.outputs):
            yield part


def cut_to(graph: Graph, calls: Sequence[Call]) -> Graph:
    """The graph of these calls, which are whole parts of it."""
    tensors = dict.fromkeys(t.name for call in calls for t in call.inputs + call.outputs)
    main = graph.main
    part = replace(
        main,
        tensors={name: main.tensors[name] for name in tensors},
        nodes=tuple(node for node in main.nodes if node.outputs[0] in tensors),
        inputs=tuple(name for name in main.inputs if name in tensors),
        outputs=tuple(name for name in main.outputs if name in tensors),
    )
    return graph.with_main(part)
