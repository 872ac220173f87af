"""`eval` and `check`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from tosavec.cli.backend import IMPLEMENTATION_FLAGS, NAMING_FLAGS, backend_options
from tosavec.cli.execution import Limits, interrupt_on_sigterm, limit_options
from tosavec.cli.help import Command
from tosavec.cli.model import Inputs, input_options
from tosavec.cli.options import PATH, typed_words
from tosavec.cli.output.terminal import echo, print_lines
from tosavec.cli.reports import FILE, check_writable, write_file
from tosavec.report.text import counted, one_line
from tosavec.runner.backends import BackendSpec
from tosavec.runner.workers.work import on_one_core
from tosavec.schemas.errors import BadInput
from tosavec.schemas.files import check_folder
from tosavec.schemas.jsonfile import to_json
from tosavec.schemas.results import Status

if TYPE_CHECKING:
    from tosavec.schemas.results.check import Check

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("eval", cls=Command)
@click.argument("model", type=PATH)
@input_options
@click.option("--out", type=_FOLDER, required=True, help="The folder for the .npy files.")
@click.option("--all-tensors", is_flag=True, help="Write the output of every layer.")
def evaluate(model: Path, inputs: Inputs, out: Path, all_tensors: bool) -> None:
    """Compute a model's outputs with the reference.

    MODEL is a .tosa file, its JSON form, MLIR text or bytecode, or a test's folder. Each tensor is
    written under its own name, and so are the inputs.
    """
    from tosavec.explore.check.files import file_stems, write_tensors
    from tosavec.generator.models import Layers, read_model
    from tosavec.generator.models.values import reference_values
    from tosavec.runner.describe import shown_values

    click.get_current_context().with_resource(on_one_core())
    check_folder(out)
    given = inputs.give(read_model(model))
    if given.is_drawn:
        echo("note: no --input was given, so the data is random", err=True)
    graph, layers = given.graph, Layers(given.graph)
    wanted = [*layers.producers, *graph.main.outputs] if all_tensors else graph.main.outputs
    values = {**given.inputs, **reference_values(given, layers, wanted)}
    write_tensors(graph, values, out, inputs.paths(given).values())
    for name in graph.main.outputs:
        tensor = graph.main.tensors[name]
        echo(one_line(f"{name}: {tensor} = {shown_values(graph, tensor, values[name])}"))
    example = out / f"{file_stems(graph)[graph.main.outputs[0]]}.npy"
    echo(one_line(f"Wrote {counted(len(values), 'tensor')}, such as {example}"))


@click.command(cls=Command)
@click.argument("model", type=PATH)
@input_options
@backend_options
@click.option(
    "--dumps",
    type=PATH,
    help="Grade the tensors that a device dumped into this folder, as NAME.npy or NAME.bin.",
)
@click.option("--out", type=_FOLDER, help="Keep each distinct failure here, as a small test.")
@click.option(
    "--max-runs",
    type=click.IntRange(min=3),
    default=45,
    show_default=True,
    help="The most runs of the implementation to shrink each of those.",
)
@limit_options
@click.option("--json", type=FILE, help="Write the results as JSON.")
@click.option("--junit", type=FILE, help="Write the results as JUnit XML, for a CI server.")
@click.option("--html", type=FILE, help="Write a page that shows the model layer by layer.")
def check(
    model: Path,
    inputs: Inputs,
    backend: BackendSpec,
    dumps: Path | None,
    out: Path | None,
    max_runs: int,
    limits: Limits,
    **reports: Path | None,
) -> None:
    """Find the layers of a model that an implementation gets wrong.

    MODEL is a .tosa file, its JSON form, MLIR text or bytecode, or a test's folder. A failure is
    reported only once a few layers, cut out of the model, break the specification by themselves.

    Exit code: 0 when the model passes, 1 when not, 2 for bad usage or bad input.
    """
    from tosavec.explore.check.files import find_dumps
    from tosavec.explore.check.outcome import check_dumps, check_implementation
    from tosavec.generator.models import read_model
    from tosavec.runner.run import Runner

    click.get_current_context().with_resource(on_one_core())
    flags = list(typed_words(IMPLEMENTATION_FLAGS.__contains__))
    if dumps and flags:
        raise BadInput(f"--dumps takes the place of an implementation, and so of {flags[0]}")
    if not dumps and not any(typed_words(NAMING_FLAGS.__contains__)):
        raise click.UsageError("name what to check, with --backend, --command, --server or --dumps")
    read = read_model(model)
    for name, path in reports.items():
        if path:
            check_writable(path, f"--{name}")
            if path.exists() and any(
                map(path.samefile, filter(Path.exists, inputs.paths(read).values()))
            ):
                raise BadInput(f"{path}: --{name} would overwrite --input")
    if out:
        check_folder(out)
    if dumps:
        files, _ = find_dumps(read.graph, dumps)
        dumped = {name: files[name] for name in read.graph.main.inputs if name in files}
        result = check_dumps(inputs.give(read, dumped), dumps, out)
    else:
        interrupt_on_sigterm()
        runner = Runner(backend, timeout=limits.timeout)
        result = check_implementation(
            inputs.give(read), runner, out, max_runs, limits.memory_bytes, _say
        )
    _finish(_with_reruns(result, "verify" if dumps else "run", flags), **reports)


def _say(step: str) -> None:
    echo(f"Running {step}", err=True)


def _with_reruns(result: Check, command: str, flags: list[str]) -> Check:
    findings = (
        structs.replace(f, rerun=shlex.join(["tosavec", command, f.proof, *flags]))
        if f.proof
        else f
        for f in result.findings
    )
    return structs.replace(result, findings=tuple(findings))


def _finish(result: Check, json: Path | None, junit: Path | None, html: Path | None) -> None:
    from tosavec.report.model import forms

    try:
        if json:
            write_file(json, to_json(result).decode())
        if junit:
            write_file(junit, forms.junit_xml(result))
        if html:
            write_file(html, forms.html(result))
    finally:  # nothing may hide the results
        print_lines(forms.console(result))
    raise SystemExit(0 if result.status is Status.PASS else 1)
