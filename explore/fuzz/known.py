"""Expectations for random tests. A pattern says what may go wrong, not what must."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from tosavec.runner.expectations import apply
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.results import Result, Run, Status
from tosavec.schemas.results.expectations import Expectations, Rule, entries

NONE_KNOWN = Expectations(format=1, expectations=())
_TYPE = re.compile(f"_({'|'.join(dtype.short for dtype in DType)})_")


def judged(known: Expectations, result: Result) -> Result:
    """As `xfail` if it is listed. Few tests of a pattern meet a bug, so a pass is no `xpass`."""
    if result.status is Status.PASS or not known.expectations:
        return result
    return apply(known, Run(summary={}, tests=(result,))).tests[0]


def with_patterns(known: Expectations, results: Sequence[Result]) -> Expectations:
    """With a pattern for each operator and type that went wrong, and for each minimal graph."""
    statuses = defaultdict[str, set[Status]](set)
    for result in results:
        if pattern := _pattern(result.shrunk or result):
            statuses[pattern].add(_status_without_expectation(result))
    old = {rule.pattern: rule for rule in known.rules if not rule.platform}
    new = {}
    for pattern in {_pattern(one.shrunk or one) for one in results if not one.status.is_good} - {
        ""
    }:
        found = statuses[pattern] | ({old[pattern].status} if pattern in old else set())
        status, *others = found - {Status.PASS}
        reason = old[pattern].reason if pattern in old else ""
        new[pattern] = Rule(pattern, Status.FLAKY if others else status, reason)
    kept = [rule for rule in known.rules if rule.platform or rule.pattern not in new]
    return structs.replace(known, expectations=entries([*kept, *new.values()]))


def _status_without_expectation(result: Result) -> Status:
    is_known = result.status is Status.XFAIL
    return Status(result.message.partition(",")[0]) if is_known else result.status


def _pattern(result: Result) -> str:
    """None for a whole random graph, whose name says nothing of its operators."""
    match = _TYPE.search(result.name)
    if not match or result.name.startswith("graph_random_"):
        return ""
    if result.operators:
        return f"{result.name[: match.end()]}*"
    return f"{result.op.lower()}_*{match[0]}*"
