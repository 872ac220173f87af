"""`report`."""

from pathlib import Path

import click

from tosavec.cli.expect import Expect, expect_options
from tosavec.cli.help import Command
from tosavec.cli.options import PATH
from tosavec.cli.reports import Reports, report_options
from tosavec.schemas.results import read_run


@click.command(cls=Command)
@click.argument("results", type=PATH, nargs=-1, required=True)
@report_options
@expect_options
def report(results: tuple[Path, ...], reports: Reports, expect: Expect) -> None:
    """Merge --json results, or compare them with a baseline.

    RESULTS are the files that `run` or `verify` wrote for one implementation and one suite, such
    as its shards. An absent shard is named, and the exit code is then 1.
    """
    from tosavec.report.merge import merge

    reports.finish(expect(merge({path: read_run(path) for path in results})))
