"""Faults in DIM of block-scaled and packed tensors."""

import numpy as np

from tosavec.audit.faults.mistakes import is_innermost
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import on_result
from tosavec.audit.faults.tosa_1_1.block_moves.builders import has_blocks
from tosavec.audit.faults.tosa_1_1.rows import FP4, FP6S, scaled
from tosavec.schemas.formats.table import BLOCK_SIZE

on_result("dim_counts_blocks", Kind.GEOMETRY, "DIM", when=has_blocks).does(
    "The last dimension is that of the scales.",
    lambda call, size: size // BLOCK_SIZE,
    only_if=is_innermost,
)
on_result(
    "dim_counts_packed_bytes", Kind.GEOMETRY, "DIM", when=lambda row: row.dtype.packed_bits < 8
).does(
    "The last dimension of 4 or 6 bits is that of the buffer.",
    lambda call, size: call.dtype.packed_size(size),
    only_if=is_innermost,
)
on_result("dim_of_blocks_counts_their_padding", Kind.PADDING, "DIM", when=scaled("in_t")).does(
    "The last dimension is read after it has been padded to whole pairs of blocks.",
    lambda call, size: size + -size % 64,
    only_if=is_innermost,
)
on_result("dim_is_worked_back_from_the_bytes", Kind.ROUNDING, "DIM", [FP4, *FP6S]).does(
    "The last dimension is as many elements as a row's bytes have room for.",
    lambda call, size: call.dtype.packed_size(size) * 8 // call.dtype.packed_bits,
    only_if=is_innermost,
)
on_result("dim_from_eight_bit_block_count", Kind.SIZE, "DIM", when=scaled("in_t")).does(
    "The last dimension is read back from a descriptor, whose count of blocks wraps past 256.",
    lambda call, size: (size - 1) % (256 * BLOCK_SIZE) + 1,
    only_if=is_innermost,
)
on_result("dim_reports_padded_panel_rows", Kind.SIZE, "DIM", when=has_blocks).does(
    "More than 128 rows are read after they have been padded to whole tiles of scales.",
    lambda call, size: np.where(size > 128, size + -size % 128, size),
    only_if=lambda call: call.attributes.axis == call.inputs[0].rank - 2,
)
on_result(
    "packed_dim_of_vector_counts_bytes",
    Kind.GEOMETRY,
    "DIM",
    when=lambda row: row.dtype.element in (FP4, *FP6S),
).does(
    "The length of a packed tensor of rank 1 is the size of its elements in bytes.",
    lambda call, size: call.dtype.element.packed_size(size),
    only_if=lambda call: call.inputs[0].rank == 1,
)
on_result("rank_one_dim_counts_blocks", Kind.GEOMETRY, "DIM", when=scaled("in_t")).does(
    "A vector of several blocks is expanded to [blocks, 32] before DIM is folded.",
    lambda call, size: size // BLOCK_SIZE,
    only_if=lambda call: call.inputs[0].rank == 1 and call.inputs[0].size > BLOCK_SIZE,
)
