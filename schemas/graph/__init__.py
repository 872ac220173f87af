"""The records of a TOSA graph."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.frozen import frozen_object, frozen_value
from tosavec.schemas.spec import DEFAULT_SPEC, Spec

if TYPE_CHECKING:  # `tosavec --help` reaches this package, and should not wait for NumPy
    from tosavec.schemas.formats.dtypes import Array, DType, Shape

MAIN = "main"
SCALE_SUFFIX = "_scale"
"""What follows a block-scaled tensor's name, or its file's, to name its scales."""


class NanMode(StrEnum):
    PROPAGATE = "PROPAGATE"
    IGNORE = "IGNORE"


class ResizeMode(StrEnum):
    NEAREST = "NEAREST"
    BILINEAR = "BILINEAR"


class RoundingMode(StrEnum):
    SINGLE_ROUND = "SINGLE_ROUND"
    INEXACT_ROUND = "INEXACT_ROUND"
    DOUBLE_ROUND = "DOUBLE_ROUND"


@frozen_value
class Attributes:
    """Every attribute of the specification. An operator reads the few that it has."""

    axis: int = 0
    nan_mode: NanMode | None = NanMode.PROPAGATE
    kernel: Shape = ()
    stride: Shape = ()
    pad: Shape = ()
    out_pad: Shape = ()
    dilation: Shape = ()
    acc_type: DType | None = None
    local_bound: bool = False
    inverse: bool = False
    min_val: float = 0
    max_val: float = 0
    round: bool = False
    perms: Shape = ()
    mode: ResizeMode | None = None
    scale32: bool = False
    rounding_mode: RoundingMode | None = None
    per_channel: bool = False
    input_unsigned: bool = False
    output_unsigned: bool = False
    allow_broadcast: bool = False
    block_size: int = 0
    operator_name: str = ""
    domain_name: str = ""
    implementation_attrs: bytes = b""
    then_graph: str = ""
    else_graph: str = ""
    cond_graph: str = ""
    body_graph: str = ""


NO_ATTRIBUTES = Attributes()


@frozen_object
class Tensor:
    """A tensor, or a shape when its type is SHAPE."""

    name: str
    dtype: DType
    shape: Shape
    data: Array | None = None
    """A constant's value or a variable's first one, in the type's storage."""
    variable: str | None = None
    """The name of the variable that this tensor stands for."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def has_whole_blocks(self) -> bool:
        return bool(self.shape) and self.shape[-1] % BLOCK_SIZE == 0

    @property
    def parts(self) -> tuple[Tensor, Tensor]:
        """A block-scaled tensor's elements and its scales, as the tensors that files hold."""
        from tosavec.schemas.formats.dtypes import DType, elements_and_scales

        elements, scales = (None, None) if self.data is None else elements_and_scales(self.data)
        *outer, length = self.shape or (1,)
        blocks = length if length < 0 else -(-length // BLOCK_SIZE)
        return (
            Tensor(self.name, self.dtype.element, self.shape, elements),
            Tensor(self.name + SCALE_SUFFIX, DType.FP8UE8M0, (*outer, blocks), scales),
        )

    def with_scales(self, scales: Array | None) -> Tensor:
        """The inverse: the block-scaled tensor that has these elements."""
        from tosavec.schemas.formats.dtypes import for_each_element

        dtype, data = self.dtype.in_blocks, None
        if self.data is not None and scales is not None:
            data = dtype.joined(self.data, for_each_element(scales, self.shape))
        return Tensor(self.name, dtype, self.shape, data, self.variable)

    def holding(self, data: Array | None) -> Tensor:
        return Tensor(self.name, self.dtype, self.shape, data, self.variable)

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@frozen_value
class Node:
    """One use of an operator, which is named as in the specification."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Attributes = NO_ATTRIBUTES
    location: str = field(default="", compare=False)
    """Where in its source the operator comes from, as the file's writer put it."""

    @property
    def is_constant(self) -> bool:
        return self.op in ("CONST", "CONST_SHAPE")

    def renamed(self, new: Mapping[str, str]) -> Node:
        """With other names for its tensors."""
        inputs, outputs = ([new.get(n, n) for n in names] for names in (self.inputs, self.outputs))
        return replace(self, inputs=tuple(inputs), outputs=tuple(outputs))


@frozen_value
class Block:
    """The main graph, or one that a control-flow operator names."""

    name: str
    tensors: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @cached_property
    def uses(self) -> Mapping[str, list[Node]]:
        """The nodes that read or write each tensor."""
        uses: dict[str, list[Node]] = {}
        for node in self.nodes:
            for name in node.inputs + node.outputs:
                uses.setdefault(name, []).append(node)
        return uses

    def role(self, node: Node) -> str:
        """The node's operator, or the variable operator that an IDENTITY stands for."""
        if node.op == "IDENTITY":
            for role, names in (("VARIABLE_WRITE", node.outputs), ("VARIABLE_READ", node.inputs)):
                if any(name in self.tensors and self.tensors[name].variable for name in names):
                    return role
        return node.op


@frozen_value
class Graph:
    """Blocks by the name that control flow knows them by, the main one first."""

    blocks: Mapping[str, Block]
    spec: Spec = DEFAULT_SPEC

    @property
    def main(self) -> Block:
        return next(iter(self.blocks.values()))

    @classmethod
    def of(cls, *blocks: Block, spec: Spec = DEFAULT_SPEC) -> Graph:
        return cls({block.name: block for block in blocks}, spec)

    @cached_property
    def operations(self) -> list[Node]:
        """The nodes of all its blocks, constants aside."""
        return [n for block in self.blocks.values() for n in block.nodes if not n.is_constant]

    @property
    def variables(self) -> dict[str, Tensor]:
        """Each variable's tensor: the one that holds its first value, if any does."""
        found: dict[str, Tensor] = {}
        for tensor in self.tensors:
            if tensor.variable and found.setdefault(tensor.variable, tensor).data is None:
                found[tensor.variable] = tensor
        return found

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for block in self.blocks.values() for tensor in block.tensors.values()]

    def with_main(self, main: Block) -> Graph:
        return replace(self, blocks={**self.blocks, next(iter(self.blocks)): main})

    def holding(self, data: Mapping[str, Array | None]) -> Graph:
        """The graph with other data in some tensors of its main block."""
        changed = {name: self.main.tensors[name].holding(data[name]) for name in data}
        return self.with_main(replace(self.main, tensors={**self.main.tensors, **changed}))
