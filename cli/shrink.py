"""`shrink`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tosavec.cli.backend import backend_options
from tosavec.cli.options import PATH
from tosavec.report.text import counted, listed, one_line, shortened, visible
from tosavec.runner.backends import BackendSpec

if TYPE_CHECKING:
    from tosavec.runner.shrink import Failing, Shrunk

_LONGEST_ENTRY = 8000
"""Characters. A longer entry is only written to its file."""


@click.command()
@click.argument("test", type=PATH)
@backend_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder of the shrunk test.",
)
@click.option(
    "--max-runs",
    type=click.IntRange(min=3),
    default=200,
    show_default=True,
    help="The most runs of the implementation.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=120.0,
    show_default=True,
    help="Seconds for one run. Lower it to shrink a hang.",
)
@click.option(
    "--memory",
    type=click.FloatRange(min=0, max=1e6, min_open=True),
    metavar="GIB",
    help="Resident memory for the implementation. Default: as for `run`.",
)
def shrink(
    test: Path, backend: BackendSpec, out: Path, max_runs: int, timeout: float, memory: float | None
) -> None:
    """Reduce a failing test to a small one that fails in the same way.

    TEST is a test's folder, ours or Arm's, or the name of a built-in test. Ctrl-C stops the
    search and keeps the smallest test so far.

    Exit code: 0 when a failing test was written, 1 when TEST is unsupported or its failure is
    flaky, 2 for bad usage or bad input, such as a test that passes.
    """
    from tosavec.runner import shrink as shrinking
    from tosavec.runner.executor import GIB
    from tosavec.runner.run import Runner
    from tosavec.runner.sources import find_one

    source, runner = find_one(test), Runner(backend, timeout=timeout)
    shrinking.claim(out)
    try:
        limit = int(memory * GIB) if memory else None
        shrunk = shrinking.shrink(source, runner, max_runs, limit, _Progress())
    except shrinking.NotRun as error:
        raise click.ClickException(visible(str(error))) from None
    shrinking.write_shrunk(shrunk, out)
    for line in _summary(shrunk, out, backend):
        click.echo(visible(line))
    if shrunk.is_flaky:
        raise SystemExit(1)


class _Progress:
    """The failure, and then a line each time that its shapes change."""

    last: str | None = None

    def __call__(self, best: Failing, runs: int) -> None:
        if self.last is None:
            click.echo(visible(_failure(best, one_line(best.result.name))) + "\n")
        shapes = listed([str(tensor) for tensor in best.specimen.operands or best.test.outputs], 4)
        if shapes != self.last:
            click.echo(f"  run {runs:>3}: {shapes}")
        self.last = shapes


def _failure(failing: Failing, name: str) -> str:
    return f"{failing.result.status.upper()} {name}   {shortened(failing.result.message, 1000)}"


def _summary(shrunk: Shrunk, out: Path, backend: BackendSpec) -> Iterator[str]:
    from tosavec.runner.describe import describe
    from tosavec.runner.shrink import ENTRY_FILE

    verb = "Could not shrink it" if shrunk.smallest is shrunk.original else "Shrunk"
    yield f"\n{verb} in {counted(shrunk.runs, 'run')}. Wrote {out}:"
    lines = list(describe(shrunk.test))
    yield from lines[lines.index("") :]
    yield "\n" + _failure(shrunk.smallest, str(out))
    yield f"  again: {shlex.join(['tosavec', 'run', str(out), *_flags(backend)])}"
    yield from (f"note: {note}" for note in shrunk.notes)
    if shrunk.entry:
        yield f"\nAs an ops_info entry, which is in {out / ENTRY_FILE}" + (
            f":\n\n{text}" if len(text := str(shrunk.entry)) <= _LONGEST_ENTRY else "."
        )


def _flags(backend: BackendSpec) -> Iterator[str]:
    if backend.command:
        yield from ("--command", str(backend))
        return
    yield from ("--backend", backend.name)
    for key, value in backend.options:
        yield from ("--backend-option", f"{key}={value}")
