"""What a graph test needs of an implementation, where that is plain before its graph is made."""

import re
from collections.abc import Iterable
from functools import cache

from tosavec.generator.graphs.calls import default_row
from tosavec.operators import OPERATORS, Operator
from tosavec.operators.support import BOTH, Support, TypeRow
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import RoundingMode

_TYPES = {dtype.value: dtype for dtype in DType}
_EXTENDED_ROUNDINGS = set(RoundingMode) - {RoundingMode.SINGLE_ROUND}


def the_only(supports: Iterable[Support], arguments: object) -> Support | None:
    """If all agree on one profile and its extensions, and no argument can ask for another."""
    distinct, words = set(supports), _words(arguments)
    if len(distinct) != 1 or any(mode.lower() in words for mode in _EXTENDED_ROUNDINGS):
        return None
    (support,) = distinct
    return support if len(support.profiles) == 1 else None


def support_of_pattern(operators: Iterable[str], dtype: DType, text: object) -> Support | None:
    """Known if its operators come to the same, whichever of the pattern's types they take."""
    return the_only(_supports(frozenset(operators), _given_types(dtype, text) | {DType.BOOL}), text)


def types_of_pattern(operators: Iterable[str], dtype: DType, text: object) -> frozenset[DType]:
    """All that its operators can make of the types that it names."""
    return _reached_types(frozenset(operators), _given_types(dtype, text))


def types_in(operator: Operator, row: TypeRow) -> set[DType]:
    """The row's, and those that the operator has in every row, such as that of its indices."""
    args = (arg for arg in operator.inputs + operator.outputs if not arg.constant)
    return {*row.types.values(), *(arg.type for arg in args if isinstance(arg.type, DType))}


def _given_types(dtype: DType, text: object) -> frozenset[DType]:
    return frozenset({dtype, *(_TYPES[word] for word in _words(text) & _TYPES.keys())})


@cache
def _reached_types(names: frozenset[str], types: frozenset[DType]) -> frozenset[DType]:
    reached = set(types)
    for operator in (OPERATORS[name] for name in names):
        reached.update(*(types_in(operator, row) for row in operator.rows if row.dtype in types))
    return types if reached == types else _reached_types(names, frozenset(reached))


def _words(anything: object) -> set[str]:
    return set(re.findall(r"[a-z]\w+", str(anything).lower()))


@cache
def _supports(names: frozenset[str], types: frozenset[DType]) -> set[Support]:
    """All that a graph of these operators may need. Their default rows may bring more types."""
    wholes, reached = {BOTH}, set(types)
    for name in names:
        rows = OPERATORS[name].rows
        possible = [row for row in rows if types.issuperset(row.types.values())]
        for dtype in types.intersection(row.dtype for row in rows):
            possible.append(default_row([row for row in rows if row.dtype is dtype]))
        reached.update(dtype for row in possible for dtype in row.types.values())
        wholes = {whole & row.support for whole in wholes for row in possible}
    return wholes if reached == types else _supports(names, frozenset(reached))
