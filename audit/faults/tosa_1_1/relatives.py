"""Faults in ARGMIN, ROW_GATHER, the adaptive pools, CAST, RESIZE, and indices of 64 bits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_attribute
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    instead,
    is_new,
    on_input,
    on_nan_mode,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.families.pooling import pool, window_counts
from tosavec.operators.families.unary import maximum_of
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import BF16, BOOL, E5M2, F16, F32, I8, I16, I32, I64, TypeRow
from tosavec.schemas.formats.dtypes import Array, Shape, unsigned
from tosavec.schemas.graph import NanMode, ResizeMode
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S, INTS, WITH_INFINITY
from tosavec.verify.variants.record import converts, gives, right, rounded

_ADAPTIVE = "AVG_POOL2D_ADAPTIVE MAX_POOL2D_ADAPTIVE"


def _has_wide_indices(row: TypeRow) -> bool:
    return row.types["index_t"] is I64


def _is_nearest(call: Call) -> bool:
    return call.attributes.mode is ResizeMode.NEAREST


def _is_unsigned(call: Call) -> bool:
    return call.attributes.input_unsigned


def _argmax(call: Call, x: Array) -> Array:
    return x.argmax(call.attributes.axis)


@fault(Kind.STATE, "ARGMIN")
def argmin_takes_the_last_of_equals(call: Call, x: Array) -> Array:
    """A tie goes to the later index."""
    axis = call.attributes.axis
    return x.shape[axis] - 1 - right(call, np.flip(x, axis))


instead("argmin_is_argmax_of_the_negative", Kind.SIGNEDNESS, "ARGMIN", [*INTS, I64]).does(
    "The input is negated in its own type, whose minimum stays the minimum.",
    lambda call, x: _argmax(call, call.dtype.held(-x)),
)
on_input("argmin_compares_unsigned", Kind.SIGNEDNESS, "ARGMIN", INTS).does(
    "Integers are compared as unsigned.", changes.zero_extend
)
on_nan_mode("argmin_never_propagates_nan", Kind.NAN, "ARGMIN", ALL_FLOATS).does(
    "NaN is above everything, as it is for ARGMAX.", lambda call, mode: NanMode.IGNORE
)
on_input("argmin_takes_ignored_nan_for_infinity", Kind.NAN, "ARGMIN", WITH_INFINITY).does(
    "An ignored NaN becomes +inf, and so ties with a real one.",
    changes.nan_to(np.inf),
    only_if=lambda call: call.attributes.nan_mode is NanMode.IGNORE,
)
on_input("argmin_starts_at_the_largest_finite", Kind.INFINITY, "ARGMIN", WITH_INFINITY).does(
    "Only a value below the largest finite one can win.", lambda c, x: np.minimum(x, c.dtype.max)
)
on_result("argmin_index_has_16_bits", Kind.SIZE, "ARGMIN").does(
    "The index wraps at 65,536.", changes.modulo(1 << 16)
)
on_result("wide_index_is_written_as_int32", Kind.GEOMETRY, "ARGMAX ARGMIN", when=gives(I64)).does(
    "Only the low word of each index is written, and the high one keeps what it held.",
    lambda call, index: index | (np.arange(np.size(index)).reshape(np.shape(index)) % 2 << 32),
)
on_second_input(
    "wide_indices_are_read_as_int32", Kind.GEOMETRY, "GATHER ROW_GATHER", when=_has_wide_indices
).does(
    "The indices' buffer is read four bytes at a time.",
    lambda call, x: np.ascontiguousarray(x).view(np.int32).ravel()[: x.size].reshape(x.shape),
)
on_second_input(
    "wide_indices_keep_16_bits", Kind.SIZE, "GATHER SCATTER", when=_has_wide_indices
).does("int64 indices are narrowed to uint16.", changes.modulo(1 << 16))
on_result("gathered_bools_are_packed", Kind.SIGNEDNESS, "GATHER ROW_GATHER SCATTER", [BOOL]).does(
    "A row is copied in whole bytes of eight bools, and the rest stays false.",
    lambda call, x: x & (np.arange(x.shape[2]) < max(8, x.shape[2] // 8 * 8)),
)


@in_draft
@Builder
def on_rows(rows_of: Callable[[Array, int], Array], call: Call, *operands: Array) -> Array:
    """The step takes the indices as [N, W, 1] and the count, and gives the rows to read."""
    values, indices, count = operands
    rows = rows_of(indices[..., None], int(count[0])).reshape(len(values), -1)
    return values[np.arange(len(values))[:, None], rows % values.shape[1]]


on_rows("row_gather_repeats_one_row", Kind.GEOMETRY, "ROW_GATHER").does(
    "Each index gives its own row, so many times.", lambda index, n: index.repeat(n, axis=2)
)
on_rows("row_gather_counts_in_blocks", Kind.GEOMETRY, "ROW_GATHER").does(
    "An index counts blocks of rows.", lambda index, n: index * n + np.arange(n)
)
on_rows("row_gather_interleaves", Kind.GEOMETRY, "ROW_GATHER").does(
    "The first rows of all indices come first.",
    lambda index, n: (index + np.arange(n)).swapaxes(1, 2),
)
on_rows("row_gather_count_has_8_bits", Kind.SIZE, "ROW_GATHER").does(
    "The offset within a run wraps at 256.", lambda index, n: index + np.arange(n) % 256
)
on_second_input("row_gather_clamps_one_too_early", Kind.GEOMETRY, "ROW_GATHER").does(
    "An index is kept below K - row_count.",
    lambda call, x: x.clip(max=max(0, call["values"].shape[1] - call.values("row_count")[0] - 1)),
)


@in_draft
@Builder
def on_window(change: Callable[[Call], dict[str, Shape]], call: Call, *operands: Array) -> Array:
    """The step gives another kernel, stride or padding. The output keeps its shape."""
    changed = call.with_geometry(**change(call))
    if [window.outputs for window in windows(changed)] != list(call.output.shape[1:3]):
        return np.zeros(call.output.shape, operands[0].dtype)
    return right(changed, *operands)


on_window("adaptive_pad_ends_are_swapped", Kind.GEOMETRY, _ADAPTIVE).does(
    "The padding after comes first.", lambda c: {"pad": changes.swap_ends(c, c.geometry.pad)}
)
on_window("adaptive_pad_is_in_onnx_order", Kind.GEOMETRY, _ADAPTIVE).does(
    "The padding is read as top, left, bottom, right.",
    lambda call: {"pad": tuple(call.geometry.pad[at] for at in (0, 2, 1, 3))},
)
on_window("adaptive_stride_is_square", Kind.GEOMETRY, _ADAPTIVE).does(
    "The first stride serves both axes.", lambda call: {"stride": call.geometry.stride[:1] * 2}
)
on_window("adaptive_kernel_has_8_bits", Kind.SIZE, _ADAPTIVE).does(
    "A kernel's size wraps past 256.", lambda c: {"kernel": changes.wrap_past_256(c, c.kernel)}
)
instead("adaptive_max_pool_pads_with_zero", Kind.PADDING, "MAX_POOL2D_ADAPTIVE").does(
    "Padding takes part as zero.", lambda call, x, *_: pool(call, maximum_of(call), x, 0)
)
on_nan_mode("adaptive_max_pool_drops_nan_mode", Kind.NAN, "MAX_POOL2D_ADAPTIVE", ALL_FLOATS).does(
    "The attribute is lost where it becomes a plain pool.", lambda call, mode: NanMode.PROPAGATE
)
on_result("adaptive_average_counts_padding", Kind.PADDING, "AVG_POOL2D_ADAPTIVE", ALL_FLOATS).does(
    "The divisor is the kernel's size.",
    lambda call, mean: mean * window_counts(call) / call.dot_length,
)


@fault(Kind.GEOMETRY, "AVG_POOL2D_ADAPTIVE", [I8])
def adaptive_average_swaps_zero_points(call: Call, x: Array, *rest: Array) -> Array:
    """The input's zero point is taken for the output's."""
    return right(call, x, rest[1], rest[0], *rest[2:])


@fault(Kind.GEOMETRY, "MAX_POOL2D_ADAPTIVE")
def adaptive_max_pool_is_that_of_pytorch(call: Call, x: Array, *_: Array) -> Array:
    """The windows divide the input evenly among the outputs."""
    for axis in (1, 2):
        size, count = x.shape[axis], call.output.shape[axis]
        x = maximum_of(call).reduceat(x, np.arange(count) * size // count, axis)
    return x


on_unsigned = in_draft(on_attribute("input_unsigned"))
_TO_WIDER = converts(lambda a, b: b.is_int and b.bits > a.bits)
on_unsigned("cast_to_float_ignores_unsigned", Kind.SIGNEDNESS, "CAST", INTS, gives(*FLOATS)).does(
    "A conversion to floating point is always signed.", lambda call, flag: False
)
on_unsigned("unsigned_cast_extends_the_sign", Kind.SIGNEDNESS, "CAST", INTS, _TO_WIDER).does(
    "A widening is always signed.", lambda call, flag: False
)
on_unsigned("folded_cast_ignores_unsigned", Kind.STATE, "CAST", INTS, _TO_WIDER).does(
    "A constant is folded as signed.",
    lambda call, flag: False,
    only_if=lambda call: call.inputs[0].data is not None,
)
instead("unsigned_narrowing_saturates", Kind.SIGNEDNESS, "CAST", [I16, I32], gives(I8)).does(
    "An unsigned value is clipped to 255.",
    lambda call, x: unsigned(call.dtype, x).clip(max=255),
    only_if=_is_unsigned,
)
instead("uint32_to_fp32_rounds_twice", Kind.ROUNDING, "CAST", [I32], gives(F32)).does(
    "The signed value is converted, and 2^32 is added if it is negative.",
    lambda call, x: rounded(F32, x.astype(float)) + (x < 0) * 2.0**32,
    only_if=_is_unsigned,
)
instead("uint32_to_float_drops_the_last_bit", Kind.ROUNDING, "CAST", [I32], gives(F32, BF16)).does(
    "A large value is halved with no sticky bit, converted, and doubled.",
    lambda call, x: np.where(x < 0, unsigned(I32, x) >> 1 << 1, x).astype(float),
    only_if=_is_unsigned,
)
instead("uint16_to_fp16_saturates", Kind.INFINITY, "CAST", [I16], gives(F16)).does(
    "The values that round to infinity become 65504.",
    lambda call, x: unsigned(I16, x).clip(max=F16.max),
    only_if=_is_unsigned,
)
instead("float_to_bool_truncates_first", Kind.ROUNDING, "CAST", [F32], gives(BOOL)).does(
    "It goes through an integer, so a fraction is false.", lambda call, x: np.trunc(x) != 0
)
instead("minus_zero_is_true", Kind.ZERO, "CAST", [F32], gives(BOOL)).does(
    "The bits are tested.", lambda call, x: (x != 0) | np.signbit(x)
)
instead("nan_is_false", Kind.NAN, "CAST", [F32], gives(BOOL)).does(
    "The comparison with zero is an ordered one.", lambda call, x: np.abs(x) > 0
)
instead("true_becomes_minus_one", Kind.SIGNEDNESS, "CAST", [BOOL], is_new).does(
    "A bool is a signed integer of one bit.", lambda call, x: 0 - x.astype(np.int64)
)

on_input("nearest_resize_passes_through_fp16", Kind.ACCUMULATOR, "RESIZE", [BF16, F32]).does(
    "The texture unit holds fp16, which the bound of TOSA 1.0 allowed.",
    changes.through(F16),
    only_if=_is_nearest,
)
on_result("nearest_resize_adds_zero", Kind.ZERO, "RESIZE", ALL_FLOATS).does(
    "The value is added to an accumulator of +0.", changes.drop_zero_sign, only_if=_is_nearest
)
on_input("fp8_resize_flushes_subnormals", Kind.ZERO, "RESIZE", FP8S).does(
    "Subnormal values are lost on the way to fp32.", changes.flush, only_if=_is_nearest
)


@fault(Kind.NAN, "RESIZE", [F16, F32, E5M2])
def nearest_resize_multiplies_by_zero_weights(call: Call, x: Array, *geometry: Array) -> Array:
    """The bilinear code runs with weights of 0 and 1, so a neighbour's infinity gives NaN."""
    bilinear = replace(call, attributes=replace(call.attributes, mode=ResizeMode.BILINEAR))
    is_spoiled = ~np.isfinite(right(bilinear, x.copy(), *geometry)) & _is_nearest(call)
    return np.where(is_spoiled, np.nan, right(call, x, *geometry))
