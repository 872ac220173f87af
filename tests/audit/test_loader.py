"""Faults are loaded by operator or by name, and none is lost that way."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from tosavec.audit import faults
from tosavec.audit.faults import CATALOGUE, Kind, faults_of, patch_of
from tosavec.audit.rewrites import REWRITES
from tosavec.cli.main import main
from tosavec.operators import operators_for
from tosavec.schemas.errors import BadInput
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.verify.variants import VARIANTS
from tosavec.verify.variants.sequences import SEQUENCE_VARIANTS


def packages_loaded_by(code):
    code += "; import sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return set(re.findall(r"tosavec\.audit\.faults\.(\w+)\.\w+", done.stdout))


def command(*words):
    return f"from tosavec.cli.main import main; main({list(words)}, standalone_mode=False)"


def test_an_operator_loads_only_its_family_and_the_common_faults():
    code = command("audit", "--list", "--op", "conv2d")
    assert packages_loaded_by(code) == {"convolution", "common"}


@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("intdiv_floors", {"binary"}),
        ("another_nan", set()),
        ("sub_shape_is_reversed", {"tosa_1_1"}),
    ],
)
def test_a_name_loads_only_the_package_that_holds_it(name, packages):
    code = f"from tosavec.runner.backends.builtin import Builtin; Builtin({name!r})"
    assert packages_loaded_by(code) == packages


def test_a_name_of_1_0_that_is_part_of_one_of_1_1_loads_nothing_of_1_1():
    assert "adaptive_average_counts_padding" in CATALOGUE
    code = "from tosavec.audit.faults import patch_of; patch_of('average_counts_padding')"
    assert packages_loaded_by(code) - {"common"} == {"pooling"}


def test_each_fault_of_1_1_is_spelled_out_in_one_module():
    files = (Path(faults.__file__).parent / "tosa_1_1").rglob("*.py")
    modules = Counter(word for file in files for word in set(re.findall(r"\w+", file.read_text())))
    planted = [fault for op in operators_for(DRAFT_SPEC) for fault in faults_of(op, DRAFT_SPEC)]
    assert {modules[fault.name] for fault in planted} == {1}


def test_each_fault_is_spelled_out_in_a_package_that_its_operators_load():
    packages = {}
    for file in Path(faults.__file__).parent.glob("*/*.py"):
        for word in re.findall(r"\w+", file.read_text()):
            packages.setdefault(word, set()).add(file.parent.name)
    for fault in (fault for fault in CATALOGUE.values() if fault.kind is not Kind.LEGAL):
        homes = {faults.package_of(op) for op, _ in fault.rows}
        home = homes.pop() if len(homes) == 1 else "common"
        assert packages[fault.name] & {home, "common"}, fault.name


def test_a_name_is_taken_in_any_case_and_a_wrong_one_gets_a_suggestion():
    assert patch_of("INTDIV_Floors") == CATALOGUE["intdiv_floors"].patch
    with pytest.raises(BadInput, match="unknown fault 'intdiv_floor'; did you mean intdiv_floors"):
        patch_of("intdiv_floor")


def test_the_list_has_each_fault_and_variant_once():
    lines = CliRunner().invoke(main, ["audit", "--list"]).output.splitlines()
    names = [*CATALOGUE, *SEQUENCE_VARIANTS, *REWRITES]
    assert [line.split()[0] for line in lines] == names
    assert sum("(legal variant)" in line for line in lines) == len(VARIANTS)
    assert len(set(names)) == len(lines)


def test_a_fault_of_another_operator_is_refused():
    done = CliRunner().invoke(main, ["audit", "--op", "conv2d", "--fault", "intdiv_floors"])
    assert done.exit_code == 2
    assert "no fault of CONV2D matches intdiv_floors" in done.output
