"""A model in words, for `tosavec show`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tosavec.generator.models import Layers, Model
from tosavec.generator.models.layers import supports_of
from tosavec.generator.models.shapes import is_unknown
from tosavec.generator.models.values import broken_rules
from tosavec.operators.rules import type_row
from tosavec.operators.support import together
from tosavec.runner.describe import node_line, small_parameters


class Outline:
    def __init__(self, model: Model, shapes: Sequence[str]) -> None:
        """A dimension that neither the model nor `shapes` gives is taken to be 1."""
        typed = model.by_input("--shape", shapes)
        self.assumed = [
            f"{tensor.name}={','.join(str(max(size, 1)) for size in tensor.shape)}"
            for tensor in model.input_tensors
            if is_unknown(tensor) and tensor.name not in typed
        ]
        self.model, self.graph = model, model.bound([*shapes, *self.assumed]).graph
        self.layers = Layers(self.graph)
        self.illegal = dict(broken_rules(self.layers))

    def lines(self) -> Iterator[str]:
        """The summary comes last, where a long list does not push it off the screen."""
        main = self.graph.main
        inline, width = small_parameters(main), len(str(len(self.layers)))
        for layer in self.layers:
            source = f"   from {layer.source}" if layer.source else ""
            text = node_line(self.graph, main, layer.node, inline)
            yield f"{layer.position:>{width}}  {text}{source}"
        yield ""
        yield from self._summary()
        yield from (f"illegal: {self.layers[at]}: {rule}" for at, rule in self.illegal.items())

    def _summary(self) -> Iterator[str]:
        counts = Counter(node.op for node in self.graph.operations)
        ops = ", ".join(f"{count} {op}" for op, count in counts.most_common())
        yield f"{self.model.path}: {counts.total()} operators: {ops}"
        own = self.model.graph.main
        yield from (f"input {name}: {own.tensors[name]}" for name in own.inputs)
        yield from (f"output {name}: {own.tensors[name]}" for name in own.outputs)
        calls = [layer.call for layer in self.layers if type_row(layer.call)]
        needs = together(supports_of(calls, self.layers.constants))
        yield f"needs: {' and '.join([' or '.join(needs.profiles), *needs.extensions])}"
        if self.assumed:
            yield f"note: the layers are shown as for --shape {' --shape '.join(self.assumed)}"
