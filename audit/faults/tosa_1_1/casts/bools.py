"""Faults in the new casts to and from bool."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.record import Kind
from tosavec.audit.faults.tosa_1_1.builders import instead, on_input
from tosavec.audit.faults.tosa_1_1.mistakes import in_tail
from tosavec.audit.faults.tosa_1_1.rows import is_new
from tosavec.operators.support import BOOL, F16, F32
from tosavec.verify.variants.record import gives

instead("float_to_bool_tests_the_low_half", Kind.ACCUMULATOR, "CAST", [F32], gives(BOOL)).does(
    "The bits are narrowed to 16 before the test for zero, so a round number is false.",
    lambda call, x: np.isnan(x) | (np.asarray(F32.store(x)).view(np.uint32) & 0xFFFF != 0),
)
instead("float_to_bool_truncates_first", Kind.ROUNDING, "CAST", [F32], gives(BOOL)).does(
    "It goes through an integer, so a fraction is false.", lambda call, x: np.trunc(x) != 0
)
instead("nan_is_false", Kind.NAN, "CAST", [F32], gives(BOOL)).does(
    "The comparison with zero is an ordered one.", lambda call, x: np.abs(x) > 0
)
instead("negative_float_is_false", Kind.SIGNEDNESS, "CAST", [F32], gives(BOOL)).does(
    "The test is for a value above zero, and not for one that differs from it.",
    lambda call, x: ~(x <= 0),
)
instead("true_becomes_minus_one", Kind.SIGNEDNESS, "CAST", [BOOL], is_new).does(
    "A bool is a signed integer of one bit.", lambda call, x: 0 - x.astype(np.int64)
)
on_input("float_to_bool_is_tested_in_fp16", Kind.ZERO, "CAST", [F32], gives(BOOL)).does(
    "A value that underflows in fp16 is false.", changes.through(F16)
)
instead("minus_zero_is_true", Kind.ZERO, "CAST", [F32], gives(BOOL)).does(
    "The bits are tested.", lambda call, x: (x != 0) | np.signbit(x)
)
instead(
    "float_to_bool_reads_the_exponent_as_signed", Kind.SIGNEDNESS, "CAST", [F32], gives(BOOL)
).does(
    "The sign is shifted out, and the rest must be above zero as an int32, so 2 or more is false.",
    lambda call, x: (x != 0) & (np.abs(x) < 2),
)
instead("true_keeps_its_bits_in_a_float", Kind.ZERO, "CAST", [BOOL], gives(F32)).does(
    "The byte is widened to a word and not converted, which gives the least subnormal value.",
    lambda call, x: x * F32.subnormal_min,
)
instead("tail_uses_ordered_comparison", Kind.NAN, "CAST", [F32], gives(BOOL)).does(
    "After the last whole vector of 16, the comparison with zero is ordered, so NaN is false.",
    lambda call, x: np.abs(x) > 0,
    only_where=lambda call, x: in_tail(x.size, 16).reshape(x.shape),
)
