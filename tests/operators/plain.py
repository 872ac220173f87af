"""What the plain references share. They follow the pseudocode, one Python number at a time.

A tensor here is an array of Python objects, so that no NumPy arithmetic takes part.
"""

import math

import numpy as np

from tosavec.schemas.graph import NanMode

NORMAL_MIN = {"fp8e4m3": 2**-6, "fp8e5m2": 2**-14, "fp16": 2**-14, "bf16": 2**-126, "fp32": 2**-126}


class Undefined(Exception):
    """A REQUIRE fails."""


def require(holds):
    if not holds:
        raise Undefined


def build(shape, element):
    """The tensor whose value at each index is `element(*index)`."""
    tensor = np.empty(shape, object)
    for index in np.ndindex(*shape):
        tensor[index] = element(*index)
    return tensor


def limits(bits):
    return -(1 << bits - 1), (1 << bits - 1) - 1


def fit(bits, value):
    """A sum or a difference, which as an integer must not overflow."""
    low, high = limits(bits)
    require(isinstance(value, float) or low <= value <= high)
    return value


def wrap(bits, value):
    """The low bits, read as signed."""
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def clip(value, low, high):
    return min(max(value, low), high)


def pick(choose, a, b, nan_mode):
    """The larger or the smaller value, under the NaN mode."""
    if not (math.isnan(a) or math.isnan(b)):
        return choose(a, b)
    if nan_mode is NanMode.PROPAGATE:
        return math.nan
    return b if math.isnan(a) else a


def seed(choose, dtype, nan_mode):
    """What the search for a largest or a smallest value starts from."""
    if dtype.is_float and nan_mode is NanMode.IGNORE:
        return math.nan
    low, high = (-math.inf, math.inf) if dtype.is_float else limits(dtype.bits)
    return low if choose is max else high


def scale_32(value, multiplier, shift, double_round=False):
    require(multiplier >= 0 and 2 <= shift <= 62)
    half = 1 << shift - 1
    require(-half <= value < half)
    if double_round and shift > 31:
        half += 1 << 30 if value >= 0 else -(1 << 30)
    return (value * multiplier + half) >> shift


def scale_16(value, multiplier, shift):
    require(multiplier >= 0 and 2 <= shift <= 62)
    return fit(32, (value * multiplier + (1 << shift - 1)) >> shift)
