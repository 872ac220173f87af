"""`ops-info init` and `ops-info check`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tosavec.cli.options import PATH, selection_options
from tosavec.cli.output.terminal import echo
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import GRAPH, Selection

if TYPE_CHECKING:
    from tosavec.generator.case import Planned


@click.group("ops-info")
def ops_info() -> None:
    """Copy and check the JSON files that define the tests."""


@ops_info.command()
@click.argument("folder", metavar="DIR", type=PATH)
def init(folder: Path) -> None:
    """Copy the built-in files and their schema into DIR, to edit them. Overwrites nothing."""
    from tosavec.generator.profiles.files import copy_builtin

    count = copy_builtin(folder)
    echo(f"{count} ops_info files and their schema are in {folder}. After editing them:")
    echo(f"  tosavec ops-info check {folder}\n  tosavec generate OUT --ops-info {folder}")


@ops_info.command()
@click.argument("path", type=PATH)
@selection_options
def check(path: Path, selection: Selection) -> None:
    """Report every mistake in the file or folder PATH, or else count its tests in each tier.

    Bytes are those of the inputs and constants, and leave out graph tests.
    """
    from tosavec.generator.planning import plan
    from tosavec.schemas.suite.testcase import EDITED_TAG

    selection = replace(selection, tier=selection.tier or TIERS[-1])
    made = plan(selection, path, in_full=True)
    for note in made.notes:
        echo(f"note: {note}", err=True)
    by_op = defaultdict(list)
    for case in made.cases:
        by_op[case.op].append(case)
    tiers = [tier for tier in TIERS if selection.includes_tier(tier)]
    echo(_line("operator", [(f"{tier} tests", "bytes") for tier in tiers]))
    sizes = {case.name: _data_bytes(case) for case in made.cases if case.op != GRAPH}
    for op, cases in sorted(by_op.items(), key=lambda item: item[0] == GRAPH):
        is_edited = EDITED_TAG in cases[0].lazy().descriptor.tag
        line = _line(op.lower(), _counts(cases, sizes, tiers))
        echo(f"{line}  edited tolerance" if is_edited else line)
    echo(_line("total", _counts(made.cases, sizes, tiers)))


def _line(label: str, cells: Sequence[tuple[str, str]]) -> str:
    return f"{label:22}" + "".join(f"{tests:>16}{size:>15}" for tests, size in cells)


def _counts(
    cases: Sequence[Planned], sizes: Mapping[str, int], tiers: Sequence[str]
) -> list[tuple[str, str]]:
    """Each tier contains the one before."""
    cells, tests, size = [], 0, 0
    for tier in tiers:
        own = [case for case in cases if case.tier == tier]
        tests += len(own)
        size += sum(sizes.get(case.name, 0) for case in own)
        cells.append((str(tests), f"{size:,}"))
    return cells


def _data_bytes(case: Planned) -> int:
    main = case.graph.main
    computed = {name for node in main.nodes if not node.is_constant for name in node.outputs}
    stored = (t for name, t in main.tensors.items() if name not in computed or t.variable)
    return sum(tensor.size * tensor.dtype.storage.itemsize for tensor in stored)
