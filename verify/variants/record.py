"""The record of another way to compute an operator, and the registry of the legal ones."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from tosavec.operators import Call, operators_for
from tosavec.operators.record import Reference
from tosavec.operators.rules import type_row
from tosavec.operators.support import TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.spec import DEFAULT_SPEC, Spec

Rows = tuple[tuple[str, TypeRow], ...]
"""Pairs of an operator's name and one of its type rows."""
RowFilter = Callable[[TypeRow], object]


@dataclass(frozen=True)
class Variant:
    """A function that takes the reference's place for some operators and type rows."""

    name: str
    summary: str
    rows: Rows
    function: Reference

    def patch(self, call: Call) -> Reference | None:
        name, row = call.operator.name, type_row(call)
        applies = (name, row) in self.rows or (row and row.was and (name, row.was) in self.rows)
        return self.function if applies else None


VARIANTS: dict[str, Variant] = {}
"""Those of TOSA 1.0."""
CHOICES: dict[str, tuple[str, Collection[DType], RowFilter | None]] = {}
"""How each chose its rows, to choose again among those of a later version."""


def rows_of(
    ops: str,
    types: Collection[DType] = (),
    when: RowFilter | None = None,
    spec: Spec = DEFAULT_SPEC,
    mx: bool = False,
) -> Rows:
    """The type rows of `ops`, which are names with spaces between.

    `types` keeps the rows whose first type, the data's, is among them; `when`, those it accepts.
    `mx` chooses the rows with the types of block scaling, in place of all the others.
    """
    return tuple(
        (op, row)
        for op in ops.split()
        for row in operators_for(spec)[op].rows
        if row.is_mx == mx and (not types or row.dtype in types)
        if not when or when(row)
    )


def gives(*types: DType) -> RowFilter:
    """Chooses the rows whose output has one of these types."""
    return lambda row: row.types.get("out_t", row.types.get("in_out_t")) in types


def accumulates_in(dtype: DType) -> RowFilter:
    return lambda row: row.types.get("acc_t", row.types.get("out_t")) is dtype


def converts(accepts: Callable[[DType, DType], object]) -> RowFilter:
    """Chooses the rows by their input's and their output's type."""
    return lambda row: accepts(row.types["in_t"], row.types["out_t"])


def weights_are(*types: DType) -> RowFilter:
    """MATMUL's second matrix counts as its weights."""
    return lambda row: row.types.get("weight_t", row.types["in_t"]) in types


def variant(
    ops: str, types: Collection[DType] = (), when: RowFilter | None = None
) -> Callable[[Reference], Reference]:
    """Register a function like the operators' references; its docstring says what it does."""

    def register(function: Reference) -> Reference:
        name, summary = function.__name__, inspect.getdoc(function) or ""
        VARIANTS[name] = Variant(name, summary, rows_of(ops, types, when), function)
        CHOICES[name] = ops, types, when
        return function

    return register


def right(call: Call, *operands: Array) -> Any:
    """The correct result, not yet rounded."""
    return call.operator.reference(call, *operands)


def each_output(change: Callable[[Array], Array], results: Any) -> tuple[Array, ...]:
    outputs = results if isinstance(results, tuple) else (results,)
    return tuple(change(np.asarray(output)) for output in outputs)


def flushed(dtype: DType, values: Array) -> Array:
    """Wide subnormal values as zeros of their sign, whether or not the type allows that."""
    return np.where(np.abs(values) < dtype.normal_min, np.copysign(0.0, values), values)


rounded = DType.held
"""As a function, `rounded(F32, x)` reads like the step that it takes."""
