"""What one test shows: the faults and rewrites that it catches, and whether it is fair."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tosavec.audit.faults import Fault, faults_of
from tosavec.audit.rewrites import REWRITES
from tosavec.audit.validators import slips_through
from tosavec.generator.case import Planned
from tosavec.operators import OPERATORS, Call, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import Patch, bind, evaluate
from tosavec.operators.facts import operators_of
from tosavec.operators.record import OperatorKind, Reference
from tosavec.operators.rules import type_row
from tosavec.operators.support import TypeRow
from tosavec.runner.backends import Crashed, Rejected
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NO_ATTRIBUTES, Graph
from tosavec.schemas.results.audit import Note
from tosavec.schemas.selection import GRAPH
from tosavec.schemas.suite.bundles import members_of
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.grading import Judge, grade
from tosavec.verify.variants import variants_for
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS
from tosavec.verify.variants.sequences.record import Outputs

Row = tuple[str, str]
"""An operator and one of its type rows, as text."""

SPOILERS: dict[str, Callable[[Array], Array]] = {
    "zeroed": np.zeros_like,
    "negated": lambda values: ~values if values.dtype == bool else -values,
    "rolled": lambda values: np.roll(values, 1),
}


@dataclass(frozen=True)
class Chosen:
    """What to try. These are names, so that a worker loads only the faults that it meets."""

    faults: Collection[str]
    rewrites: Collection[str]
    variants: Collection[str]


@dataclass
class Findings:
    """What a group of tests shows."""

    caught: dict[tuple[str, Row] | str, str] = field(default_factory=dict)
    """The test that catches a fault in a row, or a rewrite."""
    rows: set[Row] = field(default_factory=set)
    rules: set[Note] = field(default_factory=set)
    graph_operators: set[str] = field(default_factory=set)
    graph_types: set[str] = field(default_factory=set)
    unfair: set[Note] = field(default_factory=set)
    lenient: set[Note] = field(default_factory=set)
    undecided: set[Note] = field(default_factory=set)
    blunt: set[Note] = field(default_factory=set)
    errors: set[Note] = field(default_factory=set)

    def add(self, other: "Findings") -> None:
        for key, test in other.caught.items():
            self.caught[key] = min(test, self.caught.get(key, test))
        for name, notes in vars(other).items():
            if isinstance(notes, set):
                getattr(self, name).update(notes)


def examine(test: Test, chosen: Chosen, found: Findings) -> None:
    """A fault or a rewrite that `found` has as caught is not tried again."""
    if test.negative:
        _examine_negative(test, found)
    elif test.op == GRAPH:
        _examine_graph(test, chosen, found)
    else:
        for member in members_of(test):
            _examine_operator(member, chosen, found)


class _Trial:
    """Runs one positive test in other ways than the reference's."""

    def __init__(self, test: Test, right: list[Array]) -> None:
        self.test, self.right, self.judge = test, right, Judge(test)
        if not self.judge.accepts(right):
            raise BadInput(f"the reference itself fails it: {grade(test, right)}")

    def fails(self, run: Outputs) -> bool:
        return self.refuses(self.outputs(run))

    def outputs(self, run: Outputs) -> list[Array] | None:
        try:
            return run(self.test) or self.right
        except (Crashed, Rejected, Unpredictable, BadInput):
            return None  # it led the graph astray: to a shape that does not fit, or a long loop

    def refuses(self, outputs: list[Array] | None) -> bool:
        if outputs is None:
            return True
        is_same = all(a.tobytes() == b.tobytes() for a, b in zip(outputs, self.right, strict=True))
        return not is_same and not self.judge.accepts(outputs)

    def has_other_values(self, outputs: list[Array]) -> bool:
        """Than the right ones, if only within the tolerance. One NaN is as good as another."""
        for tensor, ours, right in zip(self.test.outputs, outputs, self.right, strict=True):
            widen, is_float = tensor.dtype.widen, tensor.dtype.is_float
            if not np.array_equal(widen(ours), widen(right), equal_nan=is_float):
                return True
        return False

    def accepted_spoils(self) -> Iterator[Note]:
        for how, spoil in SPOILERS.items():
            for index, tensor in enumerate(self.test.outputs):
                dtype = tensor.dtype
                values = dtype.widen(self.right[index])
                spoiled = dtype.store(spoil(values))
                if np.array_equal(dtype.widen(spoiled), values, equal_nan=dtype.is_float):
                    continue  # the right answer leaves no way to tell
                if self.judge.accepts([*self.right[:index], spoiled, *self.right[index + 1 :]]):
                    yield Note(self.test.name, how)

    def failed_variants(self, chosen: Chosen, calls: Sequence[Call]) -> Iterator[Note]:
        """A variant runs at every node that it applies to."""
        rows = _rows_of(calls)
        for name, variant in variants_for(self.test.graph.spec).items():
            applies = name in chosen.variants and rows.intersection(variant.rows)
            if applies and self.fails(partial(compute, patch=variant.patch)):
                yield Note(self.test.name, name)


def accepted_spoils(test: Test, outputs: list[Array]) -> Iterator[Note]:
    """For outputs that pass: each way of spoiling them after which they still do."""
    return _Trial(test, outputs).accepted_spoils()


def _examine_operator(test: Test, chosen: Chosen, found: Findings) -> None:
    trial, calls = _Trial(test, compute(test)), _subjects(test.op, test.graph)
    found.lenient.update(trial.accepted_spoils())
    found.unfair.update(trial.failed_variants(chosen, calls))
    for op, row in _rows_of(calls):
        found.rows.add((op, str(row)))
        for fault in faults_of(op, test.graph.spec):
            key = fault.name, (op, str(row))
            if fault.name not in chosen.faults or key in found.caught:
                continue
            if (op, row) in fault.rows and trial.fails(partial(compute, patch=_only(op, fault))):
                found.caught[key] = test.name


def rows_in(case: Planned) -> set[Row]:
    return {(op, str(row)) for op, row in _rows_of(_subjects(case.op, case.graph))}


def tried_on(
    case: Planned, faults: Sequence[tuple[Fault, Row]]
) -> Iterator[tuple[Fault, Row, bool, bool]]:
    """Each that is planted in a row of the test: whether it changes a result, and fails it."""
    rows = rows_in(case)
    if planted := [(fault, row) for fault, row in faults if row in rows]:
        test = case.load()
        trial = _Trial(test, compute(test))
        for fault, row in planted:
            outputs = trial.outputs(partial(compute, patch=_only(row[0], fault)))
            differs = outputs is None or trial.has_other_values(outputs)
            yield fault, row, differs, trial.refuses(outputs)


def _examine_graph(test: Test, chosen: Chosen, found: Findings) -> None:
    ops, types = set(operators_of(test.graph)), {t.dtype for t in test.graph.main.tensors.values()}
    found.graph_operators |= ops
    found.graph_types |= types
    right = compute(test)
    if why := grade(test, right).undecided:
        found.undecided.add(Note(test.name, why))
        return
    trial = _Trial(test, right)
    found.lenient.update(trial.accepted_spoils())
    found.unfair.update(trial.failed_variants(chosen, _calls(test.graph)))
    for name, variant in SEQUENCE_VARIANTS.items():
        if name in chosen.variants and trial.fails(variant.outputs):
            found.unfair.add(Note(test.name, name))
    for name in chosen.rewrites:
        rewrite = REWRITES[name]
        is_worth_trying = name not in found.caught and rewrite.rule.may_match(ops, types)
        if is_worth_trying and trial.fails(rewrite.outputs):
            found.caught[name] = test.name


def _examine_negative(test: Test, found: Findings) -> None:
    try:
        evaluate(test.graph, test.inputs)
    except IllegalGraph as error:
        if slips_through(test, error.rule):
            found.rules.add(Note(test.op, error.rule))
        else:
            found.blunt.add(Note(test.name, error.rule))
    except Unpredictable:
        pass  # an implementation may do as it likes, so it tests no rule
    else:
        raise BadInput("it is a negative test, but its graph is valid")


def _calls(graph: Graph) -> list[Call]:
    return [bind(graph, node) for node in graph.main.nodes]


def _rows_of(calls: Sequence[Call]) -> set[tuple[str, TypeRow | None]]:
    return {(call.operator.name, type_row(call)) for call in calls}


_OF_VARIABLES = {op.name: op for op in OPERATORS.values() if op.kind is OperatorKind.VARIABLE}
_DECLARATION = next(op for op in _OF_VARIABLES.values() if op.outputs[0].is_list)
"""It has no node: a variable's tensor stands for it."""


def _subjects(op: str, graph: Graph) -> list[Call]:
    """The calls that the test is about: its operator's, and what only they can exercise."""
    names = _OF_VARIABLES if op in _OF_VARIABLES else [op]
    subjects = [c for c in _calls(graph) if c.operator.name in names or not c.operator.family]
    variables = [tensor for tensor in graph.main.tensors.values() if tensor.variable]
    return subjects + [Call(_DECLARATION, NO_ATTRIBUTES, (), (tensor,)) for tensor in variables]


def _only(op: str, fault: Fault) -> Patch:
    def patch(call: Call) -> Reference | None:
        return fault.patch(call) if call.operator.name == op else None

    return patch
