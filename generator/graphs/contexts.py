"""Where a pattern stands. A compiler's guards look at a value's producer and readers too."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tosavec.generator.graphs.sketch import Sketch
from tosavec.operators import Call, operators_for
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import Attributes, Tensor
from tosavec.verify.variants.sequences.patterns import COMMUTATIVE

NEIGHBOUR = "REVERSE"
"""It keeps every value, no compiler can drop it, and it undoes itself."""


@dataclass
class Alone(Sketch):
    """The pattern as it is written."""

    dtype: DType = field(kw_only=True)
    suffix = ""
    """Of its tests' names."""

    def finish(self) -> None:
        pass

    def elsewhere(self, tensor: Tensor) -> Tensor:
        """An output that needs this tensor."""
        return self._neighbour_of(tensor) or tensor

    def _neighbour_of(self, tensor: Tensor) -> Tensor | None:
        """None where there is no axis to reverse, or where that might take another profile."""
        axes = [axis for axis, size in enumerate(tensor.shape) if size > 1]
        neighbour = operators_for(self.spec)[NEIGHBOUR]
        is_at_home = tensor.dtype.is_float == self.dtype.is_float or tensor.dtype is DType.BOOL
        if not (axes and is_at_home and any(row.dtype is tensor.dtype for row in neighbour.rows)):
            return None
        call = Call(neighbour, Attributes(axis=axes[-1]), (tensor,), (tensor,), spec=self.spec)
        return self.apply(call, [tensor])[0]


class Inner(Alone):
    """Other operators compute its inputs and read its outputs, as in the middle of a model."""

    suffix = "inner"

    def leaf(self, like: Tensor, is_constant: bool, span: Sequence[str] = ()) -> Tensor:
        tensor = super().leaf(like, is_constant, span)
        computed = None if is_constant or like.data is not None else self._neighbour_of(tensor)
        if computed:
            self.leaves[computed.name] = self.leaves.pop(tensor.name)
        return computed or tensor

    def finish(self) -> None:
        self.outputs = [self.elsewhere(tensor) for tensor in self.outputs or self.unread()]


class Mirrored(Inner):
    """The same, with operands the other way round wherever their order does not matter."""

    suffix = "mirrored"

    def apply(self, call: Call, operands: Sequence[Tensor]) -> list[Tensor]:
        if call.operator.name in COMMUTATIVE:
            operands = [operands[1], operands[0], *operands[2:]]
            call = replace(call, inputs=tuple(operands))
        return super().apply(call, operands)


class Shared(Alone):
    """Each value between its operators is needed elsewhere, so none may be fused away."""

    suffix = "shared"

    def finish(self) -> None:
        self.outputs = self.outputs or self.unread()
        for tensor in [tensor for tensor in self.results if tensor not in self.outputs]:
            self.outputs.append(self.elsewhere(tensor))


class Exposed(Shared):
    """Each value between its operators is an output."""

    suffix = "exposed"

    def elsewhere(self, tensor: Tensor) -> Tensor:
        return tensor
