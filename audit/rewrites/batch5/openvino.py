"""After OpenVINO's common and low-precision transformations."""

import math

import numpy as np

from tosavec.audit.rewrites.pieces import given, is_per_channel, reshaped
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import F16, F32
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("OpenVINO", batch=5).rewrite


@rewrite(Kind.ALGEBRA, "ConvertSubtractWithConstant", "SUB(first := CONST, x := OPERATOR)")
def constant_minuend_negated(root: Term, first: Term, x: Term) -> Term:
    """A SUB with a constant becomes an ADD of its negative, on whichever side that stands."""
    given(not x.is_constant)
    return new("ADD", x, constant(first.dtype, -first.values))


@rewrite(Kind.ALGEBRA, "ReduceMerge", "(REDUCE_MAX | REDUCE_MIN)(inner := REDUCTION)", FLOATS)
def merged_reductions_have_one_nan_mode(root: Term, inner: Term) -> Term:
    """Two like reductions become one over both axes, which treats NaN as the second does."""
    given(root.op == inner.op and not inner.is_shared)
    return root.changed(inner.changed(nan_mode=root.attributes.nan_mode))


@rewrite(Kind.LAYOUT, "ShuffleChannelsFusion", "RESHAPE(turned := TRANSPOSE(RESHAPE(x)))")
def channel_shuffle_takes_size_for_count(root: Term, turned: Term, x: Term) -> Term:
    """A fused shuffle of channels takes the size of a group for the number of groups."""
    moved = [axis for place, axis in enumerate(turned.attributes.perms) if axis != place]
    given(root.shape == x.shape and len(moved) == 2 and moved[0] == moved[1] + 1)
    return root.changed(turned.changed(reshaped(x, turned.shape)))


@rewrite(
    Kind.FUSION,
    "HSigmoidFusionWithClampMul",
    "MUL(gate := CLAMP(shifted := ADD(x, offset := CONST)), factor := CONST)",
    FLOATS,
)
def hard_sigmoid_fused_whatever_its_offset(
    root: Term, gate: Term, shifted: Term, x: Term, offset: Term, factor: Term
) -> Term:
    """clamp(x + c, 0, 6) / 6 becomes a hard sigmoid, which adds 3 whatever the graph does."""
    given((gate.attributes.min_val, gate.attributes.max_val) == (0, 6))
    given(offset.values.size == 1 and math.isclose(factor.splat, 1 / 6, rel_tol=0.01))
    return root.changed(gate.changed(shifted.changed(x, x.scalar(3))), factor)


@rewrite(
    Kind.QUANTIZED,
    "ReluTransformation",
    "CLAMP(scaled := MUL(centred := SUB(x, zero := CONST), scale := CONST))",
    FLOATS,
)
def zero_point_moved_past_relu(
    root: Term, scaled: Term, centred: Term, x: Term, zero: Term, scale: Term
) -> Term:
    """A dequantization moves to after a ReLU, though it has a zero point."""
    given(root.attributes.min_val == 0 and root.attributes.max_val >= root.dtype.max)
    given((scale.values > 0).all())
    return scaled.changed(centred.changed(root.changed(x), zero), scale)


@rewrite(Kind.QUANTIZED, "MatMulTransformation", "MATMUL(scaled := MUL(x, scale := CONST))", FLOATS)
def scale_of_the_summed_axis_moved_past_matmul(
    root: Term, scaled: Term, x: Term, scale: Term
) -> Term:
    """A dequantization's scales move to after a MATMUL, though they vary along what it sums."""
    given(is_per_channel(scale) and scale.shape[-1] > 1)  # with one scale, the move is right
    return scaled.changed(root.changed(x), scale)


@rewrite(Kind.LAYOUT, "TSBinaryForward", "BINARY(other, turned := TRANSPOSE)")
def transposed_operand_goes_first(root: Term, other: Term, turned: Term) -> Term:
    """A TRANSPOSE sinks below an operator, which is rebuilt with that operand as its first."""
    given(other.op != "TRANSPOSE" and turned is root.operands[1])
    return root.changed(turned, other)


@rewrite(
    Kind.SHARING,
    "ClampFusion",
    "(MINIMUM | MAXIMUM)(inner := (MAXIMUM | MINIMUM)(_x, CONST), CONST)",
)
def fused_bounds_reach_other_readers(root: Term, inner: Term) -> dict[Term, Term]:
    """A MAXIMUM and a MINIMUM become a clamp, which the other uses of the first then get too."""
    given(root.op != inner.op and inner.is_shared and not inner.is_constant)
    fused = root.reading({inner: inner.changed()})
    return {root: fused, inner: fused}


@rewrite(
    Kind.NETWORKS,
    "RoPEFusion",
    "CONCAT(negated := (NEGATE | MUL)(SLICE(x)), half := SLICE(x))",
    FLOATS,
)
def rotary_halves_fused_as_pairs(root: Term, negated: Term, half: Term, x: Term) -> Term:
    """A fused rotary embedding turns neighbouring values, where the graph turns the two halves."""
    given(root.shape == x.shape and half.shape[-1] * 2 == x.shape[-1])
    given(negated.op == "NEGATE" or any(f.is_constant and f.splat == -1 for f in negated.operands))
    count = math.prod(half.shape)
    pairs = reshaped(x, (count, 2))
    even, odd = (half.changed(pairs, start=[0, place], size=[count, 1]) for place in (0, 1))
    return reshaped(new("CONCAT", new("NEGATE", odd), even, axis=1), root.shape)


@rewrite(Kind.FOLDING, "CompressFloatConstants", "BINARY | SELECT | MATMUL | CONVOLUTION", [F32])
def compressed_constant_saturates(root: Term) -> Term:
    """An fp32 constant is stored as fp16 though it is out of range, and so stops at 65504."""
    compressed = {}
    for x in root.operands:
        if x.op == "CONST" and x.dtype is F32:
            is_large = np.isfinite(x.values) & (np.abs(x.values) > F16.max)
            if is_large.any():
                limits = np.copysign(F16.max, x.values)
                compressed[x] = constant(F32, np.where(is_large, limits, x.values))
    given(compressed)
    return root.reading(compressed)
