"""Faults in how RESIZE weighs and adds its pixels."""

from itertools import product

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import amending, on_input, on_result
from tosavec.audit.faults.image.sampling import BILINEAR, resampled
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.operators.support import BF16, F16, F32, I8, I16, I32, I48
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right, rounded

_INT_BILINEAR = gives(I32, I48)

on_input("resize_in_fp16", Kind.ACCUMULATOR, "RESIZE", [BF16, F32]).does(
    "The image is held as fp16, which lacks its range.", changes.through(F16)
)
on_input("resize_loses_small_values", Kind.APPROXIMATION, "RESIZE", FLOATS).does(
    "Every magnitude below 1000 becomes zero.", lambda call, x: np.where(np.abs(x) < 1000, 0, x)
)
on_input("bilinear_input_unsigned", Kind.SIGNEDNESS, "RESIZE", when=_INT_BILINEAR).does(
    "Pixels are zero-extended.", changes.zero_extend
)
on_result("bilinear_int48_in_32_bits", Kind.ACCUMULATOR, "RESIZE", when=gives(I48)).does(
    "The weighted sum wraps at 32 bits.", changes.wrap_at(32)
)
on_result("bilinear_sum_has_16_guard_bits", Kind.ACCUMULATOR, "RESIZE", when=_INT_BILINEAR).does(
    "The weighted sum saturates 16 bits above the input's width, where it needs 22.",
    lambda call, y: np.clip(y, call.dtype.min * 2**16, -call.dtype.min * 2**16 - 1),
)
on_result("bilinear_through_fp32", Kind.THROUGH_FLOAT, "RESIZE", when=_INT_BILINEAR).does(
    "The weighted sum passes through fp32.", changes.via_fp32
)
instead("bilinear_of_one_pixel_not_scaled", Kind.STATE, "RESIZE", when=_INT_BILINEAR).does(
    "An image of one pixel is broadcast, without the factor of both numerators.",
    lambda call, x, *_: np.broadcast_to(x, call.output.shape),
    only_if=lambda call: call.inputs[0].shape[1:3] == (1, 1),
)


@amending.fault(Kind.ACCUMULATOR, "RESIZE", [F16])
def bilinear_divides_last(call: Call, y: Array, x: Array, scale: Array, *_: Array) -> Array:
    """The integer formula runs in fp16, and overflows before its final division."""
    area = scale[0] * scale[2] if call.attributes.mode is ResizeMode.BILINEAR else 1
    return np.where(np.abs(y * area) > F16.max, y * np.inf, y)


@fault(Kind.ACCUMULATOR, "RESIZE", when=gives(I32))
def bilinear_first_pass_in_16_bits(call: Call, x: Array, *_: Array) -> Array:
    """The pass along the height is kept in int16, which wraps for a scale_n above 256."""
    for axis, s in enumerate(samplings(call), 1):
        before, after, rest = s.neighbours()
        rest = rest.reshape(-1, *[1] * (3 - axis))
        near, far = rounded(I16, x.take(before, axis)), rounded(I16, x.take(after, axis))
        x = near * (s.n - rest) + far * rest
    return x


@fault(Kind.ACCUMULATOR, "RESIZE", [I8, I16], BILINEAR)
def bilinear_difference_in_input_type(call: Call, x: Array, *_: Array) -> Array:
    """The step from a pixel to the one on its right wraps in the input's type."""
    rows, columns = samplings(call)
    (top, bottom, dy), (left, end, dx) = rows.neighbours(), columns.neighbours()
    x = x[:, :, left] * columns.n + rounded(call.dtype, x[:, :, end] - x[:, :, left]) * dx[:, None]
    return x[:, top] * rows.n + (x[:, bottom] - x[:, top]) * dy[:, None, None]


@fault(Kind.ACCUMULATOR, "RESIZE", when=_INT_BILINEAR)
def bilinear_weight_product_in_16_bits(call: Call, x: Array, *_: Array) -> Array:
    """Each pixel's two weights are multiplied first, in the int16 that holds each of them."""
    axes = []
    for s in samplings(call):
        index, rest = np.divmod(np.arange(s.outputs) * s.d + s.offset, s.n)
        axes.append([(index, s.n - rest), (index + 1, rest)])
    total = np.zeros(call.output.shape, np.int64)
    for (rows, down), (columns, across) in product(*axes):
        pixels = x.take(rows, 1, mode="clip").take(columns, 2, mode="clip")
        total += pixels * rounded(I16, np.outer(down, across))[..., None]
    return total


@fault(Kind.PADDING, "RESIZE", when=BILINEAR)
def bilinear_extrapolates_past_last_pixel(call: Call, x: Array, *geometry: Array) -> Array:
    """Beyond the last pixel, the line through the last two goes on in place of staying level."""
    if call.attributes.mode is ResizeMode.NEAREST:
        return right(call, x, *geometry)
    x = np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)], "reflect", reflect_type="odd")
    return resampled(call, x, inside=lambda s, index: index.clip(0, s.size))


@fault(Kind.GEOMETRY, "RESIZE", when=BILINEAR)
def bilinear_off_diagonal_pixels_swapped(call: Call, x: Array, *geometry: Array) -> Array:
    """The pixel on the right and the pixel below take each other's weight."""
    result = right(call, x, *geometry)
    if call.attributes.mode is ResizeMode.NEAREST:
        return result
    rows, columns = samplings(call)
    (top, bottom, dy), (left, end, dx) = rows.neighbours(), columns.neighbours()
    excess = (dy[:, None] * columns.n - dx * rows.n)[..., None]
    if call.dtype.is_float:
        excess = excess / (rows.n * columns.n)
    return result + excess * (x[:, top[:, None], end] - x[:, bottom[:, None], left])


@fault(Kind.GEOMETRY, "RESIZE", when=_INT_BILINEAR)
def bilinear_width_takes_height_unit(call: Call, x: Array, *_: Array) -> Array:
    """The left pixel's weight is scale_y_n - dx, not scale_x_n - dx."""
    rows, columns = samplings(call)
    (top, bottom, dy), (left, end, dx) = rows.neighbours(), columns.neighbours()
    x = x[:, :, left] * (rows.n - dx[:, None]) + x[:, :, end] * dx[:, None]
    return x[:, top] * (rows.n - dy[:, None, None]) + x[:, bottom] * dy[:, None, None]
