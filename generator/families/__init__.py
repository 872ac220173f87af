"""For each family of operators: its arguments, its data, its negative tests and its cuts."""

from functools import cache

from tosavec.generator.data.filling import RECIPES
from tosavec.generator.families import (  # noqa: F401  (each module registers its family)
    binary,
    cast,
    control_flow,
    convolution,
    fft,
    image,
    indexing,
    layout,
    nodes,
    pooling,
    reduction,
    rescale,
    unary,
)
from tosavec.generator.families.record import FAMILIES, Family
from tosavec.operators import Operator
from tosavec.operators.pairs import unpaired
from tosavec.operators.record import OperatorKind
from tosavec.operators.support import MX_ELEMENTS
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.spec import TOSA_1_1


@cache
def family_of(operator: Operator) -> Family:
    family = _plain_family(unpaired(operator))
    if not operator.has_blocks or operator.kind is OperatorKind.SHAPE:
        return family
    from tosavec.generator.families.tosa_1_1.blocks import with_blocks

    return with_blocks(family)


def _plain_family(operator: Operator) -> Family:
    if not operator.family:
        raise BadInput(f"{operator.name} has no tests of its own")
    if operator.version >= TOSA_1_1:
        from tosavec.generator.families.tosa_1_1 import FAMILIES_1_1

        if family := FAMILIES_1_1.get(operator.name) or FAMILIES_1_1.get(operator.family):
            return family
    return FAMILIES.get(operator.name) or FAMILIES.get(operator.like) or FAMILIES[operator.family]


@cache
def recipes_for(operator: Operator, dtype: DType) -> list[str]:
    """The data recipes that have a meaning for that operator and type."""
    if operator.is_paired:
        return recipes_for(unpaired(operator), dtype.in_blocks if dtype in MX_ELEMENTS else dtype)
    rules = family_of(operator).data_rules(dtype)
    return [name for name in RECIPES if rules.suits(name, operator, dtype)]
