"""From profiles and a selection to the cases of a suite."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from msgspec import structs

from tosavec.generator.case import Case, Planned
from tosavec.generator.cases.blocks import WHOLE_BLOCKS
from tosavec.generator.limits.adapt import device_to_adapt_to
from tosavec.generator.limits.edges import edge_cases
from tosavec.generator.limits.fit import misfit
from tosavec.generator.limits.sense import limits_without_blocks, unused_limits
from tosavec.generator.planning.collecting import Collected, collect_generated, collect_literal
from tosavec.generator.planning.estimate import within_case_limit
from tosavec.generator.profiles import arm
from tosavec.generator.profiles.files import OperatorEntry, Profiles, read_profiles
from tosavec.generator.profiles.groups import (
    CheckedGroup,
    checked_groups,
    origin_of,
    trusted_groups,
)
from tosavec.generator.profiles.options import NO_EFFECT, OptionSet
from tosavec.operators import OPERATORS, Operator
from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info import Group
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.selection import GRAPH, Selection, check_version, only_in_1_1
from tosavec.schemas.spec import DEFAULT_SPEC, TOSA_1_1, Spec
from tosavec.schemas.suite.manifest import Provenance

_GRAPH = "graph_"


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Planned]
    """In the order of their names."""
    provenance: Provenance
    notes: tuple[str, ...] = ()
    """What the profiles ask for that cannot apply."""


def plan(
    selection: Selection,
    ops_info: Path | None = None,
    seed: int = 0,
    args: GeneratorArgs | None = None,
    in_full: bool = False,
    spec: Spec = DEFAULT_SPEC,
) -> Plan:
    """With `args`, one-off tests take the place of those that the profiles describe.

    Raises BadInput with every mistake in the profiles. `in_full` keeps long notes whole, and
    proves drawn graphs too.
    """
    selection = replace(selection, tier=selection.tier or DEFAULT_TIER)
    spec = replace(spec, version=selection.spec.version) if selection.tosa_version else spec
    check_version(spec, selection.names_of_1_1)
    findings = Findings()
    profiles = read_profiles(ops_info, spec, findings)
    wanted = _that_may_match(profiles, selection)
    is_builtin = args is None and (not ops_info or profiles.is_builtin(spec))
    if args is None:
        parts = list(_from_profiles(wanted, selection, seed, is_builtin and not in_full, in_full))
    else:
        entries = list({entry.operator: entry for entry in wanted.entries}.values())
        parts = [_from_flags(entries, selection, seed, args, findings)]
        one_off = {
            "generation": {"flags": Group((args,), tier=TIERS[0])},
            "selection": {},
            "cases": (),
        }
        profiles = Profiles(
            [replace(e, record=structs.replace(e.record, **one_off)) for e in profiles.entries], []
        )
    findings.raise_mistakes()
    for key in unused_limits(selection.limits) if selection.limits else ():
        Place(findings, "").skip("limits that apply to none of the device's ops", key)
    device_types = selection.limits.dtypes if selection.limits and not spec.has(TOSA_1_1) else ()
    for name in only_in_1_1(device_types):
        Place(findings, "").skip(
            "types of the device that only --tosa-version 1.1.0-draft tests", name
        )
    for key in limits_without_blocks(selection, (entry.operator for entry in wanted.entries)):
        Place(findings, "").skip(f"limits that leave out block-scaled tests ({WHOLE_BLOCKS})", key)
    chosen = list(_selected(parts, selection))
    if not chosen:
        if selection.k and args is None and not any(part.cases for part in parts):
            parts = list(_from_profiles(profiles, selection, seed, is_builtin))  # to suggest a name
        cause = selection.nothing_selected(name for part in parts for name in part.cases)
        bundles = islice(_bundles_with_named_calls(parts, selection), 1)
        raise BadInput("\n".join([str(cause), *bundles, *findings.notes()]))
    for op in sorted(_without_a_test(_named_operators(selection), chosen)):
        Place(findings, "").skip("selected operators that have no test", op.lower())
    for name in selection.types_in_blocks:
        Place(findings, "").skip("block-scaled types that --dtype names only the elements of", name)
    provenance = Provenance(
        spec_version=str(spec.version),
        seed=seed,
        selection=selection.flags(),
        ops_info_digest=profiles.digest(),
        builtin_ops_info=is_builtin,
    )
    return Plan(selection.take_shard(chosen), provenance, findings.notes(in_full))


def _bundles_with_named_calls(parts: Iterable[Collected], selection: Selection) -> Iterator[str]:
    """-k matches the name of a bundle, and not those of its calls."""
    for case in (case for part in parts for case in part.cases.values()):
        if selection.k and isinstance(case, Case) and not selection.matches_name(case.name):
            for number, name in enumerate(case.calls, 1):
                if selection.matches_name(name):
                    yield f"{name} is call {number} of a bundle: select that with -k {case.name}"


def _named_operators(selection: Selection) -> Sequence[str]:
    """Those of --op; or a device's, unless another flag may be why one has no test."""
    device = selection.limits
    if device and replace(selection, tier=None, shard=None) == Selection(limits=device):
        return [op for op in device.ops if OPERATORS[op].family]
    return selection.op


def _without_a_test(ops: Iterable[str], cases: Sequence[Planned]) -> set[str]:
    left = set(ops) - {case.op for case in cases}
    for case in cases:
        if left and case.op == GRAPH:
            left -= set(case.facts.operators)
    return left


def iter_cases(
    selection: Selection, ops_info: Path | None = None, seed: int = 0
) -> Iterator[Planned]:
    """The cases of `plan`, in its order. The built-in ones are planned as they are needed.

    A user's profile is planned whole, so that all its mistakes come before any case.
    """
    selection = replace(selection, tier=selection.tier or DEFAULT_TIER)
    check_version(selection.spec, selection.names_of_1_1)
    if not ops_info and not selection.shard:
        spec = replace(DEFAULT_SPEC, version=selection.spec.version)
        wanted = _that_may_match(read_profiles(None, spec, Findings()), selection)
        cases = _selected(_from_profiles(wanted, selection, seed, is_trusted=True), selection)
        if first := next(cases, None):  # otherwise `plan` says why there is none
            return chain([first], cases)
    return iter(plan(selection, ops_info, seed).cases)


def _selected(parts: Iterable[Collected], selection: Selection) -> Iterator[Planned]:
    """A case's facts take time, so they are asked only about what planning has left open."""
    rest, limits = replace(selection, tier=None, kind=None, tosa_version=None), selection.limits
    open_for_operators = replace(rest, op=()).needs_facts
    for_graphs = replace(rest, test_type="both", level=None, profile=(), extension=None)
    open_for_graphs = for_graphs.needs_facts
    for part in parts:
        for name in filter(selection.matches_name, sorted(part.selected)):
            case = part.cases[name]
            is_open = open_for_graphs if case.op == GRAPH else open_for_operators
            if is_open and not selection.matches(case.facts):
                continue
            device = None if case.op == GRAPH else limits  # adapting has made the graphs fit
            if not (device and misfit(device, case.graph, selection.allows_dynamic)):
                yield case


def _that_may_match(profiles: Profiles, selection: Selection) -> Profiles:
    """Names start with the operator's, so most need no planning to be ruled out."""
    entries = [
        entry
        for entry in profiles.entries
        if selection.may_start_with(f"{entry.operator.name.lower()}_")
        and selection.includes_operators([entry.operator.name])
        and selection.kind != "graph"
    ]
    wants_graphs = selection.kind != "operator" and selection.test_type != "negative"
    wants_graphs = wants_graphs and selection.may_start_with(_GRAPH)
    return Profiles(entries, profiles.graphs if wants_graphs else [])


def _first_word(operator: Operator) -> str:
    """How its tests' names start. Those of GREATER_EQUAL sort among those of GREATER."""
    return operator.name.lower().partition("_")[0] + "_"


def _from_profiles(
    profiles: Profiles, selection: Selection, seed: int, is_trusted: bool, in_full: bool = False
) -> Iterator[Collected]:
    """The cases in the order of their names, in a part for each first word of a name."""
    origins = defaultdict(list)
    groups: list[CheckedGroup] = []
    for entry in profiles.entries:
        origin = replace(origin_of(entry, seed), device=device_to_adapt_to(selection))
        origins[_first_word(entry.operator)].append((entry, origin))
        levels = (entry.spec.level.name, selection.level)
        for group in (trusted_groups if is_trusted else checked_groups)(entry, origin):
            if (
                selection.includes_tier(group.origin.tier)
                and group.origin.spec.level.name in levels
            ):
                groups.append(group)
    if not is_trusted:
        groups = within_case_limit(groups)
    for word in sorted([*origins, _GRAPH]):
        part = Collected()
        if word == _GRAPH and profiles.graphs:
            part = _graph_cases(profiles, selection, seed, in_full)
        for entry, origin in origins[word]:
            collect_literal(entry, origin, selection, part)
            own = [group for group in groups if _is_of(entry, group)]
            collect_generated(own, selection, part)
            if selection.limits and entry.record.generation and selection.test_type != "negative":
                for case in edge_cases(origin, selection.limits, selection, entry.place):
                    part.add(case, entry.place)
        yield part


def _is_of(entry: OperatorEntry, group: CheckedGroup) -> bool:
    """In TOSA 1.1 an operator may have a second entry, in a file of its own."""
    return group.origin.operator is entry.operator and group.place.file == entry.place.file


def _graph_cases(profiles: Profiles, selection: Selection, seed: int, in_full: bool) -> Collected:
    # These take a fifth of the time of a command that makes a few operator tests.
    from tosavec.generator.graphs.case import GraphCase
    from tosavec.generator.limits.graphs import adapted_case, with_own_random_graphs
    from tosavec.generator.planning.graphs import collect_graphs

    part, device = Collected(), selection.limits
    if not device:
        collect_graphs(profiles.graphs, selection, seed, in_full, part)
        return part
    # A graph with operators that the device lacks is collected too, as they can be cut out.
    with_any_op = replace(selection, limits=structs.replace(device, ops=()))
    own = [with_own_random_graphs(device, profile) for profile in profiles.graphs]
    collect_graphs(own, with_any_op, seed, in_full, part)
    cases = (part.cases[name] for name in part.selected)
    adapted = (adapted_case(case, selection) for case in cases if isinstance(case, GraphCase))
    by_name: dict[str, Planned] = {case.name: case for case in adapted if case}
    return Collected(by_name, set(by_name))


def _from_flags(
    entries: Sequence[OperatorEntry],
    selection: Selection,
    seed: int,
    args: GeneratorArgs,
    findings: Findings,
) -> Collected:
    """Flags for every operator at once cannot suit them all: without --op, some are skipped."""
    if selection.test_type == "negative" and args.negative_tests == "none":
        args = structs.replace(args, negative_tests="rules")
    own = findings if selection.op else Findings()
    groups = []
    for entry in entries:
        spec, place = entry.spec.at_level(selection.level), Place(own, "", (entry.operator.name,))
        origin = replace(
            origin_of(entry, seed), tier=TIERS[0], spec=spec, device=device_to_adapt_to(selection)
        )
        if options := arm.from_flags(
            OptionSet(entry.operator, args, place, spec), not selection.op
        ):
            groups.append(CheckedGroup(origin, place, [options]))
    made = Collected()
    collect_generated(within_case_limit(groups), selection, made)
    if selection.op:
        return made
    own.skipped.pop(NO_EFFECT, None)
    reasons = [*own.mistakes, *own.notes()]
    if reasons and not made.cases:
        raise BadInput(reasons[0])
    have = {case.op for case in made.cases.values()}
    for entry in entries:
        if entry.operator.name not in have:
            kind = "skipped operators that the flags do not suit (--op NAME tells why)"
            Place(findings, "").skip(kind, entry.operator.name.lower())
    return made
