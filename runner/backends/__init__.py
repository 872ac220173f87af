"""Implementations that tosavec can run, and how to name one."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

from tosavec.runner.backends.protocol import Backend, Crashed, Rejected
from tosavec.schemas.errors import Unsupported, choose

__all__ = ["Backend", "BackendSpec", "Crashed", "Rejected", "Unsupported"]

_BUNDLED = {"builtin": "builtin:Builtin", "refmodel": "refmodel:ReferenceModel"}


@dataclass(frozen=True)
class BackendSpec:
    """All that a worker needs to make its own backend."""

    name: str = "builtin"
    options: tuple[tuple[str, str], ...] = ()

    def create(self) -> Backend:
        """The backend, made once in each process."""
        return _create(self)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{key}={value}" for key, value in self.options)])


@cache
def _create(spec: BackendSpec) -> Backend:
    factory = resolve_name(f"{__name__}.{_BUNDLED[choose(spec.name, _BUNDLED, 'backend')]}")
    backend: Backend = factory(**dict(spec.options))
    return backend
