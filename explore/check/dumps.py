"""Grades each tensor that a device dumped, from the dumps that come before it."""

from collections.abc import Sequence

import numpy as np

from tosavec.explore.check.drift import Yardstick
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.subject import Piece, Subject, Values, as_test
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results import Status
from tosavec.schemas.results.check import Blame
from tosavec.verify.ranges.outputs import outputs_of

_KEPT_WIDE = "off for the dumped operands, but right for wider values that round to them"
_KEPT_UNCAST = "it is right only if it read wider values than the block-scaled ones in the dumps"
_NO_BOUND = "the bound from the earlier dumps is too wide to tell; only its drift was measured"


def grade_dumps(subject: Subject, dumps: Values, ledger: Ledger) -> None:
    seen, pieces = {**subject.reference, **dumps}, dict[str, Piece]()
    for layer in subject.layers:
        if names := [name for name in layer.node.outputs if name in dumps]:
            piece = _since_earlier_dumps(subject, layer.position, names, dumps, seen)
            pieces |= dict.fromkeys(names, piece)
            _grade(subject, piece, [dumps[name] for name in names], ledger)
    yardstick, outputs = Yardstick(subject), subject.model.graph.main.outputs
    ledger.drifts = yardstick.drifts({name: dumps[name] for name in outputs if name in dumps})
    if not ledger.charges and (far := yardstick.first_far({name: dumps[name] for name in pieces})):
        message = f"{far.output} is the first dump to drift, but it stays within its bound"
        ledger.charge(Blame.DRIFT, pieces[far.output], pieces[far.output].undecided(message))


def _since_earlier_dumps(
    subject: Subject, last: int, outputs: Sequence[str], dumps: Values, seen: Values
) -> Piece:
    layers, positions, waiting = subject.layers, {last}, [last]
    while waiting:
        for name in layers[waiting.pop()].node.inputs:
            is_known = name in dumps and name not in layers.constants
            if not is_known and (layer := layers.producers.get(name)):
                if layer.position not in positions:
                    waiting.append(layer.position)
                positions.add(layer.position)
    return Piece(frozenset(positions), as_test(layers.cut(positions, seen, outputs), seen))


def _grade(subject: Subject, piece: Piece, outputs: list[Array], ledger: Ledger) -> None:
    result, last = subject.judge(piece, outputs), max(piece.positions)
    unmarked = piece.positions - ledger.marks.keys()
    computed = [name for name in piece.test.inputs if name in subject.layers.producers]
    plain = [name for name in computed if not subject.layers.producers[name].gives_blocks]
    if result.failures and not _fusion_explains(piece, outputs, computed):
        charge = ledger.charge(Blame.DUMPED, piece, result)
        charge.outputs = charge.outputs or outputs
    elif result.failures and plain != computed and not _fusion_explains(piece, outputs, plain):
        # That is legal, but so few bits leave room for a gross error too.
        ledger.charge(Blame.DRIFT, piece, piece.undecided(f"{_KEPT_UNCAST}\n{result.message}"))
    elif result.failures:
        ledger.excuse([last], _KEPT_WIDE)
    elif result.status is Status.UNDECIDED:
        ledger.mark(unmarked, result, _NO_BOUND)
    else:
        for position in unmarked:  # a wrong layer may leave a later one right
            ledger.add_note(position, f"not dumped; layer {last} is right")
        ledger.mark([last], result)


def _fusion_explains(piece: Piece, outputs: Sequence[Array], computed: Sequence[str]) -> bool:
    """The device may have dumped rounded copies of those inputs, and passed them on unrounded."""
    test = piece.test
    if not any(test.graph.main.tensors[name].dtype.is_float for name in computed):
        return False
    allowed = outputs_of(test.graph, test.inputs, test.descriptor.ofm_name, computed)
    with np.errstate(all="ignore"):
        return not any(
            output.allowed.wrong(output.tensor.dtype.widen(stored.ravel())).size
            for output, stored in zip(allowed, outputs, strict=True)
        )
