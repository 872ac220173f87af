"""Faults in finding, decoding and applying a block's scale."""

import math
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.memory import read_strided
from tosavec.audit.faults.mistakes import in_bits, nan_as, whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.block_builders import fault, on_input_blocks, on_input_scales
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    Blocks,
    blocks_of,
    in_tiles_of_128_by_4,
    of_scales,
    read_as_padded,
    scale_read_as,
    scales_from,
    wide_parts,
)
from tosavec.audit.faults.tosa_1_1.from_blocks.rows import CASTS, out_of
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail, last_refreshed, run_before
from tosavec.audit.faults.tosa_1_1.rows import (
    FLOAT_ELEMENTS,
    FP4,
    MXINT8,
    SCALE,
    WIDE_RANGE,
    scaled,
)
from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks
from tosavec.operators.support import F16, F32
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.groups import FLOATS, FP8S, WITH_INFINITY
from tosavec.verify.variants.record import rounded


@fault(Kind.ACCUMULATOR, CASTS, when=out_of(outputs=[F16, *FP8S]))
def scale_takes_the_output_type(call: Call, x: Array) -> Array:
    """The scale is converted before the multiplication, and may leave the range on its own."""
    blocks = blocks_of(call.inputs[0])
    return replace(blocks, scales=rounded(call.output.dtype, blocks.scales)).values


@fault(Kind.ROUNDING, CASTS, when=from_blocks)
def block_of_an_element_is_rounded_up(call: Call, x: Array) -> Array:
    """The division that counts a row's blocks also finds an element's, and is then clamped."""
    blocks = blocks_of(call.inputs[0])
    places = -(-np.arange(x.shape[-1]) // BLOCK_SIZE)
    return blocks.elements * blocks.scales.take(places, axis=-1, mode="clip")


on_input_blocks("scale_rows_are_taken_as_padded", Kind.GEOMETRY, CASTS, when=from_blocks).does(
    "Each row of scales is expected to start at a multiple of 4 bytes.",
    of_scales(lambda scales: read_as_padded(scales, scales.shape)),
)


@on_input_scales.fault(Kind.GEOMETRY, CASTS, when=from_blocks)
def row_of_scales_is_found_by_a_shift(call: Call, scales: Array) -> Array:
    """The count of blocks in a row is taken for a power of two."""
    rows = scales.reshape(-1, scales.shape[-1])
    pitch = 1 << rows.shape[1].bit_length() - 1
    return read_strided(rows, rows.shape, np.array([pitch, 1])).reshape(scales.shape)


on_input_blocks("block_with_a_nan_scale_is_skipped", Kind.NAN, CASTS, when=from_blocks).does(
    "The byte 255 is taken to mark an unused block, whose output stays zero.",
    scale_read_as(np.nan, 0),
)
on_input_blocks(
    "largest_scale_is_taken_for_nan", Kind.NAN, CASTS, when=out_of(outputs=WIDE_RANGE)
).does("The test for an exponent above 127 takes 127 too.", scale_read_as(SCALE.max, np.nan))
on_input_blocks(
    "nan_scale_is_read_as_infinity", Kind.NAN, CASTS, when=out_of(outputs=WITH_INFINITY)
).does(
    "The scale's byte is shifted into an fp32 exponent, where 255 means infinity.",
    scale_read_as(np.nan, np.inf),
)
on_input_blocks("nan_scale_leaves_its_block_unscaled", Kind.NAN, CASTS, when=from_blocks).does(
    "The branch for the byte 255 skips the multiplication, and does nothing else.",
    scale_read_as(np.nan, 1),
)


@fault(Kind.NAN, CASTS, when=from_blocks)
def zero_element_hides_a_nan_scale(call: Call, x: Array) -> Array:
    """A zero element gives zero before its scale is looked at."""
    elements = blocks_of(call.inputs[0]).elements
    return np.where(elements == 0, elements, x)


on_input_blocks("scale_byte_is_sign_extended", Kind.SIGNEDNESS, CASTS, when=from_blocks).does(
    "It is loaded as an int8 before its bias is removed, so scales above 1 are tiny.",
    of_scales(lambda scales: 2 ** (in_bits(8, np.log2(scales) + 127) - 127)),
)
on_input_scales(
    "scale_is_a_32_bit_shift", Kind.SIGNEDNESS, CASTS, when=out_of(outputs=WIDE_RANGE)
).does(
    "It multiplies or divides by 1 << n, whose count is taken modulo 32.",
    lambda call, scales: 2 ** np.fmod(np.log2(scales), 32),
)
on_input_scales("block_index_in_a_row_has_8_bits", Kind.SIZE, CASTS, when=from_blocks).does(
    "After 8,192 elements, a row's scales start again.", changes.repeat_after(256, -1)
)
on_input_blocks("scale_address_comes_from_a_16_bit_count", Kind.SIZE, CASTS, when=from_blocks).does(
    "The count of elements that finds a scale wraps at 65,536.",
    of_scales(lambda scales: np.resize(scales.ravel()[: 65536 // BLOCK_SIZE], scales.shape)),
)
on_input_blocks("scale_buffer_holds_128_blocks", Kind.SIZE, CASTS, when=from_blocks).does(
    "A row's scales are loaded once, and their index wraps after 4,096 elements.",
    scales_from(lambda block: block % 128),
)
on_input_blocks(
    "least_scale_is_read_as_zero", Kind.ZERO, CASTS, when=out_of(FLOAT_ELEMENTS, WIDE_RANGE)
).does(
    "The scale's byte is shifted into an fp32 exponent, where 0 means zero.",
    scale_read_as(SCALE.min, 0),
)


@fault(Kind.ZERO, CASTS, when=out_of(outputs=WIDE_RANGE))
def scale_is_added_to_the_exponent_of_zero(call: Call, x: Array) -> Array:
    """Scaling adds to the exponent's field, which makes a tiny number of a zero."""
    scales = blocks_of(call.inputs[0]).element_scales
    return np.where((x == 0) & (scales > 1), np.copysign(scales * 2.0**-127, x), x)


on_input_scales(
    "scale_is_a_natural_exponential", Kind.APPROXIMATION, CASTS, when=out_of(outputs=[F32])
).does(
    "2^n is computed as exp(n log 2), in fp32.",
    lambda call, scales: rounded(F32, np.exp(rounded(F32, np.log2(scales) * math.log(2)))),
)
on_input_blocks("row_that_starts_unscaled_stays_so", Kind.STATE, CASTS, when=from_blocks).does(
    "The test for a row that needs no multiplication reads only its first scale.",
    of_scales(lambda scales: np.where(scales[..., :1] == 1, 1, scales)),
)


@on_input_scales.fault(Kind.STATE, CASTS, when=scaled("in_t", FP4))
def table_of_fp4_values_has_a_4_bit_tag(call: Call, scales: Array) -> Array:
    """The sixteen scaled values are made anew only if the scale's low bits have changed."""
    tags = SCALE.store(scales).view(np.uint8).ravel().astype(np.int64) & 0xF
    is_new = np.diff(tags, prepend=-1) != 0
    sources = last_refreshed(is_new)
    return scales.take(sources).reshape(scales.shape)


on_input_blocks(
    "least_scale_is_decoded_as_a_subnormal_exponent",
    Kind.ZERO,
    CASTS,
    when=out_of(FLOAT_ELEMENTS, WIDE_RANGE),
).does(
    "As in a float, an exponent of 0 counts as 1, which doubles the least scale.",
    scale_read_as(SCALE.min, 2 * SCALE.min),
)


@on_input_scales.fault(Kind.SIZE, CASTS, when=from_blocks)
def last_scales_are_loaded_from_an_overlap(call: Call, scales: Array) -> Array:
    """The last vector of 16 scales is loaded so as to end with them, but used from its lane 0."""
    flat = scales.flatten()
    start = whole_vectors(flat.size, 16)
    flat[start:] = flat[-16:][: flat.size - start]
    return flat.reshape(scales.shape)


on_input_scales("row_with_equal_end_scales_has_one", Kind.STATE, CASTS, when=from_blocks).does(
    "The test for a row that needs just one multiplier compares its first scale with its last.",
    lambda call, x: np.where(x[..., :1] == x[..., -1:], x[..., :1], x),
)
on_input_scales("scales_are_addressed_by_four_axes", Kind.GEOMETRY, CASTS, when=from_blocks).does(
    "The descriptor of the scales has four strides, so further outer axes do not move them.",
    lambda call, x: np.broadcast_to(x[(0,) * max(x.ndim - 4, 0)], x.shape),
)
on_input_scales(
    "fp8_leaves_its_blocks_as_a_copy",
    Kind.STATE,
    CASTS,
    when=lambda row: row.dtype.is_block_scaled and row.dtype.element is row.types["out_t"],
).does(
    "A cast to the elements' own format is folded away, and the scales with it.",
    lambda call, scales: np.ones_like(scales),
)
on_input_scales(
    "mxint8_scale_byte_wraps_below_6", Kind.SIGNEDNESS, CASTS, when=out_of([MXINT8])
).does(
    "The division by 64 is taken from the scale's byte, so the least scales become huge.",
    lambda call, scales: np.where(scales < 64 * SCALE.min, scales * 2.0**256, scales),
)


@on_input_scales.fault(Kind.ACCUMULATOR, CASTS, when=out_of(FLOAT_ELEMENTS))
def scale_overflows_with_the_change_of_bias(call: Call, scales: Array) -> Array:
    """An element's bits are shifted into an fp32, and one fp32 factor rebiases and scales them."""
    factor = call.dtype.element.normal_min / F32.normal_min
    return rounded(F32, scales * factor) / factor


@fault(Kind.NAN, CASTS, when=out_of(outputs=FLOATS))
def nan_scale_fills_32_bytes(call: Call, x: Array) -> Array:
    """The fill for a NaN scale counts bytes and not values, so the rest of its block is zero."""
    is_filled = np.arange(x.shape[-1]) % BLOCK_SIZE < BLOCK_SIZE * 8 // call.output.dtype.bits
    return np.where(np.isnan(blocks_of(call.inputs[0]).element_scales) & ~is_filled, 0, x)


@on_input_blocks.fault(Kind.STATE, CASTS, when=from_blocks)
def repeated_elements_reuse_the_last_result(blocks: Blocks) -> Blocks:
    """A block with the elements of the one before is not decoded again, whatever its scale."""
    codes = blocks.codes.reshape(-1, BLOCK_SIZE)
    is_new = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
    scales = blocks.scales.take(last_refreshed(is_new))
    return replace(blocks, scales=scales.reshape(blocks.scales.shape))


@on_input_scales.fault(Kind.STATE, CASTS, when=from_blocks)
def row_starts_with_the_scale_of_the_last(call: Call, scales: Array) -> Array:
    """The loop loads each next scale ahead, but not past a row's end, and is primed only once."""
    rows = scales.reshape(-1, scales.shape[-1]).copy()
    if rows.shape[1] > 1:
        rows[1:, 0] = rows[:-1, -1]
    return rows.reshape(scales.shape)


@on_input_scales.fault(Kind.SIZE, CASTS, when=from_blocks)
def overlapped_blocks_are_scaled_twice(call: Call, scales: Array) -> Array:
    """Blocks are scaled in place, eight at a time, and the last eight end with the tensor."""
    flat = scales.flatten()
    if whole_vectors(flat.size, 8) < flat.size:
        flat[-8 : whole_vectors(flat.size, 8)] **= 2
    return flat.reshape(scales.shape)


@on_input_scales.fault(Kind.NAN, CASTS, when=from_blocks)
def nan_scale_carries_into_the_next(call: Call, scales: Array) -> Array:
    """To find NaN, 1 is added to a word of four scales at once, and 255 carries into the next."""
    flat = scales.ravel()
    has_carry = np.roll(np.isnan(flat), 1) & (np.arange(flat.size) % 4 > 0)
    return np.where(has_carry, 2 * flat, flat).reshape(scales.shape)


@fault(Kind.GEOMETRY, CASTS, when=from_blocks)
def square_block_scales_run_along_columns(call: Call, x: Array) -> Array:
    """For 32 rows of one block, the squeezed scales broadcast along the wrong axis."""
    if x.shape[-2:] != (BLOCK_SIZE, BLOCK_SIZE):
        return x
    elements, scales = wide_parts(call.inputs[0])
    return elements * scales.swapaxes(-1, -2)


@on_input_scales.fault(Kind.STATE, CASTS, when=from_blocks)
def unit_scale_bypass_released_late(call: Call, scales: Array) -> Array:
    """Two scales of 1 in a row switch the exponents' adder off, and it misses the next block."""
    ones = run_before(scales.ravel() == 1).reshape(scales.shape)
    return np.where(ones >= 2, 1, scales)


@on_input_scales.fault(Kind.STATE, CASTS, when=from_blocks)
def scale_word_starting_with_one_is_skipped(call: Call, scales: Array) -> Array:
    """Four blocks are not multiplied if the first and the last of their scales are 1."""
    flat = scales.flatten()
    words = flat[: flat.size // 4 * 4].reshape(-1, 4)
    words[(words[:, 0] == 1) & (words[:, 3] == 1)] = 1
    return flat.reshape(scales.shape)


on_input_scales(
    "scalar_tail_shifts_nan_scale_to_infinity", Kind.NAN, CASTS, when=out_of(outputs=WITH_INFINITY)
).does(
    "After the last whole eight, a scale is shifted into an fp32 exponent, where 255 is infinity.",
    lambda call, x: np.where(in_tail(x.size, 8).reshape(x.shape), nan_as(np.inf, x), x),
)
on_input_blocks("unit_scale_path_tests_first_row", Kind.STATE, CASTS, when=from_blocks).does(
    "No block is multiplied if the scales of the first row are all 1.",
    of_scales(lambda x: np.ones_like(x) if (x.flat[: x.shape[-1]] == 1).all() else x),
)


@on_input_scales.fault(Kind.GEOMETRY, CASTS, when=from_blocks)
def aligned_scales_read_swizzled(call: Call, scales: Array) -> Array:
    """Scales that fill tiles of 128 by 4 are taken to lie as a matrix unit reads them."""
    stored_order = in_tiles_of_128_by_4(np.arange(scales.size).reshape(scales.shape))
    return scales.take(stored_order.argsort(axis=None)).reshape(scales.shape)


on_input_blocks("zero_rows_fold_past_nan_scales", Kind.NAN, CASTS, when=from_blocks).does(
    "A row of several blocks whose elements are all zero is folded to zeros, NaN scale or not.",
    lambda blocks: replace(
        blocks, scales=np.where(blocks.elements.any(axis=-1, keepdims=True), blocks.scales, 1)
    ),
    only_if=lambda call: call.output.shape[-1] > BLOCK_SIZE,
)


@fault(Kind.GEOMETRY, CASTS, when=from_blocks)
def broadcast_axis_is_found_by_size(call: Call, x: Array) -> Array:
    """The scales' axis is matched by its size, so in a row of 32 blocks they run along each."""
    if x.shape[-1] != BLOCK_SIZE**2:
        return x
    elements, scales = wide_parts(call.inputs[0])
    return elements * np.tile(scales, BLOCK_SIZE)
