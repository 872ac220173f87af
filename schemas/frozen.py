"""Dataclasses that only mypy keeps frozen, for the few that a plan makes tens of thousands of.

With `frozen=True`, Python sets each field through a call, and planning takes a tenth longer.
A subclass of one needs the same decorator.
"""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen_value(cls: type[T]) -> type[T]:
    """Compared and hashed by its fields."""
    return dataclass(unsafe_hash=True)(cls)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen_object(cls: type[T]) -> type[T]:
    """Compared and hashed by its identity."""
    return dataclass(eq=False)(cls)
