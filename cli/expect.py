"""The flags that hold a run to an expectation file."""

from dataclasses import dataclass
from pathlib import Path

import click

from tosavec.cli.options import grouped, option
from tosavec.cli.output.terminal import echo
from tosavec.cli.reports import check_writable, failing_later
from tosavec.schemas.errors import BadInput
from tosavec.schemas.results import Run
from tosavec.schemas.results.expectations import Expectations, read_expectations, write_expectations
from tosavec.schemas.results.fuzz import is_fuzzed


@dataclass(frozen=True)
class Expect:
    path: Path | None = None
    old: Expectations | None = None
    updates: bool = False

    def __call__(self, run: Run) -> Run:
        """The run to report."""
        if not self.path:
            return run
        if is_fuzzed(run):
            raise BadInput("these results keep only examples: give --expect to `fuzz` itself")
        from tosavec.runner.expectations import apply, update

        if self.old and not self.updates:
            return apply(self.old, run)
        new = update(self.old, run)
        self.write(new)
        return apply(new, run)

    def write(self, new: Expectations) -> None:
        assert self.path
        with failing_later():
            if new != self.old:
                write_expectations(self.path, new)
            echo(f"{self.path}: {'up to date' if new == self.old else 'written'}", err=True)


def _expect(expect: Path | None, update_expect: bool) -> Expect:
    """The file is read at once, so that a mistake in it costs no run."""
    if not expect:
        if update_expect:
            raise BadInput("--update-expect needs --expect FILE")
        return Expect()
    if not update_expect and not expect.exists():
        raise BadInput(f"{expect}: no such file; --update-expect creates it")
    if update_expect:
        check_writable(expect, "--expect")
    return Expect(expect, read_expectations(expect) if expect.exists() else None, update_expect)


expect_options = grouped(
    "expect",
    "Reports",
    _expect,
    option(
        "--expect",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Known failures. Those that fail as listed are xfail; those that pass are xpass.",
    ),
    option("--update-expect", is_flag=True, help="Rewrite the --expect file from this run."),
)
