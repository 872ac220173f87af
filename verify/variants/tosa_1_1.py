"""The legal variants of TOSA 1.1: those of 1.0 in its type rows too, and what only it allows."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from tosavec.operators import Call, operators_for
from tosavec.operators.maths.accuracy import with_ordered_zeros
from tosavec.operators.record import Reference
from tosavec.operators.support import BF16, F32
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import ALL_FLOATS, COMPARISONS, CONTRACTIONS, FP8S
from tosavec.verify.variants.record import (
    CHOICES,
    VARIANTS,
    RowFilter,
    Rows,
    Variant,
    accumulates_in,
    right,
    rounded,
    rows_of,
)


def with_relatives(ops: str) -> str:
    """With the new operators that are like one of them, or like one of those."""
    names = ops.split()
    for name, operator in operators_for(DRAFT_SPEC).items():
        if operator.like in names and name not in names:
            names.append(name)
    return " ".join(names)


def _rows(ops: str, types: Collection[DType] = (), when: RowFilter | None = None) -> Rows:
    return rows_of(with_relatives(ops), types, when, DRAFT_SPEC)


VARIANTS_1_1 = {name: replace(old, rows=_rows(*CHOICES[name])) for name, old in VARIANTS.items()}


def _variant(
    ops: str, types: Collection[DType], when: RowFilter | None = None
) -> Callable[[Reference], Reference]:
    def register(function: Reference) -> Reference:
        name, summary = function.__name__, inspect.getdoc(function) or ""
        VARIANTS_1_1[name] = Variant(name, summary, _rows(ops, types, when), function)
        return function

    return register


@_variant("ADD SUB MUL", [BF16])
def bf16_arithmetic_truncates(call: Call, *operands: Array) -> Array:
    """The result keeps the upper half of an fp32 one."""
    return BF16.round(rounded(F32, right(call, *operands)), np.trunc)


@_variant(f"{COMPARISONS} ARGMAX", ALL_FLOATS)
def minus_zero_is_less(call: Call, *operands: Array) -> Array:
    """Values are compared by their bits, in which -0 lies below +0."""
    return right(call, *map(with_ordered_zeros, operands))


def _bf16_parts(values: Array) -> list[Array]:
    """Three, the largest first."""
    parts = []
    for _ in range(3):
        parts.append(BF16.round(values, np.trunc))
        values = values - parts[-1]
    return parts


@_variant(CONTRACTIONS, [F32])
def fp32_products_from_bf16_parts(call: Call, *operands: Array) -> Array:
    """Each factor is split in three, and the six largest of the nine sums are added in fp32."""
    dot = Dot.of(call, *operands)
    xs, weights, total = _bf16_parts(dot.x), _bf16_parts(dot.weight), np.zeros(())
    if np.any(sum(xs) != dot.x) or np.any(sum(weights) != dot.weight):
        return right(call, *operands)  # the parts of a tiny or infinite value do not add up
    for i, j in ((2, 0), (1, 1), (0, 2), (1, 0), (0, 1), (0, 0)):
        total = rounded(F32, total + rounded(F32, dot.result(x=xs[i], weight=weights[j], bias=0)))
    return total + dot.bias


@_variant(CONTRACTIONS, FP8S, accumulates_in(F32))
def fp8_sums_keep_14_bits(call: Call, *operands: Array) -> Array:
    """Each run of 32 products is summed with 13 bits of fraction, and those sums in fp32."""
    dot, sums = Dot.of(call, *operands), []
    for products in dot.products():
        runs = np.pad(products, [(0, 0), (0, -products.shape[1] % 32)]).astype(np.float64)
        runs = runs.reshape(len(runs), -1, 32)
        totals = np.zeros(runs.shape[:2])
        for terms in np.moveaxis(runs, -1, 0):
            fraction, exponent = np.frexp(totals + terms)
            totals = np.ldexp(np.rint(fraction * 2**14), exponent - 14)
        sums.append(totals.astype(np.float32).sum(axis=1))
    return np.concatenate(sums).astype(np.float64).reshape(call.output.shape) + dot.bias
