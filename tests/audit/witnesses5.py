"""For each unsound rewrite of the fifth batch, a graph's outputs that it gets wrong.

A comment gives the right result, and then the rewrite's.
"""

from math import inf, nan

from tests.audit.sketches import (
    binary,
    cast,
    clamp,
    conv,
    counting,
    cut,
    feed,
    pad,
    pool,
    rescale,
    transpose,
)
from tests.audit.witnesses import (
    IMAGE,
    LEFT,
    NEGATION,
    ONE,
    REALS,
    ROW,
    SIZES,
    SQUARE,
    WORDS,
    softmax,
)
from tests.audit.witnesses2 import ENTRIES, MATRIX, PAIR, PIXEL, table
from tests.audit.witnesses4 import BIASED, BLOCK, TWO, dequantized, total
from tests.graphs import BOOL, F32, I8, I32, SHAPE
from tosavec.audit.rewrites.pieces import reshaped
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.sequences.terms import constant, new

BYTES = counting(I8, 1, 2, 2)
TURNED = transpose(SQUARE, 1, 0)
KERNEL = [[[[1], [2]]]]
CHANNELS = counting(I8, 1, 1, 1, 2)
RESIDUAL = binary("ADD", feed(F32, [1, 2]), feed(F32, [3, 7]))
BOUNDED = binary("MAXIMUM", WORDS, [0])
DOUBLE = binary("ADD", SQUARE, SQUARE)
NEGATIVE = conv(PIXEL, ONE, bias=-5)
HEAD = counting(F32, 4)


def reverse(x, axis):
    return new("REVERSE", x, axis=axis)


def transposed_conv(x, weight):
    geometry = {"out_pad": (0, 0, 0, 0), "stride": (1, 1), "acc_type": F32}
    return new("TRANSPOSE_CONV2D", x, constant(F32, weight), constant(F32, [0]), **geometry)


def layer_norm(x):
    centred = binary("SUB", x, binary("MUL", total(x, 0), [0.5]))
    variance = binary("MUL", total(binary("MUL", centred, centred), 0), [0.5])
    return binary("MUL", centred, new("RSQRT", variance))


def masked_softmax(mask):
    scores = binary("MUL", new("MATMUL", BLOCK, BLOCK), [[[0.25]]])
    return softmax(binary("ADD", scores, [mask]), 2, 2)


WITNESSES = {
    # 7 -9 300 7 9 300 7 -9 300; 7 9 300 7 -9 300 7 -9 300
    "nested_concat_inputs_go_backwards": new("CONCAT", new("CONCAT", WORDS, SIZES), WORDS),
    # 2 2 3 3; 1 2 3 3
    "merged_clamp_takes_the_lower_minimum": clamp(clamp(ROW, 2, 9), 0, 3),
    # 7 -9 127; 7 -9 44
    "cast_through_float_wraps": cast(WORDS, F32, I8),
    # -6 -2 -4; 0 -2 -4
    "pad_compared_with_the_weight_zero_point": conv(pad(IMAGE, LEFT, 3), ONE).changed(
        weight_zp=[3]
    ),
    # 0 1 2 3; 1 2 3 4
    "slice_of_the_old_size_undoes_a_pad": cut(pad(ROW, [1, 0]), [0], [4]),
    # 2 4 6 8; 4 8 12 16
    "hoisted_operator_rebuilt_with_defaults": transpose(
        binary("MUL", TURNED, [[4]]).changed(shift=[1]), 1, 0
    ),
    # 8 -8 301; 6 -10 299
    "folded_true_is_minus_one": binary("ADD", WORDS, cast(constant(BOOL, [True]), I32)),
    # 4 5 6 7; 2 3 4 5
    "folded_slice_takes_the_first_value": binary("ADD", SQUARE, cut(MATRIX, [1, 0], [1, 1])),
    # 12 14 26 28; 12 24 16 28
    "folded_broadcast_cycles_through_memory": binary(
        "ADD", SQUARE, binary("ADD", MATRIX, [[10], [20]])
    ),
    # 1 2; 2 1
    "decomposed_kernel_reversed_on_one_axis": new("ABS", transposed_conv(PIXEL, KERNEL)),
    # 2; 8
    "equal_rescales_taken_for_inverse": rescale(rescale(feed(I32, [8]), I8, [31]), I32, [31]),
    # 6; 7
    "quantized_sum_keeps_its_input_zero_point": rescale(
        total(rescale(ROW, I32, [30], input_zp=1), 0), I8, [30]
    ),
    # 1 1 2 2 3 3 4 4; 1 2 3 4 1 2 3 4
    "interleaved_repeat_becomes_a_tile": reshaped(
        new("TILE", reshaped(ROW, (4, 1)), constant(SHAPE, [1, 2]), dtype=I8), (8,)
    ),
    # 1 3 2 4; 1 2 3 4
    "first_of_three_transposes_lost": transpose(transpose(TURNED, 1, 0), 1, 0),
    # 2 in the second; 6
    "scaled_convolution_reaches_other_readers": (
        binary("MUL", BIASED, [[[[3]]]]),
        new("ABS", BIASED),
    ),
    # 1 3 2 4 in the second; 1 2 3 4
    "shared_transpose_composed_in_place": (transpose(TURNED, 1, 0), new("ABS", TURNED)),
    # 7; 5
    "fused_batch_norm_forgets_the_bias": binary("ADD", binary("MUL", BIASED, [[[[2]]]]), [[[[3]]]]),
    # 11 22; 11 12
    "each_group_gets_the_first_bias": new(
        "CONCAT",
        conv(cut(CHANNELS, [0, 0, 0, 0], [1, 1, 1, 1]), ONE, bias=10),
        conv(cut(CHANNELS, [0, 0, 0, 1], [1, 1, 1, 1]), ONE, bias=20),
        axis=3,
    ),
    # 12 -8 305; 7 -8 300
    "folded_pad_fills_with_zeros": binary("ADD", WORDS, pad(constant(I32, [1]), [1, 1], 5)),
    # 0.12; -1.46
    "glu_gates_with_the_other_half": binary(
        "MUL", cut(REALS, [0], [1]), new("SIGMOID", cut(REALS, [1], [1]))
    ),
    # 127; 2
    "rescale_fused_into_reader_reads_a_sign": pool(
        "MAX_POOL2D", rescale(feed(I8, [[[[-2], [4]]]]), I8, [31]).changed(input_unsigned=True)
    ),
    # 2 4 4 4; 2 2 2 2
    "fused_rescale_runs_before_the_clamp": rescale(clamp(ROW, 0, 2), I8, [29]),
    # 65539 131077 196615 262153; 65537 131073 196609 262145
    "fused_input_scale_cut_to_16_bits": binary(
        "ADD", rescale(ROW, I32, [14]).changed(multiplier=[2**30 + 2**15]), [1]
    ),
    # 2 4 6 8 in the second; 2 6 4 8
    "transposed_write_reaches_other_readers": (transpose(DOUBLE, 1, 0), new("ABS", DOUBLE)),
    # 3 1 4 2; 2 4 1 3
    "reverse_merged_into_transpose_keeps_its_axis": transpose(reverse(SQUARE, 0), 1, 0),
    # 2 8 4 18; 5 11 11 25
    "matmul_past_a_transpose_loses_its_zero_point": new(
        "MATMUL", BYTES, transpose(BYTES, 0, 2, 1), constant(I8, [0]), constant(I8, [1]), dtype=I32
    ),
    # 3 4; 1 2
    "transpose_ignores_its_read_offset": transpose(cut(SQUARE, [1, 0], [1, 2]), 1, 0),
    # 3 1; -2 -4
    "padded_average_loses_its_zero_point": pool(
        "AVG_POOL2D", pad(IMAGE, LEFT, 5), acc_type=I32
    ).changed(input_zp=[5], output_zp=[5]),
    # -2 -3 -4 -5; 1 2 3 4
    "evicted_table_is_not_loaded_again": table(table(table(ROW, ENTRIES), ENTRIES[::-1]), ENTRIES),
    # 1 2 in the second; 2 1
    "cached_weights_come_flipped": (conv(PAIR, KERNEL), transposed_conv(PIXEL, KERNEL)),
    # 2 3 in the second; 3 4
    "overlapping_slices_become_a_split": (cut(ROW, [0], [2]), cut(ROW, [1], [2])),
    # -2; -0.04
    "fused_leaky_relu_has_the_default_slope": binary(
        "MAXIMUM", NEGATIVE, binary("MUL", NEGATIVE, [[[[0.5]]]])
    ),
    # 0 0 0 0 in the second; 0 -1 1 0
    "shared_operand_transposed_in_place": (
        binary("ADD", TURNED, MATRIX),
        binary("SUB", SQUARE, MATRIX),
    ),
    # 17 23 33 47; 20 26 36 50
    "dequantized_matmul_scales_its_bias": binary(
        "ADD",
        binary(
            "MUL",
            cast(new("MATMUL", BYTES, BYTES, constant(I8, [0]), constant(I8, [0]), dtype=I32), F32),
            [[[2]]],
        ),
        [[[3]]],
    ),
    # 2 4 6 8; 1 2 3 4
    "rescales_around_a_move_ignore_scales": rescale(
        reshaped(rescale(ROW, I32, [29]), (2, 2)), I8, [30]
    ),
    # 4 9 in the second; 1 2
    "sum_fused_into_a_norm_leaves_other_readers": (layer_norm(RESIDUAL), new("ABS", RESIDUAL)),
    # 0.32 0.68 0 1; 1 0 0.15 0.85
    "constant_mask_taken_for_causal": masked_softmax([[0, 0], [-9, 0]]),
    # 0.5 1.5 2; 0.5 1.5 1
    "fused_average_counts_its_own_padding": pool(
        "AVG_POOL2D", pad(PAIR, LEFT), acc_type=F32
    ).changed(pad=(0, 0, 0, 1)),
    # 1 -0.5 0.33; 1 -2 3
    "one_over_x_is_x": binary("MUL", REALS.scalar(1), new("RECIPROCAL", REALS)),
    # 1 2 3 in the second; 2 -2 2
    "only_the_first_select_swaps_its_branches": (
        new("SELECT", NEGATION, REALS, TWO),
        new("SELECT", NEGATION, TWO, REALS),
    ),
    # -6 -8 -299; 6 8 299
    "constant_minuend_negated": binary("SUB", constant(I32, [1]), SIZES),
    # 1; NaN
    "merged_reductions_have_one_nan_mode": new(
        "REDUCE_MAX", new("REDUCE_MAX", feed(F32, [[nan, 1]]), axis=1, nan_mode=NanMode.IGNORE)
    ),
    # 1 4 2 5 3 6; 1 3 5 2 4 6
    "channel_shuffle_takes_size_for_count": reshaped(
        transpose(reshaped(counting(I8, 6), (2, 3)), 1, 0), (6,)
    ),
    # 0.5 0 0.83; 0.67 0.17 1
    "hard_sigmoid_fused_whatever_its_offset": binary(
        "MUL", clamp(binary("ADD", REALS, [2]), 0, 6), [1 / 6]
    ),
    # 0 0 0 2; -4 -2 0 2
    "zero_point_moved_past_relu": clamp(dequantized(ROW, 3), 0, inf),
    # 13 18 27 38; 7 20 15 44
    "scale_of_the_summed_axis_moved_past_matmul": new(
        "MATMUL", binary("MUL", BLOCK, [[[1, 2]]]), BLOCK
    ),
    # 0 -1 1 0; 0 1 -1 0
    "transposed_operand_goes_first": binary("SUB", SQUARE, TURNED),
    # 7 0 300 in the second; 6 0 6
    "fused_bounds_reach_other_readers": (binary("MINIMUM", BOUNDED, [6]), new("ABS", BOUNDED)),
    # -3 -4 1 2; -2 1 -4 3
    "rotary_halves_fused_as_pairs": new(
        "CONCAT", new("NEGATE", cut(HEAD, [2], [2])), cut(HEAD, [0], [2])
    ),
    # 100001 100002 100003; 65505 65506 65507
    "compressed_constant_saturates": binary("ADD", new("ABS", REALS), [100000]),
}
