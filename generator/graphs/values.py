"""The values of a graph's inputs and constants, before they are made legal.

Like any released recipe, these never change their bytes.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import numpy as np

from tosavec.generator.data.filling import span_of
from tosavec.generator.data.values import every_value, landmarks
from tosavec.generator.draw import Draw
from tosavec.generator.numbers import from_ordinal, ordinal, stored
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor


class Blocks(Enum):
    """How the blocks of a leaf differ."""

    CAST = auto()
    """In magnitude. They have the scales that CAST gives."""
    UNEVEN = auto()
    """In their scales, which the elements do not depend on."""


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
    blocks: Blocks | None = None
    """Default: all blocks have like values, and so mostly one scale."""


GRAPH_RECIPES = {
    "graph_hard": GraphRecipe((-4, 4), hard=20),
    "graph_non_finite": GraphRecipe((-4, 4), non_finite=True),
    "graph_plain": GraphRecipe((-4, 4)),
    "graph_small": GraphRecipe((-2, 2), (-6, 6), exact=True),
    "graph_positive": GraphRecipe((0.25, 1.25), (1, 6)),
    "graph_above_one": GraphRecipe((1.25, 3), (8, 100)),
    "graph_negative": GraphRecipe((-2, -0.25), (-6, -1)),
    "graph_blocks_hard": GraphRecipe((-4, 4), hard=20, blocks=Blocks.UNEVEN),
    "graph_blocks_non_finite": GraphRecipe((-4, 4), non_finite=True, blocks=Blocks.UNEVEN),
    "graph_blocks_uneven": GraphRecipe((-4, 4), blocks=Blocks.UNEVEN),
    "graph_blocks_cast": GraphRecipe((-4, 4), blocks=Blocks.CAST),
}
"""From the most searching to the tamest; and then the same for the fuzzer's graphs of blocks."""
HARD_RECIPE = "graph_hard"
RECIPES_FOR_SUMS = {HARD_RECIPE: "graph_non_finite", "graph_blocks_hard": "graph_blocks_non_finite"}
"""What stands in for a hard one in a part of a graph that sums floats."""
USUAL_RECIPES = tuple(
    name
    for name, recipe in GRAPH_RECIPES.items()
    if not recipe.blocks and name not in RECIPES_FOR_SUMS.values()
)
UNEVEN_BLOCK_RECIPES = ("graph_blocks_hard", "graph_blocks_uneven")
CAST_BLOCK_RECIPES = ("graph_blocks_cast",)
TRIAL_RECIPE = "graph_plain"
"""With seed 0, it gives the data on which a drawn graph was found to be sharp."""
_BINADES = (-3, 2)
"""The exponents of the factors by which blocks differ."""
_LARGEST_ELEMENT = 256
_HARD_SCALES = (np.nan, *(2.0**exponent for exponent in (-127, -126, -25, -15, 14, 126, 127)))


def leaf_values(
    tensor: Tensor, recipe: GraphRecipe, span: tuple[str, ...], marks: Array, draw: Draw
) -> Array:
    """`marks` are the values that the graph's own constants and attributes single out."""
    dtype, size = tensor.dtype, tensor.size
    if dtype is DType.BOOL:
        return (draw.words(tensor.shape) & 1 << 16) != 0
    if recipe.blocks and dtype.is_mx:
        return _mx_values(tensor, recipe, draw)
    own = recipe.floats if dtype.is_float else recipe.integers
    low, high = span_of(dtype, (span[0], span[1])) if span else own or (dtype.min, dtype.max)
    low, high = max(low, dtype.min), min(high, dtype.max)
    choice = draw.integers((size,), 0, 63)
    values = _ordinary(dtype, low, high, choice, recipe.exact, draw)
    # Every leaf has the same values in these places, so that comparisons meet equal operands.
    alike = np.arange(3, size, 8)
    values[alike] = np.clip(alike * 5 % 13 - 6, low, high)
    if recipe.blocks and dtype.is_float and tensor.rank and tensor.shape[-1] % BLOCK_SIZE == 0:
        values *= _factors(size // BLOCK_SIZE, draw).repeat(BLOCK_SIZE)
    if recipe.hard and size > 4:
        hard = np.concatenate([_hard_values(dtype), marks])
        hard = hard[(low <= hard) & (hard <= high)] if span else hard
        places = np.flatnonzero(choice < recipe.hard) if hard.size else alike[:0]
        if places.size:
            values[places] = draw.picks(places.shape, hard)
    if recipe.non_finite and dtype.is_float and size >= 64 and not span:
        values[draw.integers((3,), 0, size - 1)] = np.nan, np.inf, -np.inf
    return stored(dtype, values).reshape(tensor.shape)


def _mx_values(tensor: Tensor, recipe: GraphRecipe, draw: Draw) -> Array:
    """A block-scaled tensor, or the elements or the scales of a paired operator."""
    dtype, element = tensor.dtype, tensor.dtype.element
    if dtype is DType.FP8UE8M0:
        return dtype.store(_scales(tensor.size, 1, recipe, draw)).reshape(tensor.shape)
    # Wide elements get smaller scales, so that the values stay near the recipe's range.
    top = min(element.largest, _LARGEST_ELEMENT if dtype.is_block_scaled else recipe.floats[1])
    unit = 2.0 ** (math.frexp(recipe.floats[1] / top)[1] - 1)
    choice = draw.integers((tensor.size,), 0, 63)
    elements = element.store(_ordinary(element, -top, top, choice, False, draw))
    if recipe.hard:
        codes = draw.picks(choice.shape, every_value(element))
        elements = np.where(choice < recipe.hard, codes, elements)
    if not dtype.is_block_scaled:
        return elements.reshape(tensor.shape)
    scales = _scales(tensor.size // BLOCK_SIZE, unit, recipe, draw).repeat(BLOCK_SIZE)
    blocks = dtype.joined(elements, scales).reshape(tensor.shape)
    return dtype.store(dtype.widen(blocks)) if recipe.blocks is Blocks.CAST else blocks


def _factors(count: int, draw: Draw) -> Array:
    return np.ldexp(1.0, draw.integers((count,), *_BINADES))


def _scales(count: int, unit: float, recipe: GraphRecipe, draw: Draw) -> Array:
    scales = unit * _factors(count, draw)
    if recipe.hard:
        is_hard = draw.integers((count,), 0, 63) < recipe.hard
        scales = np.where(is_hard, draw.picks((count,), _HARD_SCALES), scales)
    if recipe.non_finite and count >= 8:  # one NaN scale reaches many sums
        scales[draw.integers((1,), 0, count - 1)] = np.nan
    return scales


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
