"""Fast paths of the reductions and the operators that move data."""

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    cleared,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.mistakes import is_innermost
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators.families.reduction import axis_length
from tosavec.verify.variants.record import right

instead("column_extreme_reads_one_leftover_row", Kind.SIZE, "REDUCE_MAX REDUCE_MIN").does(
    "An outer axis over 4 long, rows in 8s: of the slices after the last four, one is read.",
    lambda c, x: right(c, taken(lambda i, n: np.minimum(i, n - n % 4), c.attributes.axis)(x)),
    only_if=lambda c: not is_innermost(c) and axis_length(c) > 4 and channels(c) % 8 == 0,
)
instead("row_argmax_loses_odd_accumulator_offset", Kind.GEOMETRY, "ARGMAX").does(
    "The last axis, over 64 long: a winner from the second of two vectors lacks its 16.",
    with_result(lambda index: index & ~16),
    only_if=lambda c: is_innermost(c) and channels(c) > 64,
)
instead("triple_extreme_loads_fourth_lane", Kind.SIZE, "REDUCE_MAX REDUCE_MIN").does(
    "A last axis of 3, over 4 results: the load of four takes in the next row's first value.",
    lambda c, x: right(c, np.concatenate([x, np.roll(x, -3)[..., :1]], -1)),
    only_if=lambda c: is_innermost(c) and channels(c) == 3 and c.output.size > 4,
)
instead("register_transpose_swaps_middle_rows", Kind.GEOMETRY, "TRANSPOSE").does(
    "A matrix with both sizes in 4s: rows 1 and 2 of each block of 4 change places.",
    with_result(taken(lambda i, n: i & ~3 | (i & 1) << 1 | (i & 2) >> 1, 0)),
    only_if=lambda c: c.attributes.perms == (1, 0) and batch(c) % 4 == 0 and channels(c) % 4 == 0,
)
instead("concat_judges_alignment_by_first_input", Kind.SIZE, "CONCAT").does(
    "The last axis, two inputs, the first in 4s: the second is copied in whole vectors too.",
    with_result(cleared(tail(4), -1)),
    only_if=lambda c: is_innermost(c) and len(c.inputs) == 2 and channels(c) % 4 == 0,
)
instead("concat_of_four_copies_third_twice", Kind.STATE, "CONCAT").does(
    "The last axis, four inputs of one shape: the third is passed in place of the fourth.",
    lambda c, *inputs: right(c, *inputs[:3], inputs[2]),
    only_if=lambda c: (
        is_innermost(c) and len(c.inputs) == 4 and len({t.shape for t in c.inputs}) == 1
    ),
)
instead("channel_pad_lanes_not_masked", Kind.PADDING, "PAD").does(
    "Only the end of the last axis, up to a multiple of 4: the load's spare lanes are kept.",
    lambda c, x, *_: np.take(
        x, np.arange(0, x.size, channels(c))[:, None] + np.arange(row_length(c)), mode="clip"
    ).reshape(c.output.shape),
    only_if=lambda c: not any(c.values("padding")[:-1]) and row_length(c) % 4 == 0,
)
instead("splat_tile_tail_reads_next_value", Kind.SIZE, "TILE").does(
    "A last axis of 1, over 8 copies: those after the last eight take the next row's value.",
    within(tail(8), -1, with_operand(0, lambda x: np.roll(x, -1))),
    only_if=lambda c: channels(c) == 1 and row_length(c) > 8,
)
instead("vector_gather_tail_keeps_indices", Kind.STATE, "GATHER").does(
    "One channel, over 8 indices: those after the last eight are still the eight before.",
    with_operand(1, taken(lambda i, n: i - 8 * tail(8)(i, n), 1)),
    only_if=lambda c: channels(c) == 1 and c["indices"].shape[1] > 8,
)
