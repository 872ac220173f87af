"""Numbers the inputs of a sweep, and cuts them into shards, chunks and binades.

A value's *rank* is its place among all of its type's, from the negative NaNs up to the positive
ones. An input's *index* is its rank, or for a pair, the two ranks as the digits of one number.
A block-scaled value's rank has its scale and its element's rank as digits.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE


def _ranks_per_scale(dtype: DType) -> int:
    """Whole blocks, so the 16 values of fp4 come twice."""
    return max(BLOCK_SIZE, 1 << dtype.element.bits)


def values_at(dtype: DType, ranks: Array) -> Array:
    """Stored values, from ranks in any unsigned type."""
    if dtype.is_block_scaled:
        scales = (ranks // _ranks_per_scale(dtype)).astype(np.uint8).view(DType.FP8UE8M0.storage)
        return dtype.joined(values_at(dtype.element, ranks % (1 << dtype.element.bits)), scales)
    ranks = ranks.astype(dtype.raw, copy=False)
    if dtype is DType.BOOL:
        return ranks.view(dtype.storage)
    bits = ranks ^ (1 << dtype.bits - 1)
    if dtype.is_float and not dtype.is_fixed_point:  # it rises as its magnitude bits fall
        bits ^= (bits >> dtype.bits - 1) * ((1 << dtype.bits - 1) - 1)
    return bits.view(dtype.storage)


def value_at(dtype: DType, rank: int) -> float:
    return float(dtype.widen(values_at(dtype, np.array([rank], dtype.raw)))[0])


@cache
def binade_starts(dtype: DType) -> list[int]:
    """The rank of each binade's first value, and then the count of all values.

    Each zero and each infinity is a binade of its own, and so are the NaNs of each sign.
    For a block-scaled type, each scale is one.
    """
    if dtype.is_block_scaled:
        return [scale * _ranks_per_scale(dtype) for scale in range(257)]
    if dtype is DType.BOOL:
        return [0, 1, 2]
    half = 1 << dtype.bits - 1
    if not dtype.is_float:
        powers = [1 << n for n in range(dtype.bits)]
        return sorted({0, *(half + p for p in powers), *(half + 1 - p for p in powers)})
    one_binade = 1 << dtype.fraction_bits
    first_nan = half - one_binade + 1 if dtype.has_infinity else half - 1
    subnormal = (1 << n for n in range(dtype.fraction_bits))
    magnitudes = {*subnormal, *range(0, half + 1, one_binade), first_nan}
    return sorted({half + sign * magnitude for magnitude in magnitudes for sign in (-1, 1)})


@dataclass(frozen=True)
class Space:
    dtype: DType
    arity: int
    shard: tuple[int, int]
    largest_chunk: int

    @property
    def indices(self) -> range:
        """A shard takes every N-th input, so all shards cost the same and see every range."""
        index, count = self.shard
        return range(index - 1, binade_starts(self.dtype)[-1] ** self.arity, count)

    @property
    def chunk_size(self) -> int:
        return min(self.largest_chunk, len(self.indices))

    @property
    def chunk_count(self) -> int:
        return -(-len(self.indices) // self.chunk_size)

    def chunk(self, number: int) -> range:
        return self.indices[number * self.chunk_size :][: self.chunk_size]

    def ranks(self, index: Any) -> list[Any]:
        """Of each operand, for one index or an array of them."""
        if self.arity == 1:
            return [index]
        return [index >> self.dtype.bits, index & (1 << self.dtype.bits) - 1]

    def operands(self, chunk: range) -> list[Array]:
        """Stored values. A short last chunk repeats its own, so that one graph serves them all."""
        indices = np.arange(chunk.start, chunk[-1] + 1, chunk.step, dtype=np.uint32)
        if len(chunk) < self.chunk_size:
            indices = np.resize(indices, self.chunk_size)
        return [values_at(self.dtype, ranks) for ranks in self.ranks(indices)]

    def pieces(self, chunk: range, size: int) -> Iterator[tuple[int, slice]]:
        """Parts of a chunk, each within one binade of the first operand, with that binade."""
        starts, shift = binade_starts(self.dtype), self.dtype.bits * (self.arity - 1)
        start = 0
        while start < len(chunk):
            binade = bisect_right(starts, chunk[start] >> shift) - 1
            stop = bisect_left(chunk, starts[binade + 1] << shift)
            for first in range(start, stop, size):
                yield binade, slice(first, min(first + size, stop))
            start = stop
