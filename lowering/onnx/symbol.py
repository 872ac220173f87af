"""A value of an ONNX graph, with NumPy's operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from tosavec.schemas.formats.dtypes import Array

Operand: TypeAlias = "Symbol | Sequence[int] | int | None"
"""A value, an int64 constant, or an optional input that is left out."""


class Nodes(Protocol):
    """Where a value adds the nodes that compute with it."""

    def constant(self, data: Array) -> Symbol: ...

    def cast(self, x: Symbol, dtype: np.dtype[Any]) -> Symbol: ...

    def node(
        self, op: str, x: Symbol, *others: Operand, dtype: DTypeLike | None = None, **fields: Any
    ) -> Symbol: ...


def _binary(op: str, dtype: DTypeLike | None = None) -> Callable[[Symbol, Symbol | float], Symbol]:
    return lambda a, b: a.builder.node(op, a, a.like(b), dtype=dtype)


@dataclass(frozen=True, eq=False)
class Symbol:
    builder: Nodes
    name: str
    dtype: np.dtype[Any]

    __add__ = _binary("Add")
    __sub__ = _binary("Sub")
    __mul__ = _binary("Mul")
    __and__ = _binary("BitwiseAnd")
    __xor__ = _binary("BitwiseXor")
    __ge__ = _binary("GreaterOrEqual", np.bool_)

    def like(self, other: Symbol | float) -> Symbol:
        """A number becomes a constant of this value's type."""
        if isinstance(other, Symbol):
            return other
        return self.builder.constant(np.array(other, self.dtype))

    def astype(self, dtype: DTypeLike) -> Symbol:
        return self.builder.cast(self, np.dtype(dtype))

    def reshape(self, shape: Sequence[int] | Symbol) -> Symbol:
        """A 0 keeps that axis as it is, and a -1 takes what is left."""
        return self.builder.node("Reshape", self, shape)

    def transpose(self, *perm: int) -> Symbol:
        return self.builder.node("Transpose", self, perm=perm)

    def shift_bits(self, count: Symbol | int, direction: str) -> Symbol:
        """BitShift takes only unsigned types; a Cast between integers keeps the low bits."""
        raw = f"u{self.dtype.itemsize}"
        operands = self.astype(raw), self.like(count).astype(raw)
        return self.builder.node("BitShift", *operands, direction=direction).astype(self.dtype)

    def __neg__(self) -> Symbol:
        return self.builder.node("Neg", self)

    def __lshift__(self, count: Symbol | int) -> Symbol:
        return self.shift_bits(count, "LEFT")

    def __rlshift__(self, value: int) -> Symbol:
        return self.like(value) << self

    def __rshift__(self, count: Symbol | int) -> Symbol:
        """ONNX has no arithmetic shift, so a negative value is shifted as its complement."""
        x = self.astype(np.promote_types(self.dtype, np.int32))
        sign = (x >= 0).astype(x.dtype) - 1
        return ((x ^ sign).shift_bits(count, "RIGHT") ^ sign).astype(self.dtype)
