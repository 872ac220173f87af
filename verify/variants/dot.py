"""The dot products of the convolutions and MATMUL, in a form that is easy to do differently."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise, sum_products
from tosavec.operators.maths.contraction import BLOCK
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array


@dataclass(frozen=True)
class Dot:
    """A convolution or a matrix product, less its zero points. No sum is checked."""

    call: Call
    x: Array
    weight: Array
    bias: Array
    input_zp: Array
    weight_zp: Array

    @classmethod
    def of(cls, call: Call, *operands: Array) -> "Dot":
        x, weight, *rest, input_zp, weight_zp = operands
        if call.operator.inputs[1].axes == ("N", "W", "C"):
            weight = weight.swapaxes(-1, -2)
        bias = rest[0] if rest else np.zeros(1, x.dtype)
        return cls(call, x - input_zp, weight - weight_zp, bias, input_zp, weight_zp)

    def sums(self) -> Array:
        if not self.call.kernel:
            sums = self.x.astype(np.float64) @ self.weight.astype(np.float64)
        else:
            sums = sum_products(self.call.with_attributes(acc_type=F32), self.x, self.weight)
        return sums if self.call.dtype.is_float else sums.astype(np.int64)

    def result(self, **changes: Any) -> Array:
        changed = replace(self, **changes)
        return changed.sums() + changed.bias

    def term_counts(self) -> Array:
        """How many products each output has, padding aside."""
        return self.result(x=np.ones_like(self.x), weight=np.ones_like(self.weight), bias=0)

    def over_filters(self, combine: np.ufunc) -> Array:
        """For each output channel of a convolution, all of its weights combined."""
        axes = (0, 1) if is_depthwise(self.call) else tuple(range(1, self.weight.ndim))
        return combine.reduce(self.weight, axes).ravel()

    def products(self) -> Iterator[Array]:
        """[output, term] in fp32, for a block of outputs at a time. Padding counts as zeros."""
        x, weight = F32.store(self.x), F32.store(self.weight)
        if not self.call.kernel:
            batch = self.call.output.shape[:-2]
            spread = (np.broadcast_to(one, batch + one.shape[-2:]) for one in (x, weight))
            x, weight = (one.reshape(-1, *one.shape[-2:]) for one in spread)
            rows = x.reshape(-1, 1, x.shape[2])
            for block in _blocks(len(rows), weight[0].size):
                columns = weight[block // x.shape[1]].swapaxes(1, 2)
                yield (rows[block] * columns).reshape(-1, x.shape[2])
            return
        for patch in patches(self.call, x, weight.size):
            if is_depthwise(self.call):
                terms = patch[..., None] * weight.reshape(-1, *weight.shape[2:])
                yield np.moveaxis(terms, 1, -1).reshape(-1, patch.shape[1])
            else:
                terms = patch.reshape(len(patch), 1, -1) * weight.reshape(len(weight), -1)
                yield terms.reshape(-1, weight[0].size)


def _blocks(count: int, work_each: int) -> list[Array]:
    return np.array_split(np.arange(count), min(count, 1 + count * work_each // (4 * BLOCK)))


def patches(call: Call, x: Array, work_each: int) -> Iterator[Array]:
    """[position, tap, channel]: what each window reads, for a block of positions at a time."""
    taps = [window.taps() for window in windows(call)]
    x = np.pad(x, [(0, 0), *[(0, 1)] * len(taps), (0, 0)])
    positions = call.output.shape[:-1]
    for block in _blocks(math.prod(positions), work_each):
        batch, *outputs = np.unravel_index(block, positions)
        index = batch[:, None]
        for axis_taps, output, size in zip(taps, outputs, x.shape[1:-1], strict=True):
            index = (index[:, :, None] * size + axis_taps[output, None]).reshape(len(block), -1)
        yield x.reshape(-1, x.shape[-1])[index]
