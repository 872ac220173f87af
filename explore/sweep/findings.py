"""From a sweep's tallies to its verdict, its failing ranges and its worst inputs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce

import numpy as np

from tosavec.explore.sweep.chunks import Ungraded
from tosavec.explore.sweep.space import Space, binade_starts, value_at, values_at
from tosavec.explore.sweep.subjects import Sweep, sweep_of
from tosavec.explore.sweep.tally import merged
from tosavec.schemas.results import Status
from tosavec.schemas.results.sweep import (
    Binade,
    Example,
    Finding,
    Gap,
    Peak,
    Progress,
    Span,
    Subnormals,
    Tallies,
    Tally,
)
from tosavec.verify.explain.operands import as_product

Losses = dict[Ungraded, list[int]]
"""The numbers of the chunks that gave nothing to grade, by cause."""
_WORST_FIRST = Status.FAIL, Status.ERROR, Status.UNSUPPORTED


def finding(progress: Progress, losses: Losses) -> Finding:
    subject, sweep = progress.subject, sweep_of(progress.subject)
    subnormals, tallies = _best_reading(progress.tallies)
    total = reduce(merged, tallies.values(), Tally())
    gaps = tuple(_gaps(sweep.space, losses))
    return Finding(
        name=str(subject),
        op=subject.op,
        dtype=subject.dtype,
        output_dtype=subject.output_dtype,
        status=_status(progress, total, gaps),
        inputs=len(sweep.space.indices),
        checked=total.checked,
        left_out=progress.left_out,
        wrong=total.wrong,
        subnormals=subnormals,
        worst_ulps=_example(sweep, total.by_ulps) if total.by_ulps else None,
        worst_share=_example(sweep, total.by_share) if total.by_share else None,
        ranges=tuple(_span(sweep, tally) for tally in _failing_runs(sweep.space, tallies)),
        gaps=gaps,
        binades=tuple(_binade(sweep.space, *item) for item in tallies.items()),
    )


def _status(progress: Progress, total: Tally, gaps: Iterable[Gap]) -> Status:
    met = {gap.status for gap in gaps} | ({Status.FAIL} if total.wrong else set())
    is_whole = total.checked and all(progress.done)
    otherwise = Status.PASS if is_whole else Status.MISSING
    return next((status for status in _WORST_FIRST if status in met), otherwise)


def _best_reading(tallies: Tallies) -> tuple[Subnormals, dict[int, Tally]]:
    """An implementation flushes all subnormal inputs or none, across the whole sweep."""
    kept, flushed = (sum(pair[way].wrong for pair in tallies.values()) for way in (0, 1))
    if flushed < kept:
        return "flushed", {binade: tallies[binade][1] for binade in sorted(tallies)}
    subnormals: Subnormals = "either" if kept == flushed else "kept"
    return subnormals, {binade: tallies[binade][0] for binade in sorted(tallies)}


def _failing_runs(space: Space, tallies: Mapping[int, Tally]) -> list[Tally]:
    """Neighbouring binades with failures, merged. A NaN is nobody's neighbour."""
    runs: list[Tally] = []
    is_open = False
    for binade, tally in tallies.items():
        start, stop = binade_starts(space.dtype)[binade : binade + 2]
        is_nan = math.isnan(value_at(space.dtype, (start + stop) // 2))
        if tally.wrong:
            runs.append(merged(runs.pop(), tally) if is_open and not is_nan else tally)
        is_open = bool(tally.wrong) and not is_nan
    return runs


def _shown(space: Space, ranks: Iterable[int]) -> tuple[str, ...]:
    """The NaNs with their sign bit set rank lowest, so a range must tell the two kinds apart."""
    if space.dtype.is_block_scaled:
        return tuple(as_product(space.dtype, values_at(space.dtype, np.array(r))) for r in ranks)
    texts = ((space.dtype.show(value_at(space.dtype, rank)), rank) for rank in ranks)
    half = 1 << space.dtype.bits - 1
    return tuple("-nan" if text == "nan" and rank < half else text for text, rank in texts)


def _finite(value: float) -> float | None:
    return abs(value) if math.isfinite(value) else None


def _example(sweep: Sweep, peak: Peak) -> Example:
    dtype, out_t, ranks = sweep.space.dtype, sweep.call.output.dtype, sweep.space.ranks(peak.index)
    bits = values_at(dtype, np.array(ranks, dtype.raw)).view(dtype.raw)
    return Example(
        _shown(sweep.space, ranks),
        tuple(f"0x{pattern:0{2 * bits.itemsize}x}" for pattern in bits.tolist()),
        out_t.show(peak.got),
        out_t.show(peak.reference),
        peak.wrong,
        _finite(peak.ulps),
        _finite(peak.share),
    )


def _span(sweep: Sweep, tally: Tally) -> Span:
    assert tally.by_ulps
    low, high = (_shown(sweep.space, ends) for ends in zip(*tally.extent, strict=True))
    return Span(low, high, tally.wrong, _example(sweep, tally.by_ulps))


def _binade(space: Space, binade: int, tally: Tally) -> Binade:
    start, stop = binade_starts(space.dtype)[binade : binade + 2]
    low, high = _shown(space, (start, stop - 1))
    ulps = _finite(tally.by_ulps.ulps) if tally.by_ulps else 0.0
    share = _finite(tally.by_share.share) if tally.by_share else 0.0
    return Binade(low, high, tally.checked, tally.wrong, ulps, share)


def _gaps(space: Space, losses: Losses) -> Iterator[Gap]:
    for cause, numbers in sorted(losses.items(), key=lambda item: min(item[1])):
        ends = space.chunk(min(numbers))[0], space.chunk(max(numbers))[-1]
        first, last = (_shown(space, space.ranks(index)) for index in ends)
        yield Gap(cause.status, cause.message, len(numbers), first, last)
