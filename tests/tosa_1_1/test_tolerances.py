"""What TOSA 1.1 allows that 1.0 does not, and the reverse. Each number is from the text."""

import numpy as np
import pytest

from tests.graphs import (
    BF16,
    BOOL,
    E4M3,
    F16,
    F32,
    I8,
    I32,
    I64,
    SHAPE,
    array,
    as_test,
    block,
    data,
    elementwise,
    empty,
    graded_by,
    node,
    results,
    single,
)
from tests.tosa_1_1.draft import in_draft
from tosavec.schemas.graph import NanMode, ResizeMode
from tosavec.schemas.suite.compliance import RelativeInfo, UlpInfo
from tosavec.verify import grade
from tosavec.verify.oracles.expected import ONLY_ENDS, expectations
from tosavec.verify.oracles.oracle import oracles


def passes(test, values):
    """Under TOSA 1.0, and under 1.1."""
    output = array(test.outputs[0].dtype, values).reshape(test.outputs[0].shape)
    return grade(test, [output]).passed, grade(in_draft(test), [output]).passed


@pytest.mark.parametrize(("op", "second"), [("ADD", 3 * 2**-9), ("SUB", -3 * 2**-9)])
def test_only_bf16_arithmetic_may_be_a_whole_ulp_off(op, second):
    test = elementwise(op, BF16, [1], [second])
    assert passes(test, [1 + 2**-7]) == (True, True)
    assert passes(test, [1]) == (False, True)
    assert passes(test, [1 + 2**-6]) == (False, False)
    assert passes(elementwise(op, F16, [1], [second / 8]), [1]) == (False, False)


def test_a_test_s_own_metadata_comes_before_its_stamp():
    test = graded_by(elementwise("ADD", BF16, [1], [3 * 2**-9]), "ULP", ulp_info=UlpInfo(0.5))
    assert passes(test, [1]) == (False, False)


def product(a_t, b_t, out_t, length):
    a, b = data(a_t, np.ones((1, 1, length))), data(b_t, np.ones((1, length, 1)))
    return single("MATMUL", [a, b, data(a_t, [0]), data(b_t, [0])], empty(out_t, 1, 1, 1))


@pytest.mark.parametrize(
    ("types", "length", "bound"),
    [
        ((F32, F32, F32), 96, 6 * 96),
        ((F16, F16, F32), 96, 2 * 96),
        ((E4M3, E4M3, F16), 96, 2 * 96),
        ((E4M3, E4M3, F32), 5, 2 * 5 * 1024),
        ((E4M3, E4M3, F32), 96, 2 * 64 * 1024),
        ((E4M3, E4M3, F32), 70000, 2 * 70000),
    ],
)
def test_the_absolute_bound_of_a_dot_product(types, length, bound):
    (oracle,) = oracles(in_draft(product(*types, length)))
    assert oracle.compliance.dot_product_info.abs_bound == bound


def test_an_fp32_sum_may_be_six_half_ulps_off():
    test = product(F32, F32, F32, 1)
    assert passes(test, [1 + 3 * 2**-23]) == (False, True)
    assert passes(test, [1 + 4 * 2**-23]) == (False, False)


def test_the_floor_of_the_bias_is_that_of_its_own_type():
    """The bound is 2 ksb = 4 half ulps of the magnitudes, which are 1/4 and the bias's floor."""
    x, zero = data(E4M3, np.full((1, 1, 1, 1), 0.5)), data(E4M3, [0])
    geometry = {"pad": (0,) * 4, "stride": (1, 1), "dilation": (1, 1), "acc_type": F16}
    test = single("CONV2D", [x, x, data(F16, [0]), zero, zero], empty(F16, 1, 1, 1, 1), **geometry)
    old, new = (oracles(one)[0].step.bounds[0].item() for one in (test, in_draft(test)))
    assert (old, new) == (0.25 + 2**-6, 0.25 + 2**-14)


def resize(mode, values, dtype=F32):
    geometry = [data(SHAPE, one) for one in ([1, 1, 1, 1], [0, 0], [0, 0])]
    x = data(dtype, np.reshape(values, (1, 1, -1, 1)))
    return single("RESIZE", [x, *geometry], empty(dtype, *x.shape), mode=mode)


def test_nearest_resize_of_fp8_is_exact_even_with_the_metadata_of_arm_s_tests():
    info = {"max_relative_info": RelativeInfo(448, 0.006, 20)}
    for mode, takes_zeros in ((ResizeMode.NEAREST, False), (ResizeMode.BILINEAR, True)):
        test = graded_by(in_draft(resize(mode, [1, 448], E4M3)), "MAX_RELATIVE", **info)
        assert grade(test, results(test))
        assert bool(grade(test, [np.zeros_like(results(test)[0])])) == takes_zeros


def test_nearest_resize_is_exact():
    assert passes(resize(ResizeMode.NEAREST, [1, 2]), [1.001, 2]) == (True, False)
    assert passes(resize(ResizeMode.NEAREST, [-0.0, 2]), [0.0, 2]) == (True, False)
    assert passes(resize(ResizeMode.BILINEAR, [1, 2]), [1.001, 2]) == (True, True)
    test = in_draft(resize(ResizeMode.NEAREST, [np.inf, np.nan]))
    assert grade(test, results(test))


@pytest.mark.parametrize(
    ("op", "ordered"), [("EQUAL", [0, 0, 1]), ("GREATER", [1, 0, 0]), ("GREATER_EQUAL", [1, 0, 1])]
)
def test_a_comparison_may_take_minus_zero_for_less(op, ordered):
    test = elementwise(op, F32, [0.0, -0.0, -0.0], [-0.0, 0.0, -0.0], out=BOOL)
    assert passes(test, results(test)[0]) == (True, True)
    assert passes(test, ordered) == (False, True)
    assert passes(test, [*ordered[:2], 1 - ordered[2]]) == (False, False)


def test_argmax_may_take_the_first_zero_or_the_first_positive_one():
    test = single("ARGMAX", [data(F32, [-0.0, -1, 0.0, 0.0])], empty(I32))
    assert [passes(test, index)[1] for index in range(4)] == [True, False, True, False]


def test_a_graph_s_ranges_allow_both_orders_of_the_zeros():
    nodes = node("GREATER", "a b", "c"), node("LOGICAL_NOT", "c", "d")
    tensors = {"a": empty(F32, 3), "b": empty(F32, 3), "c": empty(BOOL, 3), "d": empty(BOOL, 3)}
    a, b = array(F32, [0.0, 1, 0]), array(F32, [-0.0, 0, 1])
    test = as_test(block("main", "a b", "d", *nodes, **tensors), a=a, b=b)
    assert passes(test, [1, 0, 1]) == (True, True)
    assert passes(test, [0, 0, 1]) == (False, True)
    assert passes(test, [0, 1, 1]) == (False, False)


def test_int64_is_graded_and_reported_to_its_last_bit():
    test = in_draft(elementwise("ADD", I64, [2**62, 5], [1, 5]))
    (failure,) = grade(test, [array(I64, [2**62, 10])]).failures
    assert failure.wrong == 1
    assert f"got {2**62}, expected {2**62 + 1}" in str(failure)


def test_a_small_error_in_a_large_int64_gets_the_right_hint():
    test = in_draft(elementwise("ADD", I64, [2**63 - 2] * 9, [0] * 9))
    text = str(grade(test, [array(I64, [2**63 - 3] * 9)]))
    assert "away from zero" not in text
    assert "fp32" not in text


def test_two_allowed_indices_are_exported_and_shown_as_two():
    nodes = (node("ARGMAX", "x", "i", axis=0, nan_mode=NanMode.PROPAGATE),)
    graph = block("main", "x", "i", *nodes, x=empty(F32, 3), i=empty(I32))
    test = in_draft(as_test(graph, x=array(F32, [-0.0, -5, 0.0])))
    ((expected,),) = expectations(test)
    assert (expected.low, expected.high, expected.flags & ONLY_ENDS) == (0, 2, ONLY_ENDS)
    assert "[0, 2]" not in str(grade(test, [array(I32, 1)]))


def test_an_open_int64_range_stays_open_in_32_bits():
    first = node("ARGMAX", "x", "i", axis=1, nan_mode=NanMode.PROPAGATE)
    nodes = first, node("MUL", "i k s", "m"), node("CAST", "m", "o")
    tensors = {"x": empty(F32, 4, 2), "i": empty(I64, 4), "m": empty(I64, 4), "o": empty(I32, 4)}
    graph = block("main", "x", "o", *nodes, k=data(I64, [3]), s=data(I8, [0]), **tensors)
    test = in_draft(as_test(graph, x=array(F32, [[-0.0, 0], [0, 1], [1, 2], [3, 1]])))
    assert grade(test, [array(I32, [3, 3, 3, 0])])
    assert not grade(test, [array(I32, [3, 3, 3, 3])])


@pytest.mark.parametrize("second", [2.0, np.nan])
def test_bf16_may_round_the_place_of_a_nearest_resize_up_to_a_half(second):
    shapes = {"s": [1, 1, 2047, 2047], "f": [0, 1023], "b": [0, -1024]}
    tensors = {name: data(SHAPE, values) for name, values in shapes.items()}
    tensors |= {"x": empty(BF16, 1, 1, 2, 1), "y": empty(BF16, 1, 1, 1, 1)}
    graph = block(
        "main", "x", "y", node("RESIZE", "x s f b", "y", mode=ResizeMode.NEAREST), **tensors
    )
    test = in_draft(as_test(graph, x=array(BF16, [[[[1], [second]]]])))
    verdicts = [bool(grade(test, [array(BF16, [[[[got]]]])])) for got in (1, second, 3)]
    assert verdicts == [True, True, second != 2]
