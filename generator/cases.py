"""From one item of `generator_args` to its cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from tosavec.generator import naming
from tosavec.generator.builder import graph_of
from tosavec.generator.case import Broken, Case
from tosavec.generator.covering import STRENGTHS, combinations
from tosavec.generator.data import RECIPES
from tosavec.generator.data.dot_product import DATA_SETS, is_float_dot_product
from tosavec.generator.data.filling import span_of
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.families import FAMILIES
from tosavec.generator.families.draft import Composite, Draft, Ranges, Setting
from tosavec.generator.negative import (
    DEPTHS,
    Negative,
    control_flow_negatives,
    error_rules,
    negatives,
)
from tosavec.generator.numbers import number
from tosavec.generator.shapes import Layout, dimension_names, layouts
from tosavec.operators import OPERATORS, Call, IllegalGraph, Operator, Unpredictable
from tosavec.operators.evaluator import bind
from tosavec.operators.rules import check, type_row
from tosavec.operators.support import BOTH, EXT_DYNAMIC, Support, TypeRow
from tosavec.schemas.compliance import Tolerance
from tosavec.schemas.dtypes import DType
from tosavec.schemas.errors import BadInput, choose, suggest
from tosavec.schemas.generator_args import GeneratorArgs, Range
from tosavec.schemas.graph import Graph, Tensor
from tosavec.schemas.graph_file import check_size
from tosavec.schemas.testcase import Recipe
from tosavec.verify.tolerances import MIN_DOT_PRODUCTS

_CONSTANTS = {"none": slice(0), "all": slice(None), "first": slice(1), "rest": slice(1, None)}


@dataclass(frozen=True)
class Origin:
    """What all the cases of one group in a profile share."""

    operator: Operator
    group: str
    tier: str
    tolerance: Tolerance
    seed: int

    def case(
        self,
        words: Sequence[str],
        support: Support,
        graph: Graph,
        recipe: str,
        fixed: Mapping[str, tuple[str, ...]] = {},
        args: GeneratorArgs = GeneratorArgs(),  # noqa: B008  (frozen)
        broken: Broken | None = None,
    ) -> Case:
        op = self.operator.name
        name = naming.name_of(op, words)
        ranges = _texts(args.fp_values_range), _texts(args.int_values_range)
        data = Recipe(recipe, seed_of(self.seed, name), *ranges, dict(fixed))
        return Case(name, op, self.group, self.tier, support, graph, data, self.tolerance, broken)


def _texts(given: Range | None) -> tuple[str, str] | None:
    return given and (_text(given[0]), _text(given[1]))


def _text(value: object) -> str:
    """One spelling for 2, 2.0 and "2"."""
    text = str(value).strip().lower()
    try:
        return repr(float(text)).removesuffix(".0")
    except ValueError:
        return text


def fixed_values(tensors: Mapping[str, Tensor]) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(map(str, tensor.dtype.widen(tensor.data).ravel().tolist()))
        for name, tensor in tensors.items()
    }


@cache
def rows_of(operator: Operator) -> tuple[TypeRow, ...]:
    """Control flow has no types of its own: its tests carry those that REVERSE can."""
    if operator.group != "control_flow":
        return operator.rows
    needs = operator.rows[0].support
    return tuple(replace(row, support=row.support & needs) for row in OPERATORS["REVERSE"].rows)


def data_type(row: TypeRow) -> DType:
    return next(iter(row.types.values()))


def chosen_rows(operator: Operator, dtypes: Sequence[str]) -> list[TypeRow]:
    rows = rows_of(operator)
    have = dict.fromkeys(map(data_type, rows))
    wanted = [DType.parse(name) for name in dtypes]
    if lacking := [dtype for dtype in wanted if dtype not in have]:
        raise BadInput(f"{operator.name} has no {lacking[0]} input; it has {', '.join(have)}")
    return [row for row in rows if not wanted or data_type(row) in wanted]


def positive_cases(origin: Origin, args: GeneratorArgs, row: TypeRow) -> Iterator[Case]:
    operator, family = origin.operator, FAMILIES[origin.operator.name]
    strength = choose(args.combine, STRENGTHS, "way to combine")
    key = seed_of(operator.name, row, args.seed, args.target_rank, args.tensor_dim_range, args.data)
    for turn, layout in enumerate(layouts(operator, args, Draw(key))):
        setting = Setting(operator, row, args, layout.shape, layout.exact)
        factors = _arguments(setting, layout) | _treatments(setting)
        allows = family.allows and partial(family.allows, setting)
        for index, values in enumerate(combinations(factors, strength, allows, turn + key % 60)):
            yield _case(origin, _draft(setting, values, Draw(seed_of(key, turn, index))))


def _draft(setting: Setting, values: dict[str, Any], draw: Draw) -> Draft:
    names = dimension_names(setting.operator, len(setting.shape))
    shape = tuple(values.get(name, size) for name, size in zip(names, setting.shape, strict=True))
    if not all(isinstance(size, int) for size in shape):
        raise BadInput(f"a dimension takes whole numbers, not {shape}")
    needed = MIN_DOT_PRODUCTS if values.get("data") in DATA_SETS else 1
    return Draft(
        setting.operator, setting.row, setting.args, shape, setting.exact, values, draw, needed
    )


@cache
def argument_names(operator: Operator) -> list[str]:
    """Every argument that the operator has for some type and rank."""
    names = dict.fromkeys(dimension_names(operator, 6))
    for row in rows_of(operator):
        setting = Setting(operator, row, GeneratorArgs(), (2,) * 4, False)
        names |= dict.fromkeys(FAMILIES[operator.name].ranges(setting))
    return list(names)


def _spread(operator: Operator, name: str) -> list[str]:
    """The arguments that a name sets: `stride` sets both stride_y and stride_x."""
    names, key = argument_names(operator), name.lower()
    found = [key] if key in names else [n for n in names if n.startswith(f"{key}_")]
    if not found:
        raise BadInput(f"{operator.name} has no argument {name!r}{suggest(name, names)}")
    return found


def _arguments(setting: Setting, layout: Layout) -> Ranges:
    """The family's ranges, under the profile's, under the layout's long dimension."""
    operator = setting.operator
    ranges = FAMILIES[operator.name].ranges(setting)
    ranges |= dict.fromkeys(dimension_names(operator, len(setting.shape)), ())
    general_first = sorted(setting.args.arguments.items(), key=lambda item: len(item[0]))
    for name, values in (*general_first, *layout.long.items()):
        if not values:
            raise BadInput(f"the argument {name} has no values")
        ranges |= {one: values for one in _spread(operator, name) if one in ranges}
    return {name: values for name, values in ranges.items() if len(values)}


def _treatments(setting: Setting) -> Ranges:
    """How a call's inputs get their data: the factors that every operator has."""
    args, operator = setting.args, setting.operator
    default = tuple(_CONSTANTS) if args.random_const_inputs else ("none",)
    has_parameters = any(arg.constant and arg.type is not DType.SHAPE for arg in operator.inputs)
    inputs = [arg.name for arg in operator.inputs if not arg.constant]
    splats = [(choose(k, inputs, "input"), v) for k, values in args.splat.items() for v in values]
    return {
        "data": _recipes(setting),
        "constants": [
            choose(c, _CONSTANTS, "kind of constants") for c in args.constants or default
        ],
        "dynamic": (args.dynamic if has_parameters else ()) or (False,),
        "splat": splats or [None],
    }


def _recipes(setting: Setting) -> list[str]:
    args, operator, dtype = setting.args, setting.operator, setting.dtype
    names = [choose(name, RECIPES, "data recipe") for name in args.data]
    if not names:
        given = args.fp_values_range if dtype.is_float else args.int_values_range
        is_confined = given and span_of(dtype, (str(given[0]), str(given[1]))) != (
            dtype.min,
            dtype.max,
        )
        is_dot = is_float_dot_product(operator, dtype)
        names = list(DATA_SETS) if is_dot and not is_confined else ["random"]
        if not (
            args.no_special_tests
            or is_confined
            or setting.exact
            or operator.group == "control_flow"
        ):
            names.append("non_finite" if is_dot else "special")
    return [name for name in names if RECIPES[name].applies(operator, dtype)]


def _case(origin: Origin, draft: Draft) -> Case:
    built, args = FAMILIES[origin.operator.name].build(draft), draft.args
    args = replace_ranges(args, draft.dtype)
    data_words = [draft["data"]]
    for given in (_texts(args.fp_values_range), _texts(args.int_values_range)):
        if given:
            span_of(draft.dtype, given)
            data_words.append("to".join(given).replace("+", ""))
    if isinstance(built, Composite):
        words = [naming.shape_word(draft.shape), draft.dtype.short, *built.words, *data_words]
        support = draft.row.support & _needs_of(built.graph)
        return origin.case(
            words, support, built.graph, draft["data"], fixed_values(built.fixed), args
        )
    check_call(built)
    positions = [
        i for i, a in enumerate(built.operator.input_args(len(built.inputs))) if not a.constant
    ]
    constants = positions[_CONSTANTS[draft["constants"]]]
    if args.num_const_inputs_concat is not None and built.operator.name == "CONCAT":
        constants = positions[: args.num_const_inputs_concat]
    if splat := draft["splat"]:
        position = built.operator.position[splat[0]]
        constants = sorted({*constants, position})
        value = naming.number_word(number(built.inputs[position].dtype, splat[1]))
        data_words.append(f"splat{position}is{value}")
    if constants:
        data_words.append(
            "const" + ("" if constants == positions else "".join(map(str, constants[:4])))
        )
    graph, inputs, names = graph_of(built, constants, draft["dynamic"])
    fixed = fixed_values(inputs) | ({names[position]: (_text(splat[1]),)} if splat else {})
    words = [*naming.call_words(built, draft.row), *data_words, *["dyn"] * draft["dynamic"]]
    support = support_of(built) & (EXT_DYNAMIC if draft["dynamic"] else BOTH)
    return origin.case(words, support, graph, draft["data"], fixed, args)


def replace_ranges(args: GeneratorArgs, dtype: DType) -> GeneratorArgs:
    """Only the range that applies, so that the other does not make a second name for one test."""
    if dtype.is_float:
        return GeneratorArgs(
            fp_values_range=args.fp_values_range,
            num_const_inputs_concat=args.num_const_inputs_concat,
        )
    given = args.int_values_range if dtype.is_int else None
    return GeneratorArgs(
        int_values_range=given, num_const_inputs_concat=args.num_const_inputs_concat
    )


def check_call(call: Call) -> None:
    """Prove that a positive test breaks no rule, and is within our limits."""
    try:
        check(call)
    except (IllegalGraph, Unpredictable) as error:
        shapes = ", ".join(f"{t.name} {t}" for t in call.inputs + call.outputs)
        raise BadInput(f"{error}; here {shapes}") from None
    for tensor in call.inputs + call.outputs:
        check_size(tensor.name, tensor.shape)


def support_of(call: Call) -> Support:
    row = type_row(call)
    assert row
    return row.support & call.operator.needs(call) if call.operator.needs else row.support


def _needs_of(graph: Graph) -> Support:
    """What all the operators of a longer graph need together."""
    support = BOTH
    for block in graph.blocks.values():
        alone = Graph({block.name: block, **graph.blocks})
        for node in block.nodes:
            call = bind(alone, node)
            check_call(call)
            support &= support_of(call)
    return support


def negative_cases(origin: Origin, args: GeneratorArgs, rows: Sequence[TypeRow]) -> Iterator[Case]:
    """Each profile gets every rule in its plainest row; other rows add the rules that need them."""
    depth = choose(args.negative_tests, DEPTHS, "depth of negative tests")
    operator = origin.operator
    wanted, found, profiles = {rule.name for rule in error_rules(operator)}, set[str](), set[str]()
    for row in sorted(rows, key=lambda row: len(row.support.extensions)):
        is_new = not profiles.issuperset(row.support.profiles)
        if depth == "none" or operator.group == "variable" or not (is_new or wanted - found):
            continue
        made = _negatives(
            operator, row, depth == "positions" and not found, () if is_new else found
        )
        profiles.update(row.support.profiles)
        for negative in made[:1] if depth == "one" else made:
            found.add(rule := negative.rule.name)
            words = ["ERRORIF", rule, *naming.type_words(operator, row), negative.change.lower()]
            yield origin.case(
                words, row.support, negative.graph, "ones", broken=Broken(rule, negative.rule.text)
            )
        if depth == "one":
            return


def _negatives(operator: Operator, row: TypeRow, positions: bool, known: Any) -> list[Negative]:
    if operator.group == "control_flow":
        return [
            n
            for n in control_flow_negatives(operator.name, data_type(row))
            if n.rule.name not in known
        ]
    return negatives(base_call(operator, row), positions, known)


def base_call(operator: Operator, row: TypeRow) -> Call:
    """The plainest valid call of a row, with each argument's first value."""
    family = FAMILIES[operator.name]
    shape = {"RESIZE": (1, 40, 37, 2), "SCATTER": (2, 4, 3)}.get(operator.name)
    args = GeneratorArgs(tensor_dim_range=(2, 3))
    shape = shape or (2, 4, 8, 3, 5)[: len(dimension_names(operator, 3))]
    setting = Setting(operator, row, args, shape, False)
    values: dict[str, Any] = {"w": 1} if operator.name == "SCATTER" else {}
    for name, choices in family.ranges(setting).items():
        legal = (v for v in choices if not family.allows or family.allows(setting, {name: v}))
        if (first := next(legal, None)) is not None:
            values[name] = first
    call = family.build(_draft(setting, values, Draw(0)))
    assert isinstance(call, Call)
    return call
