"""Faults in the operators that hold, move, resize or measure block-scaled tensors."""

from collections.abc import Callable

import numpy as np

from tosavec.audit.faults.mistakes import is_innermost, whole_vectors, zero_from
from tosavec.audit.faults.record import Builder, Kind
from tosavec.audit.faults.tosa_1_1.block_mistakes import (
    FP4,
    SCALE,
    of_elements,
    scale_read_as,
    writing,
)
from tosavec.audit.faults.tosa_1_1.block_moves import on_result, on_scales
from tosavec.audit.faults.tosa_1_1.builders import in_blocks
from tosavec.audit.faults.tosa_1_1.slips.block_moves import fault, on_scale_bytes
from tosavec.audit.faults.tosa_1_1.slips.pieces import scaled
from tosavec.operators import Call
from tosavec.operators.families.image import Sampling, samplings
from tosavec.operators.support import E5M2
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.record import right

_GATHERS = "GATHER ROW_GATHER ROW_GATHER_BLOCK_SCALED"

writing("least_scale_of_a_constant_is_raised", Kind.ZERO, "CONST", when=scaled("out_t")).does(
    "The importer holds scales as normal fp32 values, which end at 2^-126.",
    scale_read_as(SCALE.min, 2 * SCALE.min),
)
writing(
    "moved_infinite_elements_saturate",
    Kind.INFINITY,
    "TRANSPOSE REVERSE TILE GATHER",
    [E5M2.in_blocks],
).does(
    "Elements are shuffled as fp16, and come back through a saturating conversion.",
    of_elements(lambda element, x: x.clip(element.min, element.max)),
)
on_scales("tile_repeats_the_whole_buffer_of_scales", Kind.GEOMETRY, "TILE").does(
    "The scales are copied end to end, as if only the first axis had a multiple.",
    lambda call, x, multiples: np.tile(x.ravel(), multiples.prod()),
)
on_scales("reverse_turns_the_inner_scales_too", Kind.GEOMETRY, "REVERSE").does(
    "The scales from that axis inwards are read backwards, as one run of bytes.",
    lambda call, x: np.flip(x, tuple(range(call.attributes.axis, x.ndim))),
)
on_scales("scatter_keeps_an_old_nan_scale", Kind.NAN, "SCATTER").does(
    "Old and new scales are blended, by multiplying them with a mask and its complement.",
    lambda call, old, *rest: right(call, old, *rest) + 0 * old,
)
on_scale_bytes("transpose_leaves_a_partial_tile_of_scales", Kind.SIZE, "TRANSPOSE").does(
    "Where the rows' own axis moves, scales go in tiles of 16 rows, and the rest are not written.",
    lambda call, scales, x: zero_from(whole_vectors(scales.shape[-2], 16), scales, -2),
    only_if=lambda call: call.output.rank > 2 and call.attributes.perms[-2] != call.output.rank - 2,
)
on_result("dim_of_blocks_counts_their_padding", Kind.PADDING, "DIM", when=scaled("in_t")).does(
    "The last dimension is read after it has been padded to whole pairs of blocks.",
    lambda call, size: size + -size % 64,
    only_if=is_innermost,
)


@on_scale_bytes.fault(Kind.SIZE, "CONCAT")
def concat_joins_the_scales_of_eight_inputs(call: Call, scales: Array, *inputs: Array) -> Array:
    """A longer list is split, and the later passes move only elements."""
    axis = call.attributes.axis
    return zero_from(sum(t.parts[1].shape[axis] for t in call.inputs[:8]), scales, axis)


@on_scale_bytes.fault(Kind.STATE, _GATHERS, when=scaled("in_out_t"))
def repeated_index_gathers_no_scales(
    call: Call, scales: Array, values: Array, indices: Array, *_: Array
) -> Array:
    """An index that equals the last one takes a short cut, which copies only the elements."""
    is_repeated = np.diff(indices, axis=1, prepend=-1) == 0
    rows_each = scales.shape[1] // indices.shape[1]
    return np.where(is_repeated.repeat(rows_each, axis=1)[..., None], 0, scales)


@fault(Kind.GEOMETRY, "SLICE", [FP4.in_blocks])
def fp4_slice_starts_at_a_byte_offset(call: Call, x: Array, start: Array, size: Array) -> Array:
    """The last start is added to the elements' address without being halved."""
    shifted = x.copy()
    shifted["element"] = np.roll(x["element"], -start[-1])
    return right(call, shifted, start, size)


@in_blocks
@Builder
def on_pixels(nearest: Callable[[Sampling], Array], call: Call, x: Array, *_: Array) -> Array:
    """The step gives the pixel that each output reads along one axis."""
    for axis, sampling in enumerate(samplings(call), 1):
        x = x.take(nearest(sampling), axis)
    return x


@on_pixels.fault(Kind.ROUNDING, "RESIZE")
def blocks_are_resized_by_a_step_of_8_places(sampling: Sampling) -> Array:
    """The copy engine adds up a truncated step, and so falls behind along the axis."""
    first, step = (256 * length // sampling.n for length in (sampling.offset, sampling.d))
    places = first + step * np.arange(sampling.outputs)
    return ((places + 128) >> 8).clip(0, sampling.size - 1)


@on_pixels.fault(Kind.PADDING, "RESIZE")
def blocks_before_the_edge_are_the_last_ones(sampling: Sampling) -> Array:
    """One unsigned minimum clamps the index, and so sends -1 to the far edge."""
    places = np.arange(sampling.outputs) * sampling.d + sampling.offset
    return np.where(2 * places < -sampling.n, sampling.size - 1, sampling.nearest())
