"""`audit`."""

import click


@click.command()
def audit() -> None:
    """Report which planted faults a suite catches."""
