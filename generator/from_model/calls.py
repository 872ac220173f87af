"""From one call of a model to its tests."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from tosavec.generator.building.builder import graph_of
from tosavec.generator.case import Case
from tosavec.generator.cases import naming
from tosavec.generator.cases.factors import sharpest_recipes
from tosavec.generator.cases.origin import Origin, check_call, support_of
from tosavec.generator.cases.positive import leaves_infinite_sums_free
from tosavec.generator.limits.measures import has_loose_sums
from tosavec.operators import Call, IllegalGraph, Unpredictable
from tosavec.operators.execution.evaluator import evaluate
from tosavec.operators.record import OperatorKind, Role
from tosavec.operators.rules import type_row
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Tensor
from tosavec.schemas.profiles import DEFAULT_TIER
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.grading import Judge
from tosavec.verify.tolerances import builtin_tolerance, is_direct


def call_cases(
    call: Call, constants: Collection[str] = (), seed: int = 0, label: str = "model"
) -> Iterator[Case]:
    """A test for each data recipe, the sharpest first. Raises BadInput if the call can have none.

    The shapes, types, attributes and parameters are the call's, and so is a constant of one value
    that an elementwise operator reads. Operands that hold data are constants, as are those that
    `constants` names. `label` ends each name.
    """
    operator = call.operator
    check_testable(call)
    positions = [
        at
        for at in call.data_positions
        if call.inputs[at].data is not None or call.inputs[at].name in constants
    ]
    bare = {id(t): t if arg.constant else t.holding(None) for arg, t in call.arguments}
    scalars = {at: call.inputs[at] for at in positions if is_kept(call, call.inputs[at])}
    call = replace(call, inputs=tuple(bare[id(tensor)] for tensor in call.inputs))
    graph, _, names = graph_of(call, positions)
    fixed: dict[str, tuple[str, ...]] = {
        names[at]: (str(_number(tensor)),) for at, tensor in scalars.items()
    }
    words = list(_call_words(call))
    words += [f"splat{at}is{naming.number_word(_number(t))}" for at, t in scalars.items()]
    origin = Origin(
        operator, operator.group, DEFAULT_TIER, builtin_tolerance(operator), seed, call.spec
    )
    is_loose = has_loose_sums(call)
    needs_trial = fixed or is_loose or any(arg.role is Role.TABLE for arg in operator.inputs)
    for recipe in sharpest_recipes(operator, call.dtype):
        if recipe == "non_finite" and not is_direct(call):
            continue  # one infinite input would take the bound of every result with it
        own = [*words, recipe]
        if positions:
            own.append(naming.constants_word(call, positions))
        if leaves_infinite_sums_free(call, Recipe(recipe, 0)):
            own.append("freeinf")
        case = origin.case([*own, label], support_of(call), graph, recipe, fixed)
        if not needs_trial or _is_sound(case, is_loose):
            yield case


def check_testable(call: Call) -> None:
    if call.operator.kind is not OperatorKind.PLAIN:
        raise BadInput("it is no function of its inputs alone")
    for arg, tensor in call.arguments:
        if arg.constant and tensor.data is None:
            raise BadInput(f"its {arg.name} is no constant")
    check_call(call)


def is_kept(call: Call, operand: Tensor) -> bool:
    """Compilers rewrite x / 8 and pow(x, 2), so such a constant is part of what the call is."""
    if operand.data is None or not call.operator.elementwise:
        return False
    bits = np.ravel(operand.data).view(operand.dtype.raw)
    return bool((bits == bits[0]).all()) and len(call.data_positions) > 1


def _number(splat: Tensor) -> object:
    return splat.dtype.widen(np.ravel(np.asarray(splat.data))[:1]).item()


def _call_words(call: Call) -> Iterator[str]:
    row = type_row(call)
    assert row
    # A table, or a scale for each channel, would fill the name.
    is_long = {id(t): t.size > 1 and t.dtype is not DType.SHAPE for t in call.inputs}
    short = (t.holding(None) if is_long[id(t)] and t.data is not None else t for t in call.inputs)
    return naming.call_words(replace(call, inputs=tuple(short)), row)


def _is_sound(case: Case, is_loose: bool) -> bool:
    """A recipe cannot mend a value of the model's, and a loose bound may let any result pass."""
    try:
        test = case.load()
        results = list(evaluate(test.graph, test.inputs).values())
    except (BadInput, IllegalGraph, Unpredictable):
        return False
    if not is_loose:
        return True
    spoiled = [list(map(np.zeros_like, results)), list(map(np.negative, results))]
    if results[0].size > 1:
        spoiled.append([np.roll(result, 1) for result in results])
    return not any(map(Judge(test).accepts, spoiled))
