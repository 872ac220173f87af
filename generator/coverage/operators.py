"""The text of docs/operators.md, from the operator records."""

from collections.abc import Iterator
from itertools import groupby

from tosavec.generator.coverage.draft import draft_lines, own_rules
from tosavec.operators import OPERATORS, Operator
from tosavec.operators.support import Support
from tosavec.schemas.spec import DEFAULT_SPEC
from tosavec.verify.tolerances import builtin_tolerance

_VERSION = DEFAULT_SPEC.version
_ROWS = sum(len(operator.rows) for operator in OPERATORS.values())
_INTRODUCTION = f"""\
# Operators

This page is generated from the operator records by `make generated`. TOSA {_VERSION} has
{len(OPERATORS)} operators and {_ROWS} type rows. The smoke tier tests every row but CUSTOM's.
The standard tier tests every ERROR_IF below, and wrong operand counts, types and ranks too.
`tosavec audit` checks both, and [`tosavec coverage`](coverage.md) counts what else is tested.
[The last section](#the-tosa-11-draft) has what the 1.1 draft adds and changes.

- CUSTOM has no defined result. It is read and written, and grading it is an `error`.
- CONST_SHAPE is tested through the operators that take a shape.
- A variable is written as a tensor with a `variable_name`, which IDENTITY writes and reads; the
  three VARIABLE opcodes are read too. A test is one invocation, so state that is kept between
  invocations is not tested.
- EXT-DYNAMIC, EXT-DOUBLEROUND and EXT-INEXACTROUND bring no rows. Their tests have run-time zero
  points, shifts, scales, tables and pad values, or RESCALE's other rounding modes. A shape is
  always a constant, because a graph's inputs cannot be shapes.
"""


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION.rstrip()
    for group, operators in groupby(OPERATORS.values(), lambda operator: operator.group):
        yield f"\n## {group}\n"
        yield "| Operator | Types | Floating-point mode | ERROR_IF rules |\n|---|---|---|---|"
        yield from map(_row, operators)
    yield from draft_lines()


def _row(operator: Operator) -> str:
    by_support: dict[Support, list[str]] = {}
    for row in operator.rows:
        by_support.setdefault(row.support, []).append("/".join(row.types.values()) or "any")
    types = [f"{_name(support)}: {', '.join(rows)}" for support, rows in by_support.items()]
    if len(operator.variables) > 1:
        types.insert(0, f"*{'/'.join(operator.variables)}*")
    has_floats = any(dtype.is_float for row in operator.rows for dtype in row.types.values())
    mode = builtin_tolerance(operator).mode if has_floats else ""
    rules = ", ".join(own_rules(operator))
    return f"| {operator.name} | {'<br>'.join(types)} | {mode} | {rules} |"


def _name(support: Support) -> str:
    text = " and ".join(support.extensions) or " or ".join(support.profiles)
    return text.replace("tosa-", "")
