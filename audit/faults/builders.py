"""The places where a fault of any operator can go wrong: operands, attributes and results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tosavec.audit.faults.record import Builder, Change
from tosavec.operators import Call, Unpredictable
from tosavec.operators.record import Reference
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import each_output, right


def right_or_zeros(call: Call, *operands: Array) -> Any:
    """The reference, for operands that a fault has changed and that may now break a REQUIRE."""
    try:
        return right(call, *operands)
    except Unpredictable:
        return np.zeros(call.output.shape, np.int64)


def on_operand(index: int, compute: Reference = right_or_zeros) -> Builder[Change]:
    """For faults that change one operand before `compute` sees it."""

    def shared(change: Change, call: Call, *operands: Array) -> Any:
        changed = list(operands)
        changed[index] = change(call, operands[index])
        return compute(call, *changed)

    return Builder(shared)


def on_attribute(name: str, compute: Reference = right) -> Builder[Change]:
    """For faults that change one attribute before `compute` sees it."""

    def shared(change: Change, call: Call, *operands: Array) -> Any:
        value = change(call, getattr(call.attributes, name))
        if isinstance(value, np.ndarray):
            value = tuple(value.tolist())
        return compute(call.with_attributes(**{name: value}), *operands)

    return Builder(shared)


def on_term(name: str, terms_of: Reference) -> Builder[Change]:
    """For faults that change one field of a record of terms, such as a Dot, before its `result`."""

    def shared(change: Change, call: Call, *operands: Array) -> Any:
        terms = terms_of(call, *operands)
        return terms.result(**{name: change(call, getattr(terms, name))})

    return Builder(shared)


on_input = on_operand(0)
on_second_input = on_operand(1)
on_nan_mode = on_attribute("nan_mode")


@Builder
def on_inputs(change: Change, call: Call, *operands: Array) -> Any:
    """Each of the first two operands is changed."""
    return right(call, *(change(call, x) for x in operands[:2]), *operands[2:])


@Builder
def on_result(change: Change, call: Call, *operands: Array) -> Any:
    return change(call, right(call, *operands))


@Builder
def amending(amend: Callable[..., Any], call: Call, *operands: Array) -> Any:
    """As `on_result`, but the step takes the operands too, after the result."""
    return amend(call, right(call, *operands), *operands)


@Builder
def on_each_result(change: Change, call: Call, *operands: Array) -> Any:
    return each_output(partial(change, call), right(call, *operands))


@Builder
def replacing(choose: Callable[..., tuple[Array, Array]], call: Call, *operands: Array) -> Array:
    """The step takes the call and its operands, and gives a mask and the wrong values under it."""
    is_wrong, wrong = choose(call, *operands)
    return np.where(is_wrong, wrong, right(call, *operands))
