"""The results as one HTML file. The page's script builds it from data, and only ever as text."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from tosavec.report import claims
from tosavec.report.conformance import warnings
from tosavec.report.grid import column, grid, row
from tosavec.report.groups.causes import Cause, causes
from tosavec.report.merge import Comparison
from tosavec.report.pages import asset, page
from tosavec.report.shards import spelled
from tosavec.report.shrinking import shrink_command
from tosavec.report.text import listed, one_line, shortened, visible
from tosavec.schemas.results import NEAR_MISS, Failure, Result, Run
from tosavec.schemas.results.hints import Hint, worth_saying

DETAILED = 1200
"""How many tests keep their elements, plot and map, so that the page stays small."""
_MESSAGE = 3000


def render(run: Run, comparison: Comparison | None = None) -> str:
    found = causes(run.tests)
    columns, rows = grid(run.tests)
    data = {
        "columns": columns,
        "nearMiss": NEAR_MISS,
        "hints": {hint.value: hint.text for hint in Hint},
        "rows": list(rows),
        "causes": [{"title": c.title, "scope": c.scope, "status": c.status} for c in found],
        "tests": _tests(run, found, comparison),
    }
    return page(
        "report.html",
        run=run,
        claims=claims,
        about=_about(run),
        warnings=warnings(run),
        comparison=comparison,
        data=_cleaned(data),
        asset=asset,
    )


def _about(run: Run) -> list[str]:
    facts = [f"TOSA {run.spec_version}", f"tosavec {run.tool_version}"]
    facts.append(f"suite {run.suite_path}" if run.suite_path else "tests made in memory")
    if run.suite:
        facts.append(f"seed {run.suite.seed}")
    for name, values in run.selection.items():
        facts.append(f"{spelled(name)} {listed(list(values), 6)}")
    if len(run.merged) > 1:
        facts.append(f"merged from {len(run.merged)} runs")
    return list(map(one_line, facts))


def _tests(run: Run, found: Sequence[Cause], comparison: Comparison | None) -> list[object]:
    """A test's `rank` is its place in its group: 0 for the example."""
    places: dict[int, dict[str, Any]] = {
        id(test): {"cause": number, "rank": rank}
        for number, cause in enumerate(found)
        for rank, test in enumerate(cause.tests)
    }
    for number, (example, *_) in enumerate(cause.tests for cause in found):
        places[id(example)]["shrink"] = shrink_command(example, number) or None
    names = Counter(test.name for test in run.tests)
    for test in run.tests:
        if names[test.name] > 1:  # a link has to tell them apart
            places.setdefault(id(test), {})["path"] = test.path
    changes = comparison.newly_failing + comparison.newly_passing if comparison else []
    before = {id(change.test): change.before or "new test" for change in changes}
    failed = [id(test) for test in run.tests if test.failures]
    # Each group's example keeps its details, then each group's second test, and so on.
    failed.sort(key=lambda key: places.get(key, {}).get("rank", len(run.tests)))
    detailed = set(failed[:DETAILED])
    return [
        _test(test, id(test) in detailed, before=before.get(id(test)), **places.get(id(test), {}))
        for test in run.tests
    ]


def _test(test: Result, is_detailed: bool, **more: object) -> dict[str, object]:
    failures = test.failures if is_detailed else ()
    rest_of_message = test.message.removesuffix("\n".join(map(str, failures))).strip()
    fields = {
        "name": test.name,
        "op": row(test),
        "column": column(test),
        "status": test.status,
        "types": " ".join(test.dtypes),
        "needs": " ".join(test.extensions or test.profiles),
        "operators": " ".join(test.operators) or None,
        "graph": "\n".join(test.graph) or None,
        "used": test.bound_used,
        "nearest": msgspec.to_builtins(test.nearest),
        "hints": sorted({hint for failure in test.failures for hint in failure.hints}) or None,
        "edited": test.edited_tolerance or None,
        "message": shortened(rest_of_message, _MESSAGE) or None,
        "failures": list(map(_failure, failures)) or None,
        "abridged": len(failures) < len(test.failures) or None,
        "rerun": test.rerun or None,
        "count": test.count if test.count > 1 else None,
        "shrunk": test.shrunk and _shrunk(test.shrunk),
    }
    return {name: value for name, value in (fields | more).items() if value is not None}


def _shrunk(test: Result) -> dict[str, str]:
    lines = ["Shrunk to:", *test.graph, shortened(test.message, _MESSAGE)]
    return {"graph": "\n".join(lines), "rerun": test.rerun}


def _failure(failure: Failure) -> object:
    hints = [hint.text for hint in worth_saying(failure.hints, failure.wrong)]
    return msgspec.to_builtins(failure) | {"hints": hints}


def _cleaned(value: Any) -> Any:
    if isinstance(value, str):
        return visible(value)
    if isinstance(value, dict):
        return {visible(name): _cleaned(item) for name, item in value.items()}
    return list(map(_cleaned, value)) if isinstance(value, list | tuple) else value
