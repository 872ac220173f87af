"""`fuzz`."""

from __future__ import annotations

import re
import shlex
import sys
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from tosavec.cli.backend import backend_options
from tosavec.cli.dynamic import Unknowns, dynamic_options
from tosavec.cli.execution import Execution, execution_options, was_terminated
from tosavec.cli.expect import Expect, expect_options
from tosavec.cli.help import Command
from tosavec.cli.options import jobs_option, selection_options, typed_words
from tosavec.cli.output.terminal import echo
from tosavec.cli.reports import Reports, failing_later, report_options, write_failures
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import check_folder
from tosavec.schemas.results import Result, Run, Status, level_of, summarise
from tosavec.schemas.selection import Selection

if TYPE_CHECKING:
    from tosavec.explore.fuzz.findings import Findings
    from tosavec.explore.fuzz.tally import Tally

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_ANNOUNCED = 40
"""How many first failures, each of another operator, are printed while the search goes on."""


def _seconds(context: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhd]?)", text.strip().lower())
    if not match or not float(match[1]):
        raise click.BadParameter(f"{text!r} is no duration, such as 90s, 10m or 8h")
    return float(match[1]) * _SECONDS[match[2]]


@click.command(cls=Command)
@backend_options
@dynamic_options
@click.option("--time", "seconds", callback=_seconds, metavar="T", help="How long: 90s, 10m, 8h.")
@click.option("--tests", type=click.IntRange(1, sys.maxsize), metavar="N", help="How many tests.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Which stream. Default: 0.")
@click.option(
    "--start",
    type=click.IntRange(min=0),
    default=0,
    metavar="I",
    help="The first test's number in the stream. Default: 0.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep each distinct failure here, as the folder of a minimal test.",
)
@click.option(
    "--max-runs",
    type=click.IntRange(min=0),
    default=200,
    show_default=True,
    help="The most runs of the implementation to shrink one failure; 0 keeps it whole.",
)
@execution_options
@selection_options
@report_options
@expect_options
@jobs_option
def fuzz(
    backend: BackendSpec,
    unknowns: Unknowns,
    seconds: float | None,
    tests: int | None,
    seed: int,
    start: int,
    out: Path | None,
    max_runs: int,
    execution: Execution,
    selection: Selection,
    reports: Reports,
    expect: Expect,
    jobs: int | None,
) -> None:
    """Run random tests on an implementation, and shrink what fails.

    Each test has fresh shapes, attributes, constants and data, and is legal. Give --time, --tests
    or both. The failures are shrunk once the search ends. Ctrl-C ends the search, and a second one
    the shrinking.
    """
    from tosavec.explore.fuzz.findings import Findings
    from tosavec.explore.fuzz.known import NONE_KNOWN, with_patterns
    from tosavec.explore.fuzz.search import Search
    from tosavec.generator.fuzz.stream import Stream
    from tosavec.runner.run import Runner

    if not (seconds or tests):
        raise click.UsageError("say how long to run, as in --time 10m or --tests 1000")
    if out:
        check_folder(out)
    stream = Stream(selection, seed)
    runner = Runner(backend, timeout=execution.timeout, dynamic=unknowns.within(selection))
    known, interrupted = expect.old or NONE_KNOWN, False
    search = Search(stream.cases(start), runner, known)
    try:
        with execution.executor(jobs) as pool, closing(search.run(pool, tests, seconds)) as results:
            _watch(results, search.tally)
    except KeyboardInterrupt:
        interrupted = True
    except BadInput as error:
        if not search.tally.counts:
            raise
        write_failures().append(str(error))
        interrupted = True
    runs = 0 if was_terminated() else max_runs
    findings = Findings(stream, runner, known, runs, execution.memory_bytes, out)
    done = _examined(list(search.tally.results()), findings)
    if expect.updates:
        findings.known = with_patterns(known, done)
        expect.write(findings.known)
        done = list(map(findings.judged_again, done))
    flags = selection.flags() | {"seed": (str(seed),), "start": (str(start),)}
    run = Run(
        implementation=str(runner),
        spec_version=str(selection.spec.version),
        level=level_of(flags),
        selection=flags | {"tests": (str(search.begun),)},
        interrupted=interrupted,
        summary=summarise(done),
        tests=tuple(sorted(map(_with_rerun_of_minimal, done), key=lambda test: test.name)),
    )
    unknowns.say_how_many(run.tests)
    reports.finish(run, _replay)


def _watch(results: Iterable[Result], tally: Tally) -> None:
    """A terminal has one line of progress. A log gets one each minute."""
    is_terminal, announced = sys.stderr.isatty(), set[tuple[str, Status]]()
    erase, interval = ("\r\x1b[K", 0.25) if is_terminal else ("", 60)
    began = shown = time.monotonic()
    try:
        for result in results:
            key = result.op, result.status
            is_wrong = result.status in (Status.FAIL, Status.ERROR)
            if is_wrong and key not in announced and len(announced) < _ANNOUNCED:
                announced.add(key)
                click.echo(f"{erase}{result.status}: {result.name}", err=True)
            if (now := time.monotonic()) - shown > interval:
                shown, total = now, tally.counts.total()
                counts = ", ".join(f"{count:,} {status}" for status, count in tally.counts.items())
                line = f"{now - began:,.0f} s, {total / (now - began):,.0f} a second: {counts}"
                click.echo(erase + line, nl=not is_terminal, err=True)
    finally:
        click.echo(erase, nl=False, err=True)


def _examined(results: list[Result], findings: Findings) -> list[Result]:
    from tosavec.report.groups.causes import causes

    try:
        with failing_later():
            for result in findings.examine(cause.tests for cause in causes(results)):
                if findings.max_runs:
                    echo(f"shrinking {result.name}", err=True)
    except KeyboardInterrupt:
        echo("interrupted: the remaining failures were not kept", err=True)
    return [findings.changed.get(result.name, result) for result in results]


def _with_rerun_of_minimal(test: Result) -> Result:
    if not test.shrunk:
        return test
    command = _replay(test)
    if test.shrunk.path:
        words = typed_words(lambda name: name not in _OF_THIS_RUN | _OF_THE_STREAM)
        command = shlex.join(["tosavec", "run", test.shrunk.path, *words])
    return structs.replace(test, shrunk=structs.replace(test.shrunk, rerun=command))


_OF_THIS_RUN = {"seconds", "tests", "start", "shard", "out", "max_runs", "jobs"}
_OF_THIS_RUN |= {"json", "junit", "html", "expect", "update_expect", "baseline"}
_OF_THE_STREAM = {"seed", "k", "op", "dtype", "profile", "extension", "test_type", "kind", "limits"}


def _replay(test: Result) -> str:
    """The command now running, narrowed to one test. The selection is part of what makes it."""
    from tosavec.generator.fuzz.stream import index_of

    words = typed_words(lambda name: name not in _OF_THIS_RUN)
    return shlex.join(
        ["tosavec", "fuzz", *words, "--start", str(index_of(test.name)), "--tests", "1"]
    )
