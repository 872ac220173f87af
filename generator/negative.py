"""Negative tests: a valid call, changed in one place until a rule breaks.

The operator's own rules say which one that is, so a new rule gets its tests for free. A change
is kept only if an implementation that lacks just that check would run it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.changes import attribute_changes, changes, input_changes
from tosavec.generator.building.draft import with_inferred_outputs
from tosavec.generator.families import family_of
from tosavec.operators import Call, IllegalGraph, Operator
from tosavec.operators.execution.evaluator import evaluate
from tosavec.operators.lenient import accepts, readings
from tosavec.operators.record import OperatorKind, Rule
from tosavec.operators.rules import WHOLE_BLOCKS, first_broken, rules_of, type_row
from tosavec.operators.support import BOTH, Support, types_of_profiles
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Graph

DEPTHS = ("none", "one", "rules", "positions")
_MOST_POSITIONS = 6
_LISTS = ("WrongInputList", "WrongOutputList")
_FEWER_POSITIONS = {
    **dict.fromkeys((*_LISTS, "WrongRank", "RankMismatch", "BroadcastShapesMismatch"), 1),
    "WrongType": 2,
    "DimensionMismatch": 3,
}
"""An implementation checks these rules in one place for all operands, so few tests will do."""


@dataclass(frozen=True)
class Negative:
    rule: Rule
    change: str
    graph: Graph
    twin: Graph
    """The nearest valid graph. Refusing this one too would show nothing."""
    support: Support = BOTH
    """What its attributes need, beyond its type row."""


def error_rules(operator: Operator) -> list[Rule]:
    """The operator's ERROR_IFs that a graph can break."""
    # A variable operator is written as an IDENTITY, so no graph breaks a rule of its own.
    if not operator.family or operator.kind is OperatorKind.VARIABLE:
        return []
    rules = [rule for rule in rules_of(operator) if not rule.is_level]
    if family_of(operator).negative.takes_any_type:
        return [rule for rule in rules if rule.name != "WrongType"]
    return rules


def negatives(base: Call, positions: bool, known: Collection[str] = ()) -> list[Negative]:
    """One for each rule that a change of `base` breaks, or with `positions`, one for each place."""
    found = _search(base, positions, known)
    breaking = family_of(base.operator).negative
    if breaking.needs_two_changes:
        for change in chain(attribute_changes(base), input_changes(base, breaking)):
            if not first_broken(other := with_inferred_outputs(change.call)):
                found += _search(other, False, [*known, *(one.rule.name for one in found)])
    return found


def _search(base: Call, positions: bool, known: Collection[str]) -> list[Negative]:
    found: dict[tuple[str, str], Negative] = {}
    counts = Counter(dict.fromkeys(known, _MOST_POSITIONS))
    refitted = set[tuple[str, str]]()
    for name, call, twin in changes(base, family_of(base.operator).negative):
        rule = first_broken(call)
        if not rule or rule.is_level or (rule.name, name) in found:
            continue
        most = _FEWER_POSITIONS.get(rule.name, _MOST_POSITIONS) if positions else 1
        if counts[rule.name] >= most or not _keeps_to_the_profile(base, call):
            continue
        if call.has_blocks and rule is not WHOLE_BLOCKS and WHOLE_BLOCKS.broken(call):
            continue  # whatever reads the graph may refuse that first
        key = rule.name, name
        if not accepts(call, rule.name):
            refitted.add(key)
            call = _with_outputs_as_read(call, rule)
            if first_broken(call) is not rule or not accepts(call, rule.name):
                continue
        counts[rule.name] += 1
        name = f"{name}_alone" if key in refitted else name
        twin = with_inferred_outputs(twin or base)
        graphs = graph_of(call)[0], graph_of(twin)[0]
        found[key] = Negative(rule, name, *graphs, twin.operator.needs(twin))
    return list(found.values())


def _with_outputs_as_read(call: Call, rule: Rule) -> Call:
    """The call with the outputs that an implementation without that check would give it."""
    for read in readings(call, rule.name):
        return replace(call, outputs=with_inferred_outputs(read).outputs)
    return call


def _keeps_to_the_profile(base: Call, call: Call) -> bool:
    """Whether whatever runs `base` knows the call's types, and so cannot call it unsupported."""
    own, changed = type_row(base), type_row(call)
    assert own
    if changed:
        return changed is own
    known = {None, DType.SHAPE, *own.types.values(), *types_of_profiles(own.support.profiles)}
    return known >= {call.attributes.acc_type, *(t.dtype for t in call.inputs + call.outputs)}


def graph_negatives(
    operator: Operator, made: Iterable[tuple[str, Graph, Graph]]
) -> Iterator[Negative]:
    """Only running the graph reaches a rule that an inner operator breaks."""
    rules = {rule.name: rule for rule in error_rules(operator)}
    for change, graph, twin in made:
        inputs = (graph.main.tensors[name] for name in graph.main.inputs)
        try:
            evaluate(graph, {t.name: np.ones(t.shape, t.dtype.storage) for t in inputs})
        except IllegalGraph as error:
            yield Negative(rules[error.rule], change, graph, twin)
