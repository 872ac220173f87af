"""A second table of guards."""

import math

from benchmarks import guards as first
from benchmarks.guards import (
    Checks,
    Guard,
    Table,
    above,
    at_most,
    common,
    dim,
    equal,
    field,
    multiple,
    on,
    ragged,
    values,
)
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import DType


def _between(least: int, most: int) -> Checks:
    return {f"is {least} to {most}": lambda size: least <= size <= most}


def _is_global(call: Call) -> bool:
    return call.kernel == call.inputs[0].shape[1:-1] and math.prod(call.kernel) > 1


def _broadcast(call: Call) -> str | None:
    a, b = (call.inputs[position] for position in call.data_positions[-2:])
    whole = call.output
    if max(a.size, b.size) < whole.size:
        return "of both"
    if 1 < a.size < whole.size:
        return "of the first"
    if b.size in (1, whole.size):
        return "none or a scalar"
    return "over the batch" if b.shape[1:] == whole.shape[1:] else "of inner axes"


def _is_half_pixel(call: Call) -> bool:
    scale, offset = values("scale")(call), values("offset")(call)
    return bool(scale and offset and 2 * offset[1] == scale[3] - scale[2] != 0)


def _zero_point(name: str, position: int) -> list[first.Condition]:
    return on(name, name, values(position, sum), equal(0) | above(0) | at_most(-1), DType.INT8)


_YES: Checks = {"holds": bool}
_ODD: Checks = {"is odd": lambda size: size % 2 == 1}
_POWER: Checks = {"is a power of two from 8": lambda size: size >= 8 and size.bit_count() == 1}
_LANES = multiple(2, 6, 12, 64) | ragged(4, 32) | _POWER | _between(9, 16) | above(48)
_BATCH = on("batch", "batch", dim(0, 0), equal(2) | at_most(2) | above(2))
_CHANNELS = on("channels", "last", dim(0, -1), equal(2, 4) | _LANES)
_FILTERS = on("filters", "filters", dim(-1, -1), equal(1) | _LANES)
_WIDTH = on("output width", "width", dim(-1, -2), multiple(2, 7) | ragged(8) | _between(12, 24))
_HEIGHT = on("input height", "height", dim(0, -3), _ODD | multiple(4) | above(12))
_IMAGE = [_BATCH, _CHANNELS, _WIDTH]
_KERNEL = on("kernel", "kernel", lambda call: call.kernel[-2:], equal((2, 2), (1, 3)))
_KERNEL += on("kernel", "kernel out_pad", lambda call: call.kernel[-2:], equal((3, 1)))
_KERNEL += on("kernel width", "kernel", lambda call: call.kernel[-1], equal(3, 5) | above(5))
_STRIDE = on("width stride", "stride", lambda call: call.attributes.stride[-1], equal(1, 2, 3, 4))
_PAD = on(
    "width padding", "pad", lambda call: call.attributes.pad[-2:], equal((0, 0), (0, 1), (2, 2))
)
_DILATION = on("largest dilation", "dilation", lambda call: max(call.attributes.dilation), above(1))
_BIAS = on("bias length", "bias filters", dim(2, 0), equal(1) | above(1))
_CONVOLUTION = [
    *_IMAGE,
    _HEIGHT,
    _KERNEL,
    _STRIDE,
    _PAD,
    _DILATION,
    _BIAS,
    _zero_point("weight_zp", 4),
]
_MULTIPLIER = on("channel multiplier", "filters", dim(1, 3), equal(3, 8) | above(1))
_CROP = on(
    "last out_pad", "out_pad", lambda call: call.attributes.out_pad[-1], equal(0, 1) | at_most(-1)
)
_POOL_KERNEL = on("kernel", "kernel", common(field("kernel")), equal(4, 5))
_POOL_KERNEL += on("kernel width", "kernel", lambda call: call.kernel[1], equal(2, 3))
_POOL_KERNEL += on("a global window", "kernel width pad", _is_global, _YES)
_POOL_PAD = on("width padding", "pad", lambda call: call.attributes.pad[2:], equal((0, 0), (0, 1)))
_POOL = [*_IMAGE, _HEIGHT, _POOL_KERNEL, _STRIDE, _POOL_PAD]
_MATMUL = [
    on("rows", "rows", dim(0, 1), _between(2, 4) | multiple(6, 16) | ragged(8) | above(32)),
    on("depth", "depth", dim(0, 2), equal(1) | _LANES | above(128)),
    on("columns", "columns", dim(1, 2), at_most(4) | _LANES),
]
_RANK = on("rank", "rank", lambda call: call.output.rank, _between(2, 3) | above(3, 4))
_LAST = on("last size", "last", dim(-1, -1), equal(2, 4) | _LANES)
_LEADING = on("first size", "first", dim(-1, 0), equal(1) | above(4))
_SIZE = on("size", "size", lambda call: call.output.size, above(512, 2048))
_FLAT = [_RANK, _LAST, _SIZE, _LEADING]
_RESCALE = [
    on("rounding", "rounding", field("rounding_mode"), equal("SINGLE_ROUND", "INEXACT_ROUND")),
    on("scale count", "scales", dim(1, 0), equal(1) | above(1)),
    on("largest shift", "shift", values("shift", max), at_most(24) | _between(31, 40)),
    on("output width", "output", lambda call: call.output.dtype.bits, equal(32) | at_most(16)),
]
_RESIZE = [
    on("mode", "mode", field("mode"), equal("NEAREST", "BILINEAR")),
    on("width scale", "scale", values("scale", lambda s: s[2] / s[3]), equal(1.5, 3, 8, 0.25)),
    on("half-pixel sampling", "offset scale", _is_half_pixel, _YES),
    on("border", "border", common(values("border")), equal(0) | above(0)),
]
_FROM_END = on(
    "axis from the end", "axis", lambda c: c.inputs[0].rank - c.attributes.axis, equal(1, 2)
)
_OUTER = on(
    "outer size",
    "outer",
    lambda c: math.prod(c.inputs[0].shape[: c.attributes.axis]),
    equal(1) | multiple(4) | above(16),
)
_INNER = on("inner size", "axis", first.inner_size, equal(3) | multiple(8) | above(32))
_LENGTH = on("axis length", "length", first.axis_length, equal(4) | _LANES | above(128))
_ALONG_AXIS = [_FROM_END + _INNER, _OUTER, _LENGTH]
_FORMS = equal("of both", "of the first", "none or a scalar", "over the batch", "of inner axes")
_BROADCAST = on("broadcast", "broadcast first", _broadcast, _FORMS)
_CHANGED = on(
    "count of changed axes", "changed first", lambda c: len(first.changed_axes(c)), equal(1, 2)
)
_COUNT = on("input count", "count", lambda call: len(call.inputs), at_most(2) | _between(5, 8))
_ORDERS = equal((1, 0, 2), (2, 0, 1), (1, 2, 0), (3, 0, 1, 2), (2, 3, 0, 1), (1, 2, 3, 0))
_PERMS = on("perms", "perms", field("perms"), _ORDERS)
_INDICES = on("index count", "indices", dim(1, 1), _between(2, 4) | multiple(4, 16) | above(32))
_ROWS = on("row count", "rows", dim(0, 1), _POWER | above(64))
_BINARY = "ADD SUB MUL MINIMUM POW GREATER_EQUAL SELECT BITWISE_OR LOGICAL_LEFT_SHIFT INTDIV"

TABLES: dict[str, tuple[int, Table]] = {
    "CONV2D": (130, [*_CONVOLUTION, _FILTERS]),
    "DEPTHWISE_CONV2D": (100, [*_CONVOLUTION, _MULTIPLIER]),
    "CONV3D": (30, [*_CONVOLUTION, _FILTERS]),
    "TRANSPOSE_CONV2D": (60, [*_IMAGE, _HEIGHT, _FILTERS, _KERNEL, _STRIDE, _CROP]),
    "AVG_POOL2D": (55, [*_POOL, _zero_point("output_zp", 2)]),
    "MAX_POOL2D": (55, _POOL),
    "MATMUL": (80, [*_MATMUL, _BATCH, _zero_point("B_zp", 3)]),
    "RESCALE": (50, [*_FLAT, *_RESCALE]),
    "RESIZE": (60, [*_IMAGE, *_RESIZE]),
    "REDUCE_SUM REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_ALL ARGMAX": (90, _ALONG_AXIS),
    _BINARY: (100, [*_FLAT, _BROADCAST]),
    "CAST CLAMP TABLE TANH ABS": (30, _FLAT),
    "PAD SLICE TILE": (70, [*_FLAT, _CHANGED]),
    "CONCAT": (30, [*_ALONG_AXIS, _COUNT]),
    "TRANSPOSE": (30, [_PERMS, _CHANNELS, _SIZE]),
    "GATHER SCATTER": (30, [_BATCH, _CHANNELS, _INDICES, _ROWS]),
}


def guards(seed: int = 0) -> list[Guard]:
    return first.guards(seed, TABLES)
