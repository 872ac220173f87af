"""Adapts a graph test to a device, much as a partitioner would a model.

The batch shrinks and operands become constants. Operators that still do not fit are cut out.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.draft import literal, with_inferred_outputs
from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.copying import sketch_of_calls
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.limits.fit import FITTED, broken_arguments, misfit, with_constants
from tosavec.operators import Call
from tosavec.operators.record import Arg
from tosavec.operators.rules import first_broken
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Tensor
from tosavec.schemas.selection import Selection

Batches = Mapping[tuple[int, int], int]
"""By a tensor's rank and its batch: the batch that takes its place."""


def adapted_case(case: GraphCase, selection: Selection) -> GraphCase | None:
    """Itself if it fits. None if too little is left of it, or no data makes that a sharp test."""
    device, suffix = selection.limits, version_suffix(selection.spec)
    name = f"{case.name.removesuffix(suffix)}_{FITTED}{suffix}"
    if not device or not (selection.matches_name(case.name) or selection.matches_name(name)):
        return None
    if not misfit(device, case.graph):
        return case
    adapted = replace(case, name=name, make=partial(_adapted, device, case), stand_in=None)
    with suppress(BadInput):
        if not misfit(device, adapted.graph):
            adapted.load()
            return adapted
    return None


def _adapted(device: Device, case: GraphCase) -> Sketch:
    old = case.make()
    graph, spans = old.graph(), dict(old.leaves)
    constants = {name for node in graph.main.nodes if node.is_constant for name in node.outputs}
    calls = calls_of(graph)
    batches = {
        (call.inputs[0].rank, size): wanted
        for call in calls
        for name, size, wanted in broken_arguments(device, call)
        if name == "n" and wanted < size
    }
    kept, known = [], dict[str, Tensor]()
    for call in calls:
        inputs = list(_operands(call, known, batches))
        for at, (arg, tensor) in enumerate(call.arguments):
            if arg.name.lower() in device.constants and tensor.name not in constants:
                inputs[at] = replace(inputs[at], name=f"{tensor.name} as a constant")
                constants.add(inputs[at].name)
                spans[inputs[at].name] = spans.get(tensor.name, ())
        call = with_inferred_outputs(replace(call, inputs=tuple(inputs)))
        if not first_broken(call) and not misfit(device, with_constants(device, graph_of(call)[0])):
            kept.append(call)
            known |= {tensor.name: tensor for tensor in call.inputs + call.outputs}
    kept = _joined(kept)
    if not kept:
        raise BadInput("no two of its operators fit the limits together")
    given = {call.output.name for call in kept}
    cut = [call for call in calls if call.output.name not in given]
    outputs = [*graph.main.outputs, *(tensor.name for call in cut for tensor in call.inputs)]
    return sketch_of_calls(kept, constants, spans, outputs)


def _operands(call: Call, known: Mapping[str, Tensor], batches: Batches) -> Iterator[Tensor]:
    first = call.inputs[0]
    new_first = known.get(first.name) or _rebatched(call.operator.inputs[0], first, batches)
    for arg, tensor in call.arguments:
        is_output_shape = arg.constant and arg.name in ("shape", "size")
        if is_output_shape and call.output.shape[:1] == first.shape[:1] != new_first.shape[:1]:
            sizes = (new_first.shape[0], *call.output.shape[1:])
            yield literal(f"{tensor.name} rebatched", tensor.dtype, sizes)
        else:
            yield known.get(tensor.name) or _rebatched(arg, tensor, batches)


def _rebatched(arg: Arg, tensor: Tensor, batches: Batches) -> Tensor:
    has_batch = tensor.rank and not arg.constant and arg.axes[:1] in ((), ("N",))
    sizes = (size for (_, old), size in batches.items() if arg.axes and old == tensor.shape[0])
    batch = has_batch and (batches.get((tensor.rank, tensor.shape[0])) or next(sizes, 0))
    if not batch:
        return tensor
    data = None if tensor.data is None else tensor.data[:batch]
    return Tensor(tensor.name, tensor.dtype, (batch, *tensor.shape[1:]), data)


def _joined(calls: Sequence[Call]) -> list[Call]:
    """Those that read or feed another. An operator alone has tests of its own."""
    read = {tensor.name for call in calls for tensor in call.inputs}
    edges = read.intersection(tensor.name for call in calls for tensor in call.outputs)
    return [c for c in calls if any(tensor.name in edges for tensor in c.inputs + c.outputs)]
