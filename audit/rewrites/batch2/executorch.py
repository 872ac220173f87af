"""After the passes of ExecuTorch's Arm backend."""

import numpy as np

from tosavec.audit.rewrites.pieces import SOFTMAX, duplicate_of, given, inverse, is_per_channel
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import I8, I32
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.folds import lookalikes
from tosavec.verify.variants.sequences.record import is_alike
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("ExecuTorch", batch=2).rewrite


@rewrite(Kind.ALGEBRA, "FuseConsecutiveConcatsPass", "CONCAT")
def nested_concat_inputs_go_last(root: Term) -> Term:
    """A CONCAT takes over the inputs of one inside it, and puts them after its own."""
    own: list[Term] = []
    nested: list[Term] = []
    for part in root.operands:
        is_nested = part.op == "CONCAT" and part.attributes.axis == root.attributes.axis
        if is_nested and not part.is_shared:
            nested += part.operands
        else:
            own.append(part)
    given(nested)
    return root.changed(*own, *nested)


@rewrite(Kind.LAYOUT, "MoveDataMovementOpsToSmallerDtypePass", "RESCALE(inner := TRANSPOSE(x))")
def per_channel_rescale_moved_before_transpose(root: Term, inner: Term, x: Term) -> Term:
    """A TRANSPOSE moves to the narrow side of a RESCALE, whose scales then meet another axis."""
    given(root.dtype.bits < x.dtype.bits)
    return inner.changed(root.changed(x), dtype=root.dtype)


@rewrite(
    Kind.LAYOUT, "FuseIdenticalInputTransformsPass", "BINARY(first := TRANSPOSE(a), TRANSPOSE(b))"
)
def unequal_transposes_sunk_as_one(root: Term, first: Term, a: Term, b: Term) -> Term:
    """The TRANSPOSEs of two operands become one after the operator, though they differ."""
    given(a.shape == b.shape and not any(x.is_shared for x in root.operands[:2]))
    return first.changed(root.changed(a, b), dtype=root.dtype)


@rewrite(
    Kind.LAYOUT,
    "RemovePermutesAroundElementwiseTosaOps",
    "TRANSPOSE(part := SLICE(inner := TRANSPOSE(x)))",
)
def slice_between_transposes_keeps_its_start(root: Term, part: Term, inner: Term, x: Term) -> Term:
    """Inverse TRANSPOSEs around a SLICE cancel. Its size is permuted, but not its start."""
    given(root.attributes.perms == inverse(inner.attributes.perms) and not part.is_shared)
    start = part["start"].values
    given((start + root.shape <= x.shape).all())
    return part.changed(x, size=root.shape)


@rewrite(
    Kind.QUANTIZED,
    "FoldDyTAlphaIntoLUTPass",
    "TABLE(scaled := RESCALE(MUL(RESCALE, alpha := CONST)))",
    [I8],
)
def factor_folded_into_table_wraps(root: Term, scaled: Term, alpha: Term) -> Term:
    """A quantized MUL by a scalar is folded into a TABLE, whose index then wraps around."""
    given(alpha.values.size == 1 and not scaled.attributes.per_channel)
    wide = scaled.changed(dtype=I32, output_zp=constant(I32, [0]), output_unsigned=False)
    index = new("ADD", wide, wide.scalar(scaled["output_zp"].splat))
    return root.changed(new("CAST", index, dtype=I8))


@rewrite(
    Kind.QUANTIZED,
    "FuseQuantizedActivationPass",
    "CLAMP(scaled := RESCALE(product := CONVOLUTION | MATMUL))",
)
def quantized_relu_dropped_at_any_zero_point(root: Term, scaled: Term, product: Term) -> Term:
    """A CLAMP from the zero point up is left to RESCALE, which saturates only further down."""
    bounds = root.attributes.min_val, root.attributes.max_val
    given(bounds == (scaled["output_zp"].splat, root.dtype.max) and not product.is_shared)
    return scaled


@rewrite(
    Kind.FUSION,
    "FoldScalarMulIntoConvPass",
    "MUL(conv := DEPTHWISE_CONV2D(_x, weight := CONST, bias := CONST), scale := CONST)",
    FLOATS,
)
def depthwise_scale_folded_in_the_wrong_order(
    root: Term, conv: Term, weight: Term, bias: Term, scale: Term
) -> Term:
    """A scale for each channel goes into depthwise weights as [M, C], and not as [C, M]."""
    given(is_per_channel(scale) and scale.shape[-1] == conv.shape[-1] and not conv.is_shared)
    scales = scale.values.ravel()
    channels, multiplier = weight.shape[2:]
    given(channels > 1 and multiplier > 1)  # or else the two orders are the same
    weights = weight.values * scales.reshape(multiplier, channels).T
    return conv.changed(weight=weights, bias=bias.values * scales)


@rewrite(Kind.SHARING, "FuseDuplicateUsersPass", "OPERATOR")
def duplicate_readers_ignore_constant_values(root: Term) -> Term | None:
    """Two uses of an operator on one tensor are merged if their constants agree in shape."""

    def agree(a: Term, b: Term) -> bool:
        return a is b or (a.op == b.op == "CONST" and is_alike(a, b))

    given(not root.is_constant)
    return duplicate_of(root, agree)


@rewrite(Kind.SHARING, "FuseEqualPlaceholdersPass", "OPERATOR", FLOATS)
def close_constants_merged(root: Term) -> Term:
    """Constants are merged if they pass `allclose`, with its default tolerances."""
    twins: dict[Term, Term] = {}
    for operand in root.operands:
        if operand.op == "CONST" and operand.dtype.is_float:
            for other in lookalikes(operand):
                a, b = other.values, operand.values
                if np.allclose(a, b) and not np.array_equal(a, b):
                    twins.setdefault(operand, other)
    given(twins)
    return root.reading(twins)


@rewrite(
    Kind.NETWORKS,
    "RemoveSafeSoftmaxGuardPass",
    f"SELECT(_condition, zero := CONST, result := {SOFTMAX})",
    FLOATS,
)
def any_mask_after_softmax_removed(
    root: Term, zero: Term, result: Term, x: Term, peak: Term, total: Term
) -> Term:
    """A SELECT of zeros after a softmax is taken for the guard of empty rows, and is removed."""
    given(zero.splat == 0 and peak.attributes.axis == total.attributes.axis)
    return result
