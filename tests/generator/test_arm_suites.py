"""Suites in the forms that Arm's generator writes."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from tests.graphs import I32, arm_tool, array, as_test, block, data, empty, node
from tests.runner.harness import described, files_in, identity, suite_of, tosavec
from tests.schemas.test_damage import use_json_graph
from tosavec.generator.output.suite import materialize_suite
from tosavec.runner.backends.builtin import compute
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.descriptor import Meta, Requirements
from tosavec.schemas.suite.testcase import write_test
from tosavec.verify import grade
from tosavec.verify.loading import read_test


@pytest.mark.parametrize("graph_name", ["test.json", "test.tosa"])
def test_json_files_stand_for_the_binary_ones_that_are_named(tmp_path, graph_name):
    write_test(identity(), tmp_path)
    use_json_graph(tmp_path)
    descriptor = tmp_path / "desc.json"
    descriptor.write_text(descriptor.read_text().replace("test.json", graph_name))
    for name in ("test.tosa", "in0.npy"):
        (tmp_path / name).unlink()
    (tmp_path / "in0.json").write_text(json.dumps({"type": "int8", "data": [4, 5, 6]}))
    assert grade(read_test(tmp_path), [np.int8([4, 5, 6])])


def write_lazy_sum(folder, shape_of_x=(1,), **fields):
    """c + x, with a recipe of Arm's for each: the constant c is 2, and the input x is 3."""
    tensors = {"c": data(I32, [0]), "x": empty(I32, 1), "y": empty(I32, 1)}
    main = block("main", "c x", "y", node("ADD", "c x", "y"), **tensors)
    main = replace(main, tensors={**main.tensors, "c": empty(I32, 1, name="c")})
    test = as_test(main, c=array(I32, [0]), x=array(I32, [0]))
    common = {"generator": "FIXED_DATA", "data_type": "INT32", "op": "ADD", "input_pos": 0}
    common["input_type"] = "VARIABLE"
    recipes = {
        "c": common | {"shape": [1], "fixed_data_info": {"data": [2]}},
        "x": common | {"shape": shape_of_x, "fixed_data_info": {"data": [3]}},
    }
    meta = Meta(data_gen={"version": "1.2", "tensors": recipes})
    write_test(replace(described(test, meta=meta, **fields), inputs={}), folder)


@pytest.mark.skipif(bool(find_spec("tosa_tools")), reason="the refmodel extra is installed")
def test_a_lazy_test_names_the_extra_that_makes_its_data(tmp_path):
    write_lazy_sum(tmp_path)
    with pytest.raises(BadInput, match=r"lazy, and needs Arm's generator.*tosavec\[refmodel\]"):
        read_test(tmp_path)


def test_a_lazy_test_loads_the_data_that_was_written_beside_it(tmp_path):
    write_lazy_sum(tmp_path)
    np.save(tmp_path / "c.npy", np.int32([20]))
    np.save(tmp_path / "x.npy", np.int32([30]))
    assert grade(read_test(tmp_path), [np.int32([50])])


def test_arm_s_generator_makes_only_the_data_that_is_missing(tmp_path):
    arm_tool("tosa_reference_model")
    write_lazy_sum(tmp_path)
    before = files_in(tmp_path)
    assert grade(read_test(tmp_path), [np.int32([5])])
    assert files_in(tmp_path) == before
    np.save(tmp_path / "c.npy", np.int32([20]))
    assert grade(read_test(tmp_path), [np.int32([23])])


def test_a_recipe_for_another_shape_than_the_graph_s_is_refused(tmp_path):
    arm_tool("tosa_reference_model")
    write_lazy_sum(tmp_path, shape_of_x=(1 << 40,))
    with pytest.raises(BadInput, match=r"no recipe for int32\[1\]"):
        read_test(tmp_path)


def test_materialize_writes_nothing_outside_a_lazy_test(tmp_path):
    arm_tool("tosa_reference_model")
    write_lazy_sum(tmp_path / "test", ifm_file=("../c.npy", "x.npy"))
    with pytest.raises(BadInput, match="not in the test's own folder"):
        materialize_suite(tmp_path / "test")
    assert not (tmp_path / "c.npy").exists()


def test_names_in_a_descriptor_may_have_any_letter_case(tmp_path):
    needs = Requirements(("TOSA-PRO-INT",), ("Tosa-Ext-Int16",))
    suite = suite_of(tmp_path, a=described(identity(), test_requirements=needs))
    outcome = tosavec("run", suite, "--profile", "tosa-pro-int", "--extension", "int16")
    assert outcome.statuses == {"a": "pass"}


def arm_suite(folder, operators, *flags):
    arm_tool("tosa_reference_model")
    words = ["--tosa-version", "1.0.2", "--profile", "tosa-pro-int", "-j", "1", *flags]
    scripts = os.path.dirname(sys.executable)  # it starts its siblings by name
    folder.mkdir(exist_ok=True)
    subprocess.run(
        ["tosa_verif_conformance_generator", *words, "--operators", *operators.split()],
        cwd=folder,
        env=os.environ | {"PATH": scripts + os.pathsep + os.environ["PATH"]},
        check=True,
    )
    return folder / "conformance"


def test_a_lazy_suite_gets_the_data_of_the_complete_one(tmp_path):
    flags = "const clz", "--output-type", "binary"
    complete = arm_suite(tmp_path / "complete", *flags)
    lazy = arm_suite(tmp_path / "lazy", *flags, "--lazy-data-generation")
    assert set(tosavec("run", lazy, "--backend", "refmodel").statuses.values()) == {"pass"}
    materialize_suite(lazy)
    for folder in (file.parent for file in lazy.rglob("desc.json")):
        ours, theirs = read_test(folder), read_test(complete / folder.relative_to(lazy))
        assert all((folder / file).exists() for file in ours.descriptor.ifm_file)
        assert ours.negative or grade(theirs, compute(ours))
    # A lazy CONST test names its data as its output too, which must not make a pass.
    assert set(tosavec("verify", lazy).statuses.values()) == {"missing"}


def test_a_json_suite_from_arm_s_generator_runs_and_verifies(tmp_path):
    suite, results = arm_suite(tmp_path, "clz"), tmp_path / "results"
    assert list(suite.rglob("input-0.json"))
    assert tosavec("run", suite, "--backend", "refmodel", "--results", results).code == 0
    assert set(tosavec("verify", suite, "--results", results).statuses.values()) == {"pass"}
