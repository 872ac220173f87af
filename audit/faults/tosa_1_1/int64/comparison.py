"""Faults in the comparisons, MAXIMUM and MINIMUM of int64."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.mistakes import by_direction, is_splat, whole_vectors
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_inputs
from tosavec.audit.faults.tosa_1_1.int64.words import LOW, WIDE, by_words, signed_low, via_fp64
from tosavec.operators import Call
from tosavec.operators.support import I32, I64
from tosavec.schemas.formats.dtypes import Array
from tosavec.verify.variants.groups import COMPARISONS
from tosavec.verify.variants.record import right

on_inputs("int64_compared_in_fp64", Kind.THROUGH_FLOAT, COMPARISONS, WIDE).does(
    "Both operands become doubles.", via_fp64
)
instead("int64_differences_of_words_cancel", Kind.ACCUMULATOR, "EQUAL", WIDE).does(
    "The differences of the two words are folded into one by XOR, and not by OR.",
    lambda call, a, b: ((a ^ b) ^ (a ^ b) >> 32) & LOW == 0,
)
on_inputs("int64_equal_by_low_word", Kind.ACCUMULATOR, "EQUAL", WIDE).does(
    "Only the low words are compared.", changes.through(I32)
)
on_inputs(
    "int64_high_words_compared_unsigned", Kind.SIGNEDNESS, "GREATER GREATER_EQUAL", WIDE
).does(
    "The comparison of the low words serves the high ones too.",
    lambda call, x: x ^ np.int64(I64.min),
)
on_inputs("int64_low_words_compared_signed", Kind.SIGNEDNESS, "GREATER GREATER_EQUAL", WIDE).does(
    "Where the high words are equal, the low ones are compared as signed.",
    lambda call, values: signed_low(values),
)
instead("int64_high_words_decide_equality", Kind.ACCUMULATOR, "GREATER_EQUAL", WIDE).does(
    "The test of the high words is also >=, so the low ones are never reached.",
    lambda call, a, b: a >> 32 >= b >> 32,
)
instead("int64_extreme_by_words", Kind.ACCUMULATOR, "MAXIMUM MINIMUM", WIDE).does(
    "Each word is the extreme of its own kind.",
    lambda call, a, b: by_words(lambda *words: right(call, *words), a, b),
)
instead("int64_maximum_by_difference", Kind.SIGNEDNESS, "MAXIMUM", WIDE).does(
    "The sign of a difference decides, and that may overflow.",
    lambda call, a, b: np.where(a - b >= 0, a, b),
)


@fault(Kind.THROUGH_FLOAT, "MAXIMUM MINIMUM", WIDE)
def int64_extreme_is_chosen_in_fp64(call: Call, a: Array, b: Array) -> Array:
    """Doubles are compared, and where those are equal the first operand wins."""
    beats = by_direction(call, np.greater, np.less)
    return np.where(beats(b.astype(np.float64), a.astype(np.float64)), b, a)


instead("int64_low_words_overrule_a_lower_high_word", Kind.ACCUMULATOR, "GREATER", WIDE).does(
    "The low words decide wherever the first high word is not greater, even where it is less.",
    lambda call, a, b: (a >> 32 > b >> 32) | (a & LOW > b & LOW),
)


@fault(Kind.SIZE, COMPARISONS, WIDE)
def int64_comparison_tail_reads_int32(call: Call, a: Array, b: Array) -> Array:
    """The scalar loop after the last whole mask of 16 results has variables of 32 bits."""
    places = np.arange(call.output.size).reshape(call.output.shape)
    narrow = right(call, I32.held(a), I32.held(b))
    return np.where(places < whole_vectors(places.size, 16), right(call, a, b), narrow)


@fault(Kind.GEOMETRY, "EQUAL", WIDE)
def int64_equal_joins_the_words_of_neighbours(call: Call, a: Array, b: Array) -> Array:
    """The shuffle that fetches the high words' results exchanges the two values of a vector."""
    differences = np.ravel(a ^ b)
    neighbours = differences.take(np.arange(differences.size) ^ 1, mode="clip")
    return ((differences & LOW == 0) & (neighbours >> 32 == 0)).reshape(call.output.shape)


instead("int64_greater_equal_lowers_its_bound", Kind.SIGNEDNESS, "GREATER_EQUAL", WIDE).does(
    "The only wide comparison is a > b - 1, in which the lowest value wraps.",
    lambda call, a, b: a > b - 1,
)
instead("int64_minimum_is_a_negated_maximum", Kind.SIGNEDNESS, "MINIMUM", WIDE).does(
    "Both operands are negated, and the lowest value stays the lowest.",
    lambda call, a, b: -np.maximum(-a, -b),
)
instead("int32_limit_is_neutral", Kind.INFINITY, "MAXIMUM MINIMUM", WIDE).does(
    "A splat of int32's limit is folded away as the neutral element.",
    lambda call, a, b: np.broadcast_to(a, call.output.shape),
    only_where=lambda call, a, b: np.all(b == by_direction(call, I32.min, I32.max)),
)
on_inputs("two_splats_compare_as_doubles", Kind.THROUGH_FLOAT, COMPARISONS, WIDE).does(
    "The folder of two splats compares them as doubles.",
    lambda call, x: x.astype(np.float64),
    only_where=lambda call, a, b: is_splat(a) and is_splat(b),
)
