"""The runs of a model's layers that a compiler may fuse, as graph tests."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.from_model.calls import is_kept
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.copying import sketch_of_calls
from tosavec.generator.graphs.data import graph_data
from tosavec.generator.graphs.values import TRIAL_RECIPE
from tosavec.generator.models.layers import Layer, Layers
from tosavec.operators import Call, Unpredictable
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.ranges import bluntness

Run = Sequence[Layer]
_MOST_LAYERS = 8
"""A quantised convolution with its residual sum has seven."""
_DEVIATIONS = 2.5
"""Data spreads this far about the mean of the model's own, so that a few results saturate."""


def fused_runs(layers: Layers, among: Collection[int]) -> list[Run]:
    """A run has one sum or window at most, the elementwise work after it, and layout around it."""

    def is_light(position: int) -> bool:
        operator = layers[position].call.operator
        return operator.elementwise or operator.moves_data

    def priority(edge: tuple[int, int]) -> tuple[int, int]:
        writer, reader = (layers[at].call.operator for at in edge)
        if reader.elementwise:
            return 0, edge[1]
        return (1, -edge[1]) if writer.moves_data else (2, edge[1])

    edges = []
    for name, writer in layers.producers.items():
        readers = sorted(layers.readers.get(name, ()))
        if len(readers) == 1 or all(layers[at].call.operator.elementwise for at in readers):
            edges += [(writer.position, at) for at in readers]
    runs = {at: frozenset([at]) for at in among}
    for writer_at, reader_at in sorted(edges, key=priority):
        if writer_at in runs and reader_at in runs:
            both = runs[writer_at] | runs[reader_at]
            if len(both) <= _MOST_LAYERS and sum(not is_light(at) for at in both) <= 1:
                runs |= dict.fromkeys(both, both)
    ordered = sorted(map(sorted, set(runs.values())))
    return [[layers[at] for at in run] for run in ordered if len(run) > 1]


def run_cases(
    run: Run, layers: Layers, values: Mapping[str, Array], seed: int
) -> Iterator[GraphCase]:
    """Its test; or if its results may lie in too wide a range to tell, those of its parts.

    `values` are those that the model's tensors take, and give each leaf its range.
    """
    calls = [_without_weights(layer.call) for layer in run]
    written = set(layers.written(layer.position for layer in run))
    leaves = [t for layer in run for t in layer.call.inputs if t.name not in written]
    spans = {tensor.name: _span(tensor, values.get(tensor.name, tensor.data)) for tensor in leaves}
    constants = {tensor.name for tensor in leaves if tensor.name in layers.constants}
    outputs = layers.leaving([layer.position for layer in run])
    # A case travels to a worker, as a sketch can and a call cannot.
    make = partial(copy, sketch_of_calls(calls, constants, spans, outputs))
    operators = tuple(layer.node.op for layer in run)
    words = ["graph", f"layer{run[0].position}", *operators, calls[0].dtype.short]
    name = "_".join(words).lower() + version_suffix(calls[0].spec)
    case = GraphCase(name, "model", DEFAULT_TIER, seed, operators, make)
    if _is_sharp(case):
        yield case
    elif len(run) > 2:
        for part in (run[: (len(run) + 1) // 2], run[len(run) // 2 :]):
            for shorter in fused_runs(layers, [layer.position for layer in part]):
                yield from run_cases(shorter, layers, values, seed)


def _without_weights(call: Call) -> Call:
    inputs = (
        t if arg.constant or is_kept(call, t) else t.holding(None) for arg, t in call.arguments
    )
    return replace(call, inputs=tuple(inputs))


def _span(tensor: Tensor, stored: Array | None) -> tuple[str, ...]:
    """The model's scales suit such values, where the whole type would saturate every result."""
    dtype = tensor.dtype
    if stored is None or dtype in (DType.BOOL, DType.SHAPE):
        return ()
    values = dtype.widen(stored).astype(np.float64)
    values = values[np.isfinite(values)]
    if not values.size:
        return ()
    mean, least, most = values.mean(), values.min(), values.max()
    reach = _DEVIATIONS * values.std()
    if min(-least, most) > reach / 2 > abs(mean):
        # Over a long sum, the slight mean of trained weights would push every result one way.
        mean, reach = 0, min(reach, -least, most)
    ends = np.clip([mean - reach, mean + reach], least, most)
    # Two digits of a float, as its last ones differ from platform to platform.
    low, high = (float(f"{end:.2g}") if dtype.is_float else round(end) for end in ends)
    return (str(low), str(high)) if low < high else (str(low - 1), str(high + 1))


def _is_sharp(case: GraphCase) -> bool:
    """Loading falls back on the trial data, so it succeeds wherever this does."""
    sketch = case.make()
    graph = sketch.graph()
    try:
        with np.errstate(all="ignore"):
            data = graph_data(graph, Recipe(TRIAL_RECIPE, 0, leaves=sketch.leaves), {})
        constants = {name: data[name] for name in sketch.leaves if name not in graph.main.inputs}
        inputs = {name: data[name] for name in graph.main.inputs}
        return not bluntness(graph.holding(constants), inputs)
    except (BadInput, Unpredictable):
        return False
