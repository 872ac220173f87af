"""Wrong ways to shift right and round, which MUL, RESCALE, AVG_POOL2D and the shifts share."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.mistakes import in_bits
from tosavec.operators.families.binary import round_shift
from tosavec.schemas.formats.dtypes import Array

Shift = Callable[[Array, Array], Array]
"""Takes the values and the shift. The right one adds half, and so sends ties up."""


def ties_away(values: Array, shift: Array) -> Array:
    """A rounding right shift whose ties go away from zero."""
    return np.sign(values) * (((np.abs(values) >> (shift - 1)) + 1) >> 1)


def ties_to_even(values: Array, shift: Array) -> Array:
    """A rounding right shift whose ties go to even."""
    whole, half = values >> shift, 1 << np.maximum(shift - 1, 0)
    rest = values - (whole << shift)
    return np.where((rest > half) | ((rest == half) & (whole % 2 == 1)), whole + 1, whole)


def through_int32(values: Array, shift: Array) -> Array:
    """A rounding right shift that narrows to int32 with one place still to go."""
    return (in_bits(32, values >> (shift - 1)) + 1) >> 1


def second_constant(
    value: Array, shift: Array, positive: int = 2**30, negative: int = -(2**30), start: int = 32
) -> Array:
    """What DOUBLE_ROUND adds to the product besides half. The defaults are the right numbers."""
    return np.where(shift >= start, np.where(value >= 0, positive, negative), 0)


def by_dividing(values: Array, shift: Array) -> Array:
    """Half is added, and the sum is divided toward zero."""
    total = values + (1 << (shift - 1))
    return np.sign(total) * (np.abs(total) >> shift)


def unrounded_above_32(values: Array, shift: Array) -> Array:
    return np.where(shift > 32, values >> shift, round_shift(values, shift))


def one_low_at_32(values: Array, shift: Array) -> Array:
    """Half is formed in int32, where 2^31 is negative."""
    return round_shift(values, shift) - np.where(shift == 32, 1, 0)
