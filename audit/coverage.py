"""Counts the tests of each class, pair, recipe and rule, as their graphs show them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tosavec.generator.case import Case
from tosavec.generator.coverage.facets import Class, Use, facets_of
from tosavec.generator.coverage.reachable import Pair, Reachable, pairs_in, reachable, uses_in
from tosavec.generator.families import recipes_for
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.planning import plan
from tosavec.operators import IllegalGraph, Operator, Unpredictable, operators_for
from tosavec.operators.execution.evaluator import evaluate
from tosavec.operators.record import OperatorKind
from tosavec.operators.rules import check, type_row
from tosavec.operators.support import TypeRow
from tosavec.runner.sources import Source, Stored
from tosavec.schemas.errors import BadInput
from tosavec.schemas.graph import Graph
from tosavec.schemas.results.audit import Note
from tosavec.schemas.results.coverage import (
    GRAPHS_APART,
    Counts,
    Coverage,
    OperatorCoverage,
    RowCoverage,
    Share,
    total,
)
from tosavec.schemas.selection import GRAPH, Selection
from tosavec.schemas.suite.testcase import Test, read_outline

_ARM_RECIPES = {
    "PSEUDO_RANDOM": "random",
    "SPECIAL": "special",
    "FP_SPECIAL": "special",
    "FULL_RANGE": "full_range",
    "FP_FULL_RANGE": "full_range",
}
_FILLER = "ones"
"""The recipe of negative tests, which no positive one needs."""


@dataclass
class _Seen:
    """What the tests of one type row have."""

    tests: int = 0
    classes: Counter[Class] = field(default_factory=Counter)
    pairs: set[Pair] = field(default_factory=set)
    recipes: Counter[str] = field(default_factory=Counter)


class _Tally:
    def __init__(self, of_graphs: bool) -> None:
        self.of_graphs = of_graphs
        self.rows = defaultdict[TypeRow | None, _Seen](_Seen)
        self.rules = Counter[tuple[str, str]]()

    def add(self, source: Source) -> str:
        """Why the test covers nothing, if it does not."""
        test = _outline(source)
        if (test.op == GRAPH) != self.of_graphs:
            return GRAPHS_APART
        if test.negative:
            return self._add_negative(source.load())
        by_row = defaultdict(list)
        for use in _uses(test, source):
            check(use)
            by_row[type_row(use)].append(use.classes)
        for row, uses in by_row.items():
            seen = self.rows[row]
            seen.tests += 1
            seen.classes.update({one for classes in uses for one in classes})
            seen.pairs.update(pair for classes in uses for pair in pairs_in(classes))
            seen.recipes.update(test.recipes)
        return "" if by_row else "with no call that coverage knows"

    def _add_negative(self, test: Test) -> str:
        try:
            evaluate(test.graph, test.inputs)
        except IllegalGraph as error:
            self.rules[test.op, error.rule] += 1
            return ""
        except Unpredictable:
            return "negative, but breaking no ERROR_IF"
        raise BadInput("it is a negative test, but its graph is valid")


class _Outline(NamedTuple):
    """Most tests need no bulk data here."""

    op: str
    graph: Graph
    negative: bool
    recipes: set[str]


def _outline(source: Source) -> _Outline:
    if isinstance(source, Case):
        return _Outline(source.op, source.graph, bool(source.broken), set(source.recipe.names))
    if isinstance(source, GraphCase):
        return _Outline(GRAPH, source.graph, False, set())
    if not isinstance(source, Stored) or source.problem:
        test = source.load()
        return _Outline(test.op, test.graph, test.negative, _recipes(test))
    test = read_outline(source.folder)
    graph = replace(test.graph, spec=test.graph.spec.at_level(source.level))
    return _Outline(test.op, graph, test.negative, _recipes(test))


def _uses(test: _Outline, source: Source) -> list[Use]:
    def is_known(use: Use) -> bool:
        return all(tensor.data is not None for arg, tensor in use.arguments if arg.constant)

    operator = operators_for(test.graph.spec).get(test.op)
    uses = uses_in(test.graph, operator)
    if not all(map(is_known, uses)):  # a parameter arrives at run time, or is still to be made
        whole = source.load()
        uses = uses_in(test.graph.with_main(whole.graph.main).holding(whole.inputs), operator)
    return [use for use in uses if use.operator.family and is_known(use)]


def _recipes(test: Test) -> set[str]:
    """Arm's generators go by the names of ours that do the same."""
    if test.recipe:
        return set(test.recipe.names)
    tensors: Any = (test.descriptor.meta.data_gen or {}).get("tensors")
    names = set()
    with suppress(AttributeError, LookupError, TypeError):  # any tool may have written this
        for about in tensors.values():
            if about["generator"] == "DOT_PRODUCT":
                names.add(f"set{about['dot_product_info']['s']}")
            names.add(_ARM_RECIPES.get(about["generator"], ""))
    return names


def coverage_of(sources: Iterable[Source], selection: Selection) -> Coverage:
    """The selection says what could be covered. With graphs as its kind, each operator counts."""
    tally, outcomes, errors = _Tally(selection.kind == "graph"), Counter[str](), []
    for source in sources:
        try:
            outcomes[tally.add(source)] += 1
        except (BadInput, IllegalGraph, Unpredictable) as error:
            errors.append(Note(source.name, str(error)))
    operators = tuple(_operators(tally, selection))
    return Coverage(
        selection=selection.flags(),
        tests=outcomes.pop("", 0),
        not_counted=dict(outcomes),
        errors=tuple(errors),
        totals=total(operators),
        operators=operators,
    )


def _operators(tally: _Tally, selection: Selection) -> Iterator[OperatorCoverage]:
    rules = _breakable_rules(selection)
    for name, operator in sorted(operators_for(selection.spec).items()):
        is_wanted = operator.family and selection.includes_operators([name])
        found = reachable(operator, selection) if is_wanted else ()
        rows = tuple(
            _row(operator, row, reach, tally.rows[row], tally.of_graphs)
            for row, reach in found
            if selection.test_type != "negative"
        )
        if rows or rules[name]:
            counts = {rule: tally.rules[name, rule] for rule in sorted(rules[name])}
            yield OperatorCoverage(name, rows, counts)


def _breakable_rules(selection: Selection) -> dict[str, set[str]]:
    """The built-in tests show which rules the selected types and limits leave to be broken."""
    rules = defaultdict(set)
    if selection.test_type != "positive" and selection.kind != "graph":
        wanted = replace(selection, test_type="negative", k=(), tier=None, shard=None)
        with suppress(BadInput):  # it selects none
            for case in plan(wanted).cases:
                if isinstance(case, Case) and case.broken:
                    rules[case.op].add(case.broken.rule)
    return rules


def _row(
    operator: Operator, row: TypeRow, reach: Reachable, seen: _Seen, of_graphs: bool
) -> RowCoverage:
    """A facet that a row has in one class only tells nothing apart, and is left out."""
    facets = defaultdict[str, Counts](dict)
    for name, value in reach.classes:
        facets[name][value] = seen.classes[name, value]
    kept = [facet for facet in facets_of(operator) if len(facets[facet.name]) > 1]
    names = [facet.name for facet in kept]
    pairs = {(a, b) for a, b in reach.pairs if a[0] in names and b[0] in names}
    missing = defaultdict(list)
    for first, second in sorted(pairs - seen.pairs):
        missing[": ".join(first)].append(": ".join(second))
    has_recipes = row.types and operator.kind is not OperatorKind.CONTROL_FLOW and not of_graphs
    recipes = recipes_for(operator, row.dtype) if has_recipes else []
    return RowCoverage(
        types={name: str(dtype) for name, dtype in row.types.items()},
        tests=seen.tests,
        shapes={facet.name: facets[facet.name] for facet in kept if facet.is_shape},
        attributes={facet.name: facets[facet.name] for facet in kept if not facet.is_shape},
        recipes={name: seen.recipes[name] for name in recipes if name != _FILLER},
        pairs=Share(len(pairs & seen.pairs), len(pairs)),
        missing_pairs=dict(missing),
    )
