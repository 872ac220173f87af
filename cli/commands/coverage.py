"""`coverage`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from msgspec import structs

from tosavec.cli.help import Command
from tosavec.cli.options import (
    PATH,
    Generation,
    generation_options,
    selection_options,
    with_progress,
)
from tosavec.cli.output.terminal import echo
from tosavec.cli.reports import FILE, check_writable, write_file
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.results import Flags, Run, read_run
from tosavec.schemas.results.coverage import GRAPHS_APART
from tosavec.schemas.results.fuzz import is_fuzzed
from tosavec.schemas.selection import GRAPH, Selection
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.suite.manifest import SUITE_FILE

if TYPE_CHECKING:
    from tosavec.runner.sources import Source

_LISTS = ("profile", "extension", "op", "dtype")
_SINGLE = ("tosa_version", "level", "kind", "limits")
_ALL = Selection()


@click.command(cls=Command)
@click.argument("given", metavar="[SUITE]", type=PATH, required=False)
@click.option("--suite", type=PATH, help="For results: their suite, if it has moved.")
@click.option("-v", "--verbose", is_flag=True, help="A line for each type row; cut no list.")
@click.option("--json", type=FILE, help="Write every count and hole as JSON.")
@click.option("--html", type=FILE, help="Write one self-contained page.")
@selection_options
@generation_options
def coverage(
    given: Path | None,
    suite: Path | None,
    verbose: bool,
    json: Path | None,
    html: Path | None,
    selection: Selection,
    generation: Generation,
) -> None:
    """Report what a suite or a run covers, and its holes.

    SUITE is ours or Arm's, or the --json results of a run, of which only what passed counts.
    Without it, the tests come from the built-in tiers or --ops-info. Exits 1 only if a test
    cannot be read.
    """
    from tosavec.audit.coverage import coverage_of
    from tosavec.report.suites import coverage as console
    from tosavec.report.suites import pages

    is_results = given and given.is_file() and given.name not in (DESCRIPTOR_FILE, SUITE_FILE)
    run = read_run(given) if given and is_results else None
    if suite and not (run and run.suite_path):
        raise BadInput("--suite goes with the results of a run on a stored suite")
    suite = suite or (_suite_of(run, given) if given and run else given)
    click.get_current_context().params["suite"] = suite  # no report may replace a file of it
    for flag, path in (("--json", json), ("--html", html)):
        if path:
            check_writable(path, flag)
    left_out = Counter[str]()
    if run:
        scope = _narrowed(selection, [part.suite_selection | part.selection for part in run.parts])
        tests = _passed(run, suite, selection, scope, generation, left_out)
    else:
        kind = selection.kind or (None if suite else "operator")  # graphs take long to plan
        tests, made = generation.tests(suite, replace(selection, kind=kind))
        scope = _narrowed(selection, [made.selection] if made and suite else [])
    found = coverage_of(with_progress(tests, len(tests), "Reading"), scope)
    found = structs.replace(
        found,
        suite_path=str(suite) if suite else None,
        implementation=run.implementation if run else None,
        incomplete=bool(run and (run.interrupted or run.absent_shards)),
        not_counted=dict(left_out + Counter(found.not_counted)),
    )
    if json:
        write_file(json, console.json_text(found))
    if html:
        write_file(html, pages.coverage_page(found))
    for line in console.lines(found, verbose):
        echo(line)
    if found.errors:
        click.get_current_context().exit(1)


def _suite_of(run: Run, file: Path) -> Path | None:
    if is_fuzzed(run):
        raise BadInput(f"{file}: the results of `fuzz` hold only examples; name its --out folder")
    if not run.suite_path:
        return None
    for folder in (Path(run.suite_path), file.parent / run.suite_path):
        if folder.exists():
            return folder
    raise BadInput(f"{file}: its suite {run.suite_path} is not here; name that with --suite")


def _narrowed(selection: Selection, parts: Sequence[Flags]) -> Selection:
    """What a suite or a run was never meant to cover is no hole, unless a flag asks for it."""
    flags: dict[str, Any] = {}
    for name in (*_LISTS, *_SINGLE):
        values = sorted({value for part in parts for value in part.get(name, ())})
        if values and all(name in part for part in parts) and (name in _LISTS or len(values) == 1):
            flags[name] = values if name in _LISTS else values[0]
    if "limits" in flags:
        try:
            flags["limits"] = msgspec.json.decode(flags["limits"], type=Device)
        except msgspec.DecodeError as error:
            raise BadInput(f"the recorded limits are damaged: {error}") from None
    recorded = Selection.of(**flags)
    unset = [
        name for name in (*_LISTS, *_SINGLE) if getattr(selection, name) == getattr(_ALL, name)
    ]
    if selection.profile or selection.extension is not None:  # these two have one meaning
        unset = [name for name in unset if name not in ("profile", "extension")]
    return replace(selection, **{name: getattr(recorded, name) for name in unset})


def _passed(
    run: Run,
    suite: Path | None,
    selection: Selection,
    scope: Selection,
    generation: Generation,
    left_out: Counter[str],
) -> Sequence[Source]:
    """The selected tests that passed. The other results of selected tests go in `left_out`."""
    tiers = {tier for part in run.parts for tier in part.selection.get("tier", [DEFAULT_TIER])}
    tier = selection.tier or ("thorough" if "thorough" in tiers else DEFAULT_TIER)
    planned = replace(scope, tier=tier, kind=scope.kind or "operator")
    tests, made = generation.tests(suite, selection if suite else planned)
    if run.suite and made and run.suite.ops_info_digest != made.ops_info_digest:
        if suite:
            raise BadInput(f"{suite} is not the suite that these results are of")
        if not (run.suite.builtin_ops_info and made.builtin_ops_info):
            raise BadInput("the run had other tests: give the same --ops-info and generator flags")
    results = {result.path if suite else result.name: result for result in run.tests}
    passed = []
    for test in tests:
        result = results.pop(test.path if suite else test.name, None)
        if result and not result.status.is_right:
            left_out["did not pass"] += 1
        elif result and result.edited_tolerance:
            left_out["with an edited tolerance"] += 1
        elif result:
            passed.append(test)
    if len(results) == len(run.tests) and selection == _ALL:
        raise BadInput(f"none of the tests in these results is in {suite or 'the ops_info'}")
    for result in results.values() if selection == _ALL else ():
        left_out[GRAPHS_APART if result.op == GRAPH else "no longer among the tests"] += 1
    return passed
