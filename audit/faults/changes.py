"""Wrong things to do to one operand, attribute or result, in the form that the builders take."""

import numpy as np

from tosavec.audit.faults.mistakes import (
    in_bits,
    is_subnormal,
    nan_as,
    saturated,
    through_fp32,
    with_guard_bits,
)
from tosavec.audit.faults.record import Change
from tosavec.operators import Call
from tosavec.operators.support import BF16, F32, I32
from tosavec.schemas.formats.dtypes import Array, DType, Shape, unsigned
from tosavec.verify.variants.record import flushed, rounded


def through(dtype: DType) -> Change:
    """A trip through a type: floats round, and integers wrap."""
    return lambda call, values: rounded(dtype, values)


def saturate_to(dtype: DType) -> Change:
    return lambda call, values: saturated(dtype, values)


def wrap_at(bits: int) -> Change:
    return lambda call, values: in_bits(bits, values)


def modulo(count: int) -> Change:
    return lambda call, values: values % count


def nan_to(value: float) -> Change:
    return lambda call, values: nan_as(value, values)


def fixed_point(places: int) -> Change:
    return lambda call, values: np.rint(values * 2**places) / 2**places


def drop_low_bits(count: int) -> Change:
    """Of fp32 values."""
    return lambda call, x: np.trunc(x / (F32.spacing(x) * 2**count)) * (F32.spacing(x) * 2**count)


def repeat_after(count: int, axis: int) -> Change:
    """An index that wraps at `count`."""
    return lambda call, values: values.take(np.arange(values.shape[axis]) % count, axis)


def saturate(call: Call, values: Array) -> Array:
    return saturated(call.dtype, values)


def raise_minimum(call: Call, values: Array) -> Array:
    """A symmetric range, which lacks the lowest integer."""
    return np.maximum(values, -call.dtype.max)


def zero_extend(call: Call, values: Array) -> Array:
    return unsigned(call.dtype, values)


def via_fp32(call: Call, integers: Array) -> Array:
    return through_fp32(integers)


def int32_via_fp32(call: Call, integers: Array) -> Array:
    return saturated(I32, through_fp32(integers))


def cut_to_bf16(call: Call, values: Array) -> Array:
    """The 8 leading bits of integers or floats."""
    return with_guard_bits(0, BF16, values.astype(np.float64)).astype(values.dtype)


def flush(call: Call, values: Array) -> Array:
    return flushed(call.dtype, values)


def add_hidden_bit(call: Call, values: Array) -> Array:
    """Subnormal values decoded as if they had a leading one."""
    halved = (values + np.sign(values) * call.dtype.normal_min) / 2
    return np.where(is_subnormal(call, values), halved, values)


def lose_rounding_carry(call: Call, exact: Array) -> Array:
    """A normal result that rounds up to a power of two, halved."""
    result = rounded(call.output.dtype, exact)
    is_normal = np.abs(exact) >= call.output.dtype.normal_min
    return np.where(is_normal & (np.frexp(result)[1] > np.frexp(exact)[1]), result / 2, result)


def drop_zero_sign(call: Call, values: Array) -> Array:
    return np.where(values == 0, 0.0, values)


def order_zeros(call: Call, values: Array) -> Array:
    """-0 below +0, and both still nearer to zero than any other value."""
    return np.where(values == 0, np.copysign(1e-300, values), values)


def reverse(call: Call, sizes: Shape) -> Shape:
    return sizes[::-1]


def swap_ends(call: Call, pad: Shape) -> Shape:
    return tuple(pad[index ^ 1] for index in range(len(pad)))


def wrap_past_256(call: Call, sizes: Shape) -> Shape:
    return tuple((size - 1) % 256 + 1 for size in sizes)
