"""What the cases of a profile share, however they are made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from msgspec import structs

from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.descriptors import Broken
from tosavec.generator.draw import seed_of
from tosavec.generator.families import family_of
from tosavec.generator.numbers import texts_with_scales
from tosavec.operators import Call, IllegalGraph, Operator, Unpredictable
from tosavec.operators.errors import check_products
from tosavec.operators.rules import check, type_row
from tosavec.operators.support import BF16, F32, FP8S, I4, Support, TypeRow
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.formats.names import type_named
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.graph.file import check_size
from tosavec.schemas.selection import check_version
from tosavec.schemas.spec import DEFAULT_SPEC, TOSA_1_1, Spec
from tosavec.schemas.suite.compliance import Tolerance
from tosavec.schemas.suite.testcase import Recipe

Span = tuple[str, str] | None


@dataclass(frozen=True)
class Origin:
    """What all the cases of one group in a profile share."""

    operator: Operator
    group: str
    tier: str
    tolerance: Tolerance = field(hash=False)
    seed: int
    spec: Spec = DEFAULT_SPEC
    device: Device | None = None
    """The limits that its cases are adapted to."""

    def case(
        self,
        words: Sequence[str],
        support: Support,
        graph: Graph,
        recipe: str,
        fixed: Mapping[str, tuple[str, ...]] = {},
        spans: tuple[Span, Span] = (None, None),
        broken: Broken | None = None,
    ) -> Case:
        """`spans` are the ranges of floating-point and of integer data."""
        op = self.operator.name
        name = naming.name_of(op, [*words, *naming.level_words(self.spec)])
        data = Recipe(recipe, seed_of(self.seed, name), *spans, dict(fixed))
        name += naming.version_suffix(self.spec)  # a test has the same data in each version
        if broken and self.device:
            data = structs.replace(data, limits=self.device)
        return Case(name, op, self.group, self.tier, support, graph, data, self.tolerance, broken)


@frozen_object
class Candidate:
    """A generated case, with what a profile's `selection` may ask about it."""

    case: Case
    row: TypeRow
    shape: Shape = ()
    """As given or drawn, before it was broadcast or grew to suit the attributes."""
    call: Call | None = None
    changed: frozenset[str] = frozenset()
    """The arguments whose values were changed to fit a given shape."""
    change_for_blocks: str = ""
    """How a given dimension was changed to have whole blocks."""


def fixed_values(tensors: Mapping[str, Tensor]) -> dict[str, tuple[str, ...]]:
    return {name: _texts(tensor.dtype, tensor.data) for name, tensor in tensors.items()}


def _texts(dtype: DType, stored: Array) -> tuple[str, ...]:
    scaled = texts_with_scales(dtype, stored)
    values = dtype.widen(stored) if scaled is None else scaled
    return tuple(map(str, values.ravel().tolist()))


def rows_of(operator: Operator) -> tuple[TypeRow, ...]:
    """The type rows of its tests."""
    return family_of(operator).rows or operator.rows


def output_type(operator: Operator, row: TypeRow) -> DType:
    """Control flow and variables hand on the type of their data."""
    return row.types.get(operator.outputs[0].type, row.dtype) if operator.outputs else row.dtype


def _names_of(row: TypeRow) -> list[DType]:
    """The input's type; a convolution with int4 weights also goes by int4, as in Arm's files."""
    return [row.dtype, I4] if row.types.get("weight_t") is I4 else [row.dtype]


@cache
def types_of(operator: Operator) -> list[DType]:
    return list(dict.fromkeys(dtype for row in rows_of(operator) for dtype in _names_of(row)))


def chosen_rows(operator: Operator, dtypes: Sequence[str]) -> list[TypeRow]:
    """The rows of those types, or with none named, all."""
    wanted = [DType(type_named(name)) for name in dtypes]
    check_version(replace(DEFAULT_SPEC, version=operator.version), wanted)
    have = types_of(operator)
    if lacking := [dtype for dtype in wanted if dtype not in have]:
        raise BadInput(f"{operator.name} has no {lacking[0]} input; it has {', '.join(have)}")
    return [row for row in rows_of(operator) if not wanted or set(_names_of(row)) & set(wanted)]


def _sums_of(row: TypeRow) -> str:
    """How long a sum of this row can be before its bound allows any result."""
    out_t = row.types.get("out_t")
    acc_t = row.types.get("acc_t", out_t)
    if (row.dtype in FP8S or row.dtype.is_block_scaled) and acc_t is F32 and out_t is not F32:
        return "unbounded"  # TOSA 1.1 lets it lose ten bits of the output, which has no more
    return "short" if acc_t is BF16 else "long"


ROW_KINDS: dict[str, Callable[[TypeRow], bool]] = {
    "1.0": lambda row: row.support.since < TOSA_1_1,
    "1.1": lambda row: row.support.since >= TOSA_1_1,
    "mx": lambda row: row.is_mx,
    "plain": lambda row: not row.is_mx,
    "mixed": lambda row: row.is_mixed,
    "unmixed": lambda row: not row.is_mixed,
    "long_sums": lambda row: _sums_of(row) == "long",
    "short_sums": lambda row: _sums_of(row) == "short",
    "bounded_sums": lambda row: _sums_of(row) != "unbounded",
    "unbounded_sums": lambda row: _sums_of(row) == "unbounded",
}


def of_kinds(rows: Sequence[TypeRow], kinds: Sequence[str]) -> list[TypeRow]:
    """The rows that are of all those kinds."""
    tests = [ROW_KINDS[choose(kind, ROW_KINDS, "kind of type row")] for kind in kinds]
    return [row for row in rows if all(test(row) for test in tests)]


def check_call(call: Call) -> None:
    """Prove that a positive test breaks no rule, and is within our limits."""
    try:
        check(call)
    except (IllegalGraph, Unpredictable) as error:
        shapes = ", ".join(f"{t.name} {t}" for t in call.inputs + call.outputs)
        raise BadInput(f"{error}; here {shapes}") from None
    for tensor in call.inputs + call.outputs:
        check_size(tensor.name, tensor.shape)
    check_products(call.operator.products(call))


def support_of(call: Call) -> Support:
    row = type_row(call)
    assert row
    return row.support & call.operator.needs(call)
