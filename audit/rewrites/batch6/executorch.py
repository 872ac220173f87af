"""After the passes of ExecuTorch's Arm backend."""

import math

import numpy as np

from tosavec.audit.rewrites.pieces import given, inverse, is_per_channel, reshaped, scale_of
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import I8, I32
from tosavec.schemas.formats.dtypes import DType
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.folds import (
    lookalikes,
)
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("ExecuTorch", batch=6).rewrite


@rewrite(Kind.QUANTIZED, "FuseConsecutiveRescalesPass", "RESCALE(inner := RESCALE(x))", [I32])
def inverse_rescales_ignore_the_offset_between(root: Term, inner: Term, x: Term) -> Term:
    """Two RESCALEs of inverse scales are dropped, though the zero points between them differ."""
    given(inner["output_zp"].splat != root["input_zp"].splat)
    given(math.isclose(scale_of(inner) * scale_of(root), 1, abs_tol=1e-6))
    return x


@rewrite(
    Kind.QUANTIZED,
    "InsertRescaleInt32Pass",
    "RESCALE(step := (SUB | MAXIMUM | MINIMUM)(a := RESCALE, b := RESCALE))",
)
def widened_operands_swap_their_scales(root: Term, step: Term, a: Term, b: Term) -> Term:
    """Each operand of a quantized difference or extreme is widened with the other's scale."""
    first = a.changed(multiplier=b["multiplier"], shift=b["shift"])
    second = b.changed(multiplier=a["multiplier"], shift=a["shift"])
    return root.changed(step.reading({a: first, b: second}))


@rewrite(Kind.LAYOUT, "MergeSplitConcatChainPass", "CONCAT(first := SLICE(x), SLICE(x))")
def split_rejoined_on_another_axis_is_a_view(root: Term, first: Term, x: Term) -> Term:
    """The parts of a split, joined on another axis, are a RESHAPE whatever lies between the two."""
    cut_axes = np.flatnonzero(np.not_equal(first.shape, x.shape))
    given(len(cut_axes) == 1)
    axis, end = cut_axes[0], 0
    for part in root.operands:
        given(part.op == "SLICE" and part["input1"] is x and part["start"].values[axis] == end)
        end += part.shape[axis]
    return reshaped(x, root.shape)


@rewrite(
    Kind.LAYOUT,
    "PostponePermuteOpBelowSqueezeOrUnsqueezeLikeView",
    "RESHAPE(inner := TRANSPOSE(x))",
)
def transpose_below_a_squeeze_is_inverted(root: Term, inner: Term, x: Term) -> Term:
    """A TRANSPOSE sinks below a RESHAPE of unit axes, and is renumbered into its own inverse."""
    long_axes = tuple(axis for axis in inner.attributes.perms if x.shape[axis] > 1)
    given([x.shape[axis] for axis in long_axes] == [size for size in root.shape if size > 1])
    given(len(long_axes) > 1 and not inner.is_shared)
    squeezed = reshaped(x, tuple(size for size in x.shape if size > 1))
    return root.changed(inner.changed(squeezed, perms=inverse(long_axes)))


@rewrite(Kind.SHARING, "DeduplicateConstShapesPass", "(PAD | SLICE)(_x, shape := CONST)")
def shapes_merged_whatever_their_order(root: Term, shape: Term) -> Term | None:
    """Constant shapes are merged if they hold the same numbers, in whatever order."""
    for other in lookalikes(shape):
        if other.is_constant and sorted(other.values) == sorted(shape.values):
            return root.reading({shape: other})
    return None


@rewrite(
    Kind.SHARING,
    "FuseIdenticalInputTransformsPass",
    "BINARY(first := TRANSPOSE(a), second := TRANSPOSE(b))",
)
def sunk_transpose_leaves_other_readers(
    root: Term, first: Term, second: Term, a: Term, b: Term
) -> dict[Term, Term]:
    """Equal TRANSPOSEs of two operands sink below the operator, and other uses lose theirs."""
    given(first.attributes.perms == second.attributes.perms and first.is_shared)
    sunk = first.changed(root.reading({first: a, second: b}), dtype=root.dtype)
    return {root: sunk, first: a}


@rewrite(
    Kind.FUSION,
    "FoldDyTAffineIntoConvPass",
    "(CONV2D | DEPTHWISE_CONV2D)(shifted := ADD(x, offset := CONST))",
    FLOATS,
)
def input_offset_folded_despite_padding(root: Term, shifted: Term, x: Term, offset: Term) -> Term:
    """An offset before a convolution joins its bias, and so is added to the padding too."""
    given(any(root.attributes.pad) and is_per_channel(offset) and not shifted.is_shared)
    padding = constant(DType.SHAPE, [0, 0, *root.attributes.pad, 0, 0])
    padded = new("PAD", x, padding, constant(x.dtype, [0]))
    return root.changed(shifted.changed(padded, offset), pad=(0, 0, 0, 0))


@rewrite(
    Kind.QUANTIZED,
    "FoldDyTAlphaIntoLUTPass",
    "TABLE(scaled := RESCALE(product := MUL(widened := RESCALE, alpha := CONST)))",
    [I8],
)
def factor_folded_into_table_without_zero_point(
    root: Term, scaled: Term, product: Term, widened: Term, alpha: Term
) -> Term:
    """A quantized MUL by a scalar is folded into a TABLE, as if its input had no zero point."""
    given(alpha.values.size == 1 and not scaled.attributes.per_channel)
    return root.changed(scaled.changed(product.reading({widened: widened.changed(input_zp=[0])})))


@rewrite(Kind.FOLDING, "FuseConstantArgsPass", "CONCAT(CONST)")
def folded_concat_joins_on_the_first_axis(root: Term) -> Term:
    """Constants are joined for the next operator one after another in memory, whatever the axis."""
    given(root.is_constant and root.readers)
    joined = np.concatenate([part.values.ravel() for part in root.operands])
    return constant(root.dtype, joined.reshape(root.shape))


@rewrite(
    Kind.NETWORKS,
    "DecomposeLayerNormPass",
    "ADD(product := MUL(norm := MUL(SUB, RSQRT), weight), bias)",
    FLOATS,
)
def layer_norm_swaps_weight_and_bias(
    root: Term, product: Term, norm: Term, weight: Term, bias: Term
) -> Term:
    """A layer norm is rebuilt with its weight and its bias in each other's place."""
    given(weight.shape == bias.shape)
    return root.changed(product.changed(norm, bias), weight)
