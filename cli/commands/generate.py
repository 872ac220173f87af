"""`generate`, `list`, `materialize` and `include-dir`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from tosavec.cli.help import Command
from tosavec.cli.options import (
    PATH,
    Generation,
    generation_options,
    jobs_option,
    selection_options,
    with_progress,
)
from tosavec.cli.output.terminal import echo
from tosavec.report.text import counted
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.selection import Selection

T = TypeVar("T")
FORMS = ("mlir", "onnx", "c", "hex")


@click.command(cls=Command)
@click.argument("out", type=PATH)
@click.option("--lazy", is_flag=True, help="Write graphs and recipes, but no bulk data.")
@click.option("--expected", is_flag=True, help="Add the allowed values of each output.")
@click.option(
    "--emit", multiple=True, metavar=",".join(FORMS), help="Add these forms of each test."
)
@selection_options
@jobs_option
@generation_options
def generate(
    out: Path,
    lazy: bool,
    expected: bool,
    emit: tuple[str, ...],
    selection: Selection,
    jobs: int | None,
    generation: Generation,
) -> None:
    """Write a test suite into the folder OUT.

    Any generator flag, such as --target-shape, makes one-off tests in place of the tiers'.
    """
    from tosavec.generator.output.suite import write_suite

    forms = sorted({choose(form, FORMS, "form") for text in emit for form in text.split(",")})
    plan = generation.plan(selection)
    write_suite(plan, out, lazy, expected, tuple(forms), partial(_for_each, jobs))
    echo(f"{counted(len(plan.cases), 'lazy test' if lazy else 'test')} in {out}")


@click.command("list", cls=Command)
@selection_options
@generation_options
def list_tests(selection: Selection, generation: Generation) -> None:
    """Print the names of the tests that `generate` would write."""
    echo("\n".join(case.name for case in generation.plan(selection).cases))


@click.command(cls=Command)
@click.argument("suite", type=PATH)
@jobs_option
def materialize(suite: Path, jobs: int | None) -> None:
    """Write the data of a lazy SUITE, or of one lazy test."""
    from tosavec.generator.output.suite import materialize_suite

    count = materialize_suite(suite, partial(_for_each, jobs))
    echo(f"{count} tests in {suite} have their data")


@click.command("include-dir", cls=Command)
def include_dir() -> None:
    """Print the folder of the C headers, for a compiler's -I."""
    from tosavec.lowering.plain.files import INCLUDE_FOLDER

    echo(str(INCLUDE_FOLDER))


def _for_each(jobs: int | None, work: Callable[[T], Any], items: Sequence[T]) -> list[Any]:
    from tosavec.runner.workers.executor import LocalPool
    from tosavec.runner.workers.work import Lost, cores

    done = LocalPool(jobs or cores()).map(partial(_batch, work), items, None)
    answers = [answer for _, answer in with_progress(done, len(items), "Writing")]
    if problems := [answer.cause for answer in answers if isinstance(answer, Lost)]:
        more = [f"... and {len(problems) - 10} more"] if len(problems) > 10 else []
        raise BadInput("\n".join(sorted(problems)[:10] + more))
    return answers


def _batch(work: Callable[[T], Any], items: Sequence[T]) -> list[Any]:
    """One bad test does not stop the others."""
    from tosavec.runner.workers.work import Lost

    answers = []
    for item in items:
        try:
            answers.append(work(item))
        except BadInput as error:
            answers.append(Lost(str(error)))
    return answers
