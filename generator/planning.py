"""From profiles and a selection to the cases of a suite."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from tosavec.generator.case import Case
from tosavec.generator.cases import Origin, chosen_rows, negative_cases, positive_cases
from tosavec.generator.families import FAMILIES
from tosavec.generator.literal import literal_cases
from tosavec.generator.profiles import Profile, digest, read_profiles
from tosavec.schemas.errors import BadInput, blaming, choose
from tosavec.schemas.generator_args import GeneratorArgs, args_from_words, words_from_flag_list
from tosavec.schemas.ops_info import Group
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.selection import Selection
from tosavec.schemas.suite import Provenance
from tosavec.verify.tolerances import builtin_tolerance


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Case]
    """In the order of their names."""
    provenance: Provenance
    notes: tuple[str, ...] = ()
    """What the profiles ask for that cannot apply."""


def plan(
    selection: Selection,
    ops_info: Path | None = None,
    seed: int = 0,
    args: GeneratorArgs | None = None,
) -> Plan:
    """With `args`, one-off tests take the place of those that the profiles describe."""
    selection = replace(selection, tier=selection.tier or DEFAULT_TIER)
    profiles = read_profiles(ops_info)
    is_builtin = not args and (not ops_info or digest(profiles) == digest(read_profiles(None)))
    if args:
        profiles = [_one_off(profile, args, selection) for profile in profiles]
    cases: dict[str, Case] = {}
    problems = []
    for profile in profiles:
        if _may_match(profile, selection):
            try:
                for case in _cases(profile, selection, seed):
                    if case.name not in cases or _rank(case) < _rank(cases[case.name]):
                        cases[case.name] = case
            except BadInput as error:
                problems.append(str(error))
    chosen = [case for _, case in sorted(cases.items()) if _matches(case, selection)]
    # Flags for every operator at once cannot suit them all.
    if problems and not (args and not selection.op and chosen):
        raise BadInput("\n".join(problems))
    if not chosen:
        everything = replace(selection, k=())
        raise selection.nothing_selected(
            cases
            or (case.name for p in profiles if not args for case in _cases(p, everything, seed))
        )
    provenance = Provenance(
        seed=seed,
        selection=selection.flags(),
        ops_info_digest=digest(profiles),
        builtin_ops_info=is_builtin,
    )
    notes = [f"{len(problems)} operators are skipped, such as {problems[0]}"] if problems else []
    return Plan(selection.take_shard(chosen), provenance, tuple(notes))


def _rank(case: Case) -> int:
    return TIERS.index(case.tier)


def _matches(case: Case, selection: Selection) -> bool:
    only_names = replace(selection, tier=None, op=())  # those two chose what was planned
    return (
        selection.matches(case.facts)
        if only_names.needs_facts
        else selection.matches_name(case.name)
    )


def _may_match(profile: Profile, selection: Selection) -> bool:
    """Names start with the operator's, so most need no planning to be ruled out."""
    op = profile.operator.name
    starts = [k.lower().replace("?", "*").replace("[", "*").split("*")[0] for k in selection.k]
    prefix = f"{op.lower()}_"
    by_name = not starts or any(prefix.startswith(s) or s.startswith(prefix) for s in starts)
    return by_name and (not selection.op or op in selection.op)


def _one_off(profile: Profile, args: GeneratorArgs, selection: Selection) -> Profile:
    if selection.test_type == "negative" and args.negative_tests == "none":
        args = structs.replace(args, negative_tests="rules")
    entry = structs.replace(
        profile.entry, generation={"flags": Group((args,), TIERS[0])}, selection={}, cases=()
    )
    return Profile(profile.operator, entry, profile.operator.name.lower())


def _cases(profile: Profile, selection: Selection, seed: int) -> Iterator[Case]:
    operator, entry = profile.operator, profile.entry
    tolerance = entry.compliance or builtin_tolerance(operator)
    with blaming(profile.source):
        if operator.name not in FAMILIES:
            raise BadInput(f"{operator.name} has no tests of its own")
        for name, group in entry.generation.items():
            tier = choose(group.tier, TIERS, "tier")
            if selection.includes_tier(tier):
                origin = Origin(operator, entry.group or operator.group, tier, tolerance, seed)
                criteria = entry.selection.get(group.selector)
                with blaming(f"generation.{name}"):
                    cases = _group_cases(origin, group, selection)
                    yield from (
                        _thinned(cases, criteria.maximum)
                        if criteria and criteria.maximum
                        else cases
                    )
        for case in entry.cases if selection.test_type != "negative" else ():
            if selection.includes_tier(case.tier):
                folder = entry.group or operator.group
                yield from literal_cases(Origin(operator, folder, case.tier, tolerance, seed), case)


def _group_cases(origin: Origin, group: Group, selection: Selection) -> Iterator[Case]:
    for index, item in enumerate(group.generator_args):
        with blaming(f"generator_args[{index}]"):
            args = (
                item
                if isinstance(item, GeneratorArgs)
                else args_from_words(words_from_flag_list(item))
            )
            rows = chosen_rows(origin.operator, args.target_dtype)
            if selection.test_type != "negative":
                for row in rows:
                    yield from positive_cases(origin, args, row)
            if selection.test_type != "positive":
                yield from negative_cases(origin, args, rows)


def _thinned(cases: Iterable[Case], maximum: int) -> Iterator[Case]:
    counts = Counter[object]()
    for case in cases:
        first = next(iter(case.graph.main.tensors.values()))
        key = case.broken or (first.rank, first.dtype)
        counts[key] += 1
        if counts[key] <= maximum:
            yield case
