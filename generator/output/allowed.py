"""The keys of the plain form that say what one output may be. tosavec_check.h reads them."""

from collections.abc import Sequence

import numpy as np

from tosavec.lowering.plain.lines import Lines, under
from tosavec.schemas.formats.dtypes import Array, DType, for_each_element
from tosavec.schemas.graph import Tensor
from tosavec.verify.oracles.blocks import BlockOracle
from tosavec.verify.oracles.expected import (
    MINUS_ZERO_ALLOWED,
    NAN_ALLOWED,
    NAN_REQUIRED,
    ONLY_ENDS,
    PLUS_ZERO_ALLOWED,
    Expectation,
    expectation_of,
)
from tosavec.verify.oracles.record import Oracle, SequenceOracle

_SCALE = DType.FP8UE8M0


def allowed_lines(oracle: Oracle, oracles: Sequence[Oracle]) -> Lines:
    """`oracles` are those of all the outputs, as one may hold the scales of another."""
    if oracle.tensor.dtype.is_block_scaled:
        return _by_value(oracle) if isinstance(oracle, SequenceOracle) else _of_blocks(oracle)
    if scales := _scales_of_elements(oracle):
        names = [other.tensor.name for other in oracles]
        position = names.index(scales.name)
        return _of_paired_elements(oracle, oracles[position]) | {"scale.output": position}
    ((part, _),) = oracle.parts(oracle.reference, {})
    return _with_reference(expectation_of(part))


def wide_limits(oracle: Oracle) -> tuple[Array, Array]:
    """The lowest and the highest values of a graph's block-scaled output.

    They are in fp64, as there may be no scale under which a block holds them all.
    """
    assert isinstance(oracle, SequenceOracle)
    ends = (np.where(np.isnan(end), np.nan, end) for end in oracle.output.allowed.interval)
    low, high = (end.reshape(oracle.tensor.shape) for end in ends)
    return low, high


def _scales_of_elements(oracle: Oracle) -> Tensor | None:
    """For the elements of a paired operator: the output that holds their scales."""
    if isinstance(oracle, SequenceOracle) and oracle.output.pair:
        return oracle.output.pair[1].tensor
    if isinstance(oracle, BlockOracle) and oracle.tensor.name != oracle.scales.name:
        return oracle.scales
    return None


def _by_value(oracle: Oracle) -> Lines:
    """A graph's output may have any encoding."""
    element = oracle.tensor.dtype.element
    table = element.widen(np.arange(1 << element.bits, dtype=element.raw).view(element.storage))
    (low, high), flags = wide_limits(oracle), expectation_of(oracle).flags
    high = low if low.tobytes() == high.tobytes() else high
    lines: Lines = {"low": low, "high": high, "flags": flags, "codes": table.size, "table": table}
    return {"reference": _own(oracle.reference)} | under("value", lines)


def _of_blocks(oracle: Oracle) -> Lines:
    tensor, reference = oracle.tensor, oracle.reference
    (scales, _), _ = oracle.parts(reference, {})
    allowed, steps = expectation_of(scales), []
    for chosen in _each_step(allowed):
        stored = tensor.dtype.joined(reference["element"], for_each_element(chosen, tensor.shape))
        _, (elements, _) = oracle.parts(stored, {})
        steps.append(expectation_of(elements))
    return _under_scales(reference, allowed, steps)


def _of_paired_elements(oracle: Oracle, of_scales: Oracle) -> Lines:
    ((scales, _),) = of_scales.parts(of_scales.reference, {})
    allowed, steps = expectation_of(scales), []
    for chosen in _each_step(allowed):
        ((elements, _),) = oracle.parts(oracle.reference, {of_scales.tensor.name: chosen})
        steps.append(expectation_of(elements))
    return _under_scales(oracle.reference, allowed, steps)


def _each_step(scales: Expectation) -> list[Array]:
    """Each block's lowest allowed scale, then the next one up, and so on to its highest.

    A block that may have any scale may have any elements too, so one step does for all.
    """
    low, high = (end.view(_SCALE.raw).astype(int) for end in (scales.low, scales.high))
    count = 1 + np.max(high - low, where=scales.flags & NAN_ALLOWED == 0, initial=0)
    steps = (np.minimum(low + step, high) for step in range(count))
    return [step.astype(_SCALE.raw).view(_SCALE.storage) for step in steps]


def _under_scales(reference: Array, scales: Expectation, steps: Sequence[Expectation]) -> Lines:
    lines: Lines = {"reference": _own(reference), "steps": len(steps)}
    lines |= under("scale", _limits(scales, scales.low))
    for number, elements in enumerate(steps):
        lines |= under(f"step{number}", _limits(elements, elements.low))
    return lines


def _with_reference(output: Expectation) -> Lines:
    reference = _own(output.reference)
    return {"reference": reference} | _limits(output, reference)


def _own(reference: Array) -> Array:
    """It gets its own file, even if it is an input."""
    return np.asarray(reference).view()


def _limits(output: Expectation, written: Array) -> Lines:
    """An end that equals `written` shares its file: most integer outputs have one legal value."""
    dtype = output.tensor.dtype
    is_float = dtype.is_float and not dtype.is_fixed_point

    def shared(end: Array) -> Array:
        return written if np.array_equal(end.view(dtype.raw), written.view(dtype.raw)) else end

    lines: Lines = {"low": shared(output.low), "high": shared(output.high)}
    if is_float or (output.flags & ONLY_ENDS).any():
        lines["flags"] = _flags_of_bits(output)
    if is_float:  # so that a checker needs no table of types
        largest = dtype.store(np.array(np.inf if dtype.has_infinity else dtype.max))
        lines |= {"sign": dtype.sign_bit, "largest": int(largest.view(dtype.raw))}
    return lines


def _flags_of_bits(output: Expectation) -> Array:
    """A checker takes no bits for a zero, and any beyond the largest magnitude for NaN."""
    dtype, flags = output.tensor.dtype, output.flags
    if dtype is _SCALE:  # no bits are the least scale
        has_least = (output.low.view(dtype.raw) == 0) & (flags & NAN_REQUIRED == 0)
        flags = flags & ~(PLUS_ZERO_ALLOWED | MINUS_ZERO_ALLOWED) | has_least * PLUS_ZERO_ALLOWED
    elif dtype.is_float and not dtype.has_nan:  # a byte with bits to spare is no value
        flags = flags & ~NAN_ALLOWED
    return np.asarray(flags, np.int8)
