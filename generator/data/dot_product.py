"""Recipes for sums of products: Appendix A's six data sets, and our directed ones."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tosavec.generator.data.filling import (
    RECIPES,
    DataRecipe,
    Filling,
    from_lanes,
    lane_shape,
    recipe,
)
from tosavec.operators import Operator
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor
from tosavec.verify.tolerances import DotData, has_sines, is_direct

DATA_SETS = tuple(f"set{number}" for number in range(6))
_LARGE_TERM = 256.0
"""Every type holds it, and fp16 holds a long sum of smaller terms on top of it."""


def is_float_dot_product(operator: Operator, dtype: DType) -> bool:
    return bool(operator.dot) and dtype.is_float


def set_data(number: int, count: int) -> Array:
    """Appendix A's sequence, without a loop: step i of the recurrence is 1 + m + ... + m^(i+1)."""
    m = np.uint32((8 * number + 1) * 0x705A5E75 % (1 << 32))
    r = np.full(count, m).cumprod(dtype=np.uint32).cumsum(dtype=np.uint32) + np.uint32(1)
    size = (r & np.uint32(0x7FFFFFFF)).astype(np.float32) / np.float32(0x7FFFFFFF)
    return np.where(r >> 31, -size, size).astype(np.float64)


def _exp(x: Array) -> Array:
    """For |x| up to 2, by a fixed sequence of correctly rounded operations."""
    series = np.ones_like(x)
    for term in range(12, 0, -1):
        series = 1 + series * x / (8 * term)
    for _ in range(3):
        series = series * series
    return series


def _largest_factor(factors: Sequence[Tensor], out_t: DType) -> float:
    """B: the largest value that each factor's type holds, and whose square the output holds."""
    largest = np.array(min(math.sqrt(out_t.max), *(tensor.dtype.max for tensor in factors)))
    for tensor in sorted(factors, key=lambda tensor: -tensor.dtype.fraction_bits):
        largest = tensor.dtype.round(largest, np.floor)
    return float(largest)


def _kernel_index(shape: Shape, periods: Mapping[int, int]) -> Array:
    """k: each element's place within its dot product."""
    coordinates = np.indices(shape, sparse=True)
    k: Array = 0
    for axis, period in periods.items():
        k = k * period + coordinates[axis] % period
    return np.broadcast_to(k, shape).ravel()


def data_set(s: int, f: Filling, more_periods: Mapping[int, int] = {}) -> list[Array]:
    """`more_periods` are axes that Appendix A counts along, though they are not summed."""
    call = f.call
    ks, b = call.dot_length, _largest_factor(f.operands[:2], call.output.dtype)
    indices = [
        _kernel_index(t.shape, {**call.lanes(p), **more_periods}) if p < 2 else np.zeros(t.size)
        for p, t in enumerate(f.operands)
    ]
    if has_sines(call):  # the real and the imaginary part are one parameter
        parts = _values(s, ks, b, 0, np.concatenate(indices))
        return list(parts.reshape(-1, *f.operands[0].shape))
    return [_values(s, ks, b, p, k).reshape(f.operands[p].shape) for p, k in enumerate(indices)]


def _values(s: int, ks: int, b: float, p: int, k: Array) -> Array:
    """Parameter `p` of data set `s`: 0 is the input, 1 the weight and 2 the bias."""
    count = len(k)
    if s in (1, 3) and (s == 1 or p < 2):
        even, odd = set_data(3 * s + p, 2 * count).reshape(count, 2).T
        sign = np.where(even < 0, -1.0, 1.0)
        if s == 3:
            return np.where(k == 0, 16 * sign, _exp(2 * even) * odd)
        return (b * b / (ks + 1) if p == 2 else b / math.sqrt(ks + 1)) * (0.75 * sign + 0.25 * odd)
    if p == 2:
        return np.zeros(count)
    if s == 2:
        return np.where(k == 0, 1, set_data(3 * s + p, count) / math.sqrt(ks))
    if s == 5:
        return b / math.sqrt(ks) * set_data(3 * s + p, count)
    is_mine, values = (set_data(3 * s, count) < 0) == bool(p), set_data(3 * s + 1, count)
    if s == 0:
        return np.where(is_mine, values, 0)
    middle = np.where(is_mine, 0.5, -0.5)
    return np.where(k == ks // 2, middle, np.where(is_mine, b / math.sqrt(ks) * values, 0))


for _number, _name in enumerate(DATA_SETS):
    _summary = f"Data set {_number} of the specification's Appendix A."
    RECIPES[_name] = DataRecipe(
        partial(data_set, _number), is_float_dot_product, _summary, DotData(_number)
    )


@recipe(lambda operator, dtype: operator.dot)
def one_sign(f: Filling) -> list[Array]:
    """Long sums of one sign; for integers, of values at the ends of their types."""
    values = []
    for position, tensor in enumerate(f.operands):
        dtype = tensor.dtype
        axes = list(f.call.lanes(position)) if position < 2 else []
        shape = lane_shape(tensor, axes)
        lane = np.arange(shape[0])[:, None]
        if dtype.is_float:
            lanes = (1 - 2 * (lane % 2)) * f.draw.integers(shape, 1 << 23, 1 << 24) * 2.0**-24
        else:
            is_low = np.where(lane % 3 == 2, f.draw.signs(shape) < 0, lane % 3 == 0)
            inward = f.draw.picks(shape, (0, 0, 0, 1, 2, 5))
            lanes = np.where(is_low, dtype.min + inward, dtype.max - inward)
        values.append(from_lanes(lanes, tensor, axes))
    return values


@recipe(is_float_dot_product)
def lopsided(f: Filling) -> list[Array]:
    """One large term, first or last, and many small ones that a narrow accumulator would lose."""
    first, *others = f.operands
    axes = list(f.call.lanes(0))
    count, length = lane_shape(first, axes)
    lane = np.arange(count)
    # Each pair of lanes has terms that one format, adding them to the large term, rounds away.
    below = np.resize(np.repeat([13, 10, 6, 19], 2), len(lane))
    small = np.ldexp(_LARGE_TERM, -below).clip(min=first.dtype.normal_min)
    lanes = np.repeat(small[:, None], length, axis=1)
    lanes[lane, -(lane % 2)] = _LARGE_TERM
    rest = [1 + f.draw.integers(tensor.shape, 0, 2) / 4 for tensor in others]
    return [from_lanes(lanes * (1 - 2 * (lane[:, None] // 8 % 2)), first, axes), *rest]


@recipe(is_float_dot_product, data=DotData(exact=True))
def sparse(f: Filling) -> list[Array]:
    """Small whole numbers, exact in any order; a long axis is zero but for a few, its tail too."""
    is_long = f.call.dot_length > 32
    values = []
    for position, tensor in enumerate(f.operands):
        is_weight = position == 1 and not has_sines(f.call)
        x = _whole_numbers(f, tensor, 2) if is_weight else 4 * _whole_numbers(f, tensor, 4)
        lanes = f.call.lanes(position) if is_long and position < 2 else {}
        for axis, period in lanes.items():
            if period > 4:
                size, kept = tensor.shape[axis], np.zeros(tensor.shape[axis])
                kept[[0, min(period, size) // 2, size - 2, size - 1]] = 1
                x = x * kept.reshape(-1, *[1] * (tensor.rank - 1 - axis)) + 0.0
        values.append(x)
    return values


def _whole_numbers(f: Filling, tensor: Tensor, most: int) -> Array:
    return f.draw.integers(tensor.shape, 1, most) * f.draw.picks(tensor.shape, (-1.0, 1.0))


@recipe(lambda op, dtype: op.dot and dtype.has_nan, data=DotData(has_nan=True, has_infinity=True))
def non_finite(f: Filling) -> list[Array]:
    """Small whole numbers and zeros, with a NaN or an infinity in some of the dot products."""
    call = f.call
    kinds = (np.nan, np.inf, -np.inf, np.inf) if is_direct(call) else (np.nan,)
    values = []
    for position, tensor in enumerate(f.operands):
        x = _whole_numbers(f, tensor, 3) * (f.draw.integers(tensor.shape, 0, 5) > 0) + 0.0
        if has_sines(call):  # placed so that a fast transform spreads them as far as the pseudocode
            plane, row, column = np.indices(tensor.shape)
            x[(plane % 2 == 0) & (row + column <= 1)] = np.nan
        elif position == 0:
            is_planted = f.draw.integers(x.shape, 1, 2 * call.dot_length) == 1
            x = np.where(is_planted, f.draw.picks(x.shape, kinds), x)
            x.flat[0], x.flat[-1] = np.nan, kinds[-1]
        else:
            x = x + _one_in_some_lanes(f, position, kinds)
        values.append(x)
    return values


def _one_in_some_lanes(f: Filling, position: int, kinds: tuple[float, ...]) -> Array:
    """Every third filter has one in its weights, and the next has one in its bias."""
    tensor = f.operands[position]
    axes = list(f.call.lanes(position)) if position == 1 else []
    count, length = lane_shape(tensor, axes)
    lanes = np.zeros((count, length))
    chosen = np.arange(position, len(lanes), 3)
    lanes[chosen, f.draw.integers(chosen.shape, 0, length - 1)] = np.resize(kinds, len(chosen))
    return from_lanes(lanes, tensor, axes)
