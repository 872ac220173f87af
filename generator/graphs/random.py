"""Random graphs, with fan-out, shared constants and several outputs."""

from collections.abc import Iterator, Sequence
from functools import partial

from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.growth import Growth, free_positions, place_for, rows_reading
from tosavec.generator.graphs.names import any_of, plain_operators
from tosavec.generator.graphs.needs import the_only
from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Call, Operator, operators_for
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Tensor
from tosavec.schemas.ops_info import file_name
from tosavec.schemas.ops_info.graphs import RandomGraphs
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.spec import Spec

_SIZES = range(2, 201)
_ATTEMPTS_EACH = 30
_FRESH_STARTS = 40


def random_cases(word: str, entry: RandomGraphs, seed: int, spec: Spec) -> Iterator[GraphCase]:
    fewest, most = entry.sizes
    if not (fewest <= most and fewest in _SIZES and most in _SIZES):
        raise BadInput(f"sizes is a range within {_SIZES[0]} to {_SIZES[-1]}")
    repeated = (name for name, times in entry.operators.items() for _ in range(times))
    pool, operators = plain_operators(repeated, spec), operators_for(spec)
    types = [DType.parse(name) for name in entry.types]
    starts = {dtype: [n for n in pool if rows_reading(operators[n], dtype)] for dtype in types}
    if not types or not all(starts.values()):
        raise BadInput("each type needs an operator that reads it")
    tier, is_skipped = choose(entry.tier, TIERS, "tier"), any_of(entry.skip)
    for index in range(entry.count):
        dtype, draw = types[index % len(types)], Draw(seed_of(word, index))
        size, first = draw.number(fewest, most), draw.one_of(starts[dtype])
        name = f"graph_random_{size}_{dtype.short}_{file_name(word, 'name')}{index}"
        make = partial(_random_graph, name, entry, pool, first, dtype, size, spec)
        if not is_skipped(name):
            supports = [row.support for row in _first_rows(operators[first], dtype)]
            foresee = partial(the_only, supports, entry.arguments)
            yield GraphCase(name, "random", tier, seed, (first,), make, foresee)


def _random_graph(
    name: str,
    entry: RandomGraphs,
    pool: Sequence[str],
    first: str,
    dtype: DType,
    size: int,
    spec: Spec,
) -> Sketch:
    draw, starts = Draw(seed_of(name)), [Tensor("", dtype, shape) for shape in entry.shapes]
    for _ in range(_FRESH_STARTS):
        growth = Growth(draw, entry.arguments, Sketch(spec=spec))
        if _grown(growth, pool, first, starts, size) and growth.is_sharp():
            return growth.sketch
    raise BadInput(
        "no sharp graph of that size; give smaller sizes, other shapes, or more operators or types"
    )


def _grown(
    growth: Growth, pool: Sequence[str], first: str, starts: Sequence[Tensor], size: int
) -> bool:
    sketch, draw, count = growth.sketch, growth.draw, 0
    for _ in range(_ATTEMPTS_EACH * size):
        operator = operators_for(sketch.spec)[draw.one_of(pool) if count else first]
        source = _source(sketch, draw) if count else draw.one_of(starts)
        count += _grow(growth, operator, source)
        if count == size:
            choose_outputs(sketch, draw)
            return True
    return False


def choose_outputs(sketch: Sketch, draw: Draw) -> None:
    """The results that nothing reads, and a few of the others."""
    also = [tensor for tensor in sketch.results if draw.number(0, 7) == 0]
    sketch.outputs = [t for t in sketch.results if t in sketch.unread() or t in also]


def _source(sketch: Sketch, draw: Draw) -> Tensor:
    """Mostly the latest result, so that chains grow deep."""
    return sketch.results[-1] if draw.number(0, 3) else draw.one_of(sketch.results)


def _first_rows(operator: Operator, dtype: DType) -> list[TypeRow]:
    rows = rows_reading(operator, dtype)
    fewest = min(len(row.support.extensions) for row in rows)
    return [row for row in rows if len(row.support.extensions) == fewest]


def _grow(growth: Growth, operator: Operator, source: Tensor) -> bool:
    """Try to add the operator. A source with no name is the graph's first input."""
    draw, have = growth.draw, set(growth.sketch.support.extensions)
    # Only the first operator may bring an extension, so that many devices can run the graph.
    if source.name:
        rows = rows_reading(operator, source.dtype)
        rows = [row for row in rows if have.issuperset(row.support.extensions)]
    else:
        rows = _first_rows(operator, source.dtype)
    call = growth.call_of(operator, draw.one_of(rows), source.shape) if rows else None
    place = place_for(call, source, draw) if call else None
    if not call or place is None:
        return False
    given = {place: source} | shared_operands(growth, call, place) if source.name else {}
    if source.name and not growth.is_lively(call, given):
        return False
    before = len(growth.values)
    growth.add(call, given)
    return len(growth.values) > before


def shared_operands(growth: Growth, call: Call, taken: int) -> dict[int, Tensor]:
    """Half of the other operands are tensors that the graph already has, where one fits."""
    shared = {}
    for position in set(free_positions(call)) - {taken}:
        like = call.inputs[position]
        tensors = growth.sketch.builder.tensors.values()
        alike = [t for t in tensors if (t.dtype, t.shape) == (like.dtype, like.shape)]
        if alike and growth.draw.number(0, 1):
            shared[position] = growth.draw.one_of(alike)
    return shared
