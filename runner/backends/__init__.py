"""Implementations that tosavec can run, and how to name one."""

import inspect
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from tosavec.runner.backends.protocol import (
    Backend,
    BatchBackend,
    CannotStart,
    Compiler,
    Crashed,
    Rejected,
)
from tosavec.schemas.errors import BadInput, Unsupported, choose, install_hint

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from tosavec.runner.backends.files import Files
    from tosavec.schemas.suite.testcase import Test

__all__ = [
    "Backend",
    "BackendSpec",
    "BatchBackend",
    "CannotStart",
    "Crashed",
    "Rejected",
    "Unsupported",
    "files_of",
]

ENTRY_POINTS = "tosavec.backends"
BUNDLED = {
    "builtin": "Builtin",
    "refmodel": "ReferenceModel",
    "iree": "Iree",
    "onnxruntime": "OnnxRuntime",
    "openvino": "OpenVino",
    "xla": "Xla",
    "vulkan": "Vulkan",
    "vela": "Vela",
}
"""Each name is that of a module in this package and, but for the first, of an extra."""
ONLY_COMPILE = ("vela",)


@dataclass(frozen=True)
class BackendSpec:
    """All that a worker needs to make its own backend."""

    name: str = "builtin"
    options: tuple[tuple[str, str], ...] = ()
    command: tuple[str, ...] = ()
    """The words of an executable's template, which then stands in for the name."""
    is_server: bool = False
    """Whether that executable stays alive from test to test."""
    compile_only: bool = False

    def create(self) -> Backend:
        """The backend, made once in each process. Raises BadInput.

        A backend may do anything to its process, so a run calls this only in `runner.host`'s.
        """
        return _create(self)

    def __str__(self) -> str:
        options = (f"{key}={value}" for key, value in self.options)
        text = shlex.join(self.command) or " ".join([self.name, *options])
        return f"{text} (compile only)" if self.compile_only else text


def files_of(test: "Test") -> "AbstractContextManager[Files]":
    """A scratch copy of the test as files, with a folder for the outputs."""
    from tosavec.runner.backends import files  # `tosavec --help` should not wait for NumPy

    return files.files_of(test)


@cache
def _create(spec: BackendSpec) -> Backend:
    backend = _program(spec) if spec.command else _instance(spec)
    if spec.compile_only and isinstance(backend, Backend | Compiler):
        from tosavec.runner.backends.compile_only import CompileOnly

        return CompileOnly(backend)
    if isinstance(backend, Backend):
        return backend
    hint = "; with compile(test), it needs --compile-only" if isinstance(backend, Compiler) else ""
    raise BadInput(f"{spec.name} is not a backend: it has no method run(test){hint}")


def _program(spec: BackendSpec) -> Backend:
    from tosavec.runner.backends.command import Command
    from tosavec.runner.backends.server import Server

    try:
        return Server(spec.command) if spec.is_server else Command(spec.command)
    except CannotStart as error:
        raise BadInput(str(error)) from None


def _instance(spec: BackendSpec) -> object:
    try:
        factory = _factory(spec.name)
        _check_options(factory, dict(spec.options))
        return factory(**dict(spec.options))
    except BadInput:
        raise
    except (Exception, SystemExit) as error:  # a backend may raise anything
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, ImportError) and spec.name.lower() in BUNDLED:
            cause = f"{error}; {install_hint(spec.name.lower())}"
        raise BadInput(f"the backend {spec.name} cannot start: {cause}") from None


def _factory(name: str) -> Callable[..., object]:
    if ":" in name:
        sys.path.append(os.getcwd())  # last, so that a stray file hides no installed module
        target = name
    elif name.lower() in BUNDLED:
        target = f"{__name__}.{name.lower()}:{BUNDLED[name.lower()]}"
    elif name.endswith(".py"):
        raise BadInput(f"--backend {name}: name the class too, as in {name[:-3]}:MyClass")
    else:
        from importlib.metadata import entry_points

        installed = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
        target = installed[choose(name, [*BUNDLED, *installed], "backend")]
    factory: Callable[..., object] = resolve_name(target)
    return factory


def _check_options(factory: Callable[..., object], options: dict[str, str]) -> None:
    signature = inspect.signature(factory)
    try:
        signature.bind(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        raise BadInput(f"--backend-option: {error}; this backend's options: {known}") from None
