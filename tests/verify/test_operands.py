"""A failure's text shows the values that caused it."""

import numpy as np
import pytest

from tests.graphs import BOOL, F32, I8, I16, I32, data, elementwise, empty, single
from tests.verify.test_evidence import NAN, changed, failure
from tosavec.generator import select_cases
from tosavec.operators import OPERATORS
from tosavec.operators.execution.evaluator import bind, evaluate
from tosavec.operators.record import Role
from tosavec.runner.describe import describe
from tosavec.schemas.graph import NanMode
from tosavec.verify import grade

LANE = np.arange(259) % 50
WITH_PARAMETERS = [
    name
    for name, operator in OPERATORS.items()
    if any(arg.role in (Role.ZERO_POINT, Role.SCALE, Role.TABLE) for arg in operator.inputs)
]


def test_a_convolution_shows_the_weights_that_meet_its_inputs_and_its_bias_and_zero_points():
    image, weight = np.reshape([1, 2, 3, 4], (1, 2, 2, 1)), np.arange(11, 20).reshape(1, 3, 3, 1)
    operands = [data(I8, image), data(I8, weight), data(I32, [100]), data(I8, [1]), data(I8, [10])]
    geometry = {"pad": (1, 0, 1, 0), "stride": (1, 1), "dilation": (1, 1), "acc_type": I32}
    found = failure(single("CONV2D", operands, empty(I32, 1, 1, 1, 1), **geometry), [[[[49]]]])
    # 0 * 5 + 1 * 6 + 2 * 8 + 3 * 9, and the bias
    assert str(found.first) == (
        "at [0, 0, 0, 0]: input = [1, 2, 3, 4], weight = [15, 16, 18, 19], bias = 100,"
        " input_zp = 1, weight_zp = 10 -> got 49, expected 149"
    )


def test_long_factors_keep_their_largest_product_and_get_a_line_each():
    a, b = changed(LANE, 200, 120), changed(LANE[::-1], 200, -128)
    operands = [data(I8, [[a]]), data(I8, [b[:, None]]), data(I8, [3]), data(I8, [0])]
    lines = str(failure(single("MATMUL", operands, empty(I32, 1, 1, 1)), [[[0]]])).splitlines()
    assert lines[2:] == [
        "    A = [0, 1, 2, ..., 120 at [0, 0, 200], ... 259 in all]",
        "    B = [8, 7, 6, ..., -128 at [0, 200, 0], ... 259 in all]",
        "    A_zp = 3",
    ]


@pytest.mark.parametrize("op", WITH_PARAMETERS)
def test_every_operand_that_is_not_zero_is_named(op):
    for case in select_cases(op=op, kind="operator", test_type="positive"):
        if case.graph.main.tensors[case.graph.main.outputs[0]].size > 500:
            continue
        test = case.load()
        call = bind(test.graph.holding(test.inputs), test.graph.main.nodes[-1])
        if all(tensor.data.any() for tensor in call.inputs) and call.dtype.is_int:
            (right,) = evaluate(test.graph, test.inputs).values()
            (found,) = grade(test, [~right]).failures
            assert list(found.first.operands) == [arg.name for arg in call.operator.inputs]
            return
    pytest.fail("no test has every operand")


@pytest.mark.parametrize(
    ("dtype", "out", "size", "x", "entries"),
    [(I8, I8, 256, -126, "2"), (I16, I32, 513, -32768 + 5 * 128 + 1, "[5, 6]")],
)
def test_a_table_shows_the_entries_that_were_looked_up(dtype, out, size, x, entries):
    test = single("TABLE", [data(dtype, [x]), data(dtype, np.arange(size) % 99)], empty(out, 1))
    assert failure(test, [-1]).first.operands["table"] == entries


@pytest.mark.parametrize(
    ("op", "values", "got", "shown"),
    [
        ("ARGMAX", changed(LANE * 1.0, 131, NAN), 49, "49.0 at [49], nan at [131]"),
        ("ARGMAX", LANE, 99, "49.0 at [49], 49.0 at [99]"),
        ("ARGMAX", LANE, -1, "49.0 at [49]"),
        ("REDUCE_MAX", changed(LANE, 258, 77), [49], "49.0 at [49], 77.0 at [258]"),
        ("REDUCE_MIN", changed(LANE, 258, -5), [0], "-5.0 at [258]"),
        ("REDUCE_SUM", changed(LANE, 258, 900), [0], "900.0 at [258]"),
    ],
)
def test_a_reduction_shows_the_elements_that_it_blames(op, values, got, shown):
    output = empty(I32) if op == "ARGMAX" else empty(F32, 1)
    test = single(op, [data(F32, values)], output, axis=0, nan_mode=NanMode.PROPAGATE)
    text = failure(test, got).first.operands["input"]
    assert text == f"[0.0, 1.0, 2.0, ..., {shown}, ... 259 in all]"


def test_values_that_are_nearly_all_alike_are_shown_by_their_exceptions():
    values = changed(np.ones((2, 259), bool), (1, 258), False)
    test = single("REDUCE_ALL", [data(BOOL, values)], empty(BOOL, 2, 1), axis=1)
    text = failure(test, [[True], [True]]).first.operands["input"]
    assert text == "[false at [1, 258], the other 258 are true]"


def test_a_description_hides_no_value_of_a_small_or_sparse_tensor():
    test = elementwise("ADD", I32, changed([0] * 40, 33, 7), range(40))
    text = "\n".join(describe(test, most=40))
    assert "[7 at [33], the other 39 are 0]" in text
    assert str(list(range(40))) in text


@pytest.mark.parametrize(("count", "has_hint"), [(1, False), (2, False), (3, True)])
def test_one_or_two_wrong_elements_are_no_pattern(count, has_hint):
    got = changed([-1] * 9, slice(count), 0)
    text = str(failure(elementwise("BITWISE_NOT", I32, [0] * 9), got))
    assert ("hint" in text) == has_hint


def test_one_wrong_element_keeps_a_hint_that_its_values_do_not_show():
    text = str(failure(elementwise("ABS", F32, [1, NAN]), [1, 3]))
    assert text.endswith("hint: only results of NaN inputs are wrong")
