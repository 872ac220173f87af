"""`sweep`."""

from contextlib import closing
from pathlib import Path

import click

from tosavec.cli.backend import backend_options
from tosavec.cli.execution import Execution, execution_options
from tosavec.cli.help import Command
from tosavec.cli.options import jobs_option, with_progress
from tosavec.cli.output.terminal import print_lines
from tosavec.cli.reports import FILE, check_writable, write_failures, write_file
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import Unwritable
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.results.sweep import DEFAULT_CHUNK
from tosavec.schemas.selection import Selection
from tosavec.schemas.spec import SPECS


@click.command(cls=Command)
@click.option("--op", multiple=True, required=True, metavar="NAME", help="One or more operators.")
@click.option("--dtype", multiple=True, required=True, metavar="TYPE", help="Their input types.")
@click.option("--to", multiple=True, metavar="TYPE", help="Output types. Default: all.")
@click.option(
    "--attribute",
    multiple=True,
    metavar="NAME=VALUE",
    help="An attribute or a constant input, such as nan_mode=ignore or input1_zp=-128.",
)
@click.option(
    "--tosa-version", metavar="|".join(SPECS), help="The version of TOSA. Default: 1.0.2."
)
@backend_options
@click.option("--shard", metavar="I/N", help="Every N-th input, starting at the I-th; I from 1.")
@click.option("--state", type=FILE, help="Keep the progress here until the end; resume from it.")
@click.option(
    "--chunk",
    type=click.IntRange(1, 1 << 24),
    default=DEFAULT_CHUNK,
    show_default=True,
    metavar="N",
    help="Elements in each tensor that the implementation gets.",
)
@click.option("--json", type=FILE, help="Write the findings as JSON.")
@click.option("--html", type=FILE, help="Write one self-contained page, with the error by binade.")
@execution_options
@jobs_option
def sweep(
    op: tuple[str, ...],
    dtype: tuple[str, ...],
    to: tuple[str, ...],
    attribute: tuple[str, ...],
    tosa_version: str | None,
    backend: BackendSpec,
    shard: str | None,
    state: Path | None,
    chunk: int,
    json: Path | None,
    html: Path | None,
    execution: Execution,
    jobs: int | None,
) -> None:
    """Grade an implementation on every input value of an operator.

    It takes unary operators, activations, TABLE, CAST and RESCALE up to 32 bits, and binary
    operators up to 16.
    """
    from tosavec.explore.sweep import Sweeper, subjects
    from tosavec.report import sweep as report

    if backend.compile_only:
        raise BadInput(f"a sweep grades values, and {backend} gives none")
    chosen = Selection.of(op=op, dtype=dtype, shard=shard, tosa_version=tosa_version)
    outputs = Selection.of(dtype=to).dtype
    if not chosen.op or not chosen.dtype:
        raise BadInput("--op and --dtype each need a name")
    settings = dict(map(_setting, attribute))
    planned = subjects(chosen.op, chosen.dtype, outputs, settings, chosen.shard, chunk, chosen.spec)
    for flag, path in (("--state", state), ("--json", json), ("--html", html)):
        if path:
            check_writable(path, flag)
    if state and state.is_symlink():
        state = state.resolve()  # at the end the state has to go, and not just the link
    sweeper, interrupted = Sweeper(backend, planned, state), False
    try:
        with (
            execution.executor(jobs) as executor,
            closing(sweeper.run(executor, execution.timeout)) as chunks,
        ):
            for _ in with_progress(chunks, len(sweeper.pending()), "Sweeping"):
                pass
    except KeyboardInterrupt:
        interrupted = True
    except Unwritable as error:  # the state that was last saved can still be resumed
        write_failures().append(str(error))
        interrupted = bool(sweeper.pending())
    found = sweeper.result(interrupted)
    print_lines(report.lines(found))
    if json:
        write_file(json, to_json(found).decode())
    if html:
        write_file(html, report.render(found))
    if not write_failures():
        sweeper.forget_if_finished()
    if not found.passed:
        click.get_current_context().exit(1)


def _setting(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise BadInput(f"--attribute {text} is not NAME=VALUE")
    return name.replace("-", "_"), value
