"""What the guards of fast paths ask about a call, and the pieces of their mistakes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tosavec.audit.faults.builders import right_or_zeros
from tosavec.audit.faults.mistakes import with_geometry
from tosavec.operators import Call
from tosavec.operators.record import Reference
from tosavec.operators.support import F16, TypeRow
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import accumulates_in, right

Indexed = Callable[[Array, int], Array]
"""Takes the indices of an axis and its length."""


def has_wide_sums(row: TypeRow) -> bool:
    """A long fp16 sum has a bound larger than the sum."""
    return not accumulates_in(F16)(row)


def batch(call: Call) -> int:
    return call.inputs[0].shape[0]


def channels(call: Call) -> int:
    return call.inputs[0].shape[-1] if call.inputs[0].rank else 1


def row_length(call: Call) -> int:
    return call.output.shape[-1] if call.output.rank else 1


def has_window(call: Call, kernel: int, stride: int) -> bool:
    return set(call.kernel) == {kernel} and set(call.attributes.stride) == {stride}


def tail(width: int) -> Indexed:
    """What follows the last whole vector."""
    return lambda index, length: index >= length - length % width


def last(index: Array, length: int) -> Array:
    return index == length - 1


def within(part: Indexed, axis: int, wrong: Reference) -> Reference:
    """`wrong` gives one part of an axis of the output, and the rest is right."""

    def compute(call: Call, *operands: Array) -> Array:
        result = right(call, *operands)
        is_wrong = part(np.indices(result.shape, sparse=True)[axis], result.shape[axis])
        return np.where(is_wrong, wrong(call, *operands), result)

    return compute


def with_operand(position: int, change: Callable[[Array], Array]) -> Reference:
    def compute(call: Call, *operands: Array) -> Any:
        changed = list(operands)
        changed[position] = change(operands[position])
        return right_or_zeros(call, *changed)

    return compute


def with_result(change: Callable[[Array], Array]) -> Reference:
    return lambda call, *operands: change(right(call, *operands))


def with_window(call: Call, *operands: Array, **attributes: Any) -> Any:
    """The result with another kernel or leading padding, in the output's own shape."""
    return right(with_geometry(call, **attributes), *operands)


def taken(source: Indexed, axis: int) -> Callable[[Array], Array]:
    """Each place along an axis gets the value of another."""
    return lambda x: x.take(source(np.arange(x.shape[axis]), x.shape[axis]), axis, mode="clip")


def cleared(part: Indexed, axis: int) -> Callable[[Array], Array]:
    return lambda x: np.where(part(np.indices(x.shape, sparse=True)[axis], x.shape[axis]), 0, x)
