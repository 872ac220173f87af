"""The report flags of `run`, `verify` and `report`, and the end of those commands."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from msgspec import structs

from tosavec.cli.options import grouped, option, with_progress
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.results import Result, Run, Status, read_run, summarise

if TYPE_CHECKING:
    from tosavec.report.merge import Comparison

FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@dataclass(frozen=True)
class Reports:
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    baseline: Run | None = None

    def finish(self, run: Run, rerun: Callable[[Result], str] | None = None) -> NoReturn:
        """Write every report, and exit with the run's code. `rerun` gives one test's command."""
        from tosavec.report import conformance, console, merge

        if rerun:
            tests = (
                test if test.status is Status.PASS else structs.replace(test, rerun=rerun(test))
                for test in run.tests
            )
            run = structs.replace(run, tests=tuple(tests))
        run = structs.replace(run, conformance=conformance.conformance(run))
        comparison = merge.compare(self.baseline, run) if self.baseline else None
        try:
            self._write_files(run, comparison)
        finally:  # a full disk must not hide the results
            print_lines(console.lines(run, comparison))
        raise SystemExit(0 if run.passed else 1)

    def _write_files(self, run: Run, comparison: Comparison | None) -> None:
        if self.json:
            from tosavec.report import json_file

            write_file(self.json, json_file.render(run))
        if self.junit:
            from tosavec.report import junit

            write_file(self.junit, junit.render(run))
        if self.html:
            from tosavec.report import html

            write_file(self.html, html.render(run, comparison))


def write_file(path: Path, text: str) -> None:
    with blaming(path):
        path.write_bytes(text.encode())


def print_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    text = "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)


def _reports(baseline: Path | None, **files: Path | None) -> Reports:
    """Whatever is wrong with these files is found now, so that it costs no run."""
    old = read_run(baseline) if baseline else None
    paths = [path for path in files.values() if path]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise BadInput("--json, --junit and --html each need a file of their own")
    for path in paths:
        check_writable(path)
    return Reports(**files, baseline=old)


def _refuse_input(path: Path) -> None:
    real = Path(os.path.realpath(path))
    may_be_profile = real.suffix.lower() == ".json" and real.exists()
    endangered = (real, real.parent) if may_be_profile else (real,)
    for name in ("ops_info", "expect"):
        given = click.get_current_context().params.get(name)
        if given and Path(os.path.realpath(given)) in endangered:
            raise BadInput(f"{path}: the report would overwrite --{name.replace('_', '-')}")


def check_writable(path: Path) -> None:
    _refuse_input(path)
    try:
        if not path.exists():  # click has checked one that does
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            path.resolve().unlink()
    except OSError as error:
        raise BadInput(f"{path}: cannot write the report: {error.strerror}") from None


report_options = grouped(
    "reports",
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
    done: list[Result] = []
    try:
        for result in with_progress(results, total, "Grading"):
            done.append(result)
    except KeyboardInterrupt:
        about["interrupted"] = True
    done.sort(key=lambda result: (result.name, result.path))
    return Run(summary=summarise(done), tests=tuple(done), **about)
