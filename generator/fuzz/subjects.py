"""What a selection leaves to be tested at random, and the attempts at a case of one subject."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from msgspec import structs

from tosavec.generator.building.blocks import in_blocks, needs_stand_in, stand_in_row
from tosavec.generator.building.draft import Composite
from tosavec.generator.case import Case
from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.cases.origin import Origin, rows_of
from tosavec.generator.cases.positive import case_of
from tosavec.generator.draw import Draw
from tosavec.generator.fuzz.block_graphs import BlockGraphs, block_case, keeps_scales
from tosavec.generator.fuzz.calls import random_call
from tosavec.generator.fuzz.choices import Choices
from tosavec.generator.fuzz.data import with_data_choices
from tosavec.generator.fuzz.device import domains_within
from tosavec.generator.fuzz.domains import Domain
from tosavec.generator.fuzz.windows import PRODUCTS_PER_ELEMENT
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.growth import rows_reading
from tosavec.generator.graphs.random import random_cases
from tosavec.generator.limits.fit import has_types
from tosavec.generator.limits.graphs import adapted_case
from tosavec.generator.profiles.files import read_profiles
from tosavec.operators import Call, Operator, operators_for
from tosavec.operators.pairs import joined, unpaired
from tosavec.operators.record import OperatorKind, Role
from tosavec.operators.support import MX_ELEMENTS, TypeRow
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.ops_info.findings import Findings
from tosavec.schemas.ops_info.graphs import RandomGraphs
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.selection import Facts, Selection
from tosavec.verify.tolerances import builtin_tolerance

_ROOMS = Domain.of({400: 30, 3000: 35, 12_000: 20, 80_000: 11, 300_000: 3.4, 2_200_000: 0.6})
"""Elements in a tensor. Most tests are small, so that there can be many."""
_GRAPH_SIZES = ((2, 4), (2, 4), (3, 8), (3, 8), (6, 20))
_ATTEMPTS_EACH = 20


@cache
def operators_in(selection: Selection) -> list[tuple[Operator, list[TypeRow]]]:
    """Each with its selected rows. Those with many arguments or rows are listed several times."""
    found = []
    for operator in operators_for(selection.spec).values() if selection.kind != "graph" else ():
        rows = rows_of(operator) if operator.family else ()
        if rows := tuple(row for row in rows if _is_selected(operator, row, selection)):
            arguments = max(1, len(operator.inputs) + len(operator.attributes))
            times = min(4, math.ceil(arguments / 2) + len(rows) // 12)
            found += [(operator, list(rows))] * times
    return found


def _is_selected(operator: Operator, row: TypeRow, selection: Selection) -> bool:
    args = [arg for arg in operator.inputs if arg.role is Role.DATA] + list(operator.outputs)
    named = (arg.type if isinstance(arg.type, DType) else row.types.get(arg.type) for arg in args)
    dtypes = tuple(map(str, filter(None, named))) or (str(row.dtype),)
    device, needs = selection.limits, row.support
    if device and not has_types(device, operator, row):
        return False
    facts = Facts("", operator.name, dtypes, needs.profiles, needs.extensions, False, DEFAULT_TIER)
    return replace(selection, k=()).matches(facts)


def operator_cases(
    operator: Operator, row: TypeRow, selection: Selection, draw: Draw
) -> Iterator[Case]:
    spec, device = selection.spec, selection.limits
    is_plain = not needs_stand_in(operator, row)
    model = (operator, row) if is_plain else (unpaired(operator), stand_in_row(row))
    domains, room = domains_within(device, *model, spec), _ROOMS.sample(draw)
    if device and device.max_bytes:
        room = min(room, max(1, device.max_bytes // (2 * row.dtype.storage.itemsize)))
    tolerance = builtin_tolerance(operator)
    origin = Origin(
        operator, operator.group, DEFAULT_TIER, tolerance, draw.seed, spec, device=device
    )
    for _ in range(_ATTEMPTS_EACH):
        choices = Choices(operator, row, spec, domains, draw, room)
        with suppress(BadInput):
            built = random_call(choices) if is_plain else _random_call_in_blocks(choices)
            if (size := _cost(built)) <= max(5 * room, 40_000):
                draft = with_data_choices(choices, built, size, selection.allows_dynamic)
                yield case_of(origin, draft, built)


def _random_call_in_blocks(choices: Choices) -> Call | Composite:
    operator, row = choices.operator, choices.row
    if operator.kind is OperatorKind.SHAPE:
        return random_call(choices)
    room = max(4, choices.room // BLOCK_SIZE) if row.is_block_scaled else choices.room
    plain = replace(choices, operator=unpaired(operator), row=stand_in_row(row), room=room)
    call = random_call(plain)
    assert isinstance(call, Call)
    choices.drafted = replace(plain.drafted, operator=operator, row=row)
    return in_blocks(call, operator, row)


def _cost(built: Call | Composite) -> int:
    """In elements."""
    if isinstance(built, Composite):
        return sum(tensor.size for tensor in built.graph.main.tensors.values())
    elements = sum(abs(tensor.size) for tensor in built.inputs + built.outputs)
    built = joined(built)
    terms = built.dot_length or math.prod(built.kernel)
    if built.operator.dot and built.operator.dot.has_sines:
        terms = sum(built.output.shape[1:])  # one axis after the other
    return elements + abs(built.output.size) * terms // PRODUCTS_PER_ELEMENT


@cache
def graphs_in(selection: Selection) -> list[RandomGraphs | BlockGraphs]:
    """The built-in kinds of random graph, one for each first type, of the selected operators."""
    is_wanted = selection.kind == "graph" or (not selection.kind and len(selection.op) != 1)
    profiles = read_profiles(None, selection.spec, Findings()).graphs if is_wanted else []
    any_type = replace(selection, kind=None, dtype=())
    plain = [op for op, _ in operators_in(any_type) if op.kind is OperatorKind.PLAIN]
    found: list[RandomGraphs | BlockGraphs] = []
    for entry in (entry for profile in profiles for entry in profile.content.random.values()):
        is_float = DType.parse(entry.types[0]).is_float
        if is_float:
            found += _block_graphs(selection, entry)
        for dtype in map(DType.parse, selection.dtype or entry.types):
            if dtype.is_float == is_float and not dtype.is_mx:
                readers = [op for op in plain if not op.is_paired and _reads(op, dtype, any_type)]
                pool = readers + [op for op in plain if op.name.lower() in entry.operators]
                weights = {op.name: entry.operators.get(op.name.lower(), 1) for op in pool}
                if readers:
                    found.append(structs.replace(entry, types=(dtype,), operators=weights))
    return found


def _block_graphs(selection: Selection, floats: RandomGraphs) -> list[BlockGraphs]:
    """Of block-scaled tensors, and fewer of paired operators. Plain steps are as in `floats`."""
    rows = dict(operators_in(replace(selection, kind=None, dtype=())))
    rows = {op: own for op, own in rows.items() if op.kind is OperatorKind.PLAIN}
    weights = {name.upper(): times for name, times in floats.operators.items()}
    plain = {op: [row for row in rows[op] if not row.is_mx] for op in rows if op.name in weights}
    found = []
    for is_paired, times in ((False, 5), (True, 1)):
        blocks = {
            op: [row for row in own if row.is_block_scaled and keeps_scales(row)]
            for op, own in rows.items()
            if op.is_paired == is_paired
        }
        blocks = {op: own for op, own in blocks.items() if own}
        used = {dtype for own in blocks.values() for row in own for dtype in row.types.values()}
        types = [dtype if is_paired else dtype.in_blocks for dtype in MX_ELEMENTS]
        is_any = not selection.dtype or (is_paired and DType.FP8UE8M0 in selection.dtype)
        types = [t for t in types if t in used and (is_any or t in selection.dtype)]
        if types:
            found += [BlockGraphs(tuple(types), blocks, plain, weights)] * times
    return found


def _reads(operator: Operator, dtype: DType, selection: Selection) -> bool:
    return any(_is_selected(operator, row, selection) for row in rows_reading(operator, dtype))


def graph_cases(
    kind: RandomGraphs | BlockGraphs, selection: Selection, draw: Draw
) -> Iterator[GraphCase]:
    with suppress(BadInput):
        if isinstance(kind, BlockGraphs):
            case = block_case(kind, draw.number(*draw.one_of(_GRAPH_SIZES)), draw, selection.spec)
        else:
            case = _plain_graph_case(kind, selection, draw)
        case = replace(case, name=case.name + version_suffix(selection.spec), tier=DEFAULT_TIER)
        if fitting := adapted_case(case, replace(selection, k=())) if selection.limits else case:
            yield replace(fitting, recipes=case.recipes)


def _plain_graph_case(entry: RandomGraphs, selection: Selection, draw: Draw) -> GraphCase:
    word = f"{draw.number(0, 1 << 48)}n"
    entry = structs.replace(entry, count=1, sizes=draw.one_of(_GRAPH_SIZES), skip=())
    (case,) = random_cases(word, entry, draw.seed, selection.spec)
    return replace(case, name=case.name.removesuffix(f"_{word}0"))
