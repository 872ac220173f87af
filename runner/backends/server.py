"""A simulator that starts once, and is told of each test by a line on its stdin."""

import os
import re
import sys
import tty
from collections.abc import Iterator, Sequence
from contextlib import suppress
from select import select
from typing import NoReturn

from tosavec.lowering.forms import check_form
from tosavec.runner.backends.command import (
    ON_REQUEST,
    PLACEHOLDERS,
    Program,
    check_code,
    check_program,
    start,
)
from tosavec.runner.backends.files import Files, KeptScratch
from tosavec.runner.backends.protocol import Crashed
from tosavec.runner.workers.work import Ended
from tosavec.schemas.errors import BadInput

_ANSWER = re.compile(r"tosavec:\s*(\S*)\s*(.*)")
_MEANINGS = {"1": " (a crash)", "2": " (illegal)", "3": " (unsupported)"}


class Server(Program):
    def __init__(self, words: Sequence[str]) -> None:
        check_program("--server", words[0])
        # A word such as {plain} asks for that form in each test's folder, and is not passed on.
        requests = {f"{{{form}}}": form for form in ON_REQUEST}
        self.forms = [requests[word] for word in words if word in requests]
        words = [word for word in words if word not in requests]
        for form in self.forms:
            check_form(form)
        for placeholder in PLACEHOLDERS:
            if any(placeholder in word for word in words):
                raise BadInput(f"--server takes no {placeholder}: it reads each test from stdin")
        self.words, self.scratch, self.is_started = words, KeptScratch(), False

    def _start(self) -> None:
        """With the first test, so that what it says as it fails to start is that test's log."""
        # On a terminal, C and Python print each line at once, so an answer needs no flush.
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        # We keep its end of stdin too, to see whether it has read anything.
        self.unread, writing = os.pipe()
        self.requests = os.fdopen(writing, "wb", 0)
        self.process = start(self.words, stdin=self.unread, stdout=theirs)
        os.close(theirs)
        self.stdout = os.fdopen(ours, errors="replace", newline="\n")
        self.is_started = True

    def work_on(self, files: Files) -> None:
        if not self.is_started:
            self._start()
        for form in self.forms:
            getattr(files, form)  # which writes it
        self.requests.write(os.fsencode(f"{files.dir}\t{files.out}\n"))
        code, message = next(self._answers(), None) or self._ended()
        if not code.isdecimal():
            raise Crashed(f"the server answered {code!r}, which is no exit code")
        check_code(int(code), f"the server answered {code}{_MEANINGS.get(code, '')}", message)

    def _answers(self) -> Iterator[tuple[str, str]]:
        """Any other line goes to stderr, whose end is shown if the server dies or hangs."""
        with suppress(OSError):  # this is how a terminal ends
            for line in self.stdout:
                if answer := _ANSWER.fullmatch(line.strip()):
                    yield answer[1], answer[2]
                else:
                    sys.stderr.write(line)

    def _ended(self) -> NoReturn:
        code = self.process.wait()
        is_unread = select([self.unread], [], [], 0)[0]
        raise Ended(code, "unread" if is_unread else "crash")

    def close(self) -> None:
        if not self.is_started:
            return
        self.requests.close()
        for _ in self._answers():  # it cannot end while its last words are unread
            pass
        self.process.wait()
