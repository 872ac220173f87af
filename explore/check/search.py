"""The order in which a model and its pieces are run, until every guilty layer is known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

from tosavec.explore.check.bench import Bench, OverLimit
from tosavec.explore.check.casts import check_fused_casts
from tosavec.explore.check.drift import Yardstick
from tosavec.explore.check.ledger import Ledger
from tosavec.explore.check.loose import loose_layers, sharper_tests
from tosavec.explore.check.narrowing import narrow
from tosavec.explore.check.shapes import check_shape_operators
from tosavec.explore.check.subject import Piece, Values
from tosavec.explore.shrink.trials import fails_alike
from tosavec.generator.models.layers import RUN_LENGTH
from tosavec.runner.backends import Crashed
from tosavec.runner.calls import Answer
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Result, Status
from tosavec.schemas.results.check import Blame

_MOST_HUNTS = 4
"""For what stops the implementation, and for drifts. Each finds one distinct cause."""
_KEPT_WIDE = "off when exposed, but right when cut out: a legal fusion or a wider type"


class Search:
    def __init__(self, bench: Bench, ledger: Ledger, on_progress: Callable[[str], None]) -> None:
        self.bench, self.ledger, self.say = bench, ledger, on_progress
        self.subject, self.layers = bench.subject, bench.subject.layers
        self.yardstick = Yardstick(bench.subject)
        self.left_out: set[int] = set()
        """Layers that would stop the implementation."""
        self.answers: dict[frozenset[int], Answer] = {}
        """For large pieces, which are slow to run again."""

    @property
    def innocent(self) -> frozenset[int]:
        """So far. The reference gives what the others would, so they hide no second failure."""
        return self.subject.everything - self.ledger.accused - self.left_out

    def run(self) -> None:
        self.say("the model as it is")
        whole, answer = self.remainder()
        if isinstance(answer, OverLimit):
            raise BadInput(f"the model does not run within the limits: {answer}")
        if self.layers.shape_calls:
            self.say("the shape operators, with the layers that need them")
            check_shape_operators(self.bench, self.ledger, self.innocent)
        if isinstance(answer, Exception):
            self.find_what_stops_it(answer)
        if self.bench.compile_only:
            self.ledger.notes.append("the model was only compiled, so no value was checked")
            return
        if not isinstance(answer, Exception):
            self.ledger.drifts = self.yardstick.drifts(whole.named(answer))
        for words, step in (
            ("it with every tensor as an output", self.each_layer),
            ("a few layers at a time, to find wrong fusions", self.fused_runs),
            ("any long sums again, on data that shows smaller errors", self.loose_layers),
            ("halves of the model, if its outputs are still far off", self.hunt_drift),
        ):
            if self.innocent:
                self.say(words)
                step()

    def remainder(self) -> tuple[Piece, Answer]:
        """The model without the layers that are accounted for."""
        innocent = self.innocent
        is_whole = innocent == self.subject.everything
        piece = self.subject.whole if is_whole else self.subject.piece(innocent)
        if innocent not in self.answers:
            self.answers[innocent] = self.bench.run(piece.test)
        return piece, self.answers[innocent]

    def result_of(self, piece: Piece) -> Result:
        return self.subject.judge(piece, self.bench.run(piece.test))

    def find_what_stops_it(self, error: Exception) -> None:
        if isinstance(error, Crashed) and not self.bench.compile_only:
            self.each_layer_by_itself()  # one's wrong values may break a REQUIRE of the next
        for _ in range(_MOST_HUNTS):
            if not self.innocent:
                return
            piece, answer = self.remainder()
            if not isinstance(answer, Exception):
                return
            self.say("the fewest layers that do not run")
            self.cut_to_what_stops(piece, answer)
        self.left_out |= self.innocent
        self.ledger.notes.append("the other layers were not checked, as more of them do not run")

    def cut_to_what_stops(self, piece: Piece, error: Exception) -> None:
        first = self.subject.judge(piece, error)

        def stops(part: Piece, answer: Answer) -> bool:
            is_stopped = isinstance(answer, Exception)
            return is_stopped and fails_alike(first, self.subject.judge(part, answer))

        piece, answer = self.smallest(piece, error, stops)
        result, found = self.subject.judge(piece, answer), piece.positions
        self.ledger.charge(Blame.STOPS, piece, result)
        for at in self.innocent:
            if self.ends_alike(at, found):
                self.left_out.add(at)
                self.ledger.mark([at], result, f"not run, as it is like layer {max(found)}")

    def ends_alike(self, at: int, found: frozenset[int]) -> bool:
        """Whether such layers lead to that one, in a fusion or in another copy of their block."""
        if self.layers[at].kind != self.layers[max(found)].kind:
            return False
        moved = [position + at - max(found) for position in found]
        near = {*self.layers.run_ending_at(at), *(p for p in moved if p >= 0)}
        return set(self.subject.kinds(found)) <= set(self.subject.kinds(near))

    def each_layer(self) -> None:
        """Grade each on the operands that the implementation itself gave it."""
        exposed = self.subject.piece(self.innocent, expose=True)
        answer = self.bench.run(exposed.test)
        if isinstance(answer, Exception):
            self.each_layer_by_itself()
            return
        seen = {**self.subject.reference, **exposed.named(answer)}
        suspects, ungraded = [], []
        for at in sorted(exposed.positions):
            piece = self.subject.piece([at], seen)
            result = self.subject.judge(piece, [seen[tensor.name] for tensor in piece.test.outputs])
            if result.failures:
                suspects.append(piece)
                self.ledger.excuse([at], _KEPT_WIDE)
            elif result.status is Status.UNDECIDED:  # an earlier layer spoiled its operands
                ungraded.append(at)
            else:
                self.ledger.mark([at], result)
        self.each_layer_by_itself(ungraded)
        self.try_suspects(suspects, seen)

    def each_layer_by_itself(self, positions: Iterable[int] | None = None) -> None:
        chosen = sorted(self.innocent if positions is None else positions)
        for piece, answer in self.bench.run_all(self.subject.piece([at]) for at in chosen):
            result = self.subject.judge(piece, answer)
            self.ledger.mark(piece.positions, result)
            if result.failures:
                self.accuse(piece, result)

    def try_suspects(self, suspects: Sequence[Piece], seen: Values) -> None:
        """Fusion may legally put a tensor beyond its own bound, so only a cut-out piece proves."""
        for piece, result in self.failing(suspects):
            self.accuse(piece, result)
        innocent = self.innocent
        left = [at for piece in suspects for at in piece.positions & innocent]
        self.try_runs(left, lambda run: self.subject.piece(run, seen, expose=True))

    def fused_runs(self) -> None:
        self.try_runs(sorted(self.innocent), self.subject.piece)
        check_fused_casts(self.bench, self.ledger, self.innocent)

    def try_runs(self, ends: Sequence[int], cut: Callable[[frozenset[int]], Piece]) -> None:
        """Run what leads to each of those layers, and then ever larger parts of what fails."""
        innocent = self.innocent
        # A cast to blocks may be so far off that its bound hides what follows it.
        without_casts = {at for at in innocent if not self.layers[at].makes_blocks}
        runs = dict.fromkeys(
            self.layers.run_ending_at(at, among)
            for at in ends
            for among in (innocent, without_casts)
        )
        failed = dict(self.failing(cut(run) for run in runs if len(run) > 1))
        for size in range(1, RUN_LENGTH + 1):
            accused = self.ledger.accused
            unexplained = [piece for piece in failed if not self.is_explained(piece.positions)]
            parts = dict.fromkeys(
                part
                for piece in unexplained
                for part in self.parts(piece.positions, size)
                if size < len(piece.positions) and not part <= accused
            )
            found = list(self.failing(map(cut, parts)))
            found += [(p, failed[p]) for p in unexplained if len(p.positions) == size]
            for piece, result in found:
                if not self.is_explained(piece.positions):
                    self.accuse(piece, result)

    def is_explained(self, positions: frozenset[int]) -> bool:
        charges = self.ledger.charges.values()
        return any(place <= positions for charge in charges for place in charge.places)

    def parts(self, run: frozenset[int], size: int) -> Iterator[frozenset[int]]:
        """The sets of so many of its layers that all lead to one of them."""
        for part in map(frozenset, combinations(sorted(run), size)):
            if self.layers.run_ending_at(max(part), part) == part:
                yield part

    def failing(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Result]]:
        """Those with wrong values. That a piece does not run says nothing about the model."""
        for piece, answer in self.bench.run_all(pieces):
            result = self.subject.judge(piece, answer)
            if result.failures:
                yield piece, result
            elif isinstance(answer, Exception):
                cause = result.message.partition("\n")[0]
                self.ledger.add_note(max(piece.positions), f"did not run when cut out: {cause}")

    def accuse(self, piece: Piece, result: Result) -> None:
        """The first of its kind has to fail in a graph of its own, as its proof will."""
        blame = _blame(piece)
        if not self.ledger.knows(blame, piece.positions) and not self.result_of(piece).failures:
            message = f"it was wrong beside other pieces, but not by itself: {result.message}"
            blame, result = Blame.DRIFT, piece.undecided(message)
        self.ledger.charge(blame, piece, result)

    def loose_layers(self) -> None:
        alike = loose_layers(self.subject, self.innocent)
        for positions in alike.values():
            for at in positions:
                self.ledger.add_note(at, "its bound is loose here, so it also ran on sharper data")
        pieces = (
            Piece(frozenset([at]), test) for at in alike for test in sharper_tests(self.subject, at)
        )
        for piece, result in list(self.failing(pieces)):
            if not self.is_explained(piece.positions):
                for at in alike[max(piece.positions)]:
                    self.accuse(Piece(frozenset([at]), piece.test), result)

    def hunt_drift(self) -> None:
        for _ in range(_MOST_HUNTS):
            if not (self.innocent and self.drifts(*self.remainder())):
                return
            piece, answer = self.smallest(*self.remainder(), self.drifts)
            result = self.subject.judge(piece, answer)
            if not result.failures:
                message = "the drift arises here, but the results stay within their bounds"
                self.ledger.charge(Blame.DRIFT, piece, piece.undecided(message))
                return
            self.ledger.charge(_blame(piece), piece, result)

    def drifts(self, piece: Piece, answer: Answer) -> bool:
        if isinstance(answer, Exception):
            return False
        return self.yardstick.first_far(piece.named(answer)) is not None

    def smallest(
        self, piece: Piece, answer: Answer, is_bad: Callable[[Piece, Answer], bool]
    ) -> tuple[Piece, Answer]:
        """The fewest of a bad piece's layers that are bad too, and the answer for them."""
        bad = {piece.positions: (piece, answer)}

        def fails(positions: Sequence[int]) -> bool:
            part = self.subject.piece(positions)
            answer = self.bench.run(part.test)
            if is_bad(part, answer):
                bad[part.positions] = part, answer
            return part.positions in bad

        return bad[frozenset(narrow(sorted(piece.positions), fails))]


def _blame(piece: Piece) -> Blame:
    return Blame.ALONE if len(piece.positions) == 1 else Blame.FUSED
