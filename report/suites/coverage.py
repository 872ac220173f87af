"""Coverage, for a person at a terminal and as JSON."""

import json
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from tosavec.report.audit import SHOWN, section
from tosavec.report.text import counted, listed, one_line
from tosavec.schemas.results.coverage import Coverage, OperatorCoverage, RowCoverage, Share

TITLES = {
    "rows": "type rows",
    "shapes": "shapes",
    "attributes": "attributes",
    "pairs": "pairs",
    "recipes": "data recipes",
    "rules": "rules",
}
_MOST_ROWS = 50
"""With no more type rows than this, each gets a line."""


def json_text(coverage: Coverage) -> str:
    """In ASCII, as the name of a file may not be UTF-8."""
    return json.dumps(msgspec.to_builtins(coverage), indent=1) + "\n"


def lines(coverage: Coverage, verbose: bool) -> Iterator[str]:
    yield from _table(coverage, verbose or coverage.totals["rows"].of <= _MOST_ROWS)
    operators, most = coverage.operators, None if verbose else SHOWN
    untested = {op.name: [types_of(row) for row in op.rows if not row.tests] for op in operators}
    unbroken = {op.name: [rule for rule, n in op.rules.items() if not n] for op in operators}
    for title, holes in (("Type rows", untested), ("ERROR_IF rules", unbroken)):
        entries = [
            f"{op}: {listed(names, most or len(names))}" for op, names in holes.items() if names
        ]
        yield from section(f"{title} without a test", entries, most)
    yield from section("Shapes and attributes without a test", _holes(coverage), most)
    errors = [one_line(f"{note.subject}: {note.detail}") for note in coverage.errors]
    yield from section("Tests that could not be read", errors, most)
    yield _summary(coverage)
    yield from caveats(coverage)


def types_of(row: RowCoverage) -> str:
    return "/".join(row.types.values()) or "any"


def percent(share: Share) -> str:
    """Rounded down, so that 100% means that nothing is missing."""
    return f"{100 * share.covered // share.of}%" if share.of else "-"


def _table(coverage: Coverage, by_row: bool) -> Iterator[str]:
    def line(name: str, tests: int, shares: dict[str, Share]) -> list[str]:
        cells = (f"{one.covered}/{one.of}" if one.of else "-" for one in shares.values())
        return [name, str(tests), *cells]

    table = [["covered/possible", "tests", *TITLES.values()]]
    for operator in coverage.operators:
        table.append(line(operator.name, tests_of(operator), operator.shares))
        if by_row:
            table += [line(f"  {types_of(row)}", row.tests, row.shares) for row in operator.rows]
    table.append(line("all", coverage.tests, coverage.totals))
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
    yield ""


def tests_of(operator: OperatorCoverage) -> int:
    return sum(row.tests for row in operator.rows) + sum(operator.rules.values())


def _holes(coverage: Coverage) -> list[str]:
    """Of the rows that have tests. What more of an operator's rows lack comes first."""
    rows = defaultdict(list)
    for operator in coverage.operators:
        for row in (row for row in operator.rows if row.tests):
            for facet, counts in (row.shapes | row.attributes).items():
                for name in (name for name, count in counts.items() if not count):
                    rows[operator.name, f"{facet}: {name}"].append(types_of(row))
    sizes = {operator.name: len(operator.rows) for operator in coverage.operators}
    entries = []
    for (op, hole), types in sorted(rows.items(), key=lambda item: -len(item[1])):
        where = "any type" if len(types) == sizes[op] > 1 else listed(types, 3)
        entries.append(f"{op} with {hole}; in {where}")
    return entries


def _summary(coverage: Coverage) -> str:
    tests = counted(coverage.tests, "test")
    if coverage.implementation is not None:
        tests += f" that passed on {one_line(coverage.implementation) or 'the implementation'}"
    totals = coverage.totals.items()
    shares = [f"{percent(share)} of {TITLES[name]}" for name, share in totals if share.of]
    return f"{tests}: {', '.join(shares) or 'the selection leaves nothing to cover'}"


def caveats(coverage: Coverage) -> Iterator[str]:
    if others := [f"{count} {reason}" for reason, count in coverage.not_counted.items()]:
        yield f"not counted: {', '.join(others)}"
    if coverage.errors:
        yield f"{counted(len(coverage.errors), 'test')} could not be read"
    if coverage.incomplete:
        yield "the run was interrupted, or lacks shards"
    scope = ("profile", "extension", "op", "dtype", "kind", "limits")
    if flags := [f"--{name}" for name in scope if name in coverage.selection]:
        yield f"only within {', '.join(flags)}"
