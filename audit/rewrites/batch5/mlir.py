"""After MLIR's TOSA canonicalizations, folders, transpose reduction and decompositions."""

import math

import numpy as np

from tosavec.audit.rewrites.pieces import given, inverse
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import BOOL
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.groups import INTS
from tosavec.verify.variants.sequences.folds import (
    common_bounds,
    window_padding,
)
from tosavec.verify.variants.sequences.terms import Term, constant

rewrite = Compiler("MLIR", batch=5).rewrite


@rewrite(Kind.ALGEBRA, "ConsecutiveConcatOptimization", "CONCAT")
def nested_concat_inputs_go_backwards(root: Term) -> Term:
    """A CONCAT takes over the inputs of one inside it, and pops them off a stack, last first."""
    parts: list[Term] = []
    for part in root.operands:
        if part.op == "CONCAT" and part.attributes.axis == root.attributes.axis:
            parts += reversed(part.operands)
        else:
            parts.append(part)
    given(len(parts) > len(root.operands))
    return root.changed(*parts)


@rewrite(Kind.ALGEBRA, "ClampClampOptimization", "CLAMP(inner := CLAMP(x))")
def merged_clamp_takes_the_lower_minimum(root: Term, inner: Term, x: Term) -> Term:
    """Two CLAMPs become one that has the lower of their minima, as it has of their maxima."""
    low, high = common_bounds(root, inner)
    given(low < high and root.attributes.nan_mode == inner.attributes.nan_mode)
    lower = min(root.attributes.min_val, inner.attributes.min_val)
    return root.changed(x, min_val=lower, max_val=high)


@rewrite(Kind.ALGEBRA, "NonNarrowingCastsOptimization", "CAST(inner := CAST(x))", INTS)
def cast_through_float_wraps(root: Term, inner: Term, x: Term) -> Term:
    """A cast from an integer to as wide a float joins the next, which then does not saturate."""
    given(x.dtype.is_int and inner.dtype.is_float and root.dtype.is_int)
    given(inner.dtype.bits >= x.dtype.bits)
    return root.changed(x)


@rewrite(Kind.FUSION, "FoldPadToTensorOp", "(CONV2D | DEPTHWISE_CONV2D)(pad := PAD)", INTS)
def pad_compared_with_the_weight_zero_point(root: Term, pad: Term) -> Term:
    """A PAD becomes a convolution's padding if it has the weights' zero point, not the input's."""
    given(pad["pad_const"].splat == root["weight_zp"].splat)
    return window_padding(root, pad)


@rewrite(Kind.ALGEBRA, "PadSliceOptimization", "SLICE(pad := PAD(x))")
def slice_of_the_old_size_undoes_a_pad(root: Term, pad: Term, x: Term) -> Term:
    """A SLICE to the shape from before a PAD is taken for its inverse, wherever it starts."""
    given(not pad.is_shared)
    return x


@rewrite(
    Kind.LAYOUT, "TosaReduceTransposes", "TRANSPOSE(step := (UNARY | BINARY)(inner := TRANSPOSE))"
)
def hoisted_operator_rebuilt_with_defaults(root: Term, step: Term, inner: Term) -> Term:
    """An operator between inverse TRANSPOSEs is rebuilt without its shift, rounding or NaN mode."""
    given(root.attributes.perms == inverse(inner.attributes.perms))
    given(all(x.is_constant or x.op == "TRANSPOSE" for x in step.operands))
    if step.op == "MUL":
        return root.changed(step.changed(shift=[0]))
    return root.changed(step.changed(round=False, nan_mode=NanMode.PROPAGATE))


@rewrite(Kind.FOLDING, "CastOp::fold", "CAST(x := CONST)")
def folded_true_is_minus_one(root: Term, x: Term) -> Term:
    """The cast of a bool splat is folded for the next operator, and its one bit taken as a sign."""
    given(x.dtype is BOOL and root.readers)
    return constant(root.dtype, np.full(root.shape, -int(x.splat)))


@rewrite(Kind.FOLDING, "SliceOp::fold", "SLICE(x := CONST)")
def folded_slice_takes_the_first_value(root: Term, x: Term) -> Term:
    """One value of a constant is cut out for the next operator as if that were a splat."""
    given(root.readers and math.prod(root.shape) == 1)
    return root.scalar(x.values.flat[0])


@rewrite(Kind.FOLDING, "binaryFolder", "(ADD | SUB | MUL)(a := CONST, b := CONST)")
def folded_broadcast_cycles_through_memory(root: Term, a: Term, b: Term) -> Term:
    """Constants are folded for the next operator, and the smaller repeated in memory order."""
    given(root.readers and a.shape != b.shape)
    return root.changed(*(constant(x.dtype, np.resize(x.values, root.shape)) for x in (a, b)))


@rewrite(Kind.FOLDING, "TransposeConvNonStridedConverter", "TRANSPOSE_CONV2D(_x, weight := CONST)")
def decomposed_kernel_reversed_on_one_axis(root: Term, weight: Term) -> Term:
    """A transposed convolution of stride 1 becomes a CONV2D, with only its rows reversed."""
    given(root.attributes.stride == (1, 1))
    return root.changed(weight=np.flip(weight.values, 2))
