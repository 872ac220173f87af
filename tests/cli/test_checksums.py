"""A checksum in suite.json spares a test the check against its recipe, and hides no change."""

import json
import os
import re

import numpy as np
import pytest

from tests.cli.commands import files, process, tosavec
from tosavec.generator import authenticity
from tosavec.schemas.suite import testcase

MUL = "--op", "mul", "--dtype", "fp32", "--tier", "smoke", "--test-type", "positive"


def generated(folder, *flags):
    """The folder of the suite's first test."""
    tosavec("generate", folder, *MUL, "-j", 1, *flags)
    return min(folder.rglob("desc.json")).parent


def overwrite_input(test):
    np.save(test / "input-0.npy", np.zeros_like(np.load(test / "input-0.npy")))


def change_seed(test):
    recipe = json.loads((test / "recipe.json").read_text())
    (test / "recipe.json").write_text(json.dumps(recipe | {"seed": 1}))


def loosen(test):
    text = (test / "desc.json").read_text()
    (test / "desc.json").write_text(re.sub(r'"ulp": [^,\s]+', '"ulp": 99.0', text))


def drop_checksums(suite):
    manifest = json.loads((suite / "suite.json").read_text())
    del manifest["checksums"]
    (suite / "suite.json").write_text(json.dumps(manifest))


def remade(suite, monkeypatch):
    """The tests whose data `verify` makes again."""
    tosavec("run", suite, "--results", suite, "-j", 1)
    names = []
    monkeypatch.setattr(authenticity, "check_data", lambda test: names.append(test.name))
    tosavec("verify", suite, "-j", 1)
    return names


@pytest.mark.parametrize("flags", [(), ("--lazy",)])
def test_an_untouched_test_is_not_made_again(tmp_path, monkeypatch, flags):
    generated(tmp_path, *flags)
    tosavec("materialize", tmp_path, "-j", 1)
    assert remade(tmp_path, monkeypatch) == []


def test_the_checksums_of_another_version_are_not_trusted(tmp_path, monkeypatch):
    test = generated(tmp_path)
    monkeypatch.setattr(testcase, "TOOL_VERSION", "9.0.0")
    assert test.name in remade(tmp_path, monkeypatch)


@pytest.mark.parametrize("change", [overwrite_input, change_seed])
@pytest.mark.parametrize("has_checksums", [True, False])
def test_changed_data_is_noticed_and_materialize_does_not_hide_it(tmp_path, change, has_checksums):
    change(generated(tmp_path))
    if not has_checksums:
        drop_checksums(tmp_path)
    assert "no longer holds the data" in tosavec("run", tmp_path, "-j", 1, code=1)
    tosavec("materialize", tmp_path, "-j", 1)
    assert "no longer holds the data" in tosavec("run", tmp_path, "-j", 1, code=1)


def test_a_changed_constant_is_noticed(tmp_path):
    tosavec("generate", tmp_path, "--op", "const", "--target-dtype", "int8", "--target-shape", 999)
    path = min(tmp_path.rglob("test.tosa"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert "test.tosa no longer holds the data" in tosavec("run", tmp_path, "-j", 1, code=1)


def test_a_tolerance_that_was_edited_while_lazy_stays_marked(tmp_path):
    loosen(generated(tmp_path, "--lazy"))
    tosavec("materialize", tmp_path, "-j", 1)
    assert "EDITED" in tosavec("run", tmp_path, "-j", 1)


def test_tests_materialized_one_by_one_give_the_eager_suite(tmp_path):
    for name, flags in (("eager", ()), ("lazy", ("--lazy",))):
        tosavec("generate", tmp_path / name, "--op", "clz", "--tier", "smoke", "-j", 1, *flags)
    for path in sorted((tmp_path / "lazy").rglob("desc.json"), reverse=True):
        tosavec("materialize", path.parent, "-j", 1)
    assert files(tmp_path / "lazy") == files(tmp_path / "eager")


def test_verifying_a_plain_test_imports_neither_the_generator_nor_ml_dtypes(tmp_path):
    generated(tmp_path)
    tosavec("run", tmp_path, "--results", tmp_path, "-j", 1)
    imports = process(
        "verify", tmp_path, "-j", 1, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "tosavec.verify.grading" in imports
    assert "tosavec.generator.bulk" not in imports
    assert "ml_dtypes" not in imports
