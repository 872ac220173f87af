"""The arithmetic of the number formats in table.py: widening, rounding and packing."""

from __future__ import annotations

import math
from enum import StrEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tosavec.schemas.formats.names import type_named
from tosavec.schemas.formats.table import BLOCK_SIZE, FORMATS, Format

Array: TypeAlias = NDArray[Any] | Any
"""A NumPy array; or a scalar, which is what NumPy makes of a result of rank 0."""
Shape: TypeAlias = tuple[int, ...]

_LABELS = tuple(row.label for row in FORMATS)
_FP64_EXPONENT = np.uint64(0x7FF << 52)

if TYPE_CHECKING:
    _Row = Format
else:  # a member has the fields of its row, but an enum of strings cannot inherit a dataclass
    _Row = type("_Row", (), {})


class DType(_Row, StrEnum):
    """An element type. Values are *stored* in `storage` and computed *wide*: int64 or fp64."""

    _ignore_ = "row"
    for row in FORMATS:
        vars()[row.label.upper()] = row

    # The type checker cannot follow that loop, so it is told of the members that code names.
    BOOL: ClassVar[DType]
    INT4: ClassVar[DType]
    INT8: ClassVar[DType]
    INT16: ClassVar[DType]
    INT32: ClassVar[DType]
    INT48: ClassVar[DType]
    INT64: ClassVar[DType]
    FP8E4M3: ClassVar[DType]
    FP8E5M2: ClassVar[DType]
    FP16: ClassVar[DType]
    BF16: ClassVar[DType]
    FP32: ClassVar[DType]
    SHAPE: ClassVar[DType]
    FP6E3M2: ClassVar[DType]
    FP6E2M3: ClassVar[DType]
    FP4E2M1: ClassVar[DType]
    MXINT8: ClassVar[DType]
    FP8UE8M0: ClassVar[DType]

    def __new__(cls, row: Any) -> DType:
        self = str.__new__(cls, row.label)
        vars(self).update(vars(row), _value_=row.label)
        return self

    @classmethod
    def parse(cls, name: str) -> DType:
        return cls(type_named(name, _LABELS))

    @cached_property
    def is_block_scaled(self) -> bool:
        return bool(self.element_label)

    @cached_property
    def element(self) -> DType:
        """The type of a block-scaled type's elements; any other type is its own."""
        return DType(self.element_label or self.label)

    @property
    def in_blocks(self) -> DType:
        """The block-scaled type that has such elements."""
        return DType(f"bs32_{self.label}")

    @cached_property
    def storage(self) -> np.dtype[Any]:
        if self.is_block_scaled:
            return np.dtype([("element", self.element.storage), ("scale", DType.FP8UE8M0.storage)])
        if self.is_opaque:  # it gives NumPy these names, but takes up to 0.4 s to import
            import ml_dtypes  # noqa: F401
        return np.dtype(self.numpy)

    @cached_property
    def raw(self) -> np.dtype[Any]:
        """The unsigned type that shows a stored value's bits."""
        return np.dtype(f"u{self.storage.itemsize}")

    @property
    def subnormal_min(self) -> float:
        return self.normal_min * 2.0**-self.fraction_bits

    @cached_property
    def largest(self) -> float:
        """The largest finite magnitude. In two's complement it is a negative value's."""
        return max(self.max, -self.min)

    @property
    def sign_bit(self) -> int:
        return 1 << self.bits - 1 if self.is_signed else 0

    @property
    def magnitude_mask(self) -> int:
        return (1 << self.bits) - 1 - self.sign_bit

    @property
    def has_spare_bits(self) -> bool:
        """Whether it is an integer type whose storage can hold what it cannot."""
        return self.is_int and self.bits < 8 * self.storage.itemsize

    def unbounded(self, wide: Array) -> Array:
        """Wide values whose sums cannot wrap: Python's integers, where int64 has no room."""
        return np.asarray(wide).astype(object) if self.is_int and self.bits == 64 else wide

    def widen(self, stored: Array) -> Array:
        """Stored values as fp64, int64 or bool, exactly."""
        if not self.is_float:
            return stored.astype(np.int64, copy=False) if self.is_int else stored
        if self.bits <= 16:
            return np.asarray(_every_value(self).take(stored.view(self.raw), mode="wrap"))
        with np.errstate(invalid="ignore"):  # signalling NaNs
            return stored.astype(np.float64)

    def store(self, values: ArrayLike) -> Array:
        """Values in this type: floats rounded to nearest even, integers cut to their low bits.

        A float overflows to infinity, or else to NaN, or with neither to the largest value.
        Each block of a block-scaled type gets the scale that CAST gives it.
        """
        array = np.asarray(values)
        if array.dtype == self.storage:
            return array
        with np.errstate(all="ignore"):
            if self.is_mx:
                return self._store_mx(array.astype(np.float64, copy=False))
            if self.is_float:
                array = array.astype(np.float64, copy=False)
                if self is not DType.FP32:  # the libraries' own casts may round twice
                    array = self.round(array).astype(np.float32)
            return array.astype(self.storage)

    def _store_mx(self, values: Array) -> Array:
        if self.is_block_scaled:
            scales = block_scales(self.element, values)
            return self.joined(np.where(np.isnan(scales), 0, values / scales), scales)
        if not self.has_nan:
            values = np.where(np.isnan(values), 0, values)
        values = self.round(values.clip(self.min, self.max))
        if self.is_fixed_point:
            values = values / self.normal_min
        return np.asarray(values).astype(np.float32).astype(self.storage)

    def joined(self, elements: ArrayLike, scales: ArrayLike) -> Array:
        """A block-scaled tensor as stored, from its elements and a scale for each of them."""
        stored = np.empty(np.shape(elements), self.storage)
        stored["element"] = self.element.store(elements)
        stored["scale"] = DType.FP8UE8M0.store(scales)
        return stored

    def held(self, values: ArrayLike) -> Array:
        """Wide values after a trip through this type: floats round to nearest, integers wrap."""
        return self.widen(self.store(values))

    def spacing(self, values: Array) -> Array:
        """The gap between neighbouring values of this type in each fp64 value's binade."""
        if self.is_fixed_point:
            return np.full(np.shape(values), self.normal_min)
        binade = (np.asarray(values).view(np.uint64) & _FP64_EXPONENT).view(np.float64)
        return np.asarray(binade.clip(self.normal_min, 2.0**1023) * 2.0**-self.fraction_bits)

    def round(self, values: Array, to_integer: np.ufunc = np.rint) -> Array:
        """fp64 values rounded once to this type's precision, as fp64. Overflow is infinite.

        `to_integer` is the direction: rint, floor, ceil or trunc.
        """
        step = self.spacing(values)
        with np.errstate(all="ignore"):
            rounded = to_integer(values / step) * step
        return np.where(np.abs(rounded) > self.largest, np.copysign(np.inf, rounded), rounded)

    def subnormal(self, stored: Array) -> Array:
        """Which stored values are subnormal."""
        magnitude = stored.view(self.raw) & self.magnitude_mask
        return np.asarray((magnitude != 0) & (magnitude < 1 << self.fraction_bits))

    def flush(self, stored: Array) -> Array:
        """Subnormal values replaced by a zero of their sign, where the type allows that."""
        if not self.may_flush:
            return stored
        raw = stored.view(self.raw)
        return np.where(self.subnormal(stored), raw & self.sign_bit, raw).view(self.storage)

    def packed_size(self, count: int) -> int:
        return (count * self.packed_bits + 7) // 8

    def pack(self, stored: Array) -> bytes:
        """The values as a constant holds them."""
        if self.packed_bits == 8 * self.storage.itemsize:
            return bytes(stored.tobytes())
        count, size, word = self._group
        values = stored.ravel().view(self.raw) & (1 << self.packed_bits) - 1
        values = np.concatenate([values, np.zeros(-values.size % count, self.raw)], dtype=word)
        words = values[::count].copy()
        for place in range(1, count):
            words |= values[place::count] << place * self.packed_bits
        octets = words.reshape(-1, 1).view(np.uint8)[:, :size]
        return bytes(octets.tobytes()[: self.packed_size(stored.size)])

    def unpack(self, buffer: bytes | memoryview, length: int) -> Array:
        """The inverse, for the first `length` values."""
        octets = np.frombuffer(buffer, np.uint8, self.packed_size(length))
        if self.packed_bits == 8 * self.storage.itemsize:
            return octets != 0 if self is DType.BOOL else octets.view(self.storage)
        count, size, word = self._group
        words = np.zeros((-(-length // count), 1), word)
        words.view(np.uint8)[:, :size] = np.resize(octets, (len(words), size))
        places = [words >> place * self.packed_bits for place in range(count)]
        values = np.hstack(places).ravel()[:length] & (1 << self.packed_bits) - 1
        return self.sign_extended(values.astype(self.raw, copy=False).view(self.storage))

    @property
    def _group(self) -> tuple[int, int, np.dtype[Any]]:
        """The fewest values that fill whole bytes, how many bytes, and a type that holds them."""
        bits = math.lcm(self.packed_bits, 8)
        return bits // self.packed_bits, bits // 8, np.min_scalar_type((1 << bits) - 1)

    def sign_extended(self, stored: Array) -> Array:
        """The values that the type's own bits give, whatever the storage's other bits hold."""
        spare = 8 * self.storage.itemsize - self.bits
        return stored << spare >> spare if self.has_spare_bits else stored

    def show(self, value: float) -> str:
        """The shortest text that tells `value` from its neighbours in this type."""
        if self is DType.BOOL:
            return str(bool(value)).lower()
        if not self.is_float:
            return str(int(value))
        with np.errstate(over="ignore"):
            single = np.float32(value)
        is_large_integer = 2**24 <= abs(value) < 1e16  # its short form would be another integer
        is_short = float(single) == value and not is_large_integer
        return str(single) if is_short else repr(float(value))


@cache
def _every_value(dtype: DType) -> Array:
    stored = np.arange(1 << dtype.bits, dtype=dtype.raw).view(dtype.storage)
    with np.errstate(invalid="ignore"):
        if dtype.is_block_scaled:
            values = dtype.element.widen(stored["element"]) * DType.FP8UE8M0.widen(stored["scale"])
        else:
            values = stored.astype(np.float64) * (dtype.normal_min if dtype.is_fixed_point else 1)
    return np.where(np.isnan(values), np.nan, values)  # fmax would not skip a signalling NaN


def block_scales(element: DType, values: Array) -> Array:
    """calc_block_scale for each value's block. A last block that is not whole counts as one."""
    rows = np.abs(np.atleast_1d(values))
    largest = np.maximum.reduceat(rows, np.arange(0, rows.shape[-1], BLOCK_SIZE), axis=-1)
    # The least value that would round past the elements' largest. In fp8e4m3 that tie rounds down.
    top = element.max + element.spacing(np.array(element.max)) / 2
    with np.errstate(all="ignore"):
        fraction, exponent = np.frexp(largest / top)
    if element is DType.FP8E4M3:
        exponent = exponent - (fraction == 0.5)
    scales = np.ldexp(1.0, np.where(largest == 0, -127, exponent).clip(-127, 127))
    return for_each_element(np.where(np.isfinite(largest), scales, np.nan), np.shape(values))


def for_each_element(scales: Array, shape: Shape) -> Array:
    """One scale for each block, repeated for the elements of a tensor of that shape."""
    length = shape[-1] if shape else 1
    return np.atleast_1d(scales).repeat(BLOCK_SIZE, axis=-1)[..., :length].reshape(shape)


def elements_and_scales(stored: Array) -> tuple[Array, Array]:
    """A block-scaled tensor as files hold it: its elements, and one scale for each block."""
    scales = np.atleast_1d(stored)["scale"][..., ::BLOCK_SIZE]
    return stored["element"].copy(order="C"), scales.copy(order="C")


def unsigned(dtype: DType, values: Array) -> Array:
    """Signless integers read as unsigned, as RESCALE may ask. Only uint64 holds those of int64."""
    if dtype.bits == 64:
        return np.asarray(values, np.int64).view(np.uint64)
    return np.asarray(values.astype(np.int64, copy=False) & ((1 << dtype.bits) - 1))
