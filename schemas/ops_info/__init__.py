"""The records of an ops_info profile."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from tosavec.schemas.errors import BadInput
from tosavec.schemas.ops_info.generator_args import Count, GeneratorArgs, Names
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.spec import Spec
from tosavec.schemas.suite.compliance import Tolerance

SCHEMA_FILE = Path(__file__).parents[1] / "ops_info.schema.json"


def _about(text: str) -> Meta:
    return Meta(description=text)


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


Switch = bool | str
"""Arm's files write "true", which becomes a bool on reading."""
Values = dict[str, tuple[str | int, ...]]
FromVersion = Annotated[str, _about("Skipped unless the selected TOSA is this one or later.")]
ToVersion = Annotated[str, _about("Skipped unless the selected TOSA is this one or earlier.")]


class Group(_Record, frozen=True):
    """Sets of options whose tests share a tier."""

    generator_args: Annotated[
        tuple[GeneratorArgs | tuple[str, ...], ...],
        _about("Each is an object of options, or the same as a list of flags."),
    ]
    calls: Annotated[
        Names, _about("Lines such as 1x8x8x3 oc=16. Each set of options is used with each line.")
    ] = ()
    tier: Annotated[str, _about("smoke, standard or thorough.")] = DEFAULT_TIER
    level: Annotated[str, _about("8k; or none, for tests that only `--level none` has.")] = "8k"
    selector: Annotated[str, _about("The entry of `selection` that thins these tests.")] = "default"
    supports_all: Annotated[
        Names, _about("Only if all of these profiles and extensions are selected.")
    ] = ()
    supports_any: Annotated[
        Names, _about("Only if one of these profiles and extensions is selected.")
    ] = ()
    from_version: FromVersion = ""
    to_version: ToVersion = ""
    bundle: Annotated[bool, _about("Put each type row's calls side by side in one test.")] = False
    no_negative_tests: Annotated[Switch, _about("Leave out this group's negative tests.")] = False
    negative_dim_range: Annotated[
        str | tuple[int, int], _about("The dimensions of negative tests, such as 1,10.")
    ] = ""


class Criteria(_Record, frozen=True):
    """How the tests of the groups that name this entry are thinned."""

    maximum: Annotated[
        Count | None, _about("The most tests in all; with permutes, for each combination.")
    ] = None
    permutes: Annotated[
        Names, _about("Parameters: each combination of their values gets tests of its own.")
    ] = ()
    full_params: Annotated[Names, _about("Parameters that keep a test for each value.")] = ()
    groups: Annotated[Names, _about("Parameters that keep each value for each type.")] = ()
    specifics: Annotated[Values, _about("Keep every test with one of these values.")] = {}
    params: Annotated[
        Values, _about("Keep a test for each of these values; with none given, for every value.")
    ] = {}
    preselected: Annotated[
        tuple[dict[str, str | int], ...], _about("Keep a test for each of these combinations.")
    ] = ()
    sparsity: Annotated[
        dict[str, Count], _about("In permutes, this many values of a parameter count as one.")
    ] = {}
    full_sparsity: Annotated[Switch, _about("Apply sparsity to params and full_params too.")] = (
        False
    )
    exclude_patterns: Annotated[
        Names, _about("Drop tests whose name has one of these regexes.")
    ] = ()
    all: Annotated[Switch, _about("Keep every test that no pattern excludes.")] = False
    num_errorifs: Annotated[Count | None, _about("The most negative tests for each rule.")] = None
    errorifs: Annotated[dict[str, Names], _about("Names of Arm's negative tests: skipped.")] = {}
    missing_errorifs: Annotated[Switch, _about("Concerns errorifs, and is skipped too.")] = False


class LiteralCase(_Record, frozen=True):
    """A test written out in full. Arguments go by the specification's names."""

    name: Annotated[str, _about("Ends the test's name.")]
    dtypes: Annotated[tuple[str, ...], _about("The input's types; one test for each.")]
    inputs: Annotated[dict[str, Any], _about("Nested lists of numbers, or inf, -inf, nan.")] = {}
    attributes: Annotated[dict[str, Any], _about("The operator's attributes.")] = {}
    expected: Annotated[dict[str, Any], _about("Outputs to check against the reference.")] = {}
    types: Annotated[
        dict[str, str], _about("Types that the input's leaves open, such as output or weight.")
    ] = {}
    constants: Annotated[tuple[str, ...], _about("Data inputs to make constants.")] = ()
    dynamic: Annotated[bool, _about("Zero points and the like arrive at run time.")] = False
    tier: Annotated[str, _about("smoke, standard or thorough.")] = DEFAULT_TIER


class Like(_Record, frozen=True):
    """The groups of an entry of TOSA 1.0, for the type rows that TOSA 1.1 adds."""

    op: Annotated[str, _about("The operator whose groups these are. Default: its own.")] = ""
    types: Annotated[
        dict[str, str], _about("For a type that those groups lack, the one to treat it as.")
    ] = {}
    type_rows: Annotated[Names, _about("Only the new rows of all these kinds.")] = ()


class Entry(_Record, frozen=True):
    """One operator's tests and tolerance."""

    group: Annotated[str, _about("The folder of its tests within a suite.")] = ""
    support_for: Annotated[
        Names, _about("random_const_inputs makes some inputs constants; any test can be lazy.")
    ] = ()
    profile: Annotated[Names, _about("Only if one of these profiles is selected.")] = ()
    from_version: FromVersion = ""
    to_version: ToVersion = ""
    compliance: Annotated[Tolerance | None, _about("Default: the specification's.")] = None
    generation: Annotated[dict[str, Group], _about("Groups of generated tests, by any name.")] = {}
    selection: Annotated[dict[str, Criteria], _about("Ways to thin groups, by selector.")] = {}
    cases: Annotated[tuple[LiteralCase, ...], _about("Tests written out in full.")] = ()
    like: Annotated[Like | None, _about("In the folder tosa-1.1: groups to take over.")] = None
    gen_filter: Annotated[str, _about("Arm's pattern for its operator names. No effect.")] = ""


def admits(spec: Spec, earliest: str, latest: str) -> bool:
    """Whether its version is in the range. Either end may be empty, and 1.0 is every 1.0.x."""
    ours, low, high = spec.version[:3], _version(earliest), _version(latest)
    return low <= ours[: len(low)] and ours[: len(high)] <= high


def _version(text: str) -> tuple[int, ...]:
    match = re.fullmatch(r"v?(\d{1,9}(?:\.\d{1,9}){0,2})(?:[-.]?draft)?", text.strip().lower())
    if text and not match:
        raise BadInput(f"{text!r} is no version, such as 1.0.2")
    return tuple(map(int, match[1].split("."))) if match else ()


def file_name(text: str, kind: str) -> str:
    """A name that becomes part of a path, and so can lead nowhere else on any system."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}(?<!\.)", text, re.ASCII):
        raise BadInput(
            f"the {kind} {text!r} becomes a folder's name, so it takes 1 to 80 letters, digits"
            " and _ . + -, and starts with a letter or a digit"
        )
    return text.lower()
