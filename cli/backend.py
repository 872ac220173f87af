"""The flags that name an implementation."""

import os
import shlex

from tosavec.cli.options import grouped, option
from tosavec.runner.backends import BUNDLED, BackendSpec
from tosavec.schemas.errors import BadInput

IMPLEMENTATION_FLAGS = ("backend", "backend_option", "command", "fault", "timeout", "memory")
"""Those that repeat a failure. The limits are among them, as the failure may be to break one."""


def _spec(
    backend: str | None, backend_option: tuple[str, ...], command: str | None, fault: str | None
) -> BackendSpec:
    if fault and (command is not None or (backend or "builtin").lower() != "builtin"):
        raise BadInput("--fault plants a fault in the builtin backend only")
    if command is not None:
        if backend or backend_option:
            raise BadInput("--command takes the place of --backend and --backend-option")
        return BackendSpec("command", command=_words(command))
    if backend == "":
        raise BadInput("--backend is empty")  # an unset variable must not test our own reference
    options = dict(map(_pair, backend_option)) | ({"fault": fault} if fault else {})
    return BackendSpec(backend or "builtin", tuple(options.items()))


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise BadInput(f"--backend-option {text} is not KEY=VALUE")
    return key.replace("-", "_"), value


def _words(template: str) -> tuple[str, ...]:
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise BadInput(f"--command {template}: {str(error).lower()}") from None
    if not words:
        raise BadInput("--command is empty")
    return os.path.expanduser(words[0]), *words[1:]


backend_options = grouped(
    "backend",
    _spec,
    option(
        "--backend",
        metavar="NAME",
        help=f"{', '.join(BUNDLED)}, an installed plug-in, or package.module:Class."
        " Default: builtin, our own reference.",
    ),
    option("--backend-option", multiple=True, metavar="KEY=VALUE", help="Passed to the backend."),
    option(
        "--command",
        metavar="TEMPLATE",
        help="An executable to run on each test, with {desc}, {graph}, {dir} and {out} filled in."
        " {mlir} and {onnx} are the graph in those forms."
        " Exit codes: 0 valid, 1 unpredictable, 2 illegal graph, 3 unsupported.",
    ),
    option("--fault", metavar="NAME", help="Plant a fault in builtin; `audit --list` names them."),
)
