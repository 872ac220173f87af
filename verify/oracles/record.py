"""One graded output, with what it may be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.operators import OPERATORS, Call
from tosavec.operators.execution.step import Step
from tosavec.operators.families.conversion import as_read
from tosavec.operators.record import Region
from tosavec.schemas.formats.dtypes import Array, Shape
from tosavec.schemas.graph import NO_ATTRIBUTES, Tensor
from tosavec.schemas.suite.compliance import Compliance, Mode
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.explain.operands import Operands, operands_of
from tosavec.verify.ranges.outputs import Output


@dataclass(frozen=True, eq=False)
class Oracle:
    """One graded output: the step that gives it, and its tolerance."""

    tensor: Tensor
    step: Step
    index: int
    compliance: Compliance
    is_alone: bool
    """Whether the step is the graph's only operator, and so to blame for a wrong result."""

    @property
    def mode(self) -> str:
        return self.compliance.kind.value

    @property
    def tolerance(self) -> str:
        """In words."""
        return str(self.compliance)

    @property
    def reference(self) -> Array:
        """As stored."""
        return self.step.outputs[self.index]

    @property
    def depends_on_other_outputs(self) -> bool:
        """Whether its allowed values hold only beside those that it was made for."""
        return False

    def bluntness(self) -> str:
        """Why a result that is all allowed is still no pass, if it is not."""
        return ""

    def widen(self, stored: Array) -> Array:
        """An implementation's results as the allowed values read them."""
        is_inexact = self.compliance.kind is Mode.RESCALE_INEXACT
        is_unsigned = is_inexact and self.step.call.attributes.output_unsigned
        return as_read(self.tensor.dtype, is_unsigned, self.tensor.dtype.widen(stored))

    def parts(self, stored: Array, outputs: Mapping[str, Array]) -> list[tuple["Oracle", Array]]:
        """What is graded for this output, given it and all the others: most often, just itself."""
        return [(self, stored)]

    def operands_at(self, index: Shape, got: Array, expected: Array) -> Operands:
        """The input values behind an element, if one operator is to blame for it."""
        return operands_of(self.step, index, got, expected) if self.is_alone else ({}, {})

    def pieces(self) -> Iterator[tuple[Region, Step, Allowed]]:
        """The allowed values, a region of the output at a time."""
        for region, piece in self.step.pieces():
            with np.errstate(all="ignore"):
                yield region, piece, allowed_values(piece, self.index, self.compliance)


@dataclass(frozen=True, eq=False)
class SequenceOracle(Oracle):
    """An output graded by the values carried through its graph. Its step copies the reference."""

    output: Output

    @classmethod
    def of(cls, output: Output) -> "SequenceOracle":
        tensor = output.tensor
        exact = Compliance(Mode.EXACT, tensor.dtype.name)
        return cls(tensor, copying(tensor, output.reference), 0, exact, False, output)

    @property
    def mode(self) -> str:
        return "SEQUENCE"

    @property
    def tolerance(self) -> str:
        return f"{self.mode} (each operator's own, carried through the graph)"

    @property
    def depends_on_other_outputs(self) -> bool:
        return self.output.pair is not None

    def bluntness(self) -> str:
        return self.output.bluntness()

    def parts(self, stored: Array, outputs: Mapping[str, Array]) -> list[tuple[Oracle, Array]]:
        if not self.output.pair:
            return [(self, stored)]
        _, scales = self.output.pair
        return [(self.of(self.output.under(outputs[scales.tensor.name])), stored)]

    def pieces(self) -> Iterator[tuple[Region, Step, Allowed]]:
        yield (), self.step, self.output.allowed


def copying(tensor: Tensor, stored: Array) -> Step:
    return Step(Call(OPERATORS["IDENTITY"], NO_ATTRIBUTES, (tensor,), (tensor,)), (stored,))


def parts_of(oracles: Sequence[Oracle], outputs: Sequence[Array]) -> list[tuple[Oracle, Array]]:
    """Each thing to grade, with its stored values."""
    pairs = list(zip(oracles, outputs, strict=True))
    by_name = {oracle.tensor.name: stored for oracle, stored in pairs}
    return [part for oracle, stored in pairs for part in oracle.parts(stored, by_name)]
