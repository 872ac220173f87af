"""The flags that name an implementation."""

from tosavec.cli.options import grouped, option
from tosavec.runner.backends import BackendSpec
from tosavec.schemas.errors import BadInput


def _spec(backend: str | None, fault: str | None) -> BackendSpec:
    backend = backend or "builtin"
    if fault and backend.lower() != "builtin":
        raise BadInput("--fault plants a fault in the builtin backend only")
    return BackendSpec(backend, (("fault", fault),) if fault else ())


backend_options = grouped(
    "backend",
    _spec,
    option("--backend", metavar="NAME", help="builtin (the default) or refmodel."),
    option("--fault", metavar="NAME", help="Plant a fault in builtin; `audit --list` names them."),
)
