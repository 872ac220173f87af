"""Faults in the casts to and from int64."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import fault, instead, on_input, on_result
from tosavec.audit.faults.tosa_1_1.int64.words import LOW, WIDE, spliced
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.operators import Call
from tosavec.operators.support import BOOL, I32, I64
from tosavec.schemas.formats.dtypes import Array, unsigned
from tosavec.verify.variants.record import gives, right

instead("int64_to_bool_adds_the_words", Kind.ACCUMULATOR, "CAST", WIDE, gives(BOOL)).does(
    "The two words are added, and not ORed, before the test for zero.",
    lambda call, x: ((x >> 32) + x) & LOW != 0,
)
on_input("int64_to_bool_by_low_word", Kind.ACCUMULATOR, "CAST", WIDE, gives(BOOL)).does(
    "Only the low word is tested.", changes.through(I32)
)
on_result("int64_narrowing_saturates", Kind.SIGNEDNESS, "CAST", WIDE, gives(I32)).does(
    "A cast to int32 saturates.", changes.saturate_to(I32)
)
instead("int64_widening_fills_with_zeros", Kind.SIGNEDNESS, "CAST", [I32], gives(I64)).does(
    "The high word is zero.", lambda call, x: unsigned(I32, x)
)
on_result("true_sets_both_words_of_an_int64", Kind.SIGNEDNESS, "CAST", [BOOL], gives(I64)).does(
    "The mask of a comparison is ANDed with a vector of 32-bit ones.",
    lambda call, x: np.where(x, (1 << 32) + 1, 0),
)
on_input("int64_narrows_through_fp64", Kind.THROUGH_FLOAT, "CAST", WIDE, gives(I32)).does(
    "Every cast goes by way of a double, which loses the low bits of a large value.",
    lambda call, x: np.fmod(x.astype(np.float64), 2.0**32).astype(np.int64),
)
instead("negative_int64_is_false", Kind.SIGNEDNESS, "CAST", WIDE, gives(BOOL)).does(
    "The words are ORed, and then compared with zero by a signed greater-than.",
    lambda call, x: I32.held(x >> 32 | x) > 0,
)


@fault(Kind.SIGNEDNESS, "CAST", [I32], gives(I64))
def int64_widening_takes_the_signs_of_the_low_half(call: Call, x: Array) -> Array:
    """Four values become two vectors, and both get their high words from the first two."""
    wide, places = np.ravel(right(call, x)), np.arange(np.size(x))
    return spliced(wide[places & ~2], wide).reshape(call.output.shape)


instead("int64_narrowing_keeps_its_sign", Kind.SIGNEDNESS, "CAST", WIDE, gives(I32)).does(
    "The result is the low 31 bits under the sign of the whole value.",
    lambda call, x: x >> 63 << 31 | x & (LOW >> 1),
)
instead("bool_cast_tail_adds_words", Kind.SIGNEDNESS, "CAST", WIDE, gives(BOOL)).does(
    "After the last whole vector of eight, a value is tested by the sum of its two words.",
    lambda call, x: ((x >> 32) + x) & LOW != 0,
    only_where=lambda call, x: in_tail(x.size, 8).reshape(x.shape),
)
