"""What a failure shows. Each wrong output here is spoiled by hand, in one known way."""

import numpy as np
import pytest

from tests.graphs import BF16, F16, F32, I8, I32, array, data, elementwise, empty, single
from tosavec.schemas.graph import RoundingMode
from tosavec.schemas.results.hints import Hint
from tosavec.verify import grade
from tosavec.verify.explain.evidence import Evidence
from tosavec.verify.oracles.oracle import oracles

NAN, INF = float("nan"), float("inf")
RAMP = np.arange(1, 41) ** 2


def failure(test, got):
    (found,) = grade(test, [array(test.outputs[0].dtype, got)]).failures
    return found


def changed(values, where, to):
    values = np.array(values)
    values[where] = to
    return values


@pytest.mark.parametrize(
    ("got", "hints"),
    [
        (RAMP * 0, {Hint.ALL_ZERO, Hint.ONE_VALUE, Hint.GOT_ZERO}),
        (RAMP * 0 + 170, {Hint.ONE_VALUE}),
        (-RAMP, {Hint.UNCHANGED, Hint.NEGATED}),
        (RAMP - 1, {Hint.ONE_TOO_LOW, Hint.OFF_BY_ONE, Hint.TOWARD_ZERO}),
        (RAMP + 1, {Hint.ONE_TOO_HIGH, Hint.OFF_BY_ONE, Hint.AWAY_FROM_ZERO}),
        (RAMP + (-1) ** RAMP, {Hint.OFF_BY_ONE}),
        (np.roll(RAMP, 1), {Hint.SHIFTED, Hint.REORDERED}),
        (RAMP[::-1], {Hint.REORDERED}),
        (changed(RAMP, slice(32, None), 7), {Hint.LAST_ELEMENTS}),
        (changed(RAMP, [3, 20], 2**31 - 1), {Hint.SATURATED}),
        (changed(RAMP, [3, 20, 39], 7), set()),
        (changed(RAMP, 38, 7), set()),  # one element near the end may be chance
    ],
)
def test_hints_from_integer_results(got, hints):
    assert set(failure(elementwise("ABS", I32, -RAMP), got).hints) == hints


@pytest.mark.parametrize(
    ("where", "to", "hints"),
    [
        (0, -0.0, {Hint.ZERO_SIGN, Hint.GOT_ZERO}),
        (1, 3, {Hint.NAN_INPUTS, Hint.NONFINITE_INPUTS, Hint.NAN_LOST}),
        (2, 3, {Hint.INFINITE_INPUTS, Hint.NONFINITE_INPUTS, Hint.INFINITY_LOST}),
        ([1, 2], 3, {Hint.NONFINITE_INPUTS}),
        ([1, 3], 9, set()),
        (3, NAN, {Hint.GOT_NAN}),
        (3, INF, {Hint.GOT_INFINITY}),
    ],
)
def test_hints_from_special_values(where, to, hints):
    got = changed([0, NAN, INF, 1, 2, 3], where, to)
    assert set(failure(elementwise("ABS", F32, [0, NAN, -INF, 1, 2, 3]), got).hints) == hints


def test_a_sum_rounded_toward_zero_is_just_outside_its_bound():
    values = [1, -1.5, 1.25, -1.75]
    test = elementwise("ADD", BF16, values, np.sign(values) * 0.75 * 2.0**-7)
    found = failure(test, values)
    assert {Hint.JUST_OUTSIDE, Hint.TOWARD_ZERO} <= set(found.hints)
    assert {abs(error) for error in found.wrong_samples.error} == {0.00586}  # 0.75 ulp
    assert set(found.wrong_samples.bound) == {0.00391}  # half of 2^-7
    assert Hint.JUST_OUTSIDE not in failure(test, np.multiply(values, 2)).hints


def test_integers_that_went_through_fp32():
    values = np.concatenate([2**26 + RAMP * 8 + 3, RAMP])
    hints = failure(elementwise("ABS", I32, values), values.astype(np.float32)).hints
    assert set(hints) == {Hint.ROUNDED_TO_FP32, Hint.LARGE_INPUTS}


def pool(image):
    """A 3x3 maximum over a padded 8x8 image."""
    operand = data(F16, np.reshape(image, (1, 8, 8, 1)))
    geometry = {"kernel": (3, 3), "stride": (1, 1), "pad": (1, 1, 1, 1)}
    return single("MAX_POOL2D", [operand], empty(F16, 1, 8, 8, 1), **geometry)


def test_a_wrong_padding_value_shows_at_the_border():
    got = np.pad(np.full((6, 6), -5), 1).reshape(1, 8, 8, 1)
    found = failure(pool(np.full(64, -5)), got)
    assert Hint.BORDER in found.hints
    assert found.wrong_map.plane_axes == (1, 2)
    assert found.wrong_map.plane == ("99999999", *["90000009"] * 6, "99999999")
    assert Hint.BORDER not in failure(pool(np.full(64, -5)), changed(got, (0, 4, 4), 0)).hints


def test_nan_is_followed_through_a_window():
    image = changed(np.ones((8, 8)), (4, 4), NAN)
    got = np.ones((1, 8, 8, 1))
    assert Hint.NAN_INPUTS in failure(pool(image), got).hints
    assert Hint.NAN_INPUTS not in failure(pool(image), changed(got, (0, 0, 0), 2)).hints


def test_a_large_output_is_gathered_across_its_pieces():
    ones = np.ones((300, 256))
    got = changed(ones, (slice(None), slice(252, None)), 5)
    got[299, 253] = 90
    found = failure(elementwise("ABS", I32, ones), got)
    assert (found.wrong, found.first.index, found.worst[0].index) == (1200, (0, 252), (299, 253))
    assert found.hints == (Hint.LAST_ELEMENTS,)
    assert found.wrong_map.along_axes == ("1" * 64, "0" * 63 + "9")
    assert len(found.wrong_samples.error) == 32
    assert max(found.wrong_samples.error) == 89


def test_elements_come_in_decimal_and_hex():
    (element,) = failure(elementwise("ABS", F16, [-1.5]), [-2]).worst
    assert (element.got, element.got_hex) == ("-2.0", "0xc000")
    assert (element.expected, element.expected_hex) == ("1.5", "0x3e00")
    assert (element.operands, element.operands_hex) == ({"input1": "-1.5"}, {"input1": "0xbe00"})


def test_unsigned_results_are_read_as_unsigned():
    operands = [data(I8, [0]), data(I32, [2**30]), data(I8, [30]), data(I8, [0]), data(I8, [-128])]
    flags = {"scale32": True, "output_unsigned": True, "rounding_mode": RoundingMode.SINGLE_ROUND}
    found = failure(single("RESCALE", operands, empty(I8, 1), **flags), [127])
    assert (found.first.expected, found.first.expected_hex) == ("128", "0x80")
    assert set(found.hints) == {Hint.ONE_TOO_LOW, Hint.OFF_BY_ONE}


def test_a_near_miss_names_its_element_unless_that_is_correctly_rounded():
    test = elementwise("RECIPROCAL", F16, [2, 4, 1])
    near = grade(test, [array(F16, [0.5, 0.25, 1 + 2.0**-10])])  # one ulp is allowed
    assert (near.passed, near.nearest.index, near.nearest.expected) == (True, (2,), "1.0")
    tie = grade(elementwise("ADD", F16, [1], [2.0**-11]), [array(F16, [1])])
    assert (tie.bound_used, tie.nearest) == (1, None)


def test_a_statistical_failure_shows_its_largest_errors():
    operands = [data(F32, [[[1], [2], [3]]]), data(F32, [[[1]]]), data(F32, [0]), data(F32, [0])]
    (oracle,) = oracles(single("MATMUL", operands, empty(F32, 1, 3, 1)))
    ((_, _, allowed),) = oracle.pieces()
    found = Evidence(oracle).statistical_failure(allowed, np.array([1, 2 + 2.0**-22, 3]), "bias")
    assert (found.statistic, found.worst[0].index) == ("bias", (0, 1, 0))
    assert found.right_samples.error == (0, 0, 2.38e-07)
