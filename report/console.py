"""A run's results, for a person at a terminal."""

from collections.abc import Callable, Iterator

from tosavec.schemas.results import Result, Run

SHOWN = 20


def lines(run: Run, rerun: Callable[[Result], str]) -> Iterator[str]:
    """`rerun` gives the command that repeats one test."""
    bad = [test for test in run.tests if not test.status.is_good]
    for test in bad[:SHOWN]:
        yield f"{test.status.upper()} {test.name}   {test.message}"
        yield f"  again: {rerun(test)}"
    if len(bad) > SHOWN:
        yield f"... and {len(bad) - SHOWN} more"
    yield ", ".join(f"{count} {status}" for status, count in run.summary.items() if count)
