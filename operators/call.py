"""One call of an operator: its record, its attributes and its tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tosavec.operators.record import Arg, Operator, Reads, Role, Zero
from tosavec.schemas.formats.dtypes import Array, DType, Shape
from tosavec.schemas.frozen import frozen_object
from tosavec.schemas.graph import Attributes, Tensor
from tosavec.schemas.spec import DEFAULT_SPEC, Spec


class Subgraph(Protocol):
    """A block that a control-flow operator names."""

    @property
    def inputs(self) -> tuple[Tensor, ...]: ...

    @property
    def outputs(self) -> tuple[Tensor, ...]: ...

    @property
    def calls(self) -> Sequence[Call]: ...

    def __call__(self, *operands: Array) -> tuple[Array, ...]: ...


@frozen_object
class Call:
    """An operator with its attributes and operands. Small operands carry their data."""

    operator: Operator
    attributes: Attributes
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    graphs: tuple[Subgraph, ...] = ()
    """Then and else, or condition and body."""
    depth: int = 0
    """How many control-flow operators enclose this call."""
    spec: Spec = DEFAULT_SPEC

    def __getitem__(self, name: str) -> Tensor:
        return self.inputs[self.operator.position[name]]

    def values(self, name: str) -> tuple[Any, ...]:
        """The values of a small input, such as a zero point or a shape."""
        tensor = self[name]
        assert tensor.data is not None
        return tuple(tensor.dtype.widen(tensor.data).ravel().tolist())

    @cached_property
    def arguments(self) -> list[tuple[Arg, Tensor]]:
        """Each input with the argument that it fills. A surplus input has none."""
        return list(zip(self.operator.input_args(len(self.inputs)), self.inputs, strict=False))

    @cached_property
    def operands(self) -> list[tuple[Arg, Tensor]]:
        """The same for the inputs and then the outputs."""
        outputs = zip(self.operator.output_args(len(self.outputs)), self.outputs, strict=False)
        return [*self.arguments, *outputs]

    @property
    def has_blocks(self) -> bool:
        return any(tensor.dtype.is_block_scaled for tensor in self.inputs + self.outputs)

    @property
    def data_positions(self) -> list[int]:
        """Those of the inputs that are not parameters."""
        return [position for position, (arg, _) in enumerate(self.arguments) if not arg.constant]

    def reads(self, index: Shape) -> Reads:
        return self.operator.access.reads(self, index) if self.operator.access else {}

    def lanes(self, position: int) -> dict[int, int]:
        access = self.operator.access
        if not access or not access.lanes:
            raise TypeError(f"{self.operator.name} combines no elements")
        return access.lanes(self, position)

    @property
    def kernel(self) -> Shape:
        """Empty for an operator with no window."""
        access = self.operator.access
        return access.kernel(self) if access and access.kernel else ()

    @property
    def dot_length(self) -> int:
        """0 for an operator that is no dot product."""
        return self.operator.dot.length(self) if self.operator.dot else 0

    def with_attributes(self, **changes: Any) -> Call:
        return replace(self, attributes=replace(self.attributes, **changes))

    @property
    def geometry(self) -> Attributes:
        """The attributes, with the kernel, stride and padding even where those are inputs."""
        if not (names := self.operator.window_inputs):
            return self.attributes
        window: dict[str, Any] = {name: self.values(name) for name in names}
        return replace(self.attributes, **window)

    def with_geometry(self, **changes: Any) -> Call:
        """`with_attributes`, for those too."""
        inputs = list(self.inputs)
        for name in changes.keys() & self.operator.window_inputs:
            data = np.array(changes.pop(name), np.int64)
            inputs[self.operator.position[name]] = replace(self[name], shape=data.shape, data=data)
        return replace(self, attributes=replace(self.attributes, **changes), inputs=tuple(inputs))

    @property
    def zero(self) -> Zero:
        if self.operator.moves_data_if(self):
            return Zero.KEPT
        is_scaling = self.operator.elementwise and self.has_blocks  # its check ignores the sign
        return Zero.EITHER if is_scaling else self.operator.zero

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def dtype(self) -> DType:
        """The type of the data that goes in."""
        for arg, tensor in zip(self.operator.inputs, self.inputs, strict=False):
            if arg.role is Role.DATA:
                return tensor.dtype
        return (self.outputs or self.inputs)[0].dtype
