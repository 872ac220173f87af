"""What sweeps found: lines for a terminal, and a page with the error in each binade."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from click import style

from tosavec.report.pages import asset, page
from tosavec.report.text import counted, one_line, shortened
from tosavec.schemas.results import Status
from tosavec.schemas.results.sweep import Binade, Example, Finding, Gap, Span, SweepRun

_RANGES = 8
_MESSAGE = 800
_COLOURS = {Status.PASS: "green", Status.FAIL: "red", Status.ERROR: "red"}
_SUBNORMALS = {"kept": "subnormal inputs kept", "flushed": "subnormal inputs flushed"}


def lines(run: SweepRun) -> Iterator[str]:
    for found in run.sweeps:
        status = style(found.status.upper(), _COLOURS.get(found.status, "yellow"), bold=True)
        yield f"{status} {one_line(found.name)}   {_counts(found)}"
        for span in found.ranges[:_RANGES]:
            yield f"  {_extent(span)}: {span.wrong:,} wrong"
            if len(found.ranges) > 1:
                yield f"    {_example(span.worst)}"
        if (more := len(found.ranges) - _RANGES) > 0:
            yield f"  and {counted(more, 'more range')}: see --html or --json"
        yield from (f"  {line}" for line in _details(found))
    if run.interrupted:
        yield style("Interrupted: these are the results so far.", "yellow", bold=True)
    yield style(_total(run), "green" if run.passed else "red", bold=True)


def _total(run: SweepRun) -> str:
    tally = ", ".join(f"{run.summary[each]} {each}" for each in Status if each in run.summary)
    resumed = f" ({counted(run.resumed, 'chunk')} from an earlier run)" if run.resumed else ""
    return f"{counted(len(run.sweeps), 'sweep')}: {tally}{resumed}"


def _counts(found: Finding) -> str:
    parts = [f"{found.wrong:,} wrong of {found.checked:,} checked"]
    if found.left_out:
        parts.append(f"{found.left_out:,} left out for breaking a REQUIRE")
    if found.unchecked:
        parts.append(f"{found.unchecked:,} not checked")
    if found.subnormals in _SUBNORMALS:
        parts.append(_SUBNORMALS[found.subnormals])
    return "; ".join(parts)


def _details(found: Finding) -> Iterator[str]:
    by_ulps, by_share = found.worst_ulps, found.worst_share
    if by_ulps and by_share and by_ulps != by_share and by_share.share is not None:
        yield f"worst in ulps: {_example(by_ulps)}"
        yield f"worst by the bound: {_example(by_share)}"
    elif by_ulps:
        yield f"worst: {_example(by_ulps)}"
    yield from map(_gap, found.gaps)


def _gap(gap: Gap) -> str:
    place = f"{counted(gap.chunks, 'chunk')} from {_values(gap.first)} to {_values(gap.last)}"
    return f"{gap.status} in {place}: {one_line(shortened(gap.message, _MESSAGE))}"


def _values(values: Sequence[str]) -> str:
    return values[0] if len(values) == 1 else f"({', '.join(values)})"


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _extent(span: Span) -> str:
    names = ["input"] if len(span.low) == 1 else ["input1", "input2"]
    ranges = map(_between, span.low, span.high)
    return ", ".join(f"{name} {text}" for name, text in zip(names, ranges, strict=True))


def _error(ulps: float | None, share: float | None) -> str:
    parts = [f"{ulps:.4g} ulp"] if ulps else []
    if share and share < 0.001:
        parts.append("under 0.1% of the bound")
    elif share:
        parts.append(f"{share:.1%} of the bound" if share < 2 else f"{share:.4g} times the bound")
    return ", ".join(parts)


def _example(example: Example) -> str:
    given = f"{_values(example.inputs)} [{' '.join(example.bits)}]"
    error = _error(example.ulps, example.share)
    text = f"{given} -> got {example.got}, expected {example.expected}"
    return f"{text}: {error}" if error else text


@dataclass(frozen=True)
class _Plot:
    """Bars on a logarithmic axis. Heights are from 0 to 1."""

    title: str
    bars: list[tuple[float, Binade]]
    ticks: list[tuple[float, str]]
    limit: float | None


def _plot(found: Finding, measure: str) -> _Plot:
    values = [getattr(binade, measure) for binade in found.binades]
    largest = max((value for value in values if value), default=1)
    # An error of 1e30 ulps would flatten the rest, so the axis ends at 1e7.
    bottom, top = -3, min(7, max(1, math.floor(math.log10(largest)) + 1))

    def height(value: float | None) -> float:
        if value is None:
            return 1
        power = math.log10(value) if value else bottom
        return (min(max(power, bottom), top) - bottom) / (top - bottom)

    is_share = measure == "share"
    return _Plot(
        "Largest error as a share of the bound" if is_share else "Largest error in ulps",
        list(zip(map(height, values), found.binades, strict=True)),
        [(height(10.0**power), f"{10.0**power:g}") for power in range(bottom, top + 1)],
        height(1) if is_share else None,
    )


def _labels(binades: Sequence[Binade]) -> list[tuple[int, str, int]]:
    """Evenly spaced binades: the position, the end nearer to zero, and steps from the middle."""
    step, middle = math.ceil(len(binades) / 12), len(binades) // 2
    labels = []
    for position in range(middle % step, len(binades), step):
        binade = binades[position]
        text = binade.high if binade.low.startswith("-") else binade.low
        factors = text.split("*")  # a block-scaled value is an element times a scale
        short = text if len(text) < 7 else f"{math.prod(map(float, factors)):.2g}"
        labels.append((position, short, (position - middle) // step))
    return labels


def _tooltip(binade: Binade) -> str:
    counts = f"{binade.wrong:,} wrong of {binade.checked:,}"
    error = _error(binade.ulps, binade.share)
    text = f"{_between(binade.low, binade.high)}: {counts}"
    return f"{text}; {error}" if error else text


def render(run: SweepRun) -> str:
    return page(
        "sweep.html",
        run=run,
        css=asset("report.css"),
        total=_total(run),
        counts=_counts,
        details=_details,
        extent=_extent,
        example=_example,
        plot=_plot,
        labels=_labels,
        tooltip=_tooltip,
    )
