"""Several operators without variables, as something to shrink."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tosavec.explore.shrink.propagation import Propagation, clipped
from tosavec.explore.shrink.rewrites import dimensions_of, lower_ranks, rewrites
from tosavec.explore.shrink.single import Single
from tosavec.generator.building.builder import Builder
from tosavec.generator.building.cuts import Dimension, holding
from tosavec.generator.models.layers import subgraphs_of, supports_of
from tosavec.operators import Call
from tosavec.operators.execution.evaluator import bind, in_order, trace
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import Support, together
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Block, Graph, Tensor
from tosavec.schemas.suite.testcase import Test

if TYPE_CHECKING:
    from tosavec.explore.shrink.specimen import Specimen, Wrong


@dataclass(frozen=True, eq=False)
class Network:
    """Calls that are joined by the names of their tensors."""

    calls: tuple[Call, ...]
    """Each comes after those that it reads, and its inputs hold the reference's values."""
    constants: frozenset[str]
    """The tensors that depend on no input. One that no call gives is a constant of the graph."""
    outputs: tuple[str, ...]
    blocks: Mapping[str, Block]
    """Those that control flow may name. They stay as they are, or go with their operator."""
    is_well_formed = True  # a cut that is not gives no network

    @classmethod
    def of(cls, test: Test) -> Network:
        nodes = in_order(test.graph.main)
        read = [name for node in nodes for name in node.inputs]
        values = trace(test.graph, test.inputs, wanted=read)
        calls, constants = [], set[str]()
        for node in nodes:
            if constants.issuperset(node.inputs):
                constants.update(node.outputs)
            if not node.is_constant:
                call = bind(test.graph, node)
                inputs = tuple(t.holding(values[t.name].array) for t in call.inputs)
                calls.append(replace(call, inputs=inputs))
        return cls(tuple(calls), frozenset(constants), test.descriptor.ofm_name, test.graph.blocks)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The inputs and constants, whose values may change."""
        computed = _written(self.calls)
        read = (tensor for call in self.calls for tensor in call.inputs)
        return {t.name: t for t in read if t.name not in computed and t.dtype is not DType.SHAPE}

    @property
    def operands(self) -> list[Tensor]:
        """Those that some operator reads as data, not as a parameter."""
        read = (call.inputs[at] for call in self.calls for at in call.data_positions)
        return list({tensor.name: tensor for tensor in read}.values())

    @property
    def support(self) -> Support:
        return together(supports_of(self.calls, self.constants))

    def with_data(self, data: Mapping[str, Array]) -> Network:
        changed = {name: holding(t, data[name]) for name, t in self.tensors.items() if name in data}
        return replace(self, calls=tuple(_reading(call, changed) for call in self.calls))

    def with_outputs(self, outputs: Iterable[str]) -> Single | Network | None:
        """Only the calls that these outputs need. None if they need none."""
        computed = _written(call for call in self.calls if not _is_of_shapes(call))
        outputs = tuple(name for name in dict.fromkeys(outputs) if name in computed)
        needed, calls = set(outputs), list[Call]()
        for call in reversed(self.calls):
            if needed & _written([call]):
                needed.update(_read([call]))
                calls.insert(0, call)
        if len(calls) == 1 and not calls[0].graphs:
            return Single(calls[0], self.constants)
        return replace(self, calls=tuple(calls), outputs=outputs) if calls else None

    def without(
        self, positions: Collection[int], expose_all: bool = False, as_constants: bool = False
    ) -> Single | Network | None:
        """What those calls gave becomes inputs, and what only they read becomes outputs.

        With `expose_all`, what they read becomes an output even if it has another reader.
        """
        removed = [self.calls[at] for at in positions]
        kept = tuple(call for at, call in enumerate(self.calls) if at not in positions)
        still_read = set(_read(kept))
        exposed = [name for name in _read(removed) if expose_all or name not in still_read]
        constants = self.constants | _written(removed) if as_constants else self.constants
        return replace(self, calls=kept, constants=constants).with_outputs(
            [*self.outputs, *exposed]
        )

    def bypassing(self, positions: Collection[int], last: bool = False) -> Single | Network | None:
        """The readers of those calls read an operand of the same type and shape instead.

        That is the first such operand, or the `last`; a computed one goes before any other.
        """
        computed, stand_ins, kept = _written(self.calls), dict[str, Tensor](), []
        for position, old in enumerate(self.calls):
            call = _reading(old, stand_ins)
            form = [(tensor.dtype, tensor.shape) for tensor in call.outputs]
            alike = [t for t in call.inputs if [(t.dtype, t.shape)] == form]
            alike = [t for t in alike if t.name in computed] or alike
            if position in positions and alike:
                stand_ins[call.output.name] = alike[-1] if last else alike[0]
            else:
                kept.append(call)
        outputs = (stand_ins[name].name if name in stand_ins else name for name in self.outputs)
        return replace(self, calls=tuple(kept)).with_outputs(outputs)

    def dimensions(self, wrong: Wrong | None) -> list[Dimension[Specimen]]:
        """Those of each call. The others follow a cut, where they can; a computed shape cannot."""
        if any(map(_is_of_shapes, self.calls)):
            return []
        indices = self._indices(wrong)

        def cut(position: int, dimension: Dimension[Call], keep: Array) -> Specimen | None:
            propagation = Propagation(indices, self.constants, dimension.size, keep)
            return self._with_call(position, dimension.cut(keep), propagation)

        return [
            Dimension(f"{position} {d.name}", d.size, partial(cut, position, d), d.focus, d.used)
            for position, call in reversed(list(enumerate(self.calls)))
            for d in dimensions_of(call, indices[position])
        ]

    def _indices(self, wrong: Wrong | None) -> list[Shape]:
        """For each call, an output element that the wrong one depends on; or else the first."""
        known = {wrong.output: wrong.index} if wrong else {}
        indices: list[Shape] = []
        for call in reversed(self.calls):
            found = [known[tensor.name] for tensor in call.outputs if tensor.name in known]
            indices.insert(0, found[0] if found else (0,) * call.output.rank)
            if not found:
                continue
            for position, read in call.reads(found[0]).items():
                if all(map(np.size, read)):
                    first = tuple(np.ravel(along)[0] for along in read)
                    tensor = call.inputs[position]
                    known.setdefault(tensor.name, clipped(first, tensor.shape))
        return indices

    def _with_call(
        self, position: int, call: Call | None, propagation: Propagation
    ) -> Specimen | None:
        calls = propagation.through(self.calls, position, call) if call else None
        return replace(self, calls=tuple(calls)).with_outputs(self.outputs) if calls else None

    def rewrites(self) -> Iterator[Specimen]:
        if any(map(_is_of_shapes, self.calls)):
            return
        for calls in zip(*map(lower_ranks, self.calls), strict=False):
            yield replace(self, calls=calls)
        propagation = Propagation(self._indices(None), self.constants)
        for position, call in enumerate(self.calls):
            for new in rewrites(call):
                if specimen := self._with_call(position, new, propagation):
                    yield specimen
        # The plainest test has an input for each operand.
        held = self.constants & self.tensors.keys() & {tensor.name for tensor in self.operands}
        if held:
            yield replace(self, constants=self.constants - held)
        for name in sorted(held):
            yield replace(self, constants=self.constants - {name})

    def build(self) -> tuple[Graph, dict[str, Array]]:
        """The graph and its inputs, under new names."""
        builder, placed = Builder(), dict[str, Tensor]()

        def place(tensor: Tensor, is_parameter: bool) -> Tensor:
            if tensor.name not in placed:
                is_constant = tensor.name in self.constants or tensor.dtype is DType.SHAPE
                placed[tensor.name] = (builder.constant if is_constant else builder.input)(tensor)
            known = placed[tensor.name]
            if is_parameter and _differ(known, tensor):  # it was cut for one of its readers only
                return builder.constant(tensor)
            return known

        for call in self.calls:
            inputs = [place(tensor, arg.constant) for arg, tensor in call.arguments]
            outputs = builder.apply(call.operator.name, inputs, call.outputs, call.attributes)
            placed.update(zip((tensor.name for tensor in call.outputs), outputs, strict=True))
        graph = builder.graph([placed[name] for name in self.outputs], self.calls[0].spec)
        subgraphs = {name: self.blocks[name] for name in subgraphs_of(self.calls)}
        graph = replace(graph, blocks={**graph.blocks, **subgraphs})
        return graph, {name: tensor.data for name, tensor in builder.fixed.items()}


def _is_of_shapes(call: Call) -> bool:
    return call.operator.kind is OperatorKind.SHAPE


def _read(calls: Iterable[Call]) -> list[str]:
    return [tensor.name for call in calls for tensor in call.inputs]


def _written(calls: Iterable[Call]) -> set[str]:
    return {tensor.name for call in calls for tensor in call.outputs}


def _reading(call: Call, stand_ins: Mapping[str, Tensor]) -> Call:
    return replace(call, inputs=tuple(stand_ins.get(t.name, t) for t in call.inputs))


def _differ(one: Tensor, other: Tensor) -> bool:
    if one.data is None or other.data is None:
        return False
    return bool(one.data.tobytes() != other.data.tobytes())
