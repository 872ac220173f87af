"""After MLIR's TOSA canonicalizations, folders, transpose reduction and decompositions."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, inverse
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import BOOL
from tosavec.verify.variants.groups import FLOATS, INTS
from tosavec.verify.variants.sequences.folds import (
    common_bounds,
    window_padding,
)
from tosavec.verify.variants.sequences.terms import Term, constant

rewrite = Compiler("MLIR", batch=6).rewrite


@rewrite(Kind.ALGEBRA, "ReverseOp::fold", "REVERSE(REVERSE(x))")
def reversals_of_two_axes_cancel(root: Term, x: Term) -> Term:
    """Two REVERSEs cancel, whatever their axes."""
    return x


@rewrite(Kind.ALGEBRA, "ClampClampOptimization", "CLAMP(inner := CLAMP(x))", FLOATS)
def merged_float_bounds_cut_to_integers(root: Term, inner: Term, x: Term) -> Term:
    """Two CLAMPs become one whose bounds are worked out as integers, in floating point too."""
    low, high = common_bounds(root, inner)
    given(low < high and root.attributes.nan_mode == inner.attributes.nan_mode)
    return root.changed(x, min_val=float(np.trunc(low)), max_val=float(np.trunc(high)))


@rewrite(Kind.ALGEBRA, "NonNarrowingCastsOptimization", "CAST(inner := CAST(x))")
def cast_through_bool_dropped(root: Term, inner: Term, x: Term) -> Term:
    """A cast to bool does not count as narrowing, so the next cast reads past it."""
    given(inner.dtype is BOOL)
    return x if x.dtype is root.dtype else root.changed(x)


@rewrite(Kind.FUSION, "FoldPadToTensorOp", "MAX_POOL2D(pad := PAD(_x, padding))")
def max_pool_padding_changes_ends(root: Term, pad: Term, padding: Term) -> Term:
    """A PAD with the lowest value becomes a max pool's padding, with before and after swapped."""
    given(pad["pad_const"].splat <= root.dtype.min)
    swapped = padding.values.reshape(-1, 2)[:, ::-1]
    return window_padding(root, pad.changed(padding=swapped.ravel()))


@rewrite(Kind.ALGEBRA, "ConcatSliceOptimization", "SLICE(joined := CONCAT, start)")
def slice_of_concat_drops_its_other_starts(root: Term, joined: Term, start: Term) -> Term | None:
    """A SLICE that lies in one input of a CONCAT keeps its start only on the CONCAT's axis."""
    axis, starts = joined.attributes.axis, np.zeros_like(start.values)
    starts[axis] = start.values[axis]
    for part in joined.operands:
        if 0 <= starts[axis] <= part.shape[axis] - root.shape[axis]:
            return root.changed(part, start=starts)
        starts[axis] -= part.shape[axis]
    return None


@rewrite(
    Kind.LAYOUT,
    "TosaReduceTransposes",
    "TRANSPOSE(step := BINARY(inner := TRANSPOSE(x), other := CONST))",
)
def hoisted_constant_permuted_backwards(
    root: Term, step: Term, inner: Term, x: Term, other: Term
) -> Term:
    """Inverse TRANSPOSEs cancel, and the data of a constant between them gets the first one."""
    perms = root.attributes.perms
    given(perms == inverse(inner.attributes.perms))
    moved = other.values.transpose(inner.attributes.perms)
    shape = [other.shape[axis] for axis in perms]
    return step.reading({inner: x, other: constant(other.dtype, moved.reshape(shape))})


@rewrite(Kind.FOLDING, "CastOp::fold", "CAST(x := CONST)", INTS)
def folded_cast_does_not_saturate(root: Term, x: Term) -> Term:
    """The cast of a float splat is folded for the next operator through 64 bits, and wraps."""
    given(x.dtype.is_float and root.readers and abs(x.splat) < 2**63)
    return constant(root.dtype, np.full(root.shape, round(x.splat)))


@rewrite(Kind.FOLDING, "GreaterEqualOp::fold", "GREATER_EQUAL(a := CONST, b := CONST)")
def folded_greater_equal_is_strict(root: Term, a: Term, b: Term) -> Term:
    """A GREATER_EQUAL of two splats is folded for the next operator by the folder of GREATER."""
    given(root.readers)
    return constant(BOOL, np.full(root.shape, a.splat > b.splat))


@rewrite(Kind.FOLDING, "ReduceConstantOptimization", "(REDUCE_SUM | REDUCE_PRODUCT)(x := CONST)")
def folded_sum_of_a_splat_is_that_splat(root: Term, x: Term) -> Term:
    """A splat is only resized for the next operator, by a sum or a product as by a maximum."""
    given(root.readers)
    return constant(root.dtype, np.full(root.shape, x.splat))


@rewrite(Kind.FOLDING, "DepthwiseConv2DIsMul", "DEPTHWISE_CONV2D(_x, weight := CONST)", INTS)
def depthwise_product_keeps_the_weight_zero_point(root: Term, weight: Term) -> Term:
    """A 1x1 depthwise convolution becomes a MUL by weights that still hold their zero point."""
    given(weight.shape[:2] == root.attributes.stride == (1, 1))
    return root.changed(weight_zp=[0])
