"""Coverage and an audit, each as one HTML file. They have no script, and every part has a link."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tosavec.report import audit as audit_text
from tosavec.report.pages import asset, page
from tosavec.report.shards import spelled
from tosavec.report.suites import coverage as coverage_text
from tosavec.report.text import listed
from tosavec.schemas.profiles import TYPE_NAMES
from tosavec.schemas.results import Flags
from tosavec.schemas.results.audit import Audit
from tosavec.schemas.results.coverage import Coverage, RowCoverage, Share, total


def _page(template: str, suite: str | None, version: str, flags: Flags, **values: Any) -> str:
    about = [f"tosavec {version}", f"suite {suite}" if suite else "tests made in memory"]
    about += [f"{spelled(name)} {listed(list(words), 12)}" for name, words in flags.items()]
    return page(
        template, about=about, asset=asset, percent=coverage_text.percent, shade=_shade, **values
    )


def _shade(share: Share) -> str:
    if share.covered in (0, share.of):
        return "whole" if share.covered else "nothing"
    return "most" if 4 * share.covered >= 3 * share.of else "some"


def coverage_page(coverage: Coverage) -> str:
    rows = [row for operator in coverage.operators for row in operator.rows]
    by_type = _by_type(rows)
    return _page(
        "coverage.html",
        coverage.suite_path,
        coverage.tool_version,
        coverage.selection,
        coverage=coverage,
        words=coverage_text,
        columns={name: by_type[name] for name in (*TYPE_NAMES, "any") if name in by_type},
        by_type=_by_type,
        cell=_cell,
        new_pairs=_new_pairs,
    )


def _by_type(rows: Iterable[RowCoverage]) -> dict[str, list[RowCoverage]]:
    """By the type of the data that goes in."""
    columns = defaultdict(list)
    for row in rows:
        columns[next(iter(row.types.values()), "any")].append(row)
    return dict(columns)


def _cell(rows: Iterable[RowCoverage]) -> Share:
    shares = total(rows)
    return shares["shapes"] + shares["attributes"]


def _new_pairs(row: RowCoverage) -> dict[str, list[str]]:
    """A class with no test lacks all its pairs, which would hide the others."""
    facets = (row.shapes | row.attributes).items()
    tested = {f"{facet}: {name}" for facet, counts in facets for name, n in counts.items() if n}
    pairs = {one: [x for x in others if x in tested] for one, others in row.missing_pairs.items()}
    return {one: others for one, others in pairs.items() if one in tested and others}


def audit_page(audit: Audit, suite: str | None, flags: Flags) -> str:
    kinds, rewrites = defaultdict(list), defaultdict(list)
    operators = defaultdict[str, list[bool]](list)
    for fault in audit.faults:
        kinds[fault.kind].append(not fault.missed)
        for row in fault.rows:
            operators[row.op].append(bool(row.caught_by))
    for rewrite in audit.rewrites:
        rewrites[rewrite.kind].append(bool(rewrite.caught_by))
    return _page(
        "audit.html",
        suite,
        audit.tool_version,
        flags,
        audit=audit,
        among=Share.among,
        kinds=kinds,
        operators=operators,
        rewrites=rewrites,
        sections=audit_text.note_sections(audit),
    )
