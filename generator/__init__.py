"""Profiles to cases, cases to graphs and lazy data, and all that to files.

@pytest.mark.parametrize("case", select_cases(op="add", tier="smoke"), ids=str)
def test_add(case):
    test = case.load()
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tosavec.generator.limits import selection_of
from tosavec.schemas.errors import BadInput

if TYPE_CHECKING:
    from tosavec.generator.case import Planned
    from tosavec.schemas.suite.testcase import Test

__all__ = ["iter_tests", "random_cases", "select_cases"]


def select_cases(
    ops_info: str | PathLike[str] | None = None,
    seed: int = 0,
    from_model: str | PathLike[str] | None = None,
    shape: str | Sequence[str] = (),
    **selection: Any,
) -> Sequence[Planned]:
    """Cases hold no bulk data: `case.load()` makes the test. Keywords are the selection flags."""
    from tosavec.generator.planning import plan  # grading needs this package, but no planning

    if (from_model and ops_info) or (shape and not from_model):
        raise BadInput("from_model takes the place of ops_info, and shape goes with from_model")
    if from_model:
        from tosavec.generator.from_model.suite import plan_model

        shapes = [shape] if isinstance(shape, str) else shape
        return plan_model(Path(from_model), shapes, selection_of(**selection), seed).cases
    return plan(selection_of(**selection), Path(ops_info) if ops_info else None, seed).cases


def iter_tests(
    ops_info: str | PathLike[str] | None = None, seed: int = 0, **selection: Any
) -> Iterator[Test]:
    """The same tests with their data, made one at a time."""
    from tosavec.generator.planning import iter_cases

    if "from_model" in selection:
        return (case.load() for case in select_cases(ops_info, seed, **selection))
    cases = iter_cases(selection_of(**selection), Path(ops_info) if ops_info else None, seed)
    return (case.load() for case in cases)


def random_cases(seed: int = 0, **selection: Any) -> Iterator[Planned]:
    """The endless stream of legal, fair cases that `tosavec fuzz` runs."""
    from tosavec.generator.fuzz.stream import Stream

    return Stream(selection_of(**selection), seed).cases()
