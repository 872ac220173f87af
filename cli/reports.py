"""The report flags of `run`, `verify` and `report`, and the end of those commands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from msgspec import structs

from tosavec.cli.options import grouped, option, with_progress
from tosavec.cli.output.inputs import refuse_overwriting, refuse_test_file
from tosavec.cli.output.terminal import echo, print_lines
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import Unwritable, check_target, write_target
from tosavec.schemas.results import Result, Run, Status, level_of, read_run, summarise, version_of

if TYPE_CHECKING:
    from tosavec.report.merge import Comparison

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@dataclass(frozen=True)
class Reports:
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    baseline: Run | None = None
    replaces_baseline: bool = False

    def finish(self, run: Run, rerun: Callable[[Result], str] | None = None) -> NoReturn:
        """Write every report, and exit with the run's code. `rerun` gives one test's command."""
        from tosavec.report import conformance, console, merge

        if rerun:
            tests = (
                structs.replace(test, rerun=rerun(test))
                if test.status is not Status.PASS or test.is_near_miss
                else test
                for test in run.tests
            )
            run = structs.replace(run, tests=tuple(tests))
        run = structs.replace(run, conformance=conformance.conformance(run))
        comparison = merge.compare(self.baseline, run) if self.baseline else None
        try:
            self._write_files(run, comparison)
        finally:  # nothing may hide the results
            print_lines(console.lines(run, comparison))
        raise SystemExit(0 if run.passed else 1)

    def _write_files(self, run: Run, comparison: Comparison | None) -> None:
        if self.replaces_baseline and run.interrupted:
            echo(f"{self.json}: not replaced, as the run was interrupted", err=True)
        elif self.json:
            from tosavec.report import json_file

            write_file(self.json, json_file.render(run))
        if self.junit:
            from tosavec.report import junit

            write_file(self.junit, junit.render(run))
        if self.html:
            from tosavec.report import html

            write_file(self.html, html.render(run, comparison))


def write_failures() -> list[str]:
    """What the running command could not write. It ends with these as its error."""
    failures: list[str] = click.get_current_context().meta.setdefault("write_failures", [])
    return failures


@contextmanager
def failing_later() -> Iterator[None]:
    """For writing after the work: one file that fails stops neither the others nor the console."""
    try:
        yield
    except BadInput as error:
        write_failures().append(str(error))


def write_file(path: Path, text: str) -> None:
    with failing_later():
        write_target(path, text.encode())


def check_writable(path: Path, flag: str = "--json") -> None:
    """Whatever is wrong with the file of that flag is found now, so that it costs no run."""
    check_target(path)
    refuse_overwriting(path, flag)
    refuse_test_file(path, flag)


def _reports(baseline: Path | None, **files: Path | None) -> Reports:
    old = read_run(baseline) if baseline else None
    for name, path in files.items():
        if path:
            check_writable(path, f"--{name}")
    json = files["json"]
    replaces_baseline = bool(baseline and json and json.exists() and json.samefile(baseline))
    return Reports(**files, baseline=old, replaces_baseline=replaces_baseline)


report_options = grouped(
    "reports",
    "Reports",
    _reports,
    option("--json", type=FILE, help="Write the results as JSON."),
    option("--junit", type=FILE, help="Write the results as JUnit XML, for a CI server."),
    option("--html", type=FILE, help="Write one self-contained page, with plots of each failure."),
    option(
        "--baseline",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Earlier --json results: show what newly fails and newly passes.",
    ),
)


def collect(results: Iterable[Result], total: int, **about: Any) -> Run:
    """Gather a run's results as they come. After Ctrl-C, it holds those that are done."""
    from tosavec.runner.repeats import charged

    by_test: dict[tuple[str, str], Result] = {}
    try:
        for result in with_progress(results, total, "Grading"):
            key = result.name, result.path  # a second result is a crash that the test caused
            by_test[key] = charged(by_test[key], result) if key in by_test else result
    except KeyboardInterrupt:
        about["interrupted"] = True
    except Unwritable as error:  # outputs could not be kept, but their tests were graded
        write_failures().append(str(error))
    done = [by_test[key] for key in sorted(by_test)]
    run = Run(summary=summarise(done), tests=tuple(done), **about)
    made_by = run.suite.selection if run.suite else {}
    return structs.replace(
        run, level=level_of(made_by | run.selection), spec_version=version_of(run)
    )
