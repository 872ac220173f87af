"""The sums of products behind the four convolutions and MATMUL: on BLAS, in bounded blocks.

Integers go through fp64 too, which is exact because no legal sum leaves 48 bits.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tosavec.operators.record import in_range
from tosavec.operators.windows import Window
from tosavec.schemas import limits
from tosavec.schemas.dtypes import Array, DType
from tosavec.schemas.errors import BadInput

BLOCK = 1 << 16
"""Elements gathered at a time: small enough for the cache."""


def multiply(rows: Array, weights: Array, acc: DType | None, present: Array | None = None) -> Array:
    """[G, P, K] times [G, K, M]. Products where `present` [P, K] is false are skipped.

    `acc` is the accumulator, where its partial sums are still to be checked.
    """
    if present is None and not (acc and _may_overflow(rows, weights, acc, closely=True)):
        return rows @ weights
    # Only the pseudocode's own order says what a skipped product or a partial sum does.
    sums = np.empty((*rows.shape[:2], weights.shape[2]))
    for block in _blocks(rows.shape[1], weights.size):
        products = rows[:, block, :, None] * weights[:, None]
        if present is not None:
            products = np.where(present[block, :, None], products, 0)
        partial = products.cumsum(axis=2)
        sums[:, block] = (in_range(acc, partial) if acc else partial)[:, :, -1]
    return sums


def _may_overflow(x: Array, weights: Array, acc: DType, closely: bool = False) -> bool:
    if acc.is_float or max(x.max(), -x.min()) * np.abs(weights).sum(axis=1).max() <= acc.max:
        return False
    return not closely or bool((np.abs(x) @ np.abs(weights)).max() > acc.max)


def _blocks(count: int, elements_each: int) -> Iterator[slice]:
    step = max(1, BLOCK // elements_each)
    return (slice(start, start + step) for start in range(0, count, step))


def check_work(outputs: int, kernel_size: int) -> None:
    if (products := outputs * kernel_size) > limits.MAX_PRODUCTS:
        raise BadInput(f"needs {products:,} multiplications; the limit is {limits.MAX_PRODUCTS:,}")


def convolve(
    x: Array, weights: Array, axes: Sequence[Window], acc: DType, extra_multiplies: bool = False
) -> Array:
    """[G, N, *input, C] with [G, *kernel, C, M] gives [G, N, *output, M].

    With `extra_multiplies`, padding is multiplied as zeros; that shows for non-finite weights.
    """
    groups, batch, channels, filters = x.shape[0], x.shape[1], x.shape[-1], weights.shape[-1]
    shape = (groups, batch, *(axis.outputs for axis in axes), filters)
    if axes[0].transposed and max(axis.stride for axis in axes) > 1 and np.isfinite(weights).all():
        return _by_phase(x, weights, axes, acc, np.zeros(shape))
    weights = np.ascontiguousarray(weights, np.float64).reshape(groups, -1, filters)
    check_work(math.prod(shape), weights.shape[1])
    values = _with_border(x).reshape(groups, -1, channels)
    mask = None
    if not extra_multiplies and not np.isfinite(weights).all():
        mask = _with_border(np.ones_like(x[:1])).reshape(-1, channels) != 0

    checked = acc if _may_overflow(x, weights, acc) else None
    *outer, last = axes
    lines = _line_starts(batch, outer) * (last.size + 1)
    sums = np.empty((groups, len(lines), last.outputs, filters))
    per_output = groups * weights.shape[1]
    for columns in _blocks(last.outputs, per_output // 4 + 1):
        taps = np.tile(last.taps(columns.start, columns.stop), lines.shape[1])
        for rows in _blocks(len(lines), per_output * len(taps)):
            index = lines[rows].repeat(last.kernel, axis=1)[:, None] + taps
            patches = values.take(index, axis=1, mode="clip").reshape(groups, -1, weights.shape[1])
            present = None if mask is None else mask[index].reshape(patches.shape[1:])
            block = multiply(patches, weights, checked, present)
            sums[:, rows, columns] = block.reshape(groups, -1, len(taps), filters)
    return sums.reshape(shape)


def _by_phase(x: Array, weights: Array, axes: Sequence[Window], acc: DType, sums: Array) -> Array:
    """Most taps of a strided, transposed kernel fall between the inputs: leave them out."""
    for phases in itertools.product(*(axis.phases() for axis in axes)):
        outputs, taps, windows = zip(*phases, strict=True)
        sums[:, :, *outputs] = convolve(x, weights[:, *taps], windows, acc)
    return sums


def _with_border(x: Array) -> Array:
    """One zero more at the end of each spatial axis, for every padding tap to read."""
    bordered = np.zeros((*x.shape[:2], *(size + 1 for size in x.shape[2:-1]), x.shape[-1]))
    bordered[:, :, *(slice(size) for size in x.shape[2:-1])] = x
    return bordered


def _line_starts(batch: int, axes: Sequence[Window]) -> Array:
    """[output line, tap]: the input line that each tap of the outer axes reads."""
    lines = np.arange(batch)[:, None]
    for axis in axes:
        lines = lines[:, None, :, None] * (axis.size + 1) + axis.taps()[None, :, None, :]
        lines = lines.reshape(lines.shape[0] * lines.shape[1], -1)
    return lines
