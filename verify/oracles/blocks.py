"""A block-scaled output. Its scales are graded, and its elements under the scales that it has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tosavec.operators.execution.step import Step
from tosavec.operators.record import Region
from tosavec.schemas.errors import BadInput
from tosavec.schemas.formats.dtypes import Array, DType, Shape, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.compliance import Compliance, Mode
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.checks.blocks import allowed_elements, allowed_scales
from tosavec.verify.explain.operands import Operands
from tosavec.verify.oracles.record import Oracle, copying

_SCALE = DType.FP8UE8M0


@dataclass(frozen=True, eq=False)
class BlockOracle(Oracle):
    """Its tensor is the whole block-scaled output, or a paired operator's elements or scales."""

    elements: Tensor
    scales: Tensor
    scale_compliance: Compliance

    @property
    def reference_parts(self) -> tuple[Array, Array]:
        elements, scales = self.step.call.output.holding(self.step.outputs[0]).parts
        return elements.data, scales.data

    @property
    def reference(self) -> Array:
        if self.tensor.dtype.is_block_scaled:
            return self.step.outputs[0]
        return self.reference_parts[self.tensor.name == self.scales.name]

    def parts(self, stored: Array, outputs: Mapping[str, Array]) -> list[tuple[Oracle, Array]]:
        if self.tensor.dtype.is_block_scaled:
            elements, scales = (part.data for part in self.tensor.holding(stored).parts)
            return [(self._of_scales(), scales), (self._of_elements(scales), elements)]
        if self.tensor.name == self.scales.name:
            return [(self._of_scales(), stored)]
        return [(self._of_elements(outputs[self.scales.name]), stored)]

    def _of_scales(self) -> Oracle:
        true, compliance = self.reference_parts[1], self.scale_compliance
        step = copying(self.scales, true)
        if compliance.kind is Mode.EXACT:
            return Oracle(self.scales, step, 0, compliance, False)
        allowed = allowed_scales(_SCALE.widen(true).ravel(), _ulps(compliance))
        return _Scales(self.scales, step, 0, compliance, False, allowed, self)

    def _of_elements(self, scales: Array) -> Oracle:
        (elements, true), compliance = self.reference_parts, self.compliance
        step = copying(self.elements, elements)
        if compliance.kind is Mode.EXACT:
            return Oracle(self.elements, step, 0, compliance, False)
        chosen, true = (for_each_element(_SCALE.widen(x), elements.shape) for x in (scales, true))
        with np.errstate(all="ignore"):
            values, is_open = self.values / chosen, np.isnan(true * chosen)
            dtype, ulps = self.elements.dtype, _ulps(compliance)
            allowed = allowed_elements(dtype, values.ravel(), is_open.ravel(), ulps)
        return _Elements(self.elements, step, 0, compliance, False, allowed, self, chosen)

    @property
    def values(self) -> Array:
        """The exact results, wide."""
        exact, dtype = self.step.exact[0], self.step.call.output.dtype
        return dtype.widen(exact) if exact.dtype == dtype.storage else exact


def _ulps(compliance: Compliance) -> float:
    if compliance.kind is not Mode.ULP or not compliance.ulp_info:
        raise BadInput("a block-scaled output needs the mode EXACT, or ULP with ulp_info")
    return compliance.ulp_info.ulp


@dataclass(frozen=True, eq=False)
class _Part(Oracle):
    """Its step copies the reference."""

    allowed: Allowed
    whole: BlockOracle

    def pieces(self) -> Iterator[tuple[Region, Step, Allowed]]:
        yield (), self.step, self.allowed


class _Scales(_Part):
    def operands_at(self, index: Shape, got: Array, expected: Array) -> Operands:
        *outer, block = index
        values = self.whole.values[tuple(outer)].reshape(-1, BLOCK_SIZE)[block]
        at = int(np.argmax(np.abs(values)))
        place = [*outer, block * BLOCK_SIZE + at]
        return {"the block's largest": f"{DType.FP32.show(values[at])} at {place}"}, {}


@dataclass(frozen=True, eq=False)
class _Elements(_Part):
    chosen: Array
    """The implementation's scale for each element."""

    @property
    def depends_on_other_outputs(self) -> bool:
        return True

    def operands_at(self, index: Shape, got: Array, expected: Array) -> Operands:
        shown, in_hex = self.whole.operands_at(index, got, expected)
        return shown | {"its scale": _SCALE.show(self.chosen[index])}, in_hex
