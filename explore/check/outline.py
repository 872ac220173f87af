"""A model in words, for `tosavec show`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tosavec.generator.models import Layers, Model
from tosavec.generator.models.layers import supports_of
from tosavec.generator.models.shapes import is_unknown
from tosavec.generator.models.values import broken_rules, broken_shape_rules
from tosavec.operators.rules import type_row
from tosavec.operators.support import together
from tosavec.runner.describe import node_line, small_parameters
from tosavec.schemas.errors import BadInput

_GUESSES = (1, 32, 224)
"""For the dimensions that neither the model nor the user gives."""


class Outline:
    def __init__(self, model: Model, shapes: Sequence[str]) -> None:
        self.assumed = _assumed(model, shapes)
        self.model, self.graph = model, model.bound([*shapes, *self.assumed]).graph
        self.layers = Layers(self.graph)
        self.illegal = _illegal(self.layers)

    def lines(self) -> Iterator[str]:
        """The summary comes last, where a long list does not push it off the screen."""
        computed = {t.name: t.data for call in self.layers.shape_calls for t in call.outputs}
        main = self.graph.holding(computed).main
        inline, width = small_parameters(main), len(str(len(self.layers)))
        for layer in self.layers:
            source = f"   from {layer.source}" if layer.source else ""
            text = node_line(self.graph, main, layer.node, inline)
            yield f"{layer.position:>{width}}  {text}{source}"
        yield ""
        yield from self._summary()
        yield from (f"illegal: {line}" for line in self.illegal)

    def _summary(self) -> Iterator[str]:
        counts = Counter(node.op for node in self.graph.operations)
        ops = ", ".join(f"{count} {op}" for op, count in counts.most_common())
        yield f"{self.model.path}: {counts.total()} operators: {ops}"
        own = self.model.graph.main
        yield from (f"input {name}: {own.tensors[name]}" for name in own.inputs)
        yield from (f"output {name}: {own.tensors[name]}" for name in own.outputs)
        calls = [*(layer.call for layer in self.layers), *self.layers.shape_calls]
        needs = together(supports_of(filter(type_row, calls), self.layers.constants))
        yield f"needs: {' and '.join([' or '.join(needs.profiles), *needs.extensions])}"
        if self.assumed:
            yield f"note: the layers are shown as for --shape {' --shape '.join(self.assumed)}"


def _assumed(model: Model, shapes: Sequence[str]) -> list[str]:
    """Shapes for the other inputs: the first guess that makes the model legal, or else ones."""
    typed = model.by_input("--shape", shapes)
    unknown = [t for t in model.input_tensors if is_unknown(t) and t.name not in typed]

    def with_size(guess: int) -> list[str]:
        sizes = {t.name: (guess if size < 0 else size for size in t.shape) for t in unknown}
        return [f"{name}={','.join(map(str, shape))}" for name, shape in sizes.items()]

    for guess in _GUESSES if unknown else ():
        with suppress(BadInput):
            if not _illegal(Layers(model.bound([*shapes, *with_size(guess)]).graph)):
                return with_size(guess)
    return with_size(1)


def _illegal(layers: Layers) -> list[str]:
    of_layers = (f"{layers[at]}: {rule}" for at, rule in broken_rules(layers))
    return [*broken_shape_rules(layers), *of_layers]
