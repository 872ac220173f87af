"""Arm's generator and verifier, as the benchmarks call them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from timing import BIN, cost, fresh

from tosavec.lowering.arm import ENVIRONMENT, arm_program
from tosavec.runner.sources import Stored
from tosavec.schemas.formats.npy import scale_file
from tosavec.schemas.suite.descriptor import Descriptor, read_descriptor


def arm_generates(folder: Path, version: str) -> float:
    """The CPU time that it takes to make the suite, which it leaves in `conformance`."""
    path = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    words = f"--tosa-version {version} --profile all --extension all --output-type binary -j 2"
    generator = BIN / "tosa_verif_conformance_generator"
    return cost(generator, *words.split(), cwd=fresh(folder), env=path).cpu


def _graded_files(descriptor: Descriptor) -> Iterator[tuple[str, list[Path]]]:
    """Elements are graded in one call with their scales, which are a second file or output."""
    files = dict(zip(descriptor.ofm_name, map(Path, descriptor.ofm_file), strict=True))
    scales = set()
    for name, file in files.items():
        compliance = descriptor.compliance(name)
        if compliance and compliance.scale_tensor_name:
            scales.add(compliance.scale_tensor_name)
            yield name, [file, files.get(compliance.scale_tensor_name, scale_file(file))]
        elif name not in scales:
            yield name, [file]


def _listed(folder: Path, files: Sequence[Path]) -> str:
    return ",".join(str(folder / file) for file in files)


def verifier_calls(descriptor: Descriptor, results: Path, precise: Path) -> Iterator[list[object]]:
    """The arguments of each call of `tosa_verify`, but for the descriptor."""
    for name, files in _graded_files(descriptor):
        words: list[object] = ["--ofm_name", name, "--imp_result_file", _listed(results, files)]
        words += ["--ref_result_file", _listed(precise, files)]
        if (bounds := precise / f"bounds_{files[0]}").exists():
            words += ["--bnd_result_file", bounds]
        yield words


def arm_grades(test: Stored, results: Path, scratch: Path) -> float:
    """The CPU time of the precise model and the verifier."""
    path = test.folder / "desc.json"
    model = arm_program("tosa_reference_model"), "--test_desc", path, "--output_dir"
    spent = cost(*model, fresh(scratch), "--precise_mode=1", env=ENVIRONMENT).cpu
    for words in verifier_calls(read_descriptor(path), results / test.path, scratch):
        spent += cost(arm_program("tosa_verify"), "--test_desc", path, *words, env=ENVIRONMENT).cpu
    return spent
