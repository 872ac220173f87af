"""Recipes for sums of products in which a factor, or both, is block-scaled."""

import math

import numpy as np

from tosavec.generator.data.blocks import BIAS, NAN_SCALE, grid_of, with_scale_bytes
from tosavec.generator.data.filling import Filling, from_lanes, lane_shape, recipe
from tosavec.generator.data.values import uniform
from tosavec.generator.numbers import exponents
from tosavec.operators import Call, Operator
from tosavec.operators.rules import accumulator_type
from tosavec.operators.support import F16
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.verify.tolerances import DotData

_MIXED, _ONE_TERM, _FULL, _FEW_TERMS = range(4)
"""The kinds of row in the first factor. One wrong term of few shows in spite of a loose bound."""
_SHIFTS = (0, 0, 0, 20, -20, 40, -40)
"""Powers of two that take whole sums far from 1."""
_CANCELLING_SHIFTS = (0, 70, -70, 40, -40)
_SOME_FAR_LARGER = (0, 0, 0, 0, 0, 8)
"""So that the scale of a wrong block takes a sum beyond even a loose bound."""
_ABOVE_THE_FLOOR = 16
"""Of a plain first factor: in a bound its zeros count as the least normal value, 2^-6 in fp8."""


def _multiplies_blocks(operator: Operator, dtype: DType) -> bool:
    return operator.has_blocks and bool(operator.dot) and dtype.is_float


def _has_wide_range(call: Call) -> bool:
    return F16 not in (accumulator_type(call), call.output.dtype)


def _power_range(f: Filling, tensor: Tensor) -> tuple[int, int]:
    """Of the scales under which the elements hold both 1 and 3."""
    reach = exponents(tensor.dtype.element)
    low, high = 1 - reach[-1], -reach[0]
    if accumulator_type(f.call) is F16:  # the pseudocode casts a scale to it
        return max(low, -12), min(high, 12)
    return low, high


def _by_row(f: Filling, choices: tuple[int, ...]) -> Array:
    """The choices in turn, for the first factor's rows. A window mostly meets just one."""
    outer = f.operands[0].shape[:-1]
    count = math.prod(outer)
    run = max(1, count // len(choices)) if math.prod(f.call.kernel) > 1 else 1
    return np.resize(np.repeat(choices, run), (*outer, 1))


def _by_filter(f: Filling, choices: Array) -> Array:
    """The choices in turn, for each element of the second factor: one to a dot product."""
    tensor, axes = f.operands[1], list(f.call.lanes(1))
    count, length = lane_shape(tensor, axes)
    return from_lanes(np.resize(choices, (count, 1)).repeat(length, axis=1), tensor, axes)


@recipe(_multiplies_blocks, knows_blocks=True)
def uneven_blocks(f: Filling) -> list[Array]:
    """Like values under unlike scales; one, few or many terms to a sum; huge scales meet tiny."""
    first, second, *biases = f.operands
    kinds = _by_row(f, (_MIXED, _ONE_TERM, _FULL, _FEW_TERMS))
    values = [
        _uneven(f, first, np.broadcast_to(kinds == _FULL, first.shape), _not_zero(f, kinds)),
        _uneven(f, second, _by_filter(f, np.arange(5)) == 2, np.array(True)),
    ]
    for bias in biases:  # a bias would hide a small sum, so every other one is zero
        values.append(bias.dtype.widen(uniform(f, bias)) * (1 - np.arange(bias.size) % 2) + 0.0)
    if _has_wide_range(f.call) and _has_own_bounds(f.call):
        _spread_scales(f, values)
    return values


def _not_zero(f: Filling, kinds: Array) -> Array:
    """Which values of the first factor. Single terms stride back from the tail of a sum."""
    tensor, terms = f.operands[0], f.call.dot_length
    mixed = for_each_element(f.draw.picks(grid_of(tensor), (1, 1, 4, 16, 1000)), tensor.shape)
    one_in = np.select([kinds == _MIXED, kinds == _FEW_TERMS], [mixed, max(1, terms // 3)], 1)
    is_single = kinds == _ONE_TERM
    earlier = is_single.cumsum().reshape(kinds.shape) - 1
    from_the_end = np.arange(tensor.shape[-1])[::-1]
    is_drawn = f.draw.integers(tensor.shape, 1, one_in) == 1
    return np.where(is_single, from_the_end == 37 * earlier % terms, is_drawn)


def _has_own_bounds(call: Call) -> bool:
    """Whether a large value elsewhere in the input leaves a result's bound alone."""
    return call.attributes.local_bound or not call.operator.takes("local_bound")


def _uneven(f: Filling, tensor: Tensor, is_full: Array, is_kept: Array) -> Array:
    """Values up to 4. Each block's scale decides which of the elements' binades they use.

    Where it is full, all elements are near the largest, so that a block's own sum is at its limit.
    """
    shape = tensor.shape
    sizes = f.draw.integers(shape, -(1 << 12), 1 << 12) * 2.0**-10
    sizes = np.ldexp(sizes, -f.draw.picks(shape, (0, 0, 1, 3)))
    sizes = np.where(is_full, 4 - np.abs(sizes) / 4, sizes * is_kept + 0.0)
    if not tensor.dtype.is_block_scaled:
        return sizes
    element, (low, high) = tensor.dtype.element, _power_range(f, tensor)
    powers = np.where(is_full[..., ::BLOCK_SIZE], low, f.draw.integers(grid_of(tensor), low, high))
    elements = np.ldexp(sizes, -for_each_element(powers, shape))
    return with_scale_bytes(tensor, elements.clip(element.min, element.max), powers + BIAS)


def _spread_scales(f: Filling, values: list[Array]) -> None:
    """Takes the scales far apart, as far as every product stays well within fp32's range."""
    first, second, *biases = f.operands
    if second.dtype.is_block_scaled:
        _shift(values[1], _by_filter(f, np.array(_SHIFTS)))
        if biases and biases[0].size > 1:
            values[2] = np.ldexp(values[2], np.resize(_SHIFTS, biases[0].shape))
    else:
        _shift(values[0], _by_row(f, _SHIFTS))
    if not first.dtype.is_block_scaled:
        values[0] = values[0] * _ABOVE_THE_FLOOR
        return
    negligible = f.draw.picks(grid_of(first), (0,) * 13 + (-31, -32, -33))
    _shift(values[0], for_each_element(negligible, first.shape))
    if second.dtype.is_block_scaled:
        shifts = f.draw.picks(grid_of(first)[-1:], _CANCELLING_SHIFTS)
        shifts[0] = 0
        _shift(values[0], shifts.repeat(BLOCK_SIZE))
        _shift(values[1], -shifts.repeat(BLOCK_SIZE))


def _shift(stored: Array, powers: Array) -> None:
    scale_bytes = stored["scale"].view(np.uint8)
    scale_bytes[...] = (scale_bytes + powers.astype(np.int64)).clip(0, NAN_SCALE - 1)


@recipe(lambda op, dtype: _multiplies_blocks(op, dtype) and dtype.is_mx, knows_blocks=True)
def extreme_scales(f: Filling) -> list[Array]:
    """The least scale in one factor meets the largest that keeps the other within fp32."""
    factors = f.operands[:2]
    if not all(t.dtype.is_block_scaled for t in factors) or not _has_wide_range(f.call):
        return uneven_blocks(f)
    values = []
    for position, tensor in enumerate(factors):
        element = tensor.dtype.element
        is_least = np.arange(grid_of(tensor)[-1]) % 2 == position
        largest = NAN_SCALE - 2 - exponents(element)[-1]
        scale_bytes = np.broadcast_to(np.where(is_least, 0, largest), grid_of(tensor))
        shares = f.draw.integers(tensor.shape, -(1 << 12), 1 << 12) * 2.0**-12
        values.append(with_scale_bytes(tensor, shares * element.max, scale_bytes))
    return [*values, *(uniform(f, bias) for bias in f.operands[2:])]


@recipe(_multiplies_blocks, DotData(has_nan=True, has_infinity=True), knows_blocks=True)
def nan_blocks(f: Filling) -> list[Array]:
    """A few whole numbers to a sum, under unlike scales; a NaN scale or element in some sums."""
    x, *others = f.make("non_finite")
    is_kept = f.draw.integers(x.shape, 1, max(1, f.call.dot_length // 6)) == 1
    is_kept[..., -1] |= f.draw.integers(x.shape[:-1], 0, 1) == 1  # the tail decides too
    if _has_wide_range(f.call) and not f.operands[0].dtype.is_block_scaled:
        x = x * _ABOVE_THE_FLOOR
    values = [np.where(is_kept | ~np.isfinite(x), x, 0), *others]
    return [
        _under_any_scales(f, tensor, own) if tensor.dtype.is_block_scaled else own
        for tensor, own in zip(f.operands, values, strict=True)
    ]


def _under_any_scales(f: Filling, tensor: Tensor, x: Array) -> Array:
    """A NaN or an infinity is mostly a NaN scale; in some blocks, an element that can hold it."""
    element, grid = tensor.dtype.element, grid_of(tensor)
    powers = f.draw.integers(grid, *_power_range(f, tensor))
    fits = np.where(np.isnan(x), element.has_nan, element.has_infinity)
    stays = np.isfinite(x) | (fits & for_each_element(f.draw.integers(grid, 0, 2) == 0, x.shape))
    is_nan_block = ~stays.reshape(*grid, BLOCK_SIZE).all(axis=-1)
    elements = np.ldexp(np.where(stays, x, 0), -for_each_element(powers, x.shape))
    if tensor is f.operands[1] and _has_wide_range(f.call):
        powers = powers + f.draw.picks(grid, _SOME_FAR_LARGER)
    return with_scale_bytes(tensor, elements, np.where(is_nan_block, NAN_SCALE, powers + BIAS))
