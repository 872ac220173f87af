"""How the tensors of a random test are filled, and which of them are constants."""

from dataclasses import replace
from functools import cache

from tosavec.generator.building.draft import Composite, Draft
from tosavec.generator.cases.factors import has_parameters
from tosavec.generator.data.blocks import BLOCK_RECIPES
from tosavec.generator.data.dot_product import is_float_dot_product
from tosavec.generator.data.filling import RECIPES
from tosavec.generator.families import recipes_for
from tosavec.generator.fuzz.choices import Choices
from tosavec.generator.fuzz.domains import Bands, Domain, values_of
from tosavec.operators import Call, Operator
from tosavec.operators.pairs import unpaired
from tosavec.operators.record import OperatorKind, Role
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.ops_info.generator_args import GeneratorArgs

_WEIGHTS: dict[str, float] = {
    "random": 8,
    "mixed": 5,
    "special": 3,
    "ties": 3,
    "planted": 5,
    "non_finite": 2,
}
_WEIGHTS |= dict.fromkeys(BLOCK_RECIPES, 8)
_WEIGHTS |= {"one_sign": 2, "sparse": 3, "flat": 0.5, "ones": 0}
"""Any other recipe has 1."""
_HIDING_TERMS = ("binades", "special", "nearby", "bit_patterns", "full_range", "runs")
"""In a sum of floats, their huge values would hide the rest, or overflow in some orders."""
_SLOW = ("mixed", "nearby", "bit_patterns", "ties", "neighbours", "runs")
_MOST_FOR_SLOW = 20_000
_FLOAT_RANGES = ((-1, 1), (0, 1), (0.25, 4), (-2, -0.5), (-0.01, 0.01))
_WIDE_RANGES = ((-20, 20), (0, 100), (-300, 300), (-70000, 70000))
_INTEGER_RANGES = ((-3, 3), (0, 1), (0, 127), (-128, 0), (-1000, 1000), (-70000, 70000))
_CONSTANTS = ("none",) * 6 + ("rest",) * 3 + ("first", "all")
_WITH_WEIGHTS = _CONSTANTS + ("rest",) * 3
_SPLATS: Bands = {(0, 1): 30, (-1, 2): 20, (3, 4, 8, -2): 10}
_FLOAT_SPLATS: Bands = {**_SPLATS, (0.5, 0.25, -0.5): 10}


def with_data_choices(
    choices: Choices, built: Call | Composite, size: int, allows_dynamic: bool
) -> Draft:
    """The draft that the call was built from, with the factors that every operator has."""
    operator, dtype, values = choices.operator, choices.row.dtype, choices.values
    values["data"] = _recipes(operator, dtype, size > _MOST_FOR_SLOW).sample(choices.draw)
    draft = choices.drafted
    if RECIPES[values["data"]].ranged and choices.chance(25):
        wide = () if operator.dot else _WIDE_RANGES
        floats, integers = map(choices.draw.one_of, (_FLOAT_RANGES + wide, _INTEGER_RANGES))
        draft = replace(
            draft, args=GeneratorArgs(fp_values_range=floats, int_values_range=integers)
        )
    if isinstance(built, Call):
        may_be_dynamic = has_parameters(operator) and allows_dynamic
        values["dynamic"] = may_be_dynamic and choices.chance(12)
        values["constants"] = choices.draw.one_of(_WITH_WEIGHTS if operator.dot else _CONSTANTS)
        values["splat"] = _splat(choices, built) if choices.chance(10) else None
    return draft


@cache
def _recipes(operator: Operator, dtype: DType, is_large: bool) -> Domain:
    names = set(recipes_for(operator, dtype))
    if is_float_dot_product(unpaired(operator), dtype):
        names -= set(_HIDING_TERMS)
    weights = {name: _WEIGHTS.get(name, 1) for name in sorted(names)}
    if is_large:
        weights |= dict.fromkeys(sorted(names.intersection(_SLOW)), 0.2)
    return Domain.of({name: weight for name, weight in weights.items() if weight})


def _splat(choices: Choices, call: Call) -> tuple[str, object] | None:
    """An input to make a constant of one value. Most often the last, as in x * 2."""
    operator = call.operator
    args = [arg for arg in operator.inputs if arg.role in (Role.DATA, Role.CONDITION)]
    if operator.is_paired or choices.row.is_mx:
        return None
    if operator.kind is not OperatorKind.PLAIN or (len(args) == 1 and choices.chance(70)):
        return None
    arg = args[-1] if choices.chance(50) else choices.draw.one_of(args)
    is_free = operator.elementwise or operator.moves_data
    return arg.name, _splat_values(call[arg.name].dtype, is_free).sample(choices.draw)


@cache
def _splat_values(dtype: DType, is_free: bool) -> Domain:
    """Where a result has many terms, a large one could overflow in some orders."""
    if dtype is DType.BOOL:
        return Domain.of({(0, 1): 1})
    usual = _FLOAT_SPLATS if dtype.is_float else _SPLATS
    return values_of(dtype, usual, with_nan=True) if is_free else Domain.of({(0, 1, -1): 1})
