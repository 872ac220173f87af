"""Hints that point at block scaling: at scales, and at the packing of elements.

Each tries one mistake, and counts only if that gives back the wrong values.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tosavec.operators.execution.step import Step
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.results.hints import Hint
from tosavec.schemas.suite.compliance import Mode
from tosavec.verify.checks.modes import allowed_values
from tosavec.verify.explain.hints import CHANCE, FEW
from tosavec.verify.oracles.record import Oracle

_SCALE = DType.FP8UE8M0
_MOST_ELEMENTS = 1 << 20
_MOST_PRODUCTS = 1 << 24
"""A larger operator is not computed again for the sake of a hint."""
_CLOSER = 64
"""A mistake explains a value if what it leaves of the error is so many times smaller."""
_MANY = 2 * FEW
"""Elements and scales have few values, so it takes this many to rule out chance."""

Misreading = Callable[[DType, Array], Array]
"""From a block-scaled tensor as stored, to what an implementation takes it for."""


def has_block_hints(oracle: Oracle) -> bool:
    is_mx = _is_part(oracle) or _reads_blocks(oracle)
    return is_mx and oracle.tensor.size <= _MOST_ELEMENTS


def _is_part(oracle: Oracle) -> bool:
    """Whether it grades bare scales or elements. Those of fp8 are known only under their scales."""
    dtype = oracle.tensor.dtype
    return (dtype.is_mx or oracle.depends_on_other_outputs) and not dtype.is_block_scaled


def _reads_blocks(oracle: Oracle) -> bool:
    call = oracle.step.call
    return oracle.is_alone and call.has_blocks and call.output.dtype.is_float


def block_hints(oracle: Oracle, results: dict[int, Array], wrong: Array) -> set[Hint]:
    """`results` are the pieces that have a wrong element, by their flat start."""
    expected = np.concatenate([allowed.reference for *_, allowed in oracle.pieces()])
    got = expected.copy()
    for start, piece in results.items():
        got[start : start + piece.size] = piece
    output = _Output(oracle, expected, got, wrong.ravel())
    if oracle.tensor.dtype is _SCALE:
        return set(_of_scales(output))
    return set(_of_elements(output) if _is_part(oracle) else _of_values(output))


@dataclass(frozen=True, eq=False)
class _Output:
    """Its arrays are flat and wide."""

    oracle: Oracle
    expected: Array
    got: Array
    wrong: Array
    """A mask."""

    @property
    def dtype(self) -> DType:
        return self.oracle.tensor.dtype

    @property
    def lacks_nan(self) -> bool:
        return bool(np.isnan(self.expected[self.wrong]).all())

    @cached_property
    def is_varied(self) -> bool:
        """Whether the wrong values are too many to fit a mistake by chance."""
        return _count_of_sizes(self.got[self.wrong]) >= FEW

    def passes(self, values: Array) -> bool:
        start = 0
        for *_, allowed in self.oracle.pieces():
            if allowed.wrong(values[start : start + allowed.reference.size]).size:
                return False
            start += allowed.reference.size
        return True

    def is_explained_by(self, other: Array) -> bool:
        """Whether the wrong values are those. A bound may be too loose to tell."""
        got, expected, other = (x[self.wrong] for x in (self.got, self.expected, other))
        # Beside its error, any tiny value is near any other. So its own size counts too, or the
        # usual size where its terms have cancelled.
        usual = np.median(np.abs(got[np.isfinite(got)]))
        size = np.fmin(np.abs(got - expected), np.maximum(np.abs(got), usual))
        is_near = np.isfinite(got) & (np.abs(got - other) * _CLOSER <= size)
        return bool((is_near | _equal(got, self.dtype.held(other))).all())


def _equal(a: Array, b: Array) -> Array:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def _count_of_sizes(values: Array) -> int:
    return int(np.unique(np.abs(values[np.isfinite(values) & (values != 0)])).size)


def _of_scales(output: _Output) -> Iterator[Hint]:
    if output.lacks_nan:
        yield Hint.NAN_SCALE_LOST
        return
    factors = (output.got / output.expected)[output.wrong]
    are_copies = output.oracle.compliance.kind is Mode.EXACT
    if output.is_varied and (factors == factors[0]).all():
        yield Hint.SAME_FACTOR
    elif _are_of_other_blocks(output.expected, output.got, output.wrong, are_copies):
        yield Hint.OTHER_SCALE


def _are_of_other_blocks(true: Array, got: Array, wrong: Array, are_copies: bool = True) -> bool:
    """Whether each wrong scale is one of the true ones, and that is no accident.

    One that is computed from the wrong value of its block often equals another's, if the blocks
    hold like values.
    """
    known, taken = (np.unique(np.log2(x[~np.isnan(x)])) for x in (true, got[wrong]))
    if taken.size < 3 or not np.isin(taken, known).all():
        return False
    if np.isnan(got[wrong]).any() and not np.isnan(true).any():
        return False
    if are_copies and (known.size / (known[-1] - known[0] + 1)) ** taken.size < CHANCE:
        return True
    # Their values cannot tell, but their places may.
    if np.count_nonzero(wrong) < _MANY:
        return False
    neighbours = np.roll(true, 1), np.roll(true, -1), np.roll(got, 1)
    is_reordered = _equal(np.sort(got[wrong]), np.sort(true[wrong])).all()
    return bool(is_reordered) or any(_equal(got, other)[wrong].all() for other in neighbours)


def _of_elements(output: _Output) -> Iterator[Hint]:
    count = _packed_together(output.dtype)
    is_packed = count > 1 and output.got.size % count == 0
    are_many = np.count_nonzero(output.wrong) >= _MANY
    if is_packed and are_many and output.passes(_reversed_in_groups(output.got, count)):
        yield Hint.PACKING_ORDER
    elif output.oracle.tensor.shape and output.oracle.tensor.shape[-1] % BLOCK_SIZE == 0:
        yield from _of_factors(_block_factors(output))


def _packed_together(dtype: DType) -> int:
    """How many elements share their bytes."""
    return math.lcm(dtype.packed_bits, 8) // dtype.packed_bits


def _reversed_in_groups(values: Array, count: int) -> Array:
    return values.reshape(-1, count)[:, ::-1].reshape(values.shape)


def _block_factors(output: _Output) -> Array | None:
    """For each block, the power of two that all its values are off by; None if one has none."""
    dtype, wrong = output.dtype, output.wrong.reshape(-1, BLOCK_SIZE)
    spoiled = wrong.any(axis=1)
    got, expected = (x.reshape(-1, BLOCK_SIZE)[spoiled] for x in (output.got, output.expected))
    # The largest value that has not overflowed is the most precise.
    ratios = got / expected
    is_usable = np.isfinite(ratios) & (ratios > 0) & (np.abs(got) < dtype.max)
    at = np.where(is_usable, np.abs(got), -1).argmax(axis=1, keepdims=True)
    factors = 2.0 ** np.rint(np.log2(np.take_along_axis(ratios, at, axis=1)))
    if not is_usable.any(axis=1).all() or (factors == 1).any():
        return None
    scaled = expected * factors
    is_exact = _equal(got, dtype.held(scaled))
    is_flushed = dtype.may_flush & (got == 0) & (np.abs(scaled) < dtype.normal_min)
    if not (is_exact | is_flushed | (np.abs(got - scaled) < dtype.spacing(scaled))).all():
        return None
    # One size in each block gave its factor, so only the others confirm it.
    confirming = np.where(is_exact & is_usable & wrong[spoiled], got, 0)
    if sum(max(_count_of_sizes(block) - 1, 0) for block in confirming[:1024]) < FEW:
        return None
    every = np.ones(spoiled.size)
    every[spoiled] = factors.ravel()
    return every


def _of_factors(factors: Array | None) -> Iterator[Hint]:
    if factors is not None:
        yield Hint.BLOCK_FACTOR
        own = factors[factors != 1]
        if own.size >= FEW and (own == own[0]).all():
            yield Hint.SAME_FACTOR


def _of_values(output: _Output) -> Iterator[Hint]:
    """Of an operator that reads blocks: a cast or a product."""
    step = output.oracle.step
    can_repeat = output.got.size * (step.call.dot_length or 1) <= _MOST_PRODUCTS
    positions = [at for at, tensor in enumerate(step.call.inputs) if tensor.dtype.is_block_scaled]
    if output.lacks_nan:
        other = _misread(step, _without_nan_scales, positions) if can_repeat else None
        if other and not np.isnan(other.exact[0].ravel()[output.wrong]).any():
            yield Hint.NAN_SCALE_LOST
        return
    if not output.is_varied:
        return
    hints = set(_of_unscaling(output) if step.call.operator.elementwise else _of_sums(output))
    yield from hints
    if can_repeat and hints <= {Hint.BLOCK_FACTOR}:
        yield from _by_misreading(output, positions)


def _of_unscaling(output: _Output) -> Iterator[Hint]:
    if (factors := _block_factors(output)) is not None:
        hints = list(_of_factors(factors))
        true = _SCALE.widen(output.oracle.step.operands[0]["scale"].ravel()[::BLOCK_SIZE])
        yield from hints
        if Hint.SAME_FACTOR not in hints and _are_of_other_blocks(
            true, true * factors, factors != 1
        ):
            yield Hint.OTHER_SCALE


def _of_sums(output: _Output) -> Iterator[Hint]:
    """A bias is under no scale."""
    step, bias = output.oracle.step, np.zeros(1)
    if "bias" in step.call.operator.position:
        bias = step.wide[step.call.operator.position["bias"]]
        bias = np.broadcast_to(bias, output.oracle.tensor.shape).ravel()
    ratios = ((output.got - bias) / (output.expected - bias))[output.wrong]
    ratios = ratios[np.isfinite(ratios) & (ratios > 0)]
    factor = 2.0 ** np.rint(np.median(np.log2(ratios))) if ratios.size else 1
    if factor != 1 and output.is_explained_by((output.expected - bias) * factor + bias):
        yield Hint.SAME_FACTOR


def _by_misreading(output: _Output, positions: list[int]) -> Iterator[Hint]:
    """The first way to misread the inputs, one or all, that gives the whole output."""
    oracle = output.oracle
    choices = [[at] for at in positions] + ([positions] if len(positions) > 1 else [])
    for hint, misreading in _MISREADINGS:
        for chosen in choices:
            other = _misread(oracle.step, misreading, chosen)
            if not other or not output.is_explained_by(other.exact[0].ravel()):
                continue
            if not allowed_values(other, oracle.index, oracle.compliance).wrong(output.got).size:
                yield hint
                return


def _misread(step: Step, misreading: Misreading, positions: list[int]) -> Step | None:
    """None if the operands at those positions stay as they are."""
    operands = list(step.operands)
    for at in positions:
        operands[at] = misreading(step.call.inputs[at].dtype, operands[at])
    if all(operands[at].tobytes() == step.operands[at].tobytes() for at in positions):
        return None
    return replace(step, operands=tuple(operands))


def _without_nan_scales(dtype: DType, stored: Array) -> Array:
    return dtype.joined(stored["element"], np.nan_to_num(_SCALE.widen(stored["scale"]), nan=1))


def _packed_in_reverse(dtype: DType, stored: Array) -> Array:
    return _reversed_in_groups(stored, _packed_together(dtype.element))


def _with_scales(choose: Callable[[Array], Array]) -> Misreading:
    """`choose` takes a scale for each element, and gives others that broadcast to them."""
    return lambda dtype, stored: dtype.joined(stored["element"], choose(stored["scale"]))


_MISREADINGS: list[tuple[Hint, Misreading]] = [
    (Hint.PACKING_ORDER, _packed_in_reverse),
    (Hint.OTHER_SCALE, _with_scales(lambda scales: scales[..., :1])),  # the row's first
    (Hint.OTHER_SCALE, _with_scales(lambda scales: scales[:1])),  # of the first image or filter
    (Hint.OTHER_SCALE, _with_scales(lambda scales: np.roll(scales, BLOCK_SIZE))),
    (Hint.OTHER_SCALE, _with_scales(lambda scales: np.roll(scales, -BLOCK_SIZE))),
]
