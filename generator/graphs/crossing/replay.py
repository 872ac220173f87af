"""Builds a pattern's graph again, call by call, so that each call can be changed on the way."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tosavec.generator.draw import Draw
from tosavec.generator.graphs.calls import Leaf, Operand, apply
from tosavec.generator.graphs.contexts import Alone
from tosavec.generator.graphs.data import calls_of, marks_of
from tosavec.generator.graphs.parts import parts_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Call, Operator
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Tensor


@dataclass(frozen=True)
class Motif:
    """Operators of a pattern that are connected."""

    calls: Sequence[Call]
    leaves: Mapping[str, Leaf]
    outputs: Sequence[str]
    marks: Sequence[float]
    """The numbers that it spells out. Guards compare them with each other."""

    @property
    def largest(self) -> int:
        return max(call.output.size for call in self.calls)

    def new_leaves(self) -> dict[str, Operand]:
        return {name: replace(leaf) for name, leaf in self.leaves.items()}


def motifs_of(sketch: Sketch) -> list[Motif]:
    if sketch.shapes:
        raise BadInput("crossed: a shape operator cannot be crossed")
    graph, motifs = sketch.graph(), []
    tensors = {**graph.main.tensors, **sketch.builder.fixed}
    known = {name: t.data for name, t in tensors.items() if t.data is not None}
    for calls in parts_of(calls_of(graph)):
        if any(len(call.outputs) > 1 for call in calls):
            raise BadInput("crossed: an operator with two results cannot be crossed")
        results, leaves = [call.output.name for call in calls], {}
        for arg, tensor in (pair for call in calls for pair in call.arguments):
            if (name := tensor.name) not in results:
                value = tensor.dtype.widen(known[name]).ravel().tolist() if name in known else None
                if value and not arg.constant and len(set(map(repr, value))) == 1:
                    value = value[:1]
                is_constant, span = name not in graph.main.inputs, sketch.leaves.get(name, ())
                leaves[name] = Leaf(is_constant, tensor.shape, None, span, value)
        outputs = [name for name in results if name in graph.main.outputs]
        motifs.append(Motif(calls, leaves, outputs, marks_of(calls, known).tolist()))
    return motifs


@dataclass
class Replay:
    motif: Motif
    sketch: Alone
    draw: Draw
    values: dict[str, Operand]
    """What stands for each of the motif's tensors."""

    def run(self, calls: Iterable[Call], changes: Sequence[tuple[Call, Change]]) -> None:
        for call in calls:
            use = self._use_of(call)
            for place, change in changes:
                if place is call:
                    use.fit()
                    change(use)
            self.values[call.output.name] = use.result()
            if call.output.name in self.motif.outputs:
                self.show(self.values[call.output.name])

    def show(self, value: Operand) -> None:
        """Make it an output."""
        if not isinstance(value, Tensor) or value not in self.sketch.results:
            raise BadInput("an output is no operator's result")
        if value not in self.sketch.outputs:
            self.sketch.outputs.append(value)

    def _use_of(self, call: Call) -> Use:
        operator = call.operator
        keywords = {name: getattr(call.attributes, name) for name in operator.attributes}
        keywords |= {name: list(v) for name, v in keywords.items() if isinstance(v, tuple)}
        if operator.outputs[0].type != operator.variables[0]:
            keywords["to"] = call.output.dtype
        keywords |= {arg.name: self.values[t.name] for arg, t in call.arguments if arg.constant}
        tensors = [call.inputs[at] for at in call.data_positions]
        operands = [self.values[tensor.name] for tensor in tensors]
        return Use(self, operator, operands, [t.dtype for t in tensors], keywords, call.dtype)


@dataclass
class Use:
    """An operator with its operands and arguments, which is about to be added."""

    replay: Replay
    operator: Operator
    operands: list[Operand]
    types: list[DType]
    """Of the operands, as the pattern has them."""
    keywords: dict[str, Any]
    dtype: DType
    followed_by: Callable[[Tensor], Tensor] | None = None
    """Takes its result, and gives what its readers get."""

    @property
    def draw(self) -> Draw:
        return self.replay.draw

    @property
    def shapes(self) -> list[Shape]:
        return [operand.shape or () for operand in self.operands]

    @property
    def shape(self) -> Shape:
        """Of its first operand, or the one that they all broadcast to."""
        if self.operator.elementwise:
            return tuple(map(max, zip(*self.shapes, strict=False)))
        return self.shapes[0]

    def __getitem__(self, name: str) -> Any:
        given = self.keywords.get(name)
        return given.value if isinstance(given, Leaf) else given

    def tensor(self, position: int) -> Tensor:
        operand = self.operands[position]
        if isinstance(operand, Tensor):
            return operand
        return operand.placed(self.replay.sketch, self.types[position], self.shape)

    def result(self) -> Tensor:
        self.fit()
        sketch = self.replay.sketch
        (result,) = apply(sketch, self.operator, self.operands, self.keywords, self.dtype)
        return self.followed_by(result) if self.followed_by else result

    def fit(self) -> None:
        """Where a change has given an operand another shape, the rest follows if it can."""
        leaves = [one for one in self.operands if isinstance(one, Leaf) and not one.tensor]
        settled = [one.shape or () for one in self.operands if all(one is not x for x in leaves)]
        if self.operator.inputs[0].is_list and not settled:
            settled = self.shapes[:1]
        if self.operator.inputs[0].dims:
            self._fit_named_dimensions(leaves)
        elif settled:
            for leaf in leaves:
                leaf.shape = self._beside(leaf.shape or (), max(settled, key=math.prod))
        shape = self.shape
        if "size" in self.keywords:
            sizes = np.minimum(np.resize(self["size"], len(shape)), shape)
            self._set("start", np.minimum(np.resize(self["start"], len(shape)), shape - sizes))
            self._set("size", sizes)
        if "shape" in self.keywords and math.prod(self["shape"]) != math.prod(shape):
            last = math.gcd(self["shape"][-1], math.prod(shape))
            self._set("shape", [*[1] * (len(self["shape"]) - 2), math.prod(shape) // last, last])
        if self["per_channel"]:
            for name in ("multiplier", "shift"):
                self._set(name, np.resize(self[name], shape[-1:] or 1))
        if self["pad"] and len(shape) == 4 == len(self["pad"]):
            self._fit_strides()

    def _set(self, name: str, values: Any) -> None:
        """A parameter that keeps its values stays the constant that others may read too."""
        if (values := np.asarray(values).tolist()) != self[name]:
            self.keywords[name] = values

    def _beside(self, own: Shape, other: Shape) -> Shape:
        """The nearest shape that broadcasts against the other, or can be joined to it."""
        own = (*[1] * len(other), *own)[len(own) :]
        if self.operator.elementwise:
            return tuple(a if 1 in (a, b) else b for a, b in zip(own, other, strict=True))
        return tuple(own[at] if at == self["axis"] else size for at, size in enumerate(other))

    def _fit_named_dimensions(self, leaves: Sequence[Leaf]) -> None:
        sizes: dict[str, int] = {}
        pairs = list(zip(self.operator.inputs, self.operands, strict=False))
        for arg, operand in sorted(pairs, key=lambda pair: isinstance(pair[1], Leaf)):
            named = list(zip(arg.dims.split(","), operand.shape or (), strict=False))
            if arg.dims == "BC" and operand.shape != (1,):
                sizes["BC"] = sizes.get("OC") or sizes.get("C", 1) * sizes.get("M", 1)
            shape = tuple(sizes.setdefault(name, size) for name, size in named)
            if isinstance(operand, Leaf) and any(operand is leaf for leaf in leaves):
                operand.shape = shape

    def _fit_strides(self) -> None:
        """The last window ends where the padding does."""
        kernel = self["kernel"]
        if not kernel:
            names = self.operator.inputs[1].dims.split(",")
            sizes = dict(zip(names, self.shapes[1], strict=False))
            kernel = sizes.get("KH", 1), sizes.get("KW", 1)
        pad, dilation = list(self["pad"]), self["dilation"] or (1, 1)
        for axis, size in enumerate(self.shape[1:3]):
            reach = (kernel[axis] - 1) * dilation[axis] + 1
            travel = size + pad[2 * axis] + pad[2 * axis + 1] - reach
            pad[2 * axis + 1] += max(-travel, -travel % self["stride"][axis])
        self.keywords["pad"] = pad


Change = Callable[[Use], None]
"""Raises BadInput where it does not apply."""
