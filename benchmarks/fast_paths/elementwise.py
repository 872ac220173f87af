"""Fast paths of the elementwise operators."""

import numpy as np

from benchmarks.fast_paths.paths import (
    batch,
    channels,
    row_length,
    tail,
    taken,
    with_operand,
    with_result,
    within,
)
from tosavec.audit.faults.record import Kind, instead
from tosavec.operators.families.unary import maximum_of
from tosavec.operators.support import I8, I16, I32
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.record import gives, right

instead("requantizing_table_lacks_last_entry", Kind.SIZE, "RESCALE", [I8]).does(
    "One scale, over 256 elements: a table is built, and its loop stops before the byte 127.",
    with_operand(0, lambda x: np.where(x == 127, 0, x)),
    only_if=lambda c: not c.attributes.per_channel and c.output.size > 256,
)
instead("dense_rescale_leftover_rows_lack_zp", Kind.SIZE, "RESCALE", when=gives(I8)).does(
    "Per channel, rank 2, over 4 rows: those after the last four get no output_zp.",
    within(tail(4), 0, with_operand(4, np.zeros_like)),
    only_if=lambda c: c.attributes.per_channel and c.output.rank == 2 and batch(c) > 4,
)
instead("paired_multipliers_unpacked_high_first", Kind.GEOMETRY, "RESCALE").does(
    "Per channel, 16-bit multipliers, channels in 4s: the two in each word change places.",
    with_operand(1, taken(lambda i, n: i ^ 1, 0)),
    only_if=lambda c: (
        c.attributes.per_channel and not c.attributes.scale32 and channels(c) % 4 == 0
    ),
)
instead(
    "cast_high_half_unpacked_with_zeros", Kind.SIGNEDNESS, "CAST", [I8], gives(I16, I32, *FLOATS)
).does(
    "Rows in 16s, over 64 elements: the high half of each vector is zero-extended.",
    within(lambda i, n: i % 16 >= 8, -1, with_operand(0, lambda x: x & 0xFF)),
    only_if=lambda c: channels(c) % 16 == 0 and c.output.size > 64,
)
instead("bounded_relu_tail_has_no_bound", Kind.SIZE, "CLAMP").does(
    "A lower bound of 0, rows over 8: the elements after the last eight have no upper bound.",
    within(tail(8), -1, lambda c, x: maximum_of(c)(x, 0)),
    only_if=lambda c: c.attributes.min_val == 0 and channels(c) > 8,
)
instead("threaded_activation_leaves_remainder", Kind.SIZE, "SIGMOID TANH").does(
    "Rank 4, over 1024 elements: four threads work in place, and none takes the remainder.",
    lambda c, x: np.where(tail(4)(np.arange(x.size).reshape(x.shape), x.size), x, right(c, x)),
    only_if=lambda c: c.output.rank == 4 and c.output.size > 1024,
)
instead("reversed_subtraction_tail_not_reversed", Kind.GEOMETRY, "SUB").does(
    "A single first operand, rows over 8: the elements after the last eight subtract it.",
    within(tail(8), -1, with_result(np.negative)),
    only_if=lambda c: c.inputs[0].size == 1 and row_length(c) > 8,
)
instead("column_operand_odd_row_not_reloaded", Kind.STATE, "MUL SUB").does(
    "A second operand of one column, rank 3 or more: an odd last row keeps the value before.",
    within(tail(2), -2, with_operand(1, taken(lambda i, n: i - 1, -2))),
    only_if=lambda c: c.output.rank > 2 and c.inputs[1].shape[-1] == 1 < channels(c),
)
instead("attention_mask_shared_by_batch", Kind.GEOMETRY, "SELECT").does(
    "Rank 4, a condition that broadcasts over axis 1: the first batch's serves them all.",
    with_operand(0, taken(lambda i, n: 0 * i, 0)),
    only_if=lambda c: c.output.rank == 4 and c.inputs[0].shape[1] < c.output.shape[1],
)
instead("uniform_shift_tail_not_rounded", Kind.ROUNDING, "ARITHMETIC_RIGHT_SHIFT").does(
    "Rounding, a single amount, rows over 8: the elements after the last eight do not round.",
    within(tail(8), -1, lambda c, a, b: a >> b),
    only_if=lambda c: c.attributes.round and c.inputs[1].size == 1 and row_length(c) > 8,
)
