"""Faults in the batch dimensions of MATMUL and MATMUL_T, which broadcast."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import right_or_zeros
from tosavec.audit.faults.mistakes import whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.audit.faults.tosa_1_1.mistakes import last_refreshed
from tosavec.audit.faults.tosa_1_1.products.rows import MATRICES, is_int8_or_fp32
from tosavec.audit.faults.tosa_1_1.rows import is_bounded
from tosavec.operators import Call
from tosavec.operators.support import I8
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.record import right


def _batch(call: Call) -> tuple[int, ...]:
    return call.output.shape[:-2]


@in_draft
@Builder
def on_batches(spread: Callable[[Call, Array], Array], call: Call, *operands: Array) -> Array:
    """The step gives an operand the output's batch dimensions in its own way."""
    a, b = (spread(call, x).reshape(_batch(call) + x.shape[-2:]) for x in operands[:2])
    return right(call, a, b, *operands[2:])


def _from_the_left(call: Call, x: Array) -> Array:
    sizes = (*x.shape[:-2], *[1] * (call.output.rank - x.ndim))
    if any(size not in (1, whole) for size, whole in zip(sizes, _batch(call), strict=True)):
        sizes = x.shape[:-2]
    return np.broadcast_to(x.reshape(sizes + x.shape[-2:]), _batch(call) + x.shape[-2:])


def _matrices(x: Array) -> Array:
    return x.reshape(-1, *x.shape[-2:])


def _repeat_batches_after(count: int, call: Call, x: Array) -> Array:
    spread = np.broadcast_to(x, _batch(call) + x.shape[-2:])
    return np.resize(_matrices(spread)[:count], spread.shape)


on_batches("batches_line_up_from_the_left", Kind.GEOMETRY, MATRICES, when=is_int8_or_fp32).does(
    "An operand of lower rank lines up with the first batch dimensions, where that fits.",
    _from_the_left,
)
on_batches("flat_batch_index_is_divided", Kind.GEOMETRY, MATRICES, when=is_int8_or_fp32).does(
    "Each of an operand's matrices serves a run of consecutive batches.",
    lambda call, x: _matrices(x).repeat(math.prod(_batch(call)) // len(_matrices(x)), axis=0),
)
on_batches("flat_batch_index_wraps", Kind.GEOMETRY, MATRICES, when=is_int8_or_fp32).does(
    "An operand's batch is the output's flat index, modulo how many it has.",
    lambda call, x: _matrices(x)[np.arange(math.prod(_batch(call))) % len(_matrices(x))],
)
on_result("matrix_product_loops_over_three_outer_axes", Kind.GEOMETRY, MATRICES).does(
    "At rank 6, the outermost index never advances in the operands.",
    lambda call, sums: np.broadcast_to(sums[:1], sums.shape),
    only_if=lambda call: call.output.rank == 6,
)


@on_batches.fault(Kind.GEOMETRY, MATRICES)
def broadcast_axis_clears_the_outer_strides(call: Call, x: Array) -> Array:
    """Each stride is a multiple of the next one, and so is 0 outside an axis that broadcasts."""
    outer = call.output.shape[:-2]
    x = x.reshape((1,) * (call.output.rank - x.ndim) + x.shape)
    for axis, size in enumerate(outer):
        if x.shape[axis] < size:
            x = x[(slice(1),) * axis]
    return np.broadcast_to(x, outer + x.shape[-2:])


@on_result.fault(Kind.GEOMETRY, MATRICES)
def shared_a_leaves_its_results_side_by_side(call: Call, sums: Array) -> Array:
    """With one A, all the matrices of B become one wide one, and the result is only reshaped."""
    if math.prod(call["A"].shape[:-2]) > 1:
        return sums
    return sums.reshape(-1, *sums.shape[-2:]).swapaxes(0, 1).reshape(sums.shape)


on_batches("broadcast_batch_index_has_8_bits", Kind.SIZE, MATRICES, when=is_int8_or_fp32).does(
    "Where batches broadcast, their index wraps at 256.",
    partial(_repeat_batches_after, 256),
    only_if=lambda call: call["A"].shape[:-2] != call["B"].shape[:-2],
)
on_result("shared_weights_serve_one_batch", Kind.STATE, MATRICES, when=is_int8_or_fp32).does(
    "With a B of rank 2, every batch gets the first one's results.",
    lambda call, sums: np.broadcast_to(_matrices(sums)[0], sums.shape),
    only_if=lambda call: call["B"].rank == 2,
)


@fault(Kind.STATE, MATRICES, [I8])
def shared_weights_lose_their_zero_point(call: Call, *operands: Array) -> Array:
    """A B that all batches share is packed once, without its zero point."""
    a, b, a_zp, b_zp = operands
    is_shared = len(_matrices(b)) == 1 < len(_matrices(a))
    return Dot.of(call, a, b, a_zp, 0 * b_zp if is_shared else b_zp).result()


on_second_input("matmul_t_reverses_all_axes_of_b", Kind.GEOMETRY, "MATMUL_T").does(
    "A plain transposition also turns the outer axes round, and a reshape hides that.",
    lambda call, b: b.T.transpose(*range(2, b.ndim), 1, 0).reshape(b.shape),
)


@fault(Kind.STATE, "MATMUL_T", [I8])
def matmul_t_keeps_the_row_sums_of_the_first_b(call: Call, *operands: Array) -> Array:
    """The sums of B's rows, which correct for A's zero point, are made for one matrix alone."""
    _, b, a_zp, _ = operands
    row_sums = b.sum(axis=-1)[..., None, :]
    first = row_sums.reshape(-1, b.shape[-2])[0]
    return right(call, *operands) + a_zp * (row_sums - first)


@on_second_input.fault(Kind.STATE, "MATMUL_T")
def matmul_t_knows_b_by_its_first_row(call: Call, b: Array) -> Array:
    """A packed matrix is used again if the next one starts with the same row."""
    matrices = b.reshape(-1, *b.shape[-2:])
    is_new = np.append(True, (matrices[1:, 0] != matrices[:-1, 0]).any(axis=1))
    sources = last_refreshed(is_new)
    return matrices[sources].reshape(b.shape)


@fault(Kind.GEOMETRY, MATRICES)
def equal_counts_of_matrices_are_paired(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """Operands with equally many matrices are taken not to broadcast, whatever their shapes."""
    count = len(_matrices(a))
    if count == len(_matrices(b)):
        order = np.arange(math.prod(_batch(call))).reshape(_batch(call)) % count
        a, b = _matrices(a)[order], _matrices(b)[order]
    return right(call, a, b, *rest)


@on_second_input.fault(Kind.GEOMETRY, MATRICES)
def batch_of_vectors_meets_the_first_b(call: Call, b: Array) -> Array:
    """Past rank 3, matrices of one row are stacked into a single A, as if they shared their B."""
    if call.output.rank <= 3 or call.output.shape[-2] > 1:
        return b
    return np.broadcast_to(_matrices(b)[0], b.shape)


@on_result.fault(Kind.SIZE, MATRICES)
def shared_b_serves_whole_groups_of_batches(call: Call, sums: Array) -> Array:
    """One B is multiplied by four matrices of A at a time, and those left over stay zero."""
    if math.prod(call["B"].shape[:-2]) > 1:
        return sums
    matrices = _matrices(sums)
    return zero_from(whole_vectors(len(matrices), 4), matrices, 0).reshape(sums.shape)


@on_result.fault(Kind.GEOMETRY, MATRICES)
def batches_of_a_are_always_the_outer_loop(call: Call, sums: Array) -> Array:
    """Where each A meets each B, results are written in that order, whichever axes they have."""
    a, b = ((1,) * (sums.ndim - t.rank) + t.shape[:-2] for t in call.inputs[:2])
    if math.prod(a) * math.prod(b) != math.prod(_batch(call)):
        return sums
    order = sorted(range(len(a)), key=lambda axis: a[axis] == 1)
    return sums.transpose(*order, -2, -1).reshape(sums.shape)


@fault(Kind.SIZE, MATRICES)
def tile_of_rows_crosses_into_the_next_batch(call: Call, a: Array, b: Array, *rest: Array) -> Array:
    """Past rank 3, tall matrices are stacked, and a tile of eight rows has its first row's B."""
    sums, height = right(call, a, b, *rest), a.shape[-2]
    if sums.ndim <= 3 or height <= 8:
        return sums
    spread = np.broadcast_to(b, _batch(call) + b.shape[-2:])
    earlier = np.roll(_matrices(spread), 1, axis=0).reshape(spread.shape)
    rows = np.arange(math.prod(sums.shape[:-1])).reshape(*sums.shape[:-1], 1)
    is_crossing = rows % height < rows % 8
    return np.where(is_crossing, right_or_zeros(call, a, earlier, *rest), sums)


@fault(Kind.STATE, MATRICES, [I8])
def shared_a_is_centred_for_each_batch(call: Call, *operands: Array) -> Array:
    """The zero point is taken from a widened A in place, and so again each time it is used."""
    a, b, a_zp, b_zp = operands
    if len(_matrices(a)) > 1:
        return right(call, *operands)
    uses = np.arange(math.prod(_batch(call))).reshape(*_batch(call), 1, 1)
    return right_or_zeros(call, a - uses * a_zp, b, a_zp, b_zp)


on_result("batch_walker_has_three_levels", Kind.GEOMETRY, MATRICES, when=is_bounded).does(
    "Three loops serve the batch dimensions above 1, and a fourth repeats its first result.",
    changes.repeat_after(1, 0),
    only_if=lambda call: call.output.rank == 6 and min(_batch(call)[1:]) > 1,
)


@on_result.fault(Kind.SIZE, MATRICES, when=is_bounded)
def folded_batch_rows_wrap_at_256(call: Call, sums: Array) -> Array:
    """With a B of rank 2, A's batches are folded into rows, whose counter wraps at 256."""
    if call["B"].rank > 2 or sums.shape[-2] > 256:
        return sums
    rows = sums.reshape(-1, sums.shape[-1])
    return changes.repeat_after(256, 0)(call, rows).reshape(sums.shape)


on_second_input("grouped_heads_map_by_modulo", Kind.GEOMETRY, MATRICES, when=is_bounded).does(
    "With one row in A, B's batch is the output's flat index, modulo how many it has.",
    lambda call, b: np.resize(b, _batch(call) + b.shape[-2:]),
    only_if=lambda call: call.output.shape[-2] == 1,
)
on_input("pointer_array_holds_64_batches", Kind.SIZE, MATRICES, when=is_bounded).does(
    "Past rank 3, batches go in launches of 64 pointers, and A's are filled in only once.",
    partial(_repeat_batches_after, 64),
    only_if=lambda call: call.output.rank > 3,
)


@on_result.fault(Kind.GEOMETRY, MATRICES, when=is_bounded)
def batches_of_b_folded_into_columns(call: Call, sums: Array) -> Array:
    """An A of rank 2 times eight or more narrow Bs is one wide product, which is only reshaped."""
    if call["A"].rank != 2 or math.prod(_batch(call)) < 8 or sums.shape[-1] > 4:
        return sums
    return _matrices(sums).swapaxes(0, 1).reshape(sums.shape)


on_result("matrix_by_vector_drops_last_rows", Kind.SIZE, MATRICES).does(
    "At rank 2 with one column, rows go eight at a time, and those left over stay zero.",
    lambda call, sums: zero_from(whole_vectors(len(sums), 8), sums, 0),
    only_if=lambda call: call.output.shape[1:] == (1,),
)


@on_result.fault(Kind.SIZE, MATRICES)
def merged_batch_count_has_seven_bits(call: Call, sums: Array) -> Array:
    """Several batch axes are merged into a count that wraps past 128, and the rest stay zero."""
    if sums.ndim <= 3:
        return sums
    matrices = _matrices(sums)
    return zero_from((len(matrices) - 1) % 128 + 1, matrices, 0).reshape(sums.shape)


on_result("matmul_flat_batch_of_high_rank_in_a_byte", Kind.SIZE, MATRICES, when=is_bounded).does(
    "Past rank 3, a table of 256 pointers addresses the batches, and its index wraps.",
    partial(_repeat_batches_after, 256),
    only_if=lambda call: call.output.rank > 3,
)
