"""What varies among the tests of one shape and type row: arguments, data and constants."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from tosavec.generator.building.draft import Draft, Ranges, Setting
from tosavec.generator.building.windows import GEOMETRY
from tosavec.generator.cases.origin import Span, rows_of
from tosavec.generator.cases.shapes import Layout, dimension_names
from tosavec.generator.data.blocks import BLOCK_RECIPES
from tosavec.generator.data.dot_product import DATA_SETS, is_float_dot_product
from tosavec.generator.data.filling import RECIPES, span_of
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of, recipes_for
from tosavec.operators import Operator
from tosavec.operators.pairs import unpaired
from tosavec.operators.record import OperatorKind, Role
from tosavec.schemas.errors import BadInput, choose, suggest
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph.file import check_size
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.spec import DEFAULT_SPEC
from tosavec.verify.tolerances import MIN_DOT_PRODUCTS

CONSTANTS = {"none": slice(0), "all": slice(None), "first": slice(1), "rest": slice(1, None)}
"""Which of the data inputs are constants."""
COMMON_FACTORS = ("data", "constants", "dynamic", "splat")
"""The keys of `_common_factors`. No family's `allows` looks at them."""

_FOR_FLOAT_SUMS = ("set5", "sparse", *DATA_SETS[:5], "one_sign", "lopsided", "non_finite")
_FOR_INTEGER_SUMS = ("random", "one_sign", "ties", "mixed", "pruned")
_FOR_THE_REST = ("mixed", "random", "ties", "planted", "special", "full_range", "binades", "runs")


def factors_of(setting: Setting, layout: Layout) -> Ranges:
    return _arguments(setting, layout) | _common_factors(setting)


def draft_of(setting: Setting, values: Mapping[str, Any], draw: Draw) -> Draft:
    names = dimension_names(setting.operator, len(setting.shape))
    shape = tuple(values.get(name, size) for name, size in zip(names, setting.shape, strict=True))
    check_size("input", shape)
    needed = MIN_DOT_PRODUCTS if values.get("data") in DATA_SETS else 1
    operator, row, args = setting.operator, setting.row, setting.args
    return Draft(operator, row, args, shape, setting.exact, setting.spec, values, draw, needed)


@cache
def argument_names(operator: Operator) -> list[str]:
    """Every argument that the operator has for some type and rank."""
    names = dict.fromkeys(dimension_names(operator, DEFAULT_SPEC.level.max_rank))
    for row in rows_of(operator):
        setting = Setting(operator, row, GeneratorArgs(), (2,) * 4, False, DEFAULT_SPEC)
        names |= dict.fromkeys(family_of(operator).ranges(setting))
    return list(names)


@cache
def arguments_set_by(operator: Operator, name: str) -> list[str]:
    """The arguments that a name sets: `stride` sets both stride_y and stride_x."""
    names, key = argument_names(operator), name.lower()
    found = [key] if key in names else [n for n in names if n.startswith(f"{key}_")]
    if not found:
        raise BadInput(f"{operator.name} has no argument {name!r}{suggest(name, names)}")
    return found


def _arguments(setting: Setting, layout: Layout) -> Ranges:
    """The family's ranges. The options override them, and the layout's long dimension both."""
    operator = setting.operator
    ranges = family_of(operator).ranges(setting)
    ranges |= dict.fromkeys(dimension_names(operator, len(setting.shape)), ())
    general_first = sorted(setting.args.arguments.items(), key=lambda item: len(item[0]))
    for name, values in (*general_first, *layout.long.items()):
        parts = [one for one in arguments_set_by(operator, name) if one in ranges]
        if parts and name.lower() in GEOMETRY and any(isinstance(v, tuple) for v in values):
            ranges |= dict.fromkeys(parts, ()) | {name.lower(): values}  # the axes vary together
        else:
            ranges |= dict.fromkeys(parts, values)
    return {name: values for name, values in ranges.items() if len(values)}


def data_inputs(operator: Operator) -> list[str]:
    return [arg.name for arg in operator.inputs if not arg.constant]


@cache
def has_parameters(operator: Operator) -> bool:
    """Whether it has inputs that EXT-DYNAMIC lets arrive at run time."""
    return any(arg.constant and arg.role is not Role.SHAPE for arg in operator.inputs)


def _common_factors(setting: Setting) -> Ranges:
    """How a call's inputs get their data: the factors that every operator has."""
    args, operator = setting.args, setting.operator
    inputs = data_inputs(operator)
    splats = [(choose(k, inputs, "input"), v) for k, values in args.splat.items() for v in values]
    constants = [choose(kind, CONSTANTS, "kind of constants") for kind in args.constants]
    return {
        "data": _recipes(setting),
        "constants": constants or ["none"],
        "dynamic": (args.dynamic if has_parameters(operator) else ()) or (False,),
        "splat": splats or [None],
    }


def _recipes(setting: Setting) -> list[str]:
    names = [choose(name, RECIPES, "data recipe") for name in setting.args.data]
    names = names or _default_recipes(setting)
    return [name for name in names if name in recipes_for(setting.operator, setting.dtype)]


def _default_recipes(setting: Setting) -> list[str]:
    """A narrowed range gets random data alone: Appendix A and special values ignore ranges."""
    operator, dtype = setting.operator, setting.dtype
    span = value_span(setting.args, dtype)
    if span and span_of(dtype, span) != (dtype.min, dtype.max):
        return ["random"]
    is_dot = is_float_dot_product(unpaired(operator), dtype)
    names = list(DATA_SETS) if is_dot else ["random"]
    if setting.args.no_special_tests or setting.exact or operator.kind is OperatorKind.CONTROL_FLOW:
        return names
    if is_dot or not setting.row.is_mx:
        names.append("non_finite" if is_dot else "special")
    return [*names, *BLOCK_RECIPES] if setting.row.is_mx else names


def sharpest_recipes(operator: Operator, dtype: DType) -> list[str]:
    """Those that are worth a test at any shape, by how many kinds of fault they show."""
    names: tuple[str, ...]
    if dtype.is_mx:
        names = (*BLOCK_RECIPES, "random")
    elif is_float_dot_product(unpaired(operator), dtype):
        names = _FOR_FLOAT_SUMS
    else:
        names = _FOR_INTEGER_SUMS if operator.dot else _FOR_THE_REST
    return [name for name in names if name in recipes_for(operator, dtype)]


def value_span(args: GeneratorArgs, dtype: DType) -> Span:
    """The range for this type. The other must stay out of the name, or one test would have two."""
    given = args.fp_values_range if dtype.is_float else args.int_values_range
    if not given or dtype is DType.BOOL:
        return None
    return number_text(given[0]), number_text(given[1])


def number_text(value: object) -> str:
    """One spelling for 2, 2.0 and "2"."""
    text = str(value).strip().lower()
    if text.removeprefix("-").isdecimal() and len(text) < 21 and 2**53 < abs(int(text)) <= 2**63:
        return text  # a float would round this int64
    try:
        return repr(float(text)).removesuffix(".0")
    except ValueError:
        return text
