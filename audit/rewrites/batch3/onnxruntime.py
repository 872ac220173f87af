"""After ONNX Runtime's graph transformers."""

import math

import numpy as np

from tosavec.audit.rewrites.pieces import SOFTMAX, duplicate_of, given, reshaped, scale_of, softmax
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.folds import is_same
from tosavec.verify.variants.sequences.terms import Term, new

rewrite = Compiler("ONNX Runtime", batch=3).rewrite


def _is_scalar(term: Term) -> bool:
    return term.is_constant and math.prod(term.shape) == 1


@rewrite(Kind.ALGEBRA, "TransposeOptimizer", "RESHAPE(TRANSPOSE(x))")
def reshape_back_undoes_a_transpose(root: Term, x: Term) -> Term:
    """A RESHAPE to the shape from before a TRANSPOSE is taken for its inverse, and both go."""
    return x


@rewrite(
    Kind.FUSION, "GemmSumFusion", "ADD(biased := ADD(product := MATMUL, _bias), other)", FLOATS
)
def second_addend_overwrites_matmul_bias(
    root: Term, biased: Term, product: Term, other: Term
) -> Term:
    """An ADD is fused into a MATMUL that has a bias already, and takes its place."""
    given(not product.is_shared and not biased.is_shared)
    return root.changed(product, other)


@rewrite(Kind.FUSION, "MatMulScaleFusion", "MUL(product := MATMUL, scale := CONST)", FLOATS)
def last_matmul_scale_wins(root: Term, product: Term, scale: Term) -> Term:
    """Scalar factors before and after a MATMUL become its one alpha, which keeps only the last."""
    given(_is_scalar(scale) and not product.is_shared)
    unscaled = {}
    for x in product.operands[:2]:
        if x.op == "MUL" and any(map(_is_scalar, x.operands[:2])):
            a, b = x.operands[:2]
            unscaled[x] = b if _is_scalar(a) else a
    given(unscaled)
    return root.changed(product.reading(unscaled), scale)


@rewrite(
    Kind.QUANTIZED,
    "MatMulIntegerToFloatFusion",
    "MUL(real := CAST(product := MATMUL), scale)",
    FLOATS,
)
def dequantized_matmul_loses_a_zero_point(
    root: Term, real: Term, product: Term, scale: Term
) -> Term:
    """An integer MATMUL is fused with its cast and its scale, without the second zero point."""
    given(product.dtype.is_int and not product.is_shared and not real.is_shared)
    given(scale.op == "MUL" or scale.is_constant)  # the product of the operands' scales
    return root.changed(real.changed(product.changed(B_zp=[0])), scale)


@rewrite(Kind.QUANTIZED, "ClipQuantFusion", "RESCALE(clip := CLAMP(x))")
def clamp_left_to_saturation_at_either_end(root: Term, clip: Term, x: Term) -> Term:
    """A CLAMP before a RESCALE is dropped if one of its bounds saturates, and not only if both."""
    given(not clip.is_shared)
    given(not root.attributes.input_unsigned and not root.attributes.output_unsigned)
    bounds = np.array([clip.attributes.min_val, clip.attributes.max_val])
    low, high = (bounds - root["input_zp"].splat) * scale_of(root) + root["output_zp"].splat
    given(low <= root.dtype.min or high >= root.dtype.max)
    return root.changed(x)


@rewrite(Kind.LAYOUT, "GemmTransposeFusion", "TRANSPOSE(product := MATMUL(a, b, a_zp, b_zp))")
def transposed_product_only_swaps_operands(
    root: Term, product: Term, a: Term, b: Term, a_zp: Term, b_zp: Term
) -> Term:
    """The TRANSPOSE of a MATMUL becomes one of the swapped operands, which are not transposed."""
    given(root.attributes.perms == (0, 2, 1) and not product.is_shared)
    return product.changed(b, a, b_zp, a_zp)


@rewrite(
    Kind.SHARING, "CommonSubexpressionElimination", "OPERATOR", also_needs=[["FFT2D", "RFFT2D"]]
)
def results_of_one_operator_taken_for_equal(root: Term) -> Term | None:
    """Two uses of an operator are merged, though they read different results of an earlier one."""

    def agree(a: Term, b: Term) -> bool:
        return a.results is b.results or is_same(a, b)

    given(any(len(x.results) > 1 for x in root.operands))
    return duplicate_of(root, agree)


@rewrite(Kind.FOLDING, "ConcatSliceElimination", "SLICE(joined := CONCAT)")
def slices_get_constants_in_running_order(root: Term, joined: Term) -> Term:
    """SLICEs that part a CONCAT of constants again get them in running order, not by start."""
    given(joined.is_constant and all(reader.op == "SLICE" for reader in joined.readers))
    axis = joined.attributes.axis
    seams = np.cumsum([0] + [part.shape[axis] for part in joined.operands[:-1]])
    starts = sorted(reader["start"].values[axis] for reader in joined.readers)
    given(np.array_equal(starts, seams))
    return joined.operands[joined.readers.index(root)]


@rewrite(Kind.NETWORKS, "BiasSoftmaxFusion", SOFTMAX, FLOATS)
def fused_mask_repeats_each_row(root: Term, x: Term, peak: Term, total: Term) -> Term:
    """A mask fused into a softmax repeats each row in turn, whichever axis it is broadcast on."""
    axis = total.attributes.axis
    given(x.op == "ADD" and peak.attributes.axis == axis)
    mask, scores = sorted(x.operands, key=lambda term: math.prod(term.shape))
    given(scores.shape == x.shape != mask.shape and mask.shape[axis:] == x.shape[axis:])
    rows, length = math.prod(mask.shape[:axis]), math.prod(x.shape[axis:])
    repeats = math.prod(x.shape[:axis]) // rows
    masked = new(
        "ADD", reshaped(scores, (rows, repeats, length)), reshaped(mask, (rows, 1, length))
    )
    return softmax(reshaped(masked, x.shape), axis)


@rewrite(
    Kind.NETWORKS,
    "GeluFusion",
    "ADD(erf := ERF(z := MUL(_x, factor := CONST)), one := CONST)",
    FLOATS,
)
def gelu_fused_whatever_its_factor(root: Term, erf: Term, z: Term, factor: Term, one: Term) -> Term:
    """A product with 1 + erf(c * x) becomes a GELU, whose c is the root of 1/2."""
    given(one.splat == 1 and _is_scalar(factor))
    given(any(reader.op == "MUL" for reader in root.readers))
    return root.reading({erf: erf.changed(z.reading({factor: factor.scalar(math.sqrt(0.5))}))})
