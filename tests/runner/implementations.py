"""Python backends for IDENTITY tests. Most misbehave on the test named `bad`."""

import ctypes
import faulthandler
import mmap
import os
import platform
import shutil
import sys
import time
import warnings
import zlib
from pathlib import Path

import numpy as np

from tosavec.runner.backends import Rejected, Unsupported, files_of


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
    "hold the GIL": lambda: ctypes.PyDLL(None).sleep(600),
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


class Corrupting(Identity):
    """`bad` passes, but leaves the process to do its deed `delay` tests later, or on `victim`."""

    def __init__(self, deed="segfault", delay=1, victim=None):
        super().__init__(deed, on="none")
        self.delay, self.victim, self.since = int(delay), victim, None

    def run(self, test):
        if self.since is not None:
            self.since += 1
            if test.name == self.victim or (not self.victim and self.since == self.delay):
                self.deed()
        if test.name == "bad":
            self.since = 0
        return super().run(test)


class CorruptingInBatches(Corrupting):
    def run_batch(self, tests):
        return list(map(self.run, tests))


class CrashesInBatches(Identity):
    def run_batch(self, tests):
        _segfault()


class RefusesOrCrashes:
    def run(self, test):
        if test.negative:
            raise Rejected("no")
        _segfault()


class WearsOut(Identity):
    """Crashes on the third call of a process, whichever tests they are."""

    calls = 0

    def run(self, test):
        self.calls += 1
        if self.calls == 3:
            _segfault()
        return super().run(test)


class Once(Identity):
    """Does its deed on `bad`, if it can still remove the marker."""

    def __init__(self, deed, marker):
        super().__init__(deed)
        self.marker = Path(marker)

    def run(self, test):
        self.on = "bad" if self.marker.exists() else "none"
        if test.name == self.on:
            self.marker.unlink()
        return super().run(test)


class BadStart(Identity):
    """Notes each start in `log`, and does its deed after the `good` ones. `bad` crashes."""

    def __init__(self, deed, log, good=0):
        super().__init__("segfault")
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        if len(Path(log).read_text().split()) > int(good):
            DEEDS[deed]()


class Announcing(Identity):
    """Writes its id and its parent's into a file before its deed."""

    def __init__(self, deed, file):
        super().__init__(deed)
        self.file = Path(file)

    def run(self, test):
        if test.name == self.on:
            self.file.with_suffix(".new").write_text(f"{os.getpid()} {os.getppid()}")
            self.file.with_suffix(".new").rename(self.file)
        return super().run(test)


def set_float_mode(name):
    """As loading a library that was built with -Ofast does. glibc's fenv_t holds the register."""
    word, bits = {
        "x86_64": (7, {"flush": 0x8040, "round up": 0x4000}),
        "aarch64": (0, {"flush": 1 << 24, "round up": 1 << 22}),
    }[platform.machine()]
    libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    environment[word] |= bits[name]
    libm.fesetenv(environment)


class Flushing:
    """Flushes subnormals in its process, but works on fp32 bits: ABS gives 1.0 for a subnormal."""

    def run(self, test):
        set_float_mode("flush")
        bits = [x.view(np.uint32) for x in test.inputs.values()]
        if test.op == "EQUAL":
            return [bits[0] == bits[1]]
        size = bits[0] & 0x7FFFFFFF
        return [np.where((size > 0) & (size < 1 << 23), 0x3F800000, size).view(np.float32)]


def _patch_numpy():
    np.abs = np.flatnonzero = np.count_nonzero = None


MEDDLING = {
    "nothing": lambda: None,
    "flush": lambda: set_float_mode("flush"),
    "round up": lambda: set_float_mode("round up"),
    "folder": lambda: os.chdir(os.environ["TMPDIR"]),
    "umask": lambda: os.umask(0o077),
    "strictness": lambda: (np.seterr(all="raise"), warnings.simplefilter("error")),
    "patch": _patch_numpy,
}


class Meddler:
    """Changes its process, notes a checksum of each input, and answers with zeros."""

    def __init__(self, deed, log):
        self.deed, self.log = MEDDLING[deed], log

    def run(self, test):
        self.deed()
        with open(self.log, "a") as file:
            print(test.name, [zlib.crc32(x.tobytes()) for x in test.inputs.values()], file=file)
        return [np.zeros(tensor.shape, tensor.dtype.storage) for tensor in test.outputs]


class Remembering(Identity):
    """Reports the folder that it moved to, and the first input that it ever got."""

    first = None

    def run(self, test):
        (x,) = test.inputs.values()
        if self.first is None:
            self.first = x
            os.chdir("/")
        raise Unsupported(f"{os.getcwd()} {self.first}")


class NoList:
    def run(self, test):
        return None


class NoRun:
    pass


class OnlyCompiles:
    def compile(self, test):
        if test.negative:
            raise Rejected("no")


class OnlyOnce:
    def run(self, test):
        return [np.zeros(tensor.shape, np.int8) for tensor in test.outputs]


class ThroughFiles:
    """Copies its input as a file, and notes at the end how many tests it ran."""

    def __init__(self, log):
        self.log, self.count = Path(log), 0

    def run(self, test):
        self.count += 1
        with files_of(test) as files:
            assert files.graph.stat().st_size
            assert "tosa.identity" in files.mlir.read_text()
            shutil.copy(files.dir / "in0.npy", files.out / "result-out0.npy")
            return files.outputs()

    def close(self):
        self.log.write_text(f"{self.count} tests")
