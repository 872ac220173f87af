"""Random graphs with block-scaled tensors.

Few operators take these types, and many steps after one make the allowed range too wide. So a
graph grows by the rows that can read its tensors, and takes back each step that leaves it blunt.
"""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

from tosavec.generator.building.blocks import suits_blocks
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.draw import Draw
from tosavec.generator.graphs.case import GraphCase
from tosavec.generator.graphs.growth import Growth, place_for, rows_reading
from tosavec.generator.graphs.random import choose_outputs, shared_operands
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.graphs.values import CAST_BLOCK_RECIPES, UNEVEN_BLOCK_RECIPES
from tosavec.operators import Call, Operator
from tosavec.operators.pairs import unpaired
from tosavec.operators.support import F16, TypeRow
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.spec import Spec

Rows = Mapping[Operator, Sequence[TypeRow]]

_SHAPES = (
    *((128,), (5, 64), (32, 32)),
    *((1, 4, 96), (2, 3, 64), (3, 3, 32), (2, 2, 160)),
    *((1, 4, 4, 32), (2, 3, 3, 32), (1, 3, 4, 64)),
    (1, 3, 2, 3, 32),
)
_SIZES = range(8, 4000)
"""Of a result. It takes a few dozen blocks to show a misplaced scale."""
_WIDTHS = (2, 3, 5, BLOCK_SIZE)
"""Of a product's result. One of a whole block can be cast to blocks again."""
_ARGUMENTS: dict[str, dict[str, Sequence[int]]] = {
    **{name: {"w": _WIDTHS} for name in ("matmul_t", "matmul_t_block_scaled")},
    **{name: {"oc": _WIDTHS} for name in ("conv2d", "conv2d_block_scaled", "transpose_conv2d")},
    "reshape": {"rank": (1, 2, 3, 3, 4, 4, 5)},
}
_WEIGHTS: Mapping[str, int] = {
    "CAST": 8,
    **dict.fromkeys(("MATMUL_T", "CONV2D"), 5),
    **dict.fromkeys(("CONV3D", "TRANSPOSE_CONV2D"), 3),
    **dict.fromkeys(("RESHAPE", "TRANSPOSE", "GATHER", "ROW_GATHER", "RESIZE"), 2),
}
"""How often each is tried for a step with blocks. Default: once."""
_FEEDERS = ("CAST", "REVERSE", "TRANSPOSE")
_ATTEMPTS_EACH = 30


@dataclass(frozen=True, eq=False)
class BlockGraphs:
    """What a selection leaves of them."""

    types: tuple[DType, ...]
    """Each graph has one of these: a block-scaled type, or the elements' of paired operators."""
    with_blocks: Rows
    plain: Rows
    """For the tensors before and after the blocks."""
    weights: Mapping[str, int]
    """How often each plain operator is tried."""


def keeps_scales(row: TypeRow) -> bool:
    """The pseudocode casts a scale to the accumulator's type, and a graph's may not fit fp16."""
    return row.types.get("acc_t") is not F16


def block_case(kind: BlockGraphs, size: int, draw: Draw, spec: Spec) -> GraphCase:
    """Raises BadInput if no sharp graph of that size came of it."""
    dtype = draw.one_of(kind.types)
    growth = Growth(
        draw, _ARGUMENTS, Sketch(spec=spec), sizes=_SIZES, recipe=CAST_BLOCK_RECIPES[-1]
    )
    grower = _Grower(kind, _extensions(kind, dtype, draw), growth)
    for _ in range(_ATTEMPTS_EACH * size):
        if not grower.count:
            grower.start(dtype)
        elif grower.count < size:
            grower.step(size)
    sketch = grower.growth.sketch
    if grower.count < size:
        raise BadInput("no sharp graph of that size")
    choose_outputs(sketch, draw)
    # A RESIZE may choose new scales near the input's, so those have to be the ones of a cast.
    is_resized = any(node.op == "RESIZE" for node in sketch.builder.nodes)
    recipes = CAST_BLOCK_RECIPES if is_resized else UNEVEN_BLOCK_RECIPES + CAST_BLOCK_RECIPES
    name, make = f"graph_random_{size}_{dtype.short}", partial(copy, sketch)
    return GraphCase(name, "random", DEFAULT_TIER, draw.seed, (), make, recipes=recipes)


def _extensions(kind: BlockGraphs, dtype: DType, draw: Draw) -> frozenset[str]:
    """Those that a graph may use: the fewest for each operator, so that many devices can run it.

    Half of the graphs may use those of one more row, and so mix types.
    """
    tables = ([r for r in rows if dtype in r.types.values()] for rows in kind.with_blocks.values())
    needs = [[row.support.extensions for row in rows] for rows in tables if rows]
    chosen = [min(own, key=len) for own in needs]
    if draw.number(0, 1):
        chosen.append(draw.one_of(draw.one_of([own for own in needs if len(own) > 2] or needs)))
    return frozenset().union(*chosen)


def _suits_blocks(tensor: Tensor) -> bool:
    return suits_blocks(tensor.shape, is_exact=True)


@dataclass
class _Grower:
    kind: BlockGraphs
    extensions: frozenset[str]
    growth: Growth

    @property
    def draw(self) -> Draw:
        return self.growth.draw

    @property
    def count(self) -> int:
        return sum(not node.is_constant for node in self.growth.sketch.builder.nodes)

    def start(self, dtype: DType) -> None:
        """Try a first operator, which has that type in an operand or in its result."""
        operator = self._one_of(self.kind.with_blocks, _WEIGHTS)
        rows = [row for row in self.kind.with_blocks[operator] if dtype in row.types.values()]
        shapes = [shape for shape in _SHAPES if len(shape) in legal_ranks(operator)]
        if call := self._call_of(operator, rows, self.draw.one_of(shapes)):
            growth = self.growth.copy()
            growth.add(call, {})
            self._keep_if_sharp(growth)

    def step(self, size: int) -> None:
        """Try one more operator, and where there is room, another that feeds it."""
        source = self._source()
        call = self._reading(source)
        place = place_for(call, source, self.draw) if call else None
        if not call or place is None:
            return
        growth = self.growth.copy()
        given = shared_operands(growth, call, place) | {place: source}
        if self.count + 2 <= size:
            given |= self._fed(growth, call, given)
        given = self._with_scales(call, given)
        if growth.is_lively(call, given):
            growth.add(call, given)
            self._keep_if_sharp(growth)

    def _keep_if_sharp(self, growth: Growth) -> None:
        if growth.copy().is_sharp():
            self.growth = growth

    def _source(self) -> Tensor:
        """Often the latest result, and else one of whole blocks. A pair goes by its elements."""
        results = [t for t in self.growth.sketch.results if t.dtype is not DType.FP8UE8M0]
        if self.draw.number(0, 1):
            return results[-1]
        return self.draw.one_of(list(filter(_suits_blocks, results)) or results)

    def _one_of(self, operators: Iterable[Operator], weights: Mapping[str, int]) -> Operator:
        weighted = ((op, weights.get(unpaired(op).name, 1)) for op in operators)
        return self.draw.one_of([op for op, times in weighted for _ in range(times)])

    def _readers(self, rows: Rows, source: Tensor) -> Rows:
        operators = (op for op in rows if source.rank in legal_ranks(op))
        reading = ((op, rows_reading(op, source.dtype, among=rows[op])) for op in operators)
        return {op: own for op, own in reading if own}

    def _reading(self, source: Tensor) -> Call | None:
        """A call that has an operand like it. A plain tensor often goes into blocks again."""
        has_blocks = source.dtype.is_block_scaled or self._scales_of(source)
        readers, weights = self._readers(self.kind.with_blocks, source), _WEIGHTS
        if not has_blocks and not (readers and _suits_blocks(source) and self.draw.number(0, 2)):
            readers, weights = self._readers(self.kind.plain, source), self.kind.weights
        if not readers:
            return None
        operator = self._one_of(readers, weights)
        return self._call_of(operator, readers[operator], source.shape)

    def _call_of(self, operator: Operator, rows: Sequence[TypeRow], shape: Shape) -> Call | None:
        rows = [row for row in rows if self.extensions.issuperset(row.support.extensions)]
        return self.growth.call_of(operator, self.draw.one_of(rows), shape) if rows else None

    def _fed(self, growth: Growth, call: Call, given: Mapping[int, Tensor]) -> dict[int, Tensor]:
        """Now and then, a new block-scaled operand is moved or cast first, as weights are."""
        places = [at for at, t in enumerate(call.inputs) if t.dtype.is_block_scaled]
        places = [at for at in places if at not in given]
        feeders = [op for op in self.kind.with_blocks if op.name in _FEEDERS]
        if not places or not feeders or self.draw.number(0, 1):
            return {}
        place, operator = self.draw.one_of(places), self.draw.one_of(feeders)
        wanted, result = call.inputs[place], operator.outputs[0]
        rows = self.kind.with_blocks[operator]
        rows = [row for row in rows if result.type_in(row.types) is wanted.dtype]
        feeder = self._call_of(operator, rows, wanted.shape)
        if not feeder:
            return {}
        if perms := feeder.attributes.perms:  # it is the result that must have this shape
            shape = tuple(wanted.shape[perms.index(axis)] for axis in range(wanted.rank))
            feeder = replace(feeder, inputs=(replace(wanted, shape=shape),), outputs=(wanted,))
        leaf = growth.sketch.leaf(feeder.inputs[0], is_constant=bool(self.draw.number(0, 2)))
        return {place: growth.add(feeder, {0: leaf})[0]}

    def _scales_of(self, elements: Tensor) -> Tensor | None:
        """Those that a paired operator gave with them."""
        builder = self.growth.sketch.builder
        pairs = (node.outputs for node in builder.nodes if len(node.outputs) == 2)
        return next((builder.tensors[b] for a, b in pairs if a == elements.name), None)

    def _with_scales(self, call: Call, given: Mapping[int, Tensor]) -> dict[int, Tensor]:
        """Elements that have scales of their own are read with those."""
        scales = {}
        for place, (arg, _) in enumerate(call.arguments):
            if arg.holds_scales and place - 1 in given:
                scales[place] = self._scales_of(given[place - 1])
        return {**given, **{place: own for place, own in scales.items() if own}}
