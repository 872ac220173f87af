"""Mixed and block-scaled convolutions, MATMUL with batches that broadcast, and MATMUL_T."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import product, zip_longest

import numpy as np

from tosavec.operators.call import Call
from tosavec.operators.families.shorthand import zero_point_arg
from tosavec.operators.maths.accuracy import magnitude
from tosavec.operators.maths.contraction import multiply
from tosavec.operators.record import Access, Arg, DotProduct, Reads, Role, Rule
from tosavec.operators.support import (
    BF16,
    BLOCK_SCALED,
    EXT_INT16,
    F16,
    F32,
    FLOATS,
    FP8S,
    I8,
    I16,
    I32,
    I48,
    INT,
    Support,
    TypeRow,
)
from tosavec.operators.tosa_1_1.records import RECORDS, add, amend
from tosavec.schemas.formats.dtypes import Array, DType, Shape

_FLOATS = FP8S | FLOATS | BLOCK_SCALED
_NARROW = (*FP8S, *BLOCK_SCALED)


def _pairs(factors: Iterable[DType], *rest: DType) -> dict[tuple[DType, ...], Support]:
    """A row for any two of the factors' types, and then these. It needs all of its types."""
    pairs = product(factors, repeat=2)
    return {(a, b, *rest): _FLOATS[a] & _FLOATS[b] & _FLOATS[rest[0]] for a, b in pairs}


_MIXED = _pairs(_FLOATS, F32, F32)
for _out_t in (F16, BF16):
    _MIXED |= _pairs([*_NARROW, _out_t], _out_t, _out_t) | _pairs([*_NARROW, _out_t], _out_t, F32)
amend("CONV2D CONV3D TRANSPOSE_CONV2D", _MIXED)
amend("DEPTHWISE_CONV2D", {(t, t, F32, F32): support for t, support in FP8S.items()})


def _matrices(name: str, type: str, dims: str) -> Arg:
    return Arg(name, Role.DATA, type, dims, batched=True)


def is_transposed(call: Call) -> bool:
    return call.operator.inputs[1].axes[-1] == "C"


def as_columns(call: Call, b: Array) -> Array:
    """B as [..., C, W]."""
    return b.swapaxes(-1, -2) if is_transposed(call) else b


def _batch_sizes(call: Call) -> list[Shape]:
    """A's and B's, for each batch dimension of the output. They line up from the right."""
    backwards = (tensor.shape[-3::-1] for tensor in call.inputs[:2])
    return list(zip_longest(*backwards, fillvalue=1))[::-1]


def _product_shape(call: Call) -> list[Shape]:
    width = call["B"].shape[-2 if is_transposed(call) else -1]
    return [(*map(max, _batch_sizes(call)), call["A"].shape[-2], width)]


def _reads(call: Call, index: Shape) -> Reads:
    at: dict[str, Array] = {"H": index[-2], "W": index[-1], "C": np.arange(call.dot_length)}
    reads: Reads = {}
    for position, (arg, tensor) in enumerate(call.arguments[:2]):
        batch = zip(index[len(index) - tensor.rank : -2], tensor.shape, strict=False)
        reads[position] = [*(own % size for own, size in batch), *(at[n] for n in arg.axes[1:])]
    return reads


def _lanes(call: Call, position: int) -> dict[int, int]:
    arg, tensor = call.arguments[position]
    return {arg.axes_of(tensor).index("C"): call.dot_length}


def _matmul(call: Call, a: Array, b: Array, a_zp: Array, b_zp: Array) -> Array:
    shape, out_t = call.output.shape, call.output.dtype
    a, b = np.subtract(a, a_zp, dtype=float), np.subtract(as_columns(call, b), b_zp, dtype=float)
    if out_t.is_float or np.abs(a).max() * np.abs(b).sum(axis=-2).max() <= out_t.max:
        sums = a @ b
    else:  # a partial sum may overflow, which is checked in the pseudocode's order
        a, b = (np.broadcast_to(x, shape[:-2] + x.shape[-2:]) for x in (a, b))
        sums = np.empty((math.prod(shape[:-2]), *shape[-2:]))
        multiply(a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:]), sums, out_t)
    return sums.reshape(shape) if out_t.is_float else sums.reshape(shape).astype(np.int64)


def _bound(call: Call, a: Array, b: Array, *_: Array) -> Array:
    return magnitude(call, a) @ as_columns(call, magnitude(call, b, 1))


_VARIABLES = ("in_t", "weight_t", "out_t")
_A, _B = _matrices("A", "in_t", "N,H,C"), _matrices("B", "weight_t", "N,C,W")
_ZERO_POINTS = zero_point_arg("A_zp", "in_t"), zero_point_arg("B_zp", "weight_t")
_BROADCASTS = Rule(
    "BroadcastShapesMismatch",
    "the batch dimensions, lined up from the right, are equal or 1",
    lambda call: any(len({1, *sizes}) > 2 for sizes in _batch_sizes(call)),
)


def _with_type_of_b(row: TypeRow) -> TypeRow:
    types = row.dtype, row.dtype, row.types["out_t"]
    return TypeRow(dict(zip(_VARIABLES, types, strict=True)), row.support, was=row)


amend(
    "MATMUL",
    _pairs(FP8S, F16) | _pairs(FP8S, F32),
    variables=_VARIABLES,
    rows=tuple(map(_with_type_of_b, RECORDS["MATMUL"].rows)),
    inputs=(_A, _B, *_ZERO_POINTS),
    outputs=(_matrices("output", "out_t", "N,H,W"),),
    shape=_product_shape,
    access=Access(_reads, lanes=_lanes),
    rules=(*RECORDS["MATMUL"].rules, _BROADCASTS),
    dot=DotProduct(lambda call: call["A"].shape[-1]),
    bound=_bound,
    reference=_matmul,
)

_TRANSPOSED_TYPES = {(I8, I8, I32): INT, (I16, I16, I48): EXT_INT16} | _pairs([F16], F16)
_TRANSPOSED_TYPES |= _pairs(_FLOATS, F32) | _pairs([*_NARROW, F16, BF16], BF16)
del _TRANSPOSED_TYPES[F16, F16, BF16]
add("MATMUL_T", "MATMUL", _TRANSPOSED_TYPES, inputs=(_A, replace(_B, dims="N,W,C"), *_ZERO_POINTS))
