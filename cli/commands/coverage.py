"""`coverage`."""

import click


@click.command(hidden=True)
def coverage() -> None:
    raise click.UsageError("this command is under construction")
