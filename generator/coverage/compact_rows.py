"""Thousands of type rows in a few lines: each line stands for every combination of its types."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from itertools import permutations, product

from tosavec.operators.pairs import joined_types
from tosavec.operators.support import (
    BLOCK_SCALED,
    BOTH,
    EXT_INT64,
    FLOATS,
    FP8S,
    I64,
    MX_PARTS,
    Support,
    TypeRow,
)
from tosavec.schemas.formats.dtypes import DType

Product = tuple[frozenset[str], ...]
"""The types that each type variable may have."""
SAME = "="
"""Stands for the type before it."""

NEEDS = {I64: EXT_INT64, **FLOATS, **FP8S, **MX_PARTS, **BLOCK_SCALED}
"""What any row of TOSA 1.1 with that type needs."""
SETS = {"FP8": frozenset(FP8S), "MX": frozenset(BLOCK_SCALED)}


def compact(rows: Iterable[TypeRow]) -> dict[tuple[str, ...], list[Product]]:
    """The rows, by the profile and the extensions that they need beyond their types'."""
    by_needs = defaultdict[tuple[str, ...], list[tuple[str, ...]]](list)
    for row in rows:
        types = tuple(joined_types(row).values())
        by_needs[_further_needs(row.support, types)].append(types)
    return {needs: _fewest(alike) for needs, alike in by_needs.items()}


def _further_needs(support: Support, types: Iterable[DType]) -> tuple[str, ...]:
    implied = reduce(Support.__and__, (NEEDS.get(dtype, BOTH) for dtype in types), BOTH)
    profiles = () if support.profiles == implied.profiles else support.profiles
    return (*profiles, *(name for name in support.extensions if name not in implied.extensions))


def _fewest(rows: list[tuple[str, ...]]) -> list[Product]:
    """The shortest of the ways to spell the rows and to order the merging."""
    spellings = [rows]
    if all(len(row) > 1 and row[0] == row[1] for row in rows):
        spellings.append([(row[0], SAME, *row[2:]) for row in rows])
    ways = []
    for spelled, order in product(spellings, permutations(range(len(rows[0])))):
        singles = [tuple(frozenset([name]) for name in row) for row in spelled]
        ways.append(reduce(_merged, order, singles))
    return min(ways, key=len)


def _merged(products: list[Product], at: int) -> list[Product]:
    """Those that differ only at that position become one."""
    merged = defaultdict[tuple[Product, Product], frozenset[str]](frozenset)
    for one in products:
        merged[one[:at], one[at + 1 :]] |= one[at]
    return [(*before, types, *after) for (before, after), types in merged.items()]


def names_of(types: Iterable[str]) -> list[str]:
    """In the order of the formats, with each whole set of SETS under its name."""
    given = set(types)
    short: dict[str, str] = {
        dtype: name for name, members in SETS.items() if members <= given for dtype in members
    }
    names = (short.get(name, str(name)) for name in (*DType, SAME) if name in given)
    return list(dict.fromkeys(names))
