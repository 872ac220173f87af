"""Fast paths of the pools and RESIZE."""

import math

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    cleared,
    has_window,
    last,
    tail,
    taken,
    with_operand,
    with_result,
    with_window,
    within,
)
from tosavec.audit.faults.mistakes import saturated
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators import Call
from tosavec.operators.families.pooling import pool
from tosavec.operators.support import I8, I16, I32, I48
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives

_NEAREST, _BILINEAR = gives(I8, I16, *FLOATS), gives(I32, I48, *FLOATS)


def _ratios(call: Call, mode: str) -> tuple[float, float]:
    """How much a RESIZE stretches the height and the width; NaN in the other mode."""
    if call.attributes.mode != mode:
        return math.nan, math.nan
    scale = call.values("scale")
    return scale[0] / scale[1], scale[2] / scale[3]


instead("pool_3x3_stride_2_assumes_padding", Kind.GEOMETRY, "MAX_POOL2D").does(
    "3x3, stride 2, channels in 4s: the top and left padding are taken to be at least 1.",
    lambda c, x: with_window(c, x, pad=tuple(max(pad, 1) for pad in c.attributes.pad)),
    only_if=lambda c: has_window(c, 3, 2) and channels(c) % 4 == 0,
)
instead("multipass_pool_tail_skips_last_pass", Kind.SIZE, "MAX_POOL2D").does(
    "A window over 9, over 8 channels: those after the last eight miss the window's last row.",
    within(
        tail(8), 3, lambda c, x: with_window(c, x, kernel=(max(c.kernel[0] - 1, 1), c.kernel[1]))
    ),
    only_if=lambda c: math.prod(c.kernel) > 9 and channels(c) > 8,
)
instead("wide_pool_partial_tile_lacks_offset", Kind.SIZE, "MAX_POOL2D").does(
    "Stride 2, over 32 channels: a partial tile of 32 reads the first tile's channels.",
    within(tail(32), 3, with_operand(0, taken(lambda i, n: i % 32, 3))),
    only_if=lambda c: c.attributes.stride == (2, 2) and channels(c) > 32,
)
instead("quarter_average_shifts_without_rounding", Kind.ROUNDING, "AVG_POOL2D", [I8, I16]).does(
    "2x2, no padding, channels in 8s: the sum is shifted right by 2 with no rounding.",
    lambda c, x, zp, out_zp: saturated(c.dtype, (pool(c, np.add, x - zp, 0) >> 2) + out_zp),
    only_if=lambda c: c.kernel == (2, 2) and not any(c.attributes.pad) and channels(c) % 8 == 0,
)
instead("global_average_tail_sums_carry_over", Kind.STATE, "AVG_POOL2D").does(
    "One output pixel, a batch, over 4 channels: sums after the last four are cleared only once.",
    within(tail(4), 3, with_operand(0, lambda x: x.cumsum(0))),
    only_if=lambda c: c.output.shape[1:3] == (1, 1) and batch(c) > 1 and channels(c) > 4,
)
instead("plane_upsampling_tail_repeats_pixel", Kind.SIZE, "RESIZE", when=_NEAREST).does(
    "NEAREST, one channel, twice the width: outputs after the last eight repeat one pixel.",
    with_result(taken(lambda i, n: np.minimum(i, n - n % 8), 2)),
    only_if=lambda c: channels(c) == 1 and _ratios(c, "NEAREST")[1] == 2,
)
instead("rgb_shrink_last_pixel_lacks_blue", Kind.SIZE, "RESIZE", when=_BILINEAR).does(
    "BILINEAR, 3 channels, shrinking: the narrow store at a row's end writes two of them.",
    within(last, 2, with_result(cleared(last, 3))),
    only_if=lambda c: channels(c) == 3 and _ratios(c, "BILINEAR")[1] < 1,
)
instead("nearest_halving_takes_even_pixels", Kind.GEOMETRY, "RESIZE", when=_NEAREST).does(
    "NEAREST by a half, channels in 4s: the even columns are taken, whatever the offset.",
    with_operand(0, taken(lambda i, n: i & ~1, 2)),
    only_if=lambda c: _ratios(c, "NEAREST") == (0.5, 0.5) and channels(c) % 4 == 0,
)
