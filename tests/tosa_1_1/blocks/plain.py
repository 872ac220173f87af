"""The number formats of block scaling, from their bit fields, in Python's own numbers."""

import math
from fractions import Fraction
from functools import cache

import numpy as np

FIELDS = {
    "fp4e2m1": (2, 1),
    "fp6e2m3": (2, 3),
    "fp6e3m2": (3, 2),
    "fp8e4m3": (4, 3),
    "fp8e5m2": (5, 2),
    "fp16": (5, 10),
    "bf16": (8, 7),
    "fp32": (8, 23),
}
"""How many bits the exponent and the fraction have."""
LARGEST = {
    "fp4e2m1": 6,
    "fp6e2m3": 7.5,
    "fp6e3m2": 28,
    "fp8e4m3": 448,
    "fp8e5m2": 57344,
    "mxint8": 127 / 64,
    "fp16": 65504,
    "bf16": 2.0**128 - 2.0**120,
    "fp32": 2.0**128 - 2.0**104,
}
ELEMENTS = ("fp4e2m1", "fp6e2m3", "fp6e3m2", "fp8e4m3", "fp8e5m2", "mxint8")
SATURATING = ("fp4e2m1", "fp6e2m3", "fp6e3m2", "mxint8")
SCALE = "fp8ue8m0"


def width(name):
    return 1 + sum(FIELDS[name]) if name in FIELDS else 8


def decoded(name, code):
    if name == SCALE:
        return math.nan if code == 255 else 2.0 ** (code - 127)
    if name == "mxint8":
        return (code - 256 if code > 127 else code) / 64
    exponent_bits, fraction_bits = FIELDS[name]
    rest, fraction = divmod(code, 2**fraction_bits)
    is_negative, exponent = divmod(rest, 2**exponent_bits)
    bias = 2 ** (exponent_bits - 1) - 1
    if name == "fp8e4m3" and (exponent, fraction) == (15, 7):
        return math.nan
    if name == "fp8e5m2" and exponent == 31:
        size = math.nan if fraction else math.inf
    elif exponent == 0:
        size = fraction / 2**fraction_bits * 2.0 ** (1 - bias)
    else:
        size = (1 + fraction / 2**fraction_bits) * 2.0 ** (exponent - bias)
    return -size if is_negative else size


@cache
def values_of(name):
    """By code."""
    return np.array([decoded(name, code) for code in range(2 ** width(name))])


def normal_min(name):
    return 2.0 ** (2 - 2 ** (FIELDS[name][0] - 1))


def ulp(name, value):
    if name == "mxint8":
        return 1 / 64
    binade = 2.0 ** (math.frexp(value)[1] - 1) if value else 0
    return max(binade, normal_min(name)) / 2 ** FIELDS[name][1]


def nearest(name, value):
    """Ties go to even."""
    if math.isfinite(value):
        step = ulp(name, value)
        value = math.copysign(round(value / step) * step, value)
    if name == "mxint8":
        return min(max(value, -2), 127 / 64) + 0.0  # it has one zero
    if not abs(value) > LARGEST[name]:
        return value
    if name == "fp8e4m3":
        return math.nan
    return math.copysign(LARGEST[name] if name in SATURATING else math.inf, value)


def block_scale(name, block):
    """The least power of two under which no element rounds past the largest."""
    if not all(map(math.isfinite, block)):
        return math.nan
    peak = Fraction(max(map(abs, block)))
    top = Fraction(LARGEST[name] + ulp(name, LARGEST[name]) / 2)
    if not peak:
        return 2.0**-127
    power = math.frexp(peak / top)[1] - 3
    while peak > top * Fraction(2) ** power:
        power += 1
    if peak == top * Fraction(2) ** power and name != "fp8e4m3":  # only its tie rounds down
        power += 1
    return 2.0 ** min(max(power, -127), 127)


def is_within(name, got, exact, bound):
    """Whether a result of that type may stand for `exact`."""
    if math.isnan(exact):
        return math.isnan(got)
    if exact < 0:
        got, exact = -got, -exact
        most = 2 if name == "mxint8" else LARGEST[name]
    else:
        most = LARGEST[name]
    low, high = exact - bound, exact + bound
    if name in SATURATING:
        return min(low, most) <= got <= high
    if math.isnan(got):
        return name == "fp8e4m3" and high > most
    if math.isinf(got):
        return high > most if got > 0 else low < -most
    if got == 0 and width(name) > 8:  # it may have been flushed
        return low < normal_min(name)
    return low <= got <= high


def element_passes(name, got, exact):
    """`exact` is the input divided by the scale that the implementation chose."""
    ulps = 2 if name == "fp8e4m3" else 1
    has_ulp = math.isfinite(exact) and (exact != 0 or name == "mxint8")
    return is_within(name, got, exact, ulps * ulp(name, exact) if has_ulp else 0)


def unscaled_passes(name, got, element, scale):
    """For a cast from blocks to the type `name`."""
    exact, bound = element * scale, 0
    if math.isfinite(exact) and exact != 0:
        bound = max(ulp(name, element) * scale, normal_min(name))
    return is_within(name, got, exact, bound)
