"""An audit's findings, for a person at a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tosavec.schemas.results.audit import Audit, FaultFinding, Note

SHOWN = 12


def lines(audit: Audit, verbose: bool) -> Iterator[str]:
    """With `verbose`, nothing is cut short, and each caught fault names a test that catches it."""
    most = None if verbose else SHOWN
    for fault in audit.faults if verbose else ():
        if test := next((row.caught_by for row in fault.rows if row.caught_by), None):
            yield f"caught {fault.name} with {test}"
    for rewrite in audit.rewrites if verbose else ():
        if rewrite.caught_by:
            yield f"caught {rewrite.name} with {rewrite.caught_by}"
    missed = [fault for fault in audit.faults if fault.missed]
    yield from section("Faults that survive", [_survivor(fault, verbose) for fault in missed], most)
    survivors = [f"{r.name}: {r.summary}" for r in audit.rewrites if not r.caught_by]
    yield from section("Unsound rewrites that survive", survivors, most)
    for title, entries in note_sections(audit).items():
        yield from section(title, entries, most)
    if audit.faults:
        yield from _fault_table(audit)
    if audit.rewrites:
        yield from _rewrite_table(audit)
    yield (
        f"{audit.tests} tests: {len(_by_subject(audit.unfair))} fail one of {len(audit.variants)}"
        f" legal variants, {len(_by_subject(audit.lenient))} accept spoiled output;"
        f" {len(audit.untested_rows)} type rows and {len(audit.untested_rules)} rules have no test"
    )


def note_sections(audit: Audit) -> dict[str, list[str]]:
    sections = (
        ("Survivors that another test within the limits catches", audit.witnesses),
        ("Faults and type rows that the device cannot have", audit.beyond_limits),
        ("Tests that fail a legal variant", audit.unfair),
        ("Tests that accept spoiled output", audit.lenient),
        ("Tests that are undecided", audit.undecided),
        ("Type rows without a test", audit.untested_rows),
        ("ERROR_IF rules without a test", audit.untested_rules),
        ("Negative tests that break a second rule", audit.blunt),
        ("Tests that could not be audited", audit.errors),
    )
    return {title: _by_subject(notes) for title, notes in sections}


def section(title: str, entries: Sequence[str], most: int | None) -> Iterator[str]:
    if entries:
        yield f"{title}:"
        yield from (f"  {entry}" for entry in entries[:most])
        if most and len(entries) > most:
            yield f"  ... and {len(entries) - most} more; --verbose lists them"
        yield ""


def _survivor(fault: FaultFinding, verbose: bool) -> str:
    rows = [f"{row.op} {row.types}" for row in fault.missed]
    where = "; ".join(rows if verbose or len(rows) <= 2 else [*rows[:2], "..."])
    return f"{fault.name}, in {len(rows)} of {len(fault.rows)} type rows: {where}"


def _by_subject(notes: Sequence[Note]) -> list[str]:
    details = defaultdict(list)
    for note in notes:
        details[note.subject].append(note.detail)
    return [f"{subject}: {'; '.join(texts)}" for subject, texts in details.items()]


def _fault_table(audit: Audit) -> Iterator[str]:
    kinds = defaultdict(list)
    for fault in audit.faults:
        kinds[fault.kind].append(fault)
    yield f"{'Kind of fault':42}{'caught in every row':>20}{'type rows caught':>20}"
    for kind, faults in (*sorted(kinds.items()), ("all", audit.faults)):
        rows = [row for fault in faults for row in fault.rows]
        whole = f"{sum(not fault.missed for fault in faults)} of {len(faults)}"
        yield f"{kind:42}{whole:>20}{f'{sum(bool(r.caught_by) for r in rows)} of {len(rows)}':>20}"
    yield ""


def _rewrite_table(audit: Audit) -> Iterator[str]:
    kinds, batches = defaultdict(list), defaultdict(list)
    for rewrite in audit.rewrites:
        kinds[rewrite.kind].append(rewrite)
        batches[f"batch {rewrite.batch}"].append(rewrite)
    parts = [*sorted(kinds.items()), *sorted(batches.items()), ("all", list(audit.rewrites))]
    yield f"{'Kind of unsound rewrite':42}{'caught':>20}"
    for title, rewrites in parts:
        caught = sum(1 for rewrite in rewrites if rewrite.caught_by)
        yield f"{title:42}{f'{caught} of {len(rewrites)}':>20}"
    if audit.uncounted_rewrites:
        count = len(audit.uncounted_rewrites)
        yield f"{count} more are not counted: no graph test has their operators or types"
    yield ""
