"""What the cases of a profile share, however they are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from msgspec import structs

from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.descriptors import Broken
from tosavec.generator.draw import seed_of
from tosavec.generator.families import family_of
from tosavec.operators import Call, IllegalGraph, Operator, Unpredictable
from tosavec.operators.errors import check_products
from tosavec.operators.rules import check, type_row
from tosavec.operators.support import I4, Support, TypeRow
from tosavec.schemas.device import Device
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.formats.dtypes import DType, Shape
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.graph.file import check_size
from tosavec.schemas.profiles import TYPE_NAMES
from tosavec.schemas.spec import DEFAULT_SPEC, LEVEL_8K, Spec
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
        if self.spec.level != LEVEL_8K:
            words = [*words, f"level{self.spec.level.name}"]
        name = naming.name_of(op, words)
        data = Recipe(recipe, seed_of(self.seed, name), *spans, dict(fixed))
        if broken and self.device:
            data = structs.replace(data, limits=self.device)
        return Case(name, op, self.group, self.tier, support, graph, data, self.tolerance, broken)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A generated case, with what a profile's `selection` may ask about it."""

    case: Case
    row: TypeRow
    shape: Shape = ()
    """As given or drawn, before it was broadcast or grew to suit the attributes."""
    call: Call | None = None
    changed: frozenset[str] = frozenset()
    """The arguments whose values were changed to fit a given shape."""


def fixed_values(tensors: Mapping[str, Tensor]) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(map(str, tensor.dtype.widen(tensor.data).ravel().tolist()))
        for name, tensor in tensors.items()
    }


def rows_of(operator: Operator) -> tuple[TypeRow, ...]:
    """The type rows of its tests."""
    return family_of(operator).rows or operator.rows


def output_type(operator: Operator, row: TypeRow) -> DType:
    """Control flow and variables hand on the type of their data."""
    return row.types.get(operator.outputs[0].type, row.dtype)


def _names_of(row: TypeRow) -> list[DType]:
    """The input's type; a convolution with int4 weights also goes by int4, as in Arm's files."""
    return [row.dtype, I4] if row.types.get("weight_t") is I4 else [row.dtype]


@cache
def types_of(operator: Operator) -> list[DType]:
    return list(dict.fromkeys(dtype for row in rows_of(operator) for dtype in _names_of(row)))


def chosen_rows(operator: Operator, dtypes: Sequence[str]) -> list[TypeRow]:
    """The rows of those types, or with none named, all."""
    wanted = [DType(choose(name, TYPE_NAMES, "type")) for name in dtypes]
    have = types_of(operator)
    if lacking := [dtype for dtype in wanted if dtype not in have]:
        raise BadInput(f"{operator.name} has no {lacking[0]} input; it has {', '.join(have)}")
    return [row for row in rows_of(operator) if not wanted or set(_names_of(row)) & set(wanted)]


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
