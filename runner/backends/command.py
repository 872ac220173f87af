"""Any executable that reads a test's folder and writes its outputs."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tosavec.runner.backends.protocol import Crashed, Rejected
from tosavec.runner.executor import describe_exit
from tosavec.runner.outputs import read_outputs
from tosavec.schemas.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.dtypes import Array
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.testcase import GRAPH_FILE, Test, write_test

_REFUSALS = {2: Rejected, 3: Unsupported}


class Command:
    """Runs `words` on a scratch copy of each test, with no shell."""

    def __init__(self, words: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self.words, self.environment = words, environment

    def run(self, test: Test) -> list[Array]:
        with tempfile.TemporaryDirectory(prefix="tosavec-") as scratch:
            folder, out = Path(scratch, "test"), Path(scratch, "out")
            out.mkdir()
            copy = _copy(test, folder)
            places = {
                "desc": folder / DESCRIPTOR_FILE,
                "graph": folder / GRAPH_FILE,
                "dir": folder,
                "out": out,
            }
            words = [
                re.sub(r"\{(desc|graph|dir|out)\}", lambda m: str(places[m[1]]), word)
                for word in self.words
            ]
            done = subprocess.run(
                words, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True
            )
            if done.returncode:
                said = (done.stderr or done.stdout)[-2000:].decode(errors="replace").strip()
                error = _REFUSALS.get(done.returncode, Crashed)
                raise error(f"{describe_exit(done.returncode)}: {said}".rstrip(": "))
            return [] if test.negative else read_outputs(copy, out)


def _copy(test: Test, folder: Path) -> Test:
    """The test in binary form, with every file inside `folder`."""
    original = test.descriptor
    inputs = tuple(f"input-{index}.npy" for index in range(len(original.ifm_file)))
    if all(re.fullmatch(r"[\w.-]+\.npy", file) for file in original.ifm_file):
        inputs = original.ifm_file
    descriptor = structs.replace(original, tosa_file=GRAPH_FILE, ifm_file=inputs)
    copy = replace(test, descriptor=descriptor, recipe=None)
    write_test(copy, folder)
    if test.folder and not original.tosa_file.lower().endswith(".json"):
        shutil.copyfile(test.folder / original.tosa_file, folder / GRAPH_FILE)
    return copy
