"""Recipes that are built on the others, so that one tensor carries several kinds of value."""

import numpy as np

from tosavec.generator.data.filling import Filling, recipe
from tosavec.generator.data.values import chosen, uniform
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.schemas.formats.dtypes import Array, DType

_INGREDIENTS = (
    *("random", "random", "random"),
    *("binades", "special", "nearby", "bit_patterns", "neighbours", "ties"),
)


def _keeps_values_apart(operator: Operator, dtype: DType) -> bool:
    """Where a float result has many terms, one huge term would hide all the others."""
    return operator.kind is OperatorKind.PLAIN and not (operator.dot and dtype.is_float)


@recipe(_keeps_values_apart, ranged=True)
def mixed(f: Filling) -> list[Array]:
    """Each element from another recipe, so that hard values meet any shape and attributes."""
    operator, dtype = f.call.operator, f.operands[-1].dtype
    names = [name for name in _INGREDIENTS if f.rules.suits(name, operator, dtype)]
    made = {name: f.make(name) for name in dict.fromkeys(names)}
    # Some recipes solve one operand for another, so operands often take the same one.
    common = f.draw.integers((max(t.size for t in f.operands),), 0, len(names) - 1)
    values = []
    for position, tensor in enumerate(f.operands):
        own = f.draw.integers((tensor.size,), 0, 2 * len(names) - 1)
        choice = np.where(own < len(names), own, common[: tensor.size]).reshape(tensor.shape)
        wide = np.float64 if tensor.dtype.is_float else np.int64
        options = np.array([made[name][position] for name in names], wide)
        values.append(tensor.dtype.held(chosen(choice, options)))
    return values


@recipe(ranged=True)
def pruned(f: Filling) -> list[Array]:
    """Random, but for zeros that invite a shortcut: the first value, whole slices, and others."""
    values = []
    for tensor in f.operands:
        is_kept = np.asarray(f.draw.integers(tensor.shape, 0, 5) > 0)
        for axis, size in enumerate(tensor.shape):
            if size > 2:
                np.moveaxis(is_kept, axis, 0)[f.draw.number(0, size - 2)] &= f.draw.number(0, 1) > 0
        is_kept.flat[0], is_kept.flat[-1] = False, True
        values.append(np.where(is_kept, tensor.dtype.held(uniform(f, tensor)), 0))
    return values
