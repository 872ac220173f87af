"""Arm's dialect of ops_info, translated into ours as it is read.

Arm's files give options as lists of flags and switches as text. They also cover other versions of
TOSA, so what cannot apply is skipped with a note where in ours it would be a mistake.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from tosavec.generator.cases.negative import Dims
from tosavec.generator.cases.origin import types_of
from tosavec.generator.cases.parameters import Parameter, parameters_of
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.profiles.options import (
    OptionSet,
    check_dim_range,
    has_valid_values,
    idle_options,
    is_filtered_out,
    is_usable,
)
from tosavec.generator.profiles.thinning import Thinning, parameters_named
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import wire
from tosavec.schemas.ops_info import Entry, Group, Switch
from tosavec.schemas.ops_info.findings import Place
from tosavec.schemas.ops_info.generator_args import FLAGS, FlagPlace, GeneratorArgs
from tosavec.schemas.profiles import TYPE_NAMES, extensions_of
from tosavec.schemas.spec import TOSA_1_1, Spec

_OTHER_OPERATORS = ("FULLY_CONNECTED", "DIV_SHAPE")
_OTHER_TYPES = re.compile(r"bs\d+_\w+_\w+|uint8|uint16|shape", re.I)
_OTHER_MODES = ("extra_test_directories", "generator_select", "stable_random_gen")
SUPPORT_FOR = ("lazy_data_gen", "random_const_inputs", *_OTHER_MODES)
_OPTION_OF_FLAG = {spelling: flag.name for flag in FLAGS.values() for spelling in flag.spellings}
_ALIASES = {
    "data": ("s",),
    "out_type": ("output_type", "output_dtype"),
    "acc_type": ("accum_type",),
    "perms": ("perm",),
    "round": ("rounding",),
    "out_pad": ("pad",),
    "padding": ("pad",),
    "scale32": ("scale",),
}
"""Arm's names for our parameters."""


def wrote(groups: Iterable[Group]) -> bool:
    """Groups that hold flag lists alone are Arm's, and keep the defaults of Arm's generator."""
    return not any(isinstance(given, GeneratorArgs) for g in groups for given in g.generator_args)


def check_support_for(entry: Entry, place: Place) -> None:
    for index, name in enumerate(entry.support_for):
        mode = (place / "support_for" / index).choose(name, SUPPORT_FOR, "value")
        if mode in _OTHER_MODES:
            place.skip("skipped modes of Arm's generator (support_for)", mode)


def is_other_operator(name: str, spec: Spec) -> bool:
    """Whether only another version of TOSA has it."""
    return name in _OTHER_OPERATORS or (name in wire.OPS_1_1.split() and not spec.has(TOSA_1_1))


def other_extensions(group: Group, spec: Spec) -> list[str]:
    """Those that it asks for, and only another version of TOSA has."""
    names = [name.strip().lower() for name in (*group.supports_all, *group.supports_any)]
    known = extensions_of(spec)
    unknown = [name for name in names if name.startswith("tosa-ext-") and name not in known]
    return unknown if wrote([group]) else []


def option_sets(
    operator: Operator, entry: Entry, group: Group, place: Place, spec: Spec
) -> Iterator[OptionSet]:
    """The usable ones of a group, whether they are objects or lists of flags."""
    mixes_constants = "random_const_inputs" in map(str.lower, entry.support_for)
    for index, given in enumerate(group.generator_args):
        at = place / "generator_args" / index
        if isinstance(given, GeneratorArgs):
            options = OptionSet(operator, given, at, spec)
            usable = options if is_usable(options) else None
        else:
            usable = from_flags(OptionSet(operator, _parse_flags(given, at), at, spec))
        if usable and mixes_constants and operator.kind is OperatorKind.PLAIN:
            yield replace(usable, args=structs.replace(usable.args, random_const_inputs=True))
        elif usable:
            yield usable


def _parse_flags(flag_list: Sequence[str], place: Place) -> GeneratorArgs:
    """Each flag is followed by any number of values, and may repeat."""
    words: dict[str, list[str]] = {}
    current: list[str] | None = None
    for index, word in enumerate(flag_list):
        with (place / index).checking():
            if word.startswith("--"):
                flag, equals, value = word.partition("=")
                current = []  # takes the values of a flag that is unknown
                option = _OPTION_OF_FLAG[choose(flag, _OPTION_OF_FLAG, "flag")]
                current = words.setdefault(option, [])
                if equals:
                    current.append(value)
            elif current is None:
                raise BadInput(f"{word!r} follows no flag")
            else:
                current.append(word)
    values = {}
    for option, given in words.items():
        with place.checking():
            values[option] = FLAGS[option].read(given)
    return GeneratorArgs(**values)


def from_flags(options: OptionSet, skip_unsuited: bool = True) -> OptionSet | None:
    """Without the types and ranks that the operator lacks. None if no test can come of it."""
    options = replace(options, place=FlagPlace(**vars(options.place)))
    if is_filtered_out(options):
        return None
    given = suited = options.args
    if skip_unsuited:
        suited = structs.replace(
            given,
            target_dtype=tuple(name for name in given.target_dtype if _keeps_type(options, name)),
            target_shape=tuple(s for s in given.target_shape if _keeps_rank(options, len(s))),
            target_rank=tuple(rank for rank in given.target_rank if _keeps_rank(options, rank)),
        )
    for option in idle_options(options):
        options.note_no_effect(option)
    options = replace(options, args=suited)
    has_types = suited.target_dtype or not given.target_dtype
    asks_for_shapes = given.target_shape or given.target_rank
    has_shapes = suited.target_shape or suited.target_rank or not asks_for_shapes
    return options if has_valid_values(options) and has_types and has_shapes else None


def _keeps_type(options: OptionSet, name: str) -> bool:
    """A name that is no type at all stays, to be reported as a mistake."""
    operator, place, key = options.operator, options.place, name.strip().lower()
    if _OTHER_TYPES.fullmatch(key) or (
        key in TYPE_NAMES and not options.spec.has(DType(key).since)
    ):
        place.skip(f"skipped types outside TOSA {options.spec.version}", key)
        return False
    if key in TYPE_NAMES and key not in types_of(operator):
        place.skip("skipped types that an operator lacks", f"{operator.name.lower()} {key}")
        return False
    return True


def _keeps_rank(options: OptionSet, rank: int) -> bool:
    if rank in legal_ranks(options.operator, options.spec):
        return True
    op = options.operator.name.lower()
    options.place.skip("skipped ranks that an operator lacks", f"{op} {rank}")
    return False


def parameters_with_aliases(operator: Operator) -> dict[str, Parameter]:
    ours = parameters_of(operator)
    aliases = {alias: read for name, read in ours.items() for alias in _ALIASES.get(name, ())}
    return aliases | ours


def thinning_of(operator: Operator, entry: Entry, selector: str, place: Place) -> Thinning:
    """That entry of `selection`, checked."""
    criteria, op = entry.selection[selector], operator.name.lower()
    parameters = parameters_with_aliases(operator)
    groups = entry.generation.values()
    users = [group for group in groups if group.selector.lower() == selector.lower()]
    is_arms = wrote(users or groups)
    for key, name in parameters_named(criteria):
        if is_arms and name.lower() not in parameters:
            place.skip("skipped parameters that our tests do not have", f"{op} {name}")
        else:
            (place / key).choose(name, parameters, "parameter")
    keys = ("all", "full_sparsity", "missing_errorifs")
    switches = {key: _is_on(getattr(criteria, key), place / key) for key in keys}
    if criteria.errorifs or criteria.missing_errorifs:
        place.skip("skipped Arm's test names (errorifs), as ours cover each rule", op)
    if not users and not is_arms:
        place.skip("entries of selection that no group names", f"{op} {selector}")
    criteria = structs.replace(criteria, **switches)
    return Thinning(op, parameters, criteria, place, criteria.permutes, criteria.maximum or 1)


def with_default_permutes(thinning: Thinning, group: Group) -> Thinning:
    """Unless it is told otherwise, Arm's generator keeps four tests of each rank and type."""
    if thinning.permutes or not wrote([group]):
        return thinning
    return replace(thinning, permutes=("rank", "type"), most_each=thinning.criteria.maximum or 4)


def negative_depth(
    group: Group, thinning: Thinning | None, options: Sequence[OptionSet], place: Place
) -> str | None:
    """Arm's groups have negative tests unless they say otherwise. None: the options decide."""
    if _is_on(group.no_negative_tests, place / "no_negative_tests"):
        return "none"
    if not wrote([group]) or any(one.args.negative_tests != "none" for one in options):
        return None
    return "positions" if thinning and (thinning.criteria.num_errorifs or 1) > 1 else "rules"


def dim_range(given: str | tuple[int, int], place: Place) -> Dims:
    with place.checking():
        if given and isinstance(given, str):
            if not (match := re.fullmatch(r"\s*([+-]?\d{1,18})\s*,\s*([+-]?\d{1,18})\s*", given)):
                raise BadInput(f"{given!r} is not MIN,MAX")
            given = int(match[1]), int(match[2])
        if isinstance(given, tuple):
            check_dim_range(*given)
            return given
    return None


def _is_on(switch: Switch, place: Place) -> bool:
    return place.choose(str(switch), ("true", "false"), "value") == "true"
