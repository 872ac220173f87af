"""Vela, Arm's compiler for its Ethos-U NPUs. It only compiles."""

import multiprocessing
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

from ethosu.vela import vela
from ethosu.vela.architecture_features import Accelerator
from ethosu.vela.errors import VelaError

from tosavec.runner.backends.protocol import CannotStart, Crashed, Rejected
from tosavec.runner.workers.worker import describe_exit, last_words
from tosavec.schemas.errors import Unsupported, choose
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.suite.testcase import GRAPH_FILE, Test

_BAD_OPTIONS = 2
"""The exit code of its argument parser."""
_NOT_COMPILED = 3
_DEFAULTS = re.compile(r"^Warning: No .* specified\. Using a default .*\n", re.MULTILINE)
_INVALID = re.compile(r"Validation error|FB Reader error")
_LACKS = re.compile(r"could not run on NPU|Failed to create \w+ operation")
_FIRST_OPERATOR = re.compile(r"Validation error: \w+: - .*?(?= \w+: - )")
"""It lists the faults of each operator, and the first one's say enough."""
_ON_CPU = re.compile(r"CPU operators = ([1-9]\d*)")


class Vela:
    """`accelerator` is Vela's name for the NPU; `flags` go to its command line."""

    def __init__(self, accelerator: str = "ethos-u85-256", flags: str = "") -> None:
        accelerator = choose(accelerator, Accelerator.member_list(), "accelerator")
        self.flags = ["--accelerator-config", accelerator, *shlex.split(flags)]

    def compile(self, test: Test) -> None:
        code, said = self._forked(test)
        if code == _BAD_OPTIONS:
            cause = said.rpartition("\n")[2]
            raise CannotStart(f"Vela compiles nothing with these options: {cause}")
        if not code:
            if on_cpu := _ON_CPU.search(said):
                raise Unsupported(f"Vela leaves {on_cpu[1]} of its operators to the CPU")
            return
        cause = " ".join(said.split()).removeprefix("Compilation failed: ")
        if first := _FIRST_OPERATOR.match(cause):
            cause = first[0]
        cause = cause[:400]
        if code == _NOT_COMPILED and _INVALID.search(said):
            if test.negative or "ERROR_IF" in said:
                raise Rejected(cause)
            raise Unsupported(cause)
        if code == _NOT_COMPILED and _LACKS.search(said):
            raise Unsupported(cause)
        raise Crashed(f"Vela {describe_exit(code)}: {last_words(said.encode())}".rstrip(": "))

    def _forked(self, test: Test) -> tuple[int, str]:
        """A fork spares the import, which is most of Vela's time, and keeps no state."""
        with tempfile.TemporaryDirectory(prefix="tosavec-") as scratch:
            graph, log = Path(scratch, GRAPH_FILE), Path(scratch, "log")
            graph.write_bytes(encode_graph(test.graph))
            words = [str(graph), "--output-dir", scratch, *self.flags]
            process = multiprocessing.get_context("fork").Process(target=_main, args=(words, log))
            process.start()
            process.join()
            assert process.exitcode is not None
            return process.exitcode, _DEFAULTS.sub("", log.read_text(errors="replace")).strip()


def _main(words: list[str], log: Path) -> None:
    sys.stdout = sys.stderr = log.open("a", buffering=1)
    for stream in (1, 2):
        os.dup2(sys.stdout.fileno(), stream)
    try:
        sys.exit(vela.main(words))
    except VelaError as error:  # of its configuration files
        print(error.data)
        sys.exit(_BAD_OPTIONS)
    except RuntimeError as error:  # all that its C++ core reports, a diagnostic or not
        print(error)
        sys.exit(_NOT_COMPILED)
    except Exception as error:  # also from the core, of which a traceback shows nothing
        sys.exit(f"{type(error).__name__}: {error}")
