"""Literal cases. Each expected value is worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from tests.generator.profiles import entry, planned, refusal, subject
from tests.graphs import results
from tosavec.generator import select_cases
from tosavec.generator.bulk import with_data
from tosavec.schemas.suite.testcase import Recipe, write_test
from tosavec.verify import grade
from tosavec.verify.loading import read_test

WINDOW = {"pad": [0, 0, 0, 0], "stride": [1, 1]}
CONV = {**WINDOW, "dilation": [1, 1]}
FILTER = {"input": [[[[1, 2]]]], "weight": [[[[3, 4]]]], "bias": [5]}
UPSCALE = {"input": [[[[1], [3]]]], "scale": [1, 1, 2, 1], "offset": [0, 0], "border": [0, 0]}
HALVE = {"multiplier": 1 << 30, "shift": 31}
ROUNDING = {"scale32": True, "rounding_mode": "single_round"}
UNSIGNED = {**ROUNDING, "input_unsigned": True}


def profile(op, dtype, inputs, attributes=None, **keys):
    case = {"name": "own", "dtypes": [dtype], "inputs": inputs, "attributes": attributes or {}}
    return {op: {"cases": [case | keys]}}


def loaded(folder, *words, **keys):
    (case,) = planned(folder, profile(*words, **keys)).cases
    return case.load()


@pytest.mark.parametrize(
    ("op", "dtype", "inputs", "attributes", "out_type", "output"),
    [
        ("add", "int32", {"input1": 2, "input2": -5}, {}, "int32", -3),
        ("mul", "int8", {"input1": [100], "input2": ["min"]}, {}, "int32", [-12800]),
        ("negate", "int8", {"input1": [3], "input1_zp": 1}, {}, "int8", [-2]),
        ("select", "fp16", {"input1": False, "input2": 1, "input3": 2}, {}, "fp16", 2),
        ("clamp", "fp32", {"input": ["-inf", 9]}, {"min_val": 0, "max_val": 6}, "fp32", [0, 6]),
        ("concat", "int8", {"input1": [[1], [2, 3], [4]]}, {"axis": 0}, "int8", [1, 2, 3, 4]),
        ("const", "int48", {}, {"values": [[1 << 40]]}, "int48", [[1 << 40]]),
        ("reshape", "bool", {"input1": [[True]], "shape": []}, {}, "bool", True),
        ("pad", "int8", {"input1": [1], "padding": [1, 0], "pad_const": 7}, {}, "int8", [7, 1]),
        ("gather", "int8", {"values": [[[5], [6]]], "indices": [[1]]}, {}, "int8", [[[6]]]),
        ("table", "int8", {"input1": [-128], "table": [9] + [0] * 255}, {}, "int8", [9]),
        ("argmax", "fp32", {"input": [1, 3, 3]}, {"axis": 0}, "int32", 1),
        ("cast", "fp32", {"input": [2.5]}, {}, "int32", [2]),
        ("matmul", "fp16", {"a": [[[1, 2]]], "b": [[[3], [4]]]}, {}, "fp32", [[[11]]]),
        ("conv2d", "int8", FILTER, CONV, "int32", [[[[16]]]]),
        ("conv2d", "int4", FILTER, CONV, "int32", [[[[16]]]]),
        ("resize", "int8", UPSCALE, {"mode": "bilinear"}, "int32", [[[[2], [4], [6]]]]),
        ("resize", "int8", UPSCALE, {"mode": "nearest"}, "int8", [[[[1], [3], [3]]]]),
        ("rescale", "int32", {"input": [-1, 5], **HALVE}, ROUNDING, "int32", [0, 3]),
        ("rescale", "int32", {"input": [4], "output_zp": 1, **HALVE}, ROUNDING, "int8", [3]),
        ("rescale", "int8", {"input": [200], **HALVE}, UNSIGNED, "int16", [100]),
    ],
)  # fmt: skip
def test_a_case_has_its_values_and_types(tmp_path, op, dtype, inputs, attributes, out_type, output):
    test = loaded(tmp_path, op, dtype, inputs, attributes, expected={"output": output})
    (tensor,) = test.outputs
    assert tensor.dtype == out_type
    assert results(test)[0].tolist() == output


def test_open_types_can_be_given(tmp_path):
    test = loaded(tmp_path, "cast", "fp32", {"input": [300]}, types={"output": "int8"})
    assert results(test)[0].tolist() == [127]
    for given, acc_type in (({}, "fp32"), ({"acc_type": "fp16"}, "fp16")):
        test = loaded(tmp_path, "conv2d", "fp16", FILTER, CONV | given)
        assert subject(test)[0].attributes.acc_type == acc_type


@pytest.mark.parametrize(
    ("op", "dtype", "inputs", "keys", "message"),
    [
        ("abs", "int32", {"input1": -2}, {"expected": {"output": 3}}, "the reference gives 2"),
        ("abs", "int32", {"input1": [-2]}, {"expected": {"output": 2}}, "the output is int32[1]"),
        ("abs", "int32", {"input1": [[]]}, {}, "TOSA forbids a dimension below 1"),
        ("abs", "int32", {"input1": [[1], 2]}, {}, "differ in length or depth"),
        ("abs", "int32", {"input1": [1.5]}, {}, "1.5 is no int32 number"),
        ("abs", "fp16", {"input1": [70000]}, {}, "beyond the range of fp16"),
        ("abs", "int32", {"input": [1]}, {}, "unknown input 'input'; did you mean input1"),
        ("abs", "int32", {"input1": [1]}, {"name": "../x"}, "becomes a folder's name"),
        ("abs", "int8", {"input1": [1]}, {}, "ABS has no int8 input"),
        ("add", "int32", {"input1": [1]}, {}, "inputs.input2: ADD needs this"),
        ("add", "int32", {"input1": [1, 2], "input2": [1, 2, 3]}, {}, "ERROR_IF"),
        ("intdiv", "int32", {"input1": [1], "input2": [0]}, {}, "the divisor is not zero"),
        ("reduce_sum", "int32", {"input": [1]}, {}, "attributes.axis: REDUCE_SUM needs this"),
        ("cast", "int8", {"input": [1]}, {"types": {"output": "int48"}}, "output cannot be int48"),
        ("reshape", "bool", {"input1": [True], "shape": [[]]}, {}, "takes a flat list"),
        ("cond_if", "int8", {}, {}, "a case is one operator"),
    ],
)  # fmt: skip
def test_a_bad_case_is_refused(tmp_path, op, dtype, inputs, keys, message):
    text = refusal(tmp_path, profile(op, dtype, inputs, **keys))
    assert f"$.{op}.cases[0]: " in text
    assert message in text


@pytest.mark.parametrize("other", [[2], [1, 1]])
def test_two_different_cases_cannot_share_a_name(tmp_path, other):
    cases = [{"name": "own", "dtypes": ["int32"], "inputs": {"input1": v}} for v in ([1], other)]
    assert "cases[1]: two different tests" in refusal(tmp_path, {"abs": {"cases": cases}})


def test_a_dot_product_is_graded_as_its_values_allow(tmp_path):
    def compliance(values):
        test = loaded(tmp_path, "reduce_sum", "fp32", {"input": values}, {"axis": 0})
        return test.descriptor.compliance("result-0")

    assert compliance([1, 2]).dot_product_info.s == -1
    assert compliance([1, "nan"]).mode == "FP_SPECIAL"
    assert compliance([1, "inf"]).mode == "DOT_PRODUCT"  # the text sets this sum no limit


def test_expected_does_not_tighten_the_grading(tmp_path):
    test = loaded(tmp_path, "reciprocal", "fp32", {"input1": [3]}, expected={"output": [1 / 3]})
    assert grade(test, [np.nextafter(np.float32([1 / 3]), np.float32(0))])


def test_a_lazy_case_gets_its_values_back(tmp_path):
    inputs = {"input1": [-0.0, "tiny"], "input2": ["-inf", 0.1]}
    (case,) = planned(tmp_path, profile("add", "fp32", inputs, constants=["input2"])).cases
    write_test(case.lazy(), tmp_path / "lazy")
    test = with_data(read_test(tmp_path / "lazy"))
    assert test.inputs["input-0"].view(np.uint32).tolist() == [1 << 31, 1]
    assert test.graph.main.tensors["const-0"].data.tolist() == [-np.inf, np.float32(0.1)]


def test_the_built_in_division_covers_every_sign():
    (case,) = select_cases(k="intdiv_*_sign_quadrants")
    dividends, divisors = (np.sign(values) for values in case.load().inputs.values())
    assert len(set(zip(dividends, divisors, strict=True))) == 4


@pytest.mark.parametrize(
    ("dtype", "values", "bits"),
    [
        ("fp32", ["-nan", "-NaN", "-nan"], [0xFFC00000] * 3),
        ("fp8e4m3", ["-nan", 1], [0xFF, 0x38]),
        ("fp16", ["nan", "nan", "nan"], [0x7E00, 0xFE00, 0x7FFF]),
        ("fp32", ["0x1.8p1", "-0x1p-149", "0x0.8"], [0x40400000, 0x80000001, 0x3F000000]),
        ("bf16", ["0x3f80", "0x7F81", "0x8000"], [0x3F80, 0x7F81, 0x8000]),
        ("fp32", ["0x7f800001", "0x7f"], [0x7F800001, 0x42FE0000]),
        ("int8", ["0x7f"], [127]),
    ],
)
@pytest.mark.parametrize("constants", [[], ["input1"]])
def test_a_value_has_the_bits_that_it_spells(tmp_path, dtype, values, bits, constants):
    given = profile("identity", dtype, {"input1": values}, constants=constants)
    (case,) = planned(tmp_path, given).cases
    write_test(case.lazy(), tmp_path / "lazy")
    for test in (case.load(), with_data(read_test(tmp_path / "lazy"))):
        assert results(test)[0].view(test.outputs[0].dtype.raw).tolist() == bits


def test_a_parameter_keeps_the_sign_of_its_nan(tmp_path):
    inputs = {"input1": [1], "padding": [1, 0], "pad_const": "-nan"}
    test = loaded(tmp_path, "pad", "fp16", inputs)
    assert results(test)[0].view(np.uint16).tolist() == [0xFE00, 0x3C00]


def test_outside_a_case_a_float_s_bits_are_refused_as_ambiguous(tmp_path):
    item = {"target_dtype": ["bf16"], "splat": {"input2": ["0x3f80"]}}
    assert "could be bits or a number" in refusal(tmp_path, {"add": entry(item)})


def test_hexadecimal_in_a_stored_recipe_is_still_a_whole_number(tmp_path):
    (case,) = planned(tmp_path, profile("add", "fp16", {"input1": [0], "input2": [0]})).cases
    recipe = Recipe("random", 0, ("0x0400", "0x0400"), fixed={"input-0": ("0x3c00",)}, lazy=True)
    test = with_data(replace(case.lazy(), recipe=recipe))
    assert [values.item() for values in test.inputs.values()] == [15360, 1024]


def test_a_fixed_bias_lifts_the_limits_that_hold_only_for_appendix_a(tmp_path):
    """Beside even sums, a bias of 1 makes every rounding a tie, and the errors share a sign."""

    def data_sets(**more):
        item = {"target_dtype": ["fp32"], "target_shape": [[1, 40, 40, 2]], "data": ["set4"]}
        item["arguments"] = {"kernel": [1], "stride": [1], "pad": [0], "dilation": [1], "oc": [2]}
        cases = planned(tmp_path, {"conv2d": entry(item | more)}).cases
        tests = [case.lazy() for case in cases if not case.broken]
        return {test.descriptor.compliance("result-0").dot_product_info.s for test in tests}

    assert data_sets() == {4}
    assert data_sets(splat={"bias": [1]}) == {-1}
