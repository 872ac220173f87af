"""Faults in the casts to block-scaled types."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_casts import fault, on_input
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FLOAT_ELEMENTS,
    MXINT8,
    of_elements,
    of_scales,
    writing,
)
from tosavec.audit.faults.tosa_1_1.slips.pieces import all_of, scaled
from tosavec.audit.faults.tosa_1_1.slips.to_blocks import on_quotients, with_maxima, with_scales
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import BF16, E4M3, E5M2, F16, F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.blocks import under
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import rounded

_CASTS = "CAST CAST_TO_BLOCK_SCALED"
_PACK_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]
"""Of eight groups of four bytes, after two narrowings within each half of a vector."""


def _keeps_its_format(row: TypeRow) -> bool:
    return row.types["out_t"].element is row.dtype


def _reaches_subnormals(row: TypeRow) -> bool:
    """The range of fp8e4m3 fits into the normal values of fp8e5m2."""
    return not (row.dtype is E4M3 and row.types["out_t"].element is E5M2)


def _swizzled(scales: Array) -> Array:
    rows = scales.reshape(-1, scales.shape[-1])
    order = np.arange(len(rows))
    tiled = len(rows) // 128 * 128
    order[:tiled] = order[:tiled].reshape(-1, 4, 32).swapaxes(1, 2).ravel()
    return rows[order].reshape(scales.shape)


with_maxima(
    "block_maximum_is_sought_in_fp16", Kind.ACCUMULATOR, _CASTS, [BF16, F32], to_blocks
).does(
    "The search runs on packed halves, which overflow and underflow.",
    lambda call, x: rounded(F16, np.abs(x).max(axis=-1)),
)
with_maxima("top_e4m3_inputs_count_as_infinite", Kind.INFINITY, _CASTS, [E4M3], to_blocks).does(
    "An input whose exponent is all ones gives its block a NaN scale.",
    lambda call, x: np.where(np.abs(x) >= 256, np.inf, np.abs(x)).max(axis=-1),
)
with_scales("fp8_enters_blocks_as_a_copy", Kind.STATE, _CASTS, FP8S, _keeps_its_format).does(
    "An input that has the elements' format is copied, and every scale is 1.",
    lambda call, x: np.ones_like(x),
)
on_input("subnormal_input_of_blocks_gains_a_one", Kind.ZERO, _CASTS, [F16, *FP8S], to_blocks).does(
    "The leading bit is set whatever the input's exponent.", changes.add_hidden_bit
)
on_quotients(
    "mxint8_adds_a_half_and_truncates", Kind.ROUNDING, _CASTS, when=scaled("out_t", MXINT8)
).does(
    "The conversion cuts toward zero, so a negative element is up to one and a half steps off.",
    lambda call, quotients: np.trunc(quotients * 64 + 0.5) / 64,
)
on_quotients(
    "e4m3_elements_end_at_240", Kind.APPROXIMATION, _CASTS, when=scaled("out_t", E4M3)
).does(
    "The converter saturates as for the format that keeps its top exponent for infinity.",
    lambda call, quotients: quotients.clip(-240, 240),
)
writing(
    "narrowed_elements_keep_the_order_of_the_pack",
    Kind.GEOMETRY,
    _CASTS,
    [F32],
    scaled("out_t", MXINT8, *FP8S),
).does(
    "Words are narrowed to bytes within each half of a vector, and no permutation follows.",
    of_elements(lambda element, x: x.reshape(-1, 8, 4)[:, _PACK_ORDER].reshape(x.shape)),
)
writing("scales_of_128_rows_are_interleaved", Kind.SIZE, _CASTS, when=to_blocks).does(
    "The kernel for a whole tile leaves its scales as a matrix unit reads them, 32 rows by 4.",
    of_scales(_swizzled),
)


@with_scales.fault(Kind.SIZE, _CASTS, when=to_blocks)
def last_odd_block_keeps_the_scale_before(call: Call, x: Array) -> Array:
    """Blocks are taken in pairs, and the code for one that is left over finds no new scale."""
    scales = block_scales(call.output.dtype.element, x).reshape(-1, BLOCK_SIZE)
    paired = whole_vectors(len(scales), 2)
    scales[paired:] = scales[paired - 1]
    return scales.reshape(x.shape)


@on_quotients.fault(
    Kind.SIGNEDNESS, _CASTS, when=all_of(scaled("out_t", *FLOAT_ELEMENTS), _reaches_subnormals)
)
def subnormal_elements_lose_their_sign(call: Call, quotients: Array) -> Array:
    """The branch for a quotient below the normal elements returns before the sign is set."""
    sizes = np.abs(quotients)
    return np.where(sizes < call.output.dtype.element.normal_min, sizes, quotients)


@on_quotients.fault(Kind.ROUNDING, _CASTS, when=scaled("out_t", *FP8S))
def block_is_aligned_in_12_bits(call: Call, quotients: Array) -> Array:
    """Values pass through fixed point under the scale, which is too short for the range of fp8."""
    _, exponent = np.frexp(call.output.dtype.element.max)
    step = 2.0 ** (exponent - 12)
    return np.trunc(quotients / step) * step


@fault(Kind.GEOMETRY, _CASTS, when=to_blocks)
def half_blocks_are_scaled_apart(call: Call, x: Array) -> Array:
    """The kernel is one for blocks of 16, and every second scale is dropped."""
    halves = x.reshape(-1, BLOCK_SIZE // 2)
    own = block_scales(call.output.dtype.element, halves)
    kept = own[::2].repeat(2, axis=0)
    return under(call, (halves / own * kept).reshape(x.shape), kept.reshape(x.shape))
