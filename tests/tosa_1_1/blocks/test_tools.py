"""Block-scaled tensors in cases, shrinking, sweeps, coverage, lowerings and the plain form."""

import json
import re
import subprocess

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.graphs import arm_tool
from tests.tosa_1_1.draft import VERSION, cases
from tosavec.generator import select_cases
from tosavec.lowering.mlir import to_mlir
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType, elements_and_scales
from tosavec.schemas.graph.file import encode_graph

FP4 = "bs32_fp4e2m1"


def smoke_test(op, dtype=FP4, **selection):
    return cases(op=op, dtype=dtype, tier="smoke", test_type="positive", **selection)[0]


def bundle_of_products():
    """Its rows have several blocks, which the smoke tier's have not."""
    products = cases(op="matmul_t", dtype=FP4, k="matmul_t_bs32f4e2m1_wbs32f4e2m1_outf32_*calls*")
    return products[0].name


def input_of_case(tmp_path, values):
    case = {"name": "mine", "dtypes": [FP4], "inputs": {"input1": values}}
    (tmp_path / "mine.json").write_text(json.dumps({"identity": {"cases": [case]}}))
    (made,) = select_cases(ops_info=tmp_path / "mine.json", tosa_version=VERSION[1])
    elements, scales = elements_and_scales(made.load().inputs["input-0"])
    return DType.FP4E2M1.widen(elements).tolist(), DType.FP8UE8M0.widen(scales).tolist()


def test_plain_numbers_in_a_case_get_the_scale_of_a_cast(tmp_path):
    assert input_of_case(tmp_path, [3] + [1] * 31) == ([6] + [2] * 31, [0.5])


def test_a_case_may_choose_its_scales(tmp_path):
    values = ["1.5*2"] + ["0.5*2"] * 31
    assert input_of_case(tmp_path, values) == ([1.5] + [0.5] * 31, [2])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1*2"] + [1] * 31, "every value as two numbers"),
        (["1*3"] * 32, "power of two"),
        (["1*2"] * 31 + ["1*4"], "one scale"),
        (["8*2"] * 32, "beyond the range of fp4e2m1"),
    ],
)
def test_a_mistake_in_the_scales_of_a_case_is_named(tmp_path, values, message):
    with pytest.raises(BadInput, match=message):
        input_of_case(tmp_path, values)


@pytest.mark.parametrize(
    ("op", "dtype", "fault", "smallest"),
    [
        ("reverse", FP4, "reverse_moves_whole_bytes", "bs32_fp4e2m1[32] = REVERSE"),
        ("identity", FP4, "moved_nan_scale_is_clipped", "[all 32 are nan]"),
        ("matmul_t", FP4, "weights_have_one_scale_a_row", "bs32_fp4e2m1[1, 1, 64]"),
        ("cast_to_block_scaled", "fp4e2m1", "block_maximum_is_signed", "fp8ue8m0[1] = CAST_TO"),
        ("reshape_block_scaled", "fp4e2m1", "moved_nan_scale_is_clipped", "fp8ue8m0[1] = [nan]"),
    ],
)
def test_a_failure_shrinks_to_blocks_and_an_entry_that_fails(tmp_path, op, dtype, fault, smallest):
    name = bundle_of_products() if op == "matmul_t" else smoke_test(op, dtype).name
    assert smallest in tosavec("shrink", name, "--fault", fault, "--out", tmp_path / "s")
    entry = ("--ops-info", tmp_path / "s/ops_info.json", *VERSION)
    assert "1 test: 1 fail" in tosavec("run", *entry, "--fault", fault, "-j", 1, code=1)


def test_a_sweep_meets_every_element_with_every_scale(tmp_path):
    words = "sweep", *VERSION, "--op", "cast", "--dtype", "bs32_fp6e2m3", "--to", "fp32", "-j", 1
    assert f"0 wrong of {64 * 256:,} checked" in tosavec(*words, "--html", tmp_path / "s.html")
    assert "bs32_fp6e2m3" in (tmp_path / "s.html").read_text()
    output = tosavec(*words, "--fault", "least_scale_is_read_as_zero", code=1)
    assert "input -7.5 * 5.877472e-39 to 7.5 * 5.877472e-39: 16 wrong" in output


def test_coverage_counts_the_rows_of_a_paired_operator():
    assert "100% of type rows" in tosavec("coverage", *VERSION, "--op", "cast_to_block_scaled")


def test_the_plain_form_has_each_element_beside_its_scale(tmp_path):
    case = smoke_test("reverse")
    tosavec("generate", tmp_path, *VERSION, "-k", case.name, "--op", "reverse", "--emit", "hex")
    (path,) = tmp_path.rglob("input0.data.hex")
    words = np.array([int(word, 16) for word in path.read_text().split()])
    stored = case.load().inputs["input-0"].ravel()
    assert np.array_equal(words & 0xFF, stored["element"].view(np.uint8))
    assert np.array_equal(words >> 8, stored["scale"].view(np.uint8))


@pytest.mark.parametrize("dtype", [FP4, "bs32_fp6e3m2", "bs32_mxint8", "fp8ue8m0"])
def test_mlir_reads_a_constant_as_arm_s_tools_read_its_flatbuffer(tmp_path, dtype):
    test = smoke_test("const", dtype).load()
    ours, binary, theirs = (tmp_path / name for name in ("a.mlir", "b.tosa", "b.mlir"))
    ours.write_text(to_mlir(test))
    binary.write_bytes(encode_graph(test.graph))
    subprocess.run([arm_tool("tosa-translate"), "--deserialize", binary, "-o", theirs], check=True)
    printed = subprocess.run([arm_tool("tosa-opt"), ours], check=True, capture_output=True).stdout
    assert re.findall("dense<.*", printed.decode()) == re.findall("dense<.*", theirs.read_text())


@pytest.mark.parametrize(("backend", "module"), [("onnxruntime", "onnxruntime"), ("xla", "jax")])
def test_a_lowering_without_these_types_says_so(backend, module):
    pytest.importorskip(module)
    words = "-k", smoke_test("reverse").name, "--op", "reverse", "--backend", backend, "-j", 1
    assert "block-scaled types are not lowered" in tosavec("run", *VERSION, *words, code=1)


def test_a_device_of_one_element_type_must_refuse_half_a_block():
    chosen = cases(extension="mx-fp4e2m1", op="cast,matmul_t", test_type="negative")
    assert {case.op for case in chosen if "PartialBlock" in case.name} == {"CAST", "MATMUL_T"}


@pytest.mark.parametrize(
    "words",
    [
        "list --extension mx-common,int16 --op cast",
        "list -k cast_3x5x64_f32_outbs32f4e2m1_scale_steps_v1.1",
        f"list --op cast --target-dtype {FP4}",
        f"sweep --op cast --dtype {FP4}",
    ],
)
def test_a_missing_version_is_named(words):
    assert "needs --tosa-version 1.1.0-draft" in tosavec(*words.split(), code=2)


def test_a_failure_of_a_product_shows_its_factors_scales():
    fault = "--fault", "weights_have_one_scale_a_row"
    output = tosavec("run", *VERSION, "-k", bundle_of_products(), *fault, code=1)
    assert "under the scales [" in output


def test_a_new_suite_leaves_no_scales_of_the_old_one(tmp_path):
    words = "generate", tmp_path, *VERSION, "--tier", "smoke", "--test-type", "positive"
    tosavec(*words, "--op", "reverse", "--dtype", FP4, "--expected")
    assert list(tmp_path.rglob("*_scale*"))
    tosavec(*words, "--op", "add", "--dtype", "int32")
    assert not list(tmp_path.rglob("*_scale*"))
