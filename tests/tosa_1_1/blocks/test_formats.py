"""The formats of elements and scales, and their packing."""

import math

import numpy as np
import pytest

from tests.tosa_1_1.blocks import plain
from tests.tosa_1_1.blocks.plain import ELEMENTS, SCALE, values_of
from tests.tosa_1_1.blocks.tensors import Blocks, bare, same, scaled
from tosavec.schemas.formats.dtypes import DType


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fp4e2m1", {0: 0, 1: 0.5, 2: 1, 3: 1.5, 4: 2, 5: 3, 6: 4, 7: 6, 8: -0.0, 15: -6}),
        ("fp6e2m3", {1: 0.125, 7: 0.875, 8: 1, 31: 7.5, 32: -0.0, 63: -7.5}),
        ("fp6e3m2", {1: 0.0625, 3: 0.1875, 4: 0.25, 12: 1, 31: 28, 63: -28}),
        ("mxint8", {0: 0, 1: 1 / 64, 64: 1, 127: 127 / 64, 128: -2, 255: -1 / 64}),
        (SCALE, {0: 2.0**-127, 127: 1, 128: 2, 254: 2.0**127, 255: math.nan}),
    ],
)
def test_codes_worked_out_by_hand(name, values):
    assert same(DType(name).widen(bare(name, list(values)).data), list(values.values()))


@pytest.mark.parametrize("name", [*ELEMENTS, SCALE])
def test_every_code_has_the_value_of_its_bit_fields_and_comes_back(name):
    dtype, values = DType(name), values_of(name)
    assert same(dtype.widen(bare(name, range(len(values))).data), values)
    numbers = np.flatnonzero(~np.isnan(values))
    assert dtype.store(values[numbers]).view(np.uint8).tolist() == numbers.tolist()
    finite = values[np.isfinite(values)]
    assert (dtype.min, dtype.max) == (finite.min(), finite.max())


@pytest.mark.parametrize("name", plain.SATURATING)
def test_elements_round_once_to_nearest_even_and_saturate(name):
    ladder = np.unique(values_of(name))
    ties = (ladder[1:] + ladder[:-1]) / 2
    values = [*ties, *np.nextafter(ties, 99), *np.nextafter(ties, -99), 1e9, -1e9, math.inf]
    assert same(DType(name).held(values), [plain.nearest(name, float(x)) for x in values])


@pytest.mark.parametrize("name", ELEMENTS)
def test_a_value_is_its_element_times_its_scale(name):
    count = len(values_of(name))
    codes = np.resize(np.arange(count), (256, 256))
    blocks = Blocks(name, codes, np.arange(256).repeat(8).reshape(256, 8))
    assert same(scaled(name).widen(blocks.tensor.data), blocks.values)


@pytest.mark.parametrize(
    ("name", "peak", "scale"),
    [
        ("fp4e2m1", 6.99, 1),
        ("fp4e2m1", -7, 2),
        ("fp4e2m1", 3.5, 1),
        ("fp4e2m1", 3.49, 0.5),
        ("fp6e2m3", 7.74, 1),
        ("fp6e2m3", 7.75, 2),
        ("fp6e3m2", 29.9, 1),
        ("fp6e3m2", 30, 2),
        ("fp8e4m3", 464, 1),
        ("fp8e4m3", 464.01, 2),
        ("fp8e5m2", 61439, 1),
        ("fp8e5m2", 61440, 2),
        ("mxint8", 1.99, 1),
        ("mxint8", 255 / 128, 2),
        ("mxint8", -2, 2),
        ("mxint8", 3.4e38, 2.0**127),
        ("fp4e2m1", 0, 2.0**-127),
        ("fp8e5m2", 2.0**-120, 2.0**-127),
        ("fp8e5m2", math.inf, math.nan),
        ("fp4e2m1", math.nan, math.nan),
    ],
)
def test_the_scale_steps_where_the_largest_element_would_overflow(name, peak, scale):
    values = np.zeros(96)
    values[63] = peak
    assert same(Blocks.read(name, scaled(name).store(values)).scales, [2.0**-127, scale, 2.0**-127])


@pytest.mark.parametrize(
    ("name", "codes", "packed"),
    [
        ("fp4e2m1", [0x1, 0x2, 0xF, 0x8], "218f"),
        ("fp4e2m1", [0x1, 0x2, 0x7], "2107"),
        ("fp6e2m3", [0b000001, 0b000010, 0b000011, 0b100000], "813080"),
        ("fp6e3m2", [0b111111, 0, 0b111111, 0, 0b101010], "3ff0032a"),
        ("mxint8", [0x80, 0x7F], "807f"),
        (SCALE, [0, 127, 255], "007fff"),
    ],
)
def test_a_constant_is_one_stream_of_bits_the_lowest_first(name, codes, packed):
    dtype = DType(name)
    assert dtype.pack(bare(name, codes).data).hex() == packed
    assert dtype.unpack(bytes.fromhex(packed), len(codes)).view(np.uint8).tolist() == codes


@pytest.mark.parametrize("name", ["fp4e2m1", "fp6e2m3", "fp6e3m2"])
def test_every_length_packs_as_one_large_integer_does(name):
    dtype, bits = DType(name), plain.width(name)
    for length in range(1, 40):
        codes = Blocks.random(name, length).codes.tolist()
        number = sum(code << bits * place for place, code in enumerate(codes))
        packed = number.to_bytes(math.ceil(bits * length / 8), "little")
        assert dtype.pack(bare(name, codes).data) == packed
        assert dtype.unpack(packed, length).view(np.uint8).tolist() == codes
