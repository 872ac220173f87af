"""A test as files, for an implementation that reads and writes those."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from tosavec.lowering.forms import lowered
from tosavec.lowering.plain import write_plain
from tosavec.runner.backends.protocol import Crashed, Overwrote, Rejected
from tosavec.runner.outputs import MissingOutput, read_outputs
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE
from tosavec.schemas.suite.testcase import GRAPH_FILE, Test, write_test

Scratch = Callable[[], AbstractContextManager[Path]]


class Files:
    """A scratch copy of a test. The paths are named as --command's placeholders are."""

    def __init__(self, test: Test, scratch: Path) -> None:
        self.dir, self.out = scratch / "test", scratch / "out"
        self.desc, self.graph = self.dir / DESCRIPTOR_FILE, self.dir / GRAPH_FILE
        self.out.mkdir(exist_ok=True)
        first, *later = test.sizes or [test]
        self.test = replace(_copy(first, self.dir), sizes=test.sizes)
        self._later = {}
        """With dynamic shapes: the tests of the other sizes, by the name of their folders."""
        for number, size in enumerate(later, 2):
            self._later[f"size-{number}"] = _copy(size, self.dir / f"size-{number}")
            (self.out / f"size-{number}").mkdir()
        folders = [self.dir, *(self.dir / name for name in self._later)]
        files = GRAPH_FILE, *self.test.descriptor.ifm_file
        given = (folder / file for folder in folders for file in files)
        self._given = {path: _content(path) for path in given}

    @property
    def mlir(self) -> Path:
        return self._written("mlir")

    @property
    def onnx(self) -> Path:
        return self._written("onnx")

    @cached_property
    def plain(self) -> Path:
        """The test's folder, with its plain form in it."""
        write_plain(self.test, self.dir)
        for file in self.test.output_files[len(self.test.descriptor.ofm_file) :]:
            (self.out / file).parent.mkdir(parents=True, exist_ok=True)  # C99 has no mkdir
        return self.dir

    def _written(self, form: str) -> Path:
        """Raises Unsupported if the form cannot express the graph."""
        path = self.dir / f"test.{form}"
        if not path.exists():
            path.write_bytes(lowered(self.test, form))
        return path

    def outputs(self) -> list[Array]:
        """Read what the implementation wrote into `out`."""
        for path, content in self._given.items():
            if _content(path) != content:
                raise Overwrote(path.name)
        if self.test.negative:
            return []
        outputs = read_outputs(self.test, self.out)
        for name, size in self._later.items():
            try:
                outputs += read_outputs(size, self.out / name)
            except MissingOutput as error:
                raise Unsupported(f"it must run at several sizes, but {error}") from None
        return outputs


@contextmanager
def new_scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tosavec-", ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


class KeptScratch:
    """The same folders for one test after another. To remove one can take milliseconds."""

    def __init__(self) -> None:
        self.root = tempfile.TemporaryDirectory(prefix="tosavec-", ignore_cleanup_errors=True)
        self.uses = 0

    @contextmanager
    def __call__(self) -> Iterator[Path]:
        """The path is new each time, so that nothing cached or written late passes for new."""
        scratch, following = (Path(self.root.name, str(self.uses + n)) for n in (0, 1))
        self.uses += 1
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        finally:
            with suppress(OSError):  # then the next test gets new folders
                _empty(scratch, keep=("test", "out"))
                scratch.rename(following)


def _empty(folder: Path | str, keep: Collection[str] = ()) -> None:
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry)
        elif entry.name in keep:
            _empty(entry.path)
        else:
            shutil.rmtree(entry)


@contextmanager
def files_of(test: Test, scratch_folder: Scratch = new_scratch) -> Iterator[Files]:
    """The files last until the block ends."""
    with scratch_folder() as scratch:
        try:
            yield Files(test, scratch)
        except (Rejected, Unsupported, Crashed, BadInput) as error:
            # The scratch folder is gone when the message is read, and differs in each run.
            raise type(error)(str(error).replace(f"{scratch}{os.sep}", "")) from None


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
        (folder / GRAPH_FILE).unlink()  # to overwrite it would make ext4 write it to the disk
        shutil.copyfile(test.folder / original.tosa_file, folder / GRAPH_FILE)
    return copy


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
