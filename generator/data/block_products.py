"""Recipes for sums of products in which a factor, or both, is block-scaled."""

import math
from collections.abc import Sequence

import numpy as np

from tosavec.generator.data.blocks import BIAS, NAN_SCALE, any_shares, grid_of, with_scale_bytes
from tosavec.generator.data.filling import Filling, from_lanes, lane_shape, recipe
from tosavec.generator.data.values import uniform
from tosavec.generator.numbers import exponents
from tosavec.operators import Call, Operator
from tosavec.operators.rules import accumulator_type
from tosavec.operators.support import F16, F32, FP8S
from tosavec.schemas.formats.dtypes import Array, DType, Shape, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.verify.tolerances import DotData

_KINDS = _MIXED, _ONE_TERM, _FULL, _FEW_TERMS, _LOPSIDED = range(5)
"""The kinds of row in the first factor. One wrong term of few shows in spite of a loose bound."""

# Powers of two, taken in turn. Together they reach both ends of the scales' range.
_ROW_SHIFTS = (0, 0, 54, 0, -54, 0, 0, -54, 20)
_LONE_ROW_SHIFTS = (0, 0, 100, 0, -54, 0, 0, -54, 54)
_FILTER_SHIFTS = (0, 0, 0, 20, -20, 54, -54)
_CANCELLING_SHIFTS = (0, 70, -70, 40, -40)
_NEGLIGIBLE = (0, 0, 0, -32, 0, 0, -80, 0, 0, 0, -33, 0, 0, 0, -31, 0, 0)
_SHIFTS_IN_FP16 = (0, 0, 0, -2, -5, 0, -11)
_SHIFT_OF_ZEROS = 36
_LOWEST = -4
"""In mxint8 it is the one element that has no negative."""
_HALF_OF_THE_RANGE = 63
"""Of fp32's exponents."""
_CHANNEL_OF_INFINITY = 2
_FEW_ROWS = 9
_SPECIAL_ROWS = (
    (0, 1, 1),
    *[(1, np.nan, 1)] * 2,
    (_CHANNEL_OF_INFINITY, 0, 1),
    *[(-1, np.nan, 1)] * 2,
    (0, 1, 1),
    *[(_CHANNEL_OF_INFINITY, np.inf, 1)] * 2,
    (0, 0, 0),
    *[(_CHANNEL_OF_INFINITY, -np.inf, 1)] * 2,
    (-1, 0, 1),
    *[(-1, np.nan, 0)] * 2,
    (0, 1, 1),
)
"""A place, its value, and a factor for the rest of the row. Of two alike, one has a NaN scale."""
_LARGE_BIAS = 1032 - 2.0**-10
"""Its low bits are all set, so that cutting them off loses the most."""
_ABOVE_THE_FLOOR = 8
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


def _by_row(f: Filling, choices: Sequence[int]) -> Array:
    """The choices in turn, for the first factor's rows. A window mostly meets just one."""
    outer = f.operands[0].shape[:-1]
    count = math.prod(outer)
    run = max(1, count // len(choices)) if math.prod(f.call.kernel) > 1 else 1
    return np.resize(np.repeat(choices, run), (*outer, 1))


def _by_filter(f: Filling, choices: Sequence[int]) -> Array:
    """The choices in turn, for each element of the second factor: one to a dot product."""
    tensor, axes = f.operands[1], list(f.call.lanes(1))
    count, length = lane_shape(tensor, axes)
    return from_lanes(np.resize(choices, (count, 1)).repeat(length, axis=1), tensor, axes)


@recipe(_multiplies_blocks, knows_blocks=True)
def uneven_blocks(f: Filling) -> list[Array]:
    """Like values under unlike scales; one, few or many terms to a sum; huge scales meet tiny."""
    first, second, *biases = f.operands
    kinds = np.broadcast_to(_by_row(f, _KINDS), first.shape)
    x = _any_values(f, first.shape) * _not_zero(f, kinds[..., :1]) + 0.0
    lopsided = _lopsided(first, _by_row(f, (11, 7, 13, 10)))
    full = np.where(_by_row(f, (1, -1)) > 0, _largest(f, first), _LOWEST)
    x = np.select([kinds == _FULL, kinds == _LOPSIDED], [full, lopsided], x)
    values = [_encoded(f, first, x), _encoded(f, second, _uneven_weights(f))]
    for bias in biases:  # a bias hides a small sum, and a sum the last bits of a small bias
        small = bias.dtype.widen(uniform(f, bias))
        place = np.arange(bias.size) % 4
        values.append(np.select([place == 0, place == 2], [small, np.copysign(_LARGE_BIAS, small)]))
    if _has_own_bounds(f.call):
        _spread_scales(f, values)
    return values


def _uneven_weights(f: Filling) -> Array:
    """Of eight filters, two are full, one is lopsided, one zero, and one has only 1, 0 and -1."""
    tensor, place = f.operands[1], _by_filter(f, range(8))
    largest, ternary = _largest(f, tensor), f.draw.picks(tensor.shape, (1.0, 0.0, -1.0))
    special = {2: largest, 4: _lopsided(tensor, np.array(4)), 5: ternary, 6: 0, 7: _LOWEST}
    values = _any_values(f, tensor.shape)
    first = values.reshape(-1)[: f.call.dot_length]  # it alone is pruned to exactly two in four
    first[::2], first[1::2] = 0, np.copysign(3, first[1::2])
    return np.select([place == number for number in special], list(special.values()), values)


def _any_values(f: Filling, shape: Shape) -> Array:
    """Of magnitudes up to 4."""
    return any_shares(f, shape) * f.draw.picks(shape, (4.0, 4.0, 2.0, 0.5))


def _largest(f: Filling, tensor: Tensor) -> Array:
    """At 4 or just below, so that a block's own sum is at its limit."""
    return 4 - f.draw.picks(tensor.shape, (0, 0, 1 / 16, 0.25, 1))


def _lopsided(tensor: Tensor, binades: Array) -> Array:
    """One large value in each block, and many so far below it that a narrow adder loses them."""
    small = np.broadcast_to(np.ldexp(4.0, -binades), tensor.shape)
    return np.where(np.arange(tensor.shape[-1]) % BLOCK_SIZE == 1, 4, small)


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


def _encoded(f: Filling, tensor: Tensor, x: Array) -> Array:
    """A block's scale decides which of the elements' binades it uses.

    One whose largest value is 4 gets the highest, and one whose largest is 1 the subnormals.
    """
    if not tensor.dtype.is_block_scaled:
        return x
    element, grid, (low, high) = tensor.dtype.element, grid_of(tensor), _power_range(f, tensor)
    largest = np.abs(x).reshape(*grid, BLOCK_SIZE).max(axis=-1)
    powers = f.draw.integers(grid, low, high)
    rows = powers.reshape(-1, grid[-1])
    rows[1::4, 0] = rows[:-1:4, 0]  # some rows start like the row before, and then differ
    powers = np.select([largest == 4, largest == 1], [low, high], powers)
    elements = np.ldexp(x, -for_each_element(powers, tensor.shape))
    return with_scale_bytes(tensor, elements.clip(element.min, element.max), powers + BIAS)


def _spread_scales(f: Filling, values: list[Array]) -> None:
    """Takes the scales far apart, as far as every value and sum stays within its type's range."""
    first, second, *biases = f.operands
    is_wide = _has_wide_range(f.call)
    if second.dtype.is_block_scaled:
        shifts = _FILTER_SHIFTS if is_wide else _SHIFTS_IN_FP16
        _shift(f, values[1], _by_filter(f, shifts))
        if biases and biases[0].size > 1:
            values[2] = np.ldexp(values[2], np.resize(shifts, biases[0].shape))
    if not first.dtype.is_block_scaled:
        values[0] = values[0] * _ABOVE_THE_FLOOR
        return
    if not is_wide:
        _shift(f, values[0], _by_row(f, _SHIFTS_IN_FP16))
        return
    negligible = np.resize(_NEGLIGIBLE, grid_of(first)) * (_by_row(f, _KINDS) != _FULL)
    row_shifts = _ROW_SHIFTS if second.dtype.is_block_scaled else _LONE_ROW_SHIFTS
    shifts_of_first = _by_row(f, row_shifts) + for_each_element(negligible, first.shape)
    if second.dtype.is_block_scaled:
        cancelling = np.resize(_CANCELLING_SHIFTS, grid_of(first)[-1]).repeat(BLOCK_SIZE)
        shifts_of_first = shifts_of_first + cancelling
        _shift(f, values[1], -cancelling)
    _shift(f, values[0], shifts_of_first)


def _shift(f: Filling, stored: Array, powers: Array) -> None:
    """A scale stays a normal value of the accumulator's type, to which the pseudocode casts it."""
    least = BIAS + round(math.log2(accumulator_type(f.call).normal_min))
    scale_bytes = stored["scale"].view(np.uint8)
    scale_bytes[...] = (scale_bytes + powers.astype(np.int64)).clip(least, NAN_SCALE - 1)


@recipe(_multiplies_blocks, knows_blocks=True)
def few_terms(f: Filling) -> list[Array]:
    """Both factors are mostly zero, under far-apart scales: a sum has only a few terms."""
    factors, biases = f.operands[:2], f.operands[2:]
    is_tight = accumulator_type(f.call) is F32
    one_in = max(2, round(math.sqrt(f.call.dot_length / (6 if is_tight else 3))))
    # The zeros of a plain fp8 factor widen the bound, by a share of the other's largest values.
    has_floor = any(tensor.dtype in FP8S for tensor in factors)
    # Under close scales a tight bound shows every tap of a window, and not just the largest.
    shows_taps = is_tight and math.prod(f.call.kernel) > 1
    reach = 12 if _has_wide_range(f.call) and not (has_floor or shows_taps) else 3
    values = []
    for tensor in factors:
        is_kept = f.draw.integers(tensor.shape, 1, one_in) == 1
        is_kept[..., -1] |= f.draw.integers(tensor.shape[:-1], 1, 3) == 1  # the tail decides too
        x = f.draw.picks(tensor.shape, (0.0, -0.0))
        x[is_kept] = _any_values(f, x[is_kept].shape)
        if tensor.dtype.is_block_scaled:
            values.append(_under_far_scales(f, tensor, x, reach))
        else:
            values.append(x * _ABOVE_THE_FLOOR)
    for bias in biases:  # every other channel has none, which could hide a small term
        sizes = f.draw.integers(bias.shape, 1 << 10, 1 << 12) * 2.0**-14
        values.append(f.draw.signs(bias.shape) * sizes * (1 - np.arange(bias.size) % 2))
    return values


def _under_far_scales(f: Filling, tensor: Tensor, x: Array, reach: int) -> Array:
    """Some rows differ from the one before only in their scales, and some blocks are emptied."""
    stored = _encoded(f, tensor, x)
    rows = stored.reshape(-1, tensor.shape[-1])
    rows[5::6] = rows[4:-1:6]
    stored.reshape(-1, BLOCK_SIZE)["element"][2::7] = tensor.dtype.element.store(0)
    shifts = f.draw.integers(grid_of(tensor), -reach, reach)
    if _has_wide_range(f.call):  # an empty block's scale counts for nothing, even as the largest
        shifts.flat[2::7] = _SHIFT_OF_ZEROS
    _shift(f, stored, for_each_element(shifts, tensor.shape))
    return stored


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
        shares = any_shares(f, tensor.shape)
        values.append(with_scale_bytes(tensor, shares * element.max, scale_bytes))
    return [*values, *(uniform(f, bias) for bias in f.operands[2:])]


@recipe(lambda op, dtype: _multiplies_blocks(op, dtype) and dtype.is_mx, knows_blocks=True)
def extreme_products(f: Filling) -> list[Array]:
    """One product of the least elements to a sum, under scales whose product is beyond fp32."""
    first, second, *biases = f.operands
    is_suited = second.dtype.is_block_scaled and math.prod(f.call.kernel) == 1
    if not (is_suited and _has_wide_range(f.call)):
        return few_terms(f)
    is_kept = np.arange(first.shape[-1]) == f.draw.integers(
        (*first.shape[:-1], 1), 0, first.shape[-1] - 1
    )
    values = []
    for tensor, counts in ((first, is_kept), (second, f.draw.signs(second.shape))):
        least = exponents(tensor.dtype.element)[0]
        scale_bytes = np.full(grid_of(tensor), BIAS + _HALF_OF_THE_RANGE - least)
        values.append(with_scale_bytes(tensor, counts * 2.0**least, scale_bytes))
    return [*values, *(uniform(f, bias) for bias in biases)]


@recipe(_multiplies_blocks, DotData(has_nan=True, has_infinity=True), knows_blocks=True)
def nan_blocks(f: Filling) -> list[Array]:
    """A few whole numbers to a sum, under unlike scales; a NaN scale or element in some sums."""
    x, weight, *biases = f.make("non_finite")
    is_kept = f.draw.integers(x.shape, 1, max(1, f.call.dot_length // 6)) == 1
    rows = x.reshape(-1, x.shape[-1])  # in odd and even rows, so that no stride misses them all
    last = rows.shape[1] - 1
    rows[20:50:9, min(1, last)], rows[60:90:9, min(_CHANNEL_OF_INFINITY, last)] = np.nan, np.inf
    if len(rows) < _FEW_ROWS:  # most sums should stay finite
        spared = rows[: max(1, len(rows) - 1)]
        spared[~np.isfinite(spared)] = 1
    for bias in biases:
        bias[:4][~np.isfinite(bias[:4])] = 1
    is_kept[..., -1] |= f.draw.integers(x.shape[:-1], 0, 1) == 1  # the tail decides too
    if not f.operands[0].dtype.is_block_scaled:
        x = x * _ABOVE_THE_FLOOR
    values = [np.where(is_kept | ~np.isfinite(x), x, 0), _planted_weights(f, weight), *biases]
    return [
        _under_any_scales(f, tensor, own) if tensor.dtype.is_block_scaled else own
        for tensor, own in zip(f.operands, values, strict=True)
    ]


@recipe(_multiplies_blocks, DotData(has_nan=True, has_infinity=True), knows_blocks=True)
def special_rows(f: Filling) -> list[Array]:
    """Rows with a NaN, an infinity or zeros at a set place meet filters with each of the same."""
    first, second, *biases = f.operands
    values = []
    for tensor, axes in ((first, [first.rank - 1]), (second, list(f.call.lanes(1)))):
        count, length = lane_shape(tensor, axes)
        lanes = f.draw.picks((count, length), (1.0, 2.0, 3.0, -1.0, -2.0, -3.0))
        for number, (place, value, rest) in enumerate(_SPECIAL_ROWS):
            rows = lanes[number :: len(_SPECIAL_ROWS)]
            rows *= rest
            rows[:, min(place, length - 1)] = value
        x = from_lanes(lanes, tensor, axes)
        values.append(_under_any_scales(f, tensor, x) if tensor.dtype.is_block_scaled else x)
    return [*values, *(uniform(f, bias) for bias in biases)]


def _planted_weights(f: Filling, weight: Array) -> Array:
    """Every other filter has a NaN or an infinity: at its tail, anywhere, or at its head."""
    tensor, axes = f.operands[1], list(f.call.lanes(1))
    count, length = lane_shape(tensor, axes)
    lanes, chosen = np.zeros((count, length)), np.arange(1, count, 2)
    places = np.resize((length - 1, f.draw.number(0, length - 1), 0), chosen.shape)
    lanes[chosen, places] = np.resize((np.nan, np.inf, np.nan, np.nan, -np.inf), chosen.shape)
    weight = np.where(np.isfinite(weight), weight, 1)
    meets_infinity = np.arange(tensor.shape[-1]) == _CHANNEL_OF_INFINITY
    weight[meets_infinity & (_by_filter(f, range(4)) == 0)] = 0  # their product is NaN
    return weight + from_lanes(lanes, tensor, axes)


def _under_any_scales(f: Filling, tensor: Tensor, x: Array) -> Array:
    """Each NaN or infinity is in turn a NaN scale and, where the type has one, such an element."""
    element, grid, is_finite = tensor.dtype.element, grid_of(tensor), np.isfinite(x)
    powers = f.draw.integers(grid, *_power_range(f, tensor))
    is_second = (~is_finite).cumsum().reshape(x.shape) % 2 == 0
    stays = is_finite | (is_second & element.has_nan)
    is_nan_block = ~stays.reshape(*grid, BLOCK_SIZE).all(axis=-1)
    elements = np.ldexp(np.where(stays, x, 0), -for_each_element(powers, x.shape))
    if tensor is f.operands[1]:  # so that a wrong block's scale takes a sum beyond a loose bound
        powers = powers + f.draw.picks(grid, (0, 0, 0, 0, 0, 8 if _has_wide_range(f.call) else 3))
    return with_scale_bytes(tensor, elements, np.where(is_nan_block, NAN_SCALE, powers + BIAS))
