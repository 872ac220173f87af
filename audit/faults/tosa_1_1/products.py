"""Faults in MATMUL_T, in batches that broadcast, and in dot products of mixed types."""

import math
from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_operand
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import (
    fault,
    in_draft,
    is_new,
    on_input,
    on_result,
    on_second_input,
)
from tosavec.operators import Call
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, FP8S, I8, I16, I32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import ALL_FLOATS
from tosavec.verify.variants.record import RowFilter, flushed, right, rounded

_MATRICES = "MATMUL MATMUL_T"
_CONVOLUTIONS = "CONV2D CONV3D TRANSPOSE_CONV2D"
_MIXING = f"{_CONVOLUTIONS} MATMUL_T"


def _is_bounded(row: TypeRow) -> bool:
    """The draft allows any finite fp16 or bf16 result of fp8 that is summed in fp32."""
    is_loose = row.dtype in FP8S and row.types.get("acc_t") is F32
    return is_new(row) and not (is_loose and row.types["out_t"] is not F32)


def _mixing(weights: tuple[DType, ...], outputs: tuple[DType, ...] = ALL_FLOATS) -> RowFilter:
    def chosen(row: TypeRow) -> bool:
        has_types = row.types["weight_t"] in weights and row.types["out_t"] in outputs
        return row.is_mixed and has_types and _is_bounded(row)

    return chosen


def _plain(row: TypeRow) -> bool:
    return not row.is_mixed and row.dtype in (I8, F32)


def _batch(call: Call) -> tuple[int, ...]:
    return call.output.shape[:-2]


@in_draft
@Builder
def on_batches(spread: Callable[[Call, Array], Array], call: Call, *operands: Array) -> Array:
    """The step gives an operand the output's batch dimensions in its own way."""
    a, b = (spread(call, x).reshape(_batch(call) + x.shape[-2:]) for x in operands[:2])
    return right(call, a, b, *operands[2:])


def _matrices(x: Array) -> Array:
    return x.reshape(-1, *x.shape[-2:])


def _from_the_left(call: Call, x: Array) -> Array:
    sizes = (*x.shape[:-2], *[1] * (call.output.rank - x.ndim))
    if any(size not in (1, whole) for size, whole in zip(sizes, _batch(call), strict=True)):
        sizes = x.shape[:-2]
    return np.broadcast_to(x.reshape(sizes + x.shape[-2:]), _batch(call) + x.shape[-2:])


def _up_to_256(call: Call, x: Array) -> Array:
    spread = _matrices(np.broadcast_to(x, _batch(call) + x.shape[-2:]))
    return spread[np.arange(len(spread)) % 256]


on_batches("batches_line_up_from_the_left", Kind.GEOMETRY, _MATRICES, when=_plain).does(
    "An operand of lower rank lines up with the first batch dimensions, where that fits.",
    _from_the_left,
)
on_batches("flat_batch_index_wraps", Kind.GEOMETRY, _MATRICES, when=_plain).does(
    "An operand's batch is the output's flat index, modulo how many it has.",
    lambda call, x: _matrices(x)[np.arange(math.prod(_batch(call))) % len(_matrices(x))],
)
on_batches("flat_batch_index_is_divided", Kind.GEOMETRY, _MATRICES, when=_plain).does(
    "Each of an operand's matrices serves a run of consecutive batches.",
    lambda call, x: _matrices(x).repeat(math.prod(_batch(call)) // len(_matrices(x)), axis=0),
)
on_batches("broadcast_batch_index_has_8_bits", Kind.SIZE, _MATRICES, when=_plain).does(
    "Where batches broadcast, their index wraps at 256.",
    _up_to_256,
    only_if=lambda call: call["A"].shape[:-2] != call["B"].shape[:-2],
)
on_result("shared_weights_serve_one_batch", Kind.STATE, _MATRICES, when=_plain).does(
    "With a B of rank 2, every batch gets the first one's results.",
    lambda call, sums: np.broadcast_to(_matrices(sums)[0], sums.shape),
    only_if=lambda call: call["B"].rank == 2,
)
on_second_input("square_b_is_not_transposed", Kind.GEOMETRY, "MATMUL_T", when=_plain).does(
    "Whether B is transposed is guessed from its shape.",
    lambda call, b: b.swapaxes(-1, -2),
    only_if=lambda call: call["B"].shape[-1] == call["B"].shape[-2],
)
on_second_input("matmul_t_drops_the_last_odd_term", Kind.SIZE, "MATMUL_T").does(
    "Terms are taken in pairs, and a last one on its own is lost.",
    lambda call, b: np.where(np.arange(b.shape[-1]) < b.shape[-1] // 2 * 2, b, 0),
    only_if=lambda call: call.dot_length > 16,
)
on_result("matmul_t_sums_int16_in_32_bits", Kind.ACCUMULATOR, "MATMUL_T", [I16]).does(
    "The accumulator has 32 bits.", changes.through(I32)
)
on_second_input(
    "weights_take_the_input_type", Kind.ACCUMULATOR, _MIXING, FP8S, _mixing((F16, BF16, F32))
).does("Weights are converted to the input's fp8 type.", lambda call, w: rounded(call.dtype, w))
on_input(
    "inputs_take_the_weights_type",
    Kind.ACCUMULATOR,
    _MIXING,
    [F16, BF16, F32],
    _mixing(tuple(FP8S)),
).does(
    "The input is converted to the weights' fp8 type.",
    lambda call, x: rounded(call.inputs[1].dtype, x),
)
on_second_input(
    "fp32_weights_are_cut_to_bf16", Kind.ACCUMULATOR, _MIXING, [F16, BF16], _mixing((F32,))
).does("Beside a 16-bit input, weights keep their upper halves.", changes.cut_to_bf16)
on_second_input(
    "bf16_weights_become_fp16", Kind.ACCUMULATOR, _MIXING, [F16, *FP8S], _mixing((BF16,))
).does("The multiplier takes fp16, whose range is smaller.", changes.through(F16))
on_input(
    "fp16_inputs_become_bf16", Kind.ACCUMULATOR, _MIXING, [F16], _mixing((BF16,), (F32,))
).does("The multiplier takes bf16, whose precision is lower.", changes.through(BF16))
on_second_input(
    "fp8_weights_are_read_in_the_input_format",
    Kind.GEOMETRY,
    f"{_MIXING} MATMUL",
    FP8S,
    _mixing(tuple(FP8S)),
).does(
    "One flag gives the format of both operands.",
    lambda call, w: call.dtype.widen(call.inputs[1].dtype.store(w).view(call.dtype.storage)),
)
on_second_input(
    "subnormal_fp8_weights_are_flushed", Kind.ZERO, _MIXING, [F16, F32], _mixing((E4M3,), (F32,))
).does("Widening the weights loses their subnormal values.", lambda call, w: flushed(E4M3, w))
on_second_input(
    "e5m2_weights_saturate_at_448", Kind.INFINITY, _MIXING, [E4M3], _mixing((E5M2,), (F32,))
).does("Weights are clipped to the input type's range.", lambda call, w: w.clip(E4M3.min, E4M3.max))
on_second_input(
    "nan_weights_of_another_type_count_as_zero", Kind.NAN, _MIXING, (), _mixing(ALL_FLOATS)
).does("The conversion of the weights has no NaN.", changes.nan_to(0))
on_result(
    "fp8_to_fp32_passes_through_fp16",
    Kind.ACCUMULATOR,
    "MATMUL DEPTHWISE_CONV2D",
    FP8S,
    lambda row: row.types["out_t"] is F32,
).does("The kernel of TOSA 1.0 runs, and its fp16 result is widened.", changes.through(F16))
on_result(
    "bf16_output_passes_through_fp16",
    Kind.ACCUMULATOR,
    _MIXING,
    [E5M2],
    lambda row: row.types["out_t"] is BF16 and _is_bounded(row),
).does("The fp16 kernel runs, and its result is converted.", changes.through(F16))
in_draft(on_operand(2))(
    "fp32_bias_takes_the_input_type",
    Kind.ACCUMULATOR,
    _CONVOLUTIONS,
    [F16, BF16],
    lambda row: row.types["out_t"] is F32,
).does("The bias is rounded to the input's type.", lambda call, bias: rounded(call.dtype, bias))


@fault(Kind.GEOMETRY, "MATMUL_T", [I8])
def matmul_t_swaps_its_zero_points(call: Call, a: Array, b: Array, *zero_points: Array) -> Array:
    """Each zero point is taken from the other operand."""
    return Dot.of(call, a, b, *zero_points[::-1]).result()


@fault(Kind.STATE, _MATRICES, [I8])
def shared_weights_lose_their_zero_point(call: Call, *operands: Array) -> Array:
    """A B that all batches share is packed once, without its zero point."""
    a, b, a_zp, b_zp = operands
    is_shared = len(_matrices(b)) == 1 < len(_matrices(a))
    return Dot.of(call, a, b, a_zp, 0 * b_zp if is_shared else b_zp).result()


@fault(Kind.ACCUMULATOR, _CONVOLUTIONS, [F16, BF16], lambda row: row.types["out_t"] is F32)
def products_are_rounded_to_the_input_type(call: Call, *operands: Array) -> Array:
    """Only the sum is in fp32."""
    dot = Dot.of(call, *operands)
    sums = [rounded(call.dtype, block.astype(float)).sum(axis=1) for block in dot.products()]
    return np.concatenate(sums).reshape(call.output.shape) + dot.bias
