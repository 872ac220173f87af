"""Each mode's bound, to the last value that passes. The numbers are worked out by hand."""

import math

import numpy as np
import pytest

from tests.graphs import BF16, E4M3, F16, F32, I8, I16, I32, array, elementwise, graded_by
from tests.verify.cases import conv2d, halved, matmul, passes, reduction, resize
from tosavec.schemas.suite.compliance import DotProductInfo, Mode, RelativeInfo, UlpInfo
from tosavec.verify import BadInput, grade
from tosavec.verify.oracles.oracle import oracles

ONES = [1, 1, 1, 1]
EDGES = {
    Mode.EXACT: [
        (elementwise("ADD", I32, [2**24], [1]), 2**24 + 1, 2**24 + 1),
        (elementwise("MAXIMUM", F32, [1], [2]), 2, 2),
    ],
    Mode.ULP: [
        (elementwise("ADD", F16, [2048], [1]), 2048, 2050),  # a tie goes either way
        (elementwise("SUB", F16, [2048], [-0.5]), 2048, 2048),
        (elementwise("MUL", BF16, [-3], [87]), -262, -260),
        (elementwise("RECIPROCAL", F16, [2]), 0.5 - 2**-11, 0.5 + 2**-11),
        (elementwise("RSQRT", F16, [4]), 0.5 - 2**-10, 0.5 + 2**-10),
        (elementwise("ERF", F16, [30]), 1 - 5 * 2**-10, 1 + 5 * 2**-10),
        (elementwise("FLOOR", F16, [3.5]), 3, 3),
        (elementwise("CAST", I32, [16777219], out=F32), 16777218, 16777220),
        (elementwise("CAST", I32, [2051 * 4 + 1], out=F16), 8208, 8208),
        (elementwise("CAST", F32, [2051.5], out=F16), 2050, 2052),  # or toward zero
        (elementwise("CAST", F32, [-2050.5], out=F16), -2050, -2050),
        (graded_by(elementwise("ADD", F16, [3000], [0]), "ULP", ulp_info=UlpInfo(3)), 2994, 3006),
    ],
    Mode.ABS_ERROR: [
        (elementwise("EXP", F16, [1]), 1388 / 512, 1395 / 512),  # 1391.76 and 4.08
        (elementwise("EXP", F32, [1]), 11401294 / 2**22, 11401307 / 2**22),  # ...300.35 and 6.80
        (elementwise("LOG", F16, [2]), 1413 / 2048, 1426 / 2048),  # 1419.57 and 6.93
        (elementwise("LOG", F16, [1]), -(2**-11), 2**-11),
        (elementwise("SIN", F16, [1]), 1596 / 2048, 1851 / 2048),  # 1723.33 and 128
        (elementwise("SIN", F16, [2**-14]), -1096 / 2**23, 1060 / 2**22),  # 256 and 256 pi
        (elementwise("COS", F16, [1]), 979 / 2048, 1234 / 2048),  # 1106.54 and 128
        (elementwise("SIGMOID", F16, [1]), 1492 / 2048, 1503 / 2048),  # 1497.21 and 5.85
        (elementwise("TANH", F16, [1]), 1542 / 2048, 1578 / 2048),  # 1559.74 and 18.28
        (elementwise("TANH", F16, [2**-12]), -(2**-12), 3 * 2**-12 - 2**-21),
    ],
    Mode.PRECOMPUTED: [
        (elementwise("POW", F16, [2], [2]), 4 - 22 / 512, 4 + 11 / 256),  # 0.02989 + 0.01479
        (elementwise("POW", F16, [3], [0]), 1, 1),
    ],
    Mode.RELATIVE: [
        (resize(F32, [1000]), 994, 1006),
        (resize(F16, [1024]), 1004, 1044),  # 20 ulps are more than 0.6%
        (graded_by(resize(F32, [8]), "RELATIVE", relative_info=RelativeInfo(8, 0.25)), 6, 10),
    ],
    Mode.REDUCE_PRODUCT: [
        (reduction("REDUCE_PRODUCT", F16, [2, 2, 2, 2]), 16 - 2**-5, 16 + 2**-5),
    ],
    Mode.DOT_PRODUCT: [  # 2 ksb times half an ulp of the sum of magnitudes
        (reduction("REDUCE_SUM", F16, ONES), 4 - 2**-6, 4 + 2**-6),
        (reduction("REDUCE_SUM", BF16, ONES), 4 - 2**-5, 4 + 2**-5),  # summed in fp32: ksb is 1
        (matmul(F16, F32, [3, 1], [1, -1]), 2 - 2**-20, 2 + 2**-20),
        (matmul(E4M3, F16, [3, 1], [1, -1]), 2 - 2**-7, 2 + 2**-7),
    ],
    Mode.FP_SPECIAL: [
        (graded_by(reduction("REDUCE_SUM", F16, ONES), "FP_SPECIAL"), 4 - 2**-6, 4 + 2**-6),
    ],
    Mode.RESCALE_INEXACT: [
        (halved(I8, I8, 5), 2, 3),
        (halved(I8, I8, 6), 3, 3),
        (halved(I32, I32, 2**29), 2**28 - 64, 2**28 + 64),
        (halved(I8, I8, 1, 127, output_unsigned=True), 127, 128),
        (halved(I16, I8, 1000), 127, 127),
    ],
}


def beyond(dtype, value, direction):
    """The next value of the type, upward or downward."""
    if not dtype.is_float:
        return value + direction
    stored = array(dtype, value)
    assert float(stored) == value
    bits = int(stored.view(dtype.raw)) + (direction if value > 0 else -direction)
    return float(np.array(bits, dtype.raw).view(dtype.storage))


def test_every_mode_has_its_edges_tested():
    """Those of FROM_BLOCK are with the other tests of block-scaled tensors."""
    assert set(EDGES) == set(Mode) - {Mode.FROM_BLOCK}


@pytest.mark.parametrize(
    ("mode", "test", "low", "high"),
    [(mode, *edge) for mode, edges in EDGES.items() for edge in edges],
)
def test_the_last_value_inside_passes_and_the_next_fails(mode, test, low, high):
    dtype = test.outputs[0].dtype
    assert oracles(test)[0].compliance.kind is mode
    assert passes(test, low)
    assert passes(test, high)
    assert not passes(test, beyond(dtype, low, -1))
    assert not passes(test, beyond(dtype, high, 1))


@pytest.mark.parametrize(
    ("acc_t", "local_bound", "error"),
    [(F16, True, 2**-7), (F32, True, 2**-7), (F16, False, 2**-5)],
)
def test_a_convolution_s_bound_counts_its_bias_and_may_use_the_largest_input(
    acc_t, local_bound, error
):
    test = conv2d(F16, acc_t, [3, 15], 1, local_bound)  # ksb is 2; the magnitude is 4, or 16
    assert passes(test, 4 + error, 4 - error)
    assert not passes(test, 4 + error + 2**-8, 4)


def sums_with_errors(data_set, *errors):
    """1000 sums of 4, the first few wrong by these multiples of the unit, 2^-22."""
    info = DotProductInfo(data_set, ksb=4)
    test = graded_by(
        reduction("REDUCE_SUM", F32, [ONES] * 1000), "DOT_PRODUCT", dot_product_info=info
    )
    got = 4 + np.pad(errors, (0, 1000 - len(errors))) * 2.0**-22
    return grade(test, [array(F32, got).reshape(-1, 1)])


def test_the_errors_variance_is_limited():
    at_limit = [8, -8] * 50  # 6400 is 1.6 ksb for each result
    assert sums_with_errors(0, *at_limit)
    verdict = sums_with_errors(0, *at_limit, -1)
    assert str(verdict) == (
        "DOT_PRODUCT   out0: the errors' variance is 6401, above the limit of 6400"
    )


@pytest.mark.parametrize("data_set", [3, 4, 5])
def test_the_errors_bias_is_limited_for_data_of_both_signs(data_set):
    assert sums_with_errors(data_set, *[-1] * 252)  # the root of 64000 is 252.98
    assert "bias is 253" in str(sums_with_errors(data_set, *[-1] * 253))


@pytest.mark.parametrize("data_set", [-1, 0, 1, 2])
def test_other_data_may_have_biased_errors(data_set):
    assert sums_with_errors(data_set, *[-1] * 1000)


def test_without_metadata_a_dot_product_has_only_its_absolute_bound():
    assert passes(reduction("REDUCE_SUM", F32, [ONES] * 1000), *[4 + 8 * 2**-22] * 1000)


@pytest.mark.parametrize(
    ("test", "got", "used"),
    [
        (elementwise("ADD", I32, [1], [1]), [2], 0),
        (elementwise("ADD", F16, [2048, 2048], [0.25, 0.5]), [2048, 2048], 0.5),
        (resize(F32, [1000, 0]), [1001.5, -4.5], 0.75),
        (elementwise("MUL", F16, [2**-8], [2**-8]), [0], 0),  # flushed, which uses no bound
    ],
)
def test_a_pass_says_how_much_of_the_bound_it_used(test, got, used):
    (tensor,) = test.outputs
    verdict = grade(test, [array(tensor.dtype, got).reshape(tensor.shape)])
    assert verdict.bound_used == pytest.approx(used)
    assert str(verdict) == f"passed, using {used:.0%} of the error bound"


def test_the_statistics_count_toward_the_bound_used():
    assert sums_with_errors(3, *[-1] * 200).bound_used == pytest.approx(200 / math.sqrt(64000))


@pytest.mark.parametrize(
    ("dtype", "mode", "message"),
    [
        (I32, "ULP", "does not apply to int32 ADD"),
        (F32, "ULP", "needs ulp_info"),
        (F32, "ABS_ERROR", "does not apply"),
        (F32, "PRECOMPUTED", "does not apply"),
        (F32, "FP_SPECIAL", "does not apply"),
        (F32, "MAX_RELATIVE", "needs max_relative_info"),
        (I32, "RESCALE_INEXACT", "does not apply"),
    ],
)
def test_a_mode_that_does_not_fit_is_bad_input(dtype, mode, message):
    with pytest.raises(BadInput, match=message):
        passes(graded_by(elementwise("ADD", dtype, [1], [1]), mode), 2)
