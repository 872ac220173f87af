"""Any executable that reads a test's folder and writes its outputs."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from io import FileIO
from typing import Any

from tosavec.lowering.forms import FORMS, check_form
from tosavec.runner.backends.files import Files, Scratch, files_of, new_scratch
from tosavec.runner.backends.protocol import CannotStart, Crashed, Rejected
from tosavec.runner.workers.worker import TAIL, describe_exit, last_words
from tosavec.schemas.errors import BadInput, Unsupported, suggest
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.testcase import Test

ON_REQUEST = (*FORMS, "plain")
"""The forms of a test that are written only for a program that asks for them."""
PLACEHOLDERS = tuple(f"{{{name}}}" for name in ("desc", "graph", "dir", "out", *ON_REQUEST))
_PLACEHOLDER = re.compile("|".join(map(re.escape, PLACEHOLDERS)))
_REFUSALS = {2: Rejected, 3: Unsupported}


class Program:
    """An implementation that is handed files, and answers with an exit code."""

    scratch: Scratch

    forms: Sequence[str] = ()
    """Those that it asks for."""

    def work_on(self, files: Files) -> None:
        """Raises what the exit code means, unless that is 0."""
        raise NotImplementedError

    def compile(self, test: Test) -> None:
        with files_of(test, self.scratch) as files:
            self.work_on(files)

    def run(self, test: Test) -> list[Array]:
        with files_of(test, self.scratch) as files:
            self.work_on(files)
            return files.outputs()

    def run_invocations(self, test: Test) -> list[Array]:
        """The files say how many there are. A program that makes only one is `unsupported`."""
        return self.run(test)

    def run_sizes(self, test: Test) -> list[Array]:
        """The files hold the sizes too."""
        return self.run(test)


class Command(Program):
    """Runs `words` for each test, with no shell."""

    def __init__(self, words: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        check_program("--command", words[0])
        _check_placeholders(words)
        self.words, self.environment, self.scratch = words, environment, new_scratch
        self.forms = [form for form in ON_REQUEST if any(f"{{{form}}}" in word for word in words)]

    def words_for(self, test: Test) -> Sequence[str]:
        return self.words

    def work_on(self, files: Files) -> None:
        if not any("{out}" in word for word in self.words):
            files.out = files.dir
        words = [
            _PLACEHOLDER.sub(lambda match: str(getattr(files, match[0].strip("{}"))), word)
            for word in self.words_for(files.test)
        ]
        code, said = execute(words, self.environment)
        check_code(code, f"the command {describe_exit(code)}", said)


def check_code(code: int, what_happened: str, said: str) -> None:
    if code:
        raise _REFUSALS.get(code, Crashed)(f"{what_happened}: {said}" if said else what_happened)


def check_program(flag: str, program: str) -> None:
    if not shutil.which(program):
        cause = "no such command"
        if os.path.isfile(program):
            has_folder = os.path.dirname(program)
            cause = "it is not executable" if has_folder else f"not on PATH; write ./{program}"
        raise BadInput(f"{flag} {program}: {cause}")


def _check_placeholders(words: Sequence[str]) -> None:
    for word in words:
        match = re.fullmatch(r"(?:-[\w-]+=)?(\{\w+\})(?:/.*)?", word)
        if match and match[1] not in PLACEHOLDERS:
            raise BadInput(f"--command: unknown placeholder {word}{suggest(word, PLACEHOLDERS)}")
        for placeholder in _PLACEHOLDER.findall(word):
            check_form(placeholder.strip("{}"))


def start(words: Sequence[str], **streams: Any) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(words, bufsize=0, **streams)
    except OSError as error:
        hint = "; a script needs a #! line with an installed interpreter, and Unix line endings"
        raise CannotStart(f"cannot start {words[0]}: {error.strerror}{hint}") from None


def execute(words: Sequence[str], environment: Mapping[str, str] | None = None) -> tuple[int, str]:
    """A program's exit code, and the end of its stderr or else of its stdout."""
    process = start(
        words,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    tails = bytearray(), bytearray()
    readers = [
        threading.Thread(target=_keep_tail, args=pair, daemon=True)
        for pair in zip((process.stderr, process.stdout), tails, strict=True)
    ]
    for reader in readers:
        reader.start()
    code = process.wait()
    for reader in readers if code else ():
        reader.join(0.5)  # something that it left running may hold the pipe open
    return code, last_words(bytes(tails[0])) or last_words(bytes(tails[1]))


def _keep_tail(pipe: FileIO, tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(1 << 16):
            tail[:] = (tail + chunk)[-TAIL:]
