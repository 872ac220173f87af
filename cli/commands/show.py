"""`show`."""

from pathlib import Path

import click

from tosavec.cli.options import PATH
from tosavec.cli.output.terminal import echo
from tosavec.report.text import one_line


@click.command()
@click.argument("test", type=PATH)
def show(test: Path) -> None:
    """Print a test's graph, data and tolerance.

    TEST is a test's folder, or the name of a built-in test.
    """
    from tosavec.runner.describe import describe
    from tosavec.runner.sources import find_one

    for line in describe(find_one(test).load()):
        echo(one_line(line))
