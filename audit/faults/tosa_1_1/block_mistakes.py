"""A block-scaled tensor as its two parts, and wrong things to do to them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.tosa_1_1.rows import FP4, SCALE
from tosavec.schemas.formats.dtypes import (
    Array,
    DType,
    Shape,
    elements_and_scales,
    for_each_element,
)
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.verify.variants.record import flushed


@dataclass(frozen=True)
class Blocks:
    """A block-scaled tensor as wide elements, and one wide scale for each block."""

    element: DType
    elements: Array
    scales: Array

    @classmethod
    def of(cls, dtype: DType, stored: Array) -> "Blocks":
        elements, scales = elements_and_scales(stored)
        return cls(dtype.element, dtype.element.widen(elements), SCALE.widen(scales))

    @property
    def element_scales(self) -> Array:
        return for_each_element(self.scales, self.elements.shape)

    @property
    def values(self) -> Array:
        return self.elements * self.element_scales

    @property
    def stored(self) -> Array:
        return self.element.in_blocks.joined(self.elements, self.element_scales)

    @property
    def codes(self) -> Array:
        """The elements' bits."""
        return self.element.store(self.elements).view(np.uint8)

    @property
    def packed_size(self) -> int:
        """Of the elements, in bytes."""
        return self.element.packed_size(self.elements.size)

    @property
    def offsets(self) -> Array:
        """The byte in which each packed element starts."""
        places = np.arange(self.elements.size).reshape(self.elements.shape)
        return places * self.element.packed_bits // 8

    def cleared(self, mask: Array) -> "Blocks":
        """With elements of zero under the mask."""
        return replace(self, elements=np.where(mask, 0, self.elements))

    def with_codes(self, codes: Array) -> "Blocks":
        stored = codes.astype(np.uint8).view(self.element.storage)
        return replace(self, elements=self.element.widen(stored))


Mistake = Callable[[Blocks], Blocks]


def blocks_of(tensor: Tensor) -> Blocks:
    """Of a block-scaled tensor that holds its data."""
    return Blocks.of(tensor.dtype, tensor.data)


def wide_parts(tensor: Tensor) -> tuple[Array, Array]:
    blocks = blocks_of(tensor)
    return blocks.elements, blocks.scales


def binade(values: Array) -> Array:
    return np.floor(np.log2(np.abs(values)))


def of_scales(change: Callable[[Array], Array]) -> Mistake:
    return lambda blocks: replace(blocks, scales=change(blocks.scales))


def of_elements(change: Callable[[DType, Array], Array]) -> Mistake:
    return lambda blocks: replace(blocks, elements=change(blocks.element, blocks.elements))


def scales_from(index: Callable[[Array], Array], axis: int = -1) -> Mistake:
    """The scales are read at other indices along one axis."""
    return of_scales(lambda scales: scales.take(index(np.arange(scales.shape[axis])), axis))


def scale_read_as(scale: float, wrong: float) -> Mistake:
    return of_scales(lambda x: np.where(np.isclose(x, scale, atol=0, equal_nan=True), wrong, x))


def reversed_in_runs(length: int, values: Array) -> Array:
    return values.reshape(-1, length)[:, ::-1].reshape(values.shape)


def packing_group(element: DType) -> int:
    """How many elements of 4 or 6 bits fill whole bytes."""
    return 2 if element is FP4 else 4


reverse_packing = of_elements(lambda element, x: reversed_in_runs(packing_group(element), x))
flush_elements = of_elements(flushed)


def padded_pitch(blocks: int) -> int:
    """The bytes that a row of so many scales takes, where each row starts a word of 4."""
    return blocks + -blocks % 4


def read_as_padded(memory: Array, shape: Shape) -> Array:
    """Scales of that shape, from rows with that pitch. Zero bytes follow the memory's end."""
    starts = np.arange(math.prod(shape[:-1])) * padded_pitch(shape[-1])
    offsets = starts[:, None] + np.arange(shape[-1])
    return np.append(memory, SCALE.min).take(offsets, mode="clip").reshape(shape)


def without_tail(width: int, scales: Array) -> Array:
    """Zero bytes for the scales that follow the last full group of that many."""
    is_kept = np.arange(scales.size) < whole_vectors(scales.size, width)
    return np.where(is_kept.reshape(scales.shape), scales, SCALE.min)


def any_in_block(mask: Array) -> Array:
    """From one flag for each element to one for each block."""
    return mask.reshape(*mask.shape[:-1], -1, BLOCK_SIZE).any(axis=-1)


def spread_nan_to_scale(blocks: Blocks) -> Blocks:
    has_nan = any_in_block(np.isnan(blocks.elements))
    return replace(blocks, scales=np.where(has_nan, np.nan, blocks.scales))


def in_tiles_of_128_by_4(scales: Array) -> Array:
    """As a matrix unit reads them, if their rows and columns make whole tiles."""
    columns = scales.shape[-1]
    if scales.size // columns % 128 or columns % 4:
        return scales
    tiles = scales.reshape(-1, 4, 32, columns // 4, 4)
    return tiles.transpose(0, 3, 2, 1, 4).reshape(scales.shape)
