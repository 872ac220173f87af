"""For maxima, minima and logical reductions: one deciding value, planted at each position."""

import itertools

import numpy as np

from tosavec.generator.data.filling import RECIPES, DataRecipe, Filling, from_lanes, lane_shape
from tosavec.generator.numbers import from_ordinal, ordinal
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.tolerances import DotData

_THRESHOLDS = (16, 64, 256, 4096, 65536)


RECIPES["planted"] = DataRecipe(
    None,
    lambda operator, dtype: True,
    "Each background crossed with each deciding value, at each position; the tail comes first.",
)
RECIPES["absorbing"] = DataRecipe(
    None,
    lambda operator, dtype: dtype.has_nan,
    "One NaN, or in a product a zero: it decides even where a long axis has no useful bound.",
    DotData(has_nan=True),
)


def planted(f: Filling, is_minimum: bool = False) -> list[Array]:
    (tensor,) = f.operands
    dtype, axes = tensor.dtype, list(f.call.lanes(0))
    count, length = lane_shape(tensor, axes)
    lane = np.arange(count)
    positions = _positions(length)
    backgrounds, plants = _backgrounds(dtype), _plants(dtype)
    pairings = _pairings(list(backgrounds), plants)
    turn, pairing = np.divmod(lane, len(pairings))
    background, plant = np.array(pairings).T  # `pairing` says which of these each lane has
    position = positions[(turn + pairing) % len(positions)]

    # Everything is built for a maximum, in ordinals, and mirrored at the end for a minimum.
    low, high = np.array([backgrounds[name] for name in background])[pairing].T
    places = f.draw.within(dtype, (count, length), low[:, None], high[:, None])
    top = int(ordinal(dtype, dtype.max))
    deciding = np.where((plant == "far")[pairing], top, places.max(axis=1) + 1)
    is_twice = np.char.endswith(plant, "twice")[pairing]
    other = (position + f.draw.integers(lane.shape, 1, max(1, length - 1))) % length
    is_planted = np.zeros(places.shape, bool)
    is_planted[lane, position] = (plant != "none")[pairing]
    is_planted[lane[is_twice], other[is_twice]] = True
    places = np.where(is_planted, deciding[:, None], places)

    values = from_ordinal(dtype, places)
    if dtype.is_float:
        values = np.where(values == 0, np.copysign(0, f.draw.signs(values.shape)), values)
        for name, value in _NON_FINITE.items():
            values[(background == name)[pairing, None] & ~is_planted] = value
            values[np.char.startswith(plant, name)[pairing, None] & is_planted] = value
        mirrored = -values
    else:
        mirrored = dtype.min + dtype.max - values
    return [from_lanes(mirrored if is_minimum else values, tensor, axes)]


def absorbing(f: Filling, is_product: bool = False) -> list[Array]:
    (tensor,) = f.operands
    axes = list(f.call.lanes(0))
    count, length = lane_shape(tensor, axes)
    lane = np.arange(count)
    values = f.draw.signs((count, length)) * 1.0 if is_product else np.zeros((count, length))
    deciding = np.where((lane % 2 == 1) & is_product, 0, np.nan)
    values[lane, np.resize(_positions(length), len(lane))] = deciding
    return [from_lanes(values, tensor, axes)]


_NON_FINITE = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf}


def _positions(length: int) -> Array:
    past = [threshold + step for threshold in _THRESHOLDS[::-1] for step in (0, -1)]
    order = [length - 1, length - 2, 0, *past, length // 2, *range(length if length <= 32 else 0)]
    return np.array([at for at in dict.fromkeys(order) if 0 <= at < length])


def _backgrounds(dtype: DType) -> dict[str, tuple[int, int]]:
    """The range of ordinals that each draws from."""
    bottom, top = int(ordinal(dtype, dtype.min)), int(ordinal(dtype, dtype.max))
    if dtype is DType.BOOL:
        return {"mixed": (0, 0), "highest": (1, 1)}
    ranges = {
        "mixed": (bottom, top // 2 + top // 4),
        "negative": (bottom, -2),
        "positive": (1, top - 1),
        "close_high": (top - 4, top - 1),
        "close_low": (bottom, bottom + 3),
        "lowest": (bottom, bottom),
        "zeros": (0, 0),
        "near_zero": (-3, 2),
    }
    return ranges | dict.fromkeys(_non_finite(dtype), (bottom, bottom))


def _non_finite(dtype: DType) -> list[str]:
    held = {"nan": dtype.has_nan, "inf": dtype.has_infinity, "-inf": dtype.has_infinity}
    return [name for name in held if held[name]]


def _plants(dtype: DType) -> list[str]:
    """`next` is one step above the rest of its lane."""
    non_finite = _non_finite(dtype)
    twice = [f"{name}_twice" for name in non_finite[:2]]
    return ["next", "none", "next_twice", "far", *non_finite, *twice]


def _pairings(backgrounds: list[str], plants: list[str]) -> list[tuple[str, str]]:
    """Each background with each plant. A long axis has few lanes, so the best come first."""
    every = list(itertools.product(backgrounds, plants))
    leading = [("mixed", "next"), ("negative", "next_twice"), ("mixed", "nan"), ("mixed", "none")]
    return list(dict.fromkeys([pairing for pairing in leading if pairing in every] + every))
