"""Which negative tests an operator gets, and the valid call that they start from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tosavec.generator.building.draft import Setting
from tosavec.generator.cases import naming
from tosavec.generator.cases.factors import draft_of
from tosavec.generator.cases.origin import Candidate, Origin
from tosavec.generator.cases.shapes import dimension_names
from tosavec.generator.descriptors import Broken
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.limits.adapt import built_for
from tosavec.generator.limits.fit import FITTED, misfit, with_constants
from tosavec.generator.negative import Negative, error_rules, graph_negatives, negatives
from tosavec.operators import Call, Operator
from tosavec.operators.pairs import joined_types
from tosavec.operators.rules import WHOLE_BLOCKS
from tosavec.operators.support import TypeRow
from tosavec.schemas.device import Device
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import LEVEL_8K

Dims = tuple[int, int] | None
"""The range that a profile confines the base call's dimensions to."""

_OTHER_DIMS = (2, 3)


def negative_cases(
    origin: Origin, depth: str, rows: Sequence[TypeRow], dims: Dims = None
) -> Iterator[Candidate]:
    """Each TOSA profile's plainest row breaks every rule; other rows break only those left.

    Each block-scaled type breaks the rule of whole blocks.
    """
    operator = origin.operator
    if depth == "none" or not error_rules(operator):
        return
    wanted, found, profiles = {rule.name for rule in error_rules(operator)}, set[str](), set[str]()
    formats, last_words = set[DType](), []
    if dims and _base_sizes(operator, dims) != _base_sizes(operator, None):
        last_words = [f"dims{dims[0]}to{dims[1]}"]
    if origin.device:
        last_words.append(FITTED)
    for row in sorted(rows, key=lambda row: len(row.support.extensions)):
        is_new = not profiles.issuperset(row.support.profiles)
        if own_formats := {t.element for t in joined_types(row).values() if t.is_block_scaled}:
            if not own_formats <= formats:  # a device may have only this one
                found.discard(WHOLE_BLOCKS.name)
            formats |= own_formats
        if not (is_new or wanted - found):
            continue
        positions = depth == "positions" and not found
        made = negatives_in_row(origin, row, dims, positions, () if is_new else found)
        profiles.update(row.support.profiles)
        for negative in made[:1] if depth == "one" else made:
            broken = Broken(negative.rule.name, negative.rule.worded(origin.spec))
            found.add(broken.rule)
            types = naming.type_words(operator, row)
            words = ["ERRORIF", broken.rule, *types, negative.change.lower(), *last_words]
            support = row.support & negative.support
            case = origin.case(words, support, negative.graph, "ones", broken=broken)
            yield Candidate(case, row)
        if depth == "one":
            return


def negatives_in_row(
    origin: Origin, row: TypeRow, dims: Dims, positions: bool, known: Collection[str]
) -> list[Negative]:
    operator = origin.operator
    if broken_graphs := family_of(operator).broken_graphs:
        made = graph_negatives(operator, broken_graphs(operator.name, row.dtype, origin.spec))
        found = [negative for negative in made if negative.rule.name not in known]
    else:
        valid = _base_call(origin, row, dims)
        found = negatives(valid, positions, known) if valid else []
    if origin.device:
        found = list(_within(origin.device, found))
    if origin.spec.level == LEVEL_8K:
        return found
    return [one for one in found if one.rule.depends_on_level]


def _within(device: Device, found: Sequence[Negative]) -> Iterator[Negative]:
    """A refusal shows nothing if the device would refuse the graph for its limits anyway."""
    for negative in found:
        graph, twin = (with_constants(device, one) for one in (negative.graph, negative.twin))
        if not (misfit(device, graph) or misfit(device, twin)):
            yield replace(negative, graph=graph, twin=twin)


def _base_sizes(operator: Operator, dims: Dims) -> tuple[Shape, tuple[int, int]]:
    """The first input's shape, and the range of the dimensions that it does not have."""
    family = family_of(operator)
    shape = family.negative.shape[: len(dimension_names(operator, 3))]
    if not dims or family.broken_graphs:
        return shape, _OTHER_DIMS
    *sizes, low, high = (min(max(size, dims[0]), dims[1]) for size in (*shape, *_OTHER_DIMS))
    return tuple(sizes), (low, high)


def _base_call(origin: Origin, row: TypeRow, dims: Dims) -> Call | None:
    """The plainest valid call of a row, with each argument's first value."""
    operator, spec = origin.operator, origin.spec.at_level(LEVEL_8K.name)
    family = family_of(operator)
    shape, others = _base_sizes(operator, dims)
    setting = Setting(operator, row, GeneratorArgs(tensor_dim_range=others), shape, False, spec)
    values = dict(family.negative.arguments)
    for name, choices in family.ranges(setting).items():
        legal = (v for v in choices if not family.allows or family.allows(setting, {name: v}))
        if (first := next(legal, None)) is not None:
            values[name] = first
    made = built_for(origin.device, draft_of(setting, values, Draw(0)))
    return made[1] if made and isinstance(made[1], Call) else None
