"""The tests that limits add: at each limit, and on both sides of each lane and tile boundary."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tosavec.generator.case import Case
from tosavec.generator.cases.factors import argument_names, sharpest_recipes
from tosavec.generator.cases.origin import Candidate, Origin, rows_of
from tosavec.generator.cases.positive import positive_cases
from tosavec.generator.cases.shapes import dimension_names, legal_ranks
from tosavec.generator.data.dot_product import is_float_dot_product
from tosavec.generator.families.binary import BROADCASTS
from tosavec.generator.limits.fit import allowed_for, has_types
from tosavec.generator.limits.measures import arguments_of, is_dimension, measured_names
from tosavec.generator.profiles.arguments import argument
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import TypeRow
from tosavec.schemas.device import Allowed, Device, Range
from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.selection import Selection

Options = dict[str, Any]
OptionSets = Iterable[tuple[str, Options]]
"""Each with its tier."""
Sizes = Sequence[tuple[str, int]]
"""Values of arguments and dimensions, by name."""

_SMALL = 16
"""Larger limits are tried one at a time, with tiny other dimensions."""
_MOST_CROSSED = 1 << 23
"""The elements of a tensor where boundaries are crossed with each other."""
_LONGEST = {DEFAULT_TIER: 1 << 17, TIERS[-1]: 1 << 22}
_LARGEST = {DEFAULT_TIER: 4 << 20, TIERS[-1]: 64 << 20}
"""Each tier reaches a limit on a dimension, and on bytes, up to these."""
_LEAST = {"kernel": 1, "stride": 1, "dilation": 1, "pad": 0, "m": 1}
_IN_PLACE_OF = {"ic": ("c", -1), "oc": ("w", "c", -1), "c": (-1,), "oh": (-3,), "ow": (-2,)}
"""For an operator without that dimension: others, or an axis of an image that it is given."""


def edge_cases(
    origin: Origin, device: Device, selection: Selection, notes: Place
) -> Iterator[Case]:
    operator = origin.operator
    ranks = [r for r in legal_ranks(operator) if r <= (device.max_rank or r)]
    if operator.kind is not OperatorKind.PLAIN or not selection.includes_tier(DEFAULT_TIER):
        return
    rows = [row for row in rows_of(operator) if ranks and has_types(device, operator, row)]
    rows.sort(key=lambda row: len(row.support.extensions))
    for row in rows:
        rank = min(ranks, key=lambda rank: abs(rank - 4))
        # Pairs of values are many, so types that need an extension get them in the thorough tier.
        is_plain = len(row.support.extensions) == len(rows[0].support.extensions)
        sets = list(_crossed(device, operator, rank, is_plain))
        if device.max_rank == ranks[-1]:
            sets += _of_highest_rank(operator, ranks[-1])
        if device.max_dim:
            sets += _of_many_elements(operator, rank)
        if device.max_bytes and row is rows[0]:
            sets += _filling(device.max_bytes, row.dtype.storage.itemsize, rank)
        make = partial(_candidates, origin, selection, row, rank)
        made = make(sets)
        standard = [one for one in made if one.case.tier == DEFAULT_TIER]
        # Large sizes are not crossed, and max_bytes may have cut one off the tests that are.
        for name, size in _missing(_wanted_sizes(device, operator, rank), standard):
            attempts = (make(_alone(operator, name, size, is_tiny)) for is_tiny in (False, True))
            reaching = next((own for own in attempts if not _missing([(name, size)], own)), [])
            made += reaching
            if not reaching and row is rows[0] and size - 1 == device.boundaries.get(name):
                notes.skip("boundaries that no test can cross", f"{name} of {operator.name}")
        yield from (candidate.case for candidate in made)


def _candidates(
    origin: Origin, selection: Selection, row: TypeRow, rank: int, sets: OptionSets
) -> list[Candidate]:
    # Appendix A's data would make the output grow, and a long sum of others has a wide bound.
    is_float_sum = is_float_dot_product(origin.operator, row.dtype)
    recipes = ["sparse"] if is_float_sum else sharpest_recipes(origin.operator, row.dtype)
    made: list[Candidate] = []
    for tier, options in sets:
        if selection.includes_tier(tier):
            args = GeneratorArgs(**{"target_rank": (rank,), "data": recipes[:1], **options})
            with suppress(BadInput):  # a limit may lie beyond what TOSA allows
                made.extend(positive_cases(replace(origin, tier=tier), args, row))
    return made


def _sides(device: Device, operator: Operator, rank: int) -> dict[str, list[int]]:
    """For each dimension with a boundary: one tile short, full and overrun, and two of them."""
    sides = defaultdict[str, set[int]](set)
    for name, size in device.boundaries.items():
        if own := _dimension_for(operator, name, rank):
            sides[own] |= {max(1, size - 1), size, size + 1, 2 * size, 2 * size + 1}
    return {name: sorted(sizes) for name, sizes in sides.items()}


def _missing(wanted: Sizes, made: Sequence[Candidate]) -> Sizes:
    found = [arguments_of(one.call) for one in made if wanted and one.call]
    return [(name, size) for name, size in wanted if all(one.get(name) != size for one in found)]


def _crossed(device: Device, operator: Operator, rank: int, is_plain: bool) -> OptionSets:
    """The boundaries, with each other and with the small values of the limited arguments."""
    arguments: dict[str, tuple[Any, ...]] = {}
    for name in argument_names(operator):
        values = _telling_values(name, allowed_for(device, name))
        if small := tuple(value for value in values if not _is_large(name, value)):
            arguments[name] = small
    sides = _sides(device, operator, rank)
    while _most_elements(operator, rank, sides) > _MOST_CROSSED:
        del sides[max(sides, key=lambda name: sides[name][-1])]
    for name, sizes in sides.items():
        arguments[name] = tuple(sorted({*sizes, *arguments.get(name, ())}))
    if "m" in argument_names(operator):
        arguments.setdefault("m", (1,))  # so that the output has the channels that are asked for
    if any(len(values) > 1 for values in arguments.values()):
        options: Options = {"arguments": arguments, "tensor_dim_range": (2, 5)}
        yield DEFAULT_TIER, options | {"combine": "each"}
        is_tiled = bool(operator.access and (operator.access.kernel or operator.dot))
        yield DEFAULT_TIER if is_tiled and is_plain else TIERS[-1], options


def _most_elements(operator: Operator, rank: int, sides: Mapping[str, Sequence[int]]) -> int:
    """Of any one tensor, roughly: a dimension without a boundary counts as 4."""
    shapes = [arg.axes for arg in operator.inputs + operator.outputs]
    sizes = {name: own[-1] for name, own in sides.items()}
    return max(
        math.prod(sizes.get(name.lower(), 4) for name in names)
        for names in (*shapes, dimension_names(operator, rank))
    )


def _dimension_for(operator: Operator, name: str, rank: int) -> str | None:
    own = dimension_names(operator, rank)
    for other in (name, *_IN_PLACE_OF.get(name, ())):
        if isinstance(other, int):
            other = f"dim{rank + other}"
        if other in own or (other in argument_names(operator) and not other.startswith("dim")):
            return other
    return None


def _telling_values(name: str, allowed: Allowed | None) -> list[Any]:
    """All of a list; of a range, each end, its neighbour, and the usual few."""
    if not isinstance(allowed, Range):
        return list(allowed or ())
    least = max(0, (argument(name).numbers or (0, 0))[0])
    low = least if allowed.min is None else allowed.min
    high = low + 2 if allowed.max is None else allowed.max
    return sorted({v for v in (low, low + 1, low + 2, high - 1, high) if low <= v <= high})


def _is_large(name: str, value: Any) -> bool:
    return isinstance(value, int) and value > _SMALL and argument(name).form != "value"


def _wanted_sizes(device: Device, operator: Operator, rank: int) -> Sizes:
    """The sides of the boundaries, and the large limits."""
    sides, wanted = _sides(device, operator, rank), []
    others = [name for name in argument_names(operator) if not name.startswith("dim")]
    for name in dict.fromkeys([*dimension_names(operator, rank), *others]):
        allowed = allowed_for(device, name)
        sizes = [value for value in _telling_values(name, allowed) if _is_large(name, value)]
        is_open = allowed is None or (isinstance(allowed, Range) and allowed.max is None)
        if device.max_dim and is_dimension(name) and is_open:
            sizes += [device.max_dim - 1, device.max_dim]  # one of them leaves any vector a tail
        wanted += [(name, size) for size in sorted({*sizes, *sides.get(name, ())})]
    return wanted


def _alone(operator: Operator, name: str, size: int, is_tiny: bool) -> OptionSets:
    """With small other dimensions, or with the least that there can be."""
    arguments = _keeping_the_size(operator) if is_dimension(name) else {}
    if is_tiny:
        arguments = {key: (_LEAST[key],) for key in _LEAST if key in measured_names(operator)}
    options = {"tensor_dim_range": (1, 1 if is_tiny else 3), "combine": "cycle"}
    if tier := next((tier for tier, most in _LONGEST.items() if size <= most), None):
        yield tier, options | {"arguments": arguments | {name: (size,)}}


def _keeping_the_size(operator: Operator) -> Options:
    """So that the input and the output both reach a limit."""
    return {"layer": ("same3",)} if "layer" in argument_names(operator) else {}


def _of_highest_rank(operator: Operator, rank: int) -> OptionSets:
    options = {"target_rank": (rank,), "tensor_dim_range": (3, 3), "combine": "each"}
    if "broadcast" not in argument_names(operator):
        yield DEFAULT_TIER, options
        return
    yield DEFAULT_TIER, options | {"arguments": {"broadcast": tuple(BROADCASTS)}}
    if rank % 2:  # only an even rank gives two operands of one size and different shapes
        even = {"target_rank": (rank - 1,), "arguments": {"broadcast": ("both",)}}
        yield DEFAULT_TIER, options | even


def _of_many_elements(operator: Operator, rank: int) -> OptionSets:
    """Long dimensions were what took a test past 16-bit counts. These do, with odd sizes."""
    side = math.ceil((1 << 16) ** (1 / max(1, rank - 1))) // 2 * 2 + 1
    options = {"target_shape": ((1, *[side] * (rank - 1)),), "target_rank": (), "combine": "cycle"}
    yield DEFAULT_TIER, options | {"arguments": _keeping_the_size(operator)}
    if "axis" in argument_names(operator):  # along a short axis, the results are many too
        short = {"target_shape": ((*[side] * (rank - 1), 2),), "arguments": {"axis": (-1,)}}
        yield DEFAULT_TIER, options | short


def _filling(most: int, element: int, rank: int) -> OptionSets:
    """Too large a test, which adapting then cuts down to just what fits."""
    side = math.ceil((most / element) ** (1 / max(1, rank - 1)))
    if tier := next((tier for tier, limit in _LARGEST.items() if most <= limit), None):
        yield tier, {"tensor_dim_range": (side, side), "max_batch_size": 1, "combine": "cycle"}
