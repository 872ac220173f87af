"""From the checked groups and the literal cases of one operator to its tests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tosavec.generator.case import Planned
from tosavec.generator.cases.blocks import WHOLE_BLOCKS, shapes_without_blocks
from tosavec.generator.cases.bundling import bundled
from tosavec.generator.cases.factors import arguments_set_by
from tosavec.generator.cases.literal import literal_cases
from tosavec.generator.cases.negative import negative_cases
from tosavec.generator.cases.origin import Candidate, Origin, rows_of
from tosavec.generator.cases.positive import positive_cases
from tosavec.generator.limits.fit import has_types
from tosavec.generator.profiles.files import OperatorEntry
from tosavec.generator.profiles.groups import CheckedGroup, in_tier
from tosavec.generator.profiles.options import OptionSet
from tosavec.generator.profiles.thinning import Thinning
from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import Selection

_QUICK_TO_LOAD = 4096


@dataclass
class Collected:
    """Cases by name. One that several groups make belongs to the lowest of their tiers."""

    cases: dict[str, Planned] = field(default_factory=dict)
    selected: set[str] = field(default_factory=set)
    """Those from a group whose profiles and extensions are selected."""

    def add(self, case: Planned, place: Place, is_selected: bool = True) -> None:
        first = self.cases.setdefault(case.name, case)
        if first is not case and _content(first) != _content(case):
            place.fail(f"two different tests have the name {case.name}")
        if TIERS.index(case.tier) < TIERS.index(first.tier):
            self.cases[case.name] = case
        if is_selected:
            self.selected.add(case.name)


def _content(case: Planned) -> object:
    blocks = case.graph.blocks.values()
    tensors = [
        (t.name, t.dtype, t.shape, t.data is not None and t.data.tobytes())
        for block in blocks
        for t in block.tensors.values()
    ]
    return (
        case.lazy().recipe,
        tensors,
        [repr(block.nodes) for block in blocks],
    )  # as text, NaN is NaN


def collect_generated(
    groups: Iterable[CheckedGroup], selection: Selection, into: Collected
) -> None:
    """Thinning sees the same candidates whatever is selected, and so keeps the same."""

    def add(candidates: Iterable[Candidate], group: CheckedGroup) -> None:
        if group.is_bundled and not selection.limits:  # a device may have room for one call only
            candidates = bundled(candidates)
        is_selected = group.is_selected(selection)
        for candidate in candidates:
            into.add(candidate.case, group.place, is_selected)

    pools: dict[object, tuple[Thinning, dict[Candidate, CheckedGroup]]] = {}
    for group in groups:
        thinning = group.thinning
        is_total = thinning is not None and thinning.is_total
        made = _candidates(group, "both" if is_total else selection.test_type)
        if thinning:
            key = (thinning if is_total else group).place.keys
            pools.setdefault(key, (thinning, {}))[1].update(dict.fromkeys(made, group))
        else:
            add(made, group)
    for thinning, pool in pools.values():
        if not thinning.place.has_mistakes:
            kept = thinning.keep(pool)
            if pool and not kept and selection.test_type == "both":
                thinning.place.fail("this leaves a group with no test")
            for group in {id(group): group for group in pool.values()}.values():
                add((candidate for candidate in kept if pool[candidate] is group), group)


def _candidates(group: CheckedGroup, test_type: str) -> list[Candidate]:
    made: list[Candidate] = []
    if test_type != "negative":
        for options in group.option_sets:
            with options.place.checking():
                made += _positive(group, options)
    if test_type != "positive":
        with group.place.checking():
            made += _negative(group)
    return made


def _positive(group: CheckedGroup, options: OptionSet) -> list[Candidate]:
    device = group.origin.device
    rows = [row for row in options.rows if not device or has_types(device, options.operator, row)]
    made = [c for row in rows for c in positive_cases(group.origin, options.args, row)]
    unsuited = shapes_without_blocks(options.args, rows)
    if not made and not device:
        if unsuited and all(row.is_block_scaled for row in rows):
            raise BadInput(f"the shape {unsuited[0]} yields no test: {WHOLE_BLOCKS}")
        raise BadInput(
            f"this yields no test: {options.operator.name} allows no combination of these"
            " types, shapes, arguments and data"
        )
    if not group.is_trusted:
        for candidate in made if options.args.splat else ():
            if candidate.call and candidate.call.output.size <= _QUICK_TO_LOAD:
                candidate.case.load()  # a fixed value, such as a divisor of 0, may break a REQUIRE
        _note_changes(options, made)
        for shape in unsuited:
            options.note(f"shapes that get no block-scaled test ({WHOLE_BLOCKS})", shape)
    return made


def _note_changes(options: OptionSet, made: Iterable[Candidate]) -> None:
    """Only for the arguments that the options give: nobody relies on a default."""
    operator, args = options.operator, options.args
    asked = {part for name in args.arguments for part in arguments_set_by(operator, name)}
    caps_padding = (args.max_conv_padding, args.max_pooling_padding) != (None, None)
    for candidate in made:
        if change := candidate.change_for_blocks:
            options.note(f"arguments changed ({WHOLE_BLOCKS})", change)
        for name in sorted(candidate.changed):
            if name in asked or (caps_padding and "pad_" in name):
                kind = "arguments changed to fit a given shape (a random one would grow)"
                options.note(kind, name)


def _negative(group: CheckedGroup) -> Iterator[Candidate]:
    wanted = [(one.args.negative_tests.strip().lower(), one.rows) for one in group.option_sets]
    if group.negative_depth:
        every = rows_of(group.origin.operator)
        rows = [row for row in every if any(row in some for _, some in wanted)]
        wanted = [(group.negative_depth, rows)]
    for depth, rows in wanted:
        yield from negative_cases(group.origin, depth, rows, group.negative_dims)


def collect_literal(
    entry: OperatorEntry, origin: Origin, selection: Selection, into: Collected
) -> None:
    taken: dict[tuple[str, object], str] = {}
    for index, literal in enumerate(entry.record.cases):
        place = entry.place / "cases" / index
        tiered = in_tier(origin, literal.tier, place)
        if selection.includes_tier(tiered.tier):
            with place.checking():
                for case in literal_cases(tiered, literal):
                    key = literal.name.lower(), case.facts.dtypes
                    if taken.setdefault(key, case.name) != case.name:
                        place.fail(f"two different tests have the name {literal.name!r}")
                    into.add(case, place)
