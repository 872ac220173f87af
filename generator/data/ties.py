"""Inputs solved for the attributes in use, so that results fall on and beside a decision."""

import math

import numpy as np

from tosavec.generator.data.filling import RECIPES, DataRecipe, Filling, Maker
from tosavec.generator.data.values import chosen
from tosavec.generator.numbers import exponents, from_ordinal, ordinal
from tosavec.schemas.formats.dtypes import Array, DType, Shape

_LN2 = 0.6931471805599453


def off_by_one(f: Filling, shape: Shape) -> Array:
    """-1, 0 or 1 for each element."""
    return f.draw.integers(shape, -1, 1)


def turning_points(f: Filling) -> list[Array]:
    """Around whole numbers and halves, powers of two, multiples of pi/4, and their logarithms."""
    (tensor,) = f.operands
    dtype, shape = tensor.dtype, tensor.shape
    powers = np.array(exponents(dtype))
    whole = np.abs(f.draw.small(shape, dtype.fraction_bits + 1))
    kinds = [
        np.ldexp(1.0, f.draw.picks(shape, powers)),
        f.draw.picks(shape, (1.0, 1.0, math.sqrt(2), math.sqrt(0.5))),
        whole / 2,
        f.draw.integers(shape, 1, 40) / 2,
        (whole % 1024) * (math.pi / 4),
        f.draw.picks(shape, np.abs(powers) + 1) * _LN2 / f.draw.picks(shape, (1, 1, 2)),
        f.draw.picks(shape, (1 - powers[0], -powers[dtype.fraction_bits], powers[-1] + 1)) * _LN2,
    ]
    points = chosen(f.draw.integers(shape, 0, len(kinds) - 1), kinds).clip(max=dtype.max)
    is_adjacent, reach = f.draw.signs(shape) > 0, max(0, dtype.fraction_bits - 3)
    distance = np.where(is_adjacent, off_by_one(f, shape), f.draw.small(shape, reach))
    return [from_ordinal(dtype, (ordinal(dtype, points) + distance) * f.draw.signs(shape))]


RECIPES["ties"] = DataRecipe(
    None,
    lambda operator, dtype: dtype is not DType.BOOL,
    "Results on and beside a rounding tie, a limit, or a point where a function turns.",
)


def solving_ties(solve: Maker) -> dict[str, Maker]:
    """A family's `ties`. It is part of `mixed`, so a released operator and type cannot gain one."""

    def make(f: Filling) -> list[Array]:
        pairs = zip(solve(f), f.operands, strict=True)
        return [np.clip(values, tensor.dtype.min, tensor.dtype.max) for values, tensor in pairs]

    return {"ties": make}
