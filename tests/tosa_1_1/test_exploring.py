"""The draft's faults, and shrinking, fuzzing and limits under it."""

import json
from pathlib import Path

import pytest

from tests.cli.commands import tosavec
from tests.tosa_1_1.draft import VERSION, cases
from tosavec.generator.graphs.text import sketch_of
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph.file import encode_graph
from tosavec.schemas.spec import DRAFT_SPEC


@pytest.mark.parametrize("op", ["dim,add_shape,mod_shape,log2_ceil_shape", "row_gather", "intdiv"])
def test_the_standard_tier_catches_the_faults(op):
    tosavec("audit", *VERSION, "--op", op, "--kind", "operator", "--no-variants", "-j", 1)


@pytest.mark.parametrize(
    ("name", "fault", "smallest"),
    [
        ("mul_scalar_i64_random", "int64_mul_drops_cross_term", "input1 = 4294967296, input2 = 1"),
        ("cast_65541_i16_outi32_uin_full_range", "unsigned_cast_extends_the_sign", "unsigned=True"),
        ("graph_power_of_two_i8_below_inner", "log2_floor_shape_rounds_up", "_shape([15])"),
    ],
)
def test_a_test_shrinks_by_its_name_to_an_entry_that_fails_too(name, fault, smallest, tmp_path):
    output = tosavec("shrink", f"{name}_v1.1", "--fault", fault, "--out", tmp_path / "s")
    assert smallest in output
    assert "entry for --tosa-version 1.1.0-draft" in output
    entry = ("--ops-info", tmp_path / "s/ops_info.json", *VERSION)
    assert "1 test: 1 fail" in tosavec("run", *entry, "--fault", fault, "-j", 1, code=1)


def test_an_operator_without_results_stays_in_a_shrunk_test(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    name = cases(op="assert_equal_shape", tier="smoke", test_type="positive")[0].name
    output = tosavec(
        "shrink", name, "--backend", "draft_devices:WithoutAssertions", "--out", tmp_path
    )
    assert "() = ASSERT_EQUAL_SHAPE" in output


def test_fuzzing_draws_graphs_of_the_draft_and_names_it():
    output = tosavec("fuzz", *VERSION, "--kind", "graph", "--tests", 5, "-j", 1)
    assert "5 tests: 5 pass" in output
    assert "TOSA 1.1.0-draft" in output


def test_a_limit_on_the_batch_holds_for_every_batch_dimension(tmp_path):
    limits = {
        "ops": ["matmul_t"],
        "dtypes": ["int8", "int32"],
        "max_rank": 4,
        "arguments": {"n": [1, 2]},
    }
    (tmp_path / "d.json").write_text(json.dumps(limits))
    chosen = cases(limits=tmp_path / "d.json", test_type="positive")
    batches = {case.graph.main.tensors["result-0"].shape[:-2] for case in chosen}
    assert {size for batch in batches for size in batch} == {1, 2}


def test_a_model_s_shape_operators_are_no_layers_but_can_be_to_blame(tmp_path):
    lines = [
        "x = input([2, 7, 3])",
        "y = slice(x, start=concat_shape(0, sub_shape(dim(x, axis=1), 2), 0), size=[2, 2, 3])",
        "negate(y)",
    ]
    model = tmp_path / "model.tosa"
    model.write_bytes(encode_graph(sketch_of(lines, DType.FP32, {}, (), spec=DRAFT_SPEC).graph()))
    assert "2 layers: 2 right" in tosavec("check", model, "--backend", "builtin")
    fault = ("--fault", "sub_shape_is_reversed", "--out", tmp_path / "out")
    assert "= SUB_SHAPE(" in tosavec("check", model, *fault, code=1)
    tosavec("run", "--from-model", model, *VERSION, "-j", 1)
