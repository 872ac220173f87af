"""Tests that hold several forms of one pattern side by side, each with its own inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tosavec.generator.building.builder import Builder
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.graphs.calls import Leaf, Operand
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.contexts import Alone, Inner, Mirrored
from tosavec.generator.graphs.crossing.changes import GROWING, operators_within, small_changes
from tosavec.generator.graphs.crossing.replay import Change, Motif, Replay, motifs_of
from tosavec.generator.graphs.needs import support_of_pattern
from tosavec.generator.graphs.proof import Choice, proofs_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.graphs.text import sketch_of
from tosavec.generator.graphs.values import HARD_RECIPE
from tosavec.operators import Call
from tosavec.operators.support import Support
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType

PARTS = 16
"""The most forms that a test has."""
_ATTEMPTS = 12
_GROWTH = 3
"""How much larger a change may make the largest result."""
_CONTEXTS = (*[Alone] * 8, Inner, Mirrored)
_RECIPES = (HARD_RECIPE, "graph_small", "graph_positive")
"""Those that are tried on a part."""


@dataclass(frozen=True, eq=False)
class Written:
    """One variant of a pattern, in one type."""

    lines: Sequence[str]
    dtype: DType
    let: Mapping[str, Any]
    outputs: Sequence[str]
    operators: tuple[str, ...]

    def sketch(self, context: type[Alone] = Alone) -> Sketch:
        return sketch_of(self.lines, self.dtype, self.let, self.outputs, context)

    def foresee(self) -> Support | None:
        return support_of_pattern(self.operators, self.dtype, [self.lines, self.let])

    @cached_property
    def motifs(self) -> list[Motif]:
        return motifs_of(self.sketch())


Form = tuple[Written, type[Alone]] | None
"""A variant in a context, or None for a random change of any variant."""


@dataclass
class _Pack(Sketch):
    dtype: DType = field(kw_only=True)
    choices: Sequence[Choice] = field(kw_only=True)

    @contextmanager
    def trying(self, motif: Motif, context: type[Alone], draw: Draw) -> Iterator[Replay]:
        """The part that is built inside is left out if it is illegal, or has no sharp data."""
        part = context(Builder(counts=dict(self.builder.counts)), dtype=self.dtype)
        with suppress(BadInput):
            yield Replay(motif, part, draw, motif.new_leaves())
            part.outputs += [tensor for tensor in part.unread() if tensor not in part.outputs]
            part.finish()
            needs_more = self.support & part.support != self.support
            sizes = [tensor.size for tensor in part.results]
            if not needs_more and len(sizes) > 1 and max(sizes) <= _GROWTH * motif.largest:
                self._adopt(part)

    def _adopt(self, part: Sketch) -> None:
        whole, own = self.builder, part.builder
        self.proofs += proofs_of(part.graph(), part.leaves, own.fixed, [self.choices])
        self.leaves |= part.leaves
        self.outputs += part.outputs
        whole.tensors |= own.tensors
        whole.fixed |= own.fixed
        whole.nodes += own.nodes
        whole.inputs += own.inputs
        whole.counts = own.counts


def packed_cases(
    pattern: str, variants: Sequence[Written], forms: Sequence[Form], tier: str, seed: int
) -> Iterator[GraphCase]:
    first = variants[0]
    operators = operators_within(name for written in variants for name in written.operators)
    for index, start in enumerate(range(0, len(forms), PARTS)):
        name = f"graph_{pattern}_{first.dtype.short}_crossed{index}"
        make = partial(_pack_of, name, variants, forms[start : start + PARTS])
        yield GraphCase(name, pattern, tier, seed, operators, make, first.foresee, first.sketch)


def _pack_of(name: str, variants: Sequence[Written], forms: Sequence[Form]) -> Sketch:
    first, draw = variants[0], Draw(seed_of(name))
    choices = [(recipe, seed_of(0, name, 0)) for recipe in _RECIPES]
    pack = _Pack(
        support=first.foresee() or first.sketch().support, dtype=first.dtype, choices=choices
    )
    for written, context in filter(None, forms):
        for motif in written.motifs:
            with pack.trying(motif, context, draw) as replay:
                replay.run(motif.calls, [])
    missing = forms.count(None)
    for _ in range(_ATTEMPTS * missing):
        # The first variant is the one that a compiler may rewrite.
        written = draw.one_of(variants) if draw.number(0, 3) else first
        context, before = draw.one_of(_CONTEXTS), len(pack.outputs)
        with pack.trying(draw.one_of(written.motifs), context, draw) as replay:
            _cross(replay)
        if len(pack.outputs) > before:
            missing -= 1
        if not missing:
            break
    if not pack.outputs:
        raise BadInput("no change of the pattern is legal and sharp")
    return pack


def _cross(replay: Replay) -> None:
    """Build the motif with a few changes, and sometimes a second time."""
    motif, draw = replay.motif, replay.draw
    small: list[tuple[Call, Change]] = []
    for call in motif.calls:
        names = [call.inputs[at].name for at in call.data_positions]
        leaves = [motif.leaves[name] for name in names if name in motif.leaves]
        small += [(call, change) for change in small_changes(call, leaves)]
    growing = [(call, change) for call in motif.calls for change in GROWING]
    changes = [draw.one_of(small or growing) for _ in range(draw.one_of((1, 1, 2, 2, 3)))]
    match draw.number(0, 11):
        case 0:
            _branch(replay, changes[:1])
        case 1:
            replay.run(motif.calls, [])
            _with_shared_constants(replay).run(motif.calls, changes[:1])
        case 2:
            replay.run(motif.calls, changes[1:])
            lone = _with_shared_constants(replay)
            for call in motif.calls:
                if any(isinstance(lone.values[t.name], Leaf) for t in call.inputs[1:]):
                    replace(lone, values=_with_shared_constants(replay).values).run([call], [])
        case 3 | 4 | 5:
            replay.run(motif.calls, [*changes[1:], draw.one_of(growing)])
        case _:
            replay.run(motif.calls, changes)


def _branch(replay: Replay, changes: Sequence[tuple[Call, Change]]) -> None:
    """The changed call and those that depend on it stand beside the unchanged ones."""
    changed, before, after = {changes[0][0].output.name}, [], []
    for call in replay.motif.calls:
        if changed.isdisjoint(tensor.name for tensor in (*call.inputs, call.output)):
            before.append(call)
        else:
            after.append(call)
            changed.add(call.output.name)
    replay.run(before, [])
    for own in replay.draw.shuffled([changes, []]):
        replace(replay, values=dict(replay.values)).run(after, own)


def _with_shared_constants(replay: Replay) -> Replay:
    """New inputs stand for all the other tensors."""
    values: dict[str, Operand] = replay.motif.new_leaves()
    values |= {call.output.name: Leaf(False, call.output.shape) for call in replay.motif.calls}
    values |= {n: x for n, x in replay.values.items() if isinstance(x, Leaf) and x.is_constant}
    return replace(replay, values=values)
