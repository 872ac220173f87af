"""The command group, and how errors become exit codes."""

import atexit
import gc
from pkgutil import resolve_name
from typing import Any

import click

from tosavec.cli.output.terminal import lenient_streams
from tosavec.cli.reports import write_failures
from tosavec.report.text import visible
from tosavec.schemas import TOOL_VERSION
from tosavec.schemas.errors import BadInput
from tosavec.schemas.spec import DEFAULT_SPEC

_COMMANDS = {  # in the order of use. Only the one that runs is imported.
    "generate": "generate:generate",
    "list": "generate:list_tests",
    "materialize": "generate:materialize",
    "include-dir": "generate:include_dir",
    "show": "show:show",
    "eval": "check:evaluate",
    "run": "grade:run",
    "verify": "grade:verify",
    "check": "check:check",
    "shrink": "shrink:shrink",
    "fuzz": "fuzz:fuzz",
    "sweep": "sweep:sweep",
    "report": "report:report",
    "coverage": "coverage:coverage",
    "audit": "audit:audit",
    "ops-info": "ops_info:ops_info",
}


class _BadInput(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the whole process, whose modules and planned cases are never garbage."""
        gc.set_threshold(100_000)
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
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # all, to suggest one
            self.add_command(resolve_name(f"tosavec.cli.commands.{_COMMANDS[name]}"))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(TOOL_VERSION, message=f"tosavec %(version)s, for TOSA {DEFAULT_SPEC.version}")
def main() -> None:
    """Generate TOSA conformance tests, run them on an implementation, and grade its outputs.

    Exit code: 0 when every test passed, 1 when not, 2 for bad usage or bad input.
    """
