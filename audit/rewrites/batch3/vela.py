"""After Vela's graph optimisers and its allocation of buffers."""

from tosavec.audit.rewrites.pieces import given, reshaped
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import BOOL
from tosavec.verify.variants.sequences.folds import window_padding
from tosavec.verify.variants.sequences.record import is_alike
from tosavec.verify.variants.sequences.terms import Term, new

rewrite = Compiler("Vela", batch=3).rewrite


@rewrite(Kind.FUSION, "replace_pad_by_hw_pad", "(CONV2D | DEPTHWISE_CONV2D)(pad := PAD)")
def folded_pad_replaces_own_padding(root: Term, pad: Term) -> Term:
    """A PAD takes the place of a convolution's own padding, so that its windows start too late."""
    given(pad["pad_const"].splat == root["input_zp"].splat and any(root.attributes.pad))
    fused = window_padding(root, pad)
    top, bottom, left, right = fused.attributes.pad
    rows, _, columns, _ = root.attributes.pad
    # The output keeps its size, and what lies past the input's end is padding.
    return fused.changed(pad=(top - rows, bottom + rows, left - columns, right + columns))


@rewrite(
    Kind.FUSION, "convert_mul_max_to_abs_or_lrelu", "MAXIMUM(x, product := MUL(y, alpha := CONST))"
)
def maximum_of_two_tensors_becomes_leaky_relu(
    root: Term, x: Term, product: Term, y: Term, alpha: Term
) -> Term:
    """max(x, alpha * y) becomes a leaky ReLU of x, though y is another tensor."""
    given(x is not y and not x.is_constant and alpha.splat >= 0 and not product.is_shared)
    is_positive = new("GREATER_EQUAL", x, x.scalar(0), dtype=BOOL)
    return new("SELECT", is_positive, x, product.reading({y: x}))


@rewrite(Kind.FUSION, "check_splitsliceread_to_consumer_shape", "BINARY", also_needs=[["SLICE"]])
def fused_slice_is_not_broadcast(root: Term) -> Term | None:
    """A SLICE becomes the read offset of an operator that should broadcast it, but reads on."""
    for part in root.operands[:2]:
        if part.op == "SLICE" and part.shape != root.shape and not part.is_shared:
            given((part["start"].values + root.shape <= part["input1"].shape).all())
            return root.reading({part: part.changed(size=root.shape)})
    return None


@rewrite(Kind.QUANTIZED, "rewrite_rescale", "RESCALE(first := RESCALE(conv := CONVOLUTION))")
def second_rescale_overwrites_fused_scale(root: Term, first: Term, conv: Term) -> Term:
    """A RESCALE is fused into a convolution that has one already, and takes its place."""
    given(not first.is_shared and not conv.is_shared)
    return root.changed(conv, input_zp=first["input_zp"], input_unsigned=False)


@rewrite(Kind.QUANTIZED, "rewrite_rescale", "RESCALE(step := ADD(a := RESCALE, b := RESCALE))")
def fused_sum_has_one_zero_point(root: Term, step: Term, a: Term, b: Term) -> Term:
    """The RESCALEs around an ADD are fused into it, and both inputs get the first's zero point."""
    given(not any(x.attributes.per_channel for x in (a, b)) and not step.is_shared)
    return root.changed(step.changed(a, b.changed(input_zp=a["input_zp"])))


@rewrite(Kind.LAYOUT, "bypass_memory_only_ops", "RESHAPE(step := BINARY)")
def broadcast_follows_a_bypassed_reshape(root: Term, step: Term) -> Term:
    """An operator writes straight into a RESHAPE's result, and broadcasts against that shape."""
    given(not step.is_shared)
    rank = len(root.shape)
    operands = []
    for x in step.operands[:2]:
        aligned = (*[1] * rank, *x.shape)[len(x.shape) :]
        operands.append(reshaped(x, root.shape if x.shape == step.shape else aligned))
    return step.changed(*operands)


@rewrite(Kind.SHARING, "live ranges of elementwise operators", "UNARY | BINARY")
def result_overwrites_a_graph_output(root: Term) -> dict[Term, Term]:
    """An elementwise result is written over an operand that only it reads, but is an output."""
    for x in root.operands:
        is_free = x.operands and not x.is_constant and len(x.readers) == 1
        if is_free and x.is_output and is_alike(x, root) and len(x.results) == 1:
            result = root.reading({x: x.changed()})
            return {root: result, x: result}
    return {}


@rewrite(Kind.SHARING, "live ranges of copies", "(UNARY | BINARY)(view := (RESHAPE | IDENTITY)(x))")
def result_overwrites_the_source_of_a_view(root: Term, view: Term, x: Term) -> dict[Term, Term]:
    """A RESHAPE shares its input's buffer, which is then written over while it is still needed."""
    given(x.op and not x.is_constant and not view.is_shared and is_alike(view, root))
    overwritten = reshaped(root, x.shape)
    later = [reader for reader in x.readers if root in reader.earlier]
    return {reader: reader.reading({x: overwritten}) for reader in later}


@rewrite(Kind.FOLDING, "optimise_quantize", "RESCALE(CONST)")
def folded_rescale_keeps_the_input_zero_point(root: Term) -> Term:
    """The RESCALE of a constant is folded for the next operator, without its input zero point."""
    given(root.is_constant and root.readers)
    return root.changed(input_zp=[0])


@rewrite(
    Kind.NETWORKS,
    "convert_prelu",
    "SELECT((GREATER | GREATER_EQUAL)(x, zero := CONST), x, product := MUL(x, alpha := CONST))",
)
def prelu_with_a_flat_channel_becomes_relu(
    root: Term, x: Term, zero: Term, product: Term, alpha: Term
) -> Term:
    """A PReLU becomes a ReLU if its least slope is 0, whatever the others are."""
    given(zero.splat == 0 and alpha.values.min() == 0)
    return root.reading({product: product.scalar(0)})
