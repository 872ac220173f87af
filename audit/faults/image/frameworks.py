"""Faults in the paths that RESIZE has for what frameworks emit."""

import numpy as np

from tosavec.audit.faults.record import Kind, fault
from tosavec.operators import Call
from tosavec.operators.families.image import samplings
from tosavec.schemas.formats.dtypes import Array
from tosavec.schemas.graph import ResizeMode
from tosavec.verify.variants.record import right


@fault(Kind.GEOMETRY, "RESIZE", when=lambda row: row.dtype.is_float or row.types["out_t"].bits > 16)
def aligned_upscale_repeats_last_column(call: Call, *operands: Array) -> Array:
    """Bilinear with aligned corners by 4 or 8 is done by doubling, which loses the last column."""
    result = np.array(right(call, *operands))
    y, x = samplings(call)
    is_aligned = all(s.offset == s.border == 0 and s.n in (4 * s.d, 8 * s.d) for s in (y, x))
    if is_aligned and call.attributes.mode is ResizeMode.BILINEAR and x.outputs > 1:
        result[:, :, -1] = result[:, :, -2]
    return result
