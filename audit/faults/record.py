"""The record of a planted fault, and the builders that register faults."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Concatenate, Generic, TypeVar

import numpy as np

from tosavec.operators import Call
from tosavec.operators.record import Reference
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.spec import DEFAULT_SPEC, TOSA_1_1, Spec
from tosavec.verify.variants.record import RowFilter, Rows, Variant, right, rows_of

Step = TypeVar("Step")
Change = Callable[[Call, Any], Any]
"""The commonest step: it takes the call and an operand, attribute or result, and gives another."""


class Kind(StrEnum):
    ACCUMULATOR = "narrow accumulator or intermediate"
    ROUNDING = "rounding and ties"
    GEOMETRY = "geometry, attributes and broadcasting"
    NAN = "NaN"
    SIGNEDNESS = "signedness, bool, saturation and shifts"
    SIZE = "vector tails and size thresholds"
    ZERO = "signed zero and subnormals"
    APPROXIMATION = "range of an approximation"
    PADDING = "padding value"
    STATE = "tie-breaks, stale state and rewrites"
    INFINITY = "infinities and seed values"
    THROUGH_FLOAT = "integers computed through floats"
    LEGAL = "legal variant"


@dataclass(frozen=True)
class Fault(Variant):
    """A variant that breaks the specification in each of its rows."""

    kind: Kind


REGISTRY: dict[str, Fault] = {}
"""The faults of the modules imported so far."""
REGISTRY_1_1: dict[str, Fault] = {}
"""Those in what TOSA 1.1 adds or changes."""


@dataclass(frozen=True)
class Builder(Generic[Step]):
    """Makes faults that differ in one step. As a decorator, it takes the code that they share.

    Each of its faults is an entry, `builder(name, kind, ops, types, when).does(summary, step)`,
    where `ops`, `types` and `when` choose the type rows as in `rows_of`.
    """

    shared: Callable[Concatenate[Step, ...], Any]
    """Takes the step, and then the call and its operands as a reference does."""
    spec: Spec = DEFAULT_SPEC
    """The version whose type rows its faults are planted in."""
    mx: bool = False
    """Whether those are the rows with the types of block scaling, in place of all the others."""

    def __call__(
        self,
        name: str,
        kind: Kind,
        ops: str,
        types: Collection[DType] = (),
        when: RowFilter | None = None,
    ) -> "_Entry[Step]":
        return _Entry(self, name, kind, rows_of(ops, types, when, self.spec, self.mx))

    def fault(
        self, kind: Kind, ops: str, types: Collection[DType] = (), when: RowFilter | None = None
    ) -> Callable[[Step], Step]:
        """Register a step that is too long for an entry, with its own name and docstring."""

        def register(step: Any) -> Any:
            self(step.__name__, kind, ops, types, when).does(inspect.getdoc(step) or "", step)
            return step

        return register


@dataclass(frozen=True)
class _Entry(Generic[Step]):
    builder: Builder[Step]
    name: str
    kind: Kind
    rows: Rows

    def does(
        self,
        summary: str,
        step: Step,
        only_if: Callable[[Call], object] | None = None,
        only_where: Callable[..., Array] | None = None,
    ) -> None:
        """A fault may lie on a special path, away from which the results are right.

        `only_if` takes the call. `only_where` takes its operands too, and gives a bool or a mask.
        """

        def function(call: Call, *operands: Array) -> Any:
            is_wrong = only_where(call, *operands) if only_where else True
            if (only_if and not only_if(call)) or not np.any(is_wrong):
                return right(call, *operands)
            wrong = self.builder.shared(step, call, *operands)
            return np.where(is_wrong, wrong, right(call, *operands)) if np.ndim(is_wrong) else wrong

        assert self.rows, f"{self.name} is planted nowhere"
        assert self.name not in ChainMap(REGISTRY, REGISTRY_1_1), (
            f"two faults are named {self.name}"
        )
        registry = REGISTRY_1_1 if self.builder.spec.has(TOSA_1_1) else REGISTRY
        registry[self.name] = Fault(self.name, summary, self.rows, function, self.kind)


@Builder
def instead(compute: Reference, call: Call, *operands: Array) -> Any:
    """The step takes the place of the whole reference."""
    return compute(call, *operands)


fault = instead.fault
"""Registers a function like the operators' references; its docstring says what it does."""
