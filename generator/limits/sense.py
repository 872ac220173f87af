"""Limits that contradict each other, and limits that can have no effect."""

from collections.abc import Iterable, Iterator

from tosavec.generator.building.windows import GEOMETRY
from tosavec.generator.cases.factors import arguments_set_by
from tosavec.generator.cases.origin import rows_of
from tosavec.generator.cases.shapes import dimension_names, legal_ranks
from tosavec.generator.limits.fit import has_types, lacking_types, nearest
from tosavec.generator.limits.measures import is_dimension, measured_names
from tosavec.operators import OPERATORS, Operator, operators_for
from tosavec.operators.support import TypeRow
from tosavec.schemas.device import Allowed, Device, Range, Value
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.selection import Selection, only_in_1_1
from tosavec.schemas.spec import DRAFT_SPEC


def check_consistent(device: Device, place: Place) -> None:
    """Each of these mistakes would leave an operator without a test."""
    records = operators_for(DRAFT_SPEC) if only_in_1_1(device.dtypes) else OPERATORS
    for operator in (records[op] for op in device.ops):
        if operator.family and (why := _why_impossible(device, operator)):
            (place / "ops").fail(f"{operator.name.lower()} {why}")
    for name, allowed in device.arguments.items():
        at = place / "arguments" / name
        if is_dimension(name) and device.max_dim and nearest(allowed, 1) > device.max_dim:
            at.fail(f"every value is above max_dim, which is {device.max_dim}")
        if name in GEOMETRY and isinstance(allowed, tuple):
            _check_lengths(name, allowed, at)


def _why_impossible(device: Device, operator: Operator) -> str:
    if lacking := min((lacking_types(device, operator, r) for r in rows_of(operator)), key=len):
        return f"needs a type that dtypes lacks, such as {min(lacking)}"
    if device.max_rank and legal_ranks(operator)[0] > device.max_rank:
        return f"needs rank {legal_ranks(operator)[0]}, which is above max_rank"
    return ""


def _check_lengths(name: str, allowed: tuple[Value, ...], place: Place) -> None:
    having = [operator for operator in OPERATORS.values() if name in measured_names(operator)]
    lengths = sorted({len(arguments_set_by(operator, name)) for operator in having})
    for index, value in enumerate(allowed):
        if isinstance(value, tuple) and len(value) not in lengths:
            wanted = " or ".join(map(str, lengths))
            (place / index).fail(f"a whole {name} has {wanted} numbers, not {len(value)}")


def unused_limits(device: Device) -> Iterator[str]:
    """The arguments and constants that none of its operators has."""
    operators = [OPERATORS[op] for op in device.ops or OPERATORS]
    arguments = {name for operator in operators for name in measured_names(operator)}
    operands = {arg.name.lower() for operator in operators for arg in operator.inputs}
    yield from (f"arguments.{name}" for name in device.arguments if name not in arguments)
    yield from (f"constants.{name}" for name in device.constants if name not in operands)


def limits_without_blocks(selection: Selection, operators: Iterable[Operator]) -> Iterator[str]:
    """Those that allow no whole number of blocks, where block-scaled tests are selected."""
    if not (device := selection.limits):
        return
    for operator in operators:
        rows = (row for row in operator.rows if _is_selected(selection, row))
        if not any(row.is_block_scaled and has_types(device, operator, row) for row in rows):
            continue
        if device.max_dim and device.max_dim < BLOCK_SIZE:
            yield "max_dim"
        name = dimension_names(operator, 1)[-1]
        is_named = (operator.inputs or operator.outputs)[0].dims
        if is_named and name in device.arguments and not _allows_blocks(device.arguments[name]):
            yield f"arguments.{name}"


def _is_selected(selection: Selection, row: TypeRow) -> bool:
    if selection.dtype and set(selection.dtype).isdisjoint(row.types.values()):
        return False
    return selection.extension is None or set(row.support.extensions) <= set(selection.extension)


def _allows_blocks(allowed: Allowed) -> bool:
    if isinstance(allowed, Range):
        return allowed.max is None or allowed.max - allowed.max % BLOCK_SIZE >= (allowed.min or 1)
    return any(isinstance(size, int) and size % BLOCK_SIZE == 0 for size in allowed)
