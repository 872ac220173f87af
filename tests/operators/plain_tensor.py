"""Convolutions, MATMUL, pools, FFTs and RESIZE as index loops, and the bounds of dot products."""

import math
from itertools import product

from tests.operators.plain import NORMAL_MIN, build, clip, fit, limits, pick, scale_32, seed
from tosavec.schemas.graph import ResizeMode


def _source(call, axis, output, tap):
    """The input position that a kernel tap reads along a spatial axis; None for padding."""
    attributes, size = call.attributes, call.inputs[0].shape[axis + 1]
    stride = attributes.stride[axis]
    if call.operator.name == "TRANSPOSE_CONV2D":
        y = output - attributes.out_pad[2 * axis] - tap
        return y // stride if 0 <= y < size * stride and y % stride == 0 else None
    dilation = attributes.dilation[axis] if attributes.dilation else 1
    y = output * stride - attributes.pad[2 * axis] + tap * dilation
    return y if 0 <= y < size else None


def _window(call, position, kernel):
    for taps in product(*map(range, kernel)):
        at = [_source(call, axis, position[axis], tap) for axis, tap in enumerate(taps)]
        yield taps, None if None in at else at


def convolution(call, x, weight, bias, input_zp, weight_zp, extra_multiplies=False):
    is_depthwise, bits = call.operator.name == "DEPTHWISE_CONV2D", call.output.dtype.bits
    kernel = weight.shape[:2] if is_depthwise else weight.shape[1:-1]

    def element(n, *rest):
        *position, oc = rest
        acc = 0
        for taps, at in _window(call, position, kernel):
            if at is None and not extra_multiplies:
                continue
            for c in [oc // weight.shape[3]] if is_depthwise else range(x.shape[-1]):
                value = 0 if at is None else x[n, *at, c] - input_zp[0]
                w = weight[*taps, c, oc % weight.shape[3]] if is_depthwise else weight[oc, *taps, c]
                acc = fit(bits, acc + value * (w - weight_zp[0]))
        return fit(bits, acc + bias[oc if bias.size > 1 else 0])

    return build(call.output.shape, element)


def matmul(call, a, b, a_zp, b_zp):
    def element(n, h, w):
        acc = 0
        for c in range(a.shape[2]):
            acc = fit(call.output.dtype.bits, acc + (a[n, h, c] - a_zp[0]) * (b[n, c, w] - b_zp[0]))
        return acc

    return build(call.output.shape, element)


def _pooled(call, x, n, oy, ox, c):
    return [x[n, *at, c] for _, at in _window(call, (oy, ox), call.attributes.kernel) if at]


def avg_pool2d(call, x, input_zp, output_zp):
    def element(*index):
        values, acc = _pooled(call, x, *index), 0
        for value in values:
            acc = fit(32, acc + value - input_zp[0])
        if call.dtype.is_float:
            return acc / len(values)
        k = (len(values) - 1).bit_length()
        mean = scale_32(acc, (((1 << 30) + 1) << k) // len(values), 30 + k)
        return clip(mean + output_zp[0], *limits(call.dtype.bits))

    return build(call.output.shape, element)


def max_pool2d(call, x):
    def element(*index):
        acc = seed(max, call.dtype, call.attributes.nan_mode)
        for value in _pooled(call, x, *index):
            acc = pick(max, acc, value, call.attributes.nan_mode)
        return acc

    return build(call.output.shape, element)


def _fourier(call, term):
    """The sums of term(index, cos, sin, whether the sine is exactly zero) over each plane."""
    _, height, width = call.inputs[0].shape
    sign = -1 if call.attributes.inverse else 1

    def element(n, oy, ox):
        acc = 0.0
        for iy, ix in product(range(height), range(width)):
            ay, ax = iy * oy % height, ix * ox % width
            angle = sign * 2 * math.pi * (ay / height + ax / width)
            has_sine = (height > 1 and ay % (height // 2)) or (width > 1 and ax % (width // 2))
            acc += term((n, iy, ix), math.cos(angle), math.sin(angle), not has_sine)
        return acc

    return build(call.output.shape, element)


def fft2d(call, real, imag):
    return (
        _fourier(call, lambda i, cos, sin, _: real[i] * cos + imag[i] * sin),
        _fourier(call, lambda i, cos, sin, _: -real[i] * sin + imag[i] * cos),
    )


def rfft2d(call, x):
    return (
        _fourier(call, lambda i, cos, sin, _: x[i] * cos),
        _fourier(call, lambda i, cos, sin, skipped: 0.0 if skipped else -x[i] * sin),
    )


def resize(call, x, scale, offset, border):
    def sample(axis, output):
        n = scale[2 * axis]
        i, rest = divmod(output * scale[2 * axis + 1] + offset[axis], n)
        unit, d = (1.0, rest / n) if call.dtype.is_float else (n, rest)
        return max(i, 0), min(i + 1, x.shape[axis + 1] - 1), unit, d

    def element(n, oy, ox, c):
        (y0, y1, unit_y, dy), (x0, x1, unit_x, dx) = sample(0, oy), sample(1, ox)
        if call.attributes.mode is ResizeMode.NEAREST:
            return x[n, y1 if 2 * dy >= unit_y else y0, x1 if 2 * dx >= unit_x else x0, c]
        acc = x[n, y0, x0, c] * (unit_y - dy) * (unit_x - dx)
        acc += x[n, y0, x1, c] * (unit_y - dy) * dx
        acc += x[n, y1, x0, c] * dy * (unit_x - dx)
        return acc + x[n, y1, x1, c] * dy * dx

    return build(call.output.shape, element)


def magnitudes(call, *tensors, local=True):
    """Absolute values, at least the smallest normal one; or the largest of them everywhere."""
    least = NORMAL_MIN[call.dtype]
    sizes = [build(x.shape, lambda *i, x=x: max(abs(x[i]), least)) for x in tensors]
    if local:
        return sizes
    values = [value for x in sizes for value in x.flat]
    largest = math.nan if any(map(math.isnan, values)) else max(values)
    return [build(x.shape, lambda *_: largest) for x in sizes]


def convolution_bound(call, x, weight, bias, *zero_points):
    (x,) = magnitudes(call, x, local=call.attributes.local_bound)
    operands = x, *magnitudes(call, weight, bias), *zero_points
    return convolution(call, *operands, extra_multiplies=True)


def _coefficient(value):
    return max(abs(value), NORMAL_MIN["fp32"])


def fft2d_bound(call, real, imag):
    real, imag = magnitudes(call, real, imag, local=call.attributes.local_bound)

    def bound(a, b):
        return _fourier(call, lambda i, c, s, _: a[i] * _coefficient(c) + b[i] * _coefficient(s))

    return bound(real, imag), bound(imag, real)


def rfft2d_bound(call, x):
    (x,) = magnitudes(call, x, local=call.attributes.local_bound)
    return (
        _fourier(call, lambda i, cos, sin, _: x[i] * _coefficient(cos)),
        _fourier(call, lambda i, cos, sin, skipped: x[i] * _coefficient(0 if skipped else sin)),
    )
