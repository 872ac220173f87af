"""Recipes for what goes wrong with block-scaled tensors. Any other operand is plain random."""

import math

import numpy as np

from tosavec.generator.data.filling import Filling, recipe
from tosavec.generator.data.values import every_value, uniform
from tosavec.generator.numbers import exponents, from_ordinal, ordinal
from tosavec.operators import Operator
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import E4M3
from tosavec.schemas.formats.dtypes import Array, DType, Shape, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor

BLOCK_RECIPES = ("uneven_blocks", "encodings", "scale_steps", "block_binades")
"""One of these suits each operator and type that has blocks."""

_SCALE = DType.FP8UE8M0
BIAS = 127
"""A scale's byte is its exponent plus this."""
NAN_SCALE = 255
_EDGE_SCALES = (NAN_SCALE, 0, 254, 1, NAN_SCALE, 0, 254, 253, 127, 128, 126)


def grid_of(tensor: Tensor) -> Shape:
    """One place for each block."""
    return tensor.parts[1].shape


def any_shares(f: Filling, shape: Shape) -> Array:
    """From -1 to 1, in steps finer than any element's."""
    return f.draw.integers(shape, -(1 << 12), 1 << 12) * 2.0**-12


def _reads_encodings(operator: Operator, dtype: DType) -> bool:
    """RESIZE may choose new scales, so its data must have those that CAST gives."""
    only_moves = operator.moves_data or operator.kind is OperatorKind.SHAPE
    return dtype.is_mx and (only_moves or operator.elementwise)


@recipe(_reads_encodings, knows_blocks=True)
def encodings(f: Filling) -> list[Array]:
    """Any element under any scale, with blocks of zeros, and the least, largest and NaN scales."""
    return [_any_encodings(f, t) if t.dtype.is_mx else uniform(f, t) for t in f.operands]


def _any_encodings(f: Filling, tensor: Tensor) -> Array:
    element = tensor.dtype.element
    elements = f.draw.picks(tensor.shape, every_value(element))
    if not tensor.dtype.is_block_scaled:
        elements.flat[-1] = element.store(element.max)  # a lost tail would look like a zero
        return elements
    grid = grid_of(tensor)
    kinds = f.draw.integers(grid, 0, 15)
    kinds.flat[-1] = 15  # the last block is an ordinary one, so that a lost tail shows
    kinds = for_each_element(kinds, tensor.shape)
    is_zero = (kinds == 0) | ((kinds > 3) & ~np.isfinite(element.widen(elements)))
    elements = np.where(is_zero, element.store(0), elements)
    scale_bytes = f.draw.integers(grid, 0, 254)
    if f.subject and not f.call.output.dtype.is_mx:  # most results should lie in the output's range
        reach = exponents(f.call.output.dtype)
        low, high = reach[0] - exponents(element)[-1], reach[-1] - exponents(element)[0]
        aimed = (f.draw.integers(grid, low, high) + BIAS).clip(0, 254)
        scale_bytes = np.where(f.draw.integers(grid, 0, 7) > 0, aimed, scale_bytes)
    # Blocks at random places, so that no stride or slice leaves them all out.
    edges = f.draw.permutation(scale_bytes.size - 1)[: (scale_bytes.size + 1) // 3]
    scale_bytes.flat[edges] = np.resize(_EDGE_SCALES, edges.shape)
    scale_bytes.flat[-1] = BIAS
    # The lowest value there is, which in mxint8 is the only one beyond fp32's range.
    elements[..., 5::BLOCK_SIZE][scale_bytes == NAN_SCALE - 1] = element.store(element.min)
    return with_scale_bytes(tensor, elements, scale_bytes)


def with_scale_bytes(tensor: Tensor, elements: Array, scale_bytes: Array) -> Array:
    scales = scale_bytes.astype(np.uint8).view(_SCALE.storage)
    return tensor.dtype.joined(elements, for_each_element(scales, tensor.shape))


def _reads_blocks(operator: Operator, dtype: DType) -> bool:
    return _reads_encodings(operator, dtype) and dtype.is_block_scaled


@recipe(_reads_blocks, knows_blocks=True)
def one_element(f: Filling) -> list[Array]:
    """The same element throughout, under unlike scales: it looks like a splat, and is none."""
    values = encodings(f)
    for tensor, stored in zip(f.operands, values, strict=True):
        if tensor.dtype.is_block_scaled:
            stored["element"] = tensor.dtype.element.store(-1.5)
    return values


@recipe(_reads_blocks, knows_blocks=True)
def one_scale(f: Filling) -> list[Array]:
    """Any elements, but one scale for each tensor, as if it were quantized as a whole."""
    values = encodings(f)
    for position, (tensor, stored) in enumerate(zip(f.operands, values, strict=True)):
        if tensor.dtype.is_block_scaled:
            stored["scale"] = _SCALE.store(2.0 ** (position % 3 - 3))
    return values


@recipe(_reads_blocks, knows_blocks=True)
def every_scale(f: Filling) -> list[Array]:
    """Every element value under every scale, which takes 65,536 elements for 8-bit ones."""
    return [_every_pair(f, t) if t.dtype.is_block_scaled else uniform(f, t) for t in f.operands]


def _every_pair(f: Filling, tensor: Tensor) -> Array:
    values = every_value(tensor.dtype.element)
    blocks_each = max(1, len(values) // BLOCK_SIZE)
    elements = np.resize(values[f.draw.permutation(len(values))], tensor.shape)
    rounds = -(-tensor.size // (256 * blocks_each * BLOCK_SIZE))
    scales = np.concatenate([f.draw.permutation(256) for _ in range(rounds)])
    scale_bytes = np.resize(scales.repeat(blocks_each), grid_of(tensor))
    return with_scale_bytes(tensor, elements, scale_bytes)


def _casts_to_blocks(operator: Operator, dtype: DType) -> bool:
    return operator.has_blocks and operator.elementwise and dtype.is_float and not dtype.is_mx


@recipe(_casts_to_blocks, knows_blocks=True)
def scale_steps(f: Filling) -> list[Array]:
    """Blocks whose largest value is beside a step of the scale, or far above the rest, or zero."""
    (tensor,), out_t = f.operands, f.call.output.dtype
    dtype, element = tensor.dtype, out_t.element if out_t.is_block_scaled else E4M3
    count = math.prod(grid_of(tensor))
    peaks, block = _peaks(f, dtype, element, count), np.arange(count)
    shape = count, BLOCK_SIZE
    # The rest: of every size that the elements hold, close to the peak, far below it, or zero.
    span = len(exponents(element)) + 1
    least, most = np.array([(0, span), (0, 1), (span + 1, 70), (1000, 1000)]).T
    kinds = f.draw.picks((count, 1), (0, 0, 0, 1, 1, 2, 2, 3))
    rest = f.draw.integers(shape, least[kinds], most[kinds])
    shares = np.ldexp(f.draw.integers(shape, 1 << 11, (1 << 12) - 1) * 2.0**-12, -rest)
    values = peaks[:, None] * shares
    values[block, (BLOCK_SIZE - 1 + 13 * block) % BLOCK_SIZE] = peaks
    # In some blocks all have one sign, which a maximum that forgets the magnitude gets wrong.
    signs = np.where(f.draw.integers((count, 1), 0, 3) == 0, -1, f.draw.signs(shape))
    values *= signs
    not_finite = block[15::32]
    values[not_finite, not_finite % 31] = np.resize([np.nan, np.inf, -np.inf], len(not_finite))
    rows = values.reshape(*grid_of(tensor)[:-1], -1)
    return [rows[..., : (tensor.shape or (1,))[-1]].reshape(tensor.shape)]


def _peaks(f: Filling, dtype: DType, element: DType, count: int) -> Array:
    """The largest magnitude of each block."""
    step = float(element.spacing(np.array(element.max)))
    marks = [element.max + step / 2] * 3 + [element.max, element.max + step, 0.7 * element.max]
    fractions, _ = np.frexp(f.draw.picks((count,), marks))
    reach = exponents(dtype)
    points = np.ldexp(fractions, f.draw.integers((count,), reach[0] + 1, reach[-1] + 1))
    places = ordinal(dtype, points.clip(max=dtype.max)) + f.draw.integers((count,), -1, 1)
    peaks = from_ordinal(dtype, places)
    edges = peaks[1::4][:12]
    ends = 0, dtype.max, dtype.normal_min, dtype.subnormal_min, 1, 4 * dtype.normal_min
    edges[:] = np.resize(ends, edges.shape)
    return peaks


@recipe(lambda op, dtype: op.has_blocks and dtype.is_float and not op.dot, knows_blocks=True)
def block_binades(f: Filling) -> list[Array]:
    """Random values, with an order of magnitude for each block; some blocks are all zero."""
    values = []
    for tensor in f.operands:
        reach = exponents(DType.FP32 if tensor.dtype.is_block_scaled else tensor.dtype)
        powers = f.draw.integers(grid_of(tensor), reach[0], reach[-1] - 1)
        sizes = np.ldexp(f.draw.picks(powers.shape, (0, 1, 1, 1, 1, 1)), powers, dtype=np.float64)
        shares = any_shares(f, tensor.shape)
        # A part of a block that falls or rises along it has another maximum than the whole.
        slopes = for_each_element(f.draw.picks(powers.shape, (0, 1, 1, 1, -1)), tensor.shape)
        lanes = np.arange(tensor.size).reshape(tensor.shape) % BLOCK_SIZE
        fall = np.select([slopes > 0, slopes < 0], [lanes, BLOCK_SIZE - 1 - lanes])
        shares = np.ldexp(shares, -(fall // 3))
        if tensor.size % 2 == 0:  # in a level block, each pair of values cancels
            pairs = shares.reshape(-1, 2)[:, :1] * (1, -1)
            shares = np.where(slopes == 0, pairs.reshape(tensor.shape), shares)
        values.append(shares * for_each_element(sizes, tensor.shape))
    return values
