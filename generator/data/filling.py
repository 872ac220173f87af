"""What a data recipe is given, and the table of recipes.

A released recipe never changes its bytes: lazy suites depend on them. So recipes use raw random
bits and correctly rounded operations only, and new behaviour gets a new name.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tosavec.generator.draw import Draw
from tosavec.generator.numbers import number
from tosavec.operators import Call, Operator
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.testcase import Recipe
from tosavec.verify.tolerances import ANY_DATA, DotData


@dataclass(frozen=True)
class Filling:
    recipe: Recipe
    draw: Draw
    operands: tuple[Tensor, ...]
    """The tensors to make values for: the call's data inputs, without indices and parameters."""
    rules: "DataRules"
    subject: Call | None = None
    """None where the tensors are filled without regard to an operator."""
    given: frozenset[str] = frozenset()
    """The names of the operands whose values are already decided."""

    @property
    def call(self) -> Call:
        if not self.subject:
            raise BadInput(f"the data recipe {self.recipe.name} needs a single operator")
        return self.subject

    def make(self, name: str) -> list[Array]:
        """The values of the recipe of that name: the family's own version, if it has one."""
        maker = self.rules.makers.get(name) or RECIPES[name].make
        if not maker:
            raise BadInput(f"the data recipe {name} has no meaning for this operator")
        return maker(self if RECIPES[name].knows_blocks else self._in_fp32())

    def _in_fp32(self) -> "Filling":
        """Block-scaled data is made in fp32 and then cast, as Appendix A has it."""
        call = self.subject
        if not any(t.dtype.is_mx for t in self.operands + (call.outputs if call else ())):
            return self

        def in_fp32(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(
                Tensor(t.name, DType.FP32, t.shape) if t.dtype.is_mx else t for t in tensors
            )

        if call:
            call = replace(call, inputs=in_fp32(call.inputs), outputs=in_fp32(call.outputs))
        return replace(self, operands=in_fp32(self.operands), subject=call)

    def partner_values(self, values: Array, tensor: Tensor) -> Array:
        """For each element of an operand, one of another operand's values that it meets."""
        spread = np.broadcast_to(values, self.call.output.shape)
        return np.asarray(spread[tuple(map(slice, tensor.shape))])

    def span(self, dtype: DType, default: tuple[float, float] | None = None) -> tuple[float, float]:
        """The lowest and the highest value to make: as the profile says, or else `default`."""
        given = self.recipe.fp_range if dtype.is_float else self.recipe.int_range
        if not given or dtype is DType.BOOL:
            return default or (dtype.min, dtype.max)
        return span_of(dtype, given)


def span_of(dtype: DType, given: tuple[str, str]) -> tuple[float, float]:
    """The part of a range that the type holds, with ends that it holds too."""
    if not dtype.is_float:
        named = {"min": dtype.min, "max": dtype.max, "-max": -dtype.max}
        widest = dtype if dtype.bits > DType.INT48.bits else DType.INT48
        low, high = (named.get(end.lower()) or number(widest, end) for end in given)
        low, high = max(low, dtype.min), min(high, dtype.max)
    else:
        ends = np.clip([number(dtype, end) for end in given], dtype.min, dtype.max)
        low, high = dtype.round(ends[:1], np.ceil).item(), dtype.round(ends[1:], np.floor).item()
    if not low <= high:
        raise BadInput(f"the range {','.join(given)} holds no {dtype} value")
    return low, high


@dataclass
class Operands:
    """The stored values of a call's data inputs. Those that are given never change."""

    filling: Filling
    stored: dict[str, Array]

    def __getitem__(self, position: int) -> Array:
        tensor = self.filling.operands[position]
        return tensor.dtype.widen(self.stored[tensor.name])

    def mend(self, position: int, where: Array | bool, values: Array | float) -> None:
        """`where` may have the output's shape: an element changes if any use of it is marked."""
        tensor = self.filling.operands[position]
        if tensor.name in self.filling.given or not np.any(where):
            return
        if np.ndim(where):
            spread = tuple(axis for axis, size in enumerate(tensor.shape) if size == 1)
            where = np.any(where, axis=spread, keepdims=True)
        old = self.stored[tensor.name]
        if tensor.dtype.is_block_scaled:  # a new value may need another scale
            self.stored[tensor.name] = tensor.dtype.store(np.where(where, values, self[position]))
            return
        self.stored[tensor.name] = np.where(where, tensor.dtype.store(values), old)


Maker = Callable[[Filling], list[Array]]
"""Gives one array for each operand, wide or stored. They are made legal afterwards."""


@dataclass(frozen=True)
class DataRecipe:
    make: Maker | None
    """None where each family that has this recipe makes it in its own way."""
    applies: Callable[[Operator, DType], object]
    """Whether it has a meaning for that operator and data type."""
    summary: str
    data: DotData = ANY_DATA
    """What its dot products are like."""
    ranged: bool = False
    """Whether a profile's range of values has an effect on it."""
    knows_blocks: bool = False
    """Whether it chooses the elements and the scales of a block-scaled tensor itself."""


RECIPES: dict[str, DataRecipe] = {}


def recipe(
    applies: Callable[[Operator, DType], object] = lambda operator, dtype: True,
    data: DotData = ANY_DATA,
    ranged: bool = False,
    knows_blocks: bool = False,
) -> Callable[[Maker], Maker]:
    """Register a function as the recipe of its name; its docstring's first line describes it."""

    def register(make: Maker) -> Maker:
        summary = "".join((make.__doc__ or "").splitlines()[:1])
        RECIPES[make.__name__] = DataRecipe(make, applies, summary, data, ranged, knows_blocks)
        return make

    return register


@dataclass(frozen=True)
class DataRules:
    """How a family's integer data, or its floating-point data, is made."""

    mend: Callable[[Operands], None] | None
    """Makes a recipe's values legal and fair, with the least change. None: any values are."""
    makers: Mapping[str, Maker] = field(default_factory=dict)
    """Its own versions of recipes."""
    steering: Mapping[str, Callable[[Draw, Call, Tensor], Array]] = field(default_factory=dict)
    """By argument: makes the indices, table or scales that a test does not fix."""
    without: tuple[str, ...] = ()
    """Recipes that would test nothing."""
    spare_bit: bool = False
    """Whether random integers leave the top bit unused, so that no sum of two needs mending."""

    def suits(self, name: str, operator: Operator, dtype: DType) -> bool:
        recipe = RECIPES[name]
        has_maker = recipe.make or name in self.makers
        return bool(has_maker and name not in self.without and recipe.applies(operator, dtype))


ANY_VALUES = DataRules(mend=None)


def from_lanes(lanes: Array, tensor: Tensor, axes: list[int]) -> Array:
    """[lane, position] values laid out so that each lane runs along `axes`."""
    others = [axis for axis in range(tensor.rank) if axis not in axes]
    laid = lanes.reshape([tensor.shape[axis] for axis in others + axes])
    return laid.transpose(np.argsort(others + axes))


def lane_shape(tensor: Tensor, axes: list[int]) -> tuple[int, int]:
    """How many lanes run along `axes`, and how long each is."""
    length = math.prod(tensor.shape[axis] for axis in axes)
    return tensor.size // length, length
