"""After OpenVINO's common and low-precision transformations."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, reshaped
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.folds import (
    is_same,
    lookalikes,
)
from tosavec.verify.variants.sequences.record import is_alike
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("OpenVINO", batch=6).rewrite


@rewrite(Kind.ALGEBRA, "ConcatToBroadcast", "CONCAT(x, x)")
def concat_of_one_tensor_repeats_each_value(root: Term, x: Term) -> Term:
    """A CONCAT of one tensor with itself becomes a broadcast, though its axis is longer than 1."""
    given(all(part is x for part in root.operands))
    after = root.attributes.axis + 1
    view = reshaped(x, (*x.shape[:after], 1, *x.shape[after:]))
    return reshaped(root.changed(*(view for _ in root.operands), axis=after), root.shape)


@rewrite(Kind.ALGEBRA, "GroupedGatherElimination", "CONCAT(GATHER(x), GATHER)")
def gathers_of_several_tensors_joined(root: Term, x: Term) -> Term:
    """A CONCAT of GATHERs becomes one GATHER from the first's source, whatever theirs."""
    given(root.attributes.axis == 1)
    given(all(part.op == "GATHER" and is_alike(part["values"], x) for part in root.operands))
    return root.changed(*(part.changed(x) for part in root.operands))


@rewrite(Kind.LAYOUT, "DepthToSpaceFusion", "RESHAPE(turned := TRANSPOSE(view := RESHAPE(x)))")
def depth_to_space_fused_in_the_other_mode(root: Term, turned: Term, view: Term, x: Term) -> Term:
    """A fused depth-to-space reads its channels depth first, where the graph has blocks first."""
    given(turned.attributes.perms == (0, 1, 3, 2, 4, 5) and view.shape[:3] == x.shape[:-1])
    *image, rows, columns, depth = view.shape
    depth_first = reshaped(x, (*image, depth, rows, columns))
    return root.changed(turned.changed(depth_first, perms=(0, 1, 4, 2, 5, 3)))


@rewrite(
    Kind.FUSION, "ClampFusion", "MINIMUM(inner := MAXIMUM(x, low := CONST), high := CONST)", FLOATS
)
def fused_bounds_no_longer_ignore_nan(
    root: Term, inner: Term, x: Term, low: Term, high: Term
) -> Term:
    """min(max(x, low), high) becomes a CLAMP that passes NaN on, though they ignore it."""
    given(not inner.is_shared)
    return new("CLAMP", x, min_val=low.splat, max_val=high.splat)


@rewrite(
    Kind.QUANTIZED,
    "AddTransformation",
    "ADD(first := MUL(a, a_scale := CONST), second := MUL(b, b_scale := CONST))",
    FLOATS,
)
def common_scale_leaves_the_inverse_ratio(
    root: Term, first: Term, a: Term, a_scale: Term, second: Term, b: Term, b_scale: Term
) -> Term:
    """One addend's scale moves to after the sum, and the other keeps their ratio upside down."""
    given(not first.is_shared and not second.is_shared and a_scale.values.all())
    ratio = constant(root.dtype, b_scale.values / a_scale.values)
    given((np.abs(ratio.values) != 1).any())  # or else it is its own inverse
    return second.changed(root.changed(first.changed(a, ratio), b), b_scale)


@rewrite(
    Kind.QUANTIZED,
    "ReduceBaseTransformation",
    "REDUCE_SUM(scaled := MUL(x, scale := CONST))",
    FLOATS,
)
def first_scale_moved_past_a_sum(root: Term, scaled: Term, x: Term, scale: Term) -> Term:
    """A dequantization's scales move to after a sum along their axis, where the first is kept."""
    axis = root.attributes.axis
    given(scale.shape[axis] > 1)  # with one scale, the move is right
    return scaled.changed(root.changed(x), constant(scale.dtype, scale.values.take([0], axis)))


@rewrite(Kind.LAYOUT, "TransposeToReshape", "TRANSPOSE(x := OPERATOR)")
def transpose_of_equal_sizes_is_a_reshape(root: Term, x: Term) -> Term:
    """A result's TRANSPOSE is a RESHAPE if the sizes above 1 keep their order, and not the axes."""
    given([size for size in x.shape if size > 1] == [size for size in root.shape if size > 1])
    return reshaped(x, root.shape)


@rewrite(Kind.SHARING, "AddAddFusion", "ADD(inner := ADD(_x, CONST), CONST)")
def merged_addends_reach_other_readers(root: Term, inner: Term) -> dict[Term, Term]:
    """An ADD takes over the constant of the next one, which its other uses then get too."""
    given(inner.is_shared and not inner.is_constant)
    merged = root.reading({inner: inner.changed()})
    return {root: merged, inner: merged}


@rewrite(
    Kind.NETWORKS,
    "LSTMCellFusion",
    "ADD(kept := MUL(forget := SIGMOID, state), added := MUL(admit := SIGMOID, update := TANH))",
)
def lstm_cell_swaps_two_gates(
    root: Term, kept: Term, forget: Term, state: Term, added: Term, admit: Term, update: Term
) -> Term:
    """A fused LSTM cell has its input gate and its forget gate in each other's place."""
    return root.changed(kept.changed(admit, state), added.changed(forget, update))


@rewrite(Kind.SHARING, "ConstantsReduce", "OPERATOR")
def constants_merged_by_a_checksum(root: Term) -> Term | None:
    """Constants are merged if they agree in a hash that is blind to the order of their values."""
    for x in root.operands:
        if x.op == "CONST":
            for other in lookalikes(x):
                is_equal = np.array_equal(np.sort(other.values, None), np.sort(x.values, None))
                if is_equal and not is_same(other, x):
                    return root.reading({x: other})
    return None
