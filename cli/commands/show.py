"""`show`."""

from pathlib import Path

import click

from tosavec.cli.help import Command
from tosavec.cli.model import SHAPE_HELP
from tosavec.cli.options import PATH
from tosavec.cli.output.terminal import print_lines
from tosavec.report.text import one_line
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.suite.manifest import SUITE_FILE


@click.command(cls=Command)
@click.argument("test", metavar="TEST|MODEL", type=PATH)
@click.option("--shape", "shapes", multiple=True, metavar="NAME=SIZES", help=SHAPE_HELP)
def show(test: Path, shapes: tuple[str, ...]) -> None:
    """Print a test's graph and data, or a model's layers.

    TEST is a test's folder, or the name of a built-in test. MODEL is a .tosa file, its JSON form,
    or MLIR text or bytecode; the exit code is 1 if it has an illegal layer.
    """
    is_file = test.is_file() or (test.suffix.lower() in _MODEL_SUFFIXES and not test.exists())
    if is_file and test.name not in (DESCRIPTOR_FILE, SUITE_FILE):
        _show_model(test, shapes)
        return
    from tosavec.runner.describe import describe
    from tosavec.runner.sources import find_one

    if shapes:
        raise BadInput("--shape is for a model's file; a test's shapes are all known")
    print_lines(map(one_line, describe(find_one(test).load())))


_MODEL_SUFFIXES = (".tosa", ".json", ".mlir", ".mlirbc")


def _show_model(path: Path, shapes: tuple[str, ...]) -> None:
    from tosavec.explore.check.outline import Outline
    from tosavec.generator.models import read_model

    outline = Outline(read_model(path), shapes)
    print_lines(map(one_line, outline.lines()))
    if outline.illegal:
        raise SystemExit(1)
