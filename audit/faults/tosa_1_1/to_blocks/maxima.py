"""Faults in the search for a block's largest magnitude."""

import numpy as np

from tosavec.audit.faults.mistakes import whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import binade
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.rows import WIDE_RANGE
from tosavec.audit.faults.tosa_1_1.to_blocks.builders import CASTS, into, with_maxima
from tosavec.operators import Call
from tosavec.operators.pairs import to_blocks
from tosavec.operators.support import BF16, E4M3, F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FP8S
from tosavec.verify.variants.record import rounded


def _largest(blocks: Array) -> Array:
    return np.abs(blocks).max(axis=-1)


with_maxima(
    "block_maximum_is_a_root_of_squares", Kind.ACCUMULATOR, CASTS, [BF16, F32], to_blocks
).does(
    "With no instruction for a magnitude it compares squares, which leave the range of fp32.",
    lambda call, x: np.sqrt(rounded(F32, x * x).max(axis=-1)),
)
with_maxima(
    "block_maximum_is_sought_in_fp16", Kind.ACCUMULATOR, CASTS, [BF16, F32], to_blocks
).does(
    "The search runs on packed halves, which overflow and underflow.",
    lambda call, x: rounded(F16, np.abs(x).max(axis=-1)),
)
with_maxima(
    "block_maximum_compares_whole_words", Kind.GEOMETRY, CASTS, [F16, BF16], to_blocks
).does(
    "Pairs of magnitudes are compared as 32-bit integers, so only the second of each counts.",
    lambda call, x: np.abs(x[..., 1::2]).max(axis=-1),
)


@with_maxima.fault(Kind.GEOMETRY, CASTS, when=to_blocks)
def square_tile_shares_one_scale(call: Call, x: Array) -> Array:
    """Where the rows make whole tiles of 32 by 32, the kernel for transposable weights runs."""
    largest = np.abs(x).max(axis=-1)
    if largest.ndim < 2 or largest.shape[-2] % BLOCK_SIZE:
        return largest
    tiles = largest.reshape(-1, BLOCK_SIZE, largest.shape[-1]).max(axis=1)
    return tiles.repeat(BLOCK_SIZE, axis=0).reshape(largest.shape)


with_maxima("nan_spreads_along_the_row", Kind.NAN, CASTS, when=to_blocks).does(
    "The flag that gives a block a NaN scale stays set for the later blocks of its row.",
    lambda call, x: _largest(x) + 0 * _largest(x).cumsum(axis=-1),
)
with_maxima("block_maximum_is_signed", Kind.SIGNEDNESS, CASTS, when=to_blocks).does(
    "The magnitude is taken after the maximum.", lambda call, x: np.abs(x.max(axis=-1))
)


@with_maxima.fault(Kind.SIGNEDNESS, CASTS, when=to_blocks)
def block_maximum_compares_unsigned_bits(call: Call, x: Array) -> Array:
    """The sign is masked only after the search, so any negative value beats the positive ones."""
    lowest = np.abs(x.min(axis=-1))
    return np.where(np.signbit(x).any(axis=-1), lowest, x.max(axis=-1))


with_maxima("block_maximum_skips_the_last_lane", Kind.SIZE, CASTS, when=to_blocks).does(
    "The search stops after 31 elements.", lambda call, x: _largest(x[..., :-1])
)


@with_maxima.fault(Kind.SIZE, CASTS, when=to_blocks)
def threads_divide_a_block(call: Call, x: Array) -> Array:
    """Four threads share more than 4,096 values evenly. A cut block gets its last part's scale."""
    sizes = np.abs(x).flatten()
    if x.size > 4096:
        for start in range(0, x.size, x.size // 4):
            sizes[start - start % BLOCK_SIZE : start] = 0
    return sizes.reshape(x.shape).max(axis=-1)


with_maxima("block_maximum_is_never_subnormal", Kind.ZERO, CASTS, [F16, *FP8S], to_blocks).does(
    "Only the exponent's field is read, so that a subnormal maximum counts as normal.",
    lambda call, x: np.maximum(_largest(x), call.dtype.normal_min) * (_largest(x) != 0),
)


@with_maxima.fault(Kind.APPROXIMATION, CASTS, when=to_blocks)
def block_maximum_is_an_or_of_the_bits(call: Call, x: Array) -> Array:
    """A bound that serves integers is far too high where the exponents have different bits."""
    bits = call.dtype.store(np.abs(x)).view(call.dtype.raw)
    return call.dtype.widen(np.bitwise_or.reduce(bits, axis=-1).view(call.dtype.storage))


with_maxima("block_maximum_is_not_reset", Kind.STATE, CASTS, when=to_blocks).does(
    "The running maximum is cleared for each row, and not for each block.",
    lambda call, x: np.fmax.accumulate(_largest(x), axis=-1),
)


@with_maxima.fault(Kind.STATE, CASTS, when=to_blocks)
def block_maximum_comes_a_row_late(call: Call, x: Array) -> Array:
    """The search is pipelined with the division, which reads the maxima of the row before."""
    largest = np.abs(x).max(axis=-1)
    rows = largest.reshape(-1, largest.shape[-1])
    return np.concatenate([rows[:1], rows[:-1]]).reshape(largest.shape)


with_maxima("block_maximum_starts_at_an_epsilon", Kind.INFINITY, CASTS, when=to_blocks).does(
    "The search starts from 1e-12, to keep zero out of the logarithm.",
    lambda call, x: np.abs(x).max(axis=-1, initial=1e-12),
)
with_maxima("top_e4m3_inputs_count_as_infinite", Kind.INFINITY, CASTS, [E4M3], to_blocks).does(
    "An input whose exponent is all ones gives its block a NaN scale.",
    lambda call, x: np.where(np.abs(x) >= 256, np.inf, np.abs(x)).max(axis=-1),
)
with_maxima("block_maximum_is_sought_across_the_blocks", Kind.GEOMETRY, CASTS, when=to_blocks).does(
    "For the search, a row is split as 32 by its count of blocks, and not the other way round.",
    lambda call, x: _largest(x.reshape(x.swapaxes(-1, -2).shape).swapaxes(-1, -2)),
)


@with_maxima.fault(Kind.SIZE, CASTS, when=to_blocks)
def last_rows_search_only_their_first_block(call: Call, x: Array) -> Array:
    """The code for the rows after the last whole eight does not advance its search."""
    rows = _largest(x).reshape(-1, x.shape[-2])
    tail = rows[whole_vectors(len(rows), 8) :]
    tail[...] = tail[:, :1]
    return rows.reshape(x.shape[:-1])


with_maxima("block_that_sums_to_zero_counts_as_empty", Kind.STATE, CASTS, when=to_blocks).does(
    "The short cut for a block of zeros tests the sum of its values, and not of their magnitudes.",
    lambda call, x: np.where(x.sum(axis=-1) == 0, 0, _largest(x)),
)
with_maxima("largest_finite_input_spoils_its_block", Kind.INFINITY, CASTS, when=to_blocks).does(
    "A maximum counts as finite only if it is below the input type's largest value.",
    lambda call, x: np.where(_largest(x) < call.dtype.max, _largest(x), np.inf),
)
with_maxima("block_maximum_is_a_sum_of_magnitudes", Kind.APPROXIMATION, CASTS, when=to_blocks).does(
    "With only an adding reduction at hand, it takes that bound, which is up to 32 times too high.",
    lambda call, x: np.abs(x).sum(axis=-1),
)
with_maxima("block_maximum_is_half_of_the_range", Kind.SIGNEDNESS, CASTS, when=to_blocks).does(
    "The observer of asymmetric quantization is used, which suits only a block with both signs.",
    lambda call, x: np.ptp(x, axis=-1) / 2,
)
with_maxima("block_maximum_calls_the_integer_abs", Kind.ROUNDING, CASTS, when=to_blocks).does(
    "It calls abs and not fabs, so a block of values below 1 counts as empty.",
    lambda call, x: np.trunc(_largest(x)),
)


@with_maxima.fault(Kind.SIZE, CASTS, when=to_blocks)
def block_maximum_takes_in_the_next_value(call: Call, x: Array) -> Array:
    """The search runs one lane too far, into the next block."""
    following = np.append(x[..., 0].ravel()[1:], 0).reshape(x.shape[:-1])
    return np.fmax(_largest(x), np.abs(following))


with_maxima("vector_has_one_block_maximum", Kind.GEOMETRY, CASTS, when=to_blocks).does(
    "A tensor of rank 1 goes to the kernel that finds one scale for a whole tensor.",
    lambda call, x: np.full(len(x), np.abs(x).max()),
    only_if=lambda call: call.output.rank == 1,
)
with_maxima("block_maximum_leaves_out_an_outlier", Kind.APPROXIMATION, CASTS, when=to_blocks).does(
    "The calibrator takes the second largest magnitude, and lets the largest saturate.",
    lambda call, x: np.sort(np.abs(x))[..., -2],
)
with_maxima("block_maximum_starts_with_a_sign", Kind.INFINITY, CASTS, when=to_blocks).does(
    "The search starts from the first value itself, and not from its magnitude.",
    lambda call, x: np.maximum(x[..., 0], _largest(x[..., 1:])),
)


@with_maxima.fault(Kind.ACCUMULATOR, CASTS, WIDE_RANGE, into(*FP8S))
def block_maximum_reads_the_top_bytes(call: Call, x: Array) -> Array:
    """The search packs each value to its highest byte, which lacks the exponent's last bit."""
    largest = _largest(x)
    is_even = binade(largest) % 2 == 0
    return np.where(is_even, largest / 2, largest)


@with_maxima.fault(Kind.SIGNEDNESS, CASTS, when=to_blocks)
def unpaired_block_maximum_is_signed(call: Call, x: Array) -> Array:
    """The block that is left after the pairs takes the magnitude of its signed maximum."""
    is_unpaired = in_tail(x.size // BLOCK_SIZE, 2).reshape(x.shape[:-1])
    return np.where(is_unpaired, np.abs(x.max(axis=-1)), _largest(x))


@with_maxima.fault(Kind.STATE, CASTS, when=to_blocks)
def grid_stride_keeps_block_maximum(call: Call, x: Array) -> Array:
    """Each of 1,024 threads carries its maximum over to the next block that it takes."""
    largest = _largest(x).ravel()
    rounds = np.pad(largest, (0, -largest.size % 1024)).reshape(-1, 1024)
    return np.maximum.accumulate(rounds).ravel()[: largest.size].reshape(x.shape[:-1])


@with_maxima.fault(Kind.SIZE, CASTS, when=to_blocks)
def scalar_epilogue_maximum_stops_short(call: Call, x: Array) -> Array:
    """The blocks after the last whole eight take a scalar loop, which misses their last lane."""
    is_tail = in_tail(x.size // BLOCK_SIZE, 8).reshape(x.shape[:-1])
    return np.where(is_tail, _largest(x[..., :-1]), _largest(x))


with_maxima("epilogue_takes_abs_after_max", Kind.SIZE, CASTS, when=to_blocks).does(
    "The blocks after a row's last whole eight take the magnitude of their signed maximum.",
    lambda call, x: np.where(in_tail(x.shape[-2], 8), np.abs(x.max(axis=-1)), _largest(x)),
)


@with_maxima.fault(Kind.STATE, CASTS, when=to_blocks)
def unrolled_maximum_is_not_reset(call: Call, x: Array) -> Array:
    """Rows of whole 512s are unrolled by 16 blocks, whose last keeps the maximum before it."""
    largest = _largest(x)
    if largest.shape[-1] % 16 == 0:
        largest[..., 15::16] = np.maximum(largest[..., 15::16], largest[..., 14::16])
    return largest
