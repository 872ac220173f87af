"""Adapts a graph test to a device, much as a partitioner would a model.

The batch shrinks and operands become constants. Operators that still do not fit are cut out.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.draft import literal, with_inferred_outputs
from tosavec.generator.graphs.calls import apply
from tosavec.generator.graphs.copying import sketch_of_calls
from tosavec.generator.graphs.data import calls_of
from tosavec.generator.graphs.parts import parts_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.limits.fit import (
    broken_arguments,
    has_batch_axis,
    large_batches,
    misfit,
    with_constants,
)
from tosavec.operators import Call, operators_for
from tosavec.operators.record import Arg
from tosavec.operators.rules import first_broken
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Tensor
from tosavec.schemas.spec import Spec

Batches = Mapping[tuple[int, int], int]
"""By a tensor's rank and its batch: the batch that takes its place."""


_NEIGHBOURS: tuple[tuple[str, dict[str, object]], ...] = (
    ("CLAMP", {}),
    ("RESCALE", {"scale32": False, "multiplier": 1 << 14, "shift": 14}),
    ("IDENTITY", {}),
    ("MAX_POOL2D", {"kernel": 1}),
)
"""Calls that change no value. The first that the device has stands where an operator was cut."""


@dataclass(frozen=True)
class Cut:
    """What is left of a graph, in unconnected parts."""

    parts: Sequence[Sequence[Call]]
    constants: Collection[str]
    spans: Mapping[str, Sequence[str]]
    outputs: Collection[str]

    def sketch(self, parts: Sequence[Sequence[Call]]) -> Sketch:
        calls = [call for part in parts for call in part]
        return sketch_of_calls(calls, self.constants, self.spans, self.outputs)


def cut_for(device: Device, old: Sketch) -> Cut:
    graph, spans = old.graph(), dict(old.leaves)
    constants = {name for node in graph.main.nodes if node.is_constant for name in node.outputs}
    calls = calls_of(graph)
    batches = _batches(device, calls)
    kept, known = [], dict[str, Tensor]()
    for call in calls:
        inputs = list(_operands(call, known, batches))
        for at, (arg, tensor) in enumerate(call.arguments):
            if arg.name.lower() in device.constants and tensor.name not in constants:
                inputs[at] = replace(inputs[at], name=f"{tensor.name} as a constant")
                constants.add(inputs[at].name)
                spans[inputs[at].name] = spans.get(tensor.name, ())
        call = with_inferred_outputs(replace(call, inputs=tuple(inputs)))
        if _fits(device, call):
            kept.append(call)
            known |= {tensor.name: tensor for tensor in call.inputs + call.outputs}
    joined = _joined(kept)
    kept = [call for call in kept if call.output.name in joined or _may_fold(call, constants)]
    given = {tensor.name: tensor for call in kept for tensor in call.outputs}
    read = {tensor.name: tensor for call in kept for tensor in call.inputs}
    outputs, before, after = set(graph.main.outputs), [], []
    for call in (call for call in calls if call.output.name not in given):
        # A compiler's guards look at producers and readers, so other operators play those parts.
        if (name := call.output.name) in read and name in spans and name not in constants:
            source = replace(read[name], name=f"{name} before")
            before += _neighbour(device, source, name, old.spec)
        for name in sorted(given.keys() & {tensor.name for tensor in call.inputs}):
            reader = _neighbour(device, given[name], f"{name} in {call.output.name}", old.spec)
            after += reader
            outputs.add(reader[0].output.name if reader else name)
    for call in before + kept + after:
        constants.update(tensor.name for arg, tensor in call.arguments if arg.constant)
    parts = [part for part in parts_of([*before, *kept, *after]) if len(part) > 1]
    return Cut(parts, constants, spans, outputs)


def _batches(device: Device, calls: Sequence[Call]) -> Batches:
    batches = {
        (call.inputs[0].rank, size): wanted
        for call in calls
        for name, size, wanted in broken_arguments(device, call)
        if name == "n" and wanted < size
    }
    if device.max_batch:
        for tensor in (tensor for call in calls for tensor in large_batches(device, call)):
            key = tensor.rank, tensor.shape[0]
            batches[key] = min(device.max_batch, batches.get(key, device.max_batch))
    return batches


def _fits(device: Device, call: Call) -> bool:
    if device.ops and call.operator.name not in device.ops:  # the usual, quick answer
        return False
    return not first_broken(call) and not misfit(device, with_constants(device, graph_of(call)[0]))


def _neighbour(device: Device, source: Tensor, result: str, spec: Spec) -> list[Call]:
    """One call or none."""
    for op, keywords in _NEIGHBOURS:
        if not device.ops or op in device.ops:
            with suppress(BadInput):
                sketch, types = Sketch(spec=spec), {"to": source.dtype}
                leaf = sketch.leaf(source.holding(None), is_constant=False)
                apply(sketch, operators_for(spec)[op], [leaf], keywords | types, source.dtype)
                (call,) = calls_of(sketch.graph())
                own = (replace(t, name=f"{t.name} of {result}") for t in call.inputs[1:])
                output = replace(call.output, name=result)
                call = replace(call, inputs=(source, *own), outputs=(output,))
                if not sketch.support.extensions and _fits(device, call):
                    return [call]
    return []


def _may_fold(call: Call, constants: Collection[str]) -> bool:
    """Then it is worth a graph test with no other operator of its own."""
    names = (call.inputs[at].name for at in call.data_positions)
    return call.operator.elementwise and any(name in constants for name in names)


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
    has_batch = has_batch_axis(arg, tensor)
    sizes = (size for (_, old), size in batches.items() if arg.axes and old == tensor.shape[0])
    batch = has_batch and (batches.get((tensor.rank, tensor.shape[0])) or next(sizes, 0))
    if not batch:
        return tensor
    data = None if tensor.data is None else tensor.data[:batch]
    return Tensor(tensor.name, tensor.dtype, (batch, *tensor.shape[1:]), data)


def _joined(calls: Sequence[Call]) -> set[str]:
    """The first results of those that read or feed another. One alone has tests of its own."""
    read = {tensor.name for call in calls for tensor in call.inputs}
    edges = read.intersection(tensor.name for call in calls for tensor in call.outputs)
    return {c.output.name for c in calls if any(t.name in edges for t in c.inputs + c.outputs)}
