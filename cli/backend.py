"""The flags that name an implementation."""

import os
import shlex

from tosavec.cli.options import grouped, option
from tosavec.runner.backends import BUNDLED, ONLY_COMPILE, BackendSpec
from tosavec.schemas.errors import BadInput

NAMING_FLAGS = ("backend", "command", "server", "fault")
IMPLEMENTATION_FLAGS = (
    *NAMING_FLAGS,
    "backend_option",
    "compile_only",
    "dynamic_shapes",
    "dynamic_batch",
    "timeout",
    "memory",
)
"""Those that repeat a failure. The limits are among them, as the failure may be to break one."""


def _spec(
    backend: str | None,
    backend_option: tuple[str, ...],
    command: str | None,
    server: str | None,
    fault: str | None,
    compile_only: bool,
) -> BackendSpec:
    flag, program = ("--command", command) if server is None else ("--server", server)
    if command is not None and server is not None:
        raise BadInput("give --command or --server, and not both")
    if fault and (program is not None or (backend or "builtin").lower() != "builtin"):
        raise BadInput("--fault plants a fault in the builtin backend only")
    if program is not None:
        if backend or backend_option:
            raise BadInput(f"{flag} takes the place of --backend and --backend-option")
        words = _words(flag, program)
        return BackendSpec(flag.lstrip("-"), (), words, server is not None, compile_only)
    if backend == "":
        raise BadInput("--backend is empty")  # an unset variable must not test our own reference
    name = backend or "builtin"
    options = dict(map(_pair, backend_option)) | ({"fault": fault} if fault else {})
    compile_only = compile_only or name.lower() in ONLY_COMPILE
    return BackendSpec(name, tuple(options.items()), compile_only=compile_only)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise BadInput(f"--backend-option {text} is not KEY=VALUE")
    return key.replace("-", "_"), value


def _words(flag: str, template: str) -> tuple[str, ...]:
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise BadInput(f"{flag} {template}: {str(error).lower()}") from None
    if not words:
        raise BadInput(f"{flag} is empty")
    return os.path.expanduser(words[0]), *words[1:]


backend_options = grouped(
    "backend",
    "The implementation",
    _spec,
    option(
        "--backend",
        metavar="NAME",
        help=f"{', '.join(BUNDLED)}, an installed plug-in, or package.module:Class."
        " builtin, our own reference, is the default but in `check`.",
    ),
    option("--backend-option", multiple=True, metavar="KEY=VALUE", help="Passed to the backend."),
    option(
        "--command",
        metavar="TEMPLATE",
        help="An executable to run on each test, with {desc}, {graph}, {dir} and {out} filled in."
        " {mlir} and {onnx} are the graph in those forms, and {plain} is a folder for C."
        " Exit codes: 0 valid, 1 unpredictable, 2 illegal graph, 3 unsupported.",
    ),
    option(
        "--server",
        metavar="COMMAND",
        help="A simulator that starts once. For each test it reads a line with two folders, the"
        " test's and one for the outputs, and answers `tosavec: CODE`."
        " With the word {plain}, {mlir} or {onnx}, the test's folder has that form.",
    ),
    option(
        "--compile-only",
        is_flag=True,
        help="The implementation only accepts or refuses each graph. It gives no claim.",
    ),
    option("--fault", metavar="NAME", help="Plant a fault in builtin; `audit --list` names them."),
)
