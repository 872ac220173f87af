"""The optional files of a test: its allowed outputs, and its graph in other formats."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from tosavec.generator.output.allowed import wide_limits
from tosavec.generator.output.plain import PLAIN_FORMS, write_plain_forms
from tosavec.lowering.forms import FORMS, lowered
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.files import write_file
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.formats.npy import write_npy, write_tensor
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.oracles.expected import expectations
from tosavec.verify.oracles.oracle import oracles

EXPECTED_FOLDER = "expected"
_SET_NAMES = ("", ".flushed", ".flushed2")


def write_extras(test: Test, folder: Path, expected: bool, emit: Sequence[str]) -> None:
    if expected and not test.negative:
        _write_expected(test, folder / EXPECTED_FOLDER)
    if emit:
        folder.mkdir(parents=True, exist_ok=True)
    if set(emit) & set(PLAIN_FORMS):
        write_plain_forms(test, folder, emit)
    for form in set(emit) & set(FORMS):
        with contextlib.suppress(Unsupported):  # a test that the form cannot express has no file
            write_file(folder / f"test.{form}", lowered(test, form))


def _write_expected(test: Test, folder: Path) -> None:
    for suffix, outputs in zip(_SET_NAMES, expectations(test), strict=False):
        for output in outputs:
            tensor, stem = output.tensor, output.tensor.name + suffix
            (folder / stem).parent.mkdir(parents=True, exist_ok=True)
            write_tensor(folder / f"{stem}.npy", tensor.dtype, output.reference)
            if not output.is_settled:
                continue  # limits that a legal result may break would be worse than none
            if tensor.dtype.is_block_scaled:  # a graph's; an operator's comes in its two parts
                _write_wide_limits(test, tensor.name, folder / stem)
            else:
                write_tensor(folder / f"{stem}.low.npy", tensor.dtype, output.low)
                write_tensor(folder / f"{stem}.high.npy", tensor.dtype, output.high)
            write_tensor(folder / f"{stem}.flags.npy", DType.INT8, output.flags)


def _write_wide_limits(test: Test, name: str, stem: Path) -> None:
    oracle = next(oracle for oracle in oracles(test) if oracle.tensor.name == name)
    for end, values in zip(("low", "high"), wide_limits(oracle), strict=True):
        write_npy(Path(f"{stem}.{end}.npy"), values.dtype.str, values)
