"""Recipes for whole tensors that enter a fast path, or that a careless test would let into one."""

import math

import numpy as np

from tosavec.generator.data.blocks import BIAS, NAN_SCALE, grid_of, with_scale_bytes
from tosavec.generator.data.filling import Filling, recipe
from tosavec.generator.data.values import uniform
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.schemas.spec import TOSA_1_1

_WORD = 1 << 32
_KINDS_OF_BLOCKS = "aaaaaaaa00000amtan"
"""In turn: any values, zeros, one magnitude, tiny values, or negative ones."""
_POWERS_OF_BLOCKS = (0, 0, 3, 0, 0, -2, 2, 0, 0, 0, 0, 0, 0, 4, 1, 6, -1, 2, 5)


def _has_matrices(operator: Operator, dtype: DType) -> bool:
    return bool(operator.inputs and operator.inputs[0].batched)


@recipe(_has_matrices)
def same_first_rows(f: Filling) -> list[Array]:
    """Random, but the matrices of a batch all start with the same row, as if they were one."""
    values = [np.array(x) for x in f.make("random")]
    for x in values:
        x[..., 0, :] = x.reshape(-1, x.shape[-1])[0]
    return values


@recipe(_has_matrices)
def unit_diagonal(f: Filling) -> list[Array]:
    """Random, but each matrix has the diagonal and the first row of an identity matrix."""
    values = []
    for x in f.make("random"):
        row, column = np.indices(x.shape[-2:])
        values.append(np.where((row == column) | (row == 0), row == column, x))
    return values


def _is_of_the_draft(operator: Operator, dtype: DType) -> bool:
    """One more recipe in TOSA 1.0 would change the tests that a seed gives `fuzz`."""
    return operator.kind is OperatorKind.PLAIN and operator.version >= TOSA_1_1


@recipe(_is_of_the_draft, knows_blocks=True)
def like_ends(f: Filling) -> list[Array]:
    """Random, but each axis starts with the same slice twice and ends with it, as a splat does."""
    moves_blocks = f.operands[0].dtype.is_mx and f.call.operator.moves_data
    values = [np.array(x) for x in f.make("encodings" if moves_blocks else "random")]
    for tensor, x in zip(f.operands, values, strict=True):
        whole_axes = x.ndim - tensor.dtype.is_block_scaled  # a block keeps its one scale
        for slices in (np.moveaxis(x, axis, 0) for axis in range(whole_axes)):
            if len(slices) > 3:
                slices[1] = slices[-1] = slices[0]
    return values


def _converts_blocks(operator: Operator, dtype: DType) -> bool:
    reads = operator.moves_data and dtype.is_block_scaled
    return operator.has_blocks and dtype.is_float and (reads or operator.elementwise)


@recipe(_converts_blocks, knows_blocks=True)
def plain_blocks(f: Filling) -> list[Array]:
    """Stretches of zero blocks or of the scale 1; blocks of one magnitude, one sign, or tiny."""
    return [_plain_blocks(f, t) if t.dtype.is_float else uniform(f, t) for t in f.operands]


def _plain_blocks(f: Filling, tensor: Tensor) -> Array:
    dtype, count = tensor.dtype, math.prod(grid_of(tensor))
    shape = count, BLOCK_SIZE
    any_value = f.draw.picks(shape, (1.0, 1.5, 0.5, -1.0, -1.5, -0.5))
    one_sign = np.where(np.arange(BLOCK_SIZE) == 9, -1.5, -0.125)
    tiny = f.draw.signs(shape) * dtype.element.subnormal_min
    kinds = np.resize(list(_KINDS_OF_BLOCKS), (count, 1))
    kinds[-1] = "n"
    blocks = {"0": 0, "m": 1.5 * f.draw.signs(shape), "n": one_sign, "t": tiny}
    elements = np.select([kinds == kind for kind in blocks], list(blocks.values()), any_value)
    powers = np.resize(_POWERS_OF_BLOCKS, count)
    if not dtype.is_block_scaled:
        return np.ldexp(elements, powers[:, None]).ravel()[: tensor.size].reshape(tensor.shape)
    scale_bytes = powers + BIAS
    scale_bytes[-2:-1] = NAN_SCALE
    elements = elements.reshape(tensor.shape)
    return with_scale_bytes(tensor, elements, scale_bytes.reshape(grid_of(tensor)))


def _has_two_words(operator: Operator, dtype: DType) -> bool:
    return dtype is DType.INT64


@recipe(_has_two_words)
def signed_words(f: Filling) -> list[Array]:
    """int64 values that all fit int32, though their sums and products do not."""
    return _between(f, -_WORD // 2, _WORD // 2 - 1)


@recipe(_has_two_words)
def unsigned_words(f: Filling) -> list[Array]:
    """int64 values whose high words are all zero, though half of them do not fit int32."""
    return _between(f, 0, _WORD - 1)


@recipe(_has_two_words)
def high_words(f: Filling) -> list[Array]:
    """int64 values whose low words are all zero."""
    return [x * _WORD if x.dtype == np.int64 else x for x in signed_words(f)]


def _between(f: Filling, low: int, high: int) -> list[Array]:
    """A quarter of the values are at an end. SELECT's condition is left random."""
    values = []
    for tensor in f.operands:
        if tensor.dtype is DType.INT64:
            beyond = (high - low) // 6
            values.append(
                f.draw.integers(tensor.shape, low - beyond, high + beyond).clip(low, high)
            )
        else:
            values.append(uniform(f, tensor))
    return values
