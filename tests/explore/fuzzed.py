"""Backends for `fuzz`. A fresh worker imports this file by itself."""

import os
import signal

from tosavec.runner.backends.builtin import Builtin


class Signalling(Builtin):
    """Sends a signal to the command at one test, the first time that it runs."""

    def __init__(self, fault, pid_file, at, name):
        super().__init__(fault)
        self.pid_file, self.at, self.signal = pid_file, at, signal.Signals[name]

    def run(self, test):
        if test.name.endswith(f"_{self.at}") and os.path.exists(self.pid_file):
            with open(self.pid_file) as file:
                pid = int(file.read())
            os.remove(self.pid_file)
            os.kill(pid, self.signal)
        return super().run(test)


class DiesLater(Builtin):
    """Test 2 passes, but leaves the process to die in the next."""

    is_doomed = False

    def run(self, test):
        if self.is_doomed:
            os._exit(9)
        self.is_doomed = test.name.endswith("_2")
        return super().run(test)
