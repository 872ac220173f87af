"""The input values behind one output element, with those that may be its cause."""

from collections.abc import Iterator

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.execution.step import Step
from tosavec.operators.record import Role, Trend
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor
from tosavec.verify.explain.values import Values

Operands = tuple[dict[str, str], dict[str, str]]
"""By the arguments' names: values in decimal and, for single ones, in hex."""

_WHOLE = 9
"""A window of 3x3 is shown whole."""


def operands_of(step: Step, index: Shape, got: Array, expected: Array) -> Operands:
    call = step.call_with_data
    parts = dict(_parts(call, index))
    lists = [part.numbers() for part in parts.values() if part.stored.size > _WHOLE]
    blamed = list(_blamed(call, lists, got, expected)) if lists else []
    shown, in_hex = {}, {}
    for name, part in parts.items():
        if part.stored.size != 1:
            shown[name] = part.text(_WHOLE, [at for at in blamed if at < part.stored.size])
            continue
        (value,) = part.numbers()
        shown[name] = part.dtype.show(value)
        if part.dtype.is_block_scaled:
            shown[name] += f" ({as_product(part.dtype, part.stored)})"
        if text := hex_of(part.dtype, value):
            in_hex[name] = text
    return shown, in_hex


def as_product(dtype: DType, stored: Array) -> str:
    """One value of a block-scaled tensor, as its element and its scale."""
    factors = Tensor("", dtype, (1,), stored.reshape(1)).parts
    return " * ".join(t.dtype.show(t.dtype.widen(t.data)[0]) for t in factors)


def hex_of(dtype: DType, value: Array) -> str:
    """Empty where the value does not say what its bits are."""
    if value != value or dtype.is_block_scaled:
        return ""
    bits = int(dtype.store(value).view(dtype.raw)) & ((1 << dtype.bits) - 1)
    return f"0x{bits:0{-(-dtype.bits // 4)}x}"


def _parts(call: Call, index: Shape) -> Iterator[tuple[str, Values]]:
    """What the element reads of each input. A zero point or a shift of zero does nothing."""
    reads = call.reads(index)
    for position, (arg, tensor) in enumerate(call.arguments):
        along_axes = reads.get(position, [0] if arg.role is Role.ZERO_POINT else None)
        assert tensor.data is not None
        if along_axes is None or (arg.optional and not tensor.data.any()):
            continue
        indices = list(map(np.atleast_1d, along_axes))
        stored = np.asarray(tensor.data[np.ix_(*indices)])
        yield arg.name, Values(tensor.dtype, stored, arg.is_unsigned(call.attributes), indices)


def _blamed(call: Call, lists: list[Array], got: Array, expected: Array) -> Iterator[int]:
    """Places in the lists, which line up as a convolution's inputs and weights do."""
    for values in lists:
        yield from _first(np.isnan(values))
        yield from _first(values == np.inf)
        yield from _first(values == -np.inf)
    first, trend = lists[0], call.operator.trend
    if trend in (Trend.INDEX_OF_LARGEST, Trend.INDEX_OF_SMALLEST):
        yield from (int(at) for at in (got, expected) if 0 <= at < first.size)
    elif trend is Trend.EXTREME:
        yield from _first(first == got)
        yield from _first(first == expected)
    else:  # a sum or a product
        if trend is Trend.PRODUCT:
            yield from _first(first == 0)
        factors = [values for values in lists if values.size == first.size]
        with np.errstate(all="ignore"):
            terms = np.abs(np.prod(factors, axis=0, dtype=np.float64))
        yield int(np.argmax(np.where(np.isfinite(terms), terms, 0)))


def _first(mask: Array) -> Iterator[int]:
    if mask.any():
        yield int(np.argmax(mask))
