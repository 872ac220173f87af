"""Measures a suite: which planted faults it catches, and whether it is fair and complete."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

from tosavec.audit.examination import Chosen, Findings, examine
from tosavec.audit.faults import CATALOGUE, Fault
from tosavec.audit.limited import within_limits
from tosavec.audit.rewrites import REWRITES
from tosavec.generator.limits.fit import has_types
from tosavec.generator.negative import error_rules
from tosavec.operators import IllegalGraph, operators_for
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import TypeRow
from tosavec.runner.backends import Crashed, Rejected
from tosavec.runner.sources import Source
from tosavec.runner.workers.executor import Executor
from tosavec.runner.workers.work import Lost
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.results.audit import Audit, FaultFinding, Note, Planting, RewriteFinding
from tosavec.schemas.selection import GRAPH, Facts, Selection
from tosavec.verify.variants import variants_for
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS

Answer = tuple[object, Findings | Lost]
Progress = Callable[[Iterator[Answer], int], Iterable[Answer]]

GRAPHS_IN_A_GROUP = 200
_ALL = Selection()


def audit_suite(
    sources: Sequence[Source],
    chosen: Chosen,
    selection: Selection,
    executor: Executor,
    progress: Progress = lambda answers, total: answers,
) -> Audit:
    """Faults, rewrites, type rows and rules that the selection leaves out are not counted."""
    found, groups = Findings(), _grouped(sources)
    answers = executor.map(partial(_examine_groups, chosen), groups, None)
    for group, answer in progress(answers, len(groups)):
        if isinstance(answer, Lost):
            raise BadInput(f"the audit stopped at {group}: {answer.cause}")
        found.add(answer)
    rows = [] if selection.kind == "graph" else _selected_rows(selection)
    rules = _selected_rules(selection, rows)
    variants = [
        *variants_for(selection.spec),
        *(SEQUENCE_VARIANTS if found.graph_operators else ()),
    ]
    if selection.test_type == "negative":
        rows, variants = [], []  # only positive tests can catch a fault or cover a row
    faults = [_finding(CATALOGUE[name], rows, found) for name in sorted(chosen.faults)]
    if selection.limits and found.graph_operators:
        for op, row in _selected_rows(selection):  # the device has them, even if no graph does
            found.graph_operators.add(op)
            found.graph_types.add(row.dtype)
    rewrites = tuple(_rewrite_findings(chosen, found))
    scope = replace(selection, tier=None, kind=None, test_type="both", level=None, limits=None)
    if replace(scope, tosa_version=None) != _ALL:
        # The test that catches one may hold other operators and types than the rewrite's own.
        rewrites = tuple(finding for finding in rewrites if finding.caught_by)
    counted = {finding.name for finding in rewrites}
    uncounted = [name for name in chosen.rewrites if name not in counted]
    audit = Audit(
        tests=len(sources),
        faults=tuple(finding for finding in faults if finding.rows),
        rewrites=rewrites,
        uncounted_rewrites=tuple(uncounted) if found.graph_operators else (),
        variants=tuple(name for name in variants if name in chosen.variants),
        unfair=tuple(sorted(found.unfair)),
        lenient=tuple(sorted(found.lenient)),
        undecided=tuple(sorted(found.undecided)),
        untested_rows=tuple(
            Note(op, str(row)) for op, row in rows if (op, str(row)) not in found.rows
        ),
        untested_rules=tuple(rule for rule in rules if rule not in found.rules),
        blunt=tuple(sorted(found.blunt)),
        errors=tuple(sorted(found.errors)),
    )
    if selection.limits:
        return within_limits(audit, [op for op, _ in rows], selection, executor)
    return audit


def _examine_groups(chosen: Chosen, groups: Sequence[Sequence[Source]]) -> Iterator[Findings]:
    for group in groups:
        found = Findings()
        for source in group:
            try:
                examine(source.load(), chosen, found)
            except (BadInput, Crashed, Rejected, IllegalGraph) as error:
                found.errors.add(Note(source.name, str(error)))
        yield found


def _grouped(sources: Sequence[Source]) -> list[list[Source]]:
    """By operator and types, smallest first: a group drops a fault once it has caught it."""
    groups = defaultdict[object, list[tuple[int, Source]]](list)
    for position, source in enumerate(sources):
        try:
            facts = source.facts
            part = position // GRAPHS_IN_A_GROUP if facts.op == GRAPH else facts.dtypes
            groups[facts.op, part].append((facts.size, source))
        except BadInput:
            groups[None].append((0, source))  # loading it will say why
    return [[source for _, source in sorted(group, key=itemgetter(0))] for group in groups.values()]


def _selected_rows(selection: Selection) -> list[tuple[str, TypeRow]]:
    """CUSTOM has no defined result, so its row needs no test."""
    return [
        (op, row)
        for op, operator in operators_for(selection.spec).items()
        for row in operator.rows
        if operator.kind is not OperatorKind.CUSTOM and _selects(selection, op, row)
    ]


def _selected_rules(selection: Selection, rows: list[tuple[str, TypeRow]]) -> list[Note]:
    """A rule is tested in one or two rows, which limits or a choice of types may leave out."""
    is_narrowed = selection.dtype or selection.profile or selection.extension is not None
    if is_narrowed or selection.limits or selection.test_type == "positive":
        return []
    operators = operators_for(selection.spec)
    return [Note(op, rule.name) for op in dict(rows) for rule in error_rules(operators[op])]


def _selects(selection: Selection, op: str, row: TypeRow) -> bool:
    data = tuple(t for name, t in row.types.items() if name not in ("acc_t", "index_t", "resize_t"))
    needs = row.support
    facts = Facts("", op, data or tuple(DType), needs.profiles, needs.extensions, False, "smoke")
    of_rows = replace(selection, k=(), test_type="both", kind=None)
    operator = operators_for(selection.spec)[op]
    is_on_device = not selection.limits or has_types(selection.limits, operator, row)
    return is_on_device and of_rows.matches(facts)


def _finding(fault: Fault, rows: list[tuple[str, TypeRow]], found: Findings) -> FaultFinding:
    plantings = tuple(
        Planting(op, str(row), found.caught.get((fault.name, (op, str(row)))))
        for op, row in fault.rows
        if (op, row) in rows
    )
    return FaultFinding(fault.name, fault.kind, fault.summary, plantings)


def _rewrite_findings(chosen: Chosen, found: Findings) -> Iterator[RewriteFinding]:
    """Of the rewrites whose operators and types occur in some graph test or other."""
    for name in chosen.rewrites:
        rewrite = REWRITES[name]
        if rewrite.rule.may_match(found.graph_operators, found.graph_types):
            yield RewriteFinding(
                name,
                rewrite.kind,
                rewrite.summary,
                rewrite.compiler,
                rewrite.modelled_on,
                rewrite.batch,
                found.caught.get(name),
            )
