"""Makes a test's siblings: its graph at other sizes, with data that is as fair as its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tosavec.generator.bulk import subject_of
from tosavec.generator.dynamic_shapes.dimensions import (
    Dimension,
    Lengths,
    free_dimensions,
    with_lengths,
)
from tosavec.generator.limits.fit import misfit
from tosavec.generator.regrading import (
    regraded,
    regraded_whole,
    result_depends_on_method,
    with_compliance,
)
from tosavec.operators import IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import trace
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.suite.bundles import members_of
from tosavec.schemas.suite.compliance import Compliance
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.grading import grade

_MOST_LENGTHS = 64
"""The most lengths that are tried for one dimension."""
_MOST_TO_GROW = 1 << 20
"""Elements of a graph whose batch of 1 may still grow."""

_Choice = Callable[[int], Iterable[int]]
"""From a dimension's own length to others, the best first."""


def _about_half(length: int) -> Iterable[int]:
    return range(min(length // 2 + 1, length - 1), 0, -1) if length > 1 else [3]


def _least(length: int) -> Iterable[int]:
    return range(1, length) if length > 1 else [2]


@dataclass(frozen=True)
class DynamicShapes:
    batch_only: bool = False
    limits: Device | None = None
    """Every size must be within these."""

    def __str__(self) -> str:
        return "dynamic batch" if self.batch_only else "dynamic shapes"

    @property
    def flag(self) -> str:
        return "--" + str(self).replace(" ", "-")

    def sized(self, test: Test) -> Test:
        """The test with its `sizes`, or as it is if none of its dimensions can vary.

        Its own size runs between the others, so a tensor both grows and shrinks.
        """
        if test.negative or test.graph.variables:  # one size would leave its state to the next
            return test
        with suppress(IllegalGraph, Unpredictable, BadInput):  # grading says what is wrong with it
            firsts, lasts = zip(*map(self._other_sizes, members_of(test)), strict=True)
            first, last = self._together(test, firsts), self._together(test, lasts)
            by_shapes = {_input_shapes(one): one for one in (first, test, last) if one}
            if len(by_shapes) > 1:
                return replace(test, sizes=tuple(by_shapes.values()))
        return test

    def _other_sizes(self, test: Test) -> list[Test | None]:
        family = _Siblings(test, test.graph.holding(test.inputs), self.limits)
        dimensions = list(free_dimensions(family.graph, self.batch_only))
        return [family.best(dimensions, choice) for choice in (_about_half, _least)]

    def _together(self, test: Test, siblings: Sequence[Test | None]) -> Test | None:
        """A bundle with the siblings of its calls. A call that has none keeps its size."""
        if len(siblings) == 1 or not any(siblings):
            return siblings[0]
        tensors, inputs = dict(test.graph.main.tensors), dict(test.inputs)
        table: dict[str, Compliance] = {}
        for sibling, member in zip(siblings, members_of(test), strict=True):
            call = sibling or member
            tensors |= call.graph.main.tensors
            inputs |= call.inputs
            if compliance := call.descriptor.meta.compliance:
                table |= compliance.tensors
        graph = test.graph.with_main(replace(test.graph.main, tensors=tensors))
        if self.limits and misfit(self.limits, graph, True):
            return None
        return with_compliance(Test(test.name, graph, test.descriptor, inputs), table)


def _input_shapes(test: Test) -> tuple[Shape, ...]:
    return tuple(data.shape for data in test.inputs.values())


@dataclass(frozen=True)
class _Siblings:
    test: Test
    graph: Graph
    """With the inputs' data, which the rules read for a parameter that arrives at run time."""
    limits: Device | None

    def best(self, dimensions: Sequence[Dimension], choice: _Choice) -> Test | None:
        """With another length for as many of the dimensions as can have one."""
        lengths: dict[Dimension, int] = {}
        for dimension in dimensions:
            for length in islice(choice(dimension.length), _MOST_LENGTHS):
                if self._allows(lengths | {dimension: length}, dimension):
                    lengths[dimension] = length
                    break
        if not lengths:
            return None
        if sibling := self._at(lengths):
            return sibling
        kept: dict[Dimension, int] = {}  # some cut breaks a REQUIRE, as one of what is indexed
        for dimension, length in lengths.items():
            if found := self._at(kept | {dimension: length}):
                sibling, kept[dimension] = found, length
        return sibling

    def _allows(self, lengths: Lengths, newest: Dimension) -> bool:
        graph = with_lengths(self.graph, lengths)
        if not graph or (self.limits and misfit(self.limits, _without_inputs(graph), True)):
            return False
        return lengths[newest] < newest.length or self._may_grow(newest)

    def _may_grow(self, dimension: Dimension) -> bool:
        """Only where the outputs grow too: a longer sum could overflow in one legal order."""
        grown, main = with_lengths(self.graph, {dimension: 2}), self.graph.main
        if not grown or sum(tensor.size for tensor in main.tensors.values()) > _MOST_TO_GROW:
            return False
        return all(grown.main.tensors[name].size > main.tensors[name].size for name in main.outputs)

    def _at(self, lengths: Lengths) -> Test | None:
        graph = with_lengths(self.graph, lengths)
        if not graph:
            return None
        graph, old = _without_inputs(graph), self.test.inputs
        inputs = {name: _resized(old[name], graph.main.tensors[name].shape) for name in old}
        grown = [name for name in old if inputs[name].shape[:1] > old[name].shape[:1]]
        for name in grown[:1]:
            varied = {name: _with_second_entry_varied(graph.main.tensors[name], inputs[name])}
            if sibling := self._fair(graph, inputs | varied):
                return sibling
        return self._fair(graph, inputs)

    def _fair(self, graph: Graph, inputs: Mapping[str, Array]) -> Test | None:
        """None unless it keeps the REQUIREs, and any legal implementation would pass it."""
        sibling = Test(self.test.name, graph, self.test.descriptor, inputs)
        with suppress(IllegalGraph, Unpredictable, BadInput):
            values = trace(graph, inputs, wanted=sibling.descriptor.ofm_name)
            reference = [values[tensor.name].array for tensor in sibling.outputs]
            graded = _regraded(sibling)
            if graded and grade(graded, reference).passed:
                return graded
        return None


def _regraded(sibling: Test) -> Test | None:
    call = subject_of(sibling)
    if not call:
        return regraded_whole(sibling)
    held = (tensor.holding(sibling.inputs.get(tensor.name, tensor.data)) for tensor in call.inputs)
    call = replace(call, inputs=tuple(held))
    if result_depends_on_method(call):
        return None
    given = sibling.descriptor.compliance
    table = {tensor.name: regraded(given(tensor.name), call, tensor) for tensor in call.outputs}
    return with_compliance(sibling, table)


def _without_inputs(graph: Graph) -> Graph:
    return graph.holding(dict.fromkeys(graph.main.inputs))


def _resized(data: Array, shape: Shape) -> Array:
    """The end of each axis, repeated if the axis grows: no size starts as another does."""
    for axis, length in enumerate(shape):
        data = data.take(np.arange(-length, 0), axis, mode="wrap")
    return data


def _with_second_entry_varied(tensor: Tensor, data: Array) -> Array:
    """So a batch is no mere repetition. A float only changes its sign, which no bound minds."""
    varied, dtype = data.copy(), tensor.dtype
    if dtype.is_float:
        varied[1:2] = dtype.store(-dtype.widen(data[1:2]))
    else:
        varied[1:2] = ~data[1:2]
    return varied
