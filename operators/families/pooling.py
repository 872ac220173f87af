"""AVG_POOL2D and MAX_POOL2D."""

import math
from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.errors import in_range
from tosavec.operators.families.conversion import apply_scale_32
from tosavec.operators.families.shorthand import data_arg, zero_point_arg
from tosavec.operators.families.unary import maximum_of
from tosavec.operators.maths import windows
from tosavec.operators.maths.accuracy import magnitude
from tosavec.operators.maths.contraction import BLOCK
from tosavec.operators.record import (
    Access,
    DotProduct,
    Operands,
    Reads,
    Region,
    Traits,
    Trend,
    Zero,
    operator,
)
from tosavec.operators.rules import at_least, lengths, zero_point
from tosavec.operators.support import (
    EXT_INT16,
    FLOAT_SUMS,
    I8,
    I16,
    I32,
    INT,
    MAXIMA,
    USUAL_ACCUMULATORS,
)
from tosavec.schemas.formats.dtypes import Array, Shape


def pool(call: Call, combine: np.ufunc, x: Array, padding: float | None) -> Array:
    """Combine each window, one axis at a time. With no `padding` value, the edge repeats."""
    for axis, window in enumerate(windows.windows(call), 1):
        outputs, taps = np.arange(window.outputs), np.arange(window.kernel)[:, None]
        if padding is not None:
            x = np.concatenate([x, np.full_like(x.take([0], axis), padding)], axis)
        step = max(1, BLOCK * x.shape[axis] // (x.size * window.outputs))
        pooled = None
        for start in range(0, window.kernel, step):
            index = window.reads(outputs, taps[start : start + step])
            if padding is None:
                index = np.where(index < window.size, index, window.spans()[0])
            part = x.take(index, axis)
            part = combine.reduce(part, axis) if step > 1 else part.squeeze(axis)
            pooled = part if pooled is None else combine(pooled, part, out=pooled)
        assert pooled is not None
        x = pooled
    return x


def window_counts(call: Call) -> Array:
    """[OH, OW, 1]: how many input values, padding aside, each window holds."""
    (top, bottom), (left, right) = (w.spans() for w in windows.windows(call))
    return (bottom - top)[:, None, None] * (right - left)[:, None]


def _mean(call: Call, x: Array) -> Array:
    return pool(call, np.add, x, 0) / window_counts(call)


def _check_partial_sums(call: Call, x: Array) -> None:
    if np.abs(x).max() * math.prod(call.kernel) <= I32.max:
        return
    (top, bottom), (left, right) = (w.spans() for w in windows.windows(call))
    for n, oy, ox, c in np.argwhere(pool(call, np.add, np.abs(x), 0) > I32.max):
        in_range(I32, x[n, top[oy] : bottom[oy], left[ox] : right[ox], c].cumsum())


def _reads(call: Call, index: Shape) -> Reads:
    return {0: [index[0], *windows.window_of(call, index), index[-1]]}


def _some_windows(call: Call, operands: Operands, region: Region) -> tuple[Call, Operands]:
    batch, *spatial, channels = (*region, *[slice(None)] * (4 - len(region)))
    (rows, y), (columns, x) = map(windows.Window.piece, windows.windows(call), spatial)
    read = operands[0][batch, rows, columns, channels]
    padded = call.with_geometry(pad=(y.before, y.after, x.before, x.after))
    inputs = replace(call.inputs[0], shape=read.shape, data=None), *padded.inputs[1:]
    return replace(padded, inputs=inputs), (read, *operands[1:])


_POOL = Traits(
    group="tensor",
    family="pooling",
    inputs=(data_arg("input", dims="N,IH,IW,C"),),
    outputs=(data_arg("output", dims="N,OH,OW,C"),),
    shape=lambda call: windows.output_shape(call, call["input"].shape[3]),
    access=Access(
        _reads,
        lanes=lambda call, position: dict(enumerate(call.kernel, 1)),
        kernel=lambda call: call.geometry.kernel,
        interior=windows.unpadded_interior,
        piece=_some_windows,
    ),
    products=lambda call: call.output.size * sum(call.kernel),
    zero=Zero.EITHER,
    rules=(
        lengths(kernel=2, stride=2, pad=4),
        *windows.LEVEL_RULES,
        at_least("KernelSmallerOne", "kernel", 1),
        windows.STRIDE_POSITIVE,
        windows.PAD_NOT_NEGATIVE,
        windows.window_rule(
            "PadLargerEqualKernel", "padding is smaller than the kernel", windows.pads_past_kernel
        ),
        windows.DIVISIBLE,
    ),
)
_AVERAGE = replace(
    _POOL,
    inputs=(*_POOL.inputs, zero_point_arg("input_zp"), zero_point_arg("output_zp")),
    variables=("in_out_t", "acc_t"),
    rules=(
        zero_point("InputZeroPointNotZero", "input_zp"),
        zero_point("OutputZeroPointNotZero", "output_zp"),
        *_POOL.rules,
    ),
    dot=DotProduct(lambda call: math.prod(call.kernel), infinite_sums=USUAL_ACCUMULATORS),
    bound=lambda call, x, *_: _mean(call, magnitude(call, x)),
)


@operator(_AVERAGE, {(I8, I32): INT, (I16, I32): EXT_INT16, **FLOAT_SUMS})
def avg_pool2d(call: Call, x: Array, input_zp: Array, output_zp: Array) -> Array:
    if call.dtype.is_float:
        return _mean(call, x)
    x = x - input_zp
    _check_partial_sums(call, x)
    mean = apply_scale_32(pool(call, np.add, x, 0), *reciprocal_scale(window_counts(call)))
    return np.clip(mean + output_zp, call.dtype.min, call.dtype.max)


def reciprocal_scale(count: Array) -> tuple[Array, Array]:
    """The multiplier and the shift that divide by `count`."""
    k = np.frexp(count - 1)[1].astype(np.int64)
    return (((1 << 30) + 1) << k) // count, 30 + k


@operator(replace(_POOL, trend=Trend.EXTREME), MAXIMA)
def max_pool2d(call: Call, x: Array) -> Array:
    return pool(call, maximum_of(call), x, None)
