"""After Vela's graph optimisers, and its caches of weights and tables."""

import numpy as np

from tosavec.audit.rewrites.pieces import given
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import BOOL, I32
from tosavec.verify.variants.groups import INTS
from tosavec.verify.variants.sequences.folds import (
    is_same,
    window_padding,
)
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("Vela", batch=6).rewrite


@rewrite(
    Kind.QUANTIZED,
    "FuseRescale",
    "(BINARY | CONVOLUTION | MATMUL | AVG_POOL2D | MAX_POOL2D)(scaled := RESCALE)",
)
def rescale_fused_into_reader_loses_its_offset(root: Term, scaled: Term) -> Term:
    """A RESCALE becomes its reader's input scaling, which has no place for an output zero point."""
    given(not scaled.is_shared and not scaled.attributes.per_channel)
    return root.reading({scaled: scaled.changed(output_zp=[0])})


@rewrite(Kind.QUANTIZED, "FuseRescale", "RESCALE(product := MUL)")
def fused_rescale_replaces_a_products_shift(root: Term, product: Term) -> Term:
    """A RESCALE becomes the output scaling of a MUL, in place of the shift that this has."""
    given(not product.is_shared and not root.attributes.per_channel)
    return root.changed(product.changed(shift=[0]))


@rewrite(
    Kind.QUANTIZED, "FuseRescale", "RESCALE(step := ADD | SUB | MUL | MATMUL, multiplier, shift)"
)
def elementwise_takes_the_first_channels_scale(
    root: Term, step: Term, multiplier: Term, shift: Term
) -> Term:
    """A RESCALE for each channel is fused into an operator that has only one output scale."""
    given(root.attributes.per_channel and not step.is_shared)
    return root.changed(multiplier=multiplier.values[:1], shift=shift.values[:1], per_channel=False)


@rewrite(
    Kind.SHARING,
    "fuse_activation_function_with_prev",
    "(CLAMP | TABLE)(x := CONVOLUTION | MATMUL | AVG_POOL2D | MAX_POOL2D | BINARY | RESCALE)",
)
def fused_activation_reaches_a_graph_output(root: Term, x: Term) -> dict[Term, Term]:
    """An activation is fused into a producer that only it reads, but whose result is an output."""
    given(x.is_output and len(x.readers) == 1)
    fused = root.reading({x: x.changed()})
    return {root: fused, x: fused}


@rewrite(Kind.LAYOUT, "MoveSplitSliceToConsumer", "REVERSE(part := SLICE(x))")
def reversed_slice_counts_from_the_far_end(root: Term, part: Term, x: Term) -> Term:
    """A SLICE becomes the read offset of a REVERSE, which counts it from the other end."""
    given(not part.is_shared)
    return part.changed(root.changed(x))


@rewrite(Kind.SHARING, "move_splitsliceread_to_consumer", "BINARY(part := SLICE, part)")
def slice_read_twice_gets_one_offset(root: Term, part: Term) -> Term:
    """A SLICE that is both operands becomes the first's read offset, and the second has none."""
    given(not part.is_shared)
    return root.changed(part, part.changed(start=np.zeros_like(part.shape)))


@rewrite(Kind.SHARING, "rewrite_concat", "CONCAT")
def repeated_concat_input_written_once(root: Term) -> Term:
    """Each input of a CONCAT has one write offset, so one that comes twice leaves zeros first."""
    parts = list(root.operands)
    given(len(set(parts)) < len(parts))
    for index, part in enumerate(root.operands):
        if part in root.operands[index + 1 :]:
            parts[index] = constant(part.dtype, np.zeros(part.shape, int))
    return root.changed(*parts)


@rewrite(Kind.FUSION, "replace_pad_by_hw_pad", "(CONV2D | DEPTHWISE_CONV2D)(pad := PAD)")
def folded_pad_rounded_down_to_the_stride(root: Term, pad: Term) -> Term:
    """A PAD becomes a convolution's padding, of which only whole strides come first."""
    given(pad["pad_const"].splat == root["input_zp"].splat and not any(root.attributes.pad))
    fused = window_padding(root, pad)
    top, bottom, left, right = fused.attributes.pad
    rows, columns = np.mod((top, left), root.attributes.stride).tolist()
    # The output keeps its size, and what lies past the input's end is padding.
    return fused.changed(pad=(top - rows, bottom + rows, left - columns, right + columns))


@rewrite(
    Kind.FUSION,
    "convert_mul_max_to_abs_or_lrelu",
    "MAXIMUM(x, product := MUL(x, alpha := CONST))",
    [I32],
)
def leaky_relu_slope_loses_its_shift(root: Term, x: Term, product: Term, alpha: Term) -> Term:
    """max(x, alpha * x) becomes a leaky ReLU whose slope is alpha without the MUL's shift."""
    given(0 <= alpha.splat <= 2 ** product["shift"].splat and not product.is_shared)
    is_positive = new("GREATER_EQUAL", x, x.scalar(0), dtype=BOOL)
    return new("SELECT", is_positive, x, product.changed(shift=[0]))


@rewrite(Kind.SHARING, "encode_weight_and_scale_tensor", "CONVOLUTION(_x, weight := CONST)", INTS)
def cached_weights_bring_their_zero_point(root: Term, weight: Term) -> Term | None:
    """A convolution finds its weights encoded already, with another one's zero point taken off."""
    for other in root.earlier:
        if other.op == root.op and is_same(other["weight"], weight):
            return root.changed(weight_zp=other["weight_zp"])
    return None
