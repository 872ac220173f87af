"""Faults in the constants of block scaling, and in the operators that move or resize blocks."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults import builders, record
from tosavec.audit.faults.mistakes import is_innermost, is_splat, only_first, whole_vectors
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.pieces import FP4, FP6S, SCALE, scaled
from tosavec.operators import Call
from tosavec.operators.families.image import Sampling, samplings
from tosavec.operators.support import F16, TypeRow
from tosavec.schemas.formats.dtypes import Array, for_each_element
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.verify.variants.record import right, rounded

_ROW_GATHERS = "ROW_GATHER ROW_GATHER_BLOCK_SCALED"
_NAN_BYTE = 255
instead = in_blocks(record.instead)
fault = instead.fault
on_result = in_blocks(builders.on_result)


def _is_packed(row: TypeRow) -> bool:
    return row.dtype.element in (FP4, *FP6S)


def _bytes_of(stored: Array) -> Array:
    """Of the scales, one for each block."""
    return stored["scale"][..., ::BLOCK_SIZE].view(np.uint8)


@in_blocks
@Builder
def on_scale_bytes(change: Callable[..., Array], call: Call, *operands: Array) -> Array:
    """The step takes the result's scales as bytes, and then the operands."""
    result = np.array(right(call, *operands))
    scales = change(call, _bytes_of(result), *operands).astype(np.uint8)
    result["scale"] = for_each_element(scales.view(SCALE.storage), result.shape)
    return result


@fault(Kind.GEOMETRY, "CONST", when=lambda row: row.dtype.element in FP6S)
def fp6_constant_is_read_from_the_high_bits(call: Call) -> Array:
    """The stream of bits is taken to start at the top of each byte."""
    dtype, result = call.dtype.element, np.array(right(call))
    elements = result["element"] if call.has_blocks else result
    bits = np.unpackbits(np.frombuffer(dtype.pack(elements), np.uint8), count=6 * result.size)
    codes = np.packbits(bits.reshape(-1, 6), axis=1) >> 2
    elements[...] = codes.view(dtype.storage).reshape(result.shape)
    return result


@on_result.fault(Kind.SIZE, "CONST", [FP4, *FP6S])
def packed_constant_loses_its_partial_byte(call: Call, values: Array) -> Array:
    """The count of bytes is rounded down."""
    packed = call.dtype.pack(values)
    whole = packed[: values.size * call.dtype.packed_bits // 8]
    return call.dtype.unpack(whole.ljust(len(packed), b"\0"), values.size).reshape(values.shape)


on_scale_bytes("splat_is_judged_by_the_elements", Kind.STATE, "CONST", when=scaled("out_t")).does(
    "A constant whose elements are all alike keeps only its first scale.",
    lambda call, scales: np.full_like(scales, scales.flat[0]),
    only_where=lambda call: is_splat(right(call)["element"].view(np.uint8)),
)
on_scale_bytes(
    "scale_copy_ends_at_a_whole_vector",
    Kind.SIZE,
    "IDENTITY RESHAPE RESHAPE_BLOCK_SCALED",
    when=scaled("in_out_t"),
).does(
    "The scales after the last whole vector of 16 are not written.",
    lambda call, scales, *_: only_first(whole_vectors(scales.size, 16), scales),
)
on_scale_bytes(
    "moved_nan_scale_becomes_the_largest",
    Kind.NAN,
    f"TRANSPOSE REVERSE GATHER {_ROW_GATHERS}",
    when=scaled("in_out_t"),
).does(
    "Scales travel as exponents, which are clipped to 127 where they are stored again.",
    lambda call, scales, *_: scales.clip(max=_NAN_BYTE - 1),
)
on_scale_bytes(
    "rows_of_a_run_share_their_scales", Kind.GEOMETRY, _ROW_GATHERS, when=scaled("in_out_t")
).does(
    "The offset within a run is added to the elements' row alone.",
    lambda call, scales, values, indices, count: scales[:, :: count[0]].repeat(count[0], axis=1),
)


@on_scale_bytes.fault(Kind.GEOMETRY, "SLICE", when=scaled("in_out_t"))
def slice_of_scales_starts_at_the_element_index(
    call: Call, scales: Array, x: Array, start: Array, size: Array
) -> Array:
    """The last start is not divided by 32. It is clamped, so that the slice still fits."""
    source = _bytes_of(x)
    clamped = np.minimum(start, np.subtract(source.shape, scales.shape))
    return right(call, source, clamped, scales.shape)


@on_scale_bytes.fault(Kind.GEOMETRY, "TILE", when=scaled("in_out_t"))
def tile_repeats_each_scale_in_place(call: Call, _: Array, x: Array, multiples: Array) -> Array:
    """Along the last axis, a scale's index is divided by the multiple instead of wrapping."""
    return np.tile(_bytes_of(x).repeat(multiples[-1], axis=-1), [*multiples[:-1], 1])


@on_scale_bytes.fault(Kind.PADDING, "CONCAT", when=scaled("in_out_t"))
def concat_keeps_the_padding_of_scale_rows(call: Call, scales: Array, *inputs: Array) -> Array:
    """Each row of scales is padded to four bytes, and rows are joined with that padding."""
    if not is_innermost(call):
        return scales
    outer = [(0, 0)] * (scales.ndim - 1)
    rows = [np.pad(row, [*outer, (0, -row.shape[-1] % 4)]) for row in map(_bytes_of, inputs)]
    return np.concatenate(rows, axis=-1)[..., : scales.shape[-1]]


@on_scale_bytes.fault(Kind.STATE, "SCATTER", when=scaled("in_out_t"))
def scatter_in_place_forgets_the_old_scales(
    call: Call, scales: Array, values: Array, indices: Array, updates: Array
) -> Array:
    """The output takes over the input's elements, but its scales are a new buffer."""
    return right(call, np.zeros_like(scales), indices, _bytes_of(updates))


on_result("fp4_reverse_moves_whole_bytes", Kind.GEOMETRY, "REVERSE", [FP4.in_blocks]).does(
    "Along the last axis, the two elements of a byte keep their order.",
    lambda call, x: x[..., np.arange(x.shape[-1]) ^ 1],
    only_if=is_innermost,
)


@on_result.fault(Kind.ZERO, "TRANSPOSE SLICE CONCAT GATHER", [FP4.in_blocks])
def fp4_is_unpacked_to_integers(call: Call, stored: Array) -> Array:
    """Elements move as int8 counts of halves, which have no -0."""
    elements = FP4.widen(stored["element"])
    return call.dtype.joined(np.where(elements == 0, 0.0, elements), stored["scale"])


instead("dim_of_packed_elements_counts_bytes", Kind.GEOMETRY, "DIM", when=_is_packed).does(
    "The last dimension is that of the buffer.",
    lambda call, x: np.array([call.dtype.element.packed_size(x.shape[-1])]),
    only_if=is_innermost,
)
on_result("blocks_are_resized_in_fp16", Kind.ACCUMULATOR, "RESIZE").does(
    "The scaled values pass through an fp16 texture.",
    lambda call, stored: rounded(F16, call.dtype.widen(stored)),
)


@on_scale_bytes.fault(Kind.ROUNDING, "RESIZE")
def resized_scales_break_ties_downward(call: Call, _: Array, x: Array, *geometry: Array) -> Array:
    """Halfway between two pixels, the first gives the scales and the second the elements."""
    scales = _bytes_of(x)
    for axis, sampling in enumerate(samplings(call), 1):
        before, after, rest = sampling.neighbours()
        scales = scales.take(np.where(2 * rest > sampling.n, after, before), axis)
    return scales


def _is_inside(sampling: Sampling) -> Array:
    """For each output: whether its nearest pixel exists."""
    places = np.arange(sampling.outputs) * sampling.d + sampling.offset
    nearest = (2 * places + sampling.n) // (2 * sampling.n)
    return (nearest >= 0) & (nearest < sampling.size)


@on_scale_bytes.fault(Kind.PADDING, "RESIZE")
def resized_scales_are_zero_past_the_edge(call: Call, scales: Array, *_: Array) -> Array:
    """The sampler of the scales has a border of zero bytes, where it should clamp."""
    rows, columns = map(_is_inside, samplings(call))
    return np.where(rows[:, None, None] & columns[:, None], scales, 0)
