"""How far tensors lie from the reference, and how far those of legal implementations do.

No bound survives a deep model, so this is what tells that its outputs are suspiciously far off.
"""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from tosavec.explore.check.subject import Subject, Values
from tosavec.generator.draw import Draw
from tosavec.operators import Call, Unpredictable
from tosavec.operators.execution.evaluator import Patch, trace
from tosavec.operators.pairs import joined
from tosavec.operators.record import Reference
from tosavec.operators.rules import accumulator_type
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.results.check import Drift
from tosavec.schemas.suite.compliance import Mode
from tosavec.verify.ranges.dot import sum_error
from tosavec.verify.ranges.outputs import is_exact
from tosavec.verify.tolerances import has_sines, tolerance_for
from tosavec.verify.variants import blocks
from tosavec.verify.variants.sequences.precision import edges_kept_in_fp64


class Yardstick:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.tensors = subject, subject.model.graph.main.tensors

    @cached_property
    def spreads(self) -> dict[str, float]:
        """For each tensor, the largest distance among a few legal implementations."""
        model, reference = self.subject.model, self.subject.reference
        spreads = dict.fromkeys(reference, 0.0)
        if is_exact(model.graph):
            return spreads
        patches = [
            edges_kept_in_fp64(),
            _rounding_as_it_goes(1, blocks.block_scale_one_step_higher),
            _rounding_as_it_goes(2, blocks.block_elements_truncated),
        ]
        if any(layer.makes_blocks for layer in self.subject.layers):
            patches.append(_rounding_as_it_goes(3, blocks.block_scale_from_the_exponent))
        for patch in patches:
            with suppress(Unpredictable):
                values = trace(model.graph, model.inputs, patch=patch, wanted=list(reference))
                for name, value in values.items():
                    found = distance(self.tensors[name].dtype, value.array, reference[name])
                    spreads[name] = max(spreads[name], found)
        for name in self.subject.layers.producers:  # any of them may round a float another way
            if (dtype := self.tensors[name].dtype).is_float:
                spreads[name] = max(spreads[name], 2.0 ** -(dtype.fraction_bits + 2))
        return spreads

    def drifts(self, values: Values) -> list[Drift]:
        drifts = []
        for name, value in values.items():
            found = distance(self.tensors[name].dtype, value, self.subject.reference[name])
            drifts.append(Drift(name, _finite(found), _finite(self.spreads[name])))
        return drifts

    def first_far(self, values: Values) -> Drift | None:
        return next((drift for drift in self.drifts(values) if drift.is_far), None)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def distance(dtype: DType, stored: Array, reference: Array) -> float:
    """The RMS of the errors over that of the reference. Infinite if NaNs or infinities differ."""
    if np.array_equal(stored, reference):
        return 0.0
    got, right = (np.ravel(dtype.widen(values)).astype(float) for values in (stored, reference))
    is_finite = np.isfinite(got) & np.isfinite(right)
    if not is_finite.all():
        if not np.array_equal(got[~is_finite], right[~is_finite], equal_nan=True):
            return math.inf
        got, right = got[is_finite], right[is_finite]
    return float(np.linalg.norm(got - right) / (np.linalg.norm(right) or 1))


def rms(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.linalg.norm(finite)) / math.sqrt(finite.size or 1)


def _rounding_as_it_goes(seed: int, cast_to_blocks: Reference) -> Patch:
    """Sums gather a rounding error at each term, and approximated functions are an ulp off.

    Adding term by term would take minutes, so the errors are drawn, within each one's bound.
    """
    draw = Draw(seed)

    def noise(like: Array) -> Array:
        return draw.words(np.shape(like)) / 2.0**31

    def summed(call: Call, *operands: Array) -> Array:
        assert call.operator.bound
        exact = call.operator.reference(call, *operands)
        half_ulp = 2.0 ** (tolerance_for(call).lost_bits - accumulator_type(call).fraction_bits - 1)
        size = np.maximum(np.abs(exact), rms(exact)) * half_ulp * math.sqrt(call.dot_length)
        most = sum_error(call, np.array(call.operator.bound(call, *operands))) / 2
        return exact + np.nan_to_num(np.minimum(size / 2, most), posinf=0) * noise(exact)

    def approximated(call: Call, *operands: Array) -> Array:
        exact = np.asarray(call.operator.reference(call, *operands))
        half_ulp = (
            np.where(np.isfinite(exact) & (exact != 0), call.output.dtype.spacing(exact), 0) / 2
        )
        return exact + half_ulp * noise(exact)

    def patch(call: Call) -> Reference | None:
        call = joined(call, with_data=False)
        if call.graphs or not call.outputs or not call.output.dtype.is_float or has_sines(call):
            return None
        if call.output.dtype.is_block_scaled:
            return cast_to_blocks if call.operator.makes_blocks else None
        tolerance = tolerance_for(call)
        if call.operator.dot:
            return summed
        return approximated if tolerance.mode is Mode.ABS_ERROR or tolerance.ulp >= 1 else None

    return patch
