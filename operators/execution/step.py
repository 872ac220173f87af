"""One operator applied to concrete operands."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.pairs import in_parts, joined
from tosavec.operators.record import Reference, Region
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Tensor

PIECE = 1 << 15
"""Elements computed, rounded or graded at a time: their fp64 arrays stay in the cache."""


@frozen_object
class Step:
    call: Call
    operands: tuple[Array, ...]
    """As stored."""
    patch: Reference | None = None
    """Computes the outputs in place of the operator's reference."""
    flushed: bool = False
    """Whether subnormal operands were replaced by zeros."""
    whole: Step | None = None
    region: Region = ()
    """For a piece of an operator that is not elementwise: its part of the whole's results."""

    @cached_property
    def wide(self) -> tuple[Array, ...]:
        if self.whole:
            return self.whole.wide
        pairs = zip(self.call.inputs, self.operands, strict=True)
        return tuple(tensor.dtype.widen(operand) for tensor, operand in pairs)

    @property
    def call_with_data(self) -> Call:
        inputs = map(Tensor.holding, self.call.inputs, self.operands)
        return replace(self.call, inputs=tuple(inputs))

    @cached_property
    def joined(self) -> Step:
        """For a paired operator: the step that computes for it, on block-scaled tensors."""
        call = joined(self.call_with_data)
        return replace(self, call=call, operands=tuple(tensor.data for tensor in call.inputs))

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
        if self.whole and operator.access and operator.access.piece:
            call, operands = operator.access.piece(self.call, self.operands, self.region)
            return Step(call, operands, flushed=self.flushed).exact
        if self.whole:
            return tuple(result[self.region] for result in self.whole.exact)
        if operator.domain and not self.flushed:
            self.apply(operator.domain)
        if operator.has_blocks and self.call.has_blocks:
            return self._of_blocks()
        stored = operator.moves_data and (not self.patch or bool(self.call.graphs))
        return self.each_output(self.patch or operator.reference, stored)

    def _of_blocks(self) -> tuple[Array, ...]:
        """Wide values have lost their scales. So blocks move as stored, and patches see them."""
        operator = self.call.operator
        step = replace(self, call=self.call_with_data) if self.patch else self
        stored = operator.moves_data or operator.moves_data_if(self.call)
        return step.each_output(self.patch or operator.reference, stored)

    @cached_property
    def bounds(self) -> tuple[Array, ...]:
        """The operator's `bound` for each output."""
        if self.whole:
            return tuple(bound[self.region] for bound in self.whole.bounds)
        assert self.call.operator.bound
        return self.each_output(self.call.operator.bound)

    @cached_property
    def outputs(self) -> tuple[Array, ...]:
        """The results in the outputs' types."""
        tensors = self.call.outputs
        if self.call.operator.is_paired:
            results = map(Tensor.holding, self.joined.call.outputs, self.joined.outputs)
            return tuple(tensor.data for tensor in in_parts(results))
        if not self.is_split:
            return tuple(t.dtype.store(x) for t, x in zip(tensors, self.exact, strict=True))
        outputs = tuple(np.empty(tensor.shape, tensor.dtype.storage) for tensor in tensors)
        for region, piece in self.pieces():
            for output, tensor, result in zip(outputs, tensors, piece.exact, strict=True):
                output[region] = tensor.dtype.store(result)
        return outputs

    def forget_wide_values(self) -> None:
        """They take many times the memory of the outputs, and come again if they are asked for."""
        vars(self).pop("wide", None)
        vars(self).pop("exact", None)
        vars(self).pop("joined", None)

    @property
    def is_split(self) -> bool:
        operator = self.call.operator
        computes = operator.elementwise or not operator.moves_data
        return computes and not self.patch and any(t.size > PIECE for t in self.call.outputs)

    def pieces(self) -> Iterator[tuple[Region, Step]]:
        """Regions of the output, each with a step whose `exact` result fills it."""
        if not self.is_split:
            yield (), self
            return
        rank = self.call.output.rank
        for region in _regions(self.call.output.shape):
            if self.call.operator.elementwise:
                operands = tuple(_part(operand, region, rank) for operand in self.operands)
                yield region, replace(self, operands=operands)
            else:
                yield region, replace(self, whole=self, region=region)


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
