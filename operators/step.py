"""One operator applied to concrete operands."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tosavec.operators.record import Call, Reference
from tosavec.schemas.dtypes import Array, Shape

PIECE = 1 << 15
"""Elements computed at a time by an elementwise operator: its fp64 arrays stay in the cache."""

Region = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Step:
    call: Call
    operands: tuple[Array, ...]
    """As stored."""
    patch: Reference | None = None
    """Computes the outputs in place of the operator's reference."""
    flushed: bool = False
    """Whether subnormal operands were replaced by zeros."""

    @cached_property
    def wide(self) -> tuple[Array, ...]:
        pairs = zip(self.call.inputs, self.operands, strict=True)
        return tuple(tensor.dtype.widen(operand) for tensor, operand in pairs)

    def apply(self, function: Reference, stored: bool = False) -> Any:
        """Call one of the operator's functions, which may meet any IEEE 754 exception."""
        with np.errstate(all="ignore"):
            return function(self.call, *(self.operands if stored else self.wide))

    def each_output(self, function: Reference, stored: bool = False) -> tuple[Array, ...]:
        results = self.apply(function, stored)
        return tuple(map(np.asarray, results if isinstance(results, tuple) else (results,)))

    @cached_property
    def exact(self) -> tuple[Array, ...]:
        """The results before rounding: wide, or as stored where the operator only moves data."""
        operator = self.call.operator
        if operator.domain and not self.flushed:
            self.apply(operator.domain)
        stored = operator.moves_data and (not self.patch or bool(self.call.graphs))
        return self.each_output(self.patch or operator.reference, stored)

    @cached_property
    def bounds(self) -> tuple[Array, ...]:
        """The operator's `bound` for each output."""
        assert self.call.operator.bound
        return self.each_output(self.call.operator.bound)

    @cached_property
    def outputs(self) -> tuple[Array, ...]:
        """The results in the outputs' types."""
        if not self.is_split:
            pairs = zip(self.call.outputs, self.exact, strict=True)
            return tuple(tensor.dtype.store(result) for tensor, result in pairs)
        whole = np.empty(self.call.output.shape, self.call.output.dtype.storage)
        for region, piece in self.pieces():
            whole[region] = self.call.output.dtype.store(piece.exact[0])
        return (whole,)

    @property
    def is_split(self) -> bool:
        return self.call.operator.elementwise and not self.patch and self.call.output.size > PIECE

    def pieces(self) -> Iterator[tuple[Region, Step]]:
        """Regions of the output, each with a step whose `exact` result fills it."""
        if not self.is_split:
            yield (), self
            return
        rank = self.call.output.rank
        for region in _regions(self.call.output.shape):
            operands = tuple(_part(operand, region, rank) for operand in self.operands)
            yield region, replace(self, operands=operands)


def _regions(shape: Shape) -> Iterator[Region]:
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= PIECE)
    step = PIECE // math.prod(shape[axis + 1 :])
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*(slice(i, i + 1) for i in outer), slice(start, start + step))


def _part(operand: Array, region: Region, rank: int) -> Array:
    """What broadcasts into `region`. An operand of lower rank lines up with the last axes."""
    cuts = zip(region[rank - operand.ndim :], operand.shape, strict=False)
    return operand[tuple(cut if size > 1 else slice(None) for cut, size in cuts)]
