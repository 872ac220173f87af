"""The sums of products behind the four convolutions and MATMUL: on BLAS, in bounded blocks.

Integers go through floats too. fp64 is exact because no legal sum leaves 48 bits, and fp32 is
used where a few hundred products together stay within 24.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from tosavec.operators.errors import check_products, in_range
from tosavec.operators.maths.windows import Window
from tosavec.schemas.formats.dtypes import Array, DType

BLOCK = 1 << 16
"""Elements gathered at a time: small enough for the cache."""
_ROWS = 256
"""With many filters, BLAS needs so many rows at a time to make up for packing the weights."""
_FEWEST_EXACT_TERMS = 256
"""Below that, adding up the parts costs more than fp32 saves."""


def multiply(
    rows: Array, weights: Array, sums: Array, acc: DType | None, present: Array | None = None
) -> None:
    """[G, P, K] times [G, K, M], into `sums`. Products where `present` [P, K] is false are skipped.

    `acc` is the accumulator, where its partial sums are still to be checked.
    """
    is_whole = present is None or present.all()
    if is_whole and not (acc and _may_overflow(rows, weights, acc, closely=True)):
        np.matmul(rows, weights, out=sums)
        return
    # Only the pseudocode's own order says what a skipped product or a partial sum does.
    for block in blocks(rows.shape[1], weights.size):
        products = rows[:, block, :, None] * weights[:, None]
        if present is not None:
            products = np.where(present[block, :, None], products, 0)
        partial = products.cumsum(axis=2)
        sums[:, block] = (in_range(acc, partial) if acc else partial)[:, :, -1]


def _multiply_in_parts(rows: Array, weights: Array, sums: Array, terms: int) -> None:
    """In fp32, whose sums of so many terms are exact. `sums` is of fp64."""
    sums[...] = rows[..., :terms] @ weights[:, :terms]
    for start in range(terms, weights.shape[1], terms):
        sums += rows[..., start : start + terms] @ weights[:, start : start + terms]


def _terms_exact_in_fp32(x: Array, weights: Array, acc: DType) -> int:
    """0 unless the operands are small integers, and no partial sum can overflow."""
    if acc.is_float or x.dtype.kind != "i" or weights.dtype.kind != "i":
        return 0
    product = max(int(_largest(x)) * int(_largest(weights)), 1)
    terms, length = (1 << 24) // product, math.prod(weights.shape[1:-1])
    return terms if terms >= _FEWEST_EXACT_TERMS and product * length <= acc.max else 0


def _largest(values: Array) -> Array:
    return max(values.max(), -values.min())


def _may_overflow(x: Array, weights: Array, acc: DType, closely: bool = False) -> bool:
    if acc.is_float or _largest(x) * np.abs(weights).sum(axis=1).max() <= acc.max:
        return False
    return not closely or bool((np.abs(x) @ np.abs(weights)).max() > acc.max)


def blocks(count: int, elements_each: int) -> Iterator[slice]:
    step = max(1, BLOCK // elements_each)
    return (slice(start, start + step) for start in range(0, count, step))


def convolve(
    x: Array, weights: Array, axes: Sequence[Window], acc: DType, extra_multiplies: bool = False
) -> Array:
    """[G, N, *input, C] with [G, *kernel, C, M] gives [N, *output, G, M].

    With `extra_multiplies`, padding is multiplied as zeros; that shows for non-finite weights.
    """
    groups, batch, channels, filters = x.shape[0], x.shape[1], x.shape[-1], weights.shape[-1]
    shape = (batch, *(axis.outputs for axis in axes), groups, filters)
    if axes[0].transposed and max(axis.stride for axis in axes) > 1 and np.isfinite(weights).all():
        return _by_phase(x, weights, axes, acc, np.zeros(shape))
    check_products(math.prod(shape) * math.prod(weights.shape[1:-1]))
    terms = _terms_exact_in_fp32(x, weights, acc)
    working = np.float32 if terms else np.float64
    # BLAS takes the weights in either order, so they are not transposed in memory.
    weights = weights.astype(working, copy=False).reshape(groups, -1, filters)
    values = _with_border(x, working).reshape(groups, -1, channels)
    mask = None
    if not (extra_multiplies or terms or np.isfinite(weights).all()):
        mask = _with_border(np.ones_like(x[:1]), working).reshape(-1, channels) != 0

    checked = acc if not terms and _may_overflow(x, weights, acc) else None
    sums = np.empty(shape)
    lines = sums.reshape(-1, *shape[-3:])
    per_output = min(groups * weights.shape[1], max(BLOCK // min(filters, _ROWS), 1))
    for place, index in _gathers(lines, axes, per_output):
        patches = values.take(index, axis=1, mode="wrap").reshape(groups, -1, weights.shape[1])
        block = place.reshape(-1, groups, filters, copy=False).swapaxes(0, 1)
        if terms:
            _multiply_in_parts(patches, weights, block, terms)
        else:
            present = None if mask is None else mask[index].reshape(patches.shape[1:])
            multiply(patches, weights, block, checked, present)
    return sums


def _gathers(
    lines: Array, axes: Sequence[Window], per_output: int
) -> Iterator[tuple[Array, Array]]:
    """Whole lines of the output or a part of one, each with the input positions that it reads."""
    *outer, last = axes
    for band in blocks(len(lines), math.prod(axis.kernel for axis in outer)):
        starts = _input_lines(np.arange(*band.indices(len(lines))), outer) * (last.size + 1)
        for columns in blocks(last.outputs, per_output):
            taps = np.tile(last.taps(columns.start, columns.stop), starts.shape[1])
            for rows in blocks(len(starts), per_output * last.outputs):
                index = starts[rows].repeat(last.kernel, axis=1)[:, None] + taps
                yield lines[band][rows, columns], index


def _by_phase(x: Array, weights: Array, axes: Sequence[Window], acc: DType, sums: Array) -> Array:
    """Most taps of a strided, transposed kernel fall between the inputs: leave them out."""
    groups, filters = len(x), weights.shape[-1]
    for rows, columns in itertools.product(*(axis.phases() for axis in axes)):
        # Phases that share a window run together, as more filters: [G, KY, KX, C, PY, PX, M].
        taps = weights[:, rows.taps[:, None, :, None], columns.taps[None, :, None, :]]
        taps = np.moveaxis(taps, -2, 3)
        part = convolve(x, taps.reshape(*taps.shape[:4], -1), (rows.window, columns.window), acc)
        part = part.reshape(*part.shape[:3], groups, *taps.shape[4:6], filters)
        places = rows.outputs[:, None, :, None], columns.outputs[None, :, None, :]
        sums[:, *places] = np.moveaxis(part, 3, -2)
    return sums


def _with_border(x: Array, working: type) -> Array:
    """One zero more at the end of each spatial axis, for every padding tap to read."""
    shape = *x.shape[:2], *(size + 1 for size in x.shape[2:-1]), x.shape[-1]
    bordered: Array = np.zeros(shape, working)
    bordered[:, :, *(slice(size) for size in x.shape[2:-1])] = x
    return bordered


def _input_lines(output_lines: Array, axes: Sequence[Window]) -> Array:
    """[output line, tap]: the input line that each tap of the outer axes reads."""
    if not axes:
        return output_lines[:, None]
    *outer, last = axes
    before, output = np.divmod(output_lines, last.outputs)
    own = last.reads(output[:, None], np.arange(last.kernel))
    lines = _input_lines(before, outer)[:, :, None] * (last.size + 1) + own[:, None]
    return lines.reshape(len(lines), -1)
