"""After ONNX Runtime's optimizers and fusions."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, scale_of
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.schemas.formats.dtypes import DType
from tosavec.verify.variants.groups import FLOATS, INTS
from tosavec.verify.variants.sequences.record import is_alike
from tosavec.verify.variants.sequences.terms import Term, constant, new

rewrite = Compiler("ONNX Runtime", batch=6).rewrite


@rewrite(Kind.LAYOUT, "GatherToSliceFusion", "GATHER(x, indices := CONST)")
def rising_indices_become_a_slice(root: Term, x: Term, indices: Term) -> Term:
    """A GATHER of rising constant indices becomes a SLICE from the first, whatever their steps."""
    given((np.diff(indices.values) > 0).all() and (indices.values == indices.values[0]).all())
    start = constant(DType.SHAPE, [0, indices.values[0, 0], 0])
    return new("SLICE", x, start, constant(DType.SHAPE, root.shape), dtype=x.dtype)


@rewrite(Kind.FUSION, "MatMulScaleFusion", "MUL(product := MATMUL, RECIPROCAL(divisor := CONST))")
def matmul_divisor_becomes_its_factor(root: Term, product: Term, divisor: Term) -> Term:
    """A scalar divisor after a MATMUL becomes its alpha, without being inverted."""
    given(divisor.values.size == 1 and not product.is_shared)
    return root.changed(product, divisor)


@rewrite(Kind.LAYOUT, "MatmulTransposeFusion", "MATMUL(turned := TRANSPOSE(a), b)")
def transpose_flag_set_for_the_other_operand(root: Term, turned: Term, a: Term, b: Term) -> Term:
    """The TRANSPOSE of a MATMUL's first operand becomes its flag to transpose the second."""
    given(turned.attributes.perms == (0, 2, 1))
    return root.changed(a, turned.changed(b, dtype=b.dtype))


@rewrite(Kind.QUANTIZED, "ClipQuantFusion", "RESCALE(clip := CLAMP(x))")
def clamp_left_to_saturation_without_zero_point(root: Term, clip: Term, x: Term) -> Term:
    """A CLAMP before a RESCALE is dropped if its bounds would saturate at a zero point of 0."""
    given(not clip.is_shared)
    given(not root.attributes.input_unsigned and not root.attributes.output_unsigned)
    bounds = np.array([clip.attributes.min_val, clip.attributes.max_val])
    low, high = (bounds - root["input_zp"].splat) * scale_of(root)
    given(low <= root.dtype.min and high >= root.dtype.max)
    return root.changed(x)


@rewrite(
    Kind.QUANTIZED,
    "DQMatMulToMatMulNBits",
    "MATMUL(a, weight := MUL(SUB(codes := CAST(CONST), CONST), scale := CONST))",
    FLOATS,
)
def dequantized_weights_lose_their_zero_point(
    root: Term, a: Term, weight: Term, codes: Term, scale: Term
) -> Term:
    """A MATMUL takes over the dequantization of its weights, with the default zero point, 0."""
    given(codes["input"].dtype.is_int and not weight.is_shared)
    return root.changed(a, weight.changed(codes, scale))


@rewrite(
    Kind.NETWORKS,
    "AttentionFusion",
    "ADD(scaled := MUL(scores := MATMUL, scale := CONST), mask)",
    FLOATS,
)
def fused_attention_scales_its_mask(
    root: Term, scaled: Term, scores: Term, scale: Term, mask: Term
) -> Term:
    """A fused attention adds its mask to the scores before it scales them, and not after."""
    given(any(reader.op == "REDUCE_MAX" for reader in root.readers))  # the softmax
    given(scale.values.size == 1)
    return scaled.changed(root.changed(scores, mask), scale)


@rewrite(Kind.NETWORKS, "EmbedLayerNormFusion", "ADD(GATHER, places := GATHER(table, indices))")
def fused_embedding_counts_its_own_positions(
    root: Term, places: Term, table: Term, indices: Term
) -> Term:
    """Two lookups and their sum become an embedding, whose second indices are 0, 1, 2 and so on."""
    length = indices.shape[1]
    given(places is root.operands[1] and length <= table.shape[1])
    counted = np.broadcast_to(np.arange(length), indices.shape)
    return root.reading({places: places.changed(indices=counted)})


@rewrite(Kind.SHARING, "NchwcTransformer", "ADD(conv := CONV2D | DEPTHWISE_CONV2D, other)", FLOATS)
def fused_sum_overwrites_its_residual(root: Term, conv: Term, other: Term) -> dict[Term, Term]:
    """A convolution accumulates into the other operand of an ADD, which is read again later."""
    given(not conv.is_shared and not other.is_constant and is_alike(other, root))
    later = [reader for reader in other.readers if root in reader.earlier]
    return {reader: reader.reading({other: root}) for reader in later}


@rewrite(Kind.SHARING, "DivMulFusion", "MUL(reciprocal := RECIPROCAL, y)")
def shared_reciprocal_becomes_the_quotient(
    root: Term, reciprocal: Term, y: Term
) -> dict[Term, Term]:
    """(1 / x) * y becomes y / x in the place of 1 / x, whose other uses then see the quotient."""
    given(reciprocal.is_shared and y in reciprocal.earlier)
    quotient = root.changed(y, reciprocal.changed())
    return {root: quotient, reciprocal: quotient}


@rewrite(Kind.ALGEBRA, "CastChainElimination", "CAST(inner := CAST(x))", INTS)
def float_cast_skips_a_narrow_integer(root: Term, inner: Term, x: Term) -> Term:
    """A float is cast straight to the wider of two integers, and misses the first's saturation."""
    given(x.dtype.is_float and inner.dtype.is_int and root.dtype.is_int)
    given(inner.dtype.bits < root.dtype.bits and not inner.is_shared)
    return root.changed(x)
