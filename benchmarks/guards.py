"""The share of fast-path guards that a suite enters.

Kernels keep their fast paths behind two or three ordinary conditions, such as "3x3, stride 2,
channels a multiple of 16". These guards are drawn from the conditions that kernel libraries test.

    python benchmarks/guards.py SUITE
"""

import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import eq
from pathlib import Path
from typing import Any

from tosavec.operators import OPERATORS, Call
from tosavec.operators.execution.evaluator import bind
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Graph
from tosavec.verify import load_test

Reader = Callable[[Call], Any]
"""Gives a quantity of a call, or None if the call lacks it."""
Checks = dict[str, Callable[[Any], object]]


@dataclass(frozen=True)
class Condition:
    name: str
    holds: Callable[[Call], bool]
    topics: frozenset[str]
    """What it constrains. No two conditions of a guard share a topic, so none contradict."""
    types: tuple[DType, ...]
    """Empty if it suits every type."""


Table = list[list[Condition]]
"""The conditions on each quantity."""


@dataclass(frozen=True)
class Guard:
    op: str
    dtype: DType
    conditions: tuple[Condition, ...]

    def __str__(self) -> str:
        return f"{self.op} {self.dtype}: {', '.join(each.name for each in self.conditions)}"


def on(name: str, topics: str, read: Reader, checks: Checks, *types: DType) -> list[Condition]:
    def holds(check: Callable[[Any], object], call: Call) -> bool:
        value = read(call)
        return value is not None and bool(check(value))

    return [
        Condition(f"{name} {text}", partial(holds, check), frozenset(topics.split()), types)
        for text, check in checks.items()
    ]


def equal(*values: object) -> Checks:
    return {f"is {value}": partial(eq, value) for value in values}


def _compared(text: str, test: Callable[[int, int], bool]) -> Callable[..., Checks]:
    return lambda *sizes: {text.format(size): partial(test, size) for size in sizes}


multiple = _compared("is a multiple of {}", lambda size, n: n % size == 0)
above = _compared("is above {}", lambda size, n: n > size)
at_most = _compared("is at most {}", lambda size, n: n <= size)
ragged = _compared("has a tail after blocks of {}", lambda size, n: n > size and n % size > 0)


def dim(position: int, axis: int) -> Reader:
    """A size of an operand. Position -1 is the output."""
    return lambda call: next(iter((*call.inputs, call.output)[position].shape[axis:]), None)


def field(name: str) -> Reader:
    return lambda call: getattr(call.attributes, name)


def values(name: str | int, read: Callable[[Any], Any] = tuple) -> Reader:
    """Of a parameter, by name or position. One that arrives at run time enters no guard."""

    def reader(call: Call) -> Any:
        tensor = call[name] if isinstance(name, str) else call.inputs[name]
        return None if tensor.data is None else read(tensor.data.ravel().tolist())

    return reader


def common(read: Reader) -> Reader:
    """The one value that all of a list's items have."""
    return lambda call: items[0] if len(set(items := read(call) or ())) == 1 else None


def ratios(scale: list[int]) -> tuple[float, float]:
    return scale[0] / scale[1], scale[2] / scale[3]


def axis_length(call: Call) -> int:
    return call.inputs[0].shape[call.attributes.axis]


def inner_size(call: Call) -> int:
    return math.prod(call.inputs[0].shape[call.attributes.axis + 1 :])


def changed_axes(call: Call) -> tuple[int, ...]:
    """Those, counted from the end, where the output's size is not the first input's."""
    before, after = call.inputs[0].shape, call.output.shape
    return tuple(axis for axis in range(-len(after), 0) if before[axis] != after[axis])


def broadcast(call: Call) -> str | None:
    a, b = (call.inputs[position] for position in call.data_positions[-2:])
    if a.shape == b.shape:
        return "none"
    if 1 in (a.size, b.size):
        return "a first scalar" if a.size == 1 else "a second scalar"
    if b.size == b.shape[-1] == a.shape[-1]:
        return "a row"
    return "a column" if b.shape == (*a.shape[:-1], 1) else None


def zero_point(name: str, position: int) -> list[Condition]:
    checks = equal(0, -128) | {"is not 0": bool}
    return on(name, name, values(position, sum), checks, DType.INT8)


_VECTORS = multiple(4, 8, 16, 32, 64) | ragged(16) | above(64)
_BATCH = on("batch", "batch", dim(0, 0), equal(1) | above(1))
_CHANNELS = on("channels", "last", dim(0, -1), equal(1, 3) | _VECTORS)
_FILTERS = on("filters", "filters", dim(-1, -1), at_most(4) | _VECTORS)
_WIDTH = on("output width", "width", dim(-1, -2), multiple(4, 8) | ragged(4) | above(16, 32))
_HEIGHT = on("output height", "height", dim(-1, -3), multiple(2) | above(8))
_HEIGHT += on("output height", "height pad", dim(-1, -3), equal(1))
_KERNEL = on("kernel", "kernel", common(lambda call: call.kernel), equal(1, 3, 5, 7))
_STRIDE = on("stride", "stride", common(field("stride")), equal(1, 2))
_PAD = on("padding", "pad", common(field("pad")), equal(0, 1))
_DILATION = on("dilation", "dilation", common(field("dilation")), equal(1, 2))
_IMAGE = [_BATCH, _CHANNELS, _WIDTH, _HEIGHT]
_CONVOLUTION = [*_IMAGE, _KERNEL, _STRIDE, _PAD, _DILATION, zero_point("input_zp", 3)]
_MULTIPLIER = on("channel multiplier", "multiplier", dim(1, 3), equal(1, 2) | multiple(4))
_SMALL_KERNEL = on("kernel", "kernel", common(lambda call: call.kernel), equal(2, 3, 4))
_CROP = on("out_pad", "pad", common(field("out_pad")), equal(0, -1))
_POOL_KERNEL = on("kernel", "kernel", common(field("kernel")), equal(2, 3, 7))
_POOL_KERNEL += on("window", "kernel", lambda call: math.prod(call.kernel), above(9))
_POOL = [*_IMAGE, _POOL_KERNEL, _STRIDE, _PAD]
_MATMUL = [
    on("rows", "rows", dim(0, 1), equal(1) | multiple(4, 8) | ragged(4) | above(16)),
    on("depth", "depth", dim(0, 2), at_most(4) | _VECTORS | above(256)),
    on("columns", "columns", dim(1, 2), equal(1) | _VECTORS),
]
_RANK = on("rank", "rank", lambda call: call.output.rank, equal(2, 3, 4))
_LAST = on("last size", "last", dim(-1, -1), equal(3) | _VECTORS)
_SIZE = on("size", "size", lambda call: call.output.size, above(256, 1024, 4096))
_FLAT = [_RANK, _LAST, _SIZE]
_RESCALE = [
    on("per_channel", "per_channel", field("per_channel"), equal(True, False)),
    on("output type", "output", lambda call: call.output.dtype, equal(DType.INT8, DType.INT16)),
    on("least shift", "shift", values("shift", min), above(31) | at_most(31)),
    on("scale32", "scale32", field("scale32"), equal(True), DType.INT8, DType.INT16, DType.INT32),
]
_RESIZE = [
    on("mode", "mode", field("mode"), equal("NEAREST", "BILINEAR")),
    on("scale", "scale", common(values("scale", ratios)), equal(2, 4, 0.5)),
    on("offset", "offset", common(values("offset")), equal(0) | at_most(-1)),
]
_AXIS = on("axis", "axis rank", field("axis"), equal(0, 1))
_INNER = on("inner size", "inner", inner_size, equal(1) | multiple(4, 16) | ragged(8))
_LENGTH = on("axis length", "length", axis_length, equal(2, 3) | _VECTORS | above(256))
_ALONG_AXIS = [_AXIS, _INNER, _LENGTH, _RANK]
_FORMS = equal("none", "a first scalar", "a second scalar", "a row", "a column")
_BROADCAST = on("broadcast", "broadcast", broadcast, _FORMS)
_CHANGED = on("set of changed axes", "changed", changed_axes, equal((-1,), (-2,)))
_CHANGED += on("set of changed axes", "changed rank", changed_axes, equal((-3, -2)))
_COUNT = on("input count", "count", lambda call: len(call.inputs), equal(2, 3, 4) | above(4))
_ORDERS = equal((1, 0), (0, 2, 1), (0, 3, 1, 2), (0, 2, 3, 1), (0, 1, 3, 2))
_PERMS = on("perms", "perms", field("perms"), _ORDERS)
_PERMS += on("perms", "perms width", field("perms"), equal((0, 2, 1, 3)))
_INDICES = on("index count", "indices", dim(1, 1), equal(1) | multiple(8) | ragged(4) | above(64))
_ROWS = on("row count", "rows", dim(0, 1), above(16, 256))
_BINARY = "ADD SUB MUL MAXIMUM MINIMUM GREATER EQUAL SELECT BITWISE_AND ARITHMETIC_RIGHT_SHIFT"

TABLES: dict[str, tuple[int, Table]] = {
    "CONV2D": (130, [*_CONVOLUTION, _FILTERS]),
    "DEPTHWISE_CONV2D": (100, [*_CONVOLUTION, _MULTIPLIER]),
    "CONV3D": (30, [*_CONVOLUTION, _FILTERS]),
    "TRANSPOSE_CONV2D": (60, [*_IMAGE, _FILTERS, _SMALL_KERNEL, _STRIDE, _CROP]),
    "AVG_POOL2D": (55, [*_POOL, zero_point("input_zp", 1)]),
    "MAX_POOL2D": (55, _POOL),
    "MATMUL": (80, [*_MATMUL, _BATCH, zero_point("A_zp", 2)]),
    "RESCALE": (50, [*_FLAT, *_RESCALE, zero_point("input_zp", 3)]),
    "RESIZE": (60, [_BATCH, _CHANNELS, _WIDTH, *_RESIZE]),
    "REDUCE_SUM REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_ANY ARGMAX": (90, _ALONG_AXIS),
    _BINARY: (100, [*_FLAT, _BROADCAST]),
    "CAST CLAMP TABLE SIGMOID NEGATE": (30, _FLAT),
    "PAD SLICE TILE": (70, [*_FLAT, _CHANGED]),
    "CONCAT": (30, [*_ALONG_AXIS, _COUNT]),
    "TRANSPOSE": (30, [_PERMS, _CHANNELS, _SIZE, on("width", "width", dim(-1, -1), _VECTORS)]),
    "GATHER SCATTER": (30, [_BATCH, _CHANNELS, _INDICES, _ROWS]),
}
"""For each group of operators: how many guards it gets, and from which conditions."""
_SIZES = {"last", "filters", "width", "rows", "depth", "columns", "length", "inner", "indices"}
"""A fast path is vectorised or tiled, so each guard has a condition on one of these."""


def guards(seed: int = 0, tables: Mapping[str, tuple[int, Table]] = TABLES) -> list[Guard]:
    """Distinct guards, each of which some legal call enters."""
    rng, drawn = random.Random(seed), list[Guard]()
    for ops, (count, table) in tables.items():
        found: dict[str, Guard] = {}
        while len(found) < count:
            op = rng.choice(ops.split())
            dtype = rng.choice(OPERATORS[op].rows).dtype
            rows = sorted(rng.sample(range(len(table)), rng.choice((2, 3, 3, 3))))
            conditions = tuple(rng.choice(table[row]) for row in rows)
            topics = [topic for each in conditions for topic in each.topics]
            suits_type = all(not each.types or dtype in each.types for each in conditions)
            if suits_type and len(set(topics)) == len(topics) and _SIZES.intersection(topics):
                guard = Guard(op, dtype, conditions)
                found[str(guard)] = guard
        drawn += found.values()
    return drawn


def missed(wanted: Iterable[Guard], graphs: Iterable[Graph]) -> list[Guard]:
    """The guards that no call enters. The graphs are legal, and hold their parameters' values."""
    left = defaultdict[tuple[str, DType], list[Guard]](list)
    for guard in wanted:
        left[guard.op, guard.dtype].append(guard)
    ops = {op for op, _ in left}
    for graph in graphs:
        for call in (bind(graph, node) for node in graph.main.nodes if node.op in ops):
            key = call.operator.name, call.dtype
            left[key] = [g for g in left[key] if not all(c.holds(call) for c in g.conditions)]
    return [guard for group in left.values() for guard in group]


def share_entered(wanted: list[Guard], graphs: Iterable[Graph]) -> float:
    return 1 - len(missed(wanted, graphs)) / len(wanted)


def legal_graphs(suite: Path) -> Iterator[Graph]:
    tests = (load_test(file.parent) for file in suite.rglob("desc.json"))
    return (test.graph for test in tests if not test.negative)


if __name__ == "__main__":
    print(f"{share_entered(guards(), legal_graphs(Path(sys.argv[1]))):.1%} of the guards")
