"""The table of TOSA 1.1's records. It starts as a copy of 1.0's."""

from dataclasses import replace
from typing import Any

from tosavec.operators import OPERATORS
from tosavec.operators.record import Operator
from tosavec.operators.support import IN_1_1, TypeRow, TypeTable
from tosavec.schemas.spec import TOSA_1_1

RECORDS = {name: replace(operator, version=TOSA_1_1) for name, operator in OPERATORS.items()}


def new_rows(variables: tuple[str, ...], types: TypeTable) -> tuple[TypeRow, ...]:
    return tuple(TypeRow.of(variables, key, support & IN_1_1) for key, support in types.items())


def amend(names: str, types: TypeTable | None = None, **facts: Any) -> None:
    """Give each operator other facts, and those of these type rows that it lacks."""
    for name in names.split():
        operator = replace(RECORDS[name], **facts)
        known = [row.types for row in operator.rows]
        added = (row for row in new_rows(operator.variables, types or {}) if row.types not in known)
        RECORDS[name] = replace(operator, rows=(*operator.rows, *added))


def add(name: str, like: str, types: TypeTable, **facts: Any) -> None:
    """A new operator, with the facts of an older one but for these."""
    operator = replace(RECORDS[like], name=name, like=like, **facts)
    RECORDS[name] = replace(operator, rows=new_rows(operator.variables, types))


def types_of(operator: Operator) -> TypeTable:
    return {tuple(row.types.values()): row.support for row in operator.rows}
