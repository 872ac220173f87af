"""Faults in MAX_POOL2D_ADAPTIVE."""

from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import ignores_nan, lowest, nan_as, saturated
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_nan_mode, on_result
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.rows import ADAPTIVE_MAXIMUM
from tosavec.operators import Call
from tosavec.operators.families.pooling import pool
from tosavec.operators.families.unary import maximum_of
from tosavec.operators.maths.windows import windows
from tosavec.operators.support import BF16, F16, I8, I16
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import ALL_FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import right, rounded


@fault(Kind.GEOMETRY, "MAX_POOL2D_ADAPTIVE")
def adaptive_max_pool_is_that_of_pytorch(call: Call, x: Array, *_: Array) -> Array:
    """The windows divide the input evenly among the outputs."""
    for axis in (1, 2):
        size, count = x.shape[axis], call.output.shape[axis]
        x = maximum_of(call).reduceat(x, np.arange(count) * size // count, axis)
    return x


on_nan_mode("adaptive_max_pool_drops_nan_mode", Kind.NAN, "MAX_POOL2D_ADAPTIVE", ALL_FLOATS).does(
    "The attribute is lost where it becomes a plain pool.", lambda call, mode: NanMode.PROPAGATE
)
on_result("adaptive_window_of_nans_gives_the_seed", Kind.NAN, ADAPTIVE_MAXIMUM, ALL_FLOATS).does(
    "Where NaN is ignored, the search still starts from the lowest value and not from NaN.",
    lambda call, x: nan_as(lowest(call.dtype), x),
    only_if=ignores_nan,
)


@fault(Kind.NAN, ADAPTIVE_MAXIMUM, ALL_FLOATS)
def adaptive_max_pool_forgets_an_early_nan(call: Call, x: Array, *rest: Array) -> Array:
    """Each step is x86's maximum, which gives the new value if either is NaN."""
    if ignores_nan(call):
        return right(call, x, *rest)
    for axis, window in enumerate(windows(call), 1):
        first, end = window.spans()
        best = x.take(first, axis)
        for tap in range(1, min(window.kernel, window.size)):
            new = x.take(np.minimum(first + tap, end - 1), axis)
            best = np.where(best > new, best, new)
        x = best
    return x


@fault(Kind.NAN, "MAX_POOL2D_ADAPTIVE", ALL_FLOATS)
def adaptive_max_pool_second_pass_ignores_nan(call: Call, x: Array, *rest: Array) -> Array:
    """It pools down the columns and then along the rows, and only the first pass has nan_mode."""
    if ignores_nan(call):
        return right(call, x, *rest)
    kernel, stride, pad = call.kernel, call.geometry.stride, call.geometry.pad
    down = call.with_geometry(kernel=(kernel[0], 1), stride=(stride[0], 1), pad=(*pad[:2], 0, 0))
    x = pool(down, np.maximum, x, None)
    along = call.with_geometry(kernel=(1, kernel[1]), stride=(1, stride[1]), pad=(0, 0, *pad[2:]))
    along = replace(along, inputs=(replace(call["input"], shape=x.shape), *along.inputs[1:]))
    return pool(along, np.fmax, x, None)


@fault(Kind.SIGNEDNESS, ADAPTIVE_MAXIMUM, FP8S)
def adaptive_max_pool_runs_fp8_as_int8(call: Call, x: Array, *rest: Array) -> Array:
    """The kernel is chosen by the width, and so of two negative values the lower one wins."""
    codes = pool(call, np.maximum, call.dtype.store(nan_as(0, x)).view(np.int8), None)
    is_nan = np.isnan(right(call, x, *rest))
    return np.where(is_nan, np.nan, call.dtype.widen(codes.view(call.dtype.storage)))


@fault(Kind.SIZE, ADAPTIVE_MAXIMUM)
def adaptive_max_pool_doubles_its_windows(call: Call, x: Array, *_: Array) -> Array:
    """Past eight taps, maxima are merged by doubling, and those after a power of two are lost."""
    for axis, window in enumerate(windows(call), 1):
        first, end = window.spans()
        count = window.kernel if window.kernel <= 8 else 1 << window.kernel.bit_length() - 1
        taps = x.take(np.minimum(first + np.arange(count)[:, None], end - 1), axis)
        x = (np.fmax if ignores_nan(call) else np.maximum).reduce(taps, axis)
    return x


on_input("adaptive_max_pool_flushes_fp8", Kind.ZERO, ADAPTIVE_MAXIMUM, FP8S).does(
    "Subnormal values are lost where they are widened for the comparison.", changes.flush
)


@fault(Kind.ZERO, ADAPTIVE_MAXIMUM)
def adaptive_max_pool_skips_zeros(call: Call, x: Array, *rest: Array) -> Array:
    """The compressed input leaves zeros out, so a negative value wins a window that has both."""
    maxima = right(call, x, *rest)
    negatives = pool(call, np.fmax, np.where(x < 0, x, np.nan), None)
    return np.where((maxima == 0) & (negatives < 0), negatives, maxima).astype(x.dtype)


instead("adaptive_max_pool_pads_with_zero", Kind.PADDING, "MAX_POOL2D_ADAPTIVE").does(
    "Padding takes part as zero.", lambda call, x, *_: pool(call, maximum_of(call), x, 0)
)


@fault(Kind.PADDING, ADAPTIVE_MAXIMUM)
def adaptive_max_pool_slides_its_window_inside(call: Call, x: Array, *rest: Array) -> Array:
    """A window's start is clamped before the kernel is added, so it reaches too far."""
    for axis, window in enumerate(windows(call), 1):
        first, _ = window.spans()
        taps = x.take(first + np.arange(window.kernel)[:, None], axis, mode="clip")
        x = (np.fmax if ignores_nan(call) else np.maximum).reduce(taps, axis)
    return x


on_result(
    "adaptive_max_pool_ends_at_the_largest_finite", Kind.INFINITY, ADAPTIVE_MAXIMUM, WITH_INFINITY
).does(
    "With no fused activation, the upper bound of its clamp is the largest finite value.",
    lambda call, x: np.minimum(x, call.dtype.max),
)
on_input(
    "adaptive_max_pool_ignores_infinity_too", Kind.INFINITY, ADAPTIVE_MAXIMUM, WITH_INFINITY
).does(
    "The test for a NaN to ignore reads only the exponent.",
    lambda call, x: np.where(np.isinf(x), np.nan, x),
    only_if=ignores_nan,
)
on_input("adaptive_max_pool_starts_finite", Kind.INFINITY, ADAPTIVE_MAXIMUM, WITH_INFINITY).does(
    "The search starts from the lowest finite value.", lambda call, x: np.maximum(x, call.dtype.min)
)
on_input("adaptive_max_pool_runs_int16_as_fp16", Kind.THROUGH_FLOAT, ADAPTIVE_MAXIMUM, [I16]).does(
    "The only kernel with a window at run time is for floats of the same width.",
    lambda call, x: saturated(I16, rounded(F16, x)).astype(np.int64),
)
instead(
    "adaptive_max_pool_pads_with_minus_the_largest", Kind.PADDING, ADAPTIVE_MAXIMUM, [I8, I16]
).does(
    "The padding is the negated maximum, which beats the type's lowest value.",
    lambda call, x, *_: pool(call, np.maximum, x, -int(call.dtype.max)),
)


@fault(Kind.PADDING, ADAPTIVE_MAXIMUM)
def adaptive_max_pool_row_runs_into_the_next(call: Call, x: Array, *rest: Array) -> Array:
    """The test for the right edge is off by one, so padding there reads the next row's start."""
    *others, after = call.geometry.pad
    if not after:
        return right(call, x, *rest)
    following = np.concatenate([x[:, 1:, :1], x[:, -1:, -1:]], axis=1)
    longer = np.concatenate([x, following], axis=2)
    wider = replace(call["input"].holding(None), shape=longer.shape)
    shorter = call.with_geometry(pad=(*others, after - 1))
    return right(replace(shorter, inputs=(wider, *shorter.inputs[1:])), longer, *rest)


@on_result.fault(Kind.NAN, ADAPTIVE_MAXIMUM, [F16, BF16])
def adaptive_max_pool_shares_a_nan_within_a_word(call: Call, maxima: Array) -> Array:
    """The mask that propagates NaN has lanes of 32 bits, and so covers two channels."""
    partners = maxima.take(np.arange(maxima.shape[-1]) ^ 1, axis=-1, mode="clip")
    return np.where(np.isnan(partners) & (not ignores_nan(call)), np.nan, maxima)


@on_result.fault(Kind.NAN, ADAPTIVE_MAXIMUM, ALL_FLOATS)
def adaptive_max_pool_never_lets_a_nan_go(call: Call, maxima: Array) -> Array:
    """A sliding maximum is sought anew if the value that leaves equals it, which no NaN does."""
    _, columns = windows(call)
    if ignores_nan(call) or columns.stride >= columns.kernel:
        return maxima
    return np.where(np.logical_or.accumulate(np.isnan(maxima), axis=2), np.nan, maxima)


on_input("adaptive_max_pool_runs_bf16_as_fp16", Kind.INFINITY, ADAPTIVE_MAXIMUM, [BF16]).does(
    "The bits have the same order in both types, but those above 2^121 are NaN in fp16.",
    lambda call, x: np.where(np.abs(x) > 2.0**121, np.nan, x),
)


@fault(Kind.GEOMETRY, ADAPTIVE_MAXIMUM)
def disjoint_windows_fill_the_stride(call: Call, x: Array, *rest: Array) -> Array:
    """Windows of several columns with gaps between them are taken to be as wide as the stride."""
    (height, width), stride = call.kernel, call.geometry.stride[1]
    if not 1 < width < stride:
        return right(call, x, *rest)
    *others, after = call.geometry.pad
    wider = call.with_geometry(kernel=(height, stride), pad=(*others, after + stride - width))
    return right(wider, x, *rest)


@on_result.fault(Kind.PADDING, ADAPTIVE_MAXIMUM)
def deep_padding_reads_zero(call: Call, maxima: Array) -> Array:
    """Left padding beyond the hardware's 7 columns is made in memory, and filled with zeros."""
    _, columns = windows(call)
    is_deep = np.arange(columns.outputs) * columns.stride < columns.before - 7
    return np.where(is_deep[:, None], np.maximum(maxima, 0), maxima)


@on_input.fault(Kind.SIZE, ADAPTIVE_MAXIMUM)
def global_pool_drops_last_pass(call: Call, x: Array) -> Array:
    """A global pool of more than 49 pixels takes them 7 at a time, and misses those left over."""
    pixels = x.reshape(len(x), -1, x.shape[-1])
    count = pixels.shape[1]
    if tuple(call.kernel) != x.shape[1:3] or any(call.geometry.pad) or count <= 49:
        return x
    return np.where(in_tail(count, 7)[:, None], pixels[:, :1], pixels).reshape(x.shape)


@fault(Kind.NAN, ADAPTIVE_MAXIMUM, ALL_FLOATS)
def second_pass_propagates_nan(call: Call, x: Array, *rest: Array) -> Array:
    """A kernel above 3 by 3 is split into two passes, and the second has the default nan_mode."""
    if min(call.kernel) <= 3 or not ignores_nan(call):
        return right(call, x, *rest)
    rows, columns = windows(call)
    along = call.with_geometry(
        kernel=(1, columns.kernel),
        stride=(1, columns.stride),
        pad=(0, 0, columns.before, columns.after),
    )
    x = pool(along, np.fmax, x, None)
    return np.stack(
        [x[:, first:end].max(axis=1) for first, end in zip(*rows.spans(), strict=True)], 1
    )
