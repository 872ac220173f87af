"""The two words of an int64, and its trip through a double."""

from collections.abc import Callable

import numpy as np

from tosavec.operators import Call
from tosavec.operators.support import I64
from tosavec.schemas.formats.dtypes import Array

WIDE = [I64]
LOW = (1 << 32) - 1


def low_word(values: Array) -> Array:
    return values & LOW


def from_words(high: Array, low: Array) -> Array:
    return (high << 32) | low_word(low)


def spliced(upper: Array, lower: Array) -> Array:
    """The high word of one, and the low word of the other."""
    return from_words(upper >> 32, lower)


def by_words(compute: Callable[..., Array], *operands: Array) -> Array:
    """The high words and the low words, each on their own."""
    high, low = compute(*(x >> 32 for x in operands)), compute(*(x & LOW for x in operands))
    return from_words(high, low)


def signed_low(values: Array) -> Array:
    """In the order that a signed comparison of the low words gives."""
    return values ^ (1 << 31)


def via_fp64(call: Call, values: Array) -> Array:
    return np.clip(np.asarray(values, np.float64), -(2.0**63), 2.0**63 - 1024).astype(np.int64)
