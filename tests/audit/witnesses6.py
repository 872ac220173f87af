"""For each unsound rewrite of the sixth batch, a graph's outputs that it gets wrong.

A comment gives the right result, and then the rewrite's.
"""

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
    CUBE,
    IMAGE,
    LEFT,
    ONE,
    REALS,
    ROW,
    SIZES,
    SQUARE,
    WORDS,
    softmax,
)
from tests.audit.witnesses2 import ENTRIES, MATRIX, PAIR, WITH_NAN, shifted_product, table
from tests.audit.witnesses4 import BLOCK, TWO, at_least, dequantized, total
from tests.graphs import BOOL, F32, I8, I16, I32
from tosavec.audit.rewrites.pieces import reshaped
from tosavec.schemas.graph import NanMode
from tosavec.verify.variants.sequences.terms import constant, new

TURNED = transpose(SQUARE, 1, 0)
TAIL = cut(WORDS, [1], [2])
LOOKUP = counting(F32, 1, 3, 1)
INVERTED = new("RECIPROCAL", REALS)
RAISED = binary("ADD", WORDS, [1])
CONVOLVED = conv(PAIR, ONE)


def reverse(x, axis):
    return new("REVERSE", x, axis=axis)


def gather(x, indices):
    return new("GATHER", x, constant(I32, [indices]), dtype=x.dtype)


def depthwise(x, weight, weight_zp):
    operands = (
        constant(I8, weight),
        constant(I32, [0]),
        constant(I8, [0]),
        constant(I8, [weight_zp]),
    )
    geometry = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1), "acc_type": I32}
    return new("DEPTHWISE_CONV2D", x, *operands, dtype=I32, **geometry)


def layer_norm(x):
    centred = binary("SUB", x, binary("MUL", total(x, 0), [0.5]))
    variance = binary("MUL", total(binary("MUL", centred, centred), 0), [0.5])
    return binary("MUL", centred, new("RSQRT", variance))


def masked_softmax(mask):
    scores = binary("MUL", new("MATMUL", BLOCK, BLOCK), [[[0.25]]])
    return softmax(binary("ADD", scores, [mask]), 2, 2)


def lstm_state(forget, admit):
    kept = binary("MUL", new("SIGMOID", forget), REALS)
    return binary("ADD", kept, binary("MUL", new("SIGMOID", admit), new("TANH", REALS)))


WITNESSES = {
    # 4 3 2 1; 1 2 3 4
    "reversals_of_two_axes_cancel": reverse(reverse(SQUARE, 0), 1),
    # 1 0 2.5; 1 0 2
    "merged_float_bounds_cut_to_integers": clamp(clamp(REALS, 0, 2.5), -1, 4),
    # 1 1 1; 7 -9 300
    "cast_through_bool_dropped": cast(WORDS, BOOL, I32),
    # 1 2; 2 2
    "max_pool_padding_changes_ends": pool("MAX_POOL2D", pad(IMAGE, LEFT, -128)),
    # 2; 1
    "slice_of_concat_drops_its_other_starts": cut(new("CONCAT", SQUARE, SQUARE), [2, 1], [1, 1]),
    # 1 22 43 64 15 36 57 78; 1 42 13 54 25 66 37 78
    "hoisted_constant_permuted_backwards": transpose(
        binary("ADD", transpose(CUBE, 1, 2, 0), [[[0, 10], [20, 30]], [[40, 50], [60, 70]]]),
        2,
        0,
        1,
    ),
    # 127 1 2 3 4; 44 1 2 3 4
    "folded_cast_does_not_saturate": new("CONCAT", cast(constant(F32, [300]), I8), ROW),
    # 1 -2 3; 2 2 2
    "folded_greater_equal_is_strict": new("SELECT", at_least(TWO, TWO), REALS, TWO),
    # 11 -5 304; 9 -7 302
    "folded_sum_of_a_splat_is_that_splat": binary("ADD", WORDS, total(constant(I32, [2, 2]), 0)),
    # 3 6; 1 2
    "depthwise_product_keeps_the_weight_zero_point": new("ABS", depthwise(IMAGE, ONE, 4)),
    # 11; 8
    "inverse_rescales_ignore_the_offset_between": rescale(
        rescale(feed(I32, [8]), I8, [30], output_zp=3), I32, [30]
    ),
    # 1 2 3 4; -1 -2 -3 -4
    "widened_operands_swap_their_scales": rescale(
        binary("SUB", rescale(ROW, I32, [29]), rescale(ROW, I32, [30])), I8, [30]
    ),
    # 1 3 2 4; 1 2 3 4
    "split_rejoined_on_another_axis_is_a_view": new(
        "CONCAT", cut(SQUARE, [0, 0], [2, 1]), cut(SQUARE, [0, 1], [2, 1])
    ),
    # 1 5 2 6 3 7 4 8; 1 3 5 7 2 4 6 8
    "transpose_below_a_squeeze_is_inverted": reshaped(transpose(CUBE, 1, 2, 0), (1, 2, 2, 2)),
    # 1 2 3 4 0 in the second; 0 1 2 3 4
    "shapes_merged_whatever_their_order": (pad(ROW, [1, 0]), pad(ROW, [0, 1])),
    # 1 3 2 4 in the second; 1 2 3 4
    "sunk_transpose_leaves_other_readers": (
        binary("ADD", TURNED, transpose(MATRIX, 1, 0)),
        new("ABS", TURNED),
    ),
    # 0 4 5; 3 4 5
    "input_offset_folded_despite_padding": conv(binary("ADD", PAIR, [[[[3]]]]), ONE).changed(
        pad=(0, 0, 1, 0)
    ),
    # -4 -2 0 2; 2 4 6 8
    "factor_folded_into_table_without_zero_point": table(
        rescale(binary("MUL", rescale(ROW, I32, [30], input_zp=3), [2]), I8, [30]), ENTRIES
    ),
    # 1 2 1 2 3 4 3 4; 1 2 3 4 1 2 3 4
    "folded_concat_joins_on_the_first_axis": new("ABS", new("CONCAT", MATRIX, MATRIX, axis=1)),
    # 3 7; -3 7
    "layer_norm_swaps_weight_and_bias": binary(
        "ADD", binary("MUL", layer_norm(feed(F32, [1, 3])), [2]), [5]
    ),
    # 6 7; 1 2
    "rescale_fused_into_reader_loses_its_offset": conv(rescale(IMAGE, I8, [30], output_zp=5), ONE),
    # 14 -18 127; 28 -36 127
    "fused_rescale_replaces_a_products_shift": rescale(shifted_product(WORDS, 4, 1), I8, [30]),
    # 2 8 6 16; 2 4 6 8
    "elementwise_takes_the_first_channels_scale": rescale(
        binary("ADD", SQUARE, MATRIX), I8, [30, 29]
    ),
    # 1 2 in the first; 1 1
    "fused_activation_reaches_a_graph_output": (CONVOLVED, clamp(CONVOLVED, 0, 1)),
    # 2 1; 4 3
    "reversed_slice_counts_from_the_far_end": reverse(cut(ROW, [0], [2]), 0),
    # 81 90000; -63 -2700
    "slice_read_twice_gets_one_offset": binary("MUL", TAIL, TAIL),
    # 7 9 300 7 9 300; 0 0 0 7 9 300
    "repeated_concat_input_written_once": new("CONCAT", SIZES, SIZES),
    # 0 2; 1 0
    "folded_pad_rounded_down_to_the_stride": conv(pad(IMAGE, LEFT), ONE).changed(stride=(1, 2)),
    # 7 -2 300; 7 -9 300
    "leaky_relu_slope_loses_its_shift": binary("MAXIMUM", WORDS, shifted_product(WORDS, 1, 2)),
    # -2 -4 in the second; 1 2
    "cached_weights_bring_their_zero_point": (
        conv(IMAGE, ONE),
        conv(IMAGE, ONE).changed(weight_zp=[3]),
    ),
    # 1 3; 1 2
    "rising_indices_become_a_slice": new("ABS", gather(LOOKUP, [0, 2])),
    # 3.5 5 7.5 11; 14 20 30 44
    "matmul_divisor_becomes_its_factor": binary(
        "MUL", new("MATMUL", BLOCK, BLOCK), new("RECIPROCAL", BLOCK.scalar(2))
    ),
    # 10 14 14 20; 5 11 11 25
    "transpose_flag_set_for_the_other_operand": new("MATMUL", transpose(BLOCK, 0, 2, 1), BLOCK),
    # 27; 100
    "clamp_left_to_saturation_without_zero_point": rescale(
        clamp(feed(I16, [200]), -128, 127), I8, [30], output_zp=-100
    ),
    # 10 22; 28 64
    "dequantized_weights_lose_their_zero_point": new(
        "MATMUL", BLOCK, dequantized(constant(I8, [[[4], [5]]]), 3)
    ),
    # 0.78 0.22 0.15 0.85; 0.44 0.56 0.15 0.85
    "fused_attention_scales_its_mask": masked_softmax([[0, -2], [0, 0]]),
    # 3 4; 2 3
    "fused_embedding_counts_its_own_positions": binary(
        "ADD", gather(LOOKUP, [0, 0]), gather(LOOKUP, [1, 2])
    ),
    # 1 2 in the second; 2 4
    "fused_sum_overwrites_its_residual": (binary("ADD", conv(PAIR, ONE), PAIR), new("ABS", PAIR)),
    # 1 0.5 0.33 in the second; 1 1 1
    "shared_reciprocal_becomes_the_quotient": (
        binary("MUL", INVERTED, REALS),
        new("ABS", INVERTED),
    ),
    # 127; 300
    "float_cast_skips_a_narrow_integer": cast(feed(F32, [300]), I8, I32),
    # 7 9 300 7 9 300; 7 7 9 9 300 300
    "concat_of_one_tensor_repeats_each_value": new("CONCAT", SIZES, SIZES),
    # 1 -2; 1 2
    "gathers_of_several_tensors_joined": new(
        "CONCAT", gather(LOOKUP, [0]), gather(new("NEGATE", LOOKUP), [1]), axis=1
    ),
    # 1 2 3 4 5 6 7 8; 1 5 2 6 3 7 4 8
    "depth_to_space_fused_in_the_other_mode": reshaped(
        transpose(reshaped(counting(I8, 1, 1, 1, 8), (1, 1, 1, 2, 2, 2)), 0, 1, 3, 2, 4, 5),
        (1, 2, 2, 2),
    ),
    # 0 1; NaN 1
    "fused_bounds_no_longer_ignore_nan": binary(
        "MINIMUM", binary("MAXIMUM", WITH_NAN, [0]).changed(nan_mode=NanMode.IGNORE), [6]
    ),
    # 6 -12 18; 12 -24 36
    "common_scale_leaves_the_inverse_ratio": binary(
        "ADD", binary("MUL", REALS, [2]), binary("MUL", REALS, [4])
    ),
    # 9; 2
    "first_scale_moved_past_a_sum": total(binary("MUL", REALS, [1, 2, 4]), 0),
    # 1 3 2 4; 1 2 3 4
    "transpose_of_equal_sizes_is_a_reshape": transpose(new("ABS", SQUARE), 1, 0),
    # 8 8 301 in the second; 10 6 303
    "merged_addends_reach_other_readers": (binary("ADD", RAISED, [2]), new("ABS", RAISED)),
    # 1 -1.98 2.96; 0.77 -0.98 1.03
    "lstm_cell_swaps_two_gates": lstm_state(feed(F32, [4]), feed(F32, [-4])),
    # 10 -7 301 in the second; 8 -7 303
    "constants_merged_by_a_checksum": (
        binary("ADD", WORDS, [1, 2, 3]),
        binary("ADD", WORDS, [3, 2, 1]),
    ),
}
