"""Every operator reading the result of every other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product

from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.growth import Growth, place_for, rows_reading
from tosavec.generator.graphs.names import any_of, operators_of, plain_operators
from tosavec.generator.graphs.needs import the_only, types_in
from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Operator, operators_for
from tosavec.operators.support import Support, TypeRow
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.ops_info.graphs import Arguments, Pairs
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import Spec

_SHAPES: dict[int, list[Shape]] = {
    3: [(3, 5, 7), (3, 4, 8), (4, 4, 4), (2, 8, 2), (3, 2, 6)],
    4: [(2, 5, 6, 3), (2, 4, 4, 4), (3, 2, 4, 8)],
    5: [(1, 3, 4, 5, 3), (2, 3, 3, 3, 3)],
    6: [(2, 3, 2, 3, 3, 2)],
}
"""By rank. Some have equal dimensions, and some suit an FFT."""
_ATTEMPTS = 400
_PICKY_ATTEMPTS = 60
"""Until then, a pair whose trial results are dull is drawn again."""


def pair_cases(pairs: Pairs, seed: int, selection: Selection, spec: Spec) -> Iterator[GraphCase]:
    """An operator with itself is a common pair."""
    names = plain_operators(pairs.operators, spec) or list(operators_of(spec))
    common, usual_tier = (
        plain_operators(pairs.common, spec) or names,
        choose(pairs.tier, TIERS, "tier"),
    )
    is_skipped = any_of(pairs.skip)
    for ops in product(names, repeat=2):
        tier = usual_tier if ops[0] == ops[1] or set(ops).issubset(common) else TIERS[-1]
        if not (selection.includes_tier(tier) and selection.includes_operators(ops)):
            continue
        stem, types = "_".join(["graph_pair", *ops]).lower(), _types_between(*_records(ops, spec))
        kept = [dtype for dtype in types if not is_skipped(f"{stem}_{dtype.short}")]
        plainest = [dtype for dtype in kept if types[dtype] == min(map(types.__getitem__, kept))]
        for dtype in kept:
            own = tier if dtype is plainest[seed_of(stem) % len(plainest)] else TIERS[-1]
            make = partial(_pair, pairs.arguments, ops, dtype, spec)
            foresee = partial(_support_of_pair, pairs.arguments, ops, dtype, spec)
            name, possible = f"{stem}_{dtype.short}", partial(_types_of_pair, ops, dtype, spec)
            yield GraphCase(name, "pair", own, seed, ops, make, foresee, possible)


def _records(ops: Sequence[str], spec: Spec) -> list[Operator]:
    return [operators_for(spec)[name] for name in ops]


def _types_between(producer: Operator, reader: Operator) -> dict[DType, int]:
    """The types that the edge can have, each with the fewest extensions that it then takes."""
    dims = producer.outputs[0].dims
    if dims and len(dims.split(",")) not in legal_ranks(reader):
        return {}
    types: dict[DType, int] = {}
    for dtype, own in _needs_by_output(producer).items():
        for theirs in _needs_by_input(reader, dtype):
            for both in (support & theirs for support in own):
                if both.profiles:
                    types[dtype] = min(types.get(dtype, 99), len(both.extensions))
    return types


@cache
def _needs_by_output(operator: Operator) -> dict[DType, set[Support]]:
    needs = defaultdict(set)
    for row in operator.rows:
        needs[_output_type(operator, row)].add(row.support)
    return needs


@cache
def _needs_by_input(operator: Operator, dtype: DType) -> set[Support]:
    return {row.support for row in rows_reading(operator, dtype)}


def _output_type(operator: Operator, row: TypeRow) -> DType:
    return row.types[operator.outputs[0].type]


def _rows_of_pair(
    producer: Operator, reader: Operator, dtype: DType
) -> list[tuple[TypeRow, TypeRow]]:
    """Those with the fewest extensions."""
    rows = [
        (first, second)
        for first in producer.rows
        if _output_type(producer, first) is dtype
        for second in rows_reading(reader, dtype)
        if (first.support & second.support).profiles
    ]
    fewest = _types_between(producer, reader)[dtype]
    return [pair for pair in rows if len((pair[0].support & pair[1].support).extensions) == fewest]


def _support_of_pair(
    arguments: Arguments, ops: Sequence[str], dtype: DType, spec: Spec
) -> Support | None:
    producer, reader = _records(ops, spec)
    rows = _rows_of_pair(producer, reader, dtype)
    return the_only((first.support & second.support for first, second in rows), arguments)


def _types_of_pair(ops: Sequence[str], dtype: DType, spec: Spec) -> set[DType]:
    producer, reader = _records(ops, spec)
    types = set[DType]()
    for first, second in _rows_of_pair(producer, reader, dtype):
        types |= types_in(producer, first) | types_in(reader, second)
    return types


def _pair(arguments: Arguments, ops: Sequence[str], dtype: DType, spec: Spec) -> Sketch:
    producer, reader = _records(ops, spec)
    draw = Draw(seed_of(*ops, dtype))
    rows = _rows_of_pair(producer, reader, dtype)
    ranks = [rank for rank in _SHAPES if rank in legal_ranks(producer)]
    wanted = [rank for rank in ranks if rank in legal_ranks(reader)][:2] or ranks
    for attempt in range(_ATTEMPTS):
        growth = Growth(draw, arguments, Sketch(spec=spec))
        first_row, second_row = draw.one_of(rows)
        rank: int = draw.one_of(ranks if attempt % 4 == 3 else wanted)
        shape = draw.one_of(_SHAPES[rank])
        if not (first := growth.call_of(producer, first_row, shape)):
            continue
        edge = growth.add(first, {})[0]
        second = growth.call_of(reader, second_row, edge.shape)
        place = place_for(second, edge, draw) if second else None
        if not second or place is None or edge.name not in growth.values:
            continue
        is_picky = attempt < _PICKY_ATTEMPTS
        if is_picky and not growth.is_lively(second, {place: edge}):
            continue
        growth.add(second, {place: edge})
        if not is_picky or growth.is_sharp():
            return growth.sketch
    raise BadInput("no arguments let the second operator read the first one's result")
