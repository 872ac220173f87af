"""Compare tosavec's references and bounds with the precise mode of Arm's reference model.

    python benchmarks/precise.py ARM_SUITE

Needs tosa-tools. Exits 1 if any test disagrees.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from tosavec.operators.facts import data_types
from tosavec.operators.families.conversion import as_read
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.npy import read_tensor
from tosavec.schemas.suite.compliance import Mode
from tosavec.schemas.suite.testcase import Test, read_outline
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.loading import read_test
from tosavec.verify.oracles.oracle import oracles
from tosavec.verify.oracles.record import Oracle

CLOSE = 2.0**-40
"""Two fp64 results agree within this share of their size: far below any fp32 ulp."""
CLOSE_BOUND = 2.0**-20


def model_path() -> Path:
    spec = importlib.util.find_spec("tosa_tools")
    if not spec or not spec.submodule_search_locations:
        raise click.ClickException("tosa-tools is not installed: pip install 'tosavec[refmodel]'")
    return Path(spec.submodule_search_locations[0], "bin", "tosa_reference_model")


def sample(suite: Path, each: int, largest: int) -> list[Path]:
    """Evenly spaced small tests of every operator, combination of types and compliance mode."""
    kinds = defaultdict(list)
    for descriptor in sorted(suite.rglob("desc.json")):
        test = read_outline(descriptor.parent)
        if test.negative:
            continue
        compliance = test.descriptor.compliance(test.descriptor.ofm_name[0])
        size = sum(tensor.size for tensor in test.graph.main.tensors.values())
        kinds[test.op, data_types(test.graph), compliance and compliance.mode].append(
            (size, descriptor.parent)
        )
    chosen = []
    for tests in kinds.values():
        small = [folder for size, folder in tests if size <= largest] or [min(tests)[1]]
        chosen += small[:: -(-len(small) // each)]
    return chosen


def difference(ours: Array, theirs: Array, room: Array | float) -> str:
    """The first element where the two differ by more than `room`, or nothing."""
    with np.errstate(invalid="ignore"):
        error = np.abs(ours.astype(float) - theirs)
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    wrong = np.argwhere(~same & ~(np.isfinite(error) & (error <= room)))
    if not len(wrong):
        return ""
    at = tuple(map(int, wrong[0]))
    return f"{len(wrong)} of {ours.size} differ; at {list(at)} ours {ours[at]}, Arm's {theirs[at]}"


def compare(oracle: Oracle, path: Path) -> Iterator[tuple[str, str]]:
    """What was compared, each with its difference."""
    step, dtype = oracle.step, oracle.tensor.dtype
    ours = step.exact[oracle.index]
    if not dtype.is_float:
        theirs = read_tensor(path, oracle.tensor)
        if oracle.compliance.kind is Mode.RESCALE_INEXACT:  # Arm's result is one of several
            allowed = allowed_values(step, oracle.index, oracle.compliance)
            theirs = as_read(
                dtype, step.call.attributes.output_unsigned, dtype.widen(theirs.ravel())
            )
            yield "reference", difference(theirs.clip(allowed.low, allowed.high), theirs, 0)
            return
        yield "reference", difference(step.outputs[oracle.index], theirs, 0)
        return
    ours = dtype.widen(ours) if ours.dtype == dtype.storage else ours
    scale = np.abs(ours)
    if step.call.operator.dot:  # a sum's rounding grows with its terms, not its result
        scale = step.bounds[oracle.index]
    elif step.call.operator.name == "RESIZE":
        scale = np.abs(step.wide[0]).max()
    yield "reference", difference(ours, np.load(path), scale * CLOSE)
    bounds_path = path.with_name(f"bounds_{path.name}")
    if step.call.operator.bound and bounds_path.exists():
        bound = step.bounds[oracle.index]
        if step.call.operator.name == "POW":  # where the text fixes the result, Arm's bound is 0
            bound = np.where((step.wide[0] == 0) | (step.wide[1] == 0), 0, bound)
        yield "bound", difference(bound, np.abs(np.load(bounds_path)), bound * CLOSE_BOUND)


def run(model: Path, test: Test) -> dict[str, str]:
    """The first difference in the test's references, and in its bounds if it has any."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(model), f"--test_desc={test.folder}/desc.json", f"--output_dir={out}"]
        # With a PATH, the model starts a debugger on an error.
        environment = os.environ | {"PATH": ""}
        done = subprocess.run([*command, "--precise_mode=1"], env=environment, capture_output=True)
        if done.returncode:
            return {"reference": f"Arm's model exits with {done.returncode}"}
        found: dict[str, str] = {}
        for oracle, file in zip(oracles(test), test.descriptor.ofm_file, strict=True):
            for what, text in compare(oracle, Path(out, file)):
                found[what] = found.get(what) or text
        return found


@click.command(help=__doc__)
@click.argument("suite", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--each", default=4, type=click.IntRange(1), help="Tests of each kind.")
@click.option("--largest", default=20_000, help="Elements in a small test.")
def main(suite: Path, each: int, largest: int) -> None:
    model = model_path()
    compared: Counter[tuple[str, str]] = Counter()
    agreed: Counter[tuple[str, str]] = Counter()
    for folder in sample(suite, each, largest):
        test = read_test(folder)
        for what, text in run(model, test).items():
            compared[test.op, what] += 1
            agreed[test.op, what] += not text
            if text:
                click.echo(f"{test.name}: {what}: {text}", err=True)
    if not compared:
        raise click.ClickException(f"{suite} holds no positive test")
    click.echo(f"{'operator':24}{'references':>12}{'bounds':>12}")
    for op in sorted({op for op, _ in compared}):
        keys = (op, "reference"), (op, "bound")
        cells = (f"{agreed[key]}/{compared[key]}" if compared[key] else "-" for key in keys)
        click.echo(f"{op:24}" + "".join(f"{cell:>12}" for cell in cells))
    click.echo(f"{agreed.total()} of {compared.total()} comparisons agree")
    sys.exit(agreed != compared)


if __name__ == "__main__":
    main()
