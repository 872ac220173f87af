"""What a failure shows: the worst elements and their operands, hints, and numbers to draw."""

from functools import cached_property
from typing import Any

import numpy as np

from tosavec.operators.execution.step import Step
from tosavec.operators.record import Region
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.schemas.results import Element, Failure
from tosavec.schemas.results.hints import Hint
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.explain.blocks import block_hints, has_block_hints
from tosavec.verify.explain.hints import ValueHints, Wrong, input_hints, place_hints, spatial_axes
from tosavec.verify.explain.operands import hex_of
from tosavec.verify.explain.pictures import counts_on, sample_rows, samples, spread, wrong_map
from tosavec.verify.oracles.record import Oracle

WORST = 5
"""How many wrong elements a failure keeps."""


class Evidence:
    """Collects the wrong elements of one output, a piece at a time. A pass costs nothing."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self.count = 0
        self.first: Element | None = None
        self.worst: list[tuple[float, Element]] = []
        self.wrong_rows: list[Array] = []
        self.right_rows: list[Array] = []
        self.values = ValueHints(oracle.tensor.dtype)
        self.for_block_hints: dict[int, Array] = {}

    @cached_property
    def mask(self) -> Array:
        return np.zeros(self.oracle.tensor.shape, bool)

    def add(self, region: Region, piece: Step, allowed: Allowed, got: Array, wrong: Array) -> None:
        """`wrong` indexes the flat `got`, which fills `region` of the output."""
        allowed, got = self._as_read(allowed, got)
        start = self._start_of(region)
        is_wrong = self.mask.reshape(-1)[start : start + got.size]  # regions are contiguous
        is_wrong[wrong] = True
        self.count += wrong.size

        found = Wrong(allowed.take(wrong), got[wrong], piece.call.attributes.output_unsigned)
        self.values.add(piece, allowed, got, found)
        if has_block_hints(self.oracle):
            self.for_block_hints[start] = got
        self.first = self.first or self._element(start + wrong[0], found, 0)
        badness = _badness(found.allowed, found.got)
        ranks = _largest(badness)
        for rank in ranks:
            if len(self.worst) == WORST and badness[rank] <= self.worst[-1][0]:
                break
            element = self._element(start + wrong[rank], found, rank)
            self.worst.append((float(badness[rank]), element))
            self.worst = sorted(self.worst, key=lambda pair: -pair[0])[:WORST]

        chosen, right = np.union1d(ranks, spread(wrong.size)), np.flatnonzero(~is_wrong)
        self.wrong_rows.append(sample_rows(allowed, got, wrong[chosen]))
        self.right_rows.append(sample_rows(allowed, got, right[spread(right.size)]))

    def nearest(self, region: Region, allowed: Allowed, got: Array) -> Element | None:
        """Of a piece that passes, the element nearest to its bound, unless none could be better."""
        shares = allowed.share(got)
        at = int(np.argmax(np.where(shares <= 1, shares, 0)))
        if got[at] == allowed.dtype.held(allowed.reference[at : at + 1])[0]:
            return None
        return self._element(self._start_of(region) + at, Wrong(allowed, got), at)

    def _start_of(self, region: Region) -> int:
        shape = self.oracle.tensor.shape
        origin = [cut.start for cut in region] + [0] * (len(shape) - len(region))
        return int(np.ravel_multi_index(origin, shape)) if shape else 0

    def failure(self) -> Failure | None:
        if not self.count:
            return None
        step, mask = self.oracle.step, self.mask
        along = [counts_on(mask, (axis,)) for axis in range(mask.ndim)]
        with np.errstate(all="ignore"):
            hints = self.values.found(mask.size)
            if self.oracle.is_alone:
                hints.update(input_hints(step, self.oracle.index, mask))
            else:
                hints.discard(Hint.UNCHANGED)
            hints.update(place_hints(step.call, mask, along))
            if self.for_block_hints:
                hints |= block_hints(self.oracle, self.for_block_hints, mask)
            return self._failure(
                first=self.first,
                worst=tuple(element for _, element in self.worst),
                hints=tuple(hint for hint in Hint if hint in hints),
                wrong_samples=samples(self.wrong_rows),
                right_samples=samples(self.right_rows),
                wrong_map=wrong_map(mask, along, spatial_axes(step.call)),
            )

    def statistical_failure(self, allowed: Allowed, got: Array, statistic: str) -> Failure:
        """For a whole output whose errors, each within its bound, together break a limit."""
        ranks = _largest(_badness(allowed, got))
        return self._failure(
            statistic=statistic,
            worst=tuple(self._element(rank, Wrong(allowed, got), rank) for rank in ranks),
            right_samples=samples([sample_rows(allowed, got, np.union1d(ranks, spread(got.size)))]),
        )

    def _failure(self, **details: Any) -> Failure:
        tensor, mode = self.oracle.tensor, self.oracle.mode
        about = {"dtype": tensor.dtype.value, "shape": tensor.shape, **details}
        return Failure(tensor.name, mode, self.count, tensor.size, **about)

    def _as_read(self, allowed: Allowed, got: Array) -> tuple[Allowed, Array]:
        """RESCALE's unsigned results as unsigned numbers, so that 127 lies next to 128."""
        if not self.oracle.step.call.attributes.output_unsigned:
            return allowed, got
        arrays = (allowed.reference, allowed.low, allowed.high, got)
        reference, low, high, got = (unsigned(allowed.dtype, values) for values in arrays)
        return Allowed(allowed.dtype, reference, (low, high)), got

    def _element(self, flat_index: int, among: Wrong, at: int) -> Element:
        index = tuple(map(int, np.unravel_index(flat_index, self.oracle.tensor.shape)))
        allowed, got = among.allowed.take(np.array([at])), among.got[at]
        dtype, expected = allowed.dtype, allowed.reference[0]
        shown, choices = dtype.show(expected), _choices(allowed)
        is_only = choices == [shown]
        if shown == repr(float(expected)) and len(shown) > 11:
            shown = f"{expected:.9g}"
        operands, operands_hex = self.oracle.operands_at(index, got, expected)
        allowed_text = "" if is_only else " or ".join(choices)
        in_hex = hex_of(dtype, got), hex_of(dtype, expected), operands_hex
        return Element(index, dtype.show(got), shown, allowed_text, operands, *in_hex)


def _largest(badness: Array) -> Array:
    """The indices of the WORST largest values, largest first; of equal ones, the earliest."""
    least = np.partition(badness, -WORST)[-WORST] if badness.size > WORST else -np.inf
    above, level = np.flatnonzero(badness > least), np.flatnonzero(badness == least)
    return np.concatenate([above[np.argsort(-badness[above], kind="stable")], level])[:WORST]


def _badness(allowed: Allowed, got: Array) -> Array:
    """Larger is worse: the share of the bound, or the plain error where there is no bound."""
    error = np.abs(allowed.error(got))
    room = np.subtract(allowed.high, allowed.low, dtype=np.float64)
    return np.nan_to_num(error / np.where(room > 0, room, 1), nan=np.finfo(float).max)


def _choices(allowed: Allowed) -> list[str]:
    if allowed.nan_required[0]:
        return ["nan"]
    dtype = allowed.dtype
    low, high = (end[0] for end in allowed.ends)
    choices = [dtype.show(low) if low == high else f"[{dtype.show(low)}, {dtype.show(high)}]"]
    if low != high and allowed.only_ends()[0]:
        choices = [dtype.show(low), dtype.show(high)]
    if dtype.is_float:
        zeros = [text for text in ("0.0", "-0.0") if allowed.zero_allowed(text[0] == "-")[0]]
        if low == high == 0:
            choices = zeros
        elif not low <= 0 <= high:
            choices += zeros
        elif len(zeros) == 1:
            choices[0] += f" with zero as {zeros[0]}"
        if allowed.nan_allowed[0]:
            choices.append("nan")
    return choices
