"""Finds the dimensions of a graph's inputs that may vary, by asking its operators' rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

from tosavec.generator.dynamic_shapes.shapes import reshaped
from tosavec.operators.access import with_item
from tosavec.schemas.formats.dtypes import Shape
from tosavec.schemas.graph import Graph

_STEPS = 60, 5040
"""Nearly every stride divides one of these."""
_MOST_GROUPS = 12
"""The most sets of axes that are tried for one dimension."""


class Axis(NamedTuple):
    input: str
    position: int


@dataclass(frozen=True)
class Dimension:
    """Axes of the inputs that have one length, and that change together."""

    axes: tuple[Axis, ...]
    length: int

    @property
    def is_batch(self) -> bool:
        return all(axis.position == 0 for axis in self.axes)


Lengths = Mapping[Dimension, int]


def with_lengths(graph: Graph, lengths: Lengths) -> Graph | None:
    """None if they break a rule."""
    shapes: dict[str, Shape] = {name: graph.main.tensors[name].shape for name in graph.main.inputs}
    for dimension, length in lengths.items():
        for name, position in dimension.axes:
            shapes[name] = with_item(shapes[name], position, length)
    return reshaped(graph, shapes)


def free_dimensions(graph: Graph, batch_only: bool) -> Iterator[Dimension]:
    """Of the axes of length 1, only the first can be one: the others are there to broadcast."""
    left = {
        Axis(name, position): length
        for name in graph.main.inputs
        for position, length in enumerate(graph.main.tensors[name].shape)
        if position == 0 or (length > 1 and not batch_only)
    }
    while left:
        first, length = next(iter(left.items()))
        peers = [axis for axis in left if left[axis] == length and axis != first]
        candidates = (Dimension((first, *group), length) for group in _groups(first, peers))
        found = next((one for one in candidates if _is_free(graph, one)), None)
        for axis in found.axes if found else [first]:
            del left[axis]
        if found:
            yield found


def _groups(first: Axis, peers: list[Axis]) -> Iterator[tuple[Axis, ...]]:
    """The peers that may have to change with it, the likeliest first."""
    aligned = tuple(axis for axis in peers if axis.position == first.position)
    others = [axis for axis in peers if axis.input != first.input]
    few = (group for count in range(3) for group in combinations(others, count))
    return iter(dict.fromkeys([aligned, *islice(few, _MOST_GROUPS), tuple(peers)]))


def _is_free(graph: Graph, dimension: Dimension) -> bool:
    """Whether two greater lengths are legal. A smaller one, or just one, may merely broadcast."""
    own = dimension.length
    pairs = [(own + step, own + 2 * step) for step in _STEPS] + [(2 * own, 4 * own)]
    return any(all(with_lengths(graph, {dimension: n}) for n in pair) for pair in pairs)
