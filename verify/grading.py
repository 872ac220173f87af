"""Outputs to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tosavec.operators import IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import evaluate
from tosavec.operators.execution.races import racing_variable
from tosavec.operators.facts import is_unsigned
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import conform
from tosavec.schemas.results import NEAR_MISS, Element, Failure
from tosavec.schemas.suite.bundles import members_of, shared_out
from tosavec.schemas.suite.compliance import Mode
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.checks.statistics import Statistics
from tosavec.verify.explain.evidence import Evidence
from tosavec.verify.oracles.oracle import no_result, readings
from tosavec.verify.oracles.record import Oracle, parts_of


@dataclass(frozen=True)
class Verdict:
    failures: tuple[Failure, ...]
    bound_used: float
    """For a pass: the largest share of its error bound that any element took, 0 to 1."""
    undecided: str = ""
    """Why outputs that are all allowed are still no pass: too much is allowed."""
    nearest: Element | None = None
    """For a near miss: the element nearest to its bound, if it is not rounded right."""

    @property
    def passed(self) -> bool:
        return not self.failures and not self.undecided

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        if self.passed:
            return f"passed, using {self.bound_used:.0%} of the error bound"
        return "\n".join(map(str, self.failures)) or self.undecided


def grade(test: Test, outputs: Sequence[ArrayLike]) -> Verdict:
    """Grade an implementation's outputs, given in `ofm_name` order.

    Raises BadInput where there is nothing to grade: an output of the wrong shape or type, a test
    with no defined result, or outputs that depend on the order of a variable's accesses.
    """
    if test.negative:
        raise BadInput(f"{test.name} is a negative test: an implementation must refuse its graph")
    if isinstance(outputs, np.ndarray) or len(outputs) != len(test.outputs):
        names = ", ".join(test.descriptor.ofm_name)
        raise BadInput(f"expected a list with one array for each output: {names}")
    stored = []
    for tensor, output in zip(test.outputs, outputs, strict=True):
        with blaming("the output"):
            stored.append(conform(output, tensor, is_unsigned(test.graph, tensor.name)))
    members = members_of(test)
    verdicts = list(map(_graded, members, shared_out(stored, members)))
    if failures := tuple(failure for verdict in verdicts for failure in verdict.failures):
        return Verdict(failures, math.inf)
    undecided = next((verdict.undecided for verdict in verdicts if verdict.undecided), "")
    return replace(max(verdicts, key=lambda verdict: verdict.bound_used), undecided=undecided)


def _graded(test: Test, stored: list[Array]) -> Verdict:
    failed = []
    try:
        for expected in readings(test):
            verdict = _verdict(expected, stored)
            if not verdict.failures:
                reasons = filter(None, (oracle.bluntness() for oracle in expected))
                return replace(verdict, undecided=next(reasons, ""))
            failed.append(verdict)
        if race := _race(test):
            name = verdict.failures[0].output
            raise BadInput(f"cannot be graded: {name} differs from the reference, but {race}")
    except (IllegalGraph, Unpredictable) as error:
        raise no_result(error) from None
    return min(failed, key=lambda verdict: sum(failure.wrong for failure in verdict.failures))


def _race(test: Test) -> str:
    """Why the result depends on the order of the operators, if it does."""
    if variable := racing_variable(test.graph):
        return f"TOSA leaves open in which order this graph reads and writes variable {variable!r}"
    return ""


def check_defined(test: Test) -> None:
    """Raise BadInput unless every implementation has to run this positive test."""
    try:
        evaluate(test.graph, test.inputs)
        if race := _race(test):
            raise BadInput(f"the test has no one result: {race}")
    except (IllegalGraph, Unpredictable) as error:
        raise no_result(error) from None


class Judge:
    """Says only whether outputs are allowed. It computes the reference once for all of them."""

    def __init__(self, test: Test) -> None:
        self.members = members_of(test)
        self.choices = [list(readings(member)) for member in self.members]

    def accepts(self, stored: Sequence[Array]) -> bool:
        shares = zip(self.choices, shared_out(stored, self.members), strict=True)
        return all(any(_allows(expected, own) for expected in choices) for choices, own in shares)


def _allows(expected: list[Oracle], stored: Sequence[Array]) -> bool:
    parts = parts_of(expected, stored)
    return not any(_grade_output(*part, explain=False).failure for part in parts)


class _Graded(NamedTuple):
    failure: Failure | None
    used: float
    nearest: Element | None = None


def _verdict(expected: list[Oracle], outputs: list[Array]) -> Verdict:
    graded = [_grade_output(*part) for part in parts_of(expected, outputs)]
    if failures := tuple(one.failure for one in graded if one.failure):
        return Verdict(failures, math.inf)
    worst = max(graded, key=lambda one: one.used)
    return Verdict((), worst.used, nearest=worst.nearest)


def _grade_output(oracle: Oracle, stored: Array, explain: bool = True) -> _Graded:
    dtype, mode = oracle.tensor.dtype, oracle.compliance.kind
    raw = dtype.raw
    if mode is Mode.EXACT and np.array_equal(oracle.reference.view(raw), stored.view(raw)):
        return _Graded(None, 0.0)
    info = oracle.compliance.dot_product_info
    statistics = Statistics(info) if info and mode is Mode.DOT_PRODUCT else None
    evidence, used, nearest = Evidence(oracle), 0.0, None
    for region, piece, allowed in oracle.pieces():
        got = oracle.widen(stored[region].ravel())
        with np.errstate(all="ignore"):
            wrong, share = allowed.check(got)
            if explain and share >= NEAR_MISS and share > used:
                nearest = evidence.nearest(region, allowed, got)
            used = max(used, share)
            if wrong.size and not explain:
                return _Graded(Failure(oracle.tensor.name, mode, wrong.size, got.size), used)
            if wrong.size:
                evidence.add(region, piece, allowed, got, wrong)
            elif statistics:
                statistics.add(allowed, got)
    if evidence.count or not statistics:
        return _Graded(evidence.failure(), used, nearest)
    if statistics.broken:
        with np.errstate(all="ignore"):
            allowed = allowed_values(oracle.step, oracle.index, oracle.compliance)
            got = dtype.widen(stored.ravel())
            return _Graded(evidence.statistical_failure(allowed, got, statistics.broken), math.inf)
    return _Graded(None, max(used, statistics.share), nearest)
