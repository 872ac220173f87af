"""The orders in which the terms of a sum or product may be combined."""

from collections.abc import Callable

import numpy as np

from tosavec.operators import Call
from tosavec.operators.families.pooling import window_counts
from tosavec.operators.rules import type_row
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot, patches
from tosavec.verify.variants.groups import ACCUMULATING, ALL_FLOATS
from tosavec.verify.variants.record import rounded, variant

_Order = Callable[[np.ufunc, Array], Array]
"""Combines the last axis, rounding each step to the array's type."""


def _forwards(combine: np.ufunc, terms: Array) -> Array:
    return combine.accumulate(terms, -1)[..., -1]


def _backwards(combine: np.ufunc, terms: Array) -> Array:
    return _forwards(combine, terms[..., ::-1])


def _pairwise(combine: np.ufunc, terms: Array) -> Array:
    while (length := terms.shape[-1]) > 1:
        even = length - length % 2
        pairs = combine(terms[..., 0:even:2], terms[..., 1:even:2])
        terms = np.concatenate([pairs, terms[..., even:]], -1)
    return terms[..., 0]


def _accumulated(order: _Order, call: Call, *operands: Array) -> Array:
    row, name, x = type_row(call), call.operator.name, operands[0]
    assert row
    acc = row.types.get("acc_t", call.output.dtype)

    def total(terms: Array, combine: np.ufunc = np.add) -> Array:
        return order(combine, terms.astype(acc.storage)).astype(np.float64).ravel()

    if name.startswith("REDUCE"):
        combine = np.multiply if name == "REDUCE_PRODUCT" else np.add
        return total(np.moveaxis(x, call.attributes.axis, -1), combine).reshape(call.output.shape)
    if name.startswith("AVG_POOL2D"):
        blocks = patches(call, x, call.dot_length * x.shape[-1])
        sums = np.concatenate([total(block.swapaxes(1, 2)) for block in blocks])
        return rounded(acc, sums.reshape(call.output.shape) / window_counts(call))
    dot = Dot.of(call, *operands)
    sums = np.concatenate([total(block) for block in dot.products()])
    return rounded(acc, sums.reshape(call.output.shape) + dot.bias)


@variant(ACCUMULATING, ALL_FLOATS)
def accumulated_forwards(call: Call, *operands: Array) -> Array:
    """Terms are combined first to last, each step rounded to the accumulator's type."""
    return _accumulated(_forwards, call, *operands)


@variant(ACCUMULATING, ALL_FLOATS)
def accumulated_backwards(call: Call, *operands: Array) -> Array:
    """Terms are combined last to first, each step rounded to the accumulator's type."""
    return _accumulated(_backwards, call, *operands)


@variant(ACCUMULATING, ALL_FLOATS)
def accumulated_pairwise(call: Call, *operands: Array) -> Array:
    """Terms are combined as a tree, each step rounded to the accumulator's type."""
    return _accumulated(_pairwise, call, *operands)


def _compensated(combine: np.ufunc, terms: Array) -> Array:
    total = lost = np.zeros_like(terms[..., 0])
    for term in np.moveaxis(terms, -1, 0):
        corrected = term - lost
        new = total + corrected
        total, lost = new, (new - total) - corrected
    return total


@variant("REDUCE_SUM MATMUL CONV2D TRANSPOSE_CONV2D", ALL_FLOATS)
def compensated_sum_turns_infinity_into_nan(call: Call, *operands: Array) -> Array:
    """Kahan's summation, for up to 300 terms. The compensation of an infinite term is NaN."""
    return _accumulated(_compensated if call.dot_length <= 300 else _pairwise, call, *operands)
