"""The four convolutions and MATMUL."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.errors import in_range
from tosavec.operators.families.shorthand import data_arg, zero_point_arg
from tosavec.operators.maths import windows
from tosavec.operators.maths.accuracy import input_magnitude, magnitude
from tosavec.operators.maths.contraction import blocks, convolve, multiply
from tosavec.operators.record import Access, DotProduct, Reads, Rule, Traits, Zero, operator
from tosavec.operators.rules import at_least, lengths, zero_point
from tosavec.operators.support import (
    EXT_INT4,
    EXT_INT16,
    F16,
    F32,
    FLOAT_SUMS,
    FP8S,
    I4,
    I8,
    I16,
    I32,
    I48,
    INT,
    USUAL_ACCUMULATORS,
)
from tosavec.schemas.formats.dtypes import Array, DType, Shape


def is_depthwise(call: Call) -> bool:
    return call.operator.name == "DEPTHWISE_CONV2D"


def _kernel_shape(call: Call) -> Shape:
    shape = call["weight"].shape
    return shape[:2] if is_depthwise(call) else shape[1:-1]


def out_channels(call: Call) -> int:
    shape = call["weight"].shape
    return shape[2] * shape[3] if is_depthwise(call) else shape[0]


def _kernel_size(call: Call) -> int:
    return math.prod(call.kernel) * (1 if is_depthwise(call) else call["weight"].shape[-1])


def _products(call: Call) -> int:
    """Those taps of a transposed kernel that fall between the inputs are left out."""
    strides = call.attributes.stride if call.attributes.out_pad else ()
    skipped = math.prod(map(min, strides, call.kernel))
    return call.output.size * call.dot_length // skipped


def sum_products(call: Call, x: Array, weight: Array, extra_multiplies: bool = False) -> Array:
    """The accumulator of any of the four, for operands whose zero points are already gone."""
    axes = windows.windows(call)
    acc = call.attributes.acc_type
    assert acc
    if is_depthwise(call):
        groups = np.moveaxis(x, -1, 0)[..., None], np.moveaxis(weight, 2, 0)[..., None, :]
    else:
        groups = x[None], np.moveaxis(weight, 0, -1)[None]
    sums = convolve(*groups, axes, acc, extra_multiplies)
    return sums.reshape(*sums.shape[:-2], -1)


def _convolution(
    call: Call, x: Array, weight: Array, bias: Array, input_zp: Array, weight_zp: Array
) -> Array:
    if call.dtype.is_float:
        sums = sum_products(call, x, weight)
    else:
        if weight_zp.any():  # most have none, and they are too large to copy for nothing
            weight = weight - weight_zp
        sums = sum_products(call, x - input_zp, weight).astype(np.int64)
    return in_range(call.output.dtype, _add_bias(sums, bias))


def _add_bias(sums: Array, bias: Array) -> Array:
    """In place, and a line at a time: NumPy is slow along a few channels."""
    sums += np.tile(bias, (sums.shape[-2], sums.shape[-1] // bias.size))
    return sums


def _convolution_bound(call: Call, x: Array, weight: Array, bias: Array, *_: Array) -> Array:
    x, weight = input_magnitude(call, x), magnitude(call, weight, 1)
    if call.attributes.local_bound or not np.isfinite(x.flat[0]):
        sums = sum_products(call, x, weight, extra_multiplies=True)
    else:
        sums = _weights_in_use(call, weight * x.flat[0])
    return np.broadcast_to(_add_bias(sums, magnitude(call, bias, 2)), call.output.shape)


def _weights_in_use(call: Call, weight: Array) -> Array:
    """The convolution of an input of ones: the sum of the weights whose taps meet no padding."""
    kernel = call.kernel
    sums = weight.reshape(*kernel, -1) if is_depthwise(call) else np.moveaxis(weight.sum(-1), 0, -1)
    for window in reversed(windows.windows(call)):
        by_tap = np.moveaxis(sums, len(kernel) - 1, 0)
        weights = by_tap.reshape(window.kernel, -1)
        sums = np.empty((window.outputs, weights.shape[1]))
        for cut in blocks(window.outputs, window.kernel):
            # Not np.dot, which makes 0 of a lone 0 times NaN.
            is_used = window.taps(cut.start, cut.stop) < window.size
            np.matmul(is_used.astype(float), weights, out=sums[cut])
        sums = sums.reshape(-1, *by_tap.shape[1:])
    return sums


_TYPES = {
    (I8, I8, I32, I32): INT,
    (I8, I4, I32, I32): EXT_INT4,
    (I16, I8, I48, I48): EXT_INT16,
    **{(t, t, F16 if t in FP8S else t, acc_t): needs for (t, acc_t), needs in FLOAT_SUMS.items()},
}
_FORWARD = (
    windows.PAD_NOT_NEGATIVE,
    at_least("DilationSmallerOne", "dilation", 1),
    windows.DIVISIBLE,
)
_OUT_PAD = windows.window_rule(
    "OutPadTooNegative", "out_pad crops less than the kernel", windows.crops_past_kernel
)
_BIAS = Rule(
    "BiasShapeMismatch",
    "the bias has one value, or one for each output channel",
    lambda call: call["bias"].size not in (1, out_channels(call)),
)


def _reads(call: Call, index: Shape) -> Reads:
    channel, taps = index[-1], windows.taps_of(call, index)
    window, bias = windows.window_of(call, index), [channel % call["bias"].size]
    if is_depthwise(call):
        source, multiple = divmod(channel, call["weight"].shape[3])
        return {0: [index[0], *window, source], 1: [*taps, source, multiple], 2: bias}
    channels = np.arange(call["weight"].shape[-1])
    return {0: [index[0], *window, channels], 1: [channel, *taps, channels], 2: bias}


def _lanes(call: Call, position: int) -> dict[int, int]:
    if is_depthwise(call):
        return dict(enumerate(call.kernel, 1 - position))
    return dict(enumerate(call["weight"].shape[1:], 1))


def _register(
    name: str,
    dims: str,
    sizes: Rule,
    geometry: Sequence[Rule],
    infinite_sums: Collection[tuple[DType, DType]] = (),
) -> None:
    input_dims, weight_dims, output_dims = dims.split()
    traits = Traits(
        group="tensor",
        family="convolution",
        inputs=(
            data_arg("input", "in_t", input_dims),
            data_arg("weight", "weight_t", weight_dims),
            data_arg("bias", "out_t", "BC"),
            zero_point_arg("input_zp", "in_t"),
            zero_point_arg("weight_zp", "weight_t"),
        ),
        outputs=(data_arg("output", "out_t", output_dims),),
        variables=("in_t", "weight_t", "out_t", "acc_t"),
        shape=lambda call: windows.output_shape(call, out_channels(call)),
        access=Access(
            _reads, lanes=_lanes, kernel=_kernel_shape, interior=windows.unpadded_interior
        ),
        zero=Zero.EITHER,
        rules=(
            sizes,
            *windows.LEVEL_RULES,
            zero_point("InputZeroPointNotZero", "input_zp"),
            zero_point("WeightZeroPointNotZero", "weight_zp"),
            windows.STRIDE_POSITIVE,
            *geometry,
            _BIAS,
        ),
        dot=DotProduct(_kernel_size, has_bias=True, infinite_sums=infinite_sums),
        bound=_convolution_bound,
        products=_products,
    )
    operator(traits, _TYPES, name)(_convolution)


_2D, _3D = lengths(pad=4, stride=2, dilation=2), lengths(pad=6, stride=3, dilation=3)
_NHWC = "N,IH,IW,IC OC,KH,KW,IC N,OH,OW,OC"
_register("CONV2D", _NHWC, _2D, _FORWARD)
_register("CONV3D", "N,ID,IH,IW,IC OC,KD,KH,KW,IC N,OD,OH,OW,OC", _3D, _FORWARD, [(F32, F32)])
_register("DEPTHWISE_CONV2D", "N,IH,IW,C KH,KW,C,M N,OH,OW,*", _2D, _FORWARD, USUAL_ACCUMULATORS)
_register("TRANSPOSE_CONV2D", _NHWC, lengths(out_pad=4, stride=2), [_OUT_PAD])


def _row_and_column(call: Call, index: Shape) -> Reads:
    at: dict[str, Array] = dict(zip("NHW", index, strict=True), C=np.arange(call.dot_length))
    return {p: [at[name] for name in call.operator.inputs[p].axes] for p in (0, 1)}


def _axis(call: Call, position: int, name: str) -> int:
    return call.operator.inputs[position].axes.index(name)


_MATRIX_PRODUCT = Traits(
    family="matrix_product",
    group="tensor",
    inputs=(
        data_arg("A", "in_t", "N,H,C"),
        data_arg("B", "in_t", "N,C,W"),
        zero_point_arg("A_zp", "in_t"),
        zero_point_arg("B_zp", "in_t"),
    ),
    outputs=(data_arg("output", "out_t", "N,H,W"),),
    variables=("in_t", "out_t"),
    shape=lambda call: [(*call["A"].shape[:2], call["B"].shape[_axis(call, 1, "W")])],
    access=Access(_row_and_column, lanes=lambda call, p: {_axis(call, p, "C"): call.dot_length}),
    zero=Zero.EITHER,
    # As the arguments' text says; the pseudocode's ERROR_IF has the type test inverted.
    rules=(zero_point("AZeroPointNotZero", "A_zp"), zero_point("BZeroPointNotZero", "B_zp")),
    dot=DotProduct(lambda call: call["A"].shape[2]),
    products=lambda call: call.output.size * call.dot_length,
    bound=lambda call, a, b, *_: magnitude(call, a) @ magnitude(call, b),
)
_PRODUCT_TYPES = {(I8, I32): INT, (I16, I48): EXT_INT16, **FLOAT_SUMS}


@operator(_MATRIX_PRODUCT, _PRODUCT_TYPES)
def matmul(call: Call, a: Array, b: Array, a_zp: Array, b_zp: Array) -> Array:
    out_t, sums = call.output.dtype, np.empty((*a.shape[:2], b.shape[2]))
    multiply(np.subtract(a, a_zp, dtype=float), np.subtract(b, b_zp, dtype=float), sums, out_t)
    return sums if out_t.is_float else sums.astype(np.int64)
