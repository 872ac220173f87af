"""Operators that neither target has, from its own integer arithmetic and gathers.

Only geometry is worked out here, such as sample positions: never anything from a tensor's data.
"""

import numpy as np

from tosavec.lowering.tracing.target import Lowering, Target, Value
from tosavec.operators import OPERATORS, Call
from tosavec.operators.families.conversion import value_range
from tosavec.operators.families.image import samplings
from tosavec.operators.families.pooling import reciprocal_scale, window_counts
from tosavec.schemas.formats.dtypes import DType
from tosavec.schemas.graph import NanMode, ResizeMode, RoundingMode, Tensor


def is_zero(tensor: Tensor) -> bool:
    """Whether a zero point or a shift is known to be zero before the graph runs."""
    return tensor.dtype.is_float or (tensor.data is not None and not tensor.data.any())


def ignores_nan(call: Call) -> bool:
    return call.dtype.is_float and call.attributes.nan_mode is NanMode.IGNORE


def cast_input(call: Call, x: Value) -> Value:
    """What a CAST converts: with `input_unsigned`, the same bits in an unsigned type."""
    return x.astype(call.dtype.raw) if call.attributes.input_unsigned else x


def _round_shift(x: Value, shift: Value) -> Value:
    """The last bit shifted out rounds up, without a sum that could overflow."""
    return (x >> shift) + (((x << 1) >> shift) & 1)


def _scale(x: Value, multiplier: Value, shift: Value, double_round: bool = False) -> Value:
    x, shift = x.astype(np.int64), shift.astype(np.int64)
    rounding = 1 << (shift - 1)
    if double_round:
        sign = (x >= 0).astype(np.int64) * 2 - 1
        rounding = rounding + sign * ((shift >= 32).astype(np.int64) * 2**30)
    return ((x * multiplier.astype(np.int64) + rounding) >> shift).astype(np.int32)


def _saturate(target: Target, x: Value, dtype: DType, is_unsigned: bool = False) -> Value:
    if dtype is DType.INT32:
        return x
    x = target.clip(x, *value_range(dtype, is_unsigned))
    if is_unsigned:  # stored as the signed value with the same bits
        top = 1 << dtype.bits - 1
        x = (x ^ top) - top
    return x.astype(dtype.storage)


def saturating_cast(target: Target, whole: Value, dtype: DType) -> Value:
    """Whole fp32 numbers as integers. The targets define a conversion only within the range."""
    if dtype is not DType.INT32:
        return target.clip(whole, dtype.min, dtype.max).astype(dtype.storage)
    # fp32 lacks the largest int32: its last value below 2^31 has the low 7 bits clear.
    inside = target.clip(whole, dtype.min, 2**31 - 128).astype(np.int32)
    return inside ^ ((whole >= 2.0**31).astype(np.int32) * 127)


def _widen(x: Value, dtype: DType, is_unsigned: bool = False) -> Value:
    x = x.astype(np.promote_types(dtype.storage, np.int32))
    return x & ((1 << dtype.bits) - 1) if is_unsigned else x


def arithmetic_right_shift(target: Target, call: Call, x: Value, shift: Value) -> Value:
    if not call.attributes.round:
        return x >> shift
    return _round_shift(_widen(x, call.dtype), _widen(shift, call.dtype)).astype(call.dtype.storage)


def mul(target: Target, call: Call, a: Value, b: Value, shift: Value) -> Value:
    out_t = call.output.dtype.storage
    if call.dtype is DType.INT64:  # only an unsigned product is sure to wrap
        return (a.astype(np.uint64) * b.astype(np.uint64)).astype(out_t)
    if call.dtype is not DType.INT32:
        return a.astype(out_t) * b.astype(out_t)
    # TOSA keeps the low bits of a product that overflows. The targets promise that only of a cast.
    product = a.astype(np.int64) * b.astype(np.int64)
    if not is_zero(call["shift"]):
        product = _round_shift(product, shift.astype(np.int64))
    return product.astype(out_t)


def negate(target: Target, call: Call, x: Value, input_zp: Value, output_zp: Value) -> Value:
    if call.dtype.is_float or call.dtype.bits >= 32:
        return -x
    x, input_zp, output_zp = (value.astype(np.int32) for value in (x, input_zp, output_zp))
    return _saturate(target, -(x - input_zp) + output_zp, call.dtype)


def table(target: Target, call: Call, x: Value, entries: Value) -> Value:
    index = x.astype(np.int32) - int(call.dtype.min)
    if call.dtype is DType.INT8:
        return target.take(entries, index, 0)
    entries, fraction, index = entries.astype(np.int32), index & 127, index >> 7
    base, following = target.take(entries, index, 0), target.take(entries, index + 1, 0)
    return base * 128 + (following - base) * fraction


def rescale(
    target: Target,
    call: Call,
    x: Value,
    multiplier: Value,
    shift: Value,
    input_zp: Value,
    output_zp: Value,
) -> Value:
    attributes, out_t = call.attributes, call.output.dtype
    if not attributes.per_channel:
        multiplier, shift = multiplier.reshape(()), shift.reshape(())
    x, input_zp = (_widen(v, call.dtype, attributes.input_unsigned) for v in (x, input_zp))
    # Single rounding is within what INEXACT_ROUND allows.
    double_round = attributes.rounding_mode is RoundingMode.DOUBLE_ROUND
    scaled = _scale(x - input_zp, multiplier, shift, double_round)
    result = scaled + _widen(output_zp, out_t, attributes.output_unsigned)
    return _saturate(target, result, out_t, attributes.output_unsigned)


def integer_average(
    target: Target, call: Call, x: Value, input_zp: Value, output_zp: Value
) -> Value:
    sums = target.window_sums(call, x.astype(np.int32) - input_zp.astype(np.int32))
    multiplier, shift = map(target.constant, reciprocal_scale(window_counts(call)))
    mean = _scale(sums, multiplier, shift)
    return _saturate(target, mean + output_zp.astype(np.int32), call.dtype)


def resize(target: Target, call: Call, x: Value, *_: Value) -> Value:
    """The targets' own resizes place their samples in floating point, and so not exactly."""
    out_t = call.output.dtype.storage
    acc_t = np.float32 if call.dtype.is_float else out_t
    for axis, sampling in enumerate(samplings(call), 1):
        if call.attributes.mode is ResizeMode.NEAREST:
            x = target.take(x, target.constant(sampling.nearest()), axis)
            continue
        before, after, rest = sampling.neighbours()
        weights = np.stack([sampling.n - rest, rest]).reshape(2, -1, *[1] * (3 - axis))
        weights = weights / sampling.n if call.dtype.is_float else weights
        first, second = (
            target.take(x.astype(acc_t), target.constant(index), axis) * target.constant(weight)
            for index, weight in zip((before, after), weights.astype(acc_t), strict=True)
        )
        x = first + second
    return x.astype(out_t)


def adaptive_pool(target: Target, call: Call, *operands: Value) -> Value:
    """Its window is known, so it is the pool that has one as attributes."""
    pool, count = OPERATORS[call.operator.like], len(OPERATORS[call.operator.like].inputs)
    plain = Call(pool, call.geometry, call.inputs[:count], call.outputs)
    return target.operators[pool.name](target, plain, *operands[:count])


def matmul_t(target: Target, call: Call, a: Value, b: Value, *zero_points: Value) -> Value:
    *batch, rows, columns = range(call["B"].rank)
    transposed = b.transpose(*batch, columns, rows)
    return target.operators["MATMUL"](target, call, a, transposed, *zero_points)


def row_gather(target: Target, call: Call, values: Value, indices: Value, _: Value) -> Value:
    offsets = np.arange(call.values("row_count")[0], dtype=call["indices"].dtype.storage)
    rows = indices.reshape((-1, 1)) + target.constant(offsets)
    return target.operators["GATHER"](target, call, values, rows.reshape(call.output.shape[:2]))


COMPOSITES: dict[str, Lowering] = {
    "ARITHMETIC_RIGHT_SHIFT": arithmetic_right_shift,
    "MUL": mul,
    "NEGATE": negate,
    "TABLE": table,
    "RESCALE": rescale,
    "RESIZE": resize,
    "AVG_POOL2D_ADAPTIVE": adaptive_pool,
    "MAX_POOL2D_ADAPTIVE": adaptive_pool,
    "MATMUL_T": matmul_t,
    "ROW_GATHER": row_gather,
}
