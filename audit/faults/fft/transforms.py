"""Faults in the angles, direction and layout of FFT2D and RFFT2D."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tosavec.audit.faults import changes, memory
from tosavec.audit.faults.builders import on_attribute, on_each_result, on_inputs, on_result
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, F16
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import FFTS
from tosavec.verify.variants.record import each_output, right, rounded

on_inverse = on_attribute("inverse")


@Builder
def with_angles(angles: Callable[[Call, Array], Array], call: Call, *planes: Array) -> Any:
    """The direct sums of finite planes. The step takes an axis's indices and gives their angles."""
    if not np.isfinite(planes).all():
        return right(call, *planes)
    values = planes[0] + 1j * planes[1] if len(planes) > 1 else planes[0]
    for outputs in call.output.shape[1:]:
        values = values.swapaxes(1, 2)
        index = np.arange(values.shape[2])
        twiddles = np.exp((1j if call.attributes.inverse else -1j) * angles(call, index))
        blocks = np.array_split(np.arange(outputs), 1 + outputs // 256)
        steps = (np.outer(index, block) % len(index) for block in blocks)
        values = np.concatenate([values @ twiddles[step] for step in steps], 2)
    return values.real, values.imag


on_inverse("fft_inverse_ignored", Kind.GEOMETRY, "FFT2D").does(
    "The transform is always the forward one.", lambda call, inverse: False
)
on_inverse("fft_of_one_column_ignores_inverse", Kind.GEOMETRY, "FFT2D").does(
    "A width of 1 goes to a one-dimensional kernel that only runs forward.",
    lambda call, inverse: inverse and call.output.shape[2] > 1,
)
on_inverse("fft_real_input_path_ignores_inverse", Kind.STATE, "FFT2D").does(
    "An imaginary plane of zeros selects the real transform, which only runs forwards.",
    lambda call, inverse: False,
    only_where=lambda call, real, imag: not imag.any(),
)
with_angles("fft_angle_index_cast_to_bf16", Kind.ACCUMULATOR, FFTS).does(
    "ay and ax are cast to bf16, which holds them exactly only up to 256.",
    lambda call, index: 2 * np.pi * rounded(BF16, index) / len(index),
)
with_angles("fft_pi_has_five_digits", Kind.APPROXIMATION, FFTS).does(
    "The angles are multiples of 3.1416.", lambda call, index: 2 * 3.1416 * index / len(index)
)
with_angles("fft_height_angle_divided_by_width", Kind.GEOMETRY, FFTS).does(
    "Both terms of the angle are divided by W, which is right only for a square plane.",
    lambda call, index: 2 * np.pi * index / call.inputs[0].shape[2],
    only_if=lambda call: call.inputs[0].shape[1] not in (1, call.inputs[0].shape[2]),
)
with_angles("fft_angle_rounded_to_13_places", Kind.ROUNDING, FFTS).does(
    "Each axis's angle is held in 16 bits, of which 13 are the fraction.",
    lambda call, index: np.rint(2**14 * np.pi * index / len(index)) / 2**13,
)

on_result("fft_imaginary_part_negated", Kind.SIGNEDNESS, FFTS).does(
    "The result is conjugated.", lambda call, parts: (parts[0], -parts[1])
)
on_each_result("fft_inverse_normalised", Kind.GEOMETRY, "FFT2D").does(
    "The inverse is divided by H times W, as libraries do.",
    lambda call, y: y / y[0].size if call.attributes.inverse else y,
)
on_each_result("fft_height_turns_backwards", Kind.GEOMETRY, FFTS).does(
    "The pass along the height has the wrong direction.",
    lambda call, y: y[:, -np.arange(y.shape[1])],
)
on_each_result("inverse_fft_mirrors_about_wrong_point", Kind.GEOMETRY, "FFT2D").does(
    "The inverse is the forward result read backwards, at N - 1 - k in place of N - k.",
    lambda call, y: np.roll(y, (-1, -1), (1, 2)) if call.attributes.inverse else y,
)
on_each_result("fft_height_fraction_divided_as_integers", Kind.ROUNDING, FFTS).does(
    "ay is not cast before it is divided by H, so every row is transformed like the first.",
    lambda call, y: y[:, :1].repeat(y.shape[1], 1),
)
on_each_result("inverse_fft_sign_misses_width", Kind.SIGNEDNESS, "FFT2D").does(
    "The inverse's sign multiplies only the angle's first term, that of the height.",
    lambda call, y: y[..., -np.arange(y.shape[2])] if call.attributes.inverse else y,
)

instead("fft_real_sum_subtracts_sine_term", Kind.SIGNEDNESS, "FFT2D").does(
    "The real sum takes the imaginary input times the sine with a minus, as a product would.",
    lambda call, real, imag: (right(call, real, -imag)[0], right(call, real, imag)[1]),
)
instead("inverse_fft_sign_misses_imaginary_sum", Kind.SIGNEDNESS, "FFT2D").does(
    "Only the real sum takes the inverse's sign, and the imaginary one always runs forward.",
    lambda call, *xs: (right(call, *xs)[0], right(call.with_attributes(inverse=False), *xs)[1]),
)

on_inputs("fft_input_in_fp16", Kind.ACCUMULATOR, FFTS).does(
    "The input is narrowed to fp16.",
    lambda call, plane: rounded(F16, np.clip(plane, F16.min, F16.max)),
)
on_inputs("fft_nan_taken_as_zero", Kind.NAN, FFTS).does(
    "A NaN input is read as zero.", changes.nan_to(0)
)
on_inputs("fft_length_limited_to_1024", Kind.SIZE, FFTS).does(
    "Input rows and columns past 1024 are left out.",
    lambda call, plane: zero_from(1024, zero_from(1024, plane, 1), 2),
)
on_inputs("fft_row_index_in_8_bits", Kind.SIZE, FFTS).does(
    "The table that reorders the rows holds bytes, so rows from 256 repeat earlier ones.",
    changes.repeat_after(256, axis=1),
)
on_inputs("fft_batch_index_wraps_at_64", Kind.SIZE, FFTS).does(
    "Batches past the 64th read the planes of the first 64.", changes.repeat_after(64, axis=0)
)
on_inputs("fft_height_and_width_swapped", Kind.GEOMETRY, FFTS).does(
    "Each plane's memory is read as W rows of H values.",
    memory.read_as(0, 2, 1),
    only_where=lambda call, real, *imag: real.shape[1] != real.shape[2],
)

on_result("fft_imaginary_sum_cleared_once_for_each_row", Kind.STATE, FFTS).does(
    "The imaginary sum starts at zero only for a row's first output.",
    lambda call, parts: (parts[0], parts[1].cumsum(2)),
)
on_each_result("rfft_nyquist_column_missing", Kind.GEOMETRY, "RFFT2D").does(
    "Only W / 2 columns are written.", lambda call, y: zero_from(max(y.shape[2] - 1, 1), y, 2)
)
on_each_result("square_fft_left_transposed", Kind.GEOMETRY, "FFT2D").does(
    "A square plane is transposed in place between the two passes, and never turned back.",
    lambda call, y: y.swapaxes(1, 2) if y.shape[1] == y.shape[2] else y,
)
on_each_result("fft_odd_last_batch_unwritten", Kind.SIZE, FFTS).does(
    "Batches are transformed in pairs, and an odd one after them is forgotten.",
    lambda call, y: zero_from(whole_vectors(len(y), 2), y, 0),
)
on_each_result("fft_split_height_left_interleaved", Kind.SIZE, FFTS).does(
    "A height above 64 takes one more stage, whose even and odd rows are never merged.",
    lambda call, y: np.concatenate([y[:, ::2], y[:, 1::2]], 1) if y.shape[1] > 64 else y,
)


@fault(Kind.APPROXIMATION, FFTS)
def fft_twiddles_drift(call: Call, *planes: Array) -> Any:
    """Twiddle factors from a recurrence gain 2^-14 radians with each column."""
    real, imag = right(call, *planes)
    angle = np.arange(real.shape[2]) * 2.0**-14
    return real * np.cos(angle) - imag * np.sin(angle), real * np.sin(angle) + imag * np.cos(angle)


@fault(Kind.APPROXIMATION, FFTS)
def fft_last_twiddles_in_fp16(call: Call, *planes: Array) -> Any:
    """The twiddle factors of the last stage along the width come from an fp16 table."""
    real, imag = right(call, *planes)
    columns = np.arange(planes[0].shape[2])
    odd_real, odd_imag = right(call, *(plane * (columns % 2) for plane in planes))
    turn = 2j * np.pi if call.attributes.inverse else -2j * np.pi
    exact = np.exp(turn * columns[: real.shape[2]] / columns.size)
    held = rounded(F16, exact.real) + 1j * rounded(F16, exact.imag)
    error = np.nan_to_num((odd_real + 1j * odd_imag) * (held / exact - 1))
    return real + error.real, imag + error.imag


@fault(Kind.GEOMETRY, "RFFT2D")
def rfft_zero_sine_judged_by_width_alone(call: Call, x: Array) -> Any:
    """An imaginary term is skipped if its angle along the width is 0 or pi, whatever the row."""
    real, imag = right(call, x)
    half = max(x.shape[2] // 2, 1)
    periods = half // np.gcd(np.arange(imag.shape[2]), half)
    for period in np.unique(periods):
        _, kept = right(call, np.where(np.arange(x.shape[2]) % period, x, 0))
        imag = np.where(periods == period, kept, imag)
    return real, imag


@fault(Kind.SIZE, FFTS)
def fft_twiddle_index_in_8_bits(call: Call, *planes: Array) -> Any:
    """The product ix * ox is kept in a byte before it is reduced by the width."""
    batch, height, width = planes[0].shape
    if width <= 256:
        return right(call, *planes)
    values = planes[0] + 1j * planes[1] if len(planes) > 1 else planes[0]
    sign, index = 1 if call.attributes.inverse else -1, np.arange(256)
    twiddles = np.exp(sign * 2j * np.pi * (np.outer(index, index) % 256) / width)
    rows = values.reshape(batch, height, -1, 256).sum(2) @ twiddles
    spectrum = np.fft.fft(rows, axis=1)[:, -sign * np.arange(height)]
    spectrum = spectrum[..., np.arange(call.output.shape[2]) % 256]
    return spectrum.real, spectrum.imag


@fault(Kind.GEOMETRY, "RFFT2D")
def rfft_edge_columns_taken_as_real(call: Call, x: Array) -> Any:
    """The whole first and last columns lose their imaginary part, not just four values."""
    real, imag = right(call, x)
    imag[..., [0, -1]] = 0
    return real, imag


@fault(Kind.GEOMETRY, "RFFT2D")
def rfft_nyquist_left_packed_in_first_value(call: Call, x: Array) -> Any:
    """The real value at (0, W / 2) is also left where a packed format has it, in imag (0, 0)."""
    real, imag = right(call, x)
    if x.shape[2] > 1:
        imag[:, 0, 0] = real[:, 0, -1]
    return real, imag


@fault(Kind.GEOMETRY, "RFFT2D")
def rfft_lower_rows_filled_by_symmetry(call: Call, x: Array) -> Any:
    """Rows past H / 2 are the conjugates of those above, which holds only in the edge columns."""
    real, imag = right(call, x)
    rows = np.arange(x.shape[1])
    mirrored = np.minimum(rows, len(rows) - rows)
    return real[:, mirrored], imag[:, mirrored] * np.where(mirrored < rows, -1, 1)[:, None]


@fault(Kind.SIZE, FFTS)
def fft_radix_4_omits_leftover_stage(call: Call, *planes: Array) -> Any:
    """A height of 8, 32, 128 and so on lacks the radix-2 stage that joins its even and odd rows."""
    height = planes[0].shape[1]
    if height < 8 or height.bit_length() % 2:
        return right(call, *planes)
    is_even = np.arange(height)[:, None] % 2 == 0
    even = right(call, *(np.where(is_even, plane, 0) for plane in planes))
    odd = right(call, *(np.where(is_even, np.roll(plane, -1, 1), 0) for plane in planes))
    halves = np.concatenate([even, odd])[:, :, : height // 2]
    return tuple(np.concatenate([halves[:2], halves[2:]], 2))


@fault(Kind.NAN, "RFFT2D")
def rfft_paired_batches_share_nan(call: Call, x: Array) -> Any:
    """Two batches are packed into one complex transform, so a NaN in either spoils both."""
    partner = np.minimum(np.arange(len(x)) ^ 1, len(x) - 1)
    has_nan = np.isnan(x).sum((1, 2), keepdims=True) > 0
    is_spoilt = has_nan[partner] & ~has_nan
    return each_output(lambda out: np.where(is_spoilt, np.nan, out), right(call, x))
