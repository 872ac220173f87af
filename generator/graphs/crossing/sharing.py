"""Forms of a motif in which a value or a constant has a second use.

A rewrite that changes such a tensor in place, or drops it, is wrong only then.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from tosavec.generator.graphs.calls import Leaf, Operand
from tosavec.generator.graphs.crossing.changes import swapped
from tosavec.generator.graphs.crossing.replay import Change, Motif, Replay
from tosavec.operators import Call
from tosavec.schemas.graph import Tensor
from tosavec.verify.variants.sequences.patterns import COMMUTATIVE

Build = Callable[[Replay], None]

_FEW = range(2, 5)
"""With so many values between its operators, a motif gets a form for each."""


def sharing_forms(motifs: Iterable[Motif], in_company: bool) -> Iterator[tuple[Motif, Build]]:
    """For the first motif of each arrangement of operators."""
    firsts: dict[object, Motif] = {}
    for motif in motifs:
        firsts.setdefault(_arrangement(motif), motif)
    for motif in firsts.values():
        inner = [call.output.name for call in motif.calls if call.output.name not in motif.outputs]
        if inner:
            yield motif, partial(_exposed, inner)
        if in_company and len(inner) in _FEW:
            yield from ((motif, partial(_read_elsewhere, name)) for name in inner)
        if in_company and any(map(_is_constant_tensor, motif.leaves.values())):
            yield motif, _mirrored_beside_other_readers


def _arrangement(motif: Motif) -> object:
    """Its operators, and which of them each one reads."""
    places = {call.output.name: place for place, call in enumerate(motif.calls)}
    return tuple(
        (call.operator.name, frozenset(places.get(tensor.name) for tensor in call.inputs))
        for call in motif.calls
    )


def _is_constant_tensor(leaf: Leaf) -> bool:
    return leaf.is_constant and max(leaf.shape or (), default=1) > 1


def _exposed(names: Sequence[str], replay: Replay) -> None:
    replay.run(replay.motif.calls, [])
    for name in names:
        replay.show(replay.values[name])


def _read_elsewhere(name: str, replay: Replay) -> None:
    replay.run(replay.motif.calls, [])
    value = replay.values[name]
    assert isinstance(value, Tensor)
    replay.show(replay.sketch.elsewhere(value))


def _mirrored_beside_other_readers(replay: Replay) -> None:
    calls = replay.motif.calls
    swaps = [(call, swapped) for call in calls if call.operator.name in COMMUTATIVE]
    beside_other_readers(replay, swaps)


def beside_other_readers(replay: Replay, changes: Sequence[tuple[Call, Change]]) -> None:
    """Each reader of a constant stands alone once more, with the same constants."""
    replay.run(replay.motif.calls, changes)
    for call in replay.motif.calls:
        operands = [replay.values[tensor.name] for tensor in call.inputs]
        if any(isinstance(x, Leaf) and x.is_constant for x in operands):
            with_shared_constants(replay).run([call], [])


def with_shared_constants(replay: Replay) -> Replay:
    """New inputs stand for all the other tensors."""
    values: dict[str, Operand] = replay.motif.new_leaves()
    values |= {call.output.name: Leaf(False, call.output.shape) for call in replay.motif.calls}
    values |= {n: x for n, x in replay.values.items() if isinstance(x, Leaf) and x.is_constant}
    return replace(replay, values=values)
