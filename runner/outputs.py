"""An implementation's output files for one test."""

from collections.abc import Sequence
from pathlib import Path

from tosavec.schemas.dtypes import Array
from tosavec.schemas.errors import BadInput, blaming
from tosavec.schemas.npy import read_tensor, write_tensor
from tosavec.schemas.testcase import REJECTED_FILE, Test


class MissingOutput(BadInput):
    """The implementation wrote no file for an output."""


def output_files(folder: Path, file: str) -> list[Path]:
    """The files that hold an output: the one that desc.json names, or a raw dump of that name."""
    named = folder / file
    return [path for path in dict.fromkeys([named, named.with_suffix(".bin")]) if path.exists()]


def read_outputs(test: Test, folder: Path) -> list[Array]:
    outputs = []
    for file, tensor in zip(test.descriptor.ofm_file, test.outputs, strict=True):
        paths = output_files(folder, file)
        if not paths:
            raise MissingOutput(f"{folder / file}: no such file")
        if len(paths) > 1:
            raise BadInput(f"both {paths[0]} and {paths[1].name} exist; keep the one to grade")
        outputs.append(read_tensor(paths[0], tensor, test.is_unsigned(tensor.name)))
    return outputs


def clear_outputs(test: Test, folder: Path) -> None:
    """Remove what an earlier run left for this test, so that it cannot count for this one."""
    with blaming(folder):
        for file in (*test.descriptor.ofm_file, REJECTED_FILE):
            (folder / file).unlink(missing_ok=True)


def keep_outputs(test: Test, folder: Path, outputs: Sequence[Array]) -> None:
    with blaming(folder):
        for file, tensor, output in zip(
            test.descriptor.ofm_file, test.outputs, outputs, strict=True
        ):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            write_tensor(folder / file, tensor.dtype, output)


def keep_rejection(folder: Path, reason: str) -> None:
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / REJECTED_FILE).write_text(reason + "\n", "utf-8", "replace")
