"""Pseudo-random choices that no platform or NumPy release can change."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from tosavec.schemas.formats.dtypes import Array, DType, Shape

T = TypeVar("T")
_MANY = 256
"""From so many values on, their arithmetic takes longer than the calls to NumPy."""


def seed_of(*parts: object) -> int:
    """53 bits, so that any JSON reader keeps it whole."""
    return _hash("\0".join(map(str, parts)).encode("utf-8", "surrogatepass"))


def _hash(text: bytes) -> int:
    return int.from_bytes(hashlib.sha256(text).digest()[:8], "big") >> 11


class Draw:
    """Uses only a bit generator's raw output: Generator's distributions may change."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def number(self, low: int, high: int) -> int:
        """One integer from low to high inclusive. Hashing is quicker than starting a generator."""
        self.seed = _hash(b"%d" % self.seed)
        return low + self.seed % (high - low + 1)

    def one_of(self, choices: Sequence[T]) -> T:
        return choices[self.number(0, len(choices) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.number(0, 1 << 32))

    @cached_property
    def _bits(self) -> "np.random.PCG64":
        return np.random.PCG64(self.seed)

    def words(self, shape: Shape) -> Array:
        """Random int32 values."""
        size = math.prod(shape)
        raw = self._bits.random_raw((size + 1) // 2).astype("<u8", copy=False)
        return raw.view("<i4")[:size].reshape(shape)

    def integers(self, shape: Shape, low: Array | int, high: Array | int) -> Array:
        """int64 values from low to high inclusive, for spans of up to 48 bits."""
        raw = self._bits.random_raw(math.prod(shape))
        raw >>= 1
        count = high - low + 1
        if not isinstance(count, int) or count < 1 or raw.size < _MANY:
            return low + raw.view(np.int64).reshape(shape) % count
        # The same, in place and without %, for which NumPy has no fast path.
        if count.bit_count() == 1:
            raw &= count - 1
        else:
            multiples = raw // count
            multiples *= count
            raw -= multiples
        values = raw.view(np.int64).reshape(shape)
        values += low
        return values

    def within(self, dtype: DType, shape: Shape, low: Array | int, high: Array | int) -> Array:
        """The same for a span that may be as wide as the type."""
        if dtype.bits < 64:
            return self.integers(shape, low, high)
        first, last = (np.asarray(end, np.int64).view(np.uint64) for end in (low, high))
        raw = self._bits.random_raw(math.prod(shape)).reshape(shape)
        count = np.maximum(last - first + 1, last - first)  # 2^64 wraps to 0
        return np.asarray(first + raw % count).view(np.int64)

    def small(self, shape: Shape, bits: Array | int) -> Array:
        """Integers of either sign and of any length up to `bits`, and at most 62."""
        if np.asarray(bits).max() > 47:
            longest = self.within(DType.INT64, shape, -(1 << 62), (1 << 62) - 1)
            return longest >> 62 - self.integers(shape, 0, np.minimum(bits, 62))
        return self.integers(shape, -(1 << 46), (1 << 46) - 1) >> 46 - self.integers(shape, 0, bits)

    def picks(self, shape: Shape, choices: Sequence[float] | Array) -> Array:
        return np.asarray(np.asarray(choices).take(self.integers(shape, 0, len(choices) - 1)))

    def signs(self, shape: Shape) -> Array:
        return self.picks(shape, (-1, 1))

    def permutation(self, size: int) -> Array:
        """A stable argsort of random words; sorting them with their positions is quicker."""
        keys = self.words((size,)).astype(np.int64) << 32 | np.arange(size)
        return np.sort(keys) & 0xFFFFFFFF
