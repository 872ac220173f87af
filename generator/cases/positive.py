"""From one set of options to its positive cases."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tosavec.generator.building.blocks import suits_blocks
from tosavec.generator.building.builder import graph_of
from tosavec.generator.building.draft import Composite, Draft, Setting
from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.cases.blocks import change_for_blocks
from tosavec.generator.cases.covering import STRENGTHS, combinations
from tosavec.generator.cases.factors import (
    COMMON_FACTORS,
    CONSTANTS,
    draft_of,
    factors_of,
    number_text,
    value_span,
)
from tosavec.generator.cases.origin import (
    Candidate,
    Origin,
    Span,
    check_call,
    fixed_values,
    support_of,
)
from tosavec.generator.cases.shapes import layouts
from tosavec.generator.descriptors import dot_data
from tosavec.generator.draw import Draw, seed_of
from tosavec.generator.families import family_of
from tosavec.generator.limits.adapt import built_for
from tosavec.generator.numbers import number
from tosavec.operators import Call
from tosavec.operators.execution.evaluator import bind
from tosavec.operators.pairs import joined
from tosavec.operators.support import BOTH, EXT_DYNAMIC, Support, TypeRow
from tosavec.schemas.errors import BadInput, choose
from tosavec.schemas.graph import Graph
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.tolerances import infinite_sums_count, is_direct

_MIXED_CONSTANTS = ("first", "none", "all", "none", "rest")
"""With random_const_inputs the tests take these in turn, so their number stays the same."""


def positive_cases(origin: Origin, args: GeneratorArgs, row: TypeRow) -> Iterator[Candidate]:
    operator, family = origin.operator, family_of(origin.operator)
    strength = choose(args.combine, STRENGTHS, "way to combine")
    recipes = tuple(name.lower() for name in args.data)
    key = seed_of(operator.name, row, args.seed, args.target_rank, args.tensor_dim_range, recipes)
    for turn, layout in enumerate(layouts(operator, args, origin.spec, Draw(key))):
        if row.is_block_scaled and not suits_blocks(layout.shape, layout.exact):
            continue
        setting = Setting(operator, row, args, layout.shape, layout.exact, origin.spec)
        allows = family.allows and partial(family.allows, setting)
        factors = factors_of(setting, layout)
        chosen = combinations(factors, strength, allows, turn + key % 60, COMMON_FACTORS)
        for index, values in enumerate(chosen):
            if args.random_const_inputs and not args.constants:
                values["constants"] = _MIXED_CONSTANTS[(turn + index) % len(_MIXED_CONSTANTS)]
            draft = draft_of(setting, values, Draw(seed_of(key, turn, index)))
            resized = change_for_blocks(draft)
            if made := built_for(origin.device, draft):
                draft, built = made
                call = built if isinstance(built, Call) else None
                changed = frozenset(draft.changed if layout.exact and not origin.device else ())
                case = case_of(origin, draft, built)
                yield Candidate(case, row, layout.shape, call, changed, resized)


def case_of(origin: Origin, draft: Draft, built: Call | Composite) -> Case:
    """The operands that the origin's device needs as constants become such."""
    if isinstance(built, Composite):
        return _graph_case(origin, draft, built)
    return _call_case(origin, draft, built)


def _data_words(draft: Draft) -> list[str]:
    span = value_span(draft.args, draft.dtype)
    return [draft["data"], "to".join(span).replace("+", "")] if span else [draft["data"]]


def _spans(draft: Draft) -> tuple[Span, Span]:
    span = value_span(draft.args, draft.dtype)
    return (span, None) if draft.dtype.is_float else (None, span)


def _graph_case(origin: Origin, draft: Draft, built: Composite) -> Case:
    if not built.graph.main.outputs:
        raise BadInput("these arguments leave the graph with no output")
    words = [naming.shape_word(draft.shape), draft.dtype.short, *built.words, *_data_words(draft)]
    support, fixed = draft.row.support & _needs_of(built.graph), fixed_values(built.fixed)
    case = origin.case(words, support, built.graph, draft["data"], fixed, _spans(draft))
    return replace(case, invocations=built.invocations)


def _call_case(origin: Origin, draft: Draft, call: Call) -> Case:
    check_call(call)
    data, count = call.data_positions, draft.args.num_const_inputs_concat
    constants = data[CONSTANTS[draft["constants"]]]
    if count is not None and "num_const_inputs_concat" in family_of(call.operator).options:
        constants = data[:count]
    words = [*naming.call_words(call, draft.row), *_data_words(draft)]
    if draft["splat"]:
        name, value = draft["splat"]
        position = call.operator.position[name]
        constants = sorted({*constants, position})
        words.append(f"splat{position}is{naming.number_word(number(call[name].dtype, value))}")
    if origin.device:
        needed = [
            at for at in data if call.arguments[at][0].name.lower() in origin.device.constants
        ]
        constants = sorted({*constants, *needed})
    if constants:
        words.append(naming.constants_word(call, constants))
    if draft["dynamic"]:
        words.append("dyn")
    graph, inputs, names = graph_of(call, constants, draft["dynamic"])
    fixed = fixed_values(inputs)
    if draft["splat"]:
        fixed[names[position]] = (number_text(value),)
    if leaves_infinite_sums_free(joined(call), Recipe(draft["data"], 0, fixed=fixed)):
        words.append("freeinf")
    support = support_of(call) & (EXT_DYNAMIC if draft["dynamic"] else BOTH)
    return origin.case(words, support, graph, draft["data"], fixed, _spans(draft))


def leaves_infinite_sums_free(call: Call, recipe: Recipe) -> bool:
    """Whether the data has infinities, but a sum of them may come out as anything."""
    if not call.operator.dot or not is_direct(call) or infinite_sums_count(call):
        return False
    return dot_data(call, recipe).has_infinity


def _needs_of(graph: Graph) -> Support:
    """What all the operators of a longer graph need together."""
    support = BOTH
    for block in graph.blocks.values():
        alone = replace(graph, blocks={block.name: block, **graph.blocks})
        for node in block.nodes:
            call = bind(alone, node)
            check_call(call)
            support &= support_of(call)
    return support
