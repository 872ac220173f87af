"""Faults in the zero points of the four convolutions and MATMUL."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_operand
from tosavec.audit.faults.convolution.builders import on_data, on_weights, with_dot
from tosavec.audit.faults.mistakes import in_bits
from tosavec.audit.faults.record import Builder, Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.families.convolution import is_depthwise
from tosavec.operators.support import I8, I16
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.dot import Dot
from tosavec.verify.variants.groups import CONTRACTIONS, CONVOLUTIONS, FORWARD_CONVOLUTIONS
from tosavec.verify.variants.record import rounded, weights_are

_BY_INT8 = weights_are(I8)
"""The rows that multiply by int8 weights."""

on_input_zp = on_operand(-2, lambda *terms: Dot.of(*terms).result())
on_weight_zp = on_operand(-1, lambda *terms: Dot.of(*terms).result())


@Builder
def padded_with(stored: Callable[[Dot], Array], call: Call, *operands: Array) -> Array:
    """The step gives the stored value of the padding, which should be the input's zero point."""
    dot = Dot.of(call, *operands)
    border = stored(dot) - dot.input_zp
    return dot.result(x=dot.x - border) + border * dot.over_filters(np.add)


@Builder
def on_zp_term(change: Callable[[Dot, Array], Array], call: Call, *operands: Array) -> Array:
    """The step changes the term that is both zero points times the number of products."""
    dot = Dot.of(call, *operands)
    term = dot.term_counts() * dot.input_zp * dot.weight_zp
    return dot.result() - term + change(dot, term)


on_data("centred_input_in_8_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I8]).does(
    "The input less its zero point wraps to 8 bits.", changes.through(I8)
)
on_data("centred_input_clipped_at_254", Kind.SIGNEDNESS, CONTRACTIONS, [I8]).does(
    "The input less its zero point is clipped at twice 127 either way, though it reaches 255.",
    lambda call, x: x.clip(-254, 254),
)
on_input_zp("input_zero_point_unsigned", Kind.SIGNEDNESS, CONTRACTIONS, [I8]).does(
    "The input's zero point is zero-extended.", changes.zero_extend
)
on_input_zp("negated_input_zero_point_saturates", Kind.SIGNEDNESS, CONTRACTIONS, [I8]).does(
    "The input's zero point is kept negated in int8, so -128 acts as -127.", changes.raise_minimum
)
on_weight_zp("weight_zero_point_ignored", Kind.SIGNEDNESS, CONTRACTIONS, [I8], _BY_INT8).does(
    "The weights are taken as symmetric.", lambda call, zp: 0
)
on_weight_zp("int16_weight_zero_point_ignored", Kind.SIGNEDNESS, CONVOLUTIONS, [I16]).does(
    "The weights' zero point is dropped along with that of the int16 input.", lambda call, zp: 0
)
on_weight_zp("vector_path_drops_b_zero_point", Kind.SIGNEDNESS, "MATMUL", [I8]).does(
    "An A of one row takes a matrix-vector path that has no zero point for B.",
    lambda call, zp: 0 if call.output.shape[1] == 1 else zp,
)
on_weight_zp("weight_zero_point_unsigned", Kind.SIGNEDNESS, CONTRACTIONS, when=_BY_INT8).does(
    "The weights' zero point is zero-extended.", lambda call, zp: unsigned(I8, zp)
)
on_weight_zp("weight_zero_point_added", Kind.SIGNEDNESS, CONTRACTIONS, when=_BY_INT8).does(
    "The weights' zero point is taken for an offset, and added.", lambda call, zp: -zp
)

on_weights("centred_weight_in_8_bits", Kind.ACCUMULATOR, CONVOLUTIONS, when=_BY_INT8).does(
    "The weights are packed less their zero point, and wrap to 8 bits.", changes.through(I8)
)
on_zp_term("zero_point_term_in_24_bits", Kind.ACCUMULATOR, "MATMUL", [I8]).does(
    "The constant term, the depth times both zero points, wraps at 24 bits.",
    lambda dot, term: in_bits(24, term),
)
on_zp_term("zero_point_product_in_16_bits", Kind.ACCUMULATOR, CONTRACTIONS, [I8], _BY_INT8).does(
    "The constant term, both zero points times the number of terms, wraps at 16 bits.",
    lambda dot, term: in_bits(16, term),
)
padded_with("padding_is_stored_zero", Kind.PADDING, CONVOLUTIONS, [I8]).does(
    "Padding is a stored zero, not the input's zero point.", lambda dot: 0
)
padded_with("padding_is_negated_zero_point", Kind.PADDING, FORWARD_CONVOLUTIONS, [I8]).does(
    "The border is filled with the input's offset, which is minus its zero point.",
    lambda dot: -dot.input_zp,
)
padded_with("stride_holes_hold_stored_zero", Kind.PADDING, "TRANSPOSE_CONV2D", [I8]).does(
    "With a stride, the input is spread over a buffer of zeros, not of its zero point.",
    lambda dot: 0 if max(dot.call.attributes.stride) > 1 else dot.input_zp,
)
instead("matmul_zero_points_swapped", Kind.SIGNEDNESS, "MATMUL", [I8]).does(
    "The matrices change places for a column-major kernel, but their zero points do not.",
    lambda call, a, b, a_zp, b_zp: Dot.of(call, a, b, b_zp, a_zp).result(),
)


@on_zp_term.fault(Kind.PADDING, FORWARD_CONVOLUTIONS, [I8], _BY_INT8)
def zero_point_product_counts_padding(dot: Dot, term: Array) -> Array:
    """The product of the zero points is added once for each tap, even one that padding skips."""
    return dot.weight.size // term.shape[-1] * dot.input_zp * dot.weight_zp


@on_zp_term.fault(Kind.PADDING, "CONV2D MATMUL", [I8], _BY_INT8)
def depth_rounded_up_with_stored_zeros(dot: Dot, term: Array) -> Array:
    """Both operands' depth is filled to a multiple of 4 with zeros, not with their zero points."""
    return term + term // dot.x.shape[-1] * (-dot.x.shape[-1] % 4)


@padded_with.fault(Kind.PADDING, FORWARD_CONVOLUTIONS, [I8], _BY_INT8)
def padding_is_weight_zero_point(dot: Dot) -> Array:
    """The border is filled with the weights' zero point, not the input's."""
    return dot.weight_zp


@with_dot.fault(Kind.ACCUMULATOR, "CONV2D CONV3D MATMUL", [I8])
def weight_sum_in_16_bits(dot: Dot) -> Array:
    """The sum of the weights, by which the input's zero point is folded away, wraps at 16 bits."""
    is_matmul = dot.call.operator.name == "MATMUL"
    sums = dot.weight.sum(1, keepdims=True) if is_matmul else dot.over_filters(np.add)
    return dot.result() + dot.input_zp * (sums - rounded(I16, sums))


@with_dot.fault(Kind.ACCUMULATOR, "MATMUL", [I8])
def row_sum_in_16_bits(dot: Dot) -> Array:
    """The sum of a row of A, by which B's zero point is folded away, wraps at 16 bits."""
    sums = (dot.x + dot.input_zp).sum(axis=-1, keepdims=True)
    return dot.result() + dot.weight_zp * (sums - rounded(I16, sums))


@with_dot.fault(Kind.STATE, CONTRACTIONS, [I8], _BY_INT8)
def zero_points_applied_only_together(dot: Dot) -> Array:
    """The symmetric kernel is chosen if either zero point is 0, not if both are."""
    if dot.input_zp.any() and dot.weight_zp.any():
        return dot.result()
    return dot.result(x=dot.x + dot.input_zp, weight=dot.weight + dot.weight_zp)


@with_dot.fault(Kind.GEOMETRY, "CONV2D CONV3D", [I8])
def zero_point_folded_into_single_bias(dot: Dot) -> Array:
    """The input's zero point is folded into a bias of one value, with the first filter's sum."""
    sums = dot.over_filters(np.add)
    return dot.result() + dot.input_zp * (sums - sums[0]) if dot.bias.size == 1 else dot.result()


@fault(Kind.PADDING, "CONV2D DEPTHWISE_CONV2D", [I8, I16], _BY_INT8)
def dilation_holes_hold_stored_zero(call: Call, *operands: Array) -> Array:
    """Dilations up to 4 spread the kernel over a buffer of zeros, not of its zero point."""
    dot = Dot.of(call, *operands)
    if max(call.attributes.dilation) > 4:
        return dot.result()
    weight = dot.weight
    for axis, step in enumerate(call.attributes.dilation, 0 if is_depthwise(call) else 1):
        holes = np.arange(1, weight.shape[axis]).repeat(step - 1)
        weight = np.insert(weight, holes, -operands[-1].item(), axis)
    inputs = (call.inputs[0], replace(call.inputs[1], shape=weight.shape), *call.inputs[2:])
    undilated = replace(call, inputs=inputs).with_attributes(dilation=(1, 1))
    return dot.result(weight=weight, call=undilated)
