"""The command group, and how errors become exit codes."""

import atexit
import gc
from typing import Any

import click

from tosavec.cli import audit, generate, grade, ops_info, report, show, shrink, sweep
from tosavec.schemas import SPEC_VERSION, TOOL_VERSION
from tosavec.schemas.errors import BadInput


class _BadInput(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole process, whose modules and planned cases are never garbage."""
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)  # the last collection would take a seventh of a short command
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadInput as error:
            raise _BadInput(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise _BadInput(f"{error.filename}: {error.strerror}") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(TOOL_VERSION, message=f"tosavec %(version)s, for TOSA {SPEC_VERSION}")
def main() -> None:
    """Generate TOSA conformance tests, run them on an implementation, and grade its outputs.

    Exit code: 0 when every test passed, 1 when not, 2 for bad usage or bad input.
    """


for command in (
    generate.generate,
    generate.list_tests,
    generate.materialize,
    show.show,
    grade.run,
    grade.verify,
    shrink.shrink,
    sweep.sweep,
    report.report,
    audit.audit,
    ops_info.ops_info,
):
    main.add_command(command)
