"""The values of a graph's inputs and constants, before they are made legal.

Like any released recipe, these never change their bytes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tosavec.generator.data.filling import span_of
from tosavec.generator.data.values import landmarks
from tosavec.generator.draw import Draw
from tosavec.generator.numbers import from_ordinal, ordinal, stored
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor


@dataclass(frozen=True)
class GraphRecipe:
    floats: tuple[float, float]
    """The range of ordinary floating-point values."""
    integers: tuple[int, int] | None = None
    """Default: every magnitude of the type."""
    hard: int = 0
    """Of 64 elements, how many are limits, special values, or beside the graph's constants."""
    non_finite: bool = False
    """Whether a few floats are infinite or NaN, where more would reach every sum."""
    exact: bool = False
    """Whether all floats are quarters, whose sums and products need no rounding."""


GRAPH_RECIPES = {
    "graph_hard": GraphRecipe((-4, 4), hard=20),
    "graph_non_finite": GraphRecipe((-4, 4), non_finite=True),
    "graph_plain": GraphRecipe((-4, 4)),
    "graph_small": GraphRecipe((-2, 2), (-6, 6), exact=True),
    "graph_positive": GraphRecipe((0.25, 1.25), (1, 6)),
    "graph_above_one": GraphRecipe((1.25, 3), (8, 100)),
    "graph_negative": GraphRecipe((-2, -0.25), (-6, -1)),
}
"""From the most searching to the tamest."""
HARD_RECIPE = "graph_hard"
SUMS_RECIPE = "graph_non_finite"
"""It stands in for the hard one in a part of a graph that sums floats."""
TRIAL_RECIPE = "graph_plain"
"""With seed 0, it gives the data on which a drawn graph was found to be sharp."""


def leaf_values(
    tensor: Tensor, recipe: GraphRecipe, span: tuple[str, ...], marks: Array, draw: Draw
) -> Array:
    """`marks` are the values that the graph's own constants and attributes single out."""
    dtype, size = tensor.dtype, tensor.size
    if dtype is DType.BOOL:
        return (draw.words(tensor.shape) & 1 << 16) != 0
    own = recipe.floats if dtype.is_float else recipe.integers
    low, high = span_of(dtype, (span[0], span[1])) if span else own or (dtype.min, dtype.max)
    low, high = max(low, dtype.min), min(high, dtype.max)
    choice = draw.integers((size,), 0, 63)
    values = _ordinary(dtype, low, high, choice, recipe.exact, draw)
    # Every leaf has the same values in these places, so that comparisons meet equal operands.
    alike = np.arange(3, size, 8)
    values[alike] = np.clip(alike * 5 % 13 - 6, low, high)
    if recipe.hard and size > 4:
        hard = np.concatenate([_hard_values(dtype), marks])
        hard = hard[(low <= hard) & (hard <= high)] if span else hard
        places = np.flatnonzero(choice < recipe.hard) if hard.size else alike[:0]
        if places.size:
            values[places] = draw.picks(places.shape, hard)
    if recipe.non_finite and dtype.is_float and size >= 64 and not span:
        values[draw.integers((3,), 0, size - 1)] = np.nan, np.inf, -np.inf
    return stored(dtype, values).reshape(tensor.shape)


def _ordinary(
    dtype: DType, low: float, high: float, choice: Array, is_exact: bool, draw: Draw
) -> Array:
    if dtype.is_float:
        share = draw.integers(choice.shape, 0, 1 << 30) * 2.0**-30
        values = low * (1 - share) + high * share
        quarters = (np.rint(values * 4) / 4).clip(low, high)
        return np.where(is_exact | (choice % 4 == 0), quarters, values)
    values = draw.within(dtype, choice.shape, int(low), int(high))
    if high - low < 256:
        return values
    smaller = values >> draw.integers(choice.shape, 0, dtype.bits - 3)
    return np.where(choice % 2, values, smaller).clip(int(low), int(high))


@cache
def _hard_values(dtype: DType) -> Array:
    """The ends of the range count several times: most wrong rewrites show only there."""
    if not dtype.is_float:
        return np.concatenate([landmarks(dtype), [dtype.min, dtype.max] * 6])
    ends = [np.nan, np.inf, -np.inf, 0.0, -0.0, dtype.max, -dtype.max] * 3
    large = np.multiply.outer([1, -1], [11.5, 20, 90, 130, 300, 40000.5, 70000, 3e9]).ravel()
    return np.concatenate([landmarks(dtype), ends, large[np.abs(large) <= dtype.max]])


def beside(dtype: DType, values: Array) -> Array:
    """The finite values, their neighbours in the type, and the negatives of all these."""
    values = values[np.isfinite(values)].clip(dtype.min, dtype.max)
    if dtype is DType.INT64:  # no float holds its largest value, which is a hard one anyway
        values = values[np.abs(values) < 2.0**63].astype(np.int64)
    places = np.add.outer(ordinal(dtype, values), [-1, 0, 0, 1]).ravel()
    return from_ordinal(dtype, np.concatenate([places, -places]))
