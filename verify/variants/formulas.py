"""Other formulas and precisions that stay within an operator's error bound."""

import math
from typing import Any

import numpy as np

from tosavec.operators import Call
from tosavec.operators.families.conversion import as_read, centred_input, value_range
from tosavec.operators.families.convolution import sum_products
from tosavec.operators.families.image import samplings
from tosavec.operators.support import BF16, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode, RoundingMode
from tosavec.verify.variants.groups import ACCUMULATING, ALL_FLOATS, CONVOLUTIONS, FFTS, FLOATS
from tosavec.verify.variants.record import gives, right, rounded, variant

_ARITHMETIC = "ADD SUB MUL POW EXP LOG RECIPROCAL RSQRT SIN COS ERF SIGMOID TANH"


@variant(f"{_ARITHMETIC} {ACCUMULATING} RESIZE", [F16, BF16])
def computed_in_fp32(call: Call, *operands: Array) -> Array:
    """fp16 and bf16 are computed in fp32 and rounded again at the end."""
    single = (F32.store(x) if x.dtype == np.float64 else x for x in operands)
    return rounded(F32, right(call, *single))


@variant(CONVOLUTIONS, ALL_FLOATS)
def padding_multiplied_as_zeros(call: Call, x: Array, weight: Array, *rest: Array) -> Array:
    """Padding is multiplied like any input, so a non-finite weight makes it NaN."""
    return sum_products(call, x, weight, extra_multiplies=True) + rest[0]


@variant(FFTS)
def fast_transform_in_fp32(call: Call, *planes: Array) -> Any:
    """A fast transform in fp32, unless local_bound or non-finite data asks for the direct sums."""
    if call.attributes.local_bound or not np.isfinite(planes).all():
        return right(call, *planes)
    if len(planes) == 1:
        spectrum = np.fft.rfft2(F32.store(planes[0]))
    else:
        x = (planes[0] + 1j * planes[1]).astype(np.complex64)
        spectrum = np.fft.ifft2(x, norm="forward") if call.attributes.inverse else np.fft.fft2(x)
    return spectrum.real, spectrum.imag


@variant("POW")
def pow_as_exp_of_log(call: Call, x: Array, y: Array) -> Array:
    """exp(y * log(x)), with each step rounded to the type."""
    return np.exp(rounded(call.dtype, y * rounded(call.dtype, np.log(x))))


@variant("EXP")
def exp_as_power_of_two(call: Call, x: Array) -> Array:
    """2 to the power of x * log2(e), with the constant and the product rounded to the type."""
    return np.exp2(rounded(call.dtype, x * rounded(call.dtype, np.array(math.log2(math.e)))))


@variant("RSQRT")
def rsqrt_as_reciprocal_of_root(call: Call, x: Array) -> Array:
    """The square root is rounded to the type before the division."""
    return 1 / rounded(call.dtype, np.sqrt(x))


@variant("RECIPROCAL")
def reciprocal_toward_zero(call: Call, x: Array) -> Array:
    """The quotient is truncated."""
    return call.dtype.round(1 / x, np.trunc)


@variant("SIN COS")
def angle_reduced_by_rounded_pi(call: Call, x: Array) -> Array:
    """The angle is reduced by a turn that has only the type's precision."""
    return right(call, np.fmod(x, rounded(call.dtype, np.array(2 * np.pi))))


@variant("CAST", FLOATS, gives(*ALL_FLOATS))
def narrowing_toward_zero(call: Call, x: Array) -> Array:
    """A cast between floating-point types truncates."""
    return call.output.dtype.round(x, np.trunc)


@variant("RESIZE", FLOATS)
def resize_with_8_bit_weights(call: Call, x: Array, *geometry: Array) -> Array:
    """Each of the four weights has 8 significant bits."""
    if call.attributes.mode is ResizeMode.NEAREST:
        return right(call, x, *geometry)
    sides = []
    for sampling in samplings(call):
        before, after, rest = sampling.neighbours()
        sides.append([(before, 1 - rest / sampling.n), (after, rest / sampling.n)])
    return sum(
        x[:, rows][:, :, columns] * rounded(BF16, np.outer(down, across))[..., None]
        for rows, down in sides[0]
        for columns, across in sides[1]
    )


@variant("RESIZE", FLOATS)
def resize_with_8_bit_fractions(call: Call, x: Array, *geometry: Array) -> Array:
    """Sample positions are rounded to 1/256, as texture units do."""
    if call.attributes.mode is ResizeMode.NEAREST:
        return right(call, x, *geometry)
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        part = np.rint(256 * rest / sampling.n).reshape(-1, *[1] * (3 - axis)) / 256
        x = x.take(before, axis) * (1 - part) + x.take(after, axis) * part
    return x


@variant("RESCALE")
def inexact_round_through_fp32(call: Call, *operands: Array) -> Array:
    """INEXACT_ROUND multiplies in fp32 and rounds ties to even."""
    if call.attributes.rounding_mode is not RoundingMode.INEXACT_ROUND:
        return right(call, *operands)
    x, multiplier, shift, input_zp, output_zp = operands
    value = rounded(F32, centred_input(call, x, input_zp))
    product = rounded(F32, value * rounded(F32, multiplier))
    return rescale_output(call, np.rint(np.ldexp(product, -shift)).astype(np.int64), output_zp)


def rescale_output(call: Call, scaled: Array, output_zp: Array) -> Array:
    """The last steps of RESCALE: add the output's zero point, and clip."""
    out_t, is_unsigned = call.output.dtype, call.attributes.output_unsigned
    result = scaled + as_read(out_t, is_unsigned, output_zp)
    return np.clip(result, *value_range(out_t, is_unsigned)).reshape(call.output.shape)
