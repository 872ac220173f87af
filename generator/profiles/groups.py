"""Checks an operator's entry, and resolves it into groups that are ready to generate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tosavec.generator.cases.negative import Dims
from tosavec.generator.cases.origin import Origin
from tosavec.generator.profiles import arm
from tosavec.generator.profiles.calls import with_calls
from tosavec.generator.profiles.files import OperatorEntry
from tosavec.generator.profiles.options import OptionSet, is_usable
from tosavec.generator.profiles.thinning import Thinning
from tosavec.generator.profiles.tolerance import checked_tolerance
from tosavec.schemas.errors import BadInput, suggest
from tosavec.schemas.ops_info import Entry, Group, admits, file_name
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.profiles import DEFAULT_TIER, PROFILE_NAMES, PROFILES, TIERS, extensions_of
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import LEVELS
from tosavec.verify.tolerances import builtin_tolerance


@dataclass(frozen=True)
class CheckedGroup:
    """One group of an entry, with nothing left in it that is wrong or cannot apply."""

    origin: Origin
    place: Place
    option_sets: Sequence[OptionSet]
    needs: Sequence[Sequence[str]] = ()
    """Profiles and extensions: one from each of these lists must be selected."""
    thinning: Thinning | None = None
    negative_depth: str | None = None
    """Of the group's own negative tests; None leaves them to each set of options."""
    negative_dims: Dims = None
    is_trusted: bool = False
    is_bundled: bool = False

    def is_selected(self, selection: Selection) -> bool:
        every = extensions_of(self.origin.spec)
        extensions = every if selection.extension is None else selection.extension
        chosen = {*(selection.profile or PROFILES), *extensions}
        return all(chosen.intersection(names) for names in self.needs if names)


def origin_of(entry: OperatorEntry, seed: int) -> Origin:
    """For the standard tier."""
    operator, record, place = entry.operator, entry.record, entry.place
    folder = operator.group
    with (place / "group").checking():
        folder = file_name(record.group or folder, "group")
        if folder.endswith(".json") or folder == "conformance_build":
            raise BadInput(f"the name {record.group!r} has another use in a suite")
    tolerance = builtin_tolerance(operator)
    if record.compliance and record.compliance != tolerance:
        tolerance = checked_tolerance(operator, record.compliance, place / "compliance")
    return Origin(operator, folder, DEFAULT_TIER, tolerance, seed, entry.spec)


def in_tier(origin: Origin, tier: str, place: Place) -> Origin:
    return replace(origin, tier=(place / "tier").choose(tier, TIERS, "tier", origin.tier))


def trusted_groups(entry: OperatorEntry, origin: Origin) -> Iterator[CheckedGroup]:
    """The built-in groups, which the project's tests check so that each run need not."""
    for name, group in entry.record.generation.items():
        place, spec = entry.place / "generation" / name, origin.spec.at_level(group.level)
        given = (
            OptionSet(entry.operator, args, place / "generator_args" / index, spec)
            for index, args in enumerate(group.generator_args)
            if isinstance(args, GeneratorArgs)
        )
        option_sets = with_calls(given, group.calls, place / "calls")
        own = replace(origin, tier=group.tier, spec=spec)
        thinning = None
        if group.selector in entry.record.selection:
            unreported = replace(place, findings=Findings())  # limits may leave nothing to thin
            thinning = arm.thinning_of(entry.operator, entry.record, group.selector, unreported)
        yield CheckedGroup(
            own, place, option_sets, thinning=thinning, is_trusted=True, is_bundled=group.bundle
        )


def checked_groups(entry: OperatorEntry, origin: Origin) -> Iterator[CheckedGroup]:
    operator, record, place = entry.operator, entry.record, entry.place
    arm.check_support_for(record, place)
    profiles = _needed(record.profile, (), place / "profile")
    thinnings = {}
    for name in record.selection:
        thinning = arm.thinning_of(operator, record, name, place / "selection" / name)
        thinning.check_patterns()
        thinnings[name.lower()] = thinning
    if not record.generation and not record.cases:
        place.skip("operators with neither generation nor cases", operator.name.lower())
    for name, group in record.generation.items():
        at = place / "generation" / name
        with at.checking():
            if admits(entry.spec, group.from_version, group.to_version):
                checked = _checked(record, group, thinnings, in_tier(origin, group.tier, at), at)
                yield replace(checked, needs=[*checked.needs, profiles])
            else:
                place.skip(f"skipped groups for a TOSA other than {entry.spec.version}", name)


def _checked(
    record: Entry, group: Group, thinnings: Mapping[str, Thinning], origin: Origin, place: Place
) -> CheckedGroup:
    others = arm.other_extensions(group, origin.spec)  # they stay among its needs, never met
    for name in others:
        place.skip(f"skipped extensions outside TOSA {origin.spec.version}", name)
    extensions = [*extensions_of(origin.spec), *others]
    every = _needed(group.supports_all, extensions, place / "supports_all")
    some = _needed(group.supports_any, extensions, place / "supports_any")
    if thinning := thinnings.get(group.selector.lower()):
        thinning = arm.with_default_permutes(thinning, group)
    elif group.selector.lower() != "default":
        hint = suggest(group.selector, record.selection)
        (place / "selector").fail(f"selection has no entry {group.selector!r}{hint}")
    dims = arm.dim_range(group.negative_dim_range, place / "negative_dim_range")
    spec = origin.spec.at_level((place / "level").choose(group.level, LEVELS, "level"))
    given = arm.option_sets(origin.operator, record, group, place, spec)
    option_sets = with_calls(given, group.calls, place / "calls")
    if group.calls:
        option_sets = list(filter(is_usable, option_sets))
    depth = arm.negative_depth(group, thinning, option_sets, place)
    if not group.generator_args:
        place.fail("this group yields no test: generator_args is empty")
    needs = [*([name] for name in every), some]
    origin = replace(origin, spec=spec)
    checked = CheckedGroup(
        origin, place, option_sets, needs, thinning, depth, dims, is_bundled=group.bundle
    )
    return checked if checked.is_selected(Selection()) else replace(checked, option_sets=())


def _needed(names: Sequence[str], extensions: Sequence[str], place: Place) -> list[str]:
    """Profiles and extensions, under today's names."""
    choices, kind = (*PROFILE_NAMES, *extensions), "profile or extension"
    known = [(place / index).choose(name, choices, kind) for index, name in enumerate(names)]
    return [PROFILE_NAMES.get(name, name) for name in known]
