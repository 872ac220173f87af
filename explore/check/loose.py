"""Layers whose bound, on the model's own data, would let a real fault through."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from tosavec.explore.check.drift import rms
from tosavec.explore.check.subject import Subject
from tosavec.generator.from_model.calls import call_cases
from tosavec.generator.models import Layer
from tosavec.operators.execution.step import Step
from tosavec.schemas.errors import BadInput
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.ranges.dot import sum_error

_TESTS = 2
"""For each distinct layer."""


def loose_layers(subject: Subject, among: Collection[int]) -> dict[int, list[int]]:
    """The first of each distinct call, with all the loose layers that make that call."""
    alike: dict[object, list[int]] = {}
    for at in sorted(among):
        call = subject.layers[at].call
        if _is_loose(subject, subject.layers[at]):
            operands = tuple(
                (t.dtype, t.shape, t.name in subject.layers.constants) for t in call.inputs
            )
            alike.setdefault((call.operator, call.attributes, operands), []).append(at)
    return {positions[0]: positions for positions in alike.values()}


def _is_loose(subject: Subject, layer: Layer) -> bool:
    """Whether a sum that kept only half of its type's digits could pass."""
    call, dtype = layer.unpaired, layer.call.output.dtype
    if not (call.operator.dot and dtype.is_float):
        return False
    operands = tuple(subject.reference.get(t.name, t.data) for t in layer.call.inputs)
    step = Step(layer.call, operands)
    if layer.call.operator.is_paired:
        step = step.joined
    with np.errstate(all="ignore"):
        allowed = sum_error(call, np.array(step.bounds[0]))
    usual = rms(dtype.widen(subject.reference[layer.name]))
    return bool(allowed.mean() > usual * 2.0 ** -(dtype.fraction_bits * 2 // 3))


def sharper_tests(subject: Subject, position: int) -> Iterator[Test]:
    """The suite's sharpest data, at that layer's own shapes and attributes."""
    layers = subject.layers
    cases = call_cases(layers[position].call, layers.constants, label=f"layer{position}")
    with suppress(BadInput):  # a zero point that arrives at run time
        yield from (case.load() for case in islice(cases, _TESTS))
