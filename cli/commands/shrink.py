"""`shrink`."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tosavec.cli.backend import IMPLEMENTATION_FLAGS, backend_options
from tosavec.cli.dynamic import Unknowns, dynamic_options
from tosavec.cli.execution import Limits, interrupt_on_sigterm, limit_options
from tosavec.cli.help import Command
from tosavec.cli.options import PATH, Generation, generation_options, selection_options, typed_words
from tosavec.cli.output.inputs import refuse_overwriting
from tosavec.cli.output.terminal import echo
from tosavec.cli.reports import failing_later, write_failures
from tosavec.report.text import counted, listed, one_line
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.errors import BadInput
from tosavec.schemas.profiles import TIERS
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import TOSA_1_1, version_in_name

if TYPE_CHECKING:
    from tosavec.explore.shrink import Failing, Shrunk
    from tosavec.runner.sources import Source

_LONGEST_ENTRY = 8000
"""Characters. A longer entry is only written to its file."""


@click.command(cls=Command)
@click.argument("test", type=PATH, required=False)
@backend_options
@dynamic_options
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
@selection_options
@limit_options
@generation_options
def shrink(
    test: Path | None,
    backend: BackendSpec,
    unknowns: Unknowns,
    out: Path,
    max_runs: int,
    limits: Limits,
    selection: Selection,
    generation: Generation,
) -> None:
    """Reduce a failing test to a small one that fails alike.

    TEST is a test's folder, ours or Arm's, or the name of a built-in test. Or select one test as
    for `run`, with -k and perhaps a suite. A graph is first cut to the fewest operators that still
    fail. A crash or a failure to compile shrinks too; for a hang, lower --timeout. Ctrl-C stops the
    search and keeps the smallest test so far.

    Exit code: 0 when a failing test was written, 1 when its failure is flaky or it is an
    unsupported negative test, 2 for bad usage or bad input, such as a test that passes.
    """
    from tosavec.explore import shrink as shrinking
    from tosavec.runner.run import Runner

    earlier = shrinking.claim(out)
    if generation.ops_info:  # as TEST, an earlier result may be replaced: that shrinks it further
        for file in earlier:
            refuse_overwriting(file, "--out")
    source = _chosen(test, selection, generation)
    runner = Runner(backend, timeout=limits.timeout, dynamic=unknowns.within(selection))
    interrupt_on_sigterm()
    try:
        shrunk = shrinking.shrink(
            source, runner, max_runs, limits.memory_bytes, _Progress(), selection.limits
        )
    except shrinking.NotRun as error:
        raise click.ClickException(str(error)) from None
    with failing_later():
        shrinking.write_shrunk(shrunk, out)
    for line in _summary(shrunk, None if write_failures() else out):
        echo(line)
    if shrunk.is_flaky:
        raise SystemExit(1)


def _chosen(test: Path | None, selection: Selection, generation: Generation) -> Source:
    if not test and not selection.k:
        raise click.UsageError("name the test to shrink, as TEST or with -k")
    if test and not test.exists() and len(test.parts) == 1 and not selection.k:
        named = (glob.escape(test.name),)
        version = selection.tosa_version or version_in_name(test.name)
        test, selection = None, replace(selection, k=named, tier=TIERS[-1], tosa_version=version)
    tests, _ = generation.tests(test, selection)
    if len(tests) > 1:
        raise BadInput(f"{len(tests)} tests are selected; name one, such as -k {tests[0].name}")
    return tests[0]


class _Progress:
    """The failure, and then a line each time that its operators or shapes change."""

    last: str | None = None

    def __call__(self, best: Failing, runs: int) -> None:
        if self.last is None:
            echo(_failure(best, one_line(best.result.name)) + "\n")
        shapes = listed([str(tensor) for tensor in best.specimen.operands or best.test.outputs], 4)
        count = len(best.test.graph.operations)
        line = f"{count} operators on {shapes}" if count > 1 else shapes
        if line != self.last:
            echo(f"  run {runs:>3}: {line}")
        self.last = line


def _failure(failing: Failing, name: str) -> str:
    from tosavec.report.console import message_of

    return f"{failing.result.status.upper()} {name}   {message_of(failing.result)}"


def _summary(shrunk: Shrunk, out: Path | None) -> Iterator[str]:
    """Without `out`, the result could not be written, and these lines are all that is left."""
    from tosavec.explore.shrink import ENTRY_FILE

    verb = "Shrunk" if shrunk.is_smaller else "Could not shrink it"
    yield f"\n{verb} in {counted(shrunk.runs, 'run')}. " + (f"Wrote {out}:" if out else "It is:")
    yield ""
    yield from map(one_line, shrunk.described())
    yield "\n" + _failure(shrunk.smallest, str(out or "the shrunk test"))
    if out:
        flags = typed_words(lambda name: name in IMPLEMENTATION_FLAGS)
        yield f"  again: {shlex.join(['tosavec', 'run', str(out), *flags])}"
    yield from (f"note: {note}" for note in shrunk.notes)
    spec = shrunk.smallest.test.graph.spec
    version = f" for --tosa-version {spec.version}" if spec.has(TOSA_1_1) else ""
    if shrunk.entry and not out:
        yield f"\nAs an ops_info entry{version}:\n\n{shrunk.entry}"
    elif shrunk.entry and out:
        text = str(shrunk.entry)
        shown = f":\n\n{text}" if len(text) <= _LONGEST_ENTRY else "."
        yield f"\nAs an ops_info entry{version}, which is in {out / ENTRY_FILE}{shown}"
