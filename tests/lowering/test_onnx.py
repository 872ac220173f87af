"""The ONNX lowering, judged by the onnx package's own checker and evaluator."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from tests.graphs import (
    BF16,
    F16,
    F32,
    I8,
    I32,
    array,
    as_test,
    block,
    data,
    elementwise,
    empty,
    node,
    single,
)
from tests.lowered import CASES, WIDE_CASES, flattened
from tosavec.schemas.errors import Unsupported
from tosavec.schemas.graph import NanMode

onnx = pytest.importorskip("onnx")
reference = pytest.importorskip("onnx.reference")
to_onnx = pytest.importorskip("tosavec.lowering.onnx").to_onnx

EVERY_CASE = CASES | WIDE_CASES


def graph_of(test):
    return onnx.load_from_string(to_onnx(test)).graph


@pytest.mark.parametrize("name", EVERY_CASE)
def test_the_model_is_valid_and_means_what_the_graph_does(name):
    test, expected = EVERY_CASE[name]
    model = to_onnx(test)
    onnx.checker.check_model(model, full_check=True)
    outputs = reference.ReferenceEvaluator(model).run(None, dict(test.inputs))
    assert flattened(outputs) == pytest.approx(expected, rel=0, abs=1e-6)


def test_inputs_and_outputs_keep_their_names_even_where_ours_would_clash():
    x = empty(F32, 1)
    main = block("main", "v0 v1", "v2", node("SUB", "v1 v0", "v2"), v0=x, v1=x, v2=x)
    graph = graph_of(as_test(main, v0=array(F32, [1]), v1=array(F32, [2])))
    assert [value.name for value in (*graph.input, *graph.output)] == ["v0", "v1", "v2"]
    assert graph.node[0].output[0] not in ("v0", "v1", "v2")


def test_constants_are_left_for_the_runtime_to_fold():
    tensors = {"a": data(I32, [7]), "b": data(I32, [2]), "c": empty(I32, 1)}
    graph = graph_of(as_test(block("main", "", "c", node("INTDIV", "a b", "c"), **tensors)))
    assert graph.node[0].op_type == "Div"
    assert [onnx.numpy_helper.to_array(k).item() for k in graph.initializer] == [7, 2]


def test_an_operator_is_the_runtimes_own_with_nothing_around_it():
    graph = graph_of(elementwise("MAXIMUM", F32, [1], [2]))
    assert [each.op_type for each in graph.node] == ["Max", "Identity"]


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (single("CUSTOM", [data(I8, [1])], empty(I8, 1)), "no operator for CUSTOM"),
        (elementwise("MAXIMUM", F32, [1], [2], nan_mode=NanMode.IGNORE), "ignores NaN"),
    ],
)
def test_what_onnx_lacks_is_unsupported_with_the_reason(test, reason):
    with pytest.raises(Unsupported, match=reason):
        to_onnx(test)


def test_a_negative_test_is_unsupported():
    test = elementwise("ADD", I8, [1], [2])
    descriptor = msgspec.structs.replace(test.descriptor, expected_failure=True)
    with pytest.raises(Unsupported, match="does not validate TOSA"):
        to_onnx(replace(test, descriptor=descriptor))


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_a_cast_to_int32_saturates(dtype):
    largest = 65504 if dtype is F16 else 2**31 - 2**23
    beyond = np.inf if dtype is F16 else 2**31
    test = elementwise("CAST", dtype, [beyond, np.inf, largest, -2 * beyond, -2.5], out=I32)
    (output,) = reference.ReferenceEvaluator(to_onnx(test)).run(None, dict(test.inputs))
    assert output.tolist() == [2**31 - 1, 2**31 - 1, largest, -(2**31), -2]


def test_an_int32_product_wraps_in_a_cast_which_alone_defines_that():
    test = elementwise("MUL", I32, [65537], [65537])
    assert [each.op_type for each in graph_of(test).node][-3:] == ["Mul", "Cast", "Identity"]
    (output,) = reference.ReferenceEvaluator(to_onnx(test)).run(None, dict(test.inputs))
    assert output.tolist() == [2**17 + 1]
