"""The record that describes an operator."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import ArrayLike

from tosavec.operators.support import BOTH, Support, TypeRow, TypeTable
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.graph import Attributes, Tensor, wire
from tosavec.schemas.spec import TOSA_1_0, Spec, Version

if TYPE_CHECKING:
    from tosavec.operators.call import Call

Reference: TypeAlias = Callable[..., Any]
"""Takes a Call and the wide operands; gives an array, or a tuple with one for each output."""


class Role(Enum):
    """What an operand is to its operator."""

    DATA = auto()
    CONDITION = auto()
    INDEX = auto()
    ZERO_POINT = auto()
    SCALE = auto()
    """A multiplier or a shift."""
    TABLE = auto()
    FILL = auto()
    """The value that pads."""
    SHAPE = auto()
    """A shape, or a number that decides one. It never arrives at run time."""


_PARAMETERS = (Role.ZERO_POINT, Role.SCALE, Role.TABLE, Role.FILL, Role.SHAPE)


@dataclass(frozen=True)
class Arg:
    """An input or an output, under the specification's name."""

    name: str
    role: Role
    type: str | DType
    """A type variable of the type rows, or a fixed type."""
    dims: str = ""
    """Named dimensions, such as "N,H,W", which must agree between arguments. Empty: any shape."""
    min_rank: int = 0
    is_list: bool = False
    optional: bool = False
    """Whether zero is its neutral value, so that a user may leave it out."""
    unsigned_if: str = ""
    """The attribute that has its integers read as unsigned."""
    per_axis: int = 0
    """For a shape: how many values it has for each axis of the data."""
    batched: bool = False
    """Whether its first dimension stands for any number of them, which broadcast."""
    holds_scales: bool = False
    """Whether it has a scale for each block of the operand before it."""
    omittable: bool = False
    """Whether a call may lack it."""

    @cached_property
    def constant(self) -> bool:
        """Whether it is a parameter: a compile-time constant, unless there is EXT-DYNAMIC."""
        return self.role in _PARAMETERS

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The names in `dims`."""
        return tuple(self.dims.split(",")) if self.dims else ()

    def axes_of(self, tensor: Tensor, batch: str = "*") -> tuple[str, ...]:
        """The same for a tensor that fills it. Each dimension that broadcasts is named `batch`."""
        if not self.batched:
            return self.axes
        return (batch,) * (tensor.rank + 1 - len(self.axes)) + self.axes[1:]

    def type_in(self, types: Mapping[str, DType]) -> DType:
        """In a type row. The zero point of a block-scaled operand is fp32."""
        dtype = self.type if isinstance(self.type, DType) else types[self.type]
        return DType.FP32 if self.role is Role.ZERO_POINT and dtype.is_block_scaled else dtype

    def is_unsigned(self, attributes: Attributes) -> bool:
        return bool(self.unsigned_if and getattr(attributes, self.unsigned_if))


@dataclass(frozen=True)
class Rule:
    """An ERROR_IF or a LEVEL_CHECK. It may assume that the rules listed before it hold."""

    name: str
    text: str
    """What must hold. A limit of the level is written as in {max_rank}."""
    broken: Callable[[Call], object]
    is_level: bool = False

    @property
    def depends_on_level(self) -> bool:
        return "{" in self.text

    def worded(self, spec: Spec) -> str:
        return self.text.format_map(vars(spec.level))


class Zero(Enum):
    """What the sign of a zero result must be."""

    EITHER = auto()
    FLUSHED = auto()
    """Either, but a result that is zero only by flushing keeps its sign."""
    TABLE = auto()
    """As FLUSHED, and the result of a zero or infinite input is exact, sign included."""
    KEPT = auto()


class Trend(Enum):
    """How results follow their operands, which says how a range of values passes through."""

    MONOTONIC = auto()
    """They only rise or only fall with each operand, the others held."""
    SUM = auto()
    """Monotonic, and a small operand may be lost beside a large one even in fp64."""
    TURNS_AT_ZERO = auto()
    """Monotonic on each side of zero."""
    UNORDERED = auto()
    EQUALITY = auto()
    SINE = auto()
    COSINE = auto()
    EXTREME = auto()
    """The largest or smallest of some elements."""
    INDEX_OF_LARGEST = auto()
    INDEX_OF_SMALLEST = auto()
    PRODUCT = auto()
    INTERPOLATED = auto()
    SCATTERED = auto()


class OperatorKind(Enum):
    PLAIN = auto()
    """A function of its inputs."""
    CONSTANT = auto()
    CONTROL_FLOW = auto()
    VARIABLE = auto()
    CUSTOM = auto()
    SHAPE = auto()
    """It computes or checks shapes, which are known before the graph runs."""


Operands = tuple[Array, ...]
Region = tuple[slice, ...]
"""Of an output: a slice of each of its first axes."""
Reads: TypeAlias = dict[int, Sequence[ArrayLike]]
"""By the position of an input: the index, or the indices, that are read along each axis."""


@dataclass(frozen=True)
class Access:
    """Which inputs an output element reads."""

    reads: Callable[[Call, Shape], Reads]
    """For the element at that index. Indices and shapes must hold their data."""
    elementwise: bool = False
    """Whether every operand broadcasts against the output, so that it can run in pieces."""
    lanes: Callable[[Call, int], dict[int, int]] | None = None
    """The axes of the input at a position that one result combines, each with how far."""
    kernel: Callable[[Call], Shape] | None = None
    """The shape of the window that slides over the input."""
    interior: Callable[[Call], list[Array]] | None = None
    """For each axis of the output, the indices that are away from its border."""
    piece: Callable[[Call, Operands, Region], tuple[Call, Operands]] | None = None
    """Where it is not elementwise: a smaller call that gives one region of the output."""


@dataclass(frozen=True)
class DotProduct:
    """What the accuracy of a sum of products depends on."""

    length: Callable[[Call], int]
    """KS, in the specification."""
    has_bias: bool = False
    has_sines: bool = False
    """Whether its weights are sines and cosines: never exact, and summed by a fast algorithm."""
    infinite_sums: Collection[tuple[DType, DType]] = ()
    """The input and accumulator types where Arm's official tests require an infinite sum to be
    that infinity. The specification's text sets no limit on such a sum."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Traits:
    """An operator's facts, but for its name, types and reference. A family shares most of them."""

    group: str
    """The specification's chapter, and the folder of its tests."""
    family: str | None
    """The record in generator/families/ that makes its tests. None: it has none of its own."""
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    shape: Callable[[Call], Sequence[Shape]] | None
    """The outputs' shapes. None where nothing but the outputs themselves gives them."""
    access: Access | None
    """None for an operator that is not plain."""
    zero: Zero
    kind: OperatorKind = OperatorKind.PLAIN
    variables: tuple[str, ...] = ("in_out_t",)
    """The type variables; the first is the type of the data."""
    rules: tuple[Rule, ...] = ()
    dot: DotProduct | None = None
    trend: Trend | None = None
    """Needed by every plain operator that neither is a dot product nor only moves data."""
    domain: Reference | None = None
    """REQUIREs that legal data may break once flushed, which leaves only that element undefined."""
    bound: Reference | None = None
    """What scales the error bound of each result; the compliance mode says how."""
    limits: Reference | None = None
    """The lowest and highest result that the text allows, whatever the bound."""
    declares: bool = False
    """Whether it only declares a variable, as that variable's tensor does too."""
    moves_data: bool = False
    """Whether the reference only moves values, and so needs them no wider than stored."""
    moves_data_if: Callable[[Call], bool] = lambda call: False
    """For an operator that only moves values with some of its attributes."""
    makes_blocks: bool = False
    """Whether a block-scaled result is made from plain values, under scales that it chooses."""
    may_order_zeros: bool = False
    """Whether an implementation may take -0 for less than +0, as well as for equal."""
    other_reading: Callable[[Call, Array], Array | None] | None = None
    """From the first operand, a second exact result, where the specification has two."""
    wraps: bool = False
    """Whether an integer result keeps its low bits where it overflows."""
    value_attributes: tuple[str, ...] = ()
    """The attributes that hold a value of the data's type."""
    attribute_types: Callable[[Attributes], dict[str, DType]] = lambda attributes: {}
    """The type variables that attributes decide, and not the type row."""
    needs: Callable[[Call], Support] = lambda call: BOTH
    """Extensions that attributes bring, beyond the type row's."""
    products: Callable[[Call], int] = lambda call: 0
    """The reference's work, where that can be far more than the size of its tensors."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Operator(Traits):
    name: str
    rows: tuple[TypeRow, ...]
    reference: Reference
    """Exact for integers and fp64 for floats; not yet rounded or cut to the output type."""
    version: Version = TOSA_1_0
    """Each version of TOSA has its own record of each operator."""
    like: str = ""
    """For an operator that TOSA 1.1 adds: the older one that is tested in the same way."""
    is_paired: bool = False
    """Whether it is the operator `like` with each block-scaled tensor as two: see pairs.py."""

    @cached_property
    def position(self) -> Mapping[str, int]:
        """Of each input, by name. Those after an omittable one count from the end."""
        positions, shift = {}, 0
        for position, arg in enumerate(self.inputs):
            positions[arg.name] = position - shift
            if arg.omittable:
                shift = len(self.inputs)
        return positions

    @cached_property
    def has_blocks(self) -> bool:
        """Whether it takes or gives block-scaled tensors."""
        return any(row.is_block_scaled for row in self.rows)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(field.name for field in wire.attribute_fields(self.name, self.version))

    def takes(self, name: str) -> bool:
        """Whether it has an attribute or an input of that name."""
        return name in self.attributes or name in self.position

    @cached_property
    def window_inputs(self) -> tuple[str, ...]:
        """The shape inputs that stand in for a window's attributes of the same names."""
        names = "kernel", "stride", "pad", "dilation"
        return tuple(name for name in self.position if name in names)

    @cached_property
    def subgraphs(self) -> tuple[str, ...]:
        """The attributes that name a subgraph."""
        return self.attributes if self.kind is OperatorKind.CONTROL_FLOW else ()

    @cached_property
    def elementwise(self) -> bool:
        return bool(self.access and self.access.elementwise)

    def input_args(self, count: int) -> tuple[Arg, ...]:
        return _spread(self.inputs, count)

    def output_args(self, count: int) -> tuple[Arg, ...]:
        return _spread(self.outputs, count)


def _spread(args: tuple[Arg, ...], count: int) -> tuple[Arg, ...]:
    """One argument for each of `count` operands: a list, which comes last, takes the rest."""
    if args and args[-1].is_list:
        return args[:-1] + args[-1:] * (count - len(args) + 1)
    if count < len(args):
        return tuple(arg for arg in args if not arg.omittable)
    return args


REGISTRY: dict[str, Operator] = {}


def operator(traits: Traits, types: TypeTable, name: str = "") -> Callable[[Reference], Reference]:
    """Register a reference as the operator of that name, or else of its own."""

    def register(reference: Reference) -> Reference:
        upper = name or reference.__name__.rstrip("_").upper()
        rows = tuple(TypeRow.of(traits.variables, key, support) for key, support in types.items())
        REGISTRY[upper] = Operator(name=upper, rows=rows, reference=reference, **vars(traits))
        return reference

    return register
