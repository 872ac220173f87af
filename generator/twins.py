"""The valid graphs that an implementation must run before its refusal of an illegal one counts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from tosavec.generator import select_cases
from tosavec.generator.case import Case, Planned
from tosavec.generator.cases import naming
from tosavec.generator.cases.negative import negatives_in_row
from tosavec.generator.cases.origin import Origin, rows_of
from tosavec.generator.negative import Negative
from tosavec.operators import operators_for
from tosavec.operators.facts import facts_of
from tosavec.operators.support import TypeRow
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.tolerances import builtin_tolerance


def twins_of(test: Test) -> Sequence[Planned]:
    """Running any one of them is enough.

    A negative test of ours has one: the graph that it was changed from. Any other has the
    operator's smallest tests: those of its own types, if its types are valid.
    """
    operator = operators_for(test.graph.spec).get(test.op)
    if not operator or not operator.family:
        return []
    if twin := _own_twin(test):
        return [twin]
    cases = _smallest_tests(test.op, str(test.graph.spec.version))
    alike = [case for case in cases if case.facts.dtypes == facts_of(test).dtypes]
    return alike or cases


@cache
def _smallest_tests(op: str, version: str) -> Sequence[Planned]:
    return select_cases(
        op=op, tier=TIERS[0], test_type="positive", kind="operator", tosa_version=version
    )


def _own_twin(test: Test) -> Case | None:
    operator, details = operators_for(test.graph.spec)[test.op], test.descriptor.test_details
    rule = details.ERRORIF if details and test.recipe else None
    origin = Origin(
        operator, operator.group, TIERS[0], builtin_tolerance(operator), 0, test.graph.spec
    )
    origin = replace(origin, device=test.recipe.limits if test.recipe else None)
    for row in rows_of(operator) if rule else ():
        types = naming.type_words(operator, row)
        _, found, change = test.name.partition("_".join([f"_{rule}", *types, ""]))
        if not found:
            continue
        same_rule = [one for one in _negatives(origin, row) if one.rule.name == rule]
        same_place = [one for one in same_rule if change.startswith(one.change.lower())]
        for negative in same_place or same_rule:
            return _twin(origin, row, negative)
    return None


@cache
def _negatives(origin: Origin, row: TypeRow) -> list[Negative]:
    return negatives_in_row(origin, row, None, positions=True, known=())


def _twin(origin: Origin, row: TypeRow, negative: Negative) -> Case:
    words = ["twin", *naming.type_words(origin.operator, row)]
    return origin.case(words, row.support & negative.support, negative.twin, "ones")
