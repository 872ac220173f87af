"""Recipes that choose each value on its own merits: random, special, all of them, bit patterns."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tosavec.generator.data.filling import Filling, recipe
from tosavec.generator.numbers import exponents, from_ordinal, ordinal
from tosavec.operators import Operator
from tosavec.operators.record import Role
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor

DEFAULT_FP_RANGE = (-4.0, 4.0)
_CHUNK = 1 << 16


@recipe(ranged=True)
def random(f: Filling) -> list[Array]:
    """Uniform in the range; by default -4 to 4 for floats, and the whole type for integers."""
    return [uniform(f, tensor) for tensor in f.operands]


def uniform(f: Filling, tensor: Tensor, default: tuple[float, float] | None = None) -> Array:
    dtype = tensor.dtype
    if not dtype.is_float:
        if dtype.bits in (8, 16, 32) and not (f.recipe.int_range or default):
            words = f.draw.words(tensor.shape)
            words >>= 32 - dtype.bits + f.rules.spare_bit
            return words.astype(dtype.storage, copy=False)
        low, high = f.span(dtype, default)
        values = np.asarray(f.draw.within(dtype, tensor.shape, int(low), int(high)))
        if not values.flat[-1] and not (f.subject and f.subject.operator.elementwise):
            values.flat[-1] = high  # a lost tail would look like a zero
        return values
    low, high = f.span(dtype, default or DEFAULT_FP_RANGE)
    scale, middle = np.float32((high - low) / 2), np.float32((high + low) / 2)
    values = np.empty(tensor.size, dtype.storage)
    for start in range(0, tensor.size, _CHUNK):
        part = f.draw.words((min(_CHUNK, tensor.size - start),)).astype(np.float32)
        part *= np.float32(2.0**-31)
        part *= scale
        part += middle
        values[start : start + _CHUNK] = part.clip(low, high, out=part)
    return values.reshape(tensor.shape)


@recipe(ranged=True)
def binades(f: Filling) -> list[Array]:
    """Every order of magnitude equally often; by default, of the whole type."""
    return [any_magnitude(f, tensor) for tensor in f.operands]


def any_magnitude(f: Filling, tensor: Tensor) -> Array:
    dtype, shape = tensor.dtype, tensor.shape
    low, high = (int(ordinal(dtype, end)) for end in f.span(dtype))
    places = f.draw.within(dtype, shape, low, high)
    if dtype.is_int:
        places = np.clip(places >> f.draw.integers(shape, 0, dtype.bits - 1), low, high)
    return from_ordinal(dtype, places)


@cache
def landmarks(dtype: DType) -> Array:
    """The values where arithmetic changes its behaviour: few enough to cross with each other."""
    if dtype is DType.BOOL:
        return np.array([False, True])
    if dtype.is_int:
        edges = [(1 << bit) + step for bit in (7, 8, 15, 16, 24, 30, 31, 32) for step in (-1, 0, 1)]
        sizes = [0, 1, 2, 3, 46341, int(dtype.max) // 3, dtype.max - 1, dtype.max, *edges]
        if dtype.bits == 64:  # where fp64 loses the last bit, and where a square overflows
            sizes += [(1 << bit) + step for bit in (53, 62) for step in (-1, 0, 1)] + [3037000500]
        values = {dtype.min, *sizes, *(-size for size in sizes)}
        return np.array(sorted(v for v in values if dtype.min <= v <= dtype.max), np.int64)
    whole, root = 2.0**dtype.fraction_bits, 2.0 ** ((exponents(dtype)[-1] + 1) // 2)
    plain = [0, 0.5, 1.5, 2, 3, 0.5 / whole, whole, 2 * whole, root, 1 / root, dtype.max / 2]
    places = ordinal(dtype, np.array([2 * dtype.subnormal_min, dtype.normal_min, 1, dtype.max]))
    near = from_ordinal(dtype, (places[:, None] + [-1, 0, 1]).ravel())
    if dtype.has_infinity:
        plain.append(np.inf)
    positive = np.unique([*plain, *near])
    nans = [np.nan, np.nan] if dtype.has_nan else []
    return np.concatenate([positive, -positive, nans])


@recipe()
def special(f: Filling) -> list[Array]:
    """Limits, zeros, subnormals, infinities, NaN and their neighbours, crossed with each other."""
    tables = [landmarks(tensor.dtype) for tensor in f.operands]
    if len(tables) == 1 and f.operands[0].dtype.is_int:
        dtype = f.operands[0].dtype
        bits = (1 << np.arange(dtype.bits - 1))[:, None] + [-1, 0, 1]
        every = np.concatenate([tables[0], bits.ravel(), -bits.ravel()])
        tables[0] = np.unique(every.clip(dtype.min, dtype.max))
    return crossed(f, tables)


@recipe(lambda operator, dtype: dtype is not DType.BOOL)
def nearby(f: Filling) -> list[Array]:
    """Beside the special values, at every distance: where a shortcut reaches too far."""
    return _for_numbers(f, _beside_landmarks)


def _for_numbers(f: Filling, make: Callable[[Filling, Tensor], Array]) -> list[Array]:
    """SELECT's condition is no number, and is left random."""
    return [(uniform if t.dtype is DType.BOOL else make)(f, t) for t in f.operands]


def _beside_landmarks(f: Filling, tensor: Tensor) -> Array:
    dtype, shape = tensor.dtype, tensor.shape
    centres = f.draw.picks(shape, _landmark_places(dtype))
    return from_ordinal(dtype, centres + f.draw.small(shape, dtype.fraction_bits or dtype.bits - 2))


@cache
def _landmark_places(dtype: DType) -> Array:
    marks = landmarks(dtype)
    return ordinal(dtype, marks[np.isfinite(marks)])


def crossed(f: Filling, tables: list[Array]) -> list[Array]:
    """Every combination of the tables' values, as far as the shapes have room; then any."""
    count = math.prod(map(len, tables))
    is_aligned = f.subject and f.subject.operator.elementwise
    if is_aligned and len({tensor.shape for tensor in f.operands}) == 1:
        picks = np.unravel_index(_each_once(f, f.operands[0], count), [len(t) for t in tables])
        return [np.asarray(table[pick]) for table, pick in zip(tables, picks, strict=True)]
    pairs = zip(tables, f.operands, strict=True)
    return [np.asarray(table[_each_once(f, tensor, len(table))]) for table, tensor in pairs]


def _each_once(f: Filling, tensor: Tensor, count: int) -> Array:
    picks = f.draw.integers((tensor.size,), 0, count - 1)
    picks[:count] = f.draw.permutation(count)[: tensor.size]
    return picks.reshape(tensor.shape)


def _has_few_values(operator: Operator, dtype: DType) -> bool:
    return not dtype.is_mx and dtype.bits <= (8 if _operand_count(operator) > 1 else 16)


@recipe(_has_few_values)
def full_range(f: Filling) -> list[Array]:
    """Every value of a type of up to 16 bits; for two 8-bit operands, every pair."""
    tables = [every_value(tensor.dtype) for tensor in f.operands]
    if f.subject and f.subject.operator.dot and f.subject.operator.dot.has_bias:
        tables[2] = np.zeros(1, np.int64)  # it would hide the small products
    return crossed(f, tables)


def _operand_count(operator: Operator) -> int:
    return sum(arg.role in (Role.DATA, Role.CONDITION) for arg in operator.inputs)


def every_value(dtype: DType) -> Array:
    """Of a wider type, 2^16 of them."""
    if dtype.is_float:
        return np.arange(1 << min(dtype.bits, 16)).astype(dtype.raw).view(dtype.storage)
    return np.arange(max(dtype.min, -32768), min(dtype.max, 32767) + 1)


@recipe(lambda operator, dtype: dtype is not DType.BOOL)
def bit_patterns(f: Filling) -> list[Array]:
    """A few set bits, or runs of them: sums and products land on ties and carry a long way."""
    return _for_numbers(f, _patterned)


def chosen(choice: Array, options: Sequence[Array] | Array) -> Array:
    """np.choose for options of the choice's shape, in a fraction of its time."""
    places = np.arange(choice.size).reshape(choice.shape)
    return np.asarray(options).take(choice * choice.size + places)


def _patterned(f: Filling, tensor: Tensor) -> Array:
    dtype, shape = tensor.dtype, tensor.shape
    width = dtype.fraction_bits or dtype.bits - 1
    a, b, c = (1 << f.draw.integers(shape, 0, width) for _ in range(3))
    bits = chosen(f.draw.integers(shape, 0, 3), [a, a | b, a | b | c, a - b + (c >> 1)])
    bits = bits & ((1 << width) - 1)
    if dtype.is_int:
        return bits * f.draw.signs(shape)
    reach = min(width + 2, exponents(dtype)[-1] // 2)
    exponent = f.draw.integers(shape, -reach, reach) - width
    return np.ldexp((bits + (1 << width)) * f.draw.signs(shape), exponent)


@recipe(lambda operator, dtype: _operand_count(operator) == 2 and operator.elementwise, ranged=True)
def neighbours(f: Filling) -> list[Array]:
    """The second operand is within two steps of the first, or of its negative."""
    first, second = f.operands
    a = any_magnitude(f, first)
    near = f.partner_values(a, second)
    places = ordinal(first.dtype, near) * f.draw.picks(second.shape, (1, 1, -1))
    return [a, from_ordinal(second.dtype, places + f.draw.integers(second.shape, -2, 2))]


@recipe(lambda operator, dtype: operator.group == "comparison")
def two_values(f: Filling) -> list[Array]:
    """Two neighbouring values only, so that operands are often equal however they broadcast."""
    dtype = f.operands[-1].dtype
    place = ordinal(dtype, 1.0 if dtype.is_float else dtype.max - 1)
    return [from_ordinal(t.dtype, place + f.draw.integers(t.shape, 0, 1)) for t in f.operands]


@recipe(ranged=True)
def runs(f: Filling) -> list[Array]:
    """Stretches of one value, often zero, and a long one first: for what compresses or skips."""
    return runs_of(0, f)


def runs_of(shortcut: int, f: Filling) -> list[Array]:
    """The first operand starts with ones, and the others with `shortcut`."""
    values = []
    for position, tensor in enumerate(f.operands):
        flat = np.asarray(any_magnitude(f, tensor)).ravel() * (f.draw.signs((tensor.size,)) > 0)
        flat[0] = shortcut if position else 1  # the values that invite a shortcut
        starts = f.draw.integers(flat.shape, 0, 7) == 0
        starts[: tensor.size // 2], starts[-1] = False, True
        flat[-1] = flat[0] == 0  # never one value throughout
        run = np.maximum.accumulate(np.where(starts, np.arange(tensor.size), 0))
        values.append(flat[run].reshape(tensor.shape))
    return values


@recipe()
def flat(f: Filling) -> list[Array]:
    """Each operand is one value throughout, as the constants are that compilers fold."""
    values = []
    for position, tensor in enumerate(f.operands):
        dtype = tensor.dtype
        choices = (-1.75, 1.25, 3) if dtype.is_float else (-7, 2, 5) if dtype.is_int else (1, 0, 1)
        values.append(np.full(tensor.shape, choices[position % len(choices)]))
    return values


@recipe()
def ones(f: Filling) -> list[Array]:
    """1 everywhere, which breaks no REQUIRE whatever else is wrong with the graph."""
    return [np.ones(tensor.shape, np.int64) for tensor in f.operands]


@recipe(lambda operator, dtype: False)
def literal(f: Filling) -> list[Array]:
    """The values that a case writes out."""
    return [np.zeros(tensor.shape, np.int64) for tensor in f.operands]  # the fixed values win
