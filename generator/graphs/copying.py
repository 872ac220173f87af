"""A graph test from some of the calls of another graph."""

from collections.abc import Collection, Mapping, Sequence

from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Call
from tosavec.schemas.graph import Tensor


def sketch_of_calls(
    calls: Sequence[Call],
    constants: Collection[str],
    spans: Mapping[str, Sequence[str]],
    outputs: Collection[str],
) -> Sketch:
    """Tensors go by name. Those that no call gives are leaves, and keep any data that they hold.

    A result that no call reads is an output too. One that has a span stands for its operand.
    """
    sketch, placed = Sketch(spec=calls[0].spec), dict[str, Tensor]()
    for call in calls:
        for tensor in call.inputs:
            if tensor.name not in placed:
                span = spans.get(tensor.name, ())
                placed[tensor.name] = sketch.leaf(tensor, tensor.name in constants, span)
        operands = [placed[tensor.name] for tensor in call.inputs]
        results = sketch.apply(call, operands)
        placed |= zip((tensor.name for tensor in call.outputs), results, strict=True)
        if call.output.name in spans and sketch.leaves.pop(operands[0].name, None) is not None:
            sketch.leaves[results[0].name] = tuple(spans[call.output.name])
    wanted = {placed[name] for name in outputs if name in placed}.union(sketch.unread())
    sketch.outputs = [tensor for tensor in sketch.results if tensor in wanted]
    return sketch
