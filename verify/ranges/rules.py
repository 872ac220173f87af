"""Which range rule each operator has. A rule takes a call and its operands' spans."""

import math
from collections.abc import Callable, Iterator, Sequence

from tosavec.operators import Call, Operator, Unpredictable
from tosavec.operators.maths.accuracy import with_ordered_zeros
from tosavec.operators.pairs import joined
from tosavec.operators.record import OperatorKind, Role, Trend
from tosavec.schemas.formats.dtypes import for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.graph import RoundingMode
from tosavec.schemas.suite.compliance import Mode
from tosavec.verify.ranges import blocks, dot, elementwise, tensor
from tosavec.verify.ranges.rounding import given
from tosavec.verify.ranges.span import Span, between, union
from tosavec.verify.tolerances import tolerance_for

RangeRule = Callable[..., Span | tuple[Span, ...]]

_BY_TREND: dict[Trend, RangeRule] = {
    Trend.MONOTONIC: elementwise.monotonic,
    Trend.SUM: elementwise.monotonic,
    Trend.TURNS_AT_ZERO: elementwise.turning_at_zero,
    Trend.UNORDERED: elementwise.unordered,
    Trend.EQUALITY: elementwise.equality,
    Trend.SINE: elementwise.wave(peak=math.pi / 2),
    Trend.COSINE: elementwise.wave(peak=0),
    Trend.EXTREME: tensor.extreme,
    Trend.INDEX_OF_LARGEST: tensor.index_of_largest,
    Trend.INDEX_OF_SMALLEST: tensor.index_of_smallest,
    Trend.PRODUCT: tensor.product,
    Trend.INTERPOLATED: tensor.interpolated,
    Trend.SCATTERED: tensor.scattered,
}


def rule_of(operator: Operator) -> RangeRule:
    """There is no default."""
    if operator.trend:
        return _BY_TREND[operator.trend]
    if operator.moves_data:
        return tensor.moved
    if not operator.dot:
        raise TypeError(f"{operator.name} has no range rule")
    if operator.dot.has_sines:
        return dot.transformed
    has_weights = sum(arg.role is Role.DATA for arg in operator.inputs) > 1
    return dot.contracted if has_weights else dot.summed


def carry(call: Call, operands: Sequence[Span]) -> tuple[Span, ...]:
    """The spans of the outputs. Raises Unpredictable if the operands' spans leave all undefined."""
    if call.operator.kind is OperatorKind.SHAPE:
        return tensor.of_shapes(call, *operands)
    if call.operator.is_paired:
        return _of_paired(call, operands)
    if call.has_blocks and not call.operator.dot and _is_rescaled(call):
        return (_to_or_from_blocks(call, *operands),)
    is_exact = call.attributes.rounding_mode is not RoundingMode.INEXACT_ROUND
    if is_exact and all(span.is_point for span in operands) and _is_integer(call):
        result = call.operator.reference(call, *(span.low for span in operands))
        values = call.output.dtype.held(result)
        return (Span(values, values),)
    for (arg, _), span in zip(call.arguments, operands, strict=False):
        if not span.is_point and arg.constant and arg.role is not Role.FILL:
            raise Unpredictable(f"REQUIRE that {arg.name}, a parameter, has one value")
    is_wrapping = call.operator.wraps and call.output.dtype.bits == 64
    rule = elementwise.wrapping if is_wrapping else rule_of(call.operator)
    spans = rule(call, *operands)
    if call.operator.may_order_zeros and call.dtype.is_float:
        ordered = rule(call, *map(_with_ordered_zeros, operands))
        assert isinstance(spans, Span)
        assert isinstance(ordered, Span)
        spans = union(spans, ordered)
    return spans if isinstance(spans, tuple) else (spans,)


def _is_rescaled(call: Call) -> bool:
    return tolerance_for(call).mode is not Mode.EXACT


def _to_or_from_blocks(call: Call, x: Span, *geometry: Span) -> Span:
    if not call.output.dtype.is_block_scaled:
        return blocks.from_blocks(call, x)
    if not geometry:
        return blocks.to_blocks(call, x)
    moved = tensor.moved(call, x, *geometry)  # and then perhaps cast again
    return union(moved, blocks.to_blocks(call, moved))


def _of_paired(call: Call, operands: Sequence[Span]) -> tuple[Span, ...]:
    whole = joined(call, with_data=False)
    if whole.operator.moves_data:
        return tuple(_moved_apart(call, whole, operands))
    spans = blocks.joined_spans(call, operands)
    if len(call.outputs) > 1:
        return blocks.to_pair(whole, *spans)
    zero_points = [given(t.dtype, t.data) for t in whole.inputs[len(spans) :]]
    return carry(whole, spans + zero_points)


def _moved_apart(call: Call, whole: Call, operands: Sequence[Span]) -> Iterator[Span]:
    """The elements, and then the scales, which move as the elements of their blocks do."""
    count, shape = len(call.outputs), whole.inputs[0].shape
    yield tensor.moved(whole, operands[0], *operands[count:])
    for scales in operands[1:count]:
        spread = scales.mapped(lambda part: for_each_element(part, shape))
        yield tensor.moved(whole, spread, *operands[count:]).mapped(lambda x: x[..., ::BLOCK_SIZE])


def _with_ordered_zeros(span: Span) -> Span:
    low, high = with_ordered_zeros(span.low), with_ordered_zeros(span.high)
    return between(low, high, span.nan, span.ends_only)


def _is_integer(call: Call) -> bool:
    return not call.output.dtype.is_float and not call.dtype.is_float
