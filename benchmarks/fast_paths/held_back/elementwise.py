"""Fast paths of the elementwise operators."""

import numpy as np

from benchmarks.fast_paths.paths import (
    channels,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.conversion.rescale import rescaled
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators.support import I8, I16, I32
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right

instead("rescale_lanes_share_shift_by_fours", Kind.GEOMETRY, "RESCALE", [I32]).does(
    "Per channel, channels in 16s: each four lanes take the shift of their first.",
    lambda c, x, mul, shift, *zps: rescaled(c, x, mul, shift[np.arange(shift.size) & ~3], *zps),
    only_if=lambda c: c.attributes.per_channel and channels(c) % 16 == 0,
)
instead("relu_rescale_narrows_as_unsigned", Kind.SIGNEDNESS, "RESCALE", [I32], gives(I8)).does(
    "A signed output_zp of -128, channels in 8s: negative values saturate upward, as unsigned.",
    lambda c, *operands: np.where(
        right(c, *operands[:4], 0 * operands[4]) < 0, 127, right(c, *operands)
    ),
    only_if=lambda c: c.values("output_zp") == (-128,) and channels(c) % 8 == 0,
)
instead("widening_rescale_tail_lacks_input_zp", Kind.SIZE, "RESCALE", [I8], gives(I16, I32)).does(
    "One scale, over 16 channels: those after the last 16 keep input_zp.",
    within(tail(16), -1, with_operand(3, np.zeros_like)),
    only_if=lambda c: not c.attributes.per_channel and channels(c) > 16,
)
instead("cast_row_tail_truncates", Kind.ROUNDING, "CAST", FLOATS, gives(I8, I16, I32)).does(
    "Rank 2 or more, rows over 16: the scalar loop after the last vector rounds toward zero.",
    within(tail(16), -1, with_operand(0, np.trunc)),
    only_if=lambda c: c.output.rank > 1 and channels(c) > 16,
)
instead("quartered_table_boundary_reads_zero", Kind.SIZE, "TABLE", [I8]).does(
    "Rows in 16s, over 64 elements: of four lookups of 64 entries, none takes the index 192.",
    lambda c, x, table: np.where(x == 64, 0, right(c, x, table)),
    only_if=lambda c: channels(c) % 16 == 0 and c.output.size > 64,
)
instead("symmetric_negate_vector_wraps", Kind.SIGNEDNESS, "NEGATE", [I8]).does(
    "No zero points, rows in 8s: the vector instruction does not saturate.",
    lambda c, x, *zero_points: -x,
    only_if=lambda c: (
        c.values("input1_zp") == c.values("output_zp") == (0,) and channels(c) % 8 == 0
    ),
)
instead("row_operand_registers_hold_32", Kind.SIZE, "ADD SUB MUL").does(
    "A second operand of one row, rows in 8s: only its first 32 values are kept in registers.",
    with_operand(1, taken(lambda i, n: i % 32, -1)),
    only_if=lambda c: c.inputs[1].size == row_length(c) < c.output.size and row_length(c) % 8 == 0,
)
instead("in_place_add_overlapping_vector_adds_twice", Kind.STATE, "ADD").does(
    "Equal shapes, rows over 16: in place, the last vector overlaps the one before.",
    within(
        lambda i, n: (i >= n - 16) & (i < n - n % 16) & (n % 16 > 0), -1, lambda c, a, b: a + 2 * b
    ),
    only_if=lambda c: c.inputs[0].shape == c.inputs[1].shape and row_length(c) > 16,
)
instead("threshold_masks_packed_within_lanes", Kind.GEOMETRY, "GREATER GREATER_EQUAL").does(
    "A single second operand, rows in 16s: packing the masks exchanges the middle quarters.",
    with_result(taken(lambda i, n: i & ~12 | (i & 4) << 1 | (i & 8) >> 1, -1)),
    only_if=lambda c: c.inputs[1].size == 1 and row_length(c) % 16 == 0,
)
instead("channel_gate_advances_one_row_late", Kind.STATE, "MUL ADD").does(
    "Rank 4, a second operand of one pixel: an image's first row uses that of the image before.",
    within(lambda i, n: i == 0, 1, with_operand(1, taken(lambda i, n: i - 1, 0))),
    only_if=lambda c: c.inputs[1].shape[1:-1] == (1, 1) and c.output.shape[1] > 1,
)
