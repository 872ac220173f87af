"""The legal variants of TOSA 1.1 with those for block-scaled tensors.

A function here gets the call with its data, which has the scales, and never a paired operator.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.operators import Call
from tosavec.operators.pairs import from_blocks, to_blocks
from tosavec.operators.record import Reference
from tosavec.operators.rules import accumulator_type
from tosavec.operators.support import F32, TypeRow
from tosavec.schemas.formats.dtypes import Array, DType, block_scales
from tosavec.schemas.formats.table import BLOCK_SIZE
from tosavec.schemas.spec import DRAFT_SPEC
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import CONTRACTIONS, CONVOLUTIONS, FLOATS
from tosavec.verify.variants.record import RowFilter, Rows, Variant, gives, right, rounded, rows_of
from tosavec.verify.variants.tosa_1_1 import VARIANTS_1_1, with_relatives

WITH_BLOCKS = dict(VARIANTS_1_1)
_SCALE = DType.FP8UE8M0


def _may_lose_bits(row: TypeRow) -> bool:
    return from_blocks(row) and row.types.get("acc_t", row.types["out_t"]) is F32


def _rows(ops: str, when: RowFilter | None = None) -> Rows:
    return rows_of(with_relatives(ops), (), when, DRAFT_SPEC, mx=True)


def _extend(names: str, ops: str, when: RowFilter | None = None) -> None:
    for name in names.split():
        old = WITH_BLOCKS[name]
        WITH_BLOCKS[name] = replace(old, rows=old.rows + _rows(ops, when))


_extend("accumulated_forwards accumulated_backwards accumulated_pairwise", CONTRACTIONS)
_extend("padding_multiplied_as_zeros", CONVOLUTIONS)
_extend("fp8_sums_keep_14_bits", CONTRACTIONS, _may_lose_bits)
_extend("subnormal_inputs_flushed", f"{CONTRACTIONS} CAST")
_extend("subnormal_results_flushed another_nan", f"{CONTRACTIONS} CAST", gives(*FLOATS))
_extend("the_other_zero", f"{CONTRACTIONS} CAST")


def _variant(ops: str, when: RowFilter | None = None) -> Callable[[Reference], Reference]:
    def register(function: Reference) -> Reference:
        name, summary = function.__name__, inspect.getdoc(function) or ""
        WITH_BLOCKS[name] = Variant(name, summary, _rows(ops, when), function)
        return function

    return register


def under(call: Call, x: Array, scales: Array) -> Array:
    """The output as stored, with those scales. Its elements round to nearest and saturate."""
    element = call.output.dtype.element
    elements = np.where(np.isnan(scales), 0, x / scales).clip(element.min, element.max)
    return call.output.dtype.joined(elements, scales)


@_variant("CAST", to_blocks)
def block_scale_one_step_higher(call: Call, x: Array) -> Array:
    """Each scale is twice the specification's, which leaves the elements a spare binade."""
    return under(call, x, np.minimum(2 * block_scales(call.output.dtype.element, x), _SCALE.max))


def block_maxima(x: Array) -> Array:
    """For each element, the largest magnitude in its block."""
    blocks = np.abs(x).reshape(-1, BLOCK_SIZE)
    return blocks.max(axis=1).repeat(BLOCK_SIZE).reshape(x.shape)


@_variant("CAST", to_blocks)
def block_scale_from_the_exponent(call: Call, x: Array) -> Array:
    """As in the OCP's MX formats, the largest exponent decides, and an element may saturate."""
    element, largest = call.output.dtype.element, block_maxima(x)
    powers = np.floor(np.log2(largest)) - np.floor(np.log2(element.max))
    return under(call, x, np.where(np.isfinite(largest), 2 ** powers.clip(-127, 127), np.nan))


@_variant("CAST", to_blocks)
def block_elements_truncated(call: Call, x: Array) -> Array:
    """The elements round toward zero."""
    element = call.output.dtype.element
    scales = block_scales(element, x)
    return under(call, element.round(x / scales, np.trunc) * scales, scales)


@_variant("CAST", to_blocks)
def block_scale_of_finite_values(call: Call, x: Array) -> Array:
    """A NaN or an infinity is left out of its block's scale, and becomes zero."""
    return np.where(np.isfinite(x), x, 0)


@_variant("CAST", lambda row: from_blocks(row) and row.types["out_t"] in FLOATS)
def unscaled_toward_zero(call: Call, x: Array) -> Array:
    """An element times its scale is rounded toward zero, but for an overflow."""
    return np.where(np.abs(x) > call.output.dtype.max, x, call.output.dtype.round(x, np.trunc))


@_variant("RESIZE")
def blocks_resized_in_fp32(call: Call, x: Array, *geometry: Array) -> Array:
    """The values are cast to fp32, resized and cast back, so that each block gets a new scale."""
    return rounded(F32, call.dtype.widen(right(call, x, *geometry)))


@_variant(CONTRACTIONS)
def summed_block_by_block(call: Call, *operands: Array) -> Array:
    """Each block's products are summed exactly, and those sums in the accumulator's type."""
    dot, acc, sums = Dot.of(call, *operands), accumulator_type(call), []
    for products in dot.products():
        blocks = products.reshape(len(products), -1, BLOCK_SIZE).sum(axis=2, dtype=np.float64)
        sums.append(np.add.accumulate(acc.store(blocks), axis=1)[:, -1].astype(np.float64))
    return np.concatenate(sums).reshape(call.output.shape) + dot.bias


@_variant(CONTRACTIONS)
def unscaled_in_the_accumulator_type(call: Call, *operands: Array) -> Array:
    """As the pseudocode has it, an element, its scale and their product are each rounded to it."""
    acc, values = accumulator_type(call), list(operands)
    for position, tensor in enumerate(call.inputs):
        if tensor.dtype.is_block_scaled:
            stored = np.asarray(tensor.data)
            elements = acc.held(tensor.dtype.element.widen(stored["element"]))
            values[position] = acc.held(elements * acc.held(_SCALE.widen(stored["scale"])))
    return Dot.of(call, *values).result()
