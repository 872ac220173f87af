"""Ways to make a recipe's values legal and fair that several families share."""

import numpy as np

from tosavec.generator.data.filling import RECIPES, Operands
from tosavec.schemas.formats.dtypes import Array


def divided_toward_zero(values: Array, divisor: Array | int) -> Array:
    return np.sign(values) * (np.abs(values) // divisor)


def make_finite(x: Operands) -> None:
    for position, tensor in enumerate(x.filling.operands):
        values = x[position]
        if not (is_finite := np.isfinite(values)).all():
            finite = np.where(np.isnan(values), 1, np.sign(values) * tensor.dtype.max)
            x.mend(position, ~is_finite, finite)


def quiet_the_nans(x: Operands) -> None:
    """IEEE 754 lets a maximum skip only a quiet NaN."""
    if x.filling.recipe.name == "full_range":  # no other recipe makes signalling ones
        for position in range(len(x.filling.operands)):
            x.mend(position, np.isnan(x[position]), np.nan)


def make_terms_finite(x: Operands) -> None:
    """Only the recipes that are about infinities and NaN bring them into a dot product."""
    if not RECIPES[x.filling.recipe.name].data.has_nan:
        make_finite(x)
