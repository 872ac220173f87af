"""The builder for faults in how a dot product's terms are added up."""

import numpy as np

from tosavec.audit.faults.record import Builder, Change
from tosavec.audit.faults.tosa_1_1.builders import in_draft
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot


@in_draft
@Builder
def on_products(add_up: Change, call: Call, *operands: Array) -> Array:
    """The step takes the products as [output, term], and gives their sums."""
    dot = Dot.of(call, *operands)
    sums = [add_up(call, products.astype(np.float64)) for products in dot.products()]
    return np.concatenate(sums).reshape(call.output.shape) + dot.bias
