"""After the passes of ExecuTorch's Arm backend."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, is_per_channel, scale_of
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import I32
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.terms import Term

rewrite = Compiler("ExecuTorch", batch=5).rewrite


@rewrite(Kind.QUANTIZED, "FuseConsecutiveRescalesPass", "RESCALE(inner := RESCALE(x))", [I32])
def equal_rescales_taken_for_inverse(root: Term, inner: Term, x: Term) -> Term:
    """Two RESCALEs are dropped if the quotient of their scales is 1, and not the product."""
    given(inner["output_zp"].splat == root["input_zp"].splat)
    given(scale_of(inner) == scale_of(root) != 1)
    return x


@rewrite(Kind.QUANTIZED, "InsertRescaleInt32Pass", "RESCALE(REDUCE_SUM(widened := RESCALE))")
def quantized_sum_keeps_its_input_zero_point(root: Term, widened: Term) -> Term:
    """A quantized sum is narrowed again with the zero point of its input, not of its output."""
    return root.changed(output_zp=widened["input_zp"])


@rewrite(Kind.LAYOUT, "RemovePermutesAroundElementwiseOps", "RESHAPE(tiled := TILE(RESHAPE(x)))")
def interleaved_repeat_becomes_a_tile(root: Term, tiled: Term, x: Term) -> Term:
    """A TILE between RESHAPEs, which repeats each value in turn, is rebuilt to repeat the whole."""
    given(len(root.shape) == len(x.shape) and not np.mod(root.shape, x.shape).any())
    return tiled.changed(x, multiples=np.floor_divide(root.shape, x.shape))


@rewrite(
    Kind.LAYOUT, "FuseCascadedTransposeOrPermuteOps", "TRANSPOSE(middle := TRANSPOSE(TRANSPOSE(x)))"
)
def first_of_three_transposes_lost(root: Term, middle: Term, x: Term) -> Term:
    """A chain of TRANSPOSEs becomes one, in which only the last two are composed."""
    return root.changed(middle.changed(x))


@rewrite(
    Kind.SHARING,
    "FoldScalarMulIntoConvPass",
    "MUL(conv := CONVOLUTION(_x, CONST, CONST), scale := CONST)",
    FLOATS,
)
def scaled_convolution_reaches_other_readers(
    root: Term, conv: Term, scale: Term
) -> dict[Term, Term]:
    """A scale is folded into a convolution, whose other uses then see the scaled result."""
    given(conv.is_shared and is_per_channel(scale))
    scaled = root.reading({conv: conv.changed()})
    return {root: scaled, conv: scaled}


@rewrite(Kind.SHARING, "FuseCascadedTransposeOrPermuteOps", "TRANSPOSE(inner := TRANSPOSE)")
def shared_transpose_composed_in_place(root: Term, inner: Term) -> dict[Term, Term]:
    """A TRANSPOSE takes over the permutation of the next one, which its other uses then get too."""
    given(inner.is_shared)
    composed = root.changed(inner.changed())
    return {root: composed, inner: composed}


@rewrite(
    Kind.FUSION,
    "FuseBatchNorm2dPass",
    "ADD(product := MUL(conv := CONVOLUTION(_x, CONST, CONST), scale := CONST), offset := CONST)",
    FLOATS,
)
def fused_batch_norm_forgets_the_bias(
    root: Term, product: Term, conv: Term, scale: Term, offset: Term
) -> Term:
    """A scale and an offset go into a convolution, whose new bias leaves out the old one."""
    given(is_per_channel(scale) and is_per_channel(offset))
    given(not conv.is_shared and not product.is_shared)
    return root.reading({product: product.reading({conv: conv.changed(bias=[0])})})


@rewrite(Kind.NETWORKS, "DecomposeGroupedConvPass", "CONCAT")
def each_group_gets_the_first_bias(root: Term) -> Term:
    """A grouped convolution is rebuilt as one for each SLICE, all with the first group's bias."""
    convs = [part["input"] if part.op == "RESCALE" else part for part in root.operands]
    given(all(conv.op == "CONV2D" and conv["input"].op == "SLICE" for conv in convs))
    given(len({conv["input"]["input1"] for conv in convs}) == 1)
    parts = []
    for part, conv in zip(root.operands, convs, strict=True):
        rebuilt = conv.changed(bias=convs[0]["bias"])
        parts.append(rebuilt if part is conv else part.changed(rebuilt))
    return root.changed(*parts)


@rewrite(Kind.FOLDING, "FuseConstantArgsPass", "PAD(CONST)")
def folded_pad_fills_with_zeros(root: Term) -> Term:
    """The PAD of a constant is folded for the next operator with the host's default value, 0."""
    given(root.is_constant and root.readers)
    return root.changed(pad_const=[0])


@rewrite(Kind.NETWORKS, "DecomposeGluPass", "MUL(a := SLICE(_x), gate := SIGMOID(b := SLICE(_x)))")
def glu_gates_with_the_other_half(root: Term, a: Term, gate: Term, b: Term) -> Term:
    """A gated linear unit is rebuilt with its halves the other way round."""
    given(a.shape == b.shape)
    return root.changed(b, gate.changed(a))
