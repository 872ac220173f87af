"""FFT2D and RFFT2D."""

import math
from dataclasses import replace

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import data_arg
from tosavec.operators.maths.accuracy import input_magnitude
from tosavec.operators.record import Access, DotProduct, Reads, Rule, Traits, Zero, operator
from tosavec.operators.rules import level
from tosavec.operators.support import EXT_FFT, F32
from tosavec.schemas.formats.dtypes import Array, Shape

_NOISE = 2.0**-26
"""The least bound, as a share of the plane's sum: below it our own fp64 error would count."""


def _transform(call: Call, real: Array, imag: Array | None) -> tuple[Array, Array]:
    """The pseudocode's sums: by a fast transform, but term by term for non-finite values."""
    x = real.astype(np.complex128)
    x.imag = 0 if imag is None else imag
    finite = np.isfinite(x)
    fast = np.where(finite, x, 0)
    fast = np.fft.ifft2(fast, norm="forward") if call.attributes.inverse else np.fft.fft2(fast)
    for n in np.flatnonzero(~finite.all(axis=(1, 2))):
        _add_non_finite(call, x[n], fast[n], is_complex=imag is not None)
    return fast.real, fast.imag


def _add_non_finite(call: Call, plane: Array, sums: Array, is_complex: bool) -> None:
    height, width = plane.shape
    oy, ox = np.indices(plane.shape).reshape(2, -1)
    turn = -2 * np.pi if call.attributes.inverse else 2 * np.pi
    for iy, ix in np.argwhere(~np.isfinite(plane)):
        ay, ax, value = iy * oy % height, ix * ox % width, plane[iy, ix]
        angle = turn * (ay / height + ax / width)
        cos, sin = np.cos(angle), np.sin(angle)
        if is_complex:
            sums.real[oy, ox] += value.real * cos + value.imag * sin
            sums.imag[oy, ox] += -value.real * sin + value.imag * cos
        else:
            sums.real[oy, ox] += value.real * cos
            sums.imag[oy, ox] += np.where(_is_real(ay, ax, height, width), 0, -value.real * sin)
        # NaN stays NaN, and most sums soon are: without them a plane of infinities is quick.
        not_nan = ~(np.isnan(sums.real[oy, ox]) & np.isnan(sums.imag[oy, ox]))
        oy, ox = oy[not_nan], ox[not_nan]


def _is_real(y: Array, x: Array, height: int, width: int) -> Array:
    """Where both indices are a whole or a half turn, so that the sine is exactly zero."""
    return (2 * y % height == 0) & (2 * x % width == 0)


def _weighted(planes: Array) -> tuple[Array, Array]:
    """For each output, the sums of `planes` weighted by |cos| and by |sin| of its angles.

    As functions of the angle, both weights are Fourier series, with even terms only. So each sum
    is that series over samples of the plane's own transform, which is far less work.
    """
    _, height, width = planes.shape
    period = max(height, width, 4)
    angles = 2 * np.pi * np.arange(period) / period
    series = np.fft.fft(np.abs([np.cos(angles), np.sin(angles)])).real / period
    series[:, 1::2] = 0
    sums = _along_multiples(np.fft.fft2(planes).real, series).reshape(len(planes), 2, -1)
    total = planes.sum(axis=(1, 2), keepdims=True)
    sums = np.where(np.isfinite(total), np.maximum(sums, total * _NOISE), total)
    return sums[:, 0].reshape(planes.shape), sums[:, 1].reshape(planes.shape)


def _along_multiples(spectrum: Array, series: Array) -> Array:
    """[N, 2, H, W]: for each place o, the sum over t of series[:, t] * spectrum[:, t * o].

    An even t reads only every second row and column, which is this sum at half the size.
    """
    count, height, width = spectrum.shape
    if series.shape[1] <= 2:
        sums = series[:, :1, None] * spectrum[:, None, :1, :1]
        return sums + series[:, 1:, None] * spectrum[:, None]
    halved = _along_multiples(spectrum[:, ::2, ::2], series[:, ::2])
    sums = np.tile(halved, (height // halved.shape[2], width // halved.shape[3]))
    if series[:, 1::2].any():
        sums += _along_odd_multiples(spectrum, series).reshape(count, 2, height, width)
    return sums


def _along_odd_multiples(spectrum: Array, series: Array) -> Array:
    """Modulo a power of two, each odd number is plus or minus a power of 5. Both the series and
    the spectrum are even, so along the orbit o, 5o, 25o, ... the sum is a cyclic correlation."""
    (count, height, width), period = spectrum.shape, series.shape[1]
    powers = np.array([pow(5, exponent, period) for exponent in range(period // 4)])
    orbits = _orbits(height, width, powers)
    along = np.fft.rfft(spectrum.reshape(count, 1, -1)[:, :, orbits])
    weights = np.fft.rfft(2 * series[:, None, powers]).conj()
    sums = np.empty((count, 2, height * width))
    sums[:, :, orbits] = np.fft.irfft(along * weights, len(powers))
    return sums


def _orbits(height: int, width: int, powers: Array) -> Array:
    """[orbit, power]: the flat indices of a place times each power. Every place is in one."""

    def times(factor: Array, places: Array) -> Array:
        y, x = np.divmod(places, width)
        return factor * y % height * width + factor * x % width

    places = np.arange(height * width)
    least = places
    for doubling in range(len(powers).bit_length() - 1):
        least = np.minimum(least, least[times(powers[1 << doubling], places)])
    return times(powers, places[least == places, None])


def _fft_bound(call: Call, real: Array, imag: Array) -> tuple[Array, Array]:
    both = input_magnitude(call, np.concatenate([real, imag]))
    (real_cos, imag_cos), (real_sin, imag_sin) = (np.split(w, 2) for w in _weighted(both))
    return real_cos + imag_sin, real_sin + imag_cos


def _rfft_bound(call: Call, x: Array) -> tuple[Array, Array]:
    x = input_magnitude(call, x)
    cos, sin = _weighted(x)
    # A zero weight counts as the smallest normal value.
    return _half(cos, sin, x.sum(axis=(1, 2), keepdims=True) * F32.normal_min)


def _half(real: Array, imag: Array, where_real: Array | float) -> tuple[Array, Array]:
    _, height, width = real.shape
    y, x = np.ogrid[:height, :width]
    imag = np.where(_is_real(y, x, height, width), where_real, imag)
    return real[..., : width // 2 + 1], imag[..., : width // 2 + 1]


def _planes(call: Call, index: Shape) -> Reads:
    rows, columns = map(np.arange, call.inputs[0].shape[1:])
    return {position: [index[0], rows, columns] for position in range(len(call.inputs))}


def _plane_axes(call: Call, position: int) -> dict[int, int]:
    return dict(enumerate(call.inputs[position].shape[1:], 1))


_FFT = Traits(
    group="tensor",
    family="fft",
    inputs=(data_arg("input_real", dims="N,H,W"), data_arg("input_imag", dims="N,H,W")),
    outputs=(data_arg("output_real", dims="N,H,W"), data_arg("output_imag", dims="N,H,W")),
    shape=lambda call: [call.inputs[0].shape] * 2,
    access=Access(_planes, lanes=_plane_axes),
    zero=Zero.EITHER,
    rules=(
        level("MaxKernel", "each of H and W", lambda c: c.inputs[0].shape[1:], "max_kernel"),
        Rule(
            "KernelNotPowerOfTwo",
            "H and W are powers of two",
            lambda call: any(size & (size - 1) for size in call.inputs[0].shape[1:]),
        ),
    ),
    dot=DotProduct(lambda c: len(c.inputs) * math.prod(c.inputs[0].shape[1:]), has_sines=True),
    bound=_fft_bound,
)
_REAL_FFT = replace(
    _FFT,
    inputs=_FFT.inputs[:1],
    outputs=(data_arg("output_real", dims="N,H,*"), data_arg("output_imag", dims="N,H,*")),
    shape=lambda call: [(*call.inputs[0].shape[:2], call.inputs[0].shape[2] // 2 + 1)] * 2,
    bound=_rfft_bound,
)


@operator(_FFT, {F32: EXT_FFT})
def fft2d(call: Call, real: Array, imag: Array) -> tuple[Array, Array]:
    return _transform(call, real, imag)


@operator(_REAL_FFT, {F32: EXT_FFT})
def rfft2d(call: Call, x: Array) -> tuple[Array, Array]:
    return _half(*_transform(call, x, None), 0.0)
