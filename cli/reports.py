"""The report flags of `run` and `verify`, and the end of both commands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import click

from tosavec.cli.options import grouped, option, with_progress
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.results import Result, Run, summarise

FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


@dataclass(frozen=True)
class Reports:
    json: Path | None

    def finish(self, run: Run, rerun: Callable[[Result], str]) -> NoReturn:
        """Write every report, and exit with the run's code."""
        from tosavec.report import console

        if self.json:
            self.json.parent.mkdir(parents=True, exist_ok=True)
            self.json.write_bytes(to_json(run))
        for line in console.lines(run, rerun):
            click.echo(line)
        raise SystemExit(0 if run.passed else 1)


report_options = grouped(
    "reports", Reports, option("--json", type=FILE, help="Write the results as JSON.")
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
