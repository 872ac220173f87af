"""The command group, and how errors become exit codes."""

import atexit
import gc
from typing import Any

import click

from tosavec.cli.commands import (
    audit,
    check,
    coverage,
    fuzz,
    generate,
    grade,
    ops_info,
    report,
    show,
    shrink,
    sweep,
)
from tosavec.cli.output.terminal import lenient_streams
from tosavec.cli.reports import write_failures
from tosavec.report.text import visible
from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput
from tosavec.schemas.spec import DEFAULT_SPEC


class _BadInput(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole process, whose modules and planned cases are never garbage."""
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)  # the last collection would take a seventh of a short command
        with lenient_streams():
            return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        errors = write_failures()
        try:
            return super().invoke(ctx)
        except BadInput as error:
            errors.append(str(error))
        except OSError as error:
            errors.append(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except click.ClickException as error:
            error.message = visible(error.message)  # type: ignore[misc]
            raise
        finally:
            if errors:
                raise _BadInput(visible("\n".join(errors)))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(TOOL_VERSION, message=f"tosavec %(version)s, for TOSA {DEFAULT_SPEC.version}")
def main() -> None:
    """Generate TOSA conformance tests, run them on an implementation, and grade its outputs.

    Exit code: 0 when every test passed, 1 when not, 2 for bad usage or bad input.
    """


for command in (
    generate.generate,
    generate.list_tests,
    generate.materialize,
    show.show,
    check.evaluate,
    grade.run,
    grade.verify,
    check.check,
    shrink.shrink,
    fuzz.fuzz,
    sweep.sweep,
    report.report,
    coverage.coverage,
    audit.audit,
    ops_info.ops_info,
):
    main.add_command(command)
