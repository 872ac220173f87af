"""What an audit finds out about a suite."""

from msgspec import Struct

from tosavec.schemas import TOOL_VERSION

AUDIT_FORMAT = 1


class Planting(Struct, frozen=True):
    """One fault in one type row."""

    op: str
    types: str
    caught_by: str | None
    """The first test that it fails."""


class FaultFinding(Struct, frozen=True):
    name: str
    kind: str
    summary: str
    rows: tuple[Planting, ...]

    @property
    def missed(self) -> list[Planting]:
        return [row for row in self.rows if not row.caught_by]


class RewriteFinding(Struct, frozen=True):
    name: str
    kind: str
    summary: str
    compiler: str
    modelled_on: str
    batch: int
    caught_by: str | None
    """A graph test that it fails."""


class Note(Struct, frozen=True, order=True):
    """Something about a test or an operator: a variant, a way of spoiling, a type row or a rule."""

    subject: str
    detail: str


class Audit(Struct, frozen=True, kw_only=True):
    format: int = AUDIT_FORMAT
    tool_version: str = TOOL_VERSION
    tests: int
    faults: tuple[FaultFinding, ...]
    rewrites: tuple[RewriteFinding, ...] = ()
    uncounted_rewrites: tuple[str, ...] = ()
    """Those that need an operator or a type which none of the graph tests has."""
    variants: tuple[str, ...]
    """The legal variants that ran."""
    unfair: tuple[Note, ...]
    """Tests that a legal variant fails."""
    lenient: tuple[Note, ...]
    """Tests that accept zeroed, negated or rolled output, though it is not the right answer."""
    undecided: tuple[Note, ...] = ()
    """Graph tests that allow too much for even the right answer to pass."""
    untested_rows: tuple[Note, ...]
    untested_rules: tuple[Note, ...]
    """Those whose check a validator can lack, and still refuse every negative test."""
    blunt: tuple[Note, ...] = ()
    """Negative tests that a validator refuses even without the check of their rule."""
    errors: tuple[Note, ...]
    """Tests that could not be audited."""
    beyond_limits: tuple[Note, ...] = ()
    """Faults and type rows that the limits rule out, with the evidence. They do not count."""
    witnesses: tuple[Note, ...] = ()
    """Faults that survive, each with another test that catches it within the limits."""

    @property
    def passed(self) -> bool:
        untested = self.untested_rows + self.untested_rules
        gaps = self.unfair, self.lenient, self.undecided, untested, self.blunt, self.errors
        caught_rewrites = all(rewrite.caught_by for rewrite in self.rewrites)
        return not any(gaps) and caught_rewrites and not any(fault.missed for fault in self.faults)
