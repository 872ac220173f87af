"""Grows a graph by one operator, with random arguments that suit the tensor that it reads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from tosavec.generator.building.draft import Draft, Setting
from tosavec.generator.cases.factors import arguments_set_by
from tosavec.generator.cases.origin import support_of
from tosavec.generator.cases.shapes import legal_ranks
from tosavec.generator.draw import Draw
from tosavec.generator.families import family_of
from tosavec.generator.graphs.data import is_monotonous, run_call
from tosavec.generator.graphs.sketch import Sketch
from tosavec.generator.graphs.values import TRIAL_RECIPE
from tosavec.operators import Call, Operator, Unpredictable
from tosavec.operators.record import Role
from tosavec.operators.rules import first_broken
from tosavec.operators.support import TypeRow
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Tensor
from tosavec.schemas.ops_info.generator_args import GeneratorArgs
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.ranges import bluntness

_OTHER_DIMENSIONS = GeneratorArgs(tensor_dim_range=(2, 5))
_SIZES = range(8, 1500)
"""Of a result: enough elements to show a fault, and few enough to keep the suite small."""
_MAGNITUDES = (1 / 64, 2000)
"""Of a tensor's largest float. Further out, later operators overflow or lose it."""
_NO_MARKS = np.zeros(0)
_parts = cache(arguments_set_by)


@dataclass
class Growth:
    """A sketch, with trial data that shows whether a new operator's results are worth having."""

    draw: Draw
    arguments: Mapping[str, Mapping[str, Sequence[Any]]]
    sketch: Sketch
    values: dict[str, Array] = field(default_factory=dict)
    sizes: range = _SIZES
    recipe: str = TRIAL_RECIPE

    def copy(self) -> "Growth":
        """One that can grow, or be made into a graph, and leave this one as it is."""
        return replace(self, sketch=self.sketch.copy())

    def call_of(self, operator: Operator, row: TypeRow, shape: Shape) -> Call | None:
        """A legal call whose first data input has that shape, if the random arguments give one."""
        if len(shape) not in legal_ranks(operator):
            return None
        family = family_of(operator)
        setting = Setting(operator, row, _OTHER_DIMENSIONS, shape, True, self.sketch.spec)
        ranges, own = family.ranges(setting), self._arguments_of(operator)
        ranges |= {name: own[name] for name in own if name in ranges}
        chosen = {name: self.draw.one_of(values) for name, values in ranges.items() if values}
        pairs = combinations(chosen.items(), min(2, len(chosen)))
        if family.allows and not all(family.allows(setting, dict(pair)) for pair in pairs):
            return None
        with suppress(BadInput):
            call = family.build(Draft(**vars(setting), values=chosen, draw=self.draw))
            assert isinstance(call, Call)
            if operator.needs(call).extensions and "rounding_mode" not in own:
                return None  # a profile that does not ask for an extension should get none
            if call.output.size in self.sizes and not first_broken(call):
                return call if (self.sketch.support & support_of(call)).profiles else None
        return None

    def _arguments_of(self, operator: Operator) -> dict[str, Sequence[Any]]:
        given = next((v for op, v in self.arguments.items() if op.upper() == operator.name), {})
        return {part: given[name] for name in given for part in _parts(operator, name)}

    def is_lively(self, call: Call, given: Mapping[int, Tensor]) -> bool:
        """Whether the call's results on the trial data are defined, varied and moderate."""
        inputs = [given.get(at) or replace(t, name=f"new-{at}") for at, t in enumerate(call.inputs)]
        try:
            values = self._trial(replace(call, inputs=tuple(inputs)))
        except Unpredictable:
            return False
        return all(_is_lively(tensor.dtype, values[tensor.name]) for tensor in call.outputs)

    def is_sharp(self) -> bool:
        """Whether the trial data would make a test of the whole sketch that wrong results fail."""
        graph = self.sketch.graph()
        if not self.values.keys() >= graph.main.tensors.keys():
            return False
        constants = self.sketch.leaves.keys() - set(graph.main.inputs)
        graph = graph.holding({name: self.values[name] for name in constants})
        inputs = {name: self.values[name] for name in graph.main.inputs}
        return not bluntness(graph, inputs, results=self.values)

    def add(self, call: Call, given: Mapping[int, Tensor]) -> list[Tensor]:
        """`given` are tensors of the graph, by position. The other operands are new leaves."""
        operands = []
        for position, (arg, tensor) in enumerate(call.arguments):
            # Fusions need constant operands; an input keeps the operator from being folded away.
            is_constant = arg.constant or bool((given or position) and self.draw.number(0, 2))
            operands.append(given.get(position) or self.sketch.leaf(tensor, is_constant))
        results = self.sketch.apply(call, operands)
        with suppress(Unpredictable):
            self.values = self._trial(replace(call, inputs=tuple(operands), outputs=tuple(results)))
        return results

    def _trial(self, call: Call) -> dict[str, Array]:
        values = self.values | {t.name: t.data for t in call.inputs if t.data is not None}
        new = {tensor.name for tensor in call.inputs} - values.keys()
        recipe = Recipe(self.recipe, 0, leaves=dict.fromkeys(new, ()))
        with np.errstate(all="ignore"):
            run_call(call, recipe, values, new, _NO_MARKS)
        return values


def _is_lively(dtype: DType, values: Array) -> bool:
    least, most = _MAGNITUDES
    is_moderate = not dtype.is_float or least < np.abs(dtype.widen(values)).max() < most
    return bool(is_moderate) and not is_monotonous(dtype, values)


def free_positions(call: Call) -> list[int]:
    """The inputs that take any value of their type, and so may be another operator's result.

    A divisor, a shift or a weight is made to suit the first operand, so it has to be a leaf.
    """
    operator = call.operator
    positions = [at for at in call.data_positions if call.arguments[at][0].role is not Role.INDEX]
    rules = family_of(operator).data_rules(call.dtype)
    is_free = rules.spare_bit or not rules.mend or call.dtype.is_float
    return positions if is_free and not operator.domain else positions[:1]


def place_for(call: Call, tensor: Tensor, draw: Draw) -> int | None:
    """A random one of the free inputs that have the tensor's type and shape."""
    wanted = tensor.dtype, tensor.shape
    places = [
        at
        for at in free_positions(call)
        if (call.inputs[at].dtype, call.inputs[at].shape) == wanted
    ]
    return draw.one_of(places) if places else None


def rows_reading(
    operator: Operator, dtype: DType, among: Sequence[TypeRow] | None = None
) -> list[TypeRow]:
    """The type rows where the operator's data, or its condition, has that type."""
    takes_condition = any(
        arg.role is Role.CONDITION and arg.type is dtype for arg in operator.inputs
    )
    rows = operator.rows if among is None else among
    return [row for row in rows if row.dtype is dtype or takes_condition]
