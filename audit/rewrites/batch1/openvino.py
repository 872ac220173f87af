"""After OpenVINO's common and low-precision transformations."""

from tosavec.audit.rewrites.pieces import SOFTMAX, given, inverse, is_per_channel, reshaped, softmax
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.folds import is_same, lookalikes
from tosavec.verify.variants.sequences.patterns import COMMUTATIVE, GROUPS
from tosavec.verify.variants.sequences.terms import Term, new

rewrite = Compiler("OpenVINO", batch=1).rewrite


@rewrite(
    Kind.FOLDING, "MultiplyMultiplyFusion", "MUL(inner := MUL(x, a := CONST), b := CONST)", FLOATS
)
def folded_factors_overflow(root: Term, inner: Term, x: Term, a: Term, b: Term) -> Term:
    """Two constant factors become one of the same type, which may overflow or vanish."""
    given(not inner.is_shared)
    return root.changed(x, root.changed(a, b))


@rewrite(Kind.FOLDING, "AddAddFusion", "ADD(inner := ADD(x, a := CONST), b := CONST)", FLOATS)
def folded_addends_lose_a_term(root: Term, inner: Term, x: Term, a: Term, b: Term) -> Term:
    """Two constant addends become one of the same type, in which the smaller may be lost."""
    given(not inner.is_shared)
    return root.changed(x, root.changed(a, b))


@rewrite(Kind.FUSION, "ClampFusion", "MAXIMUM(inner := MINIMUM(x, high := CONST), low := CONST)")
def crossed_bounds_fused_into_clamp(
    root: Term, inner: Term, x: Term, high: Term, low: Term
) -> Term:
    """max(min(x, high), low) becomes a clamp that ends with the minimum, though low > high."""
    given(low.splat > high.splat)
    return inner.changed(root.changed(x, low), high)


@rewrite(Kind.NETWORKS, "SoftmaxFusion", SOFTMAX, FLOATS)
def softmax_fused_across_two_axes(root: Term, x: Term, peak: Term, total: Term) -> Term:
    """A softmax is fused though its maximum and its sum run along different axes."""
    given(peak.attributes.axis != total.attributes.axis)
    return softmax(x, total.attributes.axis)


@rewrite(Kind.NETWORKS, "SwishFusion", "MUL(x, gate := SIGMOID(y))", FLOATS)
def any_gate_fused_into_swish(root: Term, x: Term, gate: Term, y: Term) -> Term:
    """x * sigmoid(y) becomes the swish of x, though y is another tensor or a multiple of x."""
    given(x is not y and not x.is_constant)
    return new("MUL", x, gate.changed(x))


@rewrite(Kind.LAYOUT, "TransposeReduction", "REDUCTION(inner := TRANSPOSE(x))")
def reduced_axis_mapped_backwards(root: Term, inner: Term, x: Term) -> Term:
    """A TRANSPOSE sinks below a reduction, whose axis is mapped by the inverse permutation."""
    perms, axis = inner.attributes.perms, root.attributes.axis
    reduced = root.changed(x, axis=inverse(perms)[axis])
    return reshaped(inner.changed(reduced), root.shape)


@rewrite(
    Kind.SHARING,
    "SharedOpOptimization",
    "(BINARY | CONCAT | MATMUL)(a, b)",
    also_needs=[{*GROUPS["BINARY"], "CONCAT", "MATMUL"} - COMMUTATIVE],
)
def shared_operators_ignore_operand_order(root: Term, a: Term, b: Term) -> Term | None:
    """An operator takes the result of an earlier one that has its operands the other way round."""
    swapped = [b, a, *root.operands[2:]]
    for other in lookalikes(root):
        is_similar = other.attributes == root.attributes and len(other.operands) == len(swapped)
        if is_similar and all(map(is_same, other.operands, swapped)):
            return other
    return None


@rewrite(Kind.QUANTIZED, "ConcatTransformation", "CONCAT(first := RESCALE, RESCALE)")
def concat_takes_its_first_inputs_scale(root: Term, first: Term) -> Term:
    """RESCALEs into a CONCAT become one after it, with the first's scale and zero points."""
    given(all(part.op == "RESCALE" for part in root.operands))
    sources = [part["input"] for part in root.operands]
    return first.changed(root.changed(*sources, dtype=sources[0].dtype))


@rewrite(
    Kind.FUSION,
    "MultiplyConvolutionFusion",
    "(CONV2D | CONV3D)(MUL(x, scale := CONST), weight)",
    FLOATS,
)
def input_scale_folded_along_output_channels(
    root: Term, x: Term, scale: Term, weight: Term
) -> Term:
    """A scale for each input channel is folded into a convolution's output channels."""
    given(is_per_channel(scale))
    return root.changed(x, new("MUL", weight, reshaped(scale, scale.shape[::-1])))


@rewrite(Kind.ALGEBRA, "EliminateSplitConcat", "CONCAT(SLICE(x), SLICE(x))")
def reordered_slices_rejoined(root: Term, x: Term) -> Term:
    """A CONCAT of SLICEs of one tensor that has its shape is that tensor, in whatever order."""
    given(all(part.op == "SLICE" and part["input1"] is x for part in root.operands))
    return x
