"""Convolutions, pools, MATMUL, reductions and FFTs in XLA."""

from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp

from tosavec.lowering.tracing import Lowering, Target, Value
from tosavec.lowering.tracing.composites import ignores_nan, integer_average, is_zero
from tosavec.lowering.xla.elementwise import maximum, minimum
from tosavec.lowering.xla.target import pairs, pool
from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise, out_channels
from tosavec.operators.families.pooling import window_counts
from tosavec.operators.rules import accumulator_type


def _factors(call: Call, a: Value, b: Value, a_zp: Value, b_zp: Value) -> tuple[Value, Value]:
    """Both operands in one type, and no wider than their zero points make them."""
    if a.dtype == b.dtype and all(map(is_zero, call.inputs[-2:])):
        return a, b
    acc = accumulator_type(call).storage
    return a.astype(acc) - a_zp.astype(acc), b.astype(acc) - b_zp.astype(acc)


def _convolution(
    target: Target, call: Call, x: Value, weight: Value, bias: Value, *zero_points: Value
) -> Value:
    attributes, kernel = call.attributes, call.kernel
    x, weight = _factors(call, x, weight, *zero_points)
    geometry: dict[str, Any] = {
        "window_strides": attributes.stride,
        "padding": pairs(attributes.pad),
        "rhs_dilation": attributes.dilation,
    }
    if is_depthwise(call):
        weight = weight.transpose(2, 3, 0, 1).reshape(out_channels(call), *kernel, 1)
        geometry["feature_group_count"] = x.shape[-1]
    elif attributes.out_pad:  # XLA's transposed convolution is that of a dilated input
        weight = lax.rev(weight, (1, 2))
        padding = pairs(tuple(np.repeat(kernel, 2) - 1 + attributes.out_pad))
        geometry = {"window_strides": (1, 1), "padding": padding, "lhs_dilation": attributes.stride}
    space = "DHW"[-len(kernel) :]
    sums = lax.conv_general_dilated(
        x,
        weight,
        dimension_numbers=(f"N{space}C", f"O{space}I", f"N{space}C"),
        preferred_element_type=accumulator_type(call).storage,
        **geometry,
    )
    return (sums + bias.astype(sums.dtype)).astype(call.output.dtype.storage)


def _matmul(target: Target, call: Call, *operands: Value) -> Value:
    (a, b), acc = _factors(call, *operands), accumulator_type(call).storage
    if a.ndim != 3 or a.shape[:-2] != b.shape[:-2]:
        return jnp.matmul(a, b, preferred_element_type=acc)
    contracted, batch = ((2,), (1,)), ((0,), (0,))
    return lax.dot_general(a, b, (contracted, batch), preferred_element_type=acc)


def _avg_pool2d(target: Target, call: Call, x: Value, *zero_points: Value) -> Value:
    if call.dtype.is_int:
        return integer_average(target, call, x, *zero_points)
    sums = target.window_sums(call, x.astype(accumulator_type(call).storage))
    # fp16 cannot hold every count.
    counts = target.constant(window_counts(call).astype(np.float32))
    return (sums.astype(np.float32) / counts).astype(x.dtype)


def _lowest(call: Call) -> float:
    """The value that leaves a maximum unchanged."""
    if ignores_nan(call):
        return np.nan
    return -np.inf if call.dtype.has_infinity else call.dtype.min


def _max_pool2d(target: Target, call: Call, x: Value) -> Value:
    return pool(call, x, _lowest(call), maximum(call))


def _reduce(call: Call, x: Value, start: float, combine: Any) -> Value:
    axes = [call.attributes.axis]
    return lax.expand_dims(lax.reduce(x, np.array(start, x.dtype), combine, axes), axes)


def _reduce_max(target: Target, call: Call, x: Value) -> Value:
    return _reduce(call, x, _lowest(call), maximum(call))


def _reduce_min(target: Target, call: Call, x: Value) -> Value:
    highest = -_lowest(call) if call.dtype.is_float else call.dtype.max
    return _reduce(call, x, highest, minimum(call))


def _reduce_product(target: Target, call: Call, x: Value) -> Value:
    return _reduce(call, x, 1, lax.mul)


def _reduce_sum(target: Target, call: Call, x: Value) -> Value:
    return _reduce(call, x.astype(accumulator_type(call).storage), 0, lax.add).astype(x.dtype)


def _argmax(target: Target, call: Call, x: Value) -> Value:
    if ignores_nan(call):
        x = x == _reduce_max(target, call, x)
    return lax.argmax(x, call.attributes.axis, call.output.dtype.storage)


def _argmin(target: Target, call: Call, x: Value) -> Value:
    if ignores_nan(call):
        x = x != _reduce_min(target, call, x)
    return lax.argmin(x, call.attributes.axis, call.output.dtype.storage)


def _fft2d(target: Target, call: Call, *parts: Value) -> tuple[Value, ...]:
    """Swapping the real and imaginary parts gives the inverse, without IFFT's division."""
    order = -1 if call.attributes.inverse else 1
    spectrum = lax.fft(lax.complex(*parts[::order]), lax.FftType.FFT, call.inputs[0].shape[1:])
    return (spectrum.real, spectrum.imag)[::order]


def _rfft2d(target: Target, call: Call, x: Value) -> tuple[Value, ...]:
    spectrum = lax.fft(x, lax.FftType.RFFT, x.shape[1:])
    return spectrum.real, spectrum.imag


OPERATORS: dict[str, Lowering] = {
    "MATMUL": _matmul,
    "AVG_POOL2D": _avg_pool2d,
    "MAX_POOL2D": _max_pool2d,
    "ARGMAX": _argmax,
    "ARGMIN": _argmin,
    "REDUCE_ALL": _reduce_min,
    "REDUCE_ANY": _reduce_max,
    "REDUCE_MAX": _reduce_max,
    "REDUCE_MIN": _reduce_min,
    "REDUCE_PRODUCT": _reduce_product,
    "REDUCE_SUM": _reduce_sum,
    "FFT2D": _fft2d,
    "RFFT2D": _rfft2d,
}
OPERATORS |= dict.fromkeys(
    ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"), _convolution
)
