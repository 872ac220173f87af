"""After ONNX Runtime's optimizers and fusions."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, inverse
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.verify.variants.groups import FLOATS
from tosavec.verify.variants.sequences.terms import Term, constant

rewrite = Compiler("ONNX Runtime", batch=5).rewrite


@rewrite(Kind.LAYOUT, "GatherSliceToSplitFusion", "SLICE(x, start)")
def overlapping_slices_become_a_split(root: Term, x: Term, start: Term) -> Term:
    """SLICEs whose lengths add up to that of their axis become a split, though they overlap."""
    cut_axes = np.flatnonzero(np.not_equal(root.shape, x.shape))
    given(len(cut_axes) == 1)
    axis, starts = cut_axes[0], start.values.copy()
    parts = [reader for reader in x.readers if reader.op == "SLICE"]
    given(sum(part.shape[axis] for part in parts) == x.shape[axis])
    parts.sort(key=lambda part: part["start"].values[axis])
    starts[axis] = sum(part.shape[axis] for part in parts[: parts.index(root)])
    return root.changed(start=starts)


@rewrite(
    Kind.FUSION,
    "ConvActivationFusion",
    "MAXIMUM(x := CONVOLUTION | MATMUL, product := MUL(x, alpha := CONST))",
    FLOATS,
)
def fused_leaky_relu_has_the_default_slope(root: Term, x: Term, product: Term, alpha: Term) -> Term:
    """A leaky ReLU is fused into a convolution or MATMUL without its slope, which is then 0.01."""
    given(0 <= alpha.splat <= 1 and len(x.readers) == 2 and not product.is_shared)
    return root.reading({product: product.changed(x, x.scalar(0.01))})


@rewrite(Kind.SHARING, "TransposeOptimizer", "BINARY(turned := TRANSPOSE, operand := CONST)")
def shared_operand_transposed_in_place(root: Term, turned: Term, operand: Term) -> dict[Term, Term]:
    """A TRANSPOSE sinks past a constant operand, whose other readers then see it permuted."""
    given(len(operand.readers) > 1)
    moved = operand.values.transpose(inverse(turned.attributes.perms))
    own = root.reading({operand: constant(operand.dtype, operand.values)})
    return {root: own, operand: constant(operand.dtype, moved.reshape(operand.shape))}


@rewrite(
    Kind.QUANTIZED,
    "MatMulIntegerToFloatFusion",
    "ADD(scaled := MUL(real := CAST(product := MATMUL), scale), bias := CONST)",
    FLOATS,
)
def dequantized_matmul_scales_its_bias(
    root: Term, scaled: Term, real: Term, product: Term, scale: Term, bias: Term
) -> Term:
    """An integer MATMUL is fused with its cast, its scale and a bias, which it adds too early."""
    given(product.dtype.is_int and not any(x.is_shared for x in (product, real, scaled)))
    return scaled.changed(root.changed(real, bias), scale)


@rewrite(
    Kind.QUANTIZED,
    "DropQDQNodes",
    "RESCALE(step := (MAX_POOL2D | RESHAPE | TRANSPOSE | SLICE | GATHER)(inner := RESCALE(x)))",
)
def rescales_around_a_move_ignore_scales(root: Term, step: Term, inner: Term, x: Term) -> Term:
    """RESCALEs up and down around an operator that only picks values go, whatever their scales."""
    given(inner.dtype.bits > x.dtype.bits and not step.is_shared)
    given(inner["input_zp"].splat == root["output_zp"].splat)
    return step.changed(x, dtype=x.dtype)


@rewrite(
    Kind.NETWORKS,
    "SkipLayerNormFusion",
    "SUB(x := ADD(first, _skip), mean := MUL(total := REDUCE_SUM(x), CONST))",
    FLOATS,
)
def sum_fused_into_a_norm_leaves_other_readers(
    root: Term, x: Term, first: Term, mean: Term, total: Term
) -> dict[Term, Term]:
    """A residual ADD is fused into a layer norm, and its other uses get only its first operand."""
    given(any(reader.operands[:2] == (root, root) for reader in root.readers))  # the variance
    given(len(x.readers) + x.is_output > 2)
    own = x.changed()
    return {root: root.changed(own, mean.reading({total: total.changed(own)})), x: first}


@rewrite(Kind.NETWORKS, "AttentionFusion", "ADD(MATMUL | MUL, mask := CONST)", FLOATS)
def constant_mask_taken_for_causal(root: Term, mask: Term) -> Term:
    """A constant mask before a softmax becomes an attention's causal flag, whatever it hides."""
    given(any(reader.op == "REDUCE_MAX" for reader in root.readers))  # the softmax
    given(len(mask.shape) > 1 and mask.shape[-2:] == root.shape[-2:])
    hidden = mask.values.min()
    given(hidden < 0 and np.isin(mask.values, (0, hidden)).all())
    return root.reading({mask: constant(mask.dtype, np.triu(np.full(mask.shape, hidden), 1))})


@rewrite(Kind.FUSION, "PadFusion", "AVG_POOL2D(pad := PAD(_x, padding))", FLOATS)
def fused_average_counts_its_own_padding(root: Term, pad: Term, padding: Term) -> Term:
    """A PAD with 0 joins an average pool's padding, all of which is then counted."""
    given(pad["pad_const"].splat == 0 and any(root.attributes.pad) and not pad.is_shared)
    total = np.add(padding.values, [0, 0, *root.attributes.pad, 0, 0])
    return root.changed(pad.changed(padding=total), pad=(0, 0, 0, 0))


@rewrite(Kind.FOLDING, "NoopElimination", "MUL(one := CONST, RECIPROCAL(x))")
def one_over_x_is_x(root: Term, one: Term, x: Term) -> Term:
    """A division with a constant of ones is removed, on whichever side that stands."""
    given(one.splat == 1)
    return x


@rewrite(Kind.ALGEBRA, "NotWhereFusion", "SELECT(negation := LOGICAL_NOT(condition))")
def only_the_first_select_swaps_its_branches(root: Term, negation: Term, condition: Term) -> Term:
    """A LOGICAL_NOT that only SELECTs read is removed, and only the first swaps its branches."""
    given(all(reader.op == "SELECT" for reader in negation.readers) and not negation.is_output)
    given(root is not negation.readers[0])
    return root.changed(condition)
