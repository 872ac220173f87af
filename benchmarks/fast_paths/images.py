"""Fast paths of the pools and RESIZE."""

import math
from functools import partial

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    has_window,
    tail,
    taken,
    with_operand,
    with_result,
    with_window,
    within,
)
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators import Call
from tosavec.operators.families.pooling import window_counts
from tosavec.operators.support import I8, I16, I32, I48
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right

_NEAREST, _BILINEAR = gives(I8, I16, *FLOATS), gives(I32, I48, *FLOATS)


def _ratios(call: Call, mode: str) -> tuple[float, float]:
    """How much a RESIZE stretches the height and the width; NaN in the other mode."""
    if call.attributes.mode != mode:
        return math.nan, math.nan
    scale = call.values("scale")
    return scale[0] / scale[1], scale[2] / scale[3]


instead("halving_pool_odd_column_reads_one_side", Kind.SIZE, "MAX_POOL2D").does(
    "2x2, stride 2, channels in 8s: outputs go in pairs, and an odd one sees one input column.",
    within(tail(2), 2, partial(with_window, kernel=(2, 1))),
    only_if=lambda c: has_window(c, 2, 2) and channels(c) % 8 == 0,
)
instead("byte_pool_compares_unsigned", Kind.SIGNEDNESS, "MAX_POOL2D", [I8]).does(
    "3x3, stride 1, channels in 16s: the vector maximum is the unsigned one.",
    with_operand(0, lambda x: x & 0xFF),
    only_if=lambda c: has_window(c, 3, 1) and channels(c) % 16 == 0,
)
instead("global_average_counts_filler_rows", Kind.SIZE, "AVG_POOL2D", FLOATS).does(
    "A window of the whole image, channels in 4s: the count rounds up to passes of 7 pixels.",
    lambda c, *operands: (
        right(c, *operands) * math.prod(c.kernel) / (-(-math.prod(c.kernel) // 7) * 7)
    ),
    only_if=lambda c: c.kernel == c.inputs[0].shape[1:3] and channels(c) % 4 == 0,
)
instead("same_average_corner_takes_edge_divisor", Kind.PADDING, "AVG_POOL2D", FLOATS).does(
    "3x3, stride 1, padding 1: a corner is divided by 6, as an edge is.",
    lambda c, *operands: right(c, *operands) * np.where(window_counts(c) == 4, 4 / 6, 1),
    only_if=lambda c: has_window(c, 3, 1) and set(c.attributes.pad) == {1},
)
instead("row_average_tail_lacks_output_zp", Kind.SIZE, "AVG_POOL2D", [I8]).does(
    "A 1xN window, over 16 channels: those after the last 16 get no output_zp.",
    within(tail(16), 3, with_operand(2, np.zeros_like)),
    only_if=lambda c: c.kernel[0] == 1 and channels(c) > 16,
)
instead("bilinear_doubling_copies_last_row", Kind.GEOMETRY, "RESIZE", when=_BILINEAR).does(
    "BILINEAR by 2, channels in 8s: the last output row is a copy of the one above.",
    with_result(taken(lambda i, n: np.minimum(i, n - 2), 1)),
    only_if=lambda c: _ratios(c, "BILINEAR") == (2, 2) and channels(c) % 8 == 0,
)
instead("bilinear_row_cache_outlives_image", Kind.STATE, "RESIZE", when=_BILINEAR).does(
    "BILINEAR, growing in height, a batch: an image's first row is the last of the one before.",
    with_operand(0, lambda x: np.concatenate([x[:1], np.concatenate([x[:-1, -1:], x[1:, 1:]], 1)])),
    only_if=lambda c: _ratios(c, "BILINEAR")[0] > 1 and batch(c) > 1,
)
instead("linear_resize_tail_lags_one_column", Kind.STATE, "RESIZE", when=_BILINEAR).does(
    "BILINEAR in width alone, over 8 channels: those after the last eight lag by one column.",
    within(tail(8), 3, with_result(taken(lambda i, n: i - 1, 2))),
    only_if=lambda c: _ratios(c, "BILINEAR")[0] == 1 and channels(c) > 8,
)
