"""Block-scaled tensors and their tests, built from bits and not by the code under test."""

from dataclasses import dataclass

import numpy as np

from tests.graphs import F32, SHAPE, data, empty, single
from tests.tosa_1_1.blocks.plain import SCALE, values_of
from tests.tosa_1_1.draft import in_draft
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import ResizeMode, Tensor

FP4, MXINT8, UE8M0 = DType.FP4E2M1, DType.MXINT8, DType.FP8UE8M0
ZERO = data(F32, [0])


def scaled(name):
    return DType(f"bs32_{name}")


def bare(name, codes):
    stored = np.array(codes, np.uint8).view(DType(name).storage)
    return Tensor("", DType(name), stored.shape, stored)


def code_of(name, value):
    table = values_of(name)
    if np.isnan(value):
        return np.flatnonzero(np.isnan(table))[0]
    return np.flatnonzero((table == value) & (np.signbit(table) == np.signbit(value)))[0]


@dataclass
class Blocks:
    name: str
    codes: np.ndarray
    scale_codes: np.ndarray

    @classmethod
    def of(cls, name, *blocks):
        """One row for each (first elements, scale). The other elements are zero."""
        codes = np.zeros((len(blocks), 32), np.uint8)
        for row, (elements, _) in zip(codes, blocks, strict=True):
            row[: len(elements)] = [code_of(name, value) for value in elements]
        return cls(name, codes, np.uint8([[code_of(SCALE, scale)] for _, scale in blocks]))

    @classmethod
    def random(cls, name, *shape, seed=0):
        """Any element under any scale."""
        rng = np.random.default_rng([seed, *shape])
        codes = rng.integers(len(values_of(name)), size=shape, dtype=np.uint8)
        grid = *shape[:-1], -(-shape[-1] // 32)
        return cls(name, codes, rng.integers(256, size=grid, dtype=np.uint8))

    @classmethod
    def modest(cls, name, *shape, seed=0):
        """Finite elements, under scales from 1/8 to 4."""
        blocks = cls.random(name, *shape, seed=seed)
        return cls(name, blocks.codes * np.isfinite(blocks.elements), 124 + blocks.scale_codes % 6)

    @classmethod
    def read(cls, name, stored):
        codes, scale_codes = (stored[field].view(np.uint8) for field in ("element", "scale"))
        assert np.array_equal(scale_codes, scale_codes[..., ::32].repeat(32, axis=-1))
        return cls(name, codes, scale_codes[..., ::32])

    @property
    def elements(self):
        return values_of(self.name)[self.codes]

    @property
    def scales(self):
        return values_of(SCALE)[self.scale_codes]

    @property
    def values(self):
        return self.elements * self.scales.repeat(32, axis=-1)

    def at(self, *index):
        """The codes of an element and of its scale."""
        return self.codes[index], self.scale_codes[(*index[:-1], index[-1] // 32)]

    @property
    def pair(self):
        """As the two operands of a *_BLOCK_SCALED operator."""
        return [bare(self.name, self.codes), bare(SCALE, self.scale_codes)]

    @property
    def arrays(self):
        return tuple(tensor.data for tensor in self.pair)

    @property
    def tensor(self):
        elements, scales = self.arrays
        stored = np.empty(elements.shape, scaled(self.name).storage)
        stored["element"] = elements
        stored["scale"] = scales.repeat(32, axis=-1)[..., : elements.shape[-1]]
        return Tensor("", scaled(self.name), stored.shape, stored)


def empty_pair(name, *shape):
    return [empty(DType(name), *shape), empty(UE8M0, *shape[:-1], shape[-1] // 32)]


def shapes(*lists):
    return [data(SHAPE, values) for values in lists]


def one(op, operands, *outputs, **attributes):
    """A test of one operator of the draft."""
    return in_draft(single(op, operands, *outputs, **attributes))


def paired(op, operands, *outputs, block_size=32):
    return one(f"{op}_BLOCK_SCALED", operands, *outputs, block_size=block_size)


def cast(tensor, to):
    return one("CAST", [tensor], empty(to, *tensor.shape))


def doubled(tensor, mode=ResizeMode.NEAREST):
    """A RESIZE that puts a new pixel between each two."""
    batch, height, width, channels = tensor.shape
    output = empty(tensor.dtype, batch, 2 * height - 1, 2 * width - 1, channels)
    return one("RESIZE", [tensor, *shapes([2, 1, 2, 1], [0, 0], [0, 0])], output, mode=mode)


def rows(*starts, dtype=F32):
    """A plain tensor with one block for each list of first values. The other values are zero."""
    return data(dtype, [[*start, *[0] * (32 - len(start))] for start in starts])


def same(first, second):
    """Whether they are the same numbers, the signs of zeros included."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    signs = (np.signbit(x) & ~np.isnan(x) for x in (first, second))
    return np.array_equal(first, second, equal_nan=True) and np.array_equal(*signs)
