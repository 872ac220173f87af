"""Finds wrong shape operators. Their results are no tensors, so only a layer can show them."""

from collections.abc import Collection, Sequence

from msgspec import structs

from tosavec.explore.check.bench import Bench
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.narrowing import narrow
from tosavec.explore.check.subject import Piece
from tosavec.operators import Call
from tosavec.runner.calls import Answer
from tosavec.schemas.results import Result
from tosavec.schemas.results.check import Blame


def check_shape_operators(bench: Bench, ledger: Ledger, among: Collection[int]) -> None:
    """They are to blame if a layer fails with them, and not with constants in their place."""
    subject = bench.subject
    needs = {at: subject.layers.shape_calls_for(at) for at in sorted(among)}
    pieces = (subject.piece([at], shape_calls=calls) for at, calls in needs.items() if calls)
    failed = {
        piece.positions: (piece, result)
        for piece, answer in bench.run_all(pieces)
        if (result := _failure(bench, piece, answer))
    }
    culprits = set[str]()
    for plain, answer in bench.run_all(map(subject.piece, failed)):
        if _failure(bench, plain, answer):
            continue  # the layer itself is wrong
        piece, result = failed[plain.positions]
        culprit = min(culprits.intersection(piece.shape_operators), default=None)
        if culprit is None:
            piece, result = _with_fewest(bench, piece, result)
            culprit = piece.shape_operators[0]
            message = f"{_about(piece.shape_calls[0])}\n{result.message}"
            result = structs.replace(result, message=message)
            culprits.add(culprit)
        ledger.charge(Blame.SHAPES, piece, result, culprit)


def _failure(bench: Bench, piece: Piece, answer: Answer) -> Result | None:
    if isinstance(answer, Exception):
        return bench.subject.judge(piece, answer)
    if bench.compile_only:
        return None
    result = bench.subject.judge(piece, answer)
    return result if result.failures else None


def _with_fewest(bench: Bench, piece: Piece, result: Result) -> tuple[Piece, Result]:
    """What is left is the guilty operator, and those that carry its result to the layer."""
    calls = piece.shape_calls
    failed = {tuple(range(len(calls))): (piece, result)}

    def fails(kept: Sequence[int]) -> bool:
        part = bench.subject.piece(piece.positions, shape_calls=[calls[at] for at in kept])
        if result := _failure(bench, part, bench.run(part.test)):
            failed[tuple(kept)] = part, result
        return tuple(kept) in failed

    return failed[tuple(narrow(range(len(calls)), fails))]


def _about(call: Call) -> str:
    if not call.outputs or call.output.data is None:
        return f"the cause is {call.operator.name}"
    result = call.output.data.tolist()
    return f"the cause is {call.operator.name} {call.output.name}, whose right result is {result}"
