"""`fuzz`."""

import click


@click.command(hidden=True)
def fuzz() -> None:
    raise click.UsageError("this command is under construction")
