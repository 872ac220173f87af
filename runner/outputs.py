"""An implementation's output files for one test."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tosavec.operators.facts import is_unsigned
from tosavec.schemas.errors import BadInput, Unsupported
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import conform, read_tensor, scale_file, write_tensor
from tosavec.schemas.suite.descriptor import DESCRIPTOR_FILE, read_descriptor
from tosavec.schemas.suite.testcase import RECIPE_FILE, REJECTED_FILE, Test

RECEIPT_FILE = "tosavec-run.json"


class MissingOutput(BadInput):
    """The implementation wrote no file for an output."""


def output_files(folder: Path, file: str) -> list[Path]:
    """The files that hold an output: the one that desc.json names, or a raw dump of that name."""
    names = dict.fromkeys([file, f"{os.path.splitext(file)[0]}.bin"])
    return [path for name in names if (path := folder / name).exists()]


def answer_files(test: Test, folder: Path) -> list[Path]:
    """Those of the test's outputs, or of its refusal, that lie in the folder."""
    names = [*test.output_files, REJECTED_FILE]
    if any(tensor.dtype.is_block_scaled for tensor in test.graph.main.tensors.values()):
        names += [str(scale_file(Path(file))) for file in test.output_files]
    return [path for name in names for path in output_files(folder, name)]


def read_outputs(test: Test, folder: Path) -> list[Array]:
    outputs = []
    for file, tensor in zip(test.output_files, test.outputs, strict=True):
        paths = output_files(folder, file)
        if not paths and file not in test.descriptor.ofm_file:
            raise Unsupported(f"it needs {test.invocations} invocations, but {file} is missing")
        if not paths:
            raise MissingOutput(f"{folder / file}: no such file")
        if len(paths) > 1:
            raise BadInput(f"both {paths[0]} and {paths[1].name} exist; keep the one to grade")
        outputs.append(read_tensor(paths[0], tensor, is_unsigned(test.graph, tensor.name)))
    return outputs


def clear_outputs(test: Test, folder: Path) -> None:
    """Remove what an earlier run left for this test, so that it cannot count for this one."""
    with suppress(OSError):  # the new outputs then cannot be written, and that is reported
        stale = answer_files(test, folder)
        own = _own_files(folder) | _own_files(test.folder) if stale else set()
        for path in stale:
            if path.resolve() in own:
                raise BadInput(f"--results would overwrite {path.name}, which belongs to a test")
        for path in stale:
            path.unlink()
        (folder / RECEIPT_FILE).unlink(missing_ok=True)


def _own_files(folder: Path | None) -> set[Path]:
    """What a test in that folder consists of."""
    if not folder or not (folder / DESCRIPTOR_FILE).exists():
        return set()
    descriptor = read_descriptor(folder / DESCRIPTOR_FILE)
    files = (DESCRIPTOR_FILE, RECIPE_FILE, descriptor.tosa_file, *descriptor.ifm_file)
    return {path.resolve() for path in (*(folder / f for f in files), *folder.glob("expected/*"))}


def write_outputs(test: Test, folder: Path, outputs: Sequence[Array]) -> None:
    """They have been graded, and so have the right shapes and types."""
    for file, tensor, output in zip(test.output_files, test.outputs, outputs, strict=True):
        stored = conform(output, tensor, is_unsigned(test.graph, tensor.name))
        path = folder / file
        if path.parent != folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        write_tensor(path, tensor.dtype, stored)
