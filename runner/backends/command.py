"""Any executable that reads a test's folder and writes its outputs."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from io import FileIO
from pathlib import Path

from msgspec import structs

from tosavec.lowering.forms import FORMS, check_form, lowered
from tosavec.runner.backends.protocol import CannotStart, Crashed, Overwrote, Rejected
from tosavec.runner.outputs import read_outputs
from tosavec.runner.workers.worker import TAIL, describe_exit, last_words
from tosavec.schemas.errors import BadInput, Unsupported, suggest
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.suite.testcase import GRAPH_FILE, Test, write_test

PLACEHOLDERS = ("{desc}", "{graph}", "{dir}", "{out}", *(f"{{{form}}}" for form in FORMS))
_PLACEHOLDER = re.compile("|".join(map(re.escape, PLACEHOLDERS)))
_REFUSALS = {2: Rejected, 3: Unsupported}


class Command:
    """Runs `words` on a scratch copy of each test, with no shell."""

    def __init__(self, words: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        _check(words)
        self.words, self.environment = words, environment
        self.forms = [form for form in FORMS if any(f"{{{form}}}" in word for word in words)]
        for form in self.forms:
            check_form(form)

    def words_for(self, test: Test) -> Sequence[str]:
        return self.words

    def run(self, test: Test) -> list[Array]:
        with tempfile.TemporaryDirectory(prefix="tosavec-", ignore_cleanup_errors=True) as scratch:
            try:
                return self._run(test, Path(scratch))
            except (Rejected, Unsupported, Crashed, BadInput) as error:
                # The scratch folder is gone when the message is read, and differs in each run.
                raise type(error)(str(error).replace(scratch + os.sep, "")) from None

    def _run(self, test: Test, scratch: Path) -> list[Array]:
        folder = scratch / "test"
        out = scratch / "out" if any("{out}" in word for word in self.words) else folder
        out.mkdir()
        copy = _copy(test, folder)
        given = [folder / file for file in (GRAPH_FILE, *copy.descriptor.ifm_file)]
        before = list(map(_content, given))
        forms = {form: folder / f"test.{form}" for form in FORMS}
        for form in self.forms:
            forms[form].write_bytes(lowered(copy, form))
        paths = (folder / DESCRIPTOR_FILE, folder / GRAPH_FILE, folder, out, *forms.values())
        places = dict(zip(PLACEHOLDERS, map(str, paths), strict=True))
        words = [
            _PLACEHOLDER.sub(lambda match: places[match[0]], word) for word in self.words_for(test)
        ]
        code, said = execute(words, self.environment)
        if code:
            message = f"the command {describe_exit(code)}" + (f": {said}" if said else "")
            raise _REFUSALS.get(code, Crashed)(message)
        for path, content in zip(given, before, strict=True):
            if _content(path) != content:
                raise Overwrote(path.name)
        return [] if test.negative else read_outputs(copy, out)


def _check(words: Sequence[str]) -> None:
    program = words[0]
    if not shutil.which(program):
        cause = "no such command"
        if os.path.isfile(program):
            has_folder = os.path.dirname(program)
            cause = "it is not executable" if has_folder else f"not on PATH; write ./{program}"
        raise BadInput(f"--command {program}: {cause}")
    for word in words:
        match = re.fullmatch(r"(?:-[\w-]+=)?(\{\w+\})(?:/.*)?", word)
        if match and match[1] not in PLACEHOLDERS:
            raise BadInput(f"--command: unknown placeholder {word}{suggest(word, PLACEHOLDERS)}")


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def execute(words: Sequence[str], environment: Mapping[str, str] | None = None) -> tuple[int, str]:
    """A program's exit code, and the end of its stderr or else of its stdout."""
    try:
        process = subprocess.Popen(
            words,
            env=environment,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        hint = "; a script needs a #! line that names an installed interpreter"
        raise CannotStart(f"cannot start {words[0]}: {error.strerror}{hint}") from None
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


def _copy(test: Test, folder: Path) -> Test:
    """The test in binary form, with every file inside `folder`."""
    original = test.descriptor
    inputs = tuple(f"input-{index}.npy" for index in range(len(original.ifm_file)))
    if all(re.fullmatch(r"[\w.-]+\.npy", file) for file in original.ifm_file):
        inputs = original.ifm_file
    outputs = tuple(re.sub(r"\.json$", ".npy", file) for file in original.ofm_file)
    descriptor = structs.replace(original, tosa_file=GRAPH_FILE, ifm_file=inputs, ofm_file=outputs)
    copy = replace(test, descriptor=descriptor, recipe=None)
    write_test(copy, folder)
    if test.folder and not original.tosa_file.lower().endswith(".json"):
        shutil.copyfile(test.folder / original.tosa_file, folder / GRAPH_FILE)
    return copy
