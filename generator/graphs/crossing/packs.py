"""Tests that hold several forms of one pattern side by side, each with its own inputs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from tosavec.generator.building.builder import Builder
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.contexts import Alone, Inner, Mirrored
from tosavec.generator.graphs.crossing.changes import GROWING, operators_within, small_changes
from tosavec.generator.graphs.crossing.replay import Change, Motif, Replay, motifs_of
from tosavec.generator.graphs.crossing.sharing import (
    beside_other_readers,
    sharing_forms,
    with_shared_constants,
)
from tosavec.generator.graphs.needs import support_of_pattern, types_of_pattern
from tosavec.generator.graphs.proof import Choice, proofs_of
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.graphs.text import sketch_of
from tosavec.generator.graphs.values import HARD_RECIPE
from tosavec.operators import Call
from tosavec.operators.support import Support
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.spec import TOSA_1_1, Spec

PARTS = 16
"""The most forms that a test has, beside those that share tensors."""
_ATTEMPTS = 12
_GROWTH = 3
"""How much larger a change may make the largest result."""
_CONTEXTS = (*[Alone] * 8, Inner, Mirrored)
_RECIPES = (HARD_RECIPE, "graph_small", "graph_positive")
"""Those that are tried on a part."""


@frozen_object
class Written:
    """One variant of a pattern, in one type."""

    lines: Sequence[str]
    dtype: DType
    let: Mapping[str, Any]
    outputs: Sequence[str]
    operators: tuple[str, ...]
    spec: Spec

    def sketch(self, context: type[Alone] = Alone) -> Sketch:
        return sketch_of(self.lines, self.dtype, self.let, self.outputs, context, self.spec)

    def foresee(self) -> Support | None:
        if self.spec.has(TOSA_1_1):
            return None
        return support_of_pattern(self.operators, self.dtype, [self.lines, self.let])

    def possible_types(self) -> frozenset[DType] | None:
        if self.spec.has(TOSA_1_1):
            return None
        return types_of_pattern(self.operators, self.dtype, [self.lines, self.let])


@lru_cache(maxsize=64)  # not kept in the variant, which goes to workers: a call cannot be pickled
def _motifs(written: Written) -> list[Motif]:
    return motifs_of(written.sketch())


Form = tuple[Written, type[Alone]] | None
"""A variant in a context, or None for a random change of any variant."""


@dataclass
class _Pack(Sketch):
    dtype: DType = field(kw_only=True)
    choices: Sequence[Choice] = field(kw_only=True)

    @contextmanager
    def trying(self, motif: Motif, context: type[Alone], draw: Draw) -> Iterator[Replay]:
        """The part that is built inside is left out if it is illegal, or has no sharp data."""
        part = context(Builder(counts=dict(self.builder.counts)), spec=self.spec, dtype=self.dtype)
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


@dataclass(frozen=True)
class Crossing:
    """What the crossed tests of one pattern hold, in one type."""

    variants: Sequence[Written]
    forms: Sequence[Form]
    has_sharing: bool
    """Whether the forms of `sharing_forms` are dealt out to its tests too."""
    in_company: bool

    @property
    def starts(self) -> range:
        """Where each test's forms begin."""
        return range(0, max(len(self.forms), self.has_sharing), PARTS)


def packed_cases(pattern: str, crossing: Crossing, tier: str, seed: int) -> Iterator[GraphCase]:
    first = crossing.variants[0]
    operators = operators_within(name for one in crossing.variants for name in one.operators)
    for index in range(len(crossing.starts)):
        name = f"graph_{pattern}_{first.dtype.short}_crossed{index}"
        make = partial(_pack_of, name, crossing, index)
        needs, types = first.foresee, first.possible_types
        yield GraphCase(name, pattern, tier, seed, operators, make, needs, types, first.sketch)


def _pack_of(name: str, crossing: Crossing, index: int) -> Sketch:
    variants, forms = crossing.variants, crossing.forms[crossing.starts[index] :][:PARTS]
    first, draw = variants[0], Draw(seed_of(name))
    choices = [(recipe, seed_of(0, name, 0)) for recipe in _RECIPES]
    support = first.foresee() or first.sketch().support
    pack = _Pack(support=support, spec=first.spec, dtype=first.dtype, choices=choices)
    for written, context in filter(None, forms):
        for motif in _motifs(written):
            with pack.trying(motif, context, draw) as replay:
                replay.run(motif.calls, [])
    missing = forms.count(None)
    for _ in range(_ATTEMPTS * missing):
        # The first variant is the one that a compiler may rewrite.
        written = draw.one_of(variants) if draw.number(0, 3) else first
        context, before = draw.one_of(_CONTEXTS), len(pack.outputs)
        with pack.trying(draw.one_of(_motifs(written)), context, draw) as replay:
            _cross(replay)
        if len(pack.outputs) > before:
            missing -= 1
        if not missing:
            break
    if crossing.has_sharing:
        motifs = (motif for written in variants for motif in _motifs(written))
        sharing = list(sharing_forms(motifs, crossing.in_company))
        for motif, build in sharing[index :: len(crossing.starts)]:
            with pack.trying(motif, Alone, draw) as replay:
                build(replay)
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
            with_shared_constants(replay).run(motif.calls, changes[:1])
        case 2:
            beside_other_readers(replay, changes[1:])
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
