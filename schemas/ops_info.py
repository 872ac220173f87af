"""The records of an ops_info profile."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from tosavec.schemas.compliance import Tolerance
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
    attributes: dict[str, Any] = {}
    expected: Annotated[dict[str, Any], _about("Checked against the reference.")] = {}
    tier: Annotated[str, _about("smoke, standard or thorough.")] = DEFAULT_TIER


class Entry(_Record, frozen=True):
    """One operator's tests and tolerance."""

    group: Annotated[str, _about("The folder of its tests within a suite.")] = ""
    support_for: tuple[str, ...] = ()
    compliance: Annotated[Tolerance | None, _about("Default: the specification's.")] = None
    generation: dict[str, Group] = {}
    selection: dict[str, Criteria] = {}
    cases: tuple[LiteralCase, ...] = ()
