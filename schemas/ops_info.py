"""The records of an ops_info profile."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from tosavec.schemas.compliance import Tolerance
from tosavec.schemas.errors import BadInput
from tosavec.schemas.generator_args import Count, GeneratorArgs
from tosavec.schemas.profiles import DEFAULT_TIER


def _about(text: str) -> Meta:
    return Meta(description=text)


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Group(_Record, frozen=True):
    """Families of tests that share a tier."""

    generator_args: Annotated[
        tuple[GeneratorArgs | tuple[str, ...], ...],
        _about("Each item is an object of options, or the same as a list of flags."),
    ]
    tier: Annotated[str, _about("smoke, standard or thorough.")] = DEFAULT_TIER
    selector: Annotated[str, _about("The entry of `selection` that thins these tests.")] = "default"


class Criteria(_Record, frozen=True):
    """How a group's tests are thinned."""

    maximum: Annotated[Count | None, _about("The most tests for each rank and type.")] = None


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


class Entry(_Record, frozen=True):
    """One operator's tests and tolerance."""

    group: Annotated[str, _about("The folder of its tests within a suite.")] = ""
    support_for: tuple[str, ...] = ()
    compliance: Annotated[Tolerance | None, _about("Default: the specification's.")] = None
    generation: dict[str, Group] = {}
    selection: dict[str, Criteria] = {}
    cases: tuple[LiteralCase, ...] = ()


def file_name(text: str, kind: str) -> str:
    """A name that becomes part of a path, and so can lead nowhere else on any system."""
    if not re.fullmatch(r"\w[\w.+-]{0,79}(?<!\.)", text, re.ASCII):
        raise BadInput(
            f"the {kind} {text!r} becomes a folder's name, so it takes 1 to 80 letters, digits"
            " and _ . + -, and starts with a letter or a digit"
        )
    return text.lower()
