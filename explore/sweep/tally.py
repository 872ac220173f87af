"""Counts what the verifier says about a chunk, in records whose size does not grow."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tosavec.explore.sweep.space import Space
from tosavec.operators.execution.step import Step
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results.sweep import Peak, Tallies, Tally
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.oracles.oracle import readings
from tosavec.verify.oracles.record import Oracle

_PIECE = 1 << 14
"""Elements graded at a time: a dozen fp64 arrays of them stay in the cache."""
_NOTHING = Tally(), Tally()


def tally_chunk(
    space: Space, chunk: range, test: Test, output: Array, defined: Array | None
) -> Tallies:
    """Each piece is graded both ways, because only the whole sweep shows whether inputs flush."""
    oracles, tallies = [oracle for (oracle,) in readings(test)], Tallies()
    for binade, cut in space.pieces(chunk, _PIECE):
        where: Array = cut
        indices: Array = chunk[cut]
        if defined is not None and not defined[cut].all():
            where = cut.start + np.flatnonzero(defined[cut])
            indices = chunk.start + chunk.step * where
            if not where.size:
                continue
        got = oracles[0].widen(output[where])
        steps = [_part(oracle.step, where, space.arity) for oracle in oracles]
        kept = flushed = _tally(space, oracles[0], steps[0], got, indices)
        if len(steps) > 1 and not _is_same(*steps):
            flushed = _tally(space, oracles[1], steps[1], got, indices)
        add(tallies, {binade: (kept, flushed)})
    return tallies


def _part(step: Step, where: Array, arity: int) -> Step:
    data = (operand[where] for operand in step.operands[:arity])
    return replace(step, operands=(*data, *step.operands[arity:]))


def _is_same(a: Step, b: Step) -> bool:
    pairs = zip(a.operands, b.operands, strict=True)
    has_same_operands = all(x.tobytes() == y.tobytes() for x, y in pairs)
    return has_same_operands and a.call.attributes == b.call.attributes


def _tally(space: Space, oracle: Oracle, step: Step, got: Array, indices: Array) -> Tally:
    with np.errstate(all="ignore"):
        allowed = allowed_values(step, oracle.index, oracle.compliance)
        wrong = allowed.wrong(got)
        if not wrong.size:
            return Tally(got.size, 0, (), *_passing_peaks(allowed, got, indices))
        if isinstance(indices, range):
            indices = np.arange(indices.start, indices.stop, indices.step)
        extent = tuple((int(r.min()), int(r.max())) for r in space.ranks(indices[wrong]))
        peaks = _wrong_peaks(allowed.take(wrong), got[wrong], indices[wrong])
        return Tally(got.size, wrong.size, extent, *peaks)


def _passing_peaks(allowed: Allowed, got: Array, indices: Array) -> Sequence[Peak]:
    if not allowed.dtype.is_float:
        return ()
    error = np.abs(got - allowed.reference)
    if not (error > 0).any():
        return ()
    ulps, share = error / allowed.dtype.spacing(allowed.reference), allowed.share(got)
    counts = share <= 1  # as in a verdict: a result that flushed or overflowed has no error
    if not counts.all():
        ulps, share = np.where(counts, ulps, 0), np.where(counts, share, 0)
    return _peaks(allowed, got, indices, ulps, share, False) if ulps.max() > 0 else ()


def _wrong_peaks(allowed: Allowed, got: Array, indices: Array) -> Sequence[Peak]:
    got = got.astype(np.float64)
    ulps, share = np.abs(got - allowed.reference), np.full(got.size, math.inf)
    if allowed.dtype.is_float:
        ulps, share = ulps / allowed.dtype.spacing(allowed.reference), np.abs(allowed.share(got))
    is_equal = got == allowed.reference  # a zero of the wrong sign
    ulps, share = (np.where(is_equal, 0, np.fmin(m, math.inf)) for m in (ulps, share))
    return _peaks(allowed, got, indices, ulps, share, True)


def _peaks(
    allowed: Allowed, got: Array, indices: Array, ulps: Array, share: Array, wrong: bool
) -> Sequence[Peak]:
    columns = ulps, share, got, allowed.reference
    return [
        Peak(int(indices[at]), wrong, *(float(column[at]) for column in columns))
        for at in (ulps.argmax(), share.argmax())
    ]


def add(total: Tallies, more: Tallies) -> None:
    for binade, (kept, flushed) in more.items():
        before = total.get(binade, _NOTHING)
        total[binade] = merged(before[0], kept), merged(before[1], flushed)


def merged(a: Tally, b: Tally) -> Tally:
    """The order does not matter, so neither do the job count, the chunk size and resuming."""
    extent = a.extent or b.extent
    if a.extent and b.extent:
        pairs = zip(a.extent, b.extent, strict=True)
        extent = tuple((min(x[0], y[0]), max(x[1], y[1])) for x, y in pairs)
    by_ulps = _worse(a.by_ulps, b.by_ulps, "ulps")
    by_share = _worse(a.by_share, b.by_share, "share")
    return Tally(a.checked + b.checked, a.wrong + b.wrong, extent, by_ulps, by_share)


def _worse(a: Peak | None, b: Peak | None, measure: str) -> Peak | None:
    if not a or not b:
        return a or b
    return max(a, b, key=lambda peak: (peak.wrong, getattr(peak, measure), -peak.index))
