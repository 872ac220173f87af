"""What a suite or a run covers, and the JSON Schema of that."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.results import Flags
from tosavec.schemas.results.audit import Note
from tosavec.schemas.spec import DEFAULT_SPEC

COVERAGE_FORMAT = 1
SCHEMA_FILE = Path(__file__).parents[1] / "coverage.schema.json"
MEASURES = ("rows", "shapes", "attributes", "pairs", "recipes", "rules")
GRAPHS_APART = "of several operators (see --kind graph)"

Counts = dict[str, int]
"""The number of tests for each name. One with no test is a hole."""


class Share(Struct, frozen=True):
    """How many are covered, of those that a legal test could cover."""

    covered: int = 0
    of: int = 0

    @classmethod
    def among(cls, counts: Iterable[int]) -> "Share":
        numbers = list(counts)
        return cls(sum(map(bool, numbers)), len(numbers))

    def __add__(self, other: "Share") -> "Share":
        return Share(self.covered + other.covered, self.of + other.of)


class RowCoverage(Struct, frozen=True):
    """One type row of an operator."""

    types: dict[str, str]
    """By the specification's type variables, the data's first. Empty for control flow."""
    tests: int
    shapes: dict[str, Counts]
    """For each facet, such as rank, its classes."""
    attributes: dict[str, Counts]
    recipes: Counts
    pairs: Share
    missing_pairs: dict[str, list[str]]
    """For a class, as `facet: class`, those of later facets that no test has it with."""

    @property
    def shares(self) -> dict[str, Share]:
        def of_facets(facets: dict[str, Counts]) -> Share:
            return Share.among(count for counts in facets.values() for count in counts.values())

        return {
            "rows": Share.among([self.tests]),
            "shapes": of_facets(self.shapes),
            "attributes": of_facets(self.attributes),
            "pairs": self.pairs,
            "recipes": Share.among(self.recipes.values()),
            "rules": Share(),
        }


class OperatorCoverage(Struct, frozen=True):
    name: str
    rows: tuple[RowCoverage, ...]
    rules: Counts
    """Its ERROR_IF rules, with the negative tests that break each."""

    @property
    def shares(self) -> dict[str, Share]:
        return total(self.rows) | {"rules": Share.among(self.rules.values())}


def total(parts: Iterable[RowCoverage | OperatorCoverage]) -> dict[str, Share]:
    shares = [part.shares for part in parts]
    return {name: sum((one[name] for one in shares), Share()) for name in MEASURES}


class Coverage(Struct, frozen=True, kw_only=True):
    """As `tosavec coverage --json` writes it."""

    format: int = COVERAGE_FORMAT
    tool_version: str = TOOL_VERSION
    spec_version: str = str(DEFAULT_SPEC.version)
    suite_path: str | None = None
    """None for tests made in memory."""
    implementation: str | None = None
    """For the results of a run, of which only what passed is counted."""
    incomplete: bool = False
    """Whether that run was interrupted, or lacks shards."""
    selection: Flags = {}
    """With the flags of the suite and of the run, where they narrow what could be covered."""
    tests: int
    """How many were counted."""
    not_counted: Counts = {}
    """Selected tests that cover nothing, by the reason."""
    errors: tuple[Note, ...] = ()
    """Tests that could not be read, or are not what their descriptors say."""
    totals: dict[str, Share]
    operators: tuple[OperatorCoverage, ...]


def json_schema() -> bytes:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return to_json({"$schema": dialect, **msgspec.json.schema(Coverage)})
