"""Python backends for IDENTITY tests. Most misbehave on the test named `bad`."""

import ctypes
import faulthandler
import mmap
import os
import sys
import time
from pathlib import Path

import numpy as np

from tosavec.runner.backends import Rejected, Unsupported


def _segfault():
    faulthandler.disable()  # pytest's, which would print a traceback past the capture
    os.write(2, b"last words\n")
    ctypes.string_at(0)


def _hog():
    hoard = np.ones(600 << 20, np.uint8)
    time.sleep(600)
    return hoard


_LEAKED = []


def _leak():
    _LEAKED.append(np.ones(200 << 20, np.uint8))
    time.sleep(0.3)


def _reserve():
    with mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ):
        time.sleep(0.3)


def _raise(error):
    raise error


DEEDS = {
    "nothing": lambda: None,
    "segfault": _segfault,
    "exit": lambda: os._exit(7),
    "sys.exit": lambda: sys.exit(2),
    "hang": lambda: time.sleep(600),
    "hog": _hog,
    "leak": _leak,
    "reserve": _reserve,
    "raise": lambda: _raise(KeyError("oops")),
    "reject": lambda: _raise(Rejected("no")),
    "unsupported": lambda: _raise(Unsupported("no such unit")),
}


class Identity:
    def __init__(self, deed="nothing", on="bad"):
        self.deed, self.on = DEEDS[deed], on

    def run(self, test):
        if self.on in (test.name, "all"):
            self.deed()
        return [np.array(array) for array in test.inputs.values()] or self.constants(test)

    def constants(self, test):
        return [t.data for t in test.graph.main.tensors.values() if t.data is not None]


class Batched(Identity):
    def __init__(self, deed="nothing", log=os.devnull):
        super().__init__(deed)
        self.log = log

    def run_batch(self, tests):
        with open(self.log, "a") as file:
            print(len(tests), file=file)
        return [self.run(test) for test in tests]


class StuckInBatches(Identity):
    def run_batch(self, tests):
        time.sleep(600)


class InPlace(Identity):
    """Zeroes its operands, so that its zeros would be right for the data as it is afterwards."""

    def run(self, test):
        arrays = list(test.inputs.values()) or self.constants(test)
        for array in arrays:
            array[...] = 0
        return arrays


class EveryOtherTime(Identity):
    """Counts in a file, which outlives a crash."""

    def __init__(self, deed, counter):
        super().__init__(deed)
        self.counter = Path(counter)

    def run(self, test):
        if test.name == "bad":
            self.counter.write_text(self.counter.read_text() + "x")
        self.on = "bad" if len(self.counter.read_text()) % 2 else "none"
        return super().run(test)


class NoList:
    def run(self, test):
        return None


class NoRun:
    pass
