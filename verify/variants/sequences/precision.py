"""Graphs whose operators run in a mix of precisions, or each in its own legal way."""

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from tosavec.operators import Call
from tosavec.operators.execution.evaluator import Patch
from tosavec.operators.record import OperatorKind, Reference
from tosavec.operators.support import F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.variants import VARIANTS
from tosavec.verify.variants.record import each_output, right
from tosavec.verify.variants.sequences.record import register, run
from tosavec.verify.variants.special_values import subnormal_inputs_and_results_flushed


def _patched(make: Callable[[], Patch]) -> Callable[[], Patch]:
    """Register a function that makes a fresh patch for each run."""

    def outputs(test: Test) -> list[Array]:
        return run(test.graph, test, test.descriptor.ofm_name, make())

    register(make, outputs)
    return make


def _dice(*calls: Call) -> Random:
    """Seeded by the calls' results, so that a choice holds from run to run."""
    return Random(" ".join(f"{t.name} {t}" for call in calls for t in call.outputs))


def _kept_wide(
    is_wide: Callable[[Call, Call], bool] = lambda producer, reader: True,
    held: Callable[[Call, Array], Array] = lambda call, exact: exact,
) -> Patch:
    """Some readers see a float as `held` makes it, and not as its type rounds it."""
    kept: dict[Tensor, tuple[Call, Array]] = {}

    def read(call: Call, tensor: Tensor, stored: Array) -> Array:
        return kept[tensor][1] if tensor in kept and is_wide(kept[tensor][0], call) else stored

    def compute(call: Call, *stored: Array) -> Any:
        results = right(call, *(read(call, *p) for p in zip(call.inputs, stored, strict=True)))
        if not call.output.dtype.is_float or call.output.dtype.is_block_scaled:
            return results
        results = each_output(lambda exact: held(call, exact), results)
        for tensor, result in zip(call.outputs, results, strict=True):
            kept[tensor] = call, result
        return results

    return lambda call: compute if call.operator.kind is OperatorKind.PLAIN else None


def _in_fp32(call: Call, exact: Array) -> Array:
    """An integer is rounded once: by way of fp32 its cast could miss the nearest value."""
    return (F32 if call.dtype.is_float else call.output.dtype).held(exact)


@_patched
def edges_kept_in_fp64() -> Patch:
    """No floating-point value between two operators is rounded."""
    return _kept_wide()


@_patched
def edges_kept_in_fp32() -> Patch:
    """Every floating-point result is rounded to fp32, and an output then to its own type."""
    return _kept_wide(held=_in_fp32)


@_patched
def some_edges_kept_in_fp64() -> Patch:
    """Half of the readers of floating-point values see them unrounded."""
    return _kept_wide(lambda producer, reader: _dice(producer, reader).random() < 0.5)


@_patched
def some_edges_kept_in_fp32() -> Patch:
    """The other half of the readers see them in fp32."""
    return _kept_wide(lambda producer, reader: _dice(producer, reader).random() >= 0.5, _in_fp32)


@_patched
def multiply_and_add_fused() -> Patch:
    """An ADD or a SUB sees the exact product of a MUL."""
    fused = ("MUL", "ADD"), ("MUL", "SUB")
    return _kept_wide(lambda a, b: (a.operator.name, b.operator.name) in fused)


@_patched
def intermediate_overflow_skipped() -> Patch:
    """A value between two operators is rounded to its type, unless that would overflow."""

    def held(call: Call, exact: Array) -> Array:
        rounded = call.output.dtype.held(exact)
        return np.where(np.isfinite(rounded), rounded, exact)

    return _kept_wide(held=held)


@_patched
def some_operators_flush() -> Patch:
    """Half of the operators flush their subnormal inputs and results."""
    flushing = VARIANTS[subnormal_inputs_and_results_flushed.__name__]
    return lambda call: flushing.patch(call) if _dice(call).random() < 0.5 else None


@_patched
def each_operator_its_own_variant() -> Patch:
    """Each operator runs as one of its legal variants, drawn at random."""

    def patch(call: Call) -> Reference | None:
        choices = [function for variant in VARIANTS.values() if (function := variant.patch(call))]
        return _dice(call).choice(choices) if choices else None

    return patch
