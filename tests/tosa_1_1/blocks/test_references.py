"""The references for block-scaled tensors against plain loops from the pseudocode."""

import math

import numpy as np
import pytest

from tests.graphs import (
    BF16,
    E4M3,
    F16,
    F32,
    FLOATS,
    I8,
    I32,
    I64,
    SHAPE,
    as_test,
    block,
    data,
    empty,
    node,
    results,
)
from tests.tosa_1_1.blocks import plain
from tests.tosa_1_1.blocks.plain import ELEMENTS, SCALE
from tests.tosa_1_1.blocks.tensors import (
    ZERO,
    Blocks,
    cast,
    doubled,
    empty_pair,
    one,
    paired,
    same,
    scaled,
    shapes,
)
from tests.tosa_1_1.draft import in_draft
from tosavec.schemas.graph import ResizeMode

each_element = pytest.mark.parametrize("name", ELEMENTS)


def awkward(dtype, name):
    """Blocks from all of the type's range. Some peak at a step of the scale, or beside one."""
    rng, label = np.random.default_rng(dtype.bits), str(dtype)
    top = plain.LARGEST[name] + plain.ulp(name, plain.LARGEST[name]) / 2
    least, most = (math.frexp(x)[1] for x in (plain.normal_min(label), plain.LARGEST[label]))
    blocks = []
    for power in np.linspace(least - 2, most - 1, 9).astype(int).tolist():
        step = math.ldexp(math.frexp(top)[0], power)
        for peak in (step - plain.ulp(label, step), step, -step - plain.ulp(label, step)):
            shares = rng.integers(-64, 65, 31) / 64 / 2.0 ** rng.integers(0, 8, 31)
            blocks.append(rng.permutation([peak, *shares * peak]))
    for special in (0, -0.0, math.nan, -math.inf, -plain.LARGEST[label]):
        blocks.append([0] * 31 + [special])
    values = [plain.nearest(label, float(x)) for x in np.ravel(blocks)]
    return np.reshape(values, (2, 8, 64))


def assert_cast_to(got, values):
    for *outer, at in np.ndindex(got.scales.shape):
        place = *outer, slice(32 * at, 32 * at + 32)
        scale = plain.block_scale(got.name, values[place].tolist())
        assert same(got.scales[(*outer, at)], scale)
        if not math.isnan(scale):  # under which the elements mean nothing
            expected = [plain.nearest(got.name, x / scale) for x in values[place].tolist()]
            assert same(got.elements[place], expected)


@each_element
@pytest.mark.parametrize("dtype", FLOATS)
def test_cast_to_blocks(name, dtype):
    values = awkward(dtype, name)
    (result,) = results(cast(data(dtype, values), scaled(name)))
    assert_cast_to(Blocks.read(name, result), values)


@each_element
@pytest.mark.parametrize("dtype", [BF16, F32])
def test_cast_to_block_scaled(name, dtype):
    values = awkward(dtype, name)
    pair = results(paired("CAST_TO", [data(dtype, values)], *empty_pair(name, *values.shape)))
    assert_cast_to(Blocks(name, *(part.view(np.uint8) for part in pair)), values)


def test_a_row_too_long_for_one_piece_is_cut_between_blocks():
    row = awkward(F32, "fp4e2m1").ravel()[32:]
    (result,) = results(cast(data(F32, np.tile(row, 40)), scaled("fp4e2m1")))
    assert result.tobytes() == result[: row.size].tobytes() * 40
    assert_cast_to(Blocks.read("fp4e2m1", result[: row.size]), row)


@each_element
@pytest.mark.parametrize("dtype", FLOATS)
def test_both_casts_from_blocks(name, dtype):
    blocks = Blocks.random(name, 8, 96)
    blocks.scale_codes[:5].flat = [0, 1, 254, 255, *range(107, 140, 3)]
    expected = np.zeros(blocks.codes.shape)
    for index in np.ndindex(expected.shape):
        element, scale = map(int, blocks.at(*index))
        exact = plain.decoded(name, element) * plain.decoded(SCALE, scale)
        expected[index] = plain.nearest(str(dtype), exact)
    assert same(results(cast(blocks.tensor, dtype))[0], expected)
    if dtype in (BF16, F32):
        assert same(results(paired("CAST_FROM", blocks.pair, empty(dtype, 8, 96)))[0], expected)


def assert_moved(got, source):
    """`source` gives the codes of the element and the scale for each index of the result."""
    for index in np.ndindex(got.codes.shape):
        assert got.at(*index) == source(*index)


def moved(op, operands, shape, **attributes):
    dtype = operands[0].dtype
    (result,) = results(one(op, operands, empty(dtype, *shape), **attributes))
    return Blocks.read(str(dtype.element), result)


def moved_apart(op, x, rest, shape):
    pair = results(paired(op, [*x.pair, *rest], *empty_pair(x.name, *shape)))
    return Blocks(x.name, *(part.view(np.uint8) for part in pair))


LAYOUTS = {
    "identity": ([], {}, (2, 3, 64), lambda i, j, k: (i, j, k)),
    "reverse rows": ([], {"axis": 1}, (2, 3, 64), lambda i, j, k: (i, 2 - j, k)),
    "reverse blocks": ([], {"axis": 2}, (2, 3, 64), lambda i, j, k: (i, j, 63 - k)),
    "slice": ([[1, 1, 32], [1, 2, 32]], {}, (1, 2, 32), lambda i, j, k: (i + 1, j + 1, k + 32)),
    "tile": ([[1, 2, 2]], {}, (2, 6, 128), lambda i, j, k: (i, j % 3, k % 64)),
    "transpose": ([], {"perms": (1, 0, 2)}, (3, 2, 64), lambda i, j, k: (j, i, k)),
    "reshape": ([[4, 96]], {}, (4, 96), lambda i, j: np.unravel_index(96 * i + j, (2, 3, 64))),
}


@each_element
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_element_moves_with_its_scale(name, layout):
    (lists, attributes, shape, source), x = LAYOUTS[layout], Blocks.random(name, 2, 3, 64)
    got = moved(layout.split()[0].upper(), [x.tensor, *shapes(*lists)], shape, **attributes)
    assert_moved(got, lambda *index: x.at(*source(*index)))


@each_element
def test_reshape_block_scaled(name):
    x = Blocks.random(name, 2, 3, 64)
    got = moved_apart("RESHAPE", x, shapes([4, 96]), (4, 96))
    assert_moved(got, lambda i, j: x.at(*np.unravel_index(96 * i + j, (2, 3, 64))))


def test_reshape_block_scaled_reads_its_scales_in_order_whatever_their_outer_dimensions():
    x = Blocks.random("fp4e2m1", 2, 3, 64)
    x.scale_codes = np.arange(12).reshape(3, 2, 2)
    got = moved_apart("RESHAPE", x, shapes([4, 96]), (4, 96))
    assert got.scale_codes.ravel().tolist() == list(range(12))


@each_element
def test_concat_joins_rows_or_blocks(name):
    a, below, beside = (Blocks.random(name, *shape) for shape in ((2, 64), (1, 64), (2, 32)))
    got = moved("CONCAT", [a.tensor, below.tensor], (3, 64), axis=0)
    assert_moved(got, lambda i, j: a.at(i, j) if i < 2 else below.at(i - 2, j))
    got = moved("CONCAT", [a.tensor, beside.tensor], (2, 96), axis=1)
    assert_moved(got, lambda i, j: a.at(i, j) if j < 64 else beside.at(i, j - 64))


@each_element
@pytest.mark.parametrize("index_t", [I32, I64])
def test_gathers_and_scatter(name, index_t):
    x, updates = Blocks.random(name, 2, 5, 64), Blocks.random(name, 2, 2, 64)
    places = [[3, 0], [1, 2]]
    indices, two = data(index_t, places), data(I32, [2])

    def in_rows_of_two(n, row, c):
        return x.at(n, places[n][row // 2] + row % 2, c)

    def scattered(n, k, c):
        return updates.at(n, places[n].index(k), c) if k in places[n] else x.at(n, k, c)

    got = moved("GATHER", [x.tensor, indices], (2, 2, 64))
    assert_moved(got, lambda n, w, c: x.at(n, places[n][w], c))
    assert_moved(moved("ROW_GATHER", [x.tensor, indices, two], (2, 4, 64)), in_rows_of_two)
    assert_moved(moved_apart("ROW_GATHER", x, [indices, two], (2, 4, 64)), in_rows_of_two)
    assert_moved(moved("SCATTER", [x.tensor, indices, updates.tensor], (2, 5, 64)), scattered)


@pytest.mark.parametrize("dtype", [I8, E4M3, F32])
def test_the_paired_movers_take_a_plain_tensor_too(dtype):
    x = data(dtype, [[[1, 2], [3, 4], [5, 6]]])
    test = paired("RESHAPE", [x, *shapes([2, 3])], empty(dtype, 2, 3), block_size=1)
    assert same(results(test)[0], [[1, 2, 3], [4, 5, 6]])
    operands = [x, data(I32, [[1, 0]]), data(I32, [2])]
    test = paired("ROW_GATHER", operands, empty(dtype, 1, 4, 2), block_size=1)
    assert same(results(test)[0], [[[3, 4], [5, 6], [1, 2], [3, 4]]])


@each_element
def test_resize_copies_the_nearest_pixel_with_its_scales(name):
    x = Blocks.random(name, 1, 3, 2, 64)
    geometry = shapes([3, 2, 4, 2], [-1, 0], [1, 2])

    def nearest(position, steps, size):
        whole, rest = divmod(position, steps)
        return min(max(whole + (2 * rest >= steps), 0), size - 1)

    got = moved("RESIZE", [x.tensor, *geometry], (1, 5, 4, 64), mode=ResizeMode.NEAREST)
    assert_moved(got, lambda n, y, i, c: x.at(n, nearest(2 * y - 1, 3, 3), nearest(2 * i, 4, 2), c))


def test_a_resize_too_large_for_one_piece_keeps_its_scales():
    x = Blocks.random("mxint8", 1, 13, 13, 64)
    nearest = (np.arange(25) + 1) // 2
    (result,) = results(doubled(x.tensor))
    assert result.tobytes() == x.tensor.data[:, nearest][:, :, nearest].tobytes()


@each_element
def test_const_gives_its_bits_and_dim_counts_elements(name):
    blocks = Blocks.random(name, 3, 64)
    whole, (elements, scales) = blocks.tensor, blocks.pair
    for tensor in (whole, scales) if name.startswith("fp8") else (whole, elements, scales):
        (result,) = results(in_draft(as_test(block("main", "", "x", x=tensor))))
        assert result.tobytes() == tensor.data.tobytes()
        nodes = node("DIM", "x", "size", axis=1), node("TILE", "one size", "out")
        others = {"one": data(I8, [1]), "out": empty(I8, tensor.shape[1])}
        main = block("main", "", "out", *nodes, x=tensor, size=empty(SHAPE, 1), **others)
        assert results(in_draft(as_test(main)))[0].tolist() == [1] * tensor.shape[1]


def factor(kind, *shape):
    """An operand of a dot product, its zero point, and its values."""
    if type(kind) is str:  # the name of an element
        blocks = Blocks.modest(kind, *shape)
        return blocks.tensor, ZERO, blocks.values
    values = np.random.default_rng(shape).integers(-8, 9, shape) / 4
    return data(kind, values), data(kind, [0]), values


def assert_sum(got, terms):
    """The exact sum, rounded once to fp32."""
    assert got == plain.nearest("fp32", math.fsum(terms))


FACTORS = [*((name, name) for name in ELEMENTS), ("fp4e2m1", "mxint8"), ("fp6e3m2", F16)]
FACTORS += [(E4M3, "fp6e2m3"), (BF16, "fp4e2m1"), (F32, "mxint8")]
each_pair = pytest.mark.parametrize(("first", "second"), FACTORS)


@each_pair
def test_matmul_t(first, second):
    (a, a_zp, x), (b, b_zp, weight) = factor(first, 2, 1, 2, 64), factor(second, 3, 2, 64)
    (result,) = results(one("MATMUL_T", [a, b, a_zp, b_zp], empty(F32, 2, 3, 2, 2)))
    for m, n, h, w in np.ndindex(result.shape):
        assert_sum(result[m, n, h, w], [x[m, 0, h, c] * weight[n, w, c] for c in range(64)])


@each_pair
@pytest.mark.parametrize("op", ["CONV2D", "CONV3D", "TRANSPOSE_CONV2D"])
def test_convolutions(op, first, second):
    window = {"pad": (1, 0, 0, 1), "stride": (2, 1), "dilation": (1, 2)}
    image, kernel, size = (3, 3), (2, 2), (2, 2)
    if op == "CONV3D":
        window = {"pad": (0, 1, 1, 0, 0, 0), "stride": (1, 2, 1), "dilation": (2, 1, 1)}
        image, kernel, size = (3, 3, 2), (2, 2, 1), (2, 2, 2)
    elif op == "TRANSPOSE_CONV2D":
        window, image, size = {"out_pad": (-1, 0, 1, 0), "stride": (2, 1)}, (2, 1), (3, 3)

    def source(axis, at, tap):
        if op != "TRANSPOSE_CONV2D":
            start = at * window["stride"][axis] - window["pad"][2 * axis]
            return start + tap * window["dilation"][axis]
        place, rest = divmod(at - window["out_pad"][2 * axis] - tap, window["stride"][axis])
        return -1 if rest else place

    (a, a_zp, x), (b, b_zp, weight) = factor(first, 1, *image, 64), factor(second, 2, *kernel, 64)
    bias = [0.5, -3]
    operands = [a, b, data(F32, bias), a_zp, b_zp]
    (result,) = results(one(op, operands, empty(F32, 1, *size, 2), acc_type=F32, **window))
    for n, *at, oc in np.ndindex(result.shape):
        terms = [bias[oc]]
        for taps in np.ndindex(kernel):
            place = tuple(map(source, range(3), at, taps))
            if all(0 <= i < length for i, length in zip(place, image, strict=True)):
                terms += [x[n][place][c] * weight[oc][taps][c] for c in range(64)]
        assert_sum(result[(n, *at, oc)], terms)


def block_sums(a, a_at, b, b_at):
    """For two rows: the products of each block's elements, summed and then scaled."""
    products = (a.elements[a_at] * b.elements[b_at]).reshape(-1, 32)
    scales = a.scales[a_at] * b.scales[b_at]
    return [math.fsum(block) * scale for block, scale in zip(products, scales, strict=True)]


@each_element
@pytest.mark.parametrize("batch", [1, 2])
def test_matmul_t_block_scaled(name, batch):
    a, b = Blocks.modest(name, 2, 3, 96), Blocks.modest(name, batch, 2, 96)
    (result,) = results(paired("MATMUL_T", [*a.pair, *b.pair], empty(F32, 2, 3, 2)))
    for n, h, w in np.ndindex(result.shape):
        assert_sum(result[n, h, w], block_sums(a, (n, h), b, (n % batch, w)))


@pytest.mark.parametrize("name", ELEMENTS[:-1])
@pytest.mark.parametrize("bias", [[0.5], [0.5, -3]], ids=len)
def test_conv2d_block_scaled(name, bias):
    x, weight = Blocks.modest(name, 2, 3, 4, 64), Blocks.modest(name, 2, 2, 2, 64)
    operands = [*x.pair, *weight.pair, data(F32, bias), *shapes([1, 0, 0, 1], [2, 1], [1, 2])]
    (result,) = results(paired("CONV2D", operands, empty(F32, 2, 2, 3, 2)))
    for n, oy, ox, oc in np.ndindex(result.shape):
        terms = [bias[oc % len(bias)]]
        for ky, kx in np.ndindex(2, 2):
            y, i = 2 * oy - 1 + ky, ox + 2 * kx
            if 0 <= y < 3 and i < 4:
                terms += block_sums(x, (n, y, i), weight, (oc, ky, kx))
        assert_sum(result[n, oy, ox, oc], terms)


def test_scales_beyond_fp32_cancel_and_a_nan_scale_spoils_even_zeros():
    a = Blocks.of("fp4e2m1", ([6], 2.0**127), ([], math.nan))
    b = Blocks.of("fp4e2m1", ([0.5], 2.0**-127))
    (result,) = results(one("MATMUL_T", [a.tensor, b.tensor, ZERO, ZERO], empty(F32, 2, 1)))
    assert same(result, [[3], [math.nan]])
