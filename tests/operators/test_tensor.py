import math
import tracemalloc

import numpy as np
import pytest

from tests.graphs import F32, I8, I16, I32, SHAPE, data, empty, results, single, with_rng
from tests.operators import plain_tensor as plain
from tests.operators.compare import (
    agree,
    anything,
    assert_close,
    nan_mode,
    plainly,
    rows,
    step_of,
    summands,
    zero_point,
)
from tosavec.operators import Unpredictable
from tosavec.operators.execution import step
from tosavec.operators.families import pooling
from tosavec.operators.maths import contraction
from tosavec.schemas.graph import ResizeMode

CONVOLUTIONS = "CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"
SUM_ERROR = 1e-13
"""Between two orders of an fp64 sum of a few positive terms."""
FFT_ERROR = 1e-10
"""Between an fp64 transform and its sums, for up to 32 values below 64."""


def small_blocks(patch, rng):
    """Tensors that a plain loop can afford then cross the edges of blocks."""
    size = rng.choice([1, 7, 40, 1 << 16])
    for module in (contraction, pooling):
        patch.setattr(module, "BLOCK", size)
    patch.setattr(step, "PIECE", size)


def random_axis(rng, op, most):
    """Input size, kernel, stride, dilation, padding before and after, and output size."""
    while True:
        size, kernel, stride = rng.randint(1, most + 1), rng.randint(1, most), rng.randint(1, 3)
        dilation = 1 if "POOL" in op or "TRANSPOSE" in op else rng.randint(1, 2)
        least = 1 - kernel if "TRANSPOSE" in op else 0
        before, after = (rng.randint(least, kernel - ("POOL" in op)) for _ in range(2))
        if "TRANSPOSE" in op:
            outputs, rest = (size - 1) * stride + before + after + kernel, 0
        else:
            steps, rest = divmod(size - 1 + before + after - (kernel - 1) * dilation, stride)
            outputs = steps + 1
        if 1 <= outputs <= most + 2 and not rest:
            return size, kernel, stride, dilation, before, after, outputs


def random_geometry(rng, op):
    axes = [random_axis(rng, op, 2 if op == "CONV3D" else 3) for _ in range(2 + (op == "CONV3D"))]
    sizes, kernel, stride, dilation, before, after, outputs = zip(*axes, strict=True)
    pad = tuple(value for pair in zip(before, after, strict=True) for value in pair)
    if "TRANSPOSE" in op:
        return sizes, kernel, outputs, {"stride": stride, "out_pad": pad}
    extra = {"kernel": kernel} if "POOL" in op else {"dilation": dilation}
    return sizes, kernel, outputs, {"stride": stride, "pad": pad, **extra}


def random_convolution(rng, op, in_t, weight_t, out_t, acc_t):
    sizes, kernel, outputs, attributes = random_geometry(rng, op)
    n, ic, oc = (rng.randint(1, 2) for _ in range(3))
    weight_shape = (oc, *kernel, ic)
    if op == "DEPTHWISE_CONV2D":
        weight_shape, oc = (*kernel, ic, oc), ic * oc
    bias_shape = (rng.choice([1, oc]),)
    bias = summands(rng, out_t, bias_shape, 0.1)
    if out_t.is_int and rng.random() < 0.8:  # leaves room for the sum
        bias = data(out_t, bias.data >> 1)
    operands = [
        summands(rng, in_t, (n, *sizes, ic), rng.choice([0, 0.05])),
        summands(rng, weight_t, weight_shape, rng.choice([0, 0.2])),
        bias,
        zero_point(rng, in_t),
        zero_point(rng, weight_t),
    ]
    attributes |= {"acc_type": acc_t, "local_bound": rng.random() < 0.5}
    return single(op, operands, empty(out_t, n, *outputs, oc), **attributes)


def bounds_agree(test, plain_bound, atol=0.0):
    step = step_of(test)
    if step.call.dtype.is_float:
        for fast, expected in zip(step.bounds, plainly(step, plain_bound), strict=True):
            assert_close(fast, expected, SUM_ERROR, atol)


@pytest.mark.parametrize("op", CONVOLUTIONS)
@with_rng(12)
def test_convolution_and_its_bound_agree_with_the_pseudocode(op, rng):
    for types in rows(op):
        test = random_convolution(rng, op, **types)
        with pytest.MonkeyPatch.context() as patch:
            small_blocks(patch, rng)
            agree(test, plain.convolution)
            bounds_agree(test, plain.convolution_bound)


def conv2d(x, weight, out_shape, pad=(0, 0, 0, 0), zero_points=(0, 0)):
    out_t = F32 if x.dtype is F32 else I32
    operands = [x, weight, data(out_t, [0]), *(data(x.dtype, [zp]) for zp in zero_points)]
    geometry = {"pad": pad, "stride": (1, 1), "dilation": (1, 1)}
    return single("CONV2D", operands, empty(out_t, *out_shape), acc_type=out_t, **geometry)


@pytest.mark.parametrize("shape", [(1, 3, 40_000, 2), (2, 150, 151, 2)])
def test_a_convolution_larger_than_a_block(shape):
    x = np.arange(math.prod(shape)).reshape(shape) * 7 % 251 - 125
    weight = np.arange(8).reshape(1, 2, 2, 2) - 3
    height, width = shape[1] - 1, shape[2] - 1
    shifted = (x[:, y : y + height, z : z + width] @ weight[0, y, z] for y, z in np.ndindex(2, 2))
    test = conv2d(data(I8, x), data(I8, weight), (shape[0], height, width, 1))
    np.testing.assert_array_equal(results(test)[0][..., 0], sum(shifted))


def test_a_sum_of_odd_products_stays_exact_far_beyond_what_fp32_holds():
    x, weight = (data(I8, np.full((1, 1, 1, 9001), 127)) for _ in range(2))
    test = conv2d(x, weight, (1, 1, 1, 1), zero_points=(-128, -128))
    assert results(test)[0].item() == 9001 * 255 * 255


def test_padding_is_skipped_under_an_infinite_weight():
    weight = data(F32, np.reshape([math.inf, 3], (1, 1, 2, 1)))
    test = conv2d(data(F32, [[[[2]]]]), weight, (1, 1, 1, 1), pad=(0, 0, 1, 0))
    assert results(test)[0].item() == 6
    assert np.isnan(step_of(test).bounds[0].item())


def test_a_nan_weight_lifts_the_bound_even_where_it_meets_only_padding(monkeypatch):
    monkeypatch.setattr(contraction, "BLOCK", 1)
    x, weight = data(F32, np.ones((1, 1, 1, 1))), data(F32, np.full((2, 1, 1, 1), np.nan))
    step = step_of(conv2d(x, weight, (1, 1, 2, 2), pad=(0, 0, 0, 1)))
    assert np.isnan(step.bounds[0]).all()


def rise_and_fall(op, count):
    """`count` products of 255 * 128, then as many of 255 * -127."""
    x, weight = np.full(2 * count, 127), np.repeat([127, -128], count)
    if op == "CONV2D":
        x, weight = (data(I8, values.reshape(1, 1, 1, -1)) for values in (x, weight))
        return conv2d(x, weight, (1, 1, 1, 1), zero_points=(-128, -1))
    operands = [data(I8, x.reshape(1, 1, -1)), data(I8, weight.reshape(1, -1, 1))]
    return single(op, [*operands, data(I8, [-128]), data(I8, [-1])], empty(I32, 1, 1, 1))


@pytest.mark.parametrize("op", ["CONV2D", "MATMUL"])
def test_a_partial_sum_must_fit_the_accumulator(op):
    most = (2**31 - 1) // (255 * 128)
    assert results(rise_and_fall(op, most))[0].item() == 255 * most
    with pytest.raises(Unpredictable, match="fits int32"):
        results(rise_and_fall(op, most + 1))


def test_a_pool_s_partial_sum_must_fit_the_accumulator():
    def pool(values):
        operands = [data(I16, values.reshape(1, 512, 258, 1)), data(I16, [0]), data(I16, [0])]
        geometry = {"kernel": (512, 258), "stride": (1, 1), "pad": (0, 0, 0, 0)}
        return single("AVG_POOL2D", operands, empty(I16, 1, 1, 1, 1), acc_type=I32, **geometry)

    assert results(pool(np.tile([32767, -32767], 256 * 258)))[0].item() == 0
    with pytest.raises(Unpredictable, match="fits int32"):
        results(pool(np.repeat([32767, -32767], 256 * 258)))


@pytest.mark.parametrize("op", ["MAX_POOL2D", "AVG_POOL2D", "CONV2D"])
def test_memory_does_not_grow_with_the_kernel_times_the_output(op):
    height, kernel = 6000, 2000  # a table of all their taps would take 64 MB
    x, zero = data(F32, np.ones((1, height, 1, 1))), data(F32, [0])
    geometry = {"stride": (1, 1), "pad": (0, 0, 0, 0), "acc_type": F32}
    operands, attributes, expected = {
        "MAX_POOL2D": ([x], {"kernel": (kernel, 1)}, 1),
        "AVG_POOL2D": ([x, zero, zero], {"kernel": (kernel, 1)}, 1),
        "CONV2D": (
            [x, data(F32, np.ones((1, kernel, 1, 1))), zero, zero, zero],
            {"dilation": (1, 1)},
            kernel,
        ),
    }[op]
    output = empty(F32, 1, height - kernel + 1, 1, 1)
    step = step_of(single(op, operands, output, **geometry, **attributes))
    tracemalloc.start()
    try:
        found = step.exact + (step.bounds if step.call.operator.bound else ())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all((values == expected).all() for values in found)
    assert peak < 16e6


@with_rng(20)
def test_matmul_and_its_bound_agree_with_the_pseudocode(rng):
    for types in rows("MATMUL"):
        n, h, c, w = (rng.randint(1, 3) for _ in range(4))
        dtype, specials = types["in_t"], rng.choice([0, 0.3])
        operands = [summands(rng, dtype, shape, specials) for shape in ((n, h, c), (n, c, w))]
        operands += [zero_point(rng, dtype), zero_point(rng, dtype)]
        test = single("MATMUL", operands, empty(types["out_t"], n, h, w))
        agree(test, plain.matmul)
        bounds_agree(test, lambda c, a, b, *zps: plain.matmul(c, *plain.magnitudes(c, a, b), *zps))


def avg_pool2d_bound(call, x, *zero_points):
    return plain.avg_pool2d(call, *plain.magnitudes(call, x), *zero_points)


@pytest.mark.parametrize("op", ["AVG_POOL2D", "MAX_POOL2D"])
@with_rng(15)
def test_pool_agrees_with_the_pseudocode(op, rng):
    for types in rows(op):
        sizes, _, outputs, attributes = random_geometry(rng, op)
        dtype, n, c = types["in_out_t"], rng.randint(1, 2), rng.randint(1, 2)
        shape, output = (n, *sizes, c), empty(dtype, n, *outputs, c)
        with pytest.MonkeyPatch.context() as patch:
            small_blocks(patch, rng)
            if op == "MAX_POOL2D":
                x = anything(rng, dtype, shape)
                assert agree(
                    single(op, [x], output, nan_mode=nan_mode(rng), **attributes), plain.max_pool2d
                )
                continue
            operands = [summands(rng, dtype, shape, 0.05), *(zero_point(rng, dtype) for _ in "io")]
            test = single(op, operands, output, acc_type=types["acc_t"], **attributes)
            assert agree(test, plain.avg_pool2d)
            bounds_agree(test, avg_pool2d_bound)


def random_fft(rng, op, specials):
    n, (h, w) = rng.randint(1, 2), rng.choice([(1, 1), (1, 2), (2, 2), (2, 8), (4, 4), (16, 1)])
    inputs = [summands(rng, F32, (n, h, w), specials) for _ in range(1 + (op == "FFT2D"))]
    output = empty(F32, n, h, w if op == "FFT2D" else w // 2 + 1)
    inverse = op == "FFT2D" and rng.random() < 0.5
    return single(op, inputs, output, output, inverse=inverse, local_bound=rng.random() < 0.5)


@pytest.mark.parametrize("op", ["FFT2D", "RFFT2D"])
@with_rng(40)
def test_fft_agrees_with_the_pseudocode(op, rng):
    test = random_fft(rng, op, rng.choice([0, 0.05, 0.3]))
    assert agree(test, getattr(plain, op.lower()), atol=FFT_ERROR)


@pytest.mark.parametrize("op", ["FFT2D", "RFFT2D"])
@with_rng(25)
def test_fft_bound_is_the_pseudocode_s_with_a_floor_for_fp64_noise(op, rng):
    step = step_of(random_fft(rng, op, 0))
    floor = 2.0**-26 * sum(x.size for x in step.wide) * max(np.abs(x).max() for x in step.wide)
    with pytest.MonkeyPatch.context() as patch:
        small_blocks(patch, rng)
        pairs = zip(step.bounds, plainly(step, getattr(plain, f"{op.lower()}_bound")), strict=True)
    for fast, expected in pairs:
        excess = fast - expected.astype(float)
        assert excess.min() >= -FFT_ERROR
        assert excess.max() <= floor + FFT_ERROR


def test_a_large_plane_of_infinities_is_transformed():
    output = empty(F32, 1, 128, 65)
    test = single("RFFT2D", [data(F32, np.full((1, 128, 128), math.inf))], output, output)
    real, imag = results(test)
    assert (real[0, 0, 0], imag[0, 0, 0]) == (math.inf, 0)
    assert np.isnan(real.ravel()[1:]).all()  # every other sum has cosines of both signs


def random_sampling(rng):
    """Input size, scale_n, scale_d, offset, border and output size."""
    while True:
        size, n = rng.randint(1, 5), rng.choice([1, 2, 3, 4, 7, 2048])
        d, offset = rng.randint(n // 4 + 1, 3 * n), rng.randint(-n, n)
        outputs = rng.randint(1, 6)
        border = (outputs - 1) * d - (size - 1) * n + offset
        if -16 * n <= border < n:
            return size, n, d, offset, border, outputs


@with_rng(25)
def test_resize_agrees_with_the_pseudocode(rng):
    for types in rows("RESIZE"):
        in_t, out_t = types["in_t"], types["out_t"]
        axes = random_sampling(rng), random_sampling(rng)
        sizes, n, d, offset, border, outputs = zip(*axes, strict=True)
        mode = ResizeMode.NEAREST if in_t is out_t else ResizeMode.BILINEAR
        mode = rng.choice(list(ResizeMode)) if in_t.is_float else mode
        operands = [
            summands(rng, in_t, (1, *sizes, 2), 0.05),
            data(SHAPE, [n[0], d[0], n[1], d[1]]),
        ]
        operands += [data(SHAPE, offset), data(SHAPE, border)]
        step = step_of(single("RESIZE", operands, empty(out_t, 1, *outputs, 2), mode=mode))
        (expected,) = plainly(step, plain.resize)
        assert_close(step.exact[0], expected, atol=SUM_ERROR * 64 * in_t.is_float)
        with pytest.MonkeyPatch.context() as patch:
            small_blocks(patch, rng)
            for region, piece in step.pieces():
                np.testing.assert_array_equal(piece.exact[0], step.exact[0][region])
