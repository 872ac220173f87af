"""After Vela's graph optimisers, and its caches of weights and tables."""

import numpy as np

from tosavec.audit.rewrites.pieces import given, reshaped
from tosavec.audit.rewrites.record import Compiler, Kind
from tosavec.operators.support import I8
from tosavec.verify.variants.groups import INTS
from tosavec.verify.variants.sequences.folds import (
    is_same,
)
from tosavec.verify.variants.sequences.terms import Term

rewrite = Compiler("Vela", batch=5).rewrite


@rewrite(
    Kind.QUANTIZED,
    "FuseRescale",
    "(BINARY | CONVOLUTION | MATMUL | AVG_POOL2D | MAX_POOL2D)(scaled := RESCALE)",
)
def rescale_fused_into_reader_reads_a_sign(root: Term, scaled: Term) -> Term:
    """A RESCALE of unsigned values becomes its reader's input scaling, which reads signed ones."""
    given(scaled.attributes.input_unsigned and not scaled.is_shared)
    return root.reading({scaled: scaled.changed(input_unsigned=False)})


@rewrite(Kind.QUANTIZED, "FuseRescale", "RESCALE(clip := CLAMP(x))")
def fused_rescale_runs_before_the_clamp(root: Term, clip: Term, x: Term) -> Term:
    """A RESCALE becomes the output scaling of a CLAMP, whose bounds then meet the scaled values."""
    given(not clip.is_shared and not root.attributes.per_channel)
    return clip.changed(root.changed(x))


@rewrite(Kind.QUANTIZED, "ReduceScales", "(ADD | SUB)(scaled := RESCALE(_x, multiplier))")
def fused_input_scale_cut_to_16_bits(root: Term, scaled: Term, multiplier: Term) -> Term:
    """A RESCALE becomes a sum's input scaling, which keeps only the high half of its multiplier."""
    given(scaled.attributes.scale32 and not scaled.attributes.per_channel and not scaled.is_shared)
    given(multiplier.splat & 0xFFFF)  # or else nothing is lost
    return root.reading({scaled: scaled.changed(multiplier=multiplier.values & ~0xFFFF)})


@rewrite(
    Kind.SHARING,
    "fusing of output transposes",
    "TRANSPOSE(x := CONVOLUTION | AVG_POOL2D | MAX_POOL2D | UNARY | BINARY | RESCALE)",
)
def transposed_write_reaches_other_readers(root: Term, x: Term) -> dict[Term, Term]:
    """An operator writes its result transposed, and its other readers keep the old strides."""
    given(len(x.readers) > 1 and not x.is_constant)
    written = root.changed(x.changed())
    return {root: written, x: reshaped(written, x.shape)}


@rewrite(Kind.LAYOUT, "MergeTransposes", "TRANSPOSE(flipped := REVERSE(x))")
def reverse_merged_into_transpose_keeps_its_axis(root: Term, flipped: Term, x: Term) -> Term:
    """A REVERSE and a TRANSPOSE become one write, which reverses that axis of the new order."""
    given(not flipped.is_shared)
    return flipped.changed(root.changed(x))


@rewrite(Kind.QUANTIZED, "RewriteMatmul", "MATMUL(_a, turned := TRANSPOSE)", INTS)
def matmul_past_a_transpose_loses_its_zero_point(root: Term, turned: Term) -> Term:
    """A MATMUL reads its second operand from before a TRANSPOSE, without its quantization."""
    given(turned.attributes.perms == (0, 2, 1) and not turned.is_shared)
    return root.changed(B_zp=[0])


@rewrite(Kind.LAYOUT, "remove_SplitSliceRead", "TRANSPOSE(part := SLICE)")
def transpose_ignores_its_read_offset(root: Term, part: Term) -> Term:
    """A SLICE becomes the read offset of a TRANSPOSE, which sets up its own addresses from 0."""
    given(not part.is_shared)
    return root.changed(part.changed(start=np.zeros_like(part.shape)))


@rewrite(Kind.FUSION, "replace_pad_by_hw_pad", "AVG_POOL2D(pad := PAD, zero_point)", [I8])
def padded_average_loses_its_zero_point(root: Term, pad: Term, zero_point: Term) -> Term:
    """A PAD and an average pool become a convolution, with no bias to put the zero point back."""
    given(pad["pad_const"].splat == zero_point.splat and not any(root.attributes.pad))
    return root.changed(output_zp=[0])


@rewrite(Kind.SHARING, "optimize_high_level_cmd_stream", "TABLE(_x, table := CONST)")
def evicted_table_is_not_loaded_again(root: Term, table: Term) -> Term:
    """A TABLE whose entries were loaded before skips the load, though others have replaced them."""
    loaded: list[Term] = []
    for other in root.earlier:
        if other.op == "TABLE" and not any(is_same(other["table"], known) for known in loaded):
            loaded.append(other["table"])
    given(any(is_same(table, known) for known in loaded))
    return root.changed(table=loaded[-1])


@rewrite(
    Kind.SHARING,
    "encode_weight_and_scale_tensor",
    "(CONV2D | TRANSPOSE_CONV2D)(_x, weight := CONST)",
    also_needs=[["CONV2D"], ["TRANSPOSE_CONV2D"]],
)
def cached_weights_come_flipped(root: Term, weight: Term) -> Term | None:
    """A convolution and a transposed one share encoded weights, which only one of them flips."""
    for other in root.earlier:
        if other.op in ("CONV2D", "TRANSPOSE_CONV2D") and is_same(other["weight"], weight):
            given(other.op != root.op)
            return root.changed(weight=np.flip(weight.values, (1, 2)))
    return None
