"""An audit under limits counts only what such a device can have."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from tosavec.audit.reach import Gaps, Reach, reach_of
from tosavec.runner.workers.executor import Executor
from tosavec.runner.workers.work import Lost
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results.audit import Audit, FaultFinding
from tosavec.schemas.selection import Selection


def within_limits(
    audit: Audit, ops: Sequence[str], selection: Selection, executor: Executor
) -> Audit:
    """`ops` names an operator once for each of its type rows that the audit counts."""
    found, gaps = Reach(), _gaps(audit, ops)
    for part, answer in executor.map(partial(reach_of, selection), gaps, None) if gaps else ():
        if isinstance(answer, Lost):
            raise BadInput(f"the search within the limits stopped at {part.op}: {answer.cause}")
        found.beyond |= answer.beyond
        found.witnesses += answer.witnesses
    faults = [_without(fault, found) for fault in audit.faults]
    untested = [row for row in audit.untested_rows if (row.subject, row.detail) not in found.beyond]
    return structs.replace(
        audit,
        faults=tuple(fault for fault in faults if fault.rows),
        untested_rows=tuple(untested),
        beyond_limits=tuple(sorted(found.beyond.values())),
        witnesses=tuple(sorted(found.witnesses)),
    )


def _gaps(audit: Audit, ops: Sequence[str]) -> list[Gaps]:
    gaps = {op: Gaps(op, rows) for op, rows in Counter(ops).items()}
    for fault in audit.faults:
        for row in fault.missed:
            gaps[row.op].survivors.add((fault.name, (row.op, row.types)))
    for note in audit.untested_rows:
        gaps[note.subject].untested.add((note.subject, note.detail))
    return [one for one in gaps.values() if one.survivors or one.untested]


def _without(fault: FaultFinding, found: Reach) -> FaultFinding:
    def counts(row: tuple[str, str]) -> bool:
        return row not in found.beyond and (fault.name, row) not in found.beyond

    return structs.replace(fault, rows=tuple(r for r in fault.rows if counts((r.op, r.types))))
