"""Allowed values as plain tensors, for benches that have no Python."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import Tensor
from tosavec.schemas.suite.testcase import Test
from tosavec.verify.checks.allowed import Allowed
from tosavec.verify.oracles.oracle import readings
from tosavec.verify.oracles.record import Oracle, parts_of

NAN_REQUIRED = 1
NAN_ALLOWED = 2
PLUS_ZERO_ALLOWED = 4
MINUS_ZERO_ALLOWED = 8
ONLY_ENDS = 16
"""Nothing between the lowest and the highest value is allowed."""


@dataclass(frozen=True, eq=False)
class Expectation:
    """Three tensors in the output's type, and an int8 one of flags."""

    tensor: Tensor
    """An output; or the elements or the scales of a block-scaled one."""
    is_settled: bool
    """False if the limits hold only where other outputs equal their references."""
    reference: Array
    low: Array
    high: Array
    flags: Array

    def same_as(self, other: "Expectation") -> bool:
        names = "reference", "low", "high", "flags"
        return all(vars(self)[name].tobytes() == vars(other)[name].tobytes() for name in names)


def expectations(test: Test) -> list[list[Expectation]]:
    """A set with one for each output, and another for each way of flushing that changes it."""
    return distinct_sets(readings(test))


def distinct_sets(choices: Iterable[Sequence[Oracle]]) -> list[list[Expectation]]:
    """A test passes if all its outputs meet one of the sets."""
    sets: list[list[Expectation]] = []
    for oracles in choices:
        parts = parts_of(oracles, [oracle.reference for oracle in oracles])
        new = [expectation_of(oracle) for oracle, _ in parts]
        if not any(all(map(Expectation.same_as, new, known)) for known in sets):
            sets.append(new)
    return sets


def expectation_of(oracle: Oracle) -> Expectation:
    dtype, shape = oracle.tensor.dtype, oracle.tensor.shape
    low, high = np.empty(shape, dtype.storage), np.empty(shape, dtype.storage)
    flags = np.empty(shape, np.int8)
    for region, piece, allowed in oracle.pieces():
        part = piece.exact[oracle.index].shape
        for whole, end in zip((low, high), allowed.ends, strict=True):
            if dtype.is_float:
                end = np.where(allowed.nan_required, np.nan, end)
                end = end if dtype.has_infinity else end.clip(dtype.min, dtype.max)
            whole[region] = dtype.store(end).reshape(part)
        flags[region] = _flags(allowed).reshape(part)
    is_settled = not oracle.depends_on_other_outputs
    return Expectation(oracle.tensor, is_settled, oracle.reference, low, high, flags)


def _flags(allowed: Allowed) -> Array:
    return np.asarray(
        allowed.nan_required * NAN_REQUIRED
        + allowed.nan_allowed * NAN_ALLOWED
        + allowed.zero_allowed(False) * PLUS_ZERO_ALLOWED
        + allowed.zero_allowed(True) * MINUS_ZERO_ALLOWED
        + allowed.only_ends() * ONLY_ENDS
    )
