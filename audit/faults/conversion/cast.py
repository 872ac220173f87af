"""Faults of CAST."""

import numpy as np

from tosavec.audit.faults import changes
from tosavec.audit.faults.builders import on_input, on_result, replacing
from tosavec.audit.faults.mistakes import is_subnormal, nan_as, saturated, with_guard_bits
from tosavec.audit.faults.record import Kind, fault, instead
from tosavec.operators import Call
from tosavec.operators.support import BF16, BOOL, E4M3, E5M2, F16, F32, I8, I16, I32
from tosavec.schemas.formats.dtypes import Array, DType, unsigned
from tosavec.verify.variants.groups import ALL_FLOATS, FLOATS, FP8S, INTS, WITH_INFINITY
from tosavec.verify.variants.record import RowFilter, converts, flushed, gives, right, rounded

_TO_INT = gives(*INTS)
_TO_WIDER_INT = converts(lambda in_t, out_t: out_t.is_int and out_t.bits > in_t.bits)
_LACKS_MAXIMUM = converts(
    lambda in_t, out_t: out_t.is_int and out_t.bits - 1 > in_t.fraction_bits + 1
)
"""From a floating-point type that cannot hold the output's maximum."""
_HAS_HALVES = converts(lambda in_t, out_t: out_t is I8 or (in_t is F32 and out_t is I16))
"""From a floating-point type that still has fractions at the output's maximum."""
_TO_FLOAT = gives(*ALL_FLOATS)
_WIDER = converts(lambda in_t, out_t: out_t.max > in_t.max)
_INEXACT = converts(lambda in_t, out_t: out_t.is_float and in_t.bits - 1 > out_t.fraction_bits + 1)
"""From an integer type to a floating-point one that cannot hold all of its values."""


def _overflows_to(*types: DType) -> RowFilter:
    return converts(lambda in_t, out_t: out_t in types and in_t.max > out_t.max)


def _whole(x: Array, low: float, high: float) -> Array:
    """Rounded and clipped; storing it then keeps the low bits."""
    return np.clip(np.rint(nan_as(0, x)), low, high).astype(np.int64)


def _unless(in_t: DType, out_t: DType, when: RowFilter = _TO_FLOAT) -> RowFilter:
    return lambda row: when(row) and tuple(row.types.values()) != (in_t, out_t)


on_input("cast_of_infinity_is_zero", Kind.INFINITY, "CAST", FLOATS, _TO_INT).does(
    "An infinity takes the path of NaN and gives zero.", lambda call, x: np.where(np.isinf(x), 0, x)
)
on_input("cast_of_infinity_ignores_sign", Kind.INFINITY, "CAST", FLOATS, _TO_INT).does(
    "The highest exponent gives the maximum integer, for -inf too.",
    lambda call, x: np.where(np.isinf(x), np.inf, x),
)
on_input("cast_to_integer_truncates", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "The fraction is dropped, as in C.", lambda call, x: np.trunc(x)
)
on_input("cast_to_integer_ties_away", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "Ties go away from zero, not to even.",
    lambda call, x: np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), x),
)
on_input("cast_to_integer_negative_ties_up", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "Ties go to even only above zero; below it they go up.",
    lambda call, x: np.where(x < 0, np.floor(x + 0.5), x),
)
on_input("cast_rounds_by_magic_number", Kind.ROUNDING, "CAST", [F32], gives(I32)).does(
    "Adding and subtracting 1.5 * 2^23 rounds well only below 2^22.",
    lambda call, x: rounded(F32, rounded(F32, x + 1.5 * 2**23) - 1.5 * 2**23),
)
on_input("cast_to_int8_through_fp16", Kind.ROUNDING, "CAST", [F32], gives(I8)).does(
    "The value is narrowed to fp16 first, which makes ties of their neighbours.",
    changes.through(F16),
)
on_input("cast_to_integer_ties_toward_zero", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "The magnitude steps up only for a fraction above 1/2, even from an odd whole part.",
    lambda call, x: np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x), x),
)
on_input("cast_to_integer_negative_ties_to_odd", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "A tie steps up from the floor if the truncated value is odd, which fails below zero.",
    lambda call, x: np.where(x - np.floor(x) == 0.5, np.floor(x) + np.trunc(x) % 2, x),
)
on_input("cast_saturates_one_binade_early", Kind.SIGNEDNESS, "CAST", [BF16, F32], gives(I32)).does(
    "Saturation is decided by an exponent of 30 or more, though only 31 overflows.",
    lambda call, x: np.where(np.abs(x) >= 2**30, x * 2, x),
)

on_result("cast_saturates_symmetrically", Kind.SIGNEDNESS, "CAST", FLOATS, _TO_INT).does(
    "The lower limit is minus the maximum.", lambda call, y: np.maximum(y, -call.output.dtype.max)
)
on_result("cast_of_true_is_minus_one", Kind.SIGNEDNESS, "CAST", [BOOL]).does(
    "The one bit is sign-extended.", lambda call, y: -y
)
replacing("cast_just_below_half_rounds_up", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "Half is added in the input's type, which carries the last value below 1/2 up to 1.",
    lambda call, x: ((np.abs(x) < 0.5) & (rounded(call.dtype, np.abs(x) + 0.5) == 1), np.sign(x)),
)
replacing("cast_below_one_exits_with_zero", Kind.ROUNDING, "CAST", FLOATS, _TO_INT).does(
    "A negative exponent gives zero before any rounding, even for a magnitude above 1/2.",
    lambda call, x: (np.abs(x) < 1, 0),
)
replacing("cast_overflow_gives_minimum", Kind.SIGNEDNESS, "CAST", FLOATS, gives(I32)).does(
    "Positive overflow gives the minimum integer, as on x86.",
    lambda call, x: (x > I32.max, I32.min),
)
instead("cast_from_float_wraps", Kind.SIGNEDNESS, "CAST", FLOATS, _overflows_to(I8, I16)).does(
    "The value saturates to int32 and is then cut to its low bits.",
    lambda call, x: _whole(x, I32.min, I32.max),
)
instead("cast_clips_only_from_above", Kind.SIGNEDNESS, "CAST", FLOATS, gives(I8, I16)).does(
    "The lower limit stays that of int32, so a value below the output's range wraps.",
    lambda call, x: _whole(x, I32.min, call.output.dtype.max),
)
instead("cast_clips_at_unsigned_maximum", Kind.SIGNEDNESS, "CAST", FLOATS, _TO_INT).does(
    "The upper limit is the unsigned maximum, so values above the signed one turn negative.",
    lambda call, x: _whole(x, call.output.dtype.min, 2**call.output.dtype.bits - 1),
)
instead("cast_to_bool_tests_low_byte", Kind.SIGNEDNESS, "CAST", [I16, I32], gives(BOOL)).does(
    "Only the low byte is compared with zero.", lambda call, x: rounded(I8, x) != 0
)
instead("cast_to_bool_tests_positive", Kind.SIGNEDNESS, "CAST", INTS, gives(BOOL)).does(
    "Negative values give false.", lambda call, x: x > 0
)
instead("cast_to_bool_masks_sign_bit", Kind.SIGNEDNESS, "CAST", [I32], gives(BOOL)).does(
    "The test for zero is that for floats, which ignores the sign bit.",
    lambda call, x: (x & 0x7FFFFFFF) != 0,
)
instead("cast_extends_sign_to_16_bits_only", Kind.SIGNEDNESS, "CAST", [I8], gives(I32)).does(
    "Widening takes two steps, and the second fills with zeros.", lambda call, x: unsigned(I16, x)
)
instead("cast_sign_extension_misses_minimum", Kind.SIGNEDNESS, "CAST", INTS, _TO_WIDER_INT).does(
    "The bits are negative if above half their range, so the minimum comes out positive.",
    lambda call, x: np.where(x == call.dtype.min, -x, x),
)
instead("cast_between_integers_through_fp32", Kind.THROUGH_FLOAT, "CAST", [I32], _TO_INT).does(
    "The low bits are taken after a trip through fp32.", changes.via_fp32
)
instead("cast_of_2_to_31_passes_range_test", Kind.SIGNEDNESS, "CAST", [BF16, F32], gives(I32)).does(
    "The test x > INT_MAX rounds its limit up to 2^31, which then converts to the minimum.",
    lambda call, x: np.where(x == 2**31, I32.min, right(call, x)),
)
instead("cast_range_tested_before_rounding", Kind.SIGNEDNESS, "CAST", FLOATS, _HAS_HALVES).does(
    "Overflow is tested on the whole part, so a value that rounds up past the maximum wraps.",
    lambda call, x: np.where(np.trunc(x) == call.output.dtype.max, np.rint(x), right(call, x)),
)


on_input("cast_to_fp16_through_int16", Kind.ACCUMULATOR, "CAST", [I32], gives(F16)).does(
    "The value is packed into int16 with saturation first, though fp16 reaches 65504.",
    changes.saturate_to(I16),
)
on_input("cast_of_nan_to_e4m3_is_largest", Kind.NAN, "CAST", FLOATS, gives(E4M3)).does(
    "Saturation acts on the bits, so a NaN becomes the largest finite value.",
    changes.nan_to(E4M3.max),
)
on_input("cast_of_nan_carries_into_sign", Kind.NAN, "CAST", [F32], gives(BF16)).does(
    "A NaN is made all ones before rounding, whose carry leaves -0.", changes.nan_to(-0.0)
)
on_input("cast_of_e5m2_infinity_is_nan", Kind.NAN, "CAST", [E5M2], _TO_FLOAT).does(
    "Every code with the top exponent is read as NaN.",
    lambda call, x: np.where(np.isinf(x), np.nan, x),
)
on_input("cast_zero_extends", Kind.SIGNEDNESS, "CAST", INTS, _WIDER).does(
    "The input is read as unsigned.", changes.zero_extend
)
on_input("cast_of_minimum_integer_loses_sign", Kind.SIGNEDNESS, "CAST", INTS, _TO_FLOAT).does(
    "The magnitude of the minimum is itself negative, and flips the result's sign.",
    lambda call, x: np.where(x == call.dtype.min, -x, x),
)

on_result("cast_from_integer_truncates", Kind.ROUNDING, "CAST", INTS, _INEXACT).does(
    "An integer rounds toward zero.", lambda call, y: call.output.dtype.round(y, np.trunc)
)
on_result("cast_rounding_carry_lost", Kind.ROUNDING, "CAST", INTS, _INEXACT).does(
    "An integer that rounds up to a power of two keeps its old exponent, and so is halved.",
    changes.lose_rounding_carry,
)
on_result("cast_has_no_sticky_bit", Kind.ROUNDING, "CAST", INTS, _INEXACT).does(
    "Only three bits below the last place are seen, so a value just past a tie is a tie.",
    lambda call, y: with_guard_bits(3, call.output.dtype, y),
)
replacing("cast_of_large_integer_wraps_exponent", Kind.INFINITY, "CAST", [I32], gives(F16)).does(
    "Integers are taken never to overflow, so from 2^17 the five exponent bits wrap.",
    lambda call, x: (np.abs(x) >= 2**17, x / 2.0**32),
)
replacing("cast_to_fp8_loses_smallest_subnormal", Kind.ZERO, "CAST", [F32], gives(*FP8S)).does(
    "The shift that denormalises goes one place too far for the smallest subnormal.",
    lambda call, x: (np.abs(x) < 2 * call.output.dtype.subnormal_min, np.copysign(0.0, x)),
)
replacing("cast_of_fp8_subnormal_loses_sign", Kind.ZERO, "CAST", FP8S, _TO_FLOAT).does(
    "The branch that normalises a subnormal forgets its sign.",
    lambda call, x: (is_subnormal(call, x), np.abs(x)),
)
instead("cast_of_infinity_saturates", Kind.INFINITY, "CAST", WITH_INFINITY, _TO_FLOAT).does(
    "An infinity becomes the output's largest finite value.",
    lambda call, x: np.where(np.isinf(x), saturated(call.output.dtype, x), x),
)
instead("e4m3_top_binade_read_as_special", Kind.INFINITY, "CAST", [E4M3]).does(
    "The highest exponent is decoded as in IEEE 754, so 256 to 448 are lost.",
    lambda call, x: np.where(np.abs(x) >= 256, x * np.inf, x),
)
instead("cast_of_nan_is_infinity", Kind.NAN, "CAST", ALL_FLOATS, gives(*WITH_INFINITY)).does(
    "A NaN's fraction is cleared, which leaves an infinity.", changes.nan_to(np.inf)
)
instead("cast_from_integer_rounds_twice", Kind.ROUNDING, "CAST", [I32], gives(BF16)).does(
    "int32 rounds to fp32 and then again to bf16.", changes.through(F32)
)
instead("cast_to_bf16_through_fp16", Kind.ROUNDING, "CAST", [I16], gives(BF16)).does(
    "int16 goes to the float of its own width first, and so rounds twice.", changes.through(F16)
)
instead("cast_loses_negative_zero", Kind.ZERO, "CAST", ALL_FLOATS, _TO_FLOAT).does(
    "-0 becomes +0.", changes.drop_zero_sign
)
instead("cast_underflow_loses_sign", Kind.ZERO, "CAST", FLOATS, gives(F16, *FP8S)).does(
    "A negative value that rounds to zero gives +0.",
    lambda call, x: np.where((x != 0) & (rounded(call.output.dtype, x) == 0), 0.0, x),
)
instead("cast_flushes_fp8_results", Kind.ZERO, "CAST", FLOATS, gives(*FP8S)).does(
    "A subnormal fp8 result becomes zero.",
    lambda call, x: flushed(call.output.dtype, rounded(call.output.dtype, x)),
)
# Every e5m2 subnormal is an fp16 subnormal too, which may be flushed.
instead("cast_flushes_fp8_inputs", Kind.ZERO, "CAST", FP8S, _unless(E5M2, F16)).does(
    "A subnormal fp8 input is read as zero.", changes.flush
)
instead("fp8_subnormal_exponent_one_low", Kind.ZERO, "CAST", FP8S).does(
    "An exponent field of zero is unbiased like any other, which halves a subnormal input.",
    lambda call, x: np.where(np.abs(x) < call.dtype.normal_min, x / 2, x),
)
instead("cast_rebiases_subnormal_exponent", Kind.ZERO, "CAST", [F16], gives(F32)).does(
    "Widening only rebiases the exponent, so a subnormal gains a leading one.",
    changes.add_hidden_bit,
)


@on_input.fault(Kind.SIGNEDNESS, "CAST", FLOATS, _LACKS_MAXIMUM)
def cast_limit_held_as_float(call: Call, x: Array) -> Array:
    """The upper limit is the input type's last value below the integer maximum."""
    limit = call.dtype.round(np.array(min(call.output.dtype.max, call.dtype.max), float), np.floor)
    return np.minimum(x, limit)


@on_input.fault(Kind.ROUNDING, "CAST", [F32], gives(I8, I16))
def cast_to_integer_through_8_fraction_bits(call: Call, x: Array) -> Array:
    """The value is cut to 8 fraction bits first, so one just past a tie becomes the tie."""
    return np.trunc(x * 256) / 256


@on_input.fault(Kind.SIGNEDNESS, "CAST", [BF16, F32], _TO_INT)
def cast_of_tiny_value_wraps_its_shift(call: Call, x: Array) -> Array:
    """The right shift that aligns the fraction counts modulo 32, so tiny values come back large."""
    shift = call.dtype.fraction_bits + 1 - np.frexp(x)[1]
    wraps = (shift >= 32) & (np.abs(x) >= call.dtype.normal_min)
    return np.where(wraps, np.ldexp(x, shift & ~31), x)


@fault(Kind.SIGNEDNESS, "CAST", [BF16, F32], gives(I8))
def cast_to_int8_wraps_at_16_bits_first(call: Call, x: Array) -> Array:
    """The value saturates to int32, wraps to int16, and only then saturates to int8."""
    whole = saturated(I32, np.rint(nan_as(0, x))).astype(np.int64)
    return saturated(I8, rounded(I16, whole))


@fault(Kind.SIGNEDNESS, "CAST", INTS, _overflows_to(I8, I16))
def cast_between_integers_saturates(call: Call, x: Array) -> Array:
    """Narrowing saturates in place of keeping the low bits."""
    return saturated(call.output.dtype, x)


@fault(Kind.SIGNEDNESS, "CAST", INTS, _overflows_to(*INTS))
def cast_narrowing_keeps_sign_bit(call: Call, x: Array) -> Array:
    """The output's top bit is the input's sign, not the bit that truncation leaves there."""
    out_t = call.output.dtype
    return (x & int(out_t.max)) + np.where(x < 0, int(out_t.min), 0)


# Rounding toward zero takes any finite fp16 value into the range of e5m2.
@fault(Kind.INFINITY, "CAST", FLOATS, _unless(F16, E5M2, _overflows_to(F16, *FP8S)))
def cast_overflow_saturates(call: Call, x: Array) -> Array:
    """A finite value beyond the output's range becomes its largest."""
    return np.where(np.isfinite(x), saturated(call.output.dtype, x), x)


@fault(Kind.ROUNDING, "CAST", FLOATS, _overflows_to(*ALL_FLOATS))
def cast_narrowing_rounds_down(call: Call, x: Array) -> Array:
    """Narrowing rounds toward -inf, so negative values grow."""
    return call.output.dtype.round(x, np.floor)


# What is subnormal in e5m2 is so in fp16 too, and may be flushed.
@fault(Kind.ZERO, "CAST", FLOATS, _unless(F16, E5M2, gives(*FP8S)))
def cast_to_fp8_subnormal_carry_masked(call: Call, x: Array) -> Array:
    """A subnormal result is masked to its fraction, so one that rounds up to normal is zero."""
    out_t = call.output.dtype
    carries = (np.abs(x) < out_t.normal_min) & (np.abs(rounded(out_t, x)) == out_t.normal_min)
    return np.where(carries, np.copysign(0.0, x), x)


@fault(Kind.INFINITY, "CAST", when=_overflows_to(F16, BF16, E5M2))
def cast_overflow_loses_sign(call: Call, x: Array) -> Array:
    """A finite value that overflows gives the constant +inf, whatever its sign."""
    result = rounded(call.output.dtype, right(call, x))
    return np.where(np.isinf(result) & np.isfinite(x), np.inf, result)
