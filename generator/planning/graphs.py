"""From what the profiles say about graphs to their tests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from tosavec import ops_info
from tosavec.generator.cases.naming import version_suffix
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.contexts import Alone, Exposed, Inner, Mirrored, Shared
from tosavec.generator.graphs.crossing.packs import Crossing, Form, Written, packed_cases
from tosavec.generator.graphs.names import any_of, operators_of, plain_operators
from tosavec.generator.graphs.pairs import pair_cases
from tosavec.generator.graphs.random import random_cases
from tosavec.generator.graphs.text import operators_named
from tosavec.generator.planning.collecting import Collected
from tosavec.generator.profiles.files import GraphProfile, read_profiles
from tosavec.generator.profiles.options import check_values
from tosavec.schemas.errors import BadInput, choose, suggest
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.ops_info import file_name
from tosavec.schemas.ops_info.findings import Findings, Place
from tosavec.schemas.ops_info.graphs import GraphFile, Pairs, Pattern, RandomGraphs, Variant
from tosavec.schemas.profiles import DEFAULT_TIER, TIERS
from tosavec.schemas.selection import Facts, Selection
from tosavec.schemas.spec import Spec
from tosavec.verify.variants.sequences.patterns import COMMUTATIVE


def collect_graphs(
    profiles: Sequence[GraphProfile],
    selection: Selection,
    seed: int,
    in_full: bool,
    into: Collected,
) -> None:
    """Those of the selected tier and operators.

    A user's patterns are proved at once. Drawn graphs are many, so they are only `in_full`.
    """
    for profile in profiles:
        is_builtin = Path(profile.place.file).is_relative_to(ops_info.FOLDER)
        is_users = not is_builtin and profile.content not in _builtin_contents(profile.spec)
        suffix = version_suffix(profile.spec)
        for place, is_written_out, cases in _entries(profile, selection, seed):
            with place.checking():
                for case in filter(partial(_may_be_selected, selection), cases):
                    case = replace(case, name=case.name + suffix) if suffix else case
                    if case.name in into.cases:
                        raise BadInput(
                            f"an earlier entry makes {case.name} too; rename, skip or remove one. "
                            "A copy of the built-in profiles has every pair in graphs/drawn.json"
                        )
                    is_wanted = _may_have_a_type(selection, case) and _is_supported(selection, case)
                    into.add(case, place, is_wanted)
                    is_proved = is_users and (is_written_out or in_full)
                    if is_proved and selection.matches_name(case.name):
                        case.load()


@cache
def _builtin_contents(spec: Spec) -> list[GraphFile]:
    return [one.content for one in read_profiles(None, spec, Findings()).graphs]


def _may_be_selected(selection: Selection, case: GraphCase) -> bool:
    return selection.includes_tier(case.tier) and selection.includes_operators(case.some_operators)


def _may_have_a_type(selection: Selection, case: GraphCase) -> bool:
    """A selected one. Only the graphs that may are then made, to find out."""
    possible = case.possible_types() if selection.dtype else None
    return possible is None or any(dtype in selection.dtype for dtype in possible)


def _is_supported(selection: Selection, case: GraphCase) -> bool:
    """By the selected profiles and extensions. A device's limits may yet cut the graph down."""
    if selection.limits or (not selection.profile and selection.extension is None):
        return True
    if not selection.matches_name(case.name):
        return False
    needs = case.support
    facts = Facts(case.name, case.op, (), needs.profiles, needs.extensions, False, case.tier)
    return Selection(selection.profile, selection.extension).matches(facts)


def _entries(
    profile: GraphProfile, selection: Selection, seed: int
) -> Iterator[tuple[Place, bool, Iterable[GraphCase]]]:
    content, place, spec = profile.content, profile.place, profile.spec
    for name, pattern in content.patterns.items():
        cases = _pattern_cases(name, pattern, content.in_company, seed, spec)
        is_skipped = any_of(pattern.skip)
        yield place / "patterns" / name, True, (c for c in cases if not is_skipped(c.name))
    if content.pairs:
        _check_arguments(content.pairs, place / "pairs", spec)
        yield place / "pairs", False, pair_cases(content.pairs, seed, selection, spec)
    for word, entry in content.random.items():
        _check_arguments(entry, place / "random" / word, spec)
        yield place / "random" / word, False, random_cases(word, entry, seed, spec)


def _check_arguments(entry: Pairs | RandomGraphs, place: Place, spec: Spec) -> None:
    operators = operators_of(spec)
    known = [name.lower() for name in entry.operators or operators]
    for name, arguments in entry.arguments.items():
        with (at := place / "arguments" / name).checking():
            (op,) = plain_operators([choose(name, known, "operator of this entry")], spec)
            check_values(operators[op], arguments, at)


def _check_names(let: Iterable[str], words: set[str]) -> None:
    """A misspelt name would leave the one that was meant as it is."""
    for name in let:
        if name not in words:
            raise BadInput(f"let: no line has the name {name!r}{suggest(name, words)}")


def _pattern_cases(
    name: str, pattern: Pattern, in_company: bool, seed: int, spec: Spec
) -> Iterator[GraphCase]:
    name = file_name(name, "name")
    if not pattern.types:
        raise BadInput("types names no type")
    usual = [DType.parse(text) for text in pattern.types]
    every = usual + [DType.parse(text) for text in pattern.thorough_types]
    crossed = {_own_type(text, every): count for text, count in pattern.crossed.items()}
    variants, forms = defaultdict(list), defaultdict[DType, list[Form]](list)
    words = set(re.findall(r"\w+", " ".join(pattern.graph)))
    for index, (word, variant) in enumerate((pattern.variants or {"": Variant()}).items()):
        let, outputs = pattern.let | variant.let, variant.outputs or pattern.outputs
        _check_names(let, words)
        operators = operators_named(pattern.graph, let, spec)
        variant_word = word and file_name(word, "variant")
        usual_tier = choose(variant.tier or pattern.tier, TIERS, "tier")
        for dtype in [_own_type(text, every) for text in variant.types] or every:
            written = Written(pattern.graph, dtype, let, outputs, operators, spec)
            variants[dtype].append(written)
            tier = usual_tier if dtype in usual else TIERS[-1]
            tiers = {Alone: tier}
            if in_company:
                tiers = _contexts(tier, dtype, not index, not COMMUTATIVE.isdisjoint(operators))
            for context, own_tier in tiers.items():
                is_main_form = context is Inner or not in_company
                if dtype in crossed and _is_packed(context, is_main_form, dtype in usual):
                    forms[dtype].append((written, context))
                    own_tier = TIERS[-1]
                parts = ["graph", name, dtype.short, variant_word, context.suffix]
                full_name = "_".join(filter(None, parts))
                make = partial(written.sketch, context)
                needs, types = written.foresee, written.possible_types
                yield GraphCase(full_name, name, own_tier, seed, operators, make, needs, types)
    tier = _beyond_smoke(choose(pattern.tier, TIERS, "tier"))
    for dtype, count in crossed.items():
        if not variants[dtype]:
            raise BadInput(f"crossed: no variant has the type {dtype}")
        has_sharing = dtype is (DType.FP32 if DType.FP32 in crossed else next(iter(crossed)))
        crossing = Crossing(variants[dtype], forms[dtype] + [None] * count, has_sharing, in_company)
        yield from packed_cases(name, crossing, tier, seed)


def _own_type(text: str, types: Sequence[DType]) -> DType:
    return DType(choose(text, types, "type of this pattern"))


def _is_packed(context: type[Alone], is_main_form: bool, is_usual_type: bool) -> bool:
    """Whether the crossed tests hold this form, so that its own test can be a thorough one."""
    return not is_usual_type if is_main_form else context is not Alone


def _beyond_smoke(tier: str) -> str:
    return DEFAULT_TIER if tier == TIERS[0] else tier


def _contexts(tier: str, dtype: DType, is_first: bool, commutes: bool) -> dict[type[Alone], str]:
    """The tier of each. The inner form shows most, and the plain one is the easiest to read."""
    beyond_smoke = _beyond_smoke(tier)
    tiers = {Alone: tier if tier == TIERS[0] else TIERS[-1], Inner: beyond_smoke}
    if is_first:  # the first variant is the one that a compiler may rewrite
        tiers[Shared] = beyond_smoke if dtype is DType.FP32 else TIERS[-1]
        tiers[Exposed] = TIERS[-1] if dtype.is_float else beyond_smoke
        if commutes:
            tiers[Mirrored] = beyond_smoke if dtype is DType.FP32 else TIERS[-1]
    return tiers
