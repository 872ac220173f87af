"""The programs of Arm's tosa-tools, and MLIR read through one of them."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

from tosavec.schemas.errors import BadInput, install_hint

ENVIRONMENT = {"PATH": ""}
"""With gdb in reach, Arm's programs start it on an error."""


def arm_program(name: str) -> str:
    """One of the package's binaries, which start ten times faster than its console scripts."""
    package = find_spec("tosa_tools")
    if not package or not package.submodule_search_locations:
        raise BadInput(f"Arm's tosa-tools is missing; {install_hint('refmodel')}")
    return str(Path(next(iter(package.submodule_search_locations)), "bin", name))


def from_mlir(source: bytes) -> bytes:
    """MLIR text or bytecode as a flatbuffer."""
    words = [arm_program("tosa-translate"), "--serialize", "-"]
    done = subprocess.run(words, input=source, capture_output=True, env=ENVIRONMENT)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise BadInput(f"Arm's tosa-translate cannot read this MLIR: {said[:500]}")
    return done.stdout
