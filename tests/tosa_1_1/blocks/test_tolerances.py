"""What the verifier allows of one operator with blocks, and of a sequence."""

import math

import numpy as np
import pytest

from tests.graphs import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    FLOATS,
    array,
    as_test,
    block,
    data,
    empty,
    node,
    results,
)
from tests.tosa_1_1.blocks import plain
from tests.tosa_1_1.blocks.plain import ELEMENTS, values_of
from tests.tosa_1_1.blocks.tensors import (
    ZERO,
    Blocks,
    cast,
    doubled,
    empty_pair,
    one,
    paired,
    rows,
    scaled,
    shapes,
)
from tests.tosa_1_1.draft import cases, in_draft
from tosavec.schemas.results.hints import Hint
from tosavec.verify import grade
from tosavec.verify.oracles.oracle import oracles
from tosavec.verify.oracles.record import parts_of

NAN, INF = math.nan, math.inf


def to_blocks(name, values, elements, scale):
    """The verdict on one block, which is the same for both operators that cast to it."""
    x, got = rows(values), Blocks.of(name, (elements, scale))
    verdict = grade(cast(x, scaled(name)), [got.arrays])
    assert (
        grade(paired("CAST_TO", [x], *empty_pair(name, 1, 32)), got.arrays).passed == verdict.passed
    )
    return verdict


@pytest.mark.parametrize(
    ("name", "values", "elements", "scale", "passes"),
    [
        # The true scale is 1.
        ("fp6e2m3", [4, 1], [4, 1], 1, True),
        ("fp6e2m3", [4, 1], [2, 0.5], 2, True),
        ("fp6e2m3", [4, 1], [7.5, 2], 0.5, True),
        ("fp6e2m3", [4, 1], [1, 0.25], 4, False),
        ("fp6e2m3", [4, 1], [7.5, 4], 0.25, False),
        ("fp6e2m3", [4, 1], [4, 1], 2, False),
        ("fp6e2m3", [4, 1], [4, 1], NAN, False),
        # An ulp is that of the exact element's binade, and zero has none.
        ("fp6e2m3", [4, 1], [4.5, 0.875], 1, True),
        ("fp6e2m3", [4, 1], [3.5, 1.125], 1, True),
        ("fp6e2m3", [4, 1], [3.25, 1], 1, False),
        ("fp6e2m3", [4, 1], [4, 1.25], 1, False),
        ("fp6e2m3", [4, 0], [4, -0.0], 1, True),
        ("fp6e2m3", [4, 0], [4, 0.125], 1, False),
        ("fp8e4m3", [256], [320], 1, True),
        ("fp8e4m3", [256], [352], 1, False),
        ("mxint8", [1, 0], [63 / 64, 1 / 64], 1, True),
        ("mxint8", [1, 0], [1, 2 / 64], 1, False),
        ("mxint8", [-127 / 64], [-2], 1, True),
        ("mxint8", [-1.975], [-2], 1, False),
        # Under too small a scale, only a type without NaN saturates.
        ("fp4e2m1", [6.5], [6], 0.5, True),
        ("fp4e2m1", [6.5], [4], 0.5, False),
        ("mxint8", [-1.5], [-2], 0.5, True),
        ("mxint8", [-1.5], [-127 / 64], 0.5, False),
        ("fp8e4m3", [400], [NAN], 0.5, True),
        ("fp8e4m3", [400], [448], 0.5, False),
        ("fp8e5m2", [50000], [INF], 0.5, True),
        ("fp8e5m2", [50000], [57344], 0.5, False),
        # The ends of the scale's range.
        ("fp4e2m1", [0], [0], 2.0**-127, True),
        ("fp4e2m1", [0], [0], 2.0**-126, True),
        ("fp4e2m1", [0], [0], 1, False),
        ("mxint8", [2.0**127], [1], 2.0**127, True),
        ("mxint8", [2.0**127], [1], NAN, False),
        # Where the true scale is NaN, anything passes.
        ("fp4e2m1", [NAN, 1], [6, 6], NAN, True),
        ("fp4e2m1", [-INF, 1], [6, -3], 8, True),
        ("fp8e4m3", [INF, 1], [0, NAN], 2.0**-127, True),
    ],
)
def test_a_cast_to_blocks(name, values, elements, scale, passes):
    assert to_blocks(name, values, elements, scale).passed == passes


def test_a_failure_names_the_scales_or_the_elements():
    (failure,) = to_blocks("fp6e2m3", [4, 1], [1, 0.25], 4).failures
    assert (failure.output, failure.wrong) == ("out0_scale", 1)
    (failure,) = to_blocks("fp6e2m3", [4, 1], [4, 1], 2).failures
    assert (failure.output, failure.wrong) == ("out0", 2)


def test_a_nan_excuses_only_its_own_block():
    test = cast(rows([NAN], [4]), scaled("fp4e2m1"))
    assert grade(test, [Blocks.of("fp4e2m1", ([1], 1), ([4], 1)).arrays])
    assert not grade(test, [Blocks.of("fp4e2m1", ([1], 1), ([1], 1)).arrays])


def test_subnormal_inputs_are_flushed_in_all_blocks_or_in_none():
    test = cast(rows([2.0**-127], [2.0**-127]), scaled("fp4e2m1"))
    kept, flushed = ([1], 2.0**-127), ([0], 2.0**-127)
    assert grade(test, [Blocks.of("fp4e2m1", kept, kept).arrays])
    assert grade(test, [Blocks.of("fp4e2m1", flushed, flushed).arrays])
    assert not grade(test, [Blocks.of("fp4e2m1", kept, flushed).arrays])


def refused(test, stored):
    """Where the verifier finds the values of the one output wrong; of blocks, the elements."""
    oracle, got = parts_of(oracles(test), [stored])[-1]
    ((_, _, allowed),) = oracle.pieces()
    with np.errstate(all="ignore"):
        wrong = allowed.wrong(oracle.widen(got.ravel()))
    return np.isin(np.arange(got.size), wrong).reshape(got.shape)


def then_identity(x, dtype):
    """A cast in a sequence."""
    nodes = node("CAST", "x", "y"), node("IDENTITY", "y", "z")
    edge = empty(dtype, *x.shape)
    main = block("main", "x", "z", *nodes, x=x.holding(None), y=edge, z=edge)
    return in_draft(as_test(main, x=x.data))


@pytest.mark.parametrize("name", ELEMENTS)
@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_every_element_is_graded_as_by_the_text_and_a_sequence_allows_no_fewer(name, scale):
    rng, table = np.random.default_rng(0), values_of(name)
    shares = [1, -1, -0.995, 0.51, 0, *rng.uniform(-1, 1, 27) / 2.0 ** rng.integers(0, 9, 27)]
    x = data(F32, np.tile(shares, (len(table), 1)) * plain.LARGEST[name])
    got = Blocks.of(name, *[([], scale)] * len(table))
    got.codes += np.arange(len(table), dtype=np.uint8)[:, None]
    exact = [value / scale for value in x.data[0].tolist()]
    passes = np.array([[plain.element_passes(name, v, e) for e in exact] for v in table.tolist()])
    assert np.array_equal(refused(cast(x, scaled(name)), got.tensor.data), ~passes)
    assert not refused(then_identity(x, scaled(name)), got.tensor.data)[passes].any()


@pytest.mark.parametrize(("name", "value"), [("fp8e4m3", 400), ("fp8e5m2", 50000)])
def test_a_sequence_does_not_let_fp8_elements_saturate(name, value):
    saturated = Blocks.of(name, ([plain.LARGEST[name]], 0.5))
    assert refused(then_identity(rows([value]), scaled(name)), saturated.tensor.data)[0, 0]


def test_a_sequence_allows_no_nan_above_the_largest_scale():
    test = then_identity(rows([2.0**127]), scaled("mxint8"))
    assert refused(test, Blocks.of("mxint8", ([1], NAN)).tensor.data).all()


@pytest.mark.parametrize(
    ("name", "element", "scale", "dtype", "allowed", "wrong"),
    [
        ("fp4e2m1", 3, 4, F32, [12 + 2**-20, 12 - 2**-20], [12 + 2**-19, NAN]),
        ("fp4e2m1", 2, 4, BF16, [8 + 2**-4, 8 - 2**-4], [8 + 2**-3, 8 - 3 * 2**-5]),
        # The bound is at least the output's smallest normal value.
        ("fp4e2m1", 1, 2.0**-13, F16, [2**-14, 3 * 2**-14], [0, 3.25 * 2**-14]),
        ("fp4e2m1", 1, 2.0**-100, F16, [0, 2**-15, -(2**-15)], [2**-13]),
        # An element below the output's normal range has that range's ulp.
        ("fp8e5m2", 2.0**-9, 2.0**9, E4M3, [0, 2], [2.25, -(2**-9)]),
        ("fp4e2m1", 0, 2.0**100, F32, [0, -0.0], [2**-149]),
        ("fp4e2m1", 0, NAN, F32, [NAN], [0, INF]),
        ("fp4e2m1", -6, 2.0**127, F32, [-INF], [-3.4e38, INF, NAN]),
        ("fp4e2m1", 4, 128, E4M3, [448, NAN], [416]),
        ("fp4e2m1", 6, 128, E4M3, [NAN], [448]),
        ("fp8e5m2", INF, 2.0**-127, E5M2, [INF], [57344, NAN]),
    ],
)
def test_a_cast_from_blocks(name, element, scale, dtype, allowed, wrong):
    x = Blocks.of(name, ([element] * 32, scale))
    tests = [cast(x.tensor, dtype)]
    if dtype in (BF16, F32):
        tests.append(paired("CAST_FROM", x.pair, empty(dtype, 1, 32)))
    for test in tests:
        verdicts = [grade(test, [array(dtype, [[got] * 32])]).passed for got in allowed + wrong]
        assert verdicts == [True] * len(allowed) + [False] * len(wrong)


@pytest.mark.parametrize("name", ELEMENTS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_values_near_an_unscaled_one_are_graded_as_by_the_text(name, dtype):
    x = Blocks.random(name, 8, 32)
    x.scale_codes[:, 0] = [0, 3, 112, 121, 127, 134, 254, 255]
    test, sequence = cast(x.tensor, dtype), then_identity(x.tensor, dtype)
    offsets = np.resize([-2, -1, 0, 1, 2, 3, -9], (8, 32))
    got = (results(test)[0].view(dtype.raw) + offsets).astype(dtype.raw).view(dtype.storage)
    with np.errstate(invalid="ignore"):
        numbers = got.astype(float), x.elements, x.scales.repeat(32, axis=1)
    triples = zip(*(part.ravel().tolist() for part in numbers), strict=True)
    passes = np.reshape([plain.unscaled_passes(str(dtype), *one) for one in triples], (8, 32))
    assert np.array_equal(refused(test, got), ~passes)
    assert not refused(sequence, got)[passes].any()


@pytest.mark.parametrize(
    ("name", "given", "got", "passes"),
    [
        ("fp4e2m1", ([2, -0.0], 1), ([2, -0.0], 1), True),
        ("fp4e2m1", ([2, -0.0], 1), ([2, 0], 1), False),
        ("fp4e2m1", ([2], 1), ([1], 2), False),
        ("fp4e2m1", ([0], 1), ([0], 2), False),
        ("fp4e2m1", ([2], NAN), ([2], NAN), True),
        ("fp4e2m1", ([2], NAN), ([0], NAN), False),
        ("fp4e2m1", ([2], NAN), ([2], 2.0**127), False),
        ("mxint8", ([-2], 1), ([-127 / 64], 1), False),
        ("mxint8", ([-127 / 64], 1), ([-2], 1), False),
        ("fp8e4m3", ([2**-9], 2.0**-127), ([0], 2.0**-127), False),
    ],
)
def test_moved_blocks_keep_their_encoding(name, given, got, passes):
    x, got = Blocks.of(name, given), Blocks.of(name, got)
    handed_back = as_test(block("main", "x", "x", x=x.tensor.holding(None)), x=x.tensor.data)
    constant = as_test(block("main", "", "x", x=x.tensor))
    identity = one("IDENTITY", [x.tensor], x.tensor.holding(None))
    for test in (identity, in_draft(handed_back), in_draft(constant)):
        assert grade(test, [got.arrays]).passed == passes
    test = paired("RESHAPE", [*x.pair, *shapes([1, 32])], *empty_pair(name, 1, 32))
    assert grade(test, got.arrays).passed == passes


def test_a_moved_nan_element_may_become_another_nan():
    x, got = (Blocks.of("fp8e5m2", ([NAN], 1)) for _ in range(2))
    got.codes[0, 0] = 0xFF
    assert grade(one("IDENTITY", [x.tensor], x.tensor.holding(None)), [got.arrays])


@pytest.mark.parametrize(
    ("given", "got", "passes"),
    [
        (([4, 1], 1), ([2, 0.5], 2), True),
        (([4, 1], 1), ([4.5, 1], 1), True),
        (([4, 1], 1), ([5, 1], 1), False),
        (([4, 1], 1), ([1, 0.25], 4), False),
        (([4, 1], NAN), ([0, 0], 1), True),
        # The true scale is the input's, and not the one that CAST would give its values.
        (([1], 1), ([1], 1), True),
        (([1], 1), ([4], 0.25), False),
    ],
)
def test_resize_has_the_tolerance_of_a_cast(given, got, passes):
    x, got = (
        Blocks(b.name, b.codes[None, None], b.scale_codes[None, None])
        for b in (Blocks.of("fp6e2m3", given), Blocks.of("fp6e2m3", got))
    )
    assert grade(doubled(x.tensor), [got.arrays]).passed == passes


def unit_blocks(*shape):
    """fp4 elements of 2 under scales of 1/2."""
    return Blocks("fp4e2m1", np.full(shape, 4), np.full((*shape[:-1], shape[-1] // 32), 126))


def product(a, b, out_t):
    zero_points = [ZERO if t.dtype.is_block_scaled else data(t.dtype, [0]) for t in (a, b)]
    return one("MATMUL_T", [a, b, *zero_points], empty(out_t, 1, 1, 1))


def convolution(x, weight, pad=(0, 0, 0, 0)):
    operands = [*x.pair, *weight.pair, ZERO, *shapes(pad, [1, 1], [1, 1])]
    return paired("CONV2D", operands, empty(F32, 1, 1, 1, 1))


ROW, LONG_ROW, PIXEL = unit_blocks(1, 1, 32), unit_blocks(1, 1, 128), unit_blocks(1, 1, 1, 32)


@pytest.mark.parametrize(
    ("test", "length", "half_ulps"),
    [
        (product(ROW.tensor, ROW.tensor, F32), 32, 2 * 32 * 1024),
        (product(LONG_ROW.tensor, LONG_ROW.tensor, F32), 128, 2 * 64 * 1024),
        (product(ROW.tensor, data(F16, ROW.values), F32), 32, 2 * 32 * 1024),
        (product(data(F16, ROW.values), ROW.tensor, F32), 32, 2 * 32),
        (product(data(F32, ROW.values), ROW.tensor, F32), 32, 6 * 32),
        (product(ROW.tensor, ROW.tensor, BF16), 32, 2 * 32),
        (paired("MATMUL_T", ROW.pair * 2, empty(F32, 1, 1, 1)), 32, 2 * 32 * 1024),
        (convolution(PIXEL, PIXEL), 32, 2 * 33 * 1024),
    ],
)
def test_the_first_factor_and_the_accumulator_decide_a_sum_s_bound(test, length, half_ulps):
    (output,) = test.outputs
    ulp = plain.ulp(str(output.dtype), length)
    limit = length + half_ulps * ulp / 2
    assert grade(test, [array(output.dtype, limit).reshape(output.shape)])
    assert not grade(test, [array(output.dtype, limit + ulp).reshape(output.shape)])


def test_a_zero_element_widens_no_bound_by_its_scale():
    a = Blocks.of("fp4e2m1", ([0], 2.0**20))
    test = one("MATMUL_T", [a.tensor, unit_blocks(1, 32).tensor, ZERO, ZERO], empty(F32, 1, 1))
    assert grade(test, [array(F32, [[0]])])
    assert not grade(test, [array(F32, [[2.0**-100]])])


def test_a_nan_scale_must_show_in_a_sum_unless_it_meets_only_padding():
    weight = unit_blocks(1, 1, 2, 32)
    weight.scale_codes[0, 0, 0] = 255
    for pad, expected in (((0, 0, 0, 1), [True, False]), ((0, 0, 1, 0), [True, True])):
        test = convolution(PIXEL, weight, pad)
        assert [grade(test, [array(F32, [[[[x]]]])]).passed for x in (NAN, 32)] == expected


def test_a_failure_says_that_a_nan_scale_was_lost():
    x = Blocks.of("fp4e2m1", ([1], 1), ([1], NAN), ([2], 1))
    weight = unit_blocks(1, 32).tensor
    summed = one("MATMUL_T", [x.tensor, weight, ZERO, ZERO], empty(F32, 3, 1))
    for test in (summed, cast(x.tensor, F32)):
        (failure,) = grade(test, [np.nan_to_num(results(test)[0])]).failures
        assert Hint.NAN_LOST in failure.hints


def test_our_resize_tests_pass_when_the_blocks_go_through_fp32():
    chosen = cases(op="resize", k=("*bs32*binades*",), test_type="positive")
    assert chosen
    for case in chosen:
        test = case.load()
        (output,), (result,) = test.outputs, results(test)
        values = Blocks.read(str(output.dtype.element), result).values
        assert np.abs(values).max() <= plain.LARGEST["fp32"]
        assert grade(test, results(cast(data(F32, values), output.dtype)))
