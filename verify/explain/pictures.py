"""The few numbers that a report needs to draw a failure, however large the tensor."""

import math

import numpy as np

from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.results import Samples, WrongMap
from tosavec.verify.checks.allowed import Allowed

SAMPLES = 32
_STRIP = 64
_PLANE = (24, 48)


def spread(count: int) -> Array:
    """Indices of up to SAMPLES of `count` things, evenly spaced, with the first and the last."""
    if count <= SAMPLES:
        return np.arange(count)
    return np.arange(SAMPLES) * (count - 1) // (SAMPLES - 1)


def sample_rows(allowed: Allowed, got: Array, at: Array) -> Array:
    """The expected value, error and bound of the elements `at`, a row for each."""
    expected = allowed.reference[at].astype(np.float64)
    error = np.where(got[at] == allowed.reference[at], 0, allowed.take(at).error(got[at]))
    bound = np.where(error < 0, expected - allowed.low[at], allowed.high[at] - expected)
    return np.stack([expected, error, bound], axis=1)


def samples(pieces: list[Array]) -> Samples | None:
    """An even choice among the rows, from the smallest error to the largest."""
    rows = np.concatenate(pieces)
    if not rows.size:
        return None
    size = np.abs(rows[:, 1]) / np.where(rows[:, 2] > 0, rows[:, 2], 1)
    columns = rows[np.argsort(size)[spread(len(rows))]].T.tolist()
    return Samples(*(tuple(map(_three_digits, column)) for column in columns))


def _three_digits(value: float) -> float | None:
    rounded = float(f"{value:.3g}")
    return rounded if math.isfinite(rounded) else None


def counts_on(wrong: Array, axes: tuple[int, ...]) -> Array:
    """How many elements are wrong at each place on `axes`."""
    return wrong.sum(tuple(axis for axis in range(wrong.ndim) if axis not in axes))


def wrong_map(wrong: Array, along: list[Array], preferred: tuple[int, ...]) -> WrongMap:
    """The plane is on the last two `preferred` axes, or else on the two longest."""
    strips = tuple(_digits(counts[np.newaxis], wrong.size, (1, _STRIP))[0] for counts in along)
    long = [axis for axis, size in enumerate(wrong.shape) if size > 1]
    if len(long) < 2:
        return WrongMap(strips)
    long.sort(key=lambda axis: (axis in preferred[-2:], wrong.shape[axis]))
    axes = tuple(sorted(long[-2:]))
    return WrongMap(strips, axes, _digits(counts_on(wrong, axes), wrong.size, _PLANE))


def _digits(counts: Array, total: int, most: tuple[int, int]) -> tuple[str, ...]:
    """A table of counts, out of `total` elements, in at most `most` rows and columns."""
    elements: Array = total // counts.size
    for axis, (size, limit) in enumerate(zip(counts.shape, most, strict=True)):
        if size > limit:
            edges = np.arange(limit + 1) * size // limit
            counts = np.add.reduceat(counts, edges[:-1], axis)
            elements = elements * np.expand_dims(np.diff(edges), 1 - axis)
    # 0: none is wrong; 1 to 8: that many eighths, rounded up; 9: all are.
    levels = -(-8 * counts // elements) + (counts == elements)
    return tuple(row.tobytes().decode() for row in (levels + ord("0")).astype(np.uint8))
