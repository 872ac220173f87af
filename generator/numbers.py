"""Numbers as profiles write them: 3, "-inf", "nan", "max", "0x7f", "0x1.8p-3"."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE

Reader = Callable[[DType, object], float]
BITS = "bits:"
"""In a recipe, what starts a float that is given by its bits: there, "0x3f80" is a number."""
_TIMES = "*"


def number(dtype: DType, value: object) -> float:
    """What `value` means in `dtype`; not yet rounded, but within an integer type's range."""
    text = str(value).strip().lower()
    if _has_full_width(dtype, text):
        raise BadInput(f"{value!r} could be bits or a number; write it like 1.5 or 0x1.8p0")
    named = {"min": dtype.min, "max": dtype.max, "-max": -dtype.max, "true": 1, "false": 0}
    if dtype.is_float:
        named |= {"tiny": dtype.subnormal_min, "-tiny": -dtype.subnormal_min}
    try:
        exact = named[text] if text in named else _parsed(text, dtype)
    except (ValueError, OverflowError):
        raise BadInput(f"{value!r} is no {dtype} number") from None
    if dtype.is_float and (dtype.has_nan or not math.isnan(exact)):
        return float(exact)
    if not (dtype.min <= exact <= dtype.max and exact == int(exact)):
        raise BadInput(f"{value!r} is no {dtype} number")
    return int(exact)


def _parsed(text: str, dtype: DType) -> float:
    if dtype.is_int and text.lstrip("+-").isdigit():
        return int(text)  # a float has only 53 bits
    if "x" not in text:
        return float(text)
    return float.fromhex(text) if "." in text or "p" in text else int(text, 16)


def _has_full_width(dtype: DType, text: str) -> bool:
    """Whether it is a float's bits as a failure shows them: a hexadecimal digit for every four."""
    if not (dtype.is_float and text.startswith("0x")) or dtype.is_block_scaled:
        return False
    return bool(re.fullmatch(f"0x[0-9a-f]{{{-(-dtype.bits // 4)}}}", text))


def spelled_bits(dtype: DType, value: object) -> int | None:
    """The bits of a float that `value` fixes, where a plain number would lose a NaN's."""
    if not isinstance(value, str) or not dtype.is_float:
        return None
    text = value.strip().lower().removeprefix(BITS)
    if text == "-nan" and dtype.has_nan and not dtype.is_mx:
        return _nans(dtype)[1]
    return int(text, 16) if _has_full_width(dtype, text) else None


def stored_values(dtype: DType, values: Sequence[object], read: Reader = number) -> Array:
    """A flat list as a profile or a recipe writes it. `read` takes what does not spell bits."""
    if dtype.is_block_scaled and any(_TIMES in str(value) for value in values):
        return _stored_with_scales(dtype, values, read)
    bits = {i: b for i, value in enumerate(values) if (b := spelled_bits(dtype, value)) is not None}
    numbers = [0 if i in bits else read(dtype, value) for i, value in enumerate(values)]
    result = stored(dtype, np.array(numbers, np.float64 if dtype.is_float else np.int64))
    if bits:
        result.view(dtype.raw)[list(bits)] = list(bits.values())
    return result


def _stored_with_scales(dtype: DType, values: Sequence[object], read: Reader) -> Array:
    """Each value is an element times a scale, such as "1.5*0.25"."""
    pairs = [str(value).split(_TIMES) for value in values]
    if any(len(pair) != 2 for pair in pairs):
        raise BadInput(
            "write every value as two numbers, element*scale, as in 1.5*0x1p-127; or none"
        )
    elements = stored_values(dtype.element, [element for element, _ in pairs], read)
    given = np.array([read(DType.FP8UE8M0, scale) for _, scale in pairs])
    scales = DType.FP8UE8M0.held(given)
    if not np.array_equal(scales, given, equal_nan=True):
        raise BadInput("a scale is a power of two from 2^-127 to 2^127, or nan")
    if not np.array_equal(scales, for_each_element(scales[::BLOCK_SIZE], scales.shape), True):
        raise BadInput(f"the {BLOCK_SIZE} values of a block have one scale")
    return dtype.joined(elements, scales)


def texts_with_scales(dtype: DType, stored: Array) -> Array | None:
    """Each value as element*scale, where plain numbers would be given other scales."""
    if not dtype.is_block_scaled or dtype.store(dtype.widen(stored)).tobytes() == stored.tobytes():
        return None
    elements = dtype.element.widen(stored["element"]).flat
    scales = DType.FP8UE8M0.widen(stored["scale"]).flat
    texts = [f"{one}{_TIMES}{scale}" for one, scale in zip(elements, scales, strict=True)]
    return np.array(texts).reshape(stored.shape)


def _nans(dtype: DType) -> tuple[int, int, int]:
    """The bits of the quiet NaN, of its negative, and of the NaN with a full payload."""
    ones = dtype.magnitude_mask
    quiet = ones ^ ((1 << dtype.fraction_bits - 1) - 1) if dtype.has_infinity else ones
    return quiet, dtype.sign_bit | quiet, ones


def stored(dtype: DType, values: Array) -> Array:
    """Rounded to the type. Which NaN arithmetic gives depends on the platform, so we choose."""
    values = np.asarray(values)
    result = dtype.store(values)
    if not dtype.has_nan or dtype.is_mx or values.dtype == dtype.storage:
        return result
    places = np.flatnonzero(np.isnan(dtype.widen(result)))
    if places.size:
        kinds = np.array(_nans(dtype), dtype.raw)
        result.view(dtype.raw).flat[places] = kinds[places % len(kinds)]
    return result


def ordinal(dtype: DType, values: Array | float) -> Array:
    """Each value's place among all of the type's: neighbours differ by 1, and zero is 0."""
    if not dtype.is_float:
        return np.asarray(values, np.int64)
    if dtype.is_fixed_point:
        return dtype.store(values).astype(np.int64)
    bits = dtype.store(values).view(dtype.raw).astype(np.int64)
    return np.where(bits > dtype.magnitude_mask, dtype.sign_bit - bits, bits)


@cache
def finite_ordinals(dtype: DType) -> tuple[Array, Array]:
    """Those of the lowest and the highest finite value."""
    return ordinal(dtype, dtype.min), ordinal(dtype, dtype.max)


def from_ordinal(dtype: DType, places: Array) -> Array:
    """The inverse, wide. Places beyond the finite range stop at its ends."""
    places = np.clip(places, *finite_ordinals(dtype))
    if not dtype.is_float:
        return np.asarray(places)
    if dtype.is_fixed_point:
        return np.asarray(places * dtype.normal_min)
    bits = np.where(places < 0, dtype.sign_bit - places, places)
    return dtype.widen(bits.astype(dtype.raw).view(dtype.storage))


def exponents(dtype: DType) -> range:
    """Those of every power of two that the type holds."""
    if not dtype.is_float:
        return range(dtype.bits - 1)
    return range(math.frexp(dtype.subnormal_min)[1] - 1, math.frexp(dtype.max)[1])
