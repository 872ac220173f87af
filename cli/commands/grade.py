"""`run` and `verify`."""

import glob
import shlex
from contextlib import closing
from pathlib import Path

import click

from tosavec.cli.backend import backend_options
from tosavec.cli.dynamic import Unknowns, dynamic_options
from tosavec.cli.execution import Execution, execution_options
from tosavec.cli.expect import Expect, expect_options
from tosavec.cli.help import Command
from tosavec.cli.options import (
    PATH,
    Generation,
    generation_options,
    jobs_option,
    selection_options,
    typed_words,
)
from tosavec.cli.reports import Reports, collect, report_options
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import check_folder
from tosavec.schemas.results import Result, Status
from tosavec.schemas.selection import Selection


@click.command(cls=Command)
@click.argument("suite", type=PATH, required=False)
@backend_options
@dynamic_options
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the outputs here, in the suite's layout.",
)
@execution_options
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Run each test N times; it is flaky if its status varies.",
)
@selection_options
@report_options
@expect_options
@jobs_option
@generation_options
def run(
    suite: Path | None,
    backend: BackendSpec,
    unknowns: Unknowns,
    results: Path | None,
    execution: Execution,
    repeat: int,
    selection: Selection,
    reports: Reports,
    expect: Expect,
    jobs: int | None,
    generation: Generation,
) -> None:
    """Run tests on an implementation and grade them.

    SUITE is a suite or one test's folder, ours or Arm's. Without it, tests are made in memory.
    """
    from tosavec.runner.run import Runner
    from tosavec.runner.workers.parcels import portable

    tests, provenance = generation.tests(suite, selection)
    if execution.scheduler is not None:
        if results:
            raise BadInput("--results cannot go with --scheduler: the outputs stay on the workers")
        tests = portable(tests)
    if results:
        check_folder(results)
        results.mkdir(parents=True, exist_ok=True)
    runner = Runner(backend, results, execution.timeout, repeat, dynamic=unknowns.within(selection))
    with execution.executor(jobs) as pool, closing(runner.run_all(tests, pool)) as outcomes:
        done = collect(
            outcomes,
            len(tests),
            implementation=str(runner),
            suite=provenance,
            suite_path=suite and str(suite),
            selection=selection.flags(),
        )
    unknowns.say_how_many(done.tests)
    reports.finish(expect(done), _rerun)


@click.command(cls=Command)
@click.argument("suite", type=PATH)
@click.option(
    "--results",
    type=PATH,
    help="The outputs, in the suite's layout. Default: in each test's own folder.",
)
@selection_options
@report_options
@expect_options
@jobs_option
def verify(
    suite: Path,
    results: Path | None,
    selection: Selection,
    reports: Reports,
    expect: Expect,
    jobs: int | None,
) -> None:
    """Grade the output files that an implementation wrote.

    SUITE is a suite or one test's folder, ours or Arm's.
    """
    from tosavec.runner.limited import select_within
    from tosavec.runner.verify_files import Verifier
    from tosavec.runner.workers.executor import LocalPool
    from tosavec.runner.workers.work import cores
    from tosavec.schemas.suite.manifest import open_suite

    opened = open_suite(suite)
    if results and not results.is_dir():
        raise BadInput(f"{results}: no such folder")
    tests = select_within(opened, selection)
    verifier = Verifier(opened, results)
    done = collect(
        verifier.verify_all(tests, LocalPool(jobs or cores())),
        len(tests),
        implementation=f"the outputs in {results or suite}",
        suite=opened.manifest and opened.manifest.provenance,
        suite_path=str(suite),
        selection=selection.flags(),
    )
    reports.finish(expect(done), _rerun)


_NOT_REPEATED = {"k", "shard", "op", "dtype", "profile", "extension", "test_type", "kind", "jobs"}
_NOT_REPEATED |= {"json", "junit", "html", "expect", "update_expect", "baseline"}


def _rerun(test: Result) -> str:
    """The command now running, narrowed to one test."""
    command = str(click.get_current_context().command.name)
    # Without its expectation, an xpass would be a plain pass.
    left_out = _NOT_REPEATED - {"expect"} if test.status is Status.XPASS else _NOT_REPEATED
    words = typed_words(lambda name: name not in left_out)
    return shlex.join(["tosavec", command, *words, "-k", glob.escape(test.name)])
