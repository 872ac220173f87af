"""The places where a convolution or MATMUL can go wrong."""

from collections.abc import Callable

from tosavec.audit.faults.builders import on_term
from tosavec.audit.faults.record import Builder
from tosavec.operators import Call
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.dot import Dot

on_data = on_term("x", Dot.of)
on_weights = on_term("weight", Dot.of)
on_bias = on_term("bias", Dot.of)


@Builder
def with_dot(compute: Callable[[Dot], Array], call: Call, *operands: Array) -> Array:
    return compute(Dot.of(call, *operands))
